"""What a seat does on its turn: a play, a pass, a tribute or a return."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from typing import Final, SupportsIndex

from guandan.engine.cards import Card, Rank, as_int

REPORT_LIMIT: Final = 10


class Kind(IntEnum):
    PASS = 1
    SINGLE = 2
    PAIR = 3
    TRIPLE = 4
    FULL_HOUSE = 5
    STRAIGHT = 6
    CONSECUTIVE_PAIRS = 7
    CONSECUTIVE_TRIPLES = 8
    STRAIGHT_FLUSH = 9
    BOMB = 10
    FOUR_JOKERS = 11
    TRIBUTE = 12
    RETURN = 13

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


class Action:
    """An immutable value. Two actions are equal when their kind, rank and cards are, in any order.

    `rank` is that of the triple in a full house, the lowest in a run (where an ace means a low ace), the small joker
    for four jokers, and None for a pass. `cards` are the physical cards, so a wild appears as itself.
    `report` is the number of cards that the player says are left (报牌), or 0 for no report.
    """

    # Matches and views share their actions, so the fields are read-only properties.
    __slots__ = ("_cards", "_kind", "_rank", "_report")

    def __init__(self, kind: Kind, rank: Rank | None, cards: Iterable[Card], report: SupportsIndex = 0) -> None:
        self._kind: Final = kind
        self._rank: Final = rank
        self._cards: Final = tuple(cards)
        self._report: Final[int] = report if type(report) is int else as_int(report)

    @property
    def kind(self) -> Kind:
        return self._kind

    @property
    def rank(self) -> Rank | None:
        return self._rank

    @property
    def cards(self) -> tuple[Card, ...]:
        return self._cards

    @property
    def report(self) -> int:
        return self._report

    @property
    def is_pass(self) -> bool:
        return self._kind is Kind.PASS

    def with_report(self, report: SupportsIndex) -> Action:
        count: int = report if type(report) is int else as_int(report)
        return self if count == self._report else Action(self._kind, self._rank, self._cards, count)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Action)
            and self.kind is other.kind
            and self.rank is other.rank
            and sorted(self.cards) == sorted(other.cards)
        )

    def __hash__(self) -> int:
        return hash((self.kind, self.rank or 0, *sorted(self.cards)))

    def __reduce__(self) -> tuple[object, ...]:
        return Action, (self.kind, self.rank, self.cards, self.report)

    def __str__(self) -> str:
        if self.is_pass:
            return "pass"
        return f"{self.kind!s} {self.rank!s}: {' '.join(map(str, self.cards))}"

    def __repr__(self) -> str:
        return f"<{self}>"


PASS: Final = Action(Kind.PASS, None, ())


def report_for(cards_left: int) -> int:
    """The report that a play must carry if it leaves `cards_left` cards, or 0 if it needs none."""
    return cards_left if cards_left <= REPORT_LIMIT else 0
