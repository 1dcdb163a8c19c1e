"""Measures `expert` against `heuristic` on duplicate boards, and checks the costs that it gives in a review.

python -m tests.benchmarks.expert [--boards 1000] [--mistakes N]
"""

import argparse
import os
import random
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from guandan.bots import STRATEGIES
from guandan.bots.expert import assess
from guandan.engine import Match, Position, Rules
from guandan.engine.cards import LEVELS
from guandan.engine.events import DealEnded

COST_BANDS = [(0, 0.05), (0.05, 0.2), (0.2, 0.5), (0.5, 6)]


def board(rules, seed):
    """Training shuffles with numpy's generator, so it has seen none of these deals."""
    return Match(rules, seed=seed, deals=1, start=Position(level=LEVELS[seed % len(LEVELS)]))


def finish(match, names, team, action=None, seconds=None):
    """Whether `team` went out first, and its net levels. `names` are the strategies of the two teams."""
    while not match.is_over:
        view, began = match.view(match.seat_to_act), time.process_time()
        events, action = match.apply(view.seat, action or STRATEGIES[names[view.team]](view, 0)), None
        if seconds is not None and view.team == team:
            seconds.append(time.process_time() - began)
    (ended,) = (event for event in events if isinstance(event, DealEnded))
    has_won = ended.order[0] % 2 == team
    return has_won, ended.gain if has_won else -ended.gain


def play_board(rules, seed):
    seconds, names = [], ["expert", "heuristic"]
    firsts, levels = zip(
        finish(board(rules, seed), names, 0, seconds=seconds),
        finish(board(rules, seed), names[::-1], 1, seconds=seconds),
        strict=True,
    )
    return sum(firsts) / 2, sum(levels) / 2, seconds


def try_mistake(seed):
    """One move on which `heuristic` differs: the cost given, and the loss when `expert` plays on after each move."""
    match, choices = board(Rules.competition(), seed), []
    while not match.is_over:
        view = match.view(match.seat_to_act)
        best, other = STRATEGIES["expert"](view, 0), STRATEGIES["heuristic"](view, 0)
        if best != other:
            choices.append((match.copy(), view, other))
        match.apply(view.seat, best)
    match, view, other = random.Random(seed).choice(choices)
    after_best, after_other = (finish(match.copy(), ["expert"] * 2, view.team, move)[1] for move in (None, other))
    return assess(view, other).cost, after_best - after_other


def mean_with_margin(values, scale=1):
    margin = 1.96 * statistics.stdev(values) / len(values) ** 0.5
    return f"{scale * statistics.mean(values):.2f} ± {scale * margin:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--boards", type=int, default=1000)
    parser.add_argument("--mistakes", type=int, default=0, help="how many moves to check the cost of")
    options = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor() as pool:
        for rules in (Rules.competition(), Rules.house()):
            firsts, levels, times = zip(*pool.map(partial(play_board, rules), range(options.boards)), strict=True)
            seconds = [move for moves in times for move in moves]
            print(
                f"{rules.preset}: out first {mean_with_margin(firsts, 100)}%, levels a deal {mean_with_margin(levels)},"
                f" {1000 * statistics.mean(seconds):.1f} ms a move",
                flush=True,
            )
        mistakes = list(pool.map(try_mistake, range(options.mistakes)))
    for low, high in COST_BANDS:
        if len(band := [(cost, loss) for cost, loss in mistakes if low <= cost < high]) > 1:
            costs, losses = zip(*band, strict=True)
            print(f"{len(band)} moves with a mean cost of {statistics.mean(costs):.2f} lost {mean_with_margin(losses)}")


if __name__ == "__main__":
    main()
