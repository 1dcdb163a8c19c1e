"""The time that players are charged by. It stands still while the server itself is stalled."""

import asyncio
import time
from collections.abc import Callable
from typing import Final

_TICK_SECONDS: Final = 0.05
# A tick may be this late before the delay counts as a stall.
_ALLOWED_LAG_SECONDS: Final = 0.05


def wall_ms() -> int:
    """Milliseconds since 1970, for records only."""
    return time.time_ns() // 1_000_000


class PlayTime:
    def __init__(
        self,
        report_lag: Callable[[float], None],
        monotonic: Callable[[], float] = time.monotonic,
        wall_clock_ms: Callable[[], int] = wall_ms,
    ) -> None:
        self.wall_ms = wall_clock_ms
        self._report_lag = report_lag
        self._monotonic = monotonic
        self._last_tick = monotonic()
        self._stall_begins = self._last_tick + _TICK_SECONDS + _ALLOWED_LAG_SECONDS
        self._stalled = 0.0

    def now(self) -> float:
        """Seconds from an arbitrary start."""
        now = self._monotonic()
        return (now if now < self._stall_begins else self._stall_begins) - self._stalled

    def tick(self) -> None:
        now = self._monotonic()
        lag = max(0.0, now - self._last_tick - _TICK_SECONDS)
        self._stalled += max(0.0, lag - _ALLOWED_LAG_SECONDS)
        self._last_tick, self._stall_begins = now, now + _TICK_SECONDS + _ALLOWED_LAG_SECONDS
        self._report_lag(lag)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            self.tick()
