"""What a pair's stored matches are worth to its two entries."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Final, NamedTuple

from guandan.engine.scoring import MAX_GAIN
from guandan.engine.seats import team_of
from guandan.server.ratings.samples import WHOLE
from guandan.v1 import match_pb2

_TABLES_IN_A_PAIR: Final = 2


@dataclass(slots=True)
class Counts:
    """One entry's counts, for a pair or for many. The names are those of `Standing` and `Tally`."""

    deals: int = 0
    first_outs: int = 0
    net_levels: int = 0
    matches_won: int = 0
    forfeits: int = 0
    absences: int = 0
    actions: int = 0
    think_ms: int = 0
    longest_think_ms: int = 0
    timeouts: int = 0
    illegal: int = 0
    crashes: int = 0

    def add(self, other: Counts) -> None:
        for name in _SUMMED:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.longest_think_ms = max(self.longest_think_ms, other.longest_think_ms)


_SUMMED: Final = tuple(field.name for field in fields(Counts) if field.name != "longest_think_ms")


class PairScore(NamedTuple):
    counts: tuple[Counts, Counts]
    shares: tuple[int, int] | None
    """In twelfths. None for an odd match, which has no twin to cancel its luck."""


def score_pair(tables: Sequence[match_pb2.Match], *, boards: bool) -> PairScore | None:
    """The score of tables that are over, in the order of the pair, or None if one was aborted."""
    if any(table.state != match_pb2.MATCH_STATE_FINISHED for table in tables):
        return None
    first, second = counts = (Counts(), Counts())
    for index, table in enumerate(tables):
        _count_table(table, counts[::-1] if index else counts)
    lost = [_loses_by_default(own) for own in counts]
    if any(lost):
        # Both tables go, or a bot that is losing one could still keep what it won at the other.
        deals = sum(max(len(table.deals), 1) for table in tables)
        for own, has_lost in zip(counts, lost, strict=True):
            own.deals = deals
            own.first_outs = 0 if has_lost or not own.actions else deals
            own.net_levels = MAX_GAIN * (-deals if has_lost else deals)
            own.matches_won = 0 if has_lost or boards else len(tables)
        shares = (0 if lost[0] else WHOLE, 0 if lost[1] else WHOLE)
    else:
        lead = first.net_levels if boards else MAX_GAIN * (first.matches_won - second.matches_won)
        shares = (WHOLE // 2 + lead, WHOLE // 2 - lead)
    return PairScore(counts, shares if len(tables) == _TABLES_IN_A_PAIR else None)


def _loses_by_default(own: Counts) -> bool:
    """It forfeited, or it had faults and chose no move, so that whatever it won came from the server's moves."""
    return bool(own.forfeits or (not own.actions and (own.timeouts or own.illegal or own.crashes)))


def _count_table(table: match_pb2.Match, by_team: Sequence[Counts]) -> None:
    for deal in table.deals:
        team = team_of(deal.order[0])
        winner, loser = by_team[team], by_team[1 - team]
        winner.deals += 1
        loser.deals += 1
        winner.first_outs += bool(table.seats[deal.order[0]].tally.actions)
        winner.net_levels += deal.gain
        loser.net_levels -= deal.gain
    moved = False
    for number, seat in enumerate(table.seats):
        own, tally = by_team[team_of(number)], seat.tally
        own.actions += tally.actions
        own.think_ms += tally.think_ms
        own.longest_think_ms = max(own.longest_think_ms, tally.longest_think_ms)
        own.timeouts += tally.timeouts
        own.illegal += tally.illegal
        own.crashes += tally.crashes
        moved = moved or bool(tally.actions or tally.timeouts or tally.illegal)
    outcome = table.outcome
    if outcome.reason == match_pb2.END_REASON_PASSED_ACE:
        by_team[outcome.winner].matches_won += 1
    for team in {team_of(seat) for seat in outcome.forfeited_seats}:
        by_team[team].forfeits += 1
        by_team[team].absences += not moved
