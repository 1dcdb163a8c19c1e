"""Turns planned plays into real cards, and chooses between cards that make the same play."""

from collections.abc import Iterable
from typing import SupportsIndex

from guandan.bots.counting import CardCounter
from guandan.bots.planning import Planner
from guandan.bots.plays import NO_SUIT, PlannedPlay
from guandan.engine import Action, Card, Kind, Rank, Rules, View, legal_plays, readings, sort_cards, wild_card
from guandan.engine.cards import DECK, HAND_SIZE, as_rank, card_of, without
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


def straight_flushes(view: View) -> list[Action]:
    """One straight flush for each suit, lowest rank and length that the hand can make, with the fewest wilds."""
    wild = wild_card(view.level)
    found: dict[tuple[object, ...], Action] = {}
    for play in legal_plays(view.hand, view.level, view.rules):
        if play.kind is Kind.STRAIGHT_FLUSH:
            naturals = [card for card in play.cards if card is not wild]
            key = (naturals[0].suit, play.rank, len(play.cards))
            if key not in found or play.cards.count(wild) < found[key].cards.count(wild):
                found[key] = play
    return list(found.values())


def with_loose_cards(action: Action, grouped: tuple[Card, ...], view: View) -> Action:
    """The same play, tribute or return, with cards outside `grouped` wherever they will do. It spends no extra wild."""
    loose = without(view.hand, grouped)
    naturals = [card for cards in HandIndex(loose, view.level, view.rules).by_rank for card in cards]
    while (swapped := _with_one_more_loose_card(action, loose, naturals, view)) is not None:
        action = swapped
    return action


def _with_one_more_loose_card(
    action: Action, loose: tuple[Card, ...], naturals: list[Card], view: View
) -> Action | None:
    cards, wild = action.cards, wild_card(view.level)
    spares = [card for card in naturals if cards.count(card) < loose.count(card)]
    for card in cards:
        if cards.count(card) <= loose.count(card):
            continue
        for spare in spares:
            if card is not wild and spare.rank is not card.rank:
                continue
            is_given = action.kind is Kind.TRIBUTE or action.kind is Kind.RETURN
            swapped = (*without(cards, [card]), spare)
            # Another suit can turn a straight into a flush, or a flush into a straight.
            for other in view.legal_actions if is_given else readings(swapped, view.level, view.rules):
                if other == Action(action.kind, action.rank, swapped):
                    return other.with_report(action.report)
    return None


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
