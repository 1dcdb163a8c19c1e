"""What an answer, a timeout or a built-in bot's choice adds to the log. Nothing here changes the match."""

from typing import Final, TypeAlias

from guandan.engine import Action, Choice, Event, IllegalAction, Malformed, View, events
from guandan.server.errors import Refused
from guandan.server.table import lifecycle, seating
from guandan.server.table.change import BY_AUTOPLAY, BY_PLAYER, NO_INDEX, Change, MoveRecord
from guandan.server.table.setup import MOST_DEALS
from guandan.server.table.state import PLAYING, TableState
from guandan.server.table.summary import leading_team, next_seats
from guandan.server.table.visibility import ADMIN_VIEWER
from guandan.v1 import cards_pb2, events_pb2, match_pb2
from guandan.wire import choice_from_wire

# A whole hand and the tribute on top. Judging costs the square of the length, so longer lists stop here.
_MOST_CARDS: Final = 28

Reply: TypeAlias = "int | cards_pb2.Action | str | None"
"""What a player sends: an index into the legal list, an action, the text of a fault, or None if it set nothing."""


def answer(state: TableState, change: Change, seat: int, turn: int, reply: Reply, think_ms: int) -> None:
    open_turn = state.seats[seat].turn
    if 0 < turn < open_turn:
        if turn < state.seats[seat].first_turn or not _repeats_first_answer(state, seat, turn, reply):
            raise Refused("STALE_TURN", f"turn {turn} is over: answer the current turn")
        return
    require_turn(state, seat)
    if turn != open_turn:
        raise Refused("OUT_OF_TURN", f"the open turn is {open_turn}, not {turn}: name that one")
    if isinstance(reply, str):
        lifecycle.add_fault(change, seat, reply)
        force_move(state, change, seat, think_ms, events_pb2.ACTION_SOURCE_FAULT)
        return
    try:
        if isinstance(reply, int):
            index, happened = reply, state.decide(seat, _listed_action(state.view(seat), reply))
        else:
            action = reply or cards_pb2.Action()
            index, happened = NO_INDEX, state.decide(seat, read_choice(action), action.report)
    except IllegalAction as error:
        _refuse(state, change, seat, think_ms, Refused.illegal(error))
    else:
        _add_move(state, change, happened, MoveRecord(seat, turn, think_ms, BY_PLAYER, index))


def answer_in_former_seat(state: TableState, holder: str, seat: int | None, turn: int, reply: Reply) -> int | None:
    """The sequence number of the action that this answer repeats, if its player has since moved or left."""
    for former in state.former_seats:
        is_own = former.holder == holder and seat in (None, former.seat) and turn in former.turns
        if is_own and _repeats_first_answer(state, former.seat, turn, reply):
            return state.seats[former.seat].answer_sequences[turn - 1]
    return None


def add_built_in_move(state: TableState, change: Change, seat: int, turn: int, action: Action | None) -> None:
    """The choice of a built-in bot or of autoplay, which is None if the bot failed. One that is late is dropped."""
    seat_state = state.seats[seat]
    if state.status != PLAYING or seat_state.strategy is None or seat_state.turn != turn:
        return
    source = BY_PLAYER if seat_state.holder is None else BY_AUTOPLAY
    if action is None:
        action, source = state.view(seat).weakest_action, events_pb2.ACTION_SOURCE_FAULT
    _add_move(state, change, state.decide(seat, action), MoveRecord(seat, turn, 0, source))


def force_move(state: TableState, change: Change, seat: int, think_ms: int, source: int) -> None:
    """Make the seat's weakest move, and apply the absence policy if that was one too many."""
    seat_state = state.seats[seat]
    happened = state.decide(seat, state.view(seat).weakest_action)
    is_absent = seat_state.forced_moves + 1 >= state.settings.clock.max_timeouts
    forfeits = is_absent and state.settings.clock.absence_policy == match_pb2.ABSENCE_POLICY_FORFEIT
    _add_move(state, change, happened, MoveRecord(seat, seat_state.turn, think_ms, source), keep_seats=forfeits)
    if is_absent and not change.ends_match:
        if not forfeits and any(isinstance(event, events.DealStarted) for event in happened):
            seat = next_seats(state.summary.match)[seat]
        lifecycle.apply_absence_policy(state, change, [seat])


def require_turn(state: TableState, seat: int) -> None:
    lifecycle.require_status(state, PLAYING)
    if seat not in state.seats_to_act:
        raise Refused("OUT_OF_TURN", f"it is not seat {seat}'s turn: wait to be asked")


def read_choice(action: cards_pb2.Action) -> Choice:
    if len(action.cards) > _MOST_CARDS:
        raise Malformed(f"{len(action.cards)} cards are more than a hand holds: choose fewer")
    return choice_from_wire(action)


def _listed_action(view: View, index: int) -> Action:
    legal = view.legal_actions
    if not 0 <= index < len(legal):
        raise Malformed(f"legal_index must be from 0 to {len(legal) - 1}, not {index}")
    return legal[index]


def _repeats_first_answer(state: TableState, seat: int, turn: int, again: Reply) -> bool:
    seat_state = state.seats[seat]
    first = state.log.event(seat_state.answer_sequences[turn - 1], ADMIN_VIEWER)
    if isinstance(again, str):
        return first.decision.source == events_pb2.ACTION_SOURCE_FAULT
    if again is None or first.decision.source != BY_PLAYER:
        return False
    if isinstance(again, int):
        return again >= 0 and again == seat_state.answer_indexes[turn - 1]
    made = first.played.action if first.HasField("played") else first.card_chosen.action
    declared_alike = again.kind == made.kind or (not again.kind and bool(again.cards))
    same_cards = len(again.cards) == len(made.cards) and sorted(again.cards) == sorted(made.cards)
    return declared_alike and again.rank in (0, made.rank) and same_cards


def _refuse(state: TableState, change: Change, seat: int, think_ms: int, refusal: Refused) -> None:
    refused = events_pb2.ActionRefused(seat=seat, turn=state.seats[seat].turn, refusal=refusal.to_wire())
    change.add(events_pb2.Event(action_refused=refused))
    change.refusal = refusal
    was_last_try = state.seats[seat].refused_tries + 1 >= state.settings.clock.max_tries
    if was_last_try or state.summary.match.seats[seat].tally.illegal >= lifecycle.MOST_SIDE_EVENTS:
        force_move(state, change, seat, think_ms, events_pb2.ACTION_SOURCE_TOO_MANY_TRIES)


def _add_move(
    state: TableState, change: Change, happened: list[Event], move: MoveRecord, keep_seats: bool = False
) -> None:
    for index in range(1, len(happened)):
        ended = happened[index]
        if isinstance(ended, events.DealEnded):
            change.add_game_events(happened[: index + 1], move)
            reason = _reason_to_end(state, happened[index + 1], change.time_ms)
            if reason == match_pb2.END_REASON_EXPIRED:
                lifecycle.add_end(change, reason)
            elif reason is not None:
                outcome = match_pb2.Outcome(reason=reason, leading_team=leading_team(ended.team_levels))
                lifecycle.add_outcome(change, outcome)
            else:
                if isinstance(happened[index + 1], events.DealStarted) and not keep_seats:
                    seating.add_waiting_changes(state, change)
                change.add_game_events(happened[index + 1 :])
            return
    change.add_game_events(happened, move)


def _reason_to_end(state: TableState, after_deal: Event, time_ms: int) -> match_pb2.EndReason.ValueType | None:
    """Why the match ends with this deal, although no team has passed A."""
    if isinstance(after_deal, events.MatchEnded):
        return match_pb2.END_REASON_DEALS_PLAYED if after_deal.winner is None else None
    if state.time_left_ms(time_ms) == 0:
        return match_pb2.END_REASON_TIME_UP
    # Players who agree to draw every deal could otherwise go on for ever.
    is_too_long = isinstance(after_deal, events.DealStarted) and after_deal.number > MOST_DEALS
    return match_pb2.END_REASON_EXPIRED if is_too_long else None
