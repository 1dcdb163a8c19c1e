"""The typed client for ladders. Each method is one call of the contract, but for `submit` and `download`."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import Final, TypeVar

from guandan.client.client import Client, connection_of
from guandan.client.errors import ClientError
from guandan.client.retries import Backoff
from guandan.v1 import account_service_pb2 as accounts
from guandan.v1 import ladder_pb2, organiser_pb2
from guandan.v1 import ladder_service_pb2 as pb
from guandan.v1 import runner_service_pb2 as jobs
from guandan.v1.ladder_service_pb2_grpc import LadderServiceStub
from guandan.v1.runner_service_pb2_grpc import RunnerServiceStub

PART_BYTES: Final = 131_072

_Reply = TypeVar("_Reply")


class Ladders:
    """Calls `LadderService` and `RunnerService` with a client's channel, token and retries.

    A response with one field is returned as that field, and one with none as None.
    """

    def __init__(self, client: Client) -> None:
        self._connection = connection_of(client)
        self._call = self._connection.call
        self._ladders = LadderServiceStub(self._connection.channel)
        self._jobs = RunnerServiceStub(self._connection.channel)

    async def create_ladder(
        self, settings: ladder_pb2.LadderSettings | None = None, *, request_id: str | None = None
    ) -> pb.CreateLadderResponse:
        request = pb.CreateLadderRequest(settings=settings, request_id=request_id or token_hex(16))
        return await self._call(self._ladders.CreateLadder, request)

    async def update_ladder(self, ladder_id: str, settings: ladder_pb2.LadderSettings) -> ladder_pb2.Ladder:
        request = pb.UpdateLadderRequest(ladder_id=ladder_id, settings=settings)
        return (await self._call(self._ladders.UpdateLadder, request)).ladder

    async def close_ladder(self, ladder_id: str) -> None:
        await self._call(self._ladders.CloseLadder, pb.CloseLadderRequest(ladder_id=ladder_id))

    async def delete_ladder(self, ladder_id: str) -> None:
        await self._call(self._ladders.DeleteLadder, pb.DeleteLadderRequest(ladder_id=ladder_id))

    async def get_ladder(self, ladder_id: str, *, invite: str = "") -> pb.GetLadderResponse:
        return await self._call(self._ladders.GetLadder, pb.GetLadderRequest(ladder_id=ladder_id, invite=invite))

    def list_ladders(self, *, page_size: int = 200) -> AsyncIterator[ladder_pb2.Ladder]:
        request = pb.ListLaddersRequest(page_size=page_size)
        return self._connection.read_pages(self._ladders.ListLadders, request, "ladders")

    async def get_ladder_standings(
        self, ladder_id: str, *, before_final: bool = False
    ) -> pb.GetLadderStandingsResponse:
        request = pb.GetLadderStandingsRequest(ladder_id=ladder_id, before_final=before_final)
        return await self._call(self._ladders.GetLadderStandings, request)

    async def join_ladder(
        self, ladder_id: str, invite: str, name: str, *, request_id: str | None = None
    ) -> pb.JoinLadderResponse:
        request_id = request_id or token_hex(16)
        request = pb.JoinLadderRequest(ladder_id=ladder_id, invite=invite, name=name, request_id=request_id)
        return await self._call(self._ladders.JoinLadder, request)

    async def import_roster(
        self, ladder_id: str, roster: bytes, *, name_column: str = "", site_url: str = "", request_id: str | None = None
    ) -> pb.ImportRosterResponse:
        request = pb.ImportRosterRequest(
            ladder_id=ladder_id,
            roster=roster,
            name_column=name_column,
            site_url=site_url,
            request_id=request_id or token_hex(16),
        )
        return await self._call(self._ladders.ImportRoster, request)

    async def export_grades(self, ladder_id: str) -> str:
        return (await self._call(self._ladders.ExportGrades, pb.ExportGradesRequest(ladder_id=ladder_id))).csv

    async def get_entrant(self, ladder_id: str, entrant: int | None = None) -> pb.GetEntrantResponse:
        return await self._call(self._ladders.GetEntrant, pb.GetEntrantRequest(ladder_id=ladder_id, entrant=entrant))

    async def submit(self, ladder_id: str, path: str | Path, file_name: str | None = None) -> ladder_pb2.Version:
        """Upload a Python file or a zip, and submit it. Raises `OSError` if it cannot be read."""
        upload_id = token_hex(16)
        with Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            for part in range(max(1, _parts_in(size))):
                data = file.read(PART_BYTES)
                await _despite_rate_limit(partial(self.upload_part, ladder_id, upload_id, size, part, data))
        file_name = file_name or Path(path).name
        return await _despite_rate_limit(partial(self.submit_version, ladder_id, upload_id, file_name))

    async def upload_part(self, ladder_id: str, upload_id: str, size: int, part: int, data: bytes) -> None:
        request = pb.UploadPartRequest(ladder_id=ladder_id, upload_id=upload_id, size=size, part=part, data=data)
        await self._call(self._ladders.UploadPart, request)

    async def submit_version(self, ladder_id: str, upload_id: str, file_name: str) -> ladder_pb2.Version:
        request = pb.SubmitVersionRequest(ladder_id=ladder_id, upload_id=upload_id, file_name=file_name)
        return (await self._call(self._ladders.SubmitVersion, request)).version

    async def download(self, ladder_id: str, version: ladder_pb2.Version, target: str | Path) -> None:
        """Write the file that was handed in. Raises `OSError`, and after any error `target` may hold a part of it."""
        with Path(target).open("wb") as file:
            # A caller who may not read the file is not told its size, and the first call brings the refusal.
            for part in range(max(1, _parts_in(version.size))):
                fetch = partial(self.download_part, ladder_id, version.entrant, version.number, part)
                file.write(await _despite_rate_limit(fetch))

    async def download_part(self, ladder_id: str, entrant: int, version: int, part: int) -> bytes:
        request = pb.DownloadPartRequest(ladder_id=ladder_id, entrant=entrant, version=version, part=part)
        return (await self._call(self._ladders.DownloadPart, request)).data

    async def request_practice(
        self, ladder_id: str, entrant: int, *, version: int = 0, request_id: str | None = None
    ) -> ladder_pb2.LadderEncounter:
        request = pb.RequestPracticeRequest(
            ladder_id=ladder_id, entrant=entrant, version=version, request_id=request_id or token_hex(16)
        )
        return (await self._call(self._ladders.RequestPractice, request)).encounter

    def list_encounters(
        self,
        ladder_id: str,
        *,
        entrant: int | None = None,
        version: int = 0,
        kind: ladder_pb2.EncounterKind.ValueType = ladder_pb2.ENCOUNTER_KIND_UNSPECIFIED,
        number: int = 0,
        worst_first: bool = False,
        page_size: int = 200,
    ) -> AsyncIterator[ladder_pb2.LadderEncounter]:
        request = pb.ListEncountersRequest(
            ladder_id=ladder_id,
            entrant=entrant,
            version=version,
            kind=kind,
            number=number,
            worst_first=worst_first,
            page_size=page_size,
        )
        return self._connection.read_pages(self._ladders.ListEncounters, request, "encounters")

    async def get_encounter_log(self, ladder_id: str, encounter: int, side: int) -> str:
        request = pb.GetEncounterLogRequest(ladder_id=ladder_id, encounter=encounter, side=side)
        return (await self._call(self._ladders.GetEncounterLog, request)).log

    async def get_queue(self, ladder_id: str) -> pb.GetQueueResponse:
        return await self._call(self._ladders.GetQueue, pb.GetQueueRequest(ladder_id=ladder_id))

    async def set_entrant_state(
        self, ladder_id: str, entrant: int, state: ladder_pb2.EntrantState.ValueType, *, reason: str = ""
    ) -> None:
        request = pb.SetEntrantStateRequest(ladder_id=ladder_id, entrant=entrant, state=state, reason=reason)
        await self._call(self._ladders.SetEntrantState, request)

    async def replay_ladder_pairs(
        self, ladder_id: str, encounter: int, pairs: Iterable[int], *, reason: str = ""
    ) -> None:
        request = pb.ReplayLadderPairsRequest(ladder_id=ladder_id, encounter=encounter, pairs=pairs, reason=reason)
        await self._call(self._ladders.ReplayLadderPairs, request)

    async def replace_invite(self, ladder_id: str, *, turn_off: bool = False) -> str:
        request = pb.ReplaceInviteRequest(ladder_id=ladder_id, turn_off=turn_off)
        return (await self._call(self._ladders.ReplaceInvite, request)).invite

    async def replace_ladder_token(
        self,
        ladder_id: str,
        role: accounts.Role.ValueType,
        *,
        entrant: int = 0,
        reason: str = "",
        request_id: str | None = None,
    ) -> str:
        request = pb.ReplaceLadderTokenRequest(
            ladder_id=ladder_id, role=role, entrant=entrant, reason=reason, request_id=request_id or token_hex(16)
        )
        return (await self._call(self._ladders.ReplaceLadderToken, request)).token

    async def list_ladder_tokens(self, ladder_id: str) -> list[organiser_pb2.NamedToken]:
        request = pb.ListLadderTokensRequest(ladder_id=ladder_id)
        return list((await self._call(self._ladders.ListLadderTokens, request)).tokens)

    async def revoke_ladder_token(self, ladder_id: str, token_id: str, *, reason: str = "") -> None:
        request = pb.RevokeLadderTokenRequest(ladder_id=ladder_id, token_id=token_id, reason=reason)
        await self._call(self._ladders.RevokeLadderToken, request)

    def list_ladder_actions(
        self, ladder_id: str, *, page_size: int = 200
    ) -> AsyncIterator[organiser_pb2.OrganiserAction]:
        request = pb.ListLadderActionsRequest(ladder_id=ladder_id, page_size=page_size)
        return self._connection.read_pages(self._ladders.ListLadderActions, request, "actions")

    async def claim_job(self, ladder_id: str, runner: ladder_pb2.Runner) -> jobs.ClaimJobResponse:
        """The response has no `job` if there is none now."""
        return await self._call(self._jobs.ClaimJob, jobs.ClaimJobRequest(ladder_id=ladder_id, runner=runner))

    async def renew_job(self, ladder_id: str, lease: str) -> None:
        await self._call(self._jobs.RenewJob, jobs.RenewJobRequest(ladder_id=ladder_id, lease=lease))

    async def start_encounter(self, ladder_id: str, lease: str) -> jobs.StartEncounterResponse:
        return await self._call(self._jobs.StartEncounter, jobs.StartEncounterRequest(ladder_id=ladder_id, lease=lease))

    async def finish_job(
        self,
        ladder_id: str,
        lease: str,
        *,
        was_disturbed: bool = False,
        rejection: str = "",
        think_ms: float = 0,
        logs: Iterable[str] = (),
    ) -> None:
        request = jobs.FinishJobRequest(
            ladder_id=ladder_id,
            lease=lease,
            was_disturbed=was_disturbed,
            rejection=rejection,
            think_ms=think_ms,
            logs=logs,
        )
        await self._call(self._jobs.FinishJob, request)


def _parts_in(size: int) -> int:
    return -(-size // PART_BYTES)


async def _despite_rate_limit(call: Callable[[], Awaitable[_Reply]]) -> _Reply:
    """A large file takes many calls, and giving up on one of them would waste all the others."""
    backoff = Backoff()
    while True:
        try:
            return await call()
        except ClientError as error:
            if error.reason != "RATE_LIMITED":
                raise
        await backoff.wait()
