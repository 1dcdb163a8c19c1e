"""Lists the plays in a hand, one for each class.

Two plays are in one class when they differ only in the suits of their natural (not wild) cards. Straight flushes of
different suits are different classes. Counting every choice of suits, one hand can hold over 1.5 million plays.
"""

from collections.abc import Iterable, Iterator
from itertools import combinations, groupby, product
from typing import Final, SupportsIndex

from guandan.engine.actions import PASS, Action, Kind, report_for
from guandan.engine.cards import (
    FACES,
    RANK_OF,
    RANKS_BY_POWER,
    Card,
    Rank,
    Suit,
    as_cards,
    as_rank,
    card_of,
    int_power,
    sort_cards,
    suit_index,
    wild_card,
)
from guandan.engine.combinations import FOUR_JOKERS, SMALLEST_BOMB, beats, bomb_tier, strength
from guandan.engine.hand_index import CARD_AT_STEP, HandIndex
from guandan.engine.rules import Rules
from guandan.engine.runs import RANK_AT_STEP, RUN_SHAPES, TOP_STEP, lowest_step, most_ranks

_SHORTEST_RUN: Final = 5
_ANY_SUIT: Final = -1
# These lists are shared to save allocations, and must not be changed.
_IGNORE_SUITS: Final = [_ANY_SUIT]
_NO_CARDS: Final[list[Card]] = []
_CARD_LISTS_AT_STEP: Final = [[[card] for card in suit] for suit in CARD_AT_STEP]
# Indexed by card. No card has the value 0, so the first entry is unused.
_SINGLES: Final = [PASS, *(Action(Kind.SINGLE, RANK_OF[card], (card,)) for card in FACES)]


def legal_plays(
    hand: Iterable[SupportsIndex], level: SupportsIndex, rules: Rules, to_beat: Action | None = None
) -> list[Action]:
    """One play of each class, with suits chosen to keep straight flushes whole, and the right card report.

    Plays come by kind, then by length, then weakest first. When following, the pass comes last.
    """
    return list_plays(HandIndex(sort_cards(hand, level), as_rank(level), rules), rules, to_beat)


def suit_choices(play: Action, hand: Iterable[SupportsIndex], level: SupportsIndex) -> Iterator[Action]:
    """Every play from `hand` that is in the same class as `play`, which the engine has listed or judged."""
    if play.kind in (Kind.PASS, Kind.STRAIGHT_FLUSH):
        yield play
        return
    wild = wild_card(level)

    def rank_unless_wild(card: Card) -> Rank | None:
        return None if card is wild else RANK_OF[card]

    held = sorted(as_cards(hand))
    # The engine lays a play out with the natural cards of each rank side by side.
    options = [
        sorted(set(combinations([card for card in held if rank_unless_wild(card) is rank], len(list(group)))))
        for rank, group in groupby(play.cards, rank_unless_wild)
    ]
    flushes: set[tuple[Card, ...]] = set()
    if play.kind is Kind.STRAIGHT and wild not in play.cards:
        flushes = {tuple(card_of(suit, RANK_OF[card]) for card in play.cards) for suit in Suit}
    for groups in product(*options):
        cards: tuple[Card, ...] = sum(groups, ())
        if cards not in flushes:
            yield Action(play.kind, play.rank, cards, play.report)


def list_plays(index: HandIndex, rules: Rules, to_beat: Action | None) -> list[Action]:
    lister = _Lister(index, rules)
    if to_beat is None:
        lister.add_leads()
    else:
        lister.add_follows(to_beat)
    return lister.plays


class _Lister:
    """Collects `plays`. A method that takes `above` adds only plays of a greater strength."""

    def __init__(self, index: HandIndex, rules: Rules) -> None:
        self.index = index
        self.rules = rules
        self.ranks = RANKS_BY_POWER[index.level]
        self.level: int = index.level
        self.manual_report = rules.manual_report
        self.lowest_step = lowest_step(rules)
        self.plays: list[Action] = []

    def add_leads(self) -> None:
        self._add_singles(0)
        self._add_sets(Kind.PAIR, 2, 0)
        self._add_sets(Kind.TRIPLE, 3, 0)
        self._add_full_houses(0)
        if self.index.size >= _SHORTEST_RUN:
            for kind in RUN_SHAPES:
                self._add_runs_of_any_length(kind)
        self._add_bombs()

    def add_follows(self, to_beat: Action) -> None:
        level, rules = self.index.level, self.rules
        is_bomb = bomb_tier(to_beat, rules) > 0
        if not is_bomb and len(to_beat.cards) <= self.index.size:
            self._add_same_kind(to_beat)
        if rules.straight_flush_is_bomb:
            if self.index.flush_suits:
                self._add_runs_of_any_length(Kind.STRAIGHT_FLUSH)
        elif to_beat.kind is Kind.STRAIGHT:
            self._add_runs(Kind.STRAIGHT_FLUSH, len(to_beat.cards), 0)
        self._add_bombs()
        if is_bomb:
            self.plays = [play for play in self.plays if beats(play, to_beat, level, rules)]
        self.plays.append(PASS)

    def _add_same_kind(self, to_beat: Action) -> None:
        kind, size, above = to_beat.kind, len(to_beat.cards), strength(to_beat, self.index.level)
        if kind is Kind.SINGLE:
            self._add_singles(above)
        elif kind is Kind.FULL_HOUSE:
            self._add_full_houses(above)
        elif kind in RUN_SHAPES:
            self._add_runs(kind, size // RUN_SHAPES[kind][0], above)
        else:
            self._add_sets(kind, size, above)

    def _add(self, kind: Kind, rank: Rank, cards: list[Card]) -> None:
        report = report_for(self.index.size - len(cards)) if self.manual_report else 0
        self.plays.append(Action(kind, rank, cards, report))

    def _with_wilds(self, naturals: list[Card], size: int, wilds: int) -> list[Card]:
        """`size` cards: the first of `naturals`, then `wilds` wild cards."""
        cards = [naturals[position] for position in range(size - wilds)]
        for _ in range(wilds):
            cards.append(self.index.wild)
        return cards

    def _wilds_in_set(self, rank: int, size: int) -> tuple[int, int]:
        """The fewest and the most wilds in a set of `size` cards that has at least one natural card."""
        fewest = max(0, size - len(self.index.by_rank[rank]))
        return fewest, 0 if rank > TOP_STEP else min(self.index.wilds, size - 1)

    def _add_singles(self, above: int) -> None:
        """Singles are the commonest plays, so their actions are built in advance."""
        index = self.index
        report = report_for(index.size - 1) if self.manual_report else 0
        for rank in self.ranks:
            value: int = rank
            if int_power(value, self.level) > above:
                naturals = index.by_rank[value]
                if naturals:
                    self.plays.append(_SINGLES[naturals[0]].with_report(report))
                if value == self.level and index.wilds:
                    self.plays.append(_SINGLES[index.wild].with_report(report))

    def _add_sets(self, kind: Kind, size: int, above: int) -> None:
        index = self.index
        if index.largest_set + index.wilds < size:
            return
        for rank in self.ranks:
            value: int = rank
            naturals = index.by_rank[value]
            if len(naturals) + index.wilds >= size and int_power(value, self.level) > above:
                fewest, most = self._wilds_in_set(value, size)
                for wilds in range(fewest, most + 1):
                    self._add(kind, rank, self._with_wilds(naturals, size, wilds))
                if value == self.level and size <= index.wilds:
                    self._add(kind, rank, [index.wild] * size)

    def _sets(self, size: int, above: int) -> list[tuple[Rank, int, list[Card]]]:
        """Each set with a natural card, and how many wilds it uses: weakest first, then fewest wilds first."""
        sets: list[tuple[Rank, int, list[Card]]] = []
        for rank in self.ranks:
            value: int = rank
            if int_power(value, self.level) > above:
                fewest, most = self._wilds_in_set(value, size)
                for wilds in range(fewest, most + 1):
                    sets.append((rank, wilds, self._with_wilds(self.index.by_rank[value], size, wilds)))
        return sets

    def _add_full_houses(self, above: int) -> None:
        index = self.index
        triples = self._sets(3, above) if index.largest_set + index.wilds >= 3 else []
        pairs = self._sets(2, 0) if triples else []
        for rank, wilds, triple in triples:
            for pair_rank, pair_wilds, pair in pairs:
                if pair_rank is not rank and wilds + pair_wilds <= index.wilds:
                    self._add(Kind.FULL_HOUSE, rank, triple + pair)
            if index.wilds - wilds == 2:
                self._add(Kind.FULL_HOUSE, rank, [*triple, index.wild, index.wild])

    def _add_bombs(self) -> None:
        index = self.index
        for size in range(SMALLEST_BOMB, index.largest_set + index.wilds + 1):
            self._add_sets(Kind.BOMB, size, 0)
        if index.copies[Card.SB] == 2 and index.copies[Card.HR] == 2:
            self._add(Kind.FOUR_JOKERS, Rank.SMALL_JOKER, list(FOUR_JOKERS))

    def _add_runs_of_any_length(self, kind: Kind) -> None:
        for length in range(RUN_SHAPES[kind][1], most_ranks(kind, self.rules) + 1):
            count_before = len(self.plays)
            self._add_runs(kind, length, 0)
            # No run of this length means no longer one, except for a straight whose shorter parts are all flushes.
            if len(self.plays) == count_before and kind is not Kind.STRAIGHT:
                return

    def _add_runs(self, kind: Kind, length: int, above: int) -> None:
        index, width = self.index, RUN_SHAPES[kind][0]
        if length * width > index.size:
            return
        suits = index.flush_suits if kind is Kind.STRAIGHT_FLUSH else _IGNORE_SUITS
        for start in range(max(above + 1, self.lowest_step), TOP_STEP - length + 2):
            for suit in suits:
                for spare in range(self._spare_wilds(suit, start, length, width) + 1):
                    groups = [self._held_at(suit, step) for step in range(start, start + length)]
                    self._fill_run(kind, RANK_AT_STEP[start], groups, width, 0, spare, [])

    def _spare_wilds(self, suit: int, start: int, length: int, width: int) -> int:
        """The wilds left once the run's missing cards are filled in. Negative if there are too few."""
        spare = self.index.wilds
        for step in range(start, start + length):
            spare -= max(0, width - len(self._held_at(suit, step)))
            if spare < 0:
                break
        return spare

    def _held_at(self, suit: int, step: int) -> list[Card]:
        if suit == _ANY_SUIT:
            return self.index.by_rank[step if step > 1 else TOP_STEP]
        one_card = _CARD_LISTS_AT_STEP[suit][step]
        return one_card if self.index.copies[one_card[0]] else _NO_CARDS

    def _fill_run(
        self,
        kind: Kind,
        rank: Rank,
        groups: list[list[Card]],
        width: int,
        first: int,
        spare: int,
        cards: list[Card],
    ) -> None:
        """Finish `cards` from `groups[first]` on, with exactly `spare` wilds replacing cards that the hand has."""
        for position in range(first, len(groups)):
            naturals = groups[position]
            missing = max(0, width - len(naturals))
            for replaced in range(1, min(spare, width - missing) + 1):
                branch = cards + self._with_wilds(naturals, width, missing + replaced)
                self._fill_run(kind, rank, groups, width, position + 1, spare - replaced, branch)
            for place in range(width):
                cards.append(naturals[place] if place < len(naturals) else self.index.wild)
        if spare == 0 and (kind is not Kind.STRAIGHT or self._break_up_flush(cards)):
            self._add(kind, rank, cards)

    def _break_up_flush(self, straight: list[Card]) -> bool:
        """Natural cards of one suit are no plain straight, so swap in another suit. False if none is held."""
        index, suit = self.index, suit_index(straight[0])
        if any(card is index.wild or suit_index(card) != suit for card in straight):
            return True
        swaps = [
            (index.cost_of_playing(other), position, other)
            for position, card in enumerate(straight)
            for other in index.by_rank[RANK_OF[card]]
            if other is not card
        ]
        if swaps:
            _, position, other = min(swaps)
            straight[position] = other
        return bool(swaps)
