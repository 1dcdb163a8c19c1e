import asyncio
import signal
import subprocess
from contextlib import aclosing

import grpc
import pytest

from guandan.client import Client, ClientError, Position, Rules, Tls, built_in_bot, person
from guandan.runner.checking.proxy import CuttableProxy
from guandan.v1 import account_service_pb2, match_pb2, match_service_pb2, match_service_pb2_grpc, stream_pb2
from tests.needs import program

HANDS = Position(hands=["S3 C3 S8 S9 ST SJ H2", "S4 C4", "S5 C5", "S6 C6"], leader=0)


async def test_a_person_joins_and_plays(admin):
    table = await admin.create_match([None, person(), person(), person()], start=HANDS, deals=1)
    match_id = table.match.id
    me = admin.with_token((await admin.join_match(match_id, person("小明"))).seat_token)
    now = await me.get_match(match_id)
    assert now.legal_actions and await me.get_hint(match_id)
    assert sum(len(group.cards) for group in (await me.arrange_hand(match_id)).groups) == 7
    with pytest.raises(ClientError) as raised:
        await me.act(match_id, now.snapshot.turn, "S8 S9 ST SJ H2")
    assert (raised.value.reason, len(raised.value.readings)) == ("AMBIGUOUS", 4)
    played = (await me.act(match_id, now.snapshot.turn, "S3 C3")).played
    assert (played.cards_left, played.missed_report) == (5, False)


async def test_a_host_steers_a_match(admin):
    match_id = (await admin.create_match([person()] * 4, rules=Rules.competition())).match.id
    for call, state in [(admin.pause_match, "PAUSED"), (admin.resume_match, "PLAYING"), (admin.abort_match, "ABORTED")]:
        await call(match_id)
        assert match_pb2.MatchState.Name((await admin.get_match(match_id)).snapshot.match.state).endswith(state)
    assert "competition" in await admin.get_match_log(match_id)
    await admin.delete_match(match_id)
    with pytest.raises(ClientError) as raised:
        await admin.get_match(match_id)
    assert raised.value.reason == "NOT_FOUND"


async def test_lists_run_through_their_pages(admin):
    ids = [(await admin.create_match([person()] * 4)).match.id for _ in range(5)]
    assert {match.id async for match in admin.list_matches(page_size=2)} == set(ids)
    sequences = [event.sequence async for event in admin.list_events(ids[0], page_size=2)]
    assert sequences == list(range(1, len(sequences) + 1)) and len(sequences) > 4
    for name in "abc":
        await admin.create_account(name)
    assert [account.name async for account in admin.list_accounts(page_size=2)] == ["a", "b", "c"]
    created = await admin.create_token(account_service_pb2.ROLE_ACCOUNT, subject="a")
    assert created.token in [token async for token in admin.list_tokens(page_size=2)]
    await admin.with_token(created.secret).revoke_token()
    with pytest.raises(ClientError) as raised:
        await admin.with_token(created.secret).create_match()
    assert raised.value.reason == "BAD_TOKEN"


async def test_the_feed_of_ended_matches_resumes_from_a_cursor_and_outlasts_a_cut(admin, server):
    ids = [(await admin.create_match(metadata={"n": str(n)})).match.id for n in range(4)]
    for match_id in ids[:3]:
        await admin.abort_match(match_id)
    pages = [page async for page in admin.list_ended_matches(page_size=2)]
    assert [[match.metadata["n"] for match in page.matches] for page in pages] == [["0", "1"], ["2"]]
    async with (
        CuttableProxy(server.grpc_address) as relay,
        Client(relay.address, server.admin_token, retry_for=0) as client,
        aclosing(client.list_ended_matches(pages[0].cursor, follow=True)) as feed,
    ):
        assert [match.id for match in (await anext(feed)).matches] == ids[2:3]
        waiting = asyncio.ensure_future(anext(feed))
        relay.cut()
        await admin.abort_match(ids[3])
        assert [match.id for match in (await waiting).matches] == ids[3:]


async def test_a_watch_resumes_with_no_gap_and_no_repeat(admin, server):
    settings = match_pb2.MatchSettings(pace_ms=3)
    table = await admin.create_match([built_in_bot("greedy")] * 4, deals=1, seed=1, settings=settings)
    sequences, cuts = [], 0
    async with CuttableProxy(server.grpc_address) as relay, Client(relay.address, "") as client:
        async for news in client.watch_match(table.match.id, after_sequence=0):
            sequences += [event.sequence for event in news.events]
            if cuts < 3:
                cuts += 1
                relay.cut()
    assert sequences == [event.sequence async for event in admin.list_events(table.match.id)]


async def test_a_watch_that_was_cut_leaves_the_seat_to_the_device_that_took_it_meanwhile(client, server):
    table = await client.create_match([person()] * 4)
    match_id, token = table.match.id, table.seat_tokens[0]
    async with (
        CuttableProxy(server.grpc_address) as relay,
        Client(relay.address, token) as laptop,
        aclosing(laptop.watch_match(match_id)) as old,
        aclosing(client.with_token(token).watch_match(match_id)) as new,
    ):
        await anext(old)
        relay.cut()
        await anext(new)
        assert [news async for news in old][-1].end.reason == stream_pb2.STREAM_END_REASON_REPLACED
        assert [news.snapshot.seat async for news in laptop.watch_match(match_id, once=True)] == [0]
        await client.with_token(table.host_token).abort_match(match_id)
        assert [news async for news in new][-1].end.reason == stream_pb2.STREAM_END_REASON_FINISHED


class Flaky(match_service_pb2_grpc.MatchServiceServicer):
    def __init__(self, failures):
        self.failures, self.request_ids = failures, []

    async def CreateMatch(self, request, context):
        self.request_ids.append(request.request_id)
        if len(self.request_ids) <= self.failures:
            await context.abort(grpc.StatusCode.UNAVAILABLE, "later")
        return match_service_pb2.CreateMatchResponse(host_token="x" * 5_000_000)


@pytest.fixture
async def serve():
    server = grpc.aio.server()

    async def start(servicer, credentials=None):
        match_service_pb2_grpc.add_MatchServiceServicer_to_server(servicer, server)
        address = "127.0.0.1:0"
        port = server.add_secure_port(address, credentials) if credentials else server.add_insecure_port(address)
        await server.start()
        return f"127.0.0.1:{port}"

    yield start
    await server.stop(None)


async def test_a_retry_keeps_its_request_id_and_takes_a_large_answer_past_a_proxy_setting(serve, monkeypatch):
    flaky = Flaky(failures=2)
    address = await serve(flaky)
    # Not a proxy at all, so a client that went through it would fail.
    monkeypatch.setenv("grpc_proxy", f"http://{address}")
    monkeypatch.setenv("no_grpc_proxy", "")
    async with Client(address, "") as client:
        await client.create_match()
    assert len(flaky.request_ids) == 3 and len(set(flaky.request_ids)) == 1


async def test_retries_are_bounded(serve):
    async with Client(await serve(Flaky(failures=10**6)), "", retry_for=0.1) as client:
        with pytest.raises(ClientError) as raised:
            await client.create_match()
    assert raised.value.reason == "UNAVAILABLE"


async def test_mutual_tls(serve, tmp_path, monkeypatch):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    options = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    )
    command = [program("openssl"), *options.split(), "-out", cert, "-keyout", key]
    await asyncio.to_thread(subprocess.run, command, check=True, capture_output=True)
    credentials = grpc.ssl_server_credentials([(key.read_bytes(), cert.read_bytes())], cert.read_bytes(), True)
    address = await serve(Flaky(failures=0), credentials)
    async with Client(address, "", tls=Tls(ca=cert), retry_for=0) as client:
        with pytest.raises(ClientError):
            await client.create_match()
    for name, path in {"CA": cert, "CLIENT_CERT": cert, "CLIENT_KEY": key}.items():
        monkeypatch.setenv(f"GUANDAN_TLS_{name}", str(path))
    async with Client(f"grpcs://{address}", "") as client:
        assert (await client.create_match()).host_token


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.1:port", "127.0.0.1:70000", "http://127.0.0.1:1", ":1"])
async def test_a_malformed_address_is_refused(address):
    with pytest.raises(ClientError, match="is not a server's address"):
        Client(address)


@pytest.mark.slow
async def test_keepalive_finds_a_server_that_has_frozen(server_process):
    await asyncio.to_thread(server_process.start)
    async with Client(server_process.grpc_address, "", retry_for=0, timeout=50) as client:
        await client.create_match()
        server_process.process.send_signal(signal.SIGSTOP)
        with pytest.raises(ClientError) as raised:
            await client.create_match()
    assert raised.value.reason == "UNAVAILABLE"
