"""The serving end of the internal channel: runs calls that another replica has admitted."""

from __future__ import annotations

import asyncio
import hmac
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, suppress
from typing import Any

import grpc
from google.protobuf.message import Message

from guandan.internal.v1 import peer_pb2 as pb
from guandan.server.access.callers import Caller, Grant, Role
from guandan.server.access.endpoints import Endpoint, encoded
from guandan.server.errors import as_refusal, unavailable
from guandan.server.lobby.roster import Roster
from guandan.server.replicas.ownership import Ownership
from guandan.server.replicas.peers import KEY_HEADER, Peers
from guandan.server.transport.gate import Gate

_Context = grpc.aio.ServicerContext[Any, Any]


class PeerService:
    def __init__(
        self, endpoints: Sequence[Endpoint], gate: Gate, ownership: Ownership, peers: Peers, roster: Roster, key: bytes
    ) -> None:
        self._endpoints = {endpoint.method.full_name: endpoint for endpoint in endpoints}
        self._gate = gate
        self._ownership = ownership
        self._peers = peers
        self._roster = roster
        self._inquiries: set[asyncio.Task[None]] = set()
        self._key = key

    async def ForwardCall(self, call: pb.ForwardCallRequest, context: _Context) -> pb.ForwardCallResponse:
        await self._authenticate(context)
        try:
            endpoint = await self._admit(call)
            response = await endpoint.handler(endpoint.request_class.FromString(call.request), _caller_of(call))
        except Exception as error:
            return pb.ForwardCallResponse(refusal=as_refusal(error, call.method).to_wire())
        return pb.ForwardCallResponse(response=response.SerializeToString())

    async def ForwardStream(self, steps: AsyncIterator[pb.ForwardStreamRequest], context: _Context) -> None:
        await self._authenticate(context)
        call = (await anext(steps, pb.ForwardStreamRequest())).call
        requests: asyncio.Queue[bytes] = asyncio.Queue(1)
        requests.put_nowait(call.request)
        serving = asyncio.create_task(self._serve(call, requests, context))
        listening = asyncio.create_task(_listen(steps, requests))
        try:
            await asyncio.wait([serving, listening], return_when=asyncio.FIRST_COMPLETED)
        finally:
            ended_here, cut_off = (
                task.done() and not task.cancelled() and task.result() for task in (serving, listening)
            )
            serving.cancel()
            listening.cancel()
            if not ended_here:
                inquiry = asyncio.create_task(self._excuse_unless_caller_left(call, cut_off))
                self._inquiries.add(inquiry)
                inquiry.add_done_callback(self._inquiries.discard)

    async def Ping(self, request: pb.PingRequest, context: _Context) -> pb.PingResponse:
        await self._authenticate(context)
        return pb.PingResponse(replica=self._ownership.me.id if self._gate.is_open else "")

    async def _excuse_unless_caller_left(self, call: pb.ForwardCallRequest, cut_off: bool) -> None:
        """A caller can make its stream end in any way that it likes, so only the forwarder's own word counts."""
        if self._gate.is_open and (cut_off or not await self._peers.is_serving(call.forwarder)):
            self._roster.note_cut_off(_caller_of(call).grant.holder)

    async def _serve(self, call: pb.ForwardCallRequest, requests: asyncio.Queue[bytes], context: _Context) -> bool:
        """Whether the stream came to its own end, rather than being cut."""

        async def answer(**fields: Any) -> None:
            await context.write(pb.ForwardStreamResponse(answer=pb.ForwardCallResponse(**fields)))

        async def each_request() -> AsyncIterator[Message]:
            while True:
                yield endpoint.request_class.FromString(await requests.get())

        with suppress(grpc.aio.BaseError):
            try:
                endpoint = await self._admit(call)
                given = each_request() if endpoint.method.client_streaming else await anext(each_request())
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

    async def _admit(self, call: pb.ForwardCallRequest) -> Endpoint:
        """A call goes one hop at most. During an upgrade it may also be one that only a newer replica knows."""
        is_here = self._gate.is_open and not (call.scope and await self._ownership.find(call.scope))
        if not is_here or call.method not in self._endpoints:
            raise unavailable()
        return self._endpoints[call.method]


async def _listen(steps: AsyncIterator[pb.ForwardStreamRequest], requests: asyncio.Queue[bytes]) -> bool:
    """Whether the forwarding replica said that it cuts its caller off."""
    with suppress(grpc.aio.BaseError):
        async for step in steps:
            if step.cut_off:
                return True
            await requests.put(step.request)
    return False


def _caller_of(call: pb.ForwardCallRequest) -> Caller:
    token = call.token
    return Caller(call.address, Grant(Role(token.role), token.scope, token.subject), token.id)
