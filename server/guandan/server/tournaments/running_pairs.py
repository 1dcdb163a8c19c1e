"""The pairs of one tournament that are in play: creates their tables, pauses them, and waits for their results."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Final

from guandan.engine.seats import SEATS
from guandan.internal.v1.storage_pb2 import TournamentRecord
from guandan.server.access.callers import Grant, Role
from guandan.server.errors import Refused, StoreFailed
from guandan.server.lobby.handle import TableHandle
from guandan.server.lobby.lobby import Lobby, NewMatch
from guandan.server.table import lifecycle
from guandan.server.table.change import Change
from guandan.server.table.state import TableState
from guandan.server.table.table import Decide
from guandan.server.tournaments.pairs import entry_at, new_matches
from guandan.server.tournaments.results import PairScore, score_pair
from guandan.server.tournaments.schedule import Fixture
from guandan.v1 import events_pb2, match_pb2

RETRY_SECONDS: Final = 0.5
# Changing a thousand tables in one step of the loop would make every other table wait.
_TABLES_ASKED_AT_A_TIME: Final = 32
_SERVER_LIMIT: Final = "Waiting for a match to end: the server is at its limit on live matches (--max-matches)."
_CREATOR_LIMIT: Final = (
    "Waiting for a match to end: the tournament's creator is at the limit on live matches (--max-matches-per-caller)."
)


@dataclass(eq=False)
class PairInPlay:
    fixture: Fixture
    began: float
    absent: Collection[int]
    """The entries that forfeit it unplayed. With any, it is a walkover."""
    tables: dict[int, TableHandle] = field(default_factory=dict)
    """Those that exist so far, by their place in the pair."""
    dropped: set[int] = field(default_factory=set)
    """The entries that lost a connection during it, as a process that dies does."""


class RunningPairs:
    def __init__(
        self, lobby: Lobby, record: TournamentRecord, may_create: Callable[[], bool], wake: Callable[[], None]
    ) -> None:
        """Tables are created only while `may_create`. `wake` is called when a pair ends or `opening` empties."""
        self.pairs: dict[PairInPlay, asyncio.Task[PairScore | None]] = {}
        self.opening: set[PairInPlay] = set()
        """The pairs whose tables are being created or looked up at this moment."""
        self._incomplete: set[PairInPlay] = set()
        """The last try left each without a table, because of a limit or a pause."""
        self._failed_to_store: set[PairInPlay] = set()
        self._ended: list[PairInPlay] = []
        self._lobby, self._creator, self._may_create, self._wake = lobby, record.creator, may_create, wake
        self._is_unlimited = record.creator == Grant(Role.ADMIN).holder or bool(record.tournament.ladder_id)
        self._held: set[TableHandle] = set()
        """The tables that `release` will resume."""
        self._pausing_or_resuming = asyncio.Lock()
        self._was_paused = self._is_aborted = False

    @property
    def tables(self) -> list[TableHandle]:
        return [handle for pair in self.pairs for handle in pair.tables.values()]

    def room(self) -> int:
        """How many more tables the limits on live matches allow, once the pairs in play have all of theirs."""
        unfinished = self.opening | self._incomplete | self._failed_to_store
        return self._tightest_limit()[0] - sum(pair.fixture.tables - len(pair.tables) for pair in unfinished)

    def waits_for_room(self) -> bool:
        return bool(self._incomplete) and self.room() < 0

    def describe_limit(self) -> str:
        return self._tightest_limit()[1]

    def waits_for_store(self) -> bool:
        return bool(self._failed_to_store) or any(
            not handle.table.agrees_with_database and not handle.failure for handle in self.tables
        )

    def paused_by_admin(self) -> str | None:
        paused = (each for each in self.tables if each.state.status == match_pb2.MATCH_STATE_PAUSED)
        return next((each.id for each in paused if each not in self._held), None)

    def open(self, record: TournamentRecord, pair: PairInPlay) -> None:
        """Tables that exist already, as after a restart, are taken as they are."""
        matches = new_matches(record, pair.fixture, pair.absent)
        self.pairs[pair] = asyncio.create_task(self._play(pair, matches, bool(record.tournament.settings.boards)))
        self.pairs[pair].add_done_callback(lambda _: self._note_ended(pair))
        self.opening.add(pair)

    def take_ended(self) -> list[tuple[PairInPlay, PairScore | None]]:
        ended, self._ended = self._ended, []
        return [(pair, self.pairs.pop(pair).result()) for pair in ended]

    async def hold(self, tables: Iterable[TableHandle]) -> None:
        """Stop the clocks of those that are playing, until `release`."""
        self._held.update(tables)
        playing = [handle for handle in self._held if handle.state.status == match_pb2.MATCH_STATE_PLAYING]
        await _ask_all(playing, lifecycle.pause)

    async def pause(self) -> None:
        """Hold every table, including those that have not started, whose ready time would otherwise run out."""
        async with self._pausing_or_resuming:
            self._was_paused = True
            self._held.update(self.tables)
            unpaused = (match_pb2.MATCH_STATE_WAITING, match_pb2.MATCH_STATE_PLAYING)
            await _ask_all([handle for handle in self._held if handle.state.status in unpaused], _deal_and_pause)

    async def release(self, *, ready_or_not: bool) -> None:
        """Resume the held tables whose bots are ready, or all of them."""
        async with self._pausing_or_resuming:
            due = [each for each in self._held if ready_or_not or each.state.is_over or not _unready_seats(each)]
            for handle in due:
                # A table that was paused before its first move is forfeited as if it had never started.
                is_unplayed = self._was_paused and not any(seat.answer_sequences for seat in handle.state.seats)
                if is_unplayed and (absent := _unready_seats(handle)):
                    await _ask_all([handle], partial(lifecycle.forfeit, seats=absent))
            await _ask_all(due, lifecycle.resume)
            self._held.difference_update(due)

    async def abort(self) -> None:
        """To be called until no pair is left, since a table that is being created is aborted by a later call."""
        self._is_aborted = True
        await _ask_all([handle for handle in self.tables if not handle.state.is_over], lifecycle.abort)

    async def forfeit(self, entries: Collection[int]) -> None:
        """End the tables at which these entries play. Like `abort`, it is to be called again for any created since."""
        asked = [
            (handle, partial(lifecycle.forfeit, seats=seats))
            for pair in self.pairs
            for index, handle in pair.tables.items()
            if not handle.state.is_over
            and (seats := [seat for seat in SEATS if entry_at(pair.fixture, index, seat) in entries])
        ]
        await _ask_each(asked)

    def note_drop(self, holder: str) -> None:
        for pair in self.pairs:
            for index, handle in pair.tables.items():
                pair.dropped.update(entry_at(pair.fixture, index, seat) for seat in handle.state.seats_of(holder))

    def _note_ended(self, pair: PairInPlay) -> None:
        self._incomplete.discard(pair)
        self._failed_to_store.discard(pair)
        self._ended.append(pair)
        self._wake()

    def _tightest_limit(self) -> tuple[int, str]:
        on_server, for_creator = self._lobby.room(self._creator)
        if self._is_unlimited or on_server <= for_creator:
            return on_server, _SERVER_LIMIT
        return for_creator, _CREATOR_LIMIT

    async def _play(self, pair: PairInPlay, matches: list[NewMatch], boards: bool) -> PairScore | None:
        while True:
            try:
                await self._open_tables(pair, matches)
                if len(pair.tables) == len(matches) or self._is_aborted:
                    ended = [await self._lobby.ended(matches[index].id) for index in sorted(pair.tables)]
                    return score_pair(ended, boards=boards) if len(ended) == len(matches) else None
            except (StoreFailed, Refused) as error:
                if isinstance(error, Refused) and error.reason == "UNREADABLE":
                    # The pair is void, so nothing would ever resume or abort its other table.
                    await asyncio.gather(
                        *(handle.ask(lifecycle.abort) for handle in pair.tables.values()), return_exceptions=True
                    )
                    return None
                self._failed_to_store.add(pair)
            await asyncio.sleep(RETRY_SECONDS)

    async def _open_tables(self, pair: PairInPlay, matches: list[NewMatch]) -> None:
        """Adds to the pair those of its tables that exist or can be created now."""
        missing = [index for index in range(len(matches)) if index not in pair.tables]
        self.opening.add(pair)
        outcomes = await asyncio.gather(*(self._table(matches[index]) for index in missing), return_exceptions=True)
        self.opening.remove(pair)
        if not self.opening:
            self._wake()
        pair.tables |= {
            index: got for index, got in zip(missing, outcomes, strict=True) if isinstance(got, TableHandle)
        }
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome
        self._failed_to_store.discard(pair)
        self._incomplete.discard(pair)
        if None in outcomes:
            self._incomplete.add(pair)

    async def _table(self, new: NewMatch) -> TableHandle | None:
        """One that may not be created is looked up, since an earlier server or a failed write may have stored it."""
        try:
            if self._may_create() and not self._is_aborted:
                return await self._lobby.create(new, unlimited=self._is_unlimited)
        except Refused as refusal:
            if refusal.reason != "LIMIT_REACHED":
                raise
        try:
            return await self._lobby.find(new.id)
        except Refused as refusal:
            if refusal.reason != "NOT_FOUND":
                raise
        return None


def _deal_and_pause(state: TableState, change: Change) -> None:
    """Only a match that has started can be stored as paused, so a waiting one is dealt in the same commit."""
    if state.status != match_pb2.MATCH_STATE_WAITING:
        lifecycle.pause(state, change)
    else:
        lifecycle.start(state, change, absent=())
        change.add(events_pb2.Event(match_paused=events_pb2.MatchPaused()))


def _unready_seats(handle: TableHandle) -> list[int]:
    return [
        number
        for number, seat in enumerate(handle.state.seats)
        if seat.holder and number not in handle.table.ready_seats
    ]


async def _ask_all(tables: list[TableHandle], decide: Decide) -> None:
    await _ask_each([(handle, decide) for handle in tables])


async def _ask_each(tables: Sequence[tuple[TableHandle, Decide]]) -> None:
    """A table that is no longer in the right state, or has failed, is left as it is."""
    for start in range(0, len(tables), _TABLES_ASKED_AT_A_TIME):
        asked = [handle.ask(decide) for handle, decide in tables[start : start + _TABLES_ASKED_AT_A_TIME]]
        for error in filter(None, await asyncio.gather(*asked, return_exceptions=True)):
            if not (isinstance(error, Refused) and error.reason in ("WRONG_STATE", "UNREADABLE")):
                raise error
