"""Keeps Python's garbage collector cheap, and its pauses short, in a process with thousands of streams."""

import asyncio
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Final

# The last is so high that only `_collect` starts a full collection.
_THRESHOLDS: Final = (20_000, 2, 2**30)
_STEP_SECONDS: Final = 0.1
_STEPS_BETWEEN_SAMPLES: Final = 5
_STEPS_BETWEEN_MEMORY_CHECKS: Final = 20
_BLOCKS_TO_SPARE: Final = 100_000
# About what a stream holds, so that the memory of many new connections is not taken for garbage.
_BLOCKS_OF_A_TASK: Final = 150


@contextmanager
def collecting_steadily() -> Iterator[None]:
    """Collect young objects on a timer. Enter once the imports are done.

    Python collects when the number of objects has grown. Under an even load it hardly does, although each stream keeps
    replacing its objects, so the next collection would visit nearly all of them in one long pause.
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
    at_start, needed, found_garbage = sys.getallocatedblocks(), 0, True
    for step in count(1):
        await asyncio.sleep(_STEP_SECONDS)
        # Play makes no reference cycles, so while samples find none, most young objects are passed over unvisited.
        if found_garbage or step % _STEPS_BETWEEN_SAMPLES == 0:
            found_garbage = gc.collect(1) > 0
        gc.freeze()
        if step % _STEPS_BETWEEN_MEMORY_CHECKS:
            continue
        held = max(0, sys.getallocatedblocks() - at_start)
        needed = min(needed, held)
        # A full collection takes a second with 8,000 streams, so it waits until memory is twice what they explain.
        if _is_twice(held, needed) and _is_twice(held, _BLOCKS_OF_A_TASK * len(asyncio.all_tasks())):
            gc.unfreeze()
            gc.collect()
            needed = max(0, sys.getallocatedblocks() - at_start)


def _is_twice(held: int, expected: int) -> bool:
    return held > 2 * expected + _BLOCKS_TO_SPARE
