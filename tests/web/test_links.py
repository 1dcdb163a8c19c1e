"""Invitations, other devices, and what a browser remembers of its tables."""

import json

import pytest

from guandan.client import person
from guandan.v1 import match_pb2, tournament_pb2
from tests.web.calls import lose_every_answer
from tests.web.ladders import open_ladder
from tests.web.pages import double_click, expect, seat_link, table_of

pytestmark = pytest.mark.slow

ONE_CARD_EACH = ["SA", "C3", "SK", "H3"]
PRIVATE = match_pb2.MatchSettings(is_private=True)
GONE = "This table has been deleted, or it is private and this link does not open it."


def invitation_to(created):
    return f"#/table/{created.match.id}?invite={created.guest_token}"


async def names_at(admin, created):
    return [seat.player.name for seat in (await admin.get_match(created.match.id)).snapshot.match.seats]


@pytest.mark.firefox
async def test_one_person_takes_one_seat_through_quick_clicks_lost_replies_and_a_reload(server, admin, visit):
    created = await admin.create_match([person("Ann")], settings=PRIVATE)
    bo = await visit(server, invitation_to(created))
    await bo.page.get_by_label("Your name").fill("Bo")
    await lose_every_answer(bo.page, "JoinMatch")
    await bo.button("Sit here").evaluate_all("(buttons) => buttons.slice(0, 2).forEach((button) => button.click())")
    await expect(bo.page.locator(".chair[data-side=right]")).to_contain_text("Bo")
    await expect(bo.page.get_by_text("Taking your seat…")).to_be_visible()
    await bo.click("Sit here")
    await bo.page.reload()
    await expect(bo.page.locator(".chair[data-side=right]")).to_contain_text("You")

    again = await visit(server, invitation_to(created), beside=bo)
    await again.click("Sit here")
    await expect(again.dialog).to_contain_text("This browser already has a seat here, as Bo.")
    await again.click("Close")
    await again.click("Return as Bo")
    await expect(again.page.locator(".chair[data-side=right]")).to_contain_text("You")
    assert await names_at(admin, created) == ["Ann", "Bo", "", ""]


async def test_a_tab_that_watches_a_public_table_leaves_the_seat_to_the_tab_that_plays(server, admin, visit):
    created = await admin.create_match([person("Ann")])
    watching = await visit(server, f"#/table/{created.match.id}")
    await expect(watching.button("Sit here")).to_have_count(3)
    playing = await visit(server, f"#/table/{created.match.id}", beside=watching)
    await playing.click("Sit here")
    await expect(playing.page.locator(".chair[data-side=right]")).to_contain_text("You")
    await watching.page.reload()
    await expect(watching.button("Return as Player")).to_be_visible()

    await playing.click("Menu")
    await playing.click("Leave my seat")
    await playing.page.locator("dialog .danger").click()
    await expect(watching.button("Return as Player")).to_have_count(0)
    await expect(playing.button("Sit here")).to_have_count(3)
    await expect(playing.page.locator(".warning")).to_have_count(0)


@pytest.mark.parametrize("settings", [{"open_tables": False}])
async def test_a_double_click_in_the_token_dialog_makes_one_private_table(server, admin, visit):
    visitor = await visit(server)
    await visitor.click("Play with three bots")
    await visitor.page.get_by_label("Account token").fill(server.admin_token)
    await double_click(visitor.button("Continue"))
    await expect(visitor.hand).to_have_count(27)
    assert [match.settings.is_private async for match in admin.list_matches()] == [True]


async def test_a_link_works_with_the_end_of_a_sentence_after_it(server, admin, visit, tmp_path):
    waiting = await admin.create_match([person("Ann")], settings=PRIVATE)
    public = await admin.create_match([person("Pat")])
    playing = await table_of(admin, ONE_CARD_EACH, settings={"is_private": True})
    settings = tournament_pb2.TournamentSettings(title="Spring Cup", boards=1, is_private=True)
    cup = await admin.create_tournament(settings, [])
    ladder = await open_ladder(admin, tmp_path)
    page = (await visit(server)).page
    for link, endings, text in [
        (invitation_to(waiting), ["。", ")", " ", "。快来", ").", "%20now", "?"], "Ann"),
        (f"#/table/{public.match.id}", ["。", ")", "."], "Pat"),
        (seat_link(playing), ["，"], "Your lead"),
        (f"#/tournament/{cup.tournament.id}?token={cup.host_token}", ["）"], "Spring Cup"),
        (ladder.link(invite=ladder.invite), ["！"], "Join this ladder"),
        ("#/new", ["。"], "Table name"),
    ]:
        for ending in endings:
            await page.goto("#/table/absent")
            await expect(page.get_by_text("There is no such table")).to_be_visible()
            await page.goto(link + ending)
            await expect(page.get_by_text(text).first).to_be_visible()


async def test_a_deleted_table_is_told_from_a_revoked_token(server, admin, visit):
    created = await table_of(admin, ONE_CARD_EACH, settings={"is_private": True})
    ann = await visit(server, f"{seat_link(created)}&invite={created.guest_token}")
    await ann.sees("SA", ann.hand)
    await admin.with_token(created.seat_tokens[0]).revoke_token()
    await expect(ann.page.get_by_text("The token is unknown or was revoked.")).to_be_visible()
    await ann.click("Watch")
    await expect(ann.page.get_by_text("Watching")).to_be_visible()

    await admin.abort_match(created.match.id)
    await admin.delete_match(created.match.id)
    for link in [f"#/replay/{created.match.id}", invitation_to(created), f"#/table/{created.match.id}"]:
        await ann.page.goto(link)
        await ann.page.reload()
        await expect(ann.status(GONE)).to_have_text(GONE)
    await ann.page.goto("#/")
    await expect(ann.page.get_by_text("Loading…")).to_have_count(0)
    await ann.page.reload()
    await expect(ann.page.get_by_role("region", name="Replays")).to_be_visible()
    await expect(ann.page.get_by_role("region", name="Your tables")).to_have_count(0)


async def test_the_tokens_of_an_earlier_client_still_list_play_and_host_its_tables(server, admin, visit):
    """That client kept tokens by seat, listed six tables, and left the host's rights with the host token."""
    tables = [await admin.create_match([None, person("Ann")], settings=PRIVATE) for _ in range(15)]
    for created in tables[8:]:
        await admin.abort_match(created.match.id)
    stored = {
        f"guandan.ticket.{created.match.id}": json.dumps(
            {"host": created.host_token, "guest": created.guest_token, "seats": {1: created.seat_tokens[1]}}
        )
        for created in tables
    }
    stored["guandan.recentTables"] = json.dumps([created.match.id for created in tables[-6:]])
    laptop = await visit(server)
    await laptop.page.evaluate("(stored) => { Object.assign(localStorage, stored) }", stored)
    await laptop.page.reload()
    rows = laptop.page.get_by_role("region", name="Your tables").locator(".badge")
    await expect(rows).to_have_text(["Waiting"] * 8 + ["Stopped"] * 6)
    await laptop.click("Show more")
    await expect(rows).to_have_count(15)

    await laptop.page.locator(f"a[href$='{tables[0].match.id}']").click()
    await expect(laptop.page.locator(".chair[data-side=right]")).to_contain_text("You")
    await laptop.click("Menu")
    phone = await visit(server, await laptop.page.get_by_label("Move to another device").input_value())
    await phone.click("Fill with bots")
    await expect(phone.hand).to_have_count(27)


async def test_the_lobby_lists_no_table_of_a_tournament(server, admin, visit):
    await admin.create_match([person("Ann")], settings=match_pb2.MatchSettings(title="Friday"))
    settings = tournament_pb2.TournamentSettings(title="Spring Cup", boards=4)
    entries = [tournament_pb2.Entry(name=name, strategy="greedy") for name in ("Bo", "Cy")]
    cup = await admin.create_tournament(settings, entries, seed=1)
    await admin.start_tournament(cup.tournament.id)
    async for _ in admin.watch_tournament(cup.tournament.id):
        pass
    page = (await visit(server)).page
    await expect(page.get_by_role("link", name="Spring Cup")).to_have_count(1)
    await expect(page.get_by_role("region", name="Tables to watch").locator("b")).to_have_text(["Friday"])
    await expect(page.get_by_role("region", name="Replays")).to_contain_text("None just now.")
    assert len([match async for match in admin.list_matches()]) == 9
