"""Rates a view's moves with the trained network, and picks one."""

from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from guandan.bots.endgame import winning_action
from guandan.bots.expert import network
from guandan.bots.expert.features import Array, candidate_features, situation_features
from guandan.bots.expert.situations import cards_array, move_of, situation_of
from guandan.bots.heuristic import choose_card
from guandan.engine import PASS, Action, Kind, Phase, View, wild_card
from guandan.engine.cards import without


class _Ratings(NamedTuple):
    preferences: Array
    advantages: Array
    value: float


def best_action(view: View) -> Action:
    if view.phase is not Phase.PLAY:
        return choose_card(view)
    candidates = candidates_in(view)
    if len(candidates) == 1:
        return candidates[0]
    preferred = [candidates[index] for index in np.argsort(-_rate(view, candidates).preferences, kind="stable")]
    return winning_action(view, preferred) or preferred[0]


def candidates_in(view: View) -> list[Action]:
    """The legal plays that use a wild only for a card that the hand lacks, and any pass. Training knows no others."""
    wild = wild_card(view.level)
    fewest_wilds: dict[tuple[object, ...], Action] = {}
    for action in sorted(view.legal_actions, key=lambda action: action.cards.count(wild)):
        pair = action.cards[3].rank if action.kind is Kind.FULL_HOUSE else None
        suits = {card.suit for card in action.cards if card is not wild} if action.kind is Kind.STRAIGHT_FLUSH else ()
        fewest_wilds.setdefault((action.kind, action.rank, len(action.cards), pair, *suits), action)
    return list(fewest_wilds.values())


def value_and_loss(view: View, action: Action, best: Action) -> tuple[float, float]:
    """The stake that the seat's team can expect, and how much less `action` gains than `best`."""
    if view.phase is Phase.PLAY:
        ratings = _rate(view, [best, action])
        return ratings.value, float(ratings.advantages[0] - ratings.advantages[1])
    # Training has no choice of tribute or return, so a card is judged by the hand that it leaves, as if on lead.
    value, value_of_action = (
        _rate(replace(view, hand=without(view.hand, given.cards)), [PASS]).value for given in (best, action)
    )
    return value, value - value_of_action


def _rate(view: View, actions: list[Action]) -> _Ratings:
    situation = situation_of(view)
    moves = np.array([move_of(action, view.level) for action in actions])
    cards = np.array([cards_array(action.cards, view.level) for action in actions])
    candidates = candidate_features(np, moves, cards, situation.hand, situation.setting, situation.unseen)
    summary, value = network.read_situation(np, _weights(), situation_features(np, situation))
    return _Ratings(*network.rate_candidates(np, _weights(), summary, candidates), float(value))


@cache
def _weights() -> network.Weights:
    # In double precision, the order in which a processor adds numbers is too small a matter to change a move.
    with files("guandan.bots.expert").joinpath("weights.npz").open("rb") as file, np.load(file) as arrays:
        return {name: array.astype(float) for name, array in arrays.items()}
