import json
import os
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pytest

from guandan.bots import STRATEGIES
from guandan.bots.counting import CardCounter
from guandan.bots.options import list_options
from guandan.bots.planning import Planner
from guandan.bots.scoring import Scorer
from guandan.engine import Match, Rules
from guandan.training.heuristic import vector
from guandan.training.heuristic.comparison import compare
from guandan.training.heuristic.self_play import PRESETS
from guandan.training.heuristic.tuning import Progress, start_workers
from guandan.training.heuristic.vector import NAMES, PLAIN, SHIPPED, score_gradient


def run(*arguments):
    command = [sys.executable, "-m", "guandan.training.heuristic", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def install():
    yield vector.install
    vector.install(SHIPPED)


def options_of(view):
    """Each option's score and gradient, by its play and the plays that it leaves."""
    counter = CardCounter(view)
    planner, scorer = Planner(counter), Scorer(counter)
    return {
        (option.play and option.play.ranks, *[(play.kind, play.ranks) for play in planner.plays(option.rest)]): (
            scorer.score(option, planner),
            score_gradient(option, scorer, planner),
        )
        for option in list_options(planner, scorer.to_beat)
    }


@pytest.mark.parametrize("rules", PRESETS.values(), ids=PRESETS)
def test_the_gradient_predicts_how_the_heuristics_scores_change(rules, install):
    nudge = np.random.default_rng(1).normal(scale=1e-6, size=len(NAMES))
    match, checked = Match(rules, seed=3, deals=1), 0
    while not match.is_over:
        view = match.view(match.seat_to_act)
        install(SHIPPED + nudge)
        nudged = options_of(view)
        install(SHIPPED)
        for key, (score, gradient) in options_of(view).items():
            if key in nudged:
                assert nudged[key][0] - score == pytest.approx(nudge @ gradient, abs=1e-10)
                checked += 1
        match.apply(view.seat, STRATEGIES["heuristic"](view, 0))
    assert checked > 200


@pytest.mark.slow
def test_a_resumed_run_on_two_workers_equals_an_unbroken_run_on_one(tmp_path):
    unbroken, resumed = tmp_path / "unbroken.json", tmp_path / "resumed.json"
    for file, steps, workers in [(unbroken, 2, 1), (resumed, 1, 2), (resumed, 2, 2)]:
        done = run("tune", file, "--deals", 11, "--steps", steps, "--workers", workers)
        assert done.returncode == 0, done.stderr
    assert resumed.read_text() == unbroken.read_text()
    # Even 22 deals move the weights towards the shipped ones.
    assert (Progress.load(resumed).array - PLAIN) @ (SHIPPED - PLAIN) > 0


def test_a_comparison_tells_equal_weights_from_bad_ones():
    with patch.dict(os.environ), start_workers(1) as pool:
        same = compare(SHIPPED, SHIPPED, Rules.house(), 2, 0, pool)
        opposite = compare(-SHIPPED, SHIPPED, Rules.competition(), 2, 0, pool)
    assert same == (0.5, 0, 1)
    assert opposite.out_first == 0
    assert opposite.agreement < 0.5


def test_the_file_of_another_run_or_program_is_refused_and_kept(tmp_path):
    file = tmp_path / "weights.json"
    Progress.start(seed=5, deals_per_step=20).save(file)
    for text, complaint in [(file.read_text(), "--seed 5 --deals 20"), (json.dumps({"a": 1}), "not written by")]:
        file.write_text(text)
        done = run("tune", file)
        assert done.returncode == 1
        assert complaint in done.stderr
        assert file.read_text() == text
