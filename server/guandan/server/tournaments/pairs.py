"""Pairs as their stored matches show them: for listing, and for rebuilding a ledger after a restart."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import islice
from typing import Final, NamedTuple

from guandan.internal.v1.storage_pb2 import TournamentRecord
from guandan.server.ratings.samples import WHOLE
from guandan.server.store.tournaments import TournamentStore
from guandan.server.tournaments.ledger import Ledger
from guandan.server.tournaments.schedule import Fixture, Schedule
from guandan.server.tournaments.scoring import score_pair
from guandan.server.tournaments.tables import match_ids
from guandan.v1 import match_pb2
from guandan.v1 import tournament_pb2 as pb

_PAIRS_AT_A_TIME: Final = 200


class _StoredPair(NamedTuple):
    fixture: Fixture
    tables: list[match_pb2.Match]
    """Those that have been created."""

    @property
    def is_over(self) -> bool:
        return sum(table.HasField("outcome") for table in self.tables) == self.fixture.tables


async def list_pairs(
    store: TournamentStore, record: TournamentRecord, having: Collection[int], after: int, limit: int
) -> list[pb.Pair]:
    tournament = record.tournament
    fixtures = list(islice(Schedule(tournament.settings, record.stages).fixtures(after, having), limit))
    if record.standings.HasField("sprt"):
        fixtures = [fixture for fixture in fixtures if fixture.number <= tournament.pairs_done]
    return [_show(tournament, pair) for pair in await _read(store, tournament.id, fixtures)]


async def fill_ledger(store: TournamentStore, tournament_id: str, ledger: Ledger) -> tuple[set[int], list[Fixture]]:
    """Record the pairs that are over. Returns the numbers of all that have begun, and those still in play."""
    begun, in_play = set(), []
    fixtures, unread = ledger.schedule.fixtures(), await store.count_matches(tournament_id)
    while unread > 0 and (batch := list(islice(fixtures, _PAIRS_AT_A_TIME))):
        for pair in await _read(store, tournament_id, batch):
            if pair.is_over:
                ledger.record(pair.fixture, score_pair(pair.tables, boards=bool(ledger.settings.boards)))
            elif pair.tables:
                in_play.append(pair.fixture)
            if pair.tables:
                begun.add(pair.fixture.number)
                unread -= len(pair.tables)
    return begun, in_play


async def _read(store: TournamentStore, tournament_id: str, fixtures: Iterable[Fixture]) -> list[_StoredPair]:
    ids = {fixture: match_ids(tournament_id, fixture) for fixture in fixtures}
    found = await store.summaries([match_id for own in ids.values() for match_id in own])
    return [_StoredPair(fixture, [found[id] for id in own if id in found]) for fixture, own in ids.items()]


def _show(tournament: pb.Tournament, stored: _StoredPair) -> pb.Pair:
    """Nothing of the play is read until both tables are over."""
    fixture, boards = stored.fixture, bool(tournament.settings.boards)
    pair = pb.Pair(number=fixture.number, round=fixture.round, entries=fixture.entries, tie_break=fixture.tie_break)
    if tournament.HasField("end_time") and len(stored.tables) < fixture.tables:
        pair.match_ids.extend(table.id for table in stored.tables if table.id)
    elif stored.tables:
        pair.match_ids.extend(match_ids(tournament.id, fixture))
    if not stored.is_over and not tournament.HasField("end_time"):
        pair.state = pb.PAIR_STATE_PLAYING if stored.tables else pb.PAIR_STATE_SCHEDULED
    elif not stored.is_over or (score := score_pair(stored.tables, boards=boards)) is None:
        pair.state = pb.PAIR_STATE_VOID
    else:
        pair.state = pb.PAIR_STATE_COMPLETE
        pair.scores.extend(share / WHOLE for share in score.shares or ())
        for entry, counts in zip(fixture.entries, score.counts, strict=True):
            pair.net_levels.append(counts.net_levels)
            if counts.forfeits:
                pair.forfeited_entries.append(entry)
        if boards and (deals := stored.tables[0].deals or stored.tables[-1].deals):
            pair.level = deals[0].level
    return pair
