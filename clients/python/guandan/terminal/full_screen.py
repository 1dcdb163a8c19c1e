"""Shows a scene on the whole terminal, with Textual."""

import asyncio
from typing import ClassVar, Final

from rich.console import Group
from textual import events, work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Input, Static

from guandan.client.errors import ClientError
from guandan.engine import Card
from guandan.portability import TERMINATE, add_signal_handler
from guandan.terminal.scene import Scene

_NEWS_KEPT: Final = 100
_TICK_SECONDS: Final = 0.5


class FullScreen(App[None]):
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c,ctrl+d,ctrl+q", "quit", priority=True),
        Binding("pageup", "scroll_news(-1)", priority=True),
        Binding("pagedown", "scroll_news(1)", priority=True),
    ]
    CSS = """
    Screen { background: #10241b; color: #e8e8e0; align-horizontal: center; }
    Screen > * { max-width: 100; }
    #table, #hand { background: #14452f; }
    VerticalScroll { height: 1fr; min-height: 1; scrollbar-size-vertical: 1; }
    #answer { min-height: 1; }
    Input, Input:focus { height: 1; border: none; padding: 0 1; background: #263b32; }
    #keys { color: #9db5a8; height: 1; }
    """

    def __init__(self, scene: Scene) -> None:
        super().__init__()
        self.scene = scene
        self._failure: ClientError | None = None
        self._lines: asyncio.Queue[str | None] = asyncio.Queue()
        self._shown_news: tuple[object, int] | None = None
        self._parts = {name: Static(id=name, markup=False) for name in ("table", "hand", "prompt", "answer", "keys")}
        self._news = Static(id="news", markup=False)
        self._news_box = VerticalScroll(self._news, can_focus=False)
        self._input = _CommandLine(scene, self._lines)

    async def show(self) -> None:
        # By default SIGTERM would leave the terminal in raw mode.
        add_signal_handler(TERMINATE, self.exit)
        await self.run_async()
        if self._failure:
            raise self._failure

    def compose(self) -> ComposeResult:
        table, hand, prompt, answer, keys = self._parts.values()
        # When lines run short, the news and the foot of the table give way to the hand and the input.
        yield from (Vertical(table, self._news_box), hand, prompt, answer, self._input, keys)

    def on_mount(self) -> None:
        self.scene.on_change = self._draw
        self.run_worker(self._follow())
        self.run_worker(self._run_commands())
        self.set_interval(_TICK_SECONDS, self._draw_table)
        self._draw()

    async def _follow(self) -> None:
        try:
            await self.scene.follow()
        except ClientError as error:
            self._failure = error
            self.exit()

    async def _run_commands(self) -> None:
        """Run entered lines one at a time, in a worker so that the screen goes on drawing."""
        while not self.scene.has_left:
            line = await self._lines.get()
            self.workers.cancel_group(self, "preview")
            await self.scene.enter(self.scene.draft if line is None else line)
            if not self._input.value and self._lines.empty():
                self._fill(self.scene.draft)
        self.exit()

    def _fill(self, draft: str) -> None:
        """Put a draft in the input line and select it, so that Enter plays it and typing replaces it."""
        with self._input.prevent(Input.Changed):
            self._input.value = draft
        self._input.select_all()

    def on_input_changed(self, changed: Input.Changed) -> None:
        if changed.value == self._input.value != self.scene.draft:
            self._preview(changed.value)

    @work(group="preview", exclusive=True)
    async def _preview(self, draft: str) -> None:
        await self.scene.preview(draft)

    def on_click(self, click: events.Click) -> None:
        if name := click.style.meta.get("card"):
            self._input.value = self.scene.draft_after_click(Card[name], click.style.meta["chosen"])
            self._input.action_end()

    def action_scroll_news(self, pages: int) -> None:
        self._news_box.scroll_relative(y=pages * self._news_box.size.height, animate=False)

    def _draw_table(self) -> None:
        self._parts["table"].update(self.scene.page or self.scene.table())
        self._parts["prompt"].update(self.scene.prompt())

    def _draw(self) -> None:
        scene, hand = self.scene, None if self.scene.page else self.scene.hand()
        self._draw_table()
        self._parts["hand"].display = hand is not None
        self._parts["hand"].update(hand or "")
        self._parts["answer"].update(scene.answer or "")
        self._parts["keys"].update(scene.words.say(scene.key_help))
        lines = [news.text for news in scene.feed.news if not news.is_play]
        if self._shown_news != (scene.feed, len(lines)):
            self._shown_news = (scene.feed, len(lines))
            self._news.update(Group(*lines[-_NEWS_KEPT:]))
            self._news_box.anchor()


class _CommandLine(Input):
    def __init__(self, scene: Scene, lines: asyncio.Queue[str | None]) -> None:
        super().__init__(max_length=200, select_on_focus=False)
        self._scene, self._lines = scene, lines
        self.cursor_blink = False

    def on_key(self, key: events.Key) -> None:
        if key.key == "enter" or key.key in self._scene.shortcuts:
            # None means the draft as it is when the line runs, since a hint asked for just before may not have come.
            line = self._scene.shortcuts.get(key.key, self.value or None)
            key.stop()
            key.prevent_default()
            with self.prevent(Input.Changed):
                self.value = ""
            self._lines.put_nowait(line)
