"""Actor-critic self-play. The critic sees all four hands, so that it can judge each move, and is not shipped."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import pairwise
from typing import Final, NamedTuple

import numpy as np

from guandan.bots.expert import network
from guandan.bots.expert.features import CANDIDATE_WIDTH, HAND_WIDTH, SITUATION_WIDTH
from guandan.bots.expert.network import Array, Pass, Weights
from guandan.training.expert import tables

_CONTEXT_WIDTH: Final = 128
_WIDTHS: Final = {
    "situation": (SITUATION_WIDTH, 192, 1 + _CONTEXT_WIDTH),
    "candidate": (CANDIDATE_WIDTH, _CONTEXT_WIDTH, 64, 2),
    "critic": (SITUATION_WIDTH + 3 * HAND_WIDTH, 192, 96, 1),
}
_TABLES_PER_GROUP: Final = 128
_MOVES_PER_ROUND: Final = 24

_LEARNING_RATE: Final = 9e-4
ROUNDS_PER_CYCLE: Final = 8000
"""The weights are at their best at the end of each cycle, so a run can be extended by another."""
_WARMING_ROUNDS: Final = 100
# Over this last share of a cycle, the rate falls to nothing and the entropy's weight to its last value.
_COOLING_SHARE: Final = 0.4
_WEIGHT_DECAY: Final = 0.05
_MOMENTUM: Final = 0.9
_TRACE_DECAY: Final = 0.8
# Brings the advantages near a standard deviation of 1.
_ADVANTAGE_SCALE: Final = 6.0
_FIRST_ENTROPY_WEIGHT: Final = 0.035
_LAST_ENTROPY_WEIGHT: Final = 0.01
# Random moves teach the cost of mistakes, which a review needs, and what to do after other players' odd moves.
_RANDOM_MOVE_SHARE: Final = 0.015


class _Step(NamedTuple):
    """One move at every table of a group."""

    starts: Array
    owners: Array
    situation: Pass
    candidate: Pass
    critic: Pass
    log_chances: Array
    chosen: Array
    is_random: Array
    stakes: Array
    signs: Array


class Group:
    """Tables that one thread plays."""

    def __init__(self, random: np.random.Generator) -> None:
        self.random = random
        self.tables = np.zeros(_TABLES_PER_GROUP, tables.TABLE)
        self.deals = 0
        for table in self.tables:
            tables.deal(table, random)
        self.choices = tables.list_choices(self.tables)

    def gradient(self, weights: Weights, entropy_weight: float) -> dict[str, Array]:
        """Plays a round, and returns the direction in which the loss rises."""
        steps = [self._step(weights) for _ in range(_MOVES_PER_ROUND)]
        gradient = {name: np.zeros_like(value) for name, value in weights.items()}
        later = network.run(weights, "critic", self.choices.all_hands).output[:, 0]
        for step in reversed(steps):
            verdicts, results = step.critic.output[:, 0], step.stakes + step.signs * later
            _add_gradient(gradient, weights, step, results, entropy_weight)
            # What follows a random move says nothing about the moves before it.
            later = np.where(step.is_random, verdicts, verdicts + _TRACE_DECAY * (results - verdicts))
        return gradient

    def _step(self, weights: Weights) -> _Step:
        choices, count = self.choices, len(self.tables)
        starts, owners = choices.starts[:-1], np.repeat(np.arange(count), np.diff(choices.starts))
        situation, candidate = network.rate(weights, choices.situations, choices.candidates, owners)
        logits = candidate.output[:, 0] - np.maximum.reduceat(candidate.output[:, 0], starts)[owners]
        log_chances = logits - np.log(np.add.reduceat(np.exp(logits), starts))[owners]
        is_random = self.random.random(count) < _RANDOM_MOVE_SHARE
        draws = np.where(is_random[owners], 0, log_chances) + self.random.gumbel(size=len(owners))
        chosen = np.flatnonzero(draws == np.maximum.reduceat(draws, starts)[owners])
        critic = network.run(weights, "critic", choices.all_hands)

        stakes, signs = tables.play(self.tables, choices, chosen, self.random)
        self.choices = tables.list_choices(self.tables)
        self.deals += count - int(np.count_nonzero(signs))
        return _Step(starts, owners, situation, candidate, critic, log_chances, chosen, is_random, stakes, signs)


def _add_gradient(
    gradient: dict[str, Array], weights: Weights, step: _Step, results: Array, entropy_weight: float
) -> None:
    """The loss is the policy's, less its entropy, plus the squared error of each estimate."""
    advantages = results - step.critic.output[:, 0]
    own_advantages = ~step.is_random * advantages
    chances = np.exp(step.log_chances)
    entropies = -np.add.reduceat(chances * step.log_chances, step.starts)[step.owners]
    by_rating = np.zeros_like(step.candidate.output)
    by_rating[:, 0] = chances * (
        _ADVANTAGE_SCALE * own_advantages[step.owners] + entropy_weight * (step.log_chances + entropies)
    )
    by_rating[step.chosen, 0] -= _ADVANTAGE_SCALE * own_advantages
    by_rating[step.chosen, 1] = 2 * (step.candidate.output[step.chosen, 1] - advantages)
    by_context = np.add.reduceat(_back(gradient, weights, "candidate", step.candidate, by_rating), step.starts)
    by_value = ~step.is_random * (step.situation.output[:, 0] - results) / 4
    _back(gradient, weights, "situation", step.situation, np.column_stack([by_value, by_context]))
    _back(gradient, weights, "critic", step.critic, -own_advantages[:, None])


def _back(gradient: dict[str, Array], weights: Weights, stack: str, done: Pass, by_output: Array) -> Array:
    """Backpropagation through `network.run`. Returns the gradient by the first layer's output."""
    for layer, inputs in reversed(list(enumerate(done.inputs))):
        gradient[f"{stack}.{layer}.matrix"] += inputs.T @ by_output
        gradient[f"{stack}.{layer}.bias"] += np.ones(len(by_output), by_output.dtype) @ by_output
        if layer:
            by_output = by_output @ weights[f"{stack}.{layer}.matrix"].T
            by_output *= inputs > 0
    return by_output


@dataclass
class Progress:
    """All that is needed to go on training."""

    round: int
    groups: list[Group]
    weights: dict[str, Array]
    means: dict[str, Array]
    mean_squares: dict[str, Array]


def start(groups: int, seed: int) -> Progress:
    random, *others = np.random.default_rng(seed).spawn(1 + groups)
    weights = dict(_first_weights(random))
    means, mean_squares = ({name: np.zeros_like(value) for name, value in weights.items()} for _ in range(2))
    return Progress(0, [Group(other) for other in others], weights, means, mean_squares)


def _first_weights(random: np.random.Generator) -> Iterator[tuple[str, Array]]:
    for stack, widths in _WIDTHS.items():
        for layer, (inputs, outputs) in enumerate(pairwise(widths)):
            scale = 0.1 if layer == len(widths) - 2 else 1.0
            yield f"{stack}.{layer}.matrix", random.standard_normal((inputs, outputs), np.float32) * scale / inputs**0.5
            yield f"{stack}.{layer}.bias", np.zeros(outputs, np.float32)


def train_round(progress: Progress, threads: Executor) -> None:
    """One update. The result does not depend on the number of threads."""
    position = progress.round % ROUNDS_PER_CYCLE
    cooled = max(0.0, 1 - (1 - position / ROUNDS_PER_CYCLE) / _COOLING_SHARE)
    entropy_weight = _FIRST_ENTROPY_WEIGHT * (_LAST_ENTROPY_WEIGHT / _FIRST_ENTROPY_WEIGHT) ** cooled
    gradients = list(threads.map(lambda group: group.gradient(progress.weights, entropy_weight), progress.groups))
    progress.round += 1
    rate = _LEARNING_RATE * min((position + 1) / _WARMING_ROUNDS, 1 - cooled)
    for name, weight in progress.weights.items():
        gradient = np.sum([each[name] for each in gradients], axis=0)
        mean, mean_square = progress.means[name], progress.mean_squares[name]
        mean += (1 - _MOMENTUM) * (gradient - mean)
        if weight.ndim == 2 and weight.shape[1] > 2:
            direction = _orthogonalise(mean) * 0.2 * max(weight.shape) ** 0.5 + _WEIGHT_DECAY * weight
        else:
            mean_square += max(0.01, 1 / progress.round) * (gradient**2 - mean_square)
            direction = mean / (np.sqrt(mean_square) + 1e-8)
        weight -= rate * direction


def _orthogonalise(matrix: Array) -> Array:
    """Brings every singular value near 1, as the Muon optimiser does (Jordan et al., 2024). Other weights use Adam."""
    matrix = matrix / (np.linalg.norm(matrix) + 1e-8)
    for _ in range(5):
        gram = matrix.T @ matrix
        matrix = 3.4445 * matrix + matrix @ (2.0315 * gram @ gram - 4.775 * gram)
    return np.asarray(matrix)
