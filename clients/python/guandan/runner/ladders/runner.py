"""A runner: takes jobs from every ladder that its token may serve, holds their leases, and reports them."""

import asyncio
import logging
import time
from collections import Counter
from contextlib import suppress
from typing import Final

from guandan.client import ClientError, Ladders
from guandan.client.retries import Backoff, is_retried
from guandan.runner.ladders.cache import DamagedDownload
from guandan.runner.ladders.jobs import Job, JobTools
from guandan.runner.ladders.machine import find_trouble
from guandan.runner.sandbox import SandboxUnavailable
from guandan.v1 import ladder_pb2 as pb

log = logging.getLogger(__name__)

_POLL_SECONDS: Final = 1.0
_LONGEST_RENEWAL_SECONDS: Final = 2.0
_TICK_SECONDS: Final = 0.1
# A stall of half a move's time counts, within these bounds. Shorter ones are usual on a busy machine.
_STALL_SECONDS: Final = (0.25, 2.0)
_NOT_ITS_LADDER: Final = ("FORBIDDEN", "NOT_FOUND")
_NO_USABLE_TOKEN: Final = ("BAD_TOKEN", "TOKEN_REQUIRED")


class Runner:
    """The client in `tools` must not retry its calls, since each failure to reach the server has to be noticed."""

    def __init__(self, tools: JobTools, name: str, cores: int) -> None:
        self._tools, self._ladders = tools, Ladders(tools.client)
        self._identity = pb.Runner(name=name, cores=cores)
        self._jobs: dict[asyncio.Task[None], Job] = {}
        self._last_served: dict[str, float] = {}
        self._refused: set[str] = set()
        self._must_probe = False
        self._status = ""
        self._stopping, self._woken = asyncio.Event(), asyncio.Event()

    def stop(self) -> None:
        """Give up the jobs in hand, which makes `serve` return."""
        self._stopping.set()
        self._woken.set()

    async def serve(self) -> None:
        """Raises `ClientError` only if the server refuses the token or the name."""
        claiming, stopping = asyncio.create_task(self._keep_claiming()), asyncio.create_task(self._stopping.wait())
        try:
            await asyncio.wait([claiming, stopping], return_when=asyncio.FIRST_COMPLETED)
            if claiming.done():
                claiming.result()
        finally:
            self.stop()
            claiming.cancel()
            await asyncio.wait([claiming, stopping, *self._jobs])

    async def _keep_claiming(self) -> None:
        while True:
            self._woken.clear()
            await self._wait_for_sound_machine()
            try:
                if len(self._jobs) < self._identity.cores:
                    await self._claim_jobs()
            except ClientError as error:
                if error.reason in (*_NO_USABLE_TOKEN, "INVALID_REQUEST"):
                    raise
                self._say(f"waiting for the server: {error}", once_for="no server")
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._woken.wait()

    async def _wait_for_sound_machine(self) -> None:
        """A runner that fails every job would take them from the runners that can do them."""
        backoff = Backoff(first=1, longest=30)
        while self._must_probe:
            self._must_probe = False
            if trouble := await find_trouble(self._tools.runtime):
                self._must_probe = True
                self._say(f"taking no jobs for now: {trouble}", once_for="trouble")
                await backoff.wait()

    async def _claim_jobs(self) -> None:
        """A free core goes to the ladder with the fewest jobs here, and then to the one that has waited longest."""
        listed = [each.id async for each in self._ladders.list_ladders() if each.state != pb.LADDER_STATE_FINISHED]
        untried, failure = [each for each in listed if each not in self._refused], None
        while untried and len(self._jobs) < self._identity.cores:
            in_hand = Counter(job.ladder_id for job in self._jobs.values())
            ladder_id = min(untried, key=lambda each: (in_hand[each], self._last_served.get(each, 0)))
            try:
                claim = await self._ladders.claim_job(ladder_id, self._identity)
                if claim.HasField("job"):
                    self._start(Job(self._tools, ladder_id, claim))
                    continue
            except ClientError as error:
                if error.reason in _NOT_ITS_LADDER:
                    self._refused.add(ladder_id)
                elif error.reason != "WRONG_STATE":
                    # The other ladders are still served.
                    failure = error
            untried.remove(ladder_id)
        if failure is not None:
            raise failure
        if served := [each for each in listed if each not in self._refused]:
            self._say(f"serving ladder{'s' * (len(served) > 1)} {', '.join(served)}")
        else:
            self._say("no ladder that this token may serve is open or in its final: waiting for one")

    def _say(self, status: str, *, once_for: str = "") -> None:
        if self._status != (once_for or status):
            self._status = once_for or status
            log.info("%s", status)

    def _start(self, job: Job) -> None:
        task = asyncio.create_task(self._do(job))
        self._jobs[task], self._last_served[job.ladder_id] = job, time.monotonic()
        task.add_done_callback(self._jobs.pop)
        task.add_done_callback(lambda _: self._woken.set())

    async def _do(self, job: Job) -> None:
        began, stalls = time.monotonic(), _StallWatch(job)
        working, stopping = asyncio.create_task(job.run()), asyncio.create_task(self._stopping.wait())
        renewing, ticking = asyncio.create_task(self._keep_lease(job)), asyncio.create_task(stalls.run())
        try:
            await asyncio.wait([working, renewing, stopping], return_when=asyncio.FIRST_COMPLETED)
            if not working.done():
                job.disturb("the runner is stopping" if stopping.done() else "its lease was lost")
                working.cancel()
                await asyncio.wait([working])
            if not working.cancelled() and (error := working.exception()):
                self._note_failure(job, error)
            stalls.tick()
            refusal = await self._report(job, renewing)
        finally:
            for task in (stopping, renewing, ticking):
                task.cancel()
        notes = [
            job.outcome,
            job.disturbance and f"disturbed: {job.disturbance}",
            refusal and f"not recorded: {refusal}",
        ]
        line = f"{job.ladder_id} {job} ({time.monotonic() - began:.1f} s): {'; '.join(filter(None, notes))}"
        log.info("%s", "".join(character if character.isprintable() else " " for character in line))

    def _note_failure(self, job: Job, error: BaseException) -> None:
        job.disturb(str(error) or type(error).__name__)
        if not isinstance(error, ClientError | OSError | DamagedDownload | SandboxUnavailable):
            log.error("a job failed", exc_info=error)

    async def _keep_lease(self, job: Job) -> None:
        """Returns when the lease is lost, or must be by now."""
        seconds, renewed = job.claim.lease_ms / 1000, time.monotonic()
        while True:
            await asyncio.sleep(min(seconds / 5, _LONGEST_RENEWAL_SECONDS))
            try:
                async with asyncio.timeout(seconds):
                    await self._ladders.renew_job(job.ladder_id, job.claim.lease)
                renewed = time.monotonic()
            except TimeoutError:
                return
            except ClientError as error:
                if is_retried(error) and error.reason != "RATE_LIMITED":
                    job.disturb("the server could not be reached")
                if not is_retried(error) or time.monotonic() > renewed + seconds:
                    return

    async def _report(self, job: Job, renewing: asyncio.Task[None]) -> str:
        """Returns why the server did not take the report, if it did not."""
        # A check that passed in spite of a disturbance needs no repeating.
        was_disturbed, backoff = bool(job.disturbance) and not job.has_passed, Backoff()
        self._must_probe |= was_disturbed
        while True:
            try:
                await self._ladders.finish_job(
                    job.ladder_id,
                    job.claim.lease,
                    was_disturbed=was_disturbed,
                    rejection="" if was_disturbed else job.rejection,
                    think_ms=job.think_ms,
                    logs=job.logs,
                )
            except ClientError as error:
                # A lease that runs out is treated as a disturbed job, so giving up blames nobody.
                if not is_retried(error) or renewing.done() or self._stopping.is_set():
                    return str(error)
                await backoff.wait()
            else:
                return ""


class _StallWatch:
    """Every message of a sandboxed bot passes through this event loop, so its clock runs on while the loop stalls."""

    def __init__(self, job: Job) -> None:
        self._job, self._last_tick = job, _now()
        least, most = _STALL_SECONDS
        self._longest_gap = _TICK_SECONDS + min(max(job.claim.settings.clock.move_ms / 2000, least), most)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            self.tick()

    def tick(self) -> None:
        gap, self._last_tick = _now() - self._last_tick, _now()
        if gap > self._longest_gap:
            self._job.disturb("the runner stalled")


def _now() -> float:
    """Unlike the monotonic clock, this one runs while a laptop sleeps."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)
