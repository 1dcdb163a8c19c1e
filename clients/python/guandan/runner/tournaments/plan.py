"""Turns a tournament file into a plan: what to ask of the server, and which bots to launch."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from guandan.bots import STRATEGIES
from guandan.engine import InvalidSetup, Rules
from guandan.runner.launcher import BadBot, BotSpec, parse_bot
from guandan.runner.toml_files import Mistake
from guandan.runner.tournaments.file import BotTable, TournamentFile, misplaced_key
from guandan.v1 import tournament_pb2 as pb
from guandan.wire import rules_from_wire, rules_to_wire

_REMOTE: Final = "remote"
_SERVER_PREFIX: Final = "server:"
_LONGEST_NAME: Final = 64
# The time to allow for one turn of a built-in bot.
_DEFAULT_TURN_MS: Final = 80
_TURN_MS: Final = {"random": 20, "greedy": 20}
_MOST_TURNS_AT_ONCE: Final = 1000


@dataclass(frozen=True)
class Entrant:
    entry: pb.Entry
    bots: tuple[BotSpec | None, ...]
    """One bot, or two partners, where None is remote. Empty if the server plays the entry."""
    memory_mb: int | None

    def assign_tokens(self, slot_tokens: list[str]) -> list[tuple[BotSpec | None, list[str]]]:
        """Each bot with its tokens. Of two partners, the first has seats 0 and 1 and the second sits opposite."""
        each = len(slot_tokens) // max(len(self.bots), 1)
        return [(bot, slot_tokens[index * each : (index + 1) * each]) for index, bot in enumerate(self.bots)]


@dataclass(frozen=True)
class Plan:
    settings: pb.TournamentSettings
    entrants: list[Entrant]
    seed: int | None

    @property
    def launched(self) -> list[BotSpec]:
        return [bot for entrant in self.entrants for bot in entrant.bots if bot is not None]

    @property
    def files(self) -> list[Path]:
        return [file for bot in self.launched for file in bot.files]

    def built_in_capacity(self, move_ms: int) -> int:
        """How many turns each built-in bot may hold at once, so that all are answered in time even on one core."""
        turn_ms = [_TURN_MS.get(bot.text, _DEFAULT_TURN_MS) for bot in self.launched if bot.is_built_in]
        return min(max(move_ms // max(sum(turn_ms), 1), 1), _MOST_TURNS_AT_ONCE)


def read_plan(path: Path) -> Plan:
    """Raises `Mistake`, naming the file."""
    try:
        file = TournamentFile.read(path)
        file.title = file.title or as_name(path.stem)
        return make_plan(file, path.absolute().parent)
    except Mistake as mistake:
        raise Mistake(f"{path}: {mistake}") from None


def make_plan(file: TournamentFile, base: Path) -> Plan:
    """Raises `Mistake`. Whether the settings fit together is checked later by the server, before any play."""
    entrants, settings = [], _settings(file)
    for name, table in file.bots.items():
        try:
            entrants.append(_entrant(name, table, base, table.memory_mb or file.memory_mb))
            for bot in filter(None, entrants[-1].bots):
                bot.check_rules(rules_from_wire(settings.rules))
        except BadBot as error:
            if name in TournamentFile.model_fields:
                raise misplaced_key(name) from None
            raise Mistake(f"bot {name!r}: {error}") from None
    return Plan(settings, entrants, file.seed)


def as_name(text: str, longest: int = _LONGEST_NAME) -> str:
    """Make text acceptable to the server as a name. Long text keeps its end, where a path has the file's name."""
    name = "".join(character if character.isprintable() else " " for character in text).strip()
    return name if len(name) <= longest else "…" + name[1 - longest :]


def _entrant(name: str, table: BotTable, base: Path, memory_mb: int | None) -> Entrant:
    # A command may hold a path or a key, so only its digest is published.
    entry = pb.Entry(name=name, version=hashlib.sha256(json.dumps(table.run).encode()).hexdigest()[:12])
    if len(table.run) == 1 and table.run[0].startswith(_SERVER_PREFIX):
        entry.strategy = table.run[0].removeprefix(_SERVER_PREFIX)
        if entry.strategy not in STRATEGIES:
            raise BadBot(f"the server plays only {', '.join(STRATEGIES)}, not {entry.strategy!r}")
        return Entrant(entry, (), None)
    return Entrant(entry, tuple(None if text == _REMOTE else parse_bot(text, base) for text in table.run), memory_mb)


def _settings(file: TournamentFile) -> pb.TournamentSettings:
    try:
        rules = Rules.named(file.rules, **file.switches)
    except InvalidSetup as error:
        raise Mistake(str(error)) from None
    return pb.TournamentSettings(
        title=file.title or "",
        rules=rules_to_wire(rules),
        format=pb.Format.Value(f"FORMAT_{file.format.upper().replace('-', '_')}"),
        boards=file.boards or 0,
        matches=file.matches or 0,
        tribute=file.tribute,
        rounds=file.rounds or 0,
        tie_breaks=file.tie_breaks,
        max_forfeits=file.max_forfeits or 0,
        concurrency=file.concurrency or 0,
        sprt=None if file.sprt is None else pb.Sprt(**file.sprt.model_dump()),
        clock=file.clock.to_wire(),
    )
