"""Actions as NJUPT clients expect them. Bots rely on the order of the list, and of the cards in each action."""

from __future__ import annotations

from typing import Any, Final

from guandan.bridges.layout import rank_groups
from guandan.engine import Action, Card, Kind, Phase, Rank, View, power, suit_choices, wild_card
from guandan.engine.combinations import strength

# In the order of an action list.
_TYPES: Final = {
    Kind.PASS: "PASS",
    Kind.SINGLE: "Single",
    Kind.PAIR: "Pair",
    Kind.TRIPLE: "Trips",
    Kind.CONSECUTIVE_PAIRS: "ThreePair",
    Kind.FULL_HOUSE: "ThreeWithTwo",
    Kind.CONSECUTIVE_TRIPLES: "TwoTrips",
    Kind.STRAIGHT: "Straight",
    Kind.BOMB: "Bomb",
    Kind.STRAIGHT_FLUSH: "StraightFlush",
    Kind.FOUR_JOKERS: "Bomb",
    Kind.TRIBUTE: "tribute",
    Kind.RETURN: "back",
}
_BLOCKS: Final = {kind: index for index, kind in enumerate(_TYPES)}
_RANK_NAMES: Final = {Kind.FOUR_JOKERS: "JOKER", Kind.TRIBUTE: "tribute", Kind.RETURN: "back"}


def action_list(view: View) -> list[Action]:
    """Every legal action with every choice of suits. Among equals, natural cards come before a wild."""
    level, wild = view.level, wild_card(view.level)
    weights = {card: (card is wild, power(card.rank, level), card) for card in view.hand}

    def place(action: Action) -> tuple[object, ...]:
        cards = [weights[card] for card in action.cards]
        return _BLOCKS[action.kind], len(cards), strength(action, level), cards

    if view.phase is not Phase.PLAY:
        return sorted(view.legal_actions, key=place)
    return sorted((each for play in view.legal_actions for each in suit_choices(play, view.hand, level)), key=place)


def spell(action: Action, level: Rank) -> list[Any]:
    """`[type, rank, cards]`, for an action that the engine has laid out."""
    if action.is_pass:
        return ["PASS", "PASS", "PASS"]
    rank = _RANK_NAMES.get(action.kind) or str(action.rank)
    return [_TYPES[action.kind], rank, [card.name for card in _in_order(action, level)]]


def _in_order(action: Action, level: Rank) -> list[Card]:
    """Each rank's cards by suit and then its wilds, except that among level cards a wild is just a heart."""
    wild, cards = wild_card(level), []
    for rank, group in rank_groups(action):
        cards += sorted(group) if rank is level else sorted(group, key=lambda card: (card is wild, card))
    return cards
