"""One ladder in memory. Whoever changes a record here notes it in `changes`, which the director then commits."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final, Literal

from guandan.internal.v1.ladder_storage_pb2 import EncounterRecord, EntrantRecord, JobRecord, Totals, VersionRecord
from guandan.server.access.names import name_key
from guandan.server.errors import Refused
from guandan.server.ratings.samples import WHOLE, Samples
from guandan.server.store.ladders import Changes, ResultRow, StoredLadder, job_key
from guandan.server.tournaments.results import add_counts
from guandan.v1 import ladder_pb2 as pb

RATED: Final = pb.ENCOUNTER_KIND_RATED
FINAL: Final = pb.ENCOUNTER_KIND_FINAL
# Every version that passed its check is stored as retired, and its entrant's record names the one that is active.
PASSED: Final = pb.VERSION_STATE_RETIRED


class LadderState:
    def __init__(self, stored: StoredLadder) -> None:
        self.record = stored.record
        self.ladder = stored.record.ladder
        self.settings = self.ladder.settings
        self.entrants = stored.entrants
        self.versions = stored.versions
        """By index."""
        self.versions_of: list[list[VersionRecord]] = [[] for _ in self.entrants]
        """By entrant, in the order of their numbers."""
        self.by_name_key = {name_key(each.entrant.name): each for each in self.entrants}
        self.jobs = {job_key(job): job for job in stored.jobs}
        """In the order of the queue."""
        self.unfinished = {each.encounter.number: each for each in stored.unfinished}
        """The encounters that have a job."""
        self.results: dict[int, array[int]] = {RATED: array("q"), FINAL: array("q")}
        """By kind, rows as `fit_versions` takes them, one after the other."""
        self.changes = Changes()
        self.unwanted_tournaments: list[str] = []
        """Those of jobs that have ended. The director cancels them, in case they are still in play."""
        self.needs_rating = True
        for version in self.versions:
            self.versions_of[version.version.entrant].append(version)
        for kind, *row in stored.results:
            if kind in self.results:
                self.results[kind].extend(row)

    def entrant(self, number: int) -> EntrantRecord:
        if not 0 <= number < len(self.entrants):
            raise Refused("NOT_FOUND", f"this ladder has no entrant {number}: see its standings")
        return self.entrants[number]

    def version(self, entrant: int, number: int) -> VersionRecord:
        name = self.entrant(entrant).entrant.name
        if not 1 <= number <= len(self.versions_of[entrant]):
            raise Refused("NOT_FOUND", f"{name!r} has no version {number}")
        return self.versions_of[entrant][number - 1]

    def author_of(self, version: VersionRecord) -> pb.Entrant:
        return self.entrants[version.version.entrant].entrant

    def active_versions(self) -> list[VersionRecord]:
        """Withdrawn entrants' too."""
        entrants = (each.entrant for each in self.entrants)
        return [self.versions_of[each.number][each.active_version - 1] for each in entrants if each.active_version]

    def plays(self, version: VersionRecord) -> bool:
        author = self.author_of(version)
        return author.state == pb.ENTRANT_STATE_ENTERED and author.active_version == version.version.number

    def is_open(self, now_ms: int) -> bool:
        return self.ladder.state == pb.LADDER_STATE_OPEN and not self.is_past_deadline(now_ms)

    def require_open(self, now_ms: int) -> None:
        if not self.is_open(now_ms):
            raise ladder_is_closed()

    def is_past_deadline(self, now_ms: int) -> bool:
        return self.settings.HasField("deadline") and now_ms >= self.settings.deadline.ToMilliseconds()

    def add_entrant(self, name: str, *, entered_by: str = "", is_anchor: bool = False) -> EntrantRecord:
        entrant = pb.Entrant(number=len(self.entrants), name=name, state=pb.ENTRANT_STATE_ENTERED, is_anchor=is_anchor)
        record = self.by_name_key[name_key(name)] = EntrantRecord(entrant=entrant, entered_by=entered_by)
        self.entrants.append(record)
        self.versions_of.append([])
        self.ladder.entrants += not is_anchor
        self.save_entrant(record)
        return record

    def add_version(self, entrant: int) -> VersionRecord:
        version = pb.Version(entrant=entrant, number=len(self.versions_of[entrant]) + 1)
        record = VersionRecord(version=version, index=len(self.versions))
        self.versions.append(record)
        self.versions_of[entrant].append(record)
        self.save_version(record)
        return record

    def save_entrant(self, record: EntrantRecord) -> None:
        self.changes.entrants[record.entrant.number] = record

    def save_version(self, record: VersionRecord) -> None:
        self.changes.versions[record.index] = record

    def save_job(self, job: JobRecord) -> None:
        self.jobs[job_key(job)] = self.changes.jobs[job_key(job)] = job

    def remove_job(self, job: JobRecord) -> None:
        del self.jobs[job_key(job)]
        self.changes.jobs[job_key(job)] = None

    @contextmanager
    def changing(self, record: EncounterRecord) -> Iterator[pb.LadderEncounter]:
        """Every change of an encounter is made in this block, which keeps the totals and the results in step."""
        before = EncounterRecord()
        before.CopyFrom(record)
        encounter = record.encounter
        yield encounter
        for place, side in enumerate(encounter.sides):
            totals = _totals(record, place)
            side.score = totals.shares / (WHOLE * max(totals.counts.pairs, 1))
            side.tally.CopyFrom(totals.counts.tally)
        if encounter.kind in self.results and encounter.pairs:
            self._count(before, -1)
            self._count(record, +1)
        self.changes.encounters[encounter.number] = record, _result(record)

    def _count(self, record: EncounterRecord, sign: Literal[1, -1]) -> None:
        kind, first, second, *sums = _result(record)
        if sums[0]:
            self.results[kind].extend([first, second, *(sign * each for each in sums)])
        for place, index in enumerate(record.versions):
            version, more = self.versions[index], _totals(record, place)
            totals = version.rated if kind == RATED else version.final
            add_counts(totals.counts, more.counts, sign=sign)
            totals.shares += sign * more.shares
            totals.encounters += sign * more.encounters
            self.save_version(version)
        self.needs_rating = True


def ladder_is_closed() -> Refused:
    return Refused("WRONG_STATE", "the ladder has closed: it takes no more entrants, submissions or practice")


def counted_pairs(encounter: pb.LadderEncounter) -> list[int]:
    is_void = encounter.state == pb.ENCOUNTER_STATE_VOID
    return [place for place, pair in enumerate(encounter.pairs) if not (is_void or pair.is_void)]


def _shares(encounter: pb.LadderEncounter, side: int) -> list[int]:
    return [round(WHOLE * encounter.pairs[place].scores[side]) for place in counted_pairs(encounter)]


def _totals(record: EncounterRecord, side: int) -> Totals:
    """What an encounter adds to one side's totals."""
    encounter = record.encounter
    own, other = sum(_shares(encounter, side)), sum(_shares(encounter, 1 - side))
    totals = Totals(shares=own, encounters=int(encounter.state == pb.ENCOUNTER_STATE_COMPLETE))
    for place in counted_pairs(encounter):
        add_counts(totals.counts, record.counts[place].sides[side])
        totals.counts.pairs += 1
    if totals.encounters and own:
        totals.counts.points = 0.5 if own == other else float(own > other)
    return totals


def _result(record: EncounterRecord) -> ResultRow:
    samples = Samples()
    for share, other in zip(_shares(record.encounter, 0), _shares(record.encounter, 1), strict=True):
        # A pair that both forfeited says nothing about which is stronger.
        if share or other:
            samples = samples.plus(share)
    first, second = record.versions
    return ResultRow(record.encounter.kind, first, second, samples.count, samples.total, samples.squares)
