"""Creates, finds and deletes ladders, and counts their queues for the metrics."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from typing import Final

import structlog

from guandan.internal.v1.ladder_storage_pb2 import JobRecord, LadderRecord
from guandan.server.access.callers import Caller
from guandan.server.access.tokens import NewToken
from guandan.server.errors import Refused, unavailable
from guandan.server.ladders import entrants, final, setup
from guandan.server.ladders.director import LadderDirector, SharedParts, no_such_ladder
from guandan.server.ladders.state import LadderState
from guandan.server.play_time import wall_ms
from guandan.server.store.database import Conflict
from guandan.server.store.ladders import StoredLadder
from guandan.v1 import ladder_pb2 as pb
from guandan.v1.tournament_service_pb2 import CancelTournamentRequest, DeleteTournamentRequest

_MOST_LADDERS: Final = 1000
_MOST_PER_ACCOUNT: Final = 20


class LadderRegistry:
    """A ladder stays in memory on its server until it is deleted, since even a finished one can be changed."""

    def __init__(self, shared: SharedParts) -> None:
        self.store = shared.store
        self.may_run: Callable[[str], bool] = lambda _: True
        """Whether the ladder with this id is this server's to run. A replica narrows it."""
        self._shared = shared
        self._directors: dict[str, LadderDirector] = {}
        self._creating = asyncio.Lock()
        self._report_to_metrics()

    async def open(self) -> None:
        """Load and rate every stored ladder, so that no caller has to wait for that."""
        for ladder_id in await self.store.ids():
            with suppress(Refused):
                await (await self.find(ladder_id)).rate()

    async def close(self) -> None:
        self.may_run = lambda _: False
        await self.reload()

    async def reload(self) -> None:
        """Go by what is stored now, and let go of the ladders that are no longer this server's."""
        for director in list(self._directors.values()):
            director.reload()
            if not self.may_run(director.id):
                await self._remove(director)

    async def find(self, ladder_id: str) -> LadderDirector:
        if ladder_id not in self._directors and not await self.store.exists(ladder_id):
            raise no_such_ladder()
        if not self.may_run(ladder_id):
            raise unavailable()
        if ladder_id not in self._directors:
            self._directors[ladder_id] = LadderDirector(ladder_id, self._shared)
        return self._directors[ladder_id]

    @asynccontextmanager
    async def locked_for(
        self, ladder_id: str, caller: Caller, invite: str = ""
    ) -> AsyncIterator[tuple[LadderDirector, LadderState]]:
        """As `LadderDirector.locked`. A private ladder that the caller has no part in looks like no ladder at all."""
        director = await self.find(ladder_id)
        async with director.locked() as state:
            may_see = caller.sees_private(ladder_id, state.record.creator) or not state.settings.is_private
            if not (may_see or setup.is_invite(invite, state.record.invite)):
                raise no_such_ladder()
            yield director, state

    @asynccontextmanager
    async def rated_for(self, ladder_id: str, caller: Caller) -> AsyncIterator[tuple[LadderDirector, LadderState]]:
        """As `locked_for`, with ratings that are fit to show."""
        while True:
            async with self.locked_for(ladder_id, caller) as (director, state):
                if not director.must_wait_for_ratings(state):
                    yield director, state
                    return
            await director.rate()

    async def create(self, record: LadderRecord, host: NewToken, caller: Caller) -> None:
        """Does nothing if the ladder exists already."""
        async with self._creating:
            if await self.store.exists(record.ladder.id):
                return
            setup.check_deadline(record.ladder.settings, wall_ms())
            in_all, own = await self.store.count(record.creator)
            if in_all >= _MOST_LADDERS or (own >= _MOST_PER_ACCOUNT and not caller.is_admin):
                raise Refused("LIMIT_REACHED", "there are too many ladders: ask the admin to delete one")
            state = LadderState(StoredLadder(record, [], [], [], [], []))
            entrants.add_anchors(state, wall_ms())
            state.changes.tokens.append(host.row)
            record.revision = 1
            # An earlier try whose outcome was unknown may have landed meanwhile.
            with suppress(Conflict):
                await self.store.commit(record, state.changes)
                structlog.get_logger().info("ladder created", ladder=record.ladder.id)

    async def delete(self, ladder_id: str) -> None:
        """The ladder is ended first and its record goes last, so that a deletion cut short can be repeated."""
        director = await self.find(ladder_id)
        async with director.locked() as state:
            final.abandon(state, wall_ms())
            files = [each.file for each in state.versions] + [each.upload.file for each in state.entrants]
        while tournament_ids := await self._shared.tournaments.some_of_ladder(ladder_id, 100):
            for each in tournament_ids:
                with suppress(Refused):
                    await director.call("CancelTournament", CancelTournamentRequest(tournament_id=each))
                await director.call("DeleteTournament", DeleteTournamentRequest(tournament_id=each))
        await self.store.delete(ladder_id, set(files))
        await self._remove(director)
        structlog.get_logger().info("ladder deleted", ladder=ladder_id)

    async def _remove(self, director: LadderDirector) -> None:
        self._directors.pop(director.id, None)
        director.reload()
        await director.stop()

    def _report_to_metrics(self) -> None:
        metrics = self._shared.metrics
        metrics.ladder_jobs.labels("queued").set_function(lambda: len(self._jobs(is_leased=False)))
        metrics.ladder_jobs.labels("running").set_function(lambda: len(self._jobs(is_leased=True)))
        metrics.ladder_oldest_job.set_function(self._longest_wait_seconds)
        metrics.ladder_runners.set_function(
            lambda: len({name for director, _ in self._loaded() for name in director.queue.runners})
        )
        metrics.ladders_without_runner.set_function(lambda: sum(_lacks_runner(*each) for each in self._loaded()))

    def _loaded(self) -> Iterator[tuple[LadderDirector, LadderState]]:
        return ((director, director.state) for director in self._directors.values() if director.state)

    def _jobs(self, *, is_leased: bool) -> list[JobRecord]:
        return [job for _, state in self._loaded() for job in state.jobs.values() if bool(job.lease) == is_leased]

    def _longest_wait_seconds(self) -> float:
        return (
            max((wall_ms() - job.queue_time.ToMilliseconds() for job in self._jobs(is_leased=False)), default=0) / 1000
        )


def _lacks_runner(director: LadderDirector, state: LadderState) -> bool:
    has_submissions = len(state.versions) > len(state.settings.anchors)
    has_work = has_submissions and state.ladder.state != pb.LADDER_STATE_FINISHED and not director.is_idle(state)
    return has_work and not director.queue.runners
