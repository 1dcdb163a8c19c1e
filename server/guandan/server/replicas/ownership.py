"""Which replicas are alive, and which of them owns each scope: a lone match, a tournament or a ladder."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Final

import structlog

from guandan.server.errors import Refused, StoreFailed, unavailable
from guandan.server.ladders.registry import LadderRegistry
from guandan.server.lobby.lobby import Lobby
from guandan.server.store.database import Conflict
from guandan.server.store.leases import Leases, Peer
from guandan.server.store.matches import scope_of
from guandan.server.tournaments.registry import Registry

_RELEASED_AT_A_TIME: Final = 5000


class Membership:
    """Renews this replica's lease, and removes replicas that have not renewed theirs."""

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
        self._database_up_since = -math.inf

    @property
    def holds_lease(self) -> bool:
        """An estimate by this machine's clock, to avoid stale answers. Each write checks the lease in the database."""
        return time.monotonic() < self._valid_until

    async def find(self, replica: str) -> Peer | None:
        """Asks the database about one that may have joined since `peers` was read."""
        peers = self.peers
        if all(peer.id != replica for peer in peers):
            with suppress(StoreFailed):
                peers = await self._leases.peers()
        return next((peer for peer in peers if peer.id == replica), None)

    async def join(self) -> None:
        await self._leases.join()
        await self._renew()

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
                    await self._renew()
            except (StoreFailed, TimeoutError) as error:
                if isinstance(error, TimeoutError):
                    self._leases.reconnect()
                self._database_up_since = math.inf
                self._on_outage()

    async def _renew(self) -> None:
        asked_at = time.monotonic()
        if not await self._leases.renew():
            structlog.get_logger().error("lease lost", replica=self._leases.me.id)
            self._valid_until = -math.inf
            self._expelled.set()
            return
        if self._valid_until > -math.inf and not self.holds_lease:
            self._database_up_since = math.inf
        if self._database_up_since == math.inf:
            self._on_outage()
        self._valid_until = asked_at + self._lease_seconds
        self._database_up_since = min(self._database_up_since, asked_at)
        # After the database was away every lease has run out, so the others get one lease's time to renew.
        if asked_at >= self._database_up_since + self._lease_seconds:
            for replica in await self._leases.expel_expired():
                structlog.get_logger().warning("replica expelled", replica=replica)
        if (peers := await self._leases.peers()) != self.peers:
            self.peers = peers
            for listener in list(self.listeners):
                listener()


class Ownership:
    """Finds a scope's owner, and loads the scopes that are assigned to this replica."""

    def __init__(
        self, leases: Leases, membership: Membership, lobby: Lobby, registry: Registry, ladders: LadderRegistry
    ) -> None:
        self._ladders = ladders
        self.me = leases.me
        self._leases, self._membership, self._lobby, self._registry = leases, membership, lobby, registry
        self._mine: dict[str, asyncio.Task[None]] = {}
        """Each scope, with the task that loads it."""
        # Held from reading an owner to acting on it, so that a scope is not loaded while it is being released.
        self._changing_scopes = asyncio.Lock()
        lobby.may_run = registry.may_run = ladders.may_run = lambda some_id: scope_of(some_id) in self._mine

    async def find(self, scope: str, *, creating: bool = False) -> Peer | None:
        """The replica to forward to. None to serve here: it is this replica's, is over, or does not exist."""
        if not self._membership.holds_lease:
            raise unavailable()
        if scope not in self._mine:
            owner = await self._leases.owner_of(scope)
            if owner is None and (creating or await self._leases.is_live(scope)):
                # A conflict means that the chosen replica has just left.
                with suppress(Conflict):
                    await self._leases.assign(scope)
                owner = await self._leases.owner_of(scope)
                if owner is None:
                    raise unavailable()
            if owner != self._leases.me:
                return owner
            async with self._changing_scopes:
                if scope not in self._mine and await self._leases.owner_of(scope) != owner:
                    raise unavailable()
                self._start_loading(scope)
        await asyncio.shield(self._mine[scope])
        return None

    async def run(self) -> None:
        """Matches that nobody calls about also need an owner, for their clocks and built-in bots."""
        try:
            while True:
                with suppress(StoreFailed, Conflict):
                    await self._update_scopes()
                await asyncio.sleep(self._membership.interval)
        finally:
            for loading in self._mine.values():
                loading.cancel()

    async def reload(self) -> None:
        """Go by the owners that the database names now, after it has lost writes."""
        async with self._changing_scopes:
            live, _ = await self._leases.own_scopes()
            self._mine = {}
            for scope in live:
                self._start_loading(scope)
            await self._lobby.give_up_others_tables()

    async def _update_scopes(self) -> None:
        await self._leases.assign_unowned()
        async with self._changing_scopes:
            live, ended = await self._leases.own_scopes()
            for scope in live:
                self._start_loading(scope)
            idle = (scope for scope in ended if scope not in self._lobby.live and scope not in self._registry.live)
            if released := list(islice(idle, _RELEASED_AT_A_TIME)):
                for scope in released:
                    self._mine.pop(scope, None)
                await self._leases.release(released)

    def _start_loading(self, scope: str) -> None:
        if scope not in self._mine:
            self._mine[scope] = asyncio.create_task(self._load(scope))

    async def _load(self, scope: str) -> None:
        while True:
            try:
                for match_id in await self._lobby.store.live_ids_within(scope):
                    with suppress(Refused):
                        await self._lobby.find(match_id)
                with suppress(Refused):
                    await self._registry.find(scope)
                with suppress(Refused):
                    await self._ladders.find(scope)
            except StoreFailed:
                await asyncio.sleep(self._membership.interval)
            else:
                return
