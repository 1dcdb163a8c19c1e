"""The life of an encounter: queued, played in one or more attempts, and perhaps voided or replayed."""

from collections.abc import Iterable

from guandan.internal.v1.ladder_storage_pb2 import EncounterRecord, JobRecord, PairCounts, VersionRecord
from guandan.server.access.names import LONGEST_NAME
from guandan.server.errors import Refused
from guandan.server.ladders.state import FINAL, LadderState, counted_pairs
from guandan.server.store.ladders import job_key
from guandan.server.tournaments.results import PairScore
from guandan.v1 import ladder_pb2 as pb
from guandan.v1 import tournament_pb2
from guandan.v1.tournament_service_pb2 import CreateTournamentRequest


def add_encounter(
    state: LadderState, kind: pb.EncounterKind.ValueType, versions: Iterable[VersionRecord], now_ms: int
) -> JobRecord:
    state.ladder.encounters += 1
    boards = state.settings.final_boards if kind == FINAL else state.settings.boards
    record = EncounterRecord(encounter=pb.LadderEncounter(number=state.ladder.encounters, kind=kind, boards=boards))
    record.encounter.create_time.FromMilliseconds(now_ms)
    for version in versions:
        record.versions.append(version.index)
        record.encounter.sides.append(side_of(state, version))
    return _queue(state, record, now_ms)


def side_of(state: LadderState, version: VersionRecord) -> pb.Side:
    author = state.author_of(version)
    return pb.Side(entrant=author.number, name=author.name, version=version.version.number)


def tournament_for(state: LadderState, job: JobRecord) -> CreateTournamentRequest:
    """Deals the boards that an encounter still lacks. One lease always gets the same tournament."""
    encounter, settings = state.unfinished[job.encounter].encounter, state.settings
    entries = [tournament_pb2.Entry(name=side.name, version=str(side.version)) for side in encounter.sides]
    for entry, side in zip(entries, encounter.sides, strict=True):
        if state.entrants[side.entrant].entrant.is_anchor:
            entry.strategy = side.name
        elif encounter.sides[0].entrant == encounter.sides[1].entrant:
            entry.name = f"{side.name[: LONGEST_NAME - 10]} v{side.version}"
    return CreateTournamentRequest(
        request_id=job.lease,
        settings=tournament_pb2.TournamentSettings(
            title=settings.title,
            rules=settings.rules,
            boards=encounter.boards - len(counted_pairs(encounter)),
            tribute=settings.tribute,
            clock=settings.clock,
            # A runner has one core for the encounter, and the clocks measure real time.
            concurrency=1,
            is_private=settings.is_private,
        ),
        entries=entries,
        start=True,
    )


def end_attempt(
    state: LadderState,
    job: JobRecord,
    played: Iterable[tuple[tournament_pb2.Pair, PairScore]],
    now_ms: int,
    *,
    was_disturbed: bool,
) -> bool:
    """Count the pairs that a runner has played. True if they complete the encounter, and otherwise its job stays."""
    record = state.unfinished[job.encounter]
    with state.changing(record) as encounter:
        for pair, score in played:
            if not (was_disturbed and any(map(_may_be_the_runners_fault, score.counts))):
                forfeited = [bool(counts.forfeits) for counts in score.counts]
                encounter.pairs.add(
                    match_ids=pair.match_ids, scores=pair.scores, net_levels=pair.net_levels, forfeited=forfeited
                )
                record.counts.append(PairCounts(sides=score.counts))
        is_complete = len(counted_pairs(encounter)) >= encounter.boards
        _leave_play(state, record, pb.ENCOUNTER_STATE_COMPLETE if is_complete else pb.ENCOUNTER_STATE_QUEUED, now_ms)
    return is_complete


def void(state: LadderState, record: EncounterRecord, now_ms: int) -> None:
    record = state.unfinished.get(record.encounter.number, record)
    with state.changing(record):
        _leave_play(state, record, pb.ENCOUNTER_STATE_VOID, now_ms)


def replay_pairs(state: LadderState, record: EncounterRecord, places: set[int], now_ms: int) -> bool:
    """False if they are all void already."""
    encounter = record.encounter
    if not places or not places <= set(range(len(encounter.pairs))):
        raise Refused("INVALID_REQUEST", f"name some of the encounter's {len(encounter.pairs)} pairs, counted from 0")
    if all(encounter.pairs[place].is_void for place in places):
        return False
    if encounter.state != pb.ENCOUNTER_STATE_COMPLETE:
        raise Refused("WRONG_STATE", "only a complete encounter's pairs can be replayed")
    if encounter.kind != FINAL and state.ladder.state != pb.LADDER_STATE_OPEN:
        raise Refused("WRONG_STATE", "the ladder has closed, so only the final's pairs can be replayed")
    if any(state.entrants[side.entrant].entrant.state != pb.ENTRANT_STATE_ENTERED for side in encounter.sides):
        raise Refused("WRONG_STATE", "one of its sides is withdrawn, and cannot play it again")
    with state.changing(record):
        for place in places:
            encounter.pairs[place].is_void = True
    _queue(state, record, now_ms)
    return True


def _queue(state: LadderState, record: EncounterRecord, now_ms: int) -> JobRecord:
    with state.changing(record) as encounter:
        encounter.state = pb.ENCOUNTER_STATE_QUEUED
        encounter.ClearField("end_time")
    state.unfinished[encounter.number] = record
    job = JobRecord(encounter=encounter.number)
    job.queue_time.FromMilliseconds(now_ms)
    state.save_job(job)
    return job


def _leave_play(state: LadderState, record: EncounterRecord, to: pb.EncounterState.ValueType, now_ms: int) -> None:
    encounter = record.encounter
    if encounter.tournament_id and to != pb.ENCOUNTER_STATE_COMPLETE:
        state.unwanted_tournaments.append(encounter.tournament_id)
    encounter.state, encounter.tournament_id = to, ""
    if to != pb.ENCOUNTER_STATE_QUEUED and encounter.number in state.unfinished:
        del state.unfinished[encounter.number]
        encounter.end_time.FromMilliseconds(now_ms)
        state.remove_job(state.jobs[job_key(JobRecord(encounter=encounter.number))])


def _may_be_the_runners_fault(counts: tournament_pb2.Standing) -> bool:
    return bool(counts.absences or counts.tally.timeouts or counts.tally.crashes)
