"""Training plays on tables of its own. They must follow the engine's rules, and give the inputs that play gives."""

import random

import numpy as np
import pytest

from guandan.bots.expert import features
from guandan.bots.expert.hands import Hand, counts_of
from guandan.bots.expert.moves import Candidate, Move, list_candidates
from guandan.bots.expert.splits import best_split, read_odds
from guandan.bots.expert.stakes import board_stakes
from guandan.bots.expert.views import action_of, hand_of, setting_of, situation_of
from guandan.engine import PASS, Match, Position, Rank
from guandan.engine.cards import DECK, LEVELS
from guandan.engine.events import DealEnded
from tests import needs
from tests.engine.tables import random_rules

# numba takes about half a minute to compile the tables, so these tests share one process.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(600), pytest.mark.xdist_group("numba")]


@pytest.fixture
def training():
    try:
        from guandan.training.expert import __main__, learning, tables
    except ModuleNotFoundError as error:
        needs.missing(f"{error.name} is not installed: pip install '.[train]'")
    return __main__, learning, tables


def situation_row(view):
    situation, row = situation_of(view), [0.0] * features.SITUATION_WIDTH
    odds = read_odds(situation.unseen, situation.card_counts, situation.setting.level)
    features.write_situation(row, situation, odds, best_split(situation.hand, situation.setting, odds.worths))
    return row


def must_pass(view):
    situation = situation_of(view)
    return view.to_beat and len(list_candidates(situation.hand, situation.to_beat, situation.setting, 0)) == 1


def test_a_table_and_the_engine_agree_throughout_random_deals(training):
    *_, tables = training
    rng, generator, results = random.Random(1), np.random.default_rng(1), set()
    table = np.zeros(1, tables.TABLE)
    for seed in range(60):
        match = Match(random_rules(rng), seed=seed, deals=1, start=Position(level=rng.choice(LEVELS), leader=0))
        tables.deal(table[0], generator)
        dealt, level = table["hands"][0], Rank(table["level"][0] + 2)
        assert np.bitwise_count(dealt).sum(-1).tolist() == [27] * 4
        assert sum(counts_of(Hand(*hand)) for hand in dealt) == counts_of(hand_of(DECK, level))

        view = match.view(0)
        table["level"], *switches = setting_of(match.rules, view.level)
        table["switches"], table["stakes"] = switches, board_stakes(match.rules)
        table["hands"] = [hand_of(match.view(seat).hand, view.level) for seat in range(4)]
        sign = 1
        while sign:
            view, choices = match.view(match.seat_to_act), tables.list_choices(table)
            assert table["seat"] == view.seat
            np.testing.assert_allclose(choices.situations[0], situation_row(view), atol=1e-5)
            chosen = rng.randrange(len(choices.outcomes))
            outcome = choices.outcomes[chosen].tolist()
            events = match.apply(view.seat, action_of(Candidate(Move(*outcome[:3]), Hand(*outcome[3:])), view))
            (stake,), (sign,) = tables.play(table, choices, np.array([chosen]), generator)
            while sign and must_pass(match.view(match.seat_to_act)):
                match.apply(match.seat_to_act, PASS)
            assert not sign or (sign > 0) == (match.seat_to_act % 2 == view.team)
        while not match.is_over:
            events = match.apply(match.seat_to_act, match.view(match.seat_to_act).weakest_action)
        (ended,) = (event for event in events if isinstance(event, DealEnded))
        results.add(levels := ended.gain if ended.order[0] % 2 == view.team else -ended.gain)
        assert 9 * stake == pytest.approx(levels + (6 if ended.order[0] % 2 == view.team else -6))
    assert results == {3, 2, 0, -1}


def test_a_run_that_is_stopped_and_resumed_gives_the_same_weights(training, tmp_path, monkeypatch):
    command, learning, _ = training
    command.train(tmp_path / "whole", rounds=3, groups=2, seed=5)

    train_round = learning.train_round

    def stop_in_the_last_round(progress, threads):
        if progress.round == 2:
            raise KeyboardInterrupt
        train_round(progress, threads)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(command, "_ROUNDS_PER_SAVE", 1)
        patch.setattr(learning, "train_round", stop_in_the_last_round)
        command.train(tmp_path / "resumed", rounds=3, groups=2, seed=5)
    with pytest.raises(SystemExit, match="--seed 5: use those or another folder"):
        command.train(tmp_path / "resumed", rounds=3, groups=2, seed=6)
    command.train(tmp_path / "resumed", rounds=3, groups=2, seed=5)

    whole, resumed = (dict(np.load(tmp_path / run / "weights.npz")) for run in ("whole", "resumed"))
    np.testing.assert_equal(resumed, whole)
    first = learning.start(groups=2, seed=5).weights
    assert all((value != first[name]).any() for name, value in whole.items())
