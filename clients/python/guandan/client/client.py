"""The typed client for frontends and scripts."""

from __future__ import annotations

import math
from copy import copy
from typing import Final, Self

from guandan.client.calls.accounts import AccountCalls
from guandan.client.calls.matches import MatchCalls
from guandan.client.calls.tournaments import TournamentCalls
from guandan.client.channel import Tls
from guandan.client.connection import Connection

RETRY_SECONDS: Final = 5.0


class Client(MatchCalls, TournamentCalls, AccountCalls):
    """Make one inside a running event loop, and close it or use `async with`. A call that fails raises `ClientError`.

    `server`, `token` and `tls` default to the GUANDAN_* variables; `token=""` sends none. A call is retried as
    docs/errors.md says, for at most `retry_for` seconds, and each attempt may take `timeout`.
    """

    def __init__(
        self,
        server: str | None = None,
        token: str | None = None,
        *,
        tls: Tls | None = None,
        retry_for: float = RETRY_SECONDS,
        timeout: float = 60.0,
    ) -> None:
        self._connection = Connection(server, token, tls=tls, retry_for=retry_for, timeout=timeout)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._connection.channel.close(None)

    @property
    def server(self) -> str:
        """The address in use."""
        return self._connection.server

    def with_token(self, token: str) -> Self:
        """The same channel under another token. Closing either closes both."""
        twin = copy(self)
        twin._connection = self._connection.with_token(token)
        return twin


def connection_of(client: Client) -> Connection:
    """For this package's own use of the channel, which `Client` does not promise."""
    return client._connection


def with_endless_retries(client: Client) -> Client:
    """The same channel and token, for the calls that a stream makes to a server that it has already reached."""
    twin = copy(client)
    twin._connection = copy(client._connection)
    twin._connection.retry_for = math.inf
    return twin
