"""The commands on Windows. Starting Python under Wine is slow, so each test covers several things."""

import json
import signal
import socket
import zipfile
from urllib.request import urlopen

import pytest

from guandan.client import Client, built_in_bot, remote_bot
from tests.processes import run_guandan
from tests.test_readme import example_in

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

BOT = example_in("README.md")[0]
PATIENT = ("--move-seconds", 120, "--ready-seconds", 300)

# It starts a child that stays connected to the test for as long as it lives, and then does as its argument says.
PARENT = """
import subprocess, sys, time
port, then = sys.argv[1:]
child = f"import socket; link = socket.create_connection(('127.0.0.1', {port})); print(flush=True); link.recv(1)"
subprocess.Popen([sys.executable, "-c", child], stdout=subprocess.PIPE).stdout.readline()
print("♠ 掼蛋")
if then == "exit":
    sys.exit(3)
held = b"x" * 2**20 * (200 if then == "grow" else 0)
time.sleep(900)
"""
SUPERVISOR = r"""
import asyncio, sys
from pathlib import Path
from guandan.runner.launcher import parse_bot
from guandan.runner.launcher.launching import inherited_environment
from guandan.supervisor.process import SupervisedProcess

async def main():
    for then in ("exit", "grow", "be stopped", "wait"):
        command = parse_bot(rf'exec:python3 "my src\parent.py" {sys.argv[1]} "{then}"').command
        limits = {"log_bytes": 4096, "memory_mb": 150}
        process = await SupervisedProcess.start(command, Path(), inherited_environment(), log=Path(then), **limits)
        if then == "be stopped":
            await asyncio.to_thread(input)
            await process.stop()
        print(await process.ended, flush=True)

asyncio.run(main())
"""


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "我的 bots").mkdir()
    return folder


def test_the_readmes_bot_passes_a_check_and_plays_a_match(windows, folder):
    (folder / "cautious.py").write_text(BOT, newline="\r\n")
    # The other checks differ only in their cards, and are slow under Wine.
    check = ("bot", "check", r".\cautious.py", "--only", "dropped-connection", *PATIENT)
    assert "2 passed, 0 failed" in windows.guandan(*check, cwd=folder)
    match = ("match", "cautious.py", "greedy", "--boards", 1, "--seed", 1, "--log", "日志.jsonl", "--json", *PATIENT)
    rows = json.loads(windows.guandan(*match, cwd=folder))["standings"]
    assert [[row[key] for key in ("deals", "illegal", "timeouts", "crashes")] for row in rows] == [[2, 0, 0, 0]] * 2
    assert "2 of 2 ok" in run_guandan("verify", folder / "日志.jsonl").stdout
    served = (folder / "日志.jsonl").read_bytes()
    windows.guandan(*match, "--in-process", cwd=folder)
    assert (folder / "日志.jsonl").read_bytes() == served


async def test_a_server_serves_a_bot_a_person_and_an_entrant_until_ctrl_c(windows, folder):
    server = windows.start_guandan("serve", "--grpc-port=0", "--http-port=0", "--workers=1", cwd=folder)
    serving = json.loads(next(line for line in server.stderr if '"serving"' in line))
    there, admin = ("--server", serving["grpc"]), (folder / "guandan.db.admin-token").read_text().strip()
    with urlopen(f"http://{serving['http']}/guandan-client.js") as script:
        assert script.headers.get_content_type() == "text/javascript"

    with zipfile.ZipFile(folder / "队.zip", "w") as archive:
        archive.writestr("team\\bot.toml", "run = 'exec:go'\nbuild = 'copy \"my src\\bot.txt\" bot.py'")
        archive.writestr("team\\my src\\bot.txt", BOT)
        archive.writestr("team\\go.bat", "@python -m guandan.client.host bot.py")
    async with Client(serving["grpc"], admin) as client:
        table = await client.create_match([remote_bot("me"), *[built_in_bot("greedy")] * 3], deals=1)
        windows.guandan("bot", "run", "队.zip", *there, "--token", table.seat_tokens[0], cwd=folder)
        assert len(json.loads(await client.get_match_log(table.match.id))["deals"][0]["order"]) >= 2

    played = windows.guandan("play", *there, "--deals=1", "--pace-ms=0", "--bot=greedy", typed="auto\n", cwd=folder)
    assert "♠" in played and "The match is over" in played

    (folder / "ladder.toml").write_text('rules = "competition"\nboards = 1\nanchors = ["greedy"]')
    ladder = json.loads(
        run_guandan("ladder", "create", folder / "ladder.toml", "--json", *there, "--token", admin).stdout
    )
    join = ("ladder", "join", ladder["id"], "--invite", ladder["invite"], "--name", "张三", *there)
    entrant = (*there, "--token", windows.guandan(*join, cwd=folder).strip())
    (folder / "team 1/data").mkdir(parents=True)
    (folder / "team 1/bot.py").write_text(BOT)
    (folder / "team 1/data/权重.bin").write_bytes(b"\r\n\x1a\n")
    assert "Version 1" in windows.guandan("ladder", "submit", ladder["id"], ".\\team 1\\", *entrant, cwd=folder)
    assert run_guandan("ladder", "download", ladder["id"], folder / "back.zip", *entrant).returncode == 0
    with zipfile.ZipFile(folder / "back.zip") as archive:
        assert archive.read("data/权重.bin") == b"\r\n\x1a\n"

    server.send_signal(signal.SIGINT)
    assert '"stopped"' in server.stderr.read()
    assert server.wait() == 0


def test_a_programs_children_end_with_it_and_with_a_killed_command(windows, folder):
    (folder / "my src").mkdir()
    (folder / "my src/parent.py").write_text(PARENT, encoding="utf-8")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        supervisor = windows.start_python("-c", SUPERVISOR, listener.getsockname()[1], cwd=folder)
        for ending in ("exited with code 3", "used more than 150 MB of memory", "was stopped"):
            with listener.accept()[0] as child:
                if ending == "was stopped":
                    print(file=supervisor.stdin, flush=True)
                assert supervisor.stdout.readline().strip() == ending
                assert child.recv(1) == b""
        with listener.accept()[0] as child:
            supervisor.kill()
            assert child.recv(1) == b""
    assert (folder / "exit").read_text(encoding="utf-8") == "♠ 掼蛋\nguandan: the bot exited with code 3\n"


def test_the_runner_says_that_it_needs_linux(windows, folder):
    refusal = "guandan: the sandbox needs Linux: use a Linux machine, virtual machine or container\n"
    assert windows.guandan("runner", cwd=folder, code=2) == refusal
