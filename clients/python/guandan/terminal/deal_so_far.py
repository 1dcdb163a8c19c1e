"""What lies on the table, gathered from a deal's events. It judges nothing."""

from __future__ import annotations

from collections import Counter

from guandan.engine import Action, Card, Event, Rank, events, sort_cards
from guandan.engine.cards import DECK, without


class DealSoFar:
    def __init__(self, start: events.DealStarted) -> None:
        self.start = start
        self.team_levels = start.team_levels
        self.hands = list(start.hands)
        """Empty where the events hide them."""
        self.counts = list(start.card_counts)
        self.last_actions: dict[int, Action] = {}
        """They stay after their trick ends, until the next lead."""
        self.trick_is_over = False
        self.barred: set[int] = set()
        self.order: list[int] = []
        self.to_act: set[int] = set()
        self._played: list[Card] = []

    def record(self, event: Event | None) -> None:
        match event:
            case events.Played():
                self._play(event)
            case events.TrickEnded(leader=leader) | events.PlayStarted(leader=leader):
                self.trick_is_over, self.to_act, self.barred = True, {leader}, set()
            case events.WentOut():
                self.order.append(event.seat)
            case events.TributeDue():
                self.to_act = set(event.payers)
            case events.CardChosen():
                self.to_act.discard(event.seat)
            case events.TributePaid() | events.CardsReturned():
                self._transfer(event.transfers)
            case events.DealEnded():
                self.to_act, self.team_levels = set(), event.team_levels
            case events.MatchEnded():
                self.to_act = set()

    def unseen(self, hand: tuple[Card, ...]) -> Counter[Rank]:
        return Counter(card.rank for card in without(DECK, (*hand, *self._played)))

    def _play(self, played: events.Played) -> None:
        seat, cards = played.seat, played.action.cards
        if self.trick_is_over:
            self.last_actions, self.trick_is_over = {}, False
        self.last_actions[seat], self.counts[seat] = played.action, played.cards_left
        self.to_act = set() if played.next_seat is None else {played.next_seat}
        self._played += cards
        if played.missed_report:
            self.barred.add(seat)
        if self.start.hands[seat]:
            self.hands[seat] = without(self.hands[seat], cards)

    def _transfer(self, transfers: tuple[events.Transfer, ...]) -> None:
        self.to_act = {transfer.receiver for transfer in transfers}
        for giver, receiver, card in transfers:
            self.counts[giver] -= 1
            self.counts[receiver] += 1
            if self.start.hands[giver]:
                self.hands[giver] = without(self.hands[giver], [card])
            if self.start.hands[receiver]:
                self.hands[receiver] = sort_cards([*self.hands[receiver], card], self.start.level)
