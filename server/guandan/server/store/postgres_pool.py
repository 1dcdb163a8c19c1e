"""Connections to PostgreSQL that never wait for a peer that has gone silent: one that takes too long is closed."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Final, TypeVar

from guandan.server.errors import StoreFailed
from guandan.server.store.postgres_connection import NO_ANSWER, Connection, ReadOnly

PATIENCE_SECONDS: Final = 15

_Result = TypeVar("_Result")


class Pool:
    def __init__(self, parameters: Mapping[str, str], size: int, settings: Mapping[str, str]) -> None:
        self._parameters = parameters
        self._settings = settings
        self._vacancies = asyncio.Semaphore(size)
        self._idle: list[Connection] = []
        self._busy: set[Connection] = set()
        self._attempts: set[asyncio.Task[Any]] = set()
        self._is_closed = False

    async def run(
        self, work: Callable[[Connection], Awaitable[_Result]], seconds: float | None = PATIENCE_SECONDS
    ) -> _Result:
        """If the caller is cancelled, the work goes on without it."""
        if self._is_closed:
            raise StoreFailed("the server has closed its connections")
        attempt = asyncio.create_task(self._attempt(work, seconds))
        self._attempts.add(attempt)
        attempt.add_done_callback(self._forget)
        # Unlike `shield`, this does not log a failure that nobody waits for any more.
        await asyncio.wait([attempt])
        if attempt.cancelled():
            raise StoreFailed(NO_ANSWER)
        return attempt.result()

    def cut(self) -> None:
        """Fail all work in progress. Later work gets new connections."""
        for connection in [*self._idle, *self._busy]:
            connection.close()

    def close(self) -> None:
        # Whatever was acknowledged is committed, and a polite close would wait for a server that is away.
        self._is_closed = True
        self.cut()
        for attempt in self._attempts:
            attempt.cancel()

    async def _attempt(self, work: Callable[[Connection], Awaitable[_Result]], seconds: float | None) -> _Result:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS) as limit, self._vacancies:
                connection = self._take_idle() or await Connection.open(self._parameters, self._settings)
                self._busy.add(connection)
                try:
                    limit.reschedule(seconds and asyncio.get_running_loop().time() + seconds)
                    return await work(connection)
                finally:
                    self._busy.remove(connection)
                    if connection.is_idle:
                        self._idle.append(connection)
                    else:
                        connection.close()
        except ReadOnly:
            # After a failover, a new connection finds the new primary.
            self.cut()
            raise
        except OSError as error:
            raise StoreFailed(str(error) or NO_ANSWER) from error

    def _take_idle(self) -> Connection | None:
        while self._idle:
            if (connection := self._idle.pop()).is_idle:
                return connection
            connection.close()
        return None

    def _forget(self, attempt: asyncio.Task[Any]) -> None:
        self._attempts.discard(attempt)
        if not attempt.cancelled():
            attempt.exception()
