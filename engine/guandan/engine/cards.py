"""Suits, ranks, the 54 different cards, their order at a level, and conversions from other integer types."""

from collections.abc import Iterable
from enum import IntEnum
from functools import partial
from operator import index
from typing import Any, Final, SupportsIndex


class Suit(IntEnum):
    SPADES = 0
    HEARTS = 1
    CLUBS = 2
    DIAMONDS = 3

    def __str__(self) -> str:
        return "SHCD"[self]


class Rank(IntEnum):
    """A face value. Compare ranks in play with `power`, which knows the level."""

    TWO = 2
    THREE = 3
    FOUR = 4
    FIVE = 5
    SIX = 6
    SEVEN = 7
    EIGHT = 8
    NINE = 9
    TEN = 10
    JACK = 11
    QUEEN = 12
    KING = 13
    ACE = 14
    SMALL_JOKER = 15
    BIG_JOKER = 16

    def __str__(self) -> str:
        return "23456789TJQKABR"[self - 2]


class Card(IntEnum):
    """One of the 54 different cards. Its copies from the two decks cannot be told apart."""

    # fmt: off
    S2 = 1;  H2 = 2;  C2 = 3;  D2 = 4   # noqa: E702
    S3 = 5;  H3 = 6;  C3 = 7;  D3 = 8   # noqa: E702
    S4 = 9;  H4 = 10; C4 = 11; D4 = 12  # noqa: E702
    S5 = 13; H5 = 14; C5 = 15; D5 = 16  # noqa: E702
    S6 = 17; H6 = 18; C6 = 19; D6 = 20  # noqa: E702
    S7 = 21; H7 = 22; C7 = 23; D7 = 24  # noqa: E702
    S8 = 25; H8 = 26; C8 = 27; D8 = 28  # noqa: E702
    S9 = 29; H9 = 30; C9 = 31; D9 = 32  # noqa: E702
    ST = 33; HT = 34; CT = 35; DT = 36  # noqa: E702
    SJ = 37; HJ = 38; CJ = 39; DJ = 40  # noqa: E702
    SQ = 41; HQ = 42; CQ = 43; DQ = 44  # noqa: E702
    SK = 45; HK = 46; CK = 47; DK = 48  # noqa: E702
    SA = 49; HA = 50; CA = 51; DA = 52  # noqa: E702
    SB = 53; HR = 54                    # noqa: E702
    # fmt: on

    @property
    def rank(self) -> Rank:
        return RANK_OF[self]

    @property
    def suit(self) -> Suit | None:
        """None for a joker."""
        return None if self >= Card.SB else Suit(suit_index(self))

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return self.name


FACES: Final = tuple(Card)
DECK: Final = FACES + FACES
HAND_SIZE: Final = 27
LEVELS: Final = tuple(rank for rank in Rank if rank <= Rank.ACE)

# Indexed by card. No card has the value 0, so the first entry is unused.
RANK_OF: Final[tuple[Rank, ...]] = (
    Rank.TWO,
    *(rank for rank in LEVELS for _ in Suit),
    Rank.SMALL_JOKER,
    Rank.BIG_JOKER,
)

_LEVEL_POWER: Final = 15


def as_int(value: object) -> Any:
    """A plain int for any integer type, such as numpy's. Any other value is returned for the caller to refuse."""
    if value is None or type(value) is int:
        return value
    try:
        return index(value)  # type: ignore[arg-type]
    except TypeError:
        return value


def as_ints(values: Iterable[SupportsIndex]) -> tuple[int, ...]:
    return tuple([as_int(value) for value in values])


def as_rank(rank: SupportsIndex) -> Rank:
    return rank if isinstance(rank, Rank) else Rank(as_int(rank))


def as_cards(cards: Iterable[SupportsIndex]) -> tuple[Card, ...]:
    given: tuple[Any, ...] = tuple(cards)
    for card in given:
        if type(card) is not Card:
            return tuple([Card(as_int(each)) for each in given])
    return given


def card_of(suit: int, rank: int) -> Card:
    """The card of a suit and a rank from 2 to A."""
    return FACES[(rank - 2) * 4 + suit]


def suit_index(card: int) -> int:
    return (card - 1) & 3


def wild_card(level: SupportsIndex) -> Card:
    """The wild card (逢人配), which is the heart of the level's rank."""
    return card_of(Suit.HEARTS, as_rank(level))


def power(rank: SupportsIndex, level: SupportsIndex) -> int:
    """Orders ranks outside a run: 2 to 14 at face value, 15 for the level's rank, and 16 and 17 for the jokers."""
    return int_power(index(rank), index(level))


def int_power(rank: int, level: int) -> int:
    """`power` without the conversions, for inner loops."""
    if rank == level:
        return _LEVEL_POWER
    return rank + 1 if rank >= _LEVEL_POWER else rank


# By level, weakest first.
RANKS_BY_POWER: Final = {level: tuple(sorted(Rank, key=partial(int_power, level=level))) for level in LEVELS}
# By level, then by card.
_SORT_KEYS: Final = {
    level: [int_power(rank, level) * len(DECK) + card for card, rank in enumerate(RANK_OF)] for level in Rank
}


def sort_cards(cards: Iterable[SupportsIndex], level: SupportsIndex) -> tuple[Card, ...]:
    """Weakest first, and within a rank in the order S, H, C, D."""
    return tuple(sorted(as_cards(cards), key=_SORT_KEYS[as_rank(level)].__getitem__))


def holds(hand: tuple[Card, ...], cards: tuple[Card, ...]) -> bool:
    return all(_count_copies(cards, card) <= _count_copies(hand, card) for card in cards)


def _count_copies(cards: tuple[Card, ...], wanted: Card) -> int:
    """Like `tuple.count`, but quicker when compiled because it compares by identity."""
    copies = 0
    for card in cards:
        if card is wanted:
            copies += 1
    return copies


def without(hand: tuple[Card, ...], cards: Iterable[Card]) -> tuple[Card, ...]:
    """The hand less one copy of each card."""
    kept = list(hand)
    for card in cards:
        kept.pop(_index_of(card, kept))
    return tuple(kept)


def _index_of(wanted: Card, cards: list[Card]) -> int:
    """Like `list.index`, but quicker when compiled because it compares by identity."""
    for position, card in enumerate(cards):
        if card is wanted:
            return position
    return cards.index(wanted)
