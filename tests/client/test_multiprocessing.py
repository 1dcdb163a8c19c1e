"""A bot that thinks in a pool of processes."""

import asyncio
import os
import subprocess
import sys

import pytest

from guandan.client import Position, built_in_bot, remote_bot
from guandan.runner.launcher import Launcher, parse_bot
from guandan.v1.match_pb2 import MatchSettings
from tests.processes import GUANDAN

BOT = """
import grpc
import asyncio, multiprocessing, os
from guandan.client import Bot, Client, serve_bot

def worth(index):
    return -index

class Pooled(Bot):
    def choose(self, turn):
        with multiprocessing.get_context({method!r}).Pool(2) as pool:
            worths = pool.map(worth, range(len(turn.legal_actions)))
        return turn.legal_actions[worths.index(max(worths))]

async def main():
    async with Client() as client:
        await serve_bot(Pooled, client, os.environ["GUANDAN_TOKEN"])

if __name__ == "__main__":
    asyncio.run(main())
"""


@pytest.mark.parametrize(
    ("how", "method", "name"),
    [
        ("launched", "fork", "pooled.py"),
        ("script", "fork", "pooled.py"),
        ("command", "fork", "pooled.py"),
        ("launched", "spawn", "pooled.py"),
        ("launched", "spawn", "random.py"),
        ("command", "forkserver", "v1.2.py"),
    ],
)
@pytest.mark.slow
async def test_it_plays(server, client, tmp_path, monkeypatch, how, method, name):
    monkeypatch.delenv("GRPC_ENABLE_FORK_SUPPORT", raising=False)
    (file := tmp_path / name).write_text(BOT.format(method=method))
    hands = ["S3 S5 S7 S9 SJ SK" if method == "fork" else "S3 SA", "C3 C4 C6", "D3 D4 D6", "H3 H4 H6"]
    table = await client.create_match(
        [remote_bot(), *[built_in_bot("greedy")] * 3],
        settings=MatchSettings(clock={"move_ms": 20_000}),
        start=Position(hands=hands, leader=0),
        deals=1,
    )
    if how == "launched":
        async with Launcher(client, tmp_path / "bots") as launcher:
            launcher.launch(parse_bot(str(file)), table.seat_tokens[0], restart=False)
            assert await launcher.wait(timeout=40)
    else:
        command = [sys.executable, file] if how == "script" else [*GUANDAN, "bot", "run", file]
        environment = os.environ | {"GUANDAN_SERVER": server.grpc_address, "GUANDAN_TOKEN": table.seat_tokens[0]}
        done = await asyncio.to_thread(subprocess.run, command, env=environment, capture_output=True, timeout=40)
        assert (done.returncode, done.stderr) == (0, b"")
    tally = (await client.get_match(table.match.id)).snapshot.match.seats[0].tally
    assert tally.actions >= 2 and (tally.timeouts, tally.crashes) == (0, 0)
