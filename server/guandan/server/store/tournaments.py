"""Stored tournaments: one record each, the summaries of their matches, and sums over those."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from google.protobuf.message import DecodeError

from guandan.internal.v1.storage_pb2 import ResultSums, TournamentRecord
from guandan.server.errors import Refused
from guandan.server.store.database import Database, Statement, placeholders
from guandan.server.store.matches import Ending
from guandan.server.store.tokens import TokenRow, insert_token
from guandan.v1 import match_pb2
from guandan.v1.organiser_pb2 import OrganiserAction


class SideWrites(NamedTuple):
    """What is stored in the same transaction as a tournament's record."""

    new_tokens: Sequence[TokenRow] = ()
    revoked_ids: Sequence[str] = ()
    action: OrganiserAction | None = None
    """Its position is the record's `actions`."""


class StoredTable(NamedTuple):
    summary: match_pb2.Match
    """With nothing hidden. One that cannot be decoded counts as aborted."""
    end_number: int | None
    """The number of its `Ending`, once it has ended."""


class TournamentStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def save(self, record: TournamentRecord, writes: SideWrites) -> None:
        """Safe to repeat after a write whose outcome is unknown."""
        tournament = record.tournament
        private_to = record.creator if tournament.settings.is_private else ""
        await self._database.write(
            Statement(
                "INSERT INTO tournaments (id, ladder_id, private_to, ended_ms, record) VALUES (?, ?, ?, ?, ?)"
                " ON CONFLICT (id) DO UPDATE SET ended_ms = excluded.ended_ms, record = excluded.record",
                (tournament.id, tournament.ladder_id, private_to, _ended_ms(record), record.SerializeToString()),
            ),
            *_statements(record, writes, may_repeat=True),
        )

    async def amend(self, record: TournamentRecord, writes: SideWrites) -> None:
        """Changes one that was over, which no replica owns. Raises `Conflict` if another action came first."""
        values = (_ended_ms(record), record.SerializeToString(), record.tournament.id)
        await self._database.write(
            Statement("UPDATE tournaments SET ended_ms = ?, record = ? WHERE id = ?", values),
            *_statements(record, writes, may_repeat=False),
        )

    async def actions(self, tournament_id: str, newest: int, limit: int) -> list[OrganiserAction]:
        """From the position `newest` backwards."""
        sql = "SELECT action FROM tournament_actions WHERE tournament_id = ? AND position <= ? ORDER BY position DESC"
        rows = await self._database.query(f"{sql} LIMIT ?", tournament_id, newest, limit)
        return [OrganiserAction.FromString(blob) for (blob,) in rows]

    async def find(self, tournament_id: str) -> TournamentRecord | None:
        rows = await self._database.query("SELECT record FROM tournaments WHERE id = ?", tournament_id)
        if rows and (record := _decode(rows[0][0])) is None:
            raise Refused("UNREADABLE", "this tournament cannot be read: tell the server's operator")
        return record if rows else None

    async def is_live(self, tournament_id: str) -> bool:
        sql = "SELECT 1 FROM tournaments WHERE id = ? AND ended_ms IS NULL"
        return bool(await self._database.query(sql, tournament_id))

    async def live(self) -> list[TournamentRecord]:
        rows = await self._database.query("SELECT record FROM tournaments WHERE ended_ms IS NULL ORDER BY number")
        return [record for (blob,) in rows if (record := _decode(blob))]

    async def page(
        self, before: int | None, limit: int, byte_limit: int, visible_to: tuple[str, str] | None = None
    ) -> tuple[list[TournamentRecord], int | None]:
        """Those of no ladder, newest first, and the `before` of the next page if there is one.

        With `visible_to`, a token's holder and scope, a private one only if that holder created it or it is that scope.
        The page ends early with the tournament that takes it past `byte_limit`.
        """
        is_visible = " AND (private_to IN ('', ?) OR id = ?)" if visible_to else ""
        rows = await self._database.query(
            "SELECT number, record FROM tournaments WHERE ladder_id = '' AND number < ?"
            f"{is_visible} ORDER BY number DESC LIMIT ?",
            2**63 - 1 if before is None else before,
            *(visible_to or ()),
            limit + 1,
        )
        records, size = [], 0
        for count, (number, blob) in enumerate(rows, 1):
            if record := _decode(blob):
                records.append(record)
                size += record.tournament.ByteSize()
            if count < len(rows) and (count == limit or size > byte_limit):
                return records, number
        return records, None

    async def ended_before(self, cutoff_ms: int) -> list[str]:
        """Leaves out ladders' encounters, which go only with their ladder."""
        sql = "SELECT id FROM tournaments WHERE ladder_id = '' AND ended_ms < ?"
        return [id for (id,) in await self._database.query(sql, cutoff_ms)]

    async def some_of_ladder(self, ladder_id: str, limit: int) -> list[str]:
        """The ids of its oldest encounters, live or over."""
        sql = "SELECT id FROM tournaments WHERE ladder_id = ? ORDER BY number LIMIT ?"
        return [id for (id,) in await self._database.query(sql, ladder_id, limit)]

    async def tokens_of_ended_encounters(self, cutoff_ms: int) -> list[str]:
        """The ids of the tokens of ladders' encounters that ended before the cutoff."""
        sql = (
            "SELECT id FROM tokens WHERE EXISTS"
            " (SELECT 1 FROM tournaments WHERE tournaments.id = scope AND ladder_id <> '' AND ended_ms < ?)"
        )
        return [id for (id,) in await self._database.query(sql, cutoff_ms)]

    async def delete(self, tournament_id: str) -> None:
        await self._database.write(
            Statement("DELETE FROM tokens WHERE scope = ?", [tournament_id]),
            Statement("DELETE FROM tournament_actions WHERE tournament_id = ?", [tournament_id]),
            Statement("DELETE FROM tournaments WHERE id = ?", [tournament_id]),
        )

    async def count_matches(self, tournament_id: str, apart_from: Sequence[str] = ()) -> int:
        others = f" AND id NOT IN ({placeholders(len(apart_from))})" if apart_from else ""
        sql = f"SELECT count(*) FROM matches WHERE tournament_id = ?{others}"
        rows = await self._database.query(sql, tournament_id, *apart_from)
        return int(rows[0][0])

    async def some_match_ids(self, tournament_id: str, limit: int) -> list[str]:
        sql = "SELECT id FROM matches WHERE tournament_id = ? LIMIT ?"
        return [id for (id,) in await self._database.query(sql, tournament_id, limit)]

    async def latest_match_ids(self, tournament_id: str, limit: int) -> list[str]:
        """The live ones, and then those that ended last."""
        sql = "SELECT id FROM matches WHERE tournament_id = ? ORDER BY ended_ms DESC NULLS FIRST LIMIT ?"
        return [id for (id,) in await self._database.query(sql, tournament_id, limit)]

    async def tables(self, match_ids: Sequence[str]) -> dict[str, StoredTable]:
        """Those that exist."""
        if not match_ids:
            return {}
        sql = f"SELECT id, summary, end_number FROM matches WHERE id IN ({placeholders(len(match_ids))})"
        rows = await self._database.query(sql, *match_ids)
        return {id: StoredTable(_decode_summary(blob), end_number) for id, blob, end_number in rows}

    async def sums(self, tournament_id: str) -> tuple[ResultSums | None, Ending | None]:
        """The stored sums if they can be decoded, and the last ending of any match, as of one moment."""
        rows = await self._database.query(
            "SELECT (SELECT sums FROM tournaments WHERE tournaments.id = ?), end_number, id, ended_ms FROM matches"
            " WHERE end_number = (SELECT max(end_number) FROM matches)",
            tournament_id,
        )
        return (_decode_sums(rows[0][0]), Ending(*rows[0][1:])) if rows else (None, None)

    async def save_sums(self, tournament_id: str, sums: ResultSums, as_of: Ending) -> None:
        """For sums over matches that ended no later than `as_of`.

        Nothing is stored if that ending is gone, since a database that has gone back may have lost some of them too.
        """
        sql = (
            "UPDATE tournaments SET sums = ? WHERE id = ?"
            " AND EXISTS (SELECT 1 FROM matches WHERE end_number = ? AND matches.id = ? AND matches.ended_ms = ?)"
        )
        await self._database.write(Statement(sql, (sums.SerializeToString(), tournament_id, *as_of)))


def _ended_ms(record: TournamentRecord) -> int | None:
    return record.tournament.end_time.ToMilliseconds() if record.tournament.HasField("end_time") else None


def _statements(record: TournamentRecord, writes: SideWrites, *, may_repeat: bool) -> Iterator[Statement]:
    yield from map(insert_token, writes.new_tokens)
    if revoked := writes.revoked_ids:
        yield Statement(f"DELETE FROM tokens WHERE id IN ({placeholders(len(revoked))})", revoked)
    if writes.action is not None:
        overwrite = " ON CONFLICT (tournament_id, position) DO UPDATE SET action = excluded.action" * may_repeat
        values = (record.tournament.id, record.actions, writes.action.SerializeToString())
        yield Statement(f"INSERT INTO tournament_actions VALUES (?, ?, ?){overwrite}", values)


def _decode(blob: bytes) -> TournamentRecord | None:
    try:
        return TournamentRecord.FromString(blob)
    except (DecodeError, TypeError):
        return None


def _decode_sums(blob: bytes | None) -> ResultSums | None:
    try:
        return ResultSums.FromString(blob) if blob else None
    except (DecodeError, TypeError):
        return None


def _decode_summary(blob: bytes) -> match_pb2.Match:
    try:
        return match_pb2.Match.FromString(blob)
    except (DecodeError, TypeError):
        return match_pb2.Match(state=match_pb2.MATCH_STATE_ABORTED, outcome=match_pb2.Outcome())
