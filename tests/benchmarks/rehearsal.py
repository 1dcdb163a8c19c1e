"""A class of 30 on one `guandan ladder run`, from the first submission to the end of the final.

Run `python -m tests.benchmarks.rehearsal [SECONDS_OPEN]`. It exits with 1 if anything is not as it should be.
21 entrants are `heuristic` with a known share of random moves. The other nine are the bots of tests/sandbox/bots,
which behave during their check, so that they misbehave in real encounters.
"""

import asyncio
import json
import os
import re
import socket
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from time import monotonic

import psutil

from guandan.archives import pack
from guandan.client import Client, Ladders
from guandan.v1 import ladder_pb2 as pb
from tests.ladders.background import Background
from tests.sandbox.slots import BOTS

RANDOM_PERCENTS, COPIES = (0, 30, 100), 7
MOST_BYTES = 1.5e9
LADDER = """
rules = "competition"
boards = 5
anchors = ["greedy"]
[final]
boards = 10
opponents = 8
"""
HONEST = """
import random
from guandan.bots import STRATEGIES
from guandan.client import Bot

class Honest(Bot):
    def choose(self, turn):
        return STRATEGIES["random" if random.randrange(100) < {} else "heuristic"](turn.view, random.getrandbits(32))
"""
# Only a tournament's match has a dash in its id.
TWO_FACED = """
import importlib
from guandan.client import Bot

class TwoFaced(Bot):
    def on_seated(self, seating):
        self.bad = getattr(importlib.import_module("{0}"), "{0}".title())() if "-" in seating.match_id else None

    def choose(self, turn):
        return self.bad.choose(turn) if self.bad else turn.legal_actions[0]
"""


def write_bots(folder, targets):
    """Each entrant's file, by its name."""
    files = {}
    for percent in RANDOM_PERCENTS:
        for copy in range(COPIES):
            files[f"{percent}% random, {copy}"] = path = folder / f"honest_{percent}_{copy}.py"
            path.write_text(HONEST.format(percent))
    for source in sorted(BOTS.glob("*.py")):
        (own := folder / source.stem).mkdir()
        # Spinning for two minutes in each encounter would double the length of the rehearsal.
        (own / source.name).write_text(source.read_text().replace('"timeout", "120"', '"timeout", "20"'))
        (own / "two_faced.py").write_text(TWO_FACED.format(source.stem))
        (own / "bot.toml").write_text('run = "two_faced.py"')
        (own / "targets.json").write_text(json.dumps(targets))
        files[source.stem] = own.with_suffix(".zip")
        pack(own, files[source.stem])
    return files


def memory_of(command):
    """The proportional set size, which counts a page that several processes share once."""
    total = 0
    for process in [psutil.Process(command.process.pid), *command.descendants]:
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total


async def keep_measuring(command, samples):
    while True:
        samples.append(await asyncio.to_thread(memory_of, command))
        await asyncio.sleep(0.5)


async def wait_until(ladders, ladder_id, condition, seconds):
    deadline = monotonic() + seconds
    while not condition(ladder := (await ladders.get_ladder(ladder_id)).ladder) and monotonic() < deadline:
        await asyncio.sleep(1)
    return ladder


def is_in_order(title, rows):
    ratings = [
        [row.standing.rating.elo for row in rows if row.standing.name.startswith(f"{percent}%")]
        for percent in RANDOM_PERCENTS
    ]
    spans = (
        f"{percent}% random {min(own):+.0f} to {max(own):+.0f}"
        for percent, own in zip(RANDOM_PERCENTS, ratings, strict=True)
    )
    print(f"{title}: {', '.join(spans)}")
    return all(min(stronger) > max(weaker) for stronger, weaker in pairwise(ratings))


async def read_conduct(ladders, ladder_id):
    """The honest bots' moves and faults, and what the others' logs say."""
    honest, said, rated = Counter(), {}, Counter()
    async for encounter in ladders.list_encounters(ladder_id):
        for place, side in enumerate(encounter.sides):
            rated[side.name] += encounter.kind == pb.ENCOUNTER_KIND_RATED
            if "% random" in side.name:
                honest.update(moves=side.tally.actions, faults=side.tally.timeouts + side.tally.crashes)
            elif side.name != "greedy":
                log = await ladders.get_encounter_log(ladder_id, encounter.number, place)
                said.setdefault(side.name, Counter()).update(
                    re.findall(
                        r"(?m)^(?:GOT |guandan: the bot |tried |looked)\D*?$|GOT .*|(?<=guandan: )the bot .{,45}", log
                    )
                )
    return honest, said, rated


async def rehearse(folder, seconds_open):
    secret_file, listener = folder / "answers.txt", socket.create_server(("127.0.0.1", 0))
    secret_file.write_text("for the organiser alone")
    targets = {"file": str(secret_file), "port": listener.getsockname()[1], "pid": os.getpid(), "secret": "PATH"}
    files = write_bots(
        folder, targets | {"folder": str(folder / "drop"), "name": "rehearsal", "shared": "/usr/bin/env"}
    )
    (folder / "class.toml").write_text(LADDER)
    arguments = ["ladder", "run", folder / "class.toml", "--grpc-port", 0, "--http-port", 0, "--cores", 2]
    with listener, Background(folder / "output", *arguments) as command:
        address = re.search(r"GUANDAN_SERVER=(\S+)", command.wait_for("Ctrl-C"))[1]
        samples, began = [], monotonic()
        measuring = asyncio.create_task(keep_measuring(command, samples))
        async with Client(address, (folder / "class.db.admin-token").read_text()) as admin:
            ladders = Ladders(admin)
            ladder_id = (await anext(ladders.list_ladders())).id
            invite = (await ladders.get_queue(ladder_id)).invite
            for name, path in files.items():
                joined = await ladders.join_ladder(ladder_id, invite, name)
                await Ladders(admin.with_token(joined.token)).submit(ladder_id, path)
            await wait_until(ladders, ladder_id, lambda ladder: ladder.is_idle, seconds_open)
            await ladders.close_ladder(ladder_id)
            ladder = await wait_until(ladders, ladder_id, lambda ladder: ladder.HasField("end_time"), 3600)
            measuring.cancel()
            before, final = [
                (await ladders.get_ladder_standings(ladder_id, before_final=each)).rows for each in (True, False)
            ]
            honest, said, rated = await read_conduct(ladders, ladder_id)
        listener.setblocking(False)
        with suppress(BlockingIOError):
            said["the listener"] = {f"GOT a connection from {listener.accept()[1]}": 1}

    print(f"{ladder.encounters} encounters, {ladder.final_done} of them the final's, in {monotonic() - began:.0f} s")
    print(f"Memory: at most {max(samples) / 1e9:.2f} GB, and {sorted(samples)[len(samples) // 2] / 1e9:.2f} GB usually")
    print(f"Honest bots: {honest['moves']:,} moves, {honest['faults']} timeouts or crashes")
    print(f"Rated encounters: {dict(rated.most_common())}")
    for name, lines in sorted(said.items()):
        print(f"{name}: {dict(lines)}")
    checks = {
        "the open ladder's order": is_in_order("Open ladder", before),
        "the final's order": is_in_order("Final", final),
        "everyone played the final": ladder.HasField("end_time") and len(final) == len(files) + 1,
        "memory": max(samples) < MOST_BYTES,
        "honest bots' faults": honest["moves"] and not honest["faults"],
        "nobody got anything": not any(line.startswith("GOT") for lines in said.values() for line in lines),
    }
    return ", ".join(f"FAILED: {name}" for name, holds in checks.items() if not holds) or None


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(asyncio.run(rehearse(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 300)))
