"""The schedule. A stage is a set of encounters drawn together, and an encounter is a number of pairs of tables."""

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
        self._tables = 2 * settings.boards or settings.matches
        self._starts: list[int] = []
        for stage in stages:
            self.add(stage)

    @property
    def encounter_length(self) -> int:
        return (self._tables + 1) // 2

    def add(self, stage: Stage) -> None:
        self.stages.append(stage)
        self._starts.append(self.pairs + 1)
        self.round = max(self.round, stage.round)
        if stage.replays:
            self.replayed_as[stage.replays] = self.pairs + 1
        self.pairs += len(encounters_of(stage)) * self.length_of(stage)

    def length_of(self, stage: Stage) -> int:
        return 1 if stage.tie_break or stage.replays else self.encounter_length

    def by_encounter(self, first_stage: int) -> Iterator[Iterator[Fixture]]:
        """The fixtures of each encounter of the stages from this index on."""
        for stage, start in zip(self.stages[first_stage:], self._starts[first_stage:], strict=True):
            encounters = encounters_of(stage)
            for place in range(len(encounters)):
                yield self._fixtures(stage, start, encounters, [place], 0)

    def fixtures(self, after: int = 0, with_entries: Collection[int] = ()) -> Iterator[Fixture]:
        """In order, the fixtures with a number above `after` in which all of `with_entries` play."""
        for stage, start in zip(self.stages, self._starts, strict=True):
            encounters = encounters_of(stage)
            places = [
                place for place, entries in enumerate(encounters) if all(entry in entries for entry in with_entries)
            ]
            if places:
                yield from self._fixtures(stage, start, encounters, places, after)

    def _fixtures(
        self, stage: Stage, start: int, encounters: list[tuple[int, int]], places: list[int], after: int
    ) -> Iterator[Fixture]:
        for index in range(max(after - start, 0) // len(encounters), self.length_of(stage)):
            is_extra = stage.tie_break or stage.replays
            tables = 2 - stage.has_one_table if is_extra else min(2, self._tables - 2 * index)
            for place in places:
                if (number := start + index * len(encounters) + place) > after:
                    yield Fixture(number, stage.round, encounters[place], tables, stage.tie_break, stage.replays)


def encounters_of(stage: Stage) -> list[tuple[int, int]]:
    return list(zip(stage.entries[::2], stage.entries[1::2], strict=True))
