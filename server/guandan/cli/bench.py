"""`guandan bench`."""

import json
from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from guandan.cli import UsageError, async_command


class Part(StrEnum):
    ENGINE = "engine"
    ECHO = "echo"
    MULTIPLEXED = "multiplexed"
    PER_SEAT = "per-seat"


_LABELS = {
    "cpu_us": "µs of server CPU per action",
    "echo_ratio": "times the echo's CPU",
    "actions_per_s": "actions a second",
    "heavy_lead_ms": "ms to list a heavy house lead",
    "p50_ms": "ms from an action to the next turn, median",
    "p99_ms": "ms, 99th percentile",
    "wire_bytes": "bytes of messages per action",
    "disk_bytes": "bytes on disk per action",
    "halfway_memory_mb": "MB of server memory halfway",
    "memory_mb": "MB at the end",
    "deals": "deals played",
}


@async_command
async def bench(
    only: Annotated[list[Part] | None, typer.Option(help="Run this part alone. May be repeated.")] = None,
    tables: Annotated[int, typer.Option(min=1, max=20_000, help="Tables in play at once.")] = 100,
    seconds: Annotated[float, typer.Option(min=0.1, max=86_400, help="How long each part is measured.")] = 15,
    think_ms: Annotated[int, typer.Option(min=0, max=60_000, help="The bots' mean time for a turn.")] = 0,
    database: Annotated[
        str | None, typer.Option(metavar="URL", help="By default a temporary SQLite file in the current folder.")
    ] = None,
    server: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Load this running server instead.")] = None,
    token: Annotated[str | None, typer.Option(help="Its admin token. Defaults to GUANDAN_TOKEN.")] = None,
    metrics: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="Its /metrics page, for CPU and memory. One per replica.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Measure the engine, and the server against a bare gRPC echo."""
    if not server and (token or metrics):
        raise UsageError("--token and --metrics need --server")
    if server and database:
        raise UsageError("--database is for the benchmark's own server: leave it out with --server")
    if not seconds > 0:
        raise UsageError("--seconds must be a number")

    from guandan.bench.load import Load
    from guandan.bench.running import run_parts
    from guandan.bench.targets import BenchFailed, Target, published_usage
    from guandan.engine.build import BUILD
    from guandan.server.ops.gc_tuning import collecting_steadily

    running = Target(server, token, partial(published_usage, metrics) if metrics else None)
    parts = only or ([Part.MULTIPLEXED, Part.PER_SEAT] if server else list(Part))
    results: dict[str, float] = {}

    try:
        measured = run_parts(parts, Load(tables, seconds, think_ms), running if server else None, database)
        # A long garbage collection in the bots' process would be measured as the server's delay.
        with collecting_steadily():
            async for part, figures in measured:
                if "cpu_us" in figures and (echo := results.get("echo_cpu_us")):
                    figures["echo_ratio"] = figures["cpu_us"] / echo
                results.update({f"{part}_{name}".replace("-", "_"): round(value, 2) for name, value in figures.items()})
                if not as_json:
                    _print_part(f"engine ({BUILD})" if part == Part.ENGINE else part, figures)
    except (BenchFailed, OSError) as error:
        raise UsageError(str(error)) from None
    if as_json:
        print(json.dumps({"build": BUILD, "tables": tables, "seconds": seconds, "think_ms": think_ms, **results}))


def _print_part(title: str, figures: dict[str, float]) -> None:
    print(title)
    for name, label in _LABELS.items():
        if (value := figures.get(name)) is not None:
            print(f"{value:>10,.{2 if value < 10 and name != 'deals' else 0}f}  {label}", flush=True)
