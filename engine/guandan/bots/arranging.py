"""Turns planned plays into real cards."""

from __future__ import annotations

from collections.abc import Iterable
from typing import SupportsIndex

from guandan.bots.counting import Count
from guandan.bots.planning import Planner
from guandan.bots.plays import NO_SUIT, Play
from guandan.engine import Action, Card, Phase, Rank, Rules, View, readings, sort_cards
from guandan.engine.cards import HAND_SIZE, as_rank, card_of
from guandan.engine.combinations import bomb_tier, strength
from guandan.engine.holding import Holding


def arrange(hand: Iterable[SupportsIndex], level: SupportsIndex, rules: Rules) -> list[Action]:
    """The hand as few plays, which between them hold each card once. They come by kind, with bombs last.

    >>> from guandan.engine import parse_cards
    >>> arrange(parse_cards("S3 C4 D5 S6 H7 S9 C9 D9 H2 HR"), Rank.TWO, Rules.house())
    [<single R: HR>, <straight 3: S3 C4 D5 S6 H7>, <bomb 9: S9 C9 D9 H2>]
    """
    view = _opening_view(sort_cards(hand, level), as_rank(level), rules)
    planner = Planner(Count(view))
    actions = lay_out(planner.plays(planner.splits()[0]), view)
    return sorted(
        actions, key=lambda play: (bomb_tier(play, rules), play.kind, len(play.cards), strength(play, view.level))
    )


def lay_out(plays: list[Play], view: View) -> list[Action]:
    """The plays in the hand's own cards. Flushes pick first, and the rest take the suits that flushes need least."""
    holding = Holding(view.hand, view.level, view.rules)
    actions: dict[int, Action] = {}
    for index in sorted(range(len(plays)), key=lambda index: plays[index].suit == NO_SUIT):
        play = plays[index]
        actions[index] = _declare(play, [_take(holding, rank, play.suit) for rank in play.ranks], view)
    return [actions[index] for index in range(len(plays))]


def _take(holding: Holding, rank: int, suit: int) -> Card:
    left = holding.by_rank[rank]
    for card in left:
        if suit == NO_SUIT or card is card_of(suit, rank):
            left.remove(card)
            return card
    return holding.wild


def _declare(play: Play, cards: list[Card], view: View) -> Action:
    """The reading that the plan meant, or the straight flush if a straight fell in one suit."""
    return max(
        readings(cards, view.level, view.rules),
        key=lambda action: (strength(action, view.level) == play.strength, action.kind is play.kind),
    )


def _opening_view(hand: tuple[Card, ...], level: Rank, rules: Rules) -> View:
    """The hand on lead against three full ones, with nothing played."""
    return View(
        rules=rules,
        seat=0,
        hand=hand,
        deal_number=1,
        level=level,
        level_team=None,
        team_levels=(level, level),
        previous_order=(),
        phase=Phase.PLAY,
        seats_to_act=(0,),
        card_counts=(len(hand), HAND_SIZE, HAND_SIZE, HAND_SIZE),
        to_beat=None,
        winning_seat=None,
        barred=(),
        order=(),
        tributes=(),
        returns=(),
        history=(),
    )
