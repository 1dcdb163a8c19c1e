"""What a match's events say beyond the current deal: who sits where, who has missed turns, and the results."""

from dataclasses import dataclass
from typing import Final

from guandan.engine.events import DealEnded, DealStarted
from guandan.engine.seats import SEATS
from guandan.v1 import events_pb2, match_pb2
from guandan.wire import event_from_wire

# Why the server made a move, in the words of a match log.
REASON_BY_SOURCE: Final = {
    events_pb2.ACTION_SOURCE_AUTOPLAY: "autoplay",
    events_pb2.ACTION_SOURCE_TIMEOUT: "timeout",
    events_pb2.ACTION_SOURCE_TOO_MANY_TRIES: "too_many_tries",
    events_pb2.ACTION_SOURCE_FAULT: "fault",
}


@dataclass
class PlayerRecord:
    name: str = ""
    autoplay: bool = False
    imposed_for: str = ""
    """Why the server imposed autoplay, while it is on."""
    missed_turns: int = 0
    """Those that count towards `Clock.max_timeouts`."""
    last_lapse: tuple[str, int] = ("", 0)
    """The reason and the time of the player's latest missed turn, crash or departure."""

    def lapse_at(self, time_ms: int) -> str:
        """What made the absence policy apply at this time. A cause and its effect are logged with the same time."""
        reason, lapse_time_ms = self.last_lapse
        return reason if reason and lapse_time_ms == time_ms else "absent"


class MatchRecord:
    def __init__(self) -> None:
        self.settings = match_pb2.MatchSettings()
        self.players = [PlayerRecord() for _ in SEATS]
        self.results: list[tuple[DealStarted, DealEnded]] = []
        self.outcome: match_pb2.Outcome | None = None
        self.forfeit_reasons: dict[int, str] = {}
        self._deal_start: DealStarted | None = None

    @property
    def has_started(self) -> bool:
        return self._deal_start is not None

    def add(self, event: events_pb2.Event) -> None:
        players = self.players
        match event.WhichOneof("body"):
            case "played" | "card_chosen" if (reason := server_reason(event)) not in ("", "autoplay"):
                player = players[mover_of(event)]
                player.missed_turns, player.last_lapse = player.missed_turns + 1, (reason, event.time_ms)
            case "deal_started" | "deal_ended":
                happened = event_from_wire(event)
                if isinstance(happened, DealStarted):
                    self._deal_start = happened
                elif isinstance(happened, DealEnded) and self._deal_start:
                    self.results.append((self._deal_start, happened))
            case "match_created":
                self.settings = event.match_created.settings
            case "seat_taken":
                players[event.seat_taken.seat] = PlayerRecord(event.seat_taken.player.name)
            case "seat_left":
                players[event.seat_left.seat].last_lapse = ("left", event.time_ms)
            case "seats_swapped" if not event.seats_swapped.from_next_deal:
                first, second = event.seats_swapped.first, event.seats_swapped.second
                players[first], players[second] = players[second], players[first]
            case "fault_reported":
                players[event.fault_reported.seat].last_lapse = ("fault", event.time_ms)
            case "autoplay_changed":
                changed, player = event.autoplay_changed, players[event.autoplay_changed.seat]
                if player.imposed_for:
                    player.missed_turns = 0
                player.autoplay = changed.autoplay
                player.imposed_for = player.lapse_at(event.time_ms) if changed.imposed else ""
            case "match_ended":
                self.outcome = event.match_ended.outcome
                for seat in self.outcome.forfeited_seats:
                    self.forfeit_reasons.setdefault(seat, players[seat].lapse_at(event.time_ms))


def server_reason(event: events_pb2.Event) -> str:
    """Why the server made the event's move, or "" if the player chose it."""
    return REASON_BY_SOURCE.get(event.decision.source, "")


def mover_of(event: events_pb2.Event) -> int:
    return event.played.seat if event.HasField("played") else event.card_chosen.seat
