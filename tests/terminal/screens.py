"""The full screen at 80x24, driven by keys and read as text."""

import asyncio
from contextlib import asynccontextmanager

from textual import events

from guandan.client import Position, Rules, person
from guandan.terminal.full_screen import FullScreen
from guandan.terminal.joining import TableAccess
from guandan.terminal.seated_table import SeatedTable


class Terminal:
    def __init__(self, pilot):
        self.pilot, self.scene = pilot, pilot.app.scene

    @property
    def lines(self):
        return [strip.text.rstrip() for strip in self.pilot.app.screen._compositor.render_strips()]

    def press(self, *keys):
        """Unlike the pilot, this does not wait for an idle processor after each key."""
        for key in keys:
            self.pilot.app.post_message(events.Key(key, key if len(key) == 1 else None))

    def enter(self, line):
        self.press(*line, "enter")

    async def shows(self, *texts):
        """Waits until one of the texts is on the screen, and returns it."""
        try:
            async with asyncio.timeout(30):
                while True:
                    screen = "\n".join(self.lines)
                    if found := [text for text in texts if text in screen]:
                        return found[0]
                    await asyncio.sleep(0.02)
        except TimeoutError:
            raise AssertionError("\n".join([f"none of {texts} in:", *self.lines])) from None


@asynccontextmanager
async def on_screen(scene):
    async with FullScreen(scene).run_test(size=(80, 24)) as pilot:
        yield Terminal(pilot)


@asynccontextmanager
async def seated(client, hands, *, rules=None, settings=None, language="en", reports=True, **position):
    """Seat 0 at the screen, and a function that moves for the other three."""
    table = await client.create_match(
        [person("Ann"), person("[red]x[/]"), person("一个很长很长很长的名字"), person()],
        rules=rules or Rules.house(),
        settings=settings,
        start=Position(hands=hands, **(position or {"leader": 0})),
    )
    match_id, clients = table.match.id, [client.with_token(token) for token in table.seat_tokens]

    async def move(seat, cards):
        async with asyncio.timeout(30):
            while not (turn := (await clients[seat].get_match(match_id)).snapshot.turn):
                await asyncio.sleep(0.01)
        await clients[seat].act(match_id, turn, cards)

    async with on_screen(SeatedTable(TableAccess(clients[0], match_id, 0), language, reports=reports)) as terminal:
        yield terminal, move
