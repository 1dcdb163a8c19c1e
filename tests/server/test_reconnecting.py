"""Bots and watchers that drop, come back or arrive late, and what a restarted server has ready for them."""

import pytest

from guandan.client import Client, built_in_bot, person, remote_bot
from guandan.client.client import connection_of
from guandan.server import Settings, running_server
from guandan.v1 import bot_service_pb2, errors_pb2, match_pb2, match_service_pb2, match_service_pb2_grpc
from tests.server.support import BareBot, metrics_of, refused, seat_table, until

PEOPLE = [person()] * 3


async def account(admin, name):
    return admin.with_token((await admin.create_account(name)).secret)


async def test_a_bot_that_was_ready_and_left_holds_the_start_again(client):
    table = await seat_table(client, [remote_bot(), *PEOPLE[:2], None])
    async with BareBot(table.seats[0]):
        pass
    await table.event("presence_changed", lambda event: event.presence_changed.away)
    await client.join_match(table.id, person())
    # A refused call is answered only after the table has done all that was due before it.
    with refused("WRONG_STATE"):
        await table.host.pause_match(table.id)
    assert (await table.snapshot()).match.state == match_pb2.MATCH_STATE_WAITING
    async with BareBot(table.seats[0]) as bot:
        assert (await bot.next()).number == 1


async def test_the_stream_that_replaced_another_gets_the_accounts_later_matches(server, admin):
    alice = await account(admin, "alice")

    async def only_one_is_open():
        return (await metrics_of(server))["guandan_open_streams", "bot"] == 1

    async with BareBot(alice) as older, BareBot(alice) as newer:
        await older.next("end")
        await until(only_one_is_open)
        table = await seat_table(alice, [remote_bot(account="alice"), *PEOPLE])
        assert (await newer.next()).match_id == table.id


async def test_an_answer_to_another_turn_frees_none_of_a_bots_capacity(admin):
    alice = await account(admin, "alice")
    async with BareBot(alice, capacity=1) as bot:
        await seat_table(alice, [remote_bot(account="alice"), *PEOPLE])
        turn = await bot.next()
        second = await seat_table(alice, [remote_bot(account="alice"), *PEOPLE])
        await second.event("deal_started")
        not_asked = bot_service_pb2.Turn(match_id=turn.match_id, seat=turn.seat, number=turn.number + 1)
        await bot.answer(not_asked)
        assert (await bot.next("refusals")).refusal.reason == errors_pb2.ERROR_REASON_OUT_OF_TURN
        assert bot.unread("turns") == []
        await bot.answer(turn)
        assert (await bot.next()).match_id == second.id


async def test_a_watcher_gets_a_long_backlog_without_waiting_for_heartbeats(client):
    table = await seat_table(client, [built_in_bot("random")] * 4, seed=1, deals=5)
    last = await table.event("match_ended")
    watch = match_service_pb2_grpc.MatchServiceStub(connection_of(client).channel).WatchMatch
    # No heartbeat can come before this deadline.
    call = watch(match_service_pb2.WatchMatchRequest(match_id=table.id, after_sequence=0), timeout=9)
    parts = [[event.sequence for event in message.events] async for message in call]
    assert len(parts) > 1
    assert [sequence for part in parts for sequence in part] == list(range(1, last.sequence + 1))


@pytest.mark.parametrize("is_paused", [False, True])
async def test_after_a_restart_a_live_match_has_its_bot_and_counts_against_the_limit(tmp_path, is_paused):
    settings = Settings(grpc_port=0, http_port=0, database=str(tmp_path / "guandan.db"), max_matches_per_caller=1)
    async with running_server(settings) as server, Client(server.grpc_address, server.admin_token) as admin:
        token = (await admin.create_account("alice")).secret
        alice = admin.with_token(token)
        table = await seat_table(alice, [remote_bot(account="alice"), *PEOPLE])
        async with BareBot(alice) as bot:
            await bot.next()
        if is_paused:
            await alice.pause_match(table.id)
    async with running_server(settings) as server, Client(server.grpc_address, token) as alice:
        with refused("LIMIT_REACHED"):
            await alice.create_match()
        async with BareBot(alice) as bot:
            assert (await bot.next("seatings")).match_id == table.id
