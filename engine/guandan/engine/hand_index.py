"""A hand, indexed for listing its plays."""

from typing import Final

from guandan.engine.cards import RANK_OF, Card, Rank, card_of, suit_index, wild_card
from guandan.engine.rules import Rules
from guandan.engine.runs import RANK_AT_STEP, TOP_STEP, first_step, lowest_step

_FLUSH_LENGTH: Final = 5
_FIVE_BITS: Final = 0b11111
# Indexed by five bits, one for each of five steps in a row: how many of those steps are not held.
_MISSING_STEPS: Final = [_FLUSH_LENGTH - held.bit_count() for held in range(_FIVE_BITS + 1)]
# The value of keeping a straight flush whole, indexed by the number of wilds that it needs.
_FLUSH_VALUES: Final = [1_000_000, 10_000, 100]
_HIGHEST_CARD: Final = int(Card.HR)
_ALL_ZERO: Final = [0] * (_HIGHEST_CARD + 1)
_HIGHEST_RANK: Final = int(Rank.BIG_JOKER)
_ACE: Final = int(Rank.ACE)
# By suit, then by step.
CARD_AT_STEP: Final = [[card_of(suit, rank) for rank in RANK_AT_STEP] for suit in range(4)]


class HandIndex:
    """`by_rank[rank]` lists the natural (not wild) cards of a rank, those that straight flushes need least first."""

    def __init__(self, hand: tuple[Card, ...], level: Rank, rules: Rules) -> None:
        self.hand: Final = hand
        self.rules: Final = rules
        self.size: Final = len(hand)
        self.level: Final = level
        self.wild: Final = wild_card(level)
        self.copies: Final = [0] * (_HIGHEST_CARD + 1)
        self.by_rank: Final[list[list[Card]]] = [[] for _ in range(_HIGHEST_RANK + 1)]
        self.flush_value = _ALL_ZERO
        """By card, how much the hand's straight flushes need it."""
        self.flush_suits: Final[list[int]] = []
        # For each suit, a bit for each step that is held.
        steps = [0, 0, 0, 0]
        wilds = largest_set = 0
        for card in hand:
            if card is self.wild:
                wilds += 1
                continue
            face: int = card
            rank: int = RANK_OF[face]
            self.copies[face] += 1
            group = self.by_rank[rank]
            group.append(card)
            largest_set = max(largest_set, len(group))
            if rank <= _ACE:
                steps[suit_index(face)] |= 1 << rank | 1 << first_step(rank)
        self.wilds: Final = wilds
        self.largest_set: Final = largest_set
        """The most natural cards of one rank."""
        lowest = lowest_step(rules)
        for suit in range(4):
            if _has_at_least_bits(steps[suit], _FLUSH_LENGTH - wilds):
                self._add_flush_values(suit, steps[suit], lowest)
        if self.flush_suits:
            self._put_flush_cards_last()

    def cost_of_playing(self, card: Card) -> int:
        """How much playing one copy of a card harms the hand's straight flushes."""
        return self.flush_value[card] if self.copies[card] == 1 else 0

    def _add_flush_values(self, suit: int, steps: int, lowest: int) -> None:
        fewest_wilds = self.wilds
        starts: list[int] = []
        for start in range(lowest, TOP_STEP - _FLUSH_LENGTH + 2):
            needed = _MISSING_STEPS[steps >> start & _FIVE_BITS]
            if needed < fewest_wilds:
                fewest_wilds, starts = needed, [start]
            elif needed == fewest_wilds:
                starts.append(start)
        if starts:
            if not self.flush_suits:
                self.flush_value = _ALL_ZERO.copy()
            self.flush_suits.append(suit)
        # Overlapping flushes share the value, so a card that all of them need gets the most.
        for start in starts:
            for step in range(start, start + _FLUSH_LENGTH):
                face: int = CARD_AT_STEP[suit][step]
                self.flush_value[face] += _FLUSH_VALUES[fewest_wilds] // len(starts)

    def _put_flush_cards_last(self) -> None:
        for group in self.by_rank:
            if len(group) > 1 and any(self.flush_value[card] for card in group):
                # A flush needs only one copy of a card, so a second copy keeps its position.
                needed = {card for card in group if self.flush_value[card]}
                for _, card in sorted([(self.flush_value[card], card) for card in needed]):
                    group.remove(card)
                    group.append(card)


def _has_at_least_bits(steps: int, fewest: int) -> bool:
    for _ in range(fewest - 1):
        steps &= steps - 1
    return steps != 0


class HandIndexCache:
    """Keeps one seat's index until its hand changes. Most turns are passes, so most can reuse it."""

    def __init__(self) -> None:
        self._index: HandIndex | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return HandIndexCache, ()

    def get(self, hand: tuple[Card, ...], level: Rank, rules: Rules) -> HandIndex:
        index = self._index
        if index is None or index.hand is not hand or index.level is not level or index.rules is not rules:
            index = self._index = HandIndex(hand, level, rules)
        return index
