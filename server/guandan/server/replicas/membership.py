"""Keeps this replica's lease, and removes replicas that have not kept theirs."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress

import structlog

from guandan.server.errors import StoreFailed
from guandan.server.store.leases import Leases, Peer


class Membership:
    def __init__(
        self, leases: Leases, lease_seconds: float, expelled: asyncio.Event, on_outage: Callable[[], None]
    ) -> None:
        """`on_outage` is called again and again while the database is away, and once more when it is back."""
        self._on_outage = on_outage
        self.peers: set[Peer] = set()
        """Every replica, this one included."""
        self.listeners: set[Callable[[], None]] = set()
        """Each is called when `peers` has changed."""
        self.interval = min(1.0, lease_seconds / 5)
        self._leases = leases
        self._lease_seconds = lease_seconds
        self._expelled = expelled
        self._valid_until = -math.inf
        self._in_touch_since = -math.inf

    @property
    def holds_lease(self) -> bool:
        """By this machine's clock, so it only spares callers stale answers. The fence is what keeps writes safe."""
        return time.monotonic() < self._valid_until

    async def find(self, replica: str) -> Peer | None:
        """Asks the database about one that may have joined since the last look."""
        peers = self.peers
        if all(peer.id != replica for peer in peers):
            with suppress(StoreFailed):
                peers = await self._leases.peers()
        return next((peer for peer in peers if peer.id == replica), None)

    async def join(self) -> None:
        await self._leases.join()
        await self._look()

    async def leave(self) -> None:
        self._valid_until = -math.inf
        # If the database is away, the lease runs out instead.
        with suppress(StoreFailed, TimeoutError):
            async with asyncio.timeout(2 * self.interval):
                await self._leases.leave()

    async def run(self) -> None:
        while not self._expelled.is_set():
            await asyncio.sleep(self.interval)
            try:
                async with asyncio.timeout(self._lease_seconds / 2):
                    await self._look()
            except (StoreFailed, TimeoutError) as error:
                if isinstance(error, TimeoutError):
                    self._leases.reconnect()
                self._in_touch_since = math.inf
                self._on_outage()

    async def _look(self) -> None:
        asked_at = time.monotonic()
        if not await self._leases.renew():
            structlog.get_logger().error("lease lost", replica=self._leases.me.id)
            self._valid_until = -math.inf
            self._expelled.set()
            return
        if self._valid_until > -math.inf and not self.holds_lease:
            self._in_touch_since = math.inf
        if self._in_touch_since == math.inf:
            self._on_outage()
        self._valid_until = asked_at + self._lease_seconds
        self._in_touch_since = min(self._in_touch_since, asked_at)
        # After the database was away every lease has run out, so the others get one lease's time to renew.
        if asked_at >= self._in_touch_since + self._lease_seconds:
            for replica in await self._leases.expel_expired():
                structlog.get_logger().warning("replica expelled", replica=replica)
        if (peers := await self._leases.peers()) != self.peers:
            self.peers = peers
            for listener in list(self.listeners):
                listener()
