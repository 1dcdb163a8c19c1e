"""The two commands that play a small tournament with no file: `guandan match` and `guandan demo`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Final

import typer

from guandan.cli import UsageError, async_command, explain_write_errors
from guandan.cli.bot import BotArgument, RuntimeOption, SandboxOption
from guandan.cli.outputs import CsvOption, HtmlOption, JsonOption, LogOption, Outputs, exit_code
from guandan.cli.servers import TokenOption, connect, own_server
from guandan.cli.tournament import KeepGoingOption, OtherServerOption, warn_of_seed

_DEFAULT_BOARDS: Final = 100
_MOST_BOARDS_FOR_SPRT: Final = 20_000
_SWITCH_VALUES: Final = {"on": True, "true": True, "off": False, "false": False}
# Both names must fit in the tournament's title.
_LONGEST_NAME: Final = 28
_DEMO: Final = {
    "title": "Demo",
    "rules": "competition",
    "boards": 16,
    "tribute": True,
    "concurrency": 8,
    "bots": {name: name for name in ("heuristic", "greedy", "random")},
}
_DEMO_SECONDS_PER_LINE: Final = 0.25


@async_command
async def match(
    first: BotArgument,
    second: Annotated[str, typer.Argument(metavar="BOT", help="Its opponent.")],
    more: Annotated[list[str] | None, typer.Argument(metavar="[BOT]...", help="More, for a round robin.")] = None,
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
    sandbox: SandboxOption = False,
    runtime: RuntimeOption = None,
    keep_going: KeepGoingOption = False,
    folder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the bots' logs here, and the match logs as matches.jsonl.")
    ] = None,
    log: LogOption = None,
    csv: CsvOption = None,
    html: HtmlOption = None,
    as_json: JsonOption = False,
    server: OtherServerOption = None,
    token: TokenOption = None,
) -> None:
    """Play bots against each other, and say which is stronger."""
    from guandan.runner.temporary_folders import TemporaryFolder
    from guandan.runner.tournaments.file import TournamentFile
    from guandan.runner.tournaments.plan import make_plan
    from guandan.runner.tournaments.preparing import prepare_plan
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
    bots = _named([first, second, *(more or ())])
    table |= {"title": " vs ".join(bots) if len(bots) == 2 else f"{len(bots)} bots", "bots": bots}
    table |= {"sandbox": sandbox, "runtime": [str(path) for path in runtime or ()]}
    plan = make_plan(TournamentFile.check(table, flags), Path.cwd(), keep_going=keep_going, is_typed=True)
    if folder:
        with explain_write_errors(folder):
            folder.mkdir(parents=True, exist_ok=True)
    outputs = Outputs(as_json, log, csv, html, folder and folder / "matches.jsonl")
    outputs.check(*plan.files)
    warn_of_seed(plan)

    temporary = TemporaryFolder("bots")
    logs = folder or temporary.path
    with temporary:
        async with (
            prepare_plan(plan, [logs], own_server) as plan,
            own_server() if server is None else connect(server, token) as client,
        ):
            results = await run_plan(plan, client, logs)
            await outputs.write(client, results)
        if any(row.crashes or row.illegal or row.timeouts for row in results.rows):
            if folder is None:
                temporary.keep()
            print(f"The bots' logs are kept in {logs}", file=sys.stderr)
    raise typer.Exit(exit_code(results))


def _named(texts: list[str]) -> dict[str, str]:
    """Each BOT under a name that the server accepts, and that differs from the others by more than letter case."""
    from guandan.runner.tournaments.plan import as_name

    bots: dict[str, str] = {}
    for number, text in enumerate(texts, 1):
        name = as_name(text, _LONGEST_NAME)
        while name.casefold() in map(str.casefold, bots):
            name += f" ({number})"
        bots[name] = text
    return bots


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
    from guandan.runner.temporary_folders import TemporaryFolder
    from guandan.runner.tournaments.file import TournamentFile
    from guandan.runner.tournaments.first_table import show_first_table
    from guandan.runner.tournaments.plan import make_plan
    from guandan.runner.tournaments.running import run_plan
    from guandan.runner.tournaments.terminal import open_console

    console = open_console()
    with TemporaryFolder("demo") as folder:
        async with own_server() as client:
            console.print(f"The referee is at {client.server}. Three bot processes are joining.")
            plan = make_plan(TournamentFile.check(_DEMO), folder)
            show = partial(show_first_table, client, console, _DEMO_SECONDS_PER_LINE if console.is_terminal else 0)
            results = await run_plan(plan, client, folder, before_progress=show)
            await Outputs().write(client, results)
    console.print("\nNext: `guandan bot new`, then `guandan match my_bot.py heuristic`.")
    raise typer.Exit(exit_code(results))
