"""Splits a hand into the plays that are worth the most together.

The only hard choice is which runs to make, so that is all that is searched. The *loose* cards, which are those
in no run, form sets by rank. Each wild joins the set that gains most, and triples take the lowest pairs as full houses.
"""

from typing import Final

from guandan.bots.counting import ACE, BIG_JOKER, RANK_SLOTS, SMALL_JOKER, CardCounter
from guandan.bots.plays import NO_SUIT, PlannedPlay, four_jokers, full_house, run_of, set_of
from guandan.engine import Card, Kind, wild_card
from guandan.engine.cards import RANK_OF, RANKS_BY_POWER, card_of, suit_index
from guandan.engine.runs import RANK_AT_STEP, RUN_SHAPES, TOP_STEP, lowest_step, most_ranks

# At each depth of the search, the best `_BEAM_WIDTH` splits are extended by each of the best `_MOST_RUNS` runs.
_BEAM_WIDTH: Final = 5
_MOST_RUNS: Final = 40

_UNSUITED_RUNS: Final = (Kind.STRAIGHT, Kind.CONSECUTIVE_PAIRS, Kind.CONSECUTIVE_TRIPLES)

# Roughly how much more a full house is worth than its triple and pair apart. Used only to place a wild.
_FULL_HOUSE_GAIN: Final = 5.0


class Split:
    """Some runs, and the cards that they leave loose: natural ones counted by rank, and wilds."""

    __slots__ = ("loose", "runs", "sizes", "wilds", "worth")

    def __init__(self, runs: list[PlannedPlay], loose: list[int], wilds: int, sizes: list[int], worth: float) -> None:
        self.runs: Final = runs
        self.loose: Final = loose
        self.wilds: Final = wilds
        self.sizes: Final = sizes
        """By rank, the size of each set once the wilds have joined."""
        self.worth: Final = worth


class Planner:
    """Plans the hand in the counter's view."""

    def __init__(self, counter: CardCounter) -> None:
        hand = counter.view.hand
        self.counter: Final = counter
        self._level: Final = int(counter.view.level)
        wild = wild_card(counter.view.level)
        wilds = hand.count(wild)
        self._naturals: Final = [card for card in hand if card is not wild]
        loose = [0] * RANK_SLOTS
        for card in self._naturals:
            loose[RANK_OF[card]] += 1
        self.ranks: Final = [
            int(rank) for rank in RANKS_BY_POWER[counter.view.level] if loose[rank] or (wilds and rank == self._level)
        ]
        """The ranks held, weakest first."""
        self._sets: Final[list[list[PlannedPlay]]] = [[] for _ in range(RANK_SLOTS)]
        self._worths: Final[list[list[float]]] = [[0.0] for _ in range(RANK_SLOTS)]
        for rank in self.ranks:
            for size in range(1, loose[rank] + (wilds if rank <= ACE else 0) + 1):
                self._sets[rank].append(set_of(rank, size, counter))
                self._worths[rank].append(self._sets[rank][-1].worth)
        self._full_house_cache: Final[dict[int, PlannedPlay]] = {}
        self.without_runs: Final = self._make_split([], loose, wilds)

    def set_of(self, rank: int, size: int) -> PlannedPlay:
        return self._sets[rank][size - 1]

    def full_house(self, triple: int, pair: int) -> PlannedPlay:
        key = triple * RANK_SLOTS + pair
        if key not in self._full_house_cache:
            self._full_house_cache[key] = full_house(triple, pair, self.counter)
        return self._full_house_cache[key]

    def splits(self, wanted: Kind | None = None, size: int = 0) -> list[Split]:
        """Ways to split the hand, best first. Runs of the `wanted` kind and size are always among those tried."""
        root = self.without_runs
        layer = [split for run in self._possible_runs() if (split := self._with_run(root, run)) is not None]
        layer.sort(key=lambda split: (split.runs[0].kind is not wanted or split.runs[0].size != size, -split.worth))
        layer = layer[:_MOST_RUNS]
        runs = [split.runs[0] for split in layer]
        found = [root]
        while layer:
            found += layer
            layer = self._with_another_run(sorted(layer, key=lambda split: -split.worth)[:_BEAM_WIDTH], runs)
        found.sort(key=lambda split: -split.worth)
        return found

    def without_play(self, split: Split, play: PlannedPlay) -> Split:
        """What is left of a split once one of its runs, or a play of its loose cards, is gone."""
        if play in split.runs:
            runs = split.runs.copy()
            runs.remove(play)
            return Split(runs, split.loose, split.wilds, split.sizes, split.worth - play.worth)
        loose, wilds = split.loose.copy(), split.wilds
        for rank in play.ranks:
            if loose[rank]:
                loose[rank] -= 1
            else:
                wilds -= 1
        return self._make_split(split.runs, loose, wilds)

    def plays(self, split: Split) -> list[PlannedPlay]:
        """The whole split as plays, runs first."""
        plays, sizes = split.runs.copy(), split.sizes.copy()
        if sizes[SMALL_JOKER] + sizes[BIG_JOKER] == 4:
            plays.append(four_jokers(self.counter))
            sizes[SMALL_JOKER] = sizes[BIG_JOKER] = 0
        for house in self._full_houses(sizes):
            plays.append(house)
            sizes[house.ranks[0]] = sizes[house.ranks[-1]] = 0
        return plays + [self.set_of(rank, sizes[rank]) for rank in self.ranks if sizes[rank]]

    def has_spare_copy(self, split: Split, card: Card) -> bool:
        """Whether the hand has a natural copy of a card that the split's straight flushes do not need."""
        copies = self._naturals.count(card)
        for run in split.runs:
            if run.suit == suit_index(card) and RANK_OF[card] in run.ranks:
                copies -= 1
        return copies > 0

    def _possible_runs(self) -> list[PlannedPlay]:
        root, rules = self.without_runs, self.counter.view.rules
        by_step = [root.loose[rank] for rank in RANK_AT_STEP]
        sources: list[tuple[Kind, int, list[int]]] = [(kind, NO_SUIT, by_step) for kind in _UNSUITED_RUNS]
        faces = set(self._naturals)
        for suit in range(4):
            in_suit = [1 if card_of(suit, rank) in faces else 0 for rank in RANK_AT_STEP]
            sources.append((Kind.STRAIGHT_FLUSH, suit, in_suit))
        runs: list[PlannedPlay] = []
        for kind, suit, held in sources:
            width, fewest = RUN_SHAPES[kind]
            longest = most_ranks(kind, rules)
            for start in range(lowest_step(rules), TOP_STEP - fewest + 2):
                missing = 0
                for step in range(start, min(start + longest, TOP_STEP + 1)):
                    if held[step] < width:
                        missing += width - held[step]
                        if missing > root.wilds:
                            break
                    if step - start + 1 >= fewest:
                        runs.append(run_of(kind, start, step - start + 1, self.counter, suit))
        return runs

    def _with_another_run(self, parents: list[Split], runs: list[PlannedPlay]) -> list[Split]:
        children: dict[tuple[int, ...], Split | None] = {}
        for parent in parents:
            chosen = [runs.index(run) for run in parent.runs]
            for index, run in enumerate(runs):
                key = tuple(sorted([*chosen, index]))
                if key not in children:
                    children[key] = self._with_run(parent, run)
        return [child for child in children.values() if child is not None]

    def _with_run(self, split: Split, run: PlannedPlay) -> Split | None:
        loose, wilds = split.loose.copy(), split.wilds
        for rank in run.ranks:
            if loose[rank] and (run.suit == NO_SUIT or self.has_spare_copy(split, card_of(run.suit, rank))):
                loose[rank] -= 1
            elif wilds:
                wilds -= 1
            else:
                return None
        return self._make_split([*split.runs, run], loose, wilds)

    def _make_split(self, runs: list[PlannedPlay], loose: list[int], wilds: int) -> Split:
        sizes = loose
        for _ in range(wilds):
            sizes = self._with_wild(sizes)
        worth = self._worth_of_sets(sizes)
        for run in runs:
            worth += run.worth
        return Split(runs, loose, wilds, sizes, worth)

    def _with_wild(self, sizes: list[int]) -> list[int]:
        """The sets after one more wild has joined the one that gains the most."""
        # A new triple or pair makes a full house only if the hand has an unmatched pair or triple to go with it.
        spare_pairs = sizes.count(2) - sizes.count(3)
        best, best_gain = self._level, -1e9
        for rank in self.ranks:
            size = sizes[rank]
            if rank <= ACE and (size or rank == self._level):
                gain = self._worths[rank][size + 1] - self._worths[rank][size]
                gain += _FULL_HOUSE_GAIN * _full_houses_gained(size, spare_pairs)
                if gain > best_gain:
                    best, best_gain = rank, gain
        sizes = sizes.copy()
        sizes[best] += 1
        return sizes

    def _worth_of_sets(self, sizes: list[int]) -> float:
        worth = 0.0
        for rank in self.ranks:
            worth += self._worths[rank][sizes[rank]]
        if sizes[SMALL_JOKER] + sizes[BIG_JOKER] == 4:
            worth += four_jokers(self.counter).worth - self._worths[SMALL_JOKER][2] - self._worths[BIG_JOKER][2]
        for house in self._full_houses(sizes):
            worth += self._gain_from_combining(house)
        return worth

    def _full_houses(self, sizes: list[int]) -> list[PlannedPlay]:
        """The lowest triples with the lowest pairs, where they are worth more together than apart."""
        houses: list[PlannedPlay] = []
        if 3 in sizes:
            pairs = [rank for rank in self.ranks if sizes[rank] == 2]
            for triple in self.ranks:
                if sizes[triple] == 3 and len(houses) < len(pairs):
                    house = self.full_house(triple, pairs[len(houses)])
                    if self._gain_from_combining(house) > 0:
                        houses.append(house)
        return houses

    def _gain_from_combining(self, house: PlannedPlay) -> float:
        return house.worth - self._worths[house.ranks[0]][3] - self._worths[house.ranks[-1]][2]


def _full_houses_gained(size: int, spare_pairs: int) -> int:
    """How the number of full houses changes when a set of `size` grows by one."""
    if size == 1:
        return 1 if spare_pairs < 0 else 0
    if size == 2:
        return 1 if spare_pairs > 1 else 0 if spare_pairs == 1 else -1
    return -1 if size == 3 and spare_pairs >= 0 else 0
