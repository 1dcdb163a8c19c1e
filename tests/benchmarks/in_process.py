"""How much faster is `guandan match --in-process`? Run `python -m tests.benchmarks.in_process [ARGUMENT]...`.

The arguments are those of `guandan match`, by default `heuristic greedy`. The two ways take turns, three times each.
The times are those of the whole command, with its start, and the CPU time is that of all its processes.
"""

import json
import resource
import subprocess
import sys
import time
from statistics import median

from guandan.engine.build import BUILD
from tests.cli.test_tournament import without_times
from tests.processes import GUANDAN

RUNS = 3


def cpu_seconds():
    """Of every descendant that has ended and was waited for."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(arguments):
    wall, cpu = time.monotonic(), cpu_seconds()
    done = subprocess.run([*GUANDAN, "match", "--seed=1", "--json", *arguments], capture_output=True, check=True)
    return time.monotonic() - wall, cpu_seconds() - cpu, without_times(json.loads(done.stdout))


if __name__ == "__main__":
    arguments = sys.argv[1:] or ["heuristic", "greedy"]
    served, in_process = [], []
    for _ in range(RUNS):
        served.append(measure(arguments))
        in_process.append(measure([*arguments, "--in-process"]))
    if any(results != served[0][2] for *_, results in (*served, *in_process)):
        sys.exit("the results differ")
    print(f"guandan match {' '.join(arguments)} (engine: {BUILD}) gave the same results each time")
    for column, name in enumerate(("wall", "CPU")):
        slow, fast = ([round(run[column], 2) for run in runs] for runs in (served, in_process))
        print(f"{name} seconds: {slow} through a server, {fast} in process; {median(slow) / median(fast):.1f} times")
