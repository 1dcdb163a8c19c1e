"""`guandan runner`."""

import os
from pathlib import Path
from typing import Annotated, Final

import typer

from guandan.cli import UsageError, as_text, async_command, explain_write_errors
from guandan.cli.servers import ServerOption, TokenOption, server_in_a_process

_CALL_SECONDS: Final = 10

CoresOption = Annotated[
    int | None,
    typer.Option(min=1, max=1024, metavar="N", help="Jobs at once. [default: the cores that this process may use]"),
]


@async_command
async def runner(
    cores: CoresOption = None,
    runtime: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="A virtual environment or folder that bots may read. Repeatable."),
    ] = None,
    folder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For its working files. [default: the temporary folder]")
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Shown in the queue. [default: host and process id]")
    ] = None,
    cache_mb: Annotated[int, typer.Option(min=0, metavar="N", help="For unpacked and built versions.")] = 2048,
    server: ServerOption = None,
    token: TokenOption = None,
) -> None:
    """Check and play ladders' submissions in the sandbox. Needs a runner's, an organiser's or the admin's token."""
    import asyncio
    import logging
    import signal
    import socket
    import tempfile

    from guandan.client import Client, Ladders
    from guandan.client.client import connection_of
    from guandan.runner.sandbox import open_sandbox

    if folder is not None:
        with explain_write_errors(folder):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        # The sandbox keeps all its files there, and removes those that a killed runner left.
        tempfile.tempdir = os.path.realpath(folder)
    sandbox = await open_sandbox(runtime or ())

    from guandan.runner.ladders.cache import VersionCache
    from guandan.runner.ladders.jobs import JobTools
    from guandan.runner.ladders.machine import usable_cores
    from guandan.runner.ladders.runner import Runner, log

    logging.basicConfig(format="%(asctime)s runner: %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("guandan.client").setLevel(logging.ERROR)
    log.setLevel(logging.INFO)
    name, cores = as_text(name or f"{socket.gethostname()[:50]}-{os.getpid()}"), cores or usable_cores()
    async with Client(server, token, retry_for=0, timeout=_CALL_SECONDS) as client:
        if not connection_of(client).metadata:
            raise UsageError(
                "a runner needs a token: set GUANDAN_TOKEN to the admin's, "
                "or to the one from `guandan ladder replace-token ID --runner`"
            )
        cache = VersionCache(Ladders(client), sandbox, cache_mb * 2**20)
        serving = Runner(JobTools(client, sandbox, runtime or (), cache, server_in_a_process), name, cores)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, serving.stop)
        log.info("%s takes %d job%s at once from %s", name, cores, "s" * (cores > 1), client.server)
        await serving.serve()
