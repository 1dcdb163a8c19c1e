"""A person at the web client, and the tables that tests put them at."""

import re
from contextlib import aclosing

from guandan.client import Client, built_in_bot, person
from guandan.engine import Position
from guandan.v1 import match_pb2, tournament_pb2

PATIENCE_MS = 60_000
NAMES = ("Ann", "Bo", "Cy", "Di")
HOLD_TIMERS = """(heldMs) => {
    const [set, clear, held] = [setTimeout, clearTimeout, (window.heldTimers = new Map())];
    window.setTimeout = (task, ms, ...rest) => {
        const id = set(task, ms === heldMs ? 1e9 : ms, ...rest);
        if (ms === heldMs) held.set(id, task);
        return id;
    };
    window.clearTimeout = (id) => held.delete(id) || clear(id);
}"""
CLICK_AGAIN = """({ clientX, clientY }) => document.elementFromPoint(clientX, clientY).dispatchEvent(
    new MouseEvent("click", { bubbles: true, cancelable: true, detail: 2, clientX, clientY }),
)"""
WATCH_CLICK = """() => {
    const seen = {};
    const note = ({ clientX, clientY }) => Object.assign(seen, { clientX, clientY });
    addEventListener("click", note, { capture: true, once: true });
    return seen;
}"""


def expect(locator):
    """Playwright's, imported late so that the tests can be collected and skipped without it."""
    from playwright.async_api import expect

    return expect(locator)


def is_firefox(page):
    return page.context.browser.browser_type.name == "firefox"


async def tap(locator):
    """Playwright cannot touch the screen in Firefox, so there it clicks."""
    await (locator.click() if is_firefox(locator.page) else locator.tap())


async def double_click(locator):
    """In Firefox, Playwright's `dblclick` can arrive as two first clicks, so there the page makes the second click."""
    if not is_firefox(locator.page):
        await locator.dblclick()
        return
    first_click = await locator.page.evaluate_handle(WATCH_CLICK)
    await locator.click()
    await first_click.evaluate(CLICK_AGAIN)


class Visitor:
    def __init__(self, page):
        self.page = page
        self.hand = page.locator(".hand .card")
        self.selected = page.locator(".held[aria-pressed=true] .card")
        self.prompt = page.locator(".prompt")
        self.dialog = page.get_by_role("dialog")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def status(self, text):
        """A page may show several statuses, and Playwright fails without waiting if a locator matches two."""
        # Given a plain string, `has_text` would ignore letter case.
        return self.page.get_by_role("status").filter(has_text=re.compile(re.escape(text)))

    def spot(self, side):
        return self.page.locator(f".spot[data-side={side}]")

    async def go_to(self, link):
        """For leaving a replay, whose changes to the address can make Playwright's `goto` hang on Firefox."""
        await self.page.evaluate("link => location.assign(link)", link)

    async def go_back(self):
        """As `go_to`."""
        await self.page.evaluate("history.back()")

    async def click(self, name):
        await self.button(name).first.click()

    async def select(self, cards):
        """Clicks the strip that shows of each card."""
        for card in cards.split():
            unselected = self.page.locator(f".held[aria-pressed=false]:has([data-card={card}])")
            await unselected.first.click(position={"x": 10, "y": 8})

    async def play(self, cards, button="Play"):
        await self.select(cards)
        await self.click(button)

    async def group(self, cards):
        """The label of a group has the same name as the button that makes one."""
        await self.select(cards)
        await self.page.locator(".hand-tools").get_by_role("button", name="Group", exact=True).click()

    async def hold_timers(self, delay_ms):
        """Reloads the page so that its timers of this length wait for `release_timers`, however slow the test is."""
        await self.page.add_init_script(f"({HOLD_TIMERS})({delay_ms})")
        await self.page.reload()

    async def release_timers(self):
        await self.page.wait_for_function("() => heldTimers.size > 0")
        await self.page.evaluate("heldTimers.forEach((task) => task())")

    async def sees(self, cards, where):
        """Waits until `where` shows just these cards, in any order."""
        await expect(where).to_have_count(len(cards.split()))
        for card in set(cards.split()):
            await expect(where.and_(self.page.locator(f"[data-card={card}]"))).to_have_count(cards.split().count(card))


def seat_link(created, seat=0):
    return f"#/table/{created.match.id}?seat={seat}&token={created.seat_tokens[seat]}"


async def table_of(client, hands, *, people=(0,), names=NAMES, settings=None, rules=None, deals=None, **position):
    """People in the given seats and greedy bots in the others. Seat 0 leads, unless there is tribute."""
    players = [person(name) if seat in people else built_in_bot("greedy", name=name) for seat, name in enumerate(names)]
    start = Position(hands=hands, **{"leader": None if "previous_order" in position else 0, **position})
    chosen = match_pb2.MatchSettings(**settings or {})
    return await client.create_match(players, settings=chosen, rules=rules, deals=deals, start=start, seed=1)


async def act(client, created, seat, move):
    """Makes a move for a person who has no page open, once it is that seat's turn."""
    player = client.with_token(created.seat_tokens[seat])
    async with aclosing(player.watch_match(created.match.id)) as updates:
        async for update in updates:
            if update.snapshot.turn:
                return await player.act(created.match.id, update.snapshot.turn, move)
    raise AssertionError(f"the match ended before seat {seat} could move")


async def finished_match(client, seed=1, **options):
    """The id of a match that four bots have played out."""
    players = [built_in_bot("greedy", name=name) for name in NAMES]
    match_id = (await client.create_match(players, seed=seed, **options)).match.id
    async for _ in client.watch_match(match_id):
        pass
    return match_id


async def open_tournament(server, names, boards):
    """Between built-in bots. Returns its id, and a coroutine function that starts it."""
    settings = tournament_pb2.TournamentSettings(title="Spring Cup", boards=boards)
    entries = [tournament_pb2.Entry(name=name, strategy=strategy) for name, strategy in names.items()]
    async with Client(server.grpc_address, server.admin_token) as host:
        tournament_id = (await host.create_tournament(settings, entries, seed=1)).tournament.id

    async def start():
        async with Client(server.grpc_address, server.admin_token) as host:
            await host.start_tournament(tournament_id)

    return tournament_id, start


def fast_forward(server, seconds):
    """Moves the clocks of the server's tables on."""
    loop = server.lobby._loop
    loop.time._stalled -= seconds
    loop._wake()


async def commentary_of(visitor):
    """Steps through a replay, and returns what it says at each step."""
    step, said = visitor.button("Next step"), []
    while True:
        said.append(" ".join((await visitor.page.locator(".commentary").inner_text()).split()))
        if await step.is_disabled():
            return said
        await step.dispatch_event("click")
