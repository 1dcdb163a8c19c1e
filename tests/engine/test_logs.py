import copy
import json
import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guandan.engine import Match, Position, Rules
from guandan.engine.events import CardChosen, DealStarted, Played
from guandan.engine.logs import Unreadable, first_fault, match_log, moves_in
from guandan.engine.shuffle import secret_from_seed, secret_hash
from tests.engine.tables import COMPETITION, HOUSE, play, played_out, random_rules, table

SECRET = secret_from_seed(4)
PROOF = {"secret": SECRET.hex(), "secret_hash": secret_hash(SECRET)}


def short_log(rules, hands, moves, **position):
    match = table(hands, rules, deals=1, **position)
    return match_log(rules, match.opening + play(match, moves), given_hands=True)


THREE_DEALS = match_log(COMPETITION, played_out(Match(COMPETITION, secret=SECRET, deals=3)), **PROOF)
# Seat 3 pays first place and seat 1 second place; team 0 then passes A.
WON = short_log(
    HOUSE,
    "S3 S9 | SK S5 | S4 C9 | HR S6",
    "HR, SK, S3, S4, S9, pass, SK, pass, HR, pass, pass, pass, C9, pass, pass, S3, S4, S6",
    team_levels=["A", "7"],
    level_team=0,
    previous_order=(0, 2, 1),
)
TIMES = {"created_at": "2026-05-01T09:30:00.250Z", "started_at": "2026-05-01T09:30:01Z"}


def forfeited_log():
    """Seat 3 times out on its tribute and its first pass, and autoplay returns a card and leads for seat 0."""
    match = table("S3 S9 | SK S5 | S4 C9 | HR S6", HOUSE, deals=1, previous_order=(0, 2, 1))
    events = match.opening + play(match, "HR, SK, S9, S4, HR, pass, pass, pass")
    moves = [index for index, event in enumerate(events) if isinstance(event, CardChosen | Played)]
    reasons = {moves[0]: "timeout", moves[2]: "autoplay", moves[4]: "autoplay", moves[7]: "timeout"}
    origin = {"match_id": "m", **TIMES, "ended_at": "2026-05-01T09:29:00.000Z"}
    return match_log(
        HOUSE, events, given_hands=True, ended="forfeit", origin=origin, forfeits={3: "timeout"}, server_moves=reasons
    )


FORFEITED = forfeited_log()
POSITION = {"level": "2", "hand": ["S3", "H2", "S4", "C4"], "beat": ["Pair", "3", ["C3", "D3"]]}
GONE = object()


def changed(log, path, value):
    """A copy of a log with the value at a path such as "deals.0.leader" replaced, appended or, if GONE, removed."""
    log = target = copy.deepcopy(log)
    *parents, last = [int(key) if key.lstrip("-").isdigit() else key for key in path.split(".")]
    for key in parents:
        target = target[key]
    if value is GONE:
        del target[last]
    elif last == "+":
        target.append(value)
    else:
        target[last] = value
    return log


def where(log):
    fault = first_fault(log)
    return fault and (fault.deal, fault.action, fault.reason)


def test_a_log_in_full():
    rules = Rules.house(low_runs=True)
    match = table("S3 S9 | S4 | S5 | S6", rules, deals=1)
    events = match.opening + match.apply(0, "S3", report=0) + play(match, "S4, S5, pass, pass, S9")
    log = match_log(rules, events, players="abcd", given_hands=True)
    assert Rules.named("competition", **log.pop("all_switches")) == replace(rules, preset="competition")
    assert log == {
        "rules": "house",
        "switches": {"low_runs": True},
        "players": ["a", "b", "c", "d"],
        "given_hands": True,
        "winner": None,
        "deals": [
            {
                "level": "2",
                "team_levels": ["2", "2"],
                "hands": [["S3", "S9"], ["S4"], ["S5"], ["S6"]],
                "tribute": [],
                "returns": [],
                "leader": 0,
                "actions": [
                    [0, "Single", "3", ["S3"], {"reported": False}],
                    [1, "Single", "4", ["S4"]],
                    [2, "Single", "5", ["S5"]],
                    [3, "PASS"],
                    [0, "PASS"],
                    [0, "Single", "9", ["S9"]],
                ],
                "order": [1, 2, 0],
                "levels_after": ["2", "2"],
            }
        ],
    }


@pytest.mark.parametrize("seed", range(6))
def test_the_log_of_any_match_verifies(seed):
    rules = replace(random_rules(random.Random(seed)), three_failures_reset=True)
    match = Match(rules, secret=SECRET, deals=12, start=Position(level="A", level_team=seed % 2))
    log = json.loads(json.dumps(match_log(rules, played_out(match, seed), **PROOF)))
    assert first_fault(log) is None
    assert (log["winner"], log.get("ended")) == (match.winner, None)


@pytest.mark.parametrize("rules", [HOUSE, COMPETITION])
def test_a_match_cut_short_anywhere_verifies(rules):
    start = Position(hands=["S3 S9", "SK S5", "S4 C9", "HR S6"], previous_order=(0, 2, 1))
    events = played_out(Match(rules, secret=SECRET, deals=2, start=start))
    second_deal = max(index for index, event in enumerate(events) if isinstance(event, DealStarted))
    first_play = next(index for index in range(second_deal, len(events)) if isinstance(events[index], Played))
    for count in [*range(first_play + 3), len(events) - 1]:
        log = match_log(rules, events[:count], given_hands=True, **PROOF)
        assert (log["ended"], first_fault(log)) == ("playing", None), count


@pytest.mark.parametrize(
    ("path", "value", "fault"),
    [
        ("winner", 1, (None, "WINNER")),
        ("winner", None, (None, "WINNER")),
        ("given_hands", GONE, (None, "HANDS")),
        ("deals", [], (None, "UNFINISHED")),
        ("all_switches.low_runs", True, (None, "SWITCHES")),
        ("deals.0.level_team", GONE, (None, "WINNER")),
        ("deals.0.level_team", 1, (None, "POSITION")),
        ("deals.0.previous_order", [0, 1], (None, "POSITION")),
        ("deals.0.previous_order", GONE, (None, "TRIBUTE")),
        ("deals.0.hands.1.+", "HR", (None, "TRIBUTE")),
        ("deals.0.tribute", [], (None, "TRIBUTE")),
        ("deals.0.tribute.1", GONE, (None, "TRIBUTE")),
        ("deals.0.tribute.+", [1, 2, "SK"], (None, "TRIBUTE")),
        ("deals.0.tribute.0.2", "S6", (None, "TRIBUTE")),
        ("deals.0.tribute", [[3, 2, "HR"], [1, 0, "SK"]], (None, "TRIBUTE")),
        ("deals.0.tribute", [[1, 2, "SK"], [3, 0, "HR"]], None),
        ("deals.0.returns", [], (None, "RETURNS")),
        ("deals.0.returns.0.2", "HR", (None, "RETURNS")),
        ("deals.0.returns.0.2", "DA", (None, "RETURNS")),
        ("deals.0.returns", [[0, 1, "S3"], [2, 3, "S4"]], (None, "RETURNS")),
        ("deals.0.returns", [[2, 1, "S4"], [0, 3, "S3"]], None),
        ("deals.0.leader", GONE, (None, "LEADER")),
        ("deals.0.leader", 1, (0, "OUT_OF_TURN")),
        ("deals.0.actions.0", [0, "PASS"], (0, "MUST_LEAD")),
        ("deals.0.actions.0.1", "Pair", (0, "NOT_A_COMBINATION")),
        ("deals.0.actions.0.2", "T", (0, "NOT_A_COMBINATION")),
        ("deals.0.actions.0.3", ["D9"], (0, "NOT_HELD")),
        ("deals.0.actions.0.3", [], (0, "MALFORMED")),
        ("deals.0.actions.1", [1, "Single", "5", ["S5"]], (1, "TOO_LOW")),
        ("deals.0.actions.1", GONE, (1, "OUT_OF_TURN")),
        ("deals.0.actions.1", [1, "PASS", "PASS", "PASS"], None),
        ("deals.0.actions.0.+", {"reported": False}, (4, "BARRED")),
        ("deals.0.actions.0.+", {"reported": True, "seconds": 2}, None),
        ("deals.0.actions.1.+", {"reported": False}, (1, "REPORT")),
        ("deals.0.actions.4.+", {"reported": False}, (4, "REPORT")),
        ("deals.0.actions.-1", GONE, (None, "UNFINISHED")),
        ("deals.0.actions.+", [1, "PASS"], (len(WON["deals"][0]["actions"]), "AFTER_THE_END")),
        ("deals.0.order", [0, 2], (None, "ORDER")),
        ("deals.0.order", GONE, (None, "ORDER")),
        ("deals.0.levels_after", ["2", "7"], (None, "LEVELS_AFTER")),
        ("deals.0.levels_after", GONE, (None, "LEVELS_AFTER")),
        ("deals.0.comment", "unknown keys are ignored", None),
    ],
)
def test_faults_in_one_deal(path, value, fault):
    assert where(changed(WON, path, value)) == (fault and (0, *fault))


@pytest.mark.parametrize(
    ("path", "value", "fault"),
    [
        ("winner", 0, (2, None, "WINNER")),
        ("secret", "00" * 32, (0, None, "SECRET")),
        ("secret_hash", PROOF["secret_hash"].upper(), None),
        ("deals.1.hands", THREE_DEALS["deals"][2]["hands"], (1, None, "SHUFFLE")),
        ("deals.1.hands.0.0", GONE, (1, None, "HANDS")),
        ("deals.1.hands.0.0", "HR", (1, None, "HANDS")),
        ("deals.1.level", "K", (1, None, "LEVEL")),
        ("deals.1.team_levels", ["K", "K"], (1, None, "TEAM_LEVELS")),
        ("deals.1.leader", (THREE_DEALS["deals"][1]["leader"] + 1) % 4, (1, None, "LEADER")),
        ("deals.1.actions.-1", GONE, (1, None, "UNFINISHED")),
        ("deals.1.actions.0.+", {"reported": False}, (1, 0, "REPORT")),
        ("deals.1", GONE, (1, None, "LEVEL")),
        ("deals.2", GONE, None),
    ],
)
def test_faults_across_deals(path, value, fault):
    assert where(changed(THREE_DEALS, path, value)) == fault


def test_a_deal_after_the_win_is_that_deals_fault():
    assert where(changed(WON, "deals.+", THREE_DEALS["deals"][0])) == (1, None, "AFTER_THE_END")


def test_a_secret_with_the_right_hash_must_still_give_the_deals():
    assert where(THREE_DEALS | {"secret": "01", "secret_hash": secret_hash(b"\1")}) == (0, None, "SHUFFLE")


@pytest.mark.parametrize("ended", ["forfeit", "aborted", "playing"])
def test_only_the_last_deal_of_an_ended_match_may_stop_short(ended):
    def cut(log, deal):
        for key in ("actions.-1", "order", "levels_after"):
            log = changed(log, f"deals.{deal}.{key}", GONE)
        return log

    log = THREE_DEALS | {"ended": ended}
    assert where(cut(log, 2)) is None
    assert where(cut(log, 2) | {"winner": 0}) == (2, None, "WINNER")
    assert where(cut(log, 1)) == (1, None, "UNFINISHED")
    assert where(cut(THREE_DEALS, 2)) == (2, None, "UNFINISHED")
    assert where(changed(log, "deals.2.actions.-1", GONE)) == (2, None, "UNFINISHED")


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("rules", "poker", "rules: unknown rules 'poker'"),
        ("rules", GONE, "rules: expected text, found nothing"),
        ("switches", {"fast": True}, "switches: unknown switch 'fast'"),
        ("switches", {"low_runs": "yes"}, "switches: switch low_runs must be true or false"),
        ("all_switches.fast", False, "all_switches: unknown switch 'fast'"),
        ("secret", "xyz", "secret: expected pairs of hexadecimal digits"),
        ("secret", "", "secret: expected pairs of hexadecimal digits"),
        ("ended", "bored", "ended: expected one of forfeit, aborted, playing"),
        ("origin", {"match_id": "m", "created_at": "today"}, "origin.created_at: expected a time such as"),
        ("forfeits", [{"seat": 4}], "forfeits[0].seat: expected a seat"),
        ("deals.0.server_moves", [{"in": "hands"}], "deals[0].server_moves[0].in: expected one of tribute"),
        ("deals.0.server_moves", [{"in": "actions", "index": -1}], "deals[0].server_moves[0].index: expected a whole"),
        ("winner", True, "winner: expected team 0 or 1, found true"),
        ("deals.0.level", "R", "deals[0].level: expected a level from 2 to A"),
        ("deals.0.hands.3", GONE, "deals[0].hands: expected a list of 4, found a list of 3"),
        ("deals.0.hands.2.1", "S1", "deals[0].hands[2][1]: 'S1' is not a card"),
        ("deals.0.leader", 10**400, "deals[0].leader: expected a seat from 0 to 3, found a huge number"),
        ("deals.0.actions.2", [], "deals[0].actions[2]: expected [seat, "),
        ("deals.0.actions.2.1", "Rocket", "deals[0].actions[2][1]: expected one of Single, Pair"),
    ],
)
def test_what_is_unreadable_is_named(path, value, message):
    with pytest.raises(Unreadable) as caught:
        first_fault(changed(WON, path, value))
    assert str(caught.value).startswith(message)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"level": 14}, "level: expected a rank"),
        ({"hand": []}, "hand: expected 1 to 27 cards, found 0"),
        ({"hand": ["S3"] * 28}, "hand: expected 1 to 27 cards, found 28"),
        ({"hand": [3]}, "hand[0]: expected text, found 3"),
        ({"beat": ["PASS", "PASS", "PASS"]}, "beat[0]: expected one of Single"),
        ({"beat": ["Trips", "3", ["D3"] * 3]}, "beat[2]: two decks hold two of D3, not 3"),
        (
            {"beat": ["Single", "4", ["D3"]]},
            "beat: D3 is no Single 4: at level 2 under the house rules it makes Single 3",
        ),
    ],
)
def test_what_is_wrong_with_a_position_is_named(change, message):
    with pytest.raises(Unreadable) as caught:
        moves_in(POSITION | change, HOUSE)
    assert str(caught.value).startswith(message)


def test_the_servers_moves_are_marked_beside_the_moves():
    deal = FORFEITED["deals"][0]
    marked = [
        (mark["in"], deal[mark["in"]][mark["index"]], mark["seat"], mark["reason"]) for mark in deal["server_moves"]
    ]
    assert marked == [
        ("tribute", [3, 0, "HR"], 3, "timeout"),
        ("returns", [0, 3, "S9"], 0, "autoplay"),
        ("actions", [0, "Single", "R", ["HR"]], 0, "autoplay"),
        ("actions", [3, "PASS"], 3, "timeout"),
    ]
    assert (FORFEITED["forfeits"], first_fault(FORFEITED)) == ([{"seat": 3, "reason": "timeout"}], None)


@pytest.mark.parametrize(
    ("path", "value", "fault"),
    [
        ("deals.0.server_moves.3.index", 5, (0, None, "SERVER_MOVES")),
        ("deals.0.server_moves.3.seat", 2, (0, None, "SERVER_MOVES")),
        ("deals.0.server_moves.+", FORFEITED["deals"][0]["server_moves"][0], (0, None, "SERVER_MOVES")),
        ("deals.0.server_moves.1.reason", "fault", (0, None, "SERVER_MOVES")),
        ("deals.0.server_moves.2.reason", "timeout", (0, 0, "SERVER_MOVES")),
        ("deals.0.server_moves.2.reason", "a later release's", None),
        ("deals.0.server_moves", GONE, (0, None, "FORFEITS")),
        ("forfeits.0.reason", "too_many_tries", (0, None, "FORFEITS")),
        ("forfeits.0.reason", "a later release's", None),
        ("forfeits.+", {"seat": 3, "reason": "absent"}, (0, None, "FORFEITS")),
        ("forfeits", GONE, (0, None, "FORFEITS")),
        ("ended", "aborted", (0, None, "FORFEITS")),
        ("origin.started_at", GONE, (0, None, "ORIGIN")),
        ("origin.ended_at", GONE, (0, None, "ORIGIN")),
        ("origin", GONE, None),
    ],
)
def test_marks_forfeits_and_times_must_agree_with_the_rest(path, value, fault):
    assert where(changed(FORFEITED, path, value)) == fault


def paths_in(value, path=""):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [found for key, child in children for found in [f"{path}{key}", *paths_in(child, f"{path}{key}.")]]


PLAUSIBLE = st.sampled_from(["PASS", "Single", "Bomb", "A", "2", "B", "S3", "HR", "H2", "playing", 0, 1, 2, 3])
ANY_JSON = st.recursive(
    PLAUSIBLE | st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.text(max_size=8), inner, max_size=2),
    max_leaves=6,
)
fuzz = settings(derandomize=True, deadline=None, database=None, max_examples=400)


@fuzz
@given(st.sampled_from(paths_in(WON)), st.just(GONE) | ANY_JSON, st.booleans())
def test_any_value_anywhere_in_a_log_gets_an_answer_in_one_printable_line(path, value, ended):
    try:
        fault = first_fault(changed(WON | {"ended": "aborted" if ended else None}, path, value))
    except Unreadable as error:
        assert str(error).isprintable()
    else:
        assert fault is None or fault.why.isprintable()


@fuzz
@given(st.sampled_from([path for path in paths_in(FORFEITED) if path not in paths_in(WON)]), st.just(GONE) | ANY_JSON)
def test_any_value_in_a_mark_forfeit_or_origin_gets_an_answer_in_one_printable_line(path, value):
    try:
        fault = first_fault(changed(FORFEITED, path, value))
    except Unreadable as error:
        assert str(error).isprintable()
    else:
        assert fault is None or fault.why.isprintable()


@fuzz
@given(st.sampled_from(paths_in(POSITION)), st.just(GONE) | ANY_JSON)
def test_any_value_anywhere_in_a_position_gets_moves_or_one_printable_line(path, value):
    try:
        moves = moves_in(changed(POSITION, path, value), HOUSE, all_suits=True)
    except Unreadable as error:
        assert str(error).isprintable()
    else:
        assert list(moves)
