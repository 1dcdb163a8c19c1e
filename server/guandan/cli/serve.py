"""`guandan serve`. Its flags are made from the fields of `Settings`, so the two cannot drift apart."""

import argparse
from typing import TYPE_CHECKING, NoReturn

import typer

from guandan.cli import UsageError

if TYPE_CHECKING:
    from guandan.server import Settings

# Typer passes every argument through, for `read_settings` to parse.
CONTEXT_SETTINGS = {"allow_extra_args": True, "ignore_unknown_options": True}


def serve(context: typer.Context) -> None:
    """Run the server."""
    settings = read_settings(context.args)

    import asyncio

    from guandan.server import configure_logs
    from guandan.server.process import serve_until_signalled

    configure_logs(settings.log_level)
    asyncio.run(serve_until_signalled(settings))


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def read_settings(arguments: list[str]) -> "Settings":
    from pydantic import ValidationError

    from guandan.server import Settings

    parser = _Parser(
        prog="guandan serve",
        usage="%(prog)s [OPTIONS]",
        description="Run the server. Each option is also a variable: --grpc-port is GUANDAN_GRPC_PORT.",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    for name, field in Settings.model_fields.items():
        meaning = f"{field.description}" + ("" if field.default in (None, ()) else f" [default: {field.default}]")
        if field.annotation == bool | None:
            parser.add_argument(_flag(name), action=argparse.BooleanOptionalAction, help=meaning)
        else:
            parser.add_argument(_flag(name), metavar=name.rpartition("_")[2].upper(), help=meaning)
    flags = vars(parser.parse_args(arguments))
    try:
        return Settings(**flags)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        names = [_flag(str(name)) if name in flags else f"GUANDAN_{str(name).upper()}" for name in error["loc"][:1]]
        raise UsageError(": ".join([*names, error["msg"].removeprefix("Value error, ")])) from None


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
