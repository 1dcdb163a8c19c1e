"""Stored token hashes, the accounts that tokens can belong to, and the server's own keys."""

import secrets
from collections.abc import Collection, Iterator
from typing import Final, NamedTuple

from guandan.server.errors import Refused
from guandan.server.play_time import wall_ms
from guandan.server.store.database import Database, Statement, placeholders
from guandan.v1 import account_service_pb2

_IDS_AT_A_TIME: Final = 5000
_COLUMNS: Final = "id, digest, role, scope, subject, backend"
_ACCOUNT_COLUMNS: Final = "name, created_ms, is_backend, backend"


class TokenRow(NamedTuple):
    id: str
    digest: bytes
    role: int
    scope: str
    subject: str
    backend: str | None = None
    """For a token of a backend's user: that backend's name."""


def insert_token(token: TokenRow) -> Statement:
    """Only a retry of the request that made the token can find it there already."""
    return Statement(f"INSERT INTO tokens ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", token)


class TokenStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, token: TokenRow) -> None:
        await self._database.write(insert_token(token))

    async def find(self, token_id: str) -> TokenRow | None:
        rows = await self._database.query(f"SELECT {_COLUMNS} FROM tokens WHERE id = ?", token_id)
        return TokenRow(*rows[0]) if rows else None

    async def page(self, scope: str, after_id: str, limit: int, backend: str | None = None) -> list[TokenRow]:
        """The tokens of a scope or, with `backend`, those of its users, which have no scope."""
        column = "backend" if backend else "scope"
        sql = f"SELECT {_COLUMNS} FROM tokens WHERE {column} = ? AND id > ? ORDER BY id LIMIT ?"
        return [TokenRow(*row) for row in await self._database.query(sql, backend or scope, after_id, limit)]

    async def existing_among(self, token_ids: Collection[str]) -> set[str]:
        found: set[str] = set()
        for some in _in_parts(token_ids):
            rows = await self._database.query(f"SELECT id FROM tokens WHERE id IN ({placeholders(len(some))})", *some)
            found.update(token_id for (token_id,) in rows)
        return found

    async def has_unscoped(self, role: int) -> bool:
        return bool(await self._database.query("SELECT 1 FROM tokens WHERE scope = '' AND role = ? LIMIT 1", role))

    async def delete(self, token_ids: Collection[str]) -> None:
        """On PostgreSQL even an empty deletion tells the other replicas to drop the tokens that they have cached."""
        parts = list(_in_parts(token_ids)) or [[""]]
        await self._database.write(
            *(Statement(f"DELETE FROM tokens WHERE id IN ({placeholders(len(some))})", some) for some in parts)
        )

    async def server_key(self, name: str) -> bytes:
        """A secret that the first start draws, and that every replica shares."""
        find = "SELECT value FROM server_keys WHERE name = ?"
        if not await self._database.query(find, name):
            add = "INSERT INTO server_keys VALUES (?, ?) ON CONFLICT DO NOTHING"
            await self._database.write(Statement(add, [name, secrets.token_bytes(32)]))
        return bytes((await self._database.query(find, name))[0][0])


def _in_parts(token_ids: Collection[str]) -> Iterator[list[str]]:
    ids = list(token_ids)
    return (ids[start : start + _IDS_AT_A_TIME] for start in range(0, len(ids), _IDS_AT_A_TIME))


def insert_name_key(key: str, *, may_exist: bool = False) -> Statement:
    return Statement("INSERT INTO account_name_keys VALUES (?)" + " ON CONFLICT DO NOTHING" * may_exist, [key])


class Accounts:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, name: str, name_key: str, first_token: TokenRow, *, is_backend: bool = False) -> None:
        """The account belongs to its token's backend, if any. Raises `Conflict` if the name or its key is taken."""
        values = (name, wall_ms(), int(is_backend), first_token.backend)
        insert = Statement(f"INSERT INTO accounts ({_ACCOUNT_COLUMNS}) VALUES (?, ?, ?, ?)", values)
        await self._database.write(insert, insert_name_key(name_key), insert_token(first_token))

    async def require(self, name: str) -> account_service_pb2.Account:
        rows = await self._database.query(f"SELECT {_ACCOUNT_COLUMNS} FROM accounts WHERE name = ?", name)
        if not rows:
            raise Refused("NOT_FOUND", f"there is no account {name!r}: create it first")
        return _account(*rows[0])

    async def belongs_to_backend(self, name: str, backend: str) -> bool:
        return bool(await self._database.query("SELECT 1 FROM accounts WHERE name = ? AND backend = ?", name, backend))

    async def count_users(self, backend: str) -> int:
        [(count,)] = await self._database.query("SELECT count(*) FROM accounts WHERE backend = ?", backend)
        return int(count)

    async def page(self, after_name: str, limit: int, backend: str | None = None) -> list[account_service_pb2.Account]:
        """With `backend`, only its users."""
        condition, values = ("backend = ? AND", [backend]) if backend else ("", [])
        sql = f"SELECT {_ACCOUNT_COLUMNS} FROM accounts WHERE {condition} name > ? ORDER BY name LIMIT ?"
        return [_account(*row) for row in await self._database.query(sql, *values, after_name, limit)]


def _account(name: str, created_ms: int, is_backend: int, backend: str | None) -> account_service_pb2.Account:
    account = account_service_pb2.Account(name=name, is_backend=bool(is_backend), backend=backend or "")
    account.create_time.FromMilliseconds(created_ms)
    return account
