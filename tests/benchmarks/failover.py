"""How long do tables wait for a replica that is killed or frozen, and is any move lost? The lease is the default.

python -m tests.benchmarks.failover [--kills 80] [--freezes 20]

Each seat is a bot of the SDK, connected through a balancer that picks a running replica at random. Each fault strikes
the replica with the most tables. Its wait is the longest time that any table then goes without a move.
"""

import argparse
import asyncio
import itertools
import logging
import random
import statistics
import tempfile
import time
from contextlib import suppress

from guandan.bots import STRATEGIES
from guandan.client import Client, remote_bot, retries
from guandan.client.seat_player import SeatPlayer
from guandan.client.serving import serve_seats
from guandan.v1 import match_pb2
from tests.replicas.faults import Witness, running_cluster
from tests.replicas.support import ADMIN_TOKEN

TABLES = 9
THINK_SECONDS = 0.1
LONGEST_WAIT_SECONDS = 120


class Unhurried(SeatPlayer):
    async def answer(self, turn):
        await asyncio.sleep(THINK_SECONDS)
        return STRATEGIES["greedy"](turn.view, 0)


class Balancer:
    def __init__(self, replicas, rng):
        self.ready, self._rng = list(replicas), rng

    async def connect(self, reader, writer):
        with suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection(
                *self._rng.choice(self.ready).grpc_address.split(":")
            )
            await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))
        writer.close()


async def copy(reader, writer):
    try:
        while data := await reader.read(65536):
            writer.write(data)
    finally:
        writer.close()


class Tables(Witness):
    def __init__(self, address):
        super().__init__()
        self.address, self.playing, self.timeouts = address, {}, 0

    async def keep_busy(self, number):
        settings = match_pb2.MatchSettings(deals=3, clock={"move_ms": 60_000})
        while True:
            async with Client(self.address, ADMIN_TOKEN, retry_for=600) as admin:
                created = await admin.create_match([remote_bot()] * 4, settings=settings)
                self.playing[number] = created.match.id
                await asyncio.gather(*map(self._play, created.seat_tokens))
                match = (await admin.get_match(created.match.id)).snapshot.match
                assert match.outcome.reason != match_pb2.END_REASON_FORFEIT
                self.timeouts += sum(seat.tally.timeouts for seat in match.seats)

    async def _play(self, token):
        async with self.client(self.address) as client:
            await serve_seats(Unhurried, client, [token])

    async def longest_wait(self):
        """Returns once every table has made ten more moves, so that each of its seats has been heard from."""

        async def wait_of(number):
            times = [time.monotonic()]
            while len(times) <= 10:
                await asyncio.sleep(0.02)
                if (news := self.last_news.get(self.playing.get(number), 0)) > times[-1]:
                    times.append(news)
            return max(later - earlier for earlier, later in itertools.pairwise(times))

        async with asyncio.timeout(LONGEST_WAIT_SECONDS):
            return await asyncio.gather(*map(wait_of, range(TABLES)))


async def seconds_to_create(address):
    began = time.monotonic()
    async with Client(address, ADMIN_TOKEN) as admin:
        await admin.create_match()
    return time.monotonic() - began


async def run(folder, kills, freezes):
    rng, waits = random.Random(1), {"kill": [], "freeze": [], "creation after a kill": []}
    async with running_cluster(folder, lease_seconds=10) as cluster:
        balancer = Balancer(cluster.replicas, rng)
        port = await asyncio.start_server(balancer.connect, "127.0.0.1")
        tables = Tables(f"127.0.0.1:{port.sockets[0].getsockname()[1]}")
        async with asyncio.TaskGroup() as group:
            playing = [group.create_task(tables.keep_busy(number)) for number in range(TABLES)]
            await tables.longest_wait()
            for kind in rng.sample(["kill"] * kills + ["freeze"] * freezes, kills + freezes):
                victim = await cluster.busiest()
                balancer.ready.remove(victim)
                waiting = asyncio.create_task(tables.longest_wait())
                async with (cluster.killed if kind == "kill" else cluster.frozen)(victim):
                    if kind == "kill":
                        waits["creation after a kill"].append(await seconds_to_create(tables.address))
                        await waiting
                waits[kind].append(max(await waiting))
                await cluster.is_whole()
                balancer.ready.append(victim)
                print(f"{kind}: {waits[kind][-1]:.1f} s", flush=True)
            for task in playing:
                task.cancel()
        async with Client(tables.address, ADMIN_TOKEN) as admin:
            await tables.check_that_nothing_is_lost(admin)
        assert cluster.failures() == []
    moves = sum(len({event.sequence for event in told}) for told in tables.told.values())
    print(f"All {moves} moves that bots were told are stored. {tables.timeouts} turns of ended matches timed out.")
    for kind, own in waits.items():
        if own:
            print(f"{kind}, {len(own)} times: median wait {statistics.median(own):.2f} s, longest {max(own):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=80)
    parser.add_argument("--freezes", type=int, default=20)
    options = parser.parse_args()
    # Every bot logs its retries at each fault, which would bury the results in thousands of lines.
    retries.log.setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(run(scratch, options.kills, options.freezes))
