"""How the ladder's commands read ids and entrants' names, and spell the contract's values."""

import unicodedata
from typing import TYPE_CHECKING, Annotated, Final

import typer

from guandan.cli import UsageError, as_text, printable

if TYPE_CHECKING:
    from google.protobuf.message import Message
    from google.protobuf.timestamp_pb2 import Timestamp

    from guandan.client import Ladders
    from guandan.v1.ladder_pb2 import Entrant

# A ladder hears only from the runners that have one of its jobs or a free core.
NO_RUNNER: Final = "No runner is connected, or all are busy with other ladders"

LadderId = Annotated[
    str, typer.Argument(metavar="ID", callback=as_text, help="From the ladder's link, or `guandan ladder list`.")
]


async def entrant_named(ladders: "Ladders", ladder_id: str, name: str) -> "Entrant":
    """Letter case and spacing matter only where two names differ in nothing else."""
    import difflib

    def key(text: str) -> str:
        return "".join(unicodedata.normalize("NFKC", text).casefold().split())

    entrants = (await ladders.get_ladder_standings(ladder_id)).entrants
    found = [each for each in entrants if each.name == name] or [e for e in entrants if key(e.name) == key(name)]
    if len(found) == 1:
        return found[0]
    close = [each.name for each in found] or difflib.get_close_matches(name, [each.name for each in entrants])
    advice = f"did you mean {' or '.join(map(repr, close))}?" if close else "see `guandan ladder standings`"
    raise UsageError(f"no entrant is called {name!r}: {advice}")


def word_for(message: "Message", field: str) -> str:
    """The value of an enum field in lower case, such as "active" for VERSION_STATE_ACTIVE."""
    enum = message.DESCRIPTOR.fields_by_name[field].enum_type
    assert enum is not None
    prefix = enum.values_by_number[0].name.removesuffix("UNSPECIFIED")
    value = enum.values_by_number.get(getattr(message, field))
    return value.name.removeprefix(prefix).lower().replace("_", "-") if value else "unknown"


def local_time(time: "Timestamp") -> str:
    from datetime import UTC

    return f"{time.ToDatetime(UTC).astimezone():%Y-%m-%d %H:%M:%S}"


def print_row(*cells: object) -> None:
    print(*(printable(str(cell)) for cell in cells), sep="\t")


def print_lines(text: str) -> None:
    for line in text.expandtabs().splitlines():
        print(printable(line))
