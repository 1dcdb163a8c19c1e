"""Friends at one table: seats, the host, resigning, messages, time limits and rematches."""

import re

import pytest

from guandan.client import built_in_bot, person
from guandan.engine import Position, Rules
from guandan.v1 import match_pb2
from tests.web.pages import act, double_click, expect, seat_link, table_of
from tests.web.screens import EVENT_SIZES, EVERY_RANK, OTHER_HANDS

pytestmark = pytest.mark.slow

ONE_CARD_EACH = ["SA", "C3", "SK", "H3"]
HOLD_LONG_TIMERS = """() => {
    const usual = setTimeout;
    window.setTimeout = (task, ms) => (ms >= 5000 ? 0 : usual(task, ms));
}"""
PHONE = {"viewport": {"width": 390, "height": 664}}


def chair(visitor, side):
    return visitor.page.locator(f".chair[data-side={side}]")


def plate(visitor, seat):
    return visitor.page.locator(f".nameplate[data-seat='{seat}']")


async def sit(visitor, name, where):
    await visitor.page.get_by_label("Your name").fill(name)
    await where.get_by_role("button", name="Sit here").click()


async def choose(visitor, seat, action):
    """Opens a seat's dialog, from its chair or from the open menu, and presses one of its buttons."""
    await visitor.page.get_by_role("button", name=re.compile(f"^{seat}: ")).click()
    await visitor.page.locator(".seat-actions").get_by_role("button", name=action, exact=True).click()


async def confirm(visitor, action):
    question = visitor.page.get_by_role("dialog", name=action, exact=True)
    await question.get_by_role("button", name=action).click()
    await expect(question).to_have_count(0)


async def hosted_table(client, hands, people=range(4), **settings):
    """A table in play with Ann as its host."""
    created = await table_of(client, hands, people=people, settings=settings)
    await client.with_token(created.host_token).hand_over_host(created.match.id, 0)
    return created


@pytest.mark.firefox
async def test_four_friends_play_a_match_in_which_one_leaves_and_the_host_changes_device(server, client, visit):
    start = Position(hands=["S9 HR", "C3 C4 C5", "D4 SB", "H3 H4 H6"], leader=0, level="A", level_team=0)
    settings = match_pb2.MatchSettings(is_private=True)
    created = await client.create_match(
        [person("Ann")], settings=settings, rules=Rules.competition(), start=start, host_seat=0
    )
    laptop = await visit(server, f"{seat_link(created)}&invite={created.guest_token}")
    invitation = await laptop.page.get_by_label("Invite friends").input_value()
    bo, cy, di = [await visit(server, invitation) for _ in range(3)]
    for friend, name, side in [(bo, "Bo", "right"), (cy, "Cy", "top"), (di, "Di", "left")]:
        await sit(friend, name, chair(friend, side))

    await laptop.play("S9")
    await bo.click("Pass")
    await cy.play("SB")
    await di.sees("H3 H4 H6", di.hand)
    await di.click("Menu")
    await di.click("Leave my seat")
    await expect(di.page.get_by_text("A bot will play your cards.")).to_be_visible()
    await confirm(di, "Leave my seat")
    await expect(di.page.get_by_text("Watching")).to_be_visible()
    await di.sees("SB", di.page.locator(".card"))
    await expect(bo.spot("top")).to_have_text("Pass")
    await expect(plate(bo, 3)).to_contain_text(re.compile("Pine.*Open"))

    await laptop.click("Menu")
    ann = await visit(server, await laptop.page.get_by_label("Move to another device").input_value(), **PHONE)
    await expect(laptop.status("another window")).to_be_visible()
    await ann.click("Menu")
    await expect(ann.page.get_by_label("Invite friends")).to_have_value(invitation)
    await ann.click("Pause")
    await expect(bo.page.get_by_text("The host has paused the match.")).to_be_visible()
    await ann.click("Menu")
    await ann.click("Resume")

    await ann.play("HR")
    await bo.click("Pass")
    await cy.click("Pass")
    await expect(cy.prompt).to_have_text("Your lead")
    await cy.play("D4")
    await expect(ann.dialog).to_contain_text("You won!")
    await expect(di.dialog).to_be_visible()
    await expect(di.button("Rematch")).to_have_count(0)

    await ann.click("Rematch")
    await expect(ann.page.get_by_text("Waiting for Bo and Cy to accept the rematch.")).to_be_visible()
    await bo.page.get_by_role("link", name="Replay").click()
    await bo.page.get_by_role("link", name="Rematch").click()
    await bo.click("Accept the rematch")
    await expect(chair(ann, "top")).to_contain_text("Awaited")
    await expect(chair(ann, "right")).not_to_contain_text("Awaited")
    # Cy has gone from the old table, and is sent the new one's link.
    await cy.page.goto(await ann.page.get_by_label("Invite friends").input_value())
    await expect(chair(cy, "top")).to_contain_text("Awaited")
    await cy.click("Accept the rematch")
    for friend in (ann, bo, cy):
        await expect(friend.hand).to_have_count(27)
        await expect(plate(friend, 0)).to_contain_text(re.compile("Ann.*Host"))
    assert ann.page.url == bo.page.url == cy.page.url != di.page.url


async def test_seats_change_in_the_waiting_room(server, client, visit):
    created = await client.create_match([person("Ann"), None, person("Cy")], host_seat=0)
    ann = await visit(server, seat_link(created))
    bo = await visit(server, f"#/table/{created.match.id}")
    await sit(bo, "Bo", chair(bo, "right"))
    await chair(bo, "left").get_by_role("button", name="Move here").click()
    await expect(chair(ann, "left")).to_contain_text("Bo")
    await expect(chair(bo, "bottom")).to_contain_text("Host")
    await expect(bo.page.get_by_role("button", name="South: Ann")).to_have_count(0)

    await choose(ann, "West", "Swap with Ann")
    await expect(chair(bo, "bottom")).to_contain_text("You")
    await bo.page.reload()
    await expect(chair(bo, "bottom")).to_contain_text("You")
    await expect(chair(bo, "left")).to_contain_text(re.compile("Ann.*Host"))

    await choose(ann, "North", "Replace with a bot")
    await confirm(ann, "Replace with a bot")
    await expect(chair(bo, "top")).to_contain_text("Bot")
    await choose(ann, "North", "Make it an expert bot")
    await expect(chair(bo, "top")).to_contain_text("Expert bot")
    await expect(ann.dialog).to_have_count(0)
    await choose(ann, "North", "Open the seat for a person")
    await expect(chair(bo, "top")).to_contain_text("Open seat")

    await choose(ann, "South", "Make host")
    await confirm(ann, "Make host")
    await expect(ann.button("Fill with bots")).to_have_count(0)
    await choose(bo, "West", "Remove")
    await confirm(bo, "Remove")
    await expect(ann.page.get_by_text("The host has removed you from your seat.")).to_be_visible()
    await ann.page.reload()
    await expect(ann.page.get_by_text("You no longer have a seat.")).to_be_visible()

    await sit(ann, "Ann", chair(ann, "top"))
    await expect(chair(ann, "top")).to_contain_text("You")
    await ann.page.close()
    await expect(chair(bo, "top")).to_contain_text(re.compile("Ann.*Away"))


async def test_seats_change_during_play_at_the_next_deal(server, client, visit):
    created = await hosted_table(client, ["SA", "C3 C4", "SK", "H3 H4"], people=(0, 1, 2), deals=2)
    ann, bo = [await visit(server, seat_link(created, seat)) for seat in (0, 1)]
    eve = await visit(server, f"#/table/{created.match.id}")
    await bo.sees("C3 C4", bo.hand)
    await expect(eve.page.get_by_text("Watching")).to_be_visible()
    await expect(eve.button("Take a seat")).to_have_count(0)

    await ann.click("Menu")
    await choose(ann, "West", "Open the seat for a person")
    await eve.click("Take a seat")
    await sit(eve, "Eve", eve.dialog)
    await expect(eve.page.get_by_text("You play West from the next deal.")).to_be_visible()
    await expect(plate(bo, 3)).to_contain_text("Next: Eve")

    await choose(ann, "East", "Remove")
    await confirm(ann, "Remove")
    await expect(bo.page.get_by_text("The host has removed you from your seat.")).to_be_visible()
    await expect(bo.page.locator(".card")).to_have_count(0)
    await choose(ann, "East", "Move here")
    await expect(plate(bo, 0)).to_contain_text("To East")
    await choose(ann, "South", "Stay in this seat")
    await expect(plate(bo, 0)).not_to_contain_text("To East")
    await choose(ann, "South", "Swap with Cy")
    changes = "From the next deal, Ann sits North, Cy sits South, and Eve sits West."
    await expect(ann.dialog.get_by_text(changes)).to_be_visible()
    await ann.click("Close")

    await ann.play("SA")
    await act(client, created, 2, "pass")
    await expect(eve.page.locator(".hand .card")).to_have_count(0)
    await act(client, created, 2, "SK")
    await client.with_token(created.seat_tokens[2]).set_autoplay(created.match.id, True)
    await expect(eve.page.locator(".own-turn .nameplate[data-seat='3']")).to_contain_text("Eve")
    await expect(eve.hand.nth(25)).to_be_attached()
    await expect(ann.page.locator(".own-turn .nameplate[data-seat='2']")).to_contain_text(re.compile("Ann.*Host"))

    # Bo is still waiting for a seat when the match ends, and so has one in the rematch.
    await bo.click("Take a seat")
    await sit(bo, "Bo", bo.dialog)
    await expect(bo.page.get_by_text("You play East from the next deal.")).to_be_visible()
    await client.with_token(created.seat_tokens[0]).abort_match(created.match.id)
    await bo.click("Rematch")
    await expect(chair(bo, "right")).to_contain_text(re.compile("Bo.*You"))


async def test_messages_are_shown_by_their_seat_and_a_team_resigns_together(server, client, visit):
    created = await hosted_table(client, ONE_CARD_EACH)
    ann, cy = [await visit(server, seat_link(created, seat)) for seat in (0, 2)]
    await cy.sees("SK", cy.hand)
    # Holding the page's timers keeps a message on show however slow the machine is.
    await cy.page.evaluate(HOLD_LONG_TIMERS)
    for message, shown in [("Good luck!", "Good luck!"), ("Thumbs up", "👍Thumbs up")]:
        await ann.click("Say something")
        await ann.click(message)
        await expect(plate(cy, 0).locator(".speech")).to_have_text(shown)
    await expect(ann.page.locator(".speech")).to_have_count(0)
    await ann.click("Menu")
    await ann.click("Turn messages off")
    await expect(cy.button("Say something")).to_have_count(0)

    await ann.click("Resign")
    await confirm(ann, "Resign")
    await expect(cy.page.get_by_text("Ann wants to resign.")).to_be_visible()
    await expect(plate(ann, 0)).to_contain_text("Would resign")
    await cy.click("Play on")
    await expect(plate(ann, 0)).not_to_contain_text("Would resign")

    await client.with_token(created.seat_tokens[0]).resign(created.match.id)
    await cy.click("Resign")
    await confirm(cy, "Resign")
    await expect(ann.button("Rematch")).to_be_visible()
    outcome = (await client.get_match(created.match.id)).snapshot.match.outcome
    assert (outcome.reason, outcome.winner) == (match_pb2.END_REASON_RESIGNED, 1)


async def test_the_form_sets_a_time_limit_and_warns_of_forfeits_as_leaving_does(server, admin, visit):
    ann = await visit(server, "#/new")
    await ann.page.get_by_label("Time limit").select_option("15 min")
    await ann.page.get_by_label("Allow autoplay").uncheck()
    await ann.page.get_by_label("Allow table messages").uncheck()
    await expect(ann.page.locator(".warning")).to_contain_text(re.compile("runs out of time.*leaves, forfeits"))
    await ann.click("Create a table")
    await ann.click("Fill with bots")
    await expect(ann.page.locator(".match-clock")).to_have_text(re.compile(r"^1[2-5]:\d\d$"))
    await expect(ann.button("Say something")).to_have_count(0)

    await ann.click("Menu")
    await expect(ann.page.locator(".facts div", has_text="Time limit")).to_contain_text("15 min")
    await ann.click("Leave my seat")
    await expect(ann.page.get_by_text("leaving forfeits the match")).to_be_visible()
    await confirm(ann, "Leave my seat")
    [match] = [match async for match in admin.list_matches()]
    assert match.settings.is_private
    assert (match.outcome.reason, match.outcome.forfeited_seats) == (match_pb2.END_REASON_FORFEIT, [0])


async def test_the_countdown_of_a_timed_match_turns_into_the_last_deal(server, client, visit):
    created = await table_of(client, ONE_CARD_EACH, settings={"duration_ms": 3_600_000})
    ann = await visit(server, seat_link(created))
    clock = ann.page.locator(".match-clock")
    await expect(clock).to_have_text(re.compile(r"^(60|5\d):\d\d$"))
    await ann.page.evaluate("() => { const now = performance.now(); performance.now = () => now + 3_600_000 }")
    await expect(clock).to_have_text("Last deal")


async def test_a_double_click_passes_no_confirmation(server, client, visit):
    players = [person("Ann"), person("Bo"), built_in_bot(), built_in_bot()]
    created = await client.create_match(players, start=Position(hands=ONE_CARD_EACH, leader=0), host_seat=0)
    ann = await visit(server, seat_link(created))
    await ann.click("Menu")
    for action in ["Leave my seat", "Resign", "Remove", "End the match"]:
        if action == "Remove":
            await ann.page.get_by_role("button", name="East: Bo").click()
        # The second click lands on the button that confirms, wherever a layout may put it.
        await ann.button(action).evaluate(
            """async (button) => {
                button.click();
                while (!document.querySelector("dialog .danger")) await new Promise(requestAnimationFrame);
                document.querySelector("dialog .danger").dispatchEvent(
                    new MouseEvent("click", { bubbles: true, cancelable: true, detail: 2 })
                );
            }"""
        )
        question = ann.page.get_by_role("dialog", name=action, exact=True)
        await expect(question.get_by_role("button", name=action)).to_be_enabled()
        await question.get_by_role("button", name="Close").click()
    await double_click(ann.button("End the match"))
    await expect(ann.page.locator("dialog .danger")).to_be_enabled()
    match = (await client.get_match(created.match.id)).snapshot.match
    assert (match.state, [seat.player.name for seat in match.seats[:2]]) == (
        match_pb2.MATCH_STATE_PLAYING,
        ["Ann", "Bo"],
    )

    await confirm(ann, "End the match")
    assert (await client.get_match(created.match.id)).snapshot.match.state == match_pb2.MATCH_STATE_ABORTED


async def test_the_seat_controls_fit_every_screen(server, client, visit, inspect):
    long_name = "A player with a very long name"
    players = [person("Ann"), None, person(long_name), built_in_bot(name="Lotus")]
    settings = match_pb2.MatchSettings(title="Friday night", duration_ms=3_600_000)
    start = Position(hands=[EVERY_RANK, *OTHER_HANDS], leader=0, level="7")
    created = await client.create_match(players, settings=settings, start=start, host_seat=0)
    match_id = created.match.id
    host, partner = [client.with_token(created.seat_tokens[seat]) for seat in (0, 2)]
    ann, eve = await visit(server, seat_link(created)), await visit(server, f"#/table/{match_id}")

    async def look_at(visitor, screen, text):
        await expect(visitor.page.get_by_text(text).first).to_be_visible()
        await inspect(visitor, screen, EVENT_SIZES)

    await look_at(ann, "waiting-host", "Add a bot")
    await look_at(eve, "waiting-visitor", "Sit here")
    await ann.page.get_by_role("button", name="North: ").click()
    await look_at(ann, "seat-dialog", "Make host")
    await ann.click("Remove")
    await look_at(ann, "confirmation", "will lose the seat")
    await ann.click("Close")

    await ann.click("Fill with bots")
    await host.open_seat(match_id, 1)
    await host.open_seat(match_id, 3)
    await eve.click("Take a seat")
    await look_at(eve, "take-a-seat", "Sit here")
    await sit(eve, long_name, eve.dialog.locator("[data-seat='1']"))
    await look_at(eve, "next-deal", "from the next deal")

    await host.swap_seats(match_id, 1, 2)
    await partner.resign(match_id)
    await ann.page.reload()
    await ann.sees(EVERY_RANK, ann.hand)
    await ann.page.evaluate(HOLD_LONG_TIMERS)
    await host.send_message(match_id, match_pb2.TABLE_MESSAGE_HURRY_PLEASE)
    await partner.send_message(match_id, match_pb2.TABLE_MESSAGE_TEARS)
    await look_at(ann, "seat-changes", "😭")
    await ann.click("Menu")
    await look_at(ann, "host-menu", "From the next deal")
    await ann.click("Close")
    await partner.resign(match_id, play_on=True)
    await ann.page.reload()
    await ann.click("Say something")
    await look_at(ann, "messages", "Good luck!")

    await host.open_seat(match_id, 1)
    await look_at(eve, "removed", "The host has removed you")
    await eve.page.goto("#/new")
    await eve.page.get_by_label("Time limit").select_option("15 min")
    await eve.page.get_by_label("Allow autoplay").uncheck()
    await look_at(eve, "form", "forfeits the match")
    await eve.page.goto("#/")
    await look_at(eve, "own-tables", "Friday night")
