"""`guandan tournament`, and the two commands that play a small tournament: `guandan match` and `guandan demo`."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Final, TextIO

import typer

from guandan.cli import UsageError, async_command, explain_write_errors
from guandan.cli.bot import BotArgument
from guandan.cli.servers import TokenOption, calls_server, connect, own_server

if TYPE_CHECKING:
    from guandan.client import Client
    from guandan.runner.tournaments.plan import Plan
    from guandan.runner.tournaments.results import Results

app = typer.Typer(help="Run a competition, and follow or steer one that a server hosts.", rich_markup_mode=None)

_DEFAULT_BOARDS: Final = 100
_MOST_BOARDS_FOR_SPRT: Final = 20_000
_SWITCH_VALUES: Final = {"on": True, "true": True, "off": False, "false": False}
# Both names must fit in the tournament's title.
_LONGEST_NAME: Final = 28
_NO_VERDICT: Final = 1
_INTERRUPTED: Final = 130
_DEMO: Final = {
    "title": "Demo",
    "rules": "competition",
    "boards": 16,
    "tribute": True,
    "concurrency": 8,
    "bots": {name: name for name in ("heuristic", "greedy", "random")},
}
_DEMO_SECONDS_PER_LINE: Final = 0.25

OtherServerOption = Annotated[
    str | None, typer.Option("--server", metavar="HOST:PORT", help="Play on this server, rather than start one.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the results as one JSON object.")]
LogOption = Annotated[Path | None, typer.Option("--log", metavar="FILE", help="Write the match logs, one a line.")]
CsvOption = Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Write the standings for a spreadsheet.")]
HtmlOption = Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Write a self-contained report.")]
IdArgument = Annotated[str, typer.Argument(metavar="ID", help="From `guandan tournament list`.")]


@app.command()
@async_command
async def run(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml", help="See docs/competitions.md.")],
    database: Annotated[
        str | None, typer.Option(metavar="PATH_OR_URL", help="Keep the event here, so that the same command resumes.")
    ] = None,
    folder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the bots' logs and tokens. [default: FILE.bots]")
    ] = None,
    log: LogOption = None,
    csv: CsvOption = None,
    html: HtmlOption = None,
    as_json: JsonOption = False,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Listen here, for remote entrants.")] = "127.0.0.1",
    grpc_port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = 0,
    http_port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = 0,
    server: OtherServerOption = None,
    token: TokenOption = None,
) -> None:
    """Play the tournament that a file describes."""
    from guandan.client.client import connection_of
    from guandan.runner.toml_files import Mistake
    from guandan.runner.tournaments.plan import read_plan
    from guandan.runner.tournaments.running import run_plan

    if server is not None and (database, host, grpc_port, http_port) != (None, "127.0.0.1", 0, 0):
        raise UsageError("--database, --host and the ports are for a server of its own: leave them out with --server")
    plan = read_plan(file)
    outputs = Outputs(as_json, log, csv, html)
    outputs.check(file, *plan.files, *([Path(database)] if database else []))
    _warn_of_seed(plan)

    async with own_server(database, host, grpc_port, http_port) if server is None else connect(server, token) as client:
        # A fixed request id lets the same command find its tournament again. It need not be secret if there is a
        # token, since the server keeps each token's request ids apart.
        request_id = "guandan tournament run" if database else None
        if server is not None and connection_of(client).metadata:
            request_id = f"guandan tournament run {plan.settings.title}"
        try:
            results = await run_plan(plan, client, folder or file.with_suffix(".bots"), request_id=request_id)
        except Mistake as mistake:
            raise Mistake(f"{file}: {mistake}") from None
        await outputs.write(client, results)
    if results.state == "paused":
        print("Paused. The same command goes on from here.", file=sys.stderr)
    raise typer.Exit(_exit_code(results))


@app.command("list")
@calls_server
async def list_tournaments(client: "Client") -> None:
    """Print each tournament's id, state, progress and title, newest first."""
    from guandan.runner.tournaments.results import state_of

    async for each in client.list_tournaments():
        print(each.id, state_of(each), f"{each.pairs_done}/{each.pairs_planned}", each.settings.title, sep="\t")


@app.command()
@calls_server
async def standings(
    client: "Client",
    tournament_id: IdArgument,
    follow: Annotated[bool, typer.Option("--follow", help="Show them live, until the end.")] = False,
    log: LogOption = None,
    csv: CsvOption = None,
    html: HtmlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a tournament's results so far."""
    from guandan.runner.tournaments.results import fetch_results
    from guandan.runner.tournaments.terminal import show_progress

    outputs = Outputs(as_json, log, csv, html)
    outputs.check()
    if follow:
        await show_progress(client, tournament_id)
    await outputs.write(client, await fetch_results(client, tournament_id))


@app.command()
@calls_server
async def pause(client: "Client", tournament_id: IdArgument) -> None:
    """Stop the play and the clocks. For its organiser."""
    await client.pause_tournament(tournament_id)


@app.command()
@calls_server
async def resume(client: "Client", tournament_id: IdArgument) -> None:
    """Undo a pause. For its organiser."""
    await client.resume_tournament(tournament_id)


@app.command()
@calls_server
async def cancel(client: "Client", tournament_id: IdArgument) -> None:
    """End it for good. The pairs that are complete still count. For its organiser."""
    await client.cancel_tournament(tournament_id)


@app.command()
@calls_server
async def delete(client: "Client", tournament_id: IdArgument) -> None:
    """Delete one that is over, with its matches. Needs the admin token."""
    await client.delete_tournament(tournament_id)


@async_command
async def match(
    first: BotArgument,
    second: Annotated[str, typer.Argument(metavar="BOT", help="Its opponent.")],
    rules: Annotated[str, typer.Option("--rules", metavar="RULES", help="house or competition.")] = "house",
    switch: Annotated[
        list[str] | None, typer.Option(metavar="NAME=on|off", help="Override a rule. Repeatable.")
    ] = None,
    boards: Annotated[int | None, typer.Option(metavar="N", help="Deals, each played twice. [default: 100]")] = None,
    matches: Annotated[int | None, typer.Option(metavar="N", help="Whole matches, in swapped pairs.")] = None,
    tribute: Annotated[bool, typer.Option("--tribute", help="Open each board with tribute.")] = False,
    sprt: Annotated[bool, typer.Option("--sprt", help="Stop once it is clear if the first is stronger.")] = False,
    elo0: Annotated[
        float | None, typer.Option(help="An Elo lead that does not count as stronger. [default: 0]")
    ] = None,
    elo1: Annotated[float | None, typer.Option(help="An Elo lead that counts as stronger. [default: 20]")] = None,
    alpha: Annotated[float | None, typer.Option(help="The chance of a false yes. [default: 0.05]")] = None,
    beta: Annotated[float | None, typer.Option(help="The chance of a false no. [default: 0.05]")] = None,
    move_seconds: Annotated[float | None, typer.Option(help="For each move. [default: 5, with a bank of 10]")] = None,
    bank_seconds: Annotated[float | None, typer.Option(help="Each seat's reserve at a table.")] = None,
    ready_seconds: Annotated[float | None, typer.Option(help="To start and get ready. [default: 60]")] = None,
    concurrency: Annotated[int | None, typer.Option(metavar="N", help="Pairs in play at once. [default: 64]")] = None,
    memory_mb: Annotated[int | None, typer.Option(metavar="N", help="The limit for each bot process.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Repeat the same deals; for rehearsals.")] = None,
    log: LogOption = None,
    csv: CsvOption = None,
    html: HtmlOption = None,
    as_json: JsonOption = False,
    server: OtherServerOption = None,
    token: TokenOption = None,
) -> None:
    """Play two bots against each other, and say which is stronger."""
    import tempfile

    from guandan.runner.launcher import parse_bot
    from guandan.runner.tournaments.file import TournamentFile
    from guandan.runner.tournaments.plan import as_name, make_plan
    from guandan.runner.tournaments.running import run_plan

    if boards is not None and matches is not None:
        raise UsageError("give --boards or --matches, not both")
    if boards is None and matches is None:
        boards = _MOST_BOARDS_FOR_SPRT if sprt else _DEFAULT_BOARDS
    # The options are checked as the tournament file that they amount to.
    test = _given(elo0=elo0, elo1=elo1, alpha=alpha, beta=beta)
    if test and not sprt:
        raise UsageError(f"--{next(iter(test))} goes with --sprt")
    clock = _given(move_seconds=move_seconds, bank_seconds=bank_seconds, ready_seconds=ready_seconds)
    table = _given(rules=rules, boards=boards, matches=matches, seed=seed, concurrency=concurrency, memory_mb=memory_mb)
    sections = {"": table, "sprt.": test, "clock.": clock}
    flags = {section + key: f"--{key.replace('_', '-')}" for section, keys in sections.items() for key in keys}
    table |= _given(
        tribute=tribute, switches=dict(map(_switch, switch or ())), clock=clock, sprt=test if sprt else None
    )
    outputs = Outputs(as_json, log, csv, html)
    for bot in (first, second):
        parse_bot(bot)
    one, other = as_name(first, _LONGEST_NAME), as_name(second, _LONGEST_NAME)
    bots = {one: first, other if other != one else f"{other} (2)": second}
    plan = make_plan(TournamentFile.check({**table, "title": " vs ".join(bots), "bots": bots}, flags), Path.cwd())
    outputs.check(*plan.files)
    _warn_of_seed(plan)

    folder, has_faults = Path(tempfile.mkdtemp(prefix="guandan-bots-")), False
    try:
        async with own_server() if server is None else connect(server, token) as client:
            results = await run_plan(plan, client, folder, names=[first, second])
            await outputs.write(client, results)
        has_faults = any(row.crashes or row.illegal or row.timeouts for row in results.rows)
    finally:
        if has_faults:
            print(f"The bots' logs are kept in {folder}", file=sys.stderr)
        else:
            shutil.rmtree(folder, ignore_errors=True)
    raise typer.Exit(_exit_code(results))


def _given(**values: object) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _switch(text: str) -> tuple[str, bool]:
    name, equals, value = text.partition("=")
    if equals and value.lower() not in _SWITCH_VALUES:
        raise UsageError(f"--switch {text}: the value must be on or off")
    return name.replace("-", "_"), _SWITCH_VALUES.get(value.lower(), True)


@async_command
async def demo() -> None:
    """Watch three bot processes play a small tournament."""
    from tempfile import TemporaryDirectory

    from guandan.runner.tournaments.file import TournamentFile
    from guandan.runner.tournaments.first_table import show_first_table
    from guandan.runner.tournaments.plan import make_plan
    from guandan.runner.tournaments.running import run_plan
    from guandan.runner.tournaments.terminal import open_console

    console = open_console()
    with TemporaryDirectory(prefix="guandan-demo-") as folder:
        async with own_server() as client:
            console.print(f"The referee is at {client.server}. Three bot processes are joining.")
            plan = make_plan(TournamentFile.check(_DEMO), Path(folder))
            show = partial(show_first_table, client, console, _DEMO_SECONDS_PER_LINE if console.is_terminal else 0)
            results = await run_plan(plan, client, Path(folder), before_progress=show)
            await Outputs().write(client, results)
    console.print("\nNext: `guandan bot new`, then `guandan match my_bot.py heuristic`.")
    raise typer.Exit(_exit_code(results))


@dataclass(frozen=True)
class Outputs:
    """Where the results go, as the options say."""

    as_json: bool = False
    log: Path | None = None
    csv: Path | None = None
    html: Path | None = None

    def check(self, *inputs: Path) -> None:
        """Refuse a file that cannot be written or is one of `inputs`, before any play. No file is changed."""
        # Path.resolve raises for a loop of links.
        taken = set(map(os.path.realpath, inputs))
        for path in filter(None, (self.log, self.csv, self.html)):
            if (real := os.path.realpath(path)) in taken:
                raise UsageError(f"{path} is an input or another output, and would be overwritten: choose another file")
            taken.add(real)
            with explain_write_errors(path):
                if not path.is_fifo():
                    existed = path.exists()
                    path.open("a").close()
                    if not existed:
                        Path(real).unlink()

    async def write(self, client: "Client", results: "Results") -> None:
        from guandan.runner.tournaments.report import html_report
        from guandan.runner.tournaments.results import match_logs
        from guandan.runner.tournaments.terminal import open_console, print_results

        try:
            if self.csv:
                with writing(self.csv) as file:
                    file.write(results.as_csv())
            if self.html:
                with writing(self.html) as file:
                    file.write(html_report(results))
            if self.log:
                with writing(self.log) as file:
                    async for log in match_logs(client, results.tournament.id):
                        print(log, file=file)
        finally:
            if self.as_json:
                print(results.as_json())
            else:
                print_results(open_console(), results)


def _exit_code(results: "Results") -> int:
    if results.state != "finished":
        return _INTERRUPTED
    return _NO_VERDICT if results.compares_nothing else 0


def _warn_of_seed(plan: "Plan") -> None:
    if plan.seed is not None:
        print(
            "guandan: warning: a bot could work the deals out from the seed, so rehearse with it only", file=sys.stderr
        )


@contextmanager
def writing(path: Path) -> Iterator[TextIO]:
    """The file is opened only once all its text is in hand, so that Ctrl-C or a lost server leaves it as it was."""
    from tempfile import TemporaryFile

    with explain_write_errors(path), TemporaryFile("w+", encoding="utf-8", newline="") as draft:
        yield draft
        draft.seek(0)
        with path.open("w", encoding="utf-8", newline="") as file:
            shutil.copyfileobj(draft, file)
