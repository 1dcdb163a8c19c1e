from random import Random
from statistics import median

import pytest

from tests.ladders.simulation import SimulatedLadder, season


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_pairing_ranks_as_well_as_random_pairing_with_twice_the_encounters():
    assert season(0, 8, at_random=False) <= season(0, 16, at_random=True)


def test_bots_that_lose_every_game_draw_no_more_than_the_others_and_then_the_ladder_idles():
    random = Random(1)
    ladder = SimulatedLadder([*(random.gauss(0, 150) for _ in range(10)), -5000, -5000], random)
    ladder.play_until_idle()
    assert max(ladder.encounters[10], ladder.encounters[11]) <= 2 * median(
        ladder.encounters[each] for each in range(10)
    )
    assert ladder.misordered() < 0.1

    ladder.resubmit(3, 50)
    ladder.rate()
    assert ladder.active[3] in ladder.choose()


def test_a_slow_bot_gets_fewer_encounters_but_is_not_left_out():
    ladder = SimulatedLadder([0] * 10, Random(2))
    for _ in range(60):
        ladder.play(*ladder.choose(seconds=[1] * 9 + [50]))
        ladder.rate()
    assert 1 <= ladder.encounters[9] < min(ladder.encounters[each] for each in range(9)) / 2


def test_a_trivial_change_starts_from_the_rating_that_the_author_had():
    ladder = SimulatedLadder([0, -300], Random(3))
    for _ in range(20):
        ladder.play(0, 1)
    ladder.resubmit(1, 0)
    ladder.rate()
    _, old, new = ladder.fit.ratings([0]).values()
    assert new.elo == old.elo < -250 and new.low < old.low


def test_a_version_plays_again_when_its_opponents_have_dropped_out_of_the_fit():
    ladder = SimulatedLadder([0, 0, 0, 0], Random(4))
    for _ in range(100):
        ladder.play(0, 1)
        ladder.play(2, 3)
    del ladder.lines[3]
    ladder.rate()
    assert 2 in ladder.choose()


def test_the_intervals_cover_the_true_rating_95_times_in_100():
    covered = []
    for seed in range(200):
        random = Random(seed)
        ladder = SimulatedLadder([random.gauss(0, 250) for _ in range(8)], random)
        for number in range(60):
            if number % 10 == 5:
                ladder.resubmit(random.randint(1, 7), random.gauss(0, 200))
            ladder.play(*ladder.choose_at_random())
        ladder.rate()
        ratings = ladder.fit.ratings([0])
        covered += [
            ratings[v].low <= ladder.true_elo[v] - ladder.true_elo[0] <= ratings[v].high for v in ladder.active[1:]
        ]
    assert 0.93 <= sum(covered) / len(covered) <= 0.97
