"""Results that start from stored sums are those that the matches alone give."""

from contextlib import asynccontextmanager
from itertools import count
from random import Random

import pytest

from guandan.client import Client
from guandan.internal.v1.storage_pb2 import MatchHeader
from guandan.server import Settings, running_server
from guandan.server.errors import StoreFailed
from guandan.server.store.database import Statement
from guandan.server.store.matches import insert_match, update_summary
from guandan.server.store.postgres import PostgresDatabase
from guandan.server.store.sqlite import SqliteDatabase
from guandan.server.store.tournaments import SideWrites, TournamentStore
from guandan.server.tournaments import controls, loading
from guandan.server.tournaments.loading import load_results
from guandan.server.tournaments.pairing import next_stage
from guandan.server.tournaments.pairs import match_ids
from guandan.server.tournaments.results import TournamentResults, score_pair, standings_of
from guandan.server.tournaments.schedule import Schedule
from guandan.v1 import match_pb2
from guandan.v1 import tournament_pb2 as pb
from tests.tournaments.test_controls import MadeUp
from tests.tournaments.test_formats import table
from tests.tournaments.test_service import Event

_end_times = count(1)


@pytest.fixture(autouse=True)
def saves_often(monkeypatch):
    monkeypatch.setattr(loading, "_FEWEST_PAIRS_BETWEEN_SAVES", 2)


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgresql" else None


@pytest.fixture
async def database(url, tmp_path):
    opened = await PostgresDatabase.open(url) if url else SqliteDatabase(tmp_path / "guandan.db")
    yield opened
    await opened.close()


on_sqlite = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


class Stored:
    """A tournament whose made-up matches are written straight to a database."""

    def __init__(self, database, size, **settings):
        self.database, self.store = database, TournamentStore(database)
        self.record = MadeUp(size, **{"format": pb.FORMAT_ROUND_ROBIN, **settings}).record
        self.record.tournament.id = "event"
        self.matches = {}

    @property
    def schedule(self):
        return Schedule(self.record.tournament.settings, self.record.stages)

    async def draw(self):
        if stage := next_stage(self.from_matches()[0]):
            self.record.stages.append(stage)
            await self.store.save(self.record, SideWrites())
        return stage

    async def put(self, match_id, match):
        match.id = match_id
        if match.HasField("outcome"):
            match.end_time.FromMilliseconds(next(_end_times))
        is_new, self.matches[match_id] = match_id not in self.matches, match
        header = MatchHeader(tournament_id="event")
        await self.database.write(*(insert_match(header, match) if is_new else update_summary(match)))

    async def play(self, *numbers, gain=2):
        for number in numbers:
            await self.put(f"event-{number}-1", table(gain))
            await self.put(f"event-{number}-2", table(-gain))

    async def lose(self, *numbers):
        for match_id in (f"event-{number}-{place}" for number in numbers for place in (1, 2)):
            await self.database.write(Statement("DELETE FROM matches WHERE id = ?", [match_id]))
            del self.matches[match_id]
        await self.database.write(Statement("UPDATE ended_matches SET count = (SELECT max(end_number) FROM matches)"))

    def is_over(self, match_id):
        return match_id in self.matches and self.matches[match_id].HasField("outcome")

    def from_matches(self):
        """The results, the numbers of the pairs in play, and those of the pairs that have not begun."""
        results, in_play, waiting = TournamentResults.scheduled_in(self.record), [], []
        for fixture in results.schedule.fixtures():
            ids = match_ids("event", fixture)
            if all(map(self.is_over, ids)):
                tables = [self.matches[each] for each in ids]
                results.record(fixture, score_pair(tables, boards=bool(results.settings.boards)))
            else:
                (waiting if self.matches.keys().isdisjoint(ids) else in_play).append(fixture.number)
        return results, in_play, waiting

    async def check(self):
        results, begun, in_play = await load_results(self.store, self.record)
        expected, *unfinished = self.from_matches()
        assert await self._shown(results) == await self._shown(expected)
        queued = [each.number for own in results.schedule.by_encounter(0) for each in own if each.number not in begun]
        assert [sorted(each.number for each in in_play), sorted(queued)] == unfinished

    async def pairs_summed(self):
        sums, _ = await self.store.sums("event")
        return sum(each.pairs_done for each in sums.encounters) if sums else 0

    async def _shown(self, results):
        standings = await standings_of(results, [entry.name for entry in self.record.tournament.entries])
        return standings, results.encounters, results.pairs_done, results.pairs_void


def random_table(random):
    kinds = [
        match_pb2.Match(state=match_pb2.MATCH_STATE_PLAYING),
        match_pb2.Match(state=match_pb2.MATCH_STATE_ABORTED, outcome={}),
        table(forfeited=[random.randrange(4)]),
        table(random.choice([-3, -1, 1, 2]), moves=random.randrange(1, 30)),
    ]
    return random.choices(kinds, [4, 1, 2, 12])[0]


@on_sqlite
@pytest.mark.parametrize(
    ("size", "settings"),
    [
        (3, {"boards": 6}),
        (4, {"format": pb.FORMAT_GAUNTLET, "boards": 0, "matches": 7}),
        (5, {"format": pb.FORMAT_SWISS, "boards": 3, "rounds": 3}),
        (7, {"format": pb.FORMAT_KNOCKOUT, "boards": 2, "tie_breaks": 2}),
        (2, {"boards": 30, "sprt": {"elo0": 0, "elo1": 300, "alpha": 0.05, "beta": 0.05}}),
    ],
)
async def test_a_load_agrees_with_the_matches_whenever_it_comes(database, size, settings):
    event, random = Stored(database, size, **settings), Random(size)
    while await event.draw():
        ids = [match_id for fixture in event.schedule.fixtures() for match_id in match_ids("event", fixture)]
        while unfinished := [match_id for match_id in ids if not event.is_over(match_id)]:
            await event.put(random.choice(unfinished[:8]), random_table(random))
            if random.random() < 0.3:
                await event.check()
    await event.check()
    assert 0 <= event.from_matches()[0].pairs_done - await event.pairs_summed() < 2


async def test_the_hosts_controls_change_what_was_summed(database):
    event = Stored(database, 3, boards=3)
    await event.draw()
    await event.play(*range(1, 8))
    await event.check()
    for state in (pb.ENTRY_STATE_DISQUALIFIED, pb.ENTRY_STATE_WITHDRAWN, pb.ENTRY_STATE_ENTERED):
        controls.set_entry_state(event.record, 1, state)
        await event.check()
    controls.enter_late(event.record, pb.Entry(name="late"))
    await event.play(10, 11, gain=-1)
    await event.check()
    await controls.replay_pair(event.store, event.record, 2)
    await event.check()
    await event.play(event.schedule.pairs, 8, gain=-3)
    await event.check()
    # The write of the replay was lost, and the sums that count it were not.
    await event.lose(event.schedule.pairs)
    del event.record.stages[-1]
    await event.check()


async def test_a_load_reads_only_the_pairs_since_the_sums_even_far_into_the_schedule(database, monkeypatch):
    event, read = Stored(database, 4, boards=1000), []
    await event.draw()
    await event.play(*range(1, 121, 6))
    await event.check()
    controls.enter_late(event.record, pb.Entry(name="late"))
    await event.play(5000)
    await event.put("event-9000-2", match_pb2.Match(state=match_pb2.MATCH_STATE_PLAYING))
    tables = event.store.tables
    monkeypatch.setattr(event.store, "tables", lambda ids: read.extend(ids) or tables(ids))
    await event.check()
    assert sorted(read) == ["event-5000-1", "event-5000-2", "event-9000-1", "event-9000-2"]


@on_sqlite
async def test_pairs_that_are_not_among_the_latest_are_found_too(database, monkeypatch):
    monkeypatch.setattr(loading, "_MOST_LATEST_MATCHES", 3)
    event = Stored(database, 3, boards=200)
    await event.draw()
    await event.play(590, 2, 300, 1, 7)
    await event.check()
    assert await event.pairs_summed() == 5


@pytest.mark.parametrize("lost", [(3, 4), (4,)], ids=["ended before the load", "ended during it"])
async def test_sums_hold_nothing_that_a_database_has_lost_since_it_was_read(database, monkeypatch, lost):
    event = Stored(database, 2, boards=9)
    await event.draw()
    await event.play(1, 2, 3)
    count_matches, save_sums = event.store.count_matches, event.store.save_sums

    async def play_on_and_count(*arguments):
        await event.play(4)
        return await count_matches(*arguments)

    async def go_back_and_save(*arguments):
        await event.lose(*lost)
        await event.play(*lost, gain=-3)
        await save_sums(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(event.store, "count_matches", play_on_and_count)
        patch.setattr(event.store, "save_sums", go_back_and_save)
        assert (await load_results(event.store, event.record)).results.pairs_done == 4
    assert await event.pairs_summed() == (0 if 3 in lost else 3)
    await event.check()


@on_sqlite
@pytest.mark.parametrize("did_land", [False, True])
async def test_a_save_that_fails_fails_no_load(database, monkeypatch, did_land):
    event = Stored(database, 2, boards=9)
    await event.draw()
    await event.play(1, 2, 3)
    write = database.write

    async def fail(*statements):
        if did_land:
            await write(*statements)
        raise StoreFailed("the connection was lost")

    with monkeypatch.context() as patch:
        patch.setattr(database, "write", fail)
        await event.check()
    assert await event.pairs_summed() == 3 * did_land
    await event.check()


@on_sqlite
async def test_damaged_sums_are_replaced_and_a_running_pair_is_never_counted(database):
    event = Stored(database, 2, boards=9)
    await event.draw()
    await event.play(1, 2, 3)
    await database.write(Statement("UPDATE tournaments SET sums = ?", [b"\xff"]))
    await event.check()
    assert await event.pairs_summed() == 3
    assert (await load_results(event.store, event.record, [event.schedule.fixture(2)])).results.pairs_done == 2


async def test_a_director_stores_sums_as_it_goes_and_a_restart_changes_no_result(tmp_path):
    @asynccontextmanager
    async def started():
        settings = Settings(grpc_port=0, http_port=0, database=str(tmp_path / "guandan.db"))
        async with running_server(settings) as server, Client(server.grpc_address, server.admin_token) as admin:
            yield admin, TournamentStore(server.database)

    async with started() as (admin, store):
        event = await Event.start(admin, "absent", "away", boards=7, concurrency=1, clock={"ready_ms": 1})
        await event.end()
        assert sum(each.pairs_done for each in (await store.sums(event.id))[0].encounters) == 6
        # It is live again, and paused.
        for entry in (0, 1):
            await admin.set_entry_state(event.id, entry, pb.ENTRY_STATE_ENTERED)
        await admin.replay_pair(event.id, 3)
        before = await admin.get_standings(event.id)
    async with started() as (admin, _):
        assert await admin.get_standings(event.id) == before
        await admin.resume_tournament(event.id)
        event.host = admin
        tournament, rows = await event.end()
    assert (tournament.pairs_done, tournament.pairs_void, rows["absent"].forfeits) == (8, 1, 14)
