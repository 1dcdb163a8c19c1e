"""`guandan tournament`: run the event that a file describes, and follow or steer one."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from guandan.cli import UsageError, async_command
from guandan.cli.bot import RuntimeOption, SandboxOption
from guandan.cli.outputs import CsvOption, HtmlOption, JsonOption, LogOption, Outputs, exit_code
from guandan.cli.servers import TokenOption, calls_server, connect, own_server

if TYPE_CHECKING:
    from guandan.client import Client
    from guandan.runner.tournaments.plan import Plan

app = typer.Typer(help="Run a competition, and follow or steer one that a server hosts.", rich_markup_mode=None)

OtherServerOption = Annotated[
    str | None, typer.Option("--server", metavar="HOST:PORT", help="Play on this server, rather than start one.")
]
KeepGoingOption = Annotated[bool, typer.Option("--keep-going", help="Leave out a broken bot, and let the rest play.")]
IdArgument = Annotated[str, typer.Argument(metavar="ID", help="From `guandan tournament list`.")]


@app.command()
@async_command
async def run(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml", help="See docs/competitions.md.")],
    database: Annotated[
        str | None, typer.Option(metavar="PATH_OR_URL", help="Keep the event here, so that the same command resumes.")
    ] = None,
    folder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the bots' logs and tokens. [default: FILE.bots]")
    ] = None,
    sandbox: SandboxOption = False,
    runtime: RuntimeOption = None,
    keep_going: KeepGoingOption = False,
    log: LogOption = None,
    csv: CsvOption = None,
    html: HtmlOption = None,
    as_json: JsonOption = False,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Listen here, for remote entrants.")] = "127.0.0.1",
    grpc_port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = 0,
    http_port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = 0,
    server: OtherServerOption = None,
    token: TokenOption = None,
) -> None:
    """Play the tournament that a file describes."""
    from guandan.client.client import connection_of
    from guandan.runner.toml_files import Mistake
    from guandan.runner.tournaments.plan import read_plan
    from guandan.runner.tournaments.preparing import prepare_plan, trials_on
    from guandan.runner.tournaments.running import run_plan

    if server is not None and (database, host, grpc_port, http_port) != (None, "127.0.0.1", 0, 0):
        raise UsageError("--database, --host and the ports are for a server of its own: leave them out with --server")
    plan = read_plan(file, sandbox=sandbox, runtime=runtime or (), keep_going=keep_going)
    outputs = Outputs(as_json, log, csv, html)
    database_files = [Path(database)] if database and "://" not in database else []
    outputs.check(file, *plan.files, *database_files)
    folder = folder or file.with_suffix(".bots")
    warn_of_seed(plan)

    try:
        # Bots are built first, because a stored tournament goes on as soon as its server starts.
        async with (
            prepare_plan(plan, [folder, *database_files], trials_on(own_server)) as plan,
            own_server(database, host, grpc_port, http_port) if server is None else connect(server, token) as client,
        ):
            # A fixed request id lets the same command find its tournament again. It need not be secret if there is a
            # token, since the server keeps each token's request ids apart.
            request_id = "guandan tournament run" if database else None
            if server is not None and connection_of(client).metadata:
                request_id = f"guandan tournament run {plan.settings.title}"
            results = await run_plan(plan, client, folder, request_id=request_id)
            await outputs.write(client, results)
    except Mistake as mistake:
        raise Mistake(f"{file}: {mistake}") from None
    if results.state == "paused":
        print("Paused. The same command goes on from here.", file=sys.stderr)
    raise typer.Exit(exit_code(results))


@app.command("list")
@calls_server
async def list_tournaments(client: "Client") -> None:
    """Print each tournament's id, state, progress and title, newest first."""
    from guandan.runner.tournaments.results import pairs_played, state_of

    async for each in client.list_tournaments():
        print(each.id, state_of(each), f"{pairs_played(each)}/{each.pairs_planned}", each.settings.title, sep="\t")


@app.command()
@calls_server
async def standings(
    client: "Client",
    tournament_id: IdArgument,
    follow: Annotated[bool, typer.Option("--follow", help="Show them live, until the end.")] = False,
    log: LogOption = None,
    csv: CsvOption = None,
    html: HtmlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a tournament's results so far."""
    from guandan.runner.tournaments.results import fetch_results
    from guandan.runner.tournaments.terminal import show_progress

    outputs = Outputs(as_json, log, csv, html)
    outputs.check()
    if follow:
        await show_progress(client, tournament_id)
    await outputs.write(client, await fetch_results(client, tournament_id))


@app.command()
@calls_server
async def pause(client: "Client", tournament_id: IdArgument) -> None:
    """Stop the play and the clocks. For its organiser."""
    await client.pause_tournament(tournament_id)


@app.command()
@calls_server
async def resume(client: "Client", tournament_id: IdArgument) -> None:
    """Undo a pause. For its organiser."""
    await client.resume_tournament(tournament_id)


@app.command()
@calls_server
async def cancel(client: "Client", tournament_id: IdArgument) -> None:
    """End it for good. The pairs that are complete still count. For its organiser."""
    await client.cancel_tournament(tournament_id)


@app.command()
@calls_server
async def delete(client: "Client", tournament_id: IdArgument) -> None:
    """Delete one that is over, with its matches. Needs the admin token."""
    await client.delete_tournament(tournament_id)


def warn_of_seed(plan: "Plan") -> None:
    if plan.file.seed is not None:
        print(
            "guandan: warning: a bot could work the deals out from the seed, so rehearse with it only", file=sys.stderr
        )
