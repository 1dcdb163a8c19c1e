"""What a view knows beyond the cards on the table."""

import pickle
from dataclasses import fields

from guandan.engine import Match, Rank, Rules, View
from guandan.engine.events import DealEnded
from tests.engine.tables import finish, only, play, table

RESETTING = Rules.competition(three_failures_reset=True)


def at_ace():
    return table("S3 | S4 | S5 | S6", RESETTING, team_levels=["A", "5"], level_team=0)


def test_a_view_counts_the_failures_before_its_deal():
    match, seen = at_ace(), []
    for order in [(1, 3), (0, 2), (1, 3), (0, 2), (1, 3)]:
        finish(match, order)
        seen.append(match.copy().view(1).failures)
    assert seen == [(1, 0), (1, 0), (2, 0), (2, 0), (0, 0)]


def test_rewinding_a_match_forgets_its_failures():
    match = at_ace()
    finish(match, (1, 3))
    match.record(match.opening)
    assert match.view(0).failures == (0, 0)


def test_an_imagined_third_failure_sends_the_team_back():
    view = at_ace().view(0)
    view.failures = (2, 0)
    imagined = Match.imagine(view, at_ace().opening[0].hands)
    assert imagined.view(0) == view
    assert only(play(imagined, "S3, S4, pass, S6"), DealEnded).team_levels[0] is Rank.TWO


def test_refused_tribute_is_known_to_every_seat_for_that_deal_only():
    match = table("S3 | HR | S5 | HR", previous_order=(0, 2, 1))
    assert [match.copy().view(seat).anti_tribute for seat in range(4)] == [(3, 1)] * 4
    assert Match.imagine(match.view(0), match.opening[0].hands).view(2) == match.view(2)
    finish(match, (0, 1, 2))
    assert match.view(0).anti_tribute == ()
    assert table("S3 | HR | S5 | SA", previous_order=(0, 2, 1)).view(0).anti_tribute == ()


def test_views_are_pickled_whole_and_those_of_the_first_release_still_load():
    view = table("S3 | HR | S5 | HR", previous_order=(0, 2, 1)).view(0)
    view.failures = (1, 2)
    assert pickle.loads(pickle.dumps(view)) == view

    class Released:
        def __reduce__(self):
            return View, tuple(getattr(view, field.name) for field in fields(view)[:18])

    old = pickle.loads(pickle.dumps(Released()))
    assert (old.hand, old.failures, old.anti_tribute) == (view.hand, (0, 0), ())
