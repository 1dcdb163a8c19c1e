"""The table and the replay say who made each move, and why a seat changed hands or gave up the match."""

import pytest

from guandan.client import person, remote_bot
from tests.server.support import BareBot, refused, seat_table
from tests.web.pages import NAMES, act, commentary_of, expect, fast_forward, seat_link, table_of

pytestmark = pytest.mark.slow

CLOCK = {"move_ms": 600_000}
PAST_THE_CLOCK = 700
NOTICE_SHOWN_MS = 7000


def people():
    return [person(name) for name in NAMES]


async def test_timeouts_are_marked_warned_of_and_lead_to_autoplay(server, client, visit):
    hands = ["S3 S4 S5 S6", "CA CK C9 C8", "D5 D6 D7", "HK H6 H7"]
    settings = {"clock": CLOCK, "pace_ms": 10_000}
    created = await table_of(client, hands, people=range(4), previous_order=[0, 2, 1], settings=settings)
    ann = await visit(server, seat_link(created))
    page, own_spot = ann.page, ann.spot("bottom")
    notice = page.locator(".absence-notice")

    await act(client, created, 1, "CA")
    await expect(own_spot).to_contain_text("Bo has paid. Waiting for Di.")
    fast_forward(server, PAST_THE_CLOCK)
    to_ann, to_cy = own_spot.locator("p", has_text="Di pays Ann"), own_spot.locator("p", has_text="Bo pays Cy")
    await expect(to_ann.locator(".source")).to_have_text("Out of time")
    await act(client, created, 2, "D5")
    await expect(to_cy).to_contain_text("Cy has returned a card")
    await expect(to_ann).to_contain_text("awaits a return")
    fast_forward(server, PAST_THE_CLOCK)
    await expect(to_ann.locator(".reply .source")).to_have_text("Out of time")
    await expect(to_cy.locator(".source").or_(notice)).to_have_count(0)

    fast_forward(server, PAST_THE_CLOCK)
    await expect(own_spot.locator(".move .source")).to_have_text("Out of time")
    await page.reload()
    await expect(notice).to_have_text("Your next timeout turns autoplay on.")
    for seat, move in [(1, "CK"), (2, "pass"), (3, "pass")]:
        await act(client, created, seat, move)
    fast_forward(server, PAST_THE_CLOCK)
    await expect(own_spot.locator(".bubble .source")).to_have_text("Out of time")
    await expect(notice).to_have_text("Autoplay is on: you ran out of time 3 times.")
    await expect(page.get_by_title("Ann ran out of time 3 times, so autoplay took over.")).to_have_text("Autoplay")

    for seat, move in [(1, "D5"), (2, "pass"), (3, "pass")]:
        await act(client, created, seat, move)
    fast_forward(server, 20)
    await expect(own_spot.locator(".source")).to_have_text("Autoplay")
    # Coming back from imposed autoplay starts the count afresh.
    await client.with_token(created.seat_tokens[0]).set_autoplay(created.match.id, False)
    await expect(notice).to_have_count(0)

    await client.with_token(created.host_token).abort_match(created.match.id)
    await page.get_by_role("link", name="Replay").click()
    said = await commentary_of(ann)
    assert said[2].endswith("Bo has paid. Waiting for Di.")
    assert [line.count("Out of time") for line in said[3:6]] == [1, 1, 2]
    assert said[6] == "Ann · Single 4 Out of time"
    assert said[10:12] == ["Ann · Pass Out of time", "Ann ran out of time 3 times, so autoplay took over."]
    assert said[-3].endswith("Autoplay")
    assert said[-2:] == ["Ann is playing again.", "The match is over · The match was stopped without a result."]


async def test_a_forfeit_is_warned_of_and_names_the_player_and_the_reason(server, client, visit):
    table = await seat_table(client, people(), autoplay=False, clock={**CLOCK, "max_timeouts": 1})
    ann = await visit(server, seat_link(table.created))
    page = ann.page
    await expect(page.locator(".absence-notice")).to_have_text("Your next timeout forfeits the match.")
    fast_forward(server, PAST_THE_CLOCK)
    await expect(ann.dialog).to_contain_text("You lost")
    await expect(ann.dialog).to_contain_text("Forfeit: Ann ran out of time once.")

    players = [remote_bot("Robo"), *people()[1:]]
    table = await seat_table(client, players, autoplay=False, clock={"max_tries": 1, "max_timeouts": 2})
    async with BareBot(table.seats[0]) as bot:
        await page.goto(seat_link(table.created, 1))
        await expect(ann.prompt).to_contain_text("Robo")
        await bot.answer(await bot.next(), None, fault="KeyError")
        await expect(ann.spot("left").locator(".source")).to_have_text("Bot crashed")
        with refused("NOT_HELD"):
            await table.play(1, "HR")
        await expect(ann.spot("bottom").locator(".source")).to_have_text("Too many tries")
        await table.play(2, "D9")
        await table.play(3, "pass")
        await bot.answer(await bot.next(), None, fault="KeyError")
        await expect(ann.dialog).to_contain_text("You won!")
    await page.get_by_role("link", name="Replay").click()
    said = await commentary_of(ann)
    assert said[1:4] == ["Robo crashed.", "Robo · Single 3 Bot crashed", "Bo · Pass Too many tries"]
    assert said[-1] == "E–W won · Forfeit: Robo crashed twice."

    table = await seat_table(client, players, autoplay=False, clock={"ready_ms": 1})
    await table.event("match_ended")
    for link in (seat_link(table.created, 1), f"#/replay/{table.id}"):
        await page.goto(link)
        await expect(page.get_by_text("Forfeit: Robo did not turn up.")).to_be_visible()


async def test_changes_of_seats_are_told_and_a_replay_names_the_players_of_each_step(server, client, visit):
    created = await table_of(client, ["S3", "C4", "D5", "H6 H7"], people=range(4), settings={"pace_ms": 10_000})
    match_id, host = created.match.id, client.with_token(created.host_token)
    seats = [client.with_token(token) for token in created.seat_tokens]
    watcher = await visit(server, f"#/table/{match_id}")
    page = watcher.page
    await watcher.hold_timers(NOTICE_SHOWN_MS)
    await expect(page.get_by_text("Watching")).to_be_visible()

    await act(client, created, 0, "S3")
    await seats[0].leave_match(match_id)
    await expect(page.locator(".recent-notices")).to_contain_text("Ann left the table.")
    await client.join_match(match_id, person("Eve"), seat=0)
    await host.swap_seats(match_id, 1, 2)
    await host.seat_bot(match_id, 3, name="Robo")
    await expect(page.locator(".recent-notices")).to_contain_text("The host removed Di.")
    await watcher.release_timers()
    await expect(page.locator(".recent-notices")).to_be_empty()
    await act(client, created, 1, "C4")
    await act(client, created, 2, "D5")
    await expect(page.locator(".nameplate[data-seat='1'] .name")).to_have_text("Cy")
    await seats[1].resign(match_id)
    await seats[1].resign(match_id, play_on=True)
    await seats[2].resign(match_id)
    await expect(watcher.dialog).to_contain_text("S–N won")
    await expect(watcher.dialog).to_contain_text("Cy and Robo resigned.")
    await expect(watcher.dialog.locator(".first-out")).to_have_text("Ann")
    for sentence in ("Bo offers to resign.", "Bo chose to play on.", "Eve took over South."):
        await expect(watcher.dialog.locator(".table-log")).to_contain_text(sentence)

    await page.get_by_role("link", name="Replay").click()
    names = page.locator(".replay .nameplate .name")
    await expect(names).to_have_text(list(NAMES))
    said = await commentary_of(watcher)
    await expect(names).to_have_text(["Eve", "Cy", "Bo", "Robo"])
    assert said[1] == "Ann · Single 3"
    for sentence in (
        "Ann left the table.",
        "Eve takes South from the next deal.",
        "Bo and Cy swap seats from the next deal.",
        "The host removed Di. The bot Robo took over West.",
    ):
        assert sentence in said[2]
    assert said[3:5] == ["Bo · Single 4", "Cy · Single 5"]
    assert said[6].startswith("The cards are dealt.")
    assert "Bo and Cy swapped seats." in said[6]

    table = await seat_table(client, people(), autoplay=False)
    await table.seats[3].leave_match(table.id)
    await page.goto(f"#/table/{table.id}")
    await expect(watcher.dialog).to_contain_text("Forfeit: Di left the table.")
