"""Shows a scene as printed lines and reads typed ones, for pipes, simple terminals and screen readers."""

import asyncio
import os
import sys
import threading
from contextlib import suppress
from typing import Final

from rich.console import Console, RenderableType

from guandan.terminal.scene import Scene
from guandan.terminal.words import SUIT_SIGNS

_IN_ASCII: Final = str.maketrans(SUIT_SIGNS + "·▶×✓✗←→↑↓…█▄▀─│┤", "SHCD->x-!<>^v.#.'-|+")
_LONGEST_LINE: Final = 4096


class PlainScreen:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._console = plain_console()
        self._changed = asyncio.Event()
        self._feed, self._news_printed = scene.feed, 0

    async def show(self) -> None:
        scene = self._scene
        scene.on_change = self._changed.set
        following = asyncio.create_task(scene.follow())
        following.add_done_callback(lambda _: self._changed.set())
        self._print(scene.words.say(scene.key_help))
        try:
            await self._read_and_print(following)
        finally:
            following.cancel()

    async def _read_and_print(self, following: asyncio.Task[None]) -> None:
        scene, reading, last_prompt, was_answered = self._scene, None, None, False
        while not scene.has_left:
            self._changed.clear()
            self._print_news()
            if following.done() and (following.exception() or not scene.wants_input):
                return following.result()
            # A script ends with its match, while a person may want a rematch.
            if scene.is_over and not os.isatty(0):
                return None
            prompt = scene.prompt() if scene.wants_input or scene.is_over or not scene.feed.deal else None
            if was_answered and scene.page:
                self._print(scene.page)
            elif was_answered and scene.draft and scene.answer:
                self._print(scene.answer)
            elif (was_answered and (prompt or scene.answer)) or prompt not in (None, last_prompt):
                self._print(scene.table(), scene.hand(), prompt, scene.answer)
            last_prompt, was_answered = prompt, False

            # A script's lines wait for their turns, while a person may type at any time.
            if reading is None and (scene.wants_input or os.isatty(0)):
                reading = _read_line()
                reading.add_done_callback(lambda _: self._changed.set())
            await self._changed.wait()
            if reading is not None and reading.done():
                line, reading = reading.result(), None
                if not line:
                    return None
                await scene.enter(line.strip() or scene.draft)
                was_answered = True
        return None

    def _print_news(self) -> None:
        feed = self._scene.feed
        if feed is not self._feed:
            # After a jump or a change of language, the news from the latest play on is enough.
            plays = (index for index, news in enumerate(feed.news) if news.is_play and self._news_printed)
            self._feed, self._news_printed = feed, max(plays, default=0)
        self._print(*(news.text for news in feed.news[self._news_printed :]))
        self._news_printed = len(feed.news)

    def _print(self, *parts: RenderableType | None) -> None:
        print_plainly(self._console, *parts)


def plain_console() -> Console:
    screen = Console()
    return Console(
        width=min(screen.width, 100),
        # The older console of Windows would show the codes for colours as text.
        color_system=None if screen.legacy_windows else "auto",
        markup=False,
        highlight=False,
        emoji=False,
    )


def print_plainly(console: Console, *parts: RenderableType | None) -> None:
    """With no spaces at the ends of lines, and with ASCII signs where the output is not Unicode."""
    with console.capture() as captured:
        for part in filter(None, parts):
            console.print(part)
    text, encoding = "".join(line.rstrip() + "\n" for line in captured.get().splitlines()), sys.stdout.encoding
    if not encoding.lower().startswith("utf"):
        text = text.translate(_IN_ASCII)
    print(text.encode(encoding, "replace").decode(encoding), end="", flush=True)


def _read_line() -> asyncio.Future[str]:
    """The next line of input, or "" at its end. An unbuffered read in a daemon thread cannot delay the exit."""
    loop = asyncio.get_running_loop()
    line: asyncio.Future[str] = loop.create_future()

    def read() -> None:
        data = b""
        if sys.stdin is not None:
            with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as stream:
                data = stream.readline(_LONGEST_LINE)
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(
                line.set_result, data.decode(sys.stdout.encoding, "replace").replace("\ufeff", " ")
            )

    threading.Thread(target=read, daemon=True).start()
    return line
