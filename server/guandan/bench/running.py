"""Runs the parts of the benchmark in turn, each on a fresh server."""

from __future__ import annotations

from collections.abc import AsyncIterator, Collection
from pathlib import Path
from tempfile import TemporaryDirectory

from guandan.bench import engine
from guandan.bench.load import Load, Tables, measure_echo
from guandan.bench.meter import Figures
from guandan.bench.targets import Target, echo_server, own_server
from guandan.client.client import Client


async def run_parts(
    parts: Collection[str], load: Load, running: Target | None, database: str | None
) -> AsyncIterator[tuple[str, Figures]]:
    if "engine" in parts:
        rate = engine.self_play_rate(min(load.seconds, 3))
        yield "engine", {"actions_per_s": rate, "heavy_lead_ms": engine.heavy_lead_ms()}
    if "echo" in parts:
        with echo_server() as target:
            figures = await measure_echo(target, load.seconds)
        yield "echo", {name: figures[name] for name in ("cpu_us", "actions_per_s", "p50_ms", "p99_ms")}
    for part in ("multiplexed", "per-seat"):
        if part in parts:
            multiplexed = part == "multiplexed"
            yield (
                part,
                await (
                    _load_running(running, load, multiplexed) if running else _load_own(database, load, multiplexed)
                ),
            )


async def _load_own(database: str | None, load: Load, multiplexed: bool) -> Figures:
    # Not in the system's temporary folder, which may be in memory, where a commit costs nothing.
    with TemporaryDirectory(prefix="guandan-bench-", dir=Path.cwd()) as folder:
        file = Path(folder, "guandan.db")
        async with (
            own_server(Path(folder), database or str(file)) as target,
            Client(target.address, target.token) as admin,
        ):
            tables = Tables(target, load, admin)
            figures = await tables.measure(multiplexed=multiplexed)
            if database:
                await tables.clear_up()
        return figures if database else figures | {"disk_bytes": file.stat().st_size / tables.meter.actions}


async def _load_running(target: Target, load: Load, multiplexed: bool) -> Figures:
    async with Client(target.address, target.token) as admin:
        tables = Tables(target, load, admin)
        try:
            return await tables.measure(multiplexed=multiplexed)
        finally:
            await tables.clear_up()
