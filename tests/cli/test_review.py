import json

import pytest
from typer.testing import CliRunner

from guandan.bots import STRATEGIES
from guandan.cli import UsageError
from guandan.cli.main import app
from guandan.engine import Match, Position, Rules
from guandan.engine.events import Played
from guandan.engine.logs import load_match, match_log

ENVIRONMENT = {"LC_ALL": "C", "COLUMNS": "100"}
RULES = Rules.competition()
NAMES = ["Ann", "[red]Bo\x1b[2J", "张三", "Di"]
# Seat 1's partner goes out at once, and seat 1 could follow with its last card. It passes, and then never can.
START = Position(hands=("S9 HR", "ST", "SB SB", "S3"), leader=3)
MOVES = ("S3", "S9", "pass", "pass", "HR", "pass", "pass", "SB SB")


def log_of(moves=MOVES, deals=1, **options):
    match = Match(RULES, start=START, deals=deals, seed=1)
    events = list(match.opening)
    for move in moves:
        events += match.apply(match.seat_to_act, move)
    passed = [index for index, event in enumerate(events) if isinstance(event, Played) and event.seat == 1]
    return match_log(
        RULES, events, players=NAMES, given_hands=True, server_moves=dict.fromkeys(passed[:1], "timeout"), **options
    )


def review(tmp_path, *arguments, logs=None, text=None):
    path = tmp_path / "log.jsonl"
    path.write_text(text or "".join(json.dumps(log) + "\n" for log in logs or [log_of()]))
    return CliRunner().invoke(app, ["review", str(path), *arguments], catch_exceptions=False, env=ENVIRONMENT)


def test_json_has_every_decision_with_the_experts_move(tmp_path):
    [deal] = json.loads(review(tmp_path, "--json").stdout)["deals"]
    decisions, blunder = deal["decisions"], deal["decisions"][2]
    assert (len(decisions), len(deal["swing"]), deal["swing"][-1], deal["result"]) == (8, 9, -1, -1)
    assert (blunder["number"], blunder["seat"], blunder["player"], blunder["source"]) == (3, 1, NAMES[1], "timeout")
    assert (blunder["action"], blunder["best"]) == (["PASS"] * 3, ["Single", "T", ["ST"]])
    assert load_match(log_of(), blunder["move"]).seat_to_act == 1
    assert (decisions[0]["forced"], decisions[0]["cost"]) == (True, 0)


def timed_out_log():
    """East-West time out at every turn of a whole deal, so that any `expert` finds mistakes."""
    match = Match(RULES, deals=1, seed=1)
    events, timeouts = list(match.opening), {}
    while not match.is_over:
        view = match.view(match.seat_to_act)
        if view.team:
            timeouts[len(events)] = "timeout"
        events += match.apply(view.seat, view.weakest_action if view.team else STRATEGIES["greedy"](view, 0))
    return match_log(RULES, events, players=NAMES, server_moves=timeouts)


def test_text_has_the_plot_and_the_worst_mistakes_first_and_keeps_names_as_text(tmp_path):
    logs = [timed_out_log()]
    [deal] = json.loads(review(tmp_path, "--seat", "1", "--json", logs=logs).stdout)["deals"]
    costs = [mistake["cost"] for mistake in deal["mistakes"]]
    assert costs == sorted(costs, reverse=True) and len(costs) > 1
    assert {decision["seat"] for decision in deal["decisions"] + deal["mistakes"]} == {1}

    lines = review(tmp_path, "--seat", "1", "--top", "2", "--all", logs=logs).stdout.splitlines()
    assert lines[0] == "Line 1 · deal 1 · level 2 · South-North +3"
    # The plot ends at the result, which fills the six rows above the axis.
    assert lines[8].startswith(" 0 ┤") and "1" in lines[8]
    assert [line[len(lines[8]) - 1 :] for line in lines[2:8] + lines[9:15]] == ["█"] * 6 + [""] * 6
    assert [line for line in lines if " · costs " in line] == [
        f"{place}. Move {mistake['number']} · East ([red]Bo?[2J) · costs {mistake['cost']:.2f} levels"
        for place, mistake in enumerate(deal["mistakes"][:2], 1)
    ]
    assert sum("(timed out)" in line for line in lines) == 2 + len(deal["decisions"])
    assert "东西升 1 级" in review(tmp_path, "--lang", "zh").stdout


def test_a_line_and_a_deal_can_be_chosen_and_an_unfinished_deal_is_left_out(tmp_path):
    aborted = log_of((*MOVES, *first_moves_of_the_next_deal()), deals=2, ended="aborted")
    done = review(tmp_path, "--json", "--line", "2", logs=[{"not": "a log"}, aborted])
    answer = json.loads(done.stdout)
    assert (answer["line"], [deal["deal"] for deal in answer["deals"]]) == (2, [1])
    assert done.stderr == "guandan: line 2: deal 2 is left out, since it did not end\n"
    with pytest.raises(UsageError, match="holds no deal 2 that was played to its end"):
        review(tmp_path, "--deal", "2", logs=[aborted])


def test_a_terminal_with_no_room_for_the_plot_still_gets_the_review(tmp_path, monkeypatch):
    monkeypatch.setitem(ENVIRONMENT, "COLUMNS", "4")
    assert "Mistakes:" in "".join(review(tmp_path, logs=[timed_out_log()]).stdout.split())


def first_moves_of_the_next_deal():
    match = load_match(log_of(deals=2), len(MOVES))
    while len(match.view(0).history) < 2:
        yield (action := match.view(match.seat_to_act).legal_actions[0])
        match.apply(match.seat_to_act, action)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "holds no match log"),
        (json.dumps(log_of())[:-40], "line 1: not JSON"),
        ("[1]", "line 1: .*expected"),
        (json.dumps(log_of(MOVES[:3])), "holds no deal that was played to its end"),
        (json.dumps(log_of() | {"winner": 0}), "line 1: deal 1 breaks the rules: winner should be null"),
        (json.dumps(log_of()).replace('[["S9", "HR"]', "[[]"), "seat 0's hand is missing"),
    ],
    ids=["empty", "cut off", "no log", "in play", "faulty", "a hand hidden"],
)
def test_a_bad_log_gets_a_clear_error(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        review(tmp_path, text=text)
