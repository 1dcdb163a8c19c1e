"""The messages that every move needs, written straight to bytes.

Compiled, a move's event and the next turn take 3 µs this way, and 60 µs as protobuf messages, which is more than all
the rest of the move. The field numbers are the contract's, and tests/performance/test_encoding.py ties them to its
descriptors. Every field here has a number up to 15, and no value is negative.
"""

from typing import Final

from librt.strings import BytesWriter

from guandan.engine.actions import Action
from guandan.engine.events import Event, Played, TrickEnded
from guandan.engine.view import View

_SIZED: Final = 2
_MORE: Final = 0x80


def encode_trick_event(
    sequence: int, time_ms: int, turn: int, think_ms: int, source: int, happened: Event
) -> bytes | None:
    """An `Event` for a play, a pass or the end of a trick, with a `Decision` if `turn` is set. None for other kinds."""
    event, body = BytesWriter(), BytesWriter()
    _number(event, 1, sequence)
    _number(event, 2, time_ms)
    if turn:
        decision = BytesWriter()
        _number(decision, 1, turn)
        _number(decision, 2, think_ms)
        _number(decision, 3, source)
        _sized(event, 3, decision.getvalue())
    if isinstance(happened, Played):
        _number(body, 1, happened.seat)
        _action(body, 2, happened.action)
        _number(body, 3, happened.cards_left)
        _optional(body, 4, happened.next_seat)
        _number(body, 5, happened.announced)
        _number(body, 6, happened.missed_report)
        _sized(event, 4, body.getvalue())
    elif isinstance(happened, TrickEnded):
        _number(body, 1, happened.winner)
        _number(body, 2, happened.leader)
        _sized(event, 5, body.getvalue())
    else:
        return None
    return event.getvalue()


def encode_entry(events: list[bytes], legal_index: int | None) -> bytes:
    """A `LogEntry`."""
    entry = BytesWriter()
    for event in events:
        _sized(entry, 1, event)
    _optional(entry, 2, legal_index)
    return entry.getvalue()


def encode_update(match_id: str, seat: int, events: list[bytes]) -> bytes:
    """A `PlayResponse` with one update. `events` are encoded, and already fit for the seat to see."""
    update = BytesWriter()
    _sized(update, 1, match_id.encode())
    _number(update, 2, seat)
    for event in events:
        _sized(update, 3, event)
    return _as_field(3, update)


def encode_turn(
    match_id: str, number: int, view: View, events: list[bytes], legal_actions: list[Action], left_ms: int | None
) -> bytes:
    """A `PlayResponse` with one turn. `events` are as for an update."""
    turn = BytesWriter()
    _sized(turn, 1, match_id.encode())
    _number(turn, 2, view.seat)
    _number(turn, 3, number)
    _sized(turn, 4, _encode_view(view))
    for event in events:
        _sized(turn, 5, event)
    for action in legal_actions:
        _action(turn, 6, action)
    _optional(turn, 7, left_ms)
    return _as_field(4, turn)


def _encode_view(view: View) -> bytes:
    message = BytesWriter()
    _present(message, 1, view.seat)
    _small_numbers(message, 2, view.hand)
    _number(message, 3, view.deal_number)
    _number(message, 4, view.level)
    _optional(message, 5, view.level_team)
    _small_numbers(message, 6, view.team_levels)
    _number(message, 7, view.phase)
    _small_numbers(message, 8, view.seats_to_act)
    _small_numbers(message, 9, view.card_counts)
    if view.to_beat is not None:
        _action(message, 10, view.to_beat)
    _optional(message, 11, view.winning_seat)
    _small_numbers(message, 12, view.barred)
    _small_numbers(message, 13, view.order)
    return message.getvalue()


def _action(out: BytesWriter, field: int, action: Action) -> None:
    rank, cards, report = action.rank, action.cards, action.report
    _begin(out, field, 2 + (0 if rank is None else 2) + (2 + len(cards) if cards else 0) + (2 if report else 0))
    _present(out, 1, action.kind)
    if rank is not None:
        _present(out, 2, rank)
    _small_numbers(out, 3, cards)
    _number(out, 4, report)


def _number(out: BytesWriter, field: int, value: int) -> None:
    if value:
        _present(out, field, value)


def _optional(out: BytesWriter, field: int, value: int | None) -> None:
    if value is not None:
        _present(out, field, value)


def _present(out: BytesWriter, field: int, value: int) -> None:
    out.append(field << 3)
    _varint(out, value)


def _small_numbers(out: BytesWriter, field: int, values: tuple[int, ...]) -> None:
    """Each is below 128, as cards, ranks, seats and card counts are."""
    if values:
        _begin(out, field, len(values))
        for value in values:
            out.append(value)


def _as_field(field: int, message: BytesWriter) -> bytes:
    outer = BytesWriter()
    _sized(outer, field, message.getvalue())
    return outer.getvalue()


def _sized(out: BytesWriter, field: int, content: bytes) -> None:
    _begin(out, field, len(content))
    out.write(content)


def _begin(out: BytesWriter, field: int, size: int) -> None:
    out.append(field << 3 | _SIZED)
    _varint(out, size)


def _varint(out: BytesWriter, value: int) -> None:
    while value >= _MORE:
        out.append(value & 0x7F | _MORE)
        value >>= 7
    out.append(value)
