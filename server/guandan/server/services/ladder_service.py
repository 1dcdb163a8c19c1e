"""`LadderService`: reading a ladder, and what entrants do on it. `LadderControls` has the organiser's calls."""

import asyncio
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Final

from guandan.archives import BadArchive, digest_of
from guandan.internal.v1.ladder_storage_pb2 import EntrantRecord, Upload
from guandan.server.access.callers import Caller, Grant, Role
from guandan.server.access.endpoints import ANYONE, HOSTS, only, rpc
from guandan.server.access.names import name_key, printable
from guandan.server.errors import Refused
from guandan.server.ladders import entrants, setup, standings
from guandan.server.ladders.director import LadderDirector
from guandan.server.ladders.state import LadderState
from guandan.server.ops.metrics import Metrics
from guandan.server.play_time import wall_ms
from guandan.server.services.ladder_controls import LadderControls, is_organiser
from guandan.server.services.requests import page_number, page_size
from guandan.v1 import ladder_pb2
from guandan.v1 import ladder_service_pb2 as pb

_ENTRANTS: Final = only(Role.ENTRANT)
_AUTHORS: Final = only(*HOSTS.roles, Role.ENTRANT)
_AUTHORS_AND_RUNNERS: Final = only(*_AUTHORS.roles, Role.RUNNER)
_VERSIONS_SHOWN: Final = 100
_LONGEST_FILE_NAME: Final = 200
# Well under the 4 MB that a gRPC client accepts by default.
_PAGE_BYTES: Final = 1_000_000


@dataclass
class LadderService(LadderControls):
    descriptor = pb.DESCRIPTOR.services_by_name["LadderService"]

    _metrics: Metrics
    _reading_uploads: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(2))

    @rpc(ANYONE)
    async def get_ladder(self, request: pb.GetLadderRequest, caller: Caller) -> pb.GetLadderResponse:
        async with self._registry.locked_for(request.ladder_id, caller, request.invite) as (director, state):
            own = _entrant_of(state, caller)
            return pb.GetLadderResponse(
                ladder=director.show(state),
                is_organiser=is_organiser(state, caller),
                entrant=own.entrant if own else None,
            )

    @rpc(ANYONE)
    async def list_ladders(self, request: pb.ListLaddersRequest, caller: Caller) -> pb.ListLaddersResponse:
        size, creator = page_size(request.page_size), None if caller.is_admin else caller.grant.holder
        before = page_number(request.page_token)
        found = await self._registry.store.page(before, size + 1, creator=creator, scope=caller.grant.scope)
        return pb.ListLaddersResponse(
            ladders=[record.ladder for _, record in found[:size]],
            next_page_token=str(found[size - 1][0]) if len(found) > size else "",
        )

    @rpc(ANYONE)
    async def get_ladder_standings(
        self, request: pb.GetLadderStandingsRequest, caller: Caller
    ) -> pb.GetLadderStandingsResponse:
        async with self._registry.rated_for(request.ladder_id, caller) as (director, state):
            response = pb.GetLadderStandingsResponse(ladder=director.show(state))
            response.MergeFrom(director.standings(state, before_final=request.before_final))
            return response

    @rpc(ANYONE)
    async def join_ladder(self, request: pb.JoinLadderRequest, caller: Caller) -> pb.JoinLadderResponse:
        derived = self._tokens.deriver(caller, f"JoinLadder {request.ladder_id}", request.request_id)
        async with self._registry.locked_for(request.ladder_id, caller, request.invite) as (_, state):
            if not setup.is_invite(request.invite, state.record.invite):
                raise Refused("FORBIDDEN", "that is not this ladder's invitation code: ask its organiser")
            record = state.by_name_key.get(name_key(request.name[:1000]))
            if record is None or record.entered_by != derived.id():
                record = entrants.join(state, request.name, derived, wall_ms())
            token = derived.token(entrants.entrant_grant(request.ladder_id, record.entrant.number))
            return pb.JoinLadderResponse(entrant=record.entrant, token=token.secret)

    @rpc(ANYONE)
    async def get_entrant(self, request: pb.GetEntrantRequest, caller: Caller) -> pb.GetEntrantResponse:
        async with self._registry.locked_for(request.ladder_id, caller) as (director, state):
            record = state.entrant(request.entrant) if request.HasField("entrant") else _require_entrant(state, caller)
            entrant, response = record.entrant, pb.GetEntrantResponse(entrant=record.entrant)
            with_private = _may_read_private(state, caller, entrant.number)
            newest = sorted(state.versions_of[entrant.number], key=lambda each: -each.submitted_at)
            for place, each in enumerate(newest):
                if place < _VERSIONS_SHOWN or each.version.number == entrant.active_version:
                    response.versions.append(standings.show_version(state, director.ratings, each, with_private))
            if with_private:
                response.submissions_left = entrants.submissions_left(state, record, wall_ms())
                response.practices_left = entrants.practices_left(state, record, wall_ms())
            return response

    @rpc(_ENTRANTS)
    async def upload_part(self, request: pb.UploadPartRequest, caller: Caller) -> pb.UploadPartResponse:
        async with self._registry.locked_for(request.ladder_id, caller) as (_, state):
            entrants.store_part(state, _require_entrant(state, caller), request, wall_ms())
        return pb.UploadPartResponse()

    @rpc(_ENTRANTS)
    async def submit_version(self, request: pb.SubmitVersionRequest, caller: Caller) -> pb.SubmitVersionResponse:
        arrived_ms = wall_ms()
        async with self._registry.locked_for(request.ladder_id, caller) as (director, state):
            record = _require_entrant(state, caller)
            upload, being_read = _upload_named(record, request), director.submissions_being_read
            if upload.version:
                version = state.version(record.entrant.number, upload.version)
                return pb.SubmitVersionResponse(version=standings.show_version(state, director.ratings, version, True))
            if (file := upload.file) not in being_read:
                entrants.require_may_submit(state, record, arrived_ms)
                # It starts before the ladder can close and goes on if the caller hangs up. A retry waits for it.
                being_read[file] = asyncio.create_task(
                    self._submit(director, record.entrant.number, deepcopy(upload), request.file_name, arrived_ms)
                )
                being_read[file].add_done_callback(lambda _: being_read.pop(file))
            submitting = being_read[file]
        return pb.SubmitVersionResponse(version=await asyncio.shield(submitting))

    @rpc(_AUTHORS_AND_RUNNERS)
    async def download_part(self, request: pb.DownloadPartRequest, caller: Caller) -> pb.DownloadPartResponse:
        async with self._registry.locked_for(request.ladder_id, caller) as (_, state):
            if not _may_read_private(state, caller, request.entrant):
                raise Refused("FORBIDDEN", "a bot's code is private to its author and the organiser")
            version = state.version(request.entrant, request.version)
            file, parts = version.file, entrants.count_parts(version.version.size)
        if not 0 <= request.part < parts:
            raise Refused("INVALID_REQUEST", f"this version's file has {parts} parts, counted from 0")
        return pb.DownloadPartResponse(data=await self._file_part(request.ladder_id, file, request.part))

    @rpc(_ENTRANTS)
    async def request_practice(self, request: pb.RequestPracticeRequest, caller: Caller) -> pb.RequestPracticeResponse:
        derived = self._tokens.deriver(caller, "RequestPractice", request.request_id)
        async with self._registry.locked_for(request.ladder_id, caller) as (_, state):
            own = _require_entrant(state, caller)
            number = entrants.request_practice(state, own, request.entrant, request.version, derived.id(), wall_ms())
        (record,) = await self._registry.store.encounters(request.ladder_id, [number])
        return pb.RequestPracticeResponse(encounter=record.encounter)

    @rpc(ANYONE)
    async def list_encounters(self, request: pb.ListEncountersRequest, caller: Caller) -> pb.ListEncountersResponse:
        store, size = self._registry.store, page_size(request.page_size)
        async with self._registry.locked_for(request.ladder_id, caller) as (_, state):
            entrant = state.entrant(request.entrant).entrant.number if request.HasField("entrant") else None
            # A pair takes about 100 bytes.
            size = min(size, _PAGE_BYTES // (100 * max(state.settings.boards, state.settings.final_boards)))
        if entrant is None and (request.version or request.worst_first):
            raise Refused("INVALID_REQUEST", "version and worst_first need an entrant")
        numbers = [request.number]
        if not request.number:
            numbers = await store.encounter_numbers(
                request.ladder_id,
                entrant=entrant,
                version=request.version,
                kind=request.kind,
                worst_first=request.worst_first,
                before=page_number(request.page_token),
                limit=size + (not request.worst_first),
            )
        return pb.ListEncountersResponse(
            encounters=[each.encounter for each in await store.encounters(request.ladder_id, numbers[:size])],
            next_page_token=str(numbers[size - 1]) if len(numbers) > size else "",
        )

    @rpc(_AUTHORS)
    async def get_encounter_log(self, request: pb.GetEncounterLogRequest, caller: Caller) -> pb.GetEncounterLogResponse:
        if request.side not in (0, 1):
            raise Refused("INVALID_REQUEST", "side is 0 or 1")
        async with self._registry.locked_for(request.ladder_id, caller) as (director, state):
            encounter = (await director.encounter(request.encounter)).encounter
            entrant = encounter.sides[request.side].entrant
            if not _may_read_private(state, caller, entrant):
                raise Refused("FORBIDDEN", "a bot's log is private to its author and the organiser")
        log = await self._registry.store.log(request.ladder_id, entrant, request.encounter, request.side)
        return pb.GetEncounterLogResponse(log=log.decode(errors="ignore"))

    async def _submit(
        self, director: LadderDirector, entrant: int, upload: Upload, file_name: str, arrived_ms: int
    ) -> ladder_pb2.Version:
        file_name = printable(file_name.replace("\\", "/").rpartition("/")[2][-_LONGEST_FILE_NAME:])
        try:
            async with self._reading_uploads:
                digest = await self._digest(director.id, upload, file_name)
        except BadArchive as error:
            async with director.locked() as state:
                entrants.discard_upload(state, _still_uploading(state, entrant, upload))
            raise Refused("INVALID_REQUEST", str(error)) from None
        async with director.locked() as state:
            version = entrants.submit(state, _still_uploading(state, entrant, upload), file_name, digest, arrived_ms)
            shown = standings.show_version(state, director.ratings, version, True)
        self._metrics.ladder_submissions.inc()
        return shown

    async def _digest(self, ladder_id: str, upload: Upload, file_name: str) -> str:
        parts = entrants.count_parts(upload.size)
        if (stored := await self._registry.store.count_file_parts(ladder_id, upload.file)) < parts:
            raise Refused("WRONG_STATE", f"the server has {stored} of the file's {parts} parts: send the rest")
        with TemporaryDirectory(prefix="guandan-upload-") as folder:
            path = Path(folder, "upload")
            with path.open("wb") as file:
                for part in range(parts):
                    file.write(await self._file_part(ladder_id, upload.file, part))
            return await asyncio.to_thread(digest_of, path, file_name)

    async def _file_part(self, ladder_id: str, file: int, part: int) -> bytes:
        if (data := await self._registry.store.file_part(ladder_id, file, part)) is None:
            raise Refused("NOT_FOUND", "the file has been deleted or replaced")
        return data


def _entrant_of(state: LadderState, caller: Caller) -> EntrantRecord | None:
    is_entrant = caller.role is Role.ENTRANT and caller.grant.scope == state.ladder.id
    return state.entrant(int(caller.grant.subject)) if is_entrant else None


def _require_entrant(state: LadderState, caller: Caller) -> EntrantRecord:
    if (record := _entrant_of(state, caller)) is None:
        raise Refused("FORBIDDEN", "this token is no entrant's of this ladder: use the one that joining it gave")
    return record


def _may_read_private(state: LadderState, caller: Caller, entrant: int) -> bool:
    """Whether the caller may read an entrant's code, reports and logs."""
    readers = entrants.entrant_grant(state.ladder.id, entrant), Grant(Role.RUNNER, state.ladder.id)
    return caller.grant in readers or is_organiser(state, caller)


def _still_uploading(state: LadderState, entrant: int, upload: Upload) -> EntrantRecord:
    """The file was read outside the ladder's lock, so the entrant may have begun another upload meanwhile."""
    if (record := state.entrant(entrant)).upload != upload:
        raise _not_the_newest_upload()
    return record


def _not_the_newest_upload() -> Refused:
    return Refused("WRONG_STATE", "that is not your newest upload: send the file again")


def _upload_named(record: EntrantRecord, request: pb.SubmitVersionRequest) -> Upload:
    if not request.upload_id or record.upload.id != request.upload_id:
        raise _not_the_newest_upload()
    return record.upload
