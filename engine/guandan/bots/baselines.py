"""Two simple strategies to measure others against."""

from __future__ import annotations

from typing import SupportsIndex

from guandan.bots.chance import draw
from guandan.bots.turn import require_turn
from guandan.engine import PASS, Action, Phase, View, wild_card
from guandan.engine.cards import int_power
from guandan.engine.combinations import bomb_tier, strength


def play_at_random(view: View, seed: SupportsIndex = 0) -> Action:
    """Any listed action, each as likely as the next."""
    require_turn(view)
    actions = view.legal_actions
    return actions[draw(view, seed) % len(actions)]


def play_greedily(view: View, seed: SupportsIndex = 0) -> Action:
    """Lead the longest play that sheds the lowest card, and beat opponents as cheaply as possible."""
    require_turn(view)
    if view.phase is not Phase.PLAY:
        return view.legal_actions[0]
    plays = [action for action in view.legal_actions if not action.is_pass]
    for play in plays:
        if len(play.cards) == len(view.hand):
            return play
    if view.to_beat is None:
        lowest = view.hand[0].rank
        shedding = [play for play in plays if any(card.rank is lowest for card in play.cards)]
        return min(shedding, key=lambda play: (-len(play.cards), _price(play, view)))
    if view.partner_is_winning or not plays:
        return PASS
    return min(plays, key=lambda play: _price(play, view))


def _price(play: Action, view: View) -> tuple[int, int, int, int]:
    """Bombs are dearest, then wilds, then high ranks."""
    return (
        bomb_tier(play, view.rules),
        play.cards.count(wild_card(view.level)),
        strength(play, view.level),
        sum(int_power(card.rank, view.level) for card in play.cards),
    )
