"""Chooses the rated encounter that tells most about the ranks for the time that it takes. This loads numpy."""

from collections.abc import Mapping, Sequence
from typing import Final

import numpy as np

from guandan.server.ratings.bradley_terry import Vector, logistic
from guandan.server.ratings.samples import ELO_PER_LOGIT
from guandan.server.ratings.versions import Fit

_FEWEST_ENCOUNTERS: Final = 4
# After those, a version needs no more once its strength is known this well, or its rank is all but certain.
_SETTLED_VARIANCE: Final = (20 / ELO_PER_LOGIT) ** 2
_SETTLED_DOUBT: Final = 0.05
# A bot that loses every game stays uncertain, so each encounter is credited with this share of an even one at least.
_LEAST_CREDIT: Final = 0.5
# A version that is far from all others still has some claim to be played.
_LEAST_CROWDING: Final = 0.02
_CANDIDATES: Final = 8
# With this factor the logistic function is within 0.01 of the normal distribution.
_LOGITS_PER_DEVIATION: Final = 1.7


class Pairing:
    """Chooses among the versions that play, as of one fit. Making one takes time in the square of their number."""

    def __init__(self, fit: Fit, encounters: Mapping[int, int]) -> None:
        """`encounters` has each version that plays, with how many of its encounters the fit has seen."""
        self.versions = list(encounters)
        self._seen = np.array(list(encounters.values()))
        self._scatter = fit.scatter
        rows = fit.rows_of(self.versions)
        self._strengths, self._variances = (each[rows] for each in fit.relative_to(self.versions))
        self._pairs_left_out = fit.pairs_left_out[rows]
        covariance = fit.covariance[np.ix_(rows, rows)]
        own = np.diag(covariance)
        deviations = np.sqrt(np.maximum(own[:, None] + own - 2 * covariance, 1e-9))
        swapped = logistic(-_LOGITS_PER_DEVIATION * np.abs(self._strengths[:, None] - self._strengths) / deviations)
        np.fill_diagonal(swapped, 0)
        self._doubt = swapped.sum(axis=1)
        """How many rivals each is expected to be on the wrong side of."""
        self._crowding = (swapped * (1 - swapped) / deviations).sum(axis=1) + _LEAST_CROWDING
        """How fast that number falls with the version's variance."""

    def choose(
        self,
        boards: int,
        begun: Sequence[int],
        seconds: Sequence[float],
        most_seconds: float = np.inf,
        forfeiting: Sequence[int] = (),
    ) -> tuple[int, int] | None:
        """Two versions, or None if no encounter within `most_seconds` is worth playing.

        In the order of `versions`: `begun` counts each one's encounters, those in play too, and `seconds` is the time
        that it adds to an encounter, or infinity if it cannot play. No two of the `forfeiting` versions meet, since
        a pair that both sides forfeit tells nothing.
        """
        played, cost = np.array(begun), np.array(seconds)
        # The precision that one encounter between equals adds.
        even = boards / 4 / self._scatter
        precision = 1 / np.maximum(self._variances, 1e-9) + even * np.maximum(played - self._seen, 0)
        credited = played - self._pairs_left_out / boards
        variances = 1 / np.maximum(precision, _LEAST_CREDIT * even * credited)
        is_unsure = (variances > _SETTLED_VARIANCE) & (self._doubt > _SETTLED_DOUBT)
        is_due = ((played < _FEWEST_ENCOUNTERS) | is_unsure) & (cost + cost.min() < most_seconds)
        worth = self._crowding * variances**2
        need = worth / (1 / even + variances) / (cost + cost.min())
        candidates = np.flatnonzero(is_due)[np.argsort(-need[is_due], kind="stable")[:_CANDIDATES]]
        if not len(candidates):
            return None
        gains = np.stack([self._gains(each, even, variances, worth, cost, most_seconds) for each in candidates])
        forfeits = np.isin(self.versions, forfeiting)
        gains[np.outer(forfeits[candidates], forfeits)] = 0
        row, opponent = divmod(int(gains.argmax()), len(self.versions))
        return (self.versions[candidates[row]], self.versions[opponent]) if gains[row, opponent] > 0 else None

    def _gains(
        self, one: int, even: float, variances: Vector, worth: Vector, cost: Vector, most_seconds: float
    ) -> Vector:
        """For each opponent, by how much an encounter would cut the expected errors of rank, for each second."""
        share = logistic(self._strengths[one] - self._strengths)
        information = even * np.maximum(4 * share * (1 - share), 1e-6)
        gains = (worth[one] + worth) / (1 / information + variances[one] + variances) / (cost[one] + cost)
        gains[one] = 0
        return np.where(cost[one] + cost < most_seconds, gains, 0)
