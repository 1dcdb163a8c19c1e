"""`guandan backup`."""

from __future__ import annotations

from pathlib import Path

from guandan.cli.usage import UsageError


def backup(database: Path, target: Path) -> None:
    """Copy an SQLite database to a new file, even while it is being served."""
    import asyncio

    from guandan.server.errors import CannotStart, StoreFailed
    from guandan.server.ops.maintenance import reading
    from guandan.server.store.database import back_up

    async def copy() -> None:
        async with reading(database) as source:
            await back_up(source, target)

    if target.exists():
        raise UsageError(f"{target} exists: choose a new name")
    try:
        asyncio.run(copy())
    except CannotStart as error:
        raise UsageError(str(error)) from None
    except (StoreFailed, OSError) as error:
        raise UsageError(f"cannot write {target}: {getattr(error, 'strerror', error)}") from None
