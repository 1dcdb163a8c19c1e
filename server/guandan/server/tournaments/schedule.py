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


class Schedule:
    """Within a stage every encounter has its first pair, then every encounter its second, and so on.

    A tournament that is stopped early has then treated everyone alike. Fixtures are computed on demand, not kept.
    """

    def __init__(self, settings: pb.TournamentSettings, stages: Iterable[Stage] = ()) -> None:
        self.stages: list[Stage] = []
        self.pairs = 0
        """How many pairs the stages so far have."""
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
        self.pairs += len(encounters_of(stage)) * self.length_of(stage)

    def length_of(self, stage: Stage) -> int:
        return 1 if stage.tie_break else self.encounter_length

    def by_encounter(self) -> list[Iterator[Fixture]]:
        """The fixtures of each encounter of the last stage."""
        stage, start = self.stages[-1], self._starts[-1]
        encounters = encounters_of(stage)
        return [self._fixtures(stage, start, encounters, [place], 0) for place in range(len(encounters))]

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
            tables = 2 if stage.tie_break else min(2, self._tables - 2 * index)
            for place in places:
                if (number := start + index * len(encounters) + place) > after:
                    yield Fixture(number, stage.round, encounters[place], tables, stage.tie_break)


def encounters_of(stage: Stage) -> list[tuple[int, int]]:
    return list(zip(stage.entries[::2], stage.entries[1::2], strict=True))
