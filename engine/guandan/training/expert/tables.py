"""Plays many deals side by side in code that numba compiles. Tests hold it to the engine's rules."""

import inspect
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np
from numba import njit
from numba.extending import register_jitable

from guandan.bots.expert import features, hands, moves, splits
from guandan.bots.expert.features import (
    CANDIDATE_WIDTH,
    HABITS_WIDTH,
    HAND_WIDTH,
    NOBODY,
    SITUATION_WIDTH,
    Situation,
    note_move,
    write_candidate,
    write_hand,
    write_situation,
)
from guandan.bots.expert.hands import ACE_ROW, WILD, Hand, counts_of, total_of, with_card
from guandan.bots.expert.moves import PASS, Move, list_candidates
from guandan.bots.expert.network import Array
from guandan.bots.expert.splits import Setting, best_split, read_odds
from guandan.bots.expert.stakes import board_stakes, level_stakes
from guandan.engine import Rules, Suit
from guandan.engine.cards import DECK

for _module in (hands, splits, moves, features):
    for _, _function in inspect.getmembers(_module, inspect.isfunction):
        if _function.__module__ == _module.__name__:
            register_jitable(_function)

_PRESETS: Final = (Rules.competition(), Rules.house())
_PRESET_SWITCHES: Final = np.array([[getattr(rules, name) for name in Setting._fields[1:]] for rules in _PRESETS])
_PRESET_STAKES: Final = np.array([(board_stakes(rules), level_stakes(rules)) for rules in _PRESETS])
_HOUSE_SHARE: Final = 0.35
_CHANGED_SWITCH_SHARE: Final = 0.03
_RANDOM_STAKES_SHARE: Final = 0.3
# Of the other deals. A review asks for estimates in levels.
_LEVEL_STAKES_SHARE: Final = 0.25
_DECK: Final = np.array([1 << 4 * (card.rank - 2) + (card.suit or 0) for card in DECK])
_HEARTS: Final = Suit.HEARTS.value
# More than any hand has.
_MOST_CANDIDATES: Final = 600

Table: TypeAlias = Any
"""One record of the type `TABLE`."""
TABLE: Final = np.dtype(
    [
        ("level", int),
        ("switches", int, 5),
        ("stakes", float, (2, 6)),
        ("hands", int, (4, 2)),
        ("habits", int, (4, HABITS_WIDTH)),
        ("to_beat", int, 3),
        ("seat", int),
        ("winner", int),
        ("first_out", int),
        # Each hand as its own seat last saw it, for the critic.
        ("hand_features", np.float32, (4, HAND_WIDTH)),
    ]
)


class Choices(NamedTuple):
    """The decision that is due at each table."""

    situations: Array
    all_hands: Array
    """A situation followed by the three other hands."""
    starts: Array
    """Where each table's candidates begin, and last their total."""
    candidates: Array
    outcomes: Array
    """Each candidate's move, and the hand that it leaves."""


@njit(nogil=True)
def list_choices(tables: Array) -> Choices:
    situations = np.zeros((len(tables), SITUATION_WIDTH), np.float32)
    all_hands = np.empty((len(tables), SITUATION_WIDTH + 3 * HAND_WIDTH), np.float32)
    starts = np.zeros(len(tables) + 1, np.int64)
    candidates = np.empty((len(tables) * _MOST_CANDIDATES, CANDIDATE_WIDTH), np.float32)
    outcomes = np.empty((len(tables) * _MOST_CANDIDATES, 5), np.int64)
    row = 0
    for index, table in enumerate(tables):
        situation = _situation(table, table["seat"])
        hand, setting = situation.hand, situation.setting
        odds = read_odds(situation.unseen, situation.card_counts, setting.level)
        split = best_split(hand, setting, odds.worths)
        write_situation(situations[index], situation, odds, split)
        for move, rest in list_candidates(hand, situation.to_beat, setting, split.flush_cards):
            after = best_split(rest, setting, odds.worths) if move.size else split
            candidates[row] = 0
            write_candidate(candidates[row], situation, odds, split, move, rest, after)
            outcomes[row] = (move.kind, move.strength, move.size, rest.once, rest.twice)
            row += 1
        starts[index + 1] = row
        for column in range(SITUATION_WIDTH):
            all_hands[index, column] = situations[index, column]
        for other in range(3):
            seen = table["hand_features"][(table["seat"] + other + 1) % 4]
            for column in range(HAND_WIDTH):
                all_hands[index, SITUATION_WIDTH + other * HAND_WIDTH + column] = seen[column]
    return Choices(situations, all_hands, starts, candidates[:row].copy(), outcomes[:row].copy())


@njit(nogil=True)
def play(tables: Array, choices: Choices, chosen: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Makes the chosen moves and any forced passes, and deals again where a deal is over.

    For each table, returns the stake that the mover's team won, and the sign of the next decision's value to it:
    1 or -1, or 0 if the deal is over.
    """
    stakes, signs = np.zeros(len(tables), np.float32), np.zeros(len(tables), np.float32)
    for index, table in enumerate(tables):
        seat = table["seat"]
        kind, strength, size, once, twice = choices.outcomes[chosen[index]]
        for column in range(HAND_WIDTH):
            table["hand_features"][seat, column] = choices.candidates[chosen[index], column]
        table["hands"][seat, 0], table["hands"][seat, 1] = once, twice
        if not once and table["first_out"] == NOBODY:
            table["first_out"] = seat
        if not once and not _hand(table, seat + 2).once:
            opponents_in = (_hand(table, seat + 1).once > 0) + (_hand(table, seat + 3).once > 0)
            stakes[index] = table["stakes"][seat % 2, 2 - opponents_in if table["first_out"] % 2 == seat % 2 else 3]
            deal(table, random)
            continue
        _move(table, Move(kind, strength, size))
        while _must_pass(table):
            _move(table, Move(PASS, 0, 0))
        signs[index] = 1 if table["seat"] % 2 == seat % 2 else -1
    return stakes, signs


@njit(nogil=True)
def deal(table: Table, random: np.random.Generator) -> None:
    """A new deal, with a random level, rules and stakes."""
    preset = int(random.random() < _HOUSE_SHARE)
    table["level"], table["seat"] = int(random.random() * (ACE_ROW + 1)), 0
    table["winner"] = table["first_out"] = NOBODY
    table["habits"][:], table["hand_features"][:] = 0, 0
    _set_to_beat(table, Move(PASS, 0, 0))
    for switch in range(5):
        table["switches"][switch] = _PRESET_SWITCHES[preset, switch] != (random.random() < _CHANGED_SWITCH_SHARE)
    # As late in a match, a better result is never worth less, but is often worth no more.
    gaps = [1e-3 - np.log(1 - random.random()) * (random.random() < 0.75) for _ in range(5)]
    is_random = random.random() < _RANDOM_STAKES_SHARE
    usual = _PRESET_STAKES[preset, int(random.random() < _LEVEL_STAKES_SHARE)]
    for result in range(6):
        stake = 1 - 2 * sum(gaps[:result]) / sum(gaps) if is_random else usual[result]
        table["stakes"][0, result], table["stakes"][1, 5 - result] = stake, -stake
    deck = _DECK.copy()
    table["hands"][:] = 0
    for left in range(len(deck), 0, -1):
        drawn = int(random.random() * left)
        card, deck[drawn] = deck[drawn], deck[left - 1]
        hand = with_card(_hand(table, left), WILD if card == 1 << 4 * table["level"] + _HEARTS else card)
        table["hands"][left % 4, 0], table["hands"][left % 4, 1] = hand
    for seat in range(4):
        situation = _situation(table, seat)
        odds = read_odds(situation.unseen, situation.card_counts, table["level"])
        split = best_split(situation.hand, situation.setting, odds.worths)
        write_hand(table["hand_features"][seat], situation.hand, split, situation.setting, odds)


@register_jitable
def _move(table: Table, move: Move) -> None:
    seat = table["seat"]
    note_move(table["habits"][seat], move, _to_beat(table), table["winner"] == (seat + 2) % 4)
    if move.size:
        table["winner"] = seat
        _set_to_beat(table, move)
    seat = (seat + 1) % 4
    while seat != table["winner"] and not _hand(table, seat).once:
        seat = (seat + 1) % 4
    if seat == table["winner"]:
        # The deal is over before both seats of a team are out, so a winner that is out has a partner to lead.
        seat, table["winner"] = seat if _hand(table, seat).once else (seat + 2) % 4, NOBODY
        _set_to_beat(table, Move(PASS, 0, 0))
    table["seat"] = seat


@register_jitable
def _must_pass(table: Table) -> bool:
    to_beat = _to_beat(table)
    return to_beat.size > 0 and len(list_candidates(_hand(table, table["seat"]), to_beat, _setting(table), 0)) == 1


@register_jitable
def _situation(table: Table, seat: int) -> Situation:
    own, following, partner, previous = [counts_of(_hand(table, seat + offset)) for offset in range(4)]
    stakes, habits = table["stakes"][seat % 2], table["habits"]
    return Situation(
        _setting(table),
        (stakes[0], stakes[1], stakes[2], stakes[3], stakes[4], stakes[5]),
        _hand(table, seat),
        following + partner + previous,
        (total_of(own), total_of(following), total_of(partner), total_of(previous)),
        [habits[(seat + index // HABITS_WIDTH) % 4, index % HABITS_WIDTH] for index in range(4 * HABITS_WIDTH)],
        _to_beat(table),
        NOBODY if table["winner"] == NOBODY else (table["winner"] - seat) % 4,
        NOBODY if table["first_out"] == NOBODY else (table["first_out"] - seat) % 4,
    )


@register_jitable
def _setting(table: Table) -> Setting:
    on = table["switches"]
    return Setting(table["level"], on[0] > 0, on[1] > 0, on[2] > 0, on[3] > 0, on[4] > 0)


@register_jitable
def _hand(table: Table, seat: int) -> Hand:
    return Hand(table["hands"][seat % 4, 0], table["hands"][seat % 4, 1])


@register_jitable
def _to_beat(table: Table) -> Move:
    return Move(table["to_beat"][0], table["to_beat"][1], table["to_beat"][2])


@register_jitable
def _set_to_beat(table: Table, move: Move) -> None:
    table["to_beat"][0], table["to_beat"][1], table["to_beat"][2] = move
