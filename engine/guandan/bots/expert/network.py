"""The network, as functions of its weights. Like `features`, it runs on numpy for play and on JAX for training."""

from collections.abc import Mapping
from types import ModuleType
from typing import TypeAlias

from guandan.bots.expert.features import Array

Weights: TypeAlias = Mapping[str, Array]


def read_situation(xp: ModuleType, weights: Weights, features: Array) -> tuple[Array, Array]:
    """A summary of the situation for `rate_candidates`, and the stake that the seat's team can expect."""
    hidden = normalise(xp, add_blocks(xp, weights, "situation", linear(weights, "situation", features)))
    return linear(weights, "summary", hidden), linear(weights, "value", hidden)[..., 0]


def rate_candidates(xp: ModuleType, weights: Weights, summary: Array, features: Array) -> tuple[Array, Array]:
    """How much each move is preferred, as a logit, and how much it adds to the expected stake."""
    hidden = add_blocks(xp, weights, "candidate", summary + linear(weights, "candidate", features))
    ratings = linear(weights, "ratings", normalise(xp, hidden))
    return ratings[..., 0], ratings[..., 1]


def add_blocks(xp: ModuleType, weights: Weights, name: str, hidden: Array) -> Array:
    """Applies the residual blocks `name.0`, `name.1` and so on, as many as the weights hold."""
    block = 0
    while f"{name}.{block}.in.matrix" in weights:
        inner = xp.maximum(linear(weights, f"{name}.{block}.in", normalise(xp, hidden)), 0)
        hidden = hidden + linear(weights, f"{name}.{block}.out", inner)
        block += 1
    return hidden


def linear(weights: Weights, name: str, inputs: Array) -> Array:
    matrix = weights[f"{name}.matrix"]
    return inputs.astype(matrix.dtype) @ matrix + weights[f"{name}.bias"]


def normalise(xp: ModuleType, hidden: Array) -> Array:
    return hidden * (xp.mean(hidden * hidden, -1, keepdims=True) + 1e-4) ** -0.5
