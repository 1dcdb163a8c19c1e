"""Real runners, in the real sandbox, through crashes of their own, of the server and of their bots."""

import asyncio
import os
import re
import signal
from contextlib import ExitStack
from functools import partial

import pytest

from guandan.archives import pack
from guandan.client import Client, Ladders
from guandan.runner.ladders.feedback import end_of_log, without_sdk_frames
from guandan.runner.ladders.machine import usable_cores
from guandan.v1 import ladder_pb2 as pb
from guandan.v1.account_service_pb2 import ROLE_RUNNER
from guandan.v1.match_pb2 import Clock
from tests.ladders.background import WAIT_SECONDS, Background, is_running
from tests.sandbox.slots import working_sandbox

# A check seats the bot at 0, so these behave in their checks.
BOT = """
import os, time
from guandan.client import Bot

class Entry(Bot):
    def choose(self, turn):
        if turn.seat:
            {}
        return turn.legal_actions[0]
"""


async def until(condition):
    async with asyncio.timeout(WAIT_SECONDS):
        while not (result := await found if asyncio.iscoroutine(found := condition()) else found):
            await asyncio.sleep(0.05)
    return result


class Scene:
    """One ladder, and the runners that a test starts for it."""

    def __init__(self, admin, folder, stack):
        self.admin, self.ladders, self.folder, self.stack = admin, Ladders(admin), folder, stack
        self.runners = {}

    async def create(self, **settings):
        self.created = await self.ladders.create_ladder(pb.LadderSettings(**settings))
        self.id = self.created.ladder.id
        self.runner_token = await self.ladders.replace_ladder_token(self.id, ROLE_RUNNER)

    async def enter(self, name, path):
        joined = await self.ladders.join_ladder(self.id, self.created.invite, name)
        await Ladders(self.admin.with_token(joined.token)).submit(self.id, path)

    async def enter_bot(self, name, statement):
        (self.folder / f"{name}.py").write_text(BOT.format(statement))
        await self.enter(name, self.folder / f"{name}.py")

    def start_runner(self, name, *flags):
        flags = ["--name", name, "--folder", self.folder / "work", "--server", self.admin.server, *flags]
        runner = Background(self.folder / f"{name}.log", "runner", *flags, GUANDAN_TOKEN=self.runner_token)
        self.runners[name] = self.stack.enter_context(runner)
        return runner

    async def encounters(self, **filters):
        return [each async for each in self.ladders.list_encounters(self.id, **filters)]

    async def in_mid_play(self):
        """An encounter with a pair done and two or more to go, its runner, and the matches of its finished pairs."""
        for job in (await self.ladders.get_queue(self.id)).jobs:
            if job.runner in self.runners and job.encounter.tournament_id:
                pairs = [pair async for pair in self.admin.list_pairs(job.encounter.tournament_id)]
                if 0 < len(done := [pair.match_ids for pair in pairs if pair.scores]) < len(pairs) - 1:
                    return job.encounter, self.runners[job.runner], done
        return None

    async def standings_after_timeout_or_end(self, tournament_id):
        now = await self.admin.get_standings(tournament_id)
        return (
            now
            if now.tournament.HasField("end_time") or any(row.tally.timeouts for row in now.standings.rows)
            else None
        )

    async def complete(self, number):
        (encounter,) = await self.encounters(number=number)
        return encounter if encounter.state == pb.ENCOUNTER_STATE_COMPLETE else None

    async def has_finished(self):
        return (await self.ladders.get_ladder(self.id)).ladder.state == pb.LADDER_STATE_FINISHED


@pytest.fixture
async def scene(server_process, tmp_path):
    await working_sandbox()
    server_process.start("--job-lease-seconds", 8)
    async with Client(server_process.grpc_address, server_process.admin_token, retry_for=60) as admin:
        with ExitStack() as stack:
            yield Scene(admin, tmp_path, stack)


@pytest.mark.slow
@pytest.mark.timeout(600)
async def test_failures_of_runners_and_the_server_lose_nothing_and_blame_nobody(scene, server_process):
    await scene.create(boards=4, final_boards=1, final_opponents=2, clock=Clock(move_ms=3000, max_timeouts=1))
    for name in ("ann", "bob"):
        await scene.enter_bot(name, "time.sleep(0.01)")
    first = scene.start_runner("first", "--cores", 2)
    interrupted = []

    encounter, _, done = await until(scene.in_mid_play)
    bots = first.descendants
    first.process.kill()
    del scene.runners["first"]
    interrupted.append((encounter.number, done))
    assert bots
    await until(lambda: not any(map(is_running, bots)))
    others = [scene.start_runner(name, "--cores", 1) for name in ("second", "third")]

    encounter, runner, done = await until(scene.in_mid_play)
    await scene.enter_bot("cy", "pass")
    server_process.kill()
    server_process.start("--job-lease-seconds", 8)
    interrupted.append((encounter.number, done))
    await until(lambda: re.search(f"encounter {encounter.number},.*disturbed: .*the server", runner.output))

    # The bots reach the server through their runner, so they run out of time while it is stopped.
    # A stop between two boards ends with the lease instead, before any clock runs, so it may take a few tries.
    for _ in range(6):
        encounter, runner, done = await until(scene.in_mid_play)
        runner.process.send_signal(signal.SIGSTOP)
        interrupted.append((encounter.number, done))
        rows = (await until(partial(scene.standings_after_timeout_or_end, encounter.tournament_id))).standings.rows
        runner.process.send_signal(signal.SIGCONT)
        if has_timeouts := any(row.tally.timeouts for row in rows):
            break
    assert has_timeouts
    await until(lambda: re.search(f"encounter {encounter.number},.*disturbed: .*the runner stalled", runner.output))

    for number, done in interrupted:
        encounter = await until(lambda number=number: scene.complete(number))
        assert len(encounter.pairs) == 4
        assert all(matches in [pair.match_ids for pair in encounter.pairs] for matches in done)

    encounter, runner, _ = await until(scene.in_mid_play)
    runner.process.terminate()
    assert runner.process.wait(60) == 0
    assert "disturbed" in runner.output.splitlines()[-1]
    await scene.ladders.close_ladder(scene.id)
    await until(scene.has_finished)

    encounters = [each for each in await scene.encounters() if each.state == pb.ENCOUNTER_STATE_COMPLETE]
    matches = [match for each in encounters for pair in each.pairs for match in pair.match_ids]
    assert len(set(matches)) == len(matches) == 2 * sum(each.boards for each in encounters)
    for before_final in (True, False):
        rows = [
            row.standing for row in (await scene.ladders.get_ladder_standings(scene.id, before_final=before_final)).rows
        ]
        assert {row.name for row in rows} >= {"ann", "bob", "cy"}
        assert [(row.tally.timeouts, row.tally.crashes, row.forfeits) for row in rows] == [(0, 0, 0)] * len(rows)
    assert sum(row.pairs for row in rows) == 2 * sum(each.kind == pb.ENCOUNTER_KIND_FINAL for each in encounters)
    assert all(re.search(r"% in \d pair", each.output) and "Traceback" not in each.output for each in others)
    assert len(list((scene.folder / "work").iterdir())) == 1, "a stopped or killed runner's files were left"


@pytest.mark.slow
@pytest.mark.timeout(600)
async def test_a_bot_answers_for_its_own_faults_but_not_for_the_machines(scene, tmp_path):
    runtime = tmp_path / "runtime"
    runtime.mkdir()
    (runtime / "compiler").touch()
    other = await scene.ladders.create_ladder()
    # A bot that cannot start would hold its core for longer than this test may take.
    await scene.create(final_boards=1, clock=Clock(move_ms=2000, ready_ms=3_600_000, max_timeouts=1))
    await scene.enter_bot("hangs", "time.sleep(60)")
    await scene.enter_bot("crashes", "os._exit(7)")
    (tmp_path / "built").mkdir()
    (tmp_path / "built/a.py").write_text(BOT.format("pass"))
    (tmp_path / "built/bot.toml").write_text(f'build = "cat {runtime}/compiler"')
    pack(tmp_path / "built", tmp_path / "built.zip")
    await scene.enter("built", tmp_path / "built.zip")
    await scene.ladders.close_ladder(scene.id)

    # A check that fails while the sandbox is broken is not held against its author.
    runner = scene.start_runner("only", "--cores", 2, "--runtime", runtime, "--cache-mb", 0)
    await until(lambda: "serving ladder" in runner.output)
    runtime.rename(tmp_path / "away")
    await until(lambda: "taking no jobs for now" in runner.output)
    (tmp_path / "away").rename(runtime)
    await until(lambda: runner.output.count(": passed") == 3)
    await until(scene.has_finished)
    assert other.ladder.id not in runner.output

    logs = dict.fromkeys(("hangs", "crashes", "built", "greedy"), "")
    for encounter in await scene.encounters():
        for index, side in enumerate(encounter.sides):
            logs[side.name] += await scene.ladders.get_encounter_log(scene.id, encounter.number, index)
    assert "guandan: the bot ran out of time (2 s a move" in logs["hangs"]
    assert 'hangs.py", line 8' in logs["hangs"]
    assert "guandan: the bot exited with code 7" in logs["crashes"]
    assert "guandan: the bot crashed" in logs["crashes"]
    assert not re.search("ran out of time|crashed|forfeited|Terminated", logs["built"])

    (runtime / "compiler").unlink()
    encounter = next(each for each in await scene.encounters() if "built" in [s.name for s in each.sides])
    await scene.ladders.replay_ladder_pairs(scene.id, encounter.number, [0])
    side = [each.name for each in encounter.sides].index("built")
    assert (await until(lambda: scene.complete(encounter.number))).pairs[1].forfeited[side]
    log = await scene.ladders.get_encounter_log(scene.id, encounter.number, side)
    assert "could not be started: the build" in log
    assert str(tmp_path) not in log


@pytest.mark.parametrize(
    ("files", "quota"),
    [
        ({}, None),
        ({"cpu.max": "max 100000", "pod/cpu.max": "150000 100000", "pod/box/cpu.max": "800000 100000"}, 1),
        ({"pod/box/cpu.max": "20000 100000"}, 1),
        ({"other/cpu.max": "100000 100000"}, None),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_a_cgroups_quota_limits_the_cores(tmp_path, monkeypatch, files, quota):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    for name, text in {**files, "membership": "0::/pod/box"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert usable_cores(tmp_path, tmp_path / "membership") == (quota or 16)


def test_a_flood_of_bytes_that_are_no_text_still_fits_a_report(tmp_path):
    (tmp_path / "bot.log.1").write_bytes(b"\xff\0" * 10_000)
    (tmp_path / "bot.log").write_bytes(b"last words\nguandan: the bot was stopped\n")
    end = end_of_log(tmp_path / "bot.log", 1000)
    assert end.endswith("\ufffdlast words\n")
    assert 990 < len(end.encode()) <= 1000


def test_a_traceback_loses_only_the_sdks_frames_before_the_bots_own():
    start, end = "Traceback (most recent call last):\n", "KeyError: 1\n"
    sdk = '  File "/opt/lib/guandan/client/seat.py", line 2, in ask\n    ask()\n    ^^^^^\n'
    own = '  File "/bot/client/seat.py", line 8, in choose\n    choose()\n'
    assert without_sdk_frames(2 * (start + sdk + sdk + own + sdk + end)) == 2 * (start + own + sdk + end)
    assert without_sdk_frames(start + sdk + sdk + end) == start + sdk + sdk + end
