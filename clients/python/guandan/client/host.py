"""Runs a built-in or Python bot as a process: `python -m guandan.client.host BOT`."""

import asyncio
import faulthandler
import importlib.util
import inspect
import math
import os
import signal
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import FrameType, ModuleType
from typing import Final, NoReturn

from guandan.bots import STRATEGIES
from guandan.client.bot import Bot
from guandan.client.bot_files import BadBot, bot_class_name
from guandan.client.channel import DEFAULT_SERVER
from guandan.client.client import RETRY_SECONDS, Client
from guandan.client.errors import ClientError
from guandan.client.serving import describe_stack, serve_bot, serve_strategy

_FILE_VARIABLE: Final = "GUANDAN_BOT_FILE"
USAGE: Final = f"""usage: python -m guandan.client.host FILE.py[:CLASS]

Plays every seat that a token is given. Name the class only if the file has several bots.
In place of the file, a built-in bot may be named: {", ".join(STRATEGIES)}.

  GUANDAN_SERVER  the server's gRPC address (default: {DEFAULT_SERVER})
  GUANDAN_TOKEN   the bot's token, or several with commas between them"""


def load_bot(target: str) -> type[Bot]:
    """The class that `FILE.py:CLASS` names, or the only bot in `FILE.py`."""
    file, _, name = (target, "", "") if target.endswith(".py") else target.rpartition(":")
    if not file.endswith(".py"):
        _fail(f"{target!r} is neither a Python file nor a built-in bot\n{USAGE}")
    path = Path(file)
    try:
        name = bot_class_name(path, name or None)
    except BadBot as error:
        _fail(error)
    found = getattr(_import_bot_file(path.absolute()), name, None)
    if not (isinstance(found, type) and issubclass(found, Bot)):
        _fail(f"{name} in {path} does not derive from guandan.client.Bot")
    if inspect.isabstract(found):
        _fail(f"{name} in {path} needs a method choose(self, turn)")
    return found


def _import_bot_file(path: Path) -> ModuleType:
    """Import it under a name that the bot's `multiprocessing` workers can import too, and let it import its neighbours.

    The module is named after the file. If that name is taken, even by a package beside the file, or has a dot, it is
    `guandan.client.renamed_bot`.
    """
    is_taken = path.stem in sys.modules or path.stem in sys.stdlib_module_names
    has_namesake = (path.parent / path.stem / "__init__.py").is_file()
    # A file called random.py must not take the place of the real module, here or in a worker.
    sys.path.insert(len(sys.path) if is_taken else 0, str(path.parent))
    if not is_taken and not has_namesake and "." not in path.stem:
        return _run_as(path.stem, path)
    os.environ[_FILE_VARIABLE] = str(path)
    return _run_as("guandan.client.renamed_bot", path)


def import_renamed_bot(name: str) -> None:
    if file := os.environ.get(_FILE_VARIABLE):
        _run_as(name, Path(file))


def _run_as(name: str, path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def run_host(serve: Callable[[Client, str], Awaitable[None]]) -> None:
    """Call `serve` with a client for GUANDAN_SERVER and with GUANDAN_TOKEN. A failed call exits with one line."""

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


def print_stacks_on_request() -> None:
    if os.environ.get("GUANDAN_LAUNCHED") and sys.platform != "win32":
        # The launcher asks where a late bot is with this signal, which is harmless to a process with no handler yet.
        faulthandler.register(signal.SIGURG)


def host(target: str) -> None:
    """Play as the built-in bot or the Python file that `target` names."""
    print_stacks_on_request()
    capacity = int(os.environ.get("GUANDAN_BOT_CAPACITY", 0)) or None
    if target in STRATEGIES:
        seed = int(os.environ.get("GUANDAN_BOT_SEED", 0))
        run_host(partial(serve_strategy, STRATEGIES[target], seed=seed, capacity=capacity))
    else:
        with _telling_where_if_stopped():
            bot = load_bot(target)
        run_host(partial(serve_bot, bot, capacity=capacity))


@contextmanager
def _telling_where_if_stopped() -> Iterator[None]:
    """A bot that hangs while it is imported never connects, so its launcher ends it with SIGTERM."""

    importer = os.getpid()

    def tell(number: int, frame: FrameType | None) -> None:
        # A worker that the bot forked inherits this handler.
        if os.getpid() != importer:
            os._exit(128 + number)
        where = describe_stack(frame) if frame else ""
        print(f"guandan: the bot was not ready: it was still being imported\n{where}", file=sys.stderr, flush=True)
        os._exit(128 + number)

    if os.environ.get("GUANDAN_LAUNCHED"):
        signal.signal(signal.SIGTERM, tell)
    try:
        yield
    finally:
        # The bot may have set a handler of its own.
        if signal.getsignal(signal.SIGTERM) is tell:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _fail(cause: object) -> NoReturn:
    print(f"guandan: {cause}", file=sys.stderr)
    sys.exit(2)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["-h" | "--help"]:
            print(USAGE)
        case [target]:
            host(target)
        case _:
            _fail(f"name one bot\n{USAGE}")
