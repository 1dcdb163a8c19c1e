"""One run of a Botzone bot: a single turn in the traditional mode, and up to a whole deal if it keeps running."""

from __future__ import annotations

import asyncio
import json
import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Final, NamedTuple

from guandan.bridges.child import Child, quote_output
from guandan.client.seat_player import BotFault

_MARKER: Final = b">>>BOTZONE_REQUEST_KEEP_RUNNING<<<"
_MOST_OUTPUT: Final = 2**20
_POLL_SECONDS: Final = 0.1


class Output(NamedTuple):
    text: bytes
    keeps_running: bool


class BotProcess:
    def __init__(self, command: Sequence[str]) -> None:
        self._child = Child(command, Path(), piped=True)
        self._output = asyncio.StreamReader()
        self._reading: asyncio.ReadTransport | None = None
        self._writing: asyncio.WriteTransport | None = None
        self.is_input_closed = False

    async def exchange(self, message: object, close_input_after: float = math.inf) -> Output:
        """Send a line, and read up to the marker or the exit. The input is closed after so long a silence."""
        writing = self._writing or await self._connect()
        writing.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")
        closing_time, text = monotonic() + close_input_after, b""
        while _MARKER not in text:
            if not text and monotonic() >= closing_time:
                self.is_input_closed = True
                writing.close()
            chunk = await self._read()
            if chunk == b"":
                await self._check_exit()
                return Output(text, keeps_running=False)
            text = (text + (chunk or b"")).lstrip()
            if len(text) > _MOST_OUTPUT:
                raise BotFault(f"the bot printed more than {_MOST_OUTPUT // 2**20} MB in one turn")
            if text and not text.startswith(b"{"):
                raise BotFault(f"the bot printed {quote_output(text)}, not a JSON object")
        return Output(text.replace(_MARKER, b"", 1), keeps_running=True)

    def kill(self) -> None:
        self._child.kill()
        if self._reading is not None:
            self._reading.close()
        if self._writing is not None and (not self._writing.is_closing() or self._writing.get_write_buffer_size()):
            self._writing.abort()

    async def _connect(self) -> asyncio.WriteTransport:
        loop, process = asyncio.get_running_loop(), self._child.process
        protocol = asyncio.StreamReaderProtocol(self._output)
        self._reading, _ = await loop.connect_read_pipe(lambda: protocol, process.stdout)
        self._writing, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
        return self._writing

    async def _read(self) -> bytes | None:
        """Empty at the end, and None after a silence. What the bot started may hold the pipe open past its exit."""
        had_ended = bool(self._child.ending)
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_SECONDS):
                return await self._output.read(_MOST_OUTPUT)
        return b"" if had_ended else None

    async def _check_exit(self) -> None:
        ending = await self._child.wait(None)
        if self._child.process.returncode:
            raise BotFault(f"the bot {ending}")
