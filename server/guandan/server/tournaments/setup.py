"""Checks what an organiser asked for, and fills in the defaults."""

from collections.abc import Collection, Iterable
from typing import Final

from guandan.bots import STRATEGIES
from guandan.server.access.names import check_name, name_key
from guandan.server.errors import Refused
from guandan.server.table import setup as match_setup
from guandan.server.table.setup import check_range
from guandan.server.tournaments.pairing import rounds_to_find_a_winner
from guandan.v1 import match_pb2
from guandan.v1 import tournament_pb2 as pb

MOST_ENTRIES: Final = 128
_LONGEST_ENCOUNTER: Final = 1_000_000
_MOST_PAIRS: Final = 10_000_000
_MOST_ELO: Final = 1000


def complete_settings(asked: pb.TournamentSettings) -> pb.TournamentSettings:
    """Built field by field, so that nothing unknown to this server is stored and passed on."""
    _require(asked.format in pb.Format.values(), f"{asked.format} is not a format: use a value from tournament.proto")
    _require(bool(asked.boards) != bool(asked.matches), "give either boards or matches as the length of an encounter")
    _require(not (asked.tribute and asked.matches), "tribute is for boards: whole matches have their own")
    _require(asked.max_needed_entries != 1, "max_needed_entries must be at least 2, for one encounter, or 0 for all")
    is_swiss, is_knockout = asked.format == pb.FORMAT_SWISS, asked.format == pb.FORMAT_KNOCKOUT
    _require(is_swiss or not asked.rounds, "rounds is only for the swiss format")
    _require(is_knockout or not asked.HasField("tie_breaks"), "tie_breaks is only for the knockout format")
    if is_swiss or is_knockout:
        _require(asked.matches % 2 == 0, "matches must be even in this format, since only swapped pairs decide")
        _require(not asked.HasField("sprt"), "sprt is only for a round robin or gauntlet of two")
    table = match_setup.complete_settings(
        match_pb2.MatchSettings(title=asked.title, rules=asked.rules, clock=asked.clock, autoplay=False)
    )
    if not (table.clock.move_ms or table.clock.bank_ms):
        table.clock.move_ms, table.clock.bank_ms = 5_000, 10_000
    table.clock.ready_ms = table.clock.ready_ms or 60_000
    tie_breaks = check_range(1000, asked.tie_breaks, "tie_breaks") if asked.HasField("tie_breaks") else 10
    return pb.TournamentSettings(
        title=table.title,
        rules=table.rules,
        format=asked.format or pb.FORMAT_ROUND_ROBIN,
        boards=check_range(_LONGEST_ENCOUNTER, asked.boards, "boards"),
        matches=check_range(_LONGEST_ENCOUNTER, asked.matches, "matches"),
        tribute=asked.tribute,
        rounds=check_range(MOST_ENTRIES, asked.rounds, "rounds"),
        tie_breaks=tie_breaks if is_knockout else None,
        clock=table.clock,
        max_forfeits=check_range(_LONGEST_ENCOUNTER, asked.max_forfeits, "max_forfeits") or 2,
        concurrency=check_range(1000, asked.concurrency, "concurrency") or 64,
        sprt=_complete_sprt(asked.sprt) if asked.HasField("sprt") else None,
        is_private=asked.is_private,
        max_needed_entries=check_range(MOST_ENTRIES, asked.max_needed_entries, "max_needed_entries"),
    )


def complete_entry(asked: pb.Entry) -> pb.Entry:
    _require(asked.strategy in ("", *STRATEGIES), f"a built-in bot is one of {', '.join(STRATEGIES)}")
    name = check_name(asked.name, f"the name {asked.name[:20]!r}")
    version = check_name(asked.version, "version")
    return pb.Entry(
        name=name, strategy=asked.strategy, version=version, on_demand=asked.on_demand and not asked.strategy
    )


def add_entry(tournament: pb.Tournament, entry: pb.Entry) -> None:
    _require(len(tournament.entries) < MOST_ENTRIES, f"a tournament takes at most {MOST_ENTRIES} bots")
    tournament.entries.append(entry)


def check_new_names(names: Iterable[str], taken: Iterable[str] = ()) -> None:
    """Each must be visible, and look different from the others and from those `taken`."""
    seen = {name_key(name): name for name in taken}
    for name in names:
        _require(bool(key := name_key(name)), "a bot has no name: give it one with a visible character")
        if key in seen:
            alike = "" if seen[key] == name else f", and {name!r} looks the same"
            raise Refused("ALREADY_EXISTS", f"{seen[key]!r} is entered already{alike}: choose another name")
        seen[key] = name


def start(tournament: pb.Tournament, taken_out: Collection[int] = ()) -> None:
    """Checks, and fills in, what depends on the number of entries."""
    settings, size = tournament.settings, len(tournament.entries) - len(taken_out)
    _require(size >= 2, f"a tournament needs at least two bots, not {size}")
    entered = len(tournament.entries)
    _require(entered == 2 or not settings.HasField("sprt"), f"sprt compares two bots, not {entered}")
    if settings.format == pb.FORMAT_GAUNTLET:
        _require(0 not in taken_out, "the first bot plays every encounter of a gauntlet: reinstate it")
    encounters = size * (size - 1) // 2 if settings.format in (pb.FORMAT_ROUND_ROBIN, pb.FORMAT_SWISS) else size - 1
    if settings.format == pb.FORMAT_SWISS:
        most = encounters // (size // 2)
        _require(settings.rounds <= most, f"rounds must be at most {most}, or {size} bots would meet twice")
        settings.rounds = settings.rounds or rounds_to_find_a_winner(size)
        encounters = settings.rounds * (size // 2)
    check_length(encounters * (settings.boards or (settings.matches + 1) // 2))
    tournament.state = pb.TOURNAMENT_STATE_RUNNING


def check_length(pairs: int) -> None:
    _require(pairs <= _MOST_PAIRS, f"that comes to {pairs} pairs, and the most is {_MOST_PAIRS}: play fewer boards")


def _complete_sprt(asked: pb.Sprt) -> pb.Sprt:
    elo1 = asked.elo1 if asked.elo0 or asked.elo1 else 20
    test = pb.Sprt(elo0=asked.elo0, elo1=elo1, alpha=asked.alpha or 0.05, beta=asked.beta or 0.05)
    _require(-_MOST_ELO <= test.elo0 < test.elo1 <= _MOST_ELO, f"elo0 must be below elo1, both within ±{_MOST_ELO}")
    _require(1e-9 <= test.alpha < 0.5 and 1e-9 <= test.beta < 0.5, "alpha and beta must be between 0 and 0.5")
    return test


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Refused("INVALID_REQUEST", otherwise)
