"""The tournament file: its keys, and the mistakes that are made in naming its bots."""

import re
from collections.abc import Mapping
from typing import Annotated, Final, Literal

from pydantic import BeforeValidator, Field
from pydantic_core import ErrorDetails

from guandan.runner.toml_files import ClockTable, LimitsTable, Mistake, TomlTable, as_keyword

# TOML requires quotes round a key such as 张三. Few people expect that, so the quotes are added before parsing.
_UNQUOTED_NAME: Final = re.compile(r"(^\s*(?:\[?bots\.)?)([\w-]+)(?=\s*[=\]])")
# The name in `NAME = BOT`, `bots.NAME = BOT` or `[bots.NAME]`, where it has no quotes.
_BARE_NAME: Final = re.compile(r"""\s*(\[?bots\.)?([^\s"'=#\[\]][^"=\]]*?)\s*[=\]]""")


def _as_list(run: object) -> object:
    if isinstance(run, str):
        return [run]
    if not isinstance(run, list) or len(run) not in (1, 2):
        raise ValueError("should be a bot in quotes, or a list of two partners")
    return run


class SprtTable(TomlTable):
    elo0: float = Field(default=0, ge=-1000, le=1000)
    elo1: float = Field(default=20, ge=-1000, le=1000)
    alpha: float = Field(default=0.05, gt=0, lt=0.5)
    beta: float = Field(default=0.05, gt=0, lt=0.5)


class BotTable(TomlTable):
    run: Annotated[list[str], BeforeValidator(_as_list)]
    memory_mb: int | None = Field(default=None, ge=16, le=2**24)


class TournamentFile(TomlTable):
    title: str | None = None
    rules: Annotated[Literal["house", "competition"], BeforeValidator(as_keyword)] = "house"
    switches: dict[str, bool] = Field(default_factory=dict)
    format: Annotated[Literal["round-robin", "gauntlet", "swiss", "knockout"], BeforeValidator(as_keyword)] = (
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
    max_needed_entries: int | None = Field(default=None, ge=2, le=1000)
    private: bool = False
    sandbox: bool = False
    runtime: Annotated[list[str], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)] = Field([])
    limits: LimitsTable = LimitsTable()
    clock: ClockTable = ClockTable()
    sprt: SprtTable | None = None
    bots: dict[str, Annotated[BotTable, BeforeValidator(lambda bot: bot if isinstance(bot, dict) else {"run": bot})]]

    @classmethod
    def mend_line(cls, line: str) -> str:
        return _UNQUOTED_NAME.sub(lambda found: found[0] if found[2].isascii() else f'{found[1]}"{found[2]}"', line)

    @classmethod
    def advice_on_last_line(cls, lines: list[str]) -> str:
        """Advice to add quotes, if the last line names a bot with more than letters, digits and dashes."""
        found = _BARE_NAME.match(lines[-1])
        headings = [line.strip() for line in lines if line.lstrip().startswith("[")]
        names_a_bot = found and (found[1] or (headings and headings[-1].startswith("[bots]")))
        if found and names_a_bot and re.search(r"[^\w-]", found[2]):
            return _advice_to_quote(found[2])
        return super().advice_on_last_line(lines)

    @classmethod
    def explain(cls, error: ErrorDetails, names: Mapping[str, str]) -> str:
        path = [str(part) for part in error["loc"]]
        if path[0] == "bots" and path[2:3] == ["run"] and error["type"] != "missing":
            if path[1] in cls.model_fields:
                return str(misplaced_key(path[1]))
            return super().explain(error, {".".join(path): ".".join(path[:2])})
        plain = super().explain(error, names)
        unknown, has_no_guess, known = plain.rpartition(": use ")
        if path[0] != "bots" or error["type"] != "extra_forbidden" or not has_no_guess:
            return plain
        # TOML reads the name v1.2.3 as a table v1 that holds a table 2 that holds a key 3.
        value = error["input"]
        while isinstance(value, dict) and value and "run" not in value:
            part, value = next(iter(value.items()))
            path.append(part)
        return f"{unknown}: {_advice_to_quote('.'.join(path[1:]))}; otherwise use {known}"


def misplaced_key(key: str) -> Mistake:
    return Mistake(f"{key} comes after [bots], where it names a bot: move it to the top of the file")


def _advice_to_quote(name: str) -> str:
    return f'if {name} is the name of a bot, put it in quotes, as in "{name}" = "heuristic"'
