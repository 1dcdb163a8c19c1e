"""Converts between the engine's views and actions and the numbers that `expert` works on."""

from collections.abc import Iterable
from functools import reduce

from guandan.bots.expert import features
from guandan.bots.expert.features import NOBODY, Situation
from guandan.bots.expert.hands import WILD, Hand, counts_of, place_of, row_at_place, with_card, without_card
from guandan.bots.expert.moves import Candidate, Move
from guandan.bots.expert.splits import Setting
from guandan.bots.expert.stakes import stakes_for
from guandan.engine import PASS, Action, Card, Kind, Rank, Rules, View, wild_card
from guandan.engine.cards import without
from guandan.engine.runs import RANK_AT_STEP, RUN_SHAPES, first_step


def situation_of(view: View) -> Situation:
    seats = [(view.seat + offset) % 4 for offset in range(4)]
    habits = [[0] * features.HABITS_WIDTH for _ in seats]
    to_beat, winner = move_of(PASS, view.level), None
    for past in view.history:
        move = move_of(past.action, view.level)
        features.note_move(habits[past.seat], move, to_beat, winner == (past.seat + 2) % 4)
        if move.size or past.next_seat is None:
            to_beat, winner = move, past.seat if move.size else None
    own, following, partner, previous = (view.card_counts[seat] for seat in seats)
    return Situation(
        setting=setting_of(view.rules, view.level),
        stakes=stakes_for(view),
        hand=hand_of(view.hand, view.level),
        unseen=counts_of(hand_of(view.unseen, view.level)),
        card_counts=(own, following, partner, previous),
        habits=[habit for seat in seats for habit in habits[seat]],
        to_beat=move_of(view.to_beat or PASS, view.level),
        winner=NOBODY if view.winning_seat is None else seats.index(view.winning_seat),
        first_out=seats.index(view.order[0]) if view.order else NOBODY,
    )


def setting_of(rules: Rules, level: Rank) -> Setting:
    return Setting(level - 2, *(getattr(rules, switch) for switch in Setting._fields[1:]))


def hand_of(cards: Iterable[Card], level: Rank) -> Hand:
    wild = wild_card(level)
    return reduce(with_card, (_bit_of(card, wild) for card in cards), Hand(0, 0))


def move_of(action: Action, level: Rank) -> Move:
    if action.rank is None:
        return Move(action.kind.value, 0, 0)
    strength = first_step(action.rank) if action.kind in RUN_SHAPES else place_of(action.rank - 2, level - 2)
    return Move(action.kind.value, int(strength), len(action.cards))


def candidate_of(action: Action, view: View) -> Candidate:
    return Candidate(move_of(action, view.level), hand_of(without(view.hand, action.cards), view.level))


def action_of(candidate: Candidate, view: View) -> Action:
    (kind, strength, size), rest = candidate
    if not size:
        return PASS
    played, wild = [], wild_card(view.level)
    for card in view.hand:
        if rest.once & _bit_of(card, wild):
            rest = without_card(rest, _bit_of(card, wild))
        else:
            played.append(card)
    rank = RANK_AT_STEP[strength] if kind in RUN_SHAPES else Rank(row_at_place(strength, view.level - 2) + 2)
    return view.judge(Action(Kind(kind), rank, played))


def _bit_of(card: Card, wild: Card) -> int:
    return WILD if card is wild else 1 << 4 * (card.rank - 2) + (card.suit or 0)
