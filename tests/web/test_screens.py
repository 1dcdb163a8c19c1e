"""Every screen at four sizes and in both languages. Set SCREENSHOTS to a folder to keep a picture of each."""

import pytest

from guandan.client import person
from guandan.engine import Position
from tests.web.ladders import MARKUP, open_ladder
from tests.web.pages import act, expect, finished_match, open_tournament, seat_link, table_of
from tests.web.screens import EVENT_SIZES, EVERY_RANK, OTHER_HANDS

pytestmark = pytest.mark.slow


async def test_the_table(server, client, visit, inspect):
    clock = {"clock": {"move_ms": 300_000, "bank_ms": 60_000}}
    created = await table_of(client, [EVERY_RANK, *OTHER_HANDS], people=range(4), level="7", leader=1, settings=clock)
    for seat, move in [(1, "S3 C4 S5 D6 C7 C8 D9 HT HJ DQ CK CA"), (2, "pass"), (3, "D4 C4 H4 S4")]:
        await act(client, created, seat, move)
    ann = await visit(server, seat_link(created))
    await ann.select("ST DT HT CT DT")
    await expect(ann.prompt).to_contain_text("beats")
    await inspect(ann, "table")

    await ann.click("By combination")
    await expect(ann.page.locator(".group-label").first).to_be_visible()
    await ann.click("Clear")
    await ann.select("SA DA")
    await expect(ann.prompt).to_contain_text("does not beat")
    await inspect(ann, "combinations")

    await ann.click("Menu")
    await ann.page.get_by_text("Keyboard").click()
    await inspect(ann, "menu")

    spectator = await visit(server, f"#/table/{created.match.id}")
    await expect(spectator.page.get_by_text("Watching")).to_be_visible()
    await inspect(spectator, "spectator")


async def test_tribute_the_picker_and_results(server, client, visit, inspect):
    hands = [EVERY_RANK, *OTHER_HANDS]
    names = [f"A player with a very long name, in seat {seat}" for seat in range(4)]
    ann = await visit(
        server, seat_link(await table_of(client, hands, names=names, level="7", previous_order=[0, 2, 1]))
    )
    await expect(ann.prompt).to_contain_text("return")
    await inspect(ann, "return")
    await ann.play("C2", "Return card")
    await expect(ann.prompt).to_contain_text("Your lead")
    await ann.play("S8 S9 ST SJ H7")
    await expect(ann.dialog).to_be_visible()
    await inspect(ann, "picker")

    for screen, deals in [("deal-result", 2), ("match-result", 1)]:
        created = await table_of(client, ["SA DA", "S5", "S3", EVERY_RANK], people=range(4), names=names, deals=deals)
        await ann.page.goto(seat_link(created))
        await expect(ann.hand).to_have_count(2)
        await ann.play("SA DA")
        for seat, move in [(1, "pass"), (2, "pass"), (3, "pass"), (2, "S3"), (3, "pass"), (1, "S5")]:
            await act(client, created, seat, move)
        await expect(ann.dialog).to_be_visible()
        await inspect(ann, screen)


async def test_the_other_pages(server, client, visit, inspect):
    entries = {"Greedy": "greedy", "Dice": "random", "A bot with a rather long name": "greedy", "骰子": "random"}
    tournament_id, start = await open_tournament(server, entries, boards=2)
    await start()
    match_id = await finished_match(client, deals=2, start=Position(previous_order=[0, 2, 1]))
    await client.create_match([person("Bo")])

    visitor = await visit(server, "#/new")
    page = visitor.page
    await page.get_by_text("Change single rules").click()
    await inspect(visitor, "new-table")
    await visitor.click("Create a table")
    await visitor.click("Add a bot")
    await expect(page.get_by_text("Orchid")).to_be_visible()
    await inspect(visitor, "waiting-room")

    await page.goto(f"#/tournament/{tournament_id}")
    await expect(page.get_by_text("Finished")).to_be_visible()
    await inspect(visitor, "tournament")

    await page.goto(f"#/replay/{match_id}")
    for _ in range(3):
        await visitor.click("Next step")
    await inspect(visitor, "replay-tribute")
    await page.get_by_role("slider").fill("12")
    await inspect(visitor, "replay")

    await page.goto("#/")
    await expect(page.get_by_text("Loading…")).to_have_count(0)
    await inspect(visitor, "lobby")


async def test_the_ways_in(start_server, visit, inspect):
    server = await start_server(open_tables=False)
    visitor = await visit(server, "#/table/absent")
    await expect(visitor.button("Try again")).to_be_visible()
    await inspect(visitor, "refusal")
    await visitor.page.goto("#/")
    await visitor.click("Play with three bots")
    await expect(visitor.dialog).to_be_visible()
    await inspect(visitor, "token")


async def test_the_pages_of_a_ladder(admin, server, visit, inspect, tmp_path):
    long_name = "AnEntrantWhoseNameIsOneVeryLongWordThatNoPhoneHasRoomForInOneLin"
    ladder = await open_ladder(
        admin, tmp_path, title=f"Spring {MARKUP}", deadline={"seconds": 4_000_000_000}, anchors=["greedy", "random"]
    )
    token = await ladder.enter(long_name, "random", "greedy")
    await ladder.enter(MARKUP, "random")
    await ladder.enter("掼蛋小分队")
    await ladder.work(encounters=5)
    # Who is paired depends on chance and on think times.
    while not any(side.name == long_name for each in await ladder.encounters() for side in each.sides):
        await ladder.work(encounters=1)
    await ladder.submit(token, f"{long_name} = (\n", f"{long_name}.py")
    await ladder.work()
    await ladder.submit(token, "# waits for its check")

    visitor = await visit(server, ladder.link(invite=ladder.invite))
    page = visitor.page

    async def look_at(screen, link=None, text=None):
        if link:
            await page.goto(link)
        if text:
            await expect(page.get_by_text(text).first).to_be_visible()
        await expect(page.get_by_text("Loading…")).to_have_count(0)
        await inspect(visitor, f"ladder-{screen}", EVENT_SIZES)
        await expect(page.locator("img[src=x]")).to_have_count(0)

    await look_at("join", text="Join this ladder")
    await page.get_by_label("Your name").fill("Newcomer")
    await visitor.click("Join")
    await look_at("newcomer", text="Submit a bot")

    await page.goto(ladder.link(token=token))
    await page.get_by_text("Why it was rejected").click()
    await page.locator(".encounters summary").first.click()
    await page.get_by_text("Log of").click()
    await look_at("entrant", text="is thinking")
    await look_at("standings", ladder.link(), "No bot yet")

    await look_at("overview", ladder.link(token=ladder.host_token), "Waiting since")
    await look_at("entrants", ladder.link(organiser="entrants"), "Disqualify")
    await visitor.click("Withdraw")
    await page.get_by_label("Reason").fill(MARKUP)
    await look_at("confirmation")
    await visitor.dialog.get_by_role("button", name="Withdraw").click()
    await expect(visitor.dialog).to_have_count(0)
    await page.goto(ladder.link(organiser="encounters"))
    await page.locator(".encounters summary").first.click()
    await look_at("encounters", text="Void and replay")
    for section, text in [("settings", "Deadline"), ("tokens", "Revoke"), ("record", MARKUP)]:
        await look_at(section, ladder.link(organiser=section), text)

    await ladder.host.close_ladder(ladder.id)
    await ladder.work(encounters=1)
    await page.goto(ladder.link())
    await page.reload()
    await look_at("final", text="The final alone")
    await look_at("lobby", "#/", "Ladders")
