"""Keeps the pauses of Python's garbage collector short in a process with thousands of streams."""

import asyncio
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

# A move's objects die young and in no cycle, so collections find little. Only `_collect` starts a full one.
_THRESHOLDS: Final = (20_000, 2, 2**30)
_STEP_SECONDS: Final = 0.1
_STEPS_BETWEEN_WEIGHINGS: Final = 20
_BLOCKS_TO_SPARE: Final = 100_000
# About what a stream or a young table holds. A wave of connections is no sign of garbage.
_BLOCKS_OF_A_TASK: Final = 150


@contextmanager
def collecting_steadily() -> Iterator[None]:
    """Enter once the imports are done.

    Python waits for the number of objects to grow. Under an even load it hardly does, while each stream keeps
    replacing its own, so the next collection of the young would visit nearly all of them.
    """
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(*_THRESHOLDS)
    task = asyncio.create_task(_collect())
    try:
        yield
    finally:
        task.cancel()
        gc.set_threshold(*thresholds)


async def _collect() -> None:
    at_start, needed = sys.getallocatedblocks(), 0
    while True:
        for _ in range(_STEPS_BETWEEN_WEIGHINGS):
            await asyncio.sleep(_STEP_SECONDS)
            gc.collect(1)
        held = max(0, sys.getallocatedblocks() - at_start)
        needed = min(needed, held)
        # Ended streams and matches leave no cycles, so a full collection is only a safety net.
        # It takes a second with 8,000 streams, and waits until memory is twice what can be explained.
        if _is_twice(held, needed) and _is_twice(held, _BLOCKS_OF_A_TASK * len(asyncio.all_tasks())):
            gc.collect()
            needed = max(0, sys.getallocatedblocks() - at_start)


def _is_twice(held: int, expected: int) -> bool:
    return held > 2 * expected + _BLOCKS_TO_SPARE
