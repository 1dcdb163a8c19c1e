"""Parses a BOT: a built-in bot's name, a Python file, a folder, a zip or `PREFIX:COMMAND`."""

import os
import re
import shutil
import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from secrets import token_hex
from typing import Final

from guandan.bots import STRATEGIES
from guandan.bridges.bridging import objection_to
from guandan.client.bot_files import BadBot, bot_class_name
from guandan.engine import Rules
from guandan.portability import SHELL, TO_MAKE_EXECUTABLE, program_file, split_command
from guandan.runner.temporary_folders import TemporaryFolder

_HOST: Final = "guandan.client.host"
_BRIDGES: Final = "guandan.bridges."
_COMMAND_PREFIXES: Final = ("exec:", "njupt:", "botzone:")
_ARCHIVE: Final = re.compile(r".*\.(zip|rar|7z|tar|gz|tgz|bz2|xz)", re.IGNORECASE | re.DOTALL)
_PYTHON_PROGRAM: Final = re.compile(r"python[\d.]*")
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
        return "".join(self.command[3:4]).startswith(_BRIDGES)

    @property
    def python_target(self) -> str | None:
        """For a built-in or Python bot, what `guandan.client.host` is to run."""
        return self.command[-1] if self.command[:-1] == python_module(_HOST) else None

    @property
    def files(self) -> list[Path]:
        """The files that the command names, as a word or as an option's value. A folder's bot has only its folder."""
        if self.folder is not None:
            return []
        words = (word.partition("=")[2] if word.startswith("-") else word for word in self.command)
        paths = (found["path"] if (found := _PYTHON_FILE.fullmatch(word)) else word for word in words)
        return [Path(path) for path in paths if Path(path).is_absolute()]

    def check_rules(self, rules: Rules) -> None:
        """Raises `BadBot` if the bot cannot play under these rules."""
        if self.is_bridged and (objection := objection_to(rules)):
            raise BadBot(objection)


def python_module(name: str, *arguments: str) -> tuple[str, ...]:
    """The command for one of our own host processes. -P keeps a bot's files from shadowing our imports."""
    return (sys.executable, "-P", "-m", name, *arguments)


def parse_bot(text: str, base: str | Path = ".", *, sandboxed: bool = False) -> BotSpec:
    """Raises `BadBot` for a bot that could not start. None of the bot's code is run.

    With `sandboxed`, a command may name a program or an absolute path that exists only inside the sandbox.
    A zip is unpacked into a temporary folder, which lasts until this process exits.
    """
    base = Path(base).absolute()
    if "\0" in text:
        raise BadBot(f"{text!r} is not a bot: it holds a null character")
    _check_locale_can_spell(text)
    if text in STRATEGIES:
        return BotSpec(text, python_module(_HOST, text), is_built_in=True)
    if text.startswith(_COMMAND_PREFIXES):
        program, *arguments = _words(text)
        words = (_program(program, base, sandboxed), *(_argument(word, base, sandboxed) for word in arguments))
        return BotSpec(text, _through_bridge(text, words))
    path = _under(base, text)
    if text and os.path.isdir(path):  # noqa: PTH112
        return _folder_or_zip_bot(text, path, sandboxed)
    if found := _PYTHON_FILE.fullmatch(text):
        return BotSpec(text, python_module(_HOST, _python_bot(_under(base, found["path"]), found["name"], sandboxed)))
    if _ARCHIVE.fullmatch(text):
        return _folder_or_zip_bot(text, path, sandboxed)
    raise _not_a_bot(text, "a Python file", "a folder", "a zip")


def bot_in_folder(folder: Path) -> BotSpec:
    """The bot in a stranger's folder. Raises `BadBot`, whose message tells nothing of what lies outside the folder.

    It may block for some seconds, while another process parses the folder's Python.
    """
    from guandan.runner.launcher import bot_folders

    folder = bot_folders.innermost(folder.absolute())
    file = bot_folders.read_bot_toml(folder)
    run, build = (file.run or "").strip(), (*SHELL, file.build) if file.build else ()
    for text in (run, *build):
        _check_locale_can_spell(text)
    if not run:
        run = bot_folders.only_python_bot(folder)
        command = python_module(_HOST, run)
    elif run in STRATEGIES:
        if not build:
            return parse_bot(run)
        command = python_module(_HOST, run)
    elif run.startswith(_COMMAND_PREFIXES):
        words = _words(run)
        scripts = [word for word in words[1:] if _SCRIPT.fullmatch(word) and not word.startswith("-")]
        checked = bot_folders.checked_command(folder, words, scripts, is_built=bool(build))
        command = _through_bridge(run, ("--copy-folder", *checked) if run.startswith("njupt:") else checked)
    elif _PYTHON_PROGRAM.fullmatch(run.split()[0]):
        raise BadBot(f"bot.toml: {run!r} is a command, so put exec:, njupt: or botzone: before it")
    elif found := _PYTHON_FILE.fullmatch(run):
        target = bot_folders.named_python_bot(folder, found["path"], found["name"], is_built=bool(build))
        command = python_module(_HOST, target)
    else:
        raise BadBot(f"bot.toml: {_not_a_bot(run, 'a Python file')}")
    return BotSpec(run, command, folder=folder, build=build)


def _check_locale_can_spell(text: str) -> None:
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        raise BadBot(f"this locale cannot spell {text!r}: set LC_ALL=C.UTF-8") from None


def _not_a_bot(text: str, *paths: str) -> BadBot:
    kinds = ", ".join([*STRATEGIES, *paths, *(f"{name}COMMAND" for name in _COMMAND_PREFIXES)])
    return BadBot(f"{text!r} is not a bot: use one of {kinds}")


def _folder_or_zip_bot(text: str, path: Path, sandboxed: bool) -> BotSpec:
    from guandan.archives import BadArchive, unpack

    folder = path
    try:
        if not path.is_dir():
            folder = _folder_for_zips().path / token_hex(8)
            unpack(path, path.name, folder)
        spec = bot_in_folder(folder)
    except FileNotFoundError:
        raise BadBot(f"the file {path} does not exist") from None
    except OSError as error:
        raise BadBot(f"cannot unpack {path}: {error.strerror}") from None
    except UnicodeEncodeError:
        raise BadBot(f"{text}: this locale cannot spell the names of its files: set LC_ALL=C.UTF-8") from None
    except (BadArchive, BadBot) as error:
        raise BadBot(f"{text}: {error}") from None
    if not (sandboxed or "/" in spec.command[0] or shutil.which(spec.command[0])):
        raise BadBot(f"{text}: the program {spec.command[0]!r} is not on PATH, nor in the folder")
    return spec if spec.is_built_in else replace(spec, text=text)


@cache
def _folder_for_zips() -> TemporaryFolder:
    return TemporaryFolder("zips")


def _python_bot(path: Path, wanted: str | None, sandboxed: bool) -> str:
    if not sandboxed:
        return f"{path}:{bot_class_name(path, wanted)}"
    from guandan.runner.launcher.bot_folders import parse_python_bot

    return parse_python_bot(Path(os.sep), str(path), wanted)


def _words(text: str) -> list[str]:
    """Split what follows the prefix as a shell would."""
    command = text.partition(":")[2]
    try:
        words = split_command(command)
    except ValueError as error:
        raise BadBot(f"cannot read the command {command!r}: {str(error).lower()}") from None
    if not words:
        raise BadBot("the command after the colon is missing")
    # A bot that is meant for a ladder may name python3, which Python's installer for Windows does not provide.
    if sys.platform == "win32" and words[0] == "python3":
        words[0] = sys.executable
    return words


def _through_bridge(text: str, words: tuple[str, ...]) -> tuple[str, ...]:
    prefix = text.partition(":")[0]
    return words if prefix == "exec" else python_module(f"{_BRIDGES}{prefix}.player", *words)


def _under(base: Path, word: str) -> Path:
    # Path.expanduser raises for an unknown user.
    return base / os.path.expanduser(word)  # noqa: PTH111


def _program(word: str, base: Path, sandboxed: bool) -> str:
    # The sandbox's own PATH has the Python of its runtime first.
    if sandboxed and _PYTHON_PROGRAM.fullmatch(word):
        return word
    if not _has_folder(word) and (found := shutil.which(word)):
        return str(Path(found).absolute())
    # A symbolic link is not resolved, because a virtual environment's Python works only through its link.
    path = _under(base, word)
    if program := program_file(path):
        return str(program)
    if not os.path.isfile(path):  # noqa: PTH113
        if sandboxed and (not _has_folder(word) or word.startswith(os.sep)):
            return word
        raise BadBot(f"the program {word} is not {'in' if _has_folder(word) else 'on PATH, nor in'} {base}")
    raise BadBot(f"{path} is not executable: {TO_MAKE_EXECUTABLE}")


def _has_folder(word: str) -> bool:
    return "/" in word or os.sep in word


def _argument(word: str, base: Path, sandboxed: bool) -> str:
    if word.startswith("-"):
        option, equals, value = word.partition("=")
        return option + equals + (_existing(value, base) or value)
    found = _existing(word, base)
    if found is None and _SCRIPT.fullmatch(word) and not (sandboxed and word.startswith(os.sep)):
        raise BadBot(f"the file {_under(base, word)} does not exist")
    return found or word


def _existing(word: str, base: Path) -> str | None:
    """The absolute path that a word names, if any. A bare word such as `run` is never taken for a folder."""
    path = _under(base, word)
    # Unlike `Path`, `os.path` does not raise for a word that is too long to be a path.
    is_folder = (_has_folder(word) or word in (".", "..")) and os.path.isdir(path)  # noqa: PTH112
    return str(path) if is_folder or os.path.isfile(path) else None  # noqa: PTH113
