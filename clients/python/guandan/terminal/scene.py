"""What the full screen and the plain one both show."""

from __future__ import annotations

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar, Final

from rich.console import RenderableType
from rich.text import Text

from guandan.engine import Card
from guandan.terminal.story import Story
from guandan.terminal.words import Words

_QUIT: Final = ("quit", "exit", "退出")
_LANGUAGE: Final = ("lang", "语言", "中文", "english")


class Scene(ABC):
    shortcuts: ClassVar[Mapping[str, str]] = {}
    """Keys that stand for a typed line."""

    def __init__(self, words: Words) -> None:
        self.words = words
        self.story = Story(words)
        self.on_change: Callable[[], None] = lambda: None
        self.draft = ""
        """What the input line should hold after a command: a hint, or cards that were refused."""
        self.answer: Text | None = None
        """What the last line or draft came to."""
        self.has_left = False

    async def enter(self, line: str) -> None:
        command = unicodedata.normalize("NFKC", line).strip().lower()
        self.draft, self.answer = "", None
        if command in _QUIT:
            self.has_left = True
        elif command in _LANGUAGE:
            self.words.switch_language()
            self.story = self.story.retold()
        else:
            await self.obey(command)
        self.on_change()

    @abstractmethod
    async def obey(self, command: str) -> None: ...

    @abstractmethod
    async def follow(self) -> None:
        """Keep up with the match for as long as it may change. Raises `ClientError`."""

    @property
    @abstractmethod
    def wants_input(self) -> bool:
        """Whether nothing goes on until a line is entered."""

    @abstractmethod
    def table(self) -> RenderableType: ...

    @abstractmethod
    def prompt(self) -> Text: ...

    @abstractmethod
    def keys(self) -> Text: ...

    def hand(self) -> RenderableType | None:
        return None

    async def preview(self, draft: str) -> None:
        """The input line changed."""
        self.draft = draft

    def toggled(self, card: Card, was_chosen: bool) -> str:
        """The input line after a click on a card."""
        return self.draft
