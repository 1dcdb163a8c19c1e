"""The running sums of a tournament's pairs. They are rebuilt from the stored matches, and never stored."""

from __future__ import annotations

from dataclasses import dataclass, field

from guandan.internal.v1.storage_pb2 import Stage
from guandan.server.ratings.samples import Samples
from guandan.server.ratings.sprt import sprt_status
from guandan.server.tournaments.schedule import Fixture, Schedule, encounters_of
from guandan.server.tournaments.scoring import Counts, PairScore
from guandan.v1 import tournament_pb2 as pb


@dataclass(slots=True)
class Scoreline:
    """One encounter so far."""

    entries: tuple[int, int]
    spare_tie_breaks: int | None
    """None where an encounter may be drawn."""
    unplayed: int = 0
    pairs: int = 0
    shares: list[int] = field(default_factory=lambda: [0, 0])
    samples: Samples = field(default_factory=Samples)

    @property
    def is_finished(self) -> bool:
        return not self.unplayed and not (self.spare_tie_breaks and self.shares[0] == self.shares[1])

    @property
    def winner(self) -> int | None:
        if not self.is_finished:
            return None
        if self.shares[0] == self.shares[1]:
            return None if self.spare_tie_breaks is None else min(self.entries)
        return self.entries[self.shares[0] < self.shares[1]]


class Ledger:
    """Pairs may be recorded in any order, and come to the same sums."""

    def __init__(self, settings: pb.TournamentSettings, size: int) -> None:
        self.settings, self.size = settings, size
        self.schedule = Schedule(settings)
        self.encounters: dict[tuple[int, tuple[int, int]], Scoreline] = {}
        """By round and entries."""
        self.counts = [Counts() for _ in range(size)]
        self.byes = [0] * size
        self.pairs_done = 0
        self.sprt = sprt_status(settings.sprt, Samples()) if settings.HasField("sprt") else None
        self._early: dict[int, tuple[Fixture, PairScore | None]] = {}

    @property
    def is_decided(self) -> bool:
        """The sequential test has stopped, after `pairs_done` pairs. Later ones do not count."""
        return self.sprt is not None and self.sprt.verdict != pb.VERDICT_UNDECIDED

    def add_stage(self, stage: Stage) -> None:
        self.schedule.add(stage)
        tie_breaks = self.settings.tie_breaks if self.settings.format == pb.FORMAT_KNOCKOUT else None
        for entries in encounters_of(stage):
            line = self.encounters.setdefault((stage.round, entries), Scoreline(entries, tie_breaks))
            line.unplayed += self.schedule.length_of(stage)
            if stage.tie_break and line.spare_tie_breaks:
                line.spare_tie_breaks -= 1
        for entry in stage.byes:
            self.byes[entry] += 1

    def record(self, fixture: Fixture, score: PairScore | None) -> None:
        """Take a pair that is over. A score of None makes it void."""
        if self.sprt is None:
            self._add(fixture, score)
            return
        # The test takes pairs in schedule order. Quick ones, such as forfeits, would otherwise count first.
        self._early[fixture.number] = (fixture, score)
        while not self.is_decided and self.pairs_done + 1 in self._early:
            self.sprt = sprt_status(self.settings.sprt, self._add(*self._early.pop(self.pairs_done + 1)).samples)

    def half_points(self) -> list[int]:
        points = [2 * byes for byes in self.byes]
        for line in self.encounters.values():
            if (winner := line.winner) is not None:
                points[winner] += 2
            elif line.is_finished and any(line.shares):
                for entry in line.entries:
                    points[entry] += 1
        return points

    def pairs_and_shares(self) -> list[tuple[int, int]]:
        pairs, shares = [0] * self.size, [0] * self.size
        for line in self.encounters.values():
            for entry, share in zip(line.entries, line.shares, strict=True):
                pairs[entry] += line.pairs
                shares[entry] += share
        return list(zip(pairs, shares, strict=True))

    def swiss_keys(self) -> list[tuple[float, ...]]:
        """For each entry, greatest first: its points, its opponents' points (Buchholz), and its mean share."""
        points, buchholz = self.half_points(), [0] * self.size
        for _, (first, second) in self.encounters:
            buchholz[first] += points[second]
            buchholz[second] += points[first]
        means = [shares / max(pairs, 1) for pairs, shares in self.pairs_and_shares()]
        return list(zip(points, buchholz, means, strict=True))

    def _add(self, fixture: Fixture, score: PairScore | None) -> Scoreline:
        line = self.encounters[fixture.round, fixture.entries]
        line.unplayed -= 1
        self.pairs_done += 1
        if score is None:
            return line
        for entry, counts in zip(fixture.entries, score.counts, strict=True):
            self.counts[entry].add(counts)
        if score.shares is not None:
            line.pairs += 1
            line.shares[0] += score.shares[0]
            line.shares[1] += score.shares[1]
            # A pair that both forfeited says nothing about which is stronger.
            if any(score.shares):
                line.samples = line.samples.plus(score.shares[0])
        return line
