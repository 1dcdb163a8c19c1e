"""The network: plain layers with ReLU between them, on numpy."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Weights: TypeAlias = Mapping[str, Array]


class Pass(NamedTuple):
    """The result of running a stack of layers. Training needs each layer's input too."""

    output: Array
    inputs: list[Array]


def run(weights: Weights, stack: str, values: Array, context: Array | None = None) -> Pass:
    """Applies the layers `stack.0`, `stack.1` and so on. Any `context` is added to the first one's output."""
    inputs: list[Array] = []
    while (layer := f"{stack}.{len(inputs)}") + ".matrix" in weights:
        inputs.append(np.maximum(values, 0, out=values) if inputs else values)
        values = values @ weights[f"{layer}.matrix"]
        values += weights[f"{layer}.bias"]
        if context is not None and len(inputs) == 1:
            values += context
    return Pass(values, inputs)


def rate(weights: Weights, situations: Array, candidates: Array, owners: Array) -> tuple[Pass, Pass]:
    """`owners` gives the situation of each candidate.

    A situation's first output is the stake that its team can expect, and the rest are context for its candidates.
    A candidate's two outputs are how much it is preferred, as a logit, and how much it adds to that stake.
    """
    situation = run(weights, "situation", situations)
    return situation, run(weights, "candidate", candidates, situation.output[owners, 1:])
