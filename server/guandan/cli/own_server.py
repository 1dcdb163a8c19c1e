"""A server that lives inside one command."""

from __future__ import annotations

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from pydantic import SecretStr

from guandan.cli.usage import UsageError
from guandan.server import CannotStart, Server, Settings, configure_logs, running_server
from guandan.server.ops.gc_tuning import collecting_steadily


@asynccontextmanager
async def own_server(
    folder: Path, database: str | None = None, *, host: str = "127.0.0.1", grpc_port: int = 0, http_port: int = 0
) -> AsyncIterator[Server]:
    """By default on free loopback ports, with its database in `folder` unless one is named."""
    configure_logs("error")
    # Built directly, since the GUANDAN_* variables are meant for `guandan serve`.
    settings = Settings.model_construct(
        host=host,
        grpc_port=grpc_port,
        http_port=http_port,
        database=database or str(folder / "guandan.db"),
        admin_token=SecretStr(secrets.token_urlsafe(32)),
        open_tables=False,
    )
    try:
        with collecting_steadily():
            async with running_server(settings) as server:
                yield server
    except CannotStart as error:
        raise UsageError(str(error)) from None
