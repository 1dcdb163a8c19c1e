"""A tournament's page and its HTML report. Set SCREENSHOTS to a folder to keep pictures of them."""

import asyncio
import os
import re

import pytest

from guandan.bots import STRATEGIES
from guandan.client.serving import serve_strategy
from guandan.runner.tournaments.report import html_report, standings_grid
from guandan.runner.tournaments.results import Results, fetch_results
from guandan.v1 import tournament_pb2 as pb
from guandan.v1.tournament_service_pb2 import WatchTournamentResponse
from tests.web.ladders import MARKUP
from tests.web.pages import expect
from tests.web.screens import EVENT_SIZES
from tests.web.test_streams import FINISHED, answer_streams

pytestmark = pytest.mark.slow

NAMES = [
    "Greedy",
    "A bot with a rather long name",
    "掼蛋小分队",
    "AnEntryWhoseNameIsOneVeryLongWordThatNoPhoneHasRoomFor",
    MARKUP,
    *(f"student-2026-{number}" for number in range(4)),
]
PHONE = {"width": 320, "height": 568}
CUT_NAMES = """(names) => names
    .filter((name) => name.scrollWidth > name.clientWidth + 1
        || name.clientWidth < 6 * Math.min(name.innerText.length, 12))
    .map((name) => name.innerText)"""
SCROLL_TO_FAR_CORNER = """(box) => {
    box.scrollIntoView();
    box.scrollTo(box.scrollWidth, box.scrollHeight);
    return [box.scrollLeft > 0, box.scrollTop > 0];
}"""


async def played(admin, size, **settings):
    """The bots play in this process, since the server's own run at low priority and starve beside other tests."""
    chosen = pb.TournamentSettings(**{"title": "Spring Cup", "boards": 1, **settings})
    created = await admin.create_tournament(chosen, [pb.Entry(name=name) for name in NAMES[:size]], seed=1, start=True)
    async with asyncio.TaskGroup() as bots:
        for entry, tokens in enumerate(created.entry_tokens):
            bots.create_task(serve_strategy(STRATEGIES["random" if entry % 3 else "greedy"], admin, tokens.slot_tokens))
        async for _ in admin.watch_tournament(created.tournament.id):
            pass
    return await fetch_results(admin, created.tournament.id)


async def show(page, tournament, standings):
    """Opens the page of a tournament that the test has made up."""
    message = WatchTournamentResponse(tournament=tournament, standings=standings, end=FINISHED.end)
    await answer_streams(page, "WatchTournament", [([message], None)])
    await page.goto(f"#/tournament/{tournament.id}")


@pytest.mark.firefox
async def test_a_wide_cross_table_keeps_its_names_and_back_returns_to_the_same_place(server, admin, visit, inspect):
    results = await played(admin, 9)
    visitor = await visit(server, f"#/tournament/{results.tournament.id}")
    page = visitor.page
    pairs, table = page.get_by_role("region", name="Pairs and replays"), page.locator(".cross-table")
    await expect(pairs.get_by_role("listitem")).to_have_count(20)
    await inspect(visitor, "round-robin", EVENT_SIZES)
    assert await page.locator("tbody .entry").evaluate_all(CUT_NAMES) == []

    # The last page is the shorter, and the end of the list is in sight.
    await page.set_viewport_size({"width": 1440, "height": 900})
    await page.keyboard.press("End")
    await expect(pairs.get_by_role("listitem").last).to_be_in_viewport(ratio=1)
    await visitor.button("Next page").hover()
    before = await visitor.button("Next page").bounding_box()
    await visitor.click("Next page")
    await expect(pairs.get_by_role("listitem")).to_have_count(16)
    assert await visitor.button("Next page").bounding_box() == pytest.approx(before, abs=1)

    async def visit_a_replay(link):
        await link.hover()
        before = await link.bounding_box()
        await link.click()
        await expect(page.locator(".replay-hand .card")).to_have_count(108)
        await visitor.go_back()
        await expect(link).to_be_in_viewport()
        assert await link.bounding_box() == pytest.approx(before, abs=1)

    await page.set_viewport_size(PHONE)
    await visit_a_replay(pairs.get_by_role("link").nth(21))
    await expect(pairs).to_contain_text("Page 2")

    assert await table.evaluate(SCROLL_TO_FAR_CORNER) == [True, True]
    await expect(table.get_by_role("rowheader").last).to_be_in_viewport(ratio=0.99)
    await expect(table.get_by_role("columnheader").last).to_be_in_viewport(ratio=0.9)
    cell = table.get_by_role("button").last
    await cell.click()
    await expect(pairs.get_by_role("heading")).to_have_text(f"{results.rows[-1].bot} – {results.rows[-2].bot}")
    await expect(pairs.get_by_role("listitem")).to_contain_text([f"{await cell.inner_text()} – "])
    await expect(pairs.get_by_role("heading")).to_be_in_viewport()
    await expect(pairs.get_by_role("link").last).to_be_in_viewport()
    scrolled = await table.evaluate("box => [box.scrollLeft, box.scrollTop]")
    await visit_a_replay(pairs.get_by_role("link").last)
    await expect(cell).to_have_attribute("aria-pressed", "true")
    assert await table.evaluate("box => [box.scrollLeft, box.scrollTop]") == pytest.approx(scrolled, abs=1)

    report = await page.context.new_page()
    await report.set_content(html_report(results))
    await look_at_report(report, "round-robin")
    await report.set_viewport_size({"width": 320, "height": 400})
    table = report.get_by_role("region", name="Cross table")
    assert await table.evaluate(SCROLL_TO_FAR_CORNER) == [True, True]
    await expect(table.locator("td.name").last).to_be_in_viewport(ratio=0.99)
    await expect(table.locator("th").last).to_be_in_viewport(ratio=0.9)


async def look_at_report(page, name):
    for width, height in EVENT_SIZES:
        await page.set_viewport_size({"width": width, "height": height})
        if folder := os.environ.get("SCREENSHOTS"):
            await page.screenshot(path=f"{folder}/report-{name}-{width}.png", full_page=True)
        assert await page.evaluate("document.documentElement.scrollWidth") <= width


async def test_rounds_byes_and_the_bracket_are_shown(server, admin, visit, inspect):
    swiss = await played(admin, 5, format=pb.FORMAT_SWISS)
    visitor = await visit(server, f"#/tournament/{swiss.tournament.id}")
    page = visitor.page

    def places(round_title):
        return page.get_by_role("region", name=round_title, exact=True).get_by_role("listitem")

    def lists(*entries):
        return re.compile(".*".join(re.escape(NAMES[entry]) for entry in entries))

    for number in (1, 2, 3):
        *met, (bye,) = [each.entries for each in swiss.standings.encounters if each.round == number]
        await expect(places(f"Round {number}")).to_have_text([*(lists(*two) for two in met), f"{NAMES[bye]} Bye"])
    await expect(page.locator(".replay-links a")).to_have_count(12)
    await inspect(visitor, "swiss", EVENT_SIZES)

    knockout = await played(admin, 5, format=pb.FORMAT_KNOCKOUT, tie_breaks=1)
    through = next(each.winner for each in knockout.standings.encounters if each.entries == [3, 4])
    first_round = [f"{NAMES[0]} Bye", lists(3, 4), f"{NAMES[1]} Bye", f"{NAMES[2]} Bye"]
    await page.goto(f"#/tournament/{knockout.tournament.id}")
    await expect(places("Quarter-finals")).to_have_text(first_round)
    await expect(places("Semi-finals")).to_have_text([lists(0, through), lists(1, 2)])
    await expect(places("Final").locator("[data-won=true]")).to_contain_text(knockout.rows[0].bot)
    await inspect(visitor, "knockout", EVENT_SIZES)
    await places("Final").get_by_role("button").click()
    await expect(page.locator(".pair-list li")).to_have_count(knockout.standings.encounters[-1].pairs)
    await expect(page.locator(".pair-list li").first).to_be_in_viewport()
    await expect(page.locator("img[src=x]")).to_have_count(0)

    report = await page.context.new_page()
    await report.set_content(html_report(knockout))
    await look_at_report(report, "knockout")
    await report.close()

    # While the first round is played, only the byes have reached the second.
    early = pb.Standings(rows=knockout.standings.rows, encounters=knockout.standings.encounters[:4])
    early.encounters[0].CopyFrom(pb.Encounter(round=1, entries=[3, 4]))
    await page.goto("#/")
    await show(page, knockout.tournament, early)
    await expect(places("Semi-finals")).to_have_text([f"{NAMES[0]} –", lists(1, 2)])
    await expect(places("Final")).to_have_text("– –")


async def test_the_page_gives_the_figures_and_the_verdict_that_the_command_gives(server, visit):
    tournament = pb.Tournament(
        id="t",
        state=pb.TOURNAMENT_STATE_CANCELLED,
        entries=[pb.Entry(name="new"), pb.Entry(name="old")],
        pairs_done=9,
        pairs_void=4,
        pairs_planned=20,
    )
    rows = [
        pb.Standing(
            rank=1, entry=0, name="new", pairs=5, score=0.5725, rating={"elo": 372.5, "low": -0.5, "high": 1373.5}
        ),
        pb.Standing(
            rank=2, entry=1, name="old", pairs=5, score=0.42749, rating={"elo": -373.5, "low": -900.5, "high": 0.4}
        ),
    ]
    standings = pb.Standings(
        rows=rows,
        encounters=[pb.Encounter(round=1, entries=[0, 1], pairs=5, scores=[0.545, 0.455])],
        sprt={"llr": 3.125, "lower_bound": -2.945, "upper_bound": 2.945, "verdict": pb.VERDICT_STRONGER},
    )
    visitor = await visit(server)
    page, results = visitor.page, Results(tournament, standings)
    await show(page, tournament, standings)
    columns = standings_grid(results).columns
    for heading, cells in [("Elo", "td.elo b"), ("95% interval", "td.interval"), ("Score", "td.score")]:
        as_on_the_page = [text.replace("-", "−").replace("to", "…") for text in columns[heading]]
        await expect(page.locator(cells)).to_have_text(as_on_the_page)
    await expect(page.locator(".cross-table button")).to_have_text(["54%", "46%"])
    heading = page.locator(".tournament-heading")
    await expect(heading).to_contain_text("5 of 20 pairs")
    await expect(heading).to_contain_text("new is stronger than old LLR 3.12 [−2.94, 2.94]")
    assert "new is stronger than old after 5 pairs (LLR 3.12, bounds -2.94 and 2.94)" in results.conclusion
    await visitor.click("中文")
    await expect(heading).to_contain_text("new 强于 old")
