"""Shows on standard error what launched bots print, by following their logs."""

import asyncio
import sys
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Final, NamedTuple

from guandan.runner.launcher import LaunchedBot
from guandan.runner.launcher.launching import as_printable
from guandan.v1 import tournament_pb2 as pb

_POLL_SECONDS: Final = 0.1
_LONGEST_LINE_BYTES: Final = 65_536
_TAIL_BYTES: Final = 4096
_SKIPPED: Final = b"\nguandan: some output is not shown, because it came too fast\n"


@asynccontextmanager
async def showing_output(
    entries: Sequence[pb.Entry], bots_by_entry: Mapping[int, Sequence[LaunchedBot]] | None
) -> AsyncIterator[None]:
    """Each line gets its entry's name and its process's number. Bots may be added meanwhile, and None shows nothing."""
    if bots_by_entry is None:
        yield
        return
    followers: dict[Path, LogFollower] = {}
    ended = asyncio.Event()

    async def follow() -> None:
        is_last = False
        while not is_last:
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), _POLL_SECONDS)
            is_last = ended.is_set()
            for entry, bots in bots_by_entry.items():
                for number, bot in enumerate(bots, 1):
                    followers.setdefault(bot.log, LogFollower(bot.log, f"[{entries[entry].name} #{number}]"))
            # A slow terminal must not hold up the event loop, which may be the referee's.
            await asyncio.to_thread(_show, followers.values(), is_last)

    following = asyncio.create_task(follow())
    try:
        yield
    finally:
        ended.set()
        await following


def _show(followers: Iterable["LogFollower"], is_last: bool) -> None:
    for follower in followers:
        if text := follower.new_text(is_last):
            # The results must still be written if the reader has left, as `head` does.
            with suppress(OSError):
                sys.stderr.write(text)
                sys.stderr.flush()


class _Version(NamedTuple):
    """A file's number alone would not do, since that of a deleted file is used again."""

    file_number: int = 0
    changed_ns: int = 0
    size: int = 0


class LogFollower:
    """Reads a log as it grows and is renamed to `NAME.1`. No file is held open, or Windows could not rename it."""

    def __init__(self, log: Path, label: str) -> None:
        self._log, self._older, self._label = log, log.with_name(f"{log.name}.1"), label
        self._older_version = _Version()
        self._offset = 0
        self._tail = b""
        """The bytes before the offset, by which the log is recognised once it is renamed."""
        self._unfinished_line = b""

    def new_text(self, is_last: bool = False) -> str:
        """The lines since the last call, labelled and safe to print. Until `is_last`, only those that have ended."""
        *lines, self._unfinished_line = (self._unfinished_line + self._read()).split(b"\n")
        if len(self._unfinished_line) > (0 if is_last else _LONGEST_LINE_BYTES):
            lines.append(self._unfinished_line)
            self._unfinished_line = b""
        texts = (line.decode("utf-8", "replace").removesuffix("\r").expandtabs() for line in lines)
        return "".join(f"{self._label} {as_printable(text)}\n" for text in texts)

    def _read(self) -> bytes:
        before = _version_of(self._older)
        was_renamed = before != self._older_version
        older, offset = (_read_from(self._older, 0), 0) if was_renamed else (b"", self._offset)
        newer = _read_from(self._log, offset)
        if _version_of(self._older) != before:
            # It was renamed during the reading, so the next call reads it all again.
            return b""
        if was_renamed:
            older = older[self._offset :] if older[: self._offset].endswith(self._tail) else _SKIPPED + older
            self._tail = b""
        self._older_version, self._offset = before, offset + len(newer)
        self._tail = (self._tail + newer)[-_TAIL_BYTES:]
        return older + newer


def _version_of(file: Path) -> _Version:
    try:
        status = file.stat()
    except OSError:
        return _Version()
    return _Version(status.st_ino, status.st_mtime_ns, status.st_size)


def _read_from(file: Path, offset: int) -> bytes:
    with suppress(OSError), file.open("rb") as reader:
        reader.seek(offset)
        return reader.read()
    return b""
