"""Creates a plan's tournament, or finds the one that it made before."""

from __future__ import annotations

from guandan.client.client import Client
from guandan.client.errors import ClientError
from guandan.runner.tournaments.file import Mistake
from guandan.runner.tournaments.plan import Plan
from guandan.v1 import tournament_pb2 as pb
from guandan.v1.tournament_service_pb2 import CreateTournamentResponse


async def create_or_find(plan: Plan, client: Client, request_id: str) -> CreateTournamentResponse:
    """The same plan under the same request id finds the tournament that it made before, with the same tokens."""
    entries = [entrant.entry for entrant in plan.entrants]
    try:
        return await client.create_tournament(plan.settings, entries, seed=plan.seed, start=True, request_id=request_id)
    except ClientError as error:
        if error.reason == "INVALID_REQUEST":
            raise Mistake(error.message) from None
        if error.reason != "ALREADY_EXISTS":
            raise
    stored = [tournament async for tournament in client.list_tournaments()]
    namesake = next(
        (tournament for tournament in stored if tournament.settings.title == plan.settings.title), stored[0]
    )
    raise Mistake(
        f"the stored tournament {namesake.settings.title!r} differs in {_difference(plan, namesake)}: "
        "undo the change to go on with it, or start afresh with another database (on a shared server, another title)"
    )


def _difference(plan: Plan, stored: pb.Tournament) -> str:
    """The stored settings have their defaults filled in, so only those that the plan gives can be compared."""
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
