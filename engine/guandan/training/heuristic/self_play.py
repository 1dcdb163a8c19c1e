"""Plays a deal with some moves at random, and works out how well each move turned out."""

from collections.abc import Iterator
from itertools import permutations
from random import Random
from typing import Final, NamedTuple

import numpy as np

from guandan.bots.counting import CardCounter
from guandan.bots.heuristic import action_for, obvious_action, play_by_heuristic
from guandan.bots.options import list_options
from guandan.bots.outlook import Outlook
from guandan.bots.planning import Planner
from guandan.bots.scoring import Scorer
from guandan.engine import Action, Match, Phase, Position, Rules, View
from guandan.engine.cards import HAND_SIZE, LEVELS
from guandan.engine.seats import SEATS, partner_of, team_of
from guandan.training.heuristic.vector import Array, score_gradient

PRESETS: Final = {"house": Rules.house(), "competition": Rules.competition()}

# Sets the weights' unit, in which a lone low single costs about eight. A deal's outcome is from -1 to 1.
_SCORE_PER_OUTCOME: Final = 60.0
# A move is credited with later changes in the baseline, less by this factor for each decision in between.
_CREDIT_DECAY: Final = 0.98
# How much a decision counts once the first seat is out and only the later places are at stake.
_LATE_IMPORTANCE: Final = 0.25
_NEGLIGIBLE_CHANCE: Final = 1e-3


def new_deal(rules: Rules, name: str) -> Match:
    """A deal at a random level, after a random finishing order. The same name gives the same deal."""
    random = Random(name)
    start = Position(level=random.choice(LEVELS), previous_order=random.choice(list(permutations(SEATS, 3))))
    return Match(rules, secret=name.encode(), deals=1, start=start)


class _Decision(NamedTuple):
    seat: int
    is_late: bool
    """The first seat is already out."""
    situation: list[float]
    """What the baseline sees."""
    gradient: Array
    """That of the chosen option's score, less the mean over the options."""
    score: float
    """The chosen option's, less the mean over the options."""


class Lesson(NamedTuple):
    """What one decision says about the weights, and then about the baseline."""

    gradient: Array
    score_error: float
    """How much better the move turned out than its score said."""
    importance: float
    situation: list[float]
    outcome: float
    expected_outcome: float


# Eleven numbers for each seat, for early decisions and again for late ones.
SITUATION_SIZE: Final = 2 * len(SEATS) * 11


class SelfPlay:
    """One deal in which every seat tries moves at random, mostly those that score well."""

    def __init__(self, rules: Rules, name: str, temperature: float) -> None:
        self._decisions: list[_Decision] = []
        self._random, self._temperature = Random(f"moves of {name}"), temperature
        self._outlooks: dict[int, Outlook] = {}
        match = new_deal(rules, name)
        while not match.is_over:
            view = match.view(match.seat_to_act)
            if view.phase is Phase.PLAY and not self._outlooks:
                for seat in SEATS:
                    planner = Planner(CardCounter(match.view(seat)))
                    self._outlooks[seat] = Outlook(planner.plays(planner.splits()[0]))
            action = (obvious_action(view) or self._draw(view)) if self._outlooks else play_by_heuristic(view)
            match.apply(view.seat, action)
        self._order = match.view(0).order

    def lessons(self, baseline: Array) -> Iterator[Lesson]:
        # For the early and the late decisions, team 0's outcome as estimated from those that followed.
        hindsight: dict[bool, float] = {}
        for decision in reversed(self._decisions):
            seat, is_late, situation, gradient, score = decision
            outcome, expected = self._outcome(decision), float(np.tanh(baseline @ situation))
            sign = 1 if team_of(seat) == 0 else -1
            gain = sign * hindsight.get(is_late, sign * outcome) - expected
            hindsight[is_late] = sign * (expected + _CREDIT_DECAY * gain)
            importance = _LATE_IMPORTANCE if is_late else 1.0
            yield Lesson(gradient, _SCORE_PER_OUTCOME * gain - score, importance, situation, outcome, expected)

    def _outcome(self, decision: _Decision) -> float:
        """For the deciding team: mainly who went out first, or for a late decision, where that seat's partner came."""
        first = self._order[0]
        partner = partner_of(first)
        # 1 for second place, 0 for third and -1 for last.
        partner_result = 2 - self._order.index(partner) if partner in self._order[:3] else -1
        outcome = partner_result if decision.is_late else 0.9 + 0.1 * partner_result
        return outcome if team_of(first) == team_of(decision.seat) else -outcome

    def _draw(self, view: View) -> Action:
        counter = CardCounter(view)
        planner, scorer = Planner(counter), Scorer(counter)
        options = list_options(planner, scorer.to_beat)
        scores = np.array([scorer.score(option, planner) for option in options])
        odds = np.exp((scores - scores.max()) / self._temperature)
        (likely,) = np.nonzero(odds > _NEGLIGIBLE_CHANCE)
        options, scores = [options[index] for index in likely], scores[likely]
        chances = odds[likely] / odds[likely].sum()
        (chosen,) = self._random.choices(range(len(options)), chances.tolist())
        if len(options) > 1:
            gradients = np.array([score_gradient(option, scorer, planner) for option in options])
            gradient, score = gradients[chosen] - chances @ gradients, scores[chosen] - chances @ scores
            self._decisions.append(_Decision(view.seat, bool(view.order), self._situation(view), gradient, score))
        self._outlooks[view.seat] = Outlook(planner.plays(options[chosen].rest))
        return action_for(options[chosen], view)

    def _situation(self, view: View) -> list[float]:
        """Each hand as its seat last planned it, from the deciding seat on. Late decisions have their own half."""
        values: list[float] = []
        for seat in [*SEATS[view.seat :], *SEATS[: view.seat]]:
            hand, cards = self._outlooks[seat], view.card_counts[seat] / HAND_SIZE
            has_trick = seat == (view.seat if view.to_beat is None else view.winning_seat)
            strength = [hand.worth / 20, hand.go_out_chance, hand.lost_leads / 4, hand.bombs / 2, hand.non_bombs / 8]
            tempo = [cards, 1 / (1 + hand.lost_leads), has_trick, has_trick * hand.go_out_chance]
            values += [1, 0, *strength, *tempo] if cards else [0, seat == view.order[0], *[0] * 9]
        unused = [0.0] * len(values)
        return unused + values if view.order else values + unused
