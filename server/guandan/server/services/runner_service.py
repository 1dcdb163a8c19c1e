"""`RunnerService`: handing a ladder's jobs to runners, and taking their reports."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Final

from guandan.server.access.callers import Caller, Grant, Role
from guandan.server.access.endpoints import HOSTS, only, rpc
from guandan.server.access.names import check_name
from guandan.server.errors import Refused
from guandan.server.ladders import encounters, standings
from guandan.server.ladders.director import LadderDirector
from guandan.server.ladders.queue import show_job, versions_in
from guandan.server.ladders.registry import LadderRegistry
from guandan.server.ladders.state import LadderState
from guandan.server.play_time import wall_ms
from guandan.server.services.ladder_controls import is_organiser
from guandan.server.table.setup import check_range
from guandan.v1 import runner_service_pb2 as pb

_RUNNERS: Final = only(*HOSTS.roles, Role.RUNNER)
_MOST_CORES: Final = 4096
_LONGEST_THINK_MS: Final = 86_400_000


@dataclass
class RunnerService:
    descriptor = pb.DESCRIPTOR.services_by_name["RunnerService"]

    _registry: LadderRegistry

    @rpc(_RUNNERS)
    async def claim_job(self, request: pb.ClaimJobRequest, caller: Caller) -> pb.ClaimJobResponse:
        async with self._serving(request.ladder_id, caller) as (director, state):
            check_range(_MOST_CORES, request.runner.cores, "cores")
            if not check_name(request.runner.name, "the runner's name"):
                raise Refused("INVALID_REQUEST", "the runner has no name: give it one that no other has")
            job = director.queue.claim(state, director.ratings.pairing, request.runner, wall_ms())
            if job is None:
                return pb.ClaimJobResponse()
            return pb.ClaimJobResponse(
                job=show_job(state, job),
                lease=job.lease,
                lease_ms=round(1000 * director.queue.lease_seconds),
                settings=state.settings,
                versions=[standings.show_version(state, director.ratings, v, True) for v in versions_in(state, job)],
            )

    @rpc(_RUNNERS)
    async def renew_job(self, request: pb.RenewJobRequest, caller: Caller) -> pb.RenewJobResponse:
        async with self._serving(request.ladder_id, caller) as (director, state):
            director.queue.renew(state, request.lease, wall_ms())
        return pb.RenewJobResponse()

    @rpc(_RUNNERS)
    async def start_encounter(self, request: pb.StartEncounterRequest, caller: Caller) -> pb.StartEncounterResponse:
        async with self._serving(request.ladder_id, caller) as (director, state):
            job = director.queue.renew(state, request.lease, wall_ms())
            if not job.HasField("encounter"):
                raise Refused("INVALID_REQUEST", "this job is a check, which the runner plays by itself")
            wanted = encounters.tournament_for(state, job)
        # If the lease ends meanwhile, nobody gets the tokens, and the tournament ends by itself and counts for nothing.
        created = await director.call("CreateTournament", wanted)
        async with director.locked() as state:
            job = director.queue.renew(state, request.lease, wall_ms())
            with state.changing(state.unfinished[job.encounter]) as encounter:
                encounter.tournament_id = created.tournament.id
        return pb.StartEncounterResponse(tournament_id=created.tournament.id, entry_tokens=created.entry_tokens)

    @rpc(_RUNNERS)
    async def finish_job(self, request: pb.FinishJobRequest, caller: Caller) -> pb.FinishJobResponse:
        async with self._serving(request.ladder_id, caller) as (director, state):
            if not 0 <= request.think_ms <= _LONGEST_THINK_MS:
                raise Refused("INVALID_REQUEST", f"think_ms must be from 0 to {_LONGEST_THINK_MS}")
            await director.finish(state, director.queue.renew(state, request.lease, wall_ms()), request)
        return pb.FinishJobResponse()

    @asynccontextmanager
    async def _serving(self, ladder_id: str, caller: Caller) -> AsyncIterator[tuple[LadderDirector, LadderState]]:
        async with self._registry.locked_for(ladder_id, caller) as (director, state):
            if not (caller.grant == Grant(Role.RUNNER, ladder_id) or is_organiser(state, caller)):
                raise Refused("FORBIDDEN", "this token is no runner's of this ladder: ask its organiser for one")
            yield director, state
