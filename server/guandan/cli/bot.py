"""`guandan bot`: write, check and run a bot."""

from __future__ import annotations

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from guandan.cli.remote import ServerOption, TokenOption
from guandan.cli.usage import UsageError

if TYPE_CHECKING:
    from guandan.runner.checking import Result
    from guandan.runner.launcher import BotSpec

app = typer.Typer(help="Write, check and run a bot.", rich_markup_mode=None)

BotArgument = Annotated[
    str,
    typer.Argument(metavar="BOT", help="A built-in's name, a Python file, or a prefix and a command: exec:COMMAND."),
]


@app.command()
def new(file: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("my_bot.py")) -> None:
    """Write a starter bot."""
    from importlib.resources import files

    if file.suffix != ".py":
        raise UsageError(f"{file} is not the name of a Python file: end it with .py")
    starter = files("guandan.client").joinpath("starter.py").read_text(encoding="utf-8")
    try:
        with file.open("x", encoding="utf-8") as target:
            target.write(starter)
    except FileExistsError:
        raise UsageError(f"{file} already exists: choose another name") from None
    except OSError as error:
        raise UsageError(f"cannot write {file}: {error.strerror}") from None
    print(f"Wrote {file}. Next: guandan bot check {shlex.quote(str(file))}")


@app.command()
def run(bot: BotArgument, server: ServerOption = None, token: TokenOption = None) -> None:
    """Play a token's seats until the server has no more. Several tokens go with commas between."""
    from guandan.client import ClientError
    from guandan.runner.launcher.foreground import run_in_foreground

    try:
        code = run_in_foreground(_parse(bot), server, token)
    except ClientError as error:
        raise UsageError(str(error)) from None
    raise typer.Exit(code)


@app.command()
def check(
    bot: BotArgument,
    preset: Annotated[
        str, typer.Option("--rules", metavar="RULES", help="house, or competition: the default for a bridged bot.")
    ] = "",
    only: Annotated[str | None, typer.Option(metavar="CHECK", help="Play just this check's match.")] = None,
    move_seconds: Annotated[float, typer.Option(help="The time for each move.")] = 10,
    ready_seconds: Annotated[float, typer.Option(help="The time to start and get ready.")] = 60,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Put a bot through every kind of turn, and a dropped connection, on a server of its own."""
    import asyncio
    from tempfile import TemporaryDirectory

    from guandan.cli.own_server import own_server
    from guandan.client import Client
    from guandan.engine import InvalidSetup, Rules
    from guandan.runner.checking import CHECKS, check_bot
    from guandan.runner.launcher import BadBot

    spec = _parse(bot)
    preset = preset or ("competition" if spec.is_bridged else "house")
    try:
        rules = Rules.named(preset)
        spec.check_rules(rules)
    except (InvalidSetup, BadBot) as error:
        raise UsageError(str(error)) from None
    if only not in (None, *CHECKS):
        raise UsageError(f"no check is called {only!r}: use one of {', '.join(CHECKS)}")
    for option, seconds in (("--move-seconds", move_seconds), ("--ready-seconds", ready_seconds)):
        if not 0.1 <= seconds <= 3600:
            raise UsageError(f"{option} must be from 0.1 to 3600, not {seconds:g}")

    async def examine(folder: Path) -> list[Result]:
        async with (
            own_server(folder) as server,
            Client(f"grpc://{server.grpc_address}", server.admin_token) as admin,
        ):
            return await check_bot(
                spec, admin, folder, rules=rules, only=only, move_seconds=move_seconds, ready_seconds=ready_seconds
            )

    with TemporaryDirectory(prefix="guandan-check-", ignore_cleanup_errors=True) as folder:
        results = asyncio.run(examine(Path(folder)))
    command = ["guandan", "bot", "check", bot, "--rules", preset, "--move-seconds", f"{move_seconds:g}"]
    checks = [_as_json(result, command) for result in results]
    passed = all(result.status != "failed" for result in results)
    if as_json:
        print(json.dumps({"bot": bot, "rules": preset, "ok": passed, "checks": checks}))
    else:
        _print_checks(checks)
    raise typer.Exit(0 if passed else 1)


def _parse(bot: str) -> BotSpec:
    from guandan.runner.launcher import BadBot, parse_bot

    try:
        return parse_bot(bot)
    except BadBot as error:
        raise UsageError(str(error)) from None


def _as_json(result: Result, command: list[str]) -> dict[str, str]:
    fields = {"check": result.check, "status": result.status, "why": result.why}
    if finding := result.finding:
        replay = shlex.join([*command, "--only", finding.scenario])
        fields |= {"position": finding.position, "output": result.output, "replay": replay, "python": finding.python}
    return fields


def _print_checks(checks: list[dict[str, str]]) -> None:
    for each in checks:
        status = "FAILED" if each["status"] == "failed" else each["status"]
        print(_printable(f"{status:8}{each['check']}" + (f": {each['why']}" if each["why"] else "")))
        for label in ("position", "output", "replay", "python"):
            for number, line in enumerate(each.get(label, "").splitlines()):
                print(f"{'':8}{'' if number else label:10}{_printable(line)}")
    statuses = [each["status"] for each in checks]
    print(", ".join(f"{statuses.count(status)} {status}" for status in ("passed", "failed", "skipped")))


def _printable(text: str) -> str:
    """What a bot wrote must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
