"""A pair's two tables: how they are set up, and what their stored matches say about the pair.

Slot i always sits in seat i, and every pair has a secret of its own. So no slot sees two hands of a board, or a
board twice.
"""

from collections.abc import AsyncIterator, Collection, Iterable, Iterator
from itertools import islice, permutations
from typing import Final, NamedTuple

from guandan import wire
from guandan.engine import Position
from guandan.engine.cards import LEVELS
from guandan.engine.seats import SEATS, partner_of, team_of
from guandan.engine.shuffle import derive
from guandan.internal.v1 import storage_pb2
from guandan.internal.v1.storage_pb2 import TournamentRecord
from guandan.server.access.callers import Grant, Role
from guandan.server.lobby.lobby import NewMatch
from guandan.server.ratings.samples import WHOLE
from guandan.server.store.tournaments import TournamentStore
from guandan.server.tournaments.results import PairScore, score_pair
from guandan.server.tournaments.schedule import Fixture, Schedule
from guandan.v1 import match_pb2
from guandan.v1 import tournament_pb2 as pb

_ORDERS: Final = tuple(permutations(SEATS, 3))
_PARTNERS_FIRST: Final = tuple(order for order in _ORDERS if order[1] == partner_of(order[0]))
_PAIRS_AT_A_TIME: Final = 200


def slot_grants(tournament: pb.Tournament, entry: int) -> list[Grant]:
    if tournament.entries[entry].strategy:
        return []
    return [Grant(Role.SLOT, tournament.id, f"{entry}.{slot}") for slot in SEATS]


def entry_of_slot(holder: str) -> int:
    """`holder` is that of one of `slot_grants`."""
    return int(holder.rpartition("/")[2].partition(".")[0])


def match_ids(tournament_id: str, fixture: Fixture) -> list[str]:
    return [f"{tournament_id}-{fixture.number}-{table + 1}" for table in range(fixture.tables)]


def pair_number(match_id: str) -> int:
    """`match_id` is one of `match_ids`."""
    return int(match_id.split("-")[1])


def entry_at(fixture: Fixture, table: int, seat: int) -> int:
    return fixture.entries[team_of(seat) ^ table]


def new_matches(record: TournamentRecord, fixture: Fixture, absent: Collection[int]) -> list[NewMatch]:
    """A pair's tables. The `absent` entries forfeit them as they are created."""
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
        is_private=settings.is_private,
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
            ladder_id=tournament.ladder_id,
            slots=[slots[entry][seat].holder if slots[entry] else "" for seat, entry in entries.items()],
            twins=[twin for twin in ids if twin != match_id],
        )
        players = {seat: _player(tournament.entries[entry]) for seat, entry in entries.items()}
        forfeited = [seat for seat, entry in entries.items() if entry in absent]
        matches.append(NewMatch(match_id, header, table_settings, players, tournament.prearranged, forfeited=forfeited))
    return matches


def _board(secret: bytes, settings: pb.TournamentSettings) -> Position:
    """The level belongs to neither team, so winning a board at A does not count as passing A."""
    level = LEVELS[int.from_bytes(derive(secret, "level")) % len(LEVELS)]
    if not settings.tribute:
        return Position(level=level)
    orders = _ORDERS if settings.rules.single_tribute else _PARTNERS_FIRST
    return Position(level=level, previous_order=orders[int.from_bytes(derive(secret, "order")) % len(orders)])


def _player(entry: pb.Entry) -> match_pb2.Player:
    kind = match_pb2.PLAYER_KIND_BUILT_IN_BOT if entry.strategy else match_pb2.PLAYER_KIND_REMOTE_BOT
    return match_pb2.Player(kind=kind, name=entry.name, strategy=entry.strategy)


class StoredPair(NamedTuple):
    fixture: Fixture
    tables: list[match_pb2.Match]
    """Those that have been created."""
    end_number: int | None
    """Once all its tables have ended: the number of the last of those endings."""

    @property
    def is_over(self) -> bool:
        return sum(table.HasField("outcome") for table in self.tables) == self.fixture.tables


async def list_pairs(
    store: TournamentStore, record: TournamentRecord, with_entries: Collection[int], after: int, limit: int
) -> list[pb.Pair]:
    tournament, schedule = record.tournament, Schedule(record.tournament.settings, record.stages)
    fixtures = list(islice(schedule.fixtures(after, with_entries), limit))
    if record.standings.HasField("sprt"):
        fixtures = [fixture for fixture in fixtures if fixture.number <= tournament.pairs_done]
    return [_show(record, schedule, pair) for pair in await _read(store, tournament.id, fixtures)]


async def complete_pairs(store: TournamentStore, record: TournamentRecord) -> list[tuple[pb.Pair, PairScore]]:
    """The pairs that count, in order. They are read from the database alone, so any replica can ask."""
    tournament, complete = record.tournament, []
    schedule = Schedule(tournament.settings, record.stages)
    fixtures = schedule.fixtures()
    if record.standings.HasField("sprt"):
        fixtures = islice(fixtures, tournament.pairs_done)
    async for pair in begun_pairs(store, tournament.id, fixtures, await store.count_matches(tournament.id)):
        if score := _score(record, schedule, pair):
            complete.append((_show(record, schedule, pair), score))
    return complete


async def begun_pairs(
    store: TournamentStore, tournament_id: str, fixtures: Iterator[Fixture], matches: int
) -> AsyncIterator[StoredPair]:
    """Stops once it has found so many matches, since a long schedule may have barely begun."""
    while matches > 0 and (batch := list(islice(fixtures, _PAIRS_AT_A_TIME))):
        for pair in await _read(store, tournament_id, batch):
            if pair.tables:
                matches -= len(pair.tables)
                yield pair


async def _read(store: TournamentStore, tournament_id: str, fixtures: Iterable[Fixture]) -> list[StoredPair]:
    ids = {fixture: match_ids(tournament_id, fixture) for fixture in fixtures}
    found, pairs = await store.tables([match_id for own in ids.values() for match_id in own]), []
    for fixture, own in ids.items():
        tables = [found[id] for id in own if id in found]
        end_numbers = [table.end_number for table in tables if table.end_number is not None]
        last_end = max(end_numbers) if len(end_numbers) == fixture.tables else None
        pairs.append(StoredPair(fixture, [table.summary for table in tables], last_end))
    return pairs


def _score(record: TournamentRecord, schedule: Schedule, stored: StoredPair) -> PairScore | None:
    """None unless the pair is over and counts."""
    fixture = stored.fixture
    is_void = fixture.number in schedule.replayed_as or any(entry in record.disqualified for entry in fixture.entries)
    if is_void or not stored.is_over:
        return None
    return score_pair(stored.tables, boards=bool(record.tournament.settings.boards))


def _show(record: TournamentRecord, schedule: Schedule, stored: StoredPair) -> pb.Pair:
    """Shows no result until both tables are over, since one table's result says something about the other's cards."""
    tournament, fixture = record.tournament, stored.fixture
    pair = pb.Pair(number=fixture.number, round=fixture.round, entries=fixture.entries, tie_break=fixture.tie_break)
    pair.replays, pair.replayed_as = fixture.replays, schedule.replayed_as.get(fixture.number, 0)
    if tournament.HasField("end_time") and len(stored.tables) < fixture.tables:
        pair.match_ids.extend(table.id for table in stored.tables if table.id)
    elif stored.tables:
        pair.match_ids.extend(match_ids(tournament.id, fixture))
    if not stored.is_over and not tournament.HasField("end_time"):
        pair.state = pb.PAIR_STATE_PLAYING if stored.tables else pb.PAIR_STATE_SCHEDULED
    elif (score := _score(record, schedule, stored)) is None:
        pair.state = pb.PAIR_STATE_VOID
    else:
        pair.state = pb.PAIR_STATE_COMPLETE
        pair.scores.extend(share / WHOLE for share in score.shares or ())
        for entry, counts in zip(fixture.entries, score.counts, strict=True):
            pair.net_levels.append(counts.net_levels)
            if counts.forfeits:
                pair.forfeited_entries.append(entry)
        if tournament.settings.boards and (deals := stored.tables[0].deals or stored.tables[-1].deals):
            pair.level = deals[0].level
    return pair
