import asyncio
import time
from contextlib import suppress

import grpc
import pytest

from guandan.client import Client, built_in_bot, person, remote_bot
from guandan.client.client import connection_of
from guandan.engine import Position
from guandan.server.transport import grpc_transport
from guandan.v1 import bot_service_pb2 as bots
from guandan.v1 import (
    bot_service_pb2_grpc,
    errors_pb2,
    events_pb2,
    match_pb2,
    match_service_pb2,
    match_service_pb2_grpc,
    stream_pb2,
)
from tests.server.support import PATIENCE, BareBot, metrics_of, refused, seat_table, until

BOT_AND_PEOPLE = [remote_bot(), person(), person(), person()]


@pytest.fixture
async def account(admin):
    return admin.with_token((await admin.create_account("alice")).secret)


async def test_a_turn_has_the_view_the_events_the_moves_and_the_time(client):
    table = await seat_table(client, BOT_AND_PEOPLE, clock={"move_ms": 600_000, "bank_ms": 400_000})
    async with BareBot(table.seats[0]) as bot:
        turn = await bot.next()
        assert (await bot.next("seatings")).settings.rules.preset == "house"
    assert (turn.number, len(turn.view.hand), len(turn.legal_actions), turn.events[0].sequence) == (1, 4, 4, 1)
    assert 900_000 < turn.time_left_ms <= 1_000_000


async def test_a_seat_that_can_only_pass_is_still_asked_and_may_decline_the_list(client):
    table = await seat_table(client, BOT_AND_PEOPLE, start=Position(hands=["S3", "S4", "S5", "HR S6"], leader=3))
    async with BareBot(table.seats[0], omit_legal_actions=True) as bot:
        await table.event("deal_started")
        await table.play(3, "HR")
        turn = await bot.next()
    assert (len(turn.legal_actions), turn.HasField("time_left_ms")) == (0, False)


async def test_a_refused_answer_gets_its_turn_again(client):
    table = await seat_table(client, BOT_AND_PEOPLE)
    async with BareBot(table.seats[0]) as bot:
        await bot.answer(await bot.next(), "SA")
        again = await bot.next()
        assert (await bot.next("refusals")).refusal.reason == errors_pb2.ERROR_REASON_NOT_HELD
        assert (again.number, [event.WhichOneof("body") for event in again.events]) == (1, ["action_refused"])
        await bot.answer(again, seat=1)
        assert (await bot.next("refusals")).refusal.reason == errors_pb2.ERROR_REASON_NOT_YOUR_SEAT


async def test_a_newer_stream_replaces_the_older_and_gets_the_open_turn_with_its_deal(client):
    table = await seat_table(client, [remote_bot(), *[built_in_bot("greedy")] * 3], seed=2, deals=2)
    async with BareBot(table.seats[0]) as older:
        while (turn := await older.next()).view.deal_number == 1:
            await older.answer(turn)
        async with BareBot(table.seats[0]) as newer:
            again = await newer.next()
            assert (await older.next("end")).reason == stream_pb2.STREAM_END_REASON_REPLACED
            assert not any(event.HasField("presence_changed") for event in await table.events())
    assert (again.number, again.view, again.events[0].deal_started.number) == (turn.number, turn.view, 2)


async def test_a_watch_and_a_bot_stream_replace_each_other(client):
    table = await seat_table(client, BOT_AND_PEOPLE)
    async with BareBot(table.seats[0]) as bot:
        watching = table.seats[0].watch_match(table.id)
        await anext(watching)
        assert (await bot.next("end")).reason == stream_pb2.STREAM_END_REASON_REPLACED
    async with BareBot(table.seats[0]):
        assert [message async for message in watching][-1].end.reason == stream_pb2.STREAM_END_REASON_REPLACED


async def test_other_seats_are_told_of_a_drop_and_a_return(client):
    table = await seat_table(client, BOT_AND_PEOPLE)
    async with BareBot(table.seats[0]) as bot:
        await bot.next()
    await table.event("presence_changed", lambda event: event.presence_changed.away)
    assert (await table.snapshot(1)).match.seats[0].away
    async with BareBot(table.seats[0]):
        await table.event("presence_changed", lambda event: not event.presence_changed.away)


async def test_the_end_is_pushed_and_told_again_to_a_late_stream(client):
    table = await seat_table(client, BOT_AND_PEOPLE)
    for _ in range(2):
        async with BareBot(table.seats[0]) as bot:
            await table.host.abort_match(table.id)
            assert (await bot.next("updates")).events[-1].HasField("match_ended")
            assert (await bot.next("end")).reason == stream_pb2.STREAM_END_REASON_FINISHED


async def test_one_stream_plays_many_matches_within_its_capacity(account):
    players = [remote_bot(account="alice"), person(), person(), person()]
    async with BareBot(account, capacity=2) as bot:
        tables = [await seat_table(account, players) for _ in range(3)]
        first, second = await bot.next(), await bot.next()
        await tables[2].event("deal_started")
        # A refusal marks a point in the stream after which the third turn would have come.
        await bot.answer(first, match_id="none")
        await bot.next("refusals")
        assert not bot.unread("turns")
        await bot.answer(first)
        third = await bot.next()
    assert {turn.match_id for turn in (first, second, third)} == {table.id for table in tables}


async def test_a_bot_that_confirms_holds_the_start_until_it_is_ready(client):
    table = await seat_table(client, BOT_AND_PEOPLE)
    async with BareBot(table.seats[0], confirms_ready=True) as bot:
        assert (await table.snapshot()).match.state == match_pb2.MATCH_STATE_WAITING
        await bot.call.write(bots.PlayRequest(ready=[bots.Ready(match_id=table.id, seat=0)]))
        assert (await bot.next()).number == 1


async def test_a_fault_makes_the_weakest_move_and_its_detail_stays_private(client):
    table = await seat_table(client, BOT_AND_PEOPLE)
    async with BareBot(table.seats[0]) as bot:
        await bot.answer(await bot.next(), None, fault="KeyError: SK\x1b[0m")
        assert (await table.event("played")).decision.source == events_pb2.ACTION_SOURCE_FAULT
    faults = [await table.event("fault_reported", viewer=viewer) for viewer in table.seats[:2]]
    assert [event.fault_reported.detail for event in faults] == ["KeyError: SK [0m", ""]


async def test_reported_crashes_wait_for_a_match_and_add_up_to_a_forfeit(account):
    async def report():
        stub = bot_service_pb2_grpc.BotServiceStub(connection_of(account).channel)
        await connection_of(account).call(stub.ReportFault, bots.ReportFaultRequest(detail="exit 1"))

    await report()
    players = [remote_bot(account="alice"), person(), person(), person()]
    table = await seat_table(account, players, autoplay=False, clock={"max_timeouts": 2})
    await report()
    match = (await table.snapshot()).match
    assert (match.seats[0].tally.crashes, list(match.outcome.forfeited_seats), match.outcome.winner) == (2, [0], 1)


@pytest.mark.parametrize("settings", [{"heartbeat_seconds": 0.05}])
async def test_idle_streams_get_heartbeats(client):
    table = await seat_table(client, [remote_bot()])
    async with BareBot(table.seats[0]) as bot:
        assert [await bot.read() for _ in range(2)] == [bots.PlayResponse()] * 2
    stub = match_service_pb2_grpc.MatchServiceStub(connection_of(client).channel)
    stream = stub.WatchMatch(match_service_pb2.WatchMatchRequest(match_id=table.id), timeout=PATIENCE)
    await table.event("presence_changed")
    assert match_service_pb2.WatchMatchResponse() in [await stream.read() for _ in range(3)]
    stream.cancel()


@pytest.mark.parametrize("settings", [{"max_calls_per_second": 20}])
async def test_a_flood_of_unasked_answers_ends_the_stream(client):
    table = await seat_table(client, BOT_AND_PEOPLE)
    async with BareBot(table.seats[0]) as bot:
        began = time.monotonic()
        await bot.call.write(bots.PlayRequest(answers=[bots.Answer(match_id=table.id, turn=9)] * 1000))
        with refused("RATE_LIMITED"):
            await bot.next("end")
        assert time.monotonic() - began >= 0.5, "a bot that reconnects at once would flood the server with streams"


@pytest.mark.parametrize("settings", [{"max_calls_per_second": 20}])
async def test_a_stream_that_goes_unread_is_not_buffered(client):
    table = await seat_table(client, BOT_AND_PEOPLE)
    flood, written = bots.PlayRequest(answers=[bots.Answer(match_id=table.id, turn=9)] * 4000), 0
    assert flood.ByteSize() > 65_535, "a request larger than the window must still arrive"
    async with BareBot(table.seats[0]) as bot:
        with suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):
            while True:
                await bot.call.write(flood)
                written += flood.ByteSize()
    assert flood.ByteSize() <= written < 1_000_000


async def test_a_refusal_does_not_overtake_the_hello(server, client, monkeypatch):
    async def is_refused():
        return (await metrics_of(server))["guandan_refusals_total", "BAD_TOKEN"] == 1

    monkeypatch.setattr(grpc_transport, "_REFUSAL_WAIT_SECONDS", PATIENCE)
    bot = BareBot(client.with_token("wrong"))
    await until(is_refused)
    await bot.call.write(bots.PlayRequest(hello=bots.Hello()))
    with refused("BAD_TOKEN"):
        await bot.read()


async def test_a_refusal_reaches_a_stream_that_sends_no_hello(client):
    with refused("BAD_TOKEN"):
        await BareBot(client.with_token("wrong")).read()


async def test_bytes_that_are_no_request_get_a_clear_refusal(client):
    call = connection_of(client).channel.unary_unary("/guandan.v1.MatchService/GetMatch")
    with pytest.raises(grpc.aio.AioRpcError) as caught:
        await call(b"\xff\xff\xff")
    assert caught.value.code() is grpc.StatusCode.INVALID_ARGUMENT


@pytest.mark.parametrize("settings", [{"keepalive_seconds": 1}])
async def test_keepalive_finds_a_peer_that_vanished_without_closing(server, client):
    cut, writers = asyncio.Event(), []

    async def pipe(reader, writer):
        while data := await reader.read(65536):
            if not cut.is_set():
                writer.write(data)

    async def relay(reader, writer):
        server_reader, server_writer = await asyncio.open_connection(*server.grpc_address.split(":"))
        writers.extend([writer, server_writer])
        await asyncio.gather(pipe(reader, server_writer), pipe(server_reader, writer), return_exceptions=True)

    table = await seat_table(client, BOT_AND_PEOPLE)
    listener = await asyncio.start_server(relay, "127.0.0.1", 0)
    address = f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"
    async with Client(address, table.tokens[0]) as far, BareBot(far) as bot:
        await bot.next()
        cut.set()
        await asyncio.wait_for(table.event("presence_changed"), PATIENCE / 4)
    listener.close()
    for writer in writers:
        writer.close()


async def test_watching_ones_own_bot_leaves_it_in_its_seat(account):
    table = await seat_table(account, [remote_bot(account="alice"), *[built_in_bot("random")] * 3])
    async with BareBot(account) as bot:
        turn = await bot.next()
        watching = account.watch_match(table.id)
        assert (await anext(watching)).snapshot.view.hand == turn.view.hand
        await watching.aclose()
        await bot.answer(turn)
        assert (await bot.next()).number == 2


@pytest.mark.slow
async def test_many_long_legal_lists_fit_a_clients_default_message_limit(server, admin):
    token = (await admin.create_account("alice")).secret
    heavy = "H2 H2 C3 " + " ".join(suit + rank for suit in "SD" for rank in "3456789TJQKA")
    start = Position(hands=[heavy, "C4", "C5", "C6"], leader=0)
    tables = [
        await seat_table(admin, [remote_bot(account="alice"), *BOT_AND_PEOPLE[1:]], start=start) for _ in range(48)
    ]
    async with BareBot(admin.with_token(token)):
        for table in tables:
            await table.event("deal_started")
    async with grpc.aio.insecure_channel(server.grpc_address) as channel:
        hello = bots.PlayRequest(hello=bots.Hello(capacity=48))
        call = bot_service_pb2_grpc.BotServiceStub(channel).Play(
            [hello], metadata=[("authorization", f"Bearer {token}")]
        )
        turns = []
        while len(turns) < 48:
            turns += (await call.read()).turns
    assert sum(turn.ByteSize() for turn in turns) > 4 * 2**20


async def test_a_long_backlog_of_events_comes_in_parts_before_its_turn(account):
    table = await seat_table(account, [remote_bot(account="alice"), *BOT_AND_PEOPLE[1:]])
    async with BareBot(account) as bot:
        await bot.next()
    for _ in range(260):
        await table.host.pause_match(table.id)
        await table.host.resume_match(table.id)
    async with BareBot(account) as bot:
        turn, [update] = await bot.next(), bot.unread("updates")
    assert [event.sequence for event in [*update.events, *turn.events]] == list(range(1, turn.events[-1].sequence + 1))
    assert len(update.events) == 500
