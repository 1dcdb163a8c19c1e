"""Stored ladders: their entrants, versions, encounters, queue, files and logs."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Final, NamedTuple, TypeVar

from google.protobuf.message import DecodeError, Message

from guandan.internal.v1.ladder_storage_pb2 import (
    EncounterRecord,
    EntrantRecord,
    JobRecord,
    LadderRecord,
    VersionRecord,
)
from guandan.server.store.database import Damaged, Database, Statement, Value, placeholders
from guandan.server.store.tokens import TokenRow, insert_token
from guandan.v1 import ladder_pb2 as pb
from guandan.v1.organiser_pb2 import OrganiserAction

_LOGS_KEPT: Final = 100
_NO_LIMIT: Final = 2**63 - 1
_PARTS_OF_A_LADDER: Final = ("entrants", "versions", "jobs", "encounters", "sides", "logs", "actions", "files")
_Record = TypeVar("_Record", bound=Message)


class ResultRow(NamedTuple):
    """What an encounter adds to the ratings: the sums of `Samples`, for the first of two versions."""

    kind: int
    first: int
    second: int
    pairs: int
    total: int
    squares: int


class StoredLadder(NamedTuple):
    record: LadderRecord
    entrants: list[EntrantRecord]
    versions: list[VersionRecord]
    jobs: list[JobRecord]
    unfinished: list[EncounterRecord]
    results: Sequence[Sequence[int]]
    """Each as a `ResultRow`."""


@dataclass
class Changes:
    """All that one commit of a ladder writes, besides its record. Each record is written as it is at the commit."""

    entrants: dict[int, EntrantRecord] = field(default_factory=dict)
    versions: dict[int, VersionRecord] = field(default_factory=dict)
    encounters: dict[int, tuple[EncounterRecord, ResultRow]] = field(default_factory=dict)
    jobs: dict[str, JobRecord | None] = field(default_factory=dict)
    """By `job_key`. None removes the job."""
    logs: list[tuple[pb.LadderEncounter, int, bytes]] = field(default_factory=list)
    """Each with its encounter and side."""
    file_parts: list[tuple[int, int, bytes]] = field(default_factory=list)
    """Each with its file and its number."""
    deleted_files: list[int] = field(default_factory=list)
    tokens: list[TokenRow] = field(default_factory=list)
    revoked_tokens: list[str] = field(default_factory=list)
    action: OrganiserAction | None = None
    changes_record: bool = False

    def __bool__(self) -> bool:
        return any(vars(self).values())


def job_key(job: JobRecord) -> str:
    return f"check {job.check}" if job.HasField("check") else f"encounter {job.encounter}"


class LadderStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def commit(self, record: LadderRecord, changes: Changes) -> None:
        """Raises `Conflict` unless the stored revision is the one before the record's."""
        ladder_id = record.ladder.id
        statements = [_save_ladder(record), *map(insert_token, changes.tokens)]
        for table, records in (("entrants", changes.entrants), ("versions", changes.versions)):
            statements += [_upsert(table, ladder_id, "number", *each) for each in records.items()]
        for key, job in changes.jobs.items():
            removal = Statement("DELETE FROM ladder_jobs WHERE ladder_id = ? AND work = ?", (ladder_id, key))
            statements.append(removal if job is None else _upsert("jobs", ladder_id, "work", key, job))
        for encounter, result in changes.encounters.values():
            statements += _save_encounter(ladder_id, encounter, result)
        for log in changes.logs:
            statements += _save_log(ladder_id, *log)
        for part in changes.file_parts:
            sql = "INSERT INTO ladder_files VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
            statements.append(Statement(sql, (ladder_id, *part)))
        statements += [_delete_file(ladder_id, file) for file in changes.deleted_files]
        statements += [Statement("DELETE FROM tokens WHERE id = ?", [id]) for id in changes.revoked_tokens]
        if changes.action:
            statements.append(_upsert("actions", ladder_id, "number", record.revision, changes.action))
        await self._database.write(*statements)

    async def ids(self) -> list[str]:
        return [id for (id,) in await self._database.query("SELECT id FROM ladders ORDER BY number")]

    async def count(self, creator: str) -> tuple[int, int]:
        """How many ladders there are in all, and how many of this creator's."""
        sql = "SELECT count(*), count(CASE WHEN creator = ? THEN 1 END) FROM ladders"
        ((in_all, own),) = await self._database.query(sql, creator)
        return in_all, own

    async def exists(self, ladder_id: str) -> bool:
        return bool(await self._database.query("SELECT 1 FROM ladders WHERE id = ?", ladder_id))

    async def load(self, ladder_id: str) -> StoredLadder | None:
        """If a commit lands between these queries, the record's revision is outdated, so the next commit fails."""
        records = await self._records(LadderRecord, "SELECT record FROM ladders WHERE id = ?", ladder_id)
        if not records:
            return None
        in_order = "SELECT record FROM ladder_{} WHERE ladder_id = ? ORDER BY number"
        jobs = await self._records(JobRecord, "SELECT record FROM ladder_jobs WHERE ladder_id = ?", ladder_id)
        return StoredLadder(
            records[0],
            await self._records(EntrantRecord, in_order.format("entrants"), ladder_id),
            await self._records(VersionRecord, in_order.format("versions"), ladder_id),
            sorted(jobs, key=lambda job: job.queue_time.ToMilliseconds()),
            await self.encounters(ladder_id, [job.encounter for job in jobs if job.HasField("encounter")]),
            await self._database.query(
                "SELECT kind, first_version, second_version, pairs, total, squares FROM ladder_encounters"
                " WHERE ladder_id = ? AND pairs > 0",
                ladder_id,
            ),
        )

    async def page(
        self, before: int | None, limit: int, *, creator: str | None, scope: str
    ) -> list[tuple[int, LadderRecord]]:
        """Newest first, with their numbers. With a `creator`, a private one only if it is theirs or has id `scope`."""
        rows = await self._database.query(
            "SELECT number, record FROM ladders WHERE number < ? AND (is_private <= ? OR creator = ? OR id = ?)"
            " ORDER BY number DESC LIMIT ?",
            *(before or _NO_LIMIT, int(creator is None), creator or "", scope, limit),
        )
        return [(number, _decode(LadderRecord, record)) for number, record in rows]

    async def encounters(self, ladder_id: str, numbers: Collection[int]) -> list[EncounterRecord]:
        """Those that exist, in the order asked for."""
        found: dict[int, EncounterRecord] = {}
        wanted = list(numbers)
        for start in range(0, len(wanted), 500):
            some = wanted[start : start + 500]
            sql = f"SELECT record FROM ladder_encounters WHERE ladder_id = ? AND number IN ({placeholders(len(some))})"
            found |= {
                each.encounter.number: each for each in await self._records(EncounterRecord, sql, ladder_id, *some)
            }
        return [found[number] for number in wanted if number in found]

    async def encounter_numbers(
        self,
        ladder_id: str,
        *,
        entrant: int | None = None,
        version: int = 0,
        kind: int = 0,
        worst_first: bool = False,
        before: int | None = None,
        limit: int = _NO_LIMIT,
    ) -> list[int]:
        """Newest first, unless `worst_first`, which leaves out those that are not complete. 0 means any."""
        filters: dict[str, Value] = {"ladder_id = ?": ladder_id, "encounter < ?": before or _NO_LIMIT}
        optional = {"entrant = ?": entrant, "version = ?": version or None, "kind = ?": kind or None}
        filters |= {condition: value for condition, value in optional.items() if value is not None}
        rows = await self._database.query(
            f"SELECT encounter FROM ladder_sides WHERE {' AND '.join(filters)}"
            f"{' AND score IS NOT NULL' if worst_first else ''} GROUP BY encounter"
            f" ORDER BY {'min(score), ' if worst_first else ''}encounter DESC LIMIT ?",
            *filters.values(),
            limit,
        )
        return [number for (number,) in rows]

    async def log(self, ladder_id: str, entrant: int, encounter: int, side: int) -> bytes:
        sql = "SELECT log FROM ladder_logs WHERE ladder_id = ? AND entrant = ? AND encounter = ? AND side = ?"
        rows = await self._database.query(sql, ladder_id, entrant, encounter, side)
        return bytes(rows[0][0]) if rows else b""

    async def file_part(self, ladder_id: str, file: int, part: int) -> bytes | None:
        sql = "SELECT data FROM ladder_files WHERE ladder_id = ? AND file = ? AND part = ?"
        rows = await self._database.query(sql, ladder_id, file, part)
        return bytes(rows[0][0]) if rows else None

    async def count_file_parts(self, ladder_id: str, file: int) -> int:
        sql = "SELECT count(*) FROM ladder_files WHERE ladder_id = ? AND file = ?"
        return int((await self._database.query(sql, ladder_id, file))[0][0])

    async def actions(self, ladder_id: str, before: int | None, limit: int) -> list[tuple[int, OrganiserAction]]:
        """Newest first, with their numbers."""
        sql = (
            "SELECT number, record FROM ladder_actions WHERE ladder_id = ? AND number < ? ORDER BY number DESC LIMIT ?"
        )
        rows = await self._database.query(sql, ladder_id, before or _NO_LIMIT, limit)
        return [(number, _decode(OrganiserAction, record)) for number, record in rows]

    async def delete(self, ladder_id: str, files: Iterable[int]) -> None:
        """The files go one at a time, since moves wait while the database deletes."""
        for file in files:
            await self._database.write(_delete_file(ladder_id, file))
        await self._database.write(
            *(Statement(f"DELETE FROM ladder_{part} WHERE ladder_id = ?", [ladder_id]) for part in _PARTS_OF_A_LADDER),
            Statement("DELETE FROM tokens WHERE scope = ?", [ladder_id]),
            Statement("DELETE FROM ladders WHERE id = ?", [ladder_id]),
        )

    async def _records(self, kind: type[_Record], sql: str, *values: Value) -> list[_Record]:
        return [_decode(kind, record) for (record,) in await self._database.query(sql, *values)]


def _save_ladder(record: LadderRecord) -> Statement:
    """A revision that does not follow the stored one becomes NULL, which the table refuses."""
    ladder, stored = record.ladder, "coalesce((SELECT revision FROM ladders WHERE id = ?), 0)"
    return Statement(
        "INSERT INTO ladders (id, creator, is_private, record, revision)"
        f" VALUES (?, ?, ?, ?, CASE WHEN {stored} = ? THEN CAST(? AS BIGINT) END)"
        " ON CONFLICT (id) DO UPDATE"
        " SET is_private = excluded.is_private, record = excluded.record, revision = excluded.revision",
        (
            *(ladder.id, record.creator, int(ladder.settings.is_private), record.SerializeToString()),
            *(ladder.id, record.revision - 1, record.revision),
        ),
    )


def _upsert(table: str, ladder_id: str, key_column: str, key: int | str, record: Message) -> Statement:
    return Statement(
        f"INSERT INTO ladder_{table} VALUES (?, ?, ?)"
        f" ON CONFLICT (ladder_id, {key_column}) DO UPDATE SET record = excluded.record",
        (ladder_id, key, record.SerializeToString()),
    )


def _save_encounter(ladder_id: str, record: EncounterRecord, result: ResultRow) -> list[Statement]:
    encounter = record.encounter
    statements = [
        Statement(
            "INSERT INTO ladder_encounters VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (ladder_id, number) DO UPDATE"
            " SET pairs = excluded.pairs, total = excluded.total, squares = excluded.squares, record = excluded.record",
            (ladder_id, encounter.number, *result, record.SerializeToString()),
        )
    ]
    for place, side in enumerate(encounter.sides):
        score = round(1_000_000 * side.score) if encounter.state == pb.ENCOUNTER_STATE_COMPLETE else None
        statements.append(
            Statement(
                "INSERT INTO ladder_sides VALUES (?, ?, ?, ?, ?, ?, ?)"
                " ON CONFLICT (ladder_id, encounter, side) DO UPDATE SET score = excluded.score",
                (ladder_id, encounter.number, place, side.entrant, side.version, encounter.kind, score),
            )
        )
    return statements


def _save_log(ladder_id: str, encounter: pb.LadderEncounter, side: int, log: bytes) -> list[Statement]:
    """Replaces the log of an earlier attempt, and deletes the entrant's oldest beyond the number kept."""
    entrant, own = encounter.sides[side].entrant, "FROM ladder_logs WHERE ladder_id = ? AND entrant = ?"
    return [
        Statement(
            "INSERT INTO ladder_logs VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (ladder_id, entrant, encounter, side) DO UPDATE SET log = excluded.log",
            (ladder_id, entrant, encounter.number, side, log),
        ),
        Statement(
            f"DELETE {own} AND encounter <="
            f" (SELECT encounter {own} ORDER BY encounter DESC LIMIT 1 OFFSET {_LOGS_KEPT})",
            (ladder_id, entrant, ladder_id, entrant),
        ),
    ]


def _delete_file(ladder_id: str, file: int) -> Statement:
    return Statement("DELETE FROM ladder_files WHERE ladder_id = ? AND file = ?", (ladder_id, file))


def _decode(kind: type[_Record], record: bytes) -> _Record:
    try:
        return kind.FromString(record)
    except (DecodeError, TypeError):
        raise Damaged(f"a stored {kind.__name__} cannot be decoded") from None
