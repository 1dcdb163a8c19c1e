import csv
import io
import json

import pytest
from rich.console import Console

from guandan.runner.tournaments.report import cross_grid, html_report, standings_grid
from guandan.runner.tournaments.results import Results
from guandan.runner.tournaments.terminal import LiveProgress, print_results
from guandan.server.tournaments.results import standings_of
from guandan.v1 import tournament_pb2 as pb
from guandan.v1.match_pb2 import Tally
from tests.tournaments.test_formats import better_seed, play

NAMES = ["=1+1", "<img src=x onerror=alert(1)>", "[bold]张三[/]"]


async def results_of(names, **settings):
    ledger = play(len(names), better_seed, title="<b>cup</b>", **settings)
    tournament = pb.Tournament(
        state=pb.TOURNAMENT_STATE_FINISHED,
        settings=ledger.settings,
        entries=[pb.Entry(name=name) for name in names],
        pairs_done=ledger.pairs_done,
        pairs_planned=ledger.schedule.pairs,
    )
    standings = await standings_of(ledger, names)
    for row in standings.rows:
        row.tally.actions = 30 * row.deals
    return Results(tournament, standings)


@pytest.fixture
async def results():
    return await results_of(NAMES, format=pb.FORMAT_ROUND_ROBIN, boards=10)


def test_json_has_each_bots_counts_and_rates(results):
    best, middle, _ = json.loads(results.as_json())["standings"]
    assert best.items() >= {"bot": "=1+1", "deals": 40, "first_outs": 40, "levels_per_deal": 2, "crashes": 0}.items()
    assert (middle["first_out_rate"], middle["elo"]) == (0.5, 0)
    assert results.cross_table()[1] == [1 / 6, None, 5 / 6]


def test_csv_holds_no_formula_and_keeps_its_numbers(results):
    rows = list(csv.DictReader(io.StringIO(results.as_csv().removeprefix("\ufeff"))))
    assert [row["bot"] for row in rows] == ["'=1+1", *NAMES[1:]]
    assert float(rows[2]["levels_per_deal"]) == -2


def test_html_keeps_names_as_text_and_loads_nothing(results):
    html = html_report(results)
    assert "&lt;img src=x" in html
    assert html.count("<circle") == 3
    assert not [markup for markup in ("<img", "<b>", "<script", "<link", "http:", "https:") if markup in html]


def test_the_terminal_keeps_names_as_text(results):
    console = Console(file=io.StringIO(), width=120, force_terminal=True, force_interactive=True)
    with LiveProgress(console) as progress:
        progress.show(results)
    live = console.file.getvalue()
    print_results(console, results)
    assert "30/30" in live
    assert all(name in live and name in console.file.getvalue()[len(live) :] for name in NAMES)


def test_think_times_say_that_they_include_waiting(results):
    console = Console(file=io.StringIO(), width=80)
    print_results(console, results)
    assert all("includes its wait" in text for text in (console.file.getvalue(), html_report(results)))


@pytest.mark.parametrize(("boards", "finding"), [(1, "Too close to call"), (20, "new is stronger than old: +2")])
async def test_two_bots_get_an_honest_sentence(boards, finding):
    assert (await results_of(["new", "old"], format=pb.FORMAT_ROUND_ROBIN, boards=boards)).conclusion.startswith(
        finding
    )


def without_moves(results, entry, **tally):
    row = next(row for row in results.standings.rows if row.entry == entry)
    row.tally.Clear()
    row.tally.MergeFrom(Tally(**tally))
    return Results(results.tournament, results.standings)


def test_a_bot_that_never_moved_has_no_first_out_rate_and_is_named(results):
    results = without_moves(results, 0, crashes=40)
    console = Console(file=io.StringIO(), width=120)
    print_results(console, results)
    row = next(csv.DictReader(io.StringIO(results.as_csv())))
    assert (row["actions"], row["first_out_rate"], results.compares_nothing) == ("0", "", False)
    assert standings_grid(results).columns["First out"] == ["-", "50.0%", "0.0%"]
    assert all("=1+1 made no move of its own" in text for text in (console.file.getvalue(), html_report(results)))


@pytest.mark.parametrize("tally", [{"crashes": 3}, {"timeouts": 3}, {"illegal": 30}, {"actions": 2, "crashes": 50}])
async def test_a_bot_that_did_not_play_is_not_compared(tally):
    results = await results_of(["new", "old"], format=pb.FORMAT_ROUND_ROBIN, boards=20)
    results.standings.sprt.verdict = pb.VERDICT_STRONGER
    results = without_moves(results, 1, **tally)
    report = json.loads(results.as_json())
    assert results.conclusion.startswith("No verdict: old ")
    assert (report["failed"], report["sprt"]["verdict"]) == (["old"], "undecided")
    assert [row["elo"] for row in report["standings"]] == [None, None]
    assert "stronger" not in html_report(results)


def test_progress_says_what_a_tournament_waits_for(results):
    results.tournament.state, results.tournament.waiting_for = pb.TOURNAMENT_STATE_RUNNING, "The database is [down]."
    console = Console(file=io.StringIO(), width=200)
    LiveProgress(console, interval=0).show(results)
    assert "The database is [down]." in console.file.getvalue()


def test_a_disqualified_bot_has_no_rank_and_is_marked_in_every_report(results):
    results.standings.rows[-1].CopyFrom(pb.Standing(entry=2, withdrawn=True, disqualified=True))
    results = Results(results.tournament, results.standings)
    console = Console(file=io.StringIO(), width=200)
    print_results(console, results)
    assert standings_grid(results).lines[-1][:2] == ("-", f"{NAMES[2]} (disqualified)")
    for text in (console.file.getvalue(), html_report(results)):
        assert text.count("(disqualified)") == 2 and "(withdrawn)" not in text
    rows = json.loads(results.as_json())["standings"]
    assert [(row["rank"], row["disqualified"]) for row in rows] == [(1, False), (2, False), (None, True)]
    heading, *_, last = csv.reader(io.StringIO(results.as_csv()))
    assert (heading[-1], last[-1], last[0]) == ("disqualified", "True", "")
    assert without_moves(results, 1, crashes=3).compares_nothing


def test_every_figure_is_rounded_once_and_a_half_goes_to_the_even_digit(results):
    for row, elo, score in zip(results.standings.rows, (372.5, -0.5, -373.5), (0.5725, 0.57349, 0.0035), strict=True):
        row.rating.elo, row.score = elo, score
    results.standings.encounters[0].scores[:] = [0.545, 0.455]
    results = Results(results.tournament, results.standings)
    columns = standings_grid(results).columns
    assert (columns["Elo"], columns["Score"]) == (["+372", "0", "-374"], ["57.2%", "57.3%", "0.4%"])
    assert (cross_grid(results).columns["2"][0], cross_grid(results).columns["1"][1]) == ("54%", "46%")
    assert "=1+1: +372 (" in html_report(results)


@pytest.mark.parametrize(
    ("state", "sentence"),
    [
        (pb.TOURNAMENT_STATE_CANCELLED, "Cancelled, with 26 of 30 pairs played."),
        (pb.TOURNAMENT_STATE_FINISHED, "Finished, with 26 of 30 pairs played and 4 void."),
    ],
)
def test_void_pairs_do_not_count_as_played(results, state, sentence):
    results.tournament.state, results.tournament.pairs_void = state, 4
    results = Results(results.tournament, results.standings)
    assert sentence in html_report(results)
    assert json.loads(results.as_json())["pairs"] == 26
