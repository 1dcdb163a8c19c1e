"""The schedule. A stage is a set of encounters drawn together, and an encounter is a number of pairs of tables."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from guandan.internal.v1.storage_pb2 import Stage
from guandan.v1 import tournament_pb2 as pb


class Fixture(NamedTuple):
    """A pair's place in the schedule."""

    number: int
    round: int
    entries: tuple[int, int]
    tables: int
    """Two, or one for the odd match that ends an encounter."""
    tie_break: bool
    replays: int = 0
    """The number of the pair that it replaces, if any."""


class PairNumbers:
    """A set of pairs' numbers that takes one bit for each."""

    def __init__(self, bits: bytes = b"") -> None:
        self.bits = bytearray(bits)

    def __contains__(self, number: int) -> bool:
        return number // 8 < len(self.bits) and self.bits[number // 8] & 1 << number % 8 != 0

    def add(self, number: int) -> None:
        self.bits += bytes(max(number // 8 + 1 - len(self.bits), 0))
        self.bits[number // 8] |= 1 << number % 8


class Schedule:
    """Within a stage every encounter has its first pair, then every encounter its second, and so on.

    A tournament that is stopped early has then treated everyone alike. Fixtures are computed on demand, not kept.
    """

    def __init__(self, settings: pb.TournamentSettings, stages: Iterable[Stage] = ()) -> None:
        self.stages: list[Stage] = []
        self.pairs = 0
        """How many pairs the stages so far have."""
        self.round = 0
        """The last that has been drawn."""
        self.replayed_as: dict[int, int] = {}
        """For each pair that the host voided, the number of the pair that replaces it."""
        self.done = PairNumbers()
        """The pairs that the results have counted."""
        self._tables = 2 * settings.boards or settings.matches
        self._starts: list[int] = []
        self._encounters: list[list[tuple[int, int]]] = []
        for stage in stages:
            self.add(stage)

    @property
    def encounter_length(self) -> int:
        return (self._tables + 1) // 2

    def add(self, stage: Stage) -> None:
        self.stages.append(stage)
        self._starts.append(self.pairs + 1)
        self._encounters.append(encounters_of(stage))
        self.round = max(self.round, stage.round)
        if stage.replays:
            self.replayed_as[stage.replays] = self.pairs + 1
        self.pairs += len(self._encounters[-1]) * self.length_of(stage)

    def length_of(self, stage: Stage) -> int:
        return 1 if stage.tie_break or stage.replays else self.encounter_length

    def fixture(self, number: int) -> Fixture:
        """`number` is from 1 to `pairs`."""
        at = bisect_right(self._starts, number) - 1
        stage, encounters = self.stages[at], self._encounters[at]
        index, place = divmod(number - self._starts[at], len(encounters))
        is_extra = stage.tie_break or stage.replays
        tables = 2 - stage.has_one_table if is_extra else min(2, self._tables - 2 * index)
        return Fixture(number, stage.round, encounters[place], tables, stage.tie_break, stage.replays)

    def fixtures(self, after: int = 0, with_entries: Collection[int] = ()) -> Iterator[Fixture]:
        """In order, the fixtures with a number above `after` in which all of `with_entries` play."""
        for stage, start, encounters in zip(self.stages, self._starts, self._encounters, strict=True):
            places = [place for place, two in enumerate(encounters) if all(entry in two for entry in with_entries)]
            if places:
                for index in range(max(after - start, 0) // len(encounters), self.length_of(stage)):
                    numbers = (start + index * len(encounters) + place for place in places)
                    yield from (self.fixture(number) for number in numbers if number > after)

    def not_done(self, numbers: Iterable[int]) -> Iterator[Fixture]:
        return (self.fixture(number) for number in numbers if number not in self.done)

    def by_encounter(self, first_stage: int) -> Iterator[Iterator[Fixture]]:
        """For each encounter of the stages from this index on, its fixtures that are not done."""
        for at in range(len(self.stages))[first_stage:]:
            start, step = self._starts[at], len(self._encounters[at])
            end = start + step * self.length_of(self.stages[at])
            for place in range(step):
                yield self.not_done(range(start + place, end, step))


def encounters_of(stage: Stage) -> list[tuple[int, int]]:
    return list(zip(stage.entries[::2], stage.entries[1::2], strict=True))
