"""Runs a bot for its own author: in this terminal, folder and environment, with no limits and no restart.

A bot that is a folder or a zip is built and run in a temporary copy.
"""

import asyncio
import os
import signal
import sys
from contextlib import AsyncExitStack, chdir
from pathlib import Path

from guandan.client.channel import default_server
from guandan.client.client import Client
from guandan.client.errors import ClientError
from guandan.client.host import host
from guandan.client.serving import split_tokens
from guandan.runner.launcher.building import build_bot
from guandan.runner.launcher.specs import BotSpec
from guandan.runner.temporary_folders import TemporaryFolder
from guandan.supervisor.copying import copy_folder
from guandan.supervisor.process import SupervisedProcess


def run_in_foreground(spec: BotSpec, server: str | None, tokens: str | None) -> int:
    """Return the exit code. A built-in or Python bot runs in this process, where a debugger can reach it."""
    server = server or default_server()
    each_token = split_tokens(os.environ.get("GUANDAN_TOKEN", "") if tokens is None else tokens)
    os.environ.update(GUANDAN_SERVER=server, GUANDAN_TOKEN=",".join(each_token))
    if spec.folder is None:
        return _run(spec, server, each_token)
    with TemporaryFolder("run") as folder:
        spec = asyncio.run(build_bot(spec, folder / "bot", None))
        with chdir(folder / "bot"):
            return _run(spec, server, each_token)


def _run(spec: BotSpec, server: str, each_token: list[str]) -> int:
    if spec.python_target is not None:
        host(spec.python_target)
        return 0
    asyncio.run(_try_tokens(server, each_token))
    try:
        # Windows cannot replace a process, and would leave the program running in the background.
        if sys.platform != "win32" and len(each_token) == 1 and spec.folder is None:
            os.execv(spec.command[0], spec.command)
        return asyncio.run(_run_for_each(spec, each_token))
    except OSError as error:
        raise ClientError("INVALID_REQUEST", f"cannot start {spec.command[0]}: {error.strerror}") from None


async def _try_tokens(server: str, tokens: list[str]) -> None:
    """Report a wrong address or token here, because the bot's program might not explain it."""
    async with Client(server, "") as client:
        for token in tokens:
            await anext(client.with_token(token).list_matches(page_size=1), None)


async def _run_for_each(spec: BotSpec, tokens: list[str]) -> int:
    # Exiting by an exception stops the programs before this process ends.
    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is signal.SIG_DFL:
                asyncio.get_running_loop().add_signal_handler(number, sys.exit, 128 + number)
    async with AsyncExitStack() as stack:
        endings = []
        for index, token in enumerate(tokens):
            folder, environment = Path(), os.environ | {"GUANDAN_TOKEN": token}
            if spec.folder is not None:
                folder = spec.folder.with_name(f"slot-{index}")
                copy_folder(str(spec.folder), str(folder))
            process = await SupervisedProcess.start(spec.command, folder, environment, stdin=None)
            stack.push_async_callback(process.stop)
            endings.append(process.ended)
        return int(any(await asyncio.gather(*endings)))
