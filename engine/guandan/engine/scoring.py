"""Scores a finished deal: the levels gained, the next level, and whether the match is won."""

from typing import Final

from guandan.engine.cards import Rank
from guandan.engine.events import DealEnded, DealStarted, Hands
from guandan.engine.rules import Rules
from guandan.engine.seats import partner_of, team_of

MAX_GAIN: Final = 3
_FAILURES_BEFORE_RESET: Final = 3


def levels_gained(order: tuple[int, ...], rules: Rules) -> int:
    """The levels that first place's team earns."""
    partner = partner_of(order[0])
    if partner in order[:3]:
        return MAX_GAIN + 1 - order.index(partner)
    return 1 if rules.first_and_last_gains else 0


def passes_ace(start: DealStarted, order: tuple[int, ...]) -> bool:
    """Whether first place's team wins the match: the level is its own A, and the partner came second or third."""
    first = order[0]
    return start.level is Rank.ACE and start.level_team == team_of(first) and partner_of(first) in order[:3]


def score(
    start: DealStarted, order: tuple[int, ...], leftovers: Hands, failures: tuple[int, int], rules: Rules
) -> DealEnded:
    team, gain = team_of(order[0]), levels_gained(order, rules)
    levels, failed = list(start.team_levels), list(failures)
    levels[team] = Rank(min(levels[team] + gain, Rank.ACE))
    level_team = team if gain else start.level_team

    team_at_ace = start.level_team if start.level is Rank.ACE else None
    if team_at_ace is not None and not passes_ace(start, order):
        failed[team_at_ace] += 1
        if rules.three_failures_reset and failed[team_at_ace] == _FAILURES_BEFORE_RESET:
            levels[team_at_ace], failed[team_at_ace] = Rank.TWO, 0

    return DealEnded(
        order=order,
        gain=gain,
        team_levels=(levels[0], levels[1]),
        next_level=start.level if level_team is None else levels[level_team],
        next_level_team=level_team,
        failures=(failed[0], failed[1]),
        leftovers=leftovers,
    )
