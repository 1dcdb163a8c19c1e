"""A bot that goes over a limit is stopped or slowed, and its log says why."""

import asyncio
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path
from time import monotonic

import psutil
import pytest

from guandan.client import built_in_bot, person, remote_bot
from guandan.runner.launcher import Launcher, parse_bot
from guandan.runner.sandbox import Limits
from guandan.v1 import match_pb2
from tests import needs
from tests.sandbox.slots import BOTS, HANDS, log_of, run, until

SMALL = Limits(memory_mb=40, processes=8, disk_mb=30, open_files=32)
MEMORY, DISK = "used more than 40 MB of memory", "wrote more than 30 MB of files to its disk"
PROCESSES = "started more than 8 processes and threads"
EXCESSES = {
    "memory in children": ("os.fork(); os.fork(); kept = b'x' * 12_000_000; time.sleep(60)", MEMORY),
    "memory in a file": ("kept = b'x' * 25_000_000; open('/dev/shm/x', 'wb').write(kept); time.sleep(60)", MEMORY),
    "memory after the first thread": (
        "import ctypes; _thread.start_new_thread(lambda: (time.sleep(.2), b'x' * 50_000_000, time.sleep(60)), ())\n"
        "ctypes.CDLL(None).pthread_exit(0)",
        MEMORY,
    ),
    "a crash on a full disk": ("file = open('x', 'wb')\nfor _ in range(50): file.write(bytes(2**20))", DISK),
    "empty files": ("for number in range(9000): open(f'/tmp/{number}', 'w')", DISK),
    "threads": ("for _ in range(8): _thread.start_new_thread(time.sleep, (60,))\ntime.sleep(60)", PROCESSES),
    "a crash on a refused fork": ("for _ in range(20):\n    if not os.fork(): time.sleep(60)", PROCESSES),
    "open files": ("kept = [os.pipe() for _ in range(16)]; time.sleep(60)", "had more than 32 open files"),
    "starting programs, which share memory for a moment": (
        "kept = b'x' * 28_000_000\nfor _ in range(200): os.waitpid(os.posix_spawn('/bin/true', ['true'], {}), 0)",
        "",
    ),
    "starting programs from a thread": (
        "kept = b'x' * 28_000_000\nimport threading\n"
        "threading.Thread(target=lambda: [os.system('') for _ in range(100)]).start()",
        "",
    ),
    "a signal": ("os.abort()", "was killed by signal 6 (Aborted)"),
    "shared pages and files, which count once": (
        "kept = b'x' * 15_000_000, [os.pipe() for _ in range(8)]; os.fork(); os.fork(); time.sleep(0.5)",
        "",
    ),
}


@pytest.mark.parametrize(("source", "ending"), EXCESSES.values(), ids=EXCESSES)
async def test_going_over_a_limit_is_named(sandbox, source, ending):
    ended, output = await run(sandbox, f"import _thread, os, time\n{source}", SMALL)
    assert ended == ending
    assert output.endswith(ending and f"guandan: the bot {ending}\n")


@pytest.mark.slow
async def test_each_misbehaving_bot_gets_nothing_and_its_log_says_why(sandbox, admin, tmp_path):
    expected = {
        "crashing": "exited with code 3",
        "hoarding": "used more than 200 MB of memory",
        "forking": "started more than 64 processes and threads",
        "filling": "wrote more than 100 MB of files",
        "flooding": "wrote more than 256 KB of output",
    }
    async with Launcher(admin, tmp_path / "slots", sandbox=sandbox) as launcher:
        bots = {}
        for name in expected:
            table = await admin.create_match([remote_bot(), person(), person(), person()], start=HANDS)
            spec, limits = parse_bot(f"{name}.py", BOTS), Limits(memory_mb=200, output_kb=256)
            (bots[name],) = launcher.launch(spec, table.seat_tokens[0], name=name, limits=limits, restart=False)
        await until(lambda: expected["flooding"] in log_of(bots["flooding"]))
        assert await launcher.wait([bot for name, bot in bots.items() if name != "flooding"], timeout=120)
    for name, bot in bots.items():
        assert f"guandan: the bot {expected[name]}" in "\n".join(bot.last_output())
        assert "GOT " not in log_of(bot)
    assert len(log_of(bots["flooding"])) <= 256 * 1024


WAITING = """
import os, time
for _ in range(2): os.fork()
os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
end = time.monotonic() + 1.5
while time.monotonic() < end and time.process_time() < 0.03: os.sched_yield()
"""


@pytest.mark.slow
async def test_waiting_for_a_core_is_not_charged(sandbox, tmp_path):
    out_of_turn = tmp_path / "turns"
    out_of_turn.write_bytes((1).to_bytes(4, sys.byteorder))
    # Linux may share the CPU among sessions, so the core is kept busy in many.
    spin = ["timeout", "60", "taskset", "-c", str(min(os.sched_getaffinity(0))), "sh", "-c", "while :; do :; done"]
    others = [await asyncio.create_subprocess_exec(*spin, start_new_session=True) for _ in range(6)]
    try:
        assert await run(sandbox, WAITING, Limits(), turn_counter=out_of_turn) == ("", "")
    finally:
        for other in others:
            other.terminate()
            await other.wait()


PAUSED = {
    "short-lived processes": (
        "for _ in $(seq 9000); do sh -c 'for _ in $(seq 3000); do :; done'; done",
        1,
        "out of turn",
    ),
    "many processes": ("for _ in $(seq 20); do timeout 90 yes >/dev/null & done; wait", 0, "more than its share"),
}


@pytest.mark.parametrize(("script", "turn_count", "note"), PAUSED.values(), ids=PAUSED)
async def test_work_spread_over_processes_is_charged(sandbox, tmp_path, script, turn_count, note):
    log, counter = tmp_path / "log", tmp_path / "turns"
    counter.write_bytes(turn_count.to_bytes(4, sys.byteorder))
    async with sandbox.stage(None) as files:
        process = await sandbox.start(["sh", "-c", script], files, Limits(), log, turn_counter=counter)
        try:
            await until(lambda: log.exists() and note in log.read_text())
        finally:
            await process.stop()


def cpu_seconds(bot):
    total = 0
    for process in psutil.Process(bot.pid).children(recursive=True):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:2])
    return total


@pytest.mark.slow
async def test_a_spinning_bot_is_held_to_its_share_and_still_gets_its_turns(sandbox, admin, tmp_path):
    (tmp_path / "pondering.py").write_text("""
import threading
from guandan.client import Bot

class Pondering(Bot):
    def choose(self, turn):
        threading.Thread(target=lambda: sum(number for number in range(10**9)), daemon=True).start()
        return turn.legal_actions[0]
""")
    players = [remote_bot(), person(), person(), person()]
    tables = [await admin.create_match(players, start=HANDS, deals=1) for _ in range(2)]
    async with Launcher(admin, tmp_path / "slots", sandbox=sandbox) as launcher:
        (many,) = launcher.launch(parse_bot("spinning.py", BOTS), tables[0].seat_tokens[0])
        (one,) = launcher.launch(parse_bot("pondering.py", tmp_path), tables[1].seat_tokens[0])
        await until(lambda: "so it is paused" in log_of(many) and "out of turn" in log_of(one))
        began, before = monotonic(), cpu_seconds(many) + cpu_seconds(one)
        await asyncio.sleep(2)
        # Unchecked, the two would keep every core busy.
        assert cpu_seconds(many) + cpu_seconds(one) - before < 0.6 * (monotonic() - began)
        for token in tables[1].seat_tokens[1:]:
            await admin.with_token(token).set_autoplay(tables[1].match.id, True)
        assert await launcher.wait([one], timeout=120)
    assert many.crashes == one.crashes == []


@pytest.mark.slow
async def test_a_bot_that_hangs_leaves_a_log_that_says_so(sandbox, admin, tmp_path):
    (tmp_path / "silent.py").write_text("""
import os, queue, grpc
from guandan.v1 import bot_service_pb2 as pb, bot_service_pb2_grpc as rpc
requests = queue.SimpleQueue()
requests.put(pb.PlayRequest())
list(rpc.BotServiceStub(grpc.insecure_channel(os.environ["GUANDAN_SERVER"])).Play(iter(requests.get, None)))
""")
    clock = match_pb2.Clock(move_ms=500, max_timeouts=1, absence_policy=match_pb2.ABSENCE_POLICY_FORFEIT)
    async with Launcher(admin, tmp_path / "slots", sandbox=sandbox) as launcher:
        bots = []
        for bot in (str(BOTS / "hanging.py"), f"exec:{sys.executable} silent.py"):
            players, settings = [remote_bot(), *[built_in_bot("greedy")] * 3], match_pb2.MatchSettings(clock=clock)
            table = await admin.create_match(players, start=HANDS, settings=settings)
            bots += launcher.launch(parse_bot(bot, tmp_path), table.seat_tokens[0])
        (absent,) = launcher.launch(parse_bot("exec:sleep 60"), "token")
        await until(lambda: "time.sleep(600)" in log_of(bots[0]))
        await until(lambda: "did not answer turn 1 of seat 0 in time" in log_of(bots[1]))
    assert "never connected to the server" in log_of(absent)


AS_A_USER = """
import asyncio, os, psutil, sys
from guandan.runner.sandbox import Limits, open_sandbox
from tests.sandbox.slots import run, until

async def main():
    sandbox = await open_sandbox()
    print(os.getuid(), *await run(sandbox, sys.argv[1], Limits(processes=8)))
    async with sandbox.stage(None) as files:
        process = await sandbox.start(["sh", "-c", "kill -STOP 0"], files, Limits(), sandbox.new_path())
        try:
            await until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)
            psutil.Process(process.pid).parent().terminate()
            await asyncio.wait_for(process.ended, 30)
        finally:
            await process.stop()

asyncio.run(main())
"""
# The meter may end it before it reaches the kernel's limit, so a lower one is tried first.
FORKING = """
import os, resource, time
limits = resource.getrlimit(resource.RLIMIT_NPROC)
resource.setrlimit(resource.RLIMIT_NPROC, (1, limits[1]))
try: os.fork()
except BlockingIOError: print("the kernel refuses more than", limits[1])
resource.setrlimit(resource.RLIMIT_NPROC, limits)
for _ in range(20):
    if not os.fork(): time.sleep(60)
"""


@pytest.mark.slow
async def test_the_limits_hold_for_a_user_as_they_do_for_root(sandbox):
    if os.geteuid() != 0:
        pytest.skip("the other tests have run as a user")
    # The user must reach this Python and this checkout, so closed folders above them are replaced by open ones.
    shown = sorted({*sandbox.runtime.folders, needs.ROOT, Path(sys.base_prefix)})
    closed = sorted({above for path in shown for above in path.parents if not above.stat().st_mode & stat.S_IXOTH})
    command = ["bwrap", "--dev-bind", "/", "/", "--cap-add", "ALL"]
    command += [word for folder in closed for word in ("--tmpfs", folder)]
    for path in shown:
        command += ["--dir", path.parent, "--ro-bind", path, path] if set(path.parents) & set(closed) else []
    command += ["setpriv", "--reuid=4321", "--regid=4321", "--clear-groups", "--inh-caps=-all"]
    process = await asyncio.create_subprocess_exec(
        *(*command, sys.executable, "-c", AS_A_USER, FORKING),
        cwd=needs.ROOT,
        env={"PATH": os.environ["PATH"], "HOME": "/nonexistent"},
        stdout=asyncio.subprocess.PIPE,
    )
    output = (await process.communicate())[0].decode()
    assert output.startswith(f"4321 {PROCESSES}") and "the kernel refuses more than 11" in output
    assert process.returncode == 0, "a bot that stopped its process group kept its sandbox from ending"
