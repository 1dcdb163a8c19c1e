"""Logs one line when the database starts to fail and one when it works again, and keeps a metric of it."""

from __future__ import annotations

import asyncio
import secrets
from contextlib import suppress
from typing import Any, Final

import structlog
from prometheus_client import Gauge

from guandan.server.store.database import Damaged, Database, Statement, StoreFailed, Value

_SECONDS_BETWEEN_PROBES: Final = 1.0
_PROBE: Final = "INSERT INTO server_keys VALUES ('probe', ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"


class MonitoredDatabase:
    """Only a write ends an outage, since a full disk or a standby still answers reads."""

    def __init__(self, database: Database, is_up: Gauge) -> None:
        self._database = database
        self._is_up = is_up
        self._probing: asyncio.Task[None] | None = None
        is_up.set(1)

    async def query(self, sql: str, *values: Value) -> list[tuple[Any, ...]]:
        try:
            return await self._database.query(sql, *values)
        except StoreFailed as error:
            self._note_failure(error)
            raise

    async def write(self, *statements: Statement) -> None:
        try:
            await self._database.write(*statements)
        except StoreFailed as error:
            self._note_failure(error)
            raise
        if self._probing is not None:
            self._probing.cancel()
            self._probing = None
            self._is_up.set(1)
            structlog.get_logger().warning("database recovered")

    async def close(self) -> None:
        if self._probing is not None:
            self._probing.cancel()
        await self._database.close()

    def _note_failure(self, error: StoreFailed) -> None:
        if self._probing is None and not isinstance(error, Damaged):
            self._probing = asyncio.create_task(self._probe())
            self._is_up.set(0)
            structlog.get_logger().error("database failing", cause=str(error))

    async def _probe(self) -> None:
        """An idle server writes nothing else, and would never see the outage end."""
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_PROBES)
            with suppress(StoreFailed):
                await self.write(Statement(_PROBE, [secrets.token_bytes(8)]))
