"""`guandan export` and `guandan backup`: copy out what a server has stored."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable, Iterable
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from guandan.cli import UsageError, async_command
from guandan.cli.servers import ServerOption, TokenOption, connect

if TYPE_CHECKING:
    from guandan.client import Client, ClientError
    from guandan.server.errors import Refused


@async_command
async def export(
    match_ids: Annotated[list[str] | None, typer.Argument(help="By default, every match that is over.")] = None,
    tournament: Annotated[str, typer.Option(metavar="ID", help="Only this tournament's matches.")] = "",
    database: Annotated[Path | None, typer.Option(help="Read this file, rather than call a server.")] = None,
    server: ServerOption = None,
    token: TokenOption = None,
) -> None:
    """Print match logs, one a line, oldest first."""

    if database and server:
        raise UsageError("give --database or --server, not both")
    if match_ids and tournament:
        raise UsageError("give match ids or --tournament, not both")
    if database is None:
        async with connect(server, token) as client:
            await _from_server(client, match_ids, tournament)
    else:
        await _from_file(database, match_ids, tournament)


@async_command
async def backup(database: Path, target: Path) -> None:
    """Copy an SQLite database to a new file, even while it is being served."""
    from guandan.server.errors import StoreFailed
    from guandan.server.store.database import back_up
    from guandan.server.store.sqlite import ReadOnlyDatabase

    if target.exists():
        raise UsageError(f"{target} exists: choose a new name")
    try:
        async with aclosing(ReadOnlyDatabase(database)) as source:
            await back_up(source, target)
    except (StoreFailed, OSError) as error:
        raise UsageError(f"cannot write {target}: {getattr(error, 'strerror', error)}") from None


async def _from_server(client: Client, match_ids: list[str] | None, tournament: str) -> None:
    from guandan.client import ClientError
    from guandan.v1.match_pb2 import MATCH_STATE_ABORTED, MATCH_STATE_FINISHED

    if not match_ids:
        over = client.list_matches(states=[MATCH_STATE_FINISHED, MATCH_STATE_ABORTED], tournament_id=tournament)
        match_ids = [match.id async for match in over if not match.sealed][::-1]
    await _print_logs(match_ids, client.get_match_log, ClientError)


async def _from_file(path: Path, match_ids: list[str] | None, tournament: str) -> None:
    from guandan.server.errors import Refused
    from guandan.server.ops.maintenance import stored_match_log
    from guandan.server.store.matches import MatchStore
    from guandan.server.store.sqlite import ReadOnlyDatabase

    async with aclosing(ReadOnlyDatabase(path)) as database:
        match_ids = match_ids or await MatchStore(database).ended_ids(tournament)
        await _print_logs(match_ids, partial(stored_match_log, database), Refused)


async def _print_logs(
    match_ids: Iterable[str], match_log_of: Callable[[str], Awaitable[str]], refusal: type[ClientError | Refused]
) -> None:
    """A match whose log is refused is reported, and the rest are still printed."""
    failed = False
    for match_id in match_ids:
        try:
            print(await match_log_of(match_id))
        except refusal as error:
            if error.reason == "UNAVAILABLE":
                raise
            print(f"guandan: match {match_id}: {error}", file=sys.stderr)
            failed = True
    if failed:
        raise typer.Exit(2)
