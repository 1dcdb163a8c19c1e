"""What a pair's stored matches are worth to its two entries."""

from collections.abc import Sequence
from typing import Final, NamedTuple

from google.protobuf.message import Message

from guandan.engine.scoring import MAX_GAIN
from guandan.engine.seats import team_of
from guandan.server.ratings.samples import WHOLE
from guandan.v1 import match_pb2
from guandan.v1.tournament_pb2 import Standing

_TABLES_IN_A_PAIR: Final = 2


class PairScore(NamedTuple):
    counts: tuple[Standing, Standing]
    """Only the fields that count something are set."""
    shares: tuple[int, int] | None
    """In twelfths. None for an odd last match, since no second table played its cards with the teams swapped."""


def add_counts(total: Message, more: Message) -> None:
    """Add one `Standing` or `Tally` to another, field by field."""
    for field, value in more.ListFields():
        so_far = getattr(total, field.name)
        if isinstance(value, Message):
            add_counts(so_far, value)
        else:
            setattr(total, field.name, max(so_far, value) if field.name == "longest_think_ms" else so_far + value)


def score_pair(tables: Sequence[match_pb2.Match], *, boards: bool) -> PairScore | None:
    """The score of tables that are over, in the order of the pair, or None if one was aborted."""
    if any(table.state != match_pb2.MATCH_STATE_FINISHED for table in tables):
        return None
    first, second = counts = (Standing(), Standing())
    for index, table in enumerate(tables):
        _count_table(table, counts[::-1] if index else counts)
    lost = [_loses_by_default(own) for own in counts]
    if any(lost):
        # Both tables count as lost, or a bot that is losing one could still keep what it won at the other.
        deals = sum(max(len(table.deals), 1) for table in tables)
        for own, has_lost in zip(counts, lost, strict=True):
            own.deals = deals
            own.first_outs = 0 if has_lost or not own.tally.actions else deals
            own.net_levels = MAX_GAIN * (-deals if has_lost else deals)
            own.matches_won = 0 if has_lost or boards else len(tables)
        shares = (0 if lost[0] else WHOLE, 0 if lost[1] else WHOLE)
    else:
        lead = first.net_levels if boards else MAX_GAIN * (first.matches_won - second.matches_won)
        shares = (WHOLE // 2 + lead, WHOLE // 2 - lead)
    return PairScore(counts, shares if len(tables) == _TABLES_IN_A_PAIR else None)


def _loses_by_default(own: Standing) -> bool:
    """It forfeited, or it had faults and chose no move, so that whatever it won came from the server's moves."""
    tally = own.tally
    return bool(own.forfeits or (not tally.actions and (tally.timeouts or tally.illegal or tally.crashes)))


def _count_table(table: match_pb2.Match, by_team: Sequence[Standing]) -> None:
    for deal in table.deals:
        team = team_of(deal.order[0])
        winner, loser = by_team[team], by_team[1 - team]
        winner.deals += 1
        loser.deals += 1
        winner.first_outs += bool(table.seats[deal.order[0]].tally.actions)
        winner.net_levels += deal.gain
        loser.net_levels -= deal.gain
    for number, seat in enumerate(table.seats):
        add_counts(by_team[team_of(number)].tally, seat.tally)
    moved = any(seat.tally.actions or seat.tally.timeouts or seat.tally.illegal for seat in table.seats)
    outcome = table.outcome
    if outcome.reason == match_pb2.END_REASON_PASSED_ACE:
        by_team[outcome.winner].matches_won += 1
    for team in {team_of(seat) for seat in outcome.forfeited_seats}:
        by_team[team].forfeits += 1
        by_team[team].absences += not moved
