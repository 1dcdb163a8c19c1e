"""`guandan tournament`: run a competition, and follow or steer one that a server hosts."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from guandan.cli import hosting
from guandan.cli.remote import ServerOption, TokenOption
from guandan.cli.usage import UsageError

if TYPE_CHECKING:
    from guandan.client import Client

app = typer.Typer(help="Run a competition, and follow or steer one that a server hosts.", rich_markup_mode=None)

IdArgument = Annotated[str, typer.Argument(metavar="ID", help="From `guandan tournament list`.")]


@app.command()
def run(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml", help="See docs/competitions.md.")],
    database: Annotated[
        str | None, typer.Option(metavar="PATH_OR_URL", help="Keep the event here, so that the same command resumes.")
    ] = None,
    folder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the bots' logs and tokens. [default: FILE.bots]")
    ] = None,
    log: hosting.LogOption = None,
    csv: hosting.CsvOption = None,
    html: hosting.HtmlOption = None,
    as_json: hosting.JsonOption = False,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Listen here, for remote entrants.")] = "127.0.0.1",
    grpc_port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = 0,
    http_port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = 0,
    server: hosting.OtherServerOption = None,
    token: TokenOption = None,
) -> None:
    """Play the tournament that a file describes."""
    import asyncio

    from guandan.client.client import connection_of
    from guandan.runner.tournaments.file import Mistake
    from guandan.runner.tournaments.plan import read_plan
    from guandan.runner.tournaments.results import Results
    from guandan.runner.tournaments.running import run_plan

    venue = hosting.Venue(server, token, database, host, grpc_port, http_port)
    if server is not None and venue != hosting.Venue(server, token):
        raise UsageError("--database, --host and the ports are for a server of its own: leave them out with --server")
    outputs = hosting.Outputs(as_json, log, csv, html)

    async def play() -> Results:
        async with venue.client() as client:
            # A request id finds only its own caller's tournament, so with a token it need not be secret.
            request_id = "guandan tournament run" if database else None
            if server is not None and connection_of(client).metadata:
                request_id = f"guandan tournament run {plan.settings.title}"
            try:
                results = await run_plan(plan, client, folder or file.with_suffix(".bots"), request_id=request_id)
            except Mistake as mistake:
                raise Mistake(f"{file}: {mistake}") from None
            await outputs.write(client, results)
            return results

    with hosting.explained():
        plan = read_plan(file)
        outputs.check(file, *plan.files, *([Path(database)] if database else []))
        hosting.warn_of_seed(plan)
        results = asyncio.run(play())
    if results.state == "paused":
        print("Paused. The same command goes on from here.", file=sys.stderr)
    raise typer.Exit(hosting.exit_code(results))


@app.command("list")
def list_tournaments(server: ServerOption = None, token: TokenOption = None) -> None:
    """Print each tournament's id, state, progress and title, newest first."""
    from guandan.runner.tournaments.results import state_of

    async def work(client: Client) -> None:
        async for each in client.list_tournaments():
            print(each.id, state_of(each), f"{each.pairs_done}/{each.pairs_planned}", each.settings.title, sep="\t")

    _with_client(server, token, work)


@app.command()
def standings(
    tournament_id: IdArgument,
    follow: Annotated[bool, typer.Option("--follow", help="Show them live, until the end.")] = False,
    log: hosting.LogOption = None,
    csv: hosting.CsvOption = None,
    html: hosting.HtmlOption = None,
    as_json: hosting.JsonOption = False,
    server: ServerOption = None,
    token: TokenOption = None,
) -> None:
    """Print a tournament's results so far."""
    from guandan.runner.tournaments.following import results_of, show_progress

    outputs = hosting.Outputs(as_json, log, csv, html)
    outputs.check()

    async def work(client: Client) -> None:
        if follow:
            await show_progress(client, tournament_id)
        await outputs.write(client, await results_of(client, tournament_id))

    _with_client(server, token, work)


@app.command()
def pause(tournament_id: IdArgument, server: ServerOption = None, token: TokenOption = None) -> None:
    """Stop the play and the clocks. For its organiser."""
    _with_client(server, token, lambda client: client.pause_tournament(tournament_id))


@app.command()
def resume(tournament_id: IdArgument, server: ServerOption = None, token: TokenOption = None) -> None:
    """Undo a pause. For its organiser."""
    _with_client(server, token, lambda client: client.resume_tournament(tournament_id))


@app.command()
def cancel(tournament_id: IdArgument, server: ServerOption = None, token: TokenOption = None) -> None:
    """End it for good. The pairs that are complete still count. For its organiser."""
    _with_client(server, token, lambda client: client.cancel_tournament(tournament_id))


@app.command()
def delete(tournament_id: IdArgument, server: ServerOption = None, token: TokenOption = None) -> None:
    """Delete one that is over, with its matches. Needs the admin token."""
    _with_client(server, token, lambda client: client.delete_tournament(tournament_id))


def _with_client(server: str | None, token: str | None, work: Callable[[Client], Awaitable[None]]) -> None:
    import asyncio

    from guandan.client import Client

    async def connected() -> None:
        async with Client(server, token) as client:
            await work(client)

    with hosting.explained():
        asyncio.run(connected())
