"""Has a server play a plan: creates or finds the tournament, launches its bots, and stays until it is over."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

from guandan.client.client import Client
from guandan.client.connection import new_request_id
from guandan.client.errors import ClientError
from guandan.runner.launcher import LaunchedBot, Launcher
from guandan.runner.tournaments.creating import create_or_find
from guandan.runner.tournaments.entrants import launch_bots, start_off_the_clock, write_remote_tokens
from guandan.runner.tournaments.following import results_of, show_progress
from guandan.runner.tournaments.plan import Plan
from guandan.runner.tournaments.results import Results
from guandan.runner.tournaments.terminal import open_console

# Bots are told of the end and may have something to save.
_SECONDS_TO_LEAVE: Final = 2
_SECONDS_TO_WIND_UP: Final = 5


async def run_plan(
    plan: Plan,
    client: Client,
    folder: Path,
    *,
    request_id: str | None = None,
    names: list[str] | None = None,
    prelude: Callable[[str], Awaitable[None]] | None = None,
) -> Results:
    """Play to the end, showing progress on standard error. The bots' folders, logs and tokens go in `folder`.

    Ctrl-C or SIGTERM pauses a tournament that a `request_id` can find again, and cancels any other.
    `prelude` is given the tournament's id, and has the terminal to itself until it returns.
    """
    created = await create_or_find(plan, client, request_id or new_request_id())
    tournament, host = created.tournament, client.with_token(created.host_token)
    console = open_console(stderr=True)

    async def watch() -> None:
        await start_off_the_clock(host, tournament.id, launched)
        if prelude:
            await prelude(tournament.id)
        await show_progress(client, tournament.id, names)

    launched: dict[str, list[LaunchedBot]] = {}
    if tournament.HasField("end_time"):
        console.print("This tournament is over already, so nothing is played. These are its stored results.")
    else:
        async with Launcher(client, folder) as launcher:
            launched = launch_bots(plan, created, launcher)
            for name, path in write_remote_tokens(plan, created, folder).items():
                console.print(f"Give {name} the tokens in {path}, and the server's address (here, {client.server})")
            watching = asyncio.create_task(watch())
            with _cancel_on_interrupt(watching):
                await asyncio.wait([watching])
            if watching.cancelled():
                # Before the bots are stopped, or their clocks would run on. It may have just ended by itself.
                with suppress(ClientError):
                    await (host.pause_tournament if request_id else host.cancel_tournament)(tournament.id)
            else:
                watching.result()
                await launcher.wait(timeout=_SECONDS_TO_LEAVE)
    results = await results_of(client, tournament.id, names)
    for standing, row in zip(results.standings.rows, results.rows, strict=True):
        bots = launched.get(tournament.entries[standing.entry].name, [])
        if row.failure and bots:
            # Not every process of an entry need have had a turn.
            bot = max(bots, key=lambda bot: len(bot.last_output()))
            console.print("\n".join([f"{row.failure}. The end of {bot.log}:", *bot.last_output()]))
        elif crashed := next((bot for bot in bots if bot.crashes), None):
            console.print(f"{row.bot} {crashed.crashes[-1]}: see {crashed.log}")
    return results


@contextmanager
def _cancel_on_interrupt(task: asyncio.Task[None]) -> Iterator[None]:
    """Further interrupts are ignored for a moment, so that an impatient second one does not cost the results."""
    loop = asyncio.get_running_loop()
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    for number in before:
        loop.add_signal_handler(number, task.cancel)
    try:
        yield
    finally:
        for number, handler in before.items():
            loop.remove_signal_handler(number)
            if task.cancelled():
                signal.signal(number, signal.SIG_IGN)
                loop.call_later(_SECONDS_TO_WIND_UP, signal.signal, number, handler)
            else:
                signal.signal(number, handler)
