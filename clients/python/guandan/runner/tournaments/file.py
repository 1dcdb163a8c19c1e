"""The tournament file: its keys, and a one-line explanation for each way to get it wrong."""

import codecs
import difflib
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Final, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

_DAY: Final = 86_400
# TOML requires quotes round a key such as 张三. Few people expect that, so the quotes are added before parsing.
_UNQUOTED_NAME: Final = re.compile(r"(^\s*(?:\[?bots\.)?)([\w-]+)(?=\s*[=\]])")
# The name in `NAME = BOT`, `bots.NAME = BOT` or `[bots.NAME]`, where it has no quotes.
_BARE_NAME: Final = re.compile(r"""\s*(\[?bots\.)?([^\s"'=#\[\]][^"=\]]*?)\s*[=\]]""")
_EXPECTED: Final = {
    "int_type": "should be a whole number",
    "float_type": "should be a number",
    "bool_type": "should be true or false",
    "string_type": "should be text in quotes",
    "dict_type": "should be a table",
    "model_type": "should be a table",
}


class Mistake(Exception):
    """A mistake in how a tournament was set up. Its text is one line for the organiser."""


def _as_keyword(text: object) -> object:
    return re.sub("[ _]", "-", text.strip().lower()) if isinstance(text, str) else text


def _as_list(run: object) -> object:
    if isinstance(run, str):
        return [run]
    if not isinstance(run, list) or len(run) not in (1, 2):
        raise ValueError("should be a bot in quotes, or a list of two partners")
    return run


class _TomlTable(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class ClockTable(_TomlTable):
    move_seconds: float | None = Field(default=None, ge=0.001, le=_DAY)
    bank_seconds: float | None = Field(default=None, ge=0, le=_DAY)
    ready_seconds: float | None = Field(default=None, ge=0.001, le=_DAY)
    max_tries: int | None = Field(default=None, ge=1, le=100)
    max_timeouts: int | None = Field(default=None, ge=1, le=1000)


class SprtTable(_TomlTable):
    elo0: float = Field(default=0, ge=-1000, le=1000)
    elo1: float = Field(default=20, ge=-1000, le=1000)
    alpha: float = Field(default=0.05, gt=0, lt=0.5)
    beta: float = Field(default=0.05, gt=0, lt=0.5)


class BotTable(_TomlTable):
    run: Annotated[list[str], BeforeValidator(_as_list)]
    memory_mb: int | None = Field(default=None, ge=16, le=2**24)


class TournamentFile(_TomlTable):
    title: str | None = None
    rules: Annotated[Literal["house", "competition"], BeforeValidator(_as_keyword)] = "house"
    switches: dict[str, bool] = {}
    format: Annotated[Literal["round-robin", "gauntlet", "swiss", "knockout"], BeforeValidator(_as_keyword)] = (
        "round-robin"
    )
    boards: int | None = Field(default=None, ge=1, le=1_000_000)
    matches: int | None = Field(default=None, ge=1, le=1_000_000)
    tribute: bool = False
    rounds: int | None = Field(default=None, ge=1, le=1000)
    tie_breaks: int | None = Field(default=None, ge=0, le=1000)
    max_forfeits: int | None = Field(default=None, ge=1, le=1_000_000)
    concurrency: int | None = Field(default=None, ge=1, le=1000)
    memory_mb: int | None = Field(default=None, ge=16, le=2**24)
    seed: int | None = Field(default=None, ge=-(2**63), lt=2**63)
    clock: ClockTable = ClockTable()
    sprt: SprtTable | None = None
    bots: dict[str, Annotated[BotTable, BeforeValidator(lambda bot: bot if isinstance(bot, dict) else {"run": bot})]]


_TABLES: Final[dict[str, type[_TomlTable]]] = {"clock": ClockTable, "sprt": SprtTable, "bots": BotTable}


def read_file(path: Path) -> TournamentFile:
    try:
        raw = path.read_bytes()
        is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = raw.decode("utf-16" if is_utf16 else "utf-8-sig")
        lines = re.split("\r\n|\r|\n", text)
        table = tomllib.loads("\n".join(_UNQUOTED_NAME.sub(_quote, line) for line in lines))
    except OSError as error:
        raise Mistake(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise Mistake(f"line {line} is not UTF-8 text: save the file as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        if "\0" in text:
            raise Mistake("is not UTF-8 text: save the file as UTF-8") from None
        place = re.search(r"at line (\d+)", str(error))
        before = lines[: int(place[1])] if place else "\n".join(lines).rstrip().split("\n")
        culprit, cure = before[-1], _advice_on_last_line(before)
        raise Mistake(f"not valid TOML: {error} in {culprit.strip()[:80]!r}{cure}") from None
    except (RecursionError, ValueError):
        raise Mistake("not valid TOML: a value is too long or nested too deeply") from None
    return check_table(table)


def check_table(table: Mapping[str, Any], names: Mapping[str, str] | None = None) -> TournamentFile:
    """For values that did not come from a file, `names` says what messages call each dotted key, such as its flag."""
    try:
        return TournamentFile.model_validate(table)
    except ValidationError as error:
        # A misspelt key is the likely cause of a missing one.
        first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        raise Mistake(_explain(first, names or {})) from None


def misplaced_key(key: str) -> Mistake:
    return Mistake(f"{key} comes after [bots], where it names a bot: move it to the top of the file")


def _quote(found: re.Match[str]) -> str:
    return found[0] if found[2].isascii() else f'{found[1]}"{found[2]}"'


def _advice_on_last_line(lines: list[str]) -> str:
    """Advice to add quotes, if the last line names a bot with more than letters, digits and dashes."""
    found = _BARE_NAME.match(lines[-1])
    headings = [line.strip() for line in lines if line.lstrip().startswith("[")]
    names_a_bot = found and (found[1] or (headings and headings[-1].startswith("[bots]")))
    return f": {_advice_to_quote(found[2])}" if found and names_a_bot and re.search(r"[^\w-]", found[2]) else ""


def _advice_to_quote(name: str) -> str:
    return f'if {name} is the name of a bot, put it in quotes, as in "{name}" = "heuristic"'


def _explain(error: ErrorDetails, names: Mapping[str, str]) -> str:
    path = [str(part) for part in error["loc"]]
    key = ".".join(path)
    if error["type"] == "extra_forbidden":
        known = list((_TABLES[path[0]] if path[1:] else TournamentFile).model_fields)
        close = difflib.get_close_matches(path[-1].lower(), known, 1)
        cure = f"did you mean {close[0]}?" if close else f"use {', '.join(known)}"
        if path[0] == "bots" and not close:
            # TOML reads the name v1.2.3 as a table v1 that holds a table 2 that holds a key 3.
            value = error["input"]
            while isinstance(value, dict) and value and "run" not in value:
                part, value = next(iter(value.items()))
                path.append(part)
            cure = f"{_advice_to_quote('.'.join(path[1:]))}; otherwise {cure}"
        return f"unknown key {key!r}: {cure}"
    if error["type"] == "missing":
        return f"{key} is missing"
    if path[0] == "bots" and path[2:3] == ["run"]:
        key = ".".join(path[:2])
        if path[1] in TournamentFile.model_fields:
            return str(misplaced_key(path[1]))
    expected = _EXPECTED.get(error["type"]) or re.sub("^(Input|Value error,) ", "", error["msg"])
    return f"{names.get(key, key)} {expected}, not {repr(error['input'])[:80]}"
