"""How quick are lists and standings with 100,000 stored deals? Run `python -m tests.benchmarks.stored_deals`.

A short tournament is really played. Its matches' rows are then repeated, and it is reopened as paused.
"""

import asyncio
import sqlite3
import tempfile
import time
from contextlib import closing

from guandan.client import Client
from guandan.internal.v1.storage_pb2 import TournamentRecord
from guandan.server.tournaments.pairs import match_ids
from guandan.server.tournaments.schedule import Schedule
from guandan.v1 import match_pb2
from guandan.v1 import tournament_pb2 as pb
from tests.processes import ServerProcess

PLAYED_BOARDS, BOARDS = 20, 50_000


async def play(server):
    entries = [pb.Entry(name=name, strategy="random") for name in "ab"]
    async with Client(server.grpc_address, server.admin_token) as client:
        created = await client.create_tournament(pb.TournamentSettings(boards=PLAYED_BOARDS), entries, start=True)
        async for _ in client.watch_tournament(created.tournament.id):
            pass
    return created.tournament.id


def stretch(database):
    with closing(sqlite3.connect(database)) as connection, connection:
        record = TournamentRecord.FromString(connection.execute("SELECT record FROM tournaments").fetchone()[0])
        tournament = record.tournament
        tournament.settings.boards, tournament.state = BOARDS + 1, pb.TOURNAMENT_STATE_PAUSED
        tournament.ClearField("end_time")
        record.ClearField("standings")
        connection.execute("UPDATE tournaments SET ended_ms = NULL, record = ?", [record.SerializeToString()])
        fixtures = list(Schedule(tournament.settings, record.stages).fixtures())[:BOARDS]
        ids = [match_id for fixture in fixtures for match_id in match_ids(tournament.id, fixture)]
        played = dict(connection.execute("SELECT id, summary FROM matches"))
        for index in range(len(played), len(ids)):
            original = ids[index % len(played)]
            summary = match_pb2.Match.FromString(played[original])
            summary.id = ids[index]
            connection.execute(
                "INSERT INTO matches (id, creator, is_private, tournament_id, state, ended_ms, header, summary)"
                " SELECT ?, creator, is_private, tournament_id, state, ended_ms, header, ? FROM matches WHERE id = ?",
                [summary.id, summary.SerializeToString(), original],
            )


async def timed(what, call):
    began = time.monotonic()
    result = await call
    print(f"{1000 * (time.monotonic() - began):8.0f} ms  {what}")
    return result


async def read(server, tournament_id):
    async with (
        Client(server.grpc_address, server.admin_token) as tournaments,
        Client(server.grpc_address, server.admin_token) as client,
    ):
        await timed("standings, first after a restart", tournaments.get_standings(tournament_id))
        again = await timed("standings again", tournaments.get_standings(tournament_id))
        assert again.tournament.pairs_done == BOARDS
        await timed("a page of all matches", anext(client.list_matches()))
        await timed("a page of the tournament's matches", anext(client.list_matches(tournament_id=tournament_id)))
        live = [match_pb2.MATCH_STATE_WAITING, match_pb2.MATCH_STATE_PLAYING]
        await timed("the live matches", anext(client.list_matches(states=live), None))
        await timed("a page of pairs", anext(tournaments.list_pairs(tournament_id)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ServerProcess(folder) as process:
        played_id = asyncio.run(play(process.start()))
        process.stop()
        stretch(process.database)
        asyncio.run(read(process.start(), played_id))
