"""One libpq connection, which sends a whole transaction in one round trip.

It uses libpq's pipeline directly. psycopg's cursors take three times the CPU for a commit, and answer a
cancellation by waiting for a database that may have gone silent.
"""

import asyncio
import itertools
import re
import socket
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Final, Self, TypeAlias

import psycopg
from psycopg.adapt import Transformer
from psycopg.conninfo import make_conninfo
from psycopg.pq import DiagnosticField, ExecStatus, Format, TransactionStatus
from psycopg.pq.abc import PGresult

from guandan.server.errors import StoreFailed
from guandan.server.store.database import Conflict, Damaged, Statement, Value

Rows: TypeAlias = list[tuple[Any, ...]]

NO_ANSWER: Final = "it does not answer"
_MOST_PREPARED: Final = 256


class ReadOnly(StoreFailed):
    """The database is a standby, or has been told to refuse writes."""


class LostWrites(StoreFailed):
    """Raised by `begin_write` in the schema."""


class PostgresConnection:
    def __init__(self, connection: psycopg.AsyncConnection[Any], settings: Mapping[str, str]) -> None:
        self._connection = connection
        self._libpq = connection.pgconn
        self._decoder = Transformer(connection)
        self.begin = (
            "BEGIN ISOLATION LEVEL READ COMMITTED",
            "SELECT " + ", ".join(f"set_config('{name}', '{value}', true)" for name, value in settings.items()),
        )
        """Starts a transaction that has the settings whether or not the session does."""
        self._is_pooled = True
        self._prepared: dict[str, bytes] = {}
        self._prepared_count = 0
        self._failure: str | None = None
        self._woken = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        # libpq closes its descriptor on an error, while the event loop would still be watching it.
        self._socket = socket.dup(self._libpq.socket)
        self._loop.add_reader(self._socket, self._receive)

    @classmethod
    async def open(cls, parameters: Mapping[str, str], settings: Mapping[str, str]) -> Self:
        try:
            connection = await psycopg.AsyncConnection.connect(make_conninfo("", **parameters))
        except (psycopg.Error, UnicodeError) as error:
            # Here the later lines name the cure, or the other hosts.
            message = " ".join(str(error).removeprefix("connection failed:").split())
            if "certificate verify failed" in message:
                message += ": set sslrootcert in the URL to the file of your provider's certificate authority"
            raise StoreFailed(message) from error
        self = cls(connection, settings)
        try:
            # A pooler greets its client with a process id of its own making. In transaction mode it may run each
            # transaction in another session, and no question reveals the mode, so nothing is kept in any pooler's.
            if await self.run_script("SELECT pg_backend_pid()") == [(self._libpq.backend_pid,)]:
                await self.run_script(";".join(f"SET {name} = '{value}'" for name, value in settings.items()))
                self._is_pooled = False
        except BaseException:
            self.close()
            raise
        return self

    @property
    def is_idle(self) -> bool:
        """Open, and in no transaction."""
        return self._failure is None and self._libpq.transaction_status == TransactionStatus.IDLE

    async def run(self, statements: Sequence[Statement]) -> Rows:
        """Run the statements as one transaction, and return the rows of the first that gives any."""
        if not statements:
            return []
        if self._is_pooled:
            statements = [*map(Statement, self.begin), *statements, Statement("COMMIT")]
        elif self._prepared_count > _MOST_PREPARED:
            await self.run_script("DEALLOCATE ALL")
            self._prepared, self._prepared_count = {}, 0
        try:
            newly_prepared = self._send(statements)
            results = await self._results(ExecStatus.PIPELINE_SYNC)
            self._libpq.exit_pipeline_mode()
        except (psycopg.Error, UnicodeError) as error:
            raise self._fail(error) from error
        except BaseException:
            # The next transaction would otherwise commit the part of this one that was sent.
            self.close()
            raise
        if self._is_pooled and not self.is_idle:
            await self.run_script("ROLLBACK")
        _raise_first_error(results)
        # Only now, since the database skips whatever follows an error.
        self._prepared.update(newly_prepared)
        with_rows = [result for result in results if result.status == ExecStatus.TUPLES_OK][self._is_pooled :]
        return self._rows(with_rows[0]) if with_rows else []

    async def run_script(self, sql: str) -> Rows:
        """Run statements that have no values, and return the rows of the last. A transaction may stay open."""
        try:
            self._libpq.send_query(sql.encode())
            results = await self._results(None)
        except psycopg.Error as error:
            raise self._fail(error) from error
        _raise_first_error(results)
        return self._rows(results[-1])

    def close(self, reason: str = NO_ANSWER) -> None:
        """Never waits. Work in progress fails with the reason."""
        if self._failure is None:
            self._failure = reason
            self._loop.remove_reader(self._socket)
            self._loop.remove_writer(self._socket)
            socket.close(self._socket)
            self._libpq.finish()
            self._woken.set()

    def _send(self, statements: Sequence[Statement]) -> dict[str, bytes]:
        libpq, newly_prepared = self._libpq, dict[str, bytes]()
        libpq.enter_pipeline_mode()
        for sql, values in statements:
            encoded = [_encoded(value) for value in values]
            # In the text format, libpq would cut a string short at a NUL.
            formats = [Format.TEXT if isinstance(value, int) else Format.BINARY for value in values]
            if self._is_pooled:
                libpq.send_query_params(_numbered(sql), encoded, None, formats, Format.BINARY)
                continue
            name = self._prepared.get(sql) or newly_prepared.get(sql)
            if name is None:
                self._prepared_count += 1
                name = newly_prepared[sql] = b"s%d" % self._prepared_count
                libpq.send_prepare(name, _numbered(sql))
            libpq.send_query_prepared(name, encoded, formats, Format.BINARY)
        # The database commits here, so a connection that closes sooner leaves nothing behind.
        libpq.pipeline_sync()
        return newly_prepared

    async def _results(self, last_status: ExecStatus | None) -> list[PGresult]:
        while self._libpq.flush():
            self._loop.add_writer(self._socket, self._woken.set)
            await self._wait()
            self._loop.remove_writer(self._socket)
        results: list[PGresult] = []
        while True:
            while self._libpq.is_busy():
                await self._wait()
            result = self._libpq.get_result()
            if (None if result is None else result.status) == last_status:
                return results
            if result is not None:
                results.append(result)
                if result.error_field(DiagnosticField.SEVERITY_NONLOCALIZED) in (b"FATAL", b"PANIC"):
                    self.close(_message(result))
            if self._connection.closed:
                raise self._fail(self._failure or self._libpq.get_error_message())

    async def _wait(self) -> None:
        self._woken.clear()
        await self._woken.wait()
        if self._failure is not None:
            raise StoreFailed(self._failure)

    def _receive(self) -> None:
        """Runs while idle too, so that a connection which the database has closed is never handed out."""
        try:
            self._libpq.consume_input()
        except psycopg.Error as error:
            self._fail(error)
        self._woken.set()

    def _fail(self, cause: object) -> StoreFailed:
        self.close(str(cause).removeprefix("consuming input failed: ").partition("\n")[0])
        return StoreFailed(self._failure)

    def _rows(self, result: PGresult) -> Rows:
        self._decoder.set_pgresult(result)
        rows = self._decoder.load_rows(0, result.ntuples, tuple)
        self._decoder.set_pgresult(None)
        return rows


def _raise_first_error(results: Sequence[PGresult]) -> None:
    for result in results:
        if result.status == ExecStatus.FATAL_ERROR:
            code = result.error_field(DiagnosticField.SQLSTATE) or b""
            if code.startswith(b"23"):  # integrity_constraint_violation
                raise Conflict(_message(result))
            if code in (b"XX001", b"XX002"):  # data_corrupted, index_corrupted
                raise Damaged(_message(result))
            if code == b"25006":  # read_only_sql_transaction
                raise ReadOnly(_message(result))
            raise (LostWrites if code == b"GD001" else StoreFailed)(_message(result))


def _message(result: PGresult) -> str:
    """Only the first line, since further lines would quote the row."""
    message = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
    return message.decode(errors="replace").partition("\n")[0]


def _encoded(value: Value) -> bytes | None:
    if isinstance(value, str):
        return value.encode()
    return b"%d" % value if isinstance(value, int) else value


@lru_cache(maxsize=512)
def _numbered(sql: str) -> bytes:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql.replace("AS BLOB", "AS BYTEA")).encode()
