"""The WebSocket to one client. It takes a socket that is already accepted, since the port is given up at once."""

import asyncio
import json
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Final, Self

from websockets.frames import CloseCode, Frame, Opcode
from websockets.http11 import Request
from websockets.protocol import State
from websockets.server import ServerProtocol

from guandan.bridges.bridging import quote_output
from guandan.bridges.njupt.messages import Message, notify
from guandan.client.seat_player import BotFault
from guandan.engine.seats import SEATS, team_of

_LONGEST_REPLY: Final = 2**16
_HANDSHAKE_SECONDS: Final = 10.0
# A client that ignores pings is waited for only once, and briefly.
_FIRST_PONG_SECONDS: Final = 1.0
_PONG_SECONDS: Final = 10.0


class ClientConnection(asyncio.Protocol):
    """As on the original server, a connection keeps its seat through any number of matches."""

    _transport: asyncio.Transport

    def __init__(self, seat: int, planned_matches: int | None) -> None:
        self.seat = seat
        self.failure = ""
        """Why the connection ended, or "" while it is open."""
        self._planned_matches = planned_matches
        self._winners: list[int | None] = []
        self._protocol = ServerProtocol(max_size=_LONGEST_REPLY)
        self._changed = asyncio.Event()
        self._is_asked = False
        self._reply = b""
        self._owes_pong = False
        self._pong_seconds = _FIRST_PONG_SECONDS

    @classmethod
    async def open(cls, accepted: socket.socket, seat: int, planned_matches: int | None = None) -> Self:
        loop = asyncio.get_running_loop()
        _, client = await loop.connect_accepted_socket(lambda: cls(seat, planned_matches), accepted)
        try:
            await client._wait_while(lambda: client._protocol.state is State.CONNECTING, _HANDSHAKE_SECONDS)
            if client._protocol.state is not State.OPEN:
                raise BotFault("the client connected, but did not open a WebSocket")
            # ws4py loses a message that it reads together with the handshake.
            await client.ping()
        except BaseException:
            client._transport.abort()
            raise
        return client

    def send(self, message: Message) -> None:
        if not self.failure:
            self._protocol.send_text(json.dumps(message).encode())
            self._flush()

    async def ask(self, request: Message) -> int:
        """Send an `act` request, and return the index of the action that the client chooses."""
        self._is_asked, self._reply = True, b""
        self.send(request)
        await self._wait_while(lambda: self._is_asked, None)
        if self._is_asked:
            raise BotFault(self.failure)
        try:
            index = json.loads(self._reply)["actIndex"]
        except (ValueError, LookupError, TypeError, RecursionError):
            index = None
        if type(index) is not int or not 0 <= index <= request["indexRange"]:
            wanted = f'{{"actIndex": 0 to {request["indexRange"]}}}'
            raise BotFault(f"the client answered {quote_output(self._reply)}, not {wanted}")
        return index

    def end_match(self, winner: int | None) -> None:
        self._winners.append(winner)
        played = len(self._winners)
        # A bridge does not know how many matches will come, so it always promises one more.
        self.send(notify("gameOver", curTimes=played, settingTimes=self._planned_matches or played + 1))

    async def send_result_and_close(self) -> None:
        victories = [self._winners.count(team_of(seat)) for seat in SEATS]
        self.send(notify("gameResult", victoryNum=victories, draws=[self._winners.count(None)] * len(SEATS)))
        await self.ping()
        self.close()

    async def ping(self) -> None:
        """Wait until the client has read all that it was sent, so that `failure` shows whether it survived."""
        if self.failure or self._owes_pong:
            return
        self._owes_pong = True
        self._protocol.send_ping(b"")
        self._flush()
        await self._wait_while(lambda: self._owes_pong, self._pong_seconds)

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

    async def _wait_while(self, condition: Callable[[], bool], seconds: float | None) -> None:
        """Also returns when the time is up or the connection fails."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while condition() and not self.failure:
                    self._changed.clear()
                    await self._changed.wait()
