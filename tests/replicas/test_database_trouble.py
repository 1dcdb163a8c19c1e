"""A PostgreSQL that is away, or that comes back as an older copy of itself, under a running server."""

import asyncio
import json
import subprocess
import threading

import asyncpg
import pytest

from guandan.client import Bot, Client, ClientError, person, remote_bot, serve_bot
from guandan.client.client import connection_of
from guandan.engine.logs import first_fault
from guandan.server import Settings, running_server
from guandan.v1 import match_service_pb2, match_service_pb2_grpc, tournament_pb2
from tests.ports import free_port
from tests.postgres import Postgres
from tests.processes import ServerProcess
from tests.replicas.support import ADMIN_TOKEN
from tests.server.support import PATIENCE, http_get, metrics_of, refused, seat_table, until


class RestorablePostgres(Postgres):
    def take_copy(self):
        self.crash()
        subprocess.run(["cp", "-a", "data", "copy"], cwd=self._folder, check=True)
        self.start()

    def go_back_to_copy(self):
        self.crash()
        subprocess.run(["sh", "-c", "rm -r data && mv copy data"], cwd=self._folder, check=True)
        self.start()


@pytest.fixture
def own_postgres():
    with RestorablePostgres() as running:
        yield running


@pytest.fixture
def replica(own_postgres, tmp_path):
    with ServerProcess(tmp_path, own_postgres.new_database()) as process:
        yield process.start("--grace-seconds", 0, GUANDAN_ADMIN_TOKEN=ADMIN_TOKEN)


@pytest.fixture
async def client(replica):
    async with Client(replica.grpc_address, "", retry_for=PATIENCE) as client:
        yield client


def logged(replica, event):
    return [json.loads(line) for line in replica.log if f'"event": "{event}"' in line]


async def until_metric(replica, name, value):
    async def has_value():
        return (await metrics_of(replica)).get((name,)) == value

    await until(has_value)


async def until_refused(reason, call):
    async def is_refused():
        try:
            await call()
        except ClientError as error:
            return error.reason == reason

    await until(is_refused)


@pytest.mark.slow
async def test_matches_and_tokens_go_on_from_what_is_stored(own_postgres, replica, client):
    admin = client.with_token(ADMIN_TOKEN)
    table, finishing = await seat_table(client), await seat_table(client)
    revoked = await admin.create_account("revoked")
    kept = await table.play(0, "S3")
    await asyncio.to_thread(own_postgres.take_copy)

    lost = await table.play(1, "S4")
    await finishing.play_out()
    [read_before] = [page async for page in admin.list_ended_matches()]
    lost_table, lost_account = await seat_table(client), admin.with_token((await admin.create_account("lost")).secret)
    await lost_account.create_match()
    await admin.revoke_token(revoked.token.id)
    watching = table.guest.watch_match(table.id)
    assert (await anext(watching)).events[-1] == lost
    await asyncio.to_thread(own_postgres.go_back_to_copy)

    # No call is needed for the server to notice.
    async with asyncio.timeout(PATIENCE):
        while not (message := await anext(watching)).start_over:
            pass
    assert (message.events[-1], list(message.snapshot.view.seats_to_act)) == (kept, [1])
    await watching.aclose()
    await until_refused("NOT_FOUND", lambda: client.get_match(lost_table.id))
    for gone in (lost_account, admin.with_token(revoked.secret)):
        with refused("BAD_TOKEN"):
            await gone.create_match()

    assert (await table.play(1, "CK")).sequence == lost.sequence
    request = match_service_pb2.WatchMatchRequest(
        match_id=table.id, after_sequence=lost.sequence, after_time_ms=lost.time_ms
    )
    resumed = match_service_pb2_grpc.MatchServiceStub(connection_of(client).channel).WatchMatch(request)
    assert (await resumed.read()).start_over
    resumed.cancel()
    for each in (table, finishing):
        await each.play_out()
    # The first of these endings has the number of the one that was lost.
    [read_after] = [page async for page in admin.list_ended_matches(read_before.cursor)]
    assert [match.id for match in read_after.matches] == [table.id, finishing.id]
    assert (await metrics_of(replica))["guandan_database_rewinds_total",] == 1
    assert len(logged(replica, "database went back")) == 1
    assert {table.id, lost_table.id} <= {line["match"] for line in logged(replica, "match went back")}

    replica.stop()
    replica.start(GUANDAN_ADMIN_TOKEN=ADMIN_TOKEN)
    for each in (table, finishing):
        assert first_fault(json.loads(await client.get_match_log(each.id))) is None
    assert revoked.token.id not in [token.id async for token in admin.list_tokens()]


class ChecksItsHistory(Bot):
    """Plays only as many turns as the test allows, and fails if the events that it was sent do not add up."""

    turns_allowed = None

    def choose(self, turn):
        played = sum(len(past.action.cards) for past in turn.view.history)
        assert played + sum(turn.view.card_counts) == 108
        assert self.turns_allowed.acquire(timeout=PATIENCE)
        return turn.legal_actions[0]


@pytest.mark.slow
async def test_a_tournament_and_its_bots_go_on_from_what_is_stored(own_postgres, replica, client, monkeypatch):
    monkeypatch.setattr(ChecksItsHistory, "turns_allowed", allowed := threading.Semaphore(0))
    entries = [tournament_pb2.Entry(name="sdk"), tournament_pb2.Entry(name="greedy", strategy="greedy")]
    settings = tournament_pb2.TournamentSettings(boards=4, concurrency=1, clock={"move_ms": 600_000})
    created = await client.create_tournament(settings, entries, start=True, seed=1)
    event_id = created.tournament.id
    playing = asyncio.create_task(serve_bot(ChecksItsHistory, client, created.entry_tokens[0].slot_tokens))

    async def play_until(pairs):
        async def is_reached():
            allowed.release(4)
            return (await client.get_tournament(event_id)).pairs_done >= pairs

        await until(is_reached)

    await play_until(1)
    await asyncio.to_thread(own_postgres.take_copy)
    await play_until(3)
    lost = await client.create_tournament(settings, entries)
    await asyncio.to_thread(own_postgres.go_back_to_copy)
    await until_metric(replica, "guandan_database_rewinds_total", 1)
    await until_refused("NOT_FOUND", lambda: client.get_tournament(lost.tournament.id))
    assert (await client.get_tournament(event_id)).pairs_done < 3

    allowed.release(10_000)
    await asyncio.wait_for(playing, PATIENCE)
    final = await client.get_standings(event_id)
    assert final.tournament.state == tournament_pb2.TOURNAMENT_STATE_FINISHED
    for row in final.standings.rows:
        assert (row.pairs, row.deals, row.forfeits, row.tally.crashes, row.tally.illegal) == (4, 8, 0, 0, 0)
    match_ids = [match_id async for pair in client.list_pairs(event_id) for match_id in pair.match_ids]
    assert [first_fault(json.loads(await client.get_match_log(each))) for each in match_ids] == [None] * 8


@pytest.mark.slow
async def test_an_outage_is_one_log_line_at_each_end_and_a_metric(own_postgres, replica):
    await asyncio.to_thread(own_postgres.crash)
    await until_metric(replica, "guandan_database_up", 0)
    async with Client(replica.grpc_address, "", retry_for=0) as client:
        for _ in range(5):
            with refused("UNAVAILABLE"):
                await client.create_match([person(), remote_bot()])
    await asyncio.to_thread(own_postgres.start)
    await until_metric(replica, "guandan_database_up", 1)
    await until(lambda: logged(replica, "database recovered"))
    [failing] = logged(replica, "database failing")
    assert "connection" in failing["cause"]
    assert len(logged(replica, "database recovered")) == 1
    assert (await metrics_of(replica))["guandan_database_rewinds_total",] == 0


async def test_a_replica_is_not_ready_until_it_has_joined(postgres_url):
    port = free_port()
    settings = Settings(grpc_port=0, http_port=port, database=postgres_url, admin_token=ADMIN_TOKEN)
    async with running_server(settings) as server:
        pass
    blocker = await asyncpg.connect(postgres_url)
    await blocker.execute("BEGIN; LOCK guandan.replicas")

    async def is_joining():
        return await blocker.fetchval("SELECT count(*) FROM pg_locks WHERE NOT granted")

    running = running_server(settings)
    starting = asyncio.create_task(running.__aenter__())
    try:
        await until(is_joining)
        assert (await http_get(server, "/readyz"))[0] == 503
    finally:
        await blocker.close()
        server = await starting
    try:
        assert (await http_get(server, "/readyz"))[0] == 200
        async with Client(server.grpc_address, "", retry_for=0) as client:
            await client.create_match()
    finally:
        await running.__aexit__(None, None, None)


@pytest.mark.slow
async def test_a_replica_whose_tables_are_all_busy_writes_again(own_postgres, replica, client):
    tables = [
        await seat_table(client, seed=1, clock={"move_ms": 1, "max_timeouts": 10_000}, deals=0) for _ in range(60)
    ]
    await asyncio.to_thread(own_postgres.take_copy)
    await client.create_match()
    await asyncio.to_thread(own_postgres.go_back_to_copy)
    await until_metric(replica, "guandan_database_rewinds_total", 1)
    await client.create_match()
    sequence = (await tables[0].snapshot()).sequence
    await tables[0].event("played", lambda event: event.sequence > sequence)
