"""Lists the plays in a hand, one for each class.

A class is a kind, a rank, the natural ranks with their counts, the number of wilds and the suit of a flush.
Counting every choice of suits instead, one hand can hold over 1.5 million plays.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final, SupportsIndex

from guandan.engine.actions import PASS, Action, Kind, report_for
from guandan.engine.cards import FACES, RANK_OF, RANKS_BY_POWER, Card, Rank, as_rank, int_power, sort_cards, suit_index
from guandan.engine.combinations import FOUR_JOKERS, SMALLEST_BOMB, beats, bomb_tier, strength
from guandan.engine.holding import CARD_AT_STEP, Holding
from guandan.engine.rules import Rules
from guandan.engine.runs import RANK_AT_STEP, RUN_SHAPES, TOP_STEP, lowest_step, most_ranks

_SHORTEST_RUN: Final = 5
_ANY_SUIT: Final = -1
_ALL_SUITS_AS_ONE: Final = [_ANY_SUIT]
# Shared, and never changed.
_NO_CARDS: Final[list[Card]] = []
# Indexed by card. No card has the value 0, so that entry only pads.
_SINGLES: Final = [PASS, *(Action(Kind.SINGLE, RANK_OF[card], (card,)) for card in FACES)]
_ALONE_AT_STEP: Final = [[[card] for card in suit] for suit in CARD_AT_STEP]


def legal_plays(
    hand: Iterable[SupportsIndex], level: SupportsIndex, rules: Rules, to_beat: Action | None = None
) -> list[Action]:
    """One play of each class, with suits chosen to spare straight flushes, and the right card report.

    Plays come by kind, then by length, then weakest first. When following, the pass comes last.
    """
    return plays_of(Holding(sort_cards(hand, level), as_rank(level), rules), rules, to_beat)


def plays_of(holding: Holding, rules: Rules, to_beat: Action | None) -> list[Action]:
    lister = _Lister(holding, rules)
    if to_beat is None:
        lister.add_leads()
    else:
        lister.add_answers(to_beat)
    return lister.plays


class _Lister:
    def __init__(self, holding: Holding, rules: Rules) -> None:
        self.holding = holding
        self.rules = rules
        self.ranks = RANKS_BY_POWER[holding.level]
        self.level: int = holding.level
        self.manual_report = rules.manual_report
        self.lowest_step = lowest_step(rules)
        self.plays: list[Action] = []

    def add_leads(self) -> None:
        self._add_singles(0)
        self._add_sets(Kind.PAIR, 2, 0)
        self._add_sets(Kind.TRIPLE, 3, 0)
        self._add_full_houses(0)
        if self.holding.size >= _SHORTEST_RUN:
            for kind in RUN_SHAPES:
                self._add_runs_of_any_length(kind)
        self._add_bombs()

    def add_answers(self, to_beat: Action) -> None:
        level, rules = self.holding.level, self.rules
        is_bomb = bomb_tier(to_beat, rules) > 0
        if not is_bomb and len(to_beat.cards) <= self.holding.size:
            self._add_same_kind(to_beat)
        if rules.straight_flush_is_bomb:
            if self.holding.flush_suits:
                self._add_runs_of_any_length(Kind.STRAIGHT_FLUSH)
        elif to_beat.kind is Kind.STRAIGHT:
            self._add_runs(Kind.STRAIGHT_FLUSH, len(to_beat.cards), 0)
        self._add_bombs()
        if is_bomb:
            self.plays = [play for play in self.plays if beats(play, to_beat, level, rules)]
        self.plays.append(PASS)

    def _add_same_kind(self, to_beat: Action) -> None:
        kind, size, floor = to_beat.kind, len(to_beat.cards), strength(to_beat, self.holding.level)
        if kind is Kind.SINGLE:
            self._add_singles(floor)
        elif kind is Kind.FULL_HOUSE:
            self._add_full_houses(floor)
        elif kind in RUN_SHAPES:
            self._add_runs(kind, size // RUN_SHAPES[kind][0], floor)
        else:
            self._add_sets(kind, size, floor)

    def _add(self, kind: Kind, rank: Rank, cards: list[Card]) -> None:
        report = report_for(self.holding.size - len(cards)) if self.manual_report else 0
        self.plays.append(Action(kind, rank, cards, report))

    def _pad(self, naturals: list[Card], size: int, wilds: int) -> list[Card]:
        """So many cards, the last of them wilds."""
        cards = [naturals[index] for index in range(size - wilds)]
        for _ in range(wilds):
            cards.append(self.holding.wild)
        return cards

    def _wilds_in_set(self, rank: int, size: int) -> tuple[int, int]:
        """The fewest and the most wilds in so many of a rank, with at least one natural card."""
        fewest = max(0, size - len(self.holding.by_rank[rank]))
        return fewest, 0 if rank > TOP_STEP else min(self.holding.wilds, size - 1)

    def _add_singles(self, floor: int) -> None:
        """`_add_sets` for the commonest plays, which are ready made."""
        holding = self.holding
        report = report_for(holding.size - 1) if self.manual_report else 0
        for rank in self.ranks:
            value: int = rank
            if int_power(value, self.level) > floor:
                naturals = holding.by_rank[value]
                if naturals:
                    self.plays.append(_SINGLES[naturals[0]].with_report(report))
                if value == self.level and holding.wilds:
                    self.plays.append(_SINGLES[holding.wild].with_report(report))

    def _add_sets(self, kind: Kind, size: int, floor: int) -> None:
        holding = self.holding
        if holding.longest + holding.wilds < size:
            return
        for rank in self.ranks:
            value: int = rank
            naturals = holding.by_rank[value]
            if len(naturals) + holding.wilds >= size and int_power(value, self.level) > floor:
                fewest, most = self._wilds_in_set(value, size)
                for wilds in range(fewest, most + 1):
                    self._add(kind, rank, self._pad(naturals, size, wilds))
                if value == self.level and size <= holding.wilds:
                    self._add(kind, rank, [holding.wild] * size)

    def _sets(self, size: int, floor: int) -> list[tuple[Rank, int, list[Card]]]:
        """Each set with a natural card, and how many wilds it uses: weakest first, then fewest wilds first."""
        sets: list[tuple[Rank, int, list[Card]]] = []
        for rank in self.ranks:
            value: int = rank
            if int_power(value, self.level) > floor:
                fewest, most = self._wilds_in_set(value, size)
                for wilds in range(fewest, most + 1):
                    sets.append((rank, wilds, self._pad(self.holding.by_rank[value], size, wilds)))
        return sets

    def _add_full_houses(self, floor: int) -> None:
        holding = self.holding
        triples = self._sets(3, floor) if holding.longest + holding.wilds >= 3 else []
        pairs = self._sets(2, 0) if triples else []
        for rank, wilds, triple in triples:
            for pair_rank, pair_wilds, pair in pairs:
                if pair_rank is not rank and wilds + pair_wilds <= holding.wilds:
                    self._add(Kind.FULL_HOUSE, rank, triple + pair)
            if holding.wilds - wilds == 2:
                self._add(Kind.FULL_HOUSE, rank, [*triple, holding.wild, holding.wild])

    def _add_bombs(self) -> None:
        holding = self.holding
        for size in range(SMALLEST_BOMB, holding.longest + holding.wilds + 1):
            self._add_sets(Kind.BOMB, size, 0)
        if holding.copies[Card.SB] == 2 and holding.copies[Card.HR] == 2:
            self._add(Kind.FOUR_JOKERS, Rank.SMALL_JOKER, list(FOUR_JOKERS))

    def _add_runs_of_any_length(self, kind: Kind) -> None:
        for length in range(RUN_SHAPES[kind][1], most_ranks(kind, self.rules) + 1):
            listed = len(self.plays)
            self._add_runs(kind, length, 0)
            # A longer run holds a shorter one, except a straight whose shorter parts are all flushes.
            if len(self.plays) == listed and kind is not Kind.STRAIGHT:
                return

    def _add_runs(self, kind: Kind, length: int, floor: int) -> None:
        holding, width = self.holding, RUN_SHAPES[kind][0]
        if length * width > holding.size:
            return
        suits = holding.flush_suits if kind is Kind.STRAIGHT_FLUSH else _ALL_SUITS_AS_ONE
        for start in range(max(floor + 1, self.lowest_step), TOP_STEP - length + 2):
            for suit in suits:
                for spare in range(self._spare_wilds(suit, start, length, width) + 1):
                    groups = [self._held_at(suit, step) for step in range(start, start + length)]
                    self._fill_run(kind, RANK_AT_STEP[start], groups, width, 0, spare, [])

    def _spare_wilds(self, suit: int, start: int, length: int, width: int) -> int:
        """Those left once the run's gaps are filled. Negative if it cannot be made."""
        spare = self.holding.wilds
        for step in range(start, start + length):
            spare -= max(0, width - len(self._held_at(suit, step)))
            if spare < 0:
                break
        return spare

    def _held_at(self, suit: int, step: int) -> list[Card]:
        if suit == _ANY_SUIT:
            return self.holding.by_rank[step if step > 1 else TOP_STEP]
        alone = _ALONE_AT_STEP[suit][step]
        return alone if self.holding.copies[alone[0]] else _NO_CARDS

    def _fill_run(
        self,
        kind: Kind,
        rank: Rank,
        groups: list[list[Card]],
        width: int,
        index: int,
        spare: int,
        cards: list[Card],
    ) -> None:
        """Finish `cards` from `groups[index]` on, with exactly `spare` wilds in place of cards that are held."""
        for position in range(index, len(groups)):
            naturals = groups[position]
            missing = max(0, width - len(naturals))
            for replaced in range(1, min(spare, width - missing) + 1):
                branch = cards + self._pad(naturals, width, missing + replaced)
                self._fill_run(kind, rank, groups, width, position + 1, spare - replaced, branch)
            for place in range(width):
                cards.append(naturals[place] if place < len(naturals) else self.holding.wild)
        if spare == 0 and (kind is not Kind.STRAIGHT or self._avoid_flush(cards)):
            self._add(kind, rank, cards)

    def _avoid_flush(self, straight: list[Card]) -> bool:
        """Natural cards of one suit are a flush only, so swap one for another suit. False if there is none."""
        holding, suit = self.holding, suit_index(straight[0])
        if any(card is holding.wild or suit_index(card) != suit for card in straight):
            return True
        swaps = [
            (holding.cost_of_spending(other), position, other)
            for position, card in enumerate(straight)
            for other in holding.by_rank[RANK_OF[card]]
            if other is not card
        ]
        if swaps:
            _, position, other = min(swaps)
            straight[position] = other
        return bool(swaps)
