"""`guandan play`: a table in the terminal."""

import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from guandan.cli import UsageError
from guandan.cli.servers import TokenOption, connect

_NEW_TABLE_OPTIONS = (
    *("rules", "deals", "minutes", "move_seconds", "autoplay"),
    *("bot", "bots", "pace_ms", "private", "seed", "log"),
)


def play(
    context: typer.Context,
    server: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Use this server, not one of our own.")
    ] = None,
    token: TokenOption = None,
    join: Annotated[str | None, typer.Option(metavar="ID", help="Take a seat at a table, or return to yours.")] = None,
    watch: Annotated[str | None, typer.Option(metavar="ID", help="Watch a table.")] = None,
    replay: Annotated[str | None, typer.Option(metavar="ID|FILE", help="Step through a finished match.")] = None,
    tables: Annotated[bool, typer.Option("--list", help="List the server's newest tables.")] = False,
    seat: Annotated[int | None, typer.Option(min=0, max=3, help="With --join: which seat.")] = None,
    line: Annotated[int | None, typer.Option(min=1, help="With --replay FILE: which line's match.")] = None,
    name: Annotated[str, typer.Option(help="Your name at the table.")] = "",
    rules: Annotated[Literal["house", "competition"], typer.Option(help="The rule set.")] = "house",
    deals: Annotated[int, typer.Option(min=0, max=500, help="End after so many deals; 0 plays to A.")] = 0,
    minutes: Annotated[
        int, typer.Option(min=0, max=1440, help="After so long, the deal in progress is the last; 0 is no limit.")
    ] = 0,
    move_seconds: Annotated[int, typer.Option(min=0, max=86400, help="The time for each move; 0 is no limit.")] = 0,
    autoplay: Annotated[
        bool, typer.Option(help="Let the server play for a seat. Without it, three timeouts or leaving forfeit.")
    ] = True,
    bot: Annotated[
        str, typer.Option(metavar="NAME", help="The built-in bot to play with: random, greedy, heuristic or expert.")
    ] = "heuristic",
    bots: Annotated[int, typer.Option(min=0, max=3, help="How many bots; the other seats stay open.")] = 3,
    pace_ms: Annotated[int, typer.Option(min=0, max=10000, help="Milliseconds before each bot's move.")] = 800,
    private: Annotated[bool, typer.Option("--private", help="Admit only those whom you invite.")] = False,
    seed: Annotated[
        int | None, typer.Option(min=-(2**63), max=2**63 - 1, metavar="N", help="Repeatable deals.")
    ] = None,
    log: Annotated[Path | None, typer.Option(metavar="FILE", help="Add the match's log to this file.")] = None,
    report: Annotated[bool, typer.Option(help="Have your last ten cards reported for you.")] = True,
    lang: Annotated[Literal["en", "zh"] | None, typer.Option(help="Defaults to the locale's language.")] = None,
    plain: Annotated[bool, typer.Option("--plain", help="Print lines instead of drawing the screen.")] = False,
) -> None:
    """Play, watch or replay a match in the terminal."""
    modes = {"--join": join, "--watch": watch, "--replay": replay, "--list": tables or None}
    chosen = [flag for flag, value in modes.items() if value is not None]
    options = {option.name: option for option in context.command.params}
    changed = [
        (options[key].secondary_opts or options[key].opts)[0]
        for key in _NEW_TABLE_OPTIONS
        if context.params[key] != options[key].default
    ]
    if chosen and len(clash := chosen + changed) > 1:
        raise UsageError(f"{clash[0]} and {clash[1]} do not go together")
    if not chosen and server is None and (bots < 3 or private or token):
        raise UsageError("nobody else can reach a server of our own: name one with --server")
    if log and server:
        raise UsageError("--log is for a server of our own: use --replay or `guandan export` on this one")
    if (seat is not None and join is None) or (line is not None and replay is None):
        raise UsageError("--seat goes with --join, and --line with --replay")
    for text in (name, bot, join, watch, server):
        if not (text or "").isprintable():
            raise UsageError(f"{text!r} holds characters that cannot be printed")
    if seed is not None:
        print("guandan: whoever knows the seed can work out every hand", file=sys.stderr)

    import asyncio

    from guandan.cli.tables import TerminalUser
    from guandan.terminal import joining
    from guandan.terminal.words import language_of_locale
    from guandan.v1.match_pb2 import Clock, MatchSettings
    from guandan.v1.rules_pb2 import Rules

    settings = MatchSettings(
        rules=Rules(preset=rules),
        deals=deals,
        duration_ms=minutes * 60_000,
        autoplay=autoplay,
        clock=Clock(move_ms=move_seconds * 1000),
        pace_ms=pace_ms,
        is_private=private,
    )
    create_table = partial(joining.create_table, name=name, settings=settings, bots=bots, strategy=bot, seed=seed)
    user = TerminalUser(name, lang or language_of_locale(), report, plain)

    async def run() -> None:
        if replay is not None and (line or os.path.lexists(replay) or not replay.replace("-", "").isalnum()):
            await user.replay_file(replay, line)
        elif not chosen and server is None:
            await user.play_alone(create_table, log)
        else:
            async with connect(server, token) as client:
                if replay is not None:
                    await user.replay(client, replay)
                elif join is not None:
                    await user.visit(await joining.join_table(client, join, name, seat, joining.SavedSeats()))
                elif watch is not None:
                    await user.visit(await joining.watch_table(client, watch))
                elif tables:
                    await user.list_tables(client)
                else:
                    await user.visit(await create_table(client))

    with suppress(KeyboardInterrupt):
        asyncio.run(run())
