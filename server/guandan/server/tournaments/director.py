"""The one task that runs a live tournament: it draws the stages, opens their pairs, and records the results."""

import asyncio
import heapq
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Final

import structlog

from guandan.internal.v1.storage_pb2 import TournamentRecord
from guandan.server.access.tokens import NewToken
from guandan.server.errors import Refused, StoreFailed, unavailable
from guandan.server.lobby.lobby import Lobby
from guandan.server.ops.logs import without_values
from guandan.server.play_time import wall_ms
from guandan.server.store.tournaments import TournamentStore
from guandan.server.tournaments.attendance import Attendance
from guandan.server.tournaments.pairing import next_stage, pairs_planned
from guandan.server.tournaments.pairs import load_results, slot_grants
from guandan.server.tournaments.results import PairScore, TournamentResults, standings_of
from guandan.server.tournaments.running_pairs import RETRY_SECONDS, PairInPlay, RunningPairs
from guandan.server.tournaments.schedule import Fixture
from guandan.v1 import tournament_pb2 as pb

_POLL_SECONDS: Final = 0.2
_POLL_WHILE_OPEN_SECONDS: Final = 3600
_LONGEST_OPEN_MS: Final = 30 * 86_400_000
# Creating a table takes a fraction of a millisecond, during which no other table is served.
_PAIRS_OPENED_AT_A_TIME: Final = 8
_MOST_NAMES_SHOWN: Final = 5
_WAITING_FOR_STORE: Final = "Waiting for the database, which is failing."

Edit = Callable[[TournamentRecord], Iterable[NewToken] | None]
"""Changes a copy of the record or raises `Refused`, and returns any tokens to store along with it."""


class Director:
    def __init__(
        self, record: TournamentRecord, lobby: Lobby, store: TournamentStore, now: Callable[[], float]
    ) -> None:
        self.record = record
        """As stored. It is replaced, never changed."""
        self.watchers: set[Callable[[], None]] = set()
        self._lobby, self._store, self._now = lobby, store, now
        self._logger = structlog.get_logger().bind(tournament=record.tournament.id)
        self._woken, self._loaded = asyncio.Event(), asyncio.Event()
        self._editing, self._computing_standings = asyncio.Lock(), asyncio.Lock()
        self._snapshot = (record.tournament, pb.Standings())
        self._version, self._snapshot_version = 0, -1
        self._running = RunningPairs(self._lobby, record, self._is_running, self._woken.set)
        self._waiting_for = ""
        self._lacks_room = False
        """A pair is due, and the limits on live matches leave no room for it."""
        self._awaited: set[int] = set()
        """The entries that are not connected, and do not forfeit yet."""
        self._reset_results()
        self._queue: list[tuple[Fixture, Iterator[Fixture]]] = []
        """A heap of each encounter's next fixture, with those after it."""
        self._running_since = self._now()
        self.task = asyncio.create_task(self._run())
        self.task.add_done_callback(lambda _: self._note_stopped())

    async def edit(self, edit: Edit) -> None:
        """Returns once the change is on disk. Cancelling the caller does not cancel the change."""
        await asyncio.shield(self._edit(edit))

    async def pause_tables(self) -> None:
        """Waits up to two seconds for tables that are being created, so that they are paused too."""
        for _ in range(10):
            if self.record.tournament.state != pb.TOURNAMENT_STATE_PAUSED:
                break
            is_complete = self._loaded.is_set() and not self._running.opening
            await self._running.pause()
            if is_complete:
                break
            await asyncio.sleep(_POLL_SECONDS)

    async def wait_for_end(self) -> None:
        """For a cancelled tournament. Raises UNAVAILABLE rather than wait for a database that is failing."""
        while not self.task.done():
            await asyncio.wait([self.task], timeout=2 * RETRY_SECONDS)
            if self._waiting_for == _WAITING_FOR_STORE:
                break
        if not self.record.tournament.HasField("end_time"):
            raise unavailable()

    def note_slot_change(self, holder: str) -> None:
        """A slot's bot has connected or disconnected."""
        if holder not in self._lobby.roster.bots:
            self._running.note_drop(holder)
        self._changed()

    def tournament(self) -> pb.Tournament:
        shown, bots = deepcopy(self.record.tournament), self._lobby.roster.bots
        for number, entry in enumerate(shown.entries):
            entry.connected_slots = sum(grant.holder in bots for grant in slot_grants(shown, number))
            entry.is_needed = entry.on_demand and self._is_running()
        if self._loaded.is_set():
            self._note_progress(shown)
        if self._is_running():
            shown.waiting_for = self._waiting_for
        return shown

    async def snapshot(self) -> tuple[pb.Tournament, pb.Standings]:
        """The tournament and its standings at one moment. They are cached until the next change."""
        await self._loaded.wait()
        async with self._computing_standings:
            if (version := self._version) != self._snapshot_version:
                tournament = self.tournament()
                names = [entry.name for entry in tournament.entries]
                self._snapshot = (tournament, await standings_of(self._results, names, self.record.withdrawn))
                self._snapshot_version = version
        return self._snapshot

    async def _edit(self, edit: Edit) -> None:
        async with self._editing:
            before, record = self.record, deepcopy(self.record)
            tokens = edit(record) or ()
            if record == before:
                return
            await self._store.save(record, [token.row for token in tokens])
            self.record = record
            if before.tournament.state == pb.TOURNAMENT_STATE_OPEN:
                self._reset_results()
            if record.tournament.state != before.tournament.state:
                self._logger.info(f"tournament {state_name(record.tournament)}")
                self._running_since = self._now()
                self._attendance.restart_ready_time()
            self._changed()

    def _is_running(self) -> bool:
        return self.record.tournament.state == pb.TOURNAMENT_STATE_RUNNING

    def _reset_results(self) -> None:
        tournament = self.record.tournament
        self._attendance = Attendance(tournament, self._lobby.roster, self._now)
        self._results = TournamentResults(tournament.settings, len(tournament.entries))

    def _changed(self) -> None:
        self._version += 1
        self._woken.set()
        for notice in self.watchers:
            notice()

    async def _run(self) -> None:
        next_check = self._now()
        try:
            while not self.record.tournament.HasField("end_time"):
                self._woken.clear()
                try:
                    await (self._step() if self._loaded.is_set() else self._load())
                except (StoreFailed, Refused):
                    self._note_wait(_WAITING_FOR_STORE)
                    await asyncio.sleep(RETRY_SECONDS)
                    continue
                # This goes through every table in play, so while nothing is wrong it is not done at every step.
                if self._waiting_for or self._now() >= next_check:
                    next_check = self._now() + _POLL_SECONDS
                    self._note_wait(self._describe_wait())
                is_open = self.record.tournament.state == pb.TOURNAMENT_STATE_OPEN
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL_WHILE_OPEN_SECONDS if is_open else _POLL_SECONDS):
                        await self._woken.wait()
            for entry in range(self._results.size):
                self._attendance.dismiss(entry)
        except Exception as error:
            self._logger.error("tournament set aside", cause=without_values(error))
        finally:
            for task in self._running.pairs.values():
                task.cancel()

    def _note_stopped(self) -> None:
        self._loaded.set()
        self._changed()

    def _note_wait(self, waiting_for: str) -> None:
        if waiting_for == self._waiting_for:
            return
        self._waiting_for = waiting_for
        if waiting_for == self._running.describe_limit():
            self._logger.warning("tournament waits for room", cause=waiting_for)
        self._changed()

    def _describe_wait(self) -> str:
        if self._running.waits_for_store():
            return _WAITING_FOR_STORE
        if not self._is_running():
            return ""
        if (self._lacks_room and self._queue) or self._running.waits_for_room():
            return self._running.describe_limit()
        if match_id := self._running.paused_by_admin():
            return f"Waiting for the admin to resume match {match_id}."
        if not self._awaited:
            return ""
        fixtures = [*(fixture for fixture, _ in self._queue), *(pair.fixture for pair in self._running.pairs)]
        awaited = sorted(self._awaited.intersection(entry for fixture in fixtures for entry in fixture.entries))
        names = ", ".join(f'"{self.record.tournament.entries[entry].name}"' for entry in awaited[:_MOST_NAMES_SHOWN])
        more = f" and {len(awaited) - _MOST_NAMES_SHOWN} more" if len(awaited) > _MOST_NAMES_SHOWN else ""
        return f"Waiting for the bots of {names}{more} to connect." if awaited else ""

    async def _load(self) -> None:
        """Go on from what is stored. Clocks stay stopped for up to the ready time, while bots reconnect."""
        tournament = self.record.tournament
        if self.record.stages:
            live = self._lobby.live.values()
            await self._running.hold(table for table in live if table.state.header.tournament_id == tournament.id)
            self._reset_results()
            for stage in self.record.stages:
                self._results.add_stage(stage)
            begun, in_play = await load_results(self._store, tournament.id, self._results)
            self._queue_stage(begun)
            for fixture in in_play:
                self._open(fixture)
                await asyncio.sleep(0)
        self._loaded.set()
        self._changed()

    async def _step(self) -> None:
        failing = [entry for pair, score in self._running.take_ended() for entry in self._record(pair, score)]
        if failing:
            await self.edit(lambda record: record.withdrawn.extend(set(failing) - set(record.withdrawn)))
        state = self.record.tournament.state
        if state == pb.TOURNAMENT_STATE_CANCELLED or self._results.is_decided:
            await (self._running.abort() if self._running.pairs else self._close())
        elif state == pb.TOURNAMENT_STATE_OPEN:
            await self.edit(_expire_if_never_started)
        elif state == pb.TOURNAMENT_STATE_PAUSED:
            await self._running.pause()
        elif state == pb.TOURNAMENT_STATE_RUNNING and not (self._queue or self._running.pairs):
            await self._draw_stage()
        elif state == pb.TOURNAMENT_STATE_RUNNING:
            if not self._running.opening:
                self._open_pairs()
            waited_ms = 1000 * (self._now() - self._running_since)
            await self._running.release(ready_or_not=waited_ms >= self._results.settings.clock.ready_ms)

    def _record(self, pair: PairInPlay, score: PairScore | None) -> Iterator[int]:
        """Yields the entries that must now be withdrawn."""
        self._results.record(pair.fixture, score)
        self._changed()
        if pair.absent:
            return
        self._attendance.pairs_in_play.subtract(pair.fixture.entries)
        for entry, counts in zip(pair.fixture.entries, score.counts if score else (), strict=False):
            stalled = bool(counts.forfeits and (counts.tally.timeouts or counts.absences or entry in pair.dropped))
            if self._attendance.note_pair(entry, pair.began, stalled):
                yield entry

    async def _draw_stage(self) -> None:
        stage = await asyncio.to_thread(next_stage, self._results)
        if stage is None:
            await self._close()
            return
        await self.edit(lambda record: record.stages.extend([stage]))
        self._results.add_stage(stage)
        self._queue_stage(set())
        self._changed()

    def _queue_stage(self, begun: set[int]) -> None:
        for fixtures in self._results.schedule.by_encounter():
            self._queue_next(fixture for fixture in fixtures if fixture.number not in begun)

    def _queue_next(self, fixtures: Iterator[Fixture]) -> None:
        if fixture := next(fixtures, None):
            heapq.heappush(self._queue, (fixture, fixtures))

    def _open_pairs(self) -> None:
        self._lacks_room = False
        room, withdrawn = self._attendance.room(), set(self.record.withdrawn)
        for entry in withdrawn:
            if not self._attendance.pairs_in_play[entry]:
                self._attendance.dismiss(entry)

        def can_play(fixture: Fixture) -> bool:
            return all(room[entry] > 0 and entry not in withdrawn for entry in fixture.entries)

        # A pair needs two entries with room. Without them, searching the queue would be wasted.
        if sum(pairs > 0 for pairs in room) >= 2:
            for fixture in self._take_from_queue(can_play):
                self._open(fixture)
                for entry in fixture.entries:
                    room[entry] -= 1
        # An absentee forfeits only when there is nothing else to play, which gives it the longest to come back.
        absent = withdrawn if any(self._attendance.pairs_in_play.values()) else withdrawn | self._attendance.absentees()
        awaited = self._awaited = self._attendance.away() - absent

        def is_walkover(fixture: Fixture) -> bool:
            return not absent.isdisjoint(fixture.entries) and awaited.isdisjoint(fixture.entries)

        if absent:
            for fixture in self._take_from_queue(is_walkover):
                self._open(fixture, absent.intersection(fixture.entries))

    def _take_from_queue(self, is_due: Callable[[Fixture], bool]) -> Iterator[Fixture]:
        """A few due fixtures in schedule order, as far as the concurrency and the limits on live matches allow."""
        passed_over, room = [], self._running.room()
        most_pairs = self._results.settings.concurrency
        while (
            self._queue
            and len(self._running.pairs) < most_pairs
            and len(self._running.opening) < _PAIRS_OPENED_AT_A_TIME
        ):
            fixture, later = waiting = heapq.heappop(self._queue)
            if not is_due(fixture):
                passed_over.append(waiting)
            # A pair on its own needs room for only one table, since it can play them one after the other.
            elif room < (fixture.tables if self._running.pairs else 1):
                self._lacks_room = True
                passed_over.append(waiting)
                break
            else:
                room -= fixture.tables
                self._queue_next(later)
                yield fixture
        for waiting in passed_over:
            heapq.heappush(self._queue, waiting)

    def _open(self, fixture: Fixture, absent: Iterable[int] = ()) -> None:
        pair = PairInPlay(fixture, self._now(), tuple(absent))
        self._running.open(self.record, pair)
        if not pair.absent:
            self._attendance.pairs_in_play.update(fixture.entries)

    async def _close(self) -> None:
        _, standings = await self.snapshot()

        def close(record: TournamentRecord) -> None:
            if record.tournament.state != pb.TOURNAMENT_STATE_CANCELLED:
                record.tournament.state = pb.TOURNAMENT_STATE_FINISHED
            self._note_progress(record.tournament)
            record.tournament.end_time.FromMilliseconds(wall_ms())
            record.standings.CopyFrom(standings)

        await self.edit(close)

    def _note_progress(self, tournament: pb.Tournament) -> None:
        results, stages = self._results, self._results.schedule.stages
        tournament.pairs_done, tournament.pairs_planned = results.pairs_done, pairs_planned(results)
        tournament.round = stages[-1].round if stages else 0


def _expire_if_never_started(record: TournamentRecord) -> None:
    tournament = record.tournament
    is_old = wall_ms() - tournament.create_time.ToMilliseconds() > _LONGEST_OPEN_MS
    if is_old and tournament.state == pb.TOURNAMENT_STATE_OPEN:
        tournament.state = pb.TOURNAMENT_STATE_CANCELLED


def state_name(tournament: pb.Tournament) -> str:
    return pb.TournamentState.Name(tournament.state).removeprefix("TOURNAMENT_STATE_").lower()
