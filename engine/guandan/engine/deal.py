"""The state of one deal. It changes only by recording events."""

from __future__ import annotations

from enum import IntEnum

from guandan.engine.actions import Action
from guandan.engine.cards import Card, sort_cards, without
from guandan.engine.events import (
    AntiTribute,
    CardChosen,
    CardsReturned,
    DealEnded,
    DealStarted,
    Event,
    MatchEnded,
    Played,
    PlayStarted,
    Transfer,
    TributeDue,
    TributePaid,
    TrickEnded,
    WentOut,
)
from guandan.engine.hand_index import HandIndexCache


class Phase(IntEnum):
    TRIBUTE = 1
    RETURN = 2
    PLAY = 3
    OVER = 4


class Deal:
    """The referee records all of each event. A client records what it may see, and its hidden hands stay empty."""

    def __init__(self, start: DealStarted, failures: tuple[int, int] = (0, 0)) -> None:
        self.start = start
        self.failures = failures
        """By team, the failures at A before this deal."""
        self.level = start.level
        # Copied from `start` because every view needs them, and compiled code reads a dataclass's fields slowly.
        self.number, self.level_team = start.number, start.level_team
        self.team_levels, self.previous_order = start.team_levels, start.previous_order
        self.hands: list[tuple[Card, ...]] = list(start.hands)
        self.index_caches = [HandIndexCache() for _ in self.hands]
        self.phase = Phase.PLAY
        self.seats_to_act: tuple[int, ...] = ()
        self.anti_tribute: tuple[int, ...] = ()
        self.chosen: tuple[CardChosen, ...] = ()
        self.tributes: tuple[Transfer, ...] = ()
        self.returns: tuple[Transfer, ...] = ()
        self.history: tuple[Played, ...] = ()
        self.to_beat: Action | None = None
        self.winning_seat: int | None = None
        self.passes = 0
        """How many seats have passed on `to_beat`."""
        self.barred: tuple[int, ...] = ()
        self.order: tuple[int, ...] = ()

    def __reduce__(self) -> tuple[object, ...]:
        # Pickle and deepcopy can rebuild a compiled class only through its constructor.
        return Deal, (self.start,), self.__getstate__()

    def copy(self) -> Deal:
        duplicate = Deal(self.start, self.failures)
        duplicate.hands = self.hands.copy()
        duplicate.index_caches = self.index_caches
        duplicate.phase = self.phase
        duplicate.seats_to_act = self.seats_to_act
        duplicate.anti_tribute = self.anti_tribute
        duplicate.chosen = self.chosen
        duplicate.tributes = self.tributes
        duplicate.returns = self.returns
        duplicate.history = self.history
        duplicate.to_beat = self.to_beat
        duplicate.winning_seat = self.winning_seat
        duplicate.passes = self.passes
        duplicate.barred = self.barred
        duplicate.order = self.order
        return duplicate

    def record(self, event: Event) -> None:
        if isinstance(event, Played):
            self._record_play(event)
        elif isinstance(event, (TrickEnded, PlayStarted)):
            self.phase, self.seats_to_act = Phase.PLAY, (event.leader,)
            self.to_beat, self.winning_seat, self.passes, self.barred = None, None, 0, ()
        elif isinstance(event, WentOut):
            self.order += (event.seat,)
        elif isinstance(event, TributeDue):
            self.phase, self.seats_to_act = Phase.TRIBUTE, event.payers
        elif isinstance(event, AntiTribute):
            self.anti_tribute = event.payers
        elif isinstance(event, CardChosen):
            self.chosen += (event,)
            self.seats_to_act = tuple(seat for seat in self.seats_to_act if seat != event.seat)
        elif isinstance(event, TributePaid):
            self.tributes = event.transfers
            self._move_cards(event.transfers)
            self.phase, self.seats_to_act = Phase.RETURN, tuple(paid.receiver for paid in event.transfers)
        elif isinstance(event, CardsReturned):
            self.returns = event.transfers
            self._move_cards(event.transfers)
        elif isinstance(event, (DealEnded, MatchEnded)):
            self.phase, self.seats_to_act = Phase.OVER, ()

    def _record_play(self, played: Played) -> None:
        seat, action, next_seat = played.seat, played.action, played.next_seat
        self.history += (played,)
        self.seats_to_act = () if next_seat is None else (next_seat,)
        if action.is_pass:
            self.passes += 1
            return
        if hand := self.hands[seat]:
            self.hands[seat] = without(hand, action.cards)
        self.to_beat, self.winning_seat, self.passes = action, seat, 0
        if played.missed_report:
            self.barred += (seat,)

    def _move_cards(self, transfers: tuple[Transfer, ...]) -> None:
        self.chosen = ()
        for giver, receiver, card in transfers:
            if self.start.hands[giver]:
                self.hands[giver] = without(self.hands[giver], (card,))
            if self.start.hands[receiver]:
                self.hands[receiver] = sort_cards((*self.hands[receiver], card), self.level)


def deal_after(deal: Deal | None, event: Event | None) -> Deal | None:
    """Record an event of a match, and return the deal that is then current."""
    if isinstance(event, DealStarted):
        return Deal(event)
    if deal is not None and event is not None:
        deal.record(event)
    return deal
