import asyncio
import json
import os
import shlex
import sys

import psutil
import pytest

from guandan.client import Client, Position, built_in_bot, remote_bot, starter
from guandan.runner.launcher import Launcher, parse_bot
from guandan.v1 import match_pb2

HANDS = Position(hands=["S3 C3 S9", "S4 C4 SK", "S5 C5 SA", "S6 C6 SQ"], leader=0)
# It ignores SIGTERM, and leaves one descendant in its group and an orphan in another session.
STUBBORN = """
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork() == 0 and os.fork() == 0:
    os.setsid()
    if os.fork():
        os._exit(0)
os.write(1, b"%d\\n" % os.getpid())
time.sleep(60)
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to the guardian")


def script(folder, source):
    (folder / "program.py").write_text(source)
    return f"exec:{shlex.quote(sys.executable)} program.py"


async def until(condition):
    async with asyncio.timeout(30):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value


def log_text(bot):
    return bot.log.read_text() if bot.log.exists() else ""


async def family(log):
    await until(lambda: log.exists() and len(log.read_text().split()) == 3)
    return [psutil.Process(int(pid)) for pid in log.read_text().split()]


@pytest.fixture
async def table(admin):
    return await admin.create_match([remote_bot(), *[built_in_bot("greedy")] * 3], start=HANDS, deals=1)


@pytest.fixture
async def launcher(admin, tmp_path):
    async with Launcher(admin, tmp_path / "bots", log_bytes=10_000) as launcher:
        yield launcher


async def test_a_built_in_serves_several_tokens_and_its_exit_is_no_crash(admin, launcher):
    table = await admin.create_match([remote_bot()] * 4, start=HANDS, deals=1)
    (bot,) = launcher.launch(parse_bot("greedy"), table.seat_tokens)
    assert await launcher.wait()
    assert bot.crashes == []
    assert all(seat.tally.actions for seat in (await admin.get_match(table.match.id)).snapshot.match.seats)


@pytest.mark.parametrize(("code", "crash"), [(3, "exited with code 3"), (0, "exited while it still had seats to play")])
async def test_a_crash_is_reported_and_the_bot_restarted(admin, launcher, table, tmp_path, code, crash):
    (tmp_path / "once.py").write_text(f"""
import os, pathlib
from guandan.client import Bot

class Once(Bot):
    def choose(self, turn):
        if not os.path.exists("crashed"):
            pathlib.Path("crashed").touch()
            os._exit({code})
        return turn.legal_actions[0]
""")
    (bot,) = launcher.launch(parse_bot("once.py", tmp_path), table.seat_tokens[0])
    await launcher.wait()
    assert bot.crashes == [crash]
    assert (await admin.get_match(table.match.id)).snapshot.match.seats[0].tally.crashes == 1


async def test_each_process_gets_its_own_folder_group_and_token_and_no_secret(launcher, tmp_path, monkeypatch):
    for name in ("GUANDAN_ADMIN_TOKEN", "GUANDAN_TOKEN", "GUANDAN_TLS_CLIENT_KEY", "CLOUD_PASSWORD"):
        monkeypatch.setenv(name, "hush")
    source = "import json, os, time; print(json.dumps([os.getcwd(), os.getpgrp(), {**os.environ}])); time.sleep(60)"
    bots = launcher.launch(parse_bot(script(tmp_path, source), tmp_path), ["one", "two"], name="../甲", seed=987654)
    for bot, token in zip(bots, ["one", "two"], strict=True):
        line = await until(lambda bot=bot: bot.pid and bot.log.exists() and bot.log.read_text())
        folder, group, environment = json.loads(line)
        assert (folder, group, environment["GUANDAN_TOKEN"]) == (str(bot.folder.resolve()), bot.pid, token)
        assert not {"hush", "987654"} & set(environment.values())
    assert [bot.folder for bot in bots] == [tmp_path / "bots/甲-1", tmp_path / "bots/甲-2"]


async def test_the_log_keeps_only_the_newest_output(launcher, table, tmp_path):
    source = "for n in range(20000): print(n)\nraise SystemExit('last words')"
    (bot,) = launcher.launch(parse_bot(script(tmp_path, source), tmp_path), table.seat_tokens[0], restart=False)
    await launcher.wait()
    logs = sorted(bot.log.parent.glob("*.log*"), reverse=True)
    assert sum(log.stat().st_size for log in logs) <= 10_000
    assert "19999\nlast words" in "".join(log.read_text() for log in logs)


async def test_each_slot_of_a_folder_runs_in_its_own_copy(admin, tmp_path):
    (tmp_path / "bot.toml").write_text("run = 'exec:sh -c \"echo $GUANDAN_TOKEN >>notes; cat notes; ls; sleep 60\"'")
    (tmp_path / "notes").write_text("first\n")
    # The launcher's own folder is inside the bot's, and the second run must not find what the first one left.
    for _ in range(2):
        async with Launcher(admin, tmp_path / "slots") as launcher:
            for bot, token in zip(launcher.launch(parse_bot(str(tmp_path)), "a,b"), "ab", strict=True):
                await until(lambda bot=bot: "notes" in bot.last_output())
                assert bot.last_output()[:3] == ["first", token, "bot.toml"] and "slots" not in bot.last_output()
    assert (tmp_path / "notes").read_text() == "first\n"


@pytest.mark.slow
async def test_a_python_bot_that_hangs_says_where(admin, launcher, tmp_path):
    method = "class Stuck(Bot):\n    def choose(self, turn): pass\n    def {}(self, _): print('began'); time.sleep(60)"
    hangs = {
        "was still being imported": "print('began'); time.sleep(60)\n" + method.format("choose"),
        "seat 0 was not ready in time": method.format("on_seated"),
        "seat 0 did not answer turn 1 in time": method.format("choose"),
    }
    bots = {}
    for number, (problem, source) in enumerate(hangs.items()):
        (tmp_path / f"stuck{number}.py").write_text(f"import time\nfrom guandan.client import Bot\n{source}")
        clock = match_pb2.Clock(move_ms=500, max_timeouts=1, absence_policy=match_pb2.ABSENCE_POLICY_FORFEIT)
        players, settings = [remote_bot(), *[built_in_bot("greedy")] * 3], match_pb2.MatchSettings(clock=clock)
        table = await admin.create_match(players, start=HANDS, settings=settings)
        (bots[problem],) = launcher.launch(parse_bot(f"stuck{number}.py", tmp_path), table.seat_tokens[0])
        if "not ready" in problem:
            await until(bots[problem].last_output)
            await admin.abort_match(table.match.id)
        await until(lambda problem=problem: ("began" if "imported" in problem else problem) in log_text(bots[problem]))
    await launcher.stop()
    for problem, bot in bots.items():
        assert problem in bot.log.read_text() and "time.sleep(60)" in "".join(bot.last_output())


async def test_a_bot_over_its_memory_is_ended(launcher, table, tmp_path):
    spec = parse_bot(script(tmp_path, "import time; hoard = b'x' * 60_000_000; time.sleep(60)"), tmp_path)
    (bot,) = launcher.launch(spec, table.seat_tokens[0], memory_mb=40, restart=False)
    await launcher.wait()
    assert bot.crashes == ["used more than 40 MB of memory"]


@on_linux
async def test_stopping_ends_a_stubborn_bot_and_its_descendants(launcher, tmp_path):
    (bot,) = launcher.launch(parse_bot(script(tmp_path, STUBBORN), tmp_path), "token")
    processes = await family(bot.log)
    await launcher.stop()
    assert not any(process.is_running() for process in processes)
    assert bot.crashes == []


@on_linux
async def test_nothing_outlives_a_runner_that_is_killed(server, tmp_path):
    source = f"""
import asyncio
from guandan.client import Client
from guandan.runner.launcher import Launcher, parse_bot

async def main():
    launcher = Launcher(Client({server.grpc_address!r}), ".")
    launcher.launch(parse_bot({script(tmp_path, STUBBORN)!r}), "token")
    await launcher.wait(timeout=60)

asyncio.run(main())
"""
    runner = await asyncio.create_subprocess_exec(sys.executable, "-c", source, cwd=tmp_path, start_new_session=True)
    try:
        processes = await family(tmp_path / "bot-1.log")
    finally:
        os.killpg(runner.pid, 9)
        await runner.wait()
    await until(lambda: not any(process.is_running() for process in processes))


@pytest.mark.slow
async def test_launched_bots_play_on_through_kills_of_the_server(server_process, tmp_path):
    await asyncio.to_thread(server_process.start)
    async with Client(server_process.grpc_address, "", retry_for=30) as client, Launcher(client, tmp_path) as launcher:
        table = await client.create_match([remote_bot()] * 4, deals=8, seed=1)
        bots = launcher.launch(parse_bot(starter.__file__), table.seat_tokens)
        kills = 0
        async for news in client.watch_match(table.match.id):
            if kills < 3 and news.snapshot.sequence > 100 * (kills + 1):
                kills += 1
                server_process.kill()
                await asyncio.to_thread(server_process.start)
        await launcher.wait()
        match = (await client.get_match(table.match.id)).snapshot.match
    assert (kills, match.state) == (3, match_pb2.MATCH_STATE_FINISHED)
    assert not any(seat.tally.illegal or seat.tally.crashes for seat in match.seats)
    assert not any(bot.crashes for bot in bots)
