"""The process of a bridged bot, and the time that it has."""

from __future__ import annotations

import asyncio
import os
import signal
import subprocess
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Final

from guandan.client.seat_player import BotFault
from guandan.client.turn import Turn

# It leads the bot's process group and reads a pipe that only the bridge holds, so even `kill -9` ends the group.
_WATCHDOG: Final = ("/bin/sh", "-c", "trap '' HUP INT TERM; read line; kill -s KILL 0")
# The server's clock must run out first, so that lateness is counted as a timeout and not as a crash.
_OVERTIME_SECONDS: Final = 0.25
_QUOTED_LENGTH: Final = 60


class Child:
    """A process and all that it starts. With `piped` the bridge has its input and output; errors always pass."""

    def __init__(self, command: Sequence[str], folder: Path, *, piped: bool = False) -> None:
        self._watchdog = subprocess.Popen(_WATCHDOG, stdin=subprocess.PIPE, process_group=0)
        try:
            folder.mkdir(exist_ok=True)
            self.process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
                stdout=subprocess.PIPE if piped else None,
                cwd=folder,
                env={name: value for name, value in os.environ.items() if name != "GUANDAN_TOKEN"},
                process_group=self._watchdog.pid,
            )
        except OSError as error:
            self._end_group()
            raise BotFault(f"the bot could not be started: {error.strerror}") from None

    @property
    def ending(self) -> str:
        """How it ended, or nothing while it runs."""
        code = self.process.poll()
        if code is None:
            return ""
        return f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"

    async def wait(self, seconds: float | None) -> str:
        """`ending`, once it has had so long to end."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not self.ending:
                    await asyncio.sleep(0.002)
        return self.ending

    def pause(self) -> None:
        os.killpg(self._watchdog.pid, signal.SIGSTOP)
        self._watchdog.send_signal(signal.SIGCONT)

    def resume(self) -> None:
        os.killpg(self._watchdog.pid, signal.SIGCONT)

    def kill(self) -> None:
        self._end_group()
        # It may have left the group.
        self.process.kill()
        self.process.wait()

    def _end_group(self) -> None:
        if self._watchdog.returncode is None:
            with suppress(OSError):
                os.killpg(self._watchdog.pid, signal.SIGKILL)
            self._watchdog.communicate()


@asynccontextmanager
async def time_limit(turn: Turn) -> AsyncIterator[None]:
    """Stop waiting for a bot whose turn has timed out, so that a new process can take the next."""
    try:
        async with asyncio.timeout(None if turn.time_left is None else turn.time_left + _OVERTIME_SECONDS):
            yield
    except TimeoutError:
        raise BotFault("the bot did not answer in time") from None


def quote_output(output: bytes) -> str:
    text = output[: 4 * _QUOTED_LENGTH].decode(errors="replace").strip()
    return repr(text if len(text) <= _QUOTED_LENGTH else text[:_QUOTED_LENGTH] + "…")
