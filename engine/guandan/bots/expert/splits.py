"""Splits a hand into plays. The heuristic's planner does that too, but is far too slow for training."""

from typing import Final, NamedTuple

from guandan.bots.expert.hands import (
    ACE_ROW,
    RANK_ROWS,
    WILD,
    WILD_ROW,
    Hand,
    count_at,
    counts_of,
    row_at_place,
    row_at_step,
    total_of,
)
from guandan.engine import Kind
from guandan.engine.runs import TOP_STEP

STRAIGHT: Final = Kind.STRAIGHT.value
FLUSH: Final = Kind.STRAIGHT_FLUSH.value
ANY_SUIT: Final = -1
SIZES: Final = 12
"""The length of a list that is indexed by the size of a set."""
_FOUR_JOKERS: Final = 0x22 << 4 * (ACE_ROW + 1)
# Worths are in the unit of the heuristic's weights. They only pick the split, and the network judges it.
_FULL_HOUSE_GAIN: Final = 5.5
_FOUR_JOKERS_GAIN: Final = 12.0
_LOW_PAIR_WORTH: Final = -1.5
# A run that lowers the worth by more than this is seldom made good by another.
_LARGEST_LOSS: Final = 9.0
_MOST_SPLITS: Final = 24


class Setting(NamedTuple):
    """What stays the same throughout a deal: the row of the level's rank, and the rules that bear on play."""

    level: int
    long_straights: bool
    long_consecutive_pairs: bool
    long_consecutive_triples: bool
    low_runs: bool
    straight_flush_is_bomb: bool


class Odds(NamedTuple):
    """What the unseen cards imply for one seat. Other seats are counted from it."""

    beaten: list[float]
    """By seat, size less one, and place: the chance that the seat has a higher set. The fourth size is any bomb."""
    worths: list[float]
    """By row and size, the worth of holding a set."""


class Run(NamedTuple):
    kind: int
    start: int
    length: int
    width: int
    suit: int


class Split(NamedTuple):
    worth: float
    loose: int
    """The counts of the cards that are in no run."""
    sets: int
    """Those counts once the wilds have joined the sets."""
    flush_cards: int
    runs: int
    """The number of runs of each kind, in four bits each from straights up."""
    highest_start: int
    last_run: int
    """Runs are added in the order of `runs_in`, so that no split is reached twice."""


def read_odds(unseen: int, card_counts: tuple[int, int, int, int], level: int) -> Odds:
    total = max(1, total_of(unseen))
    unseen = unseen % WILD + (count_at(unseen, WILD_ROW) << 4 * level)
    beaten, worths = [0.0] * (4 * 4 * RANK_ROWS), [0.0] * (RANK_ROWS * SIZES)
    for seat in range(1, 4):
        share = card_counts[seat] / total
        # By the number of unseen copies, the chance that the seat has fewer than `size` of them.
        has_fewer = [0.0] * 9
        for size in range(1, min(4, card_counts[seat]) + 1):
            chance, none_higher = 1.0, 1.0
            for copies in range(9):
                chance, has_fewer[copies] = chance * (1 - share) + has_fewer[copies] * share, chance
            for place in range(RANK_ROWS - 1, -1, -1):
                beaten[(seat * 4 + size - 1) * RANK_ROWS + place] = 1 - none_higher
                none_higher *= has_fewer[count_at(unseen, row_at_place(place, level))]
    below = 0
    for place in range(RANK_ROWS):
        row, percentile = row_at_place(place, level), below / total
        below += count_at(unseen, row)
        worths[row * SIZES + 1] = -7.8 + 6.1 * percentile + 5.7 * unbeaten_chance(beaten, 1, place)
        worths[row * SIZES + 2] = -6.7 + 5.8 * percentile + 5.1 * unbeaten_chance(beaten, 2, place)
        worths[row * SIZES + 3] = -5.5 + 1.3 * percentile + 4.9 * unbeaten_chance(beaten, 3, place)
        for size in range(4, SIZES):
            worths[row * SIZES + size] = 18.5 - (7.0 - 3.5 * percentile) / (1 << size - 4)
    return Odds(beaten, worths)


def unbeaten_chance(beaten: list[float], size: int, place: int) -> float:
    """The chance that neither opponent has a higher set."""
    return (1 - beaten[(3 + size) * RANK_ROWS + place]) * (1 - beaten[(11 + size) * RANK_ROWS + place])


def runs_in(hand: Hand, setting: Setting) -> list[Run]:
    """Every run that the hand can make, straight flushes first."""
    counts = counts_of(hand)
    wilds, runs = count_at(counts, WILD_ROW), []
    for source in range(7):
        suit, width = (source, 1) if source < 4 else (ANY_SUIT, source - 3)
        kind, fewest = FLUSH if source < 4 else STRAIGHT + width - 1, (5, 3, 2)[width - 1]
        may_be_long = (setting.long_straights, setting.long_consecutive_pairs, setting.long_consecutive_triples)
        longest = ACE_ROW + 1 if may_be_long[width - 1] else fewest
        for start in range(1 if setting.low_runs else 3, TOP_STEP - fewest + 2):
            missing = 0
            for step in range(start, min(start + longest, TOP_STEP + 1)):
                shift = 4 * row_at_step(step)
                missing += max(0, width - (counts >> shift & 15 if source >= 4 else hand.once >> shift + suit & 1))
                if missing > wilds:
                    break
                if step - start + 1 >= fewest:
                    runs.append(Run(kind, start, step - start + 1, width, suit))
    return runs


def best_split(hand: Hand, setting: Setting, worths: list[float]) -> Split:
    counts, runs = counts_of(hand), runs_in(hand, setting)
    worth, sets = _as_sets(counts, setting.level, worths)
    best = Split(worth, counts, sets, 0, 0, 0, 0)
    # Each entry also has the worth of its runs alone.
    queue, position = [(best, 0.0)], 0
    while position < len(queue):
        parent, runs_worth = queue[position]
        position += 1
        for index in range(parent.last_run, len(runs)):
            run = runs[index]
            loose, flush_cards = _take_run(run, hand, parent.loose, parent.flush_cards)
            if loose < 0:
                continue
            with_run = runs_worth + _run_worth(run, setting)
            worth, sets = _as_sets(loose, setting.level, worths)
            made, start = parent.runs + (1 << 4 * (run.kind - STRAIGHT)), max(parent.highest_start, run.start)
            split = Split(worth + with_run, loose, sets, flush_cards, made, start, index)
            if split.worth > best.worth:
                best = split
            if split.worth > parent.worth - _LARGEST_LOSS and len(queue) < _MOST_SPLITS:
                queue.append((split, with_run))
    return best


def has_four_jokers(counts: int) -> bool:
    return counts & _FOUR_JOKERS == _FOUR_JOKERS


def _take_run(run: Run, hand: Hand, loose: int, flush_cards: int) -> tuple[int, int]:
    """The loose cards and those in flushes once a run is made. The first is negative if the wilds run out."""
    for step in range(run.start, run.start + run.length):
        row = row_at_step(step)
        naturals = min(run.width, count_at(loose, row))
        if run.suit != ANY_SUIT:
            card = 1 << 4 * row + run.suit
            naturals = naturals if card & (hand.twice if flush_cards & card else hand.once) else 0
            flush_cards |= card * naturals
        loose -= (naturals << 4 * row) + (run.width - naturals) * WILD
        if loose < 0:
            break
    return loose, flush_cards


def _run_worth(run: Run, setting: Setting) -> float:
    if run.kind == FLUSH and setting.straight_flush_is_bomb:
        return 17.0
    return (-1.0, -2.2, -4.8)[run.width - 1] + 0.12 * run.start + (0.5 if run.kind == FLUSH else 0.0)


def _as_sets(loose: int, level: int, worths: list[float]) -> tuple[float, int]:
    """The worth and sizes of the sets that loose cards form, with each wild where it gains the most."""
    sets = loose % WILD
    for _ in range(count_at(loose, WILD_ROW)):
        best_row, best_gain = level, -100.0
        for row in range(ACE_ROW + 1):
            size = sets >> 4 * row & 15
            gain = worths[row * SIZES + size + 1] - worths[row * SIZES + size]
            if gain > best_gain and (size or row == level):
                best_row, best_gain = row, gain
        sets += 1 << 4 * best_row
    worth, low_pairs, triples = _FOUR_JOKERS_GAIN * has_four_jokers(sets), 0, 0
    for row in range(RANK_ROWS):
        size = sets >> 4 * row & 15
        set_worth = worths[row * SIZES + size]
        worth += set_worth
        low_pairs += (size == 2) & (set_worth < _LOW_PAIR_WORTH)
        triples += size == 3
    return worth + _FULL_HOUSE_GAIN * min(low_pairs, triples), sets
