"""`guandan njupt`: stand in for the NJUPT competition's server."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from guandan.cli import UsageError, async_command, explain_write_errors
from guandan.cli.servers import own_server


@async_command
async def njupt(
    matches: Annotated[int, typer.Option(min=1, metavar="N", help="How many matches to play.")] = 1,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="Where the clients dial.")] = 23456,
    seed: Annotated[int | None, typer.Option(min=0, max=2**62, metavar="N", help="Makes the deals repeatable.")] = None,
    log: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the match logs here.")] = None,
) -> None:
    """Host one table for four NJUPT clients that you start yourself."""
    from guandan.bridges.njupt.port import HOST, wait_for_port
    from guandan.bridges.njupt.stand_in import seat_clients
    from guandan.client.seat_player import BotFault

    if seed is not None:
        print("guandan: a player who knows the seed can work out the deals", file=sys.stderr)
    with explain_write_errors(log) if log else nullcontext():
        logs = log.open("a", encoding="utf-8") if log else None
    try:
        # A bridged bot that is starting holds this port for a moment, so a short wait is worthwhile.
        listener = await wait_for_port(port, seconds=3)
    except BotFault as fault:
        raise UsageError(str(fault)) from None
    print(f"Waiting for four clients at ws://{HOST}:{listener.getsockname()[1]}/game/NAME", flush=True)
    try:
        async with (
            seat_clients(listener, matches, lambda seat: print(f"Seat {seat} is taken", flush=True)) as table,
            own_server() as admin,
        ):
            for number in range(matches):
                match = await table.play_match(admin, None if seed is None else seed + number)
                team = match.outcome.winner
                result = f"seats {team} and {team + 2} won" if match.outcome.HasField("winner") else "no team won"
                print(f"Match {number + 1}: {result} in {len(match.deals)} deals", flush=True)
                if logs:
                    print((await admin.get_match_log(match.id)).rstrip(), file=logs, flush=True)
    except BotFault as fault:
        print(f"guandan: {fault}", file=sys.stderr)
        raise typer.Exit(1) from None
    finally:
        if logs:
            logs.close()
