"""Creates a plan's tournament, or finds the one that the same command created before."""

import os
from copy import deepcopy
from dataclasses import replace
from typing import Final

from guandan.client import Client, ClientError
from guandan.runner.toml_files import Mistake
from guandan.runner.tournaments.plan import Entrant, Plan
from guandan.v1 import tournament_pb2 as pb
from guandan.v1.tournament_service_pb2 import CreateTournamentResponse

_FEWEST_NEEDED_ENTRIES: Final = 3
# A bot that is started on demand spends its ready time on starting, so a shorter one has all bots started first.
_LEAST_READY_MS_ON_DEMAND: Final = 10_000


async def create_or_find(plan: Plan, client: Client, request_id: str | None) -> tuple[Plan, CreateTournamentResponse]:
    """Returns the plan with only the entries that the tournament has, and the tournament with its tokens.

    With a request id that was used before, the server returns the earlier tournament if the request is the same.
    """
    fresh = _as_new(plan)
    if created := await _create(fresh, client, request_id):
        return fresh, created
    stored = [tournament async for tournament in client.list_tournaments()]
    namesakes = [tournament for tournament in stored if tournament.settings.title == plan.settings.title]
    for earlier in namesakes:
        again = _as_stored(plan, earlier)
        if len(again.entrants) > 1 and (created := await _create(again, client, request_id)):
            return again, created
    earlier = (namesakes or stored)[0]
    difference = _difference(_as_stored(plan, earlier), earlier)
    raise Mistake(
        f"the stored tournament {earlier.settings.title!r} differs in {difference}: "
        "undo the change to go on with it, or start afresh with another database (on a shared server, another title)"
    )


async def _create(plan: Plan, client: Client, request_id: str | None) -> CreateTournamentResponse | None:
    """None if the request id belongs to a different request."""
    entries, seed = [entrant.entry for entrant in plan.entrants], plan.file.seed
    try:
        return await client.create_tournament(plan.settings, entries, seed=seed, start=True, request_id=request_id)
    except ClientError as error:
        if error.reason == "INVALID_REQUEST":
            raise Mistake(error.message) from None
        if error.reason != "ALREADY_EXISTS":
            raise
        return None


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _as_new(plan: Plan) -> Plan:
    """Without the broken entries, and with the launched ones on demand if there are too many to run at once."""
    entrants = [entrant for entrant in plan.entrants if not entrant.problem]
    launched = {entrant.entry.name for entrant in entrants if any(entrant.bots)}
    # With one entry more than the cores, they stay busy while an entry starts.
    most = plan.settings.max_needed_entries or max(usable_cores() + 1, _FEWEST_NEEDED_ENTRIES)
    is_too_short = 0 < plan.settings.clock.ready_ms < _LEAST_READY_MS_ON_DEMAND and not plan.settings.max_needed_entries
    if len(launched) <= most or is_too_short:
        return _with_entrants(plan, entrants, set(), 0)
    return _with_entrants(plan, entrants, launched, most)


def _as_stored(plan: Plan, stored: pb.Tournament) -> Plan:
    """With the choices that were made when it was created, perhaps on another machine or by an earlier release."""
    entered = {entry.name for entry in _entries_from_file(stored)}
    entrants = [entrant for entrant in plan.entrants if entrant.entry.name in entered or not plan.keeps_going]
    on_demand = {entry.name for entry in stored.entries if entry.on_demand}
    most = plan.settings.max_needed_entries or stored.settings.max_needed_entries
    return _with_entrants(plan, entrants, on_demand, most if on_demand else 0)


def _entries_from_file(stored: pb.Tournament) -> list[pb.Entry]:
    """A plan gives each entry a version, and `guandan tournament enter` gives none."""
    return [entry for entry in stored.entries if entry.version]


def _with_entrants(plan: Plan, entrants: list[Entrant], on_demand: set[str], max_needed_entries: int) -> Plan:
    settings = deepcopy(plan.settings)
    settings.max_needed_entries = max_needed_entries
    entrants = [replace(entrant, entry=deepcopy(entrant.entry)) for entrant in entrants]
    for entrant in entrants:
        entrant.entry.on_demand = entrant.entry.name in on_demand
    return replace(plan, settings=settings, entrants=entrants)


def _difference(plan: Plan, stored: pb.Tournament) -> str:
    """What has changed, in words. The server fills in defaults, so only settings that the plan gives are compared."""
    asked = pb.TournamentSettings()
    asked.CopyFrom(stored.settings)
    asked.MergeFrom(plan.settings)
    names = asked.DESCRIPTOR.fields_by_name
    changed = [name for name in names if getattr(asked, name) != getattr(stored.settings, name)]
    before = [(entry.name, entry.version) for entry in _entries_from_file(stored)]
    now = [(entrant.entry.name, entrant.entry.version) for entrant in plan.entrants]
    if before != now:
        bots = sorted({name for name, _ in set(before) ^ set(now)})
        changed.append(f"the bots ({', '.join(bots)})" if bots else "the order of the bots")
    return ", ".join(changed) or "its seed, or a setting that is now left out"
