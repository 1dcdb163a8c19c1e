"""Botzone's envelope: what a new process is told, and when the running one can be asked instead."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final

from guandan.bridges.botzone.process import BotProcess, Output
from guandan.bridges.child import quote_output
from guandan.client.seat_player import BotFault

_DEBUG_LENGTH: Final = 1024


@dataclass
class Program:
    """What outlasts a deal."""

    command: Sequence[str]
    global_data: Any = ""
    close_input_after: float = 2.0
    """Some traditional bots read to the end of their input, and a bot that keeps running needs it open.

    Nothing says which kind a bot is, so a silent one has its input closed, and what it then does settles it.
    """


class Conversation:
    """With one seat's bot, for one deal."""

    def __init__(self, program: Program) -> None:
        self.answered = 0
        """The length of the history after the bot's latest answer."""
        self._program = program
        self._global_data = program.global_data
        self._process: BotProcess | None = None
        self._believed: list[Any] = []
        self._data: dict[str, Any] = {}
        """By the responses that the bot had given when it saved the data."""

    async def ask(self, requests: list[Any], responses: list[Any]) -> Any:
        """The response to the last request."""
        if responses != self._believed:
            self._stop()
        try:
            output = await self._ask_again(requests[-1]) or await self._ask_afresh(requests, responses)
            reply = _parse(output.text)
        except BaseException:
            self._stop()
            raise
        if not output.keeps_running:
            self._stop()
        self._believed, self.answered = [*responses, reply["response"]], len(requests)
        self._data[json.dumps(self._believed)] = reply.get("data", "")
        self._global_data = reply.get("globaldata", self._global_data)
        if debug := reply.get("debug"):
            print(str(debug)[:_DEBUG_LENGTH], file=sys.stderr)
        return reply["response"]

    def end(self) -> None:
        self._stop()
        self._program.global_data = self._global_data

    async def _ask_again(self, request: Any) -> Output | None:
        if self._process is None:
            return None
        output = await self._process.exchange(request)
        # It asked to keep running and then left in good order, so it is a traditional bot after all.
        return output if output.text or output.keeps_running else None

    async def _ask_afresh(self, requests: list[Any], responses: list[Any]) -> Output:
        self._stop()
        process = self._process = BotProcess(self._program.command)
        envelope = {
            "requests": requests,
            "responses": responses,
            "data": self._data.get(json.dumps(responses), ""),
            "globaldata": self._global_data,
            "time_limit": "",
            "memory_limit": "",
        }
        output = await process.exchange(envelope, self._program.close_input_after)
        if output.keeps_running:
            self._program.close_input_after = math.inf
            if process.is_input_closed:
                return await self._ask_afresh(requests, responses)
        elif process.is_input_closed:
            self._program.close_input_after = 0
        return output

    def _stop(self) -> None:
        if self._process is not None:
            self._process.kill()
        self._process = None


def _parse(text: bytes) -> dict[str, Any]:
    try:
        reply = json.loads(text)
    except (ValueError, RecursionError):
        reply = None
    if not isinstance(reply, dict) or "response" not in reply:
        raise BotFault(f'the bot printed {quote_output(text) if text else "nothing"}, not {{"response": ...}}')
    return reply
