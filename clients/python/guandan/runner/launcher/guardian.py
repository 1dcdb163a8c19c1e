"""The parent of one launched bot. It keeps the log, watches the memory, and leaves no process behind.

    python guardian.py LOG LOG_BYTES MEMORY_MB COMMAND...

The runner holds the other end of standard input, so its end of file means "stop", even after a `kill -9`.
Standard output carries two lines: the bot's process id, then how it ended (empty for exit code 0).
This file is run by its path and imports little, because every bot pays for its start.
"""

from __future__ import annotations

import ctypes
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Final

import psutil

_PR_SET_CHILD_SUBREAPER: Final = 36
_TICK_SECONDS: Final = 0.2
_GRACE_SECONDS: Final = 0.5
_CHUNK_BYTES: Final = 65536


class BoundedLog:
    """Keeps the newest output in two files, `NAME` and the older `NAME.1`, each of half the limit."""

    def __init__(self, path: Path, limit: int) -> None:
        self._path = path
        self._half = max(1, limit // 2)

    def write(self, output: bytes) -> None:
        output = output[-self._half :]
        # A full disk loses the log, not the match.
        with suppress(OSError):
            if self._path.exists() and self._path.stat().st_size + len(output) > self._half:
                self._path.replace(f"{self._path}.1")
            with self._path.open("ab") as file:
                file.write(output)


def guard(command: list[str], log: BoundedLog, memory_mb: int) -> str:
    """Run the bot until it ends or must be ended, and say what went wrong, if anything."""
    signals = _signal_pipe()
    output, writer = os.pipe()
    try:
        bot = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=writer, stderr=writer, process_group=0)
    except OSError as error:
        _tell("")
        return f"could not be started: {error.strerror}"
    try:
        _tell(str(bot.pid))
        return _watch(bot, output, signals, log, memory_mb)
    finally:
        _end_family(bot)
        while select.select([output], [], [], 0)[0]:
            log.write(os.read(output, _CHUNK_BYTES))


def _watch(bot: subprocess.Popen[bytes], output: int, signals: int, log: BoundedLog, memory_mb: int) -> str:
    next_weighing = 0.0
    while (code := bot.poll()) is None:
        readable = select.select([0, output, signals], [], [], _TICK_SECONDS if memory_mb else None)[0]
        if 0 in readable or (signals in readable and set(os.read(signals, 256)) != {signal.SIGCHLD}):
            return "was stopped"
        if output in readable:
            log.write(os.read(output, _CHUNK_BYTES))
        if memory_mb and time.monotonic() >= next_weighing:
            next_weighing = time.monotonic() + _TICK_SECONDS
            if _resident_bytes() > memory_mb * 2**20:
                return f"used more than {memory_mb} MB of memory"
    if code < 0:
        return f"was killed by signal {-code} ({signal.strsignal(-code)})"
    return f"exited with code {code}" if code else ""


def _signal_pipe() -> int:
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    return reader


def _resident_bytes() -> int:
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def _end_family(bot: subprocess.Popen[bytes]) -> None:
    with suppress(OSError, subprocess.TimeoutExpired):
        os.killpg(bot.pid, signal.SIGTERM)
        bot.wait(_GRACE_SECONDS)
    with suppress(OSError):
        os.killpg(bot.pid, signal.SIGKILL)
    # Those that left the group are still descendants, and each orphan becomes a child of this process.
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for process in psutil.Process().children(recursive=True):
                    with suppress(psutil.Error):
                        process.kill()
                time.sleep(0.005)


def _tell(line: str) -> None:
    with suppress(OSError):
        os.write(1, f"{line}\n".encode())


def main() -> None:
    path, log_bytes, memory_mb, *command = sys.argv[1:]
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    log = BoundedLog(Path(path), int(log_bytes))
    ending = guard(command, log, int(memory_mb))
    if ending:
        log.write(f"guandan: the bot {ending}\n".encode())
    _tell(ending)


if __name__ == "__main__":
    main()
