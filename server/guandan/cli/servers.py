"""How a command gets a client: for a server that is running, or for one that it starts itself."""

import inspect
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from guandan.cli import async_command

if TYPE_CHECKING:
    from guandan.client import Client

ServerOption = Annotated[
    str | None, typer.Option("--server", metavar="HOST:PORT", help="Defaults to GUANDAN_SERVER, or 127.0.0.1:50051.")
]
TokenOption = Annotated[str | None, typer.Option("--token", metavar="TOKEN", help="Defaults to GUANDAN_TOKEN.")]


def connect(server: str | None, token: str | None) -> "Client":
    from guandan.client import Client

    return Client(server, token)


def calls_server(work: Callable[..., Awaitable[None]]) -> Callable[..., None]:
    """Make a command of `async def work(client, ...)`. It takes --server and --token in place of `client`."""

    @wraps(work)
    async def command(server: ServerOption = None, token: TokenOption = None, **arguments: Any) -> None:
        async with connect(server, token) as client:
            await work(client, **arguments)

    # Typer reads a command's arguments from its signature and annotations.
    _, *own = inspect.signature(work).parameters.values()
    *added, _ = inspect.signature(command, follow_wrapped=False).parameters.values()
    hints = {each.name: each.annotation for each in own} | {"server": ServerOption, "token": TokenOption}
    parameters = [each.replace(annotation=hints[each.name]) for each in (*own, *added)]
    vars(command)["__signature__"], command.__annotations__ = inspect.Signature(parameters), hints
    return async_command(command)


@asynccontextmanager
async def own_server(
    database: str | None = None, host: str = "127.0.0.1", grpc_port: int = 0, http_port: int = 0
) -> AsyncIterator["Client"]:
    """Run a server in this process, and yield its admin's client. By default its database is temporary."""
    import secrets

    from pydantic import SecretStr

    from guandan.runner.temporary_folders import TemporaryFolder
    from guandan.server import Settings, configure_logs, running_server
    from guandan.server.ops.gc_tuning import collecting_steadily

    configure_logs("error")
    with TemporaryFolder("server") as folder, collecting_steadily():
        # `model_construct` ignores the GUANDAN_* variables, which are meant for `guandan serve`.
        settings = Settings.model_construct(
            host=host,
            grpc_port=grpc_port,
            http_port=http_port,
            database=database or f"{folder}/guandan.db",
            admin_token=SecretStr(secrets.token_urlsafe(32)),
            open_tables=False,
        )
        async with running_server(settings) as server:
            address = server.grpc_address.replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "[::1]:")
            async with connect(f"grpc://{address}", server.admin_token) as admin:
                yield admin


def guandan_command(*arguments: str) -> list[str]:
    """-P keeps the files of the working folder from shadowing our imports."""
    return [sys.executable, "-P", "-m", "guandan.cli", *arguments]


def environment_without_settings() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith("GUANDAN_")}


@asynccontextmanager
async def server_in_a_process(folder: Path) -> AsyncIterator["Client"]:
    """Like `own_server`, but its work cannot hold up this process. Raises `OSError` if it does not start."""
    import asyncio
    import re
    import secrets

    from guandan.supervisor.process import SupervisedProcess

    token, log = secrets.token_urlsafe(32), folder / "server.log"
    command = guandan_command("serve", "--grpc-port=0", "--http-port=0", "--no-open-tables", "--workers=1")
    log.touch()
    # Any OTEL_* variables here are meant for the user's own programs.
    environment = environment_without_settings() | {"GUANDAN_ADMIN_TOKEN": token, "OTEL_SDK_DISABLED": "true"}
    process = await SupervisedProcess.start(command, folder, environment, log=log, log_bytes=2**20)
    try:
        while not (serving := re.search(r'"grpc": "([\d.:]+)"', output := log.read_text("utf-8", "replace"))):
            if process.ended.done():
                raise OSError(f"a temporary server did not start: {' '.join(output.splitlines()[-2:])}")
            await asyncio.wait([process.ended], timeout=0.05)
        async with connect(f"grpc://{serving[1]}", token) as admin:
            yield admin
    finally:
        await process.kill()
