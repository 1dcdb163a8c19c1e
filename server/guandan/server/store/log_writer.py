"""Appends many matches' entries in one transaction, so that they share one wait for the disk."""

import time
from collections.abc import Sequence
from functools import cache
from typing import Final

from guandan.server.ops.metrics import Metrics
from guandan.server.store.database import Conflict, Damaged, Database, Statement, Value

_INSERT: Final = "INSERT INTO log_entries (match_number, first_sequence, entry)"
_INSERT_FIRST: Final = f"{_INSERT} VALUES ((SELECT number FROM matches WHERE id = ?), 1, ?)"


class Append:
    def __init__(
        self,
        match_id: str,
        previous_start: int,
        previous_entry: bytes,
        first_sequence: int,
        entry: bytes,
        extra_statements: Sequence[Statement] = (),
    ) -> None:
        self.match_id = match_id
        self.previous_start, self.previous_entry = previous_start, previous_entry
        """The entry that this one follows, or 0 and nothing. After lost writes, another may have the same number."""
        self.first_sequence = first_sequence
        self.entry = entry
        self.extra_statements = extra_statements
        """Run first, in the same transaction."""


class LogWriter:
    def __init__(self, database: Database, metrics: Metrics) -> None:
        self._database = database
        self._metrics = metrics

    async def append(self, appends: list[Append]) -> list[Exception | None]:
        """For each entry, None once it is on disk, or else the error.

        `Conflict` means that it does not continue the stored log. After any other error it may have been stored.
        """
        started = time.monotonic()
        failure: Exception | None = None
        try:
            await self._database.write(*_statements(appends))
        except Exception as error:
            failure = error
        # Not in the handler: compiled code that waits there shows its exception to every other task.
        if failure is None:
            self._metrics.commit_latency.observe(time.monotonic() - started)
        elif len(appends) > 1 and isinstance(failure, Conflict | Damaged):
            # One match is to blame, and halving the batch lets it fail alone.
            half = len(appends) // 2
            return await self.append(appends[:half]) + await self.append(appends[half:])
        elif not isinstance(failure, Conflict):
            self._metrics.commit_failures.inc()
        return [failure] * len(appends)


def _statements(appends: list[Append]) -> list[Statement]:
    statements: list[Statement] = []
    values: list[Value] = []
    for each in appends:
        if each.extra_statements:
            statements.extend(each.extra_statements)
        if each.previous_start:
            values += [each.match_id, each.previous_start, each.previous_entry, each.first_sequence, each.entry]
        else:
            statements.append(Statement(_INSERT_FIRST, (each.match_id, each.entry)))
    if values:
        statements.append(Statement(_insert_next(len(values) // 5), values))
    return statements


@cache
def _insert_next(rows: int) -> str:
    """If the entry before is missing or differs, the join gives NULL, which is refused. So is a key that is taken."""
    row = "(CAST(? AS TEXT), CAST(? AS BIGINT), CAST(? AS BLOB), CAST(? AS BIGINT), CAST(? AS BLOB))"
    return (
        f"{_INSERT} SELECT previous.match_number, column4, column5 FROM (VALUES {', '.join([row] * rows)}) AS appended"
        " LEFT JOIN matches ON id = column1 LEFT JOIN log_entries AS previous"
        " ON previous.match_number = number AND previous.first_sequence = column2 AND previous.entry = column3"
    )
