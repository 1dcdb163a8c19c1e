"""An abort or a forfeit is recorded as `MatchEnded` in the middle of a deal."""

import pytest

from guandan.bots import STRATEGIES, choose_card, hints
from guandan.engine import InvalidSetup, Match, OutOfTurn, Phase
from guandan.engine.events import MatchEnded
from tests.engine.tables import play, table

HANDS = "S3 S4 | S5 S6 | S7 S8 | S9 ST"


@pytest.mark.parametrize(
    ("previous_order", "moves", "phase"),
    [([1, 3], "S4", Phase.TRIBUTE), ([1, 3], "S4, S8", Phase.RETURN), ([], "S3", Phase.PLAY)],
)
def test_nobody_acts_once_a_match_is_stopped(previous_order, moves, phase):
    match = table(HANDS, previous_order=previous_order, leader=0)
    for move in moves.split(","):
        match.apply(min(match.seats_to_act), move)
    before = match.view(match.seat_to_act)
    assert before.phase is phase

    match.record([MatchEnded(None)])

    for stopped in (match, match.copy()):
        view = stopped.view(before.seat)
        assert (stopped.is_over, stopped.seats_to_act) == (True, ())
        assert (view.phase, view.seats_to_act, view.legal_actions, hints(view)) == (Phase.OVER, (), [], [])
        assert (view.hand, view.card_counts, view.history) == (before.hand, before.card_counts, before.history)
        for move in (stopped.apply, stopped.decide):
            with pytest.raises(OutOfTurn, match="the match is over"):
                move(before.seat, before.legal_actions[0])
        for strategy in (*STRATEGIES.values(), choose_card, lambda view: view.weakest_action):
            with pytest.raises(OutOfTurn):
                strategy(view)
        with pytest.raises(LookupError):
            _ = stopped.seat_to_act
        with pytest.raises(InvalidSetup):
            Match.imagine(view, [stopped.view(seat).hand for seat in range(4)])


def test_a_move_recorded_after_the_end_does_not_reopen_the_match():
    match = table(HANDS)
    late = play(match.copy(), "S3")
    match.record([MatchEnded(None)])
    match.record(late)
    assert (match.is_over, match.seats_to_act, match.view(1).phase) == (True, (), Phase.OVER)


def test_recording_a_log_from_its_start_rewinds_a_stopped_match():
    match = table(HANDS)
    match.record([MatchEnded(None)])
    match.record(match.opening)
    assert (match.is_over, match.seats_to_act) == (False, (0,))
