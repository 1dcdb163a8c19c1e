"""Stored accounts."""

from __future__ import annotations

import asyncio

from guandan.server.access.names import name_key
from guandan.server.access.tokens import NewToken
from guandan.server.errors import Refused
from guandan.server.play_time import wall_ms
from guandan.server.store.database import Conflict, Database, Statement
from guandan.v1 import account_service_pb2


class Accounts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._adding = asyncio.Lock()

    async def add(self, name: str, first_token: NewToken) -> None:
        """Raises `Conflict` if the name, or one that looks the same, is taken."""
        insert = Statement("INSERT INTO accounts (name, created_ms) VALUES (?, ?)", (name, wall_ms()))
        async with self._adding:
            rows = await self._database.query("SELECT name FROM accounts")
            if name_key(name) in await asyncio.to_thread(lambda: {name_key(taken) for (taken,) in rows}):
                raise Conflict
            await self._database.write(insert, first_token.insert)

    async def require(self, name: str) -> account_service_pb2.Account:
        rows = await self._database.query("SELECT name, created_ms FROM accounts WHERE name = ?", name)
        if not rows:
            raise Refused("NOT_FOUND", f"there is no account {name!r}: create it first")
        return _account(*rows[0])

    async def page(self, after_name: str, limit: int) -> list[account_service_pb2.Account]:
        sql = "SELECT name, created_ms FROM accounts WHERE name > ? ORDER BY name LIMIT ?"
        return [_account(*row) for row in await self._database.query(sql, after_name, limit)]


def _account(name: str, created_ms: int) -> account_service_pb2.Account:
    account = account_service_pb2.Account(name=name)
    account.create_time.FromMilliseconds(created_ms)
    return account
