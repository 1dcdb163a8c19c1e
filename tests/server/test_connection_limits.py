"""What a client can make either port read, wait for or keep open is limited."""

import asyncio
import json
import resource
import ssl
import sys
import time
from contextlib import suppress

import grpc
import pytest
from google.protobuf import json_format

from guandan.client import Client, person
from guandan.v1 import match_service_pb2 as pb
from guandan.v1 import tournament_service_pb2
from tests import processes
from tests.server.http_calls import MATCHES, PROTOCOLS, call, envelope, http_client, watching

GET = b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n"
POST = f"POST {MATCHES}/ListMatches HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n".encode()
CHUNKED = POST + b"transfer-encoding: chunked\r\n\r\n"
HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
HTTP2_SETTINGS_ACK = bytes([0, 0, 0, 4, 1, 0, 0, 0, 0])
METHODS = pb.DESCRIPTOR.services_by_name["MatchService"].methods_by_name
QUICK = {"request_timeout_seconds": 0.3}
TOO_MANY_VALUES = "the request has more than 1000 values: shorten its lists"
PATIENCE = 10


@pytest.fixture
async def connect():
    """`reader, writer = await connect(address, first_bytes)`, closed after the test."""
    writers = []

    async def connect(address, data=b"", **options):
        reader, writer = await asyncio.open_connection(*address.split(":"), **options)
        writers.append(writer)
        writer.write(data)
        return reader, writer

    yield connect
    for writer in writers:
        writer.transport.abort()


@pytest.fixture(autouse=True)
def nothing_is_logged_by_libraries(caplog):
    yield
    assert [record.getMessage() for record in caplog.get_records("call")] == []


async def status_of(reader):
    """Reads one whole response."""
    async with asyncio.timeout(PATIENCE):
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(head.partition(b"content-length: ")[2].partition(b"\r")[0]))
    return int(head.split()[1])


async def until_closed(reader):
    received = b""
    async with asyncio.timeout(PATIENCE):
        with suppress(ConnectionError):
            while more := await reader.read(65536):
                received += more
    return received


def watch_request(match_id):
    body = envelope(json.dumps({"matchId": match_id}).encode())
    head = POST.replace(b"ListMatches", b"WatchMatch").replace(b"/json", b"/connect+json")
    return head + b"content-length: %d\r\n\r\n" % len(body) + body


async def list_matches(address, **options):
    """On a connection of its own."""
    own = [("grpc.use_local_subchannel_pool", 1), ("grpc.max_reconnect_backoff_ms", 200)]
    async with grpc.aio.insecure_channel(address, own) as channel:
        return await channel.unary_unary(f"{MATCHES}/ListMatches")(b"", timeout=PATIENCE, **options)


@pytest.mark.parametrize(
    ("start", "filler"),
    [
        (b"GET /", b"a"),
        (GET + b"x-long: ", b"a"),
        (GET, b"a"),
        (GET, b"a: b\r\n"),
        (CHUNKED + b"2;", b"a"),
        (CHUNKED, b"1\r\n \r\n"),
        (CHUNKED + b"2\r\n{}\r\n0\r\nx-long: ", b"a"),
        (CHUNKED + b"2\r\n{}\r\n0\r\n", b"a: b\r\n"),
        (b"", b"\r\n"),
    ],
    ids=["url", "value", "name", "headers", "extension", "chunks", "trailer", "trailers", "blank lines"],
)
async def test_what_surrounds_a_body_gets_431_before_it_ends(server, connect, start, filler):
    reader, _ = await connect(server.http_address, start + filler * (100_000 // len(filler)))
    assert await status_of(reader) == 431


async def test_the_header_limits_are_exact_and_hold_for_each_request(server, connect):
    for largest, too_large in [
        [(GET + b"x: ").ljust(size - 4, b"a") + b"\r\n\r\n" for size in (65_536, 65_537)],
        [GET + b"a: b\r\n" * (count - 1) + b"\r\n" for count in (100, 101)],
    ]:
        reader, writer = await connect(server.http_address)
        for request, status in [(largest, 200), (largest, 200), (too_large, 431)]:
            writer.write(request)
            assert await status_of(reader) == status


async def test_a_client_that_sends_a_huge_header_before_it_reads_learns_why(server, connect):
    reader, writer = await connect(server.http_address, GET + b"x: " + b"a" * 16_000_000 + b"\r\n\r\n")
    await writer.drain()
    assert b" 431 " in await reader.readuntil(b"the URL and headers exceed 65536 bytes")


async def test_what_is_not_http_is_told_so_without_a_log_line(server, connect):
    reader, _ = await connect(server.http_address, b"\x16\x03\x01 hello")
    assert b"check the port and the scheme" in await until_closed(reader)


@pytest.mark.parametrize("settings", [QUICK])
@pytest.mark.parametrize(
    ("start", "drop", "statuses"),
    [
        (b"", b"", []),
        (b"", b"\r\n", []),
        (GET, b"", [408]),
        (GET + b"x: ", b"a", [408]),
        (POST + b"content-length: 9999\r\n\r\n", b" ", [408]),
        (GET + b"content-length: 9999\r\n\r\n", b" ", [200]),
        (GET + b"\r\n" + GET, b"", [200, 408]),
        (GET + b"x: " + b"a" * 70_000, b"a", [431]),
    ],
    ids=["nothing", "blank lines", "half", "header", "body", "unread body", "second request", "refused"],
)
async def test_a_request_that_does_not_arrive_in_time_is_closed(server, connect, start, drop, statuses):
    reader, writer = await connect(server.http_address, start)
    closed = asyncio.create_task(until_closed(reader))
    while not (await asyncio.wait([closed], timeout=0.07))[0]:
        writer.write(drop)
    assert [int(response[:3]) for response in closed.result().split(b"HTTP/1.1 ")[1:]] == statuses


async def test_tls_handshakes_that_never_finish_are_closed(start_server, certificates, connect):
    server = await start_server(tls_cert=certificates["cert"], tls_key=certificates["key"], **QUICK)
    stalled = [
        await connect(address, data)
        for address in (server.http_address, server.grpc_address)
        for data in (b"", b"\x16\x03\x01\x02\x00\x01")
    ]
    stalled.append(await connect(server.http_address, ssl=ssl.create_default_context(cafile=certificates["ca"])))
    assert [await until_closed(reader) for reader, _ in stalled] == [b""] * 5


@pytest.mark.parametrize("settings", [{**QUICK, "heartbeat_seconds": 0.05}])
async def test_streams_and_kept_connections_outlive_the_request_timeout(server, client, connect):
    match_id = (await client.create_match([person()] * 4)).match.id
    kept, writer = await connect(server.http_address, GET + b"\r\n")
    assert await status_of(kept) == 200
    async with (
        http_client(server) as http,
        watching(http, match_id) as over_http,
        grpc.aio.insecure_channel(server.grpc_address) as channel,
    ):
        request = pb.WatchMatchRequest(match_id=match_id).SerializeToString()
        over_grpc = channel.unary_stream(f"{MATCHES}/WatchMatch")(request)
        end = time.monotonic() + 1
        while time.monotonic() < end:
            assert "error" not in await anext(over_http)
            assert await over_grpc.read() is not grpc.aio.EOF
    writer.write(GET + b"\r\n")
    assert await status_of(kept) == 200


@pytest.mark.parametrize("settings", [{"http_keepalive_seconds": 0.2}])
async def test_a_kept_connection_is_closed_after_its_own_time_despite_blank_lines(server, connect):
    reader, writer = await connect(server.http_address, GET + b"\r\n")
    assert await status_of(reader) == 200
    writer.write(b"\r\n")
    assert await until_closed(reader) == b""


async def test_pipelined_requests_are_answered_but_cannot_pile_up(server, connect):
    reader, writer = await connect(server.http_address, (GET + b"\r\n") * 16)
    assert [await status_of(reader) for _ in range(16)] == [200] * 16
    writer.write((GET + b"\r\n") * 1000)
    assert (await until_closed(reader)).count(b" 200 ") < 1000


@pytest.mark.parametrize("settings", [{"heartbeat_seconds": 0.05}])
async def test_a_stream_with_a_request_behind_it_ends_with_its_connection(server, client, connect):
    match_id = (await client.create_match([person()] * 4)).match.id
    reader, writer = await connect(server.http_address, watch_request(match_id) + GET + b"\r\n")
    await reader.readuntil(b"snapshot")

    async def open_streams():
        lines = (await http.get("/metrics")).text.splitlines()
        return sum(float(line.split()[1]) for line in lines if line.startswith("guandan_open_streams"))

    async with http_client(server) as http, asyncio.timeout(PATIENCE):
        assert await open_streams() == 1
        writer.transport.abort()
        while await open_streams():
            await asyncio.sleep(0.02)


@pytest.mark.parametrize("settings", [{"max_connections": 2, "heartbeat_seconds": 0.05}])
async def test_at_the_cap_an_idle_connection_gives_way_and_a_stream_does_not(server, client, connect):
    request = watch_request((await client.create_match([person()] * 4)).match.id)
    first, _ = await connect(server.http_address, request)
    await first.readuntil(b"snapshot")
    idle, _ = await connect(server.http_address)
    second, _ = await connect(server.http_address, request)
    await second.readuntil(b"snapshot")
    assert await until_closed(idle) == b""

    third, _ = await connect(server.http_address, request)
    assert await until_closed(third) == b""
    for stream in (first, second):
        for _ in range(30):
            await stream.readuntil(b"\r\n")


@pytest.mark.slow
async def test_idle_connections_beyond_the_file_limit_lock_nobody_out(server_process, connect, monkeypatch):
    monkeypatch.setattr(processes, "GUANDAN", ["sh", "-c", 'ulimit -n 256; exec "$@"', "sh", *processes.GUANDAN])
    server = server_process.start(GUANDAN_REQUEST_TIMEOUT_SECONDS="60")
    for number in range(300):
        await connect(server.http_address, GET * (number % 2))
    async with Client(server.grpc_address, "") as client, asyncio.timeout(PATIENCE):
        await client.create_match([person()] * 4)
    for _ in range(300):
        await connect(server.grpc_address)
    async with http_client(server) as http, asyncio.timeout(PATIENCE):
        assert (await http.post(f"{MATCHES}/CreateMatch", json={})).status_code == 200
        assert (await http.get("/")).status_code == 200
    assert server.stop() == 0
    events = [json.loads(line) for line in server.log]
    assert [event["event"] for event in events if event["level"] != "info"] == ["too many HTTP connections"]


@pytest.mark.skipif(sys.platform != "linux", reason="changes the limits of another process")
async def test_running_out_of_files_is_one_log_line(server_process, connect):
    server = server_process.start()
    started, limits = len(server.log), resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    readers = [(await connect(server.http_address, GET + b"\r\n"))[0] for _ in range(20)]
    async with asyncio.timeout(PATIENCE):
        while len(server.log) == started:
            await asyncio.sleep(0.02)
    # Long enough for further tries, which must not be logged.
    await asyncio.sleep(0.6)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, limits)
    assert [await status_of(reader) for reader in readers] == [200] * 20
    (line,) = map(json.loads, server.log[started:])
    assert (line["event"], line["cause"]) == ("cannot accept HTTP connections", "Too many open files")


async def test_grpc_metadata_has_one_limit(server):
    for _ in range(10):
        await list_matches(server.grpc_address, metadata=[("x", "a" * 15_000)])
    with pytest.raises(grpc.aio.AioRpcError) as refusal:
        await list_matches(server.grpc_address, metadata=[("x", "a" * 16_385)])
    assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


@pytest.mark.parametrize("settings", [QUICK])
@pytest.mark.parametrize(
    "data", [b"", HTTP2_PREFACE[:10], HTTP2_PREFACE + HTTP2_SETTINGS_ACK], ids=["nothing", "half", "all"]
)
async def test_a_grpc_connection_that_never_calls_is_closed(server, connect, data):
    reader, writer = await connect(server.grpc_address, data)
    async with asyncio.timeout(PATIENCE):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                header = await reader.readexactly(9)
                payload = await reader.readexactly(int.from_bytes(header[:3]))
                # Pings are answered, so that it is not the search for dead peers that closes the connection.
                if header[3] == 6:
                    writer.write(header[:4] + b"\x01" + header[5:] + payload)
    assert reader.at_eof() or reader.exception()


@pytest.mark.parametrize("settings", [QUICK])
@pytest.mark.parametrize("method", ["ListMatches", "WatchMatch"])
async def test_a_grpc_call_whose_request_never_comes_is_refused(server, method):
    async with grpc.aio.insecure_channel(server.grpc_address) as channel:
        stalled = channel.stream_stream(f"{MATCHES}/{method}")(timeout=PATIENCE)
        assert await stalled.details() == "no request came within 0.3 s: send it with the call"


@pytest.mark.parametrize("settings", [{"max_connections": 3, "request_timeout_seconds": 1}])
async def test_a_full_grpc_port_serves_again_once_its_idle_connections_time_out(server, connect):
    for _ in range(3):
        reader, _ = await connect(server.grpc_address)
        assert await reader.read(1)
    reader, _ = await connect(server.grpc_address)
    assert await until_closed(reader) == b""
    assert await list_matches(server.grpc_address, wait_for_ready=True) == b""


@pytest.mark.parametrize(
    "body",
    [
        {"start": {"previousOrder": [1] * 80_000}},
        {"players": [{}] * 60_000},
        {"start": {"hands": [{"cards": [1] * 250}] * 250}},
        {"players": [[[]] * 250] * 250},
        {f"f{number}": 0 for number in range(15_000)},
    ],
    ids=["numbers", "messages", "lists in messages", "lists in lists", "unknown fields"],
)
async def test_json_with_too_many_values_is_refused_before_it_is_converted(server, body, monkeypatch):
    monkeypatch.delattr(json_format, "ParseDict")
    async with http_client(server) as http:
        response = await http.post(f"{MATCHES}/CreateMatch", json=body)
    assert (response.status_code, response.json()["message"]) == (400, TOO_MANY_VALUES)


async def test_binary_requests_with_too_many_values_reach_no_handler(server):
    async with http_client(server) as http, grpc.aio.insecure_channel(server.grpc_address) as channel:
        for name, request in [
            ("ListMatches", pb.ListMatchesRequest(states=[1] * 1000)),
            ("CreateMatch", pb.CreateMatchRequest(start={"hands": [{"cards": [1] * 250}] * 250})),
        ]:
            for protocol in PROTOCOLS[1:]:
                assert (await call(http, protocol, METHODS[name], request))[1].message == TOO_MANY_VALUES
            assert (
                await channel.unary_unary(f"{MATCHES}/{name}")(request.SerializeToString()).details() == TOO_MANY_VALUES
            )


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_the_largest_requests_that_make_sense_are_served(server, protocol):
    create = tournament_service_pb2.DESCRIPTOR.services_by_name["TournamentService"].methods_by_name["CreateTournament"]
    entries = [{"name": f"bot{number}", "strategy": "random", "version": "1"} for number in range(128)]
    async with http_client(server) as http:
        for method, request in [
            (create, tournament_service_pb2.CreateTournamentRequest(entries=entries, settings={"boards": 1})),
            (METHODS["ListMatches"], pb.ListMatchesRequest(states=[1] * 999)),
        ]:
            assert (await call(http, protocol, method, request))[1].message == ""
