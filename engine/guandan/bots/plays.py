"""Plays as the planner sees them: ranks without suits, each with the worth of keeping it in the hand."""

from __future__ import annotations

from typing import Final

from guandan.bots import weights
from guandan.bots.counting import BIG_JOKER, SMALL_JOKER, CardCounter
from guandan.engine import Action, Kind, Rank
from guandan.engine.cards import int_power
from guandan.engine.combinations import LARGEST_BOMB, SMALL_SETS, SMALLEST_BOMB
from guandan.engine.runs import RANK_AT_STEP, RUN_SHAPES, TOP_STEP, first_step

NO_SUIT: Final = -1
_FOUR_JOKERS: Final = (SMALL_JOKER, SMALL_JOKER, BIG_JOKER, BIG_JOKER)


class PlannedPlay:
    """`ranks` has one entry for each card, and a wild fills any that the hand lacks.

    `strength` orders plays of one kind and size. `percentile` is the share of such plays that this one would
    beat, and `unbeaten_chance` the chance that neither opponent has a stronger one.
    """

    __slots__ = ("is_bomb", "kind", "percentile", "ranks", "size", "strength", "suit", "unbeaten_chance", "worth")

    def __init__(
        self,
        kind: Kind,
        strength: int,
        ranks: tuple[int, ...],
        percentile: float,
        counter: CardCounter,
        suit: int = NO_SUIT,
    ) -> None:
        self.kind: Final = kind
        self.strength: Final = strength
        self.ranks: Final = ranks
        self.suit: Final = suit
        self.size: Final = len(ranks)
        self.is_bomb: Final = (
            kind is Kind.BOMB
            or kind is Kind.FOUR_JOKERS
            or (kind is Kind.STRAIGHT_FLUSH and counter.view.rules.straight_flush_is_bomb)
        )
        self.percentile: Final = percentile
        self.unbeaten_chance: Final = counter.unbeaten_chance(kind, self.size, strength)
        plain_kind = Kind.STRAIGHT if kind is Kind.STRAIGHT_FLUSH else kind
        weight = weights.PLAY_WORTH[Kind.BOMB if self.is_bomb else plain_kind]
        self.worth: Final = weight.base + weight.percentile * percentile + weight.unbeaten_chance * self.unbeaten_chance

    def beats(self, other: PlannedPlay) -> bool:
        """The engine's `beats`, for plays that have no cards yet."""
        if self.kind is other.kind and self.size == other.size:
            return self.strength > other.strength
        if self.is_bomb:
            return not other.is_bomb or self._bomb_order() > other._bomb_order()
        return self.kind is Kind.STRAIGHT_FLUSH and other.kind is Kind.STRAIGHT and self.size == other.size

    def _bomb_order(self) -> tuple[int, int]:
        """Orders bombs of different shapes. A straight flush of any length lies between five and six of a kind."""
        if self.kind is Kind.FOUR_JOKERS:
            return LARGEST_BOMB + 1, 0
        return (self.size, 0) if self.kind is Kind.BOMB else (5, self.size)


def play_of(action: Action, counter: CardCounter) -> PlannedPlay:
    """The planner's form of a play that has been made."""
    assert action.rank is not None
    size = len(action.cards)
    if action.kind is Kind.FOUR_JOKERS:
        return four_jokers(counter)
    if action.kind is Kind.FULL_HOUSE:
        return full_house(action.rank, action.cards[-1].rank, counter)
    if action.kind in RUN_SHAPES:
        return run_of(action.kind, first_step(action.rank), size // RUN_SHAPES[action.kind][0], counter)
    return set_of(action.rank, size, counter)


def set_of(rank: int, size: int, counter: CardCounter) -> PlannedPlay:
    """A single, pair, triple or bomb."""
    strength, percentile = int_power(rank, counter.view.level), counter.percentile(rank)
    if size < SMALLEST_BOMB:
        return PlannedPlay(SMALL_SETS[size - 1], strength, (rank,) * size, percentile, counter)
    # Half of all bombs are taken to have four cards, a quarter five, and so on.
    at_least_as_long = 0.5 ** (size - SMALLEST_BOMB)
    percentile = 1.0 - at_least_as_long + at_least_as_long * percentile / 2
    return PlannedPlay(Kind.BOMB, strength, (rank,) * size, percentile, counter)


def full_house(triple: int, pair: int, counter: CardCounter) -> PlannedPlay:
    strength, ranks = int_power(triple, counter.view.level), (triple, triple, triple, pair, pair)
    return PlannedPlay(Kind.FULL_HOUSE, strength, ranks, counter.percentile(triple), counter)


def run_of(kind: Kind, start: int, length: int, counter: CardCounter, suit: int = NO_SUIT) -> PlannedPlay:
    width = RUN_SHAPES[kind][0]
    ranks = tuple([int(RANK_AT_STEP[step]) for step in range(start, start + length) for _ in range(width)])
    percentile = start / (TOP_STEP - length + 1)
    if kind is Kind.STRAIGHT_FLUSH:
        # Bombs of five reach 0.75, and a straight flush beats them all, or else every straight.
        percentile = 0.75 + percentile / 10
    return PlannedPlay(kind, start, ranks, percentile, counter, suit)


def four_jokers(counter: CardCounter) -> PlannedPlay:
    return PlannedPlay(Kind.FOUR_JOKERS, int_power(Rank.SMALL_JOKER, counter.view.level), _FOUR_JOKERS, 1.0, counter)
