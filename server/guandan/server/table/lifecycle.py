"""What creating, pausing, talking and ending add to the log.

Each function adds events to a `Change`, adds none for a repeat, or raises `Refused`. None changes the match.
"""

from collections.abc import Mapping, Sequence
from typing import Final

from guandan.engine import events
from guandan.engine.seats import partner_of, team_of
from guandan.engine.shuffle import secret_hash
from guandan.server.access.names import printable
from guandan.server.errors import Refused
from guandan.server.table.change import Change
from guandan.server.table.state import TableState
from guandan.v1 import events_pb2, match_pb2

# Caps a match's pauses and seat changes, and each seat's refused actions, messages and side events.
# Tests lower it, so it is not Final.
MOST_SIDE_EVENTS = 1000
LONGEST_FAULT: Final = 500
_MESSAGES_IN_A_ROW: Final = 3
_MESSAGE_WINDOW_MS: Final = 10_000


def status_name(status: int) -> str:
    return match_pb2.MatchState.Name(match_pb2.MatchState.ValueType(status)).removeprefix("MATCH_STATE_").lower()


def require_status(state: TableState, status: int) -> None:
    if state.status != status:
        now, needed = status_name(state.status), status_name(status)
        raise Refused("WRONG_STATE", f"the match is {now}, and this needs it {needed}")


def create(
    state: TableState,
    change: Change,
    settings: match_pb2.MatchSettings,
    players: Mapping[int, match_pb2.Player],
    prearranged: bool,
    host_seat: int | None,
) -> None:
    created = events_pb2.MatchCreated(
        settings=settings, secret_hash=secret_hash(state.header.secret), prearranged=prearranged
    )
    change.add(events_pb2.Event(match_created=created))
    for seat, player in sorted(players.items()):
        is_awaited = bool(state.header.rematch_of) and player.kind == match_pb2.PLAYER_KIND_PERSON
        change.add(events_pb2.Event(seat_taken=events_pb2.SeatTaken(seat=seat, player=player, is_awaited=is_awaited)))
    if host_seat is not None:
        change.add(events_pb2.Event(host_changed=events_pb2.HostChanged(seat=host_seat)))


def start(state: TableState, change: Change, absent: Sequence[int]) -> None:
    if absent:
        apply_absence_policy(state, change, absent)
    if not change.ends_match:
        change.add_game_events(state.game.opening)


def pause(state: TableState, change: Change) -> None:
    if state.status == match_pb2.MATCH_STATE_PAUSED:
        return
    require_status(state, match_pb2.MATCH_STATE_PLAYING)
    if state.pauses >= MOST_SIDE_EVENTS and not state.header.tournament_id:
        raise Refused("LIMIT_REACHED", "this match has been paused too often: play on, or abort it")
    change.add(events_pb2.Event(match_paused=events_pb2.MatchPaused()))


def resume(state: TableState, change: Change) -> None:
    if state.status != match_pb2.MATCH_STATE_PLAYING:
        require_status(state, match_pb2.MATCH_STATE_PAUSED)
        change.add(events_pb2.Event(match_resumed=events_pb2.MatchResumed()))


def abort(state: TableState, change: Change) -> None:
    if state.status != match_pb2.MATCH_STATE_ABORTED:
        require_live(state)
        add_end(change, match_pb2.END_REASON_ABORTED)


def expire(state: TableState, change: Change) -> None:
    add_end(change, match_pb2.END_REASON_EXPIRED)


def forfeit(state: TableState, change: Change, seats: Sequence[int]) -> None:
    require_live(state)
    add_end(change, match_pb2.END_REASON_FORFEIT, seats)


def resign(state: TableState, change: Change, seat: int) -> None:
    """An offer, or the end of the match if the partner has offered too or has no say."""
    match, partner = state.summary.match, state.seats[partner_of(seat)]
    if match.outcome.reason == match_pb2.END_REASON_RESIGNED and match.outcome.winner != team_of(seat):
        return
    _require_in_play(state)
    partner_has_no_say = partner.holder in (None, state.seats[seat].holder) or partner.autoplay_imposed
    if partner_has_no_say or match.seats[partner_of(seat)].offers_to_resign:
        add_outcome(change, match_pb2.Outcome(reason=match_pb2.END_REASON_RESIGNED, winner=1 - team_of(seat)))
    elif not match.seats[seat].offers_to_resign:
        if state.seats[seat].side_events >= MOST_SIDE_EVENTS:
            raise Refused("LIMIT_REACHED", "this seat has offered to resign too often: let the partner offer")
        change.add(events_pb2.Event(resignation_changed=events_pb2.ResignationChanged(seat=seat, offered=True)))


def play_on(state: TableState, change: Change, seat: int) -> None:
    """Take back the seat's offer to resign, or decline its partner's."""
    _require_in_play(state)
    seats = state.summary.match.seats
    if seats[seat].offers_to_resign or seats[partner_of(seat)].offers_to_resign:
        change.add(events_pb2.Event(resignation_changed=events_pb2.ResignationChanged(seat=seat, offered=False)))


def send_message(state: TableState, change: Change, seat: int, message: match_pb2.TableMessage.ValueType) -> None:
    require_live(state)
    if state.settings.messages_off:
        raise Refused("SWITCHED_OFF", "the host has turned table messages off")
    sent_at = state.seats[seat].message_times_ms
    if len(sent_at) >= MOST_SIDE_EVENTS:
        raise Refused("LIMIT_REACHED", "this seat has sent all the messages that a match allows")
    if len(sent_at) >= _MESSAGES_IN_A_ROW and 0 <= change.time_ms - sent_at[-_MESSAGES_IN_A_ROW] < _MESSAGE_WINDOW_MS:
        raise Refused("RATE_LIMITED", f"a seat may send {_MESSAGES_IN_A_ROW} messages in ten seconds: wait a little")
    change.add(events_pb2.Event(message_sent=events_pb2.MessageSent(seat=seat, message=message)))


def set_messages(state: TableState, change: Change, messages_off: bool) -> None:
    if messages_off == state.settings.messages_off:
        return
    require_live(state)
    if not messages_off and state.message_switches >= MOST_SIDE_EVENTS:
        raise Refused("LIMIT_REACHED", "table messages have been switched too often, and now stay off")
    change.add(events_pb2.Event(messages_switched=events_pb2.MessagesSwitched(messages_off=messages_off)))


def set_autoplay(state: TableState, change: Change, seat: int, autoplay: bool) -> None:
    if autoplay == (state.seats[seat].strategy is not None):
        return
    require_live(state)
    if autoplay and not state.settings.autoplay:
        raise Refused("SWITCHED_OFF", "this match does not allow autoplay: play the seat yourself")
    if autoplay and state.seats[seat].side_events >= MOST_SIDE_EVENTS:
        raise Refused("LIMIT_REACHED", "this seat has switched autoplay too often: play it yourself")
    change.add(events_pb2.Event(autoplay_changed=events_pb2.AutoplayChanged(seat=seat, autoplay=autoplay)))


def set_away(state: TableState, change: Change, seat: int, away: bool) -> None:
    change.add(events_pb2.Event(presence_changed=events_pb2.PresenceChanged(seat=seat, away=away)))


def report_fault(state: TableState, change: Change, seat: int, detail: str) -> None:
    require_live(state)
    if state.seats[seat].side_events >= MOST_SIDE_EVENTS:
        return
    add_fault(change, seat, detail)
    # A bot that crashes on every start would otherwise hold its table for as long as its clocks run.
    keeps_crashing = state.summary.match.seats[seat].tally.crashes + 1 >= state.settings.clock.max_timeouts
    if keeps_crashing and state.seats[seat].strategy is None:
        apply_absence_policy(state, change, [seat])


def add_fault(change: Change, seat: int, detail: str) -> None:
    fault = events_pb2.FaultReported(seat=seat, detail=printable(detail[:LONGEST_FAULT]))
    change.add(events_pb2.Event(fault_reported=fault))


def apply_absence_policy(state: TableState, change: Change, seats: Sequence[int]) -> None:
    if state.settings.clock.absence_policy == match_pb2.ABSENCE_POLICY_FORFEIT:
        add_end(change, match_pb2.END_REASON_FORFEIT, seats)
        return
    for seat in seats:
        imposed = events_pb2.AutoplayChanged(seat=seat, autoplay=True, imposed=True)
        change.add(events_pb2.Event(autoplay_changed=imposed))


def add_end(change: Change, reason: match_pb2.EndReason.ValueType, forfeited: Sequence[int] = ()) -> None:
    teams = {team_of(seat) for seat in forfeited}
    winner = 1 - teams.pop() if len(teams) == 1 else None
    add_outcome(change, match_pb2.Outcome(reason=reason, winner=winner, forfeited_seats=forfeited))


def add_outcome(change: Change, outcome: match_pb2.Outcome) -> None:
    change.add(events_pb2.Event(match_ended=events_pb2.MatchEnded(outcome=outcome)), events.MatchEnded(None))


def require_live(state: TableState) -> None:
    if state.is_over:
        raise Refused("WRONG_STATE", f"the match is {status_name(state.status)}: nothing more can happen in it")


def _require_in_play(state: TableState) -> None:
    require_live(state)
    if not state.has_started:
        raise Refused("WRONG_STATE", "the match has not started: leave it instead")
