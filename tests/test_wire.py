import random

import pytest

from guandan import wire
from guandan.engine import Card, Kind, Match, Phase, Position, Rank, Rules, seen_by
from guandan.engine.deal import deal_after
from guandan.engine.rules import SWITCHES
from guandan.v1 import cards_pb2, rules_pb2, view_pb2


@pytest.mark.parametrize(
    ("ours", "theirs", "prefix"),
    [
        (Card, cards_pb2.Card, "CARD_"),
        (Rank, cards_pb2.Rank, "RANK_"),
        (Kind, cards_pb2.ActionKind, "ACTION_KIND_"),
        (Phase, view_pb2.Phase, "PHASE_"),
    ],
)
def test_the_enums_agree(ours, theirs, prefix):
    assert {prefix + member.name: member.value for member in ours} == {name: n for name, n in theirs.items() if n}


def test_rules_and_positions_survive_the_wire():
    assert list(rules_pb2.Rules.DESCRIPTOR.fields_by_name) == ["preset", *SWITCHES]
    for name in SWITCHES:
        rules = Rules.competition(**{name: not getattr(Rules.competition(), name)})
        assert wire.rules_from_wire(wire.rules_to_wire(rules)) == rules
    position = Position(hands=["S3", "S4", "S5", "HR"], team_levels="5A", level_team=0, leader=0, previous_order=[1, 3])
    assert vars(wire.position_from_wire(wire.position_to_wire(position))) == vars(position)


@pytest.mark.parametrize("rules", [Rules.house(), Rules.competition()])
def test_events_and_views_survive_the_wire(rules):
    rng, match = random.Random(1), Match(rules, seed=1)
    happened, deal = match.opening, None
    while True:
        for event in happened:
            for each in (event, seen_by(event, 0), seen_by(event, None)):
                assert wire.event_from_wire(wire.event_to_wire(each)) == each
            deal = deal_after(deal, seen_by(event, None))
        if match.is_over:
            break
        view = match.view(match.seat_to_act)
        assert wire.view_from_wire(wire.view_to_wire(view), rules, deal) == view
        happened = match.apply(view.seat, rng.choice(view.legal_actions))
