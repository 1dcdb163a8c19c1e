"""What the server needs from a database."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from guandan.server.errors import StoreFailed as StoreFailed

Value: TypeAlias = int | str | bytes | None


class Statement(NamedTuple):
    sql: str
    """With `?` for each value."""
    values: Sequence[Value] = ()


class Damaged(StoreFailed):
    """What was asked for is corrupt, so asking again will not help."""


class Conflict(Exception):
    """A write broke a constraint, such as a key already taken, and none of it happened."""


class Database(Protocol):
    async def query(self, sql: str, *values: Value) -> list[tuple[Any, ...]]: ...

    async def write(self, *statements: Statement) -> None:
        """Run the statements as one transaction, and return once it is on disk."""

    async def close(self) -> None: ...


def placeholders(count: int) -> str:
    return ", ".join("?" * count)
