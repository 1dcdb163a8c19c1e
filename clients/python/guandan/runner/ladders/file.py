"""The ladder file: its keys, and the settings that they stand for."""

import os
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Final, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from guandan.bots import STRATEGIES
from guandan.engine import InvalidSetup, Rules
from guandan.runner.ladders.deadlines import read_deadline
from guandan.runner.ladders.rosters import read_site_url
from guandan.runner.toml_files import ClockTable, LimitsTable, Mistake, TomlTable, as_keyword
from guandan.v1 import ladder_pb2 as pb
from guandan.wire import rules_to_wire

_LONGEST_TITLE: Final = 64
# TOML has one spelling for a time without quotes, and even 2030-01-31 18:00 is not it. So quotes are added.
_UNQUOTED_DEADLINE: Final = re.compile(r"""^(\s*deadline\s*=\s*)([^\s"'“‘#\\][^"#\\]*?)\s*(#.*)?$""")


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _built_in(name: str) -> str:
    if name not in STRATEGIES:
        raise ValueError(f"should be one of {', '.join(STRATEGIES)}")
    return name


class FinalTable(TomlTable):
    boards: int | None = Field(default=None, ge=1, le=1000)
    opponents: int | None = Field(default=None, ge=2, le=200, multiple_of=2)


class LadderFile(TomlTable):
    title: str | None = None
    rules: Annotated[Literal["house", "competition"], BeforeValidator(as_keyword)] = "house"
    switches: dict[str, bool] = Field(default_factory=dict)
    boards: int | None = Field(default=None, ge=1, le=1000)
    tribute: bool = False
    anchors: Annotated[
        list[Annotated[str, BeforeValidator(as_keyword), AfterValidator(_built_in)]] | None, BeforeValidator(_as_list)
    ] = Field(default=None, min_length=1)
    deadline: Annotated[datetime | None, BeforeValidator(read_deadline)] = None
    private: bool = False
    submission_mb: int | None = Field(default=None, ge=1, le=1000)
    submissions_per_day: int | None = Field(default=None, ge=1, le=1000)
    practices_per_day: int | None = Field(default=None, ge=0, le=1000)
    roster: str | None = Field(default=None, min_length=1, pattern="^[^\\x00]*$")
    name_column: str = ""
    site_url: Annotated[str, AfterValidator(read_site_url)] = ""
    runtime: Annotated[list[Annotated[str, Field(pattern="^[^\\x00]+$")]], BeforeValidator(_as_list)] = Field(
        default_factory=list
    )
    clock: ClockTable = ClockTable()
    limits: LimitsTable = LimitsTable()
    final: FinalTable = FinalTable()

    @classmethod
    def mend_line(cls, line: str) -> str:
        return _UNQUOTED_DEADLINE.sub(r'\1"\2"', line)


@dataclass(frozen=True)
class LadderPlan:
    """What a ladder file asks for. Its paths were relative to the file."""

    file: Path
    settings: pb.LadderSettings
    roster: Path | None
    name_column: str
    site_url: str
    runtime: list[Path]


def read_ladder_file(path: Path) -> LadderPlan:
    """Raises `Mistake`, naming the file."""
    try:
        file = LadderFile.read(path)
        settings = _settings(file, path.stem)
    except (Mistake, InvalidSetup) as mistake:
        raise Mistake(f"{path}: {mistake}") from None

    def beside(name: str) -> Path:
        # Path.expanduser raises for an unknown user.
        return path.parent / os.path.expanduser(name)  # noqa: PTH111

    roster = beside(file.roster) if file.roster else None
    return LadderPlan(path, settings, roster, file.name_column, file.site_url, list(map(beside, file.runtime)))


def _settings(file: LadderFile, stem: str) -> pb.LadderSettings:
    """What is left out stays unset, for the server to fill in."""
    default_title = "".join(character if character.isprintable() else " " for character in stem)
    settings = pb.LadderSettings(
        title=file.title or default_title[:_LONGEST_TITLE].strip(),
        rules=rules_to_wire(Rules.named(file.rules, **file.switches)),
        boards=file.boards or 0,
        tribute=file.tribute,
        clock=file.clock.to_wire(),
        anchors=file.anchors,
        final_boards=file.final.boards or 0,
        final_opponents=file.final.opponents or 0,
        submission_mb=file.submission_mb or 0,
        submissions_per_day=file.submissions_per_day or 0,
        practices_per_day=file.practices_per_day,
        limits=pb.SandboxLimits(**file.limits.given()),
        is_private=file.private,
    )
    if file.deadline:
        settings.deadline.FromDatetime(file.deadline)
    return settings
