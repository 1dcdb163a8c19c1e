"""Reads typed values out of untrusted JSON."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, NoReturn, TypeVar

from guandan.engine.cards import LEVELS, Card, Rank, as_int
from guandan.engine.errors import Malformed
from guandan.engine.notation import parse_card, parse_cards, parse_rank, quote

T = TypeVar("T")

_CARDS_BY_NAME: Final = {card.name: card for card in Card}


class Unreadable(ValueError):
    """A value that does not have the form of a log or a position. The message names the key."""


class Field:
    """A JSON value and its path, such as `deals[2].hands[0]`. An absent key reads as null."""

    def __init__(self, value: object, path: str = "") -> None:
        self.value: Final[object] = value if isinstance(value, (str, list, dict, bool)) else as_int(value)
        self.path: Final = path

    def refuse(self, cause: str) -> NoReturn:
        raise Unreadable(f"{self.path}: {cause}" if self.path else cause)

    def expected(self, form: str) -> NoReturn:
        self.refuse(f"expected {form}, found {_describe(self.value)}")

    def optional(self, read: Callable[[Field], T]) -> T | None:
        return None if self.value is None else read(self)

    def mapping(self) -> dict[str, object]:
        if not isinstance(self.value, dict):
            self.expected("an object")
        return self.value

    def key(self, name: str) -> Field:
        return Field(self.mapping().get(name), f"{self.path}.{name}" if self.path else name)

    def items(self, count: int | None = None) -> list[Field]:
        if not isinstance(self.value, list) or count not in (None, len(self.value)):
            self.expected("a list" if count is None else f"a list of {count}")
        return [Field(item, f"{self.path}[{index}]") for index, item in enumerate(self.value)]

    def text(self) -> str:
        if not isinstance(self.value, str):
            self.expected("text")
        return self.value

    def flag(self) -> bool:
        if not isinstance(self.value, bool):
            self.expected("true or false")
        return self.value

    def seat(self) -> int:
        return self._int_up_to(3, "a seat from 0 to 3")

    def team(self) -> int:
        return self._int_up_to(1, "team 0 or 1")

    def index(self) -> int:
        return self._int_up_to(10**9, "a whole number from 0")

    def one_of(self, names: tuple[str, ...]) -> str:
        if self.text() not in names:
            self.expected(f"one of {', '.join(names)}")
        return self.text()

    def rank(self) -> Rank:
        if isinstance(self.value, str):
            return self._parsed(parse_rank)
        if type(self.value) is not int or not Rank.TWO <= self.value <= Rank.TEN:
            self.expected('a rank such as "7" or "K"')
        return Rank(self.value)

    def level(self) -> Rank:
        rank = self.rank()
        if rank not in LEVELS:
            self.expected("a level from 2 to A")
        return rank

    def card(self) -> Card:
        return self._parsed(parse_card)

    def cards(self) -> tuple[Card, ...]:
        if isinstance(self.value, str):
            return self._parsed(parse_cards)
        return tuple(_CARDS_BY_NAME.get(item.text()) or item.card() for item in self.items())

    def _int_up_to(self, largest: int, form: str) -> int:
        # `isinstance` would accept true and false as integers.
        if type(self.value) is not int or not 0 <= self.value <= largest:
            self.expected(form)
        return self.value

    def _parsed(self, parse: Callable[[str], T]) -> T:
        try:
            return parse(self.text())
        except Malformed as error:
            self.refuse(str(error))


def _describe(value: object) -> str:
    if value is None:
        return "nothing"
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, list):
        return f"a list of {len(value)}"
    if isinstance(value, int | float):
        return "a huge number" if abs(value) > 1e9 else str(value).lower()
    return "an object" if isinstance(value, dict) else f"a Python {type(value).__name__}"
