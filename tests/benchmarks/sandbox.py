"""What does the sandbox cost? Run `python -m tests.benchmarks.sandbox [ROUNDS]`.

Bare and sandboxed rounds take turns against one server. The start is the time from launching one slot until it is
ready. The pace is that of two tables of the starter bot, which does not think, with a process for each seat.
"""

import asyncio
import sys
import tempfile
from statistics import median
from time import monotonic

import psutil

from guandan.client import Client, built_in_bot, remote_bot, starter
from guandan.runner.launcher import Launcher, parse_bot
from guandan.runner.sandbox import open_sandbox
from tests.processes import ServerProcess

BOT = parse_bot(starter.__file__)
TABLES = 2


async def until_started(client, match_id):
    async for news in client.watch_match(match_id, after_sequence=0):
        if any(event.HasField("deal_started") for event in news.events):
            return


async def start_seconds(client, launcher):
    table = await client.create_match([remote_bot(), *[built_in_bot("greedy")] * 3], deals=1)
    began = monotonic()
    launcher.launch(BOT, table.seat_tokens[0])
    await until_started(client, table.match.id)
    seconds = monotonic() - began
    await launcher.stop()
    return seconds


async def pace_and_memory(client, launcher):
    """Moves a second, and MB for each slot with its guardian. The tables are paused until every bot has started."""
    tables = [await client.create_match([remote_bot()] * 4, deals=12, seed=seed) for seed in range(TABLES)]
    for table in tables:
        launcher.launch(BOT, table.seat_tokens)
        await until_started(client, table.match.id)
        await client.pause_match(table.match.id)
    guardians = [child for child in psutil.Process().children() if "guardian" in " ".join(child.cmdline())]
    processes = [each for guardian in guardians for each in (guardian, *guardian.children(recursive=True))]
    megabytes = sum(process.memory_full_info().pss for process in processes) / len(guardians) / 2**20
    for table in tables:
        await client.resume_match(table.match.id)
    await launcher.wait()
    times = []
    for table in tables:
        events = [event async for event in client.list_events(table.match.id)]
        resumed = next(event.sequence for event in events if event.HasField("match_resumed"))
        times += [event.time_ms for event in events if event.HasField("played") and event.sequence > resumed]
    return 1000 * len(times) / (max(times) - min(times)), megabytes


async def main(server, folder, rounds):
    sandboxes = {"bare": None, "sandboxed": await open_sandbox()}
    results = {name: [] for name in sandboxes}
    async with Client(server.grpc_address, server.admin_token) as client:
        for _ in range(rounds):
            for name, sandbox in sandboxes.items():
                async with Launcher(client, folder, sandbox=sandbox) as launcher:
                    start = await start_seconds(client, launcher)
                    results[name].append((start, *await pace_and_memory(client, launcher)))
    for name, rows in results.items():
        start, pace, megabytes = map(median, zip(*rows, strict=True))
        print(f"{name}: ready in {start:.3f} s, {pace:.0f} moves a second, {megabytes:.0f} MB a slot")
    pairs = list(zip(*results.values(), strict=True))
    later, paces = [inside[0] - bare[0] for bare, inside in pairs], [inside[1] / bare[1] for bare, inside in pairs]
    print(f"A sandboxed slot starts {median(later):.3f} s later ({min(later):.3f} to {max(later):.3f})")
    print(f"and plays at {median(paces):.2f} of the pace ({min(paces):.2f} to {max(paces):.2f})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ServerProcess(folder) as process:
        asyncio.run(main(process.start(), folder, int(sys.argv[1]) if sys.argv[1:] else 7))
