"""The pairs that wait to be played: which to open next, which are forfeited unplayed, and whose bots are needed."""

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Final

from guandan.internal.v1.storage_pb2 import TournamentRecord
from guandan.server.tournaments.attendance import Attendance
from guandan.server.tournaments.running_pairs import PairInPlay, RunningPairs
from guandan.server.tournaments.schedule import Fixture, Schedule

# Creating a table takes a fraction of a millisecond, during which no other table is served.
_PAIRS_OPENED_AT_A_TIME: Final = 8


class Dispatcher:
    def __init__(self, running: RunningPairs, attendance: Attendance, now: Callable[[], float]) -> None:
        self.queue: list[tuple[Fixture, Iterator[Fixture]]] = []
        """A heap of each encounter's next fixture, with those after it."""
        self.lacks_room = False
        """A pair is due, and the limits on live matches leave no room for it."""
        self._running, self._attendance, self._now = running, attendance, now
        self._awaited: set[int] = set()
        """The entries that are not connected, and do not forfeit yet."""
        self._has_on_demand_pairs_due = False
        self._last_choice_inputs: object = None
        """What the needed entries were last chosen from. Choosing goes through the whole queue."""

    def queue_all(self, schedule: Schedule, begun: Collection[int]) -> None:
        self.queue = []
        for fixtures in schedule.by_encounter(0):
            self._queue_next(fixture for fixture in fixtures if fixture.number not in begun)
        self._last_choice_inputs = None

    def queue_last_stage(self, schedule: Schedule) -> None:
        for fixtures in schedule.by_encounter(-1):
            self._queue_next(fixtures)
        self._last_choice_inputs = None

    def awaited(self) -> list[int]:
        """The entries whose bots are not connected, although they have pairs to play."""
        if not self._awaited:
            return []
        fixtures = [*(fixture for fixture, _ in self.queue), *(pair.fixture for pair in self._running.pairs)]
        return sorted(self._awaited.intersection(entry for fixture in fixtures for entry in fixture.entries))

    def open(self, record: TournamentRecord, fixture: Fixture, absent: Iterable[int] = ()) -> None:
        pair = PairInPlay(fixture, self._now(), tuple(absent))
        self._running.open(record, pair)
        if not pair.absent:
            self._attendance.pairs_in_play.update(fixture.entries)

    def open_due_pairs(self, record: TournamentRecord) -> None:
        attendance, self.lacks_room = self._attendance, False
        self.update_needed(record)
        room, withdrawn = attendance.room(), set(record.withdrawn)
        for entry in withdrawn:
            if not attendance.pairs_in_play[entry]:
                attendance.dismiss(entry)

        def can_play(fixture: Fixture) -> bool:
            return all(room[entry] > 0 and entry not in withdrawn for entry in fixture.entries)

        # A pair needs two entries with room. Without them, searching the queue would be wasted.
        if sum(pairs > 0 for pairs in room) >= 2:
            for fixture in self._take(record, can_play):
                self.open(record, fixture)
                for entry in fixture.entries:
                    room[entry] -= 1
        self._open_walkovers(record, withdrawn)

    def update_needed(self, record: TournamentRecord) -> None:
        attendance = self._attendance
        if not attendance.on_demand:
            return
        playing, away, absentees = set(+attendance.pairs_in_play), attendance.away(), attendance.absentees()
        if (inputs := (len(self.queue), playing, away, absentees, len(record.withdrawn))) == self._last_choice_inputs:
            return
        self._last_choice_inputs, withdrawn = inputs, set(record.withdrawn)
        queued = [fixture.entries for fixture, _ in sorted(self.queue) if withdrawn.isdisjoint(fixture.entries)]
        due = [two for two in queued if absentees.isdisjoint(two) and not attendance.on_demand.isdisjoint(two)]
        # An absentee stays needed until it has forfeited its pairs, or each would wait a whole ready time for it.
        kept = playing | absentees.intersection(entry for two in queued for entry in two)
        most = record.tournament.settings.max_needed_entries
        attendance.set_needed(choose_needed(due, attendance.on_demand, attendance.needed, kept, away, most))
        self._has_on_demand_pairs_due = bool(due)

    def _open_walkovers(self, record: TournamentRecord, withdrawn: set[int]) -> None:
        """An absentee forfeits only when there is nothing else to play, which gives it the longest to come back."""
        attendance = self._attendance
        absentees = set() if any(attendance.pairs_in_play.values()) else attendance.absentees()
        absent = withdrawn | absentees
        # Nothing is in play while the next encounter's bots start, but only an on-demand absentee is in their way.
        forfeiting = withdrawn | (absentees & attendance.on_demand) if self._has_on_demand_pairs_due else absent
        awaited = self._awaited = attendance.away() - absent

        def is_walkover(fixture: Fixture) -> bool:
            return not forfeiting.isdisjoint(fixture.entries) and awaited.isdisjoint(fixture.entries)

        if forfeiting:
            for fixture in self._take(record, is_walkover):
                self.open(record, fixture, absent.intersection(fixture.entries))

    def _queue_next(self, fixtures: Iterator[Fixture]) -> None:
        if fixture := next(fixtures, None):
            heapq.heappush(self.queue, (fixture, fixtures))

    def _take(self, record: TournamentRecord, is_due: Callable[[Fixture], bool]) -> Iterator[Fixture]:
        """A few due fixtures in schedule order, as far as the concurrency and the limits on live matches allow."""
        running, most_pairs = self._running, record.tournament.settings.concurrency
        passed_over, room = [], running.room()
        while self.queue and len(running.pairs) < most_pairs and len(running.opening) < _PAIRS_OPENED_AT_A_TIME:
            fixture, later = waiting = heapq.heappop(self.queue)
            if not is_due(fixture):
                passed_over.append(waiting)
            # A pair on its own needs room for only one table, since it can play them one after the other.
            elif room < (fixture.tables if running.pairs else 1):
                self.lacks_room = True
                passed_over.append(waiting)
                break
            else:
                room -= fixture.tables
                self._queue_next(later)
                yield fixture
        for waiting in passed_over:
            heapq.heappush(self.queue, waiting)


def choose_needed(
    due: Iterable[tuple[int, int]],
    on_demand: frozenset[int],
    needed_before: frozenset[int],
    kept: set[int],
    away: set[int],
    most: int,
) -> frozenset[int]:
    """The on-demand entries among `kept`, and those of as many `due` encounters as `most` allows (0 allows all).

    Encounters that start the fewest bots come first, so one that is under way is never cut short for another. Those
    that wait for an entrant's own machine come last.
    """
    remote_and_away, stopped = away - on_demand, on_demand - needed_before
    needed = on_demand & kept
    for two in sorted(due, key=lambda two: (not remote_and_away.isdisjoint(two), len(stopped.intersection(two)))):
        if len(more := needed | on_demand.intersection(two)) <= (most or len(on_demand)):
            needed = more
    return needed
