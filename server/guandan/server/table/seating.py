"""What joining, leaving and changing seats add to the log, in the manner of `lifecycle`.

During play a player leaves at once, but arrives only between two deals. The server cannot tell whether a newcomer has
held another seat under another token, so this is the only way to keep everyone from seeing two hands of one deal.
"""

from typing import Final

from guandan.engine.seats import SEATS
from guandan.server.errors import Refused
from guandan.server.table import lifecycle
from guandan.server.table.change import Change
from guandan.server.table.setup import complete_player
from guandan.server.table.state import TableState
from guandan.server.table.summary import next_seats
from guandan.v1 import events_pb2, match_pb2

_STAND_IN: Final = complete_player(match_pb2.Player(kind=match_pb2.PLAYER_KIND_BUILT_IN_BOT))


def join(state: TableState, change: Change, wanted: int | None, player: match_pb2.Player, player_id: str) -> None:
    free = [seat for seat in SEATS if _is_free(state, seat) and wanted in (None, seat)]
    if not free:
        raise Refused(
            "SEAT_TAKEN",
            "the table is full: watch it instead" if wanted is None else f"seat {wanted} is taken: choose another",
        )
    _require_room_for_change(state)
    change.player_id = player_id
    if not state.has_started:
        change.add(events_pb2.Event(seat_taken=events_pb2.SeatTaken(seat=free[0], player=player)))
    elif player.kind == match_pb2.PLAYER_KIND_PERSON:
        change.add(events_pb2.Event(seat_reserved=events_pb2.SeatReserved(seat=free[0], player=player)))
    else:
        raise Refused("WRONG_STATE", "only a person can join a match in play: the host can call SeatBot")


def leave(state: TableState, change: Change, seat: int) -> None:
    """For the seat's player, or for whoever has reserved it. The limit on seat changes never keeps anyone seated."""
    if state.seats[seat].next_holder is not None:
        _cancel_reservation(change, seat)
        return
    _remove_player(state, change, seat, was_removed=False)
    if state.has_started and state.settings.clock.absence_policy == match_pb2.ABSENCE_POLICY_FORFEIT:
        lifecycle.add_end(change, match_pb2.END_REASON_FORFEIT, [seat])
    elif state.has_started:
        _seat_stand_in(change, seat)


def move(state: TableState, change: Change, seat: int, to_seat: int) -> None:
    # Whoever is to sit there in the next deal gives way, which is not always whoever sits there now.
    other = next_seats(state.summary.match).index(to_seat)
    if other != seat:
        if not _is_free(state, other):
            raise Refused("SEAT_TAKEN", f"seat {to_seat} is taken: choose another, or ask the host to swap")
        swap(state, change, seat, other)


def swap(state: TableState, change: Change, first: int, second: int) -> None:
    if first == second:
        raise Refused("INVALID_REQUEST", "a seat cannot swap with itself: name two different seats")
    _require_room_for_change(state)
    swapped = events_pb2.SeatsSwapped(first=first, second=second, from_next_deal=state.has_started)
    change.add(events_pb2.Event(seats_swapped=swapped))


def open_seat(state: TableState, change: Change, seat: int) -> None:
    """It is logged even if the seat is free already, since only a logged request is recognised when it is retried."""
    _require_room_for_change(state)
    if state.seats[seat].next_holder is not None:
        _cancel_reservation(change, seat)
    elif not state.has_started and state.seats[seat].player is not None:
        _remove_player(state, change, seat, was_removed=True)
    elif state.seats[seat].holder is not None:
        _remove_player(state, change, seat, was_removed=True)
        _seat_stand_in(change, seat)
    else:
        change.add(events_pb2.Event(seat_opened=events_pb2.SeatOpened(seat=seat)))


def seat_bot(state: TableState, change: Change, seat: int, bot: match_pb2.Player) -> None:
    _require_room_for_change(state)
    if state.seats[seat].next_holder is not None:
        _cancel_reservation(change, seat)
    elif state.seats[seat].holder is not None:
        _remove_player(state, change, seat, was_removed=True)
    change.add(events_pb2.Event(seat_taken=events_pb2.SeatTaken(seat=seat, player=bot)))


def hand_over_host(state: TableState, change: Change, seat: int) -> None:
    """It is logged even if that person is the host already, for the same reason as in `open_seat`."""
    _require_room_for_change(state)
    if not _is_person(state, seat):
        raise Refused("WRONG_STATE", f"no person sits in seat {seat}: choose a person's seat")
    change.add(events_pb2.Event(host_changed=events_pb2.HostChanged(seat=seat)))


def accept_rematch(state: TableState, change: Change, holder: str) -> None:
    for seat in state.seats_of(holder):
        if not state.is_over and state.summary.match.seats[seat].is_awaited:
            change.add(events_pb2.Event(rematch_accepted=events_pb2.RematchAccepted(seat=seat)))


def add_waiting_changes(state: TableState, change: Change) -> None:
    """Between two deals: seat those who have reserved a seat, and move those who are to move."""
    match = state.summary.match
    for seat in SEATS:
        if match.seats[seat].HasField("next_player"):
            taken = events_pb2.SeatTaken(seat=seat, player=match.seats[seat].next_player)
            change.add(events_pb2.Event(seat_taken=taken))
    goals = next_seats(match)
    for seat in SEATS:
        while (goal := goals[seat]) != seat:
            change.add(events_pb2.Event(seats_swapped=events_pb2.SeatsSwapped(first=seat, second=goal)))
            goals[seat], goals[goal] = goals[goal], goals[seat]


def _is_free(state: TableState, seat: int) -> bool:
    shown = state.summary.match.seats[seat]
    return not shown.HasField("player") or (shown.is_open and not shown.HasField("next_player"))


def _is_person(state: TableState, seat: int) -> bool:
    return state.summary.match.seats[seat].player.kind == match_pb2.PLAYER_KIND_PERSON


def _require_room_for_change(state: TableState) -> None:
    lifecycle.require_live(state)
    if state.seat_changes >= lifecycle.MOST_SIDE_EVENTS:
        raise Refused("LIMIT_REACHED", "the seats of this match have changed too often: play on, or open another table")


def _remove_player(state: TableState, change: Change, seat: int, *, was_removed: bool) -> None:
    left = events_pb2.SeatLeft(seat=seat, player=state.seats[seat].player, was_removed=was_removed)
    if state.host_seat == seat:
        in_turn = [(seat + step) % len(SEATS) for step in range(1, len(SEATS))]
        successor = next((other for other in in_turn if _is_person(state, other)), None)
        change.add(events_pb2.Event(host_changed=events_pb2.HostChanged(seat=successor)))
    change.add(events_pb2.Event(seat_left=left))


def _seat_stand_in(change: Change, seat: int) -> None:
    change.add(events_pb2.Event(seat_taken=events_pb2.SeatTaken(seat=seat, player=_STAND_IN)))
    change.add(events_pb2.Event(seat_opened=events_pb2.SeatOpened(seat=seat)))


def _cancel_reservation(change: Change, seat: int) -> None:
    change.add(events_pb2.Event(seat_reserved=events_pb2.SeatReserved(seat=seat)))
