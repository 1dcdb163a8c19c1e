"""`guandan bot`: write, check and run a bot."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from guandan.cli import UsageError, async_command, explain_write_errors, printable
from guandan.cli.servers import ServerOption, TokenOption, own_server
from guandan.portability import join_command

app = typer.Typer(help="Write, check and run a bot.", rich_markup_mode=None)

BotArgument = Annotated[
    str,
    typer.Argument(metavar="BOT", help="A built-in's name, a Python file, a folder, a zip, or exec:COMMAND."),
]
SandboxOption = Annotated[bool, typer.Option("--sandbox", help="Run bots in the sandbox, as a ladder would.")]
RuntimeOption = Annotated[
    list[Path] | None,
    typer.Option(metavar="DIR", help="With --sandbox: a virtual environment or folder that bots may read. Repeatable."),
]


@app.command()
def new(file: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("my_bot.py")) -> None:
    """Write a starter bot."""
    from importlib.resources import files

    if file.suffix != ".py":
        raise UsageError(f"{file} is not the name of a Python file: end it with .py")
    starter = files("guandan.client").joinpath("starter.py").read_text(encoding="utf-8")
    if os.path.lexists(file):
        raise UsageError(f"{file} already exists: choose another name")
    with explain_write_errors(file), file.open("x", encoding="utf-8") as target:
        target.write(starter)
    print(f"Wrote {file}. Next: {join_command(['guandan', 'bot', 'check', str(file)])}")


@app.command()
def run(bot: BotArgument, server: ServerOption = None, token: TokenOption = None) -> None:
    """Play every seat that a token is given. Separate several tokens with commas."""
    from guandan.runner.launcher import parse_bot
    from guandan.runner.launcher.foreground import run_in_foreground

    raise typer.Exit(run_in_foreground(parse_bot(bot), server, token))


@app.command()
@async_command
async def check(
    bot: BotArgument,
    preset: Annotated[
        str, typer.Option("--rules", metavar="RULES", help="house, or competition: the default for a bridged bot.")
    ] = "",
    only: Annotated[str | None, typer.Option(metavar="CHECK", help="Play just this check's match.")] = None,
    move_seconds: Annotated[float, typer.Option(help="The time for each move.")] = 10,
    ready_seconds: Annotated[float, typer.Option(help="The time to start and get ready.")] = 60,
    sandboxed: SandboxOption = False,
    runtime: RuntimeOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Put a bot through every kind of turn, and a dropped connection, on a server of its own."""
    from guandan.engine import Rules
    from guandan.runner.checking import CHECKS, check_bot
    from guandan.runner.launcher import parse_bot
    from guandan.runner.sandbox import open_sandbox
    from guandan.runner.temporary_folders import TemporaryFolder

    if runtime and not sandboxed:
        raise UsageError("--runtime is for the sandbox: add --sandbox")
    spec = parse_bot(bot, sandboxed=sandboxed)
    preset = preset or ("competition" if spec.is_bridged else "house")
    rules = Rules.named(preset)
    spec.check_rules(rules)
    if only not in (None, *CHECKS):
        raise UsageError(f"no check is called {only!r}: use one of {', '.join(CHECKS)}")
    for option, seconds in (("--move-seconds", move_seconds), ("--ready-seconds", ready_seconds)):
        if not 0.1 <= seconds <= 3600:
            raise UsageError(f"{option} must be from 0.1 to 3600, not {seconds:g}")

    sandbox = await open_sandbox(runtime or ()) if sandboxed else None
    with TemporaryFolder("check") as folder:
        async with own_server() as admin:
            results = await check_bot(
                spec,
                admin,
                folder,
                rules,
                only=only,
                move_seconds=move_seconds,
                ready_seconds=ready_seconds,
                sandbox=sandbox,
            )
    command = ["guandan", "bot", "check", bot, "--rules", preset, "--move-seconds", f"{move_seconds:g}"]
    if sandboxed:
        command += ["--sandbox", *(f"--runtime={each}" for each in runtime or ())]
    checks = [result.as_json(command) for result in results]
    passed = all(result.status != "failed" for result in results)
    if as_json:
        print(json.dumps({"bot": bot, "rules": preset, "ok": passed, "checks": checks}))
    else:
        _print_checks(checks)
    raise typer.Exit(0 if passed else 1)


def _print_checks(checks: list[dict[str, str]]) -> None:
    for each in checks:
        status = "FAILED" if each["status"] == "failed" else each["status"]
        print(printable(f"{status:8}{each['check']}" + (f": {each['why']}" if each["why"] else "")))
        for label in ("position", "output", "replay", "python"):
            for number, line in enumerate(each.get(label, "").splitlines()):
                print(f"{'':8}{'' if number else label:10}{printable(line)}")
    statuses = [each["status"] for each in checks]
    print(", ".join(f"{statuses.count(status)} {status}" for status in ("passed", "failed", "skipped")))
