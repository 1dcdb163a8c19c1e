"""Keeps one ladder in memory and in step with the database: commits its changes, ends its leases and rates it."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Final

import structlog

from guandan.internal.v1.ladder_storage_pb2 import EncounterRecord, JobRecord
from guandan.server.access.callers import Caller, ladder_grant
from guandan.server.access.tokens import Tokens
from guandan.server.errors import Refused, StoreFailed, unavailable
from guandan.server.ladders import encounters, entrants, final, standings
from guandan.server.ladders.queue import Queue
from guandan.server.ladders.state import LadderState
from guandan.server.ops.logs import without_values
from guandan.server.ops.metrics import Metrics
from guandan.server.play_time import wall_ms
from guandan.server.store.database import Conflict, Damaged
from guandan.server.store.ladders import Changes, LadderStore
from guandan.server.store.tournaments import TournamentStore
from guandan.server.tournaments.pairs import complete_pairs
from guandan.v1 import ladder_pb2 as pb
from guandan.v1.ladder_service_pb2 import GetLadderStandingsResponse
from guandan.v1.runner_service_pb2 import FinishJobRequest
from guandan.v1.tournament_service_pb2 import CancelTournamentRequest

_POLL_SECONDS: Final = 0.5
# After each fit the ratings rest for this many times as long as it took, which bounds their share of a core.
_REST_AFTER_RATING: Final = 9
_LONGEST_REPORT_BYTES: Final = 16_000
_LONGEST_LOG_BYTES: Final = 64_000


@dataclass
class SharedParts:
    """What all of a server's ladders share."""

    store: LadderStore
    tournaments: TournamentStore
    tokens: Tokens
    end_streams: Callable[[str], None]
    """Ends the streams of the token with this id."""
    call: Callable[[str, Any, Caller], Awaitable[Any]]
    """Makes a call of the contract by its name, on whichever replica owns what it names."""
    metrics: Metrics
    lease_seconds: float
    now: Callable[[], float]


class LadderDirector:
    def __init__(self, ladder_id: str, shared: SharedParts) -> None:
        self.id = ladder_id
        self.state: LadderState | None = None
        """None until it is loaded. Outside `locked` it may hold changes that are not committed yet."""
        self.queue = Queue(shared.lease_seconds, shared.now)
        self.ratings = standings.Ratings()
        self.submissions_being_read: dict[int, asyncio.Task[pb.Version]] = {}
        """By the number of the uploaded file. They came in time, so the final waits for them."""
        self.store = shared.store
        self._shared = shared
        self._logger = structlog.get_logger().bind(ladder=ladder_id)
        self._lock, self._rating = asyncio.Lock(), asyncio.Lock()
        self._changed = asyncio.Event()
        self._is_outdated = self._is_fitting = False
        self._standings: dict[bool, GetLadderStandingsResponse] = {}
        self._tasks = [asyncio.create_task(self._poll()), asyncio.create_task(self._keep_rated())]

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def reload(self) -> None:
        self._is_outdated = True
        self._changed.set()

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[LadderState]:
        """The state, to read or change. Changes are on disk when the block ends, and undone if it raises."""
        await self._lock.acquire()
        try:
            state = await self._load()
            before = state.ladder.state
            yield state
            final.advance(state, wall_ms(), is_reading_submission=bool(self.submissions_being_read))
        except BaseException:
            self._is_outdated |= bool(self.state and self.state.changes)
            self._lock.release()
            raise
        if state.changes:
            # The commit goes on if the caller hangs up. Otherwise the ladder would have to be loaded again.
            await asyncio.shield(self._commit_and_unlock(state, before))
        else:
            self._lock.release()

    def show(self, state: LadderState) -> pb.Ladder:
        shown = pb.Ladder(runners=len(self.queue.runners), is_idle=self.is_idle(state))
        shown.MergeFrom(state.ladder)
        return shown

    def is_idle(self, state: LadderState) -> bool:
        may_have_work = state.jobs or state.needs_rating or self._is_fitting or not self.queue.found_nothing
        return state.ladder.state == pb.LADDER_STATE_OPEN and not may_have_work

    def standings(self, state: LadderState, *, before_final: bool = False) -> GetLadderStandingsResponse:
        """Without the ladder. It is cached until the next change, so copy it rather than change it."""
        is_final = final.has_begun(state) and not before_final
        if is_final not in self._standings:
            self._standings[is_final] = GetLadderStandingsResponse(
                rows=standings.standings_rows(state, self.ratings, is_final=is_final),
                is_final=is_final,
                entrants=[each.entrant for each in state.entrants],
            )
        return self._standings[is_final]

    def must_wait_for_ratings(self, state: LadderState) -> bool:
        """Ratings may lag, except that there must be some, and that a finished ladder's must count every result."""
        lags = state.needs_rating or self._is_fitting
        return not self.ratings.open or (lags and state.ladder.state == pb.LADDER_STATE_FINISHED)

    async def rate(self) -> None:
        """Bring the ratings up to date. Do not call it inside `locked`."""
        await asyncio.shield(self._rate())

    async def encounter(self, number: int) -> EncounterRecord:
        """As it is stored."""
        for record in await self.store.encounters(self.id, [number]):
            return record
        raise Refused("NOT_FOUND", f"this ladder has no encounter {number}")

    async def call(self, name: str, request: Any) -> Any:
        """A call about one of this ladder's tournaments. Do not make it inside `locked`, since it may be slow."""
        async with self.locked() as state:
            caller = Caller("", ladder_grant(self.id, state.record.creator))
        return await self._shared.call(name, request, caller)

    async def finish(
        self, state: LadderState, job: JobRecord, report: FinishJobRequest, *, has_expired: bool = False
    ) -> None:
        """Record a runner's report on a job. What is left of the job goes back to the queue."""
        is_done = not report.was_disturbed
        if job.HasField("encounter"):
            encounter, record = state.unfinished[job.encounter].encounter, None
            # A tournament that cannot be read counts for nothing, or its job would keep its lease for ever.
            with suppress(Refused):
                record = await self._shared.tournaments.find(encounter.tournament_id)
            played = await complete_pairs(self._shared.tournaments, record) if record else []
            # A runner that reports before the end has stopped its bots, whatever it says.
            was_disturbed = report.was_disturbed or not (record and record.tournament.HasField("end_time"))
            is_done = encounters.end_attempt(state, job, played, wall_ms(), was_disturbed=was_disturbed)
            state.changes.logs += _logs_to_keep(encounter, report.logs)
        elif is_done:
            rejection = report.rejection.encode()[:_LONGEST_REPORT_BYTES].decode(errors="ignore")
            state.remove_job(job)
            entrants.record_check(state, state.versions[job.check], rejection=rejection, think_ms=report.think_ms)
        kind = "check" if job.HasField("check") else "encounter"
        how = "expired" if has_expired else "done" if is_done else "disturbed"
        self._shared.metrics.ladder_jobs_ended[kind, how].inc()
        if not is_done:
            self._logger.warning("job queued again", kind=kind, runner=job.runner, cause=how)
            self.queue.put_back(state, job)

    async def _load(self) -> LadderState:
        if self.state is None or self._is_outdated:
            self.state, self._is_outdated = None, False
            self._standings.clear()
            try:
                stored = await self.store.load(self.id)
            except Damaged:
                raise Refused("UNREADABLE", "this ladder cannot be read: tell the server's operator") from None
            if stored is None:
                raise no_such_ladder()
            # If the database has gone back, the earlier ratings are of versions that it no longer has.
            self.state, self.ratings = LadderState(stored), standings.Ratings(strengths=self.ratings.strengths)
            self._changed.set()
        return self.state

    async def _commit_and_unlock(self, state: LadderState, before: int) -> None:
        changes, state.changes = state.changes, Changes()
        state.record.revision += 1
        self._standings.clear()
        try:
            await self.store.commit(state.record, changes)
        except BaseException as error:
            self._is_outdated = True
            # The revocation may have been stored all the same, and a database that has gone back may have lost tokens.
            if changes.revoked_tokens or isinstance(error, Conflict):
                self._shared.tokens.forget()
            if isinstance(error, Conflict):
                self._logger.error("ladder differs from the database", effect="it goes on from what is stored")
                raise unavailable() from None
            raise
        finally:
            self._lock.release()
            self._changed.set()
        if changes.revoked_tokens:
            self._shared.tokens.note_revoked(changes.revoked_tokens)
        for token_id in changes.revoked_tokens:
            self._shared.end_streams(token_id)
        if state.ladder.state != before:
            name = pb.LadderState.Name(state.ladder.state).removeprefix("LADDER_STATE_")
            self._logger.info(f"ladder {name.lower()}")

    async def _poll(self) -> None:
        """Closes the ladder at its deadline, takes back jobs whose leases have run out, and cancels their play."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if self.state and self.state.ladder.HasField("end_time") and not self.state.unwanted_tournaments:
                continue
            with self._surviving_errors():
                async with self.locked() as state:
                    for job in self.queue.expired(state):
                        await self.finish(state, job, FinishJobRequest(was_disturbed=True), has_expired=True)
                    unwanted, state.unwanted_tournaments = state.unwanted_tournaments, []
                # One that is missed here still ends by itself, since its bots are gone.
                requests = (CancelTournamentRequest(tournament_id=each) for each in unwanted)
                await asyncio.gather(
                    *(self.call("CancelTournament", each) for each in requests), return_exceptions=True
                )

    async def _keep_rated(self) -> None:
        while await self._changed.wait():
            self._changed.clear()
            started = time.monotonic()
            with self._surviving_errors():
                await self._rate()
            await asyncio.sleep(_REST_AFTER_RATING * min(time.monotonic() - started, 3))

    async def _rate(self) -> None:
        async with self._rating:
            try:
                async with self.locked() as state:
                    if not state.needs_rating:
                        return
                    fitting = standings.start_rating(state, self.ratings)
                    state.needs_rating, self._is_fitting = False, True
                ratings = await fitting
                async with self.locked() as latest:
                    # After a reload the versions may be others, and the new state asks to be rated itself.
                    if latest is state:
                        self.ratings, self.queue.found_nothing = ratings, False
                        self._standings.clear()
                        standings.extend_histories(state, ratings, wall_ms())
                    self._is_fitting = False
            finally:
                if self._is_fitting:
                    state.needs_rating, self._is_fitting = True, False

    @contextmanager
    def _surviving_errors(self) -> Iterator[None]:
        """Background work is tried again after any error. The database logs its own."""
        try:
            with suppress(StoreFailed, Refused):
                yield
        except Exception as error:
            self._logger.error("ladder work failed", cause=without_values(error))


def _logs_to_keep(encounter: pb.LadderEncounter, logs: Sequence[str]) -> list[tuple[pb.LadderEncounter, int, bytes]]:
    return [(encounter, side, log.encode()[-_LONGEST_LOG_BYTES:]) for side, log in enumerate(logs[:2]) if log]


def no_such_ladder() -> Refused:
    return Refused("NOT_FOUND", "there is no such ladder, or it is private: check the id and the token")
