"""Starts the bots of a tournament's entries when the server needs them, and stops them when it does not."""

import asyncio
from contextlib import aclosing
from time import monotonic
from typing import Final

from guandan.client import Client, ClientError
from guandan.engine.seats import SEATS
from guandan.runner.launcher import LaunchedBot, Launcher
from guandan.runner.tournaments.plan import Plan
from guandan.v1 import tournament_pb2 as pb
from guandan.v1.tournament_service_pb2 import CreateTournamentResponse

_SECONDS_TO_START_A_PROCESS: Final = 1.5
_POLL_SECONDS: Final = 0.1


class EntryBots:
    """Entries are known by their numbers. One that enters late is not in the plan, and brings its own bots."""

    def __init__(self, plan: Plan, created: CreateTournamentResponse, launcher: Launcher) -> None:
        self.launched: dict[int, list[LaunchedBot]] = {}
        self._plan, self._created, self._launcher = plan, created, launcher

    async def start(self, host: Client) -> None:
        """Start the entries that are needed first, and resume the tournament once they have connected.

        Processes that start together slow each other, and that delay must not count against their time to get ready,
        nor against a turn that was left open when the event was interrupted.
        """
        tournament_id = self._created.tournament.id
        entries = (await host.get_standings(tournament_id)).tournament.entries
        for number, entrant in enumerate(self._plan.entrants):
            if any(entrant.bots) and (entries[number].is_needed or not entries[number].on_demand):
                self._launch(number)
        try:
            if self.launched:
                await host.pause_tournament(tournament_id)
                await self._wait_for_connections(host)
            await host.resume_tournament(tournament_id)
        except ClientError as error:
            # It may have ended meanwhile.
            if error.reason != "WRONG_STATE":
                raise

    async def follow(self, client: Client) -> None:
        """Start and stop the entries that are on demand, until the tournament is over."""
        entries = self._created.tournament.entries[: len(self._plan.entrants)]
        on_demand = {number for number, entry in enumerate(entries) if entry.on_demand}
        if not on_demand:
            return
        running = on_demand.intersection(self.launched)
        async with aclosing(client.watch_tournament(self._created.tournament.id)) as messages:
            async for message in messages:
                if message.tournament.state != pb.TOURNAMENT_STATE_RUNNING:
                    continue
                needed = {number for number in on_demand if message.tournament.entries[number].is_needed}
                await self._launcher.stop([bot for number in running - needed for bot in self.launched[number]])
                for number in sorted(needed - running):
                    if number in self.launched:
                        self._launcher.start_again(self.launched[number])
                    else:
                        self._launch(number)
                running = needed

    async def note_timeouts(self, client: Client) -> None:
        """Say in the logs which entries ran out of time, since not every kind of bot says so itself."""
        standings = (await client.get_standings(self._created.tournament.id)).standings
        notes = []
        for row in standings.rows:
            turns, tables = row.tally.timeouts - row.absences, row.absences
            # The tables that a withdrawn entry forfeits unplayed are counted as absences too.
            absence = "was not ready in time or had been withdrawn" if row.withdrawn else "was not ready in time"
            faults = [f"did not answer in time (turns: {turns})"] if turns else []
            faults += [f"{absence} (tables: {tables})"] if tables else []
            if faults:
                what = f"{' and '.join(faults)}, in this slot or another of its entry"
                notes += [bot.note_hang(what) for bot in self.launched.get(row.entry, [])]
        await asyncio.gather(*notes)

    def _launch(self, number: int) -> None:
        entrant, bots = self._plan.entrants[number], self.launched.setdefault(number, [])
        built_in_capacity = self._plan.built_in_capacity(self._created.tournament.settings.clock.move_ms)
        for spec, tokens in entrant.assign_tokens(list(self._created.entry_tokens[number].slot_tokens)):
            if spec is not None:
                bots += self._launcher.launch(
                    spec,
                    tokens,
                    name=entrant.entry.name,
                    # Two entries of one built-in bot with the same seed would play alike, and draw every pair.
                    seed=number + 1,
                    capacity=built_in_capacity if spec.is_built_in else None,
                    memory_mb=entrant.memory_mb,
                    limits=self._plan.limits_of(entrant),
                )

    async def _wait_for_connections(self, host: Client) -> None:
        """Gives up once no slot has connected for as long as the late processes could need."""
        connected, last_arrival = 0, monotonic()
        while True:
            entries = (await host.get_tournament(self._created.tournament.id)).entries
            slots = {number: entries[number].connected_slots for number in self.launched}
            if sum(slots.values()) > connected:
                connected, last_arrival = sum(slots.values()), monotonic()
            late = [bot for number, count in slots.items() if count < len(SEATS) for bot in self.launched[number]]
            if monotonic() >= last_arrival + _SECONDS_TO_START_A_PROCESS * sum(not bot.crashes for bot in late):
                return
            await asyncio.sleep(_POLL_SECONDS)
