"""Hands as integers, with four bits for each *row*: the ranks from 2 to the big joker, and then the wilds.

Training compiles this module, `splits`, `moves` and `features` with numba, so they use only numbers, lists and tuples.
"""

from typing import Final, NamedTuple

ACE_ROW: Final = 12
RANK_ROWS: Final = 15
WILD_ROW: Final = 15
WILD: Final = 1 << 4 * WILD_ROW
_LOW_BITS: Final = 0x1111_1111_1111_1111


class Hand(NamedTuple):
    """A card's bit is its suit's within its row. Jokers and wilds take their row's first bit."""

    once: int
    """The cards of which at least one copy is held."""
    twice: int


def with_card(hand: Hand, card: int) -> Hand:
    return Hand(hand.once | card, hand.twice | hand.once & card)


def without_card(hand: Hand, card: int) -> Hand:
    return Hand(hand.once & ~(card & ~hand.twice), hand.twice & ~card)


def counts_of(hand: Hand) -> int:
    """The number of cards of each row, in that row's four bits."""
    counts = 0
    for suit in range(4):
        counts += (hand.once >> suit & _LOW_BITS) + (hand.twice >> suit & _LOW_BITS)
    return counts


def count_at(counts: int, row: int) -> int:
    return counts >> 4 * row & 15


def total_of(counts: int) -> int:
    total = 0
    while counts:
        total += counts & 15
        counts >>= 4
    return total


def place_of(row: int, level: int) -> int:
    """A rank's place from 0 for the weakest to 14 for the big joker. `level` is the row of the level's rank."""
    if row == level:
        return ACE_ROW
    return row - 1 if level < row <= ACE_ROW else row


def row_at_place(place: int, level: int) -> int:
    if place == ACE_ROW:
        return level
    return place + 1 if level <= place < ACE_ROW else place


def row_at_step(step: int) -> int:
    return ACE_ROW if step == 1 else step - 2
