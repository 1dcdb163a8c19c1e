"""The heuristic's weights as one array."""

from typing import Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from guandan.bots import weights as tables
from guandan.bots.options import Option
from guandan.bots.outlook import Outlook
from guandan.bots.planning import Planner
from guandan.bots.scoring import Scorer
from guandan.engine import Kind

Array: TypeAlias = NDArray[np.float64]


_TABLES: Final = {
    name: getattr(tables, name)
    for name in ("CARDS_KEPT", "GOING_OUT", "PASS", "LEAD", "BEAT_IN_KIND", "BEAT_WITH_BOMB", "BEAT_PARTNER")
}
_NOT_TUNED: Final = ("certain_to_go_out", "needless")
_TUNED: Final = [(table, feature) for table in _TABLES for feature in _TABLES[table] if feature not in _NOT_TUNED]
_WORTHS: Final = [(kind, field) for kind in tables.PLAY_WORTH for field in tables.WorthWeights._fields]
_FEATURE_INDEX: Final = {(id(_TABLES[table]), feature): index for index, (table, feature) in enumerate(_TUNED)}
_WORTH_INDEX: Final = {kind: len(_TUNED) + _WORTHS.index((kind, "base")) for kind in tables.PLAY_WORTH}

NAMES: Final = [f"{table}.{feature}" for table, feature in _TUNED] + [
    f"PLAY_WORTH.{kind.name}.{field}" for kind, field in _WORTHS
]
"""The tuned weights, in the order in which an array holds them."""
SHIPPED: Final = np.array(
    [_TABLES[table][feature] for table, feature in _TUNED]
    + [getattr(tables.PLAY_WORTH[kind], field) for kind, field in _WORTHS]
)
PLAIN: Final = np.array(
    [0.0] * len(_TUNED) + [(5.0 if kind is Kind.BOMB else -5.0) * (field == "base") for kind, field in _WORTHS]
)
"""Where tuning starts: a bomb wins a turn, any other play costs one, and nothing else matters."""


def install(weights: Array) -> None:
    """Make this process's heuristic play by these weights."""
    values = weights.tolist()
    for (table, feature), value in zip(_TUNED, values, strict=False):
        _TABLES[table][feature] = value
    for kind, index in _WORTH_INDEX.items():
        tables.PLAY_WORTH[kind] = tables.WorthWeights(*values[index : index + 3])


def score_gradient(option: Option, scorer: Scorer, planner: Planner) -> list[float]:
    """How much the option's score grows with each weight, while the hand stays split as it is."""
    gradient, rest = [0.0] * len(NAMES), Outlook(planner.plays(option.rest))
    for table, features in scorer.features(option.play, rest, option.source.wilds - option.rest.wilds):
        for feature, amount in features.items():
            if feature not in _NOT_TUNED:
                gradient[_FEATURE_INDEX[id(table), feature]] = amount
    # The hand's worth is in the score twice: in full, and as this feature.
    share = 1 + tables.CARDS_KEPT["worth_if_opponent_short"] / 10 * scorer.opponent_short
    for play in rest.plays:
        kind = Kind.BOMB if play.is_bomb else Kind.STRAIGHT if play.kind is Kind.STRAIGHT_FLUSH else play.kind
        index = _WORTH_INDEX[kind]
        gradient[index] += share
        gradient[index + 1] += share * play.percentile
        gradient[index + 2] += share * play.unbeaten_chance
    return gradient
