import asyncio
import json
import os
import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from guandan.client import Client, Tls, built_in_bot, person, remote_bot
from guandan.engine import Position
from guandan.runner.launcher import Launcher, parse_bot
from guandan.wire import action_from_wire
from tests import needs
from tests.client.failing_server import POLICY, STREAM_POLICY, failing_server
from tests.client.seat_changes import lapses, move_the_bot, table_with_a_bot_to_move
from tests.nginx import DEFAULTS, running_nginx
from tests.processes import run_guandan
from tests.sandbox.slots import working_sandbox

# The first of these compiles gRPC for Go.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

CLIENTS = needs.ROOT / "clients"


@pytest.fixture(scope="module")
def typescript():
    needs.program("npm")
    needs.make("clients/typescript/dist/bot.js")
    return [needs.program("node"), str(CLIENTS / "typescript/dist/bot.js")]


@pytest.fixture(scope="module")
def go():
    needs.program("go")
    needs.make("clients/go/bot")
    return [str(CLIENTS / "go/bot")]


@pytest.fixture(params=["typescript", "go"])
def starter(request):
    return request.getfixturevalue(request.param)


@contextmanager
def running(command, address, token, **variables):
    environment = os.environ | {"GUANDAN_SERVER": address, "GUANDAN_TOKEN": token} | variables
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


async def until_a_play_by(seat, client, match_id):
    async for news in client.watch_match(match_id, after_sequence=0):
        if any(event.HasField("played") and event.played.seat == seat for event in news.events):
            return


@pytest.mark.parametrize("rules", ["house", "competition"])
def test_a_starter_passes_the_checks(starter, rules):
    result = run_guandan("bot", "check", f"exec:{shlex.join(starter)}", "--rules", rules, "--json")
    assert result.returncode == 0, result.stdout
    assert {"check": "dropped-connection", "status": "passed", "why": ""} in json.loads(result.stdout)["checks"]


async def test_three_languages_play_at_one_table_in_the_sandbox(admin, typescript, go, tmp_path):
    sandbox = await working_sandbox([CLIENTS / "typescript", Path(typescript[0]).resolve().parent.parent])
    python = str(CLIENTS / "python/guandan/client/starter.py")
    bots = [python, f"exec:{shlex.join(typescript)}", f"exec:{shlex.join(go)}", "greedy"]
    table = await admin.create_match([remote_bot()] * 4, deals=3, seed=1)
    async with Launcher(admin, tmp_path, sandbox=sandbox) as launcher:
        launched = [
            launcher.launch(parse_bot(bot), token, restart=False)[0]
            for bot, token in zip(bots, table.seat_tokens, strict=True)
        ]
        assert await launcher.wait(timeout=120)
    match = (await admin.get_match(table.match.id)).snapshot.match
    assert len(match.deals) == 3 and [bot.crashes for bot in launched] == [[]] * 4
    for tally in (seat.tally for seat in match.seats):
        assert tally.actions > 10 and (tally.timeouts, tally.illegal, tally.crashes) == (0, 0, 0)


async def test_a_starter_outlasts_a_restart_and_yields_to_a_newer_stream(starter, server_process):
    address = server_process.start().grpc_address
    async with Client(address, "", retry_for=60) as client:
        table = await client.create_match([person(), remote_bot(), person(), person()], start=Position(leader=0))
        with running(starter, address, table.seat_tokens[1]) as first:
            async for news in client.watch_match(table.match.id):
                if news.snapshot.HasField("view"):
                    break
            await asyncio.to_thread(server_process.kill)
            await asyncio.to_thread(server_process.start)
            leader = client.with_token(table.seat_tokens[0])
            lowest = (await leader.get_match(table.match.id)).legal_actions[0]
            await leader.act(table.match.id, 1, action_from_wire(lowest))
            await until_a_play_by(1, client, table.match.id)
            with running(starter, address, table.seat_tokens[1]) as second:
                assert await asyncio.to_thread(first.wait, 60) == 0
                assert second.poll() is None


async def test_a_starter_trusts_the_authority_that_it_is_given(starter, start_server, certificates):
    server = await start_server(tls_cert=certificates["cert"], tls_key=certificates["key"])
    address, authority = f"grpcs://{server.grpc_address}", str(certificates["ca"])
    async with Client(address, "", tls=Tls(ca=authority)) as client:
        table = await client.create_match([remote_bot(), person(), person(), person()], start=Position(leader=0))
        with running(starter, address, table.seat_tokens[0], GUANDAN_TLS_CA=authority):
            await asyncio.wait_for(until_a_play_by(0, client, table.match.id), 60)


@pytest.mark.parametrize("token", ["", "wrong"])
async def test_a_starter_without_a_good_token_says_so_and_stops(starter, server, token):
    with running(starter, server.grpc_address, token) as process:
        _, errors = await asyncio.to_thread(process.communicate, timeout=60)
    [line] = errors.splitlines()
    assert process.returncode == 2 and "token" in line.lower()


@pytest.mark.parametrize(("codes", "attempts", "gets_through"), POLICY.values(), ids=POLICY)
async def test_a_starter_follows_the_retry_policy(starter, codes, attempts, gets_through):
    async with failing_server(codes) as server:
        with running(starter, server.address, "token") as process:
            _, errors = await asyncio.to_thread(process.communicate, timeout=60)
    assert (server.attempts, errors.count("retrying")) == (attempts, attempts - 1)
    assert process.returncode == (0 if gets_through else 2)


@pytest.mark.parametrize(("messages", "codes", "attempts", "gets_through"), STREAM_POLICY.values(), ids=STREAM_POLICY)
async def test_a_starter_tells_a_proxy_s_reset_from_the_server_s_bug(starter, messages, codes, attempts, gets_through):
    async with failing_server(codes, messages=messages) as server:
        with running(starter, server.address, "token") as process:
            await asyncio.to_thread(process.communicate, timeout=60)
    assert (server.attempts, process.returncode) == (attempts, 0 if gets_through else 2)


async def test_a_starter_plays_on_while_nginx_cuts_its_stream(starter, server, client, certificates, tmp_path):
    table = await client.create_match([remote_bot(), *[built_in_bot("greedy")] * 3], deals=4, seed=1)
    # Eight answers or so take the place of the default 1 MiB.
    async with running_nginx(server, certificates, tmp_path, DEFAULTS, directives="client_max_body_size 250;") as nginx:
        with running(starter, nginx.grpc_address, table.seat_tokens[0], GUANDAN_TLS_CA=nginx.authority) as process:
            await asyncio.to_thread(process.communicate, timeout=120)
    match = (await client.get_match(table.match.id)).snapshot.match
    tally = match.seats[0].tally
    assert (process.returncode, len(match.deals), tally.timeouts, tally.illegal, tally.crashes) == (0, 4, 0, 0, 0)
    assert nginx.cuts > 6


async def test_a_starter_takes_a_token_from_a_file_with_a_byte_order_mark(starter, server, client):
    table = await client.create_match([remote_bot(), person(), person(), person()], start=Position(leader=0))
    with running(starter, server.grpc_address, f"\ufeff{table.seat_tokens[0]}\r"):
        await asyncio.wait_for(until_a_play_by(0, client, table.match.id), 20)


async def test_a_starter_plays_on_in_another_seat_and_exits_cleanly_when_removed(starter, server, admin):
    table = await table_with_a_bot_to_move(admin)
    with running(starter, server.grpc_address, table.seat_tokens[1]) as process:
        await (await move_the_bot(admin, table)).open_seat(table.match.id, 2)
        _, errors = await asyncio.to_thread(process.communicate, timeout=60)
    assert (process.returncode, errors, await lapses(admin, table)) == (0, "", [])
