"""What each viewer may see. Everything that leaves the server about a match is built here, from allowed fields."""

from dataclasses import dataclass
from typing import Final

from guandan.engine.seats import SEATS
from guandan.internal.v1 import storage_pb2
from guandan.server.table.summary import leading_team
from guandan.v1 import cards_pb2, events_pb2, match_pb2

# Every field of these is public, so they are sent as they are stored.
PUBLIC_KINDS: Final = frozenset(
    {
        "played", "trick_ended", "went_out", "tribute_due", "anti_tribute", "tribute_paid", "cards_returned",
        "play_started", "match_ended", "match_created", "seat_taken", "match_paused", "match_resumed",
        "presence_changed", "autoplay_changed", "seat_left", "seat_opened", "seat_reserved", "seats_swapped",
        "host_changed", "rematch_accepted", "resignation_changed", "message_sent", "messages_switched",
    }
)  # fmt: skip
# Of the other kinds, the fields that anyone may see. A field added later stays hidden until it is named here.
_PUBLIC_FIELDS: Final = {
    "deal_started": {"number", "level", "level_team", "team_levels", "previous_order", "card_counts"},
    "deal_ended": {"order", "gain", "team_levels", "next_level", "next_level_team", "failures"},
    "card_chosen": {"seat"},
    "fault_reported": {"seat"},
}
_NO_CARDS: Final = cards_pb2.Cards()
_NO_HANDS: Final = [_NO_CARDS for _ in SEATS]


@dataclass(frozen=True)
class Viewer:
    seat: int | None = None
    is_admin: bool = False
    sees_all_cards: bool = False
    """For the replay of a match whose secret is revealed."""
    seated_since: int = 0
    """The viewer is a spectator of the events before this sequence number, when the seat was another's."""


ADMIN_VIEWER: Final = Viewer(is_admin=True)


def show_event(stored: bytes, viewer: Viewer) -> bytes:
    """An encoded event of a kind that is not public, as the viewer may see it.

    It hides the same cards as the engine's `seen_by`, as a test checks, without the cost of converting the event.
    """
    if viewer.is_admin:
        return stored
    event = events_pb2.Event.FromString(stored)
    kind = event.WhichOneof("body") or ""
    body, shown = getattr(event, kind), events_pb2.Event(sequence=event.sequence, time_ms=event.time_ms)
    own_seat = viewer.seat if event.sequence >= viewer.seated_since else None
    if event.HasField("decision"):
        shown.decision.CopyFrom(event.decision)
    if kind == "action_refused":
        if body.seat == own_seat:
            shown.action_refused.CopyFrom(body)
        return shown.SerializeToString()
    public, shown_body = _PUBLIC_FIELDS[kind], getattr(shown, kind)
    public_values = {field.name: value for field, value in body.ListFields() if field.name in public}
    shown_body.MergeFrom(type(body)(**public_values))
    if kind == "deal_started":
        for seat in SEATS:
            shown_body.hands.append(body.hands[seat] if viewer.sees_all_cards or seat == own_seat else _NO_CARDS)
    elif kind == "deal_ended":
        shown_body.leftovers.extend(body.leftovers if viewer.sees_all_cards or own_seat is not None else _NO_HANDS)
    elif kind == "card_chosen" and (viewer.sees_all_cards or body.seat == own_seat):
        shown_body.action.CopyFrom(body.action)
    elif kind == "fault_reported" and body.seat == own_seat:
        shown_body.detail = body.detail
    return shown.SerializeToString()


def is_sealed(header: storage_pb2.MatchHeader, viewer: Viewer, revealed: bool) -> bool:
    """A match has no spectators while a twin (another table with the same deals) is live, since plays reveal hands."""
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
        rematch_of=summary.rematch_of,
        sealed=is_sealed(header, viewer, revealed),
    )
    if shown.sealed:
        return shown
    is_over = summary.HasField("outcome")
    shown.deals.extend(summary.deals)
    for shown_seat, seat in zip(shown.seats, summary.seats, strict=True):
        shown_seat.away, shown_seat.autoplay, shown_seat.bank_ms = seat.away, seat.autoplay, seat.bank_ms
        shown_seat.is_open, shown_seat.is_host = seat.is_open, seat.is_host
        shown_seat.is_awaited, shown_seat.offers_to_resign = seat.is_awaited, seat.offers_to_resign
        if seat.HasField("next_player"):
            shown_seat.next_player.CopyFrom(seat.next_player)
        if seat.HasField("next_seat"):
            shown_seat.next_seat = seat.next_seat
        if is_over:
            shown_seat.tally.CopyFrom(seat.tally)
    if is_over:
        shown.outcome.CopyFrom(summary.outcome)
        shown.end_time.CopyFrom(summary.end_time)
        # A match that was stored in format 1 does not name the leading team.
        if summary.outcome.reason == match_pb2.END_REASON_DEALS_PLAYED and summary.deals:
            shown.outcome.MergeFrom(match_pb2.Outcome(leading_team=leading_team(summary.deals[-1].team_levels)))
    return shown
