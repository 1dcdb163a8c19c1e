"""The two commands that play a small tournament with no file: `guandan match` and `guandan demo`."""

import gc
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Final

import typer

from guandan.cli import UsageError, async_command, explain_write_errors
from guandan.cli.bot import BotArgument, RuntimeOption, SandboxOption
from guandan.cli.outputs import CsvOption, HtmlOption, JsonOption, LogOption, Outputs, exit_code
from guandan.cli.servers import TokenOption, connect, own_server
from guandan.cli.tournament import KeepGoingOption, OtherServerOption, warn_of_seed

if TYPE_CHECKING:
    from guandan.runner.tournaments.plan import Plan
    from guandan.runner.tournaments.results import Results

_DEFAULT_BOARDS: Final = 100
_MATCH_LOGS: Final = "matches.jsonl"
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
    in_process: Annotated[
        bool, typer.Option("--in-process", help="Play Python and built-in bots on all cores, with no server.")
    ] = False,
    show_output: Annotated[
        bool, typer.Option("--show-output", help="Show what the bots print, on standard error.")
    ] = False,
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
    from guandan.runner.tournaments.preparing import prepare_plan, trials_on
    from guandan.runner.tournaments.running import run_plan

    needs_server = {"--sandbox": sandbox, "--runtime": runtime, "--server": server, "--token": token}
    if in_process and (flag := next((flag for flag, value in needs_server.items() if value), None)):
        raise UsageError(f"--in-process uses no server and no sandbox: leave out either it or {flag}")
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
    if in_process:
        _require_python_bots(plan)
    if folder:
        with explain_write_errors(folder):
            folder.mkdir(parents=True, exist_ok=True)
        if any(bot.folder and bot.folder.samefile(folder) for bot in plan.launched):
            # Each process gets a copy of the bot's folder, which would hold the copies and logs of the others.
            raise UsageError(f"--folder is a bot's own folder: give another, such as {folder / 'runs'}")
    outputs = Outputs(as_json, log, csv, html)
    outputs.check(*plan.files)
    warn_of_seed(plan)

    temporary = TemporaryFolder("bots")
    with temporary, nullcontext(temporary.path) if folder is None else _folder_for_run(folder) as logs:
        outputs = replace(outputs, second_log=folder and logs / _MATCH_LOGS)
        if in_process:
            results = await _play_in_process(plan, logs, folder or logs, outputs, show_output)
        else:
            async with (
                prepare_plan(plan, [folder or logs], trials_on(own_server)) as plan,
                own_server() if server is None else connect(server, token) as client,
            ):
                results = await run_plan(plan, client, logs, show_output=show_output, leave_out=folder)
                await outputs.write(client, results)
        if any(row.crashes or row.illegal or row.timeouts for row in results.rows):
            if folder is None:
                temporary.keep()
            print(f"The bots' logs are kept in {logs}", file=sys.stderr)
    raise typer.Exit(exit_code(results))


async def _play_in_process(plan: "Plan", logs: Path, leave_out: Path, outputs: Outputs, show_output: bool) -> "Results":
    from guandan.in_process.tournament import InProcessTournament, try_bot
    from guandan.runner.tournaments.preparing import prepare_plan

    # Collections then pass over the imported modules, which would take a quarter of a second at exit.
    gc.freeze()
    keeps_match_logs = bool(outputs.log or outputs.second_log)
    async with prepare_plan(plan, [], nullcontext(try_bot)) as plan:
        with closing(InProcessTournament(plan, logs, leave_out, keeps_match_logs)) as tournament:
            results = await tournament.run(show_output)
            await outputs.write_from(tournament.match_logs, results)
    return results


def _require_python_bots(plan: "Plan") -> None:
    for bot in plan.launched:
        if bot.python_target is None:
            raise UsageError(f"--in-process plays only Python and built-in bots: leave it out to play {bot.text}")


@contextmanager
def _folder_for_run(folder: Path) -> Iterator[Path]:
    """`folder`, or if it holds an earlier run's files, the first of `run-2`, `run-3` and so on that is free in it."""
    with explain_write_errors(folder):
        own = next(filter(_claim, chain([folder], (folder / f"run-{number}" for number in count(2)))))
    if own != folder:
        print(f"{folder} holds an earlier run, so this one is kept in {own}", file=sys.stderr)
    try:
        yield own
    except BaseException:
        with suppress(OSError):
            if not (own / _MATCH_LOGS).stat().st_size:
                (own / _MATCH_LOGS).unlink()
        raise


def _claim(folder: Path) -> bool:
    """Create the file for the match logs, so that no run that starts meanwhile takes the same folder."""
    if any(folder.glob("*-[0-9]*.log")):
        return False
    try:
        folder.mkdir(exist_ok=True)
        (folder / _MATCH_LOGS).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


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
