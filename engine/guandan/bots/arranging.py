"""Turns planned plays into real cards."""

from collections.abc import Iterable
from typing import SupportsIndex

from guandan.bots.counting import CardCounter
from guandan.bots.planning import Planner
from guandan.bots.plays import NO_SUIT, PlannedPlay
from guandan.engine import Action, Card, Rank, Rules, View, readings, sort_cards
from guandan.engine.cards import DECK, HAND_SIZE, as_rank, card_of
from guandan.engine.combinations import bomb_tier, strength
from guandan.engine.deal import Deal
from guandan.engine.events import DealStarted
from guandan.engine.hand_index import HandIndex
from guandan.engine.view import view_of


def arrange(hand: Iterable[SupportsIndex], level: SupportsIndex, rules: Rules) -> list[Action]:
    """Split a hand into a small number of plays that use each card once, sorted by kind with bombs last.

    >>> from guandan.engine import parse_cards
    >>> arrange(parse_cards("S3 C4 D5 S6 H7 S9 C9 D9 H2 HR"), Rank.TWO, Rules.house())
    [<single R: HR>, <straight 3: S3 C4 D5 S6 H7>, <bomb 9: S9 C9 D9 H2>]
    """
    view = _opening_view(sort_cards(hand, level), as_rank(level), rules)
    planner = Planner(CardCounter(view))
    actions = assign_cards(planner.plays(planner.splits()[0]), view)
    return sorted(
        actions, key=lambda play: (bomb_tier(play, rules), play.kind, len(play.cards), strength(play, view.level))
    )


def assign_cards(plays: list[PlannedPlay], view: View) -> list[Action]:
    """Give each planned play cards from the hand. Flushes pick first; others take the suits that flushes need least."""
    index = HandIndex(view.hand, view.level, view.rules)
    actions: dict[int, Action] = {}
    for number in sorted(range(len(plays)), key=lambda number: plays[number].suit == NO_SUIT):
        play = plays[number]
        actions[number] = _matching_action(play, [_take_card(index, rank, play.suit) for rank in play.ranks], view)
    return [actions[number] for number in range(len(plays))]


def _take_card(index: HandIndex, rank: int, suit: int) -> Card:
    left = index.by_rank[rank]
    for card in left:
        if suit == NO_SUIT or card is card_of(suit, rank):
            left.remove(card)
            return card
    return index.wild


def _matching_action(play: PlannedPlay, cards: list[Card], view: View) -> Action:
    """The action that the plan meant, or a straight flush if a straight's cards happen to be of one suit."""
    return max(
        readings(cards, view.level, view.rules),
        key=lambda action: (strength(action, view.level) == play.strength, action.kind is play.kind),
    )


def _opening_view(hand: tuple[Card, ...], level: Rank, rules: Rules) -> View:
    """A view of the hand with nothing played. A view shows only the size of the other hands, so any cards will do."""
    hands, counts = (hand, *[DECK[:HAND_SIZE]] * 3), (len(hand), HAND_SIZE, HAND_SIZE, HAND_SIZE)
    return view_of(Deal(DealStarted(1, level, None, (level, level), (), counts, hands)), 0, rules)
