"""Views and actions as numpy arrays. Each function takes a `View` or a bot's `Turn`, and returns a new array."""

from collections.abc import Iterable
from typing import Final, Protocol, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from guandan.engine import Action, InvalidSetup, Rules, View
from guandan.engine.notation import Move
from guandan.env import features
from guandan.env.numbering import numbering_for

OBSERVATION_SIZE: Final = features.OBSERVATION.size
OBSERVATION_FIELDS: Final = features.OBSERVATION.fields
ACTION_SIZE: Final = features.ACTION.size
ACTION_FIELDS: Final = features.ACTION.fields
HISTORY_SIZE: Final = features.HISTORY.size
HISTORY_FIELDS: Final = features.HISTORY.fields

_INT8: Final = np.dtype(np.int8)


class HasView(Protocol):
    """A `guandan.client.Turn`, which is not imported because it would bring gRPC with it."""

    @property
    def view(self) -> View: ...


def encode_observation(turn: View | HasView) -> NDArray[np.int8]:
    """What the seat knows, in `OBSERVATION_SIZE` columns."""
    return np.frombuffer(features.observation_bytes(_view_of(turn)), _INT8)


def encode_actions(turn: View | HasView, actions: Iterable[Move] | None = None) -> NDArray[np.int8]:
    """A row of `ACTION_SIZE` columns for each of `legal_actions`, or else for each of these legal moves."""
    view = _view_of(turn)
    rows = features.actions_bytes(view, _judged(view, actions))
    return np.frombuffer(rows, _INT8).reshape(-1, ACTION_SIZE)


def encode_history(turn: View | HasView) -> NDArray[np.int8]:
    """A row of `HISTORY_SIZE` columns for each play and pass of this deal, oldest first."""
    return np.frombuffer(features.history_bytes(_view_of(turn)), _INT8).reshape(-1, HISTORY_SIZE)


def action_count(rules: Rules | str) -> int:
    """The size of the action space."""
    return numbering_for(as_rules(rules)).count


def action_numbers(turn: View | HasView, actions: Iterable[Move] | None = None) -> NDArray[np.int64]:
    """The number of each of `legal_actions`, or else of each of these legal moves."""
    view = _view_of(turn)
    return np.array(numbering_for(view.rules).numbers(_judged(view, actions), view.level), np.int64)


def action_mask(turn: View | HasView) -> NDArray[np.int8]:
    """1 at the number of each legal action, and 0 elsewhere."""
    view = _view_of(turn)
    return np.frombuffer(numbering_for(view.rules).mask(view), _INT8)


def action_at(turn: View | HasView, number: SupportsIndex) -> Action:
    """The legal action with this number. Raises `IllegalAction` if there is none."""
    view = _view_of(turn)
    return numbering_for(view.rules).action_at(view, number)


def as_rules(rules: Rules | str) -> Rules:
    if not isinstance(rules, Rules | str):
        raise InvalidSetup(f"rules must be a Rules or a preset's name, not a {type(rules).__name__}")
    return Rules.named(rules) if isinstance(rules, str) else rules


def _view_of(turn: View | HasView) -> View:
    view = turn if isinstance(turn, View) else getattr(turn, "view", None)
    if not isinstance(view, View):
        raise TypeError(f"give a View or a Turn, not a {type(turn).__name__}")
    return view


def _judged(view: View, moves: Iterable[Move] | None) -> list[Action]:
    return view.legal_actions if moves is None else [view.judge(move) for move in moves]
