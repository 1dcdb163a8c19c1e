"""Lists the moves in a hand as array operations, by checking every move that any rules allow.

Moves are told apart by their ranks, and use a wild only for a card that the hand lacks.
"""

from collections.abc import Iterator
from typing import Final, NamedTuple

import jax.numpy as jnp
import numpy as np

from guandan.bots.expert.features import (
    POWERS,
    ROWS,
    STRAIGHT_ROWS,
    SWITCHES,
    WILD_ROW,
    Array,
    Setting,
    missing_from_straights,
)
from guandan.engine import Kind
from guandan.engine.cards import HAND_SIZE, LEVELS
from guandan.engine.combinations import LARGEST_BOMB, SMALL_SETS, SMALLEST_BOMB
from guandan.engine.runs import RANK_AT_STEP, RUN_SHAPES, TOP_STEP

_ANY_SUIT: Final = -1
_JOKER_ROWS: Final = (13, 14)
# More than any hand's wilds, so a card that counts as this many cannot be replaced.
_IRREPLACEABLE: Final = 3
_LONG_RUN_SWITCHES: Final = {
    Kind.STRAIGHT: "long_straights",
    Kind.STRAIGHT_FLUSH: "long_straights",
    Kind.CONSECUTIVE_PAIRS: "long_consecutive_pairs",
    Kind.CONSECUTIVE_TRIPLES: "long_consecutive_triples",
}


class _Pattern(NamedTuple):
    kind: Kind
    cards: dict[int, int]
    """By row, the row that gives a set its strength first."""
    start: int = 0
    """A run's first step."""
    suit: int = _ANY_SUIT
    switches: tuple[str, ...] = ()
    """The rules that must be on."""

    def strength(self, level: int) -> int:
        return self.start or (POWERS[level, next(iter(self.cards))] if self.cards else 0)


def _patterns() -> Iterator[_Pattern]:
    yield _Pattern(Kind.PASS, {})
    yield _Pattern(Kind.FOUR_JOKERS, dict.fromkeys(_JOKER_ROWS, 2))
    for row in range(WILD_ROW):
        for size in range(1, (2 if row in _JOKER_ROWS else LARGEST_BOMB) + 1):
            yield _Pattern(SMALL_SETS[size - 1] if size < SMALLEST_BOMB else Kind.BOMB, {row: size})
    for triple in range(len(LEVELS)):
        yield from (_Pattern(Kind.FULL_HOUSE, {triple: 3, pair: 2}) for pair in range(WILD_ROW) if pair != triple)
    for kind, (width, fewest) in RUN_SHAPES.items():
        for length in range(fewest, min(len(LEVELS), HAND_SIZE // width) + 1):
            for start in range(1, TOP_STEP - length + 2):
                cards = {rank - 2: width for rank in RANK_AT_STEP[start : start + length]}
                switches = ("low_runs",) * (start < 3) + (_LONG_RUN_SWITCHES[kind],) * (length > fewest)
                for suit in range(4) if kind is Kind.STRAIGHT_FLUSH else [_ANY_SUIT]:
                    yield _Pattern(kind, cards, start, suit, switches)


def _requirements(pattern: _Pattern) -> list[bool]:
    """Which entries of `_shortages` count against a pattern."""
    cards, rows = pattern.cards, range(WILD_ROW)
    return [
        *(pattern.suit == _ANY_SUIT and cards.get(row, 0) > copy for row in rows for copy in range(LARGEST_BOMB)),
        *(pattern.suit == suit and row in cards for row in rows for suit in range(4)),
        *(not pattern.start and row in cards for row in rows),
        *(switch in pattern.switches for switch in SWITCHES),
    ]


def _shortages(hand: Array, setting: Setting) -> Array:
    """How many wilds it takes to make up for each thing that a move may need."""
    rows, naturals = jnp.arange(WILD_ROW), hand[:WILD_ROW]
    counts = naturals.sum(-1)
    lacks_copy = counts[:, None] <= jnp.arange(LARGEST_BOMB)
    # Wilds alone are a set of the level's rank, so any other set needs a natural card.
    lacks_set = (counts == 0) & (rows != setting.level)
    parts = [
        lacks_copy * jnp.where(rows < len(LEVELS), 1, _IRREPLACEABLE)[:, None],
        naturals == 0,
        lacks_set * _IRREPLACEABLE,
        ~setting.switches * _IRREPLACEABLE,
    ]
    return jnp.concatenate([part.ravel().astype("float16") for part in parts])


_PATTERNS: Final = list(_patterns())
_REQUIREMENTS: Final = np.array([_requirements(pattern) for pattern in _PATTERNS], "float16")
_CARDS: Final = np.array([[pattern.cards.get(row, 0) for row in range(ROWS)] for pattern in _PATTERNS], "int8")
_SUITS: Final = np.array([pattern.suit for pattern in _PATTERNS], "int8")
_KINDS: Final = np.array([pattern.kind for pattern in _PATTERNS], "int8")
_SIZES: Final = _CARDS.sum(-1, dtype="int8")
_STRENGTHS: Final = np.array(
    [[pattern.strength(level) for pattern in _PATTERNS] for level in range(len(LEVELS))], "int8"
)
# By row, whether it is part of each straight of five.
_IN_STRAIGHT: Final = (np.arange(ROWS)[:, None, None] == STRAIGHT_ROWS).any(-1)


def legal_patterns(hand: Array, setting: Setting, to_beat: Array) -> Array:
    """Whether each pattern can be played. On a lead, `to_beat` is all zeros."""
    is_held = _REQUIREMENTS @ _shortages(hand, setting) <= hand[WILD_ROW, 0]
    kind, strength, size = to_beat
    tiers, tier = _bomb_tier(_KINDS, _SIZES, setting), _bomb_tier(kind, size, setting)
    is_higher = (kind == _KINDS) & (jnp.asarray(_STRENGTHS)[setting.level] > strength)
    is_flush_on_straight = (Kind.STRAIGHT_FLUSH == _KINDS) & (kind == Kind.STRAIGHT.value)
    beats_in_tier = jnp.where(size == _SIZES, is_higher | is_flush_on_straight, (tier > 0) & (size < _SIZES))
    beats = jnp.where(tiers == tier, beats_in_tier, tiers > tier)
    return is_held & jnp.where(Kind.PASS == _KINDS, size > 0, (size == 0) | beats)


def _bomb_tier(kind: Array, size: Array, setting: Setting) -> Array:
    """The engine's `bomb_tier`."""
    is_flush_bomb = (kind == Kind.STRAIGHT_FLUSH.value) & setting.switches[SWITCHES.index("straight_flush_is_bomb")]
    return (kind == Kind.BOMB.value) * 2 * size + is_flush_bomb * 11 + (kind == Kind.FOUR_JOKERS.value) * 21


def spending_order(hand: Array, setting: Setting) -> Array:
    """By row, suit and copy, how many cards of that rank are played before it: those that flushes need go last."""
    gaps = missing_from_straights(jnp, hand > 0, setting)
    flush_worth = (gaps <= hand[WILD_ROW, 0]) * jnp.where(gaps == 0, 100, jnp.where(gaps == 1, 10, 1))
    need = (_IN_STRAIGHT[:, :, None] * flush_worth).sum(1)
    # A flush needs only one copy, and the last term breaks ties.
    keys = jnp.stack([need, jnp.zeros_like(need)], -1).reshape(ROWS, 8) * 8 + jnp.arange(8)
    is_held = (hand[:, :, None] > jnp.arange(2)).reshape(ROWS, 8)
    before = (is_held[:, None, :] & (keys[:, None, :] < keys[:, :, None])).sum(-1, dtype="int8")
    return jnp.where(is_held, before, LARGEST_BOMB).reshape(ROWS, 4, 2)


def realise(pattern: Array, order: Array, setting: Setting) -> tuple[Array, Array]:
    """A legal pattern's move, and the cards that it takes from the hand whose `spending_order` is given."""
    wanted, suit, size = jnp.asarray(_CARDS)[pattern], jnp.asarray(_SUITS)[pattern], jnp.asarray(_SIZES)[pattern]
    by_rank = (order < wanted[:, None, None]).sum(-1, dtype="int8")
    in_suit = (wanted[:, None] > 0) & (jnp.arange(4) == suit) & (order[..., 0] < LARGEST_BOMB)
    naturals = jnp.where(suit == _ANY_SUIT, by_rank, in_suit)
    is_wild = np.arange(ROWS * 4).reshape(ROWS, 4) == WILD_ROW * 4
    cards = jnp.where(is_wild, size - naturals.sum(dtype="int8"), naturals)
    return jnp.stack([jnp.asarray(_KINDS)[pattern], jnp.asarray(_STRENGTHS)[setting.level, pattern], size]), cards
