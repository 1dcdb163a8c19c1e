"""Stored leases and owners. Every time in them is by the database's clock.

A replica holds one lease for all that it owns, so checking one row is enough for a commit of many matches.
"""

from collections.abc import Collection
from typing import Final, NamedTuple

from guandan.server.errors import CannotStart
from guandan.server.store.database import placeholders
from guandan.server.store.postgres import PostgresDatabase

# Rendezvous hashing: scopes spread evenly, and replicas that assign at the same moment agree.
_ASSIGN: Final = """
    INSERT INTO owners (scope, replica)
    SELECT scope, chosen.id FROM ({scopes}) AS unowned,
        LATERAL (SELECT id FROM replicas WHERE expires > now() ORDER BY md5(id || scope) LIMIT 1) AS chosen
    ORDER BY scope ON CONFLICT DO NOTHING
"""
_UNOWNED: Final = "SELECT scope FROM live_scopes WHERE NOT EXISTS (SELECT FROM owners WHERE scope = live_scopes.scope)"


class Peer(NamedTuple):
    id: str
    """New for each start, so that a lease once lost can never be taken up again."""
    address: str


class Leases:
    def __init__(self, database: PostgresDatabase, address: str, seconds: float) -> None:
        self.me = Peer(database.name, address)
        self.reconnect = database.reconnect
        self._format = database.format
        self._query = database.query
        self._query_for_lease = database.query_for_lease
        self._lease_ms = int(seconds * 1000)

    async def join(self) -> None:
        sql = (
            "INSERT INTO replicas SELECT ?, ?, now() + ?::bigint * interval '1 ms'"
            " FROM format WHERE version = ? FOR SHARE RETURNING id"
        )
        if not await self._query_for_lease(sql, *self.me, self._lease_ms, self._format):
            raise CannotStart("a newer server has just migrated the database: upgrade the server")

    async def renew(self) -> bool:
        """False if the lease has been taken away. One that has only run out is still this replica's."""
        sql = "UPDATE replicas SET expires = now() + ?::bigint * interval '1 ms' WHERE id = ? RETURNING id"
        return bool(await self._query_for_lease(sql, self._lease_ms, self.me.id))

    async def leave(self) -> None:
        await self._query_for_lease("DELETE FROM replicas WHERE id = ?", self.me.id)

    async def expel_expired(self) -> list[str]:
        """Remove the replicas whose leases have run out, and return their ids.

        One that froze during a write still locks its row, so this call ends its connections and the next removes it.

        No timeout of PostgreSQL's covers a client that stops between two messages of one statement.
        """
        await self._query_for_lease(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE xact_start IS NOT NULL AND application_name IN (SELECT id FROM replicas WHERE expires < now())"
        )
        expired = "SELECT id FROM replicas WHERE expires < now() FOR UPDATE SKIP LOCKED"
        rows = await self._query_for_lease(f"DELETE FROM replicas WHERE id IN ({expired}) RETURNING id")
        return [id for (id,) in rows]

    async def peers(self) -> set[Peer]:
        return {Peer(*row) for row in await self._query_for_lease("SELECT id, address FROM replicas")}

    async def owner_of(self, scope: str) -> Peer | None:
        rows = await self._query("SELECT id, address FROM owners JOIN replicas ON replica = id WHERE scope = ?", scope)
        return Peer(*rows[0]) if rows else None

    async def is_live(self, scope: str) -> bool:
        return bool(await self._query("SELECT 1 FROM live_scopes WHERE scope = ?", scope))

    async def assign(self, scope: str) -> None:
        await self._query(_ASSIGN.format(scopes="SELECT ?::text AS scope"), scope)

    async def assign_unowned(self) -> None:
        await self._query(_ASSIGN.format(scopes=_UNOWNED))

    async def own_scopes(self) -> tuple[set[str], set[str]]:
        """This replica's live scopes, and its ended ones. A new scope has one lease's time to become live."""
        rows = await self._query(
            "SELECT scope, scope IN (SELECT scope FROM live_scopes), since < now() - ?::bigint * interval '1 ms'"
            " FROM owners WHERE replica = ?",
            self._lease_ms,
            self.me.id,
        )
        return {scope for scope, live, _ in rows if live}, {scope for scope, live, old in rows if old and not live}

    async def release(self, scopes: Collection[str]) -> None:
        sql = f"DELETE FROM owners WHERE replica = ? AND scope IN ({placeholders(len(scopes))})"
        await self._query(sql, self.me.id, *scopes)

    async def revocations(self) -> int:
        return int((await self._query("SELECT count FROM revocations"))[0][0])
