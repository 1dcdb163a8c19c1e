"""A fixed number for each class of action that a set of rules allows.

The legal list has one action of each class, so it always fits, and a number means the same play on every turn.
"""

from collections.abc import Iterator
from functools import cache
from itertools import combinations_with_replacement
from typing import Final, TypeAlias

from guandan.engine.actions import Action, Kind
from guandan.engine.cards import FACES, HAND_SIZE, LEVELS, RANK_OF, Card, Rank, Suit, as_int, suit_index, wild_card
from guandan.engine.combinations import LARGEST_BOMB, SMALL_SETS, SMALLEST_BOMB
from guandan.engine.errors import Malformed
from guandan.engine.rules import Rules
from guandan.engine.runs import RANK_AT_STEP, RUN_SHAPES, TOP_STEP, lowest_step, most_ranks
from guandan.engine.view import View, require_turn

_MOST_WILDS: Final = 2
_MOST_NATURALS: Final = 8
_NO_RANK: Final = 0
_NO_SUIT: Final = 0
# A tally has one digit in base 9 for the wilds, and one for the natural cards of each rank.
_WILD_TALLY: Final = 1
_RANK_TALLIES: Final[dict[int, int]] = {rank: (_MOST_NATURALS + 1) ** (rank - 1) for rank in Rank}
# Indexed by card.
_CARD_TALLIES: Final = [_RANK_TALLIES[rank] for rank in RANK_OF]
_WILD_AT_LEVEL: Final = {level: wild_card(level) for level in LEVELS}

# A play's kind, rank and suit, and how many cards of each rank it stands for.
_Shape: TypeAlias = tuple[Kind, Rank, int, dict[Rank, int]]


class Numbering:
    def __init__(self, rules: Rules) -> None:
        self._rules: Final = rules
        self._numbers: Final[dict[int, int]] = {_key(Kind.PASS, _NO_RANK, _NO_SUIT, 0): 0}
        for kind in (Kind.TRIBUTE, Kind.RETURN):
            for card in FACES:
                self._add(_card_key(kind, card))
        for kind, rank, suit, counts in _shapes(rules):
            for tally in _tallies(counts):
                self._add(_key(kind, rank, suit, tally))
        self.count: Final = len(self._numbers)

    def __reduce__(self) -> tuple[object, ...]:
        return Numbering, (self._rules,)

    def numbers(self, actions: list[Action], level: Rank) -> list[int]:
        wild = _WILD_AT_LEVEL[level]
        return [self._numbers[_key_of(action, wild)] for action in actions]

    def mask(self, view: View) -> bytearray:
        mask = bytearray(self.count)
        for number in self.numbers(view.legal_actions, view.level):
            mask[number] = 1
        return mask

    def action_at(self, view: View, number: object) -> Action:
        if isinstance(number, Card):
            raise Malformed(f"{number!s} is a card, not an action's number: put it in a list to play it")
        given = as_int(number)
        if not isinstance(given, int):
            raise Malformed(f"an action's number is one integer, not a {type(number).__name__}")
        wild = _WILD_AT_LEVEL[view.level]
        for action in view.legal_actions:
            if self._numbers[_key_of(action, wild)] == given:
                return action
        require_turn(view)
        raise Malformed(f"seat {view.seat} cannot take action {given} now: choose one whose action_mask is 1")

    def _add(self, key: int) -> None:
        # Two shapes can give one class, as when two wilds are the pair of a full house.
        self._numbers.setdefault(key, len(self._numbers))


@cache
def numbering_for(rules: Rules) -> Numbering:
    return Numbering(rules)


def _key(kind: int, rank: int, suit: int, tally: int) -> int:
    """One integer for a class, which is quicker to look up than a tuple. Kinds are below 14, and ranks below 17."""
    return ((tally * 14 + kind) * 17 + rank) * 4 + suit


def _card_key(kind: Kind, card: Card) -> int:
    """Each card that can be paid or returned is a class of its own."""
    return _key(kind, RANK_OF[card], suit_index(card), 0)


def _key_of(action: Action, wild: Card) -> int:
    kind = action.kind
    if kind is Kind.TRIBUTE or kind is Kind.RETURN:
        return _card_key(kind, action.cards[0])
    tally, suit = 0, _NO_SUIT
    for card in action.cards:
        if card is wild:
            tally += _WILD_TALLY
        else:
            face: int = card
            tally += _CARD_TALLIES[face]
            if kind is Kind.STRAIGHT_FLUSH:
                suit = suit_index(face)
    rank = action.rank
    return _key(kind, _NO_RANK if rank is None else rank, suit, tally)


def _shapes(rules: Rules) -> Iterator[_Shape]:
    for size, kind in enumerate(SMALL_SETS, 1):
        for rank in Rank if size <= 2 else LEVELS:
            yield kind, rank, _NO_SUIT, {rank: size}
    for rank in LEVELS:
        for pair in Rank:
            if pair is not rank:
                yield Kind.FULL_HOUSE, rank, _NO_SUIT, {rank: 3, pair: 2}
    for kind, (width, fewest) in RUN_SHAPES.items():
        for length in range(fewest, min(most_ranks(kind, rules), HAND_SIZE // width) + 1):
            for start in range(lowest_step(rules), TOP_STEP - length + 2):
                ranks = RANK_AT_STEP[start : start + length]
                for suit in range(len(Suit)) if kind is Kind.STRAIGHT_FLUSH else [_NO_SUIT]:
                    yield kind, ranks[0], suit, dict.fromkeys(ranks, width)
    for size in range(SMALLEST_BOMB, LARGEST_BOMB + 1):
        for rank in LEVELS:
            yield Kind.BOMB, rank, _NO_SUIT, {rank: size}
    yield Kind.FOUR_JOKERS, Rank.SMALL_JOKER, _NO_SUIT, {Rank.SMALL_JOKER: 2, Rank.BIG_JOKER: 2}


def _tallies(counts: dict[Rank, int]) -> Iterator[int]:
    """Each way for wilds to replace up to two of these cards. They never replace a joker."""
    all_natural = sum(_RANK_TALLIES[rank] * count for rank, count in counts.items())
    replaceable = [rank for rank in counts if rank <= Rank.ACE]
    for wilds in range(max(0, max(counts.values()) - _MOST_NATURALS), _MOST_WILDS + 1):
        for replaced in combinations_with_replacement(replaceable, wilds):
            if all(replaced.count(rank) <= counts[rank] for rank in replaced):
                yield all_natural + sum(_WILD_TALLY - _RANK_TALLIES[rank] for rank in replaced)
