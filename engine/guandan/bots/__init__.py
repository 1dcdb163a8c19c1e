"""Built-in strategies. Each is a pure function of one seat's view and a seed."""

from collections.abc import Callable
from typing import Final, TypeAlias

from guandan.bots.arranging import arrange
from guandan.bots.baselines import play_at_random, play_greedily
from guandan.bots.expert import play_expertly
from guandan.bots.heuristic import choose_card, hints, play_by_heuristic
from guandan.bots.sampling import sample_hands
from guandan.engine import Action, View

Strategy: TypeAlias = Callable[[View, int], Action]

STRATEGIES: Final[dict[str, Strategy]] = {
    "random": play_at_random,
    "greedy": play_greedily,
    "heuristic": play_by_heuristic,
    "expert": play_expertly,
}

__all__ = ["STRATEGIES", "Strategy", "arrange", "choose_card", "hints", "sample_hands"]
