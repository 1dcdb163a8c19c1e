"""Plays as the planner sees them: ranks without suits, each with what it is worth to hold."""

from __future__ import annotations

from typing import Final

from guandan.bots import weights
from guandan.bots.counting import BIG_JOKER, SMALL_JOKER, Count
from guandan.engine import Action, Kind, Rank
from guandan.engine.cards import int_power
from guandan.engine.combinations import LARGEST_BOMB, SMALLEST_BOMB
from guandan.engine.runs import RANK_AT_STEP, RUN_SHAPES, TOP_STEP, first_step

NO_SUIT: Final = -1
_SMALL_SETS: Final = (Kind.SINGLE, Kind.PAIR, Kind.TRIPLE)
_FOUR_JOKERS: Final = (SMALL_JOKER, SMALL_JOKER, BIG_JOKER, BIG_JOKER)


class Play:
    """`ranks` has one entry for each card, and a wild fills any that the hand lacks.

    `strength` orders plays of one kind and size. `height` is the share of such plays that this one would
    beat, and `holds` the chance that the opponents cannot answer it in kind.
    """

    __slots__ = ("height", "holds", "is_bomb", "kind", "ranks", "size", "strength", "suit", "worth")

    def __init__(
        self, kind: Kind, strength: int, ranks: tuple[int, ...], height: float, count: Count, suit: int = NO_SUIT
    ) -> None:
        self.kind: Final = kind
        self.strength: Final = strength
        self.ranks: Final = ranks
        self.suit: Final = suit
        self.size: Final = len(ranks)
        self.is_bomb: Final = (
            kind is Kind.BOMB
            or kind is Kind.FOUR_JOKERS
            or (kind is Kind.STRAIGHT_FLUSH and count.view.rules.straight_flush_is_bomb)
        )
        self.height: Final = height
        self.holds: Final = count.holds(kind, self.size, strength)
        price = weights.PRICES[self.priced_as]
        self.worth: Final = price.base + price.height * height + price.holds * self.holds

    @property
    def priced_as(self) -> Kind:
        if self.is_bomb:
            return Kind.BOMB
        return Kind.STRAIGHT if self.kind is Kind.STRAIGHT_FLUSH else self.kind

    def beats(self, other: Play) -> bool:
        """The engine's `beats`, for plays that have no cards yet."""
        if self.kind is other.kind and self.size == other.size:
            return self.strength > other.strength
        if self.is_bomb:
            return not other.is_bomb or self._blast() > other._blast()
        return self.kind is Kind.STRAIGHT_FLUSH and other.kind is Kind.STRAIGHT and self.size == other.size

    def _blast(self) -> tuple[int, int]:
        """Orders bombs of different shapes. A straight flush of any length lies between five and six of a kind."""
        if self.kind is Kind.FOUR_JOKERS:
            return LARGEST_BOMB + 1, 0
        return (self.size, 0) if self.kind is Kind.BOMB else (5, self.size)


def play_of(action: Action, count: Count) -> Play:
    """A play that has been made, seen as the planner sees its own."""
    assert action.rank is not None
    size = len(action.cards)
    if action.kind is Kind.FOUR_JOKERS:
        return four_jokers(count)
    if action.kind is Kind.FULL_HOUSE:
        return full_house(action.rank, action.cards[-1].rank, count)
    if action.kind in RUN_SHAPES:
        return run_of(action.kind, first_step(action.rank), size // RUN_SHAPES[action.kind][0], count)
    return set_of(action.rank, size, count)


def set_of(rank: int, size: int, count: Count) -> Play:
    """A single, pair, triple or bomb."""
    high, height = int_power(rank, count.view.level), count.height(rank)
    if size < SMALLEST_BOMB:
        return Play(_SMALL_SETS[size - 1], high, (rank,) * size, height, count)
    # Bombs of four are the lower half of all bombs, and each further card halves what is left.
    above = 0.5 ** (size - SMALLEST_BOMB)
    return Play(Kind.BOMB, high, (rank,) * size, 1.0 - above + above * height / 2, count)


def full_house(triple: int, pair: int, count: Count) -> Play:
    ranks = (triple, triple, triple, pair, pair)
    return Play(Kind.FULL_HOUSE, int_power(triple, count.view.level), ranks, count.height(triple), count)


def run_of(kind: Kind, start: int, length: int, count: Count, suit: int = NO_SUIT) -> Play:
    width = RUN_SHAPES[kind][0]
    ranks = tuple([int(RANK_AT_STEP[step]) for step in range(start, start + length) for _ in range(width)])
    height = start / (TOP_STEP - length + 1)
    if kind is Kind.STRAIGHT_FLUSH:
        # Above every straight, or every bomb of five.
        height = 0.75 + height / 10
    return Play(kind, start, ranks, height, count, suit)


def four_jokers(count: Count) -> Play:
    return Play(Kind.FOUR_JOKERS, int_power(Rank.SMALL_JOKER, count.view.level), _FOUR_JOKERS, 1.0, count)
