"""What each field holds, that no hidden card shows, and that a live turn encodes as a view does."""

import random
from collections import Counter

import numpy as np
import pytest

from guandan.client import Bot, play_match
from guandan.engine import Card, Kind, Match, NotHeld, Phase, Position, format_cards, parse_cards
from guandan.engine.cards import DECK, LEVELS, without
from guandan.engine.rules import SWITCHES
from guandan.env import (
    ACTION_FIELDS,
    ACTION_SIZE,
    HISTORY_FIELDS,
    HISTORY_SIZE,
    OBSERVATION_FIELDS,
    action_mask,
    encode_actions,
    encode_history,
    encode_observation,
)
from tests.engine.tables import COMPETITION, HOUSE, finish, play, random_move, random_rules, table

GROUPS = [*"23456789TJQKA", "level", "B", "R", "wild"]
MOVE_SIZE = ACTION_FIELDS["length"].stop


def field(view, name, rows=None):
    values = encode_observation(view)[OBSERVATION_FIELDS[name]]
    return values if rows is None else values.reshape(rows, -1)


def cards_in(counts):
    return format_cards(card for card, count in zip(Card, counts, strict=True) for _ in range(count))


def marked(values):
    return np.flatnonzero(values).tolist()


def sets_in(values):
    return {GROUPS[group]: size + 1 for group, size in np.argwhere(values.reshape(len(GROUPS), 4))}


def set_sizes(cards, level):
    names = ("level" if card.rank is level else str(card.rank) for card in cards)
    groups = Counter("wild" if str(card) == f"H{level!s}" else name for card, name in zip(cards, names, strict=True))
    return {group: min(size, 4) for group, size in groups.items()}


def everything(turn):
    return [encode(turn).tobytes() for encode in (encode_observation, encode_actions, encode_history, action_mask)]


def test_an_observation_counts_seats_from_the_viewer():
    match = table("S3 C3 S4 | S9 C9 S5 H5 SB HR SK SK CK CK DK | S6 S7 | SA CA", level="5")
    play(match, "S3 C3, S9 C9, pass, SA CA, pass")
    view = match.view(1)
    assert cards_in(field(view, "hand")) == "S5 H5 SK SK CK CK DK SB HR"
    assert sets_in(field(view, "hand_sets")) == {"K": 4, "level": 1, "wild": 1, "B": 1, "R": 1}
    assert [cards_in(row) for row in field(view, "played", 4)] == ["S9 C9", "", "SA CA", "S3 C3"]
    unseen = dict(zip(GROUPS, field(view, "unseen_groups"), strict=True))
    assert [unseen[group] for group in ("2", "3", "5", "K", "level", "wild", "R")] == [8, 6, 0, 3, 5, 1, 1]
    assert [marked(row) for row in field(view, "card_counts", 4)] == [[9], [2], [0], [1]]
    assert cards_in(field(view, "to_beat")[ACTION_FIELDS["cards"]]) == "SA CA"
    assert marked(field(view, "winning_seat")) == [2]
    history = encode_history(view)
    assert [Kind(marked(row[HISTORY_FIELDS["kind"]])[0] + 1).name for row in history[1:]] == ["PAIR", "PASS"] * 2
    assert [marked(row[HISTORY_FIELDS["seat"]]) for row in history] == [[3], [0], [1], [2], [3]]
    assert field(view, "last_moves", 4).tolist() == history[:0:-1].tolist()
    assert [marked(row) for row in field(view, "order", 3)] == [[2], [], []]
    assert (marked(field(view, "phase")), marked(field(view, "level"))) == ([2], [3])
    assert field(view, "switches").tolist() == [getattr(HOUSE, switch) for switch in SWITCHES]


def test_an_observation_shows_a_missed_report():
    match = table("S3 S4 | S5 | S6 | S7")
    match.apply(0, "S3", report=0)
    assert marked(field(match.view(1), "barred")) == [3]


def test_an_observation_shows_tribute_paid_returned_or_refused():
    match = table("S3 S4 | S5 | S6 | S7 SK", COMPETITION, previous_order=(0, 1, 2))
    assert marked(field(match.view(3), "phase")) == [0]
    play(match, "SK, S3")
    view = match.view(1)
    assert [cards_in(row) for row in field(view, "gave", 4)] == ["", "", "SK", "S3"]
    assert [cards_in(row) for row in field(view, "received", 4)] == ["", "", "S3", "SK"]
    assert [marked(row) for row in field(view, "previous_order", 3)] == [[3], [0], [1]]
    refused = table("S3 S4 | S5 | S6 | HR HR", COMPETITION, previous_order=(0, 1, 2))
    assert (marked(field(view, "anti_tribute")), marked(field(refused.view(1), "anti_tribute"))) == ([], [2])


def test_an_observation_puts_the_viewers_team_first():
    match = table("S3 | S4 | S5 | S6", team_levels=("A", "5"), level_team=0)
    finish(match, (1, 0, 3))
    for seat, levels, failures, level_team in [(2, [[12], [5]], [1, 0], [1]), (3, [[5], [12]], [0, 1], [0])]:
        view = match.view(seat)
        assert [marked(row) for row in field(view, "team_levels", 2)] == levels
        assert (field(view, "failures").tolist(), marked(field(view, "level_team"))) == (failures, level_team)


def test_two_readings_of_the_same_cards_differ():
    view = table("S8 S9 ST SJ H2 | S4 | S5 | S6").view(0)
    rows = encode_actions(view, ["straight 7: S8 S9 ST SJ H2", "straight flush 8: S8 S9 ST SJ H2", "H2"])
    assert [marked(row[ACTION_FIELDS["kind"]]) for row in rows] == [[5], [8], [1]]
    assert [marked(row[ACTION_FIELDS["strength"]]) for row in rows] == [[6], [7], [14]]
    assert [GROUPS[group] for group in marked(rows[0, ACTION_FIELDS["groups"]])] == ["8", "9", "T", "J", "wild"]
    assert rows[:, ACTION_FIELDS["goes_out"]].ravel().tolist() == [1, 1, 0]


@pytest.mark.parametrize("seed", range(3))
def test_the_rows_agree_with_the_view_throughout_a_deal(seed):
    rng = random.Random(seed)
    match = Match(random_rules(rng), seed=seed, deals=1, start=Position(level=LEVELS[seed], previous_order=(1, 3)))
    while not match.is_over:
        view = match.view(match.seat_to_act)
        assert parse_cards(cards_in(field(view, "unseen"))) == tuple(sorted(view.unseen))
        assert marked(field(view, "card_counts", 4)[0]) == [len(view.hand)]
        rows = encode_actions(view)
        assert len({row.tobytes() for row in rows}) == len(view.legal_actions)
        for row, action in zip(rows, view.legal_actions, strict=True):
            assert cards_in(row[ACTION_FIELDS["cards"]]) == format_cards(sorted(action.cards))
            assert row[ACTION_FIELDS["length"]] == len(action.cards)
            assert sets_in(row[ACTION_FIELDS["sets_kept"]]) == set_sizes(without(view.hand, action.cards), view.level)
        seat, action = random_move(match, rng)
        [row] = encode_actions(match.view(seat), [action])
        match.apply(seat, action)
        if view.phase is Phase.PLAY:
            last = encode_history(match.view(0))[-1]
            assert (last[:MOVE_SIZE].tolist(), marked(last[HISTORY_FIELDS["seat"]])) == (
                row[:MOVE_SIZE].tolist(),
                [seat],
            )


@pytest.mark.parametrize("rules", [HOUSE, COMPETITION], ids=["house", "competition"])
def test_changing_the_hidden_cards_changes_nothing(rules):
    rng, match = random.Random(1), Match(rules, seed=1, deals=1)
    while not match.is_over:
        view = match.view(rng.randrange(4))
        unseen = iter(rng.sample(view.unseen, len(view.unseen)))
        hands = [
            view.hand if seat == view.seat else [next(unseen) for _ in range(count)]
            for seat, count in enumerate(view.card_counts)
        ]
        assert everything(Match.imagine(view, hands).view(view.seat)) == everything(view)
        match.apply(*random_move(match, rng))


def test_an_observation_does_not_depend_on_those_before_it():
    rng, views = random.Random(2), []
    for rules, level in [(HOUSE, "2"), (HOUSE, "2"), (HOUSE, "3"), (COMPETITION, "3")]:
        match = Match(rules, start=Position(level=level))
        for _ in range(12):
            views.append(match.view(0))
            match.apply(*random_move(match, rng))
    encoded = [(view, encode_observation(view).tobytes()) for view in views]
    rng.shuffle(encoded)
    for view, expected in encoded:
        observation = encode_observation(view)
        assert observation.tobytes() == expected
        assert parse_cards(cards_in(field(view, "unseen"))) == tuple(sorted(view.unseen))
        assert marked(field(view, "level")) == [view.level - 2]
        observation.fill(9)


def test_a_bots_turn_encodes_as_its_view():
    phases = set()

    class Encoding(Bot):
        def choose(self, turn):
            assert everything(turn) == everything(turn.view)
            phases.add(turn.view.phase)
            return turn.legal_actions[0]

        pay_tribute = return_card = choose

    hands = [DECK[seat:24:4] for seat in range(4)]
    play_match(Encoding, deals=1, start=Position(hands=hands, previous_order=(0, 2)))
    assert phases == {Phase.TRIBUTE, Phase.RETURN, Phase.PLAY}


def test_no_rows_out_of_turn_and_clear_errors():
    match = table("S3 | S4 | S5 | S6")
    assert encode_actions(match.view(1)).shape == (0, ACTION_SIZE)
    assert encode_history(match.view(1)).shape == (0, HISTORY_SIZE)
    with pytest.raises(NotHeld):
        encode_actions(match.view(0), ["SA"])
    with pytest.raises(TypeError, match="give a View or a Turn, not a Match"):
        encode_observation(match)
