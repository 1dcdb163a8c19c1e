"""What a runner tells a bot's author: the end of its output, and what it did wrong."""

import os
import re
import sys
import sysconfig
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Final

from guandan.runner.sandbox import Sandbox
from guandan.v1 import match_pb2, tournament_pb2

_LEADING_SDK_FRAMES: Final = re.compile(
    r"""^(Traceback[ ]\(most[ ]recent[ ]call[ ]last\):\n)
    (?:[ ]{2}File[ ]"[^"\n]*/guandan/client/\w+\.py".*\n(?:[ ]{4}.*\n)*+)++
    (?=[ ]{2}File[ ])""",
    re.MULTILINE | re.VERBOSE,
)


def end_of_log(log: Path, most_bytes: int) -> str:
    """At most so many bytes of a launched bot's newest output. It is empty, or ends with a line end."""
    end = b""
    for path in (log, log.with_name(f"{log.name}.1")):
        with suppress(OSError), path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - most_bytes + len(end)))
            end = file.read(most_bytes - len(end)) + end
    text = end.decode(errors="replace").replace("\0", "\ufffd").removesuffix("guandan: the bot was stopped\n")
    return last_bytes(f"{text.rstrip()}\n", most_bytes) if text.strip() else ""


def last_bytes(text: str, most_bytes: int) -> str:
    return text.encode(errors="replace")[-most_bytes:].decode(errors="ignore")


def without_sdk_frames(text: str) -> str:
    """Each traceback begins at the bot's own code. One that lies wholly in the SDK is kept."""
    return _LEADING_SDK_FRAMES.sub(r"\1", text)


def without_paths(text: str, sandbox: Sandbox) -> str:
    """Tracebacks name the runtime's files, whose folders may hold the organiser's name. Only the rest is kept."""
    runtime = sandbox.runtime
    folders = {*runtime.import_path, *map(str, runtime.folders), *sys.path, sysconfig.get_path("stdlib"), sys.prefix}
    names = {folder.rstrip("/") for folder in folders if folder.startswith("/")}
    # Folders such as /usr are the same everywhere.
    private = sorted((name for name in names if name.count("/") > 1), key=len, reverse=True)
    own = re.escape(tempfile.gettempdir()) + r"/guandan-sandbox-\w+(/\d+(/(source|built|folder))?)?"
    return re.sub(rf"(?<![\w/])({'|'.join([own, *map(re.escape, private)])})(/|\b)", "", text)


def conduct_note(row: tournament_pb2.Standing, clock: match_pb2.Clock) -> str:
    """Lines for the end of a log, since a bot that hangs prints nothing that says so."""
    tally, move, bank = row.tally, clock.move_ms / 1000, clock.bank_ms / 1000
    counts = {
        f"was not connected and ready (it has {clock.ready_ms / 1000:g} s to start) at {{}} table": row.absences,
        f"ran out of time ({move:g} s a move, and a bank of {bank:g} s) on {{}} turn": tally.timeouts - row.absences,
        "crashed {} time": tally.crashes,
        "had {} illegal answer": tally.illegal,
        "forfeited {} table": row.forfeits,
    }
    return "".join(f"guandan: the bot {text.format(n)}{'s' * (n != 1)}\n" for text, n in counts.items() if n > 0)
