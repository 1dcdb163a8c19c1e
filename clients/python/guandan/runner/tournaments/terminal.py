"""Progress and results in a terminal. Names are always drawn as text, never as markup."""

import io
import time
from contextlib import aclosing
from typing import Final, Self

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from guandan.client import Client
from guandan.runner.figures import percent
from guandan.runner.tournaments.report import Grid, conduct_grid, cross_grid, rounds_grid, standings_grid
from guandan.runner.tournaments.results import Results
from guandan.v1 import tournament_pb2 as pb

_WIDEST_CROSS_TABLE: Final = 12
_UNLIMITED_WIDTH: Final = 1000


def open_console(*, stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
    if isinstance(console.file, io.TextIOWrapper):
        # The results must still be printed if the terminal's encoding cannot spell a name.
        console.file.reconfigure(errors="replace")
    if not console.is_terminal:
        console.width = _UNLIMITED_WIDTH
    return console


def print_results(console: Console, results: Results) -> None:
    grids = [standings_grid(results), conduct_grid(results)]
    if results.has_rounds:
        grids.append(rounds_grid(results))
    elif 2 < len(results.rows) <= _WIDEST_CROSS_TABLE:
        grids.append(cross_grid(results))
    state = "" if results.state == "finished" else f" ({results.state})"
    console.print(Text.assemble((results.settings.title, "bold"), f"{state}: {results.summary}"))
    for grid in grids:
        console.print(f"\n{grid.title}", style="bold")
        console.print(as_table(grid), soft_wrap=False)
        if grid.note:
            console.print(grid.note, style="dim")
    if results.left_out:
        console.print(f"\nLeft out: {', '.join(bot for bot, _ in results.left_out)}.")
    if results.conclusion:
        console.print(f"\n{results.conclusion}")


async def show_progress(client: Client, tournament_id: str, names: list[str] | None = None) -> None:
    """Show the progress on standard error until the tournament is over."""
    with LiveProgress(open_console(stderr=True)) as progress:
        async with aclosing(client.watch_tournament(tournament_id)) as messages:
            async for message in messages:
                progress.show(Results(message.tournament, message.standings, names))


class LiveProgress:
    """A progress bar over the standings. If the console is not a terminal, a line every `interval` seconds instead."""

    def __init__(self, console: Console, interval: float = 10) -> None:
        self._console, self._interval = console, interval
        self._last_line = time.monotonic()
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("pairs"),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
            console=console,
        )
        self._task = self._bar.add_task("starting", total=None)
        self._live = Live(self._bar, console=console, transient=True, refresh_per_second=2, redirect_stdout=False)

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def show(self, results: Results) -> None:
        tournament, played = results.tournament, results.pairs_played
        planned = tournament.pairs_planned - (0 if results.state == "cancelled" else tournament.pairs_void)
        stage = f"round {tournament.round}" if results.has_rounds and results.state == "running" else results.state
        # Only the sequential test (SPRT) gives a verdict that is valid before the end.
        conclusion = results.conclusion if results.standings.HasField("sprt") else None
        notes = [note for note in (_waiting_note(results), conclusion) if note]
        if self._console.is_interactive:
            self._bar.update(self._task, description=stage, completed=played, total=planned)
            self._live.update(Group(self._bar, as_table(standings_grid(results)), *map(Text, notes)))
        elif time.monotonic() - self._last_line >= self._interval:
            self._last_line = time.monotonic()
            best = results.standings.rows[:4]
            scores = ", ".join(f"{results.names[row.entry]} {percent(row.score)}" for row in best if row.pairs)
            line = f"{stage}: {played} of {planned} pairs."
            self._console.print(Text(" ".join([line, *([f"{scores}."] if scores else []), *notes])))


def _waiting_note(results: Results) -> str | None:
    if results.tournament.state != pb.TOURNAMENT_STATE_RUNNING:
        return None
    if results.tournament.waiting_for:
        return results.tournament.waiting_for
    entries = zip(results.names, results.tournament.entries, strict=True)
    awaited = [(name, entry) for name, entry in entries if not entry.strategy and entry.is_needed == entry.on_demand]
    names = [name for name, entry in awaited if entry.connected_slots < 4]
    return f"Not connected: {', '.join(names)}." if names else None


def as_table(grid: Grid) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in grid.columns:
        if heading in grid.text_columns:
            table.add_column(heading, overflow="fold")
        else:
            table.add_column(heading, justify="right", no_wrap=True)
    for line in grid.lines:
        table.add_row(*map(Text, line))
    return table
