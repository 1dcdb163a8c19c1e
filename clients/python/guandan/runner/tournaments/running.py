"""Runs a plan on a server from start to end: creates the tournament, launches its bots, and waits for the results."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Final

from guandan.client import Client, ClientError
from guandan.engine.seats import SEATS
from guandan.runner.launcher import LaunchedBot, Launcher
from guandan.runner.launcher.launching import file_stem
from guandan.runner.toml_files import Mistake
from guandan.runner.tournaments.plan import Plan
from guandan.runner.tournaments.results import Results, fetch_results
from guandan.runner.tournaments.terminal import open_console, show_progress
from guandan.v1 import tournament_pb2 as pb
from guandan.v1.tournament_service_pb2 import CreateTournamentResponse

# Bots are told that the tournament has ended, and may have something to save.
_SECONDS_FOR_BOTS_TO_EXIT: Final = 2
_SECONDS_TO_IGNORE_INTERRUPTS: Final = 5
_SECONDS_TO_START_A_PROCESS: Final = 1.5
_POLL_SECONDS: Final = 0.1


async def run_plan(
    plan: Plan,
    client: Client,
    folder: Path,
    *,
    request_id: str | None = None,
    names: list[str] | None = None,
    before_progress: Callable[[str], Awaitable[None]] | None = None,
) -> Results:
    """Play to the end, showing progress on standard error. The bots' folders, logs and tokens go in `folder`.

    Ctrl-C or SIGTERM pauses the tournament if there is a `request_id` to find it again by, and else cancels it.
    `before_progress` is given the tournament's id, and has the terminal to itself until it returns.
    """
    created = await _create_or_find(plan, client, request_id)
    tournament, host = created.tournament, client.with_token(created.host_token)
    console = open_console(stderr=True)

    async def watch() -> None:
        await _pause_while_bots_start(host, tournament.id, launched)
        if before_progress:
            await before_progress(tournament.id)
        await show_progress(client, tournament.id, names)

    launched: dict[str, list[LaunchedBot]] = {}
    if tournament.HasField("end_time"):
        console.print("This tournament is over already, so nothing is played. These are its stored results.")
    else:
        async with Launcher(client, folder) as launcher:
            launched = _launch_bots(plan, created, launcher)
            for name, path in _write_remote_tokens(plan, created, folder).items():
                console.print(f"Give {name} the tokens in {path}, and the server's address (here, {client.server})")
            watching = asyncio.create_task(watch())
            with _cancel_on_interrupt(watching):
                await asyncio.wait([watching])
            if watching.cancelled():
                # This precedes stopping the bots, or they would time out. It fails if the tournament just ended.
                with suppress(ClientError):
                    await (host.pause_tournament if request_id else host.cancel_tournament)(tournament.id)
            else:
                watching.result()
                await launcher.wait(timeout=_SECONDS_FOR_BOTS_TO_EXIT)
    results = await fetch_results(client, tournament.id, names)
    for standing, row in zip(results.standings.rows, results.rows, strict=True):
        bots = launched.get(tournament.entries[standing.entry].name, [])
        if row.failure and bots:
            # Not every process of an entry need have had a turn.
            bot = max(bots, key=lambda bot: len(bot.last_output()))
            console.print("\n".join([f"{row.failure}. The end of {bot.log}:", *bot.last_output()]))
        elif crashed := next((bot for bot in bots if bot.crashes), None):
            console.print(f"{row.bot} {crashed.crashes[-1]}: see {crashed.log}")
    return results


async def _create_or_find(plan: Plan, client: Client, request_id: str | None) -> CreateTournamentResponse:
    """Create the tournament. With a request id that was used before, the server returns that one and its tokens."""
    entries = [entrant.entry for entrant in plan.entrants]
    try:
        return await client.create_tournament(plan.settings, entries, seed=plan.seed, start=True, request_id=request_id)
    except ClientError as error:
        if error.reason == "INVALID_REQUEST":
            raise Mistake(error.message) from None
        if error.reason != "ALREADY_EXISTS":
            raise
    stored = [tournament async for tournament in client.list_tournaments()]
    earlier = next((tournament for tournament in stored if tournament.settings.title == plan.settings.title), stored[0])
    raise Mistake(
        f"the stored tournament {earlier.settings.title!r} differs in {_difference(plan, earlier)}: "
        "undo the change to go on with it, or start afresh with another database (on a shared server, another title)"
    )


def _difference(plan: Plan, stored: pb.Tournament) -> str:
    """What has changed, in words. The server fills in defaults, so only settings that the plan gives are compared."""
    asked = pb.TournamentSettings()
    asked.CopyFrom(stored.settings)
    asked.MergeFrom(plan.settings)
    names = asked.DESCRIPTOR.fields_by_name
    changed = [name for name in names if getattr(asked, name) != getattr(stored.settings, name)]
    before = [(entry.name, entry.version) for entry in stored.entries]
    now = [(entrant.entry.name, entrant.entry.version) for entrant in plan.entrants]
    if before != now:
        bots = sorted({name for name, _ in set(before) ^ set(now)})
        changed.append(f"the bots ({', '.join(bots)})" if bots else "the order of the bots")
    return ", ".join(changed) or "its seed, or a setting that is now left out"


def _launch_bots(plan: Plan, created: CreateTournamentResponse, launcher: Launcher) -> dict[str, list[LaunchedBot]]:
    """Each entry's processes, by its name."""
    launched: dict[str, list[LaunchedBot]] = {}
    built_in_capacity = plan.built_in_capacity(created.tournament.settings.clock.move_ms)
    for number, (entrant, tokens) in enumerate(zip(plan.entrants, created.entry_tokens, strict=True), 1):
        name = entrant.entry.name
        for bot, own in entrant.assign_tokens(list(tokens.slot_tokens)):
            if bot is not None:
                capacity = built_in_capacity if bot.is_built_in else None
                # Each entry has its own seed, or two entries of one built-in bot would play alike and draw every pair.
                processes = launcher.launch(
                    bot, own, name=name, seed=number, capacity=capacity, memory_mb=entrant.memory_mb
                )
                launched.setdefault(name, []).extend(processes)
    return launched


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


async def _pause_while_bots_start(host: Client, tournament_id: str, launched: dict[str, list[LaunchedBot]]) -> None:
    """Keep the tournament paused while launched bots are still connecting, and then resume it.

    Processes that start together slow each other, and that delay must not count against their time to get ready.
    """
    try:
        if launched:
            await host.pause_tournament(tournament_id)
        connected, last_arrival = 0, monotonic()
        while True:
            entries = [entry for entry in (await host.get_tournament(tournament_id)).entries if entry.name in launched]
            if (slots := sum(entry.connected_slots for entry in entries)) > connected:
                connected, last_arrival = slots, monotonic()
            late = [bot for entry in entries if entry.connected_slots < len(SEATS) for bot in launched[entry.name]]
            if monotonic() >= last_arrival + _SECONDS_TO_START_A_PROCESS * sum(not bot.crashes for bot in late):
                break
            await asyncio.sleep(_POLL_SECONDS)
        await host.resume_tournament(tournament_id)
    except ClientError as error:
        # It may have ended meanwhile.
        if error.reason != "WRONG_STATE":
            raise


@contextmanager
def _cancel_on_interrupt(task: asyncio.Task[None]) -> Iterator[None]:
    """After the first interrupt, others are ignored for a few seconds, so that the results can still be written."""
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
                loop.call_later(_SECONDS_TO_IGNORE_INTERRUPTS, signal.signal, number, handler)
            else:
                signal.signal(number, handler)
