"""Arranging a hand, and answering a turn while calls are slow or lost."""

import re

import pytest

from guandan.engine import Rules
from tests.server.test_actions import HAND_WITH_TWO_FLUSHES
from tests.web.calls import held
from tests.web.pages import act, expect, seat_link, table_of

pytestmark = pytest.mark.slow

LOW_CARDS = ["C3 C4 D6", "D3 D4 C6", "H3 H4 H6"]
EVERYONE = range(4)
LONGER_THAN_A_TIMEOUT = "00:10"


def stack_of(visitor, label):
    return visitor.page.locator(".stack", has=visitor.page.locator(".group-label").get_by_text(label, exact=True))


async def test_loose_cards_are_arranged_around_a_group_and_each_flush_is_offered_once(server, client, visit):
    created = await table_of(client, [HAND_WITH_TWO_FLUSHES, *LOW_CARDS], people=EVERYONE, level="2")
    ann = await visit(server, seat_link(created))
    spades = ["S3 S4 S5 S6 S7", "S4 S5 S6 S7 H2", "S3 S4 S5 S6 S7 H2"]
    for flush in [*spades, spades[0]]:
        await ann.click("Straight flush: spades")
        await ann.sees(flush, ann.selected)

    await ann.click("Straight flush: clubs")
    await ann.click("Group")
    await ann.click("By combination")
    await ann.sees("S3 S4 S5 S6 S7", stack_of(ann, "Straight flush").locator(".card"))
    await ann.sees("C8 C9 CT H2 CQ", stack_of(ann, "Group").locator(".card"))
    await expect(stack_of(ann, "Full house").first).to_be_visible()
    await expect(ann.hand).to_have_count(27)


async def test_a_hint_leaves_groups_whole(server, client, visit):
    created = await table_of(client, ["S3 SK SK DK", *LOW_CARDS[:2], "SQ DQ CQ H4"], people=EVERYONE, leader=3)
    await act(client, created, 3, "SQ")
    ann = await visit(server, seat_link(created))
    grouped_and_selected = stack_of(ann, "Group").locator("[aria-pressed=true]")

    for group, loose in [("S3 SK SK", "DK"), ("S3 SK DK", "SK")]:
        await ann.group(group)
        await ann.click("Hint")
        await ann.sees(loose, ann.selected)
        await expect(grouped_and_selected).to_have_count(0)
        await ann.click("Clear")
        await ann.page.locator(".group-label").click()
        await ann.click("Ungroup")

    # A group that is the very play is taken whole, rather than broken for the one loose card.
    created = await table_of(client, ["S3 SK CK DK", *LOW_CARDS[:2], "SQ DQ H4"], people=EVERYONE, leader=3)
    await act(client, created, 3, "SQ DQ")
    await ann.page.goto(seat_link(created))
    await expect(ann.prompt).to_contain_text("Pair Q")
    await ann.group("SK CK")
    await ann.click("Hint")
    await ann.sees("SK CK", ann.selected)


async def test_a_selection_hides_neither_a_pause_nor_autoplay(server, client, visit):
    created = await table_of(client, ["S9 D9 SK", *LOW_CARDS], people=EVERYONE, leader=1)
    ann = await visit(server, seat_link(created))
    await ann.click("Autoplay")
    await ann.select("S9 D9")
    await expect(ann.prompt).to_have_text("The server is playing for you. · Pair 9")
    await client.with_token(created.host_token).pause_match(created.match.id)
    await expect(ann.prompt).to_have_text("The host has paused the match. · Pair 9")
    await ann.select("SK")
    await expect(ann.prompt).to_have_text("The host has paused the match.")


async def test_a_late_verdict_or_hint_is_not_applied_to_another_selection(server, client, visit):
    created = await table_of(client, ["S3 S5 S9 SK", *LOW_CARDS], people=EVERYONE)
    ann = await visit(server, seat_link(created))
    await ann.select("S3")
    await expect(ann.prompt).to_have_text("✓ Single 3")

    async with held(ann.page, "CheckAction") as checks, held(ann.page, "GetHint") as hints:
        await ann.select("S5")
        await expect(ann.prompt).to_have_text("Your lead")
        await ann.click("Clear")
        await ann.play("S9")
        await ann.click("Hint")
        await checks(1)
        await hints(1)
        await expect(ann.button("Play")).to_have_attribute("aria-busy", "true")
        await ann.click("Clear")
        await ann.select("SK")
    await expect(ann.prompt).to_have_text("✓ Single K")
    await expect(ann.button("Play")).to_have_attribute("aria-busy", "false")
    await ann.click("Play")
    await ann.sees("S3 S5 S9", ann.hand)


async def test_calls_that_fail_or_never_answer_are_made_again(server, client, visit):
    hands = ["S3 S4 S5 S6 S7 DA", "C3 C9", "DK D5", "H3 H9"]
    created = await table_of(client, hands, people=EVERYONE, previous_order=[1, 3, 2])
    ann = await visit(server)
    page = ann.page
    await page.clock.install()
    for method in ("ArrangeHand", "GetHint"):
        await page.route(f"**/{method}", lambda route: route.abort(), times=1)
    await page.goto(seat_link(created))
    await expect(ann.button("Straight flush: spades")).to_be_enabled()
    await page.route("**/GetMatch", lambda route: route.abort(), times=1)
    host = client.with_token(created.host_token)
    await host.pause_match(created.match.id)
    await expect(ann.prompt).to_contain_text("paused")
    await host.resume_match(created.match.id)
    await ann.sees("S3 S4 S5 S6 S7", page.locator("[data-dimmed=true] .card"))
    await ann.click("Hint")
    await expect(ann.prompt).to_contain_text("✓")

    async with held(page, "Act") as calls:
        await ann.click("Pay tribute")
        for attempt in (1, 2):
            await calls(attempt)
            await page.clock.fast_forward(LONGER_THAN_A_TIMEOUT)
        await expect(ann.button("Pay tribute")).to_have_attribute("aria-busy", "false")
    await ann.click("Pay tribute")
    await expect(ann.button("Pay tribute")).to_have_count(0)
    await ann.click("Clear")
    async with page.expect_response("**/CheckAction"):
        await ann.select("S3")
    await expect(ann.prompt).to_have_text("Waiting for Cy")


async def test_a_player_can_change_their_mind_while_a_call_hangs(server, client, visit):
    created = await table_of(client, ["S9 SK SA", "C3 C9", "DK D5", "H3 H9"], people=EVERYONE, leader=3)
    player, match_id = client.with_token(created.seat_tokens[0]), created.match.id
    ann = await visit(server, seat_link(created))

    # Had the page kept its call, that would turn autoplay on again after "Take over".
    async with held(ann.page, "SetAutoplay", times=1) as calls:
        await ann.click("Autoplay")
        await calls(1)
        await player.set_autoplay(match_id, True)
        await ann.click("Take over")
        await expect(ann.button("Autoplay")).to_be_enabled()

    await act(client, created, 3, "H3")
    async with held(ann.page, "Act") as calls:
        await ann.play("S9")
        await calls(1)
        await ann.click("Pass")
        await calls(2)
        await ann.play("SK")
        await calls(3)
    await ann.sees("S9 SA", ann.hand)
    await expect(ann.button("Autoplay")).to_be_enabled()


async def test_nothing_of_the_old_seat_is_kept_after_a_move(server, client, visit):
    hands = ["S9", "C3 C4", "SK", "H3 H4"]
    created = await table_of(client, hands, people=EVERYONE, rules=Rules.competition(), deals=2)
    ann = await visit(server, seat_link(created))
    await ann.click("Hint")
    await ann.sees("S9", ann.selected)
    await client.with_token(created.host_token).swap_seats(created.match.id, 0, 3)
    await ann.click("Play")
    for seat, move in [(1, "pass"), (2, "SK")]:
        await act(client, created, seat, move)

    await ann.click("Continue")
    await expect(ann.page.locator(".own-turn .nameplate")).to_have_attribute("data-seat", "3")
    await expect(ann.prompt).to_have_text("Choose your highest card as tribute.")
    await expect(ann.selected).to_have_count(0)
    await ann.click("Hint")
    await expect(ann.prompt).to_have_text(re.compile("^✓ Tribute"))
    await ann.click("Pay tribute")
    await expect(ann.prompt).to_contain_text("Waiting for")
