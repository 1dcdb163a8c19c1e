"""The full screen at 80x24 and the command at a pseudo-terminal, driven by keys and read as text."""

import asyncio
import os
import pty
import select
import subprocess
from contextlib import asynccontextmanager, contextmanager

from textual import events

from guandan.client import Position, Rules, person
from guandan.terminal.full_screen import FullScreen
from guandan.terminal.joining import TableAccess
from guandan.terminal.seated_table import SeatedTable
from tests.processes import GUANDAN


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


@contextmanager
def at_a_terminal(*arguments):
    """The command's process, and a function that types a line, unless it is empty, and reads up to a text."""
    ours, theirs = pty.openpty()
    unread = b""

    def converse(line, awaited):
        nonlocal unread
        if line:
            os.write(ours, f"{line}\n".encode())
        while awaited.encode() not in unread:
            assert select.select([ours], [], [], 30)[0], f"no {awaited!r} in:\n{unread.decode()}"
            unread += os.read(ours, 4096)
        unread = unread[unread.index(awaited.encode()) :]

    command, environment = [*GUANDAN, *arguments], os.environ | {"LC_ALL": "C.UTF-8", "TERM": "dumb"}
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as process:
        try:
            yield process, converse
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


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

    async with on_screen(SeatedTable(TableAccess(clients[0], match_id), language, reports=reports)) as terminal:
        yield terminal, move
