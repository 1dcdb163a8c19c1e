"""Expands a class of plays into every choice of suits."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import combinations, groupby, product
from typing import SupportsIndex

from guandan.engine.actions import Action, Kind
from guandan.engine.cards import RANK_OF, Card, Rank, Suit, as_cards, card_of, wild_card


def suit_choices(play: Action, hand: Iterable[SupportsIndex], level: SupportsIndex) -> Iterator[Action]:
    """Every play from `hand` that is in the same class as `play`, which the engine has listed or judged."""
    if play.kind in (Kind.PASS, Kind.STRAIGHT_FLUSH):
        yield play
        return
    wild = wild_card(level)

    def rank_unless_wild(card: Card) -> Rank | None:
        return None if card is wild else RANK_OF[card]

    held = sorted(as_cards(hand))
    # The engine lays a play out with the natural cards of each rank side by side.
    options = [
        sorted(set(combinations([card for card in held if rank_unless_wild(card) is rank], len(list(group)))))
        for rank, group in groupby(play.cards, rank_unless_wild)
    ]
    flushes: set[tuple[Card, ...]] = set()
    if play.kind is Kind.STRAIGHT and wild not in play.cards:
        flushes = {tuple(card_of(suit, RANK_OF[card]) for card in play.cards) for suit in Suit}
    for groups in product(*options):
        cards: tuple[Card, ...] = sum(groups, ())
        if cards not in flushes:
            yield Action(play.kind, play.rank, cards, play.report)
