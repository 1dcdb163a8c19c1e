"""Makes a server one replica among several."""

import asyncio
import socket
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from typing import Any, cast

import grpc

from guandan.internal.v1 import peer_pb2_grpc
from guandan.server.access.endpoints import Endpoint
from guandan.server.access.tokens import Tokens
from guandan.server.errors import CannotStart, StoreFailed
from guandan.server.ladders.registry import LadderRegistry
from guandan.server.lobby.lobby import Lobby
from guandan.server.ops.metrics import Metrics
from guandan.server.ops.ports import address_of, listen
from guandan.server.ops.settings import Settings
from guandan.server.replicas.ownership import Membership, Ownership
from guandan.server.replicas.peers import PEER_OPTIONS, Peers, PeerService
from guandan.server.replicas.routing import Router
from guandan.server.rewinds import Rewinds
from guandan.server.services.streams import Streams
from guandan.server.store.database import MonitoredDatabase
from guandan.server.store.leases import Leases
from guandan.server.store.postgres import PostgresDatabase
from guandan.server.store.tokens import TokenStore
from guandan.server.tournaments.registry import Registry
from guandan.server.transport.gate import Gate


@dataclass
class Replica:
    settings: Settings
    database: PostgresDatabase
    monitored: MonitoredDatabase
    metrics: Metrics
    tokens: Tokens
    streams: Streams
    lobby: Lobby
    registry: Registry
    ladders: LadderRegistry
    rewinds: Rewinds
    expelled: asyncio.Event

    async def listen(self, endpoints: Sequence[Endpoint], gate: Gate, stack: AsyncExitStack) -> list[Endpoint]:
        """Open the internal port, and return endpoints that forward each call to its owner."""
        settings, key = self.settings, await TokenStore(self.database).server_key("peer")
        host = _own_host(settings)
        listen(host, settings.peer_port, "replicas").close()
        server = grpc.aio.server(
            options=[*PEER_OPTIONS, ("grpc.server_handshake_timeout_ms", int(settings.request_timeout_seconds * 1000))]
        )
        address = address_of(host, server.add_insecure_port(address_of(host, settings.peer_port)))
        self._leases = Leases(self.database, address, settings.lease_seconds)
        self._membership = Membership(self._leases, settings.lease_seconds, self.expelled, self.lobby.note_all_cut_off)
        self._ownership = Ownership(self._leases, self._membership, self.lobby, self.registry, self.ladders)
        self.metrics.replicas.set_function(lambda: len(self._membership.peers))

        peers = Peers(self._membership, key)
        service = PeerService(
            {each.method.full_name: each for each in endpoints}, gate, self._ownership, peers, self.lobby.roster, key
        )
        peer_pb2_grpc.add_PeerServiceServicer_to_server(cast(Any, service), server)
        await server.start()
        stack.push_async_callback(server.stop, settings.drain_seconds / 8)
        stack.push_async_callback(peers.close)
        router = Router(
            self._ownership, self._membership, peers, self.tokens, self.streams, self.metrics, settings.lease_seconds
        )
        return [router.routed(endpoint) for endpoint in endpoints]

    async def join(self, stack: AsyncExitStack) -> None:
        await self._membership.join()
        self.database.is_fenced, self.database.on_lost_writes = True, self.rewinds.notice
        self.rewinds.reopen = self._reopen
        for work in (self._membership.run(), self._ownership.run(), self._poll_database()):
            stack.callback(asyncio.create_task(work).cancel)

    async def leave(self) -> None:
        """Call only after the tables have stopped, since the other replicas may take them at once."""
        await self._membership.leave()

    async def _reopen(self) -> None:
        await self._ownership.reload()
        self.database.accept_lost_writes()

    async def _poll_database(self) -> None:
        """Finds out what an idle replica would not: an outage, lost writes, and deletions by other replicas."""
        known = None
        while True:
            with suppress(StoreFailed):
                # Even an empty write checks the lease, and shows an outage or lost writes.
                await self.monitored.write()
                if (count := await self._leases.revocations()) != known:
                    self.tokens.forget()
                    self.lobby.forget_ended()
                    await self.streams.end_those_without_token(self.tokens)
                    known = count
            await asyncio.sleep(self._membership.interval)


def _own_host(settings: Settings) -> str:
    """An address at which the other replicas can reach this one."""
    if settings.peer_host or settings.host not in ("0.0.0.0", "::"):
        return settings.peer_host or settings.host
    try:
        return socket.gethostbyname(socket.gethostname())
    except OSError:
        raise CannotStart("this machine's name has no address: set --peer-host") from None
