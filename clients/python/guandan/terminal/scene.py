"""The interface between a screen, which draws and reads keys, and the live table or replay that it shows."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar, Final

from rich.console import RenderableType
from rich.text import Text

from guandan.engine import Card
from guandan.terminal.event_feed import EventFeed
from guandan.terminal.match_record import MatchRecord
from guandan.terminal.results import score_sheet
from guandan.terminal.words import Words

_QUIT: Final = ("quit", "exit", "退出")
_LANGUAGE: Final = ("lang", "语言", "中文", "english")
_SCORE: Final = ("score", "比分")


class Scene(ABC):
    shortcuts: ClassVar[Mapping[str, str]] = {}
    """Keys that stand for a typed line."""

    def __init__(self, words: Words) -> None:
        self.words = words
        self.feed = EventFeed(words)
        self.on_change: Callable[[], None] = lambda: None
        self.draft = ""
        """What the input line should hold after a command: a hint, or cards that were refused."""
        self.answer: Text | None = None
        """The response to the last command, or what the cards being typed would make."""
        self.page: RenderableType | None = None
        """Help or the score sheet, shown in place of the table and the hand until the next command."""
        self.has_left = False

    async def enter(self, line: str) -> None:
        command = unicodedata.normalize("NFKC", line).strip().lower()
        closes_page = self.page is not None and not command
        self.draft, self.answer, self.page = "", None, None
        if command in _QUIT:
            self.has_left = True
        elif command in _LANGUAGE:
            self.words.switch_language()
            self.feed = self.feed.reworded()
        elif command in _SCORE:
            self.open_page(score_sheet(self.words, self.whole_match()))
        elif not closes_page:
            await self.run_command(command)
        self.on_change()

    def open_page(self, page: RenderableType) -> None:
        self.page, self.answer = page, self.words.say("close page")

    def whole_match(self) -> MatchRecord:
        return self.feed.match

    @property
    @abstractmethod
    def key_help(self) -> str:
        """The key of the phrase that lists the scene's keys."""

    @property
    def is_over(self) -> bool:
        """Whether a live match has ended."""
        return False

    @abstractmethod
    async def run_command(self, command: str) -> None: ...

    @abstractmethod
    async def follow(self) -> None:
        """Keep up with the match for as long as it may change. Raises `ClientError`."""

    @property
    @abstractmethod
    def wants_input(self) -> bool:
        """Whether the scene is waiting for a typed line."""

    @abstractmethod
    def table(self) -> RenderableType: ...

    @abstractmethod
    def prompt(self) -> Text: ...

    def hand(self) -> RenderableType | None:
        return None

    async def preview(self, draft: str) -> None:
        """Called whenever the input line changes."""
        self.draft = draft

    def draft_after_click(self, card: Card, was_chosen: bool) -> str:
        return self.draft
