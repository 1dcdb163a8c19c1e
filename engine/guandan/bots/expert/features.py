"""Turns what a seat knows, and each move that it could make, into the network's inputs.

Play passes numpy as `xp` and training passes `jax.numpy`, so both compute their inputs with this one piece of code.

A set of cards is a 16 by 4 array of copies. Its rows are the ranks from 2 to the big joker and then the wilds, and its
columns are the suits. A move is its kind, strength and size. Seats count from the one that is to act.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np

from guandan.engine import Kind, Rank
from guandan.engine.cards import HAND_SIZE, LEVELS, int_power

Array: TypeAlias = Any

ROWS: Final = 16
WILD_ROW: Final = 15
KINDS: Final = int(Kind.FOUR_JOKERS) + 1
STRENGTHS: Final = 18
SWITCHES: Final = (
    "long_straights",
    "long_consecutive_pairs",
    "long_consecutive_triples",
    "low_runs",
    "straight_flush_is_bomb",
)
"""The rules that change how a deal is played."""
POWERS: Final = np.array([[int_power(rank, level) for rank in Rank] for level in LEVELS])
"""By the level's row, the power of each rank."""
STRAIGHT_ROWS: Final = np.array([[(start + step - 1) % len(LEVELS) for step in range(5)] for start in range(10)])
"""The rows of each straight of five, from A2345 up."""
_ROWS_BY_POWER: Final = POWERS.argsort()
# By kind, how many cards of one rank it takes to beat a move. Runs and the pass have 0, since no one rank beats them.
_SET_SIZES: Final = np.array(
    [{Kind.SINGLE: 1, Kind.PAIR: 2, Kind.TRIPLE: 3, Kind.FULL_HOUSE: 3}.get(kind, 0) for kind in range(KINDS)]  # type: ignore[call-overload]
)


class Setting(NamedTuple):
    """What stays the same throughout a deal."""

    level: Array
    """The row of the level's rank."""
    switches: Array


class Record(NamedTuple):
    """What everyone knows of each seat. Every array has the seat as its first index."""

    card_counts: Array
    played: Array
    """By row, the cards played."""
    last_play: Array
    last_strength: Array
    """By kind, the strength of the latest play."""
    leads: Array
    """By kind, the number of tricks led."""
    passed_on: Array
    """By kind, the strength of the latest play of an opponent that the seat passed on."""
    gave: Array
    """By row, the card given as a tribute or a return."""
    received: Array
    is_winning: Array
    went_out_first: Array


class Situation(NamedTuple):
    setting: Setting
    record: Record
    stakes: Array
    """The worth of each result to the team that is to act: see `stakes`."""
    hand: Array
    unseen: Array
    """By row."""


def situation_features(xp: ModuleType, situation: Situation) -> Array:
    setting, record, stakes, hand, unseen = situation
    to_beat = (record.last_play * record.is_winning[:, None]).sum(0)
    parts = [
        hand_features(xp, hand, setting),
        _one_hot(xp, setting.level, len(LEVELS)),
        setting.switches,
        stakes,
        unseen / 4,
        _at_least(xp, unseen[xp.asarray(_ROWS_BY_POWER)[setting.level]], 8),
        _move_features(xp, to_beat, setting, unseen),
        _move_features(xp, record.last_play, setting, unseen),
        _at_least(xp, record.card_counts, 12),
        record.card_counts / HAND_SIZE,
        record.played / 2,
        record.last_strength / STRENGTHS,
        record.leads / 2,
        record.passed_on > 0,
        record.passed_on / STRENGTHS,
        record.gave[1:],
        record.received[1:],
        record.is_winning,
        record.went_out_first,
    ]
    return _join(xp, [xp.ravel(part) for part in parts])


def candidate_features(
    xp: ModuleType, moves: Array, cards: Array, hand: Array, setting: Setting, unseen: Array
) -> Array:
    """Each move that takes `cards` from the hand, and the hand that it leaves."""
    parts = [_move_features(xp, moves, setting, unseen), cards.sum(-1) / 2, hand_features(xp, hand - cards, setting)]
    return _join(xp, parts)


def hand_features(xp: ModuleType, hand: Array, setting: Setting) -> Array:
    counts = hand.sum(-1)
    sets, wilds = counts[..., :WILD_ROW], counts[..., WILD_ROW, None]
    flush_gaps = missing_from_straights(xp, hand > 0, setting).min(-1)
    straight_gaps = missing_from_straights(xp, counts[..., None] > 0, setting)[..., 0]
    parts = [
        _at_least(xp, sets, 5),
        _at_least(xp, sets[..., setting.level, None], 5),
        _at_least(xp, wilds, 2),
        (sets[..., None] == xp.arange(1, 9)).sum(-2) / 2,
        counts.sum(-1, keepdims=True) / HAND_SIZE,
        straight_gaps == 0,
        flush_gaps == 0,
        flush_gaps <= xp.minimum(wilds, 1),
        flush_gaps <= wilds,
    ]
    return _join(xp, parts)


def missing_from_straights(xp: ModuleType, is_held: Array, setting: Setting) -> Array:
    """For each straight of five and each column, the number of its ranks that are not held."""
    steps = xp.concatenate([is_held[..., len(LEVELS) - 1 : len(LEVELS), :], is_held[..., : len(LEVELS), :]], -2)
    held = sum(steps[..., step : step + len(STRAIGHT_ROWS), :].astype("int8") for step in range(5))
    is_allowed = (xp.arange(len(STRAIGHT_ROWS)) >= 2) | setting.switches[SWITCHES.index("low_runs")]
    return 5 - held * is_allowed[:, None]


def _move_features(xp: ModuleType, moves: Array, setting: Setting, unseen: Array) -> Array:
    kind, strength, size = moves[..., 0], moves[..., 1], moves[..., 2]
    set_size = xp.where(kind == Kind.BOMB.value, size, xp.asarray(_SET_SIZES)[kind])[..., None]
    is_higher = xp.asarray(POWERS)[setting.level] > strength[..., None]
    higher_sets = (is_higher * (unseen[:WILD_ROW] // xp.maximum(set_size, 1))).sum(-1, keepdims=True)
    parts = [
        _one_hot(xp, kind, KINDS),
        _at_least(xp, strength[..., None], STRENGTHS - 1),
        _at_least(xp, size[..., None] - 4, 4),
        size[..., None] / 8,
        (set_size > 0) & (higher_sets <= xp.asarray([0, 1, 2, 4, 8, 16])),
    ]
    return _join(xp, parts)


def _one_hot(xp: ModuleType, values: Array, size: int) -> Array:
    return xp.asarray(values)[..., None] == xp.arange(size)


def _at_least(xp: ModuleType, counts: Array, most: int) -> Array:
    """Whether each count reaches 1, then whether each reaches 2, and so on up to `most`."""
    return (counts[..., None, :] > xp.arange(most)[:, None]).reshape(*counts.shape[:-1], -1)


def _join(xp: ModuleType, parts: Sequence[Array]) -> Array:
    # Half precision halves the memory that training reads and writes, and play must round as training did.
    return xp.concatenate([part.astype("float16") for part in parts], -1)
