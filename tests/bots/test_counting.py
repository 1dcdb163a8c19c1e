import pytest

from guandan.bots.counting import CardCounter
from guandan.engine import Kind, Rank, power
from tests.bots.positions import turn
from tests.engine.tables import play, table

SMALL_JOKER = power(Rank.SMALL_JOKER, Rank.TWO)


def test_the_odds_of_one_card_are_its_share_of_the_unseen_cards():
    counter = CardCounter(turn("HR S3", others=(10, 5, 20)))
    assert counter.beat_chance(1, Kind.SINGLE, 1, SMALL_JOKER) == pytest.approx(10 / 106)
    assert counter.beat_chance(3, Kind.SINGLE, 1, SMALL_JOKER) == pytest.approx(20 / 106)


def test_played_cards_beat_nothing():
    assert CardCounter(turn("HR S3", moves="HR")).unbeaten_chance(Kind.SINGLE, 1, SMALL_JOKER) == 1


def test_a_short_hand_cannot_follow_a_long_play():
    counter = CardCounter(turn("S3", others=(4, 9, 20)))
    assert counter.beat_chance(1, Kind.FULL_HOUSE, 5, 3) == 0 < counter.beat_chance(3, Kind.FULL_HOUSE, 5, 3)


def test_a_pass_counts_against_a_seat_only_when_an_opponent_was_winning():
    counter = CardCounter(turn("S3", others=(9, 9, 9), moves="S8 C8, pass, pass"))
    opponent_of_leader, partner_of_leader, leader = (counter.beat_chance(seat, Kind.PAIR, 2, 8) for seat in (2, 3, 1))
    assert opponent_of_leader < partner_of_leader == leader


def test_a_tribute_is_known_to_be_with_its_receiver_until_it_is_played():
    match = table("S3 S4 | S5 S6 | HR S7 | S8 S9", previous_order=[1, 3, 0])
    play(match, "HR, S4, S5, S8")
    counter = CardCounter(match.view(0))
    assert (
        counter.beat_chance(1, Kind.SINGLE, 1, SMALL_JOKER) == 1 > counter.beat_chance(3, Kind.SINGLE, 1, SMALL_JOKER)
    )
    play(match, "HR")
    assert CardCounter(match.view(0)).beat_chance(1, Kind.SINGLE, 1, SMALL_JOKER) < 0.1
