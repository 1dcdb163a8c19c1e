"""Streams on the HTTP port: callers that leave, callers that never read, and a server that stops."""

import asyncio
import socket
from contextlib import asynccontextmanager

import pytest

from guandan.client import Client, person
from guandan.server import Settings, running_server
from guandan.server.services import match_service
from guandan.v1 import match_service_pb2
from tests.server.http_calls import MATCHES, envelope, http_client, watching


async def test_a_seat_is_seen_to_drop_when_its_connection_closes(server, client):
    table = await client.create_match([person()] * 4)
    async with http_client(server) as http:
        async with watching(http, table.match.id, table.seat_tokens[1]) as messages:
            assert len((await anext(messages))["snapshot"]["view"]["hand"]) == 27
        # Sooner than any heartbeat, whose failure would also give the drop away.
        async with asyncio.timeout(4):
            async for message in client.watch_match(table.match.id):
                if message.snapshot.match.seats[1].away:
                    break


async def test_a_silent_stream_gets_heartbeats_and_a_newer_one_replaces_it(start_server):
    server = await start_server(heartbeat_seconds=0.05)
    async with Client(server.grpc_address, "") as client, http_client(server) as http:
        table = await client.create_match([person()])
        async with watching(http, table.match.id, table.seat_tokens[0]) as older:
            assert "snapshot" in await anext(older)
            assert await anext(older) == {}
            async with watching(http, table.match.id, table.seat_tokens[0]):
                assert [m async for m in older][-2]["end"] == {"reason": "STREAM_END_REASON_REPLACED"}


async def test_sigterm_ends_streams_with_reconnect(server_process):
    server_process.start()
    async with Client(server_process.grpc_address, "") as client, http_client(server_process) as http:
        table = await client.create_match([person()] * 4)
        async with watching(http, table.match.id, table.seat_tokens[0]) as messages:
            await anext(messages)
            assert await asyncio.to_thread(server_process.stop) == 0
            *_, last, end_of_stream = [message async for message in messages]
    assert (last["end"], end_of_stream) == ({"reason": "STREAM_END_REASON_RECONNECT"}, {})
    assert not [line for line in server_process.log if '"level": "info"' not in line]


@asynccontextmanager
async def server_with_deaf_reader(tmp_path, monkeypatch, **settings):
    """A stream with 200 MB to say, to a socket that never reads. Yields what it has said, and its closing."""
    said, has_begun, closed = [], asyncio.Event(), asyncio.Event()

    async def chatter(*_):
        try:
            while len(said) < 2000:
                said.append(100_000)
                has_begun.set()
                await asyncio.sleep(0)
                yield match_service_pb2.WatchMatchResponse(snapshot={"match": {"id": "x" * 100_000}})
        finally:
            closed.set()

    monkeypatch.setattr(match_service, "watch", chatter)
    chosen = Settings(grpc_port=0, http_port=0, database=str(tmp_path / "guandan.db"), **settings)
    with socket.socket() as deaf:
        async with running_server(chosen) as server, Client(server.grpc_address, "") as client:
            table = await client.create_match()
            body = envelope(match_service_pb2.WatchMatchRequest(match_id=table.match.id).SerializeToString())
            head = f"POST {MATCHES}/WatchMatch HTTP/1.1\r\nhost: localhost\r\ncontent-length: {len(body)}\r\n"
            deaf.connect(("127.0.0.1", int(server.http_address.rpartition(":")[2])))
            deaf.sendall(f"{head}content-type: application/connect+proto\r\n\r\n".encode() + body)
            await has_begun.wait()
            await client.get_match(table.match.id)
            yield said, closed


async def test_a_reader_that_never_reads_costs_no_memory_and_does_not_block_shutdown(tmp_path, monkeypatch, caplog):
    async with server_with_deaf_reader(tmp_path, monkeypatch, drain_seconds=1) as (said, closed):
        assert not closed.is_set()
    assert closed.is_set()
    # No more than the kernel's socket buffers hold.
    assert sum(said) < 20_000_000
    assert not caplog.records


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="only Linux limits unacknowledged data")
async def test_a_peer_that_takes_nothing_is_dropped(tmp_path, monkeypatch):
    async with server_with_deaf_reader(tmp_path, monkeypatch, keepalive_seconds=1) as (said, closed):
        await asyncio.wait_for(closed.wait(), 30)
    assert sum(said) < 20_000_000
