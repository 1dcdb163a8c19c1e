"""The `guandan` command. Each module here parses arguments and wires; heavy imports wait until a command runs."""

from __future__ import annotations

import io
import logging
import os
import resource
import sys
from contextlib import suppress
from typing import Annotated, Final

import typer

from guandan.cli import admin, backup, bench, bot, demo, export, match, moves, njupt, play, serve, tournament, verify
from guandan.cli.usage import UsageError

_OPEN_FILES: Final = 65_536

app = typer.Typer(
    help="A referee for Guandan (掼蛋).",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        from guandan.engine.build import BUILD

        print(f"guandan {version('guandan')} (engine: {BUILD})")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and the engine's build.")
    ] = False,
) -> None:
    pass


app.command()(demo.demo)
app.command()(play.play)
app.command()(match.match)
app.add_typer(tournament.app, name="tournament")
app.command(add_help_option=False, context_settings=serve.OWN_FLAGS)(serve.serve)
app.command()(bench.bench)
app.command()(moves.moves)
app.command()(verify.verify)
app.command()(export.export)
app.command()(backup.backup)
app.add_typer(admin.accounts, name="account")
app.add_typer(admin.tokens, name="token")
app.command()(admin.delete)
app.add_typer(bot.app, name="bot")
app.command()(njupt.njupt)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A Chinese name must not stop a command under a locale that cannot spell it.
        sys.stdout.reconfigure(errors="backslashreplace")
    # A retry with a deadline soon ends in success or in the command's one line of error, so it is not shown.
    logging.getLogger("guandan.client.retries").addFilter(lambda record: not getattr(record, "has_deadline", False))
    _allow_many_connections()
    try:
        sys.exit(app(standalone_mode=False))
    except UsageError as error:
        _fail(str(error))
    except typer.TyperException as error:
        _fail(error.format_message())
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _allow_many_connections() -> None:
    """Each connection is an open file, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _fail(cause: str) -> None:
    print(f"guandan: {' '.join(cause.splitlines())}", file=sys.stderr)
    sys.exit(2)
