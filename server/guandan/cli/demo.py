"""`guandan demo`: a small tournament among bot processes, with one board shown move by move."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Final

import typer

from guandan.cli import hosting

_EVENT: Final = {
    "title": "Demo",
    "rules": "competition",
    "boards": 16,
    "tribute": True,
    "concurrency": 8,
    "bots": {name: name for name in ("heuristic", "greedy", "random")},
}
_SECONDS_PER_LINE: Final = 0.25


def demo() -> None:
    """Watch three bot processes play a small tournament."""
    import asyncio
    from tempfile import TemporaryDirectory

    from guandan.runner.tournaments.featured import show_first_table
    from guandan.runner.tournaments.file import check_table
    from guandan.runner.tournaments.plan import make_plan
    from guandan.runner.tournaments.running import run_plan
    from guandan.runner.tournaments.terminal import open_console

    async def play(folder: Path) -> int:
        console = open_console()
        async with hosting.Venue().client() as client:
            console.print(f"The referee is at {client.server}. Three bot processes are joining.")
            prelude = partial(show_first_table, client, console, _SECONDS_PER_LINE if console.is_terminal else 0)
            results = await run_plan(make_plan(check_table(_EVENT), folder), client, folder, prelude=prelude)
            await hosting.Outputs().write(client, results)
        console.print("\nNext: `guandan bot new`, then `guandan match my_bot.py heuristic`.")
        return hosting.exit_code(results)

    with hosting.explained(), TemporaryDirectory(prefix="guandan-demo-") as folder:
        code = asyncio.run(play(Path(folder)))
    raise typer.Exit(code)
