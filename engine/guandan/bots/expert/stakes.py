"""What each result of a deal is worth to a team, from 1 for the best to -1 for the worst.

The six results are first place with second, third or fourth, and then the opponents' same three in reverse.
"""

from functools import cache
from itertools import product
from typing import Final, TypeAlias

from guandan.engine import Rank, Rules, View
from guandan.engine.cards import LEVELS
from guandan.engine.events import DealStarted
from guandan.engine.scoring import MAX_GAIN, levels_gained, passes_ace, score
from guandan.engine.seats import team_of

Stakes: TypeAlias = tuple[float, ...]
_Standing: TypeAlias = tuple[tuple[Rank, Rank], int]
"""Both teams' levels, and the team whose level is played."""

# A finishing order for each result of team 0.
_ORDERS: Final = ((0, 2, 1), (0, 1, 2), (0, 1, 3), (1, 0, 2), (1, 0, 3), (1, 3, 0))
# Roughly how often equal teams reach each result.
_SHARES: Final = (0.21, 0.14, 0.15, 0.15, 0.14, 0.21)
# Few matches last longer.
_DEALS_AHEAD: Final = 30
# Play for levels alone goes out first in one or two deals fewer of a hundred, to gain a few hundredths of a level.
_GOING_OUT_FIRST_SHARE: Final = 2 / 3


def stakes_for(view: View) -> Stakes:
    """In a match, results count by the chance that they leave of winning it."""
    if view.level_team is None:
        return board_stakes(view.rules)
    levels = view.team_levels[view.team], view.team_levels[1 - view.team]
    return _match_stakes(view.rules.first_and_last_gains)[levels, int(view.level_team != view.team)]


def board_stakes(rules: Rules) -> Stakes:
    """Mostly for going out first, and the rest by levels."""
    return tuple(
        _GOING_OUT_FIRST_SHARE * (-1 if team_of(order[0]) else 1) + (1 - _GOING_OUT_FIRST_SHARE) * stake
        for order, stake in zip(_ORDERS, level_stakes(rules), strict=True)
    )


def level_stakes(rules: Rules) -> Stakes:
    return tuple((-1 if team_of(order[0]) else 1) * levels_gained(order, rules) / MAX_GAIN for order in _ORDERS)


@cache
def _match_stakes(first_and_last_gains: bool) -> dict[_Standing, Stakes]:
    """Team 0's stakes at every standing, if both teams are equally strong."""
    rules = Rules.house(first_and_last_gains=first_and_last_gains)
    standings = [((ours, theirs), team) for ours, theirs, team in product(LEVELS, LEVELS, (0, 1))]
    successors = {standing: [_after(standing, order, rules) for order in _ORDERS] for standing in standings}
    # A team's number stands for the match that it has won.
    chances: dict[_Standing | int, float] = {0: 1.0, 1: 0.0} | dict.fromkeys(standings, 0.5)
    for _ in range(_DEALS_AHEAD):
        for standing in reversed(standings):
            chances[standing] = sum(
                share * chances[to] for share, to in zip(_SHARES, successors[standing], strict=True)
            )
    return {standing: _spread([chances[to] for to in successors[standing]]) for standing in standings}


def _after(standing: _Standing, order: tuple[int, ...], rules: Rules) -> _Standing | int:
    levels, team = standing
    start = DealStarted(1, levels[team], team, levels, (), (), ())
    if passes_ace(start, order):
        return team
    ended = score(start, order, (), (0, 0), rules)
    assert ended.next_level_team is not None
    return ended.team_levels, ended.next_level_team


def _spread(chances: list[float]) -> Stakes:
    lowest, highest = min(chances), max(chances)
    return tuple(2 * (chance - lowest) / (highest - lowest) - 1 for chance in chances)
