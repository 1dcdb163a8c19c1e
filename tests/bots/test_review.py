"""The review's own arithmetic. Nothing here rests on `expert`'s weights."""

import pytest

from guandan.bots import STRATEGIES
from guandan.bots.expert import assess
from guandan.bots.review import SMALLEST_MISTAKE, review_deal
from guandan.engine import Match, Position, Rules
from guandan.engine.logs import match_log, turns
from tests.engine.tables import played_out

HANDS = ("S3 H3 S9 SK", "SA", "S5 C5 D9 DK HR", "S6 C6 H9 HK")


@pytest.mark.parametrize("leader", [0, 1])
def test_a_review_sorts_the_mistakes_and_swings_for_team_0_to_the_result(leader):
    match = Match(Rules.competition(), deals=1, start=Position(hands=HANDS, leader=leader))
    logged = list(turns(match_log(match.rules, played_out(match), given_hands=True)))
    end = logged[0].deal_end
    review = review_deal([(turn.view, turn.action) for turn in logged], end)

    def latest_opinion(seat, before):
        own = [index for index, move in enumerate(review.moves) if move.seat == seat]
        latest = max((index for index in own if index <= before), default=own[0])
        return review.moves[latest].value * (-1) ** seat

    for index, (turn, move) in enumerate(zip(logged, review.moves, strict=True)):
        view, assessment = turn.view, assess(turn.view, turn.action)
        assert (move.seat, move.action, move.best) == (view.seat, turn.action, STRATEGIES["expert"](view, 0))
        assert (move.cost, move.value) == pytest.approx((assessment.cost, assessment.value), abs=0.001)
        opinions = [latest_opinion(seat, index) for seat in range(4) if view.card_counts[seat]]
        assert move.swing == pytest.approx(sum(opinions) / len(opinions), abs=0.002)
    forced = [index for index, turn in enumerate(logged) if len(turn.view.legal_actions) == 1]
    assert forced == [index for index, move in enumerate(review.moves) if move.is_forced] != []
    assert set(forced).isdisjoint(review.mistakes)
    costs = sorted((move.cost for move in review.moves if move.cost >= SMALLEST_MISTAKE), reverse=True)
    assert [review.moves[index].cost for index in review.mistakes] == costs
    assert review.swing[-1] == review.result == end.gain * (-1) ** end.order[0]
