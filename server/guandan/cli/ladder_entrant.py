"""The commands with which an entrant joins a ladder, submits to it and studies its results."""

import json
import sys
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Final

import typer

from guandan.cli import UsageError, as_text, explain_write_errors, printable
from guandan.cli.competitions import (
    NO_RUNNER,
    LadderId,
    entrant_named,
    local_time,
    print_lines,
    print_row,
    word_for,
)
from guandan.cli.outputs import JsonOption
from guandan.cli.servers import calls_server

if TYPE_CHECKING:
    from guandan.client import Client, Ladders
    from guandan.v1 import ladder_pb2 as pb
    from guandan.v1.ladder_service_pb2 import GetEntrantResponse

app = typer.Typer()

_POLL_SECONDS: Final = 0.3
# A runner that has just started, or that outlived a restart of the server, needs a moment to call.
_POLLS_WITHOUT_RUNNER: Final = 10
_REJECTED: Final = 1

EntrantOption = Annotated[str | None, typer.Option("--entrant", metavar="NAME", help="[default: your own]")]


@app.command()
@calls_server
async def join(
    client: "Client",
    ladder_id: LadderId,
    invite: Annotated[str, typer.Option(metavar="CODE", help="From the organiser.")],
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="Shown in the standings.")],
    as_json: JsonOption = False,
) -> None:
    """Become an entrant, and print the token with which to submit."""
    from guandan.client import Ladders

    joined = await Ladders(client.with_token("")).join_ladder(ladder_id, as_text(invite), as_text(name))
    if as_json:
        print(json.dumps({"token": joined.token}))
    else:
        print(joined.token)
        print("Keep this token: the server stores only its hash. Give it as --token or GUANDAN_TOKEN.", file=sys.stderr)


@app.command()
@calls_server
async def submit(
    client: "Client",
    ladder_id: LadderId,
    bot: Annotated[str, typer.Argument(metavar="BOT", help="A Python file, a folder or a zip.")],
    wait: Annotated[bool, typer.Option("--wait", help="Wait for its check. Exits with 1 if it is rejected.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Hand in a new version. The previous one plays on until this one has passed its check."""
    from guandan.client import Ladders
    from guandan.v1 import ladder_pb2 as pb

    ladders = Ladders(client)
    if not (await ladders.get_ladder(ladder_id)).HasField("entrant"):
        raise UsageError("submitting needs the token that joining gave you: give it as --token or GUANDAN_TOKEN")
    version = await _upload(ladders, ladder_id, bot)
    if wait and version.state == pb.VERSION_STATE_CHECKING:
        print(f"Version {version.number} is being checked.", file=sys.stderr)
        async for _ in keep_polling(client, ladder_id):
            own = (await ladders.get_entrant(ladder_id)).versions
            version = next((each for each in own if each.number == version.number), version)
            if version.state != pb.VERSION_STATE_CHECKING:
                break
    state = word_for(version, "state")
    if as_json:
        report = {"report": version.report} if version.report else {}
        print(json.dumps({"version": version.number, "state": state, **report}))
    elif version.state == pb.VERSION_STATE_CHECKING:
        print(f"Version {version.number} is being checked. `guandan ladder versions {ladder_id}` shows how it ends.")
    else:
        print(f"Version {version.number} is {state}.")
        print_lines(version.report)
    raise typer.Exit(_REJECTED if wait and version.state == pb.VERSION_STATE_REJECTED else 0)


async def _upload(ladders: "Ladders", ladder_id: str, bot: str) -> "pb.Version":
    import os
    from tempfile import TemporaryDirectory

    from guandan.archives import pack

    path, name = Path(bot), printable(as_text(Path(os.path.realpath(bot)).name))
    try:
        if bot and path.is_dir():
            with TemporaryDirectory(prefix="guandan-") as folder:
                pack(path, Path(folder, "bot.zip"))
                return await ladders.submit(ladder_id, Path(folder, "bot.zip"), f"{name[:60] or 'bot'}.zip")
        if not path.is_file() or path.suffix.lower() not in (".py", ".zip"):
            raise UsageError(
                f"{bot!r} is not a Python file, a folder or a zip{'' if path.exists() else ' that exists'}: "
                'hand in any other bot as a folder whose bot.toml has a line such as run = "exec:./my_program"'
            )
        return await ladders.submit(ladder_id, path, printable(as_text(path.name)))
    except OSError as error:
        raise UsageError(f"cannot read {bot}: {error.strerror}") from None


async def keep_polling(client: "Client", ladder_id: str) -> AsyncIterator["pb.Ladder"]:
    """The ladder, again and again. From now on the client waits for a server that is down."""
    import asyncio
    import math

    from guandan.client import Ladders
    from guandan.client.client import connection_of

    connection_of(client).retry_for, polls_alone = math.inf, 0
    while True:
        yield (ladder := (await Ladders(client).get_ladder(ladder_id)).ladder)
        polls_alone = 0 if ladder.runners else polls_alone + 1
        if polls_alone == _POLLS_WITHOUT_RUNNER:
            print(f"{NO_RUNNER}. This waits for one.", file=sys.stderr)
        await asyncio.sleep(_POLL_SECONDS)


@app.command()
@calls_server
async def versions(client: "Client", ladder_id: LadderId, entrant: EntrantOption = None) -> None:
    """Print each version's number, state, time, rating and file, and why the last one was rejected, if it was."""
    from guandan.client import Ladders
    from guandan.runner.figures import interval, signed
    from guandan.v1.ladder_pb2 import ENTRANT_STATE_ENTERED, LADDER_STATE_OPEN

    ladders = Ladders(client)
    found = await _get_entrant(ladders, ladder_id, entrant)
    for each in found.versions:
        rating = f"{signed(each.rating.elo)} ({interval(each.rating.low, each.rating.high)})"
        rated = f"{rating} after {each.encounters} encounters" if each.HasField("rating") else "unrated"
        print_row(each.number, word_for(each, "state"), local_time(each.submit_time), rated, each.file_name)
    if found.versions and found.versions[0].report:
        print_lines(f"\nVersion {found.versions[0].number} was rejected.\n{found.versions[0].report}")
    is_open = (await ladders.get_ladder(ladder_id)).ladder.state == LADDER_STATE_OPEN
    if is_open and found.entrant.state == ENTRANT_STATE_ENTERED and found.HasField("submissions_left"):
        left = f"{found.submissions_left} submissions and {found.practices_left} practice encounters"
        print(f"The daily limits still allow {left}.", file=sys.stderr)


@app.command()
@calls_server
async def encounters(
    client: "Client",
    ladder_id: LadderId,
    entrant: Annotated[str | None, typer.Option(metavar="NAME", help="[default: your own, or everyone's]")] = None,
    number: Annotated[int, typer.Option(min=0, max=2**31 - 1, metavar="N", help="Only this one, with its pairs.")] = 0,
    worst: Annotated[bool, typer.Option("--worst", help="The lowest score first.")] = False,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The most to print.")] = 50,
) -> None:
    """Print each encounter's number, kind, state, sides, scores and any faults, newest first."""
    from guandan.client import Ladders

    ladders, whose = Ladders(client), None
    if entrant is not None or worst:
        whose = (await _get_entrant(ladders, ladder_id, entrant)).entrant.number
    elif not number and (caller := await ladders.get_ladder(ladder_id)).HasField("entrant"):
        whose = caller.entrant.number
    page_size = min(limit, 200)
    async for each in ladders.list_encounters(
        ladder_id, entrant=whose, number=number, worst_first=worst, page_size=page_size
    ):
        _print_encounter(each, with_pairs=bool(number))
        if not (limit := limit - 1):
            break


def _print_encounter(encounter: "pb.LadderEncounter", *, with_pairs: bool) -> None:
    from guandan.runner.figures import percent

    counts = word_for(encounter, "state") != "void" and not all(pair.is_void for pair in encounter.pairs)
    sides = (f"{side.name} v{side.version}" for side in encounter.sides)
    scores = " : ".join(percent(side.score) for side in encounter.sides) if counts else "-"
    faults = (
        f"{side.name} v{side.version}: timeouts {tally.timeouts}, illegal {tally.illegal}, crashes {tally.crashes}"
        for side in encounter.sides
        if (tally := side.tally).timeouts or tally.illegal or tally.crashes
    )
    print_row(encounter.number, word_for(encounter, "kind"), word_for(encounter, "state"), *sides, scores, *faults)
    for number, pair in enumerate(encounter.pairs if with_pairs else (), 1):
        scores = "void" if pair.is_void else " : ".join(map(percent, pair.scores))
        forfeits = (f"{side.name} forfeited" for side, did in zip(encounter.sides, pair.forfeited, strict=False) if did)
        print_row("", f"pair {number}", scores, *pair.match_ids, *forfeits)


@app.command()
@calls_server
async def log(
    client: "Client",
    ladder_id: LadderId,
    encounter: Annotated[int, typer.Argument(min=1, max=2**31 - 1, help="From `guandan ladder encounters`.")],
    entrant: EntrantOption = None,
) -> None:
    """Print what a bot printed in an encounter. The organiser gets both sides' logs."""
    from guandan.client import Ladders

    ladders, whose = Ladders(client), None
    if entrant is not None or not (await ladders.get_ladder(ladder_id)).is_organiser:
        whose = (await _get_entrant(ladders, ladder_id, entrant)).entrant.number
    found = [each async for each in ladders.list_encounters(ladder_id, number=encounter)]
    sides = [(index, side) for each in found for index, side in enumerate(each.sides) if whose in (None, side.entrant)]
    if not sides:
        problem = "is not this entrant's" if found else "does not exist"
        raise UsageError(f"encounter {encounter} {problem}: take a number from `guandan ladder encounters`")
    for index, side in sides:
        output = await ladders.get_encounter_log(ladder_id, encounter, index)
        print_lines(f"=== {side.name} v{side.version} ===")
        print_lines(output or "It printed nothing, or this log is no longer kept.")


@app.command()
@calls_server
async def download(
    client: "Client",
    ladder_id: LadderId,
    file: Annotated[Path | None, typer.Argument(help="A new file. [default: NAME-vN.py or .zip]")] = None,
    entrant: EntrantOption = None,
    version: Annotated[int, typer.Option(min=0, metavar="N", help="[default: the active one, or the last]")] = 0,
) -> None:
    """Save a version's file. For its author and the organiser."""
    import re

    from guandan.client import Ladders

    ladders = Ladders(client)
    found = await _get_entrant(ladders, ladder_id, entrant)
    number = version or found.entrant.active_version
    if (chosen := next((each for each in found.versions if number in (0, each.number)), None)) is None:
        raise UsageError(f"{found.entrant.name!r} has no such version: see `guandan ladder versions`")
    # An entrant chose both names, so neither may choose where the file goes.
    stem = re.sub(r"\W+", "-", found.entrant.name).strip("-") or "entrant"
    file = file or Path(f"{stem}-v{chosen.number}.{'py' if chosen.file_name.lower().endswith('.py') else 'zip'}")
    with explain_write_errors(file):
        file.touch(exist_ok=False)
        try:
            await ladders.download(ladder_id, chosen, file)
        except BaseException:
            file.unlink()
            raise
    print(file)


@app.command()
@calls_server
async def practice(
    client: "Client",
    ladder_id: LadderId,
    rival: Annotated[str | None, typer.Argument(metavar="[NAME]", help="An entrant or an anchor.")] = None,
    version: Annotated[int, typer.Option(min=0, max=2**31 - 1, metavar="N", help="Or this version of yours.")] = 0,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for its result.")] = False,
) -> None:
    """Ask for an unrated encounter of your active version."""
    from guandan.client import Ladders

    if rival is None and not version:
        raise UsageError("name a rival, or give --version for an earlier version of your own")
    ladders = Ladders(client)
    opponent = (await _get_entrant(ladders, ladder_id, rival)).entrant.number
    encounter = await ladders.request_practice(ladder_id, opponent, version=version)
    if wait:
        async for _ in keep_polling(client, ladder_id):
            encounter = await anext(ladders.list_encounters(ladder_id, number=encounter.number))
            if word_for(encounter, "state") not in ("queued", "playing"):
                break
    _print_encounter(encounter, with_pairs=True)


async def _get_entrant(ladders: "Ladders", ladder_id: str, name: str | None) -> "GetEntrantResponse":
    if name is not None:
        return await ladders.get_entrant(ladder_id, (await entrant_named(ladders, ladder_id, name)).number)
    if not (await ladders.get_ladder(ladder_id)).HasField("entrant"):
        raise UsageError("no token of one of this ladder's entrants was given: set GUANDAN_TOKEN, or name an entrant")
    return await ladders.get_entrant(ladder_id)
