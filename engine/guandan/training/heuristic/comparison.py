"""Plays one set of weights against another over duplicate deals."""

from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

import numpy as np

from guandan.bots.heuristic import obvious_action, play_by_heuristic
from guandan.engine import Phase, Rules
from guandan.engine.seats import team_of
from guandan.training.heuristic.self_play import new_deal
from guandan.training.heuristic.vector import Array, install


class Comparison(NamedTuple):
    out_first: float
    """The share of deals in which the team with the first set of weights went out first."""
    margin: float
    """Half the width of that share's 95% interval over boards."""
    agreement: float
    """Of that team's plays and passes that were not forced or a whole hand, the share that the other set makes too."""


def _play_board(ours: Array, theirs: Array, rules: Rules, name: str) -> tuple[float, int, int]:
    """One deal from both sides. Returns our share of first places, our choices, and how many of those were theirs."""
    firsts = choices = agreed = 0
    for our_team in (0, 1):
        match = new_deal(rules, name)
        while not (view := match.view(match.seat_to_act)).order:
            install(theirs)
            action = their_action = play_by_heuristic(view)
            if view.team == our_team:
                install(ours)
                action = play_by_heuristic(view)
                if view.phase is Phase.PLAY and obvious_action(view) is None:
                    choices += 1
                    agreed += action == their_action
            match.apply(view.seat, action)
        firsts += team_of(view.order[0]) == our_team
    return firsts / 2, choices, agreed


def compare(ours: Array, theirs: Array, rules: Rules, boards: int, seed: int, pool: Executor) -> Comparison:
    """Play each board until a seat is out. Tuning never sees these deals, whatever the seeds."""
    names = [f"comparison {seed} {number}" for number in range(boards)]
    results = pool.map(partial(_play_board, ours, theirs, rules), names, chunksize=10)
    firsts, choices, agreed = np.array(list(results)).T
    return Comparison(firsts.mean(), 1.96 * firsts.std(ddof=1) / boards**0.5, agreed.sum() / choices.sum())
