"""Wald's sequential test, on the normal approximation to the mean share of a pair."""

from __future__ import annotations

import math

from guandan.server.ratings.samples import WHOLE, Samples, expected_share
from guandan.v1 import tournament_pb2 as pb


def sprt_status(test: pb.Sprt, samples: Samples) -> pb.SprtStatus:
    lower, upper = math.log(test.beta / (1 - test.alpha)), math.log((1 - test.beta) / test.alpha)
    llr = _log_likelihood_ratio(samples, expected_share(test.elo0), expected_share(test.elo1))
    verdict = pb.VERDICT_STRONGER if llr >= upper else pb.VERDICT_NOT_STRONGER if llr <= lower else pb.VERDICT_UNDECIDED
    return pb.SprtStatus(llr=llr, lower_bound=lower, upper_bound=upper, verdict=verdict)


def _log_likelihood_ratio(samples: Samples, share0: float, share1: float) -> float:
    # One imagined pair, half won and half lost, keeps a run of like results from passing for certainty.
    count = samples.count + 1
    mean = (samples.total / WHOLE + 0.5) / count
    variance = (samples.squares / WHOLE**2 + 0.5) / count - mean**2
    return (share1 - share0) * (samples.total / WHOLE - samples.count * (share0 + share1) / 2) / variance
