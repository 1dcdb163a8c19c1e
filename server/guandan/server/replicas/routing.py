"""Sends each call to the replica that owns what it is about."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import ExitStack, aclosing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Final

from guandan.internal.v1 import peer_pb2
from guandan.server.access.callers import Caller, Role
from guandan.server.access.endpoints import Endpoint
from guandan.server.access.tokens import Tokens
from guandan.server.errors import Refused, unavailable
from guandan.server.ops.metrics import Metrics
from guandan.server.replicas.membership import Membership
from guandan.server.replicas.ownership import Ownership
from guandan.server.replicas.peers import Peers, Upstream, envelope
from guandan.server.replicas.relay import Relay
from guandan.server.services.bot_service import first_request
from guandan.server.services.streams import Stream, Streams
from guandan.server.store.leases import Peer
from guandan.server.store.matches import scope_of
from guandan.v1 import bot_service_pb2, stream_pb2

_CREATING: Final = ("CreateMatch", "CreateTournament")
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
        owner = await self._reach_owner(scope, creating=endpoint.method.name in _CREATING)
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
            responses = endpoint.handler(_after([first], requests), caller)
        else:
            # Answers that come with the hello wait until it is known where each belongs.
            hello = bot_service_pb2.PlayRequest(hello=first.hello)
            call = self._envelope(endpoint, caller, hello, caller.grant.scope)
            responses = self._relay(
                endpoint, caller, owner, call, _after([first] if first.ready or first.answers else [], requests)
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
        """With no one owner the stream goes to every replica, since an account may have seats on any."""
        with ExitStack() as stack:
            stream = stack.enter_context(self.streams.open(caller, "forwarded", call.scope))
            stack.enter_context(self._following_peers(stream, owner is None))
            stack.enter_context(self._learning_of_revocation())
            wanted = [owner] if owner else list(self.membership.peers)
            opening = asyncio.gather(*(self._open(peer, call, stack) for peer in wanted))
            opened = [each for each in await stream.waiting_for(opening) if each]
            if not opened:
                raise unavailable()
            if len(opened) < len(wanted):
                # By then the missing replica is back or expelled.
                asyncio.get_running_loop().call_later(self.lease_seconds, _reconnect, stream)
            relay = Relay(stream, [upstream for upstream, _ in opened], endpoint.response_class)
            async with aclosing(relay.run([greeting for _, greeting in opened], requests)) as responses:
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
    def _following_peers(self, stream: Stream, needs_all: bool) -> Iterator[None]:
        listener = partial(_reconnect, stream)
        if needs_all:
            self.membership.listeners.add(listener)
        try:
            yield
        finally:
            self.membership.listeners.discard(listener)

    @contextmanager
    def _learning_of_revocation(self) -> Iterator[None]:
        """The owner may hear of one first. A caller that has been told must not find its token working here."""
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
        if name == "ReportFault":
            return caller.grant.scope
        if name == "CreateToken":
            return scope_of(request.token.scope)
        if name == "ListMatches":
            return ""
        return scope_of(getattr(request, "match_id", "") or getattr(request, "tournament_id", ""))

    def _envelope(self, endpoint: Endpoint, caller: Caller, request: Any, scope: str) -> peer_pb2.ForwardCallRequest:
        self.metrics.forwarded_calls.inc()
        call = envelope(endpoint.method.full_name, caller, request.SerializeToString(), scope)
        call.forwarder = self.ownership.me.id
        return call


def _reconnect(stream: Stream) -> None:
    stream.finish(stream_pb2.STREAM_END_REASON_RECONNECT)


async def _after(
    taken: list[bot_service_pb2.PlayRequest], rest: AsyncIterator[bot_service_pb2.PlayRequest]
) -> AsyncIterator[bot_service_pb2.PlayRequest]:
    for request in taken:
        yield request
    async for request in rest:
        yield request
