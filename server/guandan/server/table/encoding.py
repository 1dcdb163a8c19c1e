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

_LENGTH_DELIMITED: Final = 2
_VARINT_CONTINUES: Final = 0x80


def encode_trick_event(
    sequence: int, time_ms: int, turn: int, think_ms: int, source: int, happened: Event
) -> bytes | None:
    """An `Event` for a play, a pass or the end of a trick, with a `Decision` if `turn` is set. None for other kinds."""
    event, body = BytesWriter(), BytesWriter()
    _write_nonzero(event, 1, sequence)
    _write_nonzero(event, 2, time_ms)
    if turn:
        decision = BytesWriter()
        _write_nonzero(decision, 1, turn)
        _write_nonzero(decision, 2, think_ms)
        _write_nonzero(decision, 3, source)
        _write_bytes(event, 3, decision.getvalue())
    if isinstance(happened, Played):
        _write_nonzero(body, 1, happened.seat)
        _write_action(body, 2, happened.action)
        _write_nonzero(body, 3, happened.cards_left)
        _write_optional(body, 4, happened.next_seat)
        _write_nonzero(body, 5, happened.announced)
        _write_nonzero(body, 6, happened.missed_report)
        _write_bytes(event, 4, body.getvalue())
    elif isinstance(happened, TrickEnded):
        _write_nonzero(body, 1, happened.winner)
        _write_nonzero(body, 2, happened.leader)
        _write_bytes(event, 5, body.getvalue())
    else:
        return None
    return event.getvalue()


def encode_entry(events: list[bytes], legal_index: int | None) -> bytes:
    """A `LogEntry`."""
    entry = BytesWriter()
    for event in events:
        _write_bytes(entry, 1, event)
    _write_optional(entry, 2, legal_index)
    return entry.getvalue()


def encode_update(match_id: str, seat: int, events: list[bytes]) -> bytes:
    """A `PlayResponse` with one update. `events` are encoded, and already fit for the seat to see."""
    update = BytesWriter()
    _write_bytes(update, 1, match_id.encode())
    _write_nonzero(update, 2, seat)
    for event in events:
        _write_bytes(update, 3, event)
    return _as_field(3, update)


def encode_turn(
    match_id: str, number: int, view: View, events: list[bytes], legal_actions: list[Action], left_ms: int | None
) -> bytes:
    """A `PlayResponse` with one turn. `events` are as for an update."""
    turn = BytesWriter()
    _write_bytes(turn, 1, match_id.encode())
    _write_nonzero(turn, 2, view.seat)
    _write_nonzero(turn, 3, number)
    _write_bytes(turn, 4, _encode_view(view))
    for event in events:
        _write_bytes(turn, 5, event)
    for action in legal_actions:
        _write_action(turn, 6, action)
    _write_optional(turn, 7, left_ms)
    return _as_field(4, turn)


def _encode_view(view: View) -> bytes:
    message = BytesWriter()
    _write_int(message, 1, view.seat)
    _write_small_ints(message, 2, view.hand)
    _write_nonzero(message, 3, view.deal_number)
    _write_nonzero(message, 4, view.level)
    _write_optional(message, 5, view.level_team)
    _write_small_ints(message, 6, view.team_levels)
    _write_nonzero(message, 7, view.phase)
    _write_small_ints(message, 8, view.seats_to_act)
    _write_small_ints(message, 9, view.card_counts)
    if view.to_beat is not None:
        _write_action(message, 10, view.to_beat)
    _write_optional(message, 11, view.winning_seat)
    _write_small_ints(message, 12, view.barred)
    _write_small_ints(message, 13, view.order)
    # Without `three_failures_reset` these have no limit, so one may need more than a byte.
    failures = BytesWriter()
    _write_varint(failures, view.failures[0])
    _write_varint(failures, view.failures[1])
    _write_bytes(message, 14, failures.getvalue())
    return message.getvalue()


def _write_action(out: BytesWriter, field: int, action: Action) -> None:
    rank, cards, report = action.rank, action.cards, action.report
    _write_header(out, field, 2 + (0 if rank is None else 2) + (2 + len(cards) if cards else 0) + (2 if report else 0))
    _write_int(out, 1, action.kind)
    if rank is not None:
        _write_int(out, 2, rank)
    _write_small_ints(out, 3, cards)
    _write_nonzero(out, 4, report)


def _write_nonzero(out: BytesWriter, field: int, value: int) -> None:
    if value:
        _write_int(out, field, value)


def _write_optional(out: BytesWriter, field: int, value: int | None) -> None:
    if value is not None:
        _write_int(out, field, value)


def _write_int(out: BytesWriter, field: int, value: int) -> None:
    out.append(field << 3)
    _write_varint(out, value)


def _write_small_ints(out: BytesWriter, field: int, values: tuple[int, ...]) -> None:
    """Each is below 128, as cards, ranks, seats and card counts are."""
    if values:
        _write_header(out, field, len(values))
        for value in values:
            out.append(value)


def _as_field(field: int, message: BytesWriter) -> bytes:
    outer = BytesWriter()
    _write_bytes(outer, field, message.getvalue())
    return outer.getvalue()


def _write_bytes(out: BytesWriter, field: int, content: bytes) -> None:
    _write_header(out, field, len(content))
    out.write(content)


def _write_header(out: BytesWriter, field: int, size: int) -> None:
    out.append(field << 3 | _LENGTH_DELIMITED)
    _write_varint(out, size)


def _write_varint(out: BytesWriter, value: int) -> None:
    while value >= _VARINT_CONTINUES:
        out.append(value & 0x7F | _VARINT_CONTINUES)
        value >>= 7
    out.append(value)
