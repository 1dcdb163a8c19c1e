"""The calling end of the internal channel."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Final

import grpc

from guandan.internal.v1 import peer_pb2, peer_pb2_grpc
from guandan.server.access.callers import Caller
from guandan.server.errors import Refused, unavailable
from guandan.server.replicas.membership import Membership
from guandan.server.store.leases import Peer
from guandan.v1 import account_service_pb2

# Both ends ping often, so that a frozen replica is noticed well before most clocks would run out.
PEER_OPTIONS: Final = (
    ("grpc.keepalive_time_ms", 1_000),
    ("grpc.keepalive_timeout_ms", 3_000),
    ("grpc.http2.ping_timeout_ms", 3_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.max_ping_strikes", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.so_reuseport", 0),
)
KEY_HEADER: Final = "guandan-peer-key-bin"
_FAREWELL_SECONDS: Final = 1
_PING_SECONDS: Final = 0.5


def envelope(method: str, caller: Caller, request: bytes, scope: str) -> peer_pb2.ForwardCallRequest:
    role = account_service_pb2.Role.ValueType(caller.role)
    token = account_service_pb2.Token(
        id=caller.token_id, role=role, scope=caller.grant.scope, subject=caller.grant.subject
    )
    return peer_pb2.ForwardCallRequest(method=method, token=token, address=caller.address, request=request, scope=scope)


class Upstream:
    """One forwarded stream."""

    def __init__(
        self, call: grpc.aio.StreamStreamCall[peer_pb2.ForwardStreamRequest, peer_pb2.ForwardStreamResponse]
    ) -> None:
        self._call = call
        self._writing = asyncio.Lock()

    async def write(self, step: peer_pb2.ForwardStreamRequest) -> None:
        with _unavailable_if_cut():
            async with self._writing:
                await self._call.write(step)

    async def read(self) -> bytes:
        with _unavailable_if_cut():
            message = await self._call.read()
        if not isinstance(message, peer_pb2.ForwardStreamResponse):
            raise unavailable()
        return _opened(message.answer)

    async def announce_cut(self) -> None:
        with suppress(Refused, TimeoutError):
            async with asyncio.timeout(_FAREWELL_SECONDS):
                await self.write(peer_pb2.ForwardStreamRequest(cut_off=True))
                # Cancelling at once could overtake the message.
                await self._call.code()

    def cancel(self) -> None:
        self._call.cancel()


class Peers:
    def __init__(self, membership: Membership, key: bytes) -> None:
        self._membership = membership
        self._metadata = ((KEY_HEADER, key),)
        self._links: dict[Peer, tuple[grpc.aio.Channel, peer_pb2_grpc.PeerServiceAsyncStub]] = {}
        self._closing: set[asyncio.Task[None]] = set()
        membership.listeners.add(self._forget_departed)

    async def reaches(self, peer: Peer, seconds: float) -> bool:
        if peer not in self._links:
            channel = grpc.aio.insecure_channel(peer.address, PEER_OPTIONS)
            self._links[peer] = (channel, peer_pb2_grpc.PeerServiceStub(channel))
        channel, _ = self._links[peer]
        deadline = asyncio.get_running_loop().time() + seconds
        while peer in self._links and asyncio.get_running_loop().time() < deadline:
            if channel.get_state(try_to_connect=True) is grpc.ChannelConnectivity.READY:
                return True
            await asyncio.sleep(0.01)
        return False

    async def call(self, peer: Peer, call: peer_pb2.ForwardCallRequest) -> bytes:
        """For a peer that has just been reached."""
        with _unavailable_if_cut():
            answer = await self._links[peer][1].ForwardCall(call, metadata=self._metadata)
        return _opened(answer)

    def stream(self, peer: Peer) -> Upstream:
        """For a peer that has just been reached."""
        return Upstream(self._links[peer][1].ForwardStream(metadata=self._metadata))

    async def is_serving(self, replica: str) -> bool:
        peer = await self._membership.find(replica)
        if peer is None or not await self.reaches(peer, _PING_SECONDS):
            return False
        with suppress(Refused), _unavailable_if_cut():
            ping = self._links[peer][1].Ping(peer_pb2.PingRequest(), metadata=self._metadata, timeout=_PING_SECONDS)
            return (await ping).replica == replica
        return False

    async def close(self) -> None:
        links, self._links = self._links, {}
        await asyncio.gather(*self._closing, *(channel.close(None) for channel, _ in links.values()))

    def _forget_departed(self) -> None:
        for peer in self._links.keys() - self._membership.peers:
            # The grace lets a replica that is handing over send its last messages.
            closing = asyncio.create_task(self._links.pop(peer)[0].close(_FAREWELL_SECONDS))
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)


def _opened(answer: peer_pb2.ForwardCallResponse) -> bytes:
    if answer.HasField("refusal"):
        raise Refused.from_wire(answer.refusal)
    return answer.response


@contextmanager
def _unavailable_if_cut() -> Iterator[None]:
    try:
        yield
    except (grpc.RpcError, grpc.aio.BaseError, asyncio.InvalidStateError):
        raise unavailable() from None
    except asyncio.CancelledError:
        # gRPC raises this in a task that nobody cancelled, when its channel is closed.
        task = asyncio.current_task()
        if task is None or task.cancelling():
            raise
        raise unavailable() from None
