"""Notices, results and replays at their fullest, at each size. Set SCREENSHOTS to a folder to keep pictures."""

import pytest

from guandan.engine import Rules
from tests.server.support import Seated
from tests.web.pages import expect, fast_forward, open_tournament, seat_link, table_of
from tests.web.screens import EVERY_RANK
from tests.web.test_phones import NAMES, PHONES
from tests.web.test_results import RESULT_SHOWN_MS
from tests.web.test_who_acted import NOTICE_SHOWN_MS

pytestmark = pytest.mark.slow

SIZES = [(1440, 900), *PHONES]
SETTINGS = {"autoplay": False, "clock": {"move_ms": 600_000, "max_timeouts": 2}}


async def test_results_notices_and_their_replay_fit(server, client, visit, inspect):
    rules = Rules.competition(three_failures_reset=True)
    options = {"people": range(4), "names": NAMES, "settings": SETTINGS, "rules": rules, "level_team": 0}
    created = await table_of(client, [EVERY_RANK, "S5", "S6", "S3"], leader=1, team_levels="AK", **options)
    table = Seated(client, created)
    ann = await visit(server, seat_link(created))
    page = ann.page
    await ann.hold_timers(RESULT_SHOWN_MS)
    for seat, move in [(1, "S5"), (2, "pass"), (3, "pass"), (0, "pass"), (3, "S3")]:
        await table.play(seat, move)
    await expect(page.locator(".result-panel")).to_be_visible()
    await inspect(ann, "result-with-clock", SIZES)
    await ann.release_timers()

    for marked in (2, 4):
        fast_forward(server, 700)
        await expect(ann.spot("bottom").locator(".source")).to_have_count(marked)
    await expect(page.locator(".absence-notice")).to_be_visible()
    await inspect(ann, "last-chance", SIZES)
    fast_forward(server, 700)
    await expect(ann.dialog).to_contain_text("Forfeit")
    await ann.click("Close")
    await ann.click("Result")
    await expect(ann.dialog).to_contain_text("Forfeit")

    await page.goto(f"#/replay/{table.id}?at=9999")
    await expect(page.locator(".commentary")).to_contain_text("Forfeit")
    for _ in range(2):
        await ann.click("Previous step")
    await expect(page.locator(".tribute-story .source")).to_have_count(4)
    await inspect(ann, "replay-forced-tribute", SIZES)
    await ann.click("Result")
    await inspect(ann, "replay-result", SIZES)


async def test_seat_notices_a_long_result_and_a_tournaments_replay_fit(server, client, visit, inspect):
    settings = {"pace_ms": 10_000, "clock": {"move_ms": 600_000, "max_timeouts": 1}}
    hands = [EVERY_RANK, "S5", "S6", "S3"]
    created = await table_of(client, hands, people=range(4), names=NAMES, settings=settings, deals=1, leader=3)
    table = Seated(client, created)
    ann = await visit(server, seat_link(created))
    page = ann.page
    await ann.hold_timers(NOTICE_SHOWN_MS)
    await expect(ann.hand).to_have_count(27)
    await table.play(3, "S3")
    await table.seats[3].leave_match(table.id)
    fast_forward(server, 700)
    await expect(page.locator(".recent-notices p")).to_have_count(3)
    await expect(page.locator(".absence-notice")).to_contain_text("Autoplay is on")
    await inspect(ann, "notices", SIZES)
    await table.seats[0].set_autoplay(table.id, False)
    await table.play(1, "S5")
    await table.play(2, "S6")
    await expect(ann.dialog.locator(".places")).to_be_visible()
    await inspect(ann, "long-result", SIZES)

    tournament_id, start = await open_tournament(server, dict.fromkeys(NAMES[:2], "greedy"), boards=1)
    await start()
    await page.goto(f"#/tournament/{tournament_id}")
    await page.locator(".replay-links a").first.click()
    await page.get_by_role("slider").fill("9")
    await inspect(ann, "tournament-replay", SIZES)
