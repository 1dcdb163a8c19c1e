"""Runs the simulation for a range of seeds, and says how often each fault occurred."""

import argparse
import gc
import hashlib
import sys
import time
import traceback
from collections import Counter

from tests.simulation.faults import Fault
from tests.simulation.world import SeedFailed, simulate


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, required=True, help="how many seeds to run")
    parser.add_argument("--first", type=int, default=0, help="the first of them (default: 0)")
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error("--seeds must be 1 or more")

    faults, seen, traces, failed = Counter(), Counter(), hashlib.sha256(), []
    # Otherwise each full garbage collection walks all the imported modules.
    gc.freeze()
    started = time.process_time()
    for seed in range(arguments.first, arguments.first + arguments.seeds):
        try:
            outcome = simulate(seed)
        except SeedFailed as failure:
            # Only the first gets its traceback, since one bug usually fails many seeds.
            print(failure if failed else traceback.format_exc(), file=sys.stderr)
            failed.append(seed)
        else:
            faults.update(outcome.faults)
            seen.update(outcome.seen)
            traces.update(outcome.trace.encode())
    seconds = time.process_time() - started

    for name, count in [*((fault.name, faults[fault]) for fault in Fault), *sorted(seen.items())]:
        print(f"{count:9,} {name.lower().replace('_', ' ')}")
    print(f"trace {traces.hexdigest()}")
    print(f"{arguments.seeds - len(failed):,} of {arguments.seeds:,} seeds passed, in {seconds:.1f} s of CPU time")
    return f"failed seeds: {failed}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
