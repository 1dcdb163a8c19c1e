"""Two simple strategies to measure others against."""

from hashlib import blake2b
from typing import SupportsIndex

from guandan.engine import PASS, Action, Phase, View, wild_card
from guandan.engine.cards import as_int, int_power
from guandan.engine.combinations import bomb_tier, strength
from guandan.engine.view import require_turn


def play_at_random(view: View, seed: SupportsIndex = 0) -> Action:
    """Any listed action, each as likely as the next."""
    require_turn(view)
    actions = view.legal_actions
    return actions[_random_number(view, seed) % len(actions)]


def play_greedily(view: View, seed: SupportsIndex = 0) -> Action:
    """Lead the longest play that holds the lowest card, and beat opponents as cheaply as possible."""
    require_turn(view)
    if view.phase is not Phase.PLAY:
        return view.legal_actions[0]
    plays = [action for action in view.legal_actions if not action.is_pass]
    for play in plays:
        if len(play.cards) == len(view.hand):
            return play
    if view.to_beat is None:
        lowest = view.hand[0].rank
        with_lowest = [play for play in plays if any(card.rank is lowest for card in play.cards)]
        return min(with_lowest, key=lambda play: (-len(play.cards), _cost(play, view)))
    if view.partner_is_winning or not plays:
        return PASS
    return min(plays, key=lambda play: _cost(play, view))


def _cost(play: Action, view: View) -> tuple[int, int, int, int]:
    """Bombs cost the most, then wilds, then high ranks."""
    return (
        bomb_tier(play, view.rules),
        play.cards.count(wild_card(view.level)),
        strength(play, view.level),
        sum(int_power(card.rank, view.level) for card in play.cards),
    )


def _random_number(view: View, seed: SupportsIndex) -> int:
    """The same in any process for the same seed and turn."""
    # `seats_to_act` is left out, because in a double tribute it depends on who answers first.
    turn = b"%d %d %d %d %d " % (as_int(seed), view.deal_number, view.seat, view.phase, len(view.history))
    return int.from_bytes(blake2b(turn + bytes(view.hand), digest_size=8).digest(), "big")
