"""Reviews a finished deal: what `expert` would have played at each turn, and how the deal swung."""

from collections.abc import Sequence
from typing import Final, NamedTuple

from guandan.bots.expert import assess
from guandan.engine import Action, View
from guandan.engine.events import DealEnded
from guandan.engine.seats import SEATS, team_of

# In levels. A smaller difference between two moves is not worth a player's attention.
SMALLEST_MISTAKE: Final = 0.05
_DECIMALS: Final = 3


class ReviewedMove(NamedTuple):
    seat: int
    action: Action
    is_forced: bool
    """The seat had no other legal action."""
    best: Action
    """What `expert` plays with this seat's view."""
    cost: float
    """The levels that `action` is expected to lose against `best`."""
    value: float
    """The levels that the seat's team could expect from the deal before the move, by this seat's view."""
    swing: float
    """The levels that team 0 could expect before the move: the mean opinion of the seats that still held cards."""


class DealReview(NamedTuple):
    moves: list[ReviewedMove]
    mistakes: list[int]
    """Indexes into `moves`, the costliest first."""
    result: int
    """The levels that team 0 gained, or minus those that team 1 did."""

    @property
    def swing(self) -> list[float]:
        """What team 0 could expect before each move, and then the result."""
        return [*(move.swing for move in self.moves), float(self.result)]


def review_deal(turns: Sequence[tuple[View, Action]], end: DealEnded) -> DealReview:
    """`turns` holds each view of the deal in which a seat acted, in order, with the action that it took."""
    assessments = [assess(view, action) for view, action in turns]
    opinions = [_for_team_0(view.seat, assessments[index].value) for index, (view, _) in enumerate(turns)]
    # A seat's first opinion also stands for the time before its first turn, or the plot would begin with jumps.
    latest = {turns[index][0].seat: opinions[index] for index in reversed(range(len(turns)))}
    moves = []
    for (view, action), assessment, opinion in zip(turns, assessments, opinions, strict=True):
        latest[view.seat] = opinion
        in_play = [latest[seat] for seat in SEATS if seat in latest and seat not in view.order]
        is_forced = len(view.legal_actions) == 1
        moves.append(
            ReviewedMove(
                seat=view.seat,
                action=action,
                is_forced=is_forced,
                best=assessment.best,
                cost=0.0 if is_forced else round(assessment.cost, _DECIMALS),
                value=round(assessment.value, _DECIMALS),
                swing=round(sum(in_play) / len(in_play), _DECIMALS),
            )
        )
    mistakes = [index for index, move in enumerate(moves) if move.cost >= SMALLEST_MISTAKE]
    mistakes.sort(key=lambda index: -moves[index].cost)
    return DealReview(moves, mistakes, int(_for_team_0(end.order[0], end.gain)))


def _for_team_0(seat: int, levels: float) -> float:
    return -levels if team_of(seat) else levels
