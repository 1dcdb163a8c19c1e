"""Rates a view's moves with the trained network, and picks one."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from guandan.bots.endgame import winning_action
from guandan.bots.expert import features, network
from guandan.bots.expert.features import Situation
from guandan.bots.expert.moves import Candidate, list_candidates
from guandan.bots.expert.splits import best_split, read_odds
from guandan.bots.expert.stakes import level_stakes
from guandan.bots.expert.views import action_of, candidate_of, situation_of
from guandan.bots.heuristic import choose_card
from guandan.engine import Action, Phase, View


class _Ratings(NamedTuple):
    candidates: list[Candidate]
    preferences: network.Array
    advantages: network.Array
    value: float


def best_action(view: View) -> Action:
    if view.phase is not Phase.PLAY:
        return choose_card(view)
    if len(view.legal_actions) == 1:
        return view.legal_actions[0]
    ratings = _rate(situation_of(view))
    preferred = action_of(ratings.candidates[int(ratings.preferences.argmax())], view)
    return winning_action(view, [preferred]) or preferred


def value_and_loss(view: View, action: Action, best: Action) -> tuple[float, float]:
    """The stake by levels that the seat's team can expect, and how much less `action` gains than `best`."""
    situation = situation_of(view)._replace(stakes=level_stakes(view.rules))
    candidates = [candidate_of(each, view) for each in (best, action)]
    if view.phase is Phase.PLAY:
        ratings = _rate(situation, candidates)
        return ratings.value, float(ratings.advantages[0] - ratings.advantages[1])
    # Training has no tribute, so a card is judged by the hand that it leaves, as if that hand were to lead.
    value, value_of_action = (_rate(situation._replace(hand=rest), []).value for _, rest in candidates)
    return value, value - value_of_action


def _rate(situation: Situation, candidates: list[Candidate] | None = None) -> _Ratings:
    """Rates the given candidates, or else all."""
    odds = read_odds(situation.unseen, situation.card_counts, situation.setting.level)
    split = best_split(situation.hand, situation.setting, odds.worths)
    if candidates is None:
        candidates = list_candidates(situation.hand, situation.to_beat, situation.setting, split.flush_cards)
    situation_row = [0.0] * features.SITUATION_WIDTH
    features.write_situation(situation_row, situation, odds, split)
    rows = [[0.0] * features.CANDIDATE_WIDTH for _ in candidates]
    for row, (move, rest) in zip(rows, candidates, strict=True):
        after = best_split(rest, situation.setting, odds.worths) if move.size else split
        features.write_candidate(row, situation, odds, split, move, rest, after)
    matrix = np.array(rows).reshape(-1, features.CANDIDATE_WIDTH)
    whole, each = network.rate(_weights(), np.array([situation_row]), matrix, np.zeros(len(rows), int))
    return _Ratings(candidates, each.output[:, 0], each.output[:, 1], float(whole.output[0, 0]))


@cache
def _weights() -> network.Weights:
    # In double precision, the order in which a processor adds numbers is too small a matter to change a move.
    with files("guandan.bots.expert").joinpath("weights.npz").open("rb") as file, np.load(file) as arrays:
        return {name: array.astype(float) for name, array in arrays.items()}
