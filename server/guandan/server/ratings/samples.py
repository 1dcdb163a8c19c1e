"""The results of one player against another, as sums, and Wald's sequential test on them.

A sample is a pair of tables that played the same cards, since their two results are not independent.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Final

WHOLE: Final = 12
"""Shares of a pair are in twelfths, as net levels run from -6 to 6. Unlike floats, their sum ignores the order."""

ELO_PER_LOGIT: Final = 400 / math.log(10)


@dataclass(frozen=True, slots=True)
class Samples:
    """The count, the sum and the sum of squares of the first player's shares, in twelfths."""

    count: int = 0
    total: int = 0
    squares: int = 0

    def plus(self, share: int) -> Samples:
        return Samples(self.count + 1, self.total + share, self.squares + share * share)


def expected_share(elo_lead: float) -> float:
    return 1 / (1 + math.exp(-elo_lead / ELO_PER_LOGIT))


def sprt_bounds(alpha: float, beta: float) -> tuple[float, float]:
    """The sequential test stops when the log-likelihood ratio reaches one of these."""
    return math.log(beta / (1 - alpha)), math.log((1 - beta) / alpha)


def log_likelihood_ratio(samples: Samples, elo0: float, elo1: float) -> float:
    """Of a lead of `elo1` against one of `elo0`, on the normal approximation to the mean share."""
    share0, share1 = expected_share(elo0), expected_share(elo1)
    # Identical results have no variance, which would end the test at once, so one imagined pair is added.
    count = samples.count + 1
    mean = (samples.total / WHOLE + 0.5) / count
    variance = (samples.squares / WHOLE**2 + 0.5) / count - mean**2
    return (share1 - share0) * (samples.total / WHOLE - samples.count * (share0 + share1) / 2) / variance
