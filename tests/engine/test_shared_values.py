"""Nothing that a caller does with a result changes a later one."""

import random

import pytest

from guandan.bots import STRATEGIES, hints
from guandan.client import turn_at
from guandan.engine import PASS, Match, Position
from tests.engine.tables import play, table


@pytest.mark.parametrize("damage", [list.pop, list.clear, list.reverse, random.Random(1).shuffle])
@pytest.mark.parametrize("previous_order", [[], [1, 3]])
def test_changing_the_legal_list_changes_no_later_answer(damage, previous_order):
    turn = turn_at(Position(hands=["S3 S4 SK CK DK", "S5", "S6", "S7"], previous_order=previous_order), seat=0)

    def answers():
        view = turn.view
        chosen = [strategy(view, 0) for strategy in STRATEGIES.values()]
        return list(turn.legal_actions), view.weakest_action, view.judge("DK"), hints(view), chosen

    before, legal = answers(), turn.legal_actions
    damage(legal)
    assert legal != before[0]
    assert answers() == before


@pytest.mark.parametrize("field", ["kind", "rank", "cards", "report"])
def test_an_action_cannot_be_changed(field):
    for action in (PASS, Match().view(Match().seat_to_act).legal_actions[0]):
        with pytest.raises(AttributeError):
            setattr(action, field, getattr(action, field))
        with pytest.raises(AttributeError):
            delattr(action, field)


def test_a_copy_has_its_own_opening():
    match = table("S3 S4 | S5 | S6 | S7")
    opening, twin = list(match.opening), match.copy()
    twin.opening += play(twin, "S3")
    assert match.opening == opening


def test_a_match_does_not_follow_later_changes_to_its_position():
    start = Position(hands=["S3 S4", "S5 S6", "S7 S8", "S9 ST"], previous_order=[1, 3], leader=0)
    match = Match(start=start)
    start.leader = 2
    for _ in range(4):
        match.apply(match.seat_to_act, match.view(match.seat_to_act).weakest_action)
    assert match.seat_to_act == 0
