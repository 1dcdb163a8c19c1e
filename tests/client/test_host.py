"""`python -m guandan.client.host`, which runs a bot where only the SDK is installed."""

import asyncio
import os
import subprocess
import sys

import pytest

from guandan.client import Position, built_in_bot, remote_bot
from guandan.client.host import host

# Runs the module as `python -m` would, but with none of the packages that only the full install has.
SDK_ALONE = """
import runpy, sys
others = "cli bench runner bridges terminal server internal".split()
sys.modules.update(dict.fromkeys(["google.rpc", "grpc_status", *(f"guandan.{name}" for name in others)]))
runpy.run_module("guandan.client.host", run_name="__main__")
"""
BOTS = """
from guandan.client import Bot

class Base(Bot):
    pass

class Cautious(Base):
    def choose(self, turn):
        return turn.legal_actions[0]
"""


async def run(*arguments, cwd=None, **variables):
    command = [sys.executable, "-c", SDK_ALONE, *arguments]
    options = {"cwd": cwd, "env": os.environ | variables, "capture_output": True, "text": True, "timeout": 40}
    return await asyncio.to_thread(subprocess.run, command, **options)


async def test_it_plays_the_only_bot_of_a_file(server, client, tmp_path):
    (tmp_path / "cautious.py").write_text(BOTS)
    start = Position(hands=["S3 S5", "C3 C4 C6", "D3 D4 D6", "H3 H4 H6"], leader=0)
    table = await client.create_match([remote_bot(), *[built_in_bot("greedy")] * 3], start=start, deals=1)
    done = await run(
        "cautious.py", cwd=tmp_path, GUANDAN_SERVER=server.grpc_address, GUANDAN_TOKEN=table.seat_tokens[0]
    )
    assert (done.returncode, done.stderr) == (0, "")
    tally = (await client.get_match(table.match.id)).snapshot.match.seats[0].tally
    assert tally.actions >= 2 and (tally.timeouts, tally.crashes) == (0, 0)


async def test_a_refusal_is_read_without_the_googleapis_package(server):
    done = await run("greedy", GUANDAN_SERVER=server.grpc_address, GUANDAN_TOKEN="wrong")
    assert done.returncode == 2 and "token" in done.stderr and "failed with" not in done.stderr
    assert len(done.stderr.splitlines()) == 1


@pytest.mark.parametrize(("arguments", "code"), [([], 2), (["a.py", "b.py"], 2), (["--help"], 0)])
async def test_it_says_how_it_is_used(arguments, code):
    done = await run(*arguments)
    assert done.returncode == code
    assert "usage: python -m guandan.client.host FILE.py[:CLASS]" in (done.stderr if code else done.stdout)


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        (BOTS, "cautious", "usage:"),
        (BOTS, "missing.py", "the file missing.py does not exist"),
        (BOTS, "mine.py:Bold", "mine.py has no class Bold"),
        (BOTS, "mine.py:Base", "needs a method choose"),
        (BOTS + "class Bold(Base): pass", "mine.py", "several bots (Cautious, Bold): name one, as in mine.py:Bold"),
        ("from guandan.client import Bot", "mine.py", "has no class that derives from guandan.client.Bot"),
    ],
)
def test_a_bot_that_cannot_be_found_is_explained(tmp_path, monkeypatch, capsys, source, target, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(SystemExit) as raised:
        host(target)
    sys.modules.pop("mine", None)
    assert raised.value.code == 2 and message in capsys.readouterr().err
