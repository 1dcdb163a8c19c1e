"""A Python bot in one seat, as its referee sees it.

The bot has a process of its own, started as the launcher starts one. So it shares no module, global or working folder
with its partner or its opponents, and whatever it does, its referee plays on.
"""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from secrets import compare_digest, token_hex
from time import monotonic
from typing import Final, TypeAlias

from guandan.in_process import bot_host
from guandan.in_process.referee import Player
from guandan.runner.launcher import BotSpec, LaunchedBot
from guandan.runner.launcher.launching import LOG_BYTES, inherited_environment
from guandan.runner.launcher.specs import python_module
from guandan.server.table import moves
from guandan.server.table.encoding import encode_turn, encode_update
from guandan.server.table.state import TableState
from guandan.server.table.visibility import Viewer
from guandan.supervisor.copying import copy_folder
from guandan.supervisor.process import SupervisedProcess
from guandan.v1 import bot_service_pb2 as pb

# Blocking is the quickest way to wait for a quick bot. A slower one is waited for in a thread, because the event loop
# must notice a cancellation, and on Windows it also copies the bot's output.
_BLOCKING_SECONDS: Final = 0.003
_POLL_SECONDS: Final = 0.1
_SECONDS_TO_FINISH: Final = 5
_SECONDS_TO_EXIT: Final = 2
_SECONDS_TO_SEND_KEY: Final = 10

_Start: TypeAlias = Callable[[LaunchedBot, dict[str, str]], Awaitable[SupervisedProcess]]


class PythonPlayer(Player):
    """Each message is a `PlayResponse` and gets one `PlayRequest` in reply. The next is sent only after that."""

    def __init__(self, spec: BotSpec, folder: Path, leave_out: Path, memory_mb: int) -> None:
        """`folder` is its working folder. `leave_out` is not copied there, should it be among the bot's files."""
        super().__init__()
        self._spec, self._folder, self._leave_out, self._memory_mb = spec, folder, leave_out, memory_mb
        self._has_files = spec.folder is None
        self._is_absent = False
        self._process: _Process | None = None

    async def start(self, deadline: float, tries: int) -> bool:
        """One that has failed to start is not tried again, or every table would wait for it."""
        if self._is_absent:
            return False
        for _ in range(tries):
            process = self._running_process()
            try:
                if await process.wait_for_connection(deadline):
                    return True
            except EOFError:
                await self._note_crash(process)
            else:
                await process.bot.note_hang("was not ready in time: it was still being imported")
                await self.stop()
                break
        self._is_absent = True
        return False

    async def sit_down(self, state: TableState, seat: int, deadline: float) -> bool:
        return await self._ask(state, seat, lambda events: encode_update(state.id, seat, events), deadline) is not None

    async def answer(self, state: TableState, seat: int, deadline: float) -> moves.Reply:
        number = state.seats[seat].turn

        def turn(events: list[bytes]) -> bytes:
            left_ms = max(0, round((deadline - monotonic()) * 1000))
            return encode_turn(state.id, number, state.view(seat), events, [], left_ms)

        reply = await self._ask(state, seat, turn, deadline)
        if reply is None:
            return None
        answer = reply.answers[-1]
        return answer.fault if answer.HasField("fault") else answer.action

    async def leave(self, state: TableState, seat: int) -> None:
        process = self._process
        if process is None:
            return
        is_stuck = not process.is_idle and bool(state.summary.match.outcome.forfeited_seats)
        if not is_stuck and process.match_id == state.id:
            deadline = monotonic() + _SECONDS_TO_FINISH
            await self._ask(state, seat, lambda events: encode_update(state.id, seat, events), deadline)
        if not process.is_idle:
            await self.stop()

    async def stop(self) -> None:
        if process := self._process:
            await process.end(_SECONDS_TO_EXIT if process.is_idle else 0)
            self._process = None

    async def _ask(
        self, state: TableState, seat: int, encode: Callable[[list[bytes]], bytes], deadline: float
    ) -> pb.PlayRequest | None:
        """Send what `encode` makes of the events that the bot has not had. None if it was late, or died."""
        process = self._running_process()
        try:
            # A late reply to the message before is read here, and its move is dropped.
            if await process.wait_for_connection(deadline) and (process.is_idle or await self._read(process, deadline)):
                seating = process.seating(state, seat)
                process.send(seating + encode(process.new_events(state, seat)))
                if reply := await self._read(process, deadline):
                    return reply
        except (EOFError, OSError):
            await self._note_crash(process)
            return None
        await process.bot.note_hang(_lateness(state, seat))
        return None

    async def _read(self, process: "_Process", deadline: float) -> pb.PlayRequest | None:
        reply = await process.receive(deadline)
        if reply is not None:
            self.faults += [answer.fault for answer in reply.answers if answer.turn == bot_host.NO_TURN]
        return reply

    def _running_process(self) -> "_Process":
        if self._process is None:
            self._process = _Process(LaunchedBot(self._spec, self._folder), self._start_process)
        return self._process

    async def _start_process(self, bot: LaunchedBot, variables: dict[str, str]) -> SupervisedProcess:
        if not self._has_files:
            source, leave_out = str(self._spec.folder), str(self._leave_out)
            await asyncio.to_thread(copy_folder, source, str(bot.folder), leave_out=leave_out)
            self._has_files = True
        return await SupervisedProcess.start(
            python_module(bot_host.__name__, self._spec.python_target or ""),
            bot.folder,
            inherited_environment() | variables | {"GUANDAN_LAUNCHED": "1"},
            log=bot.log,
            log_bytes=LOG_BYTES,
            memory_mb=self._memory_mb,
        )

    async def _note_crash(self, process: "_Process") -> None:
        crash = await process.end(_SECONDS_TO_EXIT)
        if not crash:
            process.bot.note(crash := "exited while it still had seats to play")
        self._process = None
        self.crashes.append(crash)
        self.faults.append(f"the bot {crash}")


def _lateness(state: TableState, seat: int) -> str:
    if state.is_over:
        return f"was still running {_SECONDS_TO_FINISH} s after the end of the match"
    return f"did not answer turn {state.seats[seat].turn} in time" if state.has_started else "was not ready in time"


class _Process:
    """One process of a bot, and what it has been told. Its methods raise `EOFError` or `OSError` once it has died."""

    def __init__(self, bot: LaunchedBot, start: _Start) -> None:
        self.bot = bot
        self.is_idle = False
        """It has connected, and has replied to every message."""
        self.match_id = ""
        self._sequence = 0
        self._connection: Connection[bytes, bytes] | None = None
        # Standard output goes to the log, and Windows can pass on no other descriptor, so the bot connects by TCP.
        listener, key = socket.create_server(("127.0.0.1", 0)), token_hex(16)
        variables = {bot_host.ADDRESS_VARIABLE: f"{listener.getsockname()[1]} {key}"}
        self._connecting = asyncio.create_task(_accept(listener, key.encode()))
        self._connecting.add_done_callback(lambda _: listener.close())
        self._running = asyncio.create_task(bot.run_once(lambda: start(bot, variables)))

    async def wait_for_connection(self, deadline: float) -> bool:
        """The bot connects once its file is imported."""
        if self._connection is None:
            either = [self._connecting, self._running]
            await asyncio.wait(either, timeout=deadline - monotonic(), return_when=asyncio.FIRST_COMPLETED)
            if self._connecting.done():
                self._connection, self.is_idle = self._connecting.result(), True
            elif self._running.done():
                raise EOFError
        return self._connection is not None

    def seating(self, state: TableState, seat: int) -> bytes:
        """Empty if it sits at this table already. A new process is told the current deal from its start."""
        if self.match_id == state.id:
            return b""
        self.match_id, self._sequence = state.id, state.sequence_before_deal
        seating = pb.Seating(match_id=state.id, seat=seat, settings=state.settings)
        return pb.PlayResponse(seatings=[seating]).SerializeToString()

    def new_events(self, state: TableState, seat: int) -> list[bytes]:
        after, self._sequence = self._sequence, state.log.length
        return state.log.encoded(Viewer(seat), after, state.log.length)

    def send(self, message: bytes) -> None:
        assert self._connection is not None
        self.is_idle = False
        self._connection.send_bytes(message)

    async def receive(self, deadline: float) -> pb.PlayRequest | None:
        assert self._connection is not None
        has_replied = self._connection.poll(_BLOCKING_SECONDS)
        while not has_replied and (seconds_left := deadline - monotonic()) > 0:
            has_replied = await asyncio.to_thread(self._connection.poll, min(seconds_left, _POLL_SECONDS))
        if not has_replied:
            return None
        reply = pb.PlayRequest.FromString(self._connection.recv_bytes())
        self.is_idle = True
        return reply

    async def end(self, seconds: float) -> str:
        """Give it that long to exit by itself. Says what went wrong, or "" for exit code 0."""
        self._connecting.cancel()
        if self._connection is not None:
            self._connection.close()
        await asyncio.wait([self._running], timeout=seconds)
        self._running.cancel()
        await asyncio.wait([self._running])
        return "closed its connection to the referee" if self._running.cancelled() else self._running.result()


async def _accept(listener: socket.socket, key: bytes) -> "Connection[bytes, bytes]":
    """The first connection that sends the key. Any program on this machine can reach the port."""
    loop = asyncio.get_running_loop()
    listener.setblocking(False)
    while True:
        caller, _ = await loop.sock_accept(listener)
        with caller, suppress(OSError):
            if compare_digest(await asyncio.wait_for(loop.sock_recv(caller, len(key)), _SECONDS_TO_SEND_KEY), key):
                return bot_host.connection_over(caller)
