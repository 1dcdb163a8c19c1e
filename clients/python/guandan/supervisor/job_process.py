"""The supervised process of Windows, where a job object does the work of a guardian process."""

import asyncio
import errno
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from time import monotonic
from typing import Any, Final, Self, TypeVar

import psutil

from guandan.portability import SHELL, program_file
from guandan.supervisor.guardian import BoundedLog

assert sys.platform == "win32"

from guandan.supervisor.job_object import JobObject  # noqa: E402

_CREATE_SUSPENDED: Final = 0x4
_CHECK_SECONDS: Final = 0.2
_STOP_SECONDS: Final = 3.0
_CHUNK_BYTES: Final = 65536
# An exit code from here on is the status of a crash, which is known by its hexadecimal form.
_FIRST_CRASH_CODE: Final = 0xC0000000

_Result = TypeVar("_Result")


class JobProcess:
    """It is used as `GuardedProcess` is, but a program that is stopped gets no time to end by itself."""

    def __init__(self, program: asyncio.subprocess.Process, job: JobObject, log: BoundedLog, memory_mb: int) -> None:
        self.stdin, self.stdout = program.stdin, None if log.path else program.stdout
        self.pid = program.pid
        self._program, self._job = program, job
        self._is_stopped = False
        self._watching = asyncio.create_task(self._watch(log, memory_mb))
        # Cancelling a wait for the end must not cancel the cleaning up.
        self.ended: asyncio.Future[str] = asyncio.shield(self._watching)

    @classmethod
    async def start(
        cls,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        *,
        stdin: int | None = subprocess.DEVNULL,
        stdout: int | None = None,
        log: Path | None = None,
        log_bytes: int = 0,
        memory_mb: int = 0,
    ) -> Self:
        folder.mkdir(parents=True, exist_ok=True)
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} if log else {"stdout": stdout}
        bounded_log, job = BoundedLog(str(log or ""), log_bytes), JobObject()
        try:
            program = await _start_in(job, command, folder, environment, stdin=stdin, **output)
        except BaseException as error:
            job.close()
            if isinstance(error, OSError):
                bounded_log.note_ending(f"could not be started: {error.strerror}")
            raise
        return cls(program, job, bounded_log, memory_mb)

    def send_signal(self, number: int) -> None:
        self._program.send_signal(number)

    def pause(self) -> None:
        self._for_each_process(psutil.Process.suspend)

    def resume(self) -> None:
        self._for_each_process(psutil.Process.resume)

    async def stop(self) -> None:
        if not self._watching.done():
            self._is_stopped = self._program.returncode is None
            self._job.terminate()
        await asyncio.wait([self._watching])
        # A pipe stays open until it has been read to its end.
        with suppress(TimeoutError):
            await asyncio.wait_for(self._program.communicate(), _STOP_SECONDS)

    kill = stop

    async def _watch(self, log: BoundedLog, memory_mb: int) -> str:
        copying = asyncio.create_task(self._copy_output(log))
        with closing(self._job):
            ending = await self._wait_for_ending(memory_mb)
            self._job.terminate()
            # A folder cannot be removed while a process is in it.
            deadline = monotonic() + _STOP_SECONDS
            while self._job.pids() and monotonic() < deadline:
                await asyncio.sleep(0.02)
            with suppress(TimeoutError):
                await asyncio.wait_for(copying, _STOP_SECONDS)
        log.note_ending(ending)
        return ending

    async def _wait_for_ending(self, memory_mb: int) -> str:
        # `wait` also waits for the pipes, which a descendant may hold open, so the exit code is polled as well.
        exiting = asyncio.create_task(self._program.wait())
        while (code := self._program.returncode) is None:
            if memory_mb and sum(self._for_each_process(lambda each: each.memory_info().rss)) > memory_mb * 2**20:
                return f"used more than {memory_mb} MB of memory"
            await asyncio.wait([exiting], timeout=_CHECK_SECONDS)
        if self._is_stopped:
            return "was stopped"
        if code >= _FIRST_CRASH_CODE:
            return f"crashed with status 0x{code:X}"
        return f"exited with code {code}" if code else ""

    async def _copy_output(self, log: BoundedLog) -> None:
        while log.path and self._program.stdout and (output := await self._program.stdout.read(_CHUNK_BYTES)):
            log.write(output)

    def _for_each_process(self, action: Callable[[psutil.Process], _Result]) -> list[_Result]:
        results = []
        for pid in [] if self._watching.done() else self._job.pids():
            with suppress(psutil.Error):
                results.append(action(psutil.Process(pid)))
        return results


async def _start_in(
    job: JobObject, command: Sequence[str], folder: Path, environment: Mapping[str, str], **options: Any
) -> asyncio.subprocess.Process:
    # It starts suspended, so that it has no child before it is in the job. In a group of its own, it ignores Ctrl-C.
    options.update(cwd=folder, env=environment, creationflags=_CREATE_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP)
    if tuple(command[:-1]) == SHELL:
        # cmd does not understand the way in which quotes are escaped for other programs.
        program = await asyncio.create_subprocess_shell(command[-1], **options)
    else:
        program = await asyncio.create_subprocess_exec(_find(command[0], folder, environment), *command[1:], **options)
    try:
        job.add(program.pid)
    except OSError:
        program.kill()
        raise
    psutil.Process(program.pid).resume()
    return program


def _find(program: str, folder: Path, environment: Mapping[str, str]) -> Path:
    """Windows would search from this process's folder, and would not find a .bat or .cmd file."""
    places = [""] if os.path.dirname(program) else os.get_exec_path(environment)  # noqa: PTH120
    for place in places:
        if found := program_file(Path(folder, place, program)):
            return found.absolute()
    raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
