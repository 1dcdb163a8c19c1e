"""How quick are lists and standings with 100,000 stored deals? Run `python -m tests.benchmarks.stored_deals`.

A short tournament is really played. Its matches' rows are then repeated, and it is reopened as paused. CPU time is the
server's.
"""

import asyncio
import sqlite3
import tempfile
import time
from contextlib import closing
from itertools import islice

import psutil

from guandan.client import Client
from guandan.internal.v1.storage_pb2 import Stage, TournamentRecord
from guandan.server.tournaments.pairs import match_ids
from guandan.server.tournaments.schedule import Schedule
from guandan.v1 import match_pb2
from guandan.v1 import tournament_pb2 as pb
from tests.processes import ServerProcess

PLAYED_BOARDS, PAIRS = 20, 50_000
# The most that can have ended since the sums were stored, with few entries.
PAIRS_NOT_SUMMED = 249


async def play(server):
    entries = [pb.Entry(name=name, strategy="random") for name in "ab"]
    async with Client(server.grpc_address, server.admin_token) as client:
        created = await client.create_tournament(pb.TournamentSettings(boards=PLAYED_BOARDS), entries, start=True)
        async for _ in client.watch_tournament(created.tournament.id):
            pass
    return created.tournament.id


def stretch(database, size, pairs):
    """Makes it a round robin of `size` entries, whose first `pairs` pairs are over."""
    with closing(sqlite3.connect(database)) as connection, connection:
        record = TournamentRecord.FromString(connection.execute("SELECT record FROM tournaments").fetchone()[0])
        tournament = record.tournament
        for number in range(len(tournament.entries), size):
            tournament.entries.add(name=f"entry {number}", strategy="random")
        entries = [entry for first in range(size) for second in range(first + 1, size) for entry in (first, second)]
        record.stages[0].CopyFrom(Stage(round=1, entries=entries))
        tournament.settings.boards, tournament.state = 2 * PAIRS // len(entries) + 1, pb.TOURNAMENT_STATE_PAUSED
        tournament.ClearField("end_time")
        record.ClearField("standings")
        connection.execute("UPDATE tournaments SET ended_ms = NULL, record = ?", [record.SerializeToString()])
        fixtures = islice(Schedule(tournament.settings, record.stages).fixtures(), pairs)
        ids = [match_id for fixture in fixtures for match_id in match_ids(tournament.id, fixture)]
        played = dict(
            connection.execute("SELECT id, summary FROM matches ORDER BY number LIMIT ?", [2 * PLAYED_BOARDS])
        )
        [(stored,)] = connection.execute("SELECT count FROM ended_matches")
        for index in range(stored, len(ids)):
            original = ids[index % len(played)]
            summary = match_pb2.Match.FromString(played[original])
            summary.id = ids[index]
            connection.execute(
                "INSERT INTO matches"
                " (id, end_number, ended_ms, summary, creator, is_private, tournament_id, state, header)"
                " SELECT ?, ?, ?, ?, creator, is_private, tournament_id, state, header FROM matches WHERE id = ?",
                [summary.id, index + 1, time.time_ns() // 10**6, summary.SerializeToString(), original],
            )
        connection.execute("UPDATE ended_matches SET count = ?", [len(ids)])


def cpu_seconds(server):
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


async def timed(server, what, call):
    began, cpu_before = time.monotonic(), cpu_seconds(server)
    result = await call
    wall_ms, cpu_ms = 1000 * (time.monotonic() - began), 1000 * (cpu_seconds(server) - cpu_before)
    print(f"{wall_ms:8.0f} ms {cpu_ms:6.0f} ms of CPU  {what}")
    return result


async def read_standings(server, tournament_id, what, pairs):
    async with Client(server.grpc_address, server.admin_token) as client:
        assert (await timed(server, what, client.get_standings(tournament_id))).tournament.pairs_done == pairs


async def read_lists(server, tournament_id):
    async with Client(server.grpc_address, server.admin_token) as client:
        live = [match_pb2.MATCH_STATE_WAITING, match_pb2.MATCH_STATE_PLAYING]
        await timed(server, "standings again", client.get_standings(tournament_id))
        await timed(server, "a page of all matches", anext(client.list_matches()))
        await timed(server, "a page of its matches", anext(client.list_matches(tournament_id=tournament_id)))
        await timed(server, "the live matches", anext(client.list_matches(states=live), None))
        await timed(server, "a page of pairs", anext(client.list_pairs(tournament_id)))


def measure(server, size):
    tournament_id = asyncio.run(play(server.start()))
    for what, pairs in [("without sums", PAIRS - PAIRS_NOT_SUMMED), ("with sums", PAIRS)]:
        server.stop()
        stretch(server.database, size, pairs)
        asyncio.run(read_standings(server.start(), tournament_id, f"first standings after a restart, {what}", pairs))
    asyncio.run(read_lists(server, tournament_id))


if __name__ == "__main__":
    for entries in (2, 128):
        print(f"{entries} entries")
        with tempfile.TemporaryDirectory() as folder, ServerProcess(folder) as process:
            measure(process, entries)
