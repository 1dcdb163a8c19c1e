"""Getting to a table, and getting back to it."""

import asyncio

import pytest

from guandan.client import Client
from tests.web.pages import expect, seat_link, table_of

MARKUP = "<img src=x onerror=alert(1)>"


async def test_one_click_opens_a_table_with_three_bots_of_the_chosen_strength(server, admin, visit):
    visitor = await visit(server, locale="zh-CN")
    await visitor.page.get_by_label("机器人水平").select_option("高手")
    await visitor.click("人机对战")
    await expect(visitor.hand).to_have_count(27)
    await expect(visitor.page.locator(".nameplate .name")).to_have_text(["小兰", "小竹", "小荷", "玩家"])
    [match] = [match async for match in admin.list_matches()]
    assert [seat.player.strategy for seat in match.seats] == ["", "expert", "expert", "expert"]


@pytest.mark.slow
async def test_a_whole_dealt_hand_is_played_with_hints(server, client, visit):
    created = await table_of(client, None, deals=1)
    ann = await visit(server, seat_link(created))
    await expect(ann.hand).to_have_count(27)
    table = ann.page.locator(".table")
    while True:
        await expect(ann.dialog.or_(ann.button("Hint")).first).to_be_visible()
        if await ann.dialog.count():
            break
        turn = await table.get_attribute("data-turn")
        best = (await client.with_token(created.seat_tokens[0]).get_hint(created.match.id))[0]
        if best.is_pass:
            await ann.click("Pass")
        else:
            await ann.click("Hint")
            await ann.sees(" ".join(card.name for card in best.cards), ann.selected)
            await ann.click("Play")
        await expect(table).not_to_have_attribute("data-turn", turn)

    await expect(ann.dialog).to_contain_text("All the deals have been played.")
    tally = (await client.get_match(created.match.id)).snapshot.match.seats[0].tally
    assert (tally.actions, tally.illegal) == (int(turn), 0)


@pytest.mark.slow
async def test_two_people_meet_at_a_private_table_and_names_stay_text(server, admin, visit):
    host = await visit(server, "#/new")
    await host.page.get_by_label("Your name").fill(MARKUP)
    await host.page.get_by_label("Table name").fill(MARKUP)
    await host.page.get_by_label("Time for a move").select_option("None")
    await host.page.get_by_label("Reserve").select_option("600 s")
    await host.page.get_by_text("Change single rules").click()
    await host.page.get_by_label("A straight flush is a bomb").select_option("Yes")
    await host.click("Create a table")
    invitation = await host.page.get_by_label("Invite friends").input_value()

    guest = await visit(server, invitation.partition("?")[0])
    await expect(guest.status("no such table")).to_be_visible()
    await guest.page.goto(invitation)
    await guest.page.get_by_label("Your name").fill("Bo")
    await guest.page.locator(".chair[data-side=top]").get_by_text("Sit here").click()
    await expect(host.page.locator(".chair[data-side=top]")).to_contain_text("Bo")
    await host.click("Fill with bots")

    for visitor, partner in [(host, "Bo"), (guest, MARKUP)]:
        await expect(visitor.hand).to_have_count(27)
        await expect(visitor.page.locator(".player[data-side=top] .name")).to_have_text(partner)
        await expect(visitor.page.locator("img[src=x]")).to_have_count(0)
    [match] = [match async for match in admin.list_matches()]
    settings = match.settings
    assert (settings.title, settings.clock.move_ms, settings.clock.bank_ms) == (MARKUP, 0, 600_000)
    assert settings.rules.straight_flush_is_bomb and not settings.rules.low_runs

    await host.click("Menu")
    await host.click("Pause")
    await expect(guest.prompt).to_have_text("The host has paused the match.")


@pytest.mark.slow
async def test_tabs_of_one_browser_keep_their_own_seats(server, visit):
    first = await visit(server, "#/new")
    await first.click("Create a table")
    invitation = await first.page.get_by_label("Invite friends").input_value()
    second = await visit(server, invitation, beside=first)
    await second.click("Sit here")
    await second.click("Seat another player")
    await expect(second.page.locator(".chair[data-side=right]")).to_contain_text("You")
    await second.page.reload()
    await expect(second.page.locator(".chair[data-side=right]")).to_contain_text("You")
    await expect(first.page.locator(".chair[data-side=bottom]")).to_contain_text("You")

    third = await visit(server, first.page.url, beside=first)
    await expect(first.status("another window")).to_be_visible()
    await first.click("Play here")
    await expect(third.status("another window")).to_be_visible()


@pytest.mark.slow
async def test_a_link_that_was_cut_short_does_not_cost_the_seat(server, client, visit):
    created = await table_of(client, ["SA", "C3", "D3", "H3"])
    ann = await visit(server, seat_link(created))
    await ann.sees("SA", ann.hand)
    await ann.page.goto(seat_link(created)[:-3])
    await expect(ann.status("token")).to_have_text("The token is unknown or was revoked.")
    await ann.click("中文")
    await ann.page.get_by_role("main").get_by_role("link", name="大厅").click()
    await ann.page.get_by_role("region", name="我的牌桌").get_by_role("link").click()
    await ann.sees("SA", ann.hand)


@pytest.mark.slow
async def test_a_closed_server_asks_for_a_token(start_server, visit):
    server = await start_server(open_tables=False)
    visitor = await visit(server)
    await visitor.click("Play with three bots")
    await visitor.page.get_by_label("Account token").fill("wrong")
    await visitor.click("Continue")
    await expect(visitor.dialog).to_contain_text("The token is unknown or was revoked.")
    await visitor.page.get_by_label("Account token").fill(server.admin_token)
    await visitor.click("Continue")
    await expect(visitor.hand).to_have_count(27)


@pytest.mark.slow
@pytest.mark.firefox
async def test_a_reload_and_a_killed_server_return_the_player_to_the_seat(server_process, visit):
    await asyncio.to_thread(server_process.start)
    async with Client(server_process.grpc_address, "") as client:
        created = await table_of(client, ["SQ SK SA", "C3 C4", "D3 D4", "H3 H4"])
    ann = await visit(server_process, seat_link(created))
    await ann.play("SA")
    await ann.sees("SQ SK", ann.hand)
    await ann.page.reload()
    await ann.sees("SA", ann.spot("bottom").locator(".card"))

    server_process.kill()
    banner = ann.page.get_by_text("Reconnecting")
    await expect(banner).to_be_visible()
    await asyncio.to_thread(server_process.start)
    await expect(banner).to_be_hidden()
    await ann.play("SK")
    await ann.sees("SQ", ann.hand)
