"""Built-in bots and hints think in worker processes, which are shared fairly and replaced when they die."""

import asyncio
import signal
import sys

import psutil
import pytest

from guandan.client import Client, built_in_bot
from guandan.engine import Rules
from guandan.server.thinkers import pool
from guandan.v1 import events_pb2, match_pb2, tournament_pb2
from tests.match_logs import without_origin
from tests.server.support import metrics_of, refused, seat_table, until

one_worker = pytest.mark.parametrize("settings", [{"workers": 1}])


def workers():
    children = psutil.Process().children()
    return [each for each in children if each.status() != "zombie" and "thinkers/worker.py" in " ".join(each.cmdline())]


async def start_worker(client):
    table = await seat_table(client)
    await table.seats[0].get_hint(table.id)
    [worker] = workers()
    return table, worker


def test_callers_take_turns_and_so_do_the_matches_of_each():
    queue = pool.FairQueue()
    for job in ["a1"] * 3 + ["a2", "b1"]:
        queue.put(job[0], job, job)
    assert [queue.take() for _ in range(queue.length)] == ["a1", "b1", "a2", "a1", "a1"]


@one_worker
async def test_a_table_is_not_held_up_by_its_creators_large_tournament(server, client):
    entries = [tournament_pb2.Entry(name=name, strategy="random") for name in "ab"]
    settings = tournament_pb2.TournamentSettings(boards=25, concurrency=25)
    created = await client.create_tournament(settings, entries, start=True, seed=1)
    await until(lambda: len(server.lobby.live) == 50)
    table = await seat_table(client, [built_in_bot("random")] * 4)
    await table.event("match_ended")
    moves = [event for event in await table.events() if event.HasField("played")]
    all_moves = (await metrics_of(server))["guandan_actions_total", "player"]
    await client.with_token(created.host_token).cancel_tournament(created.tournament.id)
    # In one queue for all, each of its moves would wait for fifty others.
    assert all_moves < 20 * len(moves)


@pytest.mark.parametrize("settings", [{"workers": 2}])
async def test_seeded_play_is_the_same_although_workers_are_killed(server, client):
    players, rules = [built_in_bot("random"), built_in_bot("greedy")] * 2, Rules.competition()
    undisturbed = (await client.create_match(players, rules=rules, deals=3, seed=5)).match.id
    await server.lobby.ended(undisturbed)
    for worker in workers():
        worker.kill()
    disturbed = (await client.create_match(players, rules=rules, deals=3, seed=5)).match.id
    await until(lambda: server.lobby.live[disturbed].state.log.length > 30)
    for worker in workers():
        worker.kill()
    await server.lobby.ended(disturbed)
    logs = [without_origin(await client.get_match_log(each)) for each in (disturbed, undisturbed)]
    assert logs[0] == logs[1]
    assert (await metrics_of(server))["guandan_worker_restarts_total",] >= 2


@one_worker
async def test_a_worker_that_hangs_is_replaced(client, monkeypatch):
    table, worker = await start_worker(client)
    monkeypatch.setattr(pool, "LONGEST_THOUGHT_SECONDS", 2)
    worker.send_signal(signal.SIGSTOP)
    assert await table.seats[0].get_hint(table.id)
    assert not worker.is_running()


@one_worker
@pytest.mark.parametrize("call", ["arrange_hand", "get_hint"])
async def test_a_player_who_leaves_while_the_worker_thinks_gets_no_cards(server, client, call):
    table, worker = await start_worker(client)
    worker.send_signal(signal.SIGSTOP)
    asked = [asyncio.create_task(getattr(table.seats[0], call)(table.id)) for _ in range(2)]

    async def one_waits_behind_the_other():
        return (await metrics_of(server))["guandan_worker_queue",] == 1

    await until(one_waits_behind_the_other)
    await table.seats[0].leave_match(table.id)
    worker.send_signal(signal.SIGCONT)
    for answer in asked:
        with refused("NOT_YOUR_SEAT"):
            await answer


async def test_a_bot_that_cannot_think_makes_the_weakest_move_and_says_so(client, monkeypatch):
    says_ready_then_dies = "import os, pickle; os.write(1, len(p := pickle.dumps(0)).to_bytes(4) + p)"
    monkeypatch.setattr(pool, "_WORKER", (sys.executable, "-SIc", says_ready_then_dies))
    table = await seat_table(client, [built_in_bot()] * 4)
    assert (await table.event("played")).decision.source == events_pb2.ACTION_SOURCE_FAULT


async def test_while_no_worker_can_start_the_bots_wait_and_no_move_is_forced(client, monkeypatch, capsys):
    monkeypatch.setattr(pool, "_WORKER", ("/nonexistent",))
    table, log = await seat_table(client, [built_in_bot()] * 4), []
    await until(lambda: log.append(capsys.readouterr().err) or "".join(log).count("worker process cannot start") > 3)
    monkeypatch.undo()
    assert (await table.event("match_ended")).match_ended.outcome.reason == match_pb2.END_REASON_DEALS_PLAYED
    sources = {event.decision.source for event in await table.events() if event.HasField("played")}
    assert sources == {events_pb2.ACTION_SOURCE_PLAYER}


@one_worker
async def test_a_caller_may_have_only_so_many_hints_waiting(server, client):
    table, worker = await start_worker(client)
    worker.send_signal(signal.SIGSTOP)
    waiting = asyncio.gather(*(table.seats[0].get_hint(table.id) for _ in range(64)))

    async def all_wait():
        return (await metrics_of(server))["guandan_worker_queue",] == 63

    await until(all_wait)
    table.seats[0]._connection.retry_for = 0
    with refused("RATE_LIMITED"):
        await table.seats[0].get_hint(table.id)
    await table.play(0, "S3")
    worker.send_signal(signal.SIGCONT)
    assert all(await waiting)


async def test_workers_end_with_a_server_that_is_killed(server_process):
    async with Client(server_process.start().grpc_address, "") as client:
        table = await seat_table(client)
        await table.seats[0].get_hint(table.id)
    [worker] = psutil.Process(server_process.process.pid).children()
    server_process.kill()
    await until(lambda: not worker.is_running() or worker.status() == "zombie")
