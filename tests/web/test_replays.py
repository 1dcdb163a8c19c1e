"""A replay's keys, links and review."""

import re
from urllib.parse import parse_qs

import pytest

from guandan.engine import Position
from guandan.v1 import tournament_pb2
from tests.web.ladders import open_ladder
from tests.web.pages import NAMES, expect, finished_match, seat_link, table_of

pytestmark = pytest.mark.slow

# Browsers differ in how a test may read the real clipboard.
KEEP_COPIED = "navigator.clipboard.writeText = async (text) => { window.copied = text; }; 0"


async def copy_link(visitor):
    await visitor.page.evaluate(KEEP_COPIED)
    await visitor.click("Copy link")
    await expect(visitor.page.get_by_role("alert")).to_have_text("Link copied")
    return await visitor.page.evaluate("window.copied")


@pytest.mark.firefox
@pytest.mark.firefox
async def test_the_keys_step_and_play_after_the_menu_and_the_slider(server, client, visit):
    start = Position(hands=["S3", "S4", "S5", "S6"], leader=0)
    visitor = await visit(server, f"#/replay/{await finished_match(client, deals=2, start=start)}")
    page, press = visitor.page, visitor.page.keyboard.press
    menu, slider = page.get_by_role("combobox"), page.get_by_role("slider")

    await menu.focus()
    await menu.select_option("Deal 2")
    await press("ArrowRight")
    await expect(slider).to_have_value("1")
    await menu.focus()
    await press("ArrowLeft")
    await expect(slider).to_have_value("0")
    await expect(menu).to_have_value("Deal 2")
    await slider.focus()
    await press("ArrowLeft")
    await expect(menu).to_have_value("Deal 1")
    await press("ArrowRight")
    await expect(menu).to_have_value("Deal 2")
    for field in (menu, slider):
        for label in ("Pause", "Play"):
            await field.focus()
            await press("Space")
            await expect(visitor.button(label)).to_be_visible()

    await press("End")
    await press("ArrowLeft")
    await press("Space")
    await expect(visitor.button("Next step")).to_be_disabled()
    await menu.select_option("Deal 1")
    await expect(visitor.button("Play")).to_be_enabled()
    await expect(slider).to_have_value("0")


async def test_the_link_to_a_private_replay_carries_an_invitation_and_no_other_token(server, client, visit):
    created = await table_of(client, ["S3", "S4", "S5", "S6"], people=range(4), settings={"is_private": True})
    await client.with_token(created.host_token).abort_match(created.match.id)
    ann = await visit(server, seat_link(created))
    await ann.page.get_by_role("link", name="Replay").click()
    assert parse_qs((await copy_link(ann)).split("?")[1]).keys() == {"at"}
    await expect(ann.dialog).to_contain_text("opens only for those who were at its table")

    await ann.page.goto(f"#/table/{created.match.id}?invite={created.guest_token}")
    await ann.page.get_by_role("link", name="Replay").click()
    await ann.click("Next step")
    link = await copy_link(ann)
    query = parse_qs(link.split("?")[1])
    assert (query.keys(), query["invite"]) == ({"at", "invite"}, [created.guest_token])
    await expect(ann.dialog.get_by_label("carries an invitation")).to_have_value(link)

    friend = await visit(server, link)
    await expect(friend.page.locator(".commentary")).to_contain_text("stopped without a result")
    await friend.page.wait_for_function("() => !location.hash.includes('invite')")
    await friend.page.reload()
    await friend.sees("S3 S4 S5 S6", friend.page.locator(".replay-hand .card"))


async def test_the_link_to_a_private_events_replay_carries_no_token_and_says_who_can_open_it(
    server, admin, visit, tmp_path
):
    settings = tournament_pb2.TournamentSettings(boards=1, is_private=True)
    entries = [tournament_pb2.Entry(name=name, strategy="greedy") for name in ("Ann", "Bo")]
    created = await admin.create_tournament(settings, entries, seed=1)
    await admin.start_tournament(created.tournament.id)
    visitor = await visit(server, f"#/tournament/{created.tournament.id}?token={created.host_token}")
    page = visitor.page
    await page.locator(".replay-links a").first.click()
    assert parse_qs((await copy_link(visitor)).split("?")[1]).keys() == {"at", "tournament"}
    await expect(visitor.dialog).to_contain_text("This tournament is private.")

    ladder = await open_ladder(admin, tmp_path, is_private=True, anchors=["random"])
    await ladder.enter("Ann", "greedy")
    await ladder.work(encounters=1)
    await page.goto(ladder.link(token=ladder.host_token))
    await page.get_by_role("link", name="Encounters").click()
    await page.locator(".encounters summary").first.click()
    await page.locator(".replay-links a").first.click()
    assert parse_qs((await copy_link(visitor)).split("?")[1]).keys() == {"at", "ladder"}
    await expect(visitor.dialog).to_contain_text("only for its entrants and organisers")


async def test_a_review_leads_to_its_moves_by_pointer_and_by_key(server, client, visit, inspect):
    # The first deal is over at once, so that the second has tribute.
    start = Position(hands=["S3", "S4 C4", "S5", "S6 C6"], leader=0)
    match_id = await finished_match(client, deals=2, start=start)
    review = await client.review_deal(match_id, 2)
    visitor = await visit(server, f"#/replay/{match_id}?at={review.moves[0].sequence}")
    page, press = visitor.page, visitor.page.keyboard.press
    verdict, mistakes = page.locator(".verdict"), page.get_by_role("list", name="Worst mistakes").get_by_role("button")

    async def is_at(index):
        await expect(verdict).to_contain_text(re.compile(rf"{NAMES[review.moves[index].seat]}Move {index + 1}(?!\d)"))

    await visitor.click("Review")
    await is_at(0)
    await expect(mistakes).to_have_count(len(review.mistakes))
    await mistakes.first.click()
    await is_at(review.mistakes[0])
    plot = page.get_by_role("slider", name="The deal's swing")
    await plot.click(position={"x": (await plot.bounding_box())["width"] * 20 / len(review.moves), "y": 10})
    await is_at(19)
    await press("ArrowRight")
    await is_at(20)
    await page.wait_for_function("(at) => location.hash.endsWith(`at=${at}&review=on`)", arg=review.moves[20].sequence)
    await page.reload()
    await is_at(20)
    await inspect(visitor, "review", [(1440, 900), (844, 390), (360, 640)])
    await mistakes.last.press("Enter")
    await is_at(review.mistakes[-1])
    await page.get_by_label("Whose mistakes").select_option(NAMES[1])
    await expect(mistakes).to_have_count(sum(review.moves[index].seat == 1 for index in review.mistakes))
