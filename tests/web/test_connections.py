"""The web client on a poor connection, on a device that sleeps, and in many tabs."""

from contextlib import aclosing

import pytest

from tests.web.pages import act, double_click, expect, open_tournament, seat_link, table_of

pytestmark = pytest.mark.slow

HANDS = ["S9 SK", "C3 C4", "D3 D4", "H3 H4"]
UNREACHABLE = "The server cannot be reached"
# `faults[method]` is "lost" for calls that are carried out but not answered, and "stuck" for those that go nowhere.
# While `faults.asleep` is set, a stream stays open and delivers nothing.
FAULTY_FETCH = """(() => {
    const send = fetch;
    window.faults = {};
    window.attempts = {};
    const untilAborted = (signal) => new Promise((_, reject) => (signal.onabort = () => reject(signal.reason)));
    window.fetch = async (url, options) => {
        const method = String(url).split("/").at(-1);
        const fault = faults[method];
        const response = fault === "stuck" ? undefined : await send(url, options);
        attempts[method] = (attempts[method] ?? 0) + 1;
        if (fault === "stuck") return untilAborted(options.signal);
        if (fault === "lost") throw new TypeError("Failed to fetch");
        if (method !== "WatchMatch") return response;
        const transform = (chunk, reader) => (faults.asleep ? untilAborted(options.signal) : reader.enqueue(chunk));
        return new Response(response.body.pipeThrough(new TransformStream({ transform })), response);
    };
})()"""


async def faulty_visitor(visit, server):
    """At the lobby, with a clock that the test can move on."""
    visitor = await visit(server)
    await visitor.page.clock.install()
    await visitor.page.add_init_script(FAULTY_FETCH)
    await visitor.page.reload()
    return visitor


async def attempts_reach(page, method, count):
    await page.wait_for_function("([method, count]) => attempts[method] >= count", arg=[method, count])


async def until_away(client, created, is_away):
    async with aclosing(client.watch_match(created.match.id)) as updates:
        async for update in updates:
            if update.HasField("snapshot") and update.snapshot.match.seats[0].away == is_away:
                return


async def test_a_lost_reply_makes_one_table_however_often_it_is_asked_for(server, admin, visit):
    ann = await faulty_visitor(visit, server)
    page, button = ann.page, ann.button("Play with three bots")
    await page.evaluate("faults.CreateMatch = 'lost'")
    await button.evaluate("(button) => [button.click(), button.click()]")
    await attempts_reach(page, "CreateMatch", 2)
    await page.clock.fast_forward(5000)
    await expect(page.get_by_role("alert")).to_contain_text(UNREACHABLE)
    await expect(button).to_have_attribute("aria-busy", "false")
    [made] = [match.id async for match in admin.list_matches()]

    await page.reload()
    await button.click()
    await expect(ann.hand).to_have_count(27)
    assert [match.id async for match in admin.list_matches()] == [made]

    await page.goto("#/")
    await double_click(button)
    await expect(ann.hand).to_have_count(27)
    assert len([match async for match in admin.list_matches()]) == 2


@pytest.mark.firefox
async def test_a_call_that_never_answers_is_sent_again_and_then_gives_the_button_back(server, client, visit):
    created = await table_of(client, HANDS, people=range(4))
    ann = await faulty_visitor(visit, server)
    page = ann.page
    await page.goto(seat_link(created))
    await page.evaluate("faults.Act = 'stuck'")
    await ann.play("S9")
    for attempt in (1, 2):
        await attempts_reach(page, "Act", attempt)
        await expect(ann.button("Play")).to_have_attribute("aria-busy", "true")
        await page.clock.fast_forward(8000)
    await expect(page.get_by_role("alert")).to_contain_text(UNREACHABLE)

    await page.evaluate("faults.Act = undefined")
    await ann.click("Play")
    await ann.sees("SK", ann.hand)

    # With its clock stopped, the page cannot be going by the stream's silence or by a timer.
    await page.clock.pause_at(await page.evaluate("Date.now()") / 1000 + 5)
    await page.evaluate("faults.WatchMatch = 'lost'; dispatchEvent(new Event('offline'))")
    await expect(page.get_by_text("Connection lost.")).to_be_visible()
    await page.evaluate("faults.WatchMatch = undefined; dispatchEvent(new Event('online'))")
    await expect(page.get_by_text("Connection lost.")).to_have_count(0)


async def test_a_device_that_wakes_does_not_take_the_seat_back(server, client, visit):
    created = await table_of(client, HANDS, people=range(4))
    phone = await faulty_visitor(visit, server)
    await phone.page.goto(seat_link(created))
    await phone.sees("S9 SK", phone.hand)
    await phone.page.evaluate("faults.asleep = true")
    laptop = await visit(server, seat_link(created))
    await laptop.sees("S9 SK", laptop.hand)

    await phone.page.evaluate("faults.asleep = false")
    await phone.page.clock.fast_forward(3_600_000)
    await expect(phone.button("Play here")).to_be_visible()
    assert await phone.page.evaluate("attempts.WatchMatch") == 2
    await laptop.play("S9")
    await laptop.sees("SK", laptop.hand)

    # A browser that is short of memory drops a tab, and loads it again when it is next shown.
    await phone.page.add_init_script("Object.defineProperty(document, 'wasDiscarded', { value: true })")
    await phone.page.reload()
    await phone.click("Play here")
    await phone.sees("SK", phone.hand)
    await expect(laptop.button("Play here")).to_be_visible()


@pytest.mark.firefox
async def test_eight_tables_and_a_tournament_share_one_browser(server, client, visit):
    tables = [await table_of(client, HANDS, people=range(4)) for _ in range(8)]
    tabs = []
    for created in tables:
        tabs.append(await visit(server, seat_link(created), beside=tabs[0] if tabs else None))
        await tabs[-1].sees("S9 SK", tabs[-1].hand)
    for created in tables[:4]:
        await until_away(client, created, True)

    tournament_id, start = await open_tournament(server, {"Ann": "greedy", "Bo": "random"}, boards=1)
    tournament = (await visit(server, f"#/tournament/{tournament_id}", beside=tabs[0])).page
    await expect(tournament.get_by_role("heading", name="Spring Cup")).to_be_visible()
    await start()
    await expect(tournament.locator(".tournament-heading")).to_contain_text("Finished")

    # A tab without a stream still keeps up, and gets one when it is used.
    await act(client, tables[1], 0, "S9")
    await tabs[1].sees("SK", tabs[1].hand)
    await tabs[0].play("S9")
    await tabs[0].sees("SK", tabs[0].hand)
    await until_away(client, tables[0], False)
    await until_away(client, tables[4], True)

    await tabs[7].page.close()
    await until_away(client, tables[4], False)
    # A tab that crashes tells the others nothing.
    await tabs[6].page.evaluate("() => { BroadcastChannel.prototype.postMessage = () => {} }")
    await tabs[6].page.close()
    await until_away(client, tables[3], False)
