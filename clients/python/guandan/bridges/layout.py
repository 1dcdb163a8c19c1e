"""Which rank each card of a play stands for."""

from __future__ import annotations

from guandan.engine import Action, Card, Kind, Rank
from guandan.engine.runs import RANK_AT_STEP, RUN_SHAPES, first_step


def rank_groups(action: Action) -> list[tuple[Rank, tuple[Card, ...]]]:
    """The cards by rank, in the engine's layout. Two wilds that make a full house's pair count as level cards."""
    cards = action.cards
    if action.rank is None:
        return []
    if action.kind is Kind.FULL_HOUSE:
        return [(action.rank, cards[:3]), (cards[3].rank, cards[3:])]
    if action.kind in RUN_SHAPES:
        width, ranks = RUN_SHAPES[action.kind][0], RANK_AT_STEP[first_step(action.rank) :]
        return [(ranks[start // width], cards[start : start + width]) for start in range(0, len(cards), width)]
    return [(action.rank, cards)]
