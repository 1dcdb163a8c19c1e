"""Finds the owner of a match or tournament, and takes up those that fall to this replica."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from itertools import islice
from typing import Final

from guandan.server.errors import Refused, StoreFailed, unavailable
from guandan.server.lobby.lobby import Lobby
from guandan.server.replicas.membership import Membership
from guandan.server.store.database import Conflict
from guandan.server.store.leases import Leases, Peer
from guandan.server.store.matches import scope_of
from guandan.server.tournaments.registry import Registry

_RELEASED_AT_A_TIME: Final = 5000


class Ownership:
    def __init__(self, leases: Leases, membership: Membership, lobby: Lobby, registry: Registry) -> None:
        self.me = leases.me
        self._leases = leases
        self._membership = membership
        self._lobby = lobby
        self._registry = registry
        self._mine: dict[str, asyncio.Task[None]] = {}
        """Each scope, with the task that loads it."""
        # Held from reading an owner to acting on it, so that a scope is not taken up as it is being released.
        self._settling = asyncio.Lock()
        lobby.may_run = registry.may_run = lambda some_id: scope_of(some_id) in self._mine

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
            async with self._settling:
                if scope not in self._mine and await self._leases.owner_of(scope) != owner:
                    raise unavailable()
                self._take_up(scope)
        await asyncio.shield(self._mine[scope])
        return None

    async def run(self) -> None:
        """Matches that nobody calls about also need an owner, for their clocks and built-in bots."""
        try:
            while True:
                with suppress(StoreFailed, Conflict):
                    await self._settle()
                await asyncio.sleep(self._membership.interval)
        finally:
            for loading in self._mine.values():
                loading.cancel()

    async def reload(self) -> None:
        """Go by the owners that the database names now, after it has lost writes."""
        async with self._settling:
            live, _ = await self._leases.own_scopes()
            self._mine = {}
            for scope in live:
                self._take_up(scope)
            await self._lobby.give_up_others_tables()

    async def _settle(self) -> None:
        await self._leases.assign_unowned()
        async with self._settling:
            live, ended = await self._leases.own_scopes()
            for scope in live:
                self._take_up(scope)
            idle = (scope for scope in ended if scope not in self._lobby.live and scope not in self._registry.live)
            if released := list(islice(idle, _RELEASED_AT_A_TIME)):
                for scope in released:
                    self._mine.pop(scope, None)
                await self._leases.release(released)

    def _take_up(self, scope: str) -> None:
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
            except StoreFailed:
                await asyncio.sleep(self._membership.interval)
            else:
                return
