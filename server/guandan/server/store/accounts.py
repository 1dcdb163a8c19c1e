"""Stored accounts."""

from __future__ import annotations

from guandan.server.errors import Refused
from guandan.server.play_time import wall_ms
from guandan.server.store.database import Database, Statement
from guandan.server.store.tokens import TokenRow, insert_token
from guandan.v1 import account_service_pb2


def insert_name_key(key: str, *, may_exist: bool = False) -> Statement:
    return Statement("INSERT INTO account_name_keys VALUES (?)" + " ON CONFLICT DO NOTHING" * may_exist, [key])


class Accounts:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, name: str, name_key: str, first_token: TokenRow) -> None:
        """Raises `Conflict` if the name or its key is taken."""
        insert = Statement("INSERT INTO accounts (name, created_ms) VALUES (?, ?)", (name, wall_ms()))
        await self._database.write(insert, insert_name_key(name_key), insert_token(first_token))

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
