import json
from itertools import groupby

import pytest

from guandan.bridges.njupt.messages import DealMessages, action_list, spell
from guandan.engine import Match, Position, Rules
from tests import needs


def leading(hand, level="2"):
    return Match(Rules.competition(), start=Position(hands=[hand, "S3", "S3", "C3"], level=level, leader=0))


def listed(match):
    view = match.view(match.seat_to_act)
    return [spell(action, view.level) for action in action_list(view)]


@pytest.fixture
def capture():
    return json.loads(needs.shared_file("protocols/njupt-lead.json").read_text())


@pytest.fixture
def request_for_capture(capture):
    match = leading(" ".join(reversed(capture["handCards"])))
    view = match.view(0)
    return json.loads(json.dumps(DealMessages(match.opening[0], 0).request(view, action_list(view))))


def test_every_captured_action_is_listed_with_its_card_order(capture, request_for_capture):
    # The capture has no straight flush, though its hand allows five.
    ours = [action for action in request_for_capture["actionList"] if action[0] != "StraightFlush"]
    assert len(capture["actionList"]) == 1311
    assert sorted(ours) == sorted(capture["actionList"])
    assert [action[:2] for action in ours] == [action[:2] for action in capture["actionList"]]
    assert len(request_for_capture["actionList"]) == 1311 + 5 == request_for_capture["indexRange"] + 1


def test_the_rest_of_the_captured_request_is_reproduced(capture, request_for_capture):
    assert list(request_for_capture) == list(capture)
    for key in capture.keys() - {"actionList", "indexRange", "publicInfo"}:
        assert request_for_capture[key] == capture[key]
    assert request_for_capture["publicInfo"][0] == capture["publicInfo"][0]


def test_the_strongest_plays_come_last():
    actions = listed(leading("S5 S6 S7 S8 S9 H9 C9 D9 D9 SB SB HR HR"))
    assert [kind for kind, _ in groupby(action[0] for action in actions)][-3:] == ["Bomb", "StraightFlush", "Bomb"]
    assert actions[-1] == ["Bomb", "JOKER", ["SB", "SB", "HR", "HR"]]


def test_a_pass_is_the_first_answer():
    match = leading("S2 SA", level="5")
    match.apply(0, "S2")
    assert listed(match) == [["PASS", "PASS", "PASS"], ["Single", "3", ["S3"]]]


@pytest.mark.parametrize(
    ("hand", "action"),
    [
        ("C7 H7 S7", ["Trips", "7", ["S7", "H7", "C7"]]),
        ("D9 H7 H7 S9", ["Bomb", "9", ["S9", "D9", "H7", "H7"]]),
        ("D7 H7 D9 C9 S9", ["ThreeWithTwo", "9", ["S9", "C9", "D9", "H7", "D7"]]),
        ("D6 H7 H7 C7 S8 D8", ["ThreePair", "6", ["D6", "H7", "H7", "C7", "S8", "D8"]]),
        ("DA CA H7 S2 D2 D2", ["TwoTrips", "A", ["CA", "DA", "H7", "S2", "D2", "D2"]]),
    ],
)
def test_a_wild_is_a_heart_among_level_cards_and_last_elsewhere(hand, action):
    assert action in listed(leading(hand, level="7"))
