"""Playing at a table."""

import re

import pytest

from guandan.engine import Rules
from tests.web.pages import act, expect, seat_link, table_of, tap

pytestmark = pytest.mark.slow

LOW_CARDS = ["C3 C4 D6", "D3 D4 C6", "H3 H4 H6"]


@pytest.mark.firefox
async def test_a_deal_is_played_by_clicking_to_its_result(server, client, visit):
    created = await table_of(client, ["S9 D9 SK HR", *LOW_CARDS], deals=2)
    ann = await visit(server, seat_link(created))
    await expect(ann.prompt).to_have_text("Your lead")
    await expect(ann.button("Pass")).to_be_disabled()
    assert "token" not in ann.page.url

    await ann.select("S9 SK")
    await expect(ann.prompt).to_have_text("✗ These cards form no combination.")
    await ann.click("中文")
    await ann.click("出牌")
    await expect(ann.page.get_by_role("alert")).to_have_text("这些牌不成牌型。")
    await ann.click("English")
    await ann.click("Clear")

    await ann.select("S9 D9")
    await expect(ann.prompt).to_have_text("✓ Pair 9")
    await ann.click("Play")
    await expect(ann.spot("left")).to_have_text("Pass")
    await ann.sees("S9 D9", ann.spot("bottom").locator(".card"))
    await expect(ann.spot("bottom")).to_contain_text("2 left!")
    await expect(ann.page.locator(".card-counter div", has_text=re.compile("^9"))).to_have_text("96")
    await ann.play("HR")
    await ann.sees("SK", ann.hand)
    await ann.play("SK")

    await expect(ann.dialog.get_by_role("listitem").first).to_have_text(re.compile("1st.*Ann"))
    await ann.click("Continue")
    await expect(ann.page.locator(".deal-level")).to_contain_text("Deal 2")


async def test_tribute_is_paid_and_explained(server, client, visit):
    hands = ["SA S5 D4", "C3 C9", "DK D5", "H3 H9"]
    created = await table_of(client, hands, people=(0, 1), previous_order=[1, 3, 2])
    ann = await visit(server, seat_link(created))
    await expect(ann.spot("bottom")).to_contain_text("must give up a top card")
    await ann.sees("S5 D4", ann.page.locator("[data-dimmed=true] .card"))
    await ann.select("S5")
    await expect(ann.prompt).to_contain_text("That card cannot be given")
    await ann.click("Clear")
    await ann.play("SA", "Pay tribute")
    await expect(ann.spot("bottom")).to_contain_text("Ann pays Bo")

    bo = await visit(server, seat_link(created, 1), beside=ann)
    await expect(bo.page.locator(".nameplate[data-seat='1']")).to_contain_text("3 cards")
    await bo.play("C3", "Return card")
    await ann.sees("S5 D4 C3", ann.hand)
    await ann.sees("SA C3", ann.spot("bottom").locator("p", has_text="Ann pays Bo").locator(".card"))

    excused = await table_of(client, ["HR S5", "C3", "HR D5", "H3"], people=range(4), previous_order=[1, 3, 2])
    await ann.page.goto(seat_link(excused))
    await expect(ann.spot("bottom")).to_contain_text("Anti-tribute")


async def test_an_ambiguous_wild_is_declared_in_a_picker(server, client, visit):
    created = await table_of(client, ["S8 S9 ST SJ H2 C2 CA", *LOW_CARDS], people=range(4))
    ann = await visit(server, seat_link(created))
    await ann.sees("H2", ann.page.locator(".hand [data-mark=wild]"))
    await ann.sees("C2", ann.page.locator(".hand [data-mark=level]"))
    await ann.play("S8 S9 ST SJ H2")
    await expect(ann.dialog.locator(".reading")).to_have_count(4)
    await ann.dialog.get_by_text("Straight flush from 8").click()
    await expect(ann.spot("bottom")).to_contain_text("Straight flush from 8")
    await ann.sees("C2 CA", ann.hand)


@pytest.mark.firefox
async def test_the_hand_is_dragged_over_grouped_and_arranged(server, client, visit):
    created = await table_of(client, ["S4 S5 S6 S7 S8 S8 DQ DK DA", *LOW_CARDS], people=range(4))
    ann = await visit(server, seat_link(created))
    page = ann.page
    await page.locator(".hand [data-card=DA]").hover()
    await page.mouse.down()
    await page.locator(".hand [data-card=DQ]").hover()
    await page.mouse.up()
    await ann.sees("DQ DK DA", ann.selected)
    await ann.click("Clear")

    await ann.play("S8 DA", "Group")
    first_stack = page.locator(".stack").first.locator(".card")
    await ann.sees("S8 DA", first_stack)
    await page.reload()
    await ann.sees("S8 DA", first_stack)

    # The flush takes the loose 8, and its twin stays in the group.
    await ann.click("By combination")
    await expect(page.locator(".group-label")).to_have_text(["Group", "Straight flush"])
    await expect(ann.button("Straight flush: hearts")).to_be_disabled()
    await ann.click("Straight flush: spades")
    await ann.sees("S4 S5 S6 S7 S8", ann.selected)
    await ann.click("Play")
    await ann.sees("S8 DQ DK DA", ann.hand)
    await ann.sees("S8 DA", first_stack)


@pytest.mark.firefox
async def test_the_keyboard_is_enough(server, client, visit):
    created = await table_of(client, ["S5 S9 D9 CK", "SA DA C3", *LOW_CARDS[1:]], people=(0, 1))
    ann = await visit(server, seat_link(created))
    await expect(ann.prompt).to_have_text("Your lead")
    for keys, selection in [("ArrowRight Space", "CK"), ("Escape ArrowLeft Space", "S5"), ("Escape 9 9", "S9 D9")]:
        for key in keys.split():
            await ann.page.keyboard.press(key)
        await ann.sees(selection, ann.selected)
    await ann.page.keyboard.press("Enter")
    await act(client, created, 1, "SA DA")
    await expect(ann.prompt).to_have_text("Nothing in your hand beats this.")
    await ann.page.keyboard.press("p")
    await expect(ann.spot("bottom")).to_have_text("Pass")


async def test_a_player_who_reports_by_hand_can_forget(server, client, visit):
    settings = {"hints": False, "autoplay": False, "card_counter": False, "clock": {"move_ms": 900_000}}
    created = await table_of(client, ["S5 S6 SK SA", "C9 C3", *LOW_CARDS[1:]], people=(0, 1), settings=settings)
    ann = await visit(server, seat_link(created))
    await expect(ann.page.get_by_role("timer")).to_have_text(re.compile(r"^8\d\d$"))
    await expect(ann.button("Hint").or_(ann.button("Autoplay")).or_(ann.page.locator(".card-counter"))).to_have_count(0)
    await ann.click("Menu")
    await ann.page.get_by_label("Report my last ten cards for me").uncheck()
    await ann.click("Close")
    await ann.play("S5", "Report and play")
    await expect(ann.spot("bottom")).to_contain_text("3 left!")
    await act(client, created, 1, "C9")
    await expect(ann.prompt).to_contain_text("To beat: Single 9")
    await ann.play("SK")
    await expect(ann.spot("bottom")).to_contain_text("Missed the report")
    await expect(ann.page.locator(".nameplate[data-seat='0']")).to_contain_text("Barred")


async def test_autoplay_wins_the_match_on_a_phone(server, client, visit):
    hands = ["HR", "C3 C4", "SB", "H3 H4"]
    created = await table_of(client, hands, rules=Rules.competition(), level="A", level_team=0)
    ann = await visit(server, seat_link(created), viewport={"width": 390, "height": 844}, has_touch=True)
    await tap(ann.hand)
    await expect(ann.prompt).to_have_text("✓ Single big joker")
    await tap(ann.button("Autoplay"))
    await expect(ann.dialog).to_contain_text("You won!")
    await ann.click("Rematch")
    await expect(ann.hand).to_have_count(27)
