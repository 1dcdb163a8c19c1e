"""A match read from the database is the match that was played, and a log with a gap opens up to the gap."""

import json
import sqlite3
from contextlib import asynccontextmanager, closing

import pytest

from guandan.client import Client, person, remote_bot
from guandan.engine import Position
from guandan.engine.logs import first_fault
from guandan.server import Settings, running_server
from guandan.v1 import errors_pb2, match_pb2
from tests.server.support import HANDS, BareBot, Seated, metrics_of, refused, seat_table, until


@pytest.fixture
def database(tmp_path):
    return tmp_path / "guandan.db"


@pytest.fixture
def started(database):
    @asynccontextmanager
    async def start():
        settings = Settings(grpc_port=0, http_port=0, database=str(database))
        async with running_server(settings) as server, Client(server.grpc_address, "") as client:
            yield client

    return start


def run_sql(database, sql, *values):
    with closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(sql, values).fetchall()


async def test_a_move_counts_the_same_before_and_after_a_restart(started):
    async def check(table):
        assert (await table.snapshot()).match.seats[0].bank_ms == 600_001 - lead.decision.think_ms
        assert await table.seats[0].act(table.id, 1, 2) == lead
        with refused("STALE_TURN"):
            await table.seats[0].act(table.id, 1, 1)

    async with started() as client:
        table = await seat_table(client, clock={"move_ms": 1, "bank_ms": 600_000})
        await (await seat_table(client, clock={"move_ms": 20})).event("played")
        lead = await table.play(0, 2)
        assert lead.decision.think_ms >= 20
        await check(table)
    async with started() as client:
        table = Seated(client, table.created)
        await check(table)
        await table.play_out()
        live = await table.snapshot(0), await table.events(table.seats[0])
    async with started() as client:
        table = Seated(client, table.created)
        assert (await table.snapshot(0), await table.events(table.seats[0])) == live
    own = [event for event in live[1] if event.HasField("played") and event.played.seat == 0]
    tally = live[0].match.seats[0].tally
    assert (tally.actions, tally.think_ms) == (len(own), sum(event.decision.think_ms for event in own))


async def test_a_live_match_with_a_gap_plays_on_from_the_gap_and_keeps_the_later_entries(started, database):
    async with started() as client:
        table = await seat_table(client)
        await table.play(0, "S3")
        before = await table.snapshot(1)
        lost = await table.play(1, "S4")
        await table.play(2, "S5")
        await table.host.pause_match(table.id)
    run_sql(database, "DELETE FROM log_entries WHERE first_sequence = ?", lost.sequence)
    async with started() as client:
        table = Seated(client, table.created)
        assert await table.snapshot(1) == before
        assert [match.state async for match in client.list_matches()] == [match_pb2.MATCH_STATE_PLAYING]
        await table.play_out()
    async with started() as client:
        assert first_fault(json.loads(await client.get_match_log(table.id))) is None
    assert run_sql(database, "SELECT count(*) FROM detached_entries") == [(2,)]


async def test_a_finished_match_with_a_gap_opens_up_to_the_gap_and_stays_over(started, database):
    async with started() as client:
        table = await seat_table(client)
        await table.play(0, "S3")
        lost = await table.play(1, "S4")
        await table.play_out()
        events = await table.events()
    run_sql(database, "DELETE FROM log_entries WHERE first_sequence = ?", lost.sequence)
    async with started() as client:
        table = Seated(client, table.created)
        *kept, last = await table.events()
        assert (kept, last.match_ended.outcome.reason) == (events[: lost.sequence - 1], match_pb2.END_REASON_ABORTED)
        with refused("WRONG_STATE"):
            await table.seats[1].act(table.id, 1, 0)


async def test_a_move_that_would_follow_a_lost_one_is_refused_and_its_readers_start_over(server, client, database):
    table = await seat_table(
        client, [person(), person(), remote_bot(), person()], start=Position(hands=HANDS, leader=0)
    )
    async with BareBot(table.seats[2]) as bot:
        await table.event("deal_started")
        kept = await table.play(0, "S3")
        lost = await table.play(1, "S4")
        watching = table.guest.watch_match(table.id)
        assert (await anext(watching)).events[-1] == lost
        turn = await bot.next()
        run_sql(database, "DELETE FROM log_entries WHERE first_sequence = ?", lost.sequence)

        await bot.answer(turn)
        assert (await bot.next("refusals")).refusal.reason == errors_pb2.ERROR_REASON_UNAVAILABLE
        assert [(await bot.next("seatings")).start_over for _ in range(2)] == [False, True]
        again = await anext(watching)
        assert (again.start_over, again.events[0].sequence, again.events[-1]) == (True, 1, kept)
        assert list(again.snapshot.view.seats_to_act) == [1]
        await watching.aclose()

        other = await table.seats[1].act(table.id, 1, "CK")
        assert (await bot.next()).events[-1] == other
    assert (await metrics_of(server))["guandan_database_rewinds_total",] == 1


async def test_a_player_whose_join_was_lost_never_sees_the_next_players_cards(server, client, database):
    table = await seat_table(client, [person()] * 2)
    joined = client.with_token((await client.join_match(table.id, person("lost"))).seat_token)
    watching = joined.watch_match(table.id)
    lost = (await anext(watching)).events[-1]
    run_sql(database, "DELETE FROM log_entries WHERE first_sequence = ?", lost.sequence)

    assert [(await client.join_match(table.id, person())).seat for _ in range(2)] == [2, 3]
    await until(lambda: server.lobby.live[table.id].state.has_started)
    with refused("NOT_YOUR_SEAT"):
        await anext(watching)
    assert not (await joined.get_match(table.id)).snapshot.view.hand
