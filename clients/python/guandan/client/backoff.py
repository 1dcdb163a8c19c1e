"""Waits between attempts."""

from __future__ import annotations

import asyncio
import random


class Backoff:
    """Doubles up to a limit, with jitter so that a restarted server is not met by everyone at once."""

    def __init__(self, first: float = 0.05, longest: float = 1.0) -> None:
        self._first = self._next = first
        self._longest = longest
        # A bot that seeds the global generator must not have its draws disturbed.
        self._jitter = random.Random()

    def reset(self) -> None:
        self._next = self._first

    async def wait(self) -> None:
        delay, self._next = self._next, min(2 * self._next, self._longest)
        await asyncio.sleep(delay * self._jitter.uniform(0.7, 1.0))
