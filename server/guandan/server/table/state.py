"""A match as its committed events leave it. `record` is the only way to change it, in play and on loading."""

from __future__ import annotations

from array import array
from dataclasses import dataclass, field
from typing import Final

from guandan.engine import Event, Match, View
from guandan.engine.match import decide_with_view
from guandan.engine.notation import Move
from guandan.engine.seats import SEATS
from guandan.internal.v1 import storage_pb2
from guandan.server.access.callers import account_grant, player_grant
from guandan.server.table.change import BY_AUTOPLAY, BY_PLAYER, Change, MoveRecord
from guandan.server.table.event_log import EventLog
from guandan.server.table.summary import Summary
from guandan.v1 import events_pb2, match_pb2
from guandan.wire import position_from_wire, rules_from_wire

PLAYING: Final[int] = match_pb2.MATCH_STATE_PLAYING


@dataclass(slots=True)
class SeatState:
    player: match_pb2.Player | None = None
    player_id: str = ""
    """The name by which this match's own tokens know the player."""
    holder: str | None = None
    """The `Grant.holder` of the tokens that play it, such as "account//alice". None if open or a built-in bot's."""
    strategy: str | None = None
    """The built-in bot that plays it, as its player or by autoplay."""
    autoplay_imposed: bool = False
    turn: int = 1
    """The number of its open or next turn."""
    refused_tries: int = 0
    """In the open turn."""
    forced_moves: int = 0
    """Weakest moves made for it since it last came back from autoplay."""
    side_events: int = 0
    """Drops, returns, crashes and autoplay switches. They are capped, or a seat could grow the log without end."""
    answer_sequences: array[int] = field(default_factory=lambda: array("i"))
    """For each past turn, the sequence number of its action."""
    answer_indexes: array[int] = field(default_factory=lambda: array("i"))
    """For each past turn, its `MoveRecord.legal_index`."""

    def record_move(self, move: MoveRecord) -> None:
        self.answer_sequences.append(move.sequence)
        self.answer_indexes.append(move.legal_index)
        self.turn += 1
        self.refused_tries = 0
        if move.source != BY_PLAYER and move.source != BY_AUTOPLAY:
            self.forced_moves += 1


class TableState:
    game: Match
    settings: match_pb2.MatchSettings

    def __init__(self, match_id: str, header: storage_pb2.MatchHeader) -> None:
        self.id = match_id
        self.header = header
        self.log = EventLog()
        self.summary = Summary(match_pb2.Match(id=match_id, tournament_id=header.tournament_id))
        self.seats = [SeatState() for _ in SEATS]
        self.seat_by_join_id: dict[str, int] = {}
        self.seats_to_act: tuple[int, ...] = ()
        self.pauses = 0
        self.status: int = match_pb2.MATCH_STATE_UNSPECIFIED
        self.has_started = False
        self.is_over = False
        self.sequence_before_deal = 0
        """A reader that starts after this sequence number gets the whole current deal."""
        self.last_end_sequence = 0
        """The sequence number of the latest end of a deal or of the match."""
        self._views: list[View | None] = [None, None, None, None]

    def view(self, seat: int) -> View:
        """Kept until the game moves on, so that a turn's legal actions are listed once."""
        view = self._views[seat]
        if view is None:
            view = self._views[seat] = self.game.view(seat)
        return view

    def decide(self, seat: int, choice: Move, report: int | None = None) -> list[Event]:
        """What the choice would cause, or else an `IllegalAction`."""
        return decide_with_view(self.game, self.view(seat), choice, report)

    def seats_of(self, holder: str) -> list[int]:
        return [seat for seat in SEATS if self.seats[seat].holder == holder]

    def record(self, change: Change) -> None:
        """Take the events as having happened, without judging them."""
        self.log.append(change)
        self.summary.record(change)
        if change.move is not None:
            self.seats[change.move.seat].record_move(change.move)
        for message in change.messages:
            self._record_message(message, change)
            self.status = self.summary.match.state
        if change.game_events:
            self.game.record(change.game_events)
            self.seats_to_act, self._views = self.game.seats_to_act, [None, None, None, None]

    def _record_message(self, event: events_pb2.Event, change: Change) -> None:
        match event.WhichOneof("body"):
            case "deal_started":
                self.sequence_before_deal = event.sequence - 1 if self.has_started else 0
                self.has_started = True
            case "deal_ended":
                self.last_end_sequence = event.sequence
            case "match_ended":
                self.last_end_sequence, self.is_over = event.sequence, True
            case "match_paused":
                self.pauses += 1
            case "match_created":
                self._create()
            case "seat_taken":
                self._seat_player(event.seat_taken, change)
            case "action_refused":
                self.seats[event.action_refused.seat].refused_tries += 1
            case "presence_changed":
                self.seats[event.presence_changed.seat].side_events += 1
            case "fault_reported":
                self.seats[event.fault_reported.seat].side_events += 1
            case "autoplay_changed":
                self._switch_autoplay(event.autoplay_changed)

    def _create(self) -> None:
        self.settings = self.summary.match.settings
        self.game = Match(
            rules_from_wire(self.settings.rules),
            secret=self.header.secret,
            deals=self.settings.deals or None,
            start=position_from_wire(self.header.start),
        )

    def _seat_player(self, taken: events_pb2.SeatTaken, change: Change) -> None:
        seat = self.seats[taken.seat]
        seat.player = self.summary.match.seats[taken.seat].player
        seat.player_id = change.player_id or first_player_id(taken.seat)
        seat.holder = holder_of(self.id, self.header, taken.seat, taken.player, change.player_id)
        seat.strategy = taken.player.strategy or None
        if change.join_id:
            self.seat_by_join_id[change.join_id] = taken.seat

    def _switch_autoplay(self, changed: events_pb2.AutoplayChanged) -> None:
        seat = self.seats[changed.seat]
        if seat.autoplay_imposed:
            seat.forced_moves = 0
        seat.strategy = "heuristic" if changed.autoplay else None
        seat.autoplay_imposed = changed.imposed
        seat.side_events += 1


def first_player_id(seat: int) -> str:
    """Whoever is seated as the match is created is named after that seat, as every player was in format 1."""
    return str(seat)


def holder_of(
    match_id: str, header: storage_pb2.MatchHeader, seat: int, player: match_pb2.Player, player_id: str = ""
) -> str | None:
    """The `SeatState.holder` of a player who sits down in that seat."""
    if player.kind == match_pb2.PLAYER_KIND_BUILT_IN_BOT:
        return None
    if header.slots:
        return header.slots[seat]
    if player.account:
        return account_grant(player.account).holder
    return player_grant(match_id, player_id or first_player_id(seat)).holder
