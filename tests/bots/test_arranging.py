import doctest
import random
from collections import Counter

import pytest

from guandan.bots import arrange, arranging, hints
from guandan.engine import Match, Position, Rank, parse_cards, readings, wild_card
from guandan.engine.cards import DECK, LEVELS, without
from tests.bots.positions import ranks, spelt, turn
from tests.engine.tables import COMPETITION, HOUSE, random_rules
from tests.needs import ROOT


@pytest.mark.parametrize(
    ("hand", "rules", "plays"),
    [
        ("", HOUSE, ""),
        ("H2", HOUSE, "2"),
        ("S3 C4 D5 S6 C7 D8 S9", HOUSE, "3456789"),
        ("S3 C4 D5 S6 C7 D8 S9 C9", COMPETITION, "8 99 34567"),
        ("SA C2 D3 S4 C5", COMPETITION, "A2345"),
        ("SA C2 D3 S4 C5", HOUSE, "3 4 5 A 2"),
        ("S3 C3 S7 C7 D7 SK CK", HOUSE, "KK 77733"),
        ("S4 C4 S5 C5 S6 C6 SJ CJ DJ SQ CQ DQ", COMPETITION, "445566 JJJQQQ"),
        ("S5 C5 D5 H5 S6 C7", HOUSE, "6 7 5555"),
        ("S8 C8 D8 H2 S4", HOUSE, "4 8882"),
        ("S5 C5 S6 S7 S9 H2", COMPETITION, "5 56729"),
        ("SB SB HR HR S3", HOUSE, "3 BBRR"),
    ],
)
def test_splits(hand, rules, plays):
    assert sorted(map(ranks, arrange(parse_cards(hand), Rank.TWO, rules))) == sorted(plays.split())


def test_any_hand_is_split_into_real_plays_that_hold_each_card_once():
    rng = random.Random(1)
    for _ in range(300):
        rules, level = random_rules(rng), rng.choice(LEVELS)
        wild = wild_card(level)
        # Few suits make straight flushes compete for cards.
        stock = [card for card in DECK if card is not wild and (card.suit == 0 or rng.random() < 0.4)]
        hand = rng.sample(stock, rng.randint(1, 26)) + [wild] * rng.randint(0, 2)
        plays = arrange(hand, level, rules)
        assert sorted(card for play in plays for card in play.cards) == sorted(hand)
        assert all(play in readings(play.cards, level, rules) for play in plays)


@pytest.mark.parametrize(
    ("hand", "grouped", "play", "expected"),
    [
        ("S9 C9", "S9", "S9", "C9"),
        ("S9 S9 C9", "S9", "S9", "S9"),
        ("S9 S9 C9", "S9", "S9 S9", "S9 C9"),
        ("S9 C9 H2", "S9", "S9 C9", "S9 C9"),
        ("S9 C9 H2", "H2", "S9 H2", "S9 C9"),
        ("S2 H2 CA", "S2", "S2", "S2"),
        ("SB HR", "SB", "SB", "SB"),
        ("S7 C7 D7 S9 C9 D9 SK CK", "S9 C9", "S7 C7 D7 S9 C9", "S7 C7 D7 C9 D9"),
        ("S3 S4 S5 S6 S7 C7", "S7", "S3 S4 S5 S6 S7", "S3 S4 S5 S6 S7"),
        ("S3 S4 S5 S6 S7 C7", "C7", "S3 S4 S5 S6 C7", "S3 S4 S5 S6 C7"),
        ("S3 C3 S4 S5 S6 S7 D7", "C3 S7", "C3 S4 S5 S6 S7", "S3 S4 S5 S6 D7"),
    ],
)
def test_loose_cards_replace_grouped_ones_only_in_the_same_play(hand, grouped, play, expected):
    view = turn(hand)
    assert spelt(arranging.with_loose_cards(view.judge(play), parse_cards(grouped), view)) == expected


def test_a_hint_with_loose_cards_is_legal_and_takes_no_more_from_the_groups():
    rng, swaps = random.Random(2), 0
    for seed in range(8):
        match = Match(random_rules(rng), seed=seed, start=Position(level=rng.choice(LEVELS), previous_order=[0, 2, 1]))
        for _ in range(12):
            view = match.view(match.seat_to_act)
            grouped = tuple(rng.sample(view.hand, len(view.hand) // 2))
            loose, suggested = Counter(without(view.hand, grouped)), hints(view)
            for hint in suggested:
                action = arranging.with_loose_cards(hint, grouped, view)
                assert view.judge(action) == action
                assert (action.kind, action.rank, action.report) == (hint.kind, hint.rank, hint.report)
                assert Counter(action.cards) - loose <= Counter(hint.cards) - loose
                swaps += action != hint
            match.apply(view.seat, suggested[0])
    assert swaps > 20


def test_the_examples():
    page = (ROOT / "docs" / "built-in-bots.md").read_text(encoding="utf-8").replace("```", "")
    examples = doctest.DocTestParser().get_doctest(page, {}, "built-in-bots.md", None, 0)
    # From the source, since a compiled module has no docstrings.
    source = (ROOT / "engine/guandan/bots/arranging.py").read_text(encoding="utf-8").replace('"""', "")
    docstrings = doctest.DocTestParser().get_doctest(source, vars(arranging), "arranging.py", None, 0)
    for result in map(doctest.DocTestRunner().run, (docstrings, examples)):
        assert result.attempted > result.failed == 0
