"""The WebSocket to one client. It is built on a socket that is already accepted, since the port is only borrowed."""

from __future__ import annotations

import asyncio
import json
import socket
from contextlib import suppress
from typing import Final

from websockets.frames import CloseCode, Frame, Opcode
from websockets.http11 import Request
from websockets.protocol import State
from websockets.server import ServerProtocol

from guandan.bridges.child import quote_output
from guandan.bridges.njupt.messages import Message
from guandan.client.seat_player import BotFault

_LONGEST_REPLY: Final = 2**16
_HANDSHAKE_SECONDS: Final = 10.0
# A client that ignores pings is waited for only once, and briefly.
_FIRST_PONG_SECONDS: Final = 1.0
_PONG_SECONDS: Final = 10.0


class Link(asyncio.Protocol):
    _transport: asyncio.Transport

    def __init__(self) -> None:
        self.failure = ""
        """What the client did that ended the link."""
        self._protocol = ServerProtocol(max_size=_LONGEST_REPLY)
        self._changed = asyncio.Event()
        self._is_asked = False
        self._reply = b""
        self._owes_pong = False
        self._pong_seconds = _FIRST_PONG_SECONDS

    @staticmethod
    async def over(accepted: socket.socket) -> Link:
        _, link = await asyncio.get_running_loop().connect_accepted_socket(Link, accepted)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_HANDSHAKE_SECONDS):
                    while link._protocol.state is State.CONNECTING and not link.failure:
                        await link._change()
            if link._protocol.state is not State.OPEN:
                raise BotFault("the client connected, but did not open a WebSocket")
            # ws4py loses a message that it reads together with the handshake.
            await link.settle()
        except BaseException:
            link._transport.abort()
            raise
        return link

    def send(self, message: Message) -> None:
        if not self.failure:
            self._protocol.send_text(json.dumps(message).encode())
            self._flush()

    async def ask(self, request: Message) -> bytes:
        self._is_asked, self._reply = True, b""
        self.send(request)
        while self._is_asked:
            if self.failure:
                raise BotFault(self.failure)
            await self._change()
        return self._reply

    async def settle(self) -> None:
        """Let the client read all that it was sent, so that `failure` shows whether it survived."""
        if self.failure or self._owes_pong:
            return
        self._owes_pong = True
        self._protocol.send_ping(b"")
        self._flush()
        with suppress(TimeoutError):
            async with asyncio.timeout(self._pong_seconds):
                while self._owes_pong and not self.failure:
                    await self._change()

    def close(self) -> None:
        if not self.failure:
            self.failure = "the connection was closed"
            self._protocol.send_close(CloseCode.NORMAL_CLOSURE)
            self._flush()
        self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def connection_lost(self, error: Exception | None) -> None:
        self._fail("the client closed its connection")

    def data_received(self, data: bytes) -> None:
        self._protocol.receive_data(data)
        for event in self._protocol.events_received():
            if isinstance(event, Frame):
                self._take(event)
            elif isinstance(event, Request) and self._protocol.state is State.CONNECTING:
                self._protocol.send_response(self._protocol.accept(event))
        self._flush()
        if error := self._protocol.parser_exc or self._protocol.handshake_exc:
            self._fail(f"the client broke the WebSocket protocol: {error}")
        elif self._protocol.close_rcvd:
            self._fail("the client closed its connection")
        self._changed.set()

    def _take(self, frame: Frame) -> None:
        if frame.opcode is Opcode.PONG:
            self._owes_pong, self._pong_seconds = False, _PONG_SECONDS
        elif frame.opcode in (Opcode.TEXT, Opcode.BINARY, Opcode.CONT):
            if self._is_asked:
                self._reply += frame.data
                self._is_asked = not frame.fin
            else:
                self._fail(f"the client sent {quote_output(bytes(frame.data))} without being asked")

    def _flush(self) -> None:
        for data in self._protocol.data_to_send():
            if not self._transport.is_closing():
                self._transport.write(data)

    def _fail(self, cause: str) -> None:
        self.failure = self.failure or cause
        self._transport.abort()
        self._changed.set()

    async def _change(self) -> None:
        self._changed.clear()
        await self._changed.wait()
