"""Sends each call or stream to the replica that owns its match, tournament or ladder, and the answers back."""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Coroutine, Iterator, Sequence
from contextlib import ExitStack, aclosing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Final

from guandan.internal.v1 import peer_pb2
from guandan.server.access.callers import Caller, Role
from guandan.server.access.endpoints import Endpoint
from guandan.server.access.tokens import Tokens
from guandan.server.errors import Refused, as_refusal, unavailable
from guandan.server.ops.metrics import Metrics
from guandan.server.replicas.ownership import Membership, Ownership
from guandan.server.replicas.peers import Peers, Upstream
from guandan.server.services.bot_service import first_request
from guandan.server.services.rematches import rematch_deriver
from guandan.server.services.streams import Stream, Streams
from guandan.server.store.leases import Peer
from guandan.server.store.matches import scope_of
from guandan.v1 import account_service_pb2, bot_service_pb2, stream_pb2

_CREATING: Final = ("CreateMatch", "CreateTournament", "CreateLadder")
_CONNECT_SECONDS: Final = 0.5


@dataclass(frozen=True)
class Router:
    ownership: Ownership
    membership: Membership
    peers: Peers
    tokens: Tokens
    streams: Streams
    metrics: Metrics
    lease_seconds: float

    def routed(self, endpoint: Endpoint) -> Endpoint:
        if endpoint.method.client_streaming:
            return replace(endpoint, handler=partial(self._play, endpoint))
        return replace(
            endpoint, handler=partial(self._watch if endpoint.method.server_streaming else self._call, endpoint)
        )

    async def _call(self, endpoint: Endpoint, request: Any, caller: Caller) -> Any:
        scope = self._scope(endpoint, request, caller)
        owner = await self._reach_owner(scope, creating=endpoint.method.name in (*_CREATING, "Rematch"))
        if owner is None:
            return await endpoint.handler(request, caller)
        answer = await self.peers.call(owner, self._envelope(endpoint, caller, request, scope))
        return endpoint.response_class.FromString(answer)

    async def _watch(self, endpoint: Endpoint, request: Any, caller: Caller) -> AsyncGenerator[Any, None]:
        scope = self._scope(endpoint, request, caller)
        with self.streams.open(caller, "forwarded", scope) as waiting:
            owner = await waiting.waiting_for(self._reach_owner(scope))
        if owner is None:
            responses = endpoint.handler(request, caller)
        else:
            responses = self._relay(endpoint, caller, owner, self._envelope(endpoint, caller, request, scope), None)
        async with aclosing(responses):
            async for response in responses:
                yield response

    async def _play(
        self, endpoint: Endpoint, requests: AsyncIterator[bot_service_pb2.PlayRequest], caller: Caller
    ) -> AsyncGenerator[Any, None]:
        with self.streams.open(caller, "forwarded", caller.grant.scope) as waiting:
            first = await waiting.waiting_for(first_request(requests))
            owner = await waiting.waiting_for(self._reach_owner(caller.grant.scope))
        if owner is None and caller.role is not Role.ACCOUNT:
            responses = endpoint.handler(_prepend([first], requests), caller)
        else:
            # Answers that come with the hello wait until it is known where each belongs.
            hello = bot_service_pb2.PlayRequest(hello=first.hello)
            call = self._envelope(endpoint, caller, hello, caller.grant.scope)
            responses = self._relay(
                endpoint, caller, owner, call, _prepend([first] if first.ready or first.answers else [], requests)
            )
        async with aclosing(responses):
            async for response in responses:
                yield response

    async def _relay(
        self,
        endpoint: Endpoint,
        caller: Caller,
        owner: Peer | None,
        call: peer_pb2.ForwardCallRequest,
        requests: AsyncIterator[bot_service_pb2.PlayRequest] | None,
    ) -> AsyncGenerator[Any, None]:
        """Without an owner the stream goes to every replica, since an account may have seats on any."""
        with ExitStack() as stack:
            stream = stack.enter_context(self.streams.open(caller, "forwarded", call.scope))
            if owner is None:
                # The set of replicas to reach is fixed for a stream, so the caller reconnects when it changes.
                self.membership.listeners.add(listener := partial(_reconnect, stream))
                stack.callback(self.membership.listeners.discard, listener)
            stack.enter_context(self._forgetting_tokens_if_revoked())
            wanted = [owner] if owner else list(self.membership.peers)
            opening = asyncio.gather(*(self._open(peer, call, stack) for peer in wanted))
            opened = [each for each in await stream.waiting_for(opening) if each]
            if not opened:
                raise unavailable()
            if len(opened) < len(wanted):
                # By then the missing replica is back or expelled.
                asyncio.get_running_loop().call_later(self.lease_seconds, _reconnect, stream)
            relay = ForwardedStream(stream, [upstream for upstream, _ in opened], endpoint.response_class)
            async with aclosing(relay.run([first_response for _, first_response in opened], requests)) as responses:
                async for response in responses:
                    yield response

    async def _open(
        self, peer: Peer, call: peer_pb2.ForwardCallRequest, stack: ExitStack
    ) -> tuple[Upstream, bytes] | None:
        """The stream and its first response, or None if the replica is not serving."""
        try:
            if await self.peers.reaches(peer, _CONNECT_SECONDS):
                upstream = self.peers.stream(peer)
                stack.callback(upstream.cancel)
                await upstream.write(peer_pb2.ForwardStreamRequest(call=call))
                return upstream, await upstream.read()
        except Refused as refusal:
            if refusal.reason != "UNAVAILABLE":
                raise
        return None

    @contextmanager
    def _forgetting_tokens_if_revoked(self) -> Iterator[None]:
        """The owner may hear of a revocation first. Once it has told the caller, the token must fail here too."""
        try:
            yield
        except Refused as refusal:
            if refusal.reason == "BAD_TOKEN":
                self.tokens.forget()
            raise

    async def _reach_owner(self, scope: str, *, creating: bool = False) -> Peer | None:
        """While an owner is down the call waits for its successor, so most callers never hear of a crash."""
        give_up = time.monotonic() + 1.5 * self.lease_seconds
        while scope and (owner := await self.ownership.find(scope, creating=creating)):
            if await self.peers.reaches(owner, _CONNECT_SECONDS):
                return owner
            if time.monotonic() > give_up:
                raise unavailable()
        return None

    def _scope(self, endpoint: Endpoint, request: Any, caller: Caller) -> str:
        """Empty for a call that any replica can answer from the database."""
        name = endpoint.method.name
        if name in _CREATING:
            # The id follows from the request id, so a retry through any replica meets the same owner.
            request.request_id = request.request_id or secrets.token_hex(16)
            return self.tokens.deriver(caller, name, request.request_id).id()
        if name == "Rematch":
            # The old match is over, so any replica can read it.
            return rematch_deriver(self.tokens, request.match_id).id()
        if name == "ReportFault":
            return caller.grant.scope
        if name == "CreateToken":
            return scope_of(request.token.scope)
        if name == "ListTokens":
            return scope_of(request.scope)
        if name == "ListMatches":
            return ""
        ids = (getattr(request, field, "") for field in ("match_id", "tournament_id", "ladder_id"))
        return scope_of(next(filter(None, ids), ""))

    def _envelope(self, endpoint: Endpoint, caller: Caller, request: Any, scope: str) -> peer_pb2.ForwardCallRequest:
        self.metrics.forwarded_calls.inc()
        role, grant = account_service_pb2.Role.ValueType(caller.role), caller.grant
        return peer_pb2.ForwardCallRequest(
            method=endpoint.method.full_name,
            token=account_service_pb2.Token(id=caller.token_id, role=role, scope=grant.scope, subject=grant.subject),
            address=caller.address,
            backend=caller.backend,
            request=request.SerializeToString(),
            scope=scope,
            forwarder=self.ownership.me.id,
        )


def _reconnect(stream: Stream) -> None:
    stream.finish(stream_pb2.STREAM_END_REASON_RECONNECT)


async def _prepend(
    taken: list[bot_service_pb2.PlayRequest], rest: AsyncIterator[bot_service_pb2.PlayRequest]
) -> AsyncIterator[bot_service_pb2.PlayRequest]:
    for request in taken:
        yield request.SerializeToString()
    async for request in rest:
        yield request


class ForwardedStream:
    """Carries one caller's stream to the replicas that serve it, holding at most one message from each.

    Only an account's bot stream has several upstreams.
    """

    def __init__(self, stream: Stream, upstreams: Sequence[Upstream], response_class: type[Any]) -> None:
        self._stream = stream
        self._upstreams = upstreams
        self._response_class = response_class
        self._arrived: asyncio.Queue[Any] = asyncio.Queue(1)
        self._upstream_of: dict[str, Upstream] = {}

    async def run(
        self, first_responses: Sequence[bytes], requests: AsyncIterator[bot_service_pb2.PlayRequest] | None
    ) -> AsyncGenerator[Any, None]:

        pumps = [self._receive(upstream) for upstream in self._upstreams] + ([self._send(requests)] if requests else [])
        tasks = [asyncio.create_task(self._end_stream_on_error(pump)) for pump in pumps]
        try:
            response, *others = map(self._decode, self._upstreams, first_responses)
            # A bot's first message must list all its seats. The turns stay apart, or it could grow too large.
            for other in others:
                response.seatings.extend(other.seatings)
                other.ClearField("seatings")
            while not response.HasField("end"):
                self._stream.note_sent()
                yield response
                response = others.pop() if others else await self._next()
            if response.end.reason == stream_pb2.STREAM_END_REASON_RECONNECT:
                await asyncio.gather(*(upstream.announce_cut() for upstream in self._upstreams))
            yield response
        finally:
            for task in tasks:
                task.cancel()

    async def _next(self) -> Any:
        stream = self._stream
        while self._arrived.empty() and stream.end is None and not stream.heartbeat_due:
            await stream.wait()
        if stream.has_failed:
            await stream.wait()
        return self._response_class(end=stream.end) if self._arrived.empty() else self._arrived.get_nowait()

    async def _end_stream_on_error(self, pump: Coroutine[Any, Any, None]) -> None:
        try:
            await pump
        except Exception as error:
            refusal = as_refusal(error, "relay")
            if refusal.reason == "UNAVAILABLE":
                self._stream.finish(stream_pb2.STREAM_END_REASON_RECONNECT)
            else:
                self._stream.fail(refusal)

    async def _receive(self, upstream: Upstream) -> None:
        while True:
            response = self._decode(upstream, await upstream.read())
            await self._arrived.put(response)
            self._stream.notice()
            if response.HasField("end"):
                return

    def _decode(self, upstream: Upstream, data: bytes) -> Any:
        response = self._response_class.FromString(data)
        if len(self._upstreams) > 1:
            for seating in response.seatings:
                self._upstream_of[seating.match_id] = upstream
            for update in response.updates:
                if update.events and update.events[-1].HasField("match_ended"):
                    self._upstream_of.pop(update.match_id, None)
        return response

    async def _send(self, requests: AsyncIterator[bot_service_pb2.PlayRequest]) -> None:
        async for request in requests:
            for upstream, part in self._split(bot_service_pb2.PlayRequest.FromString(request)).items():
                await upstream.write(peer_pb2.ForwardStreamRequest(request=part.SerializeToString()))

    def _split(self, request: bot_service_pb2.PlayRequest) -> dict[Upstream, bot_service_pb2.PlayRequest]:
        """What belongs to no known match goes to the first upstream, to be refused there."""
        first = self._upstreams[0]
        parts: dict[Upstream, bot_service_pb2.PlayRequest] = defaultdict(bot_service_pb2.PlayRequest)
        if len(self._upstreams) > 1:
            for ready in request.ready:
                parts[self._upstream_of.get(ready.match_id, first)].ready.append(ready)
            for answer in request.answers:
                parts[self._upstream_of.get(answer.match_id, first)].answers.append(answer)
        return parts or {first: request}
