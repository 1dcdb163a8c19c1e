"""Writes views and actions as rows of small counts, one byte each. docs/training.md describes the fields.

This module is compiled, so it knows no numpy: `encoders` wraps its bytes in arrays.
"""

from functools import cache
from typing import Final

from guandan.engine.actions import Action, Kind
from guandan.engine.cards import FACES, HAND_SIZE, LEVELS, Card, Rank, wild_card
from guandan.engine.combinations import SMALLEST_BOMB, strength
from guandan.engine.deal import Phase
from guandan.engine.events import Played
from guandan.engine.rules import SWITCHES, Rules
from guandan.engine.view import View

_CARDS: Final = len(FACES)
_SEATS: Final = 4
_PLACES: Final = 3
# A seat holds from 0 to 28 cards: one more than it was dealt, between receiving a tribute and returning a card.
_HAND_SIZES: Final = HAND_SIZE + 2
_MOST_FAILURES: Final = 3
_LAST_MOVES_SHOWN: Final = 4
# Groups are ranks in order of power: 2 to A, the level's natural cards, the two jokers, and last the wilds.
_GROUPS: Final = 17
_LEVEL_GROUP: Final = 13
_WILD_GROUP: Final = 16
# Runs start from step 1, and the big joker has power 17.
_STRENGTHS: Final = 17


class Layout:
    """Gives each field the next columns of a row."""

    def __init__(self) -> None:
        self.fields: Final[dict[str, slice]] = {}
        self.size = 0

    def add(self, name: str, width: int) -> int:
        """Returns the field's first column."""
        start = self.size
        self.size += width
        self.fields[name] = slice(start, self.size)
        return start

    def add_move(self) -> None:
        """The fields that describe a move alone. They come first in a row, so that one function writes them."""
        for name, columns in _MOVE.fields.items():
            self.add(name, columns.stop - columns.start)


_MOVE: Final = Layout()
_MOVE_CARDS: Final = _MOVE.add("cards", _CARDS)
_MOVE_GROUPS: Final = _MOVE.add("groups", _GROUPS)
_MOVE_KIND: Final = _MOVE.add("kind", len(Kind))
_MOVE_STRENGTH: Final = _MOVE.add("strength", _STRENGTHS)
_MOVE_LENGTH: Final = _MOVE.add("length", 1)

ACTION: Final = Layout()
ACTION.add_move()
_SETS_KEPT: Final = ACTION.add("sets_kept", _GROUPS * SMALLEST_BOMB)
_GOES_OUT: Final = ACTION.add("goes_out", 1)

HISTORY: Final = Layout()
HISTORY.add_move()
_MOVER: Final = HISTORY.add("seat", _SEATS)

OBSERVATION: Final = Layout()
_HAND: Final = OBSERVATION.add("hand", _CARDS)
_HAND_SETS: Final = OBSERVATION.add("hand_sets", _GROUPS * SMALLEST_BOMB)
_UNSEEN: Final = OBSERVATION.add("unseen", _CARDS)
_UNSEEN_GROUPS: Final = OBSERVATION.add("unseen_groups", _GROUPS)
_PLAYED: Final = OBSERVATION.add("played", _SEATS * _CARDS)
_CARD_COUNTS: Final = OBSERVATION.add("card_counts", _SEATS * _HAND_SIZES)
_TO_BEAT: Final = OBSERVATION.add("to_beat", _MOVE.size)
_WINNING_SEAT: Final = OBSERVATION.add("winning_seat", _SEATS)
_LAST_MOVES: Final = OBSERVATION.add("last_moves", _LAST_MOVES_SHOWN * HISTORY.size)
_BARRED: Final = OBSERVATION.add("barred", _SEATS)
_ORDER: Final = OBSERVATION.add("order", _PLACES * _SEATS)
_PHASE: Final = OBSERVATION.add("phase", len(Phase))
_PREVIOUS_ORDER: Final = OBSERVATION.add("previous_order", _PLACES * _SEATS)
_GAVE: Final = OBSERVATION.add("gave", _SEATS * _CARDS)
_RECEIVED: Final = OBSERVATION.add("received", _SEATS * _CARDS)
_ANTI_TRIBUTE: Final = OBSERVATION.add("anti_tribute", _SEATS)
_LEVEL: Final = OBSERVATION.add("level", len(LEVELS))
_LEVEL_TEAM: Final = OBSERVATION.add("level_team", 2)
_TEAM_LEVELS: Final = OBSERVATION.add("team_levels", 2 * len(LEVELS))
_FAILURES: Final = OBSERVATION.add("failures", 2)
_SWITCHES: Final = OBSERVATION.add("switches", len(SWITCHES))


def _group_of(card: Card, level: Rank) -> int:
    if card is wild_card(level):
        return _WILD_GROUP
    if card.rank is level:
        return _LEVEL_GROUP
    return card.rank - 2 if card.rank <= Rank.ACE else card.rank - 1


# By level, then by card. No card has the value 0, so the first entry is unused.
_GROUP_OF: Final = {level: [0, *(_group_of(card, level) for card in FACES)] for level in LEVELS}
# By seat, the last result of `_with_played_cards`, after the blank observation and the history that it came from.
_last_counted: Final[list[tuple[bytes, tuple[Played, ...], bytes]]] = [(b"", (), b"")] * _SEATS


def observation_bytes(view: View) -> bytearray:
    groups = _GROUP_OF[view.level]
    row = _with_played_cards(view, groups)
    for card in view.hand:
        face: int = card
        _add(row, _HAND + face - 1, 1)
        _add(row, _UNSEEN + face - 1, -1)
        _add(row, _UNSEEN_GROUPS + groups[face], -1)
    _write_sets(row, _HAND_SETS, _group_sizes(view.hand, groups))
    for age in range(min(_LAST_MOVES_SHOWN, len(view.history))):
        _write_played(row, _LAST_MOVES + age * HISTORY.size, view.history[-1 - age], view, groups)
    _write_table(row, view, groups)
    _write_tribute(row, view)
    _write_teams(row, view)
    return row


def actions_bytes(view: View, actions: list[Action]) -> bytearray:
    """One row after another. The hand must hold each action's cards."""
    groups = _GROUP_OF[view.level]
    held = _group_sizes(view.hand, groups)
    # Each row starts with the whole hand's sets, and only the groups that its action takes from are changed.
    blank = bytearray(ACTION.size)
    _write_sets(blank, _SETS_KEPT, held)
    rows = blank * len(actions)
    start = 0
    for action in actions:
        _write_move(rows, start, action, view.level, groups)
        for card in action.cards:
            face: int = card
            group = groups[face]
            kept = held[group] - rows[start + _MOVE_GROUPS + group]
            rows[start + _SETS_KEPT + _set_column(group, held[group])] = 0
            if kept:
                rows[start + _SETS_KEPT + _set_column(group, kept)] = 1
        if view.phase is Phase.PLAY and action.cards and len(action.cards) == len(view.hand):
            rows[start + _GOES_OUT] = 1
        start += ACTION.size
    return rows


def history_bytes(view: View) -> bytearray:
    rows = bytearray(HISTORY.size * len(view.history))
    for number, played in enumerate(view.history):
        _write_played(rows, number * HISTORY.size, played, view, _GROUP_OF[view.level])
    return rows


@cache
def _blank_observation(rules: Rules, level: Rank) -> bytes:
    """The switches and the level, with both decks unseen."""
    row = bytearray(OBSERVATION.size)
    for column, switch in enumerate(SWITCHES):
        row[_SWITCHES + column] = int(getattr(rules, switch))
    row[_LEVEL + level - 2] = 1
    for card in FACES:
        row[_UNSEEN + card - 1] = 2
        _add(row, _UNSEEN_GROUPS + _group_of(card, level), 2)
    return bytes(row)


def _with_played_cards(view: View, groups: list[int]) -> bytearray:
    """A blank observation with the history's cards counted. Usually only the moves since the last call are new."""
    blank = _blank_observation(view.rules, view.level)
    last_blank, counted, last_row = _last_counted[view.seat]
    if last_blank is not blank or view.history[: len(counted)] != counted:
        counted, last_row = (), blank
    row = bytearray(last_row)
    for played in view.history[len(counted) :]:
        start = _PLAYED + _relative(played.seat, view) * _CARDS
        for card in played.action.cards:
            face: int = card
            _add(row, start + face - 1, 1)
            _add(row, _UNSEEN + face - 1, -1)
            _add(row, _UNSEEN_GROUPS + groups[face], -1)
    _last_counted[view.seat] = blank, view.history, bytes(row)
    return row


def _add(row: bytearray, column: int, amount: int) -> None:
    # mypyc compiles this to machine arithmetic, but not `+=`.
    row[column] = row[column] + amount


def _relative(seat: int, view: View) -> int:
    """0 for the viewer, 1 for the next seat, 2 for the partner and 3 for the seat before."""
    return (seat + _SEATS - view.seat) % _SEATS


def _group_sizes(hand: tuple[Card, ...], groups: list[int]) -> list[int]:
    sizes = [0] * _GROUPS
    for card in hand:
        face: int = card
        sizes[groups[face]] += 1
    return sizes


def _set_column(group: int, size: int) -> int:
    return group * SMALLEST_BOMB + min(size, SMALLEST_BOMB) - 1


def _write_sets(row: bytearray, start: int, sizes: list[int]) -> None:
    for group, size in enumerate(sizes):
        if size:
            row[start + _set_column(group, size)] = 1


def _write_move(row: bytearray, start: int, action: Action, level: Rank, groups: list[int]) -> None:
    kind: int = action.kind
    row[start + _MOVE_KIND + kind - 1] = 1
    if action.is_pass:
        return
    row[start + _MOVE_STRENGTH + strength(action, level) - 1] = 1
    row[start + _MOVE_LENGTH] = len(action.cards)
    for card in action.cards:
        face: int = card
        _add(row, start + _MOVE_CARDS + face - 1, 1)
        _add(row, start + _MOVE_GROUPS + groups[face], 1)


def _write_played(row: bytearray, start: int, played: Played, view: View, groups: list[int]) -> None:
    _write_move(row, start, played.action, view.level, groups)
    row[start + _MOVER + _relative(played.seat, view)] = 1


def _write_table(row: bytearray, view: View, groups: list[int]) -> None:
    phase: int = view.phase
    row[_PHASE + phase - 1] = 1
    for seat, count in enumerate(view.card_counts):
        row[_CARD_COUNTS + _relative(seat, view) * _HAND_SIZES + count] = 1
    if view.to_beat is not None and view.winning_seat is not None:
        _write_move(row, _TO_BEAT, view.to_beat, view.level, groups)
        row[_WINNING_SEAT + _relative(view.winning_seat, view)] = 1
    for seat in view.barred:
        row[_BARRED + _relative(seat, view)] = 1
    for place, seat in enumerate(view.order):
        row[_ORDER + place * _SEATS + _relative(seat, view)] = 1


def _write_tribute(row: bytearray, view: View) -> None:
    for place, seat in enumerate(view.previous_order):
        row[_PREVIOUS_ORDER + place * _SEATS + _relative(seat, view)] = 1
    for giver, receiver, card in view.tributes + view.returns:
        face: int = card
        row[_GAVE + _relative(giver, view) * _CARDS + face - 1] = 1
        row[_RECEIVED + _relative(receiver, view) * _CARDS + face - 1] = 1
    for seat in view.anti_tribute:
        row[_ANTI_TRIBUTE + _relative(seat, view)] = 1


def _write_teams(row: bytearray, view: View) -> None:
    for team in range(2):
        side = team ^ view.team
        level: int = view.team_levels[1] if team else view.team_levels[0]
        row[_TEAM_LEVELS + side * len(LEVELS) + level - 2] = 1
        row[_FAILURES + side] = min(view.failures[1] if team else view.failures[0], _MOST_FAILURES)
        if view.level_team == team:
            row[_LEVEL_TEAM + side] = 1
