"""The moves that `expert` chooses among.

These are the legal ones that use a wild only for a card that the hand lacks, and few pairs for each full house.
"""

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
    without_card,
)
from guandan.bots.expert.splits import ANY_SUIT, FLUSH, STRAIGHT, Run, Setting, has_four_jokers, runs_in
from guandan.engine import Kind

PASS: Final = Kind.PASS.value
FULL_HOUSE: Final = Kind.FULL_HOUSE.value
BOMB: Final = Kind.BOMB.value
FOUR_JOKERS: Final = Kind.FOUR_JOKERS.value


class Move(NamedTuple):
    kind: int
    strength: int
    """A set's place, or a run's first step."""
    size: int


class Candidate(NamedTuple):
    move: Move
    rest: Hand


def list_candidates(hand: Hand, to_beat: Move, setting: Setting, flush_cards: int) -> list[Candidate]:
    """On a lead, `to_beat` has size 0. `flush_cards` are spent only when their rank has no other card."""
    counts, found = counts_of(hand), [Candidate(Move(PASS, 0, 0), hand)]
    for place in range(RANK_ROWS):
        row = row_at_place(place, setting.level)
        if not count_at(counts, row) and row != setting.level:
            continue
        for size in range(1, count_at(counts, row) + (count_at(counts, WILD_ROW) if row <= ACE_ROW else 0) + 1):
            move = Move(PASS + size if size < 4 else BOMB, place, size)
            if _beats(move, to_beat, setting):
                found.append(Candidate(move, _without_set(hand, row, size, flush_cards)))
            if size == 3 and _beats(Move(FULL_HOUSE, place, 5), to_beat, setting):
                rest = _without_set(hand, row, 3, flush_cards)
                for pair in _pairs_for_full_house(counts_of(rest), row, setting.level):
                    found.append(Candidate(Move(FULL_HOUSE, place, 5), _without_set(rest, pair, 2, flush_cards)))
    if has_four_jokers(counts):
        rest = _without_set(_without_set(hand, ACE_ROW + 1, 2, 0), ACE_ROW + 2, 2, 0)
        found.append(Candidate(Move(FOUR_JOKERS, ACE_ROW + 1, 4), rest))
    for run in runs_in(hand, setting):
        move = Move(run.kind, run.start, run.length * run.width)
        if _beats(move, to_beat, setting):
            rest = _without_run(hand, run, flush_cards)
            if run.kind != STRAIGHT or not _is_natural_flush(hand, rest):
                found.append(Candidate(move, rest))
    return found if to_beat.size else found[1:]


def bomb_tier(move: Move, setting: Setting) -> int:
    """As the engine's."""
    if move.kind == FLUSH:
        return 11 if setting.straight_flush_is_bomb else 0
    return 2 * move.size if move.kind == BOMB else 21 if move.kind == FOUR_JOKERS else 0


def _beats(move: Move, to_beat: Move, setting: Setting) -> bool:
    tier, other_tier = bomb_tier(move, setting), bomb_tier(to_beat, setting)
    if not to_beat.size or tier != other_tier:
        return tier >= other_tier
    if move.size != to_beat.size:
        return tier > 0 and move.size > to_beat.size
    if move.kind != to_beat.kind:
        return move.kind == FLUSH and to_beat.kind == STRAIGHT
    return move.strength > to_beat.strength


def _pairs_for_full_house(counts: int, triple: int, level: int) -> list[int]:
    """The rows of the two lowest pairs, the lowest triple and, given a wild, the lowest single."""
    wilds = count_at(counts, WILD_ROW)
    wanted, rows = [0, min(1, wilds), 2, 1], []
    for place in range(RANK_ROWS):
        row = row_at_place(place, level)
        held = count_at(counts, row)
        if row != triple and held < 4 and wanted[held] and (held > 1 or row <= ACE_ROW):
            wanted[held] -= 1
            rows.append(row)
    if not rows and wilds == 2 and triple != level:
        rows.append(level)
    return rows


def _without_set(hand: Hand, row: int, size: int, flush_cards: int) -> Hand:
    for _ in range(size):
        held = hand.once & 15 << 4 * row
        spare = held & (hand.twice | ~flush_cards) or held or WILD
        hand = without_card(hand, spare & -spare)
    return hand


def _without_run(hand: Hand, run: Run, flush_cards: int) -> Hand:
    for step in range(run.start, run.start + run.length):
        if run.suit == ANY_SUIT:
            hand = _without_set(hand, row_at_step(step), run.width, flush_cards)
        else:
            hand = without_card(hand, hand.once & 1 << 4 * row_at_step(step) + run.suit or WILD)
    return hand


def _is_natural_flush(hand: Hand, rest: Hand) -> bool:
    """Whether the cards played have one suit and no wild, which the rules do not let pass for a plain straight."""
    played = (hand.once ^ rest.once) | (hand.twice ^ rest.twice)
    suits = 0
    for row in range(ACE_ROW + 1):
        suits |= count_at(played, row)
    return played < WILD and suits & suits - 1 == 0
