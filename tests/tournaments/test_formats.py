"""Schedules, scores and standings, from made-up matches."""

import random
from collections import Counter

import pytest

from guandan.server.tournaments.pairing import next_stage, pairs_planned
from guandan.server.tournaments.results import TournamentResults, score_pair, standings_of
from guandan.v1 import match_pb2
from guandan.v1 import tournament_pb2 as pb


def table(gain=None, *, forfeited=(), moves=1):
    """A board on which team 0 gained so many levels, or team 1 if that is negative."""
    return match_pb2.Match(
        state=match_pb2.MATCH_STATE_FINISHED,
        deals=[] if gain is None else [match_pb2.DealResult(order=[int(gain < 0)], gain=abs(gain))],
        seats=[match_pb2.Seat(tally=match_pb2.Tally(actions=moves))] * 4,
        outcome=match_pb2.Outcome(forfeited_seats=forfeited),
    )


def play(size, lead, shuffle=None, **settings):
    """A whole event, in which `lead(fixture)` is the first entry's gain at both tables."""
    results = TournamentResults(pb.TournamentSettings(**settings), size)
    while stage := next_stage(results):
        drawn = results.schedule.pairs
        results.add_stage(stage)
        fixtures = list(results.schedule.fixtures(after=drawn))
        if shuffle:
            shuffle(fixtures)
        for fixture in fixtures:
            gain = lead(fixture)
            results.record(fixture, score_pair([table(gain), table(-gain)], boards=True))
    return results


def better_seed(fixture):
    return 2


def luck(fixture):
    return random.Random(fixture.number).choice([-3, -2, -1, 1, 2, 3])


async def ranked(results):
    return (await standings_of(results, [str(entry) for entry in range(results.size)])).rows


def test_a_board_is_scored_by_both_tables_gains():
    (first, second), shares = score_pair([table(3), table(1)], boards=True)
    assert shares == (8, 4)
    assert (first.deals, first.first_outs, first.net_levels) == (2, 1, 2)
    assert (second.deals, second.first_outs, second.net_levels) == (2, 1, -2)


def test_a_forfeit_loses_the_table_that_was_won_too():
    (first, second), shares = score_pair([table(3), table(forfeited=[1, 3])], boards=True)
    assert shares == (0, 12)
    assert (first.deals, first.first_outs, first.net_levels, first.forfeits, first.absences) == (2, 0, -6, 1, 0)
    assert (second.first_outs, second.net_levels, second.forfeits) == (2, 6, 0)


def test_when_both_are_absent_both_get_the_worst_score():
    counts, shares = score_pair([table(forfeited=range(4), moves=0)] * 2, boards=True)
    assert shares == (0, 0)
    assert [(own.net_levels, own.absences) for own in counts] == [(-6, 2)] * 2


def test_a_seat_that_chose_no_move_earns_no_first_out():
    won = table(3)
    won.seats[0].tally.CopyFrom(match_pb2.Tally(timeouts=27))
    (first, second), shares = score_pair([won, table(1)], boards=True)
    assert (first.first_outs, second.first_outs, shares) == (0, 1, (8, 4))


def test_an_entry_that_only_timed_out_wins_nothing_from_its_opponents_forfeit():
    tables = [table(forfeited=[0], moves=0), table(forfeited=[1], moves=0)]
    for seat in (*tables[0].seats, *tables[1].seats):
        seat.tally.timeouts = 2
    (_, second), shares = score_pair(tables, boards=False)
    assert (second.forfeits, second.first_outs, second.matches_won, shares) == (0, 0, 0, (0, 0))


def test_an_aborted_table_voids_its_pair_and_an_odd_match_is_counted_but_not_scored():
    assert score_pair([table(3), match_pb2.Match(state=match_pb2.MATCH_STATE_ABORTED)], boards=True) is None
    (first, _), shares = score_pair([table(2)], boards=False)
    assert (first.first_outs, shares) == (1, None)


def test_a_round_robin_takes_its_encounters_in_turn():
    schedule = play(3, luck, format=pb.FORMAT_ROUND_ROBIN, matches=3).schedule
    assert [(f.number, f.entries, f.tables) for f in schedule.fixtures()] == [
        *[(1, (0, 1), 2), (2, (0, 2), 2), (3, (1, 2), 2)],
        *[(4, (0, 1), 1), (5, (0, 2), 1), (6, (1, 2), 1)],
    ]
    assert [f.number for f in schedule.fixtures(after=2, with_entries=[2])] == [3, 5, 6]


async def test_a_forfeit_never_wins_a_tie():
    results = TournamentResults(pb.TournamentSettings(format=pb.FORMAT_ROUND_ROBIN, matches=2), 3)
    results.add_stage(next_stage(results))
    won, lost = table(3), table(-3)
    for played_out, winner in ((won, 0), (lost, 1)):
        played_out.deals.extend(list(played_out.deals) * 4)
        played_out.outcome.MergeFrom(match_pb2.Outcome(reason=match_pb2.END_REASON_PASSED_ACE, winner=winner))
    # The first entry beats the second, and the third forfeits to it. Those two then win a match each.
    pairs = [[won, lost], [table(forfeited=[1]), table(forfeited=[0])], [won, won]]
    for fixture, tables in zip(results.schedule.fixtures(), pairs, strict=True):
        results.record(fixture, score_pair(tables, boards=False))
    assert [(row.entry, row.rank) for row in await ranked(results)] == [(0, 1), (1, 2), (2, 3)]


async def test_a_gauntlet_is_ranked_by_computing_standings():
    # The first entry's mean share beats everyone's, yet it loses to the second.
    results = play(4, lambda f: -1 if f.entries[1] == 1 else 3, format=pb.FORMAT_GAUNTLET, boards=20)
    assert [entries for _, entries in results.encounters] == [(0, 1), (0, 2), (0, 3)]
    assert [(row.entry, row.rank) for row in await ranked(results)] == [(1, 1), (0, 2), (2, 3), (3, 3)]


@pytest.mark.parametrize("size", range(2, 14))
def test_a_swiss_has_no_repeats_and_spreads_its_byes(size):
    rounds = max(size // 2, 1)
    results = play(size, luck, format=pb.FORMAT_SWISS, boards=1, rounds=rounds)
    assert len({frozenset(entries) for _, entries in results.encounters}) == rounds * (size // 2) == results.pairs_done
    assert (sum(results.byes), max(results.byes)) == ((rounds, 1) if size % 2 else (0, 0))
    assert all(sorted([*stage.entries, *stage.byes]) == list(range(size)) for stage in results.schedule.stages)


async def test_a_swiss_pairs_like_with_like():
    results = play(8, better_seed, format=pb.FORMAT_SWISS, boards=1, rounds=3)
    assert [row.points for row in await ranked(results)] == [3, 2, 2, 2, 1, 1, 1, 0]


@pytest.mark.parametrize("size", range(2, 10))
async def test_a_knockout_keeps_the_best_seeds_apart_until_the_final(size):
    results = play(size, better_seed, format=pb.FORMAT_KNOCKOUT, boards=2, tie_breaks=3)
    assert list(results.encounters)[-1][1] == (0, 1)
    assert results.pairs_done == pairs_planned(results) == 2 * (size - 1)
    assert [row.entry for row in await ranked(results)][:2] == [0, 1]


@pytest.mark.parametrize(("lead_at_the_fourth_pair", "winner", "pairs"), [(-1, 1, 4), (0, 0, 5)])
async def test_a_level_knockout_goes_to_tie_breaks_and_then_to_the_seed(lead_at_the_fourth_pair, winner, pairs):
    def lead(fixture):
        return lead_at_the_fourth_pair if fixture.number == 4 else 0

    results = play(2, lead, format=pb.FORMAT_KNOCKOUT, boards=2, tie_breaks=3)
    assert Counter(fixture.tie_break for fixture in results.schedule.fixtures()) == {False: 2, True: pairs - 2}
    assert [(row.entry, row.rank) for row in await ranked(results)] == [(winner, 1), (1 - winner, 2)]


@pytest.mark.parametrize(
    ("size", "settings"),
    [
        (7, {"format": pb.FORMAT_SWISS, "rounds": 4, "boards": 3}),
        (7, {"format": pb.FORMAT_KNOCKOUT, "tie_breaks": 5, "boards": 2}),
        (2, {"format": pb.FORMAT_ROUND_ROBIN, "boards": 500, "sprt": pb.Sprt(elo1=100, alpha=0.05, beta=0.05)}),
    ],
)
async def test_the_order_in_which_pairs_finish_changes_nothing(size, settings):
    in_order, shuffled = play(size, luck, **settings), play(size, luck, random.Random(1).shuffle, **settings)
    assert await ranked(in_order) == await ranked(shuffled)
    assert in_order.pairs_done == shuffled.pairs_done < 500
