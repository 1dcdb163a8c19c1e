"""Clients behind a real nginx with TLS: with its defaults, and with deploy/nginx.conf."""

import asyncio
import random
import re
from contextlib import AsyncExitStack

import httpx
import pytest
from google.protobuf.wrappers_pb2 import BytesValue

from guandan.bots import STRATEGIES
from guandan.client import Ladders, built_in_bot, person, remote_bot
from guandan.client.serving import serve_strategy
from guandan.client.stream import PlayStream
from guandan.v1 import account_service_pb2, bot_service_pb2
from tests.needs import program
from tests.nginx import DEFAULTS, DOCUMENTED, running_nginx
from tests.server.http_calls import MATCHES, envelope, watching
from tests.server.support import BareBot, metrics_of, seat_table


def http_client(nginx, address="127.0.0.1"):
    transport = httpx.AsyncHTTPTransport(verify=nginx.trust, local_address=address)
    return httpx.AsyncClient(base_url=nginx.site, transport=transport, trust_env=False, timeout=60)


@pytest.fixture
def large_answers(monkeypatch):
    """Ten answers fill a MiB, where 20,000 of the usual size would."""
    # A tag and the length and bytes that follow it: field 15 of `Answer`, which does not exist and is ignored.
    padding = bytes([15 << 3 | 2]) + BytesValue(value=bytes(110_000)).SerializeToString()[1:]
    send = PlayStream.send_answer

    def send_padded(stream, answer):
        send(stream, bot_service_pb2.Answer.FromString(answer.SerializeToString() + padding))

    monkeypatch.setattr(PlayStream, "send_answer", send_padded)


@pytest.mark.parametrize(("servers", "is_cut"), [(DEFAULTS, True), (DOCUMENTED, False)], ids=["defaults", "documented"])
async def test_a_bot_plays_on_however_much_it_sends(server, certificates, tmp_path, large_answers, servers, is_cut):
    asked = []

    def strategy(view, seed):
        asked.append(view)
        return STRATEGIES["greedy"](view, seed)

    async with running_nginx(server, certificates, tmp_path, servers) as nginx, nginx.client() as client:
        players = [remote_bot(), *[built_in_bot("greedy")] * 3]
        table = await seat_table(client, players, seed=1, deals=4, clock={"move_ms": 60_000})
        await serve_strategy(strategy, client, table.tokens[0])
        match = (await table.snapshot()).match
    tally = match.seats[0].tally
    assert (len(match.deals), tally.actions, tally.timeouts, tally.illegal, tally.crashes) == (4, len(asked), 0, 0, 0)
    assert nginx.cuts > 6 if is_cut else nginx.cuts == 0


async def test_one_connection_carries_more_than_128_streams(server, certificates, tmp_path):
    async with running_nginx(server, certificates, tmp_path) as nginx, nginx.client() as client:
        table = await seat_table(client)
        async with AsyncExitStack() as streams, asyncio.timeout(60):
            for _ in range(140):
                await anext(watch := table.guest.watch_match(table.id))
                streams.push_async_callback(watch.aclose)
            metrics = await metrics_of(server)
    assert sum(value for key, value in metrics.items() if key[0] == "guandan_open_streams") == 140


async def test_a_stream_outlasts_the_connection_s_last_call(server, certificates, tmp_path, caplog):
    """After `keepalive_requests` calls, 1,000 by default, nginx tells the client to use a new connection."""
    soon = "keepalive_requests 4;"
    async with running_nginx(server, certificates, tmp_path, directives=soon) as nginx, nginx.client() as client:
        table = await seat_table(client, [remote_bot(), person(), person(), person()])
        async with BareBot(table.seats[0]) as bot:
            for _ in range(12):
                await table.snapshot()
            await bot.answer(await bot.next(), "S3")
            assert (await table.event("played")).played.seat == 0
    assert "retrying" not in caplog.text


@pytest.mark.parametrize("servers", [DEFAULTS, DOCUMENTED], ids=["defaults", "documented"])
async def test_a_file_of_over_a_mib_goes_up_and_comes_down(server, certificates, tmp_path, servers):
    (file := tmp_path / "bot.py").write_text(f"# {random.Random(1).randbytes(600_000).hex()}")
    async with running_nginx(server, certificates, tmp_path, servers) as nginx, nginx.client() as client:
        created = await Ladders(client.with_token(server.admin_token)).create_ladder()
        host = Ladders(client.with_token(created.host_token))
        runner = await host.replace_ladder_token(created.ladder.id, account_service_pb2.ROLE_RUNNER)
        joined = await Ladders(client).join_ladder(created.ladder.id, created.invite, "Ann")
        version = await Ladders(client.with_token(joined.token)).submit(created.ladder.id, file)
        await Ladders(client.with_token(runner)).download(created.ladder.id, version, tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == file.read_bytes()


@pytest.mark.parametrize(
    ("servers", "prefix"),
    [(DEFAULTS, "/"), (DOCUMENTED, "/"), (DOCUMENTED, "/some/prefix/")],
    ids=["defaults", "documented", "prefix"],
)
async def test_a_connect_stream_is_not_held_back(server, client, certificates, tmp_path, servers, prefix):
    table = await seat_table(client)
    async with (
        running_nginx(server, certificates, tmp_path, servers, prefix=prefix) as nginx,
        http_client(nginx) as http,
        watching(http, table.id) as messages,
        asyncio.timeout(60),
    ):
        assert "snapshot" in await anext(messages)
        await table.play(0, "S3")
        while not any("played" in event for event in (await anext(messages)).get("events", ())):
            pass


@pytest.mark.parametrize("prefix", ["/", "/some/prefix/"])
async def test_the_page_and_its_files_are_served_but_not_the_metrics(server, certificates, tmp_path, prefix):
    async with running_nginx(server, certificates, tmp_path, prefix=prefix) as nginx, http_client(nginx) as http:
        page = await http.get(nginx.site.removesuffix("/"), follow_redirects=True)
        files = [page.url.join(link) for link in re.findall(r'(?:src|href)="(.*?)"', page.text)]
        assert [(await http.get(file)).status_code for file in files] == [200] * 3
        for path in ("metrics", "/metrics", "%6detrics", "metrics?a"):
            assert (await http.get(nginx.site + path)).status_code == 404


async def create_over_http(nginx, address, claimed):
    async with http_client(nginx, address) as http:
        return (await http.post(f"{MATCHES}/CreateMatch", json={}, headers={"x-forwarded-for": claimed})).is_success


async def create_over_grpc(nginx, address, claimed):
    """With curl, since a gRPC channel cannot choose its own address."""
    curl = await asyncio.create_subprocess_exec(
        *(program("curl"), "--silent", "--noproxy", "*", "--http2", "--cacert", nginx.authority),
        *("--interface", address, "--header", f"x-forwarded-for: {claimed}"),
        *("--header", "content-type: application/grpc", "--header", "te: trailers"),
        *("--data-binary", "@-", "--dump-header", "-", "--output", nginx.log.with_name("response")),
        f"{nginx.grpc_address.replace('grpcs', 'https')}{MATCHES}/CreateMatch",
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    headers, _ = await curl.communicate(envelope(b""))
    return re.search(rb"grpc-status: (\d+)", headers)[1] == b"0"


@pytest.mark.parametrize("create", [create_over_grpc, create_over_http])
async def test_each_caller_has_an_allowance_and_cannot_claim_another(start_server, certificates, tmp_path, create):
    server = await start_server(trusted_proxies="127.0.0.1", max_matches_per_caller=1, open_tables=True)
    async with running_nginx(server, certificates, tmp_path) as nginx:
        assert await create(nginx, "127.0.0.2", claimed="127.0.0.3")
        assert not await create(nginx, "127.0.0.2", claimed="127.0.0.4")
        assert await create(nginx, "127.0.0.3", claimed="127.0.0.2")
        assert not await create(nginx, "127.0.0.3", claimed="127.0.0.5, 127.0.0.1")
