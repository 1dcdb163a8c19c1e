"""What a choice of cards can be played as, and which play beats which."""

from collections.abc import Iterable
from typing import Final, SupportsIndex

from guandan.engine.actions import Action, Kind
from guandan.engine.cards import RANK_OF, Card, Rank, as_cards, as_rank, int_power, suit_index, wild_card
from guandan.engine.rules import Rules
from guandan.engine.runs import RANK_AT_STEP, RUN_SHAPES, TOP_STEP, first_step, lowest_step, most_ranks

FOUR_JOKERS: Final[tuple[Card, ...]] = (Card.SB, Card.SB, Card.HR, Card.HR)
SMALLEST_BOMB: Final = 4
LARGEST_BOMB: Final = 10
SMALL_SETS: Final[tuple[Kind, ...]] = (Kind.SINGLE, Kind.PAIR, Kind.TRIPLE)


def readings(cards: Iterable[SupportsIndex], level: SupportsIndex, rules: Rules) -> list[Action]:
    """Every play that uses exactly these cards, with each wild in the position of the card that it replaces.

    >>> readings([Card.S5, Card.H2, Card.C5], Rank.TWO, Rules.house())
    [<triple 5: S5 C5 H2>]
    """
    chosen, level = as_cards(cards), as_rank(level)
    if len(chosen) == 1:
        return [Action(Kind.SINGLE, RANK_OF[chosen[0]], chosen)]
    chosen = tuple(sorted(chosen))
    if chosen == FOUR_JOKERS:
        return [Action(Kind.FOUR_JOKERS, Rank.SMALL_JOKER, chosen)]
    if not chosen:
        return []
    rank = RANK_OF[chosen[0]]
    if len(chosen) < SMALLEST_BOMB and rank is not level and rank is RANK_OF[chosen[-1]]:
        return [Action(SMALL_SETS[len(chosen) - 1], rank, chosen)]
    grouped = _GroupedCards(chosen, level)
    found = grouped.as_set()
    if len(chosen) == 5:
        found += grouped.as_full_houses()
    if len(chosen) >= 5:
        for kind in RUN_SHAPES:
            found += grouped.as_runs(kind, rules)
    return found


def beats(play: Action, other: Action, level: SupportsIndex, rules: Rules) -> bool:
    """Whether `play` may be made on top of `other`."""
    tier, other_tier = bomb_tier(play, rules), bomb_tier(other, rules)
    if tier != other_tier:
        return tier > other_tier
    if len(play.cards) != len(other.cards):
        # Only two long straight flushes that count as bombs share a tier and differ in length.
        return tier > 0 and len(play.cards) > len(other.cards)
    if play.kind is not other.kind:
        return play.kind is Kind.STRAIGHT_FLUSH and other.kind is Kind.STRAIGHT
    level = as_rank(level)
    return strength(play, level) > strength(other, level)


def strength(play: Action, level: Rank) -> int:
    """Orders plays of one kind and length."""
    if play.rank is None:
        return 0
    return first_step(play.rank) if play.kind in RUN_SHAPES else int_power(play.rank, level)


def bomb_tier(play: Action, rules: Rules) -> int:
    """0 for a play that is no bomb. A higher tier beats a lower one whatever the ranks."""
    if play.kind is Kind.BOMB:
        return 2 * len(play.cards)
    if play.kind is Kind.FOUR_JOKERS:
        return 2 * LARGEST_BOMB + 1
    if play.kind is Kind.STRAIGHT_FLUSH and rules.straight_flush_is_bomb:
        return 2 * 5 + 1  # Between bombs of five and six cards.
    return 0


class _GroupedCards:
    """Sorted cards, split into wilds and groups of natural (not wild) cards of one rank."""

    def __init__(self, cards: tuple[Card, ...], level: Rank) -> None:
        self.size = len(cards)
        self.level = level
        self.wild = wild_card(level)
        self.naturals = [card for card in cards if card is not self.wild]
        self.groups: dict[Rank, list[Card]] = {}
        for card in self.naturals:
            self.groups.setdefault(RANK_OF[card], []).append(card)

    def as_set(self) -> list[Action]:
        if len(self.groups) > 1 or self.size > LARGEST_BOMB:
            return []
        rank = RANK_OF[self.naturals[0]] if self.naturals else self.level
        kind = Kind.BOMB if self.size >= SMALLEST_BOMB else SMALL_SETS[self.size - 1]
        return self._fill(kind, [(rank, self.size)])

    def as_full_houses(self) -> list[Action]:
        ranks = sorted(self.groups, key=lambda rank: int_power(rank, self.level))
        if len(ranks) == 1 and len(self.naturals) == 3:
            # The two wilds are the pair, and its rank does not matter.
            return self._fill(Kind.FULL_HOUSE, [(ranks[0], 5)])
        if len(ranks) != 2:
            return []
        low, high = ranks
        return [
            *self._fill(Kind.FULL_HOUSE, [(low, 3), (high, 2)]),
            *self._fill(Kind.FULL_HOUSE, [(high, 3), (low, 2)]),
        ]

    def as_runs(self, kind: Kind, rules: Rules) -> list[Action]:
        width, fewest = RUN_SHAPES[kind]
        length, surplus = divmod(self.size, width)
        if surplus or not max(fewest, len(self.groups)) <= length <= most_ranks(kind, rules):
            return []
        if any(len(group) > width for group in self.groups.values()):
            return []
        is_one_suit = len({suit_index(card) for card in self.naturals}) == 1
        if kind is Kind.STRAIGHT_FLUSH and not is_one_suit:
            return []
        if kind is Kind.STRAIGHT and is_one_suit and len(self.naturals) == self.size:
            return []
        found: list[Action] = []
        for start in range(lowest_step(rules), TOP_STEP - length + 2):
            ranks = RANK_AT_STEP[start : start + length]
            if all(rank in ranks for rank in self.groups):
                found += self._fill(kind, [(rank, width) for rank in ranks])
        return found

    def _fill(self, kind: Kind, slots: list[tuple[Rank, int]]) -> list[Action]:
        """The play with `count` cards for each `(rank, count)`, if exactly these cards make it. Otherwise empty."""
        cards: list[Card] = []
        placed = 0
        for rank, count in slots:
            group = self.groups.get(rank, [])
            missing = count - len(group)
            if missing < 0 or (missing > 0 and rank > Rank.ACE):
                return []
            cards += group + [self.wild] * missing
            placed += len(group)
        return [Action(kind, slots[0][0], tuple(cards))] if placed == len(self.naturals) else []
