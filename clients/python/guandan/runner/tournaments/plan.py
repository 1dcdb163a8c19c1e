"""Turns a tournament file into a plan: what to ask of the server, and which bots to launch."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Final

from guandan.bots import STRATEGIES
from guandan.engine import InvalidSetup, Rules
from guandan.runner.launcher import BadBot, BotSpec, parse_bot
from guandan.runner.sandbox import Limits, Sandbox
from guandan.runner.toml_files import Mistake
from guandan.runner.tournaments.file import TournamentFile, misplaced_key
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
    shown_name: str
    bots: tuple[BotSpec | None, ...] = ()
    """One bot, or two partners, where None is remote. Empty if the server plays the entry, or it cannot be started."""
    memory_mb: int | None = None
    problem: str = ""
    """Why it is broken, in a plan that keeps going."""

    def assign_tokens(self, slot_tokens: list[str]) -> list[tuple[BotSpec | None, list[str]]]:
        """Each bot with its tokens. Of two partners, the first has seats 0 and 1 and the second sits opposite."""
        each = len(slot_tokens) // max(len(self.bots), 1)
        return [(bot, slot_tokens[index * each : (index + 1) * each]) for index, bot in enumerate(self.bots)]


@dataclass(frozen=True)
class Plan:
    settings: pb.TournamentSettings
    entrants: list[Entrant]
    file: TournamentFile
    base: Path
    """The folder that the file's paths start from."""
    keeps_going: bool
    """A broken entry is left out, rather than stop the event."""
    sandbox: Sandbox | None = None
    """Set by `prepare_plan`, if the file asks for it."""

    @property
    def launched(self) -> list[BotSpec]:
        return [bot for entrant in self.entrants for bot in entrant.bots if bot is not None]

    @property
    def files(self) -> list[Path]:
        """The files that the bots are made of, other than those in their folders."""
        typed = (self.base / text for table in self.file.bots.values() for text in table.run)
        return [*(file for bot in self.launched for file in bot.files), *filter(os.path.isfile, typed)]

    def limits_of(self, entrant: Entrant) -> Limits | None:
        memory = {"memory_mb": entrant.memory_mb} if entrant.memory_mb else {}
        return Limits(**self.file.limits.given() | memory) if self.file.sandbox else None

    def built_in_capacity(self, move_ms: int) -> int:
        """How many turns each built-in bot may hold at once, so that all are answered in time even on one core."""
        turn_ms = [_TURN_MS.get(bot.text, _DEFAULT_TURN_MS) for bot in self.launched if bot.is_built_in]
        return min(max(move_ms // max(sum(turn_ms), 1), 1), _MOST_TURNS_AT_ONCE)


def read_plan(path: Path, *, sandbox: bool = False, runtime: Sequence[Path] = (), keep_going: bool = False) -> Plan:
    """`sandbox` and `runtime` add to what the file says. Raises `Mistake`, naming the file."""
    try:
        file = TournamentFile.read(path)
        file.title = file.title or as_name(path.stem)
        file.sandbox |= sandbox
        file.runtime += [str(folder.absolute()) for folder in runtime]
        return make_plan(file, path.absolute().parent, keep_going=keep_going)
    except Mistake as mistake:
        raise Mistake(f"{path}: {mistake}") from None


def make_plan(file: TournamentFile, base: Path, *, keep_going: bool = False, is_typed: bool = False) -> Plan:
    """Raises `Mistake`. Whether the settings fit together is checked later by the server, before any play.

    With `is_typed` the bots came from the command line: each is launched, and is shown as it was typed.
    """
    entrants, settings = [], _settings(file)
    needs_sandbox = [f"limits.{key}" for key in file.limits.given() if key != "memory_mb"]
    needs_sandbox += ["runtime"] if file.runtime else []
    if needs_sandbox and not file.sandbox:
        raise Mistake(f"{needs_sandbox[0]} applies only in the sandbox: add --sandbox, or sandbox = true in a file")
    for name, table in file.bots.items():
        # A command may hold a path or a key, so only its digest is published.
        entry = pb.Entry(name=name, version=hashlib.sha256(json.dumps(table.run).encode()).hexdigest()[:12])
        memory_mb = table.memory_mb or file.limits.memory_mb or file.memory_mb
        entrant = Entrant(entry, table.run[0] if is_typed else name, memory_mb=memory_mb)
        try:
            if not is_typed and len(table.run) == 1 and table.run[0].startswith(_SERVER_PREFIX):
                entry.strategy = _strategy(table.run[0].removeprefix(_SERVER_PREFIX))
            else:
                parse = partial(parse_bot, base=base, sandboxed=file.sandbox)
                bots = tuple(None if text == _REMOTE and not is_typed else parse(text) for text in table.run)
                for bot in filter(None, bots):
                    bot.check_rules(rules_from_wire(settings.rules))
                entrant = replace(entrant, bots=bots)
        except BadBot as error:
            if name in TournamentFile.model_fields and not is_typed:
                raise misplaced_key(name) from None
            if not keep_going:
                raise Mistake(str(error) if is_typed else f"bot {name!r}: {error}") from None
            entrant = replace(entrant, problem=str(error))
        entrants.append(entrant)
    return Plan(settings, entrants, file, base, keep_going)


def as_name(text: str, longest: int = _LONGEST_NAME) -> str:
    """Make text acceptable to the server as a name. Long text keeps its end, where a path has the file's name."""
    name = "".join(character if character.isprintable() else " " for character in text).strip()
    return name if len(name) <= longest else "…" + name[1 - longest :]


def _strategy(name: str) -> str:
    if name not in STRATEGIES:
        raise BadBot(f"the server plays only {', '.join(STRATEGIES)}, not {name!r}")
    return name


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
        is_private=file.private,
        max_needed_entries=file.max_needed_entries or 0,
        clock=file.clock.to_wire(),
    )
