"""What each viewer may see. Everything that leaves the server about a match is built here, from allowed fields."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Final

from guandan import wire
from guandan.engine import Event, seen_by
from guandan.internal.v1 import storage_pb2
from guandan.v1 import events_pb2, match_pb2

# Every field of these is public, so they are sent as they are stored.
PUBLIC_KINDS: Final = frozenset(
    {
        "played", "trick_ended", "went_out", "tribute_due", "anti_tribute", "tribute_paid", "cards_returned",
        "play_started", "match_ended", "match_created", "seat_taken", "match_paused", "match_resumed",
        "presence_changed", "autoplay_changed",
    }
)  # fmt: skip


@dataclass(frozen=True)
class Viewer:
    seat: int | None = None
    is_admin: bool = False
    sees_all_cards: bool = False
    """For the replay of a match whose secret is revealed."""


ADMIN_VIEWER: Final = Viewer(is_admin=True)


def show_event(stored: bytes, viewer: Viewer) -> bytes:
    """An encoded event of a kind that is not public, as the viewer may see it."""
    if viewer.is_admin:
        return stored
    event, shown = events_pb2.Event.FromString(stored), events_pb2.Event()
    kind = event.WhichOneof("body")
    if (game_event := _decode(stored)) is not None:
        shown.MergeFromString(_encode(game_event if viewer.sees_all_cards else seen_by(game_event, viewer.seat)))
    elif kind == "action_refused" and event.action_refused.seat == viewer.seat:
        shown.action_refused.CopyFrom(event.action_refused)
    elif kind == "fault_reported":
        fault = event.fault_reported
        detail = fault.detail if fault.seat == viewer.seat else ""
        shown.fault_reported.CopyFrom(events_pb2.FaultReported(seat=fault.seat, detail=detail))
    if event.HasField("decision"):
        shown.decision.CopyFrom(event.decision)
    shown.sequence, shown.time_ms = event.sequence, event.time_ms
    return shown.SerializeToString()


# Cached because four seats read each event within moments of one another.
@lru_cache(maxsize=1024)
def _decode(stored: bytes) -> Event | None:
    return wire.event_from_wire(events_pb2.Event.FromString(stored))


@lru_cache(maxsize=1024)
def _encode(seen: Event) -> bytes:
    return wire.event_to_wire(seen).SerializeToString()


def is_sealed(header: storage_pb2.MatchHeader, viewer: Viewer, revealed: bool) -> bool:
    """A match has no spectators while a twin may still play its deals, since the plays reveal the hands."""
    return bool(header.twins) and not revealed and viewer.seat is None and not viewer.is_admin


def show_match(
    summary: match_pb2.Match, header: storage_pb2.MatchHeader, viewer: Viewer, revealed: bool
) -> match_pb2.Match:
    """`revealed` means that the match and its twins are all over."""
    shown = match_pb2.Match(
        id=summary.id,
        state=summary.state,
        settings=summary.settings,
        seats=[match_pb2.Seat(player=seat.player if seat.HasField("player") else None) for seat in summary.seats],
        secret_hash=summary.secret_hash,
        secret=header.secret.hex() if revealed else "",
        prearranged=summary.prearranged,
        create_time=summary.create_time,
        tournament_id=summary.tournament_id,
        sealed=is_sealed(header, viewer, revealed),
    )
    if shown.sealed:
        return shown
    is_over = summary.HasField("outcome")
    shown.deals.extend(summary.deals)
    for shown_seat, seat in zip(shown.seats, summary.seats, strict=True):
        shown_seat.away, shown_seat.autoplay, shown_seat.bank_ms = seat.away, seat.autoplay, seat.bank_ms
        if is_over:
            shown_seat.tally.CopyFrom(seat.tally)
    if is_over:
        shown.outcome.CopyFrom(summary.outcome)
        shown.end_time.CopyFrom(summary.end_time)
    return shown
