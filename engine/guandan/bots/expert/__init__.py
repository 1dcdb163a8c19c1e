"""A neural network that was trained by self-play and runs on numpy.

numpy is imported at the first move, so that a bot which never asks `expert` starts quickly and need not install it.
"""

from typing import NamedTuple, SupportsIndex

from guandan.engine import Action, View
from guandan.engine.scoring import MAX_GAIN
from guandan.engine.view import require_turn

__all__ = ["Assessment", "assess", "play_expertly"]


class Assessment(NamedTuple):
    """Estimates from one seat's view alone, in levels."""

    best: Action
    """What `expert` plays."""
    cost: float
    """How much less the team can expect after the assessed action than after `best`. Never negative."""
    value: float
    """What the team can expect from the deal before the move, from -3 to 3."""


def play_expertly(view: View, seed: SupportsIndex = 0) -> Action:
    """`expert` uses no randomness, so the seed makes no difference."""
    require_turn(view)
    try:
        from guandan.bots.expert.choosing import best_action
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("expert needs numpy: pip install numpy", name=error.name) from error
    return best_action(view)


def assess(view: View, action: Action) -> Assessment:
    """Compare an action with `expert`'s own. Raises `IllegalAction` if the seat may not take it."""
    best, action = play_expertly(view), view.judge(action)
    from guandan.bots.expert.choosing import value_and_loss

    value, loss = value_and_loss(view, action, best)
    return Assessment(best, 0.0 if action == best else MAX_GAIN * max(0.0, loss), MAX_GAIN * max(-1.0, min(1.0, value)))
