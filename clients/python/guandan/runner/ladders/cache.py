"""The versions that a runner has downloaded, unpacked and built. It is all that a runner keeps between jobs."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Final, TypeVar

from guandan import archives
from guandan.client import Ladders, Rules
from guandan.runner.launcher import BadBot, BotSpec, bot_in_folder, build_bot
from guandan.runner.sandbox import Sandbox
from guandan.v1 import ladder_pb2 as pb

_BYTES_PER_FILE: Final = 4096

_Result = TypeVar("_Result")


class DamagedDownload(Exception):
    """The server checked the file when it was handed in, so this is never its author's fault."""


@dataclass
class _Entry:
    folder: Path
    preparing: asyncio.Task[tuple[BotSpec, int]]
    """Gives the bot and its size in bytes."""
    users: int = 0

    @property
    def size(self) -> int | None:
        """None unless it is ready to play."""
        task = self.preparing
        return task.result()[1] if task.done() and not task.cancelled() and not task.exception() else None


class VersionCache:
    """Beyond `most_bytes`, the versions that have been unused for longest are removed."""

    def __init__(self, ladders: Ladders, sandbox: Sandbox, most_bytes: int) -> None:
        self._ladders, self._sandbox, self._most_bytes = ladders, sandbox, most_bytes
        self._entries: dict[tuple[str, int, str, str], _Entry] = {}

    @asynccontextmanager
    async def prepared(self, ladder_id: str, version: pb.Version, rules: Rules) -> AsyncIterator[BotSpec]:
        """Raises `BadBot` for a bot that cannot start. Jobs that need a version at the same time share its build."""
        # A digest leaves out a lone file's name, which one entrant must not see in another's traceback.
        key = (ladder_id, version.entrant, version.digest, version.file_name)
        if (entry := self._entries.pop(key, None)) is None:
            folder = self._sandbox.new_path()
            entry = _Entry(folder, asyncio.create_task(self._prepare(ladder_id, version, rules, folder)))
        self._entries[key] = entry
        entry.users += 1
        try:
            yield (await asyncio.shield(entry.preparing))[0]
        finally:
            entry.users -= 1
            await asyncio.gather(*map(_remove, self._take_unwanted()))

    def _take_unwanted(self) -> list[_Entry]:
        excess = sum(entry.size or 0 for entry in self._entries.values()) - self._most_bytes
        unwanted = []
        for key, entry in list(self._entries.items()):
            if not entry.users and (entry.size is None or excess > 0):
                excess -= entry.size or 0
                unwanted.append(self._entries.pop(key))
        return unwanted

    async def _prepare(self, ladder_id: str, version: pb.Version, rules: Rules, folder: Path) -> tuple[BotSpec, int]:
        file, source = folder / "download", folder / "source"
        folder.mkdir()
        await self._ladders.download(ladder_id, version, file)
        await _in_thread(lambda: _unpack(file, version, source))
        spec = await _in_thread(lambda: bot_in_folder(source))
        spec.check_rules(rules)
        if spec.build:
            spec = await build_bot(spec, folder / "built", self._sandbox)
            await _in_thread(lambda: shutil.rmtree(source))
        return spec, await _in_thread(lambda: _size_of(folder))


def _unpack(file: Path, version: pb.Version, target: Path) -> None:
    try:
        digest = archives.digest_of(file, version.file_name)
    except archives.BadArchive as error:
        raise DamagedDownload(f"a download was damaged: {error}") from None
    if digest != version.digest:
        raise DamagedDownload("a download did not have the digest that the server gave for it")
    try:
        archives.unpack(file, version.file_name, target)
    except archives.BadArchive as error:
        raise BadBot(str(error)) from error
    except OSError as error:
        raise BadBot(f"its files cannot be unpacked: {error.strerror}") from error
    file.unlink()


def _size_of(folder: Path) -> int:
    paths = (Path(parent, name) for parent, folders, files in os.walk(folder) for name in folders + files)
    return sum(_BYTES_PER_FILE + path.lstat().st_size for path in paths)


async def _remove(entry: _Entry) -> None:
    entry.preparing.cancel()
    await asyncio.gather(entry.preparing, return_exceptions=True)
    await asyncio.to_thread(shutil.rmtree, entry.folder, ignore_errors=True)


async def _in_thread(work: Callable[[], _Result]) -> _Result:
    """A thread cannot be cancelled, so a cancelled caller waits for it before its folder is removed."""
    running = asyncio.create_task(asyncio.to_thread(work))
    try:
        return await asyncio.shield(running)
    finally:
        await asyncio.gather(running, return_exceptions=True)
