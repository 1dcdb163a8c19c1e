"""Spectators, replays and tournament pages."""

import re

import pytest

from guandan.engine import Position
from guandan.v1 import tournament_pb2
from tests.web.pages import act, expect, finished_match, open_tournament, table_of

pytestmark = pytest.mark.slow


async def test_a_spectator_finds_a_table_and_sees_only_played_cards(server, client, visit):
    created = await table_of(client, ["S9 SK", "C3", "D3", "H3"], people=range(4), settings={"title": "Friday"})
    spectator = await visit(server)
    await spectator.page.get_by_role("link", name="Friday").click()
    await expect(spectator.page.get_by_text("Watching")).to_be_visible()
    await act(client, created, 0, "S9")
    await spectator.sees("S9", spectator.page.locator(".card"))


async def test_a_replay_shows_four_hands_and_is_stepped_scrubbed_and_linked_to(server, client, visit):
    start = Position(hands=["S3 SA", "C4 CA", "D5 DT", "H6 HK"], previous_order=[0, 2, 1])
    visitor = await visit(server, f"#/replay/{await finished_match(client, deals=2, start=start)}")
    page = visitor.page
    anns_hand = page.get_by_role("region", name="Ann").locator(".replay-hand .card")
    await visitor.sees("S3 SA C4 CA D5 DT H6 HK", page.locator(".replay-hand .card"))

    await visitor.click("Next step")
    await expect(page.locator(".commentary")).to_contain_text("Tribute")
    await page.keyboard.press("ArrowRight")
    await expect(page.locator(".commentary")).to_contain_text("has paid")
    await page.keyboard.press("ArrowRight")
    await visitor.sees("S3 SA HK", anns_hand)
    await expect(anns_hand.first).to_have_attribute("data-card", "SA")
    await page.get_by_role("slider").fill("5")
    await visitor.sees("SA HK", anns_hand)

    await page.get_by_role("combobox").select_option("Deal 2")
    await expect(page.locator(".replay-hand .card")).to_have_count(108)
    await page.get_by_role("slider").fill("20")
    said = await page.locator(".commentary").inner_text()
    # The address follows the step after a moment.
    await page.wait_for_function("() => Number(location.hash.split('at=')[1]) > 40")
    await page.reload()
    await expect(page.get_by_role("slider")).to_have_value("20")
    await expect(page.locator(".commentary")).to_have_text(said)


async def test_a_tournament_page_follows_the_event_and_leads_to_replays(server, visit):
    markup = "<img src=x onerror=alert(1)>"
    _, start = await open_tournament(server, {"Greedy": "greedy", "Dice": "random", markup: "random"}, boards=2)
    page = (await visit(server)).page
    await page.get_by_role("link", name="Spring Cup").click()
    await expect(page.locator(".tournament-heading")).to_contain_text("Taking entries")
    await start()
    await expect(page.locator(".tournament-heading")).to_contain_text(re.compile("Finished.*6 of 6 pairs"))

    row = page.get_by_role("table", name="Standings").get_by_role("row").filter(has_text=markup)
    await expect(row).to_contain_text(re.compile(r"\d … [+−]?\d"))
    await expect(page.locator("img[src=x]")).to_have_count(0)
    replays = page.locator(".replay-links a")
    await expect(replays).to_have_count(12)
    await page.get_by_role("table", name="Cross table").get_by_role("button").first.click()
    await expect(replays).to_have_count(4)
    await replays.first.click()
    await expect(page.locator(".replay-hand .card")).to_have_count(108)


async def test_a_private_tournament_opens_by_its_token_and_shows_who_is_disqualified(server, admin, visit):
    settings = tournament_pb2.TournamentSettings(boards=1, is_private=True)
    entries = [tournament_pb2.Entry(name=name, strategy="greedy") for name in ("Ann", "Bo", "Cy")]
    created = await admin.create_tournament(settings, entries, seed=1)
    link = f"#/tournament/{created.tournament.id}"
    await admin.start_tournament(created.tournament.id)
    visitor = await visit(server, link)
    page = visitor.page
    await expect(visitor.status("or it is private")).to_be_visible()

    await page.goto(f"{link}?token={created.host_token}")
    await expect(page.locator(".tournament-heading")).to_contain_text("Finished")
    assert page.url.endswith(link)
    await admin.set_entry_state(created.tournament.id, 0, tournament_pb2.ENTRY_STATE_DISQUALIFIED)
    await page.reload()
    await expect(page.get_by_role("table", name="Standings").get_by_role("row").last).to_contain_text(
        "–Ann Disqualified"
    )
    await page.locator(".replay-links a").first.click()
    await expect(page.locator(".replay-hand .card")).to_have_count(108)
