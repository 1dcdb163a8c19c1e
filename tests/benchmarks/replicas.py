"""What does a cluster cost? Compares three replicas' summed CPU time for an action with one server's on PostgreSQL.

python -m tests.benchmarks.replicas [--seconds 4] [--repeats 7] [--only LOAD]
"""

import argparse
import asyncio
import statistics
import tempfile
from contextlib import ExitStack
from functools import partial

import psutil

from guandan.bench.load import Load, Tables
from guandan.bench.targets import Target, published_usage
from guandan.client import Client
from tests.postgres import Postgres
from tests.processes import ServerProcess
from tests.replicas.support import ADMIN_TOKEN, know_each_other
from tests.server.support import until

# Whether each is multiplexed, its tables, its bots' mean time to think, and their number if multiplexed.
LOADS = {
    "per-seat": (False, 100, 0, 0),
    "multiplexed-2": (True, 100, 0, 2),
    "multiplexed-together": (True, 100, 0, 2),
    "multiplexed-6": (True, 100, 0, 6),
    "human-pace": (False, 1000, 3000, 0),
}


def cpu_seconds_of(postgres):
    main = psutil.Process(postgres.pid)
    return sum(main.cpu_times()[:4]) + sum(sum(child.cpu_times()[:2]) for child in main.children())


async def measure(servers, postgres, name, seconds):
    """A seat's stream goes to a replica at random, and multiplexed bots take the replicas in turn or share one."""
    multiplexed, tables, think_ms, bots = LOADS[name]
    await until(lambda: know_each_other(servers))
    first, *others = (servers[number % len(servers)].grpc_address for number in range(3))
    if name == "multiplexed-together":
        others = []
    pages, database_seconds = [f"http://{server.http_address}/metrics" for server in servers], []

    def usage():
        database_seconds.append(cpu_seconds_of(postgres))
        return published_usage(pages)

    async with Client(first, ADMIN_TOKEN) as admin:
        load = Tables(Target(first, ADMIN_TOKEN, usage, others), Load(tables, seconds, think_ms, bots), admin)
        figures = await load.measure(multiplexed=multiplexed)
        await load.clean_up()
    spent = database_seconds[-1] - database_seconds[0]
    return figures | {"database_us": 1e6 * spent / (figures["actions_per_s"] * seconds)}


def median_of(runs, name):
    return statistics.median(run[name] for run in runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=4)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--only", choices=LOADS, action="append")
    options = parser.parse_args()
    with Postgres() as postgres, ExitStack() as stack:
        folder, clusters = stack.enter_context(tempfile.TemporaryDirectory()), {}
        for size in (1, 3):
            start = partial(ServerProcess, folder, postgres.new_database())
            clusters[size] = [stack.enter_context(start()).start(GUANDAN_ADMIN_TOKEN=ADMIN_TOKEN) for _ in range(size)]
        for name in options.only or list(LOADS)[:-1]:
            runs = {size: [] for size in clusters}
            for size in [*clusters] * options.repeats:
                runs[size].append(asyncio.run(measure(clusters[size], postgres, name, options.seconds)))
            for size, own in runs.items():
                names = ("cpu_us", "database_us", "actions_per_s", "p99_ms", "memory_mb")
                print(f"{name}, {size} of them:", ", ".join(f"{each} {median_of(own, each):.0f}" for each in names))
            ratios = [three["cpu_us"] / one["cpu_us"] for one, three in zip(runs[1], runs[3], strict=True)]
            print(f"{name}: {statistics.median(ratios):.2f} times ({min(ratios):.2f} to {max(ratios):.2f})", flush=True)


if __name__ == "__main__":
    main()
