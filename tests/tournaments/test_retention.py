"""Retention takes a tournament whole, and only once it has been over for long enough."""

import sqlite3
from contextlib import closing

from guandan.client import Client
from guandan.server import Settings, running_server
from tests.server.support import seat_table, until
from tests.tournaments.test_service import BUILT_INS, Event


async def test_a_tournament_that_ended_lately_is_kept_with_its_oldest_matches(tmp_path):
    database = tmp_path / "guandan.db"
    stored = Settings(grpc_port=0, http_port=0, database=str(database), retention_days=1)
    async with running_server(stored) as server, Client(server.grpc_address, "") as client:
        recent, old = [await Event.start(client, *BUILT_INS, boards=1) for _ in range(2)]
        for event in (recent, old):
            await event.end()
        table = await seat_table(client)
        await table.host.abort_match(table.id)
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE matches SET ended_ms = 1")
        connection.execute("UPDATE tournaments SET ended_ms = 1 WHERE id = ?", [old.id])

    async def tournament_ids(client):
        return [tournament.id async for tournament in client.list_tournaments()]

    async with running_server(stored) as server, Client(server.grpc_address, "") as client:

        async def old_one_is_gone():
            return old.id not in await tournament_ids(client)

        await until(old_one_is_gone)
        assert [match.tournament_id async for match in client.list_matches()] == [recent.id] * 2
        assert await tournament_ids(client) == [recent.id]
