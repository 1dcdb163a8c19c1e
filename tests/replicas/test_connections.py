"""The ways in which the road to PostgreSQL fails or differs, short of a clean crash."""

import asyncio
import os
import random
import shutil
import subprocess
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from urllib.parse import urlsplit

import asyncpg
import pytest

from guandan.server import CannotStart
from guandan.server.errors import StoreFailed
from guandan.server.store.database import Conflict, Statement
from guandan.server.store.leases import Leases, Port
from guandan.server.store.postgres import PostgresDatabase
from guandan.server.store.schema import MIGRATIONS
from tests import needs
from tests.ports import free_port
from tests.replicas.support import running_replica
from tests.server.support import seat_table, until


def account(name):
    return Statement("INSERT INTO accounts (name, created_ms) VALUES (?, 0)", [name])


def through(port, url):
    return urlsplit(url)._replace(netloc=f"guandan@127.0.0.1:{port}").geturl()


@asynccontextmanager
async def opened(url):
    database = await PostgresDatabase.open(url)
    try:
        yield database
    finally:
        await database.close()


class Cable:
    """A proxy whose connections can go silent without closing, as when the database's machine loses power."""

    def __init__(self, url):
        self._target = urlsplit(url)

    async def __aenter__(self):
        self.is_cut, self.connections = False, 0
        self._silent, self._writers = set(), []
        self._server = await asyncio.start_server(self._carry, "127.0.0.1", 0)
        self.url = through(self._server.sockets[0].getsockname()[1], self._target.geturl())
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for writer in self._writers:
            writer.transport.abort()

    def cut(self):
        """Connections made before `mend` stay silent for good."""
        self.is_cut = True
        self._silent.update(self._writers)

    def mend(self):
        self.is_cut = False

    async def _carry(self, reader, writer):
        self.connections += 1
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target.port)
        self._writers += [writer, far_writer]
        if self.is_cut:
            self.cut()
        await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))

    async def _copy(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                if writer not in self._silent:
                    writer.write(data)
        if writer not in self._silent:
            writer.close()


@asynccontextmanager
async def holding_a_lock(url):
    """Yields a function that counts the statements waiting for advisory lock 1."""
    blocker = await asyncpg.connect(url)
    await blocker.execute("SELECT pg_advisory_lock(1)")
    try:
        yield lambda: blocker.fetchval("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
    finally:
        await blocker.close()


async def test_a_silent_database_is_given_up_within_the_lease_and_play_resumes(postgres_url):
    async with Cable(postgres_url) as cable, running_replica(cable.url, lease_seconds=2) as replica:
        table = await seat_table(replica.client)
        cable.cut()
        # Well short of the 15 s that a statement is given, which only the lease's own deadline can achieve.
        with pytest.raises(StoreFailed):
            await asyncio.wait_for(replica.server.database.write(account("lost")), 10)
        cable.mend()
        await asyncio.wait_for(table.play(0, "S3"), 10)


async def test_a_caller_that_leaves_neither_waits_nor_costs_a_connection(postgres_url):
    async with Cable(postgres_url) as cable, opened(cable.url) as database:
        async with holding_a_lock(postgres_url) as count_waiting:
            writing = asyncio.create_task(database.write(Statement("SELECT pg_advisory_xact_lock(1)"), account("late")))
            await until(count_waiting)
            connections = cable.connections
            writing.cancel()
            await asyncio.wait([writing])
            assert (cable.connections, await count_waiting()) == (connections, 1)
        await until(lambda: database.query("SELECT name FROM accounts"))


async def test_slow_reads_hold_up_neither_commits_nor_the_lease(postgres_url):
    async with running_replica(postgres_url, lease_seconds=5) as replica:
        database, table = replica.server.database, await seat_table(replica.client)
        await table.snapshot(0)
        async with holding_a_lock(postgres_url) as count_waiting:
            reads = asyncio.gather(*(database.query("SELECT pg_advisory_xact_lock_shared(1)") for _ in range(20)))
            await until(count_waiting)
            await table.play(0, "S3")
            onlooker = await asyncpg.connect(postgres_url)
            expires = await onlooker.fetchval("SELECT expires FROM guandan.replicas")
            await until(lambda: onlooker.fetchval("SELECT expires > $1 FROM guandan.replicas", expires))
            await onlooker.close()
        await reads


async def test_connections_to_a_primary_that_turned_read_only_are_replaced(postgres_url):
    async with opened(postgres_url) as database:
        await database.write(Statement("SET default_transaction_read_only = on"))
        with pytest.raises(StoreFailed, match="read-only"):
            await database.write(account("alice"))
        await database.write(account("alice"))


async def test_a_write_that_fails_anywhere_leaves_nothing_and_the_next_one_works(any_url):
    async with opened(any_url) as database:
        await database.write(account("taken"))
        unseen = Statement("INSERT INTO server_keys VALUES (?, ?)", ["key", b""])
        for bad, error in [
            (account("taken"), Conflict),
            (account("a\0b"), StoreFailed),
            (account("\ud800"), StoreFailed),
            (Statement("SELECT ?::bigint", [2**70]), StoreFailed),
            (Statement("not SQL"), StoreFailed),
            (Statement("SELECT pg_terminate_backend(pg_backend_pid())"), StoreFailed),
        ]:
            with pytest.raises(error):
                await database.write(account("before"), bad, unseen)
            await database.write(Statement("SELECT 1"))
        await database.write(unseen)
        assert await database.query("SELECT name FROM accounts") == [("taken",)]
        assert await database.query("SELECT name, value FROM server_keys") == [("key", b"")]


async def test_a_value_larger_than_the_socket_s_buffers_goes_both_ways(any_url):
    value = random.Random(1).randbytes(8_000_000)
    async with opened(any_url) as database:
        assert await database.query("SELECT ?::bytea", value) == [(value,)]


async def test_prepared_statements_do_not_pile_up(postgres_url):
    async with opened(postgres_url) as database:
        for number in [*range(400), 0]:
            assert await database.query(f"SELECT {number}") == [(number,)]
        [(count,)] = await database.query("SELECT count(*) FROM pg_prepared_statements")
        assert 0 < count < 300


@contextmanager
def pgbouncer(url, folder, mode):
    """Yields the URL of the database behind it. In transaction mode, consecutive transactions change sessions."""
    program = shutil.which("/usr/sbin/pgbouncer") or needs.program("pgbouncer")
    port = free_port()
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={urlsplit(url).port} user=guandan\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        f"pool_mode = {mode}\nserver_round_robin = 1\nlog_connections = 0\nlog_disconnections = 0\n"
    )
    command = [program, *(["--user=nobody"] if os.geteuid() == 0 else []), folder / "pgbouncer.ini"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as pooler:
        try:
            assert any("process up" in line for line in pooler.stderr)
            yield through(port, url)
        finally:
            pooler.kill()


@pytest.fixture(params=["direct", "transaction"])
def any_url(request, postgres_url, tmp_path):
    is_direct = request.param == "direct"
    with nullcontext(postgres_url) if is_direct else pgbouncer(postgres_url, tmp_path, request.param) as url:
        yield url


@pytest.mark.parametrize("mode", ["session", "transaction"])
async def test_a_pooler_keeps_the_settings_that_safety_rests_on(postgres_url, tmp_path, mode):
    direct = await asyncpg.connect(postgres_url)
    for setting in ["synchronous_commit = off", "default_transaction_isolation = serializable"]:
        await direct.execute(f"ALTER DATABASE {urlsplit(postgres_url).path[1:]} SET {setting}")
    await direct.close()
    names = ["search_path", "synchronous_commit", "transaction_isolation", "statement_timeout", "application_name"]
    sql = "SELECT " + ", ".join(f"current_setting('{name}')" for name in names)
    with pgbouncer(postgres_url, tmp_path, mode) as url:
        async with running_replica(url) as first, running_replica(url) as second:
            await (await seat_table(first.client)).play_out()
            for database in [first.server.database, second.server.database]:
                answers = await asyncio.gather(*(database.query(sql) for _ in range(20)))
                assert answers == [[("guandan", "on", "read committed", "15s", database.name)]] * 20


async def test_nothing_is_left_in_the_session_that_a_pooler_lends_to_others(postgres_url, tmp_path):
    with pgbouncer(postgres_url, tmp_path, "transaction") as url:
        async with opened(url) as database:
            await database.write(account("alice"))
            other = await asyncpg.connect(url, statement_cache_size=0)
            async with other.transaction():
                assert await other.fetchval("SHOW statement_timeout") == "0"
                assert await other.fetchval("SELECT count(*) FROM pg_prepared_statements") == 0
            await other.close()


async def test_a_pooler_in_statement_mode_is_refused(postgres_url, tmp_path):
    with pgbouncer(postgres_url, tmp_path, "statement") as url, pytest.raises(CannotStart, match="statement pooling"):
        await PostgresDatabase.open(url)


async def test_a_database_that_cannot_hold_chinese_names_is_refused(postgres_url):
    connection = await asyncpg.connect(postgres_url)
    await connection.execute("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0")
    await connection.close()
    with pytest.raises(CannotStart, match="UTF8"):
        await PostgresDatabase.open(urlsplit(postgres_url)._replace(path="/latin").geturl())


async def test_a_migration_stops_the_replicas_of_the_older_format(postgres_url):
    async with running_replica(postgres_url) as old, opened(postgres_url) as starting:
        await (await PostgresDatabase.open(postgres_url, migrations=[*MIGRATIONS, "SELECT 1"])).close()
        with pytest.raises(StoreFailed, match="lost its lease"):
            await old.server.database.write(account("alice"))
        await old.server.expelled.wait()
        with pytest.raises(CannotStart, match="upgrade the server"):
            await Leases(starting, 10).join(Port("127.0.0.1:1", None))
