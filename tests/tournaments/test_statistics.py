import math

import pytest

from guandan.server.ratings.bradley_terry import rate
from guandan.server.ratings.samples import WHOLE, Samples
from guandan.server.tournaments.results import sprt_status
from guandan.v1 import tournament_pb2 as pb
from tests.tournaments.simulation import coverage, sequential_tests

TEST = pb.Sprt(elo0=0, elo1=20, alpha=0.05, beta=0.05)


def samples(*shares):
    return Samples(len(shares), sum(shares), sum(share * share for share in shares))


def test_three_quarters_of_the_score_is_191_elo():
    ratings = rate({(0, 1): samples(*[12, 6] * 5000)})
    assert ratings[0].elo - ratings[1].elo == pytest.approx(400 * math.log10(3), abs=0.2)
    assert ratings[0].elo == -ratings[1].elo


def test_an_interval_follows_the_scatter_of_the_pairs():
    # Shares of 1/3 and 2/3 have a deviation of 1/6, and near equality a share moves by a quarter of a logit.
    half_width = 1.96 * (1 / 6) / math.sqrt(10_000) * 4 * 400 / math.log(10) / 2
    rating = rate({(0, 1): samples(*[4, 8] * 5000)})[0]
    assert (rating.low, rating.high) == pytest.approx((-half_width, half_width), abs=0.1)


@pytest.mark.parametrize("pairs", [1, 10, 100_000])
def test_winning_everything_gives_finite_numbers(pairs):
    rating = rate({(0, 1): samples(*[WHOLE] * pairs)})[0]
    assert -2000 < rating.low < rating.elo < rating.high < 2000
    assert (rating.low > 0) == (pairs > 1)


def test_a_bot_that_forfeits_everything_does_not_blur_the_others():
    contest = {(0, 1): samples(*[4, 9] * 200)}
    alone = rate(contest)[0]
    beside = rate(contest | {(0, 2): samples(*[WHOLE] * 400), (1, 2): samples(*[WHOLE] * 400)})[0]
    assert (beside.elo, beside.low, beside.high) == pytest.approx((alone.elo, alone.low, alone.high), abs=1)


def test_entries_that_nothing_links_get_wide_intervals_and_the_unplayed_none():
    ratings = rate({(0, 1): samples(5, 8), (2, 3): samples(6, 7), (3, 4): Samples()})
    assert sorted(ratings) == [0, 1, 2, 3]
    assert all(rating.high - rating.low > 1000 for rating in ratings.values())


def test_the_sequential_test_needs_more_than_a_lucky_start():
    assert sprt_status(TEST, samples(12, 12, 12)).verdict == pb.VERDICT_UNDECIDED
    assert sprt_status(TEST, samples(*[12] * 12)).verdict == pb.VERDICT_STRONGER
    assert sprt_status(TEST, samples(*[6] * 50)).verdict == pb.VERDICT_NOT_STRONGER


@pytest.mark.parametrize(("size", "pairs", "boards"), [(2, 50, False), (8, 10, True)])
def test_intervals_cover_the_truth_in_1000_events(size, pairs, boards):
    assert 0.93 <= coverage(size, pairs, boards=boards) <= 0.97


@pytest.mark.slow
@pytest.mark.parametrize("boards", [True, False])
def test_the_sequential_test_keeps_its_error_rates_in_1000_events(boards):
    allowance = 2 * math.sqrt(0.05 * 0.95 / 1000)
    assert sequential_tests(TEST, 0, boards=boards)[0] <= TEST.alpha + allowance
    assert 1 - sequential_tests(TEST, 20, boards=boards)[0] <= TEST.beta + allowance
