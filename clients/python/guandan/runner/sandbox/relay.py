"""A slot's only way out: a Unix socket that leads to `BotService`, with that slot's token.

HTTP/2 frames are forwarded as they are, which costs far less than a gRPC server and client would. The exception is a
request's headers. Those that the server gets are always written here, so a bot chooses neither service nor token.
"""

import asyncio
import os
import re
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from time import monotonic
from typing import Final, cast

import hpack
from google.protobuf.message import DecodeError

from guandan.client.channel import Tls, split_address
from guandan.runner.sandbox.turns import OpenTurns
from guandan.v1 import bot_service_pb2

_SERVICE: Final = bot_service_pb2.DESCRIPTOR.services_by_name["BotService"]
_PATHS: Final = {f"/{_SERVICE.full_name}/{method.name}".encode() for method in _SERVICE.methods}
# Any other call is sent to a method that does not exist, so that the server answers UNIMPLEMENTED.
_REFUSED_PATH: Final = f"/{_SERVICE.full_name}/NoOtherServiceIsOpenToASandbox".encode()
_PLAY_PATH: Final = f"/{_SERVICE.full_name}/Play".encode()
_TIMEOUT: Final = re.compile(rb"\d{1,8}[HMSmun]")

_PREFACE: Final = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_FRAME_HEADER_BYTES: Final = 9
_MESSAGE_HEADER_BYTES: Final = 5
_DATA, _HEADERS, _PUSH_PROMISE, _CONTINUATION = 0, 1, 5, 9
_END_STREAM, _END_HEADERS, _PADDED, _PRIORITY = 0x1, 0x4, 0x8, 0x20
_RESERVED_STREAM_BIT: Final = 0x80
_LONGEST_FRAME: Final = 2**17
_LONGEST_REQUEST: Final = 2**16
_LONGEST_RESPONSE: Final = 2**26
_LONGEST_HEADERS: Final = 8192
_READ_BYTES: Final = 16384

_MOST_CONNECTIONS: Final = 4
_CONNECT_SECONDS: Final = 10
# What a slot sends is paid for in credits, of which a small frame costs one. They come with time, and with the
# server's messages, so a bot that answers its turns never waits however fast it plays.
_CREDITS_PER_SECOND: Final = 500
_MOST_CREDITS: Final = 2000
_SENT_BYTES_PER_CREDIT: Final = 256
_RECEIVED_BYTES_PER_CREDIT: Final = 32
_MOST_CREDITS_PER_READ: Final = 16
_CALL_CREDITS: Final = 50


class _BadFrame(Exception):
    pass


class SlotRelay:
    """`server` and `tls` are as for a `Client`. `note` is given a line for the bot's log, once for each kind.

    `tokens` maps what the bot was given to the real tokens, of which only a built-in bot has more than one.
    Whatever else a bot sends stands for the first.
    """

    def __init__(
        self, server: str, tls: Tls | None, tokens: Mapping[str, str], turns: OpenTurns, note: Callable[[str], None]
    ) -> None:
        scheme, self._host, self._authority = split_address(server)
        self._tls = _tls_context(tls or Tls()) if scheme == "grpcs" or (tls and not scheme) else None
        self._bearers = {f"Bearer {given}".encode(): f"Bearer {real}".encode() for given, real in tokens.items()}
        self.turns = turns
        self.follows_turns = len(tokens) == 1
        self.has_connected = False
        self._note = note
        self._noted: set[str] = set()
        self._credits, self._credited = float(_MOST_CREDITS), monotonic()

    @asynccontextmanager
    async def listening(self, path: Path) -> AsyncIterator[None]:
        with socket.socket(socket.AF_UNIX) as listener:
            # A socket's own path may be only 107 bytes long.
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                listener.bind(f"/proc/self/fd/{folder}/{path.name}")
            finally:
                os.close(folder)
            path.chmod(0o666)
            listener.listen(_MOST_CONNECTIONS)
            listener.setblocking(False)
            accepting = asyncio.create_task(self._accept(listener))
            try:
                yield
            finally:
                accepting.cancel()
                path.unlink(missing_ok=True)
                self.turns.file.unlink(missing_ok=True)
                await asyncio.wait([accepting])

    def note(self, line: str) -> None:
        if line not in self._noted:
            self._noted.add(line)
            self._note(line)

    def earn(self, received_bytes: int) -> None:
        self._credits += min(received_bytes / _RECEIVED_BYTES_PER_CREDIT, _MOST_CREDITS_PER_READ)
        self._credits += received_bytes / (2 * _SENT_BYTES_PER_CREDIT)

    def spend(self, credits: float) -> float:
        """Returns how long the slot must wait before more is read from it."""
        now = monotonic()
        self._credits = min(self._credits + (now - self._credited) * _CREDITS_PER_SECOND, _MOST_CREDITS) - credits
        self._credited = now
        if self._credits >= 0:
            return 0
        self.note("sent the server more than it was asked for, so it is slowed down")
        return -self._credits / _CREDITS_PER_SECOND

    def headers_for(self, asked: dict[bytes, bytes]) -> bytes:
        path = asked.get(b":path", b"")
        if path not in _PATHS:
            self.note("made a call outside BotService, which the sandbox refuses")
        headers = [
            (b":method", b"POST"),
            (b":scheme", b"https" if self._tls else b"http"),
            (b":path", path if path in _PATHS else _REFUSED_PATH),
            (b":authority", self._authority.encode()),
            (b"te", b"trailers"),
            (b"content-type", b"application/grpc"),
            (
                b"authorization",
                self._bearers.get(asked.get(b"authorization", b"")) or next(iter(self._bearers.values())),
            ),
        ]
        if _TIMEOUT.fullmatch(timeout := asked.get(b"grpc-timeout", b"")):
            headers.append((b"grpc-timeout", timeout))
        # Without a table of earlier headers, the size that the server allows for one does not matter.
        encoder = hpack.Encoder()
        encoder.header_table_size = 0
        return encoder.encode(headers, huffman=False)

    async def _accept(self, listener: socket.socket) -> None:
        room = asyncio.Semaphore(_MOST_CONNECTIONS)
        async with asyncio.TaskGroup() as connections:
            while await room.acquire():
                accepted, _ = await asyncio.get_running_loop().sock_accept(listener)
                self.has_connected = True
                connections.create_task(self._serve(accepted)).add_done_callback(lambda _: room.release())
                await asyncio.sleep(self.spend(_CALL_CREDITS))

    async def _serve(self, accepted: socket.socket) -> None:
        """If the server is down the bot's connection is closed, and the bot tries again as it would without a relay."""
        loop, bot, server = asyncio.get_running_loop(), _BotSide(self), _ServerSide(self)
        bot.other, server.other = server, bot
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                port = int(self._authority.rpartition(":")[2])
                await loop.create_connection(lambda: server, self._host, port, ssl=self._tls)
            await loop.connect_accepted_socket(lambda: bot, accepted)
            await bot.closed.wait()
        except OSError as error:
            self.note(f"could not be connected to the server: {error.strerror or 'it does not answer'}")
        finally:
            for side in (bot, server):
                if side.transport is not None:
                    side.transport.abort()
            if bot.transport is None:
                accepted.close()


class _PlayMessages:
    """Puts together the gRPC messages that one direction of a `Play` stream carries in its DATA frames."""

    def __init__(self, stream: bytes, read: Callable[[bytes], int | None], longest: int) -> None:
        self.stream = stream
        self._read = read
        self._longest = longest
        self._received = b""

    def add(self, frame: bytes) -> int:
        """Returns the number of messages that the frame completed, plus that of the items which `read` found."""
        received, count = self._received + _payload(frame), 0
        while len(received) >= _MESSAGE_HEADER_BYTES:
            end = _MESSAGE_HEADER_BYTES + int.from_bytes(received[1:_MESSAGE_HEADER_BYTES])
            # The first byte marks a compressed message.
            if received[0] or end > self._longest or count > _MOST_CREDITS:
                raise _BadFrame
            if end > len(received):
                break
            count += 1 + (self._read(received[_MESSAGE_HEADER_BYTES:end]) or 0)
            received = received[end:]
        self._received = received
        return count


def _payload(frame: bytes) -> bytes:
    if frame[4] & _PADDED and len(frame) > _FRAME_HEADER_BYTES:
        return frame[_FRAME_HEADER_BYTES + 1 : max(0, len(frame) - frame[_FRAME_HEADER_BYTES])]
    return frame[_FRAME_HEADER_BYTES:]


class _Side(asyncio.BufferedProtocol):
    """One of a relayed connection's two sockets. It is not read while the other cannot take more."""

    other: "_Side"

    def __init__(self, relay: SlotRelay) -> None:
        self.transport: asyncio.Transport | None = None
        self.closed = asyncio.Event()
        self._relay = relay
        self._buffer = memoryview(bytearray(_READ_BYTES))
        self._unsent = b""
        self._holds = 0
        self._received = b""
        self.play: _PlayMessages | None = None
        """For the newest `Play` stream."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.transport.write(self._unsent)
        if self.other.closed.is_set():
            self.transport.close()

    def connection_lost(self, error: Exception | None) -> None:
        self.closed.set()
        if self.other.transport is not None:
            self.other.transport.close()

    def get_buffer(self, size_hint: int) -> memoryview:
        return self._buffer

    def send(self, data: bytes) -> None:
        if self.transport is None:
            self._unsent += data
        elif not self.transport.is_closing():
            self.transport.write(data)

    def pause_writing(self) -> None:
        self.other.hold()

    def resume_writing(self) -> None:
        self.other.release()

    def hold(self) -> None:
        self._holds += 1
        if self.transport is not None and not self.transport.is_closing():
            self.transport.pause_reading()

    def release(self) -> None:
        self._holds -= 1
        if not self._holds and self.transport is not None and not self.transport.is_closing():
            self.transport.resume_reading()


class _ServerSide(_Side):
    def buffer_updated(self, size: int) -> None:
        self.other.send(data := bytes(self._buffer[:size]))
        self._relay.earn(size)
        received, start = self._received + data, 0
        while (end := start + _FRAME_HEADER_BYTES + int.from_bytes(received[start : start + 3])) <= len(received):
            if received[start + 3] == _DATA and self.play and received[start + 5 : start + 9] == self.play.stream:
                try:
                    self.play.add(received[start:end])
                except (_BadFrame, DecodeError):
                    # A bot can cause this by opening one stream twice.
                    cast(asyncio.Transport, self.transport).abort()
                    return
            start = end
        self._received = received[start:]


class _BotSide(_Side):
    def __init__(self, relay: SlotRelay) -> None:
        super().__init__(relay)
        self._has_preface = False
        self._decoder = hpack.Decoder(max_header_list_size=_LONGEST_HEADERS)
        self._opening_frame = b""
        """The frame header of a HEADERS frame whose block is not complete yet."""
        self._block = b""
        self._cost = 0.0
        self._replaced_streams: set[bytes] = set()

    def buffer_updated(self, size: int) -> None:
        self._received += self._buffer[:size]
        self._cost = 1 + size / _SENT_BYTES_PER_CREDIT
        try:
            self.other.send(self._take_frames())
        except (_BadFrame, hpack.HPACKError, DecodeError):
            self._relay.note("sent something that is not plain gRPC, so its connection was closed")
            cast(asyncio.Transport, self.transport).abort()
        if delay := self._relay.spend(self._cost):
            self.hold()
            asyncio.get_running_loop().call_later(delay, self.release)

    def _take_frames(self) -> bytes:
        """Only whole frames are forwarded, so the server and the relay agree on where each begins."""
        received, start = self._received, 0
        frames: list[bytes] = []
        if not self._has_preface:
            if not _PREFACE.startswith(received[: len(_PREFACE)]):
                raise _BadFrame
            if len(received) < len(_PREFACE):
                return b""
            self._has_preface, start, frames = True, len(_PREFACE), [_PREFACE]
        while len(received) - start >= _FRAME_HEADER_BYTES:
            length, kind = int.from_bytes(received[start : start + 3]), received[start + 3]
            if length > _LONGEST_FRAME or kind == _PUSH_PROMISE or (kind == _CONTINUATION) != bool(self._opening_frame):
                raise _BadFrame
            if (end := start + _FRAME_HEADER_BYTES + length) > len(received):
                break
            self._cost += 1
            frame, start = received[start:end], end
            # The server would take either for part of a `Play` stream, which the relay would not have measured.
            if frame[5] & _RESERVED_STREAM_BIT or (kind == _DATA and length and frame[5:9] in self._replaced_streams):
                raise _BadFrame
            if kind == _DATA and self.play and frame[5:9] == self.play.stream:
                self._cost += self.play.add(frame)
            if kind in (_HEADERS, _CONTINUATION):
                frames.append(self._rewrite(frame))
            elif kind < _CONTINUATION:
                frames.append(frame)
        self._received = received[start:]
        return b"".join(frames)

    def _rewrite(self, frame: bytes) -> bytes:
        """The HEADERS frame to forward, or nothing until the block is complete."""
        kind, flags, block = frame[3], frame[4], frame[_FRAME_HEADER_BYTES:]
        if kind == _HEADERS:
            self._opening_frame, self._block = frame[:_FRAME_HEADER_BYTES], b""
            block = _payload(frame)[5 if flags & _PRIORITY else 0 :]
        self._block += block
        if len(self._block) > _LONGEST_HEADERS:
            raise _BadFrame
        if not flags & _END_HEADERS:
            return b""
        opening, self._opening_frame = self._opening_frame, b""
        self._cost += _CALL_CREDITS + len(self._block) / 8
        # One read can hold hundreds of calls, which would keep the event loop from the other slots.
        if self._cost > _MOST_CREDITS:
            raise _BadFrame
        asked = dict(cast(list[tuple[bytes, bytes]], self._decoder.decode(self._block, raw=True)))
        if asked.get(b":path") == _PLAY_PATH and self._relay.follows_turns:
            if self.play:
                self._replaced_streams.add(self.play.stream)
            self.play = _PlayMessages(opening[5:], self._relay.turns.read_request, _LONGEST_REQUEST)
            self.other.play = _PlayMessages(opening[5:], self._relay.turns.read_response, _LONGEST_RESPONSE)
        block = self._relay.headers_for(asked)
        return len(block).to_bytes(3) + bytes([_HEADERS, opening[4] & _END_STREAM | _END_HEADERS]) + opening[5:] + block


def _tls_context(tls: Tls) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=tls.ca)
    # gRPC accepts the certificates of a private authority that lack the extensions which this flag demands.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.set_alpn_protocols(["h2"])
    if tls.client_cert is not None:
        context.load_cert_chain(tls.client_cert, tls.client_key)
    return context
