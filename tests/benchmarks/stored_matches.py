"""How quick are a backend's lists and its feed with 100,000 stored matches?

Run `python -m tests.benchmarks.stored_matches`. One match is really played, and its row is then repeated. Each copy
seats three of 10,000 users, and one bot's account that sits in them all.
"""

import asyncio
import statistics
import tempfile
import time
from functools import partial

from guandan.client import Client, built_in_bot, person
from guandan.server import Settings, configure_logs, running_server
from guandan.server.store.database import Statement
from guandan.v1 import match_pb2
from tests.postgres import Postgres
from tests.replicas.support import ADMIN_TOKEN
from tests.server.support import new_backend, seat_table

MATCHES, USERS = 100_000, 10_000
EACH_NUMBER = f"WITH RECURSIVE each (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM each WHERE n < {MATCHES})"
COPIES = [
    f"{EACH_NUMBER} INSERT INTO matches"
    " (id, creator, is_private, tournament_id, state, ended_ms, end_number, header, summary)"
    " SELECT 'copy' || n, creator, is_private, '', state, ended_ms, n, header, summary FROM each, matches",
    f"UPDATE ended_matches SET count = {MATCHES}",
    "INSERT INTO match_players SELECT number, 0, 'account//bot' FROM matches",
    *(
        f"INSERT INTO match_players SELECT number, {seat}, 'account//' || (number * 3 + {seat}) % {USERS} FROM matches"
        for seat in (1, 2, 3)
    ),
    "ANALYZE",
]


async def timed(what, listing):
    seconds = []
    for _ in range(11):
        began = time.monotonic()
        await anext(listing(page_size=50), None)
        seconds.append(time.monotonic() - began)
    print(f"{1000 * statistics.median(seconds):8.0f} ms  {what}")


async def measure(database):
    settings = Settings(grpc_port=0, http_port=0, database=database, admin_token=ADMIN_TOKEN)
    async with running_server(settings) as server, Client(server.grpc_address, ADMIN_TOKEN) as admin:
        backend, idle = await new_backend(admin, "backend"), await new_backend(admin, "idle")
        user = admin.with_token((await backend.create_account("7")).secret)
        await backend.create_account("bot")
        await server.lobby.ended((await seat_table(backend, [built_in_bot("random")] * 4, is_private=True)).id)
        # Nothing gathers statistics for SQLite in a real server.
        for sql in COPIES if settings.uses_postgres else COPIES[:-1]:
            await server.database.write(Statement(sql))
        await backend.create_match([person(account="7"), person(account="bot")])
        cursor = [page.cursor async for page in backend.list_ended_matches()][-1]
        live = [match_pb2.MATCH_STATE_WAITING, match_pb2.MATCH_STATE_PLAYING]

        await timed("a user's matches", partial(backend.list_matches, account="7"))
        await timed("the same, for a stranger", partial(idle.list_matches, account="7"))
        await timed("a user's live matches", partial(backend.list_matches, account="7", states=live))
        await timed("the bot's matches", partial(backend.list_matches, account="bot"))
        await timed("the same, for a stranger", partial(idle.list_matches, account="bot"))
        await timed("the bot's live matches", partial(backend.list_matches, account="bot", states=live))
        await timed("all that a user may see", user.list_matches)
        await timed("the feed's first page", backend.list_ended_matches)
        await timed("the feed at its end", partial(backend.list_ended_matches, cursor))
        await timed("the feed of a backend without matches", idle.list_ended_matches)
        await timed("the admin's feed", admin.list_ended_matches)
        print(f"{len(cursor):8} characters in a cursor")


if __name__ == "__main__":
    configure_logs("error")
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        for name, location in [("SQLite", f"{folder}/guandan.db"), ("PostgreSQL", postgres.new_database())]:
            print(name)
            asyncio.run(measure(location))
