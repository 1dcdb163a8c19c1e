"""Stands in for the original server: one table, for four clients that someone else starts."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from guandan.bridges.njupt.connection import ClientConnection
from guandan.bridges.njupt.player import NjuptPlayer
from guandan.client.client import Client, remote_bot
from guandan.client.seat_player import BotFault
from guandan.client.serving import serve_seats
from guandan.engine import Rules
from guandan.engine.seats import SEATS
from guandan.v1 import match_pb2


class StandIn:
    """The pool of four connected clients. None can reconnect, so the first that fails ends the play."""

    def __init__(self) -> None:
        self.connections: list[ClientConnection] = []
        self._failed: asyncio.Future[ClientConnection] = asyncio.get_running_loop().create_future()

    async def play_match(self, client: Client, seed: int | None) -> match_pb2.Match:
        """Raises `BotFault` if a client fails."""
        players = [remote_bot(f"client {seat}") for seat in SEATS]
        created = await client.create_match(players, rules=Rules.competition(), seed=seed)
        playing = asyncio.create_task(serve_seats(partial(NjuptPlayer, pool=self), client, created.seat_tokens))
        try:
            endings: list[asyncio.Future[Any]] = [playing, self._failed]
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            if self._failed.done():
                raise BotFault(f"the client in seat {self._failed.result().seat} failed, so play cannot go on")
        finally:
            playing.cancel()
            with suppress(asyncio.CancelledError):
                await playing
        return (await client.get_match(created.match.id)).snapshot.match

    async def take(self, seat: int) -> ClientConnection:
        return self.connections[seat]

    def give_back(self, connection: ClientConnection) -> None:
        return

    async def discard(self, connection: ClientConnection) -> None:
        connection.close()
        if not self._failed.done():
            self._failed.set_result(connection)


@asynccontextmanager
async def seat_clients(listener: socket.socket, matches: int, seated: Callable[[int], None]) -> AsyncIterator[StandIn]:
    """Seats go by order of connection. The port is given up after the fourth, and the result is sent at the end."""
    table = StandIn()
    try:
        with listener:
            while (seat := len(table.connections)) in SEATS:
                accepted, _ = await asyncio.get_running_loop().sock_accept(listener)
                with suppress(BotFault):
                    table.connections.append(await ClientConnection.open(accepted, seat, matches))
                    seated(seat)
        yield table
        await asyncio.gather(*(connection.send_result_and_close() for connection in table.connections))
    finally:
        for connection in table.connections:
            connection.close()
