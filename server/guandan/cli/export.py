"""`guandan export`."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from guandan.cli.remote import ServerOption, TokenOption, with_client
from guandan.cli.usage import UsageError

if TYPE_CHECKING:
    from guandan.client import Client, ClientError
    from guandan.server.errors import Refused


def export(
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
        with_client(server, token, partial(_from_server, match_ids=match_ids, tournament=tournament))
        return

    import asyncio

    asyncio.run(_from_file(database, match_ids, tournament))


async def _from_server(client: Client, match_ids: list[str] | None, tournament: str) -> None:
    from guandan.client import ClientError
    from guandan.v1.match_pb2 import MATCH_STATE_ABORTED, MATCH_STATE_FINISHED

    if not match_ids:
        over = client.list_matches(states=[MATCH_STATE_FINISHED, MATCH_STATE_ABORTED], tournament_id=tournament)
        match_ids = [match.id async for match in over if not match.sealed][::-1]
    await _print_logs(match_ids, client.get_match_log, ClientError)


async def _from_file(path: Path, match_ids: list[str] | None, tournament: str) -> None:
    from guandan.server.errors import CannotStart, Refused, StoreFailed
    from guandan.server.ops.maintenance import reading, stored_match_log
    from guandan.server.store.matches import MatchStore

    try:
        async with reading(path) as database:
            match_ids = match_ids or await MatchStore(database).ended_ids(tournament)
            await _print_logs(match_ids, partial(stored_match_log, database), Refused)
    except (CannotStart, StoreFailed) as error:
        raise UsageError(str(error)) from None


async def _print_logs(
    match_ids: Iterable[str], match_log_of: Callable[[str], Awaitable[str]], refusal: type[ClientError | Refused]
) -> None:
    """One match that cannot be had does not cost the others."""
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
