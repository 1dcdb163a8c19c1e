"""Runs a plan on a server from start to end: creates the tournament, launches its bots, and waits for the results."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

from guandan.client import Client, ClientError
from guandan.portability import STOP_SIGNALS, add_signal_handler, remove_signal_handler
from guandan.runner.launcher import LaunchedBot, Launcher
from guandan.runner.launcher.launching import file_stem
from guandan.runner.toml_files import Mistake
from guandan.runner.tournaments.bot_output import showing_output
from guandan.runner.tournaments.creating import create_or_find
from guandan.runner.tournaments.entry_bots import EntryBots
from guandan.runner.tournaments.plan import Plan
from guandan.runner.tournaments.results import Results, fetch_results
from guandan.runner.tournaments.terminal import open_console, show_progress
from guandan.v1.tournament_service_pb2 import CreateTournamentResponse

# Bots are told that the tournament has ended, and may have something to save.
_SECONDS_FOR_BOTS_TO_EXIT: Final = 2
_SECONDS_TO_IGNORE_INTERRUPTS: Final = 5


async def run_plan(
    plan: Plan,
    client: Client,
    folder: Path,
    *,
    request_id: str | None = None,
    before_progress: Callable[[str], Awaitable[None]] | None = None,
    show_output: bool = False,
    leave_out: Path | None = None,
) -> Results:
    """Play a prepared plan to the end, showing progress on standard error. Logs and tokens go in `folder`.

    Ctrl-C or SIGTERM pauses the tournament if there is a `request_id` to find it again by, and else cancels it.
    `before_progress` is given the tournament's id, and has the terminal to itself until it returns.
    `show_output` copies what the bots print to standard error. `leave_out` is as for `Launcher`.
    """
    entered, created = await create_or_find(plan, client, request_id)
    tournament, host = created.tournament, await _host_client(client, created)
    if plan.settings.is_private and host is not client:
        await host.cancel_tournament(tournament.id)
        raise Mistake("a private event needs an organiser who can read it: give an account's --token")
    names = [entrant.shown_name for entrant in entered.entrants]
    console = open_console(stderr=True)
    left_out = [
        (entrant.shown_name, entrant.problem or "it was left out when the event began")
        for entrant in plan.entrants
        if all(entrant.entry.name != entry.name for entry in tournament.entries)
    ]
    for name, why in left_out:
        console.print(f"{name} is left out: {why}")
    for entrant in entered.entrants:
        if entrant.problem:
            console.print(f"{entrant.shown_name} is in the event already, but is broken now: {entrant.problem}")

    async def show() -> None:
        if before_progress:
            await before_progress(tournament.id)
        await show_progress(client, tournament.id, names)

    async def watch() -> None:
        await bots.start(host)
        await _run_together(bots.follow(client), show())

    launcher = Launcher(client, folder, sandbox=plan.sandbox, leave_out=leave_out)
    bots = EntryBots(entered, created, launcher)
    async with showing_output(tournament.entries, bots.launched if show_output else None), launcher:
        if tournament.HasField("end_time"):
            console.print("This tournament is over already, so nothing is played. These are its stored results.")
        else:
            for name, path in _write_remote_tokens(entered, created, folder).items():
                console.print(f"Give {name} the tokens in {path}, and the server's address (here, {client.server})")
            watching = asyncio.create_task(watch())
            with cancel_on_interrupt(watching):
                await asyncio.wait([watching])
            if watching.cancelled() or watching.exception():
                # This precedes stopping the bots, or they would time out. It fails if the tournament just ended.
                with suppress(ClientError):
                    await (host.pause_tournament if request_id else host.cancel_tournament)(tournament.id)
            if not watching.cancelled():
                watching.result()
                await launcher.wait(timeout=_SECONDS_FOR_BOTS_TO_EXIT)
                await bots.note_timeouts(client)
    results = await fetch_results(client, tournament.id, names)
    results.left_out = left_out
    explain_failures(results, bots.launched)
    return results


def explain_failures(results: Results, bots_by_entry: Mapping[int, Sequence[LaunchedBot]]) -> None:
    """Print the end of each failed bot's log, and name the log of each that crashed."""
    console = open_console(stderr=True)
    for standing, row in zip(results.standings.rows, results.rows, strict=True):
        launched = bots_by_entry.get(standing.entry, [])
        if row.failure and launched:
            # Not every process of an entry need have had a turn.
            bot = max(launched, key=lambda bot: len(bot.last_output()))
            console.print("\n".join([f"{row.failure}. The end of {bot.log}:", *bot.last_output()]))
        elif crashed := next((bot for bot in launched if bot.crashes), None):
            console.print(f"{row.bot} {crashed.crashes[-1]}: see {crashed.log}")


async def _host_client(client: Client, created: CreateTournamentResponse) -> Client:
    """The creator's own token if it may control the tournament, since it still works once the host's is replaced."""
    try:
        await client.list_tournament_tokens(created.tournament.id)
    except ClientError:
        return client.with_token(created.host_token)
    return client


async def _run_together(*work: Coroutine[None, None, None]) -> None:
    """Like a `TaskGroup`, but the first error is raised as itself, so that the command can explain it."""
    try:
        async with asyncio.TaskGroup() as group:
            for each in work:
                group.create_task(each)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


def _write_remote_tokens(plan: Plan, created: CreateTournamentResponse, folder: Path) -> dict[str, Path]:
    """For each entry with a remote bot, a file that only the organiser can read, holding its GUANDAN_TOKEN."""
    paths = {}
    for number, (entrant, tokens) in enumerate(zip(plan.entrants, created.entry_tokens, strict=True), 1):
        shares = entrant.assign_tokens(list(tokens.slot_tokens))
        if lines := [",".join(own) + "\n" for bot, own in shares if bot is None]:
            path = paths[entrant.entry.name] = folder / f"{number}-{file_stem(entrant.entry.name)}.tokens"
            try:
                folder.mkdir(parents=True, exist_ok=True)
                with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                    file.writelines(lines)
            except OSError as error:
                raise Mistake(f"cannot write {path}: {error.strerror}") from None
    return paths


@contextmanager
def cancel_on_interrupt(task: asyncio.Task[None]) -> Iterator[None]:
    """After the first interrupt, others are ignored for a few seconds, so that the results can still be written."""
    loop = asyncio.get_running_loop()
    before = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    for number in before:
        add_signal_handler(number, task.cancel)
    try:
        yield
    finally:
        for number, handler in before.items():
            remove_signal_handler(number)
            if task.cancelled():
                signal.signal(number, signal.SIG_IGN)
                loop.call_later(_SECONDS_TO_IGNORE_INTERRUPTS, signal.signal, number, handler)
            else:
                signal.signal(number, handler)
