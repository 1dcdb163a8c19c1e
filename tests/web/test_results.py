"""The results of deals and matches, at the table and in replays."""

import pytest

from guandan.engine import Position, Rules
from tests.server.support import Seated
from tests.web.pages import expect, finished_match, seat_link, table_of

pytestmark = pytest.mark.slow

FIRST_AND_SECOND, FIRST_AND_LAST, OTHERS_WIN = (0, 2, 1, 3), (0, 1, 3, 2), (1, 3, 0, 2)
HOUSE, COMPETITION = Rules.house(), Rules.competition()
SEED_WITH_THREE_FAILURES = 2
RESULT_SHOWN_MS = 8000


async def table_for(client, order, **options):
    """Each of four people holds one card, and the cards rise in the order in which they are to go out."""
    hands = [f"S{'3467'[order.index(seat)]}" for seat in range(4)]
    return Seated(client, await table_of(client, hands, people=range(4), leader=order[0], **options))


async def go_out_in(order, table):
    while not (snapshot := await table.snapshot()).match.deals:
        seat = snapshot.view.seats_to_act[0]
        place = len(snapshot.view.order)
        await table.play(seat, f"S{'3467'[place]}" if seat == order[place] else "pass")


async def test_a_deal_is_said_to_change_the_levels_as_it_does(server, client, visit):
    ann = await visit(server)
    for order, rules, levels, level_team, sentences in [
        (FIRST_AND_SECOND, HOUSE, "K5", 0, ["Us: up 1 level, K to A", "is played at A"]),
        (FIRST_AND_SECOND, HOUSE, "A5", 1, ["Us: still at A", "only in a deal that is played at its own A"]),
        (OTHERS_WIN, HOUSE, "A5", 0, ["Them: up 3 levels, 5 to 8", "Us: failed to pass A"]),
        (FIRST_AND_LAST, HOUSE, "55", 0, ["A draw: nobody goes up"]),
        (FIRST_AND_LAST, HOUSE, "A5", 0, ["Us: failed to pass A", "must come second or third"]),
        (FIRST_AND_LAST, COMPETITION, "A5", 0, ["Us: failed to pass A", "must come second or third"]),
        (FIRST_AND_LAST, COMPETITION, "55", 0, ["Us: up 1 level, 5 to 6"]),
    ]:
        table = await table_for(client, order, rules=rules, team_levels=levels, level_team=level_team)
        await go_out_in(order, table)
        await ann.page.goto(seat_link(table.created))
        await expect(ann.dialog.get_by_role("heading")).to_have_text(f"Deal 1 · {sentences[0]}")
        await expect(ann.dialog).to_contain_text(sentences[-1])
    await ann.click("Continue")
    await expect(ann.spot("bottom")).to_have_text("Tribute: Cy came last and must give up a top card.")


async def test_a_replay_explains_the_drop_from_ace_and_has_a_score_sheet(server, client, visit):
    start = Position(hands=["S5", "S6", "S3 S4", "S7"], team_levels="A2", level_team=0, leader=0)
    rules = Rules.house(three_failures_reset=True)
    match_id = await finished_match(client, seed=SEED_WITH_THREE_FAILURES, rules=rules, start=start, deals=3)
    visitor = await visit(server, f"#/replay/{match_id}")
    page = visitor.page
    await page.get_by_role("slider").press("End")
    await expect(page.locator(".commentary")).to_contain_text("That is failure 1 of 3.")
    await visitor.go_to(f"#/replay/{match_id}?at=9999")
    await expect(page.locator(".commentary")).to_contain_text("All the deals have been played.")
    await visitor.click("Previous step")
    await expect(page.locator(".commentary")).to_contain_text("A third failure at A sends a team back to 2.")
    await visitor.click("Result")
    rows = visitor.dialog.locator("tbody tr")
    await expect(rows).to_contain_text(["S–N: failed to pass A", "S–N: failed to pass A", "S–N: back from A to 2"])


async def test_a_match_names_its_winners_or_the_team_that_leads(server, client, visit):
    ann = await visit(server)
    for order, options, headline, in_replay, reason in [
        (FIRST_AND_SECOND, {"level": "A", "level_team": 0}, "You won!", "S–N won", "Ann and Cy passed A."),
        (FIRST_AND_LAST, {"deals": 1}, *["A tie: the levels are equal"] * 2, "All the deals have been played."),
        (OTHERS_WIN, {"deals": 1, "team_levels": "92"}, "Your team finished ahead", "S–N finished ahead", "All the"),
        (OTHERS_WIN, {"settings": {"duration_ms": 1}}, "Your team finished behind", "E–W finished ahead", "Time"),
    ]:
        table = await table_for(client, order, **options)
        await go_out_in(order, table)
        await ann.go_to(seat_link(table.created))
        await expect(ann.dialog.get_by_role("heading")).to_have_text(headline)
        await expect(ann.dialog).to_contain_text(reason)
        await ann.go_to(f"#/replay/{table.id}?at=9999")
        await expect(ann.page.locator(".commentary")).to_contain_text(f"{in_replay} · {reason}")


async def test_a_result_outlasts_a_reload_and_leaves_the_hand_free_while_a_clock_runs(server, client, visit):
    table = await table_for(client, OTHERS_WIN, settings={"clock": {"move_ms": 600_000}})
    ann = await visit(server, viewport={"width": 360, "height": 640})
    page, title = ann.page, "Deal 1 · Them: up 3 levels, 2 to 5"
    result = page.get_by_role("region", name="Result")
    await ann.hold_timers(RESULT_SHOWN_MS)
    await page.goto(seat_link(table.created))
    await expect(ann.hand).to_have_count(1)
    await go_out_in(OTHERS_WIN, table)
    await expect(result).to_contain_text(title)
    await page.reload()
    await expect(result).to_contain_text(title)

    box = await result.bounding_box()
    for below in (page.locator(".hand"), page.get_by_role("timer").last, ann.button("Pay tribute")):
        assert box["y"] + box["height"] <= (await below.bounding_box())["y"] + 1
    await page.locator(".held:not([data-dimmed=true])").first.click(position={"x": 10, "y": 8})
    await expect(ann.selected).to_have_count(1)

    await ann.release_timers()
    await expect(result).to_have_count(0)
    await page.reload()
    await expect(ann.hand).to_have_count(27)
    await expect(result).to_have_count(0)
    await page.get_by_title("Show the score").click()
    await expect(ann.dialog).to_contain_text(title)

    table = await table_for(client, OTHERS_WIN, settings={"clock": {"move_ms": 600_000}})
    await go_out_in(OTHERS_WIN, table)
    await page.goto(seat_link(table.created))
    await expect(result).to_contain_text(title)
    await table.play(0, 0)
    await expect(result).to_have_count(0)
