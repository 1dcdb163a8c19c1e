"""The servers that take the load, and how to read what it costs them."""

import asyncio
import json
import os
import secrets
import subprocess
import sys
import urllib.request
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from prometheus_client.parser import text_string_to_metric_families


class BenchFailed(Exception):
    """The message is one line, for the user."""


class Usage(NamedTuple):
    cpu_seconds: float
    memory_bytes: float


@dataclass(frozen=True)
class Target:
    address: str | None
    token: str | None = None
    """An admin's."""
    usage: Callable[[], Usage] | None = None
    """May block. None if the server's process cannot be watched."""
    other_replicas: Sequence[str] = ()

    @property
    def addresses(self) -> list[str | None]:
        """The bots are spread over these."""
        return [self.address, *self.other_replicas]


@contextmanager
def _python(*arguments: str, **options: Any) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen([sys.executable, "-P", "-m", *arguments], text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def echo_server() -> Iterator[Target]:
    with _python("guandan.bench.echo", stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout is not None
        yield Target(process.stdout.readline().strip(), usage=partial(_process_usage, process.pid))


@asynccontextmanager
async def own_server(folder: Path, database: str) -> AsyncIterator[Target]:
    """`guandan serve` with its defaults, on free loopback ports."""
    token, log = secrets.token_urlsafe(32), folder / "server.log"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GUANDAN_")}
    environment |= {"GUANDAN_ADMIN_TOKEN": token, "GUANDAN_DATABASE": database}
    serve = ("guandan.cli", "serve", "--grpc-port", "0", "--http-port", "0")
    with log.open("w") as errors, _python(*serve, env=environment, stderr=errors) as process:
        while not (address := _serving_address(log)):
            if process.poll() is not None:
                cause = log.read_text().strip().rpartition("\n")[2].removeprefix("guandan: ")
                raise BenchFailed(f"the server did not start: {cause}")
            await asyncio.sleep(0.05)
        yield Target(address, token, partial(_process_usage, process.pid))


def _serving_address(log: Path) -> str | None:
    whole_lines = log.read_text().split("\n")[:-1]
    return next((json.loads(line)["grpc"] for line in whole_lines if '"event": "serving"' in line), None)


def _process_usage(pid: int) -> Usage:
    process = psutil.Process(pid)
    if sys.platform == "win32" and sys.prefix != sys.base_prefix:
        # There, a virtual environment's python.exe only starts the real one, which is larger.
        process = max([process, *process.children()], key=lambda each: each.memory_info().rss)
    times = process.cpu_times()
    return Usage(times.user + times.system, process.memory_info().rss)


def published_usage(urls: Sequence[str]) -> Usage:
    """The sum over the processes behind these `/metrics` pages."""
    cpu_seconds = memory_bytes = 0.0
    for url in urls:
        try:
            with urllib.request.urlopen(url, timeout=30) as page:
                families = text_string_to_metric_families(page.read().decode())
                values = {sample.name: sample.value for family in families for sample in family.samples}
            cpu_seconds += values["process_cpu_seconds_total"]
            memory_bytes += values["process_resident_memory_bytes"]
        except (OSError, ValueError, KeyError) as error:
            raise BenchFailed(f"cannot read the server's CPU time and memory from {url}: {error}") from None
    return Usage(cpu_seconds, memory_bytes)
