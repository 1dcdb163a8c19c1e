"""The organiser's commands of `guandan tournament`: who plays, what counts, and the event's tokens."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from guandan.cli import UsageError
from guandan.cli.servers import calls_server
from guandan.cli.tournament import IdArgument

if TYPE_CHECKING:
    from guandan.client import Client
    from guandan.v1.tournament_pb2 import Tournament

app = typer.Typer(rich_markup_mode=None)

NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="The entry's name.")]
OptionalName = Annotated[str | None, typer.Argument(metavar="[NAME]", help="The entry's name.")]
SlotOption = Annotated[int | None, typer.Option(min=0, max=3, metavar="N", help="Only this one of its four slots.")]
ReasonOption = Annotated[str, typer.Option(metavar="TEXT", help="For the record.")]


@app.command()
@calls_server
async def withdraw(client: "Client", tournament_id: IdArgument, name: NameArgument, reason: ReasonOption = "") -> None:
    """Make an entry play no more. Its results stand."""
    await _set_state(client, tournament_id, name, "WITHDRAWN", reason)


@app.command()
@calls_server
async def disqualify(
    client: "Client", tournament_id: IdArgument, name: NameArgument, reason: ReasonOption = ""
) -> None:
    """Withdraw an entry, and void all its results."""
    await _set_state(client, tournament_id, name, "DISQUALIFIED", reason)


@app.command()
@calls_server
async def reinstate(client: "Client", tournament_id: IdArgument, name: NameArgument, reason: ReasonOption = "") -> None:
    """Undo a withdrawal or a disqualification."""
    await _set_state(client, tournament_id, name, "ENTERED", reason)


@app.command()
@calls_server
async def pairs(client: "Client", tournament_id: IdArgument, name: OptionalName = None) -> None:
    """Print each pair's number, state, entries and scores."""
    from guandan.runner.figures import fixed
    from guandan.runner.tournaments.results import enum_word
    from guandan.v1.tournament_pb2 import PairState

    tournament = await client.get_tournament(tournament_id)
    async for pair in client.list_pairs(tournament_id, entries=[] if name is None else [_entry(tournament, name)]):
        if max(pair.entries) >= len(tournament.entries):
            tournament = await client.get_tournament(tournament_id)
        state = enum_word(PairState.Name(pair.state), "PAIR_STATE_")
        scores = " ".join(fixed(score, 2) for score in pair.scores)
        print(pair.number, state, *(tournament.entries[entry].name for entry in pair.entries), scores, sep="\t")


@app.command()
@calls_server
async def replay(
    client: "Client",
    tournament_id: IdArgument,
    numbers: Annotated[
        list[int], typer.Argument(metavar="PAIR...", min=1, max=2**31 - 1, help="From `guandan tournament pairs`.")
    ],
    reason: ReasonOption = "",
) -> None:
    """Void pairs that are over, and play as many on fresh cards."""
    from guandan.v1.tournament_pb2 import TOURNAMENT_STATE_PAUSED

    for number in numbers:
        new = await client.replay_pair(tournament_id, number, reason=reason)
        print(f"Pair {number} is void, and pair {new} replaces it.")
    if (await client.get_tournament(tournament_id)).state == TOURNAMENT_STATE_PAUSED:
        print("The tournament is paused: connect its bots, then resume it.", file=sys.stderr)


@app.command()
@calls_server
async def enter(
    client: "Client",
    tournament_id: IdArgument,
    name: NameArgument,
    strategy: Annotated[str, typer.Option(metavar="NAME", help="Have the server play this built-in bot.")] = "",
    reason: ReasonOption = "",
) -> None:
    """Add an entry, even after the start, and print its four slot tokens."""
    from guandan.v1.tournament_pb2 import Entry

    entered = await client.enter_tournament(
        tournament_id, Entry(name=name, strategy=strategy), late=True, reason=reason
    )
    if entered.tokens.slot_tokens:
        _print_secrets(list(entered.tokens.slot_tokens))


@app.command()
@calls_server
async def tokens(client: "Client", tournament_id: IdArgument) -> None:
    """Print each token's id, role, entry and slot."""
    from guandan.runner.tournaments.results import enum_word
    from guandan.v1.account_service_pb2 import Role

    for named in await client.list_tournament_tokens(tournament_id):
        token = named.token
        print(
            token.id, enum_word(Role.Name(token.role), "ROLE_"), named.name, token.subject.partition(".")[2], sep="\t"
        )


@app.command()
@calls_server
async def replace_token(
    client: "Client",
    tournament_id: IdArgument,
    name: OptionalName = None,
    slot: SlotOption = None,
    host: Annotated[bool, typer.Option("--host", help="The host's token, rather than an entry's.")] = False,
    reason: ReasonOption = "",
) -> None:
    """Print new tokens for an entry or the host. The old ones stop working."""
    from guandan.v1.account_service_pb2 import ROLE_HOST, ROLE_SLOT

    if host == (name is not None) or (host and slot is not None):
        raise UsageError("give either an entry's name, with --slot if you wish, or --host")
    entry = 0 if name is None else _entry(await client.get_tournament(tournament_id), name)
    role = ROLE_HOST if host else ROLE_SLOT
    _print_secrets(await client.replace_tournament_token(tournament_id, role, entry=entry, slot=slot, reason=reason))


@app.command()
@calls_server
async def revoke(
    client: "Client",
    tournament_id: IdArgument,
    name: OptionalName = None,
    slot: SlotOption = None,
    token_id: Annotated[
        str | None, typer.Option("--id", metavar="TOKEN_ID", help="One token, from `guandan tournament tokens`.")
    ] = None,
    reason: ReasonOption = "",
) -> None:
    """Make an entry's tokens useless, and close their streams."""
    if (token_id is None) == (name is None) or (name is None and slot is not None):
        raise UsageError("give either an entry's name, with --slot if you wish, or --id")
    token_ids = [token_id or ""]
    if name is not None:
        entry = _entry(await client.get_tournament(tournament_id), name)
        subjects = {f"{entry}.{each}" for each in (range(4) if slot is None else [slot])}
        listed = await client.list_tournament_tokens(tournament_id)
        if not (token_ids := [named.token.id for named in listed if named.token.subject in subjects]):
            raise UsageError(f"{name!r} has no such token: see `guandan tournament tokens`")
    for each in token_ids:
        await client.revoke_tournament_token(tournament_id, each, reason=reason)


@app.command()
@calls_server
async def actions(client: "Client", tournament_id: IdArgument) -> None:
    """Print what the organiser has done, newest first: when, by which token, what, to whom and why."""
    from guandan.runner.tournaments.results import enum_word
    from guandan.v1.organiser_pb2 import OrganiserActionKind

    async for each in client.list_tournament_actions(tournament_id):
        kind = enum_word(OrganiserActionKind.Name(each.kind), "ORGANISER_ACTION_KIND_")
        time = f"{each.time.ToDatetime():%Y-%m-%dT%H:%M:%SZ}"
        print(time, each.token_id, kind, each.name, each.subject, each.reason, sep="\t")


async def _set_state(client: "Client", tournament_id: str, name: str, state: str, reason: str) -> None:
    from guandan.v1.tournament_pb2 import EntryState

    entry = _entry(await client.get_tournament(tournament_id), name)
    await client.set_entry_state(tournament_id, entry, EntryState.Value(f"ENTRY_STATE_{state}"), reason=reason)


def _entry(tournament: "Tournament", name: str) -> int:
    """The entry with this name, or failing that the only one whose name looks like it in any letter case."""
    names = [entry.name for entry in tournament.entries]
    if name in names:
        return names.index(name)
    from difflib import get_close_matches

    from guandan.server.access.names import name_key

    alike = [number for number, each in enumerate(names) if name_key(each).casefold() == name_key(name).casefold()]
    if len(alike) == 1:
        return alike[0]
    close = [names[number] for number in alike] or get_close_matches(name, names)
    cure = f"did you mean {' or '.join(map(repr, close))}?" if close else "see `guandan tournament standings`"
    raise UsageError(f"no entry is named {name!r}: {cure}")


def _print_secrets(secrets: list[str]) -> None:
    """In the form that `guandan bot run --token` takes."""
    print(",".join(secrets))
    print("Keep this now: the server stores only a hash of each token.", file=sys.stderr)
