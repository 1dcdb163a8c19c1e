"""Asks a Botzone bot's process for responses.

A traditional bot is started for each request and given the whole history. A bot that prints the keep-running marker
after its response is sent only the next request.
"""

import asyncio
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

from guandan.bridges.bridging import quote_output, start_bot
from guandan.client.seat_player import BotFault
from guandan.supervisor.process import SupervisedProcess

_KEEP_RUNNING: Final = b">>>BOTZONE_REQUEST_KEEP_RUNNING<<<"
_MOST_OUTPUT: Final = 2**20
_DEBUG_LENGTH: Final = 1024


@dataclass
class Program:
    """A bot's command, and what is remembered about the bot from deal to deal."""

    command: Sequence[str]
    global_data: Any = ""
    close_input_after: float | None = 2.0
    """The seconds of silence after which a new process has its input closed, or None for never.

    Some traditional bots read to the end of their input, while a bot that keeps running needs it open. Nothing says
    which kind a bot is, so this becomes 0 or None according to what the bot does once its input is closed.
    """


class Conversation:
    """The exchanges with one seat's bot during one deal."""

    def __init__(self, program: Program) -> None:
        self.responses_known: list[Any] = []
        """The responses that the bot believes were made. If the real ones differ, it needs a new process."""
        self._program = program
        self._global_data = program.global_data
        self._process: SupervisedProcess | None = None
        self._data: dict[str, Any] = {}
        """Each `data` that the bot saved, keyed by its responses up to then."""

    async def ask(self, requests: list[Any], responses: list[Any]) -> Any:
        """The bot's response to the last request."""
        try:
            output = b""
            if self._process is not None and responses == self.responses_known:
                output, _ = await _exchange(self._process, requests[-1], None)
            # The output is also empty if the bot asked to keep running and then exited with code 0.
            output = output or await self._ask_new_process(requests, responses)
            reply = _parse(output.replace(_KEEP_RUNNING, b"", 1))
        except BaseException:
            await self._kill()
            raise
        if _KEEP_RUNNING not in output:
            await self._kill()
        self.responses_known = [*responses, reply["response"]]
        self._data[json.dumps(self.responses_known)] = reply.get("data", "")
        self._global_data = reply.get("globaldata", self._global_data)
        if debug := reply.get("debug"):
            print(str(debug)[:_DEBUG_LENGTH], file=sys.stderr)
        return reply["response"]

    async def end(self) -> None:
        self._program.global_data = self._global_data
        await self._kill()

    async def _ask_new_process(self, requests: list[Any], responses: list[Any]) -> bytes:
        await self._kill()
        # Many bots take any other user to mean their author's machine, and then read a test file in place of input.
        self._process = await start_bot(self._program.command, Path(), piped=True, USER="root")
        history = {
            "requests": requests,
            "responses": responses,
            "data": self._data.get(json.dumps(responses), ""),
            "globaldata": self._global_data,
            "time_limit": "",
            "memory_limit": "",
        }
        output, closed_input = await _exchange(self._process, history, self._program.close_input_after)
        if _KEEP_RUNNING in output:
            self._program.close_input_after = None
            if closed_input:
                return await self._ask_new_process(requests, responses)
        elif closed_input:
            self._program.close_input_after = 0
        return output

    async def _kill(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            await process.kill()


async def _exchange(process: SupervisedProcess, message: object, close_input_after: float | None) -> tuple[bytes, bool]:
    """Send a line. Return the output up to the marker or the exit, and whether the input had to be closed."""
    assert process.stdin and process.stdout
    process.stdin.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")
    output, closed_input = b"", False
    while _KEEP_RUNNING not in output and not process.stdout.at_eof():
        try:
            async with asyncio.timeout(None if output or closed_input else close_input_after):
                output = (output + await process.stdout.read(_MOST_OUTPUT)).lstrip()
        except TimeoutError:
            process.stdin.close()
            closed_input = True
        if len(output) > _MOST_OUTPUT:
            raise BotFault(f"the bot printed more than {_MOST_OUTPUT // 2**20} MB in one turn")
        if output and not output.startswith(b"{"):
            raise BotFault(f"the bot printed {quote_output(output)}, not a JSON object")
    if _KEEP_RUNNING not in output and (ending := await process.ended):
        raise BotFault(f"the bot {ending}")
    return output, closed_input


def _parse(text: bytes) -> dict[str, Any]:
    try:
        reply = json.loads(text)
    except (ValueError, RecursionError):
        reply = None
    if not isinstance(reply, dict) or "response" not in reply:
        raise BotFault(f'the bot printed {quote_output(text) if text else "nothing"}, not {{"response": ...}}')
    return reply
