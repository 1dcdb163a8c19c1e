"""Ratings for bots that come in versions. docs/ratings.md explains the method. Importing this loads numpy."""

from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple

import numpy as np

from guandan.server.ratings.bradley_terry import Z_95, Rating, Vector, logistic
from guandan.server.ratings.samples import ELO_PER_LOGIT, WHOLE

# The standard deviations, in logits, of a first version about the whole field, and of a later one about the one before.
_SPREAD_OF_BOTS: Final = 700 / ELO_PER_LOGIT
_SPREAD_OF_CHANGES: Final = 200 / ELO_PER_LOGIT
# The scatter of pairs is estimated from the results, together with so many imagined pairs of the usual scatter.
_USUAL_SCATTER: Final = 0.35
_IMAGINED_PAIRS: Final = 20
_MAX_STEPS: Final = 100


class Fit(NamedTuple):
    versions: list[int]
    """The order of the rows below."""
    strengths: Vector
    """In logits, from an arbitrary origin."""
    covariance: Vector
    scatter: float
    """The variance of a pair's score, as a share of what one coin flip would have."""
    pairs: Vector
    """How many of each version's pairs the fit used."""
    pairs_left_out: Vector
    """How many it could not use, because the opponent is not among the versions."""

    def rows_of(self, versions: Sequence[int]) -> Vector:
        return np.searchsorted(self.versions, versions)

    def relative_to(self, versions: Sequence[int]) -> tuple[Vector, Vector]:
        """Each version's lead over the mean of these, and the variance of that lead."""
        rows = self.rows_of(versions)
        with_mean = self.covariance[:, rows].mean(axis=1)
        variances = np.diag(self.covariance) - 2 * with_mean + with_mean[rows].mean()
        return self.strengths - self.strengths[rows].mean(), np.maximum(variances, 0)

    def ratings(self, anchors: Sequence[int]) -> dict[int, Rating]:
        leads, variances = self.relative_to(anchors)
        reach = Z_95 * np.sqrt(variances)
        rows = np.round(np.stack([leads, leads - reach, leads + reach], axis=1) * ELO_PER_LOGIT, 1) + 0.0
        return {version: Rating(*row) for version, row in zip(self.versions, rows.tolist(), strict=True)}


def fit_versions(by_author: Sequence[Sequence[int]], results: Vector, guesses: Mapping[int, float]) -> Fit:
    """Rate the versions in `by_author`, which has a list for each author, oldest first.

    A row of `results` holds two versions, then the count, the sum and the sum of squares of the first one's shares.
    A row may be negative, to undo another. Rows with any other version are left out.
    `guesses` are strengths from an earlier fit, which only save time.
    """
    versions = sorted(version for own in by_author for version in own)
    size = len(versions)
    all_pairs = _pairs_of(versions, results)
    results = results[np.isin(results[:, :2], versions).all(axis=1)]
    pairs = _pairs_of(versions, results)
    first, second = np.searchsorted(versions, results[:, :2]).T
    count, total, squares = results[:, 2], results[:, 3] / WHOLE, results[:, 4] / WHOLE**2
    prior = _prior_precision([np.searchsorted(versions, own) for own in by_author], size)
    # Estimating a version's strength uses up one degree of freedom, and the scatter is estimated from the rest.
    free_share = max(1 - np.count_nonzero(pairs) / max(count.sum(), 1), 0)

    strengths = np.array([guesses.get(version, 0.0) for version in versions])
    for _ in range(_MAX_STEPS):
        share = logistic(strengths[first] - strengths[second])
        information = count * share * (1 - share)
        residuals = (squares - 2 * share * total + count * share**2).sum()
        imagined = _IMAGINED_PAIRS / 4
        scatter = (residuals + imagined * _USUAL_SCATTER) / (information.sum() * free_share + imagined)
        links = np.bincount(first * size + second, information, size * size).reshape(size, size)
        links = (links + links.T) / scatter
        precision = prior + np.diag(links.sum(axis=1)) - links
        surplus = (total - count * share) / scatter
        slope = np.bincount(first, surplus, size) - np.bincount(second, surplus, size) - prior @ strengths
        step = np.linalg.solve(precision, slope)
        longest = np.abs(step).max()
        strengths += step / max(longest, 1)
        if longest < 1e-4:
            break
    return Fit(versions, strengths, np.linalg.inv(precision), float(scatter), pairs, all_pairs - pairs)


def _pairs_of(versions: Sequence[int], results: Vector) -> Vector:
    return np.bincount(results[:, :2].ravel(), results[:, 2].repeat(2), versions[-1] + 1)[list(versions)]


def _prior_precision(by_author: Sequence[Vector], size: int) -> Vector:
    precision, link = np.zeros((size, size)), _SPREAD_OF_CHANGES**-2
    for own in by_author:
        earlier, later = own[:-1], own[1:]
        precision[own[0], own[0]] += _SPREAD_OF_BOTS**-2
        precision[earlier, earlier] += link
        precision[later, later] += link
        precision[earlier, later] = precision[later, earlier] = -link
    return precision
