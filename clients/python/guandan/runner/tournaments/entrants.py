"""Brings a tournament's bots to their slots: launched here, or given tokens."""

from __future__ import annotations

import asyncio
import os
from pathlib import Path
from time import monotonic
from typing import Final

from guandan.client.client import Client
from guandan.client.errors import ClientError
from guandan.engine.seats import SEATS
from guandan.runner.launcher import LaunchedBot, Launcher
from guandan.runner.launcher.launching import file_stem
from guandan.runner.tournaments.file import Mistake
from guandan.runner.tournaments.plan import Plan
from guandan.v1.tournament_service_pb2 import CreateTournamentResponse

_SECONDS_TO_START_A_PROCESS: Final = 1.5
_LOOK_AGAIN_SECONDS: Final = 0.1


def launch_bots(plan: Plan, created: CreateTournamentResponse, launcher: Launcher) -> dict[str, list[LaunchedBot]]:
    launched: dict[str, list[LaunchedBot]] = {}
    quick_turns = plan.built_in_capacity(created.tournament.settings.clock.move_ms)
    for number, (entrant, tokens) in enumerate(zip(plan.entrants, created.entry_tokens, strict=True), 1):
        name = entrant.entry.name
        for bot, own in entrant.share_out(list(tokens.slot_tokens)):
            if bot is not None:
                capacity = quick_turns if bot.is_built_in else None
                # With one seed for all, a built-in would meet itself move for move and draw every pair.
                processes = launcher.launch(
                    bot, own, name=name, seed=number, capacity=capacity, memory_mb=entrant.memory_mb
                )
                launched.setdefault(name, []).extend(processes)
    return launched


def write_remote_tokens(plan: Plan, created: CreateTournamentResponse, folder: Path) -> dict[str, Path]:
    """For each entry with a remote bot, a file that only the organiser can read, holding its GUANDAN_TOKEN."""
    paths = {}
    for number, (entrant, tokens) in enumerate(zip(plan.entrants, created.entry_tokens, strict=True), 1):
        shares = entrant.share_out(list(tokens.slot_tokens))
        if lines := [",".join(own) + "\n" for bot, own in shares if bot is None]:
            path = paths[entrant.entry.name] = folder / f"{number}-{file_stem(entrant.entry.name)}.tokens"
            try:
                folder.mkdir(parents=True, exist_ok=True)
                with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                    file.writelines(lines)
            except OSError as error:
                raise Mistake(f"cannot write {path}: {error.strerror}") from None
    return paths


async def start_off_the_clock(host: Client, tournament_id: str, launched: dict[str, list[LaunchedBot]]) -> None:
    """Processes that start together slow each other, so the ready time does not run while they keep arriving."""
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
            await asyncio.sleep(_LOOK_AGAIN_SECONDS)
        await host.resume_tournament(tournament_id)
    except ClientError as error:
        # It may have ended meanwhile.
        if error.reason != "WRONG_STATE":
            raise
