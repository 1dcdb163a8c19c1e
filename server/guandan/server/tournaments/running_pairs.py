"""The pairs of one tournament that are in play: creates their tables, pauses them, and waits for their results."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Final

from guandan.engine.seats import SEATS
from guandan.internal.v1 import tables_pb2 as pb
from guandan.internal.v1.storage_pb2 import TournamentRecord
from guandan.server.access.callers import ADMIN_CREATOR
from guandan.server.errors import Refused, StoreFailed
from guandan.server.lobby.lobby import Lobby, NewMatch
from guandan.server.tournaments.pairs import entry_at, new_matches
from guandan.server.tournaments.results import PairScore, score_pair
from guandan.server.tournaments.schedule import Fixture
from guandan.server.tournaments.tables import Tables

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
    tables: dict[int, str] = field(default_factory=dict)
    """The ids of those that exist so far, by their place in the pair."""
    dropped: set[int] = field(default_factory=set)
    """The entries that lost a connection during it, as a process that dies does."""


class RunningPairs:
    def __init__(
        self,
        lobby: Lobby,
        tables: Tables,
        record: TournamentRecord,
        may_create: Callable[[], bool],
        wake: Callable[[], None],
    ) -> None:
        """Tables are created only while `may_create`. `wake` is called when a pair ends or `opening` empties."""
        self.pairs: dict[PairInPlay, asyncio.Task[PairScore | None]] = {}
        self.opening: set[PairInPlay] = set()
        """The pairs whose tables are being created or looked up at this moment."""
        self._incomplete: set[PairInPlay] = set()
        """The last try left each without a table, because of a limit or a pause."""
        self._failed_to_store: set[PairInPlay] = set()
        self._ended: list[PairInPlay] = []
        self._lobby, self._tables, self._may_create, self._wake = lobby, tables, may_create, wake
        self._creator = record.creator
        self._is_unlimited = record.creator == ADMIN_CREATOR or bool(record.tournament.ladder_id)
        self._held: set[str] = set()
        """The tables that `release` will resume."""
        self._pausing_or_resuming = asyncio.Lock()
        self._was_paused = self._is_aborted = False

    @property
    def _match_ids(self) -> list[str]:
        return [match_id for pair in self.pairs for match_id in pair.tables.values()]

    def room(self) -> int:
        """How many more tables the limits on live matches allow, once the pairs in play have all of theirs."""
        unfinished = self.opening | self._incomplete | self._failed_to_store
        return self._tightest_limit()[0] - sum(pair.fixture.tables - len(pair.tables) for pair in unfinished)

    def waits_for_room(self) -> bool:
        return bool(self._incomplete) and self.room() < 0

    def describe_limit(self) -> str:
        return self._tightest_limit()[1]

    async def obstacles(self) -> tuple[bool, str | None]:
        """Whether any pair waits for the database, and the id of any table that the admin has paused."""
        async with self._pausing_or_resuming:
            tables = await self._tables.statuses(self._match_ids)
        paused = (each.match_id for each in tables if each.is_paused and each.match_id not in self._held)
        return bool(self._failed_to_store) or any(each.waits_for_store for each in tables), next(paused, None)

    def open(self, record: TournamentRecord, pair: PairInPlay) -> None:
        """Tables that exist already, as after a restart, are taken as they are."""
        matches = new_matches(record, pair.fixture, pair.absent)
        self.pairs[pair] = asyncio.create_task(self._play(pair, matches, bool(record.tournament.settings.boards)))
        self.pairs[pair].add_done_callback(lambda _: self._note_ended(pair))
        self.opening.add(pair)

    def take_ended(self) -> list[tuple[PairInPlay, PairScore | None]]:
        ended, self._ended = self._ended, []
        return [(pair, self.pairs.pop(pair).result()) for pair in ended]

    async def hold(self, match_ids: Collection[str]) -> None:
        """Stop the clocks of those that are playing, until `release`."""
        self._held.update(match_ids)
        await self._control_all(match_ids, pb.TABLE_CONTROL_KIND_PAUSE)

    async def pause(self) -> None:
        """Hold every table, including those that have not started, whose ready time would otherwise run out."""
        async with self._pausing_or_resuming:
            self._was_paused = True
            self._held.update(self._match_ids)
            unpaused = [each.match_id for each in await self._tables.statuses([*self._held]) if not each.is_paused]
            await self._control_all(unpaused, pb.TABLE_CONTROL_KIND_DEAL_AND_PAUSE)

    async def release(self, *, ready_or_not: bool) -> None:
        """Resume the held tables whose bots are ready, or all of them."""
        async with self._pausing_or_resuming:
            due = [
                each for each in await self._tables.statuses([*self._held]) if ready_or_not or not each.unready_seats
            ]
            if self._was_paused:
                # A table that was paused before its first move is forfeited as if it had never started.
                await self._forfeit({each.match_id: each.unready_seats for each in due if not each.has_moves})
            await self._control_all([each.match_id for each in due], pb.TABLE_CONTROL_KIND_RESUME)
            self._held.difference_update(each.match_id for each in due)

    async def abort(self) -> None:
        """To be called until no pair is left, since a table that is being created is aborted by a later call."""
        self._is_aborted = True
        live = await self._tables.statuses(self._match_ids)
        await self._control_all([each.match_id for each in live], pb.TABLE_CONTROL_KIND_ABORT)

    async def forfeit(self, entries: Collection[int]) -> None:
        """End the tables at which these entries play. Like `abort`, it is to be called again for any created since."""
        seats = {
            match_id: own
            for pair in self.pairs
            for index, match_id in pair.tables.items()
            if (own := [seat for seat in SEATS if entry_at(pair.fixture, index, seat) in entries])
        }
        await self._forfeit({each.match_id: seats[each.match_id] for each in await self._tables.statuses(seats)})

    def note_drop(self, entry: int) -> None:
        for pair in self.pairs:
            if pair.tables and entry in pair.fixture.entries:
                pair.dropped.add(entry)

    def _note_ended(self, pair: PairInPlay) -> None:
        self._incomplete.discard(pair)
        self._failed_to_store.discard(pair)
        self._held.difference_update(pair.tables.values())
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
                    ended = [await self._tables.ended(matches[index].id) for index in sorted(pair.tables)]
                    return score_pair(ended, boards=boards) if len(ended) == len(matches) else None
            except (StoreFailed, Refused) as error:
                if isinstance(error, Refused) and error.reason == "UNREADABLE":
                    # The pair is void, so nothing would ever resume or abort its other table.
                    with suppress(StoreFailed, Refused):
                        await self._control_all(pair.tables.values(), pb.TABLE_CONTROL_KIND_ABORT)
                    return None
                if isinstance(error, Refused) and error.reason == "NOT_FOUND":
                    # The database has gone back to before a table on another replica was created.
                    pair.tables.clear()
                self._failed_to_store.add(pair)
            await asyncio.sleep(RETRY_SECONDS)

    async def _open_tables(self, pair: PairInPlay, matches: list[NewMatch]) -> None:
        """Adds to the pair those of its tables that exist or can be created now."""
        missing = [index for index in range(len(matches)) if index not in pair.tables]
        self.opening.add(pair)
        outcomes = await asyncio.gather(
            *(self._open_table(matches[index]) for index in missing), return_exceptions=True
        )
        self.opening.remove(pair)
        if not self.opening:
            self._wake()
        pair.tables |= {index: matches[index].id for index, got in zip(missing, outcomes, strict=True) if got is True}
        _raise_first(outcomes)
        self._failed_to_store.discard(pair)
        self._incomplete.discard(pair)
        if not all(outcomes):
            self._incomplete.add(pair)

    async def _open_table(self, new: NewMatch) -> bool:
        may_create = self._may_create() and not self._is_aborted
        return await self._tables.open(new, may_create=may_create, unlimited=self._is_unlimited)

    async def _forfeit(self, seats: Mapping[str, Sequence[int]]) -> None:
        """`seats` is by match, and a match with none plays on."""
        kind = pb.TABLE_CONTROL_KIND_FORFEIT
        await self._control([pb.TableControl(match_id=id, kind=kind, seats=own) for id, own in seats.items() if own])

    async def _control_all(self, match_ids: Iterable[str], kind: pb.TableControlKind.ValueType) -> None:
        await self._control([pb.TableControl(match_id=match_id, kind=kind) for match_id in match_ids])

    async def _control(self, controls: Sequence[pb.TableControl]) -> None:
        for start in range(0, len(controls), _TABLES_ASKED_AT_A_TIME):
            asked = map(self._tables.control, controls[start : start + _TABLES_ASKED_AT_A_TIME])
            _raise_first(await asyncio.gather(*asked, return_exceptions=True))


def _raise_first(outcomes: Iterable[object]) -> None:
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
