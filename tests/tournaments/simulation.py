"""Simulated events with known strengths. Run this file for the figures in docs/ratings.md."""

from itertools import combinations, product

import numpy as np

from guandan.bots import STRATEGIES
from guandan.engine import Match, Position, Rules
from guandan.engine.cards import LEVELS
from guandan.engine.events import DealEnded
from guandan.server.ratings.bradley_terry import rate
from guandan.server.ratings.samples import WHOLE, Samples, expected_share
from guandan.server.tournaments.results import sprt_status
from guandan.v1 import tournament_pb2 as pb

GAINS, GAIN_ODDS = np.array([1, 2, 3]), np.array([0.3, 0.3, 0.4])
CARDS_DECIDE = 0.2
"""The chance that a pair's two tables are decided by the same luck, which is what makes them one sample."""


def shares(random, elo_lead, count, boards):
    """Pair shares in twelfths whose mean is exactly the Bradley-Terry share for the lead."""
    edge = expected_share(elo_lead) - 0.5
    luck = random.random((2, count))
    luck[1] = np.where(random.random(count) < CARDS_DECIDE, 1 - luck[0], luck[1])
    gains = random.choice(GAINS, (2, count), p=GAIN_ODDS) if boards else 3
    chance = 0.5 + edge * (3 / (GAINS @ GAIN_ODDS) if boards else 1)
    assert 0 < chance < 1, "boards cannot show so great a lead"
    return WHOLE // 2 + (np.where(luck < chance, 1, -1) * gains).sum(axis=0)


def coverage(size, pairs, *, boards, gauntlet=False, events=1000, seed=1):
    """The share of 95% intervals that hold the true rating."""
    random, covered = np.random.default_rng(seed), 0
    encounters = [(0, other) for other in range(1, size)] if gauntlet else list(combinations(range(size), 2))
    for _ in range(events):
        truth = random.uniform(-120, 120, size)
        truth -= truth.mean()
        samples = {}
        for first, second in encounters:
            drawn = shares(random, truth[first] - truth[second], pairs, boards)
            samples[first, second] = Samples(pairs, int(drawn.sum()), int(drawn @ drawn))
        covered += sum(rating.low <= truth[entry] <= rating.high for entry, rating in rate(samples).items())
    return covered / (events * size)


def sequential_tests(test, elo_lead, *, boards, events=1000, seed=1):
    """The share of tests that find "stronger", and the mean number of pairs that they take."""
    random, stronger, pairs = np.random.default_rng(seed), 0, 0
    for _ in range(events):
        samples, verdict = Samples(), pb.VERDICT_UNDECIDED
        while verdict == pb.VERDICT_UNDECIDED:
            for share in shares(random, elo_lead, 200, boards).tolist():
                samples = samples.plus(share)
                if (verdict := sprt_status(test, samples).verdict) != pb.VERDICT_UNDECIDED:
                    break
        stronger += verdict == pb.VERDICT_STRONGER
        pairs += samples.count
    return stronger / events, pairs / events


def variance_saved(first, second, boards, slips=0.0):
    """By playing real boards twice rather than twice as many, for built-ins that slip into random moves so often."""
    random, gains = np.random.default_rng(1), np.zeros((boards, 2))
    for board, table in product(range(boards), range(2)):
        match = Match(Rules.competition(), seed=board, deals=1, start=Position(level=LEVELS[board % len(LEVELS)]))
        while not match.is_over:
            seat = match.seat_to_act
            team = seat % 2 ^ table
            strategy = STRATEGIES["random" if random.random() < slips else (first, second)[team]]
            events = match.apply(seat, strategy(match.view(seat), team))
        ended = next(event for event in events if isinstance(event, DealEnded))
        gains[board, table] = -ended.gain if ended.order[0] % 2 ^ table else ended.gain
    return 1 - gains.sum(axis=1).var() / gains.var(axis=0).sum()


if __name__ == "__main__":
    for boards in (True, False):
        print("boards" if boards else "whole matches")
        for size, pairs, gauntlet in [(2, 10, 0), (2, 30, 0), (2, 500, 0), (8, 4, 0), (8, 100, 0), (6, 50, 1)]:
            found = coverage(size, pairs, boards=boards, gauntlet=gauntlet, events=2000)
            print(f"  {size} entries, {pairs} pairs, {'gauntlet' if gauntlet else 'round robin'}: {found:.1%}")
        for lead in (0, 20, 60):
            test = pb.Sprt(elo0=0, elo1=20, alpha=0.05, beta=0.05)
            stronger, pairs = sequential_tests(test, lead, boards=boards, events=2000)
            print(f"  SPRT 0 to 20, true lead {lead}: stronger {stronger:.1%}, after {pairs:.0f} pairs")
    for case in [("random", "random", 1000), ("greedy", "greedy", 1000, 0.05), ("heuristic", "heuristic", 400, 0.05)]:
        print(f"variance saved, {case}: {variance_saved(*case):.0%}")
