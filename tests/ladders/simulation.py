"""A ladder's ratings and pairing, with results drawn from known strengths. Run it for docs/ratings.md's figures."""

from collections import Counter
from random import Random

import numpy as np

from guandan.server.ladders.pairing import Pairing
from guandan.server.ratings.samples import WHOLE, Samples, expected_share
from guandan.server.ratings.versions import fit_versions

BOARDS = 5
# Three coin flips a pair give about the scatter that real boards show.
FLIPS = 3


class SimulatedLadder:
    """Entrant 0 is the anchor. The fit is made again only now and then, as on a busy server."""

    def __init__(self, strengths, random):
        self.random = random
        self.true_elo = list(strengths)
        self.lines = [[version] for version in range(len(strengths))]
        self.encounters = Counter()
        self.rows, self.guesses = [], {}
        self.rate()

    @property
    def active(self):
        return [line[-1] for line in self.lines]

    def resubmit(self, entrant, change):
        self.true_elo.append(self.true_elo[self.lines[entrant][-1]] + change)
        self.lines[entrant].append(len(self.true_elo) - 1)

    def rate(self):
        self.fit = fit_versions(self.lines, np.array(self.rows, dtype=np.int64).reshape(-1, 5), self.guesses)
        self.guesses = dict(zip(self.fit.versions, self.fit.strengths, strict=True))
        self.pairing = Pairing(self.fit, {version: self.encounters[version] for version in self.active})

    def choose(self, seconds=None):
        versions = self.pairing.versions
        return self.pairing.choose(BOARDS, [self.encounters[each] for each in versions], seconds or [1] * len(versions))

    def choose_at_random(self):
        return self.random.sample(self.active, 2)

    def play(self, first, second):
        chance, samples = expected_share(self.true_elo[first] - self.true_elo[second]), Samples()
        for _ in range(BOARDS):
            samples = samples.plus(sum(self.random.random() < chance for _ in range(FLIPS)) * WHOLE // FLIPS)
        self.rows.append([first, second, samples.count, samples.total, samples.squares])
        self.encounters.update([first, second])

    def play_until_idle(self):
        while chosen := self.choose():
            self.play(*chosen)
            self.rate()

    def misordered(self):
        """The share of the pairs of active versions that the ratings put in the wrong order."""
        true, rated = np.array(self.true_elo)[self.active], self.fit.strengths[self.fit.rows_of(self.active)]
        wrong = (true[:, None] > true) & (rated[:, None] <= rated)
        return wrong.sum() / (len(true) * (len(true) - 1) / 2)


def season(seed, encounters_per_submission, *, at_random, entrants=100, submissions=300):
    """The mean share of misordered pairs while entrants keep resubmitting. A seed gives both pairings the same bots."""
    authors = Random(seed)
    ladder = SimulatedLadder([0, *(authors.gauss(0, 300) for _ in range(entrants))], Random(f"results {seed}"))
    errors = []
    for step in range(submissions // 2):
        # Most changes are small gains, and one in ten breaks or mends a bot.
        for _ in range(2):
            ladder.resubmit(authors.randint(1, entrants), authors.gauss(20, 400 if authors.random() < 0.1 else 100))
        ladder.rate()
        for played in range(1, 2 * encounters_per_submission + 1):
            if chosen := ladder.choose_at_random() if at_random else ladder.choose():
                ladder.play(*chosen)
            if played % 4 == 0 and not at_random:
                ladder.rate()
        ladder.rate()
        if step >= submissions // 6:
            errors.append(ladder.misordered())
    return float(np.mean(errors))


if __name__ == "__main__":
    for budget in (4, 8, 16):
        ours, random = (
            np.mean([season(seed, times * budget, at_random=at_random) for seed in range(3)])
            for times, at_random in [(1, False), (2, True)]
        )
        print(f"{budget} encounters a submission: {ours:.2%} misordered; at random with twice as many: {random:.2%}")
