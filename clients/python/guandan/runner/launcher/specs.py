"""Parses the BOT argument of the commands: a built-in bot's name, a Python file, or `PREFIX:COMMAND`."""

import os
import re
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from guandan.bots import STRATEGIES
from guandan.bridges.bridging import objection_to
from guandan.client.bot_files import BadBot, bot_class_name
from guandan.engine import Rules

_BRIDGE_PREFIXES: Final = ("njupt:", "botzone:")
_PYTHON_FILE: Final = re.compile(r"(?P<path>.+\.py)(?::(?P<name>\w+))?", re.DOTALL)
_SCRIPT: Final = re.compile(r"[^\s=]+\.(py|js|mjs|cjs|ts|jar|sh|rb|go|lua|pl|php)")


@dataclass(frozen=True)
class BotSpec:
    text: str
    """The BOT argument as it was typed."""
    command: tuple[str, ...]
    """Starts a gRPC bot that reads GUANDAN_SERVER and GUANDAN_TOKEN: in a copy of `folder`, or else in any folder."""
    is_built_in: bool = False
    """A built-in bot keeps nothing between turns, so one process may serve several tokens."""
    folder: Path | None = None
    """The bot's files. Each slot runs in its own writable copy, so `command` names them by relative paths."""
    build: tuple[str, ...] = ()
    """A command to run once in a copy of `folder`. The slots then get copies of the result."""

    @property
    def is_bridged(self) -> bool:
        return self.text.startswith(_BRIDGE_PREFIXES)

    @property
    def files(self) -> list[Path]:
        """The files that the command names, as a word or as an option's value."""
        words = (word.partition("=")[2] if word.startswith("-") else word for word in self.command)
        paths = (found["path"] if (found := _PYTHON_FILE.fullmatch(word)) else word for word in words)
        return [Path(path) for path in paths if path.startswith(os.sep)]

    def check_rules(self, rules: Rules) -> None:
        """Raises `BadBot` if the bot cannot play under these rules."""
        if self.is_bridged and (objection := objection_to(rules)):
            raise BadBot(objection)


def python_module(name: str, *arguments: str) -> tuple[str, ...]:
    """The command for one of our own host processes. -P keeps a bot's files from shadowing our imports."""
    return (sys.executable, "-P", "-m", name, *arguments)


def _parse_command(text: str, base: Path) -> tuple[str, ...]:
    """Split a command as a shell would, and make whatever names a file in `base` absolute."""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise BadBot(f"cannot read the command {text!r}: {str(error).lower()}") from None
    if not words:
        raise BadBot("the command after the colon is missing")
    return (_program(words[0], base), *(_argument(word, base) for word in words[1:]))


def parse_bot(text: str, base: str | Path = ".") -> BotSpec:
    """Raises `BadBot` for a bot that could not start. None of the bot's code is run."""
    base = Path(base).absolute()
    if "\0" in text:
        raise BadBot(f"{text!r} is not a bot: it holds a null character")
    if text in STRATEGIES:
        return BotSpec(text, python_module("guandan.client.host", text), is_built_in=True)
    prefix, _, command = text.partition(":")
    if text.startswith("exec:"):
        return BotSpec(text, _parse_command(command, base))
    if text.startswith(_BRIDGE_PREFIXES):
        return BotSpec(text, python_module(f"guandan.bridges.{prefix}.player", *_parse_command(command, base)))
    if found := _PYTHON_FILE.fullmatch(text):
        path = _under(base, found["path"])
        return BotSpec(text, python_module("guandan.client.host", f"{path}:{bot_class_name(path, found['name'])}"))
    kinds = ", ".join([*STRATEGIES, "a Python file", *(f"{name}COMMAND" for name in ("exec:", *_BRIDGE_PREFIXES))])
    raise BadBot(f"{text!r} is not a bot: use one of {kinds}")


def _under(base: Path, word: str) -> Path:
    # Path.expanduser raises for an unknown user.
    return base / os.path.expanduser(word)  # noqa: PTH111


def _program(word: str, base: Path) -> str:
    if os.sep not in word and (found := shutil.which(word)):
        return str(Path(found).absolute())
    # A symbolic link is not resolved, because a virtual environment's Python works only through its link.
    path = _under(base, word)
    if not os.path.isfile(path):  # noqa: PTH113
        raise BadBot(f"the program {word} is not {'in' if os.sep in word else 'on PATH, nor in'} {base}")
    if not os.access(path, os.X_OK):
        raise BadBot(f"{path} is not executable: use chmod +x, or name its interpreter first")
    return str(path)


def _argument(word: str, base: Path) -> str:
    if word.startswith("-"):
        option, equals, value = word.partition("=")
        return option + equals + (_existing(value, base) or value)
    found = _existing(word, base)
    if found is None and _SCRIPT.fullmatch(word):
        raise BadBot(f"the file {_under(base, word)} does not exist")
    return found or word


def _existing(word: str, base: Path) -> str | None:
    """The absolute path that a word names, if any. A bare word such as `run` is never taken for a folder."""
    path = _under(base, word)
    # Unlike `Path`, `os.path` does not raise for a word that is too long to be a path.
    is_folder = (os.sep in word or word in (".", "..")) and os.path.isdir(path)  # noqa: PTH112
    return str(path) if is_folder or os.path.isfile(path) else None  # noqa: PTH113
