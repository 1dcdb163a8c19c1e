"""`guandan match`: a tournament of two."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Final

import typer

from guandan.cli import hosting
from guandan.cli.remote import TokenOption
from guandan.cli.usage import UsageError

if TYPE_CHECKING:
    from guandan.runner.tournaments.plan import Plan

_DEFAULT_BOARDS: Final = 100
_MOST_BOARDS_FOR_SPRT: Final = 20_000
_TRUTHS: Final = {"on": True, "true": True, "off": False, "false": False}

_BOT: Final = "A built-in's name, a Python file, or a prefix and a command: exec:COMMAND."


def match(
    first: Annotated[str, typer.Argument(metavar="BOT", help=_BOT)],
    second: Annotated[str, typer.Argument(metavar="BOT", help="Its opponent.")],
    rules: Annotated[str, typer.Option("--rules", metavar="RULES", help="house or competition.")] = "house",
    switch: Annotated[
        list[str] | None, typer.Option(metavar="NAME=on|off", help="Override a rule. Repeatable.")
    ] = None,
    boards: Annotated[int | None, typer.Option(metavar="N", help="Deals, each played twice. [default: 100]")] = None,
    matches: Annotated[int | None, typer.Option(metavar="N", help="Whole matches, in swapped pairs.")] = None,
    tribute: Annotated[bool, typer.Option("--tribute", help="Open each board with tribute.")] = False,
    sprt: Annotated[bool, typer.Option("--sprt", help="Stop once it is clear if the first is stronger.")] = False,
    elo0: Annotated[float | None, typer.Option(help="The lead that is not stronger. [default: 0]")] = None,
    elo1: Annotated[float | None, typer.Option(help="The lead that is stronger. [default: 20]")] = None,
    alpha: Annotated[float | None, typer.Option(help="The chance of a false yes. [default: 0.05]")] = None,
    beta: Annotated[float | None, typer.Option(help="The chance of a false no. [default: 0.05]")] = None,
    move_seconds: Annotated[float | None, typer.Option(help="For each move. [default: 5, with a bank of 10]")] = None,
    bank_seconds: Annotated[float | None, typer.Option(help="Each seat's reserve at a table.")] = None,
    ready_seconds: Annotated[float | None, typer.Option(help="To start and get ready. [default: 60]")] = None,
    concurrency: Annotated[int | None, typer.Option(metavar="N", help="Pairs in play at once. [default: 64]")] = None,
    memory_mb: Annotated[int | None, typer.Option(metavar="N", help="The limit for each bot process.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Repeat the same deals; for rehearsals.")] = None,
    log: hosting.LogOption = None,
    csv: hosting.CsvOption = None,
    html: hosting.HtmlOption = None,
    as_json: hosting.JsonOption = False,
    server: hosting.OtherServerOption = None,
    token: TokenOption = None,
) -> None:
    """Play two bots against each other, and say which is stronger."""
    if boards is not None and matches is not None:
        raise UsageError("give --boards or --matches, not both")
    if boards is None and matches is None:
        boards = _MOST_BOARDS_FOR_SPRT if sprt else _DEFAULT_BOARDS
    test = _given(elo0=elo0, elo1=elo1, alpha=alpha, beta=beta)
    if test and not sprt:
        raise UsageError(f"--{next(iter(test))} goes with --sprt")
    clock = _given(move_seconds=move_seconds, bank_seconds=bank_seconds, ready_seconds=ready_seconds)
    table = _given(rules=rules, boards=boards, matches=matches, seed=seed, concurrency=concurrency, memory_mb=memory_mb)
    sections = {"": table, "sprt.": test, "clock.": clock}
    options = {section + key: f"--{key.replace('_', '-')}" for section, keys in sections.items() for key in keys}
    table |= _given(
        tribute=tribute, switches=dict(map(_switch, switch or ())), clock=clock, sprt=test if sprt else None
    )
    outputs = hosting.Outputs(as_json, log, csv, html)
    with hosting.explained():
        plan = _plan(table, options, first, second)
        outputs.check(*plan.files)
        hosting.warn_of_seed(plan)
        _play(plan, [first, second], hosting.Venue(server, token), outputs)


def _plan(table: dict[str, Any], options: dict[str, str], first: str, second: str) -> Plan:
    from guandan.runner.launcher import parse_bot
    from guandan.runner.tournaments.file import check_table
    from guandan.runner.tournaments.plan import as_name, make_plan

    for bot in (first, second):
        parse_bot(bot)
    one, other = as_name(first, 28), as_name(second, 28)
    bots = {one: first, other if other != one else f"{other} (2)": second}
    return make_plan(check_table({**table, "title": " vs ".join(bots), "bots": bots}, options), Path.cwd())


def _play(plan: Plan, names: list[str], venue: hosting.Venue, outputs: hosting.Outputs) -> None:
    import asyncio
    import shutil
    import tempfile

    from guandan.runner.tournaments.results import Results
    from guandan.runner.tournaments.running import run_plan

    async def play() -> Results:
        async with venue.client() as client:
            results = await run_plan(plan, client, folder, names=names)
            await outputs.write(client, results)
            return results

    folder, has_faults = Path(tempfile.mkdtemp(prefix="guandan-bots-")), False
    try:
        results = asyncio.run(play())
        has_faults = any(row.crashes or row.illegal or row.timeouts for row in results.rows)
    finally:
        if has_faults:
            print(f"The bots' logs are kept in {folder}", file=sys.stderr)
        else:
            shutil.rmtree(folder, ignore_errors=True)
    raise typer.Exit(hosting.exit_code(results))


def _given(**values: object) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _switch(text: str) -> tuple[str, bool]:
    name, equals, value = text.partition("=")
    if equals and value.lower() not in _TRUTHS:
        raise UsageError(f"--switch {text}: the value must be on or off")
    return name.replace("-", "_"), _TRUTHS.get(value.lower(), True)
