"""The two tables of a pair: their ids, their deals and who sits where.

Slot i always sits in seat i, and every pair has a secret of its own. So no slot sees two hands of a board, or a
board twice.
"""

from __future__ import annotations

from collections.abc import Collection
from itertools import permutations
from typing import Final

from guandan import wire
from guandan.engine import Position
from guandan.engine.cards import LEVELS
from guandan.engine.seats import SEATS, partner_of, team_of
from guandan.engine.shuffle import derive
from guandan.internal.v1 import storage_pb2
from guandan.internal.v1.storage_pb2 import TournamentRecord
from guandan.server.access.callers import Grant, Role
from guandan.server.lobby.lobby import NewMatch
from guandan.server.tournaments.schedule import Fixture
from guandan.v1 import match_pb2
from guandan.v1 import tournament_pb2 as pb

_ORDERS: Final = tuple(permutations(SEATS, 3))
_PARTNERS_FIRST: Final = tuple(order for order in _ORDERS if order[1] == partner_of(order[0]))


def slot_grants(tournament: pb.Tournament, entry: int) -> list[Grant]:
    if tournament.entries[entry].strategy:
        return []
    return [Grant(Role.SLOT, tournament.id, f"{entry}.{slot}") for slot in SEATS]


def match_ids(tournament_id: str, fixture: Fixture) -> list[str]:
    return [f"{tournament_id}-{fixture.number}-{table + 1}" for table in range(fixture.tables)]


def entry_at(fixture: Fixture, table: int, seat: int) -> int:
    return fixture.entries[team_of(seat) ^ table]


def new_matches(record: TournamentRecord, fixture: Fixture, absent: Collection[int]) -> list[NewMatch]:
    """The entries that are `absent` forfeit them as they are created."""
    tournament, settings = record.tournament, record.tournament.settings
    secret, ids = derive(record.secret, f"pair {fixture.number}"), match_ids(tournament.id, fixture)
    start = wire.position_to_wire(_board(secret, settings) if settings.boards else Position())
    table_settings = match_pb2.MatchSettings(
        title=settings.title,
        rules=settings.rules,
        deals=1 if settings.boards else 0,
        clock=settings.clock,
        hints=False,
        autoplay=False,
        card_counter=True,
    )
    slots = {entry: slot_grants(tournament, entry) for entry in fixture.entries}
    matches = []
    for table, match_id in enumerate(ids):
        entries = {seat: entry_at(fixture, table, seat) for seat in SEATS}
        header = storage_pb2.MatchHeader(
            secret=secret,
            start=start,
            creator=record.creator,
            tournament_id=tournament.id,
            slots=[slots[entry][seat].holder if slots[entry] else "" for seat, entry in entries.items()],
            twins=[twin for twin in ids if twin != match_id],
        )
        players = {seat: _player(tournament.entries[entry]) for seat, entry in entries.items()}
        forfeited = [seat for seat, entry in entries.items() if entry in absent]
        matches.append(NewMatch(match_id, header, table_settings, players, tournament.prearranged, forfeited=forfeited))
    return matches


def _board(secret: bytes, settings: pb.TournamentSettings) -> Position:
    """The level is nobody's, so no board can pass A."""
    level = LEVELS[int.from_bytes(derive(secret, "level")) % len(LEVELS)]
    if not settings.tribute:
        return Position(level=level)
    orders = _ORDERS if settings.rules.single_tribute else _PARTNERS_FIRST
    return Position(level=level, previous_order=orders[int.from_bytes(derive(secret, "order")) % len(orders)])


def _player(entry: pb.Entry) -> match_pb2.Player:
    kind = match_pb2.PLAYER_KIND_BUILT_IN_BOT if entry.strategy else match_pb2.PLAYER_KIND_REMOTE_BOT
    return match_pb2.Player(kind=kind, name=entry.name, strategy=entry.strategy)
