"""`ListEndedMatches` skips no match, whatever happens to the server or its database."""

import asyncio
import random
from contextlib import AsyncExitStack

import asyncpg
import pytest

from guandan.client import Client
from guandan.client.client import connection_of
from guandan.server import Settings, running_server
from guandan.server.store.database import Statement
from guandan.v1 import match_pb2, match_service_pb2_grpc, tournament_pb2
from guandan.v1.match_service_pb2 import ListEndedMatchesRequest
from tests.processes import ServerProcess
from tests.replicas.support import ADMIN_TOKEN, running_replica
from tests.server.support import PATIENCE, metrics_of, new_backend, refused, seat_table, until

LONGEST_WAIT_MS = 30_000


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def database(request, tmp_path):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else str(tmp_path / "guandan.db")


@pytest.fixture
def settings(database):
    return {"database": database, "admin_token": ADMIN_TOKEN}


@pytest.fixture
async def backend(admin):
    return await new_backend(admin, "club")


on_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


async def read(caller, cursor="", **fields):
    """One call, without the SDK's paging. Returns the ids and the cursor."""
    connection = connection_of(caller)
    method = match_service_pb2_grpc.MatchServiceStub(connection.channel).ListEndedMatches
    page = await connection.call(method, ListEndedMatchesRequest(cursor=cursor, **fields))
    assert page.cursor
    return [match.id for match in page.matches], page.cursor


async def end_matches(creator, count=1):
    ids = [(await creator.create_match()).match.id for _ in range(count)]
    for match_id in ids:
        await creator.abort_match(match_id)
    return ids


async def until_waiting(server, calls):
    async def are_waiting():
        return (await metrics_of(server))["guandan_open_streams", "feed"] == calls

    await until(are_waiting)


async def test_the_feed_has_the_callers_matches_in_the_order_of_their_ending(server, admin, backend):
    nothing, at_the_start = await read(backend)
    last, played = await seat_table(backend), await seat_table(backend, is_private=True)
    await played.play_out()
    [foreign], [aborted] = await end_matches(await new_backend(admin, "rival")), await end_matches(backend)
    entries = [tournament_pb2.Entry(name=name) for name in "ab"]
    settings = tournament_pb2.TournamentSettings(boards=1, clock={"ready_ms": 1})
    event = (await backend.create_tournament(settings, entries, start=True)).tournament
    await until(lambda: server.lobby.store.ended_ids(event.id))

    first, cursor = await read(backend, at_the_start, page_size=1)
    second, cursor = await read(backend, cursor)
    assert (nothing, first, second) == ([], [played.id], [aborted])
    assert await read(backend, cursor, wait_ms=1) == ([], cursor)
    await last.host.abort_match(last.id)
    assert (await read(backend, cursor))[0] == [last.id]
    assert (await read(admin))[0] == [played.id, foreign, aborted, last.id]
    shown = (await anext(backend.list_ended_matches())).matches[0]
    assert shown == (await backend.get_match(played.id)).snapshot.match
    assert (shown.state, len(shown.deals), len(shown.secret)) == (match_pb2.MATCH_STATE_FINISHED, 1, 64)


@on_sqlite
async def test_a_bad_request_is_refused(admin, backend):
    await end_matches(backend, 3)
    _, cursor = await read(backend)
    changed = cursor[:30] + ("A" if cursor[30] != "A" else "B") + cursor[31:]
    for bad in ("3", " ", "掼", "\0", cursor[:-1], cursor[:-32], cursor[:16], changed, (await read(admin))[1]):
        with refused("INVALID_REQUEST"):
            await read(backend, bad)
    for fields in ({"wait_ms": -1}, {"wait_ms": LONGEST_WAIT_MS + 1}, {"page_size": -1}):
        with refused("INVALID_REQUEST"):
            await read(backend, **fields)


async def test_a_cursor_outlives_deleted_and_unreadable_matches(server, admin, backend):
    handled = await end_matches(backend, 4)
    _, cursor = await read(backend)
    damaged, deleted, kept = await end_matches(backend, 3)
    await server.database.write(Statement("UPDATE matches SET summary = ? WHERE id = ?", [b"\xff", damaged]))
    await admin.delete_match(deleted)
    for match_id in handled:
        await admin.delete_match(match_id)
        assert (await read(backend, cursor))[0] == [kept]
    assert (await read(backend, (await read(backend, cursor, page_size=1))[1]))[0] == [kept]


async def test_nothing_is_skipped_however_far_the_database_goes_back(server, admin, backend):
    """The rows are written directly: some of the newest endings are undone, and their numbers go to others."""
    chance, stored, cursor, results = random.Random(1), [], "", {}
    ids = await end_matches(backend, 40)
    for round_number in range(40):
        lost = min(len(stored), chance.choice([0, 1, 1, 2, 3, 5, 9, 40]))
        del stored[len(stored) - lost :]
        live = sorted(set(ids) - {match_id for match_id, _ in stored})
        if chance.random() < 0.5:
            chance.shuffle(live)
        stored += [(match_id, round_number) for match_id in live[: chance.randrange(15)]]
        end = "UPDATE matches SET end_number = ?, ended_ms = ? WHERE id = ?"
        await server.database.write(
            Statement("UPDATE matches SET end_number = NULL, ended_ms = NULL"),
            *(Statement(end, [number, ended_ms, match_id]) for number, (match_id, ended_ms) in enumerate(stored, 1)),
        )
        got = []
        while (page := await read(backend, cursor, page_size=chance.randint(1, 20)))[0]:
            got, cursor = got + page[0], page[1]
        new = [match_id for match_id, ended_ms in stored if results.get(match_id) != ended_ms]
        assert got == [match_id for match_id, _ in stored[len(stored) - len(got) :]]
        assert len(got) >= len(new)
        assert lost or got == new
        results = dict(stored)


@on_sqlite
async def test_a_waiting_call_is_answered_by_an_ending_and_refused_by_a_revocation(server, backend):
    waiting = [asyncio.create_task(read(backend, wait_ms=LONGEST_WAIT_MS)) for _ in range(16)]
    await until_waiting(server, 16)
    with refused("LIMIT_REACHED"):
        await read(backend, wait_ms=1)
    assert (await read(backend))[0] == []
    ended = await end_matches(backend)
    answers = await asyncio.gather(*waiting)
    assert [ids for ids, _ in answers] == [ended] * 16

    revoked = asyncio.create_task(read(backend, answers[0][1], wait_ms=LONGEST_WAIT_MS))
    await until_waiting(server, 1)
    await backend.revoke_token()
    with refused("BAD_TOKEN"):
        await revoked
    await until_waiting(server, 0)


async def test_a_waiting_call_is_answered_when_the_server_stops(settings):
    async with AsyncExitStack() as serving:
        server = await serving.enter_async_context(running_server(Settings(grpc_port=0, http_port=0, **settings)))
        async with Client(server.grpc_address, ADMIN_TOKEN, retry_for=0) as admin:
            waiting = asyncio.create_task(read(admin, wait_ms=LONGEST_WAIT_MS))
            await until_waiting(server, 1)
            await serving.aclose()
            assert (await waiting)[0] == []


@pytest.mark.slow
async def test_an_ending_on_another_replica_cannot_overtake_one_that_is_slow_to_commit(postgres_url):
    async def table_on(replica):
        async with asyncio.timeout(PATIENCE):
            while not replica.owns(table := await seat_table(replica.admin)):
                pass
        return table

    async with running_replica(postgres_url) as first, running_replica(postgres_url) as second:
        slow, quick = await table_on(first), await table_on(second)
        waiting = asyncio.create_task(read(second.admin, wait_ms=LONGEST_WAIT_MS))
        await until_waiting(second.server, 1)

        # A transaction numbers its ending before it writes the log's entry, which this uncommitted row holds up.
        sequence = (await slow.snapshot()).sequence
        blocker = await asyncpg.connect(postgres_url)
        await blocker.execute("BEGIN")
        insert = "INSERT INTO guandan.log_entries SELECT number, $1, '' FROM guandan.matches WHERE id = $2"
        await blocker.execute(insert, sequence + 1, slow.id)

        async def abort_and_be_held_up(table, blocked):
            async def is_held_up():
                held = "SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE NOT granted"
                await blocker.execute("SELECT pg_stat_clear_snapshot()")
                return await blocker.fetchval(f"{held} AND query LIKE $1", blocked)

            aborting = asyncio.create_task(table.host.abort_match(table.id))
            await until(is_held_up)
            return aborting

        try:
            aborts = [
                await abort_and_be_held_up(slow, "INSERT INTO log_entries%"),
                await abort_and_be_held_up(quick, "UPDATE ended_matches%"),
            ]
            assert (await read(first.admin))[0] == []
        finally:
            await blocker.close()
        await asyncio.gather(*aborts)
        ids, cursor = await waiting
        assert ids + (await read(first.admin, cursor))[0] == [slow.id, quick.id]


@pytest.mark.slow
async def test_a_reader_gets_every_match_once_through_a_kill_of_the_server(database, tmp_path):
    def restart():
        if process.process:
            process.kill()
        process.start("--lease-seconds", 2, GUANDAN_ADMIN_TOKEN=ADMIN_TOKEN)

    async def end_matches_until_told():
        while not is_enough.is_set():
            ended.extend(await end_matches(backend))

    async def follow():
        async for page in backend.list_ended_matches(follow=True, page_size=3):
            seen.extend(match.id for match in page.matches)

    ended, seen, is_enough = [], [], asyncio.Event()
    with ServerProcess(tmp_path, database) as process:
        await asyncio.to_thread(restart)
        async with Client(process.grpc_address, ADMIN_TOKEN, retry_for=PATIENCE) as admin, asyncio.TaskGroup() as tasks:
            backend = await new_backend(admin, "club")
            reader, writers = tasks.create_task(follow()), [tasks.create_task(end_matches_until_told()) for _ in "abc"]
            await until(lambda: len(seen) >= 10)
            await asyncio.to_thread(restart)
            before = len(seen)
            await until(lambda: len(seen) >= before + 10)
            is_enough.set()
            await asyncio.gather(*writers)
            await until(lambda: len(seen) >= len(ended))
            reader.cancel()
    assert sorted(seen) == sorted(ended)
