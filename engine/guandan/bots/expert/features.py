"""The network's inputs: a row of numbers for what a seat knows, and one for each move that it could make."""

from collections.abc import MutableSequence
from typing import Final, NamedTuple, TypeAlias

from guandan.bots.expert.hands import (
    ACE_ROW,
    RANK_ROWS,
    WILD_ROW,
    Hand,
    count_at,
    counts_of,
    place_of,
    row_at_place,
    total_of,
)
from guandan.bots.expert.moves import BOMB, FULL_HOUSE, PASS, Move, bomb_tier
from guandan.bots.expert.splits import STRAIGHT, Odds, Setting, Split, has_four_jokers, unbeaten_chance
from guandan.engine.cards import HAND_SIZE

Row: TypeAlias = MutableSequence[float]

HAND_WIDTH: Final = 84
MOVE_WIDTH: Final = 44
CANDIDATE_WIDTH: Final = HAND_WIDTH + MOVE_WIDTH
SITUATION_WIDTH: Final = 288

# A seat's habits are a list with these four parts, each indexed by kind. Strengths are stored plus one.
_KINDS: Final = 12
_PASSED_ON, _PLAYED, _LEADS, _COUNT = range(0, 4 * _KINDS, _KINDS)
HABITS_WIDTH: Final = 4 * _KINDS
NOBODY: Final = -1


class Situation(NamedTuple):
    """What the seat to act knows. Seats are counted from it."""

    setting: Setting
    stakes: tuple[float, ...]
    hand: Hand
    unseen: int
    card_counts: tuple[int, int, int, int]
    habits: list[int]
    """Those of the four seats, one after another."""
    to_beat: Move
    winner: int
    first_out: int


def note_move(habits: MutableSequence[int], move: Move, to_beat: Move, follows_partner: bool) -> None:
    """Update a seat's habits after its move."""
    if move.size:
        habits[_PLAYED + move.kind] = move.strength + 1
        habits[_LEADS + move.kind] += to_beat.size == 0
        habits[_COUNT + move.kind] += 1
    elif not follows_partner:
        habits[_PASSED_ON + to_beat.kind] = to_beat.strength + 1


def write_situation(row: Row, situation: Situation, odds: Odds, split: Split) -> None:
    """`row` starts as zeros, as for the other `write` functions."""
    setting, habits = situation.setting, situation.habits
    write_candidate(row, situation, odds, split, situation.to_beat, situation.hand, split)
    at = CANDIDATE_WIDTH
    for place in range(RANK_ROWS):
        row[at + place] = count_at(situation.unseen, row_at_place(place, setting.level)) / 4
    row[at + WILD_ROW] = count_at(situation.unseen, WILD_ROW)
    at += 16
    for index in range(6):
        row[at + index] = 2 * situation.stakes[index]
    row[at + 6], row[at + 7] = setting.straight_flush_is_bomb, setting.long_straights
    row[at + 8 + situation.winner + 1] = 1
    row[at + 13 + situation.first_out + 1] = 1
    at += 18
    for seat in range(1, 4):
        cards, own = situation.card_counts[seat], seat * HABITS_WIDTH
        row[at + min(cards, 11)] = 1
        row[at + 12], row[at + 13] = cards / 14, 2 / (1 + (cards / 6) ** 2)
        row[at + 14] = odds.beaten[(seat * 4 + 3) * RANK_ROWS]
        row[at + 15] = habits[own + _COUNT + BOMB] + habits[own + _COUNT + BOMB - 1]
        row[at + 16] = habits[own + _PASSED_ON + BOMB] > 0
        at += 17
        for kind in range(PASS + 1, STRAIGHT + 1):
            row[at] = habits[own + _PASSED_ON + kind] > 0
            row[at + 1] = habits[own + _PASSED_ON + kind] / 10
            row[at + 2] = habits[own + _PLAYED + kind] / 10
            row[at + 3] = habits[own + _LEADS + kind] / 2
            row[at + 4] = habits[own + _COUNT + kind] / 2
            at += 5


def write_candidate(
    row: Row, situation: Situation, odds: Odds, before: Split, move: Move, rest: Hand, after: Split
) -> None:
    """A move, and the `rest` of the hand that it leaves. `before` and `after` are the best splits of the two hands."""
    write_hand(row, rest, after, situation.setting, odds)
    at, tier = HAND_WIDTH, bomb_tier(move, situation.setting)
    row[at + move.kind] = 1
    row[at] = max(-3.0, (after.worth - before.worth) / 6)
    at += _KINDS
    row[at] = count_at(counts_of(situation.hand) - counts_of(rest), WILD_ROW)
    if not move.size:
        return
    set_size = 3 if move.kind == FULL_HOUSE else move.size
    is_set = move.kind <= FULL_HOUSE
    row[at + 1], row[at + 2], row[at + 3], row[at + 4] = move.strength / 7, move.size / 5, tier > 0, tier / 8
    if is_set:
        for high in range(4):
            row[at + 5 + high] = move.strength >= ACE_ROW - 1 + high
        row[at + 9] = 2 * unbeaten_chance(odds.beaten, set_size, move.strength)
        for rank_row in range(RANK_ROWS):
            place = place_of(rank_row, situation.setting.level)
            if count_at(after.sets, rank_row) == set_size:
                if place > move.strength:
                    row[at + 10] = max(row[at + 10], 2 * unbeaten_chance(odds.beaten, set_size, place))
                    row[at + 11] += 0.5
                else:
                    row[at + 12] += 0.5
        row[at + 13] = situation.to_beat.size and not tier and (move.strength - situation.to_beat.strength) / 5
    at += 14
    for seat in range(1, 4):
        cards, own = situation.card_counts[seat], seat * HABITS_WIDTH
        if cards < move.size:
            chance = 0.0
        elif is_set or move.kind == BOMB:
            chance = odds.beaten[(seat * 4 + min(set_size, 4) - 1) * RANK_ROWS + move.strength]
        else:
            chance = cards / HAND_SIZE * (1 - move.strength / 14) / 2
        row[at], row[at + 1] = chance, 2 * chance / (1 + (cards / 6) ** 2)
        row[at + 2] = (cards == move.size) * (1 + chance - move.strength / 14)
        row[at + 3] = 0 < situation.habits[own + _PASSED_ON + move.kind] <= move.strength + 1
        row[at + 4] = situation.habits[own + _LEADS + move.kind] > 0
        row[at + 5] = situation.habits[own + _PLAYED + move.kind] / 10
        at += 6


def write_hand(row: Row, hand: Hand, split: Split, setting: Setting, odds: Odds) -> None:
    counts = counts_of(hand)
    sets = split.sets
    flushes = count_at(split.runs, 3)
    bombs = flushes * setting.straight_flush_is_bomb
    runs = total_of(split.runs) - bombs
    strongest_bomb = 1.5 * (bombs > 0)
    if has_four_jokers(sets):
        sets, bombs, strongest_bomb = sets % (1 << 4 * (ACE_ROW + 1)), bombs + 1, 3.0
    # The sets that may lose the lead, counted by size, and the chance that the worst one does.
    singles = pairs = triples = 0
    lost_leads, worst, controls, bomb_strength = 0.4 * runs, 0.4 * (runs > 0), 0.0, 1.5 * bombs
    at = 3 * RANK_ROWS
    for place in range(RANK_ROWS):
        size = count_at(sets, row_at_place(place, setting.level))
        if size >= 4:
            strength = min(size - 4 + place / RANK_ROWS, 3.0)
            bombs, bomb_strength, strongest_bomb = bombs + 1, bomb_strength + strength, max(strongest_bomb, strength)
        elif size:
            unbeaten = unbeaten_chance(odds.beaten, size, place)
            row[(size - 1) * RANK_ROWS + place] = 1
            row[at + size - 1] += (1 - unbeaten) / 2
            row[at + size + 2] = unbeaten
            singles, pairs, triples = singles + (size == 1), pairs + (size == 2), triples + (size == 3)
            lost_leads, worst, controls = lost_leads + 1 - unbeaten, max(worst, 1 - unbeaten), controls + unbeaten
    full_houses = min(pairs, triples)
    plays = singles + pairs + triples + runs - full_houses
    # The worst play goes last, when it no longer matters who beats it.
    lost_leads = max(0.0, lost_leads - worst - 0.7 * full_houses)
    shortfall = lost_leads - bombs
    row[at + 6 + min(plays, 5)] = 1
    row[at + 12 + min(bombs, 3)] = 1
    at += 16
    cards = total_of(counts)
    for value in (
        split.worth / 15,
        cards / 14,
        2 / (1 + (cards / 6) ** 2),
        2.0 * (cards == 0),
        2.0 * (plays + bombs == 1),
        plays / 4,
        full_houses / 1,
        controls / 2,
        lost_leads / 3,
        2 / (1 + 4 * lost_leads),
        2 / (1 + 2 * max(0.0, shortfall)),
        max(-2.0, min(2.0, (shortfall - controls) / 2)),
        bomb_strength / 2,
        strongest_bomb,
        count_at(counts, WILD_ROW) / 1,
        count_at(split.loose, WILD_ROW) / 1,
        count_at(split.runs, 0) / 1,
        count_at(split.runs, 1) / 1,
        count_at(split.runs, 2) / 1,
        flushes / 1,
        split.highest_start / 7,
        singles / 3,
        pairs / 3,
    ):
        row[at] = value
        at += 1
