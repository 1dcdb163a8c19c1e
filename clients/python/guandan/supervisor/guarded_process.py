"""The supervised process of Linux and macOS."""

import asyncio
import json
import os
import signal
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Final, Self

from guandan.supervisor.plan import SandboxPlan

_GUARDIAN: Final = (sys.executable, "-P", str(Path(__file__).with_name("guardian.py")))
_SANDBOX_GUARDIAN: Final = (sys.executable, "-P", "-m", "guandan.supervisor.sandbox_guardian")
_STOP_SECONDS: Final = 3.0


class GuardedProcess:
    """A program that runs as the child of a guardian process. Whoever starts one must call `stop` or `kill`."""

    def __init__(self, guardian: asyncio.subprocess.Process, control: asyncio.StreamWriter) -> None:
        self.stdin, self.stdout = guardian.stdin, guardian.stdout
        self.pid = 0
        """The program's process id, which is also that of its process group."""
        self.ended: asyncio.Future[str] = asyncio.Future()
        """How the program ended, such as "exited with code 1", or "" for code 0. By then its descendants are gone."""
        self._guardian, self._control = guardian, control

    @classmethod
    async def start(
        cls,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        *,
        stdin: int | None = asyncio.subprocess.DEVNULL,
        stdout: int | None = None,
        log: Path | None = None,
        log_bytes: int = 0,
        memory_mb: int = 0,
    ) -> Self:
        """Start a program in `folder`, which is made if it is missing. Raises `OSError` if it cannot start.

        `stdin` and `stdout` are as in `subprocess`. With `log`, the newest `log_bytes` of output and errors go there.
        With `memory_mb`, the program is ended when it and its descendants together use more.
        """
        os.makedirs(folder, exist_ok=True)  # noqa: PTH103
        arguments = (log or "", log_bytes, memory_mb, *command)
        return await cls._start_guardian(_GUARDIAN, arguments, stdin=stdin, stdout=stdout, cwd=folder, env=environment)

    @classmethod
    async def start_sandboxed(cls, plan: SandboxPlan) -> Self:
        """Start a program in bubblewrap. `pid` is then that of bubblewrap."""
        return await cls._start_guardian(_SANDBOX_GUARDIAN, [json.dumps(plan)], stdin=asyncio.subprocess.DEVNULL)

    @classmethod
    async def _start_guardian(cls, program: Sequence[str], arguments: Sequence[object], **options: Any) -> Self:
        ours, theirs = socket.socketpair()
        with theirs:
            reports, control = await asyncio.open_connection(sock=ours)
            try:
                # In a session of its own, the guardian survives Ctrl-C and a kill of this process's whole group.
                guardian = await asyncio.create_subprocess_exec(
                    *map(str, (*program, theirs.fileno(), *arguments)),
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                    **options,
                )
            except BaseException:
                control.close()
                raise
        process = cls(guardian, control)
        try:
            started = int(await reports.readline() or 0)
            if started < 0:
                raise OSError(-started, os.strerror(-started))
        except BaseException:
            await process.stop()
            raise
        process.pid, process.ended = started, asyncio.create_task(_read_ending(reports))
        return process

    def send_signal(self, number: int) -> None:
        """Have the guardian send a signal to the program alone."""
        self._control.write(bytes([number]))

    def pause(self) -> None:
        self._signal_group(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal_group(signal.SIGCONT)

    async def kill(self) -> None:
        """Like `stop`, but the program gets no time to end by itself."""
        self._signal_group(signal.SIGKILL)
        await self.stop()

    async def stop(self) -> None:
        """End the program and all that it started, within a few seconds whatever they do."""
        self._control.close()
        try:
            await asyncio.wait_for(self._guardian.communicate(), _STOP_SECONDS)
        except TimeoutError:
            with suppress(ProcessLookupError):
                self._guardian.kill()
        self._signal_group(signal.SIGKILL)

    def _signal_group(self, number: int) -> None:
        # A guardian that exited normally has ended the group, whose id may since have been given to another.
        if self.pid and self._guardian.returncode != 0:
            with suppress(OSError):
                os.killpg(self.pid, number)


async def _read_ending(reports: asyncio.StreamReader) -> str:
    line = await reports.readline()
    return line.decode().strip() if line else "lost the process that guards it"
