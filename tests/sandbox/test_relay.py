"""The socket that a slot is given, used here from outside the sandbox."""

import asyncio
import sys
from contextlib import asynccontextmanager

import grpc
import hpack
import pytest

from guandan.client import Client, ClientError, Tls, person, remote_bot
from guandan.client.stream import report_fault
from guandan.runner.sandbox.relay import SlotRelay
from guandan.runner.sandbox.turns import OpenTurns
from guandan.v1 import bot_service_pb2 as pb
from guandan.v1 import bot_service_pb2_grpc, cards_pb2
from tests.sandbox.slots import HANDS, until

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])


def opening_of_play(stream):
    block = hpack.Encoder().encode([(":path", "/guandan.v1.BotService/Play")])
    return bytes([0, 0, len(block), 1, 4, 0, 0, 0, stream]) + block


@asynccontextmanager
async def relayed(folder, server, token, tls=None):
    """Gives the socket's path, and the list of what is noted in the bot's log."""
    folder.mkdir(exist_ok=True)
    notes, path = [], folder / "s"
    relay = SlotRelay(server, tls, {"stand-in": token}, OpenTurns(folder / "turns", notes.append), notes.append)
    async with relay.listening(path):
        yield path, notes


@asynccontextmanager
async def play(path, token="stand-in"):
    async with grpc.aio.insecure_channel(f"unix:{path}") as channel:
        # A long header takes the decoder's table, and its limit on size, into use.
        metadata = [("authorization", f"Bearer {token}"), ("x-note", "x" * 3000)]
        stream = bot_service_pb2_grpc.BotServiceStub(channel).Play(metadata=metadata, wait_for_ready=True)
        await stream.write(pb.PlayRequest())
        yield stream


async def next_turn(stream, heard=None):
    while True:
        response = await stream.read()
        if heard is not None:
            heard.append(response.SerializeToString())
        if response.turns:
            return response.turns[0]


async def test_it_leads_to_bot_service_alone_and_with_the_slots_own_token(server, admin, tmp_path):
    table = await admin.create_match([remote_bot(), remote_bot(), person(), person()], start=HANDS)
    async with relayed(tmp_path, server.grpc_address, table.seat_tokens[1]) as (path, notes):
        for token in ("stand-in", table.seat_tokens[0], server.admin_token):
            async with play(path, token) as stream:
                assert [seating.seat for seating in (await stream.read()).seatings] == [1]
        async with Client(f"unix:{path}", server.admin_token, retry_for=0) as inside:
            for call in (inside.create_match(), inside.get_match(table.match.id), inside.create_account("x")):
                with pytest.raises(ClientError) as refused:
                    await call
                assert refused.value.reason == "UNIMPLEMENTED"
    assert notes == ["made a call outside BotService, which the sandbox refuses"]
    assert len([match async for match in admin.list_matches()]) == 1


async def test_no_text_or_free_number_that_a_slot_sends_reaches_another(server, admin, tmp_path):
    table = await admin.create_match([remote_bot(), remote_bot(), person(), person()], start=HANDS)
    word, number, heard = "passed-on", 0x0BADCAFE, []
    async with (
        relayed(tmp_path / "a", server.grpc_address, table.seat_tokens[0]) as (first, _),
        relayed(tmp_path / "b", server.grpc_address, table.seat_tokens[1]) as (second, _),
        play(first) as speaker,
        play(second) as listener,
        Client(f"unix:{first}", "") as client,
    ):
        turn = await next_turn(speaker)
        await report_fault(client, word)
        key = {"match_id": turn.match_id, "turn": turn.number}
        wrong = pb.Answer(**key, action=cards_pb2.Action(cards=[*turn.view.hand, turn.view.hand[0]], report=number))
        await speaker.write(pb.PlayRequest(answers=[pb.Answer(match_id=word), pb.Answer(**key, seat=1), wrong]))
        await next_turn(speaker)
        right = pb.Answer(**key, action=cards_pb2.Action(cards=turn.view.hand[:1], report=number))
        # Field 15 is unknown to the server.
        right.action.MergeFromString(b"\x7a\x09" + word.encode())
        await speaker.write(pb.PlayRequest(answers=[right]))
        events = (await next_turn(listener, heard)).events
    assert {"fault_reported", "played"} <= {event.WhichOneof("body") for event in events}
    for secret in (word.encode(), cards_pb2.Action(report=number).SerializeToString()[1:]):
        assert secret not in b"".join(heard)


async def test_it_reaches_a_server_with_tls(start_server, certificates, tmp_path):
    server = await start_server(tls_cert=certificates["cert"], tls_key=certificates["key"])
    address, tls = f"grpcs://{server.grpc_address}", Tls(ca=certificates["ca"])
    async with Client(address, "", tls=tls) as client:
        table = await client.create_match([remote_bot(), person(), person(), person()], start=HANDS)
    async with relayed(tmp_path, address, table.seat_tokens[0], tls) as (path, _), play(path) as stream:
        assert (await next_turn(stream)).number == 1


@pytest.mark.slow
async def test_it_outlasts_a_restart_of_the_server(server_process, tmp_path):
    await asyncio.to_thread(server_process.start)
    async with Client(server_process.grpc_address, "") as client:
        table = await client.create_match([remote_bot(), person(), person(), person()], start=HANDS)
    async with relayed(tmp_path, server_process.grpc_address, table.seat_tokens[0]) as (path, _):
        async with play(path) as stream:
            await next_turn(stream)
            server_process.kill()
            with pytest.raises(grpc.aio.AioRpcError) as cut:
                await stream.read()
            assert cut.value.code() is grpc.StatusCode.UNAVAILABLE
        await asyncio.to_thread(server_process.start)
        async with play(path) as stream:
            assert (await next_turn(stream)).number == 1


def test_connecting_again_gives_no_time_to_think_out_of_turn(tmp_path):
    turns, seat = OpenTurns(tmp_path / "turns", print), {"match_id": "m", "seat": 1}
    hello, seated = pb.PlayRequest(hello=pb.Hello(confirms_ready=True)), pb.PlayResponse(seatings=[seat])
    for message, has_full_share in [
        (hello, False),
        (seated, True),
        (pb.PlayResponse(turns=[{**seat, "number": 1}]), True),
        (pb.PlayRequest(answers=[{**seat, "turn": 1}]), False),
        (hello, False),
        (seated, False),
    ]:
        (turns.read_request if isinstance(message, pb.PlayRequest) else turns.read_response)(
            message.SerializeToString()
        )
        assert (int.from_bytes(turns.file.read_bytes(), sys.byteorder) % 2 == 0) == has_full_share


async def test_a_flood_is_read_slowly(tmp_path):
    received = bytearray()

    async def swallow(reader, writer):
        while data := await reader.read(65536):
            received.extend(data)
        writer.close()

    async with (
        await asyncio.start_server(swallow, "127.0.0.1", 0) as sink,
        relayed(tmp_path, f"127.0.0.1:{sink.sockets[0].getsockname()[1]}", "token") as (path, notes),
    ):
        _, writer = await asyncio.open_unix_connection(path)
        writer.write(PREFACE + bytes([0, 0, 0, 0, 0, 0, 0, 0, 1]) * 500_000)
        await until(lambda: notes and received)
        await asyncio.sleep(0.3)
        writer.transport.abort()
    assert notes == ["sent the server more than it was asked for, so it is slowed down"]
    assert len(received) < 200_000


@pytest.mark.parametrize(
    "sent",
    [
        b"GET / HTTP/1.1\r\n\r\n",
        PREFACE + bytes([0, 0, 1, 1, 4, 0, 0, 0, 1, 0xFF]),
        PREFACE + bytes([0, 0, 0, 9, 4, 0, 0, 0, 1]),
        PREFACE + bytes([0, 0, 0, 1, 0, 0, 0, 0, 1]) + bytes([0, 0, 0, 0, 0, 0, 0, 0, 1]),
        PREFACE + bytes([255, 255, 255, 0, 0, 0, 0, 0, 1]),
        PREFACE + opening_of_play(1) + bytes([0, 0, 1, 0, 0, 0x80, 0, 0, 1, 0]),
        PREFACE + opening_of_play(1) + opening_of_play(3) + bytes([0, 0, 1, 0, 0, 0, 0, 0, 1, 0]),
    ],
    ids=[
        "HTTP/1",
        "broken headers",
        "a stray continuation",
        "data within headers",
        "a huge frame",
        "a reserved bit",
        "data on a replaced stream",
    ],
)
async def test_what_is_not_grpc_closes_the_connection(server, tmp_path, sent):
    async with relayed(tmp_path, server.grpc_address, "token") as (path, notes):
        reader, writer = await asyncio.open_unix_connection(path)
        writer.write(sent)
        await reader.read()
        writer.close()
    assert notes == ["sent something that is not plain gRPC, so its connection was closed"]
