"""Runs a bot for its own author: in this terminal, folder and environment, with no limits and no restart."""

from __future__ import annotations

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from typing import NoReturn

from guandan.client.channel import default_server
from guandan.client.client import Client
from guandan.client.errors import ClientError
from guandan.client.host import host
from guandan.client.serving import split_tokens
from guandan.runner.launcher.specs import BotSpec, python_module


def run_in_foreground(spec: BotSpec, server: str | None, tokens: str | None) -> int:
    """The exit code. A built-in or Python bot runs in this very process, where a debugger can reach it."""
    server, each_token = (
        server or default_server(),
        split_tokens(os.environ.get("GUANDAN_TOKEN", "") if tokens is None else tokens),
    )
    os.environ.update(GUANDAN_SERVER=server, GUANDAN_TOKEN=",".join(each_token))
    if spec.command[:-1] == python_module("guandan.client.host"):
        host(spec.command[-1])
        return 0
    asyncio.run(_try_tokens(server, each_token))
    try:
        if len(each_token) == 1:
            os.execv(spec.command[0], spec.command)
        return _run_for_each(spec.command, each_token)
    except OSError as error:
        raise ClientError("INVALID_REQUEST", f"cannot start {spec.command[0]}: {error.strerror}") from None


async def _try_tokens(server: str, tokens: list[str]) -> None:
    """Another program might say nothing useful about a wrong address or token."""
    async with Client(server, "") as client:
        for token in tokens:
            await anext(client.with_token(token).list_matches(page_size=1), None)


def _run_for_each(command: tuple[str, ...], tokens: list[str]) -> int:
    # By default these would end this process alone, and leave the others playing.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, _leave_with_descendants)
    with ExitStack() as stack:
        processes = []
        for token in tokens:
            process = stack.enter_context(subprocess.Popen(command, env=os.environ | {"GUANDAN_TOKEN": token}))
            stack.callback(process.kill)
            processes.append(process)
        codes = [process.wait() for process in processes]
    return int(any(codes))


def _leave_with_descendants(number: int, _: object) -> NoReturn:
    import psutil

    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.kill()
    sys.exit(128 + number)
