"""Carries one caller's stream to the replicas that serve it, and their answers back."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Coroutine, Sequence
from typing import Any

from guandan.internal.v1 import peer_pb2
from guandan.server.errors import as_refusal
from guandan.server.replicas.peers import Upstream
from guandan.server.services.streams import Stream
from guandan.v1 import bot_service_pb2, stream_pb2


class Relay:
    """Only an account's bot stream has several upstreams. At most one message of each waits here."""

    def __init__(self, stream: Stream, upstreams: Sequence[Upstream], response_class: type[Any]) -> None:
        self._stream = stream
        self._upstreams = upstreams
        self._response_class = response_class
        self._arrived: asyncio.Queue[Any] = asyncio.Queue(1)
        self._upstream_of: dict[str, Upstream] = {}

    async def run(
        self, greetings: Sequence[bytes], requests: AsyncIterator[bot_service_pb2.PlayRequest] | None
    ) -> AsyncGenerator[Any, None]:
        """`greetings` are the upstreams' first responses."""
        pumps = [self._receive(upstream) for upstream in self._upstreams] + ([self._send(requests)] if requests else [])
        tasks = [asyncio.create_task(self._guarded(pump)) for pump in pumps]
        try:
            response, *others = map(self._decode, self._upstreams, greetings)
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

    async def _guarded(self, pump: Coroutine[Any, Any, None]) -> None:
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
            for upstream, part in self._split(request).items():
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
