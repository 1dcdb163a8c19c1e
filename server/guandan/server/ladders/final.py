"""Closing a ladder, and the schedule of its final."""

from random import SystemRandom

from guandan.internal.v1.ladder_storage_pb2 import JobRecord
from guandan.server.ladders import encounters
from guandan.server.ladders.state import FINAL, LadderState
from guandan.v1 import ladder_pb2 as pb


def close(state: LadderState, now_ms: int) -> None:
    state.ladder.state = pb.LADDER_STATE_CLOSING
    state.ladder.close_time.FromMilliseconds(now_ms)
    state.changes.changes_record = True
    for record in list(state.unfinished.values()):
        encounters.void(state, record, now_ms)


def abandon(state: LadderState, now_ms: int) -> None:
    """End the ladder at once, with nothing more to be checked or played."""
    close(state, now_ms)
    for job in list(state.jobs.values()):
        state.remove_job(job)
    state.ladder.state, state.ladder.final_planned = pb.LADDER_STATE_FINISHED, state.record.final_drawn
    state.ladder.end_time.FromMilliseconds(now_ms)


def advance(state: LadderState, now_ms: int, *, is_reading_submission: bool) -> None:
    """Bring the ladder's state up to date with its deadline and its queue."""
    ladder, record = state.ladder, state.record
    if ladder.state == pb.LADDER_STATE_OPEN and state.is_past_deadline(now_ms):
        close(state, now_ms)
        ladder.close_time.CopyFrom(state.settings.deadline)
    before = record.SerializeToString()
    if ladder.state == pb.LADDER_STATE_CLOSING and not (state.jobs or is_reading_submission):
        finalists = [each.index for each in state.active_versions() if state.plays(each)]
        record.finalists.extend(SystemRandom().sample(finalists, len(finalists)))
        ladder.final_planned = len(finalists) * min(len(finalists) - 1, state.settings.final_opponents) // 2
        ladder.state, state.needs_rating = pb.LADDER_STATE_FINAL, True
    if has_begun(state):
        while record.final_drawn < ladder.final_planned and _next_versions(state) is None:
            record.final_drawn += 1
        ladder.final_done = record.final_drawn - len(state.jobs)
        if ladder.final_done < ladder.final_planned:
            ladder.state = pb.LADDER_STATE_FINAL
            ladder.ClearField("end_time")
        elif ladder.state == pb.LADDER_STATE_FINAL:
            ladder.state = pb.LADDER_STATE_FINISHED
            ladder.end_time.FromMilliseconds(now_ms)
    state.changes.changes_record |= record.SerializeToString() != before


def has_begun(state: LadderState) -> bool:
    return state.ladder.state in (pb.LADDER_STATE_FINAL, pb.LADDER_STATE_FINISHED)


def is_round_robin(state: LadderState) -> bool:
    return len(state.record.finalists) - 1 <= state.settings.final_opponents


def draw_next(state: LadderState, now_ms: int) -> JobRecord | None:
    if state.record.final_drawn == state.ladder.final_planned or (versions := _next_versions(state)) is None:
        return None
    state.record.final_drawn += 1
    return encounters.add_encounter(state, FINAL, (state.versions[index] for index in versions), now_ms)


def _next_versions(state: LadderState) -> tuple[int, int] | None:
    """None if one of them has been taken out.

    The finalists stand in a circle, and each meets its neighbour, then the one after, and so on.
    """
    finalists = state.record.finalists
    distance, place = divmod(state.record.final_drawn, len(finalists))
    versions = finalists[place], finalists[(place + distance + 1) % len(finalists)]
    return versions if all(state.plays(state.versions[index]) for index in versions) else None
