"""Plays a seat by asking an NJUPT client. `njupt:COMMAND` runs this module."""

import asyncio
import os
import shutil
import sys
from collections.abc import Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Final, Protocol

from guandan.bridges.bridging import objection_to, time_limit
from guandan.bridges.njupt.connection import ClientConnection
from guandan.bridges.njupt.messages import DealMessages, action_list
from guandan.bridges.njupt.port import chosen_port, start_client
from guandan.client.client import Client
from guandan.client.host import run_host
from guandan.client.seat_player import BotFault, SeatPlayer
from guandan.client.serving import serve_seats
from guandan.client.turn import Seating, Turn
from guandan.engine import Action, Event
from guandan.engine.events import DealStarted, MatchEnded
from guandan.supervisor.process import SupervisedProcess

_EXIT_SECONDS: Final = 0.5
_FOLDER_PREFIX: Final = "njupt-seat-"
# A larger file is taken for a model, which the clients of one slot can share.
_LARGEST_COPIED_BYTES: Final = 2**20


class ClientPool(Protocol):
    """Where a seat gets its NJUPT client."""

    async def take(self, seat: int) -> ClientConnection: ...

    def give_back(self, client: ClientConnection) -> None:
        """Take back a client whose match is over."""

    async def discard(self, client: ClientConnection) -> None:
        """Drop a client that has failed, or that was left in the middle of a deal."""


class LaunchedClients:
    """Starts clients as they are needed. One that saw a match to its end serves the next in the same seat."""

    def __init__(self, command: Sequence[str], *, copies_folder: bool = False) -> None:
        """With `copies_folder`, the working folder holds the bot's files, and each client gets a copy of them."""
        self._command, self._copies_folder = command, copies_folder
        self._filled: set[Path] = set()
        self._idle: list[ClientConnection] = []
        self._running: dict[ClientConnection, tuple[SupervisedProcess, Path]] = {}
        self._folders: set[Path] = set()

    async def take(self, seat: int) -> ClientConnection:
        while client := next((each for each in self._idle if each.seat == seat), None):
            self._idle.remove(client)
            await client.ping()
            if not client.failure:
                return client
            await self.discard(client)
        return await self._start(seat)

    def give_back(self, client: ClientConnection) -> None:
        self._idle.append(client)

    async def discard(self, client: ClientConnection) -> None:
        process, folder = self._running.pop(client)
        await process.kill()
        client.close()
        self._folders.remove(folder)

    async def close(self) -> None:
        try:
            await asyncio.gather(*(client.send_result_and_close() for client in self._idle))
            if endings := [self._running[client][0].ended for client in self._idle]:
                await asyncio.wait(endings, timeout=_EXIT_SECONDS)
        finally:
            await asyncio.gather(*map(self.discard, list(self._running)))

    async def _start(self, seat: int) -> ClientConnection:
        # Some clients keep their state in a file of their working folder, so no two may share one.
        names = (Path(f"{_FOLDER_PREFIX}{seat}-{number}") for number in count(1))
        folder = next(name for name in names if name not in self._folders)
        self._folders.add(folder)
        process = None
        try:
            if self._copies_folder and folder not in self._filled:
                await asyncio.to_thread(_copy_working_folder, folder)
                self._filled.add(folder)
            process, accepted = await start_client(self._command, folder, chosen_port())
            client = await ClientConnection.open(accepted, seat)
        except BaseException:
            self._folders.remove(folder)
            if process is not None:
                await process.kill()
            raise
        self._running[client] = (process, folder)
        return client


def _copy_working_folder(target: Path) -> None:
    def copy_or_link(source: str, copy: str) -> None:
        if Path(source).stat().st_size > _LARGEST_COPIED_BYTES:
            os.link(source, copy)
        else:
            shutil.copy2(source, copy)

    shutil.rmtree(target, ignore_errors=True)
    try:
        ignore = shutil.ignore_patterns(f"{_FOLDER_PREFIX}*")
        shutil.copytree(".", target, symlinks=True, ignore=ignore, copy_function=copy_or_link)
    except OSError as error:
        raise BotFault(f"the bot's files could not be copied for a client: {str(error)[:200]}") from None


class NjuptPlayer(SeatPlayer):
    """A client that fails loses its turn and is dropped. The next turn goes to a new one, told the deal so far."""

    def __init__(self, seating: Seating, pool: ClientPool) -> None:
        super().__init__(seating)
        self._pool = pool
        self._client: ClientConnection | None = None
        self._deal: DealMessages | None = None
        self._notices_sent = 0

    async def prepare(self) -> None:
        if objection := objection_to(self.seating.rules):
            raise BotFault(objection)
        self._client = await self._pool.take(self.seating.seat)

    async def observe(self, events: Sequence[Event]) -> None:
        for event in events:
            if isinstance(event, DealStarted):
                self._deal, self._notices_sent = DealMessages(event, self.seating.seat), 0
            elif isinstance(event, MatchEnded):
                await self._end_match(event.winner)
            elif self._deal is not None:
                self._deal.record(event)
            self._send_notices()

    async def answer(self, turn: Turn) -> Action:
        assert self._deal is not None
        actions = action_list(turn.view)
        # Starting is outside the time limit, or a slow client would be killed and restarted on every turn.
        self._client = self._client or await self._pool.take(self.seating.seat)
        self._send_notices()
        try:
            async with time_limit(turn):
                return actions[await self._client.ask(self._deal.request(turn.view, actions))]
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        client, self._client, self._notices_sent = self._client, None, 0
        if client is not None:
            await self._pool.discard(client)

    def _send_notices(self) -> None:
        if self._client is not None and self._deal is not None:
            for notice in self._deal.notices[self._notices_sent :]:
                self._client.send(notice)
            self._notices_sent = len(self._deal.notices)

    async def _end_match(self, winner: int | None) -> None:
        if self._client is None or (self._deal is not None and not self._deal.is_over):
            return
        await self._client.ping()
        if self._client.failure:
            raise BotFault(self._client.failure)
        if self._deal is not None:
            self._client.end_match(winner)
        self._pool.give_back(self._client)
        self._client = None


async def _serve(client: Client, tokens: str) -> None:
    copies_folder = sys.argv[1:2] == ["--copy-folder"]
    pool = LaunchedClients(sys.argv[1 + copies_folder :], copies_folder=copies_folder)
    try:
        await serve_seats(partial(NjuptPlayer, pool=pool), client, tokens)
    finally:
        await pool.close()


if __name__ == "__main__":
    run_host(_serve)
