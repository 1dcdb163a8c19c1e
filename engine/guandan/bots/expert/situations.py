"""Reads a seat's view into the arrays that `features` takes."""

from collections.abc import Iterable

import numpy as np

from guandan.bots.expert.features import KINDS, ROWS, SWITCHES, WILD_ROW, Array, Record, Setting, Situation
from guandan.bots.expert.stakes import stakes_for
from guandan.engine import Action, Card, Rank, View, wild_card
from guandan.engine.combinations import strength


def situation_of(view: View) -> Situation:
    setting = Setting(view.level - 2, np.array([getattr(view.rules, name) for name in SWITCHES]))
    hand, unseen = cards_array(view.hand, view.level), cards_array(view.unseen, view.level).sum(-1)
    return Situation(setting, _record_of(view), np.array(stakes_for(view)), hand, unseen)


def cards_array(cards: Iterable[Card], level: Rank) -> Array:
    copies, wild = np.zeros((ROWS, 4), int), wild_card(level)
    for card in cards:
        copies[(WILD_ROW, 0) if card is wild else (card.rank - 2, card.suit or 0)] += 1
    return copies


def move_of(action: Action, level: Rank) -> tuple[int, int, int]:
    return int(action.kind), strength(action, level), len(action.cards)


def _record_of(view: View) -> Record:
    seats, level = np.arange(4), view.level
    last_play = np.zeros((4, 3), int)
    last_strength, leads, passed_on = np.zeros((3, 4, KINDS), int)
    played: list[list[Card]] = [[] for _ in seats]
    winner = None
    for past in view.history:
        seat = past.seat
        if past.action.cards:
            kind, play_strength, _ = last_play[seat] = move_of(past.action, level)
            last_strength[seat, kind] = play_strength
            leads[seat, kind] += winner is None
            played[seat] += past.action.cards
            winner = seat
        elif winner is not None and (winner - seat) % 2:
            passed_on[seat, last_play[winner, 0]] = last_play[winner, 1]
        if past.next_seat is None:
            winner = None
    gave, received = np.zeros((2, 4, ROWS), bool)
    for giver, receiver, card in (*view.tributes, *view.returns):
        gave[giver] = received[receiver] = cards_array([card], level).any(-1)
    by_seat = Record(
        card_counts=np.array(view.card_counts),
        played=np.array([cards_array(cards, level).sum(-1) for cards in played]),
        last_play=last_play,
        last_strength=last_strength,
        leads=leads,
        passed_on=passed_on,
        gave=gave,
        received=received,
        is_winning=seats == view.winning_seat,
        went_out_first=np.isin(seats, view.order[:1]),
    )
    return Record(*(array[(seats + view.seat) % 4] for array in by_seat))
