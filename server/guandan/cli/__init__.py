"""The `guandan` command. Its modules read arguments and call other packages, which they import late to start fast."""

from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any


class UsageError(Exception):
    """Bad usage or input. Its message is printed as one line, and the exit code is 2."""


def async_command(work: Callable[..., Coroutine[Any, Any, None]]) -> Callable[..., None]:
    """Let a command be a coroutine, which Typer cannot call."""

    @wraps(work)
    def command(**arguments: Any) -> None:
        import asyncio

        asyncio.run(work(**arguments))

    return command


@contextmanager
def explain_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def printable(text: str) -> str:
    """Blank out control characters, so that a bot's output cannot send escape sequences to the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def as_text(argument: str) -> str:
    """An argument or a file's name may hold bytes that the locale cannot read, which a request cannot carry."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")
