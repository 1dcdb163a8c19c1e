"""The host's controls over who plays and what counts, as changes to a tournament's record."""

from typing import Final

from guandan.internal.v1.storage_pb2 import Stage, TournamentRecord
from guandan.server.errors import Refused
from guandan.server.store.tournaments import TournamentStore
from guandan.server.tournaments import setup
from guandan.server.tournaments.director import state_name
from guandan.server.tournaments.pairing import missing_encounters, pairs_planned
from guandan.server.tournaments.pairs import list_pairs
from guandan.server.tournaments.results import TournamentResults
from guandan.server.tournaments.schedule import Fixture, Schedule
from guandan.v1 import tournament_pb2 as pb

_ONE_ROUND_FORMATS: Final = (pb.FORMAT_ROUND_ROBIN, pb.FORMAT_GAUNTLET)


def require_state(record: TournamentRecord, *states: int) -> None:
    if record.tournament.state not in states:
        raise Refused("WRONG_STATE", f"that cannot be done to a tournament that is {state_name(record.tournament)}")


def name_of(record: TournamentRecord, entry: int) -> str:
    if entry not in range(len(record.tournament.entries)):
        raise Refused("INVALID_REQUEST", f"there is no entry {entry}: count them from 0")
    return record.tournament.entries[entry].name


def set_entry_state(record: TournamentRecord, entry: int, state: int) -> bool:
    """Whether anything changed."""
    tournament = record.tournament
    is_out, is_disqualified = state != pb.ENTRY_STATE_ENTERED, state == pb.ENTRY_STATE_DISQUALIFIED
    wanted = [(record.withdrawn, is_out), (record.taken_out, is_out), (record.disqualified, is_disqualified)]
    if all((entry in entries) == belongs for entries, belongs in wanted):
        return False
    has_begun = tournament.state != pb.TOURNAMENT_STATE_OPEN
    if is_disqualified and has_begun and tournament.settings.HasField("sprt"):
        raise Refused("WRONG_STATE", "that would leave the sequential test with no pair: withdraw the entry, or cancel")
    if entry in record.disqualified and has_begun and tournament.settings.format == pb.FORMAT_KNOCKOUT:
        raise Refused("WRONG_STATE", "a disqualification in a knockout is final, since the opponent has gone through")
    for entries, belongs in wanted:
        entries[:] = sorted({*entries, entry} if belongs else {*entries} - {entry})
    if not is_out and not tournament.HasField("end_time"):
        _schedule_missing(record)
    return True


def enter_late(record: TournamentRecord, entry: pb.Entry) -> None:
    require_state(record, pb.TOURNAMENT_STATE_RUNNING, pb.TOURNAMENT_STATE_PAUSED)
    settings = record.tournament.settings
    if settings.format == pb.FORMAT_KNOCKOUT:
        raise Refused("WRONG_STATE", "a knockout takes no late entry: its bracket was drawn at the start")
    if settings.HasField("sprt"):
        raise Refused("WRONG_STATE", "a sequential test takes no late entry: it compares two bots")
    if settings.format == pb.FORMAT_SWISS and Schedule(settings, record.stages).round >= settings.rounds:
        raise Refused("WRONG_STATE", "this Swiss takes no more entries: its last round has been drawn")
    if settings.format == pb.FORMAT_GAUNTLET and 0 in record.taken_out:
        raise Refused("WRONG_STATE", "the gauntlet's first entry is out, so a new one has no opponent: reinstate it")
    setup.add_entry(record.tournament, entry)
    _schedule_missing(record)


def _schedule_missing(record: TournamentRecord) -> None:
    """An entry that joins a round robin or gauntlet plays at once. In a Swiss, the next draw takes it in."""
    results = TournamentResults.scheduled_in(record)
    if (
        record.stages
        and record.tournament.settings.format in _ONE_ROUND_FORMATS
        and (stage := missing_encounters(results))
    ):
        record.stages.append(stage)
        results.add_stage(stage)
    setup.check_length(pairs_planned(results))


async def replay_pair(store: TournamentStore, record: TournamentRecord, number: int) -> bool:
    """Whether anything changed. The new pair has a number of its own, from which its cards follow."""
    tournament, schedule = record.tournament, Schedule(record.tournament.settings, record.stages)
    if number in schedule.replayed_as:
        return False
    require_state(record, pb.TOURNAMENT_STATE_RUNNING, pb.TOURNAMENT_STATE_PAUSED, pb.TOURNAMENT_STATE_FINISHED)
    if not 1 <= number <= schedule.pairs:
        raise Refused("INVALID_REQUEST", f"there is no pair {number}: those scheduled so far are 1 to {schedule.pairs}")
    if tournament.settings.HasField("sprt"):
        raise Refused("WRONG_STATE", "choosing pairs to replay would bias a sequential test: run a new one")
    fixture = schedule.fixture(number)
    for entry in fixture.entries:
        if entry in record.withdrawn:
            raise Refused("WRONG_STATE", f"{name_of(record, entry)!r} is withdrawn and cannot play: reinstate it first")
    if tournament.settings.format == pb.FORMAT_KNOCKOUT:
        _require_nothing_drawn_from(fixture, schedule)
    [pair] = await list_pairs(store, record, (), number - 1, 1)
    if pair.state not in (pb.PAIR_STATE_COMPLETE, pb.PAIR_STATE_VOID):
        raise Refused("WRONG_STATE", f"pair {number} is not over: replay it once it is")
    stage = Stage(round=fixture.round, entries=fixture.entries, tie_break=fixture.tie_break, replays=number)
    stage.has_one_table = fixture.tables == 1
    record.stages.append(stage)
    if tournament.state == pb.TOURNAMENT_STATE_FINISHED:
        # Its bots have left, and would forfeit the pair if it began at once.
        tournament.state = pb.TOURNAMENT_STATE_PAUSED
        tournament.ClearField("end_time")
        record.ClearField("standings")
    return True


def _require_nothing_drawn_from(fixture: Fixture, schedule: Schedule) -> None:
    if schedule.round > fixture.round:
        raise Refused("WRONG_STATE", f"the knockout has moved on: round {fixture.round + 1} was drawn from this result")
    if any(later.tie_break and not later.replays for later in schedule.fixtures(fixture.number, fixture.entries)):
        raise Refused("WRONG_STATE", "the knockout has moved on: a tie-break was drawn from this result")
