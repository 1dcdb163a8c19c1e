"""Starts bots, and starts them again when they crash."""

import asyncio
import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from time import monotonic
from typing import Final, Self

from guandan.client.bot_files import BadBot
from guandan.client.client import Client
from guandan.client.retries import Backoff
from guandan.client.serving import split_tokens
from guandan.client.stream import is_finished, report_fault
from guandan.runner.launcher.specs import BotSpec
from guandan.supervisor import SupervisedProcess

LOG_BYTES: Final = 2 * 2**20

# A bot that crashes after running this long is restarted without the delay that its earlier crashes built up.
_STEADY_SECONDS: Final = 10.0
_LINES_SHOWN: Final = 40
# A bot inherits only the variables named here, so that none of the runner's secrets reaches it.
_INHERITED: Final = frozenset(
    {"HOME", "USER", "LANG", "LANGUAGE", "TZ", "TMPDIR", "PYTHONUTF8", "PYTHONHASHSEED", "PYTHONDONTWRITEBYTECODE"}
    | {"VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "DOTNET_ROOT", "GOROOT", "GOPATH", "GOCACHE", "GOMODCACHE"}
    | {"CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"}
    | {"GUANDAN_NJUPT_PORT"}
)
_INHERITED_PATHS: Final = ("PATH", "PYTHONPATH", "NODE_PATH", "CLASSPATH", "LD_LIBRARY_PATH", "GUANDAN_TLS_CA")


def _inherited_environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name in _INHERITED or name.startswith("LC_")}
    for name in _INHERITED_PATHS:
        if paths := os.environ.get(name):
            # A relative path would break, because the bot starts in another folder.
            kept[name] = os.pathsep.join(str(Path(path).absolute()) for path in paths.split(os.pathsep))
    # Output that waits in a buffer is lost when a bot is killed.
    return kept | {"PYTHONUNBUFFERED": "1"}


def file_stem(name: str) -> str:
    """A bot's name, reduced to the letters and digits that a file name can hold under this locale."""
    spellable = os.fsdecode(name.encode(sys.getfilesystemencoding(), "ignore"))
    return re.sub(r"\W+", "-", spellable).strip("-")[:40] or "bot"


class LaunchedBot:
    """One running copy of a bot. Its process is replaced after a crash, while its folder and log stay."""

    def __init__(self, spec: BotSpec, folder: Path) -> None:
        self.spec = spec
        self.folder = folder
        """The working folder."""
        self.log = folder.with_name(f"{folder.name}.log")
        """The newest output. Older output is in a file of the same name plus `.1`."""
        self.pid: int | None = None
        """The id of the running process, and of its process group."""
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

    async def run_once(self, environment: Mapping[str, str], log_bytes: int, memory_mb: int) -> str:
        """Run one process and say what went wrong, or "" for exit code 0. Cancelling this ends the process."""
        try:
            process = await SupervisedProcess.start(
                self.spec.command, self.folder, environment, log=self.log, log_bytes=log_bytes, memory_mb=memory_mb
            )
        except OSError as error:
            return f"could not be started: {error.strerror}"
        try:
            self.pid = process.pid or None
            return await process.ended
        finally:
            self.pid = None
            await process.stop()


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
        """Start a process for each token, or for a built-in bot one process for all the tokens.

        Only a built-in bot is told `seed`. `capacity` overrides how many seats a built-in or Python bot plays at once.
        `environment` is added to the few variables that a bot inherits.
        """
        variables = _inherited_environment() | {"GUANDAN_SERVER": self._client.server, "GUANDAN_LAUNCHED": "1"}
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
            self._tasks[bot] = asyncio.create_task(self._keep_running(bot, own, memory_mb or 0, variables, restart))
            bots.append(bot)
        return bots

    async def wait(self, bots: Iterable[LaunchedBot] | None = None, *, timeout: float | None = None) -> bool:
        """Wait for these bots, by default all, to end with no restart to come. False if the time ran out first."""
        tasks = [self._tasks[bot] for bot in (self._tasks if bots is None else bots)]
        done, pending = await asyncio.wait(tasks, timeout=timeout) if tasks else (set(), set())
        for task in done:
            if not task.cancelled():
                task.result()
        return not pending

    async def stop(self, bots: Iterable[LaunchedBot] | None = None) -> None:
        """End these bots, by default all, within a few seconds whatever they do. It is not counted as a crash."""
        bots = list(self._tasks if bots is None else bots)
        for bot in bots:
            self._tasks[bot].cancel()
        await self.wait(bots)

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
        self, bot: LaunchedBot, tokens: list[str], memory_mb: int, variables: dict[str, str], restart: bool
    ) -> None:
        clients = [self._client.with_token(token) for token in tokens]
        backoff = Backoff(first=0.1, longest=5.0)
        while True:
            started = monotonic()
            crash = await bot.run_once(variables | {"GUANDAN_TOKEN": ",".join(tokens)}, self._log_bytes, memory_mb)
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
