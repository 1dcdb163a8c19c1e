"""Reads a database file directly, whether or not a server is using it."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from guandan.server.errors import Refused
from guandan.server.lobby.loading import is_revealed, load_match, match_log_of
from guandan.server.store.database import Database
from guandan.server.store.matches import MatchStore
from guandan.server.store.sqlite import ReadOnlyDatabase


@asynccontextmanager
async def reading(path: Path) -> AsyncIterator[Database]:
    database = ReadOnlyDatabase(path)
    try:
        yield database
    finally:
        await database.close()


async def stored_match_log(database: Database, match_id: str) -> str:
    store = MatchStore(database)
    try:
        loaded = await load_match(store, match_id)
    except Exception as error:
        raise Refused("UNREADABLE", "the match cannot be read") from error
    if loaded is None:
        raise Refused("NOT_FOUND", "there is no such match")
    return await match_log_of(loaded.state, await is_revealed(store, loaded.state))


async def back_up(database: Database, target: Path) -> None:
    """Copy the database as of one moment. The target appears only once it is whole and on disk."""
    with TemporaryDirectory(dir=target.parent) as scratch:
        copy = Path(scratch, target.name)
        await database.query("VACUUM INTO ?", str(copy))
        copy.chmod(0o600)
        with copy.open("rb+") as file:
            os.fsync(file.fileno())
        copy.rename(target)
