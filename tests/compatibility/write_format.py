"""Writes the committed databases of a new format: run `python -m tests.compatibility.write_format` before its release.

Each is left by real servers that were killed in the middle of a match, a tournament and a ladder's encounter.
"""

import asyncio
import json
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import asyncpg
from google.protobuf.json_format import MessageToDict

from guandan.client import Client, person, remote_bot
from guandan.engine import Position
from guandan.internal.v1.storage_pb2 import LogEntry
from guandan.server.store.schema import MIGRATIONS
from guandan.v1 import account_service_pb2, events_pb2, match_pb2, tournament_pb2
from tests.compatibility.stored import HERE, create_half_played, digest_of
from tests.ladders.support import open_ladder
from tests.postgres import Postgres
from tests.processes import GUANDAN, ServerProcess, run_guandan
from tests.server.support import HANDS, BareBot, Seated, finish_deal, refused, seat_table, until

ADMIN_TOKEN = "only-for-writing-the-fixture"
EVENT = """\
rules = "competition"
boards = 3
tribute = true
concurrency = 1

[clock]
move_seconds = 60

[bots]
first = "bot.py"
greedy = "server:greedy"
"""
BOT = '''\
import time
from pathlib import Path

from guandan.client import Bot

STALL = Path(__file__).with_name("stall")


class First(Bot):
    """Stalls within its second board, if the file `stall` is there."""

    boards = 0

    def __init__(self):
        First.boards += 1

    def choose(self, turn):
        if First.boards == 2 and turn.number > 4 and STALL.exists():
            STALL.write_text("stalled")
            time.sleep(60)
        return turn.legal_actions[0]
'''


async def play_rare_events(client):
    start = Position(hands=HANDS, previous_order=[0, 2, 1])
    table = await seat_table(client, [person(), remote_bot(), person(), person()], start=start)
    async with BareBot(table.seats[1]) as bot:
        await bot.answer(await bot.next(), None, fault="a crash")
        await table.event("fault_reported")
    await table.event("presence_changed")
    with refused("NOT_HELD"):
        await table.play(3, "HR")
    await table.host.pause_match(table.id)
    for autoplay in (True, False):
        await table.seats[0].set_autoplay(table.id, autoplay)
    await table.host.resume_match(table.id)
    await table.play_out()
    excused = await seat_table(client, start=Position(hands=["S3", "HR", "S4", "HR"], previous_order=[0, 2, 1]))
    await excused.host.abort_match(excused.id)


async def play_among_friends(admin):
    """At a backend's table. Its rematch is left waiting."""
    backend = admin.with_token((await admin.create_account("room", is_backend=True)).secret)
    await backend.create_account("room/di")
    players, start = [*[person()] * 3, person(account="room/di")], Position(hands=HANDS, leader=0)
    table = Seated(admin, await backend.create_match(players, start=start, host_seat=0, metadata={"room": "7"}))
    host = table.seats[0]
    await host.send_message(table.id, match_pb2.TABLE_MESSAGE_HELLO)
    await host.set_messages(table.id, messages_off=True)
    await host.swap_seats(table.id, 0, 2)
    await host.open_seat(table.id, 3)
    await table.guest.join_match(table.id, person("late"))
    await finish_deal(table)
    for seat in (0, 2):
        await table.seats[seat].resign(table.id)
    await host.rematch(table.id)


async def play_half_a_ladder(admin):
    ladder = await open_ladder(admin)
    await ladder.host.import_roster(ladder.id, "name,number\n张三,007\n".encode())
    alice = await ladder.join("alice", "random", "broken")
    await ladder.work(await ladder.claim(), in_full=True, logs=["one side's log", "the other's"])
    await ladder.claim()
    await alice.submit("greedy")
    return {
        "created": MessageToDict(ladder.created),
        "entrant_token": alice.token,
        "encounters": [MessageToDict(each) for each in await ladder.encounters()],
        "versions": [
            {key: MessageToDict(each)[key] for key in ("number", "state", "digest")}
            for each in (await alice.calls.get_entrant(ladder.id)).versions
        ],
    }


async def fill(server):
    async with Client(server.grpc_address, "") as client, Client(server.grpc_address, ADMIN_TOKEN) as admin:
        await play_rare_events(client)
        await play_among_friends(admin)
        waiting = await seat_table(client, [person()] * 3)
        half = Seated(client, await create_half_played(client))
        for _ in range(40):
            await half.play((await half.snapshot()).view.seats_to_act[0], 0)
        entries = [tournament_pb2.Entry(name=name, strategy=name) for name in ("random", "greedy")]
        created = await admin.create_tournament(tournament_pb2.TournamentSettings(boards=1), entries, start=True)
        async for _ in admin.watch_tournament(created.tournament.id):
            pass
        over = [match async for match in admin.list_matches() if match.HasField("outcome")]
        return {
            "admin_token": (await admin.create_token(account_service_pb2.ROLE_ADMIN)).secret,
            "account_token": (await admin.create_account("organiser")).secret,
            "accounts": [[each.name, each.is_backend, each.backend] async for each in admin.list_accounts()],
            "waiting": waiting.id,
            "ladder": await play_half_a_ladder(admin),
            "half_played": MessageToDict(half.created),
            "half_played_views": [MessageToDict((await half.snapshot(seat)).view) for seat in range(4)],
            "finished_tournament": MessageToDict(await admin.get_standings(created.tournament.id)),
            "summaries": {match.id: MessageToDict(match) for match in over},
            "match_logs": {match.id: await admin.get_match_log(match.id) for match in over},
        }


async def play_half_a_tournament(folder, database):
    stall = folder / "stall"
    stall.touch()
    with subprocess.Popen([*GUANDAN, "tournament", "run", folder / "event.toml", "--database", database]) as runner:
        try:
            await until(stall.read_text)
        finally:
            runner.kill()


async def stored_events(database):
    sql = "SELECT id, entry FROM log_entries JOIN matches ON number = match_number ORDER BY number, first_sequence"
    if isinstance(database, Path):
        with closing(sqlite3.connect(database)) as connection:
            rows = connection.execute(sql).fetchall()
    else:
        connection = await asyncpg.connect(database, server_settings={"search_path": "guandan"})
        # The dead server's lease must have ended, whatever the date where this is opened.
        await connection.execute("UPDATE replicas SET expires = 'epoch'")
        rows = await connection.fetch(sql)
        await connection.close()
    logs = {}
    for match_id, entry in rows:
        logs.setdefault(match_id, []).extend(LogEntry.FromString(entry).events)
    kinds = {event.WhichOneof("body") for events in logs.values() for event in events}
    assert kinds == {field.name for field in events_pb2.Event.DESCRIPTOR.oneofs_by_name["body"].fields}
    return {match_id: {"count": len(events), "sha256": digest_of(events)} for match_id, events in logs.items()}


def write(folder, url, expected_file):
    """Returns the database."""
    shutil.copytree(expected_file.parent, folder)
    with ServerProcess(folder, url) as server:
        expected = asyncio.run(fill(server.start("--lease-seconds=2", GUANDAN_ADMIN_TOKEN=ADMIN_TOKEN)))
    asyncio.run(play_half_a_tournament(folder, server.database))
    expected["events"] = asyncio.run(stored_events(server.database))
    expected_file.write_text(json.dumps(expected, ensure_ascii=False) + "\n", encoding="utf-8")
    return server.database


if __name__ == "__main__":
    target = HERE / f"format-{len(MIGRATIONS)}"
    # This fails for a format that has its databases already. They never change.
    target.mkdir()
    (target / "event.toml").write_text(EVENT)
    (target / "bot.py").write_text(BOT)
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        file = write(Path(scratch, "sqlite"), None, target / "sqlite.json")
        run_guandan("backup", file, target / "sqlite.db", check=True)
        url = write(Path(scratch, "postgresql"), postgres.new_database(), target / "postgresql.json")
        (target / "postgresql.sql").write_text(postgres.dump(url))
