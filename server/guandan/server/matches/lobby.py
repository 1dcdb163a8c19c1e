"""Creates, finds, loads and lets go of tables."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Coroutine, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Final

import structlog
from cachetools import TTLCache

from guandan.engine.seats import SEATS
from guandan.internal.v1 import storage_pb2
from guandan.server.access.tokens import NewToken
from guandan.server.errors import Refused, unavailable
from guandan.server.logs import without_values
from guandan.server.matches import lifecycle
from guandan.server.matches.commentary import log_change
from guandan.server.matches.loading import load_match
from guandan.server.matches.roster import Roster
from guandan.server.matches.state import MatchState
from guandan.server.matches.table import Table, TableServices
from guandan.server.store.database import Conflict, Damaged, StoreFailed
from guandan.server.store.matches import LIVE_STATES
from guandan.v1 import match_pb2

# A match that has just ended is usually asked for once more, for its match log or a last retry.
_RECENT_TABLES: Final = 64
_RECENT_SECONDS: Final = 60


@dataclass(frozen=True)
class NewMatch:
    """Settings, players and the starting position must have been through `setup`."""

    id: str
    header: storage_pb2.MatchHeader
    settings: match_pb2.MatchSettings
    players: Mapping[int, match_pb2.Player]
    prearranged: bool = False
    tokens: Sequence[NewToken] = ()
    forfeited: Sequence[int] = ()
    """Tournament slots' seats that lose the match unplayed, in the commit that creates it."""


class Lobby:
    def __init__(self, services: TableServices) -> None:
        self.store = services.store
        self.roster = Roster()
        self.live: dict[str, Table] = {}
        self.may_run: Callable[[str], bool] = lambda _: True
        """Whether a live match with this id is this server's to play. A replica narrows it."""
        self._services = services
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._opening: dict[str, asyncio.Task[Table]] = {}
        self._recent: TTLCache[str, Table] = TTLCache(_RECENT_TABLES, _RECENT_SECONDS)
        self._unreadable: set[str] = set()
        self._created_by: Counter[str] = Counter()
        self._closed = False
        services.metrics.unreadable_matches.set_function(lambda: len(self._unreadable))
        for stage in LIVE_STATES:
            gauge = services.metrics.matches.labels(lifecycle.stage_name(stage))
            gauge.set_function(partial(self._count, stage))

    async def open(self) -> None:
        """Load the matches that were live, and only then start their clocks."""
        states = []
        for match_id in await self.store.live_ids():
            with suppress(Refused):
                states.append(await self._read(match_id))
        for state in states:
            self._open_table(state, recovered=True)

    async def close(self) -> None:
        self._closed = True
        await asyncio.gather(*self._opening.values(), return_exceptions=True)
        for table in self.live.values():
            table.stop()
        await asyncio.gather(*self._tasks.values())
        await self._services.commits.flush()

    async def create(self, new: NewMatch, *, unlimited: bool = False) -> Table:
        """The match with this id, created unless it exists already. `unlimited` lifts the creator's own limit."""
        return await self._open_once(new.id, lambda: self._create(new, unlimited))

    async def find(self, match_id: str) -> Table:
        """A live table, or an ended one to read from."""
        return self.live.get(match_id) or await self._open_once(match_id, lambda: self._load(match_id))

    async def ended(self, match_id: str) -> match_pb2.Match:
        """Wait for the end of a match, and return its summary with nothing hidden."""
        table = await self.find(match_id)
        if task := self._tasks.get(match_id):
            await asyncio.wait([task])
        if not table.state.is_over:
            raise table.failure or unavailable()
        return table.state.summary.match

    async def delete(self, match_ids: Collection[str]) -> None:
        """For matches that are not live."""
        await self.store.delete(match_ids)
        for match_id in match_ids:
            self._recent.pop(match_id, None)
            self._unreadable.discard(match_id)

    def room(self, creator: str) -> tuple[int, int]:
        """How many more live matches the server's limit allows, and how many the creator's own limit does."""
        settings, live = self._services.settings, self._created_by
        return settings.max_matches - live.total(), settings.max_matches_per_caller - live[creator]

    def is_in_memory(self, match_id: str) -> bool:
        return match_id in self.live or match_id in self._recent

    def excuse_all(self) -> None:
        """Players could not get through to this server."""
        for table in self.live.values():
            table.excuse(SEATS)

    def forget_ended(self) -> None:
        """For when another replica may have deleted some."""
        self._recent.clear()

    async def _open_once(self, match_id: str, opening: Callable[[], Coroutine[Any, Any, Table]]) -> Table:
        """Runs in a task of its own, so that no caller's cancellation leaves a stored match without a table."""
        while other := self._opening.get(match_id):
            await asyncio.wait([other])
        if table := self.live.get(match_id) or self._recent.get(match_id):
            return table
        if self._closed:
            raise unavailable()
        task = self._opening[match_id] = asyncio.create_task(opening())
        task.add_done_callback(lambda _: self._opening.pop(match_id))
        # Its caller may have left, and an unread refusal would be logged as a failure.
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        return await asyncio.shield(task)

    async def _create(self, new: NewMatch, unlimited: bool) -> Table:
        self._check_room(new.header.creator, unlimited)
        state = MatchState(new.id, new.header)
        change = lifecycle.create(state, new.settings, new.players, new.prearranged)
        change.along = [token.insert for token in new.tokens]
        for seat in new.forfeited:
            for detail in self.roster.pending_faults.pop(new.header.slots[seat], []):
                lifecycle.add_fault(change, seat, detail)
        if new.forfeited:
            lifecycle.add_end(change, match_pb2.END_REASON_FORFEIT, new.forfeited)
        self._count_creation(new.header.creator, +1)
        try:
            await self._services.commits.append(change.to_append())
        except Conflict:
            return await self._load(new.id)
        finally:
            self._count_creation(new.header.creator, -1)
        state.record(change.entry)
        log_change(structlog.get_logger().bind(match=new.id), change)
        return self._open_table(state, recovered=False)

    async def _load(self, match_id: str) -> Table:
        return self._open_table(await self._read(match_id), recovered=True)

    async def _read(self, match_id: str) -> MatchState:
        try:
            if match_id not in self._unreadable and (state := await load_match(self.store, match_id)):
                return state
        except Exception as error:
            if isinstance(error, StoreFailed) and not isinstance(error, Damaged):
                raise
            structlog.get_logger().error("match unreadable", match=match_id, cause=without_values(error))
            self._unreadable.add(match_id)
        if match_id in self._unreadable:
            raise Refused("UNREADABLE", "this match cannot be read: tell the server's operator")
        raise no_such_match()

    def _open_table(self, state: MatchState, *, recovered: bool) -> Table:
        table = Table(state, self._services, self.roster.enrol)
        if state.is_over:
            self._recent[state.id] = table
            return table
        if not self.may_run(state.id):
            raise unavailable()
        self.live[state.id] = table
        self._count_creation(state.header.creator, +1)
        self._tasks[state.id] = asyncio.create_task(self._run(table, recovered))
        self.roster.enrol(table)
        return table

    async def _run(self, table: Table, recovered: bool) -> None:
        state = table.state
        await table.run(recovered=recovered)
        del self._tasks[state.id], self.live[state.id]
        self._count_creation(state.header.creator, -1)
        self.roster.strike_off(table)
        if table.failure:
            self._unreadable.add(state.id)
        elif state.is_over:
            self._recent[state.id] = table
            self._services.metrics.matches_ended[lifecycle.stage_name(state.stage)].inc()

    def _check_room(self, creator: str, unlimited: bool) -> None:
        """Refuse one more match if the creator or the server has its fill."""
        settings = self._services.settings
        if self._created_by.total() >= settings.max_matches:
            raise Refused("LIMIT_REACHED", f"the server has {settings.max_matches} live matches: try again later")
        if not unlimited and self._created_by[creator] >= settings.max_matches_per_caller:
            raise Refused("LIMIT_REACHED", f"you have {self._created_by[creator]} live matches: finish or abort one")

    def _count_creation(self, creator: str, change: int) -> None:
        self._created_by[creator] += change
        if not self._created_by[creator]:
            del self._created_by[creator]

    def _count(self, stage: int) -> int:
        return sum(table.state.stage == stage for table in self.live.values())


def no_such_match() -> Refused:
    return Refused("NOT_FOUND", "there is no such match, or it is private: check the id and the token")
