"""The connection between two replicas. It carries many calls both ways, in one write for each turn of the loop.

It is plain TCP because a message on a gRPC stream costs as much CPU as a move. link.proto has the format.
"""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from itertools import count
from typing import Final, NamedTuple, Protocol

from guandan.internal.v1 import link_pb2 as pb

# A channel sends nothing more while this much is unread, so a slow caller costs little memory and delays no other.
_MOST_UNREAD_BYTES: Final = 32 * 1024
# Added to each message's size, so that empty ones fill a channel too.
_MESSAGE_OVERHEAD_BYTES: Final = 64
_HEARTBEAT_SECONDS: Final = 0.5
# Silence is counted in this end's heartbeats, so that a pause of its own is not blamed on the other.
_MOST_UNANSWERED_HEARTBEATS: Final = 8
_LENGTH_BYTES: Final = 4


class FarEnd(Protocol):
    """What one end of a channel can tell the other."""

    def note_message(self, message: bytes) -> None: ...

    def note_read(self, size: int) -> None: ...

    def note_end(self, end: pb.End) -> None: ...


class Channel:
    """One end of one call."""

    def __init__(self, far_end: FarEnd | None = None) -> None:
        """Without a far end, the channel makes another in this process."""
        self.far_end: FarEnd | None = far_end or Channel(self)
        """None once the channel has ended, so that no reference cycle outlives the call."""
        self.end: pb.End | None = None
        """Set once either end has closed the channel. Messages that came before that can still be taken."""
        self.on_news: Callable[[], None] = lambda: None
        """Called when a message or the end has come."""
        self.messages: deque[bytes] = deque()
        self._news, self._room = asyncio.Event(), asyncio.Event()
        self._unread_there = self._read_here = 0

    async def send(self, message: bytes) -> None:
        while self._unread_there >= _MOST_UNREAD_BYTES and self.end is None:
            self._room.clear()
            await self._room.wait()
        if self.far_end:
            self._unread_there += len(message) + _MESSAGE_OVERHEAD_BYTES
            self.far_end.note_message(message)

    async def wait(self) -> None:
        """Until there is a message to take, or the channel has ended."""
        while not self.messages and self.end is None:
            self._news.clear()
            await self._news.wait()

    def take(self) -> bytes:
        message = self.messages.popleft()
        self._read_here += len(message) + _MESSAGE_OVERHEAD_BYTES
        if self._read_here >= _MOST_UNREAD_BYTES // 2 and self.far_end:
            self.far_end.note_read(self._read_here)
            self._read_here = 0
        return message

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while self.messages or self.end is None:
            if self.messages:
                yield self.take()
            else:
                await self.wait()

    def close(self, end: pb.End | None = None) -> None:
        if self.far_end:
            self.far_end.note_end(end := end or pb.End())
            self._finish(end)

    def note_message(self, message: bytes) -> None:
        self.messages.append(message)
        self._news.set()
        self.on_news()

    def note_read(self, size: int) -> None:
        self._unread_there -= size
        self._room.set()

    def note_end(self, end: pb.End) -> None:
        on_news = self.on_news
        self._finish(end)
        on_news()

    def _finish(self, end: pb.End) -> None:
        self.end, self.far_end, self.on_news = end, None, lambda: None
        self._news.set()
        self._room.set()


Serve = Callable[[pb.Call, Channel], None]
"""Starts to answer a call."""


class Link:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, *, is_initiator: bool) -> None:
        """`is_initiator` is true at the end that made the connection."""
        self.channels: dict[int, Channel] = {}
        self._reader, self._writer = reader, writer
        self._numbers = count(1 if is_initiator else 2, 2)
        self._batch: pb.Batch | None = None
        self._unanswered_heartbeats = 0

    def open(self, call: pb.Call) -> Channel:
        number = next(self._numbers)
        self.next_batch().frames.add(channel=number, call=call)
        return self._add_channel(number)

    def next_batch(self) -> pb.Batch:
        """It is sent once the tasks that are ready to run have added theirs."""
        if self._batch is None:
            self._batch = pb.Batch()
            asyncio.get_running_loop().call_soon(self._send_batch)
        return self._batch

    async def run(self, serve: Serve) -> None:
        """Returns when the connection is closed or falls silent."""
        heartbeats = asyncio.create_task(self._send_heartbeats())
        try:
            with suppress(OSError, EOFError):
                while True:
                    self._receive(pb.Batch.FromString(await read_message(self._reader)), serve)
        finally:
            heartbeats.cancel()

    def close(self) -> None:
        """Cuts off all its calls."""
        self._send_batch()
        self._writer.transport.abort()
        while self.channels:
            self.channels.popitem()[1].note_end(pb.End(is_cut_off=True))

    def _receive(self, batch: pb.Batch, serve: Serve) -> None:
        self._unanswered_heartbeats = 0
        for frame in batch.frames:
            step, channel = frame.WhichOneof("step"), self.channels.get(frame.channel)
            if step == "call":
                serve(frame.call, self._add_channel(frame.channel))
            elif channel is None:
                # This end closed it while the frame was on its way.
                continue
            elif step == "message":
                channel.note_message(frame.message)
            elif step == "read_bytes":
                channel.note_read(frame.read_bytes)
            elif step == "end":
                self.channels.pop(frame.channel).note_end(frame.end)

    def _add_channel(self, number: int) -> Channel:
        channel = self.channels[number] = Channel(_EndAcrossLink(self, number))
        return channel

    def _send_batch(self) -> None:
        batch, self._batch = self._batch, None
        if batch is not None and not self._writer.is_closing():
            write_message(self._writer, batch.SerializeToString())

    async def _send_heartbeats(self) -> None:
        while self._unanswered_heartbeats < _MOST_UNANSWERED_HEARTBEATS:
            self._unanswered_heartbeats += 1
            self.next_batch()
            await asyncio.sleep(_HEARTBEAT_SECONDS)
        self._writer.transport.abort()


class _EndAcrossLink(NamedTuple):
    link: Link
    number: int

    def note_message(self, message: bytes) -> None:
        self.link.next_batch().frames.add(channel=self.number, message=message)

    def note_read(self, size: int) -> None:
        self.link.next_batch().frames.add(channel=self.number, read_bytes=size)

    def note_end(self, end: pb.End) -> None:
        del self.link.channels[self.number]
        self.link.next_batch().frames.add(channel=self.number, end=end)


def write_message(writer: asyncio.StreamWriter, message: bytes) -> None:
    writer.write(len(message).to_bytes(_LENGTH_BYTES) + message)


async def read_message(reader: asyncio.StreamReader, most_bytes: float = float("inf")) -> bytes:
    size = int.from_bytes(await reader.readexactly(_LENGTH_BYTES))
    if size > most_bytes:
        raise ConnectionError("this is no replica")
    return await reader.readexactly(size)
