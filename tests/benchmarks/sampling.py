"""How fast are hidden hands drawn? Run `python -m tests.benchmarks.sampling`.

The views are every turn of whole matches between `greedy` bots, under both presets. Times are CPU time, best of five.
"""

from time import process_time

from guandan.bots import STRATEGIES, sample_hands
from guandan.engine import Match, Rules
from guandan.engine.build import IS_COMPILED


def views_of_play():
    for rules in (Rules.house(), Rules.competition()):
        for seed in range(2):
            match = Match(rules, seed=seed, deals=8)
            while not match.is_over:
                yield (view := match.view(match.seat_to_act))
                match.apply(view.seat, STRATEGIES["greedy"](view, 0))


def calls_per_second(function, calls):
    def seconds():
        start = process_time()
        for arguments in calls:
            function(*arguments)
        return process_time() - start

    return round(len(calls) / min(seconds() for _ in range(5)))


if __name__ == "__main__":
    views = list(views_of_play())
    print(f"{len(views)} views, {'compiled' if IS_COMPILED else 'not compiled'}; calls a second:")
    repeated = [(view, seed) for view in views[::20] for seed in range(50)]
    print("sample_hands, 50 for each view:", calls_per_second(sample_hands, repeated))
    print("sample_hands, one for each view:", calls_per_second(sample_hands, [(view, 1) for view in views]))
    print("Match.imagine:", calls_per_second(Match.imagine, [(view, sample_hands(view, 1)) for view in views]))
