"""Every legal list fits the action space, with a number of its own for each action."""

import random
from collections import Counter

import numpy as np
import pytest

from guandan.engine import Card, Kind, Malformed, Match, OutOfTurn, Position, Rules, TooLow, wild_card
from guandan.engine.cards import DECK, LEVELS, without
from guandan.env import action_at, action_count, action_mask, action_numbers, encode_actions
from tests.engine.tables import COMPETITION, HOUSE, play, table

EVERY_RUN = Rules.house(low_runs=True)


def lead(hand, level, rules):
    others = [[card] for card in without(DECK, hand)[:3]]
    return Match(rules, start=Position(hands=[hand, *others], level=level, leader=0)).view(0)


def class_of(action, level):
    """As docs/engine.md defines it."""
    naturals = [card for card in action.cards if card is not wild_card(level)]
    suit = naturals[0].suit if action.kind is Kind.STRAIGHT_FLUSH else None
    return action.kind, action.rank, suit, len(action.cards), tuple(sorted(card.rank for card in naturals))


def rich_hand(rng, level):
    """Both wilds, and cards from a few neighbouring ranks or a few suits, which make the long runs and large bombs."""
    wild, first, ranks = wild_card(level), rng.randrange(15), rng.choice([3, 5, 8, 15, 15])
    suits = {None, *rng.sample(range(4), rng.choice([1, 2, 4]))}
    pool = [card for card in DECK if card is not wild and (card.rank - first) % 15 < ranks and card.suit in suits]
    return [wild, wild, *rng.sample(pool, min(25, len(pool)))]


@pytest.mark.parametrize("rules", [HOUSE, COMPETITION, EVERY_RUN], ids=["house", "competition", "every run"])
def test_a_number_stands_for_one_class_in_any_hand_at_any_level(rules):
    rng, meanings = random.Random(0), set()
    for level in LEVELS * 2:
        view = lead(rich_hand(rng, level), level, rules)
        actions, numbers = view.legal_actions, action_numbers(view)
        assert np.flatnonzero(action_mask(view)).tolist() == sorted(numbers)
        assert action_at(view, numbers[-1]) is actions[-1]
        meanings |= {(number, class_of(action, level)) for number, action in zip(numbers, actions, strict=True)}
    numbers, classes = map(set, zip(*meanings, strict=True))
    assert len(numbers) == len(classes) == len(meanings)
    assert {kind for kind, *_ in classes} == set(Kind) - {Kind.PASS, Kind.TRIBUTE, Kind.RETURN}


def test_the_longest_house_list_is_not_cut():
    spades_and_clubs = [card for card in DECK[4:52] if card.suit in (0, 2)]
    view = lead([Card.H2, Card.H2, Card.D5, *spades_and_clubs], "2", HOUSE)
    assert action_mask(view).sum() == len(encode_actions(view)) == len(view.legal_actions) == 5837


def test_the_longest_plays_have_numbers():
    triples = [card for card in DECK[:36] if card.suit != 1]
    eight_threes = [card for card in DECK if card.rank == 3]
    for hand, level, kind in [
        (triples, "A", Kind.CONSECUTIVE_TRIPLES),
        ([card for card in DECK[:52] if card.suit in (0, 2)], "2", Kind.CONSECUTIVE_PAIRS),
        ([*eight_threes, Card.H2, Card.H2], "2", Kind.BOMB),
    ]:
        view = lead(hand, level, EVERY_RUN)
        played = action_at(view, action_numbers(view, [f"{kind!s} {hand[0].rank!s}: {' '.join(map(str, hand))}"])[0])
        assert (played.kind, Counter(played.cards)) == (kind, Counter(hand))


def test_numbers_stay_as_they_are_since_trained_nets_depend_on_them():
    assert [action_count(rules) for rules in ("competition", "house", EVERY_RUN)] == [2321, 10384, 16356]
    match = table("S3 S4 S5 S6 S7 H2 | S8 | S9 | ST")
    assert action_numbers(match.view(0), ["S3", "H2", "S4 H2", "S3 S4 S5 S6 S7"]).tolist() == [111, 110, 144, 5325]
    play(match, "S3")
    assert action_numbers(match.view(1), ["pass"]).tolist() == [0]


def test_other_suits_share_a_number_except_in_a_tribute():
    view = table("S3 C3 | S4 | S5 | S6").view(0)
    assert len(set(action_numbers(view, ["S3", "C3"]))) == 1
    payer = table("S3 | S4 | S5 | SK CK", COMPETITION, previous_order=(0, 1, 2)).view(3)
    assert [str(action_at(payer, number)) for number in action_numbers(payer)] == ["tribute K: SK", "tribute K: CK"]


def test_a_move_that_is_not_legal_has_no_number():
    match = table("S5 S6 | S4 S7 | S8 | S9")
    play(match, "S5")
    with pytest.raises(TooLow):
        action_numbers(match.view(1), ["S4"])
    with pytest.raises(Malformed, match="seat 1 cannot take action 1 now"):
        action_at(match.view(1), 1)
    with pytest.raises(OutOfTurn):
        action_at(match.view(2), 0)
    assert not action_mask(match.view(2)).any()
