"""`run_plan` against a real server: which bots run when, and what an organiser may do meanwhile."""

import asyncio
from collections import Counter

import psutil
import pytest

from guandan.client import remote_bot
from guandan.runner.toml_files import Mistake
from guandan.runner.tournaments.creating import create_or_find
from guandan.runner.tournaments.file import TournamentFile
from guandan.runner.tournaments.plan import make_plan
from guandan.runner.tournaments.running import run_plan
from guandan.v1 import account_service_pb2 as accounts
from guandan.v1 import tournament_pb2 as pb
from tests.bridges.bots import until


def entries_running(folder):
    """The entries that have a process, by the names of their working folders."""
    processes = psutil.Process().children(recursive=True)
    folders = {process.info["cwd"] or "" for process in psutil.process_iter(["cwd"]) if process in processes}
    return {each.removeprefix(f"{folder}/")[0] for each in folders if each.startswith(f"{folder}/")}


def plan_of(names, folder, **settings):
    return make_plan(TournamentFile.check({"bots": dict.fromkeys(names, "random"), **settings}), folder)


@pytest.mark.slow
async def test_only_the_needed_entries_run_and_each_keeps_its_log(admin, tmp_path):
    folder, at_once = tmp_path / "bots", Counter()
    running = asyncio.create_task(run_plan(plan_of("abcd", tmp_path, boards=1, max_needed_entries=2), admin, folder))
    while not running.done():
        at_once[len(entries_running(folder))] += 1
        await asyncio.wait([running], timeout=0.1)
    assert max(at_once) == 2
    assert [(row.pairs, row.forfeits, row.crashes, row.timeouts) for row in running.result().rows] == [(3, 0, 0, 0)] * 4
    assert sorted(path.stem for path in folder.glob("*.log")) == ["a-1", "b-1", "c-1", "d-1"]


@pytest.mark.slow
async def test_the_organisers_controls_do_not_disturb_a_run_or_its_resumption(admin, tmp_path):
    clock = {"ready_seconds": 3600}
    plan, folder = (
        plan_of("abc", tmp_path, boards=1, max_needed_entries=2, clock=clock, private=True),
        tmp_path / "bots",
    )

    async def steer(tournament_id):
        await admin.pause_tournament(tournament_id)
        await admin.replace_tournament_token(tournament_id, accounts.ROLE_HOST)
        await admin.enter_tournament(tournament_id, pb.Entry(name="late", strategy="random"), late=True)
        await admin.replace_tournament_token(tournament_id, accounts.ROLE_SLOT, entry=0)
        await admin.resume_tournament(tournament_id)
        log = folder / "a-1.log"
        await until(lambda: log.exists() and "its token is no longer valid" in log.read_text())
        await admin.set_entry_state(tournament_id, 0, pb.ENTRY_STATE_WITHDRAWN)

    results = await run_plan(plan, admin, folder, request_id="the same command", before_progress=steer)
    assert results.state == "finished"
    rows = {row.bot: (row.withdrawn, row.forfeits > 0) for row in results.rows}
    assert rows == {"a": (True, True)} | dict.fromkeys(["b", "c", "late"], (False, False))
    # Whether "a" has moved depends on how soon the pause came.
    assert all(row.actions for row in results.rows if row.bot != "a")
    assert (await run_plan(plan, admin, folder, request_id="the same command")).rows == results.rows


def server_played(folder, **settings):
    table = {"boards": 1, "bots": {"a": "server:random", "b": "server:random"}, **settings}
    return make_plan(TournamentFile.check(table), folder, keep_going=True)


async def test_a_token_that_is_no_accounts_runs_a_public_event_but_no_private_one(client, tmp_path):
    seat = client.with_token((await client.create_match([remote_bot()] * 4)).seat_tokens[0])
    assert (await run_plan(server_played(tmp_path), seat, tmp_path)).state == "finished"
    for caller in (seat, client):
        with pytest.raises(Mistake, match="an account's --token"):
            await run_plan(server_played(tmp_path, private=True), caller, tmp_path)


async def test_an_event_is_found_again_after_a_bot_that_was_left_out_has_entered_late(admin, tmp_path):
    def plan(third):
        bots = {"a": "server:random", "b": "remote", "c": third}
        return server_played(tmp_path, bots=bots, clock={"ready_seconds": 3600})

    _, created = await create_or_find(plan("missing.py"), admin, "the same command")
    await admin.enter_tournament(created.tournament.id, pb.Entry(name="c"), late=True)
    await admin.cancel_tournament(created.tournament.id)
    results = await run_plan(plan("greedy"), admin, tmp_path, request_id="the same command")
    assert (results.tournament.id, results.names, results.left_out) == (created.tournament.id, ["a", "b", "c"], [])
