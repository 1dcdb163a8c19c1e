"""Connected clients, and where a seat gets one."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Final, Protocol

from guandan.bridges.child import Child, quote_output
from guandan.bridges.njupt.link import Link
from guandan.bridges.njupt.messages import Message, notify
from guandan.bridges.njupt.port import chosen_port, start_client
from guandan.client.seat_player import BotFault
from guandan.engine.seats import SEATS, team_of

_PARTING_SECONDS: Final = 0.5


class Session:
    """One connection. As on the original server, it keeps its seat through any number of matches."""

    def __init__(self, link: Link, seat: int, matches: int | None = None) -> None:
        self.link = link
        self.seat = seat
        self._matches = matches
        self._winners: list[int | None] = []

    async def ask(self, request: Message) -> int:
        reply = await self.link.ask(request)
        try:
            index = json.loads(reply)["actIndex"]
        except (ValueError, LookupError, TypeError, RecursionError):
            index = None
        if type(index) is not int or not 0 <= index <= request["indexRange"]:
            wanted = f'{{"actIndex": 0 to {request["indexRange"]}}}'
            raise BotFault(f"the client answered {quote_output(reply)}, not {wanted}")
        return index

    def end_match(self, winner: int | None) -> None:
        self._winners.append(winner)
        played = len(self._winners)
        # A bridge does not know how many matches will come, so it always promises one more.
        self.link.send(notify("gameOver", curTimes=played, settingTimes=self._matches or played + 1))

    async def end(self) -> None:
        victories = [self._winners.count(team_of(seat)) for seat in SEATS]
        self.link.send(notify("gameResult", victoryNum=victories, draws=[self._winners.count(None)] * len(SEATS)))
        await self.link.settle()
        self.link.close()


class Sessions(Protocol):
    async def take(self, seat: int) -> Session: ...

    def give_back(self, session: Session) -> None:
        """Its client is between matches."""

    def discard(self, session: Session) -> None:
        """Its client has failed, or was left in the middle of a deal."""


class LaunchedSessions:
    """Starts clients as they are needed. One that saw a match to its end serves the next in the same seat."""

    def __init__(self, command: Sequence[str]) -> None:
        self._command = command
        self._idle: list[Session] = []
        self._running: dict[Session, tuple[Child, Path]] = {}
        self._folders: set[Path] = set()

    async def take(self, seat: int) -> Session:
        while session := next((each for each in self._idle if each.seat == seat), None):
            self._idle.remove(session)
            await session.link.settle()
            if not session.link.failure:
                return session
            self.discard(session)
        return await self._start(seat)

    def give_back(self, session: Session) -> None:
        self._idle.append(session)

    def discard(self, session: Session) -> None:
        child, folder = self._running.pop(session)
        child.kill()
        session.link.close()
        self._folders.remove(folder)

    async def close(self) -> None:
        try:
            await asyncio.gather(*(session.end() for session in self._idle))
            await asyncio.gather(*(self._running[session][0].wait(_PARTING_SECONDS) for session in self._idle))
        finally:
            for session in list(self._running):
                self.discard(session)

    async def _start(self, seat: int) -> Session:
        # Some clients keep their state in a file of their working folder, so no two may share one.
        names = (Path(f"njupt-seat-{seat}-{number}") for number in count(1))
        folder = next(name for name in names if name not in self._folders)
        self._folders.add(folder)
        child = None
        try:
            child, accepted = await start_client(self._command, folder, chosen_port())
            session = Session(await Link.over(accepted), seat)
        except BaseException:
            self._folders.remove(folder)
            if child is not None:
                child.kill()
            raise
        self._running[session] = (child, folder)
        return session
