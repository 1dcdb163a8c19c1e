"""The table on small screens. Set SCREENSHOTS to a folder to keep a picture of each."""

import pytest

from guandan.engine import Rules
from tests.web.pages import act, expect, seat_link, table_of
from tests.web.screens import EVERY_RANK, OTHER_HANDS

pytestmark = pytest.mark.slow

PHONES = [(390, 664), (360, 640), (667, 375), (320, 568)]
NAMES = ["Annabel Longname", "Bartholomew Longname", "Cyrus Longname", "欧阳长名字的玩家"]
TALL_STACKS = "HR SB H7 SA CK SQ SJ ST S9 S9 C9 C9 D9 D9 S8 C6 D5 S4 S3 C3 C3 D3 D3 H3 C2 D2 H2"
CLOCKS = {"clock": {"move_ms": 300_000, "bank_ms": 60_000}, "duration_ms": 3_600_000}

FIND_HARD_TAPS = """() => {
    const faults = [];
    const felt = document.querySelector(".felt");
    const hidden = felt.scrollHeight - felt.clientHeight;
    if (hidden > 1) faults.push(`${hidden}px of the other players' moves are hidden`);
    const check = (name, element, { left, right, top, bottom }, [leastWidth, leastHeight]) => {
        const [width, height] = [Math.round(right - left), Math.round(bottom - top)];
        if (left < 0 || top < 0 || right > innerWidth || bottom > innerHeight) faults.push(`${name} is off the screen`);
        if (width < leastWidth || height < leastHeight) faults.push(`${name} is only ${width} by ${height}`);
        const tapped = document.elementFromPoint(left + width / 2, top + height / 2);
        if (!element.contains(tapped)) faults.push(`${name} is covered`);
    };
    for (const button of document.querySelectorAll(".own-turn button, .hand-tools button")) {
        if (!button.checkVisibility()) continue;
        check(button.textContent, button, button.getBoundingClientRect(), [36, 36]);
        if (button.scrollWidth > button.clientWidth) faults.push(`${button.textContent} is wider than its button`);
    }
    const [logo, menu] = [".brand", ".menu"].map((part) => document.querySelector(part).getBoundingClientRect());
    if (menu.top > logo.bottom) faults.push("the top bar has wrapped");
    for (const part of document.querySelectorAll(".top-bar :is(.say, .menu, .language, .match-clock)")) {
        check(part.className, part, part.getBoundingClientRect(), part.matches("button") ? [30, 30] : [0, 0]);
    }
    for (const card of document.querySelectorAll(".held")) {
        const { left, right, top, bottom } = card.getBoundingClientRect();
        const coveredFrom = card.nextElementSibling?.getBoundingClientRect().top ?? bottom;
        check(card.id, card, { left, right, top, bottom: coveredFrom }, [28, innerWidth > 320 ? 17 : 14]);
    }
    return faults;
}"""


@pytest.fixture
def measure(inspect):
    return lambda visitor, screen: inspect(visitor, f"phone-{screen}", PHONES, more_checks=[FIND_HARD_TAPS])


@pytest.mark.firefox
async def test_the_hand_and_its_buttons_fit_a_phone_during_play(server, client, visit, measure):
    hands = [EVERY_RANK, *OTHER_HANDS]
    created = await table_of(client, hands, people=range(4), names=NAMES, level="7", leader=1, settings=CLOCKS)
    for seat, move in [(1, "S3 C4 S5 D6 C7 C8 D9 HT HJ DQ CK CA"), (2, "pass"), (3, "D4 C4 H4 S4")]:
        await act(client, created, seat, move)
    ann = await visit(server, seat_link(created), has_touch=True)
    await ann.click("Menu")
    await ann.page.get_by_label("Report my last ten cards for me").uncheck()
    await ann.click("Close")
    await ann.select("SA DA")
    await expect(ann.prompt).to_contain_text("does not beat")
    await measure(ann, "by-rank")

    await ann.click("Group")
    await ann.group("S9 S8 SJ SQ ST H7")
    await ann.click("By combination")
    await expect(ann.page.locator(".group-label").nth(2)).to_be_visible()
    await ann.select("SA")
    await measure(ann, "by-combination")


async def test_28_cards_in_tall_stacks_fit_a_phone_during_tribute(server, client, visit, measure):
    hands = [TALL_STACKS, "S5 S6 DA", "C4 D4 CT", "H5 H6 DK"]
    created = await table_of(
        client, hands, people=range(4), names=NAMES, level="7", previous_order=[0, 2, 1], settings=CLOCKS
    )
    ann = await visit(server, seat_link(created), has_touch=True)
    for seat, card in [(1, "DA"), (3, "DK")]:
        await act(client, created, seat, card)
    await expect(ann.hand).to_have_count(28)
    await expect(ann.button("Return card")).to_be_visible()
    await measure(ann, "return")

    for group in ["S9 S9 C9 C9 D9 D9", "HR", "C2 D2", "SA"]:
        await ann.group(group)
    await ann.select("HR")
    await measure(ann, "groups")


async def test_a_crowded_table_leaves_the_hand_in_place(server, client, visit, measure):
    """The tribute, three moves, a warning and the last deal's badge are all shown at once."""
    hands = [EVERY_RANK, "S3 C3 DK", "D3 D4 H4", "C4 S5 H5"]
    settings = {"clock": {"move_ms": 300_000, "max_timeouts": 1}, "duration_ms": 1}
    created = await table_of(
        client,
        hands,
        people=range(4),
        level="7",
        previous_order=[2, 3, 0],
        rules=Rules.competition(),
        settings=settings,
    )
    for seat, move in [(1, "DK"), (2, "D3"), (1, "S3 C3"), (2, "D4 H4"), (3, "S5 H5")]:
        await act(client, created, seat, move)
    ann = await visit(server, seat_link(created), has_touch=True)
    await ann.select("SA DA")
    await expect(ann.prompt).to_contain_text("beats")
    await expect(ann.page.locator(".absence-notice")).to_be_visible()
    await measure(ann, "crowded")
