"""Starts bots, and starts them again when they crash."""

from __future__ import annotations

import asyncio
import os
import re
import signal
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Final, Self

from guandan.client.client import Client
from guandan.client.retries import Backoff
from guandan.client.serving import split_tokens
from guandan.client.stream import is_finished, report_fault
from guandan.runner.launcher.environment import inherited_environment
from guandan.runner.launcher.specs import BadBot, BotSpec

LOG_BYTES: Final = 2 * 2**20

_GUARDIAN: Final = (sys.executable, "-P", str(Path(__file__).with_name("guardian.py")))
_GUARDIAN_SECONDS: Final = 3.0
_STEADY_SECONDS: Final = 10.0
_LINES_SHOWN: Final = 40


def file_stem(name: str) -> str:
    """As much of a bot's name as a file's name can hold under this locale."""
    spellable = os.fsdecode(name.encode(sys.getfilesystemencoding(), "ignore"))
    return re.sub(r"\W+", "-", spellable).strip("-")[:40] or "bot"


class LaunchedBot:
    """One process, and its successors after crashes."""

    def __init__(self, spec: BotSpec, folder: Path) -> None:
        self.spec = spec
        self.folder = folder
        """Its working folder."""
        self.log = folder.with_name(f"{folder.name}.log")
        """Its newest output. What came just before is in the same name plus `.1`."""
        self.pid: int | None = None
        """Of the running process, which leads its own group."""
        self.crashes: list[str] = []
        """How each crashed process ended, such as "exited with code 1"."""
        self.crashed = asyncio.Event()
        """Set at the first crash."""

    def last_output(self) -> list[str]:
        """The last lines of its log, from the start of the last traceback if that is among them. Safe to print."""
        try:
            lines = self.log.read_text("utf-8", "replace").splitlines()[-_LINES_SHOWN:]
        except OSError:
            return []
        start = max((number for number, line in enumerate(lines) if line.startswith("Traceback (")), default=0)
        return ["".join(character if character.isprintable() else " " for character in line) for line in lines[start:]]

    async def run_once(self, limits: tuple[int, int], environment: Mapping[str, str]) -> str:
        """What went wrong, or nothing for exit code 0. Cancelling this ends the process and all that it started."""
        # The bot may have removed it.
        self.folder.mkdir(parents=True, exist_ok=True)
        guardian = await asyncio.create_subprocess_exec(
            *(*_GUARDIAN, str(self.log), *map(str, limits), *self.spec.command),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            cwd=self.folder,
            env=environment,
            # Out of reach of Ctrl-C, and of a kill aimed at the runner's whole group.
            start_new_session=True,
        )
        assert guardian.stdin and guardian.stdout
        try:
            self.pid = int((await guardian.stdout.readline()).strip() or 0) or None
            ending = await guardian.stdout.readline()
            return ending.decode().strip() if ending else "lost the process that guards it"
        finally:
            guardian.stdin.close()
            await self._see_off(guardian)

    async def _see_off(self, guardian: asyncio.subprocess.Process) -> None:
        pid, self.pid = self.pid, None
        try:
            await asyncio.wait_for(guardian.wait(), _GUARDIAN_SECONDS)
        except TimeoutError:
            with suppress(ProcessLookupError):
                guardian.kill()
        if guardian.returncode != 0 and pid is not None:
            with suppress(OSError):
                os.killpg(pid, signal.SIGKILL)


class Launcher:
    """Runs bots for the client's server, with their working folders and logs in `folder`. Use `async with`."""

    def __init__(self, client: Client, folder: str | Path, *, log_bytes: int = LOG_BYTES) -> None:
        self._client = client
        self._folder = Path(folder).absolute()
        self._log_bytes = log_bytes
        self._names: set[str] = set()
        self._tasks: dict[LaunchedBot, asyncio.Task[None]] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    def launch(
        self,
        spec: BotSpec,
        tokens: str | Iterable[str],
        *,
        name: str = "bot",
        seed: int = 0,
        capacity: int | None = None,
        memory_mb: int | None = None,
        restart: bool = True,
        environment: Mapping[str, str] | None = None,
    ) -> list[LaunchedBot]:
        """Start a process for each token, or one for all of a built-in's.

        Only a built-in is told `seed`. `capacity` replaces what a built-in or a Python bot would declare.
        `environment` is added to the little that a bot inherits.
        """
        variables = inherited_environment() | {"GUANDAN_SERVER": self._client.server, "GUANDAN_LAUNCHED": "1"}
        if self._client.server.startswith("grpc://"):
            variables.update(GUANDAN_SERVER=self._client.server.removeprefix("grpc://"), GUANDAN_TLS_CA="")
        if spec.is_built_in:
            variables["GUANDAN_BOT_SEED"] = str(seed)
        if capacity is not None:
            variables["GUANDAN_BOT_CAPACITY"] = str(capacity)
        variables.update(environment or {})
        tokens = split_tokens(tokens)
        bots = []
        for own in [tokens] if spec.is_built_in else [[token] for token in tokens]:
            bot = LaunchedBot(spec, self._new_folder(name))
            limits = (self._log_bytes, memory_mb or 0)
            self._tasks[bot] = asyncio.create_task(self._keep_running(bot, own, limits, variables, restart))
            bots.append(bot)
        return bots

    async def wait(self, bots: Iterable[LaunchedBot] | None = None, *, timeout: float | None = None) -> bool:
        """Whether these bots, or else all, ended for good within the time."""
        tasks = self._tasks_of(bots)
        done, pending = await asyncio.wait(tasks, timeout=timeout) if tasks else (set(), set())
        for task in done:
            if not task.cancelled():
                task.result()
        return not pending

    async def stop(self, bots: Iterable[LaunchedBot] | None = None) -> None:
        """End these bots, or else all, within a few seconds whatever they do. It is not counted as a crash."""
        bots = list(self._tasks if bots is None else bots)
        for task in self._tasks_of(bots):
            task.cancel()
        await self.wait(bots)

    def _tasks_of(self, bots: Iterable[LaunchedBot] | None) -> list[asyncio.Task[None]]:
        return [self._tasks[bot] for bot in (self._tasks if bots is None else bots)]

    def _new_folder(self, name: str) -> Path:
        stem, number = file_stem(name), 1
        while (unique := f"{stem}-{number}").casefold() in self._names:
            number += 1
        self._names.add(unique.casefold())
        folder = self._folder / unique
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadBot(f"cannot make the working folder {folder}: {error.strerror}") from None
        return folder

    async def _keep_running(
        self, bot: LaunchedBot, tokens: list[str], limits: tuple[int, int], variables: dict[str, str], restart: bool
    ) -> None:
        clients = [self._client.with_token(token) for token in tokens]
        backoff = Backoff(first=0.1, longest=5.0)
        while True:
            started = monotonic()
            try:
                crash = await bot.run_once(limits, variables | {"GUANDAN_TOKEN": ",".join(tokens)})
            except OSError as error:
                crash = f"could not be started: {error.strerror}"
            if not crash and all(await asyncio.gather(*map(is_finished, clients))):
                return
            crash = crash or "exited while it still had seats to play"
            await asyncio.gather(*(report_fault(client, f"the bot {crash}") for client in clients))
            bot.crashes.append(crash)
            bot.crashed.set()
            if not restart:
                return
            if monotonic() > started + _STEADY_SECONDS:
                backoff.reset()
            await backoff.wait()
