"""The process of a built-in or Python bot: `python -m guandan.client.host NAME` or `FILE.py:CLASS`."""

from __future__ import annotations

import asyncio
import inspect
import math
import os
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import NoReturn

from guandan.bots import STRATEGIES
from guandan.client.bot import Bot
from guandan.client.bot_module import import_bot_file
from guandan.client.client import RETRY_SECONDS, Client
from guandan.client.errors import ClientError
from guandan.client.serving import serve_bot, serve_strategy


def _load_bot(target: str) -> type[Bot]:
    """The class that `FILE.py:CLASS` names."""
    file, _, name = target.rpartition(":")
    path = Path(file)
    found = getattr(import_bot_file(path), name, None)
    if not (isinstance(found, type) and issubclass(found, Bot)):
        _fail(f"{name} in {path} does not derive from guandan.client.Bot")
    if inspect.isabstract(found):
        _fail(f"{name} in {path} needs a method choose(self, turn)")
    return found


def run_host(serve: Callable[[Client, str], Awaitable[None]]) -> None:
    """The whole of a bot process, given what it does with a client for GUANDAN_SERVER and with GUANDAN_TOKEN."""

    async def connect_and_serve() -> None:
        # A launcher's address is known to be right, so a server that is down is only restarting.
        retry_for = math.inf if os.environ.get("GUANDAN_LAUNCHED") else RETRY_SECONDS
        async with Client(token="", retry_for=retry_for) as client:
            await serve(client, os.environ.get("GUANDAN_TOKEN", ""))

    try:
        asyncio.run(connect_and_serve())
    except ClientError as error:
        _fail(error)
    except KeyboardInterrupt:
        sys.exit(130)


def host(target: str) -> None:
    capacity = int(os.environ.get("GUANDAN_BOT_CAPACITY", 0)) or None
    if target in STRATEGIES:
        seed = int(os.environ.get("GUANDAN_BOT_SEED", 0))
        run_host(partial(serve_strategy, STRATEGIES[target], seed=seed, capacity=capacity))
    else:
        run_host(partial(serve_bot, _load_bot(target), capacity=capacity))


def _fail(cause: object) -> NoReturn:
    print(f"guandan: {cause}", file=sys.stderr)
    sys.exit(2)


if __name__ == "__main__":
    host(sys.argv[1])
