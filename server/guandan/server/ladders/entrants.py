"""What entrants do and what is done to them: entering, submitting, practising and being taken out."""

from collections.abc import Iterable
from typing import Final

from guandan.internal.v1.ladder_storage_pb2 import (
    EncounterRecord,
    EntrantRecord,
    JobRecord,
    Upload,
    VersionRecord,
)
from guandan.server.access.callers import Grant, Role
from guandan.server.access.names import check_name, name_key
from guandan.server.access.tokens import TokenDeriver
from guandan.server.errors import Refused
from guandan.server.ladders import encounters, final
from guandan.server.ladders.spreadsheets import MOST_ENTRANTS, Roster
from guandan.server.ladders.state import FINAL, PASSED, LadderState, ladder_is_closed
from guandan.v1 import ladder_pb2 as pb
from guandan.v1.ladder_service_pb2 import UploadPartRequest

PART_BYTES: Final = 131_072
_DAY_MS: Final = 86_400_000
_UPLOAD_ID_LENGTHS: Final = range(1, 129)


def entrant_grant(ladder_id: str, number: int) -> Grant:
    return Grant(Role.ENTRANT, ladder_id, str(number))


def add_anchors(state: LadderState, now_ms: int) -> None:
    for strategy in state.settings.anchors:
        version = state.add_version(state.add_entrant(strategy, is_anchor=True).entrant.number)
        version.version.submit_time.FromMilliseconds(now_ms)
        record_check(state, version, rejection="", think_ms=0)


def join(state: LadderState, name: str, derived: TokenDeriver, now_ms: int) -> EntrantRecord:
    state.require_open(now_ms)
    if not (key := name_key(check_name(name, "name"))):
        raise Refused("INVALID_REQUEST", "give a name with a visible character")
    if key in state.by_name_key:
        raise Refused(
            "ALREADY_EXISTS", f"{state.by_name_key[key].entrant.name!r} is entered already: choose another name"
        )
    _check_room(state, 1)
    return _enter(state, name.strip(), derived)


def import_roster(state: LadderState, roster: Roster, derived: TokenDeriver, now_ms: int) -> list[EntrantRecord]:
    """The entrant for each of the roster's names."""
    known = {name: state.by_name_key.get(name_key(name)) for name in roster.rows}
    for name, record in known.items():
        if record and record.entrant.is_anchor:
            raise Refused("INVALID_REQUEST", f"{name!r} is the name of one of the ladder's anchors: choose another")
    if new := sum(record is None for record in known.values()):
        state.require_open(now_ms)
        _check_room(state, new)
    records = [record or _enter(state, name, derived) for name, record in known.items()]
    for record, rows in zip(records, roster.rows.values(), strict=True):
        if [([*row.columns], [*row.cells]) for row in record.roster_rows] != [
            (roster.columns, cells) for cells in rows
        ]:
            del record.roster_rows[:]
            for cells in rows:
                record.roster_rows.add(columns=roster.columns, cells=cells)
            state.save_entrant(record)
    return records


def submissions_left(state: LadderState, record: EntrantRecord, now_ms: int) -> int:
    return max(state.settings.submissions_per_day - sum(now_ms - at < _DAY_MS for at in record.submitted_ms), 0)


def practices_left(state: LadderState, record: EntrantRecord, now_ms: int) -> int:
    return max(state.settings.practices_per_day - sum(now_ms - each.time_ms < _DAY_MS for each in record.practices), 0)


def require_may_submit(state: LadderState, record: EntrantRecord, now_ms: int) -> None:
    state.require_open(now_ms)
    _require_not_taken_out(record)
    if not submissions_left(state, record, now_ms):
        raise _daily_limit(state.settings.submissions_per_day, "submissions", record.submitted_ms, now_ms)


def count_parts(size: int) -> int:
    return -(-size // PART_BYTES)


def store_part(state: LadderState, record: EntrantRecord, request: UploadPartRequest, now_ms: int) -> None:
    upload, size, most_mb = record.upload, request.size, state.settings.submission_mb
    if len(request.upload_id) not in _UPLOAD_ID_LENGTHS:
        raise Refused("INVALID_REQUEST", "upload_id must have 1 to 128 characters: use a random UUID")
    is_new = request.upload_id != upload.id
    if upload.version and not is_new:
        return
    require_may_submit(state, record, now_ms)
    if not 0 < size <= most_mb * 2**20:
        raise Refused("INVALID_REQUEST", f"the file has {size:,} bytes: it must have from 1 byte to {most_mb} MB")
    if not 0 <= request.part < count_parts(size) or len(request.data) != min(
        size - request.part * PART_BYTES, PART_BYTES
    ):
        raise Refused("INVALID_REQUEST", f"that is no part of a file of {size:,} bytes: cut it every {PART_BYTES:,}")
    if request.part and is_new:
        raise Refused("WRONG_STATE", "a newer upload has replaced this one: send the file again from part 0")
    if is_new:
        discard_upload(state, record)
        record.upload.CopyFrom(Upload(id=request.upload_id, size=size, file=state.record.revision))
    elif size != upload.size:
        raise Refused("INVALID_REQUEST", "this upload_id was used for a file of another size: use a new one")
    state.changes.file_parts.append((record.upload.file, request.part, request.data))


def discard_upload(state: LadderState, record: EntrantRecord) -> None:
    if record.upload.id and not record.upload.version:
        state.changes.deleted_files.append(record.upload.file)
    record.ClearField("upload")
    state.save_entrant(record)


def submit(state: LadderState, record: EntrantRecord, file_name: str, digest: str, now_ms: int) -> VersionRecord:
    """Make a version of the entrant's upload. The same files are the same version, and keep their rating."""
    # The file took time to read, and only the deadline is judged as of when it came.
    _require_not_taken_out(record)
    if final.has_begun(state):
        raise ladder_is_closed()
    upload, own = record.upload, state.versions_of[record.entrant.number]
    version = next((each for each in own if each.version.digest == digest), None)
    if version is None:
        version = state.add_version(record.entrant.number)
    elif version.version.state == pb.VERSION_STATE_REJECTED:
        # Its author may have mended what the digest leaves out: a lone file's name, or which files are executable.
        state.changes.deleted_files.append(version.file)
    else:
        state.changes.deleted_files.append(upload.file)
    upload.version = version.version.number
    record.submitted_ms[:] = [*(at for at in record.submitted_ms if now_ms - at < _DAY_MS), now_ms]
    version.submitted_at = state.record.revision
    version.version.submit_time.FromMilliseconds(now_ms)
    state.save_version(version)
    if version.version.state in (pb.VERSION_STATE_UNSPECIFIED, pb.VERSION_STATE_REJECTED):
        version.version.MergeFrom(pb.Version(file_name=file_name, size=upload.size, digest=digest))
        version.version.state, version.version.report, version.file = pb.VERSION_STATE_CHECKING, "", upload.file
        state.save_job(JobRecord(check=version.index, queue_time=version.version.submit_time))
    _activate_newest(state, record)
    return version


def record_check(state: LadderState, version: VersionRecord, *, rejection: str, think_ms: float) -> None:
    version.version.state = pb.VERSION_STATE_REJECTED if rejection else PASSED
    version.version.report, version.think_ms = rejection, think_ms
    state.save_version(version)
    _activate_newest(state, state.entrants[version.version.entrant])


def request_practice(
    state: LadderState, record: EntrantRecord, entrant: int, version: int, request: str, now_ms: int
) -> int:
    """The encounter's number."""
    if earlier := next((each for each in record.practices if each.request == request), None):
        return earlier.encounter
    state.require_open(now_ms)
    _require_not_taken_out(record)
    own, rival = record.entrant, state.entrant(entrant).entrant
    for each in (own, rival):
        if not each.active_version or each.state != pb.ENTRANT_STATE_ENTERED:
            raise Refused("WRONG_STATE", f"{each.name!r} has no version that plays")
    opponent = state.version(entrant, version or rival.active_version)
    if state.plays(opponent) == (rival.number == own.number) or opponent.version.state != PASSED:
        raise Refused("INVALID_REQUEST", "choose a rival's active version, or another of yours that passed its check")
    if not practices_left(state, record, now_ms):
        times = [each.time_ms for each in record.practices]
        raise _daily_limit(state.settings.practices_per_day, "practice encounters", times, now_ms)
    versions = [state.version(own.number, own.active_version), opponent]
    job = encounters.add_encounter(state, pb.ENCOUNTER_KIND_PRACTICE, versions, now_ms)
    del record.practices[: sum(now_ms - each.time_ms >= _DAY_MS for each in record.practices)]
    record.practices.add(time_ms=now_ms, request=request, encounter=job.encounter)
    state.save_entrant(record)
    return job.encounter


def set_state(
    state: LadderState,
    record: EntrantRecord,
    to: pb.EntrantState.ValueType,
    own: Iterable[EncounterRecord],
    now_ms: int,
) -> None:
    """`own` are all the entrant's encounters."""
    if record.entrant.is_anchor:
        raise Refused("INVALID_REQUEST", "an anchor fixes the scale, and cannot be taken out")
    if to == pb.ENTRANT_STATE_ENTERED and not state.is_open(now_ms):
        raise Refused("WRONG_STATE", "the ladder has closed, so nobody can be reinstated")
    record.entrant.state = to
    state.save_entrant(record)
    state.needs_rating = True
    if to == pb.ENTRANT_STATE_ENTERED:
        return
    for each in own:
        is_unfinished = each.encounter.number in state.unfinished
        if is_unfinished or each.encounter.kind == FINAL or to == pb.ENTRANT_STATE_DISQUALIFIED:
            encounters.void(state, each, now_ms)
    for job in [job for job in state.jobs.values() if job.HasField("check")]:
        if (version := state.versions[job.check]).version.entrant == record.entrant.number:
            state.remove_job(job)
            record_check(state, version, rejection="It was not checked, because its author was taken out.", think_ms=0)


def _enter(state: LadderState, name: str, derived: TokenDeriver) -> EntrantRecord:
    record = state.add_entrant(name, entered_by=derived.id())
    state.changes.tokens.append(derived.token(entrant_grant(state.ladder.id, record.entrant.number)).row)
    return record


def _check_room(state: LadderState, more: int) -> None:
    if state.ladder.entrants + more > MOST_ENTRANTS:
        raise Refused("LIMIT_REACHED", f"a ladder takes {MOST_ENTRANTS} entrants, and this has {state.ladder.entrants}")


def _require_not_taken_out(record: EntrantRecord) -> None:
    if record.entrant.state != pb.ENTRANT_STATE_ENTERED:
        how = pb.EntrantState.Name(record.entrant.state).removeprefix("ENTRANT_STATE_").lower()
        raise Refused("WRONG_STATE", f"you are {how}: ask the organiser")


def _daily_limit(most: int, things: str, times_ms: Iterable[int], now_ms: int) -> Refused:
    if not most:
        return Refused("LIMIT_REACHED", f"this ladder allows no {things}")
    minutes = -((now_ms - _DAY_MS - sorted(times_ms)[-most]) // 60_000)
    wait = f"{minutes // 60} h {minutes % 60} min"
    return Refused("LIMIT_REACHED", f"this ladder allows {most} {things} in 24 hours: try again in {wait}")


def _activate_newest(state: LadderState, record: EntrantRecord) -> None:
    if passed := [each for each in state.versions_of[record.entrant.number] if each.version.state == PASSED]:
        record.entrant.active_version = max(passed, key=lambda each: each.submitted_at).version.number
        state.needs_rating = True
    state.save_entrant(record)
