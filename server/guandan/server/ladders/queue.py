"""Which job a runner gets next, and the leases by which runners hold their jobs."""

import math
import secrets
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Final

from cachetools import TTLCache

from guandan.internal.v1.ladder_storage_pb2 import JobRecord, VersionRecord
from guandan.server.errors import Refused
from guandan.server.ladders import encounters, final
from guandan.server.ladders.state import RATED, LadderState
from guandan.server.store.ladders import job_key
from guandan.v1 import ladder_pb2 as pb

if TYPE_CHECKING:
    from guandan.server.ladders.pairing import Pairing

_MOST_RUNNERS: Final = 1000
# Encounters that are expected to take longer get at most half of the runners' cores while the ladder is open.
_SLOW_SECONDS: Final = 60
_SECONDS_TO_START_A_BOT: Final = 2
_MOVES_IN_A_PAIR: Final = 100
_LONGEST_PAUSE_SECONDS: Final = 300
_MOST_DRAWS_IN_A_CLAIM: Final = 10


class Queue:
    """The jobs themselves are in the ladder's state. This holds what a restart may forget."""

    def __init__(self, lease_seconds: float, now: Callable[[], float]) -> None:
        self.lease_seconds = lease_seconds
        self.runners: TTLCache[str, pb.Runner] = TTLCache(_MOST_RUNNERS, lease_seconds, now)
        self.found_nothing = False
        """The last claim found nothing worth playing."""
        self._now = now
        self._expiries: dict[str, float] = {}
        """By lease."""
        self._paused_until: dict[str, float] = {}
        """By job. One that keeps failing must not keep the runners from the others."""

    def claim(self, state: LadderState, pairing: "Pairing | None", runner: pb.Runner, now_ms: int) -> JobRecord | None:
        self._note_seen(runner, now_ms)
        most_seconds = math.inf if self._has_room_for_slow(state) else _SLOW_SECONDS
        busy = _busy_versions(state, runner)
        job = self._next_queued(state, most_seconds, busy)
        if job is None and state.ladder.state == pb.LADDER_STATE_FINAL:
            job = _draw_final(state, busy, now_ms)
        elif job is None and state.ladder.state == pb.LADDER_STATE_OPEN and pairing:
            job = _draw_rated(state, pairing, most_seconds, busy, now_ms)
        self.found_nothing = job is None
        if job is None:
            return None
        job.lease, job.runner = secrets.token_hex(16), runner.name
        state.save_job(job)
        if job.HasField("encounter"):
            with state.changing(state.unfinished[job.encounter]) as encounter:
                encounter.state = pb.ENCOUNTER_STATE_PLAYING
        return job

    def renew(self, state: LadderState, lease: str, now_ms: int) -> JobRecord:
        job = next((job for job in state.jobs.values() if lease and job.lease == lease), None)
        if job is None:
            raise Refused("WRONG_STATE", "this lease has ended: drop its job, and claim another")
        self._expiries[lease] = self._now() + self.lease_seconds
        self._note_seen(self.runners.get(job.runner) or pb.Runner(name=job.runner), now_ms)
        return job

    def expired(self, state: LadderState) -> list[JobRecord]:
        """A lease that this has not seen before, as after a restart, starts now."""
        now, held = self._now(), [job for job in state.jobs.values() if job.lease]
        self._expiries = {job.lease: self._expiries.get(job.lease, now + self.lease_seconds) for job in held}
        self._paused_until = {key: until for key, until in self._paused_until.items() if until > now}
        return [job for job in held if self._expiries[job.lease] <= now]

    def put_back(self, state: LadderState, job: JobRecord) -> None:
        self._paused_until[job_key(job)] = self._now() + min(2 ** min(job.failures, 20) - 1, _LONGEST_PAUSE_SECONDS)
        job.lease, job.runner, job.failures = "", "", job.failures + 1
        state.save_job(job)

    def _note_seen(self, runner: pb.Runner, now_ms: int) -> None:
        self.runners[runner.name] = seen = pb.Runner(name=runner.name, cores=runner.cores)
        seen.seen_time.FromMilliseconds(now_ms)

    def _has_room_for_slow(self, state: LadderState) -> bool:
        slow = sum(_seconds_of_job(state, job) >= _SLOW_SECONDS for job in state.jobs.values() if job.lease)
        cores = sum(runner.cores for runner in self.runners.values())
        return state.ladder.state != pb.LADDER_STATE_OPEN or slow < max(cores // 2, 1)

    def _next_queued(self, state: LadderState, most_seconds: float, busy: set[int]) -> JobRecord | None:
        for job in waiting_jobs(state):
            is_paused = self._paused_until.get(job_key(job), 0) > self._now()
            if not is_paused and _seconds_of_job(state, job) < most_seconds and not _needs_any(state, job, busy):
                return job
        return None


def waiting_jobs(state: LadderState) -> list[JobRecord]:
    """Checks come first, since their authors are waiting."""
    return sorted((job for job in state.jobs.values() if not job.lease), key=lambda job: job.HasField("encounter"))


def show_job(state: LadderState, job: JobRecord) -> pb.Job:
    shown = pb.Job(queue_time=job.queue_time, runner=job.runner, failures=job.failures)
    if job.HasField("check"):
        shown.check.CopyFrom(encounters.side_of(state, state.versions[job.check]))
    else:
        shown.encounter.CopyFrom(state.unfinished[job.encounter].encounter)
        shown.encounter.ClearField("pairs")
    return shown


def versions_in(state: LadderState, job: JobRecord) -> list[VersionRecord]:
    indexes = [job.check] if job.HasField("check") else state.unfinished[job.encounter].versions
    return [state.versions[index] for index in indexes]


def _busy_versions(state: LadderState, runner: pb.Runner) -> set[int]:
    """Those that have a quarter of the runner's cores. With more, one slow or greedy bot could fill the machine."""
    own = (job for job in state.jobs.values() if job.lease and job.runner == runner.name)
    jobs = Counter(each.index for job in own for each in versions_in(state, job) if not state.author_of(each).is_anchor)
    return {index for index, count in jobs.items() if count >= max(runner.cores // 4, 1)}


def _needs_any(state: LadderState, job: JobRecord, versions: set[int]) -> bool:
    return any(each.index in versions for each in versions_in(state, job))


def _draw_final(state: LadderState, busy: set[int], now_ms: int) -> JobRecord | None:
    """An encounter that is drawn while one of its sides is busy waits in the queue."""
    for _ in range(_MOST_DRAWS_IN_A_CLAIM):
        job = final.draw_next(state, now_ms)
        if job is None or not _needs_any(state, job, busy):
            return job
    return None


def _draw_rated(
    state: LadderState, pairing: "Pairing", most_seconds: float, busy: set[int], now_ms: int
) -> JobRecord | None:
    unfinished = Counter(
        index for each in state.unfinished.values() if each.encounter.kind == RATED for index in each.versions
    )
    versions = [state.versions[index] for index in pairing.versions]
    begun = [each.rated.encounters + unfinished[each.index] for each in versions]
    seconds = [
        _seconds_of(state, each) if state.plays(each) and each.index not in busy else math.inf for each in versions
    ]
    forfeiting = [each.index for each in versions if each.rated.counts.forfeits >= each.rated.counts.pairs > 0]
    if (chosen := pairing.choose(state.settings.boards, begun, seconds, most_seconds, forfeiting)) is None:
        return None
    return encounters.add_encounter(state, RATED, (state.versions[index] for index in chosen), now_ms)


def _seconds_of_job(state: LadderState, job: JobRecord) -> float:
    return 0 if job.HasField("check") else sum(_seconds_of(state, each) for each in versions_in(state, job))


def _seconds_of(state: LadderState, version: VersionRecord) -> float:
    """The time that a version is expected to add to an encounter, whose two tables play at once."""
    counts, clock = version.rated.counts, state.settings.clock
    spent_ms = counts.tally.think_ms + counts.tally.timeouts * (clock.move_ms + clock.bank_ms / clock.max_timeouts)
    spent_ms += min(counts.absences, 2 * version.rated.encounters) * clock.ready_ms
    pair_ms = spent_ms / counts.pairs if counts.pairs else version.think_ms * _MOVES_IN_A_PAIR
    return _SECONDS_TO_START_A_BOT + state.settings.boards * pair_ms / 2 / 1000
