"""The parent of one supervised program. It keeps the log, watches the memory, and leaves no process behind.

    python guardian.py SOCKET LOG LOG_BYTES MEMORY_MB COMMAND...

The supervisor holds the other end of the descriptor SOCKET, so its end of file means "stop", even after a `kill -9`.
A byte from the supervisor is the number of a signal for the program.
Two lines are sent back: the program's process id or a negated `errno`, then how it ended (empty for exit code 0).
This file is run by its path and imports little, because a traditional Botzone bot starts it for every move.
"""

# ruff: noqa: PTH105, PTH110, PTH123, PTH202
import ctypes
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
_MEMORY_CHECK_SECONDS = 0.2
_GRACE_SECONDS = 0.5
_CHUNK_BYTES = 65536


class BoundedLog:
    """Keeps the newest output in two files, `NAME` and the older `NAME.1`, each of half the limit."""

    def __init__(self, path: str, limit: int) -> None:
        self.path = path
        self._half = max(1, limit // 2)

    def write(self, output: bytes) -> None:
        output = output[-self._half :]
        # A full disk must not stop the program, so the output is dropped.
        with suppress(OSError):
            if os.path.exists(self.path) and os.path.getsize(self.path) + len(output) > self._half:
                os.replace(self.path, f"{self.path}.1")
            with open(self.path, "ab") as file:
                file.write(output)

    def note_ending(self, ending: str) -> None:
        if ending:
            self.write(f"guandan: the bot {ending}\n".encode())


def guard(command: list[str], control: int, log: BoundedLog, memory_mb: int) -> str:
    """Run the program until it ends or must be ended, and say what went wrong, if anything."""
    signals = signal_pipe()
    output, writer = os.pipe()
    destination = writer if log.path else None
    try:
        program = subprocess.Popen(command, stdout=destination, stderr=destination, process_group=0)
    except OSError as error:
        report(control, -(error.errno or 1))
        return f"could not be started: {error.strerror}"
    try:
        report(control, program.pid)
        return _watch(program, control, output, signals, log, memory_mb)
    finally:
        _end_with_descendants(program)
        while select.select([output], [], [], 0)[0]:
            log.write(os.read(output, _CHUNK_BYTES))


def _watch(
    program: subprocess.Popen[bytes], control: int, output: int, signals: int, log: BoundedLog, memory_mb: int
) -> str:
    next_memory_check = 0.0
    while (code := program.poll()) is None:
        readable = select.select([control, output, signals], [], [], _MEMORY_CHECK_SECONDS if memory_mb else None)[0]
        if control in readable:
            if not (number := signal_to_send(control)):
                return "was stopped"
            program.send_signal(number)
        if signals in readable and set(os.read(signals, 256)) != {signal.SIGCHLD}:
            return "was stopped"
        if output in readable:
            log.write(os.read(output, _CHUNK_BYTES))
        if memory_mb and time.monotonic() >= next_memory_check:
            next_memory_check = time.monotonic() + _MEMORY_CHECK_SECONDS
            if _resident_bytes() > memory_mb * 2**20:
                return f"used more than {memory_mb} MB of memory"
    return describe_exit(code)


def signal_to_send(control: int) -> int:
    """The signal that the supervisor asks for, or 0 if it has gone."""
    with suppress(OSError):
        return int.from_bytes(os.read(control, 1))
    return 0


def describe_exit(code: int) -> str:
    if code < 0:
        return f"was killed by signal {-code} ({signal.strsignal(-code)})"
    return f"exited with code {code}" if code else ""


def signal_pipe() -> int:
    """A pipe that receives the number of each signal, so that `select` can wait for signals too."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    return reader


def _resident_bytes() -> int:
    import psutil

    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def _end_with_descendants(program: subprocess.Popen[bytes]) -> None:
    with suppress(OSError, subprocess.TimeoutExpired):
        os.killpg(program.pid, signal.SIGTERM)
        program.wait(_GRACE_SECONDS)
    with suppress(OSError):
        os.killpg(program.pid, signal.SIGKILL)
    # A process that left the group is still a descendant, because on Linux this process adopts every orphan.
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                import psutil

                for process in psutil.Process().children(recursive=True):
                    with suppress(psutil.Error):
                        process.kill()
                time.sleep(0.005)


def report(control: int, line: object) -> None:
    with suppress(OSError):
        os.write(control, f"{line}\n".encode())


def low_descriptor(inherited: str) -> int:
    """A busy supervisor's descriptor may have a number that is too high for `select`."""
    return os.dup(int(inherited))


def main() -> None:
    control, path, log_bytes, memory_mb, *command = sys.argv[1:]
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    log = BoundedLog(path, int(log_bytes))
    ending = guard(command, low_descriptor(control), log, int(memory_mb))
    log.note_ending(ending)
    report(int(control), ending)


if __name__ == "__main__":
    main()
