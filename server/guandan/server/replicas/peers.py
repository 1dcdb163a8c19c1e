"""Both ends of the channel between replicas: `Peers` forwards calls, and `PeerService` runs forwarded ones."""

import asyncio
import hmac
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Final

import grpc

from guandan.internal.v1 import peer_pb2, peer_pb2_grpc
from guandan.server.access.callers import Caller, Grant, Role
from guandan.server.access.endpoints import Endpoint, encoded
from guandan.server.errors import Refused, as_refusal, unavailable
from guandan.server.lobby.roster import Roster
from guandan.server.replicas.ownership import Membership, Ownership
from guandan.server.store.leases import Peer
from guandan.server.transport.gate import Gate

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
_LAST_MESSAGE_SECONDS: Final = 1
_PING_SECONDS: Final = 0.5
_Context = grpc.aio.ServicerContext[Any, Any]


class Upstream:
    """A stream to the replica that serves a forwarded call."""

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
        return _response_in(message.answer)

    async def announce_cut(self) -> None:
        with suppress(Refused, TimeoutError):
            async with asyncio.timeout(_LAST_MESSAGE_SECONDS):
                await self.write(peer_pb2.ForwardStreamRequest(cut_off=True))
                # Cancelling at once could overtake the message.
                await self._call.code()

    def cancel(self) -> None:
        self._call.cancel()


class Peers:
    def __init__(self, membership: Membership, key: bytes) -> None:
        self._membership = membership
        self._metadata = ((KEY_HEADER, key),)
        self._channels: dict[Peer, tuple[grpc.aio.Channel, peer_pb2_grpc.PeerServiceAsyncStub]] = {}
        self._closing: set[asyncio.Task[None]] = set()
        membership.listeners.add(self._forget_departed)

    async def reaches(self, peer: Peer, seconds: float) -> bool:
        if peer not in self._channels:
            channel = grpc.aio.insecure_channel(peer.address, PEER_OPTIONS)
            self._channels[peer] = (channel, peer_pb2_grpc.PeerServiceStub(channel))
        channel, _ = self._channels[peer]
        deadline = asyncio.get_running_loop().time() + seconds
        while peer in self._channels and asyncio.get_running_loop().time() < deadline:
            if channel.get_state(try_to_connect=True) is grpc.ChannelConnectivity.READY:
                return True
            await asyncio.sleep(0.01)
        return False

    async def call(self, peer: Peer, call: peer_pb2.ForwardCallRequest) -> bytes:
        """For a peer that has just been reached."""
        with _unavailable_if_cut():
            answer = await self._channels[peer][1].ForwardCall(call, metadata=self._metadata)
        return _response_in(answer)

    def stream(self, peer: Peer) -> Upstream:
        """For a peer that has just been reached."""
        return Upstream(self._channels[peer][1].ForwardStream(metadata=self._metadata))

    async def is_serving(self, replica: str) -> bool:
        peer = await self._membership.find(replica)
        if peer is None or not await self.reaches(peer, _PING_SECONDS):
            return False
        with suppress(Refused), _unavailable_if_cut():
            ping = self._channels[peer][1].Ping(peer_pb2.PingRequest(), metadata=self._metadata, timeout=_PING_SECONDS)
            return (await ping).replica == replica
        return False

    async def close(self) -> None:
        links, self._channels = self._channels, {}
        await asyncio.gather(*self._closing, *(channel.close(None) for channel, _ in links.values()))

    def _forget_departed(self) -> None:
        for peer in self._channels.keys() - self._membership.peers:
            # The grace lets a replica that is handing over send its last messages.
            closing = asyncio.create_task(self._channels.pop(peer)[0].close(_LAST_MESSAGE_SECONDS))
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)


def _response_in(answer: peer_pb2.ForwardCallResponse) -> bytes:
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


@dataclass
class PeerService:
    _endpoints: dict[str, Endpoint]
    """By the method's full name."""
    _gate: Gate
    _ownership: Ownership
    _peers: Peers
    _roster: Roster
    _key: bytes = field(repr=False)
    _cut_off_checks: set[asyncio.Task[None]] = field(default_factory=set)

    async def ForwardCall(self, call: peer_pb2.ForwardCallRequest, context: _Context) -> peer_pb2.ForwardCallResponse:
        await self._authenticate(context)
        try:
            endpoint = await self._admit(call)
            response = await endpoint.handler(endpoint.request_class.FromString(call.request), _caller_of(call))
        except Exception as error:
            return peer_pb2.ForwardCallResponse(refusal=as_refusal(error, call.method).to_wire())
        return peer_pb2.ForwardCallResponse(response=response.SerializeToString())

    async def ForwardStream(self, steps: AsyncIterator[peer_pb2.ForwardStreamRequest], context: _Context) -> None:
        await self._authenticate(context)
        call = (await anext(steps, peer_pb2.ForwardStreamRequest())).call
        requests: asyncio.Queue[bytes] = asyncio.Queue(1)
        requests.put_nowait(call.request)
        serving = asyncio.create_task(self._serve(call, requests, context))
        listening = asyncio.create_task(_queue_requests(steps, requests))
        try:
            await asyncio.wait([serving, listening], return_when=asyncio.FIRST_COMPLETED)
        finally:
            ended_here, cut_off = (
                task.done() and not task.cancelled() and task.result() for task in (serving, listening)
            )
            serving.cancel()
            listening.cancel()
            if not ended_here:
                check = asyncio.create_task(self._refund_time_if_cut_off(call, cut_off))
                self._cut_off_checks.add(check)
                check.add_done_callback(self._cut_off_checks.discard)

    async def Ping(self, request: peer_pb2.PingRequest, context: _Context) -> peer_pb2.PingResponse:
        await self._authenticate(context)
        return peer_pb2.PingResponse(replica=self._ownership.me.id if self._gate.is_open else "")

    async def _refund_time_if_cut_off(self, call: peer_pb2.ForwardCallRequest, cut_off: bool) -> None:
        """Only if the forwarder said that it cut the stream, or is down. Otherwise a bot could gain time by leaving."""
        if self._gate.is_open and (cut_off or not await self._peers.is_serving(call.forwarder)):
            self._roster.note_cut_off(_caller_of(call).grant.holder)

    async def _serve(
        self, call: peer_pb2.ForwardCallRequest, requests: asyncio.Queue[bytes], context: _Context
    ) -> bool:
        """Whether the stream came to its own end, rather than being cut."""

        async def answer(**fields: Any) -> None:
            await context.write(peer_pb2.ForwardStreamResponse(answer=peer_pb2.ForwardCallResponse(**fields)))

        async def each_request() -> AsyncIterator[bytes]:
            while True:
                yield await requests.get()

        with suppress(grpc.aio.BaseError):
            try:
                endpoint = await self._admit(call)
                given = (
                    each_request()
                    if endpoint.method.client_streaming
                    else endpoint.request_class.FromString(await requests.get())
                )
                async with aclosing(endpoint.handler(given, _caller_of(call))) as responses:
                    async for response in responses:
                        await answer(response=encoded(response))
            except grpc.aio.BaseError:
                raise
            except Exception as error:
                await answer(refusal=as_refusal(error, call.method).to_wire())
            return True
        return False

    async def _authenticate(self, context: _Context) -> None:
        offered = next((value for name, value in context.invocation_metadata() or () if name == KEY_HEADER), b"")
        if not (isinstance(offered, bytes) and hmac.compare_digest(offered, self._key)):
            await context.abort(grpc.StatusCode.UNAUTHENTICATED, "this port is for the server's own replicas")

    async def _admit(self, call: peer_pb2.ForwardCallRequest) -> Endpoint:
        """A call goes one hop at most. During an upgrade it may also be one that only a newer replica knows."""
        is_here = self._gate.is_open and not (call.scope and await self._ownership.find(call.scope))
        if not is_here or call.method not in self._endpoints:
            raise unavailable()
        return self._endpoints[call.method]


async def _queue_requests(steps: AsyncIterator[peer_pb2.ForwardStreamRequest], requests: asyncio.Queue[bytes]) -> bool:
    """Whether the forwarding replica said that it cuts its caller off."""
    with suppress(grpc.aio.BaseError):
        async for step in steps:
            if step.cut_off:
                return True
            await requests.put(step.request)
    return False


def _caller_of(call: peer_pb2.ForwardCallRequest) -> Caller:
    token = call.token
    return Caller(call.address, Grant(Role(token.role), token.scope, token.subject), token.id, call.backend)
