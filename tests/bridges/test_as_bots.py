"""Both bridges, wherever a BOT goes."""

import asyncio
import json
import subprocess
from pathlib import Path

import psutil
import pytest

from guandan.bridges.bridging import objection_to
from guandan.engine import Rules
from tests.bridges.bots import BOTZONE_BOT, NJUPT_CLIENT, botzone, conduct, njupt, open_table, until
from tests.client.seat_changes import lapses, move_the_bot, table_with_a_bot_to_move
from tests.processes import GUANDAN, run_guandan


def test_only_a_switch_that_a_bot_could_notice_is_objected_to():
    assert objection_to(Rules.competition()) == objection_to(Rules.competition(three_failures_reset=True)) == ""
    assert objection_to(Rules.competition(low_runs=False)).endswith("with low_runs changed")


@pytest.mark.parametrize(
    "command",
    [
        ["match", njupt(), "random"],
        ["bot", "check", botzone("traditional"), "--rules", "house"],
        ["tournament", "run", "cup.toml"],
    ],
    ids=lambda command: command[0],
)
def test_other_rules_are_refused_before_anything_starts(command):
    bots = f'a = "random"\nb = {json.dumps(botzone("traditional"))}'
    Path("cup.toml").write_text(f'rules = "house"\nformat = "round-robin"\nboards = 1\n[bots]\n{bots}\n')
    result = run_guandan(*command)
    [line] = result.stderr.splitlines()
    assert result.returncode == 2 and line.endswith("needs the competition rules, not the house rules")
    assert [path.name for path in Path().iterdir()] == ["cup.toml"]


@pytest.mark.parametrize(("protocol", "command"), [("njupt", NJUPT_CLIENT), ("botzone", BOTZONE_BOT)])
async def test_a_seat_under_other_rules_is_given_up(admin, bridge, protocol, command):
    table = await open_table(admin, rules=Rules.house())
    getattr(bridge, protocol)(command, table.seat_tokens[0])
    assert set((await conduct(admin, table))[2]) == {objection_to(Rules.house())}


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("bot", [njupt("hang"), botzone("keep-running", "hang")], ids=["njupt", "botzone"])
async def test_nothing_outlives_a_bridge_that_is_killed(server, admin, bot):
    def hanging():
        return [int(pid) for path in Path().rglob("hanging") for pid in path.read_text().split()]

    table = await open_table(admin)
    command = [*GUANDAN, "bot", "run", bot, "--server", server.grpc_address, "--token", table.seat_tokens[0]]
    with subprocess.Popen(command) as bridge:
        try:
            await until(hanging)
            assert len(hanging()) == 2 and not any(map(is_gone, hanging()))
            assert "GUANDAN_TOKEN" not in psutil.Process(hanging()[0]).environ()
        finally:
            bridge.kill()
    await until(lambda: all(map(is_gone, hanging())))


@pytest.mark.slow
@pytest.mark.parametrize("bot", [njupt(), botzone("keep-running")], ids=["njupt", "botzone"])
def test_a_bridged_bot_passes_the_checks(bot):
    result = run_guandan("bot", "check", bot, "--json")
    assert {check["status"] for check in json.loads(result.stdout)["checks"]} == {"passed"}, result.stdout


@pytest.mark.slow
def test_the_two_bridges_play_each_other():
    options = ["--rules", "competition", "--boards", 6, "--tribute", "--seed", 1, "--json"]
    result = run_guandan("match", njupt(), botzone("keep-running"), *options)
    rows = json.loads(result.stdout)["standings"]
    assert [(row["deals"], row["timeouts"], row["illegal"], row["crashes"]) for row in rows] == [(12, 0, 0, 0)] * 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bot", "ending"),
    [("greedy", "removed"), (njupt(), "resigned"), (botzone("keep-running"), "removed")],
    ids=["python", "njupt", "botzone"],
)
async def test_a_bot_plays_on_in_another_seat_and_exits_cleanly(server, admin, bot, ending):
    table = await table_with_a_bot_to_move(admin)
    command = [*GUANDAN, "bot", "run", bot, "--server", server.grpc_address, "--token", table.seat_tokens[1]]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            host = await move_the_bot(admin, table)
            if ending == "resigned":
                await admin.with_token(table.seat_tokens[1]).resign(table.match.id)
                await host.resign(table.match.id)
            else:
                await host.open_seat(table.match.id, 2)
            _, errors = await asyncio.to_thread(process.communicate, timeout=60)
        finally:
            process.kill()
    assert (process.returncode, errors, await lapses(admin, table)) == (0, "", [])
