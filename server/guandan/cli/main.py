"""The entry point: lists the commands, and turns a user's mistake into one line and exit code 2."""

import io
import logging
import os
import sys
from contextlib import suppress
from typing import Annotated, Final

import typer

from guandan.cli import (
    admin,
    bench,
    bot,
    export,
    ladder,
    match,
    njupt,
    play,
    review,
    rules,
    runner,
    serve,
    tournament,
    tournament_controls,
)
from guandan.portability import is_broken_pipe, use_utf8_for_redirected_output

_OPEN_FILES: Final = 65_536
# The errors whose message is meant for the user. They are listed by name, since importing them all would be slow.
_USER_ERRORS: Final = (
    ("guandan.archives", "BadArchive"),
    ("guandan.cli", "UsageError"),
    ("guandan.client", "ClientError"),
    ("guandan.engine", "InvalidSetup"),
    ("guandan.in_process.worker", "WorkerDied"),
    ("guandan.runner.launcher", "BadBot"),
    ("guandan.runner.sandbox", "SandboxUnavailable"),
    ("guandan.runner.toml_files", "Mistake"),
    ("guandan.server.errors", "CannotStart"),
    ("guandan.server.errors", "StoreFailed"),
)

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


app.command()(match.demo)
app.command()(play.play)
app.command()(match.match)
tournament.app.add_typer(tournament_controls.app)
app.add_typer(tournament.app, name="tournament")
app.add_typer(ladder.app, name="ladder")
app.command()(runner.runner)
app.command(add_help_option=False, context_settings=serve.CONTEXT_SETTINGS)(serve.serve)
app.command()(bench.bench)
app.command()(rules.moves)
app.command()(rules.verify)
app.command()(review.review)
app.command()(export.export)
app.command()(export.backup)
app.add_typer(admin.accounts, name="account")
app.add_typer(admin.tokens, name="token")
app.command()(admin.delete)
app.add_typer(bot.app, name="bot")
app.command()(njupt.njupt)


def main() -> None:
    use_utf8_for_redirected_output()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A Chinese name must not stop a command under a locale that cannot spell it.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Retries with a deadline are not logged: they soon succeed, or end in the command's own error message.
    logging.getLogger("guandan.client.retries").addFilter(lambda record: not getattr(record, "has_deadline", False))
    _allow_many_connections()
    try:
        sys.exit(app(standalone_mode=False))
    except typer.TyperException as error:
        _fail(error.format_message())
    except Exception as error:
        if is_broken_pipe(error):
            # The reader left, as `head` does. Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return
        if not any(isinstance(error, getattr(sys.modules.get(module), name, ())) for module, name in _USER_ERRORS):
            raise
        _fail(str(error))


def _allow_many_connections() -> None:
    """Each connection is an open file, and the usual soft limit is 1,024."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _fail(cause: str) -> None:
    print(f"guandan: {' '.join(cause.splitlines())}", file=sys.stderr)
    sys.exit(2)
