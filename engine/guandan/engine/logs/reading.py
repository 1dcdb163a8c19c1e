"""Reads a match log into typed values. Only the form is checked here; `verifying` checks the game."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final, NamedTuple

from guandan.engine.actions import Kind
from guandan.engine.cards import Rank
from guandan.engine.errors import InvalidSetup
from guandan.engine.events import Hands, Transfer
from guandan.engine.logs.fields import Field
from guandan.engine.logs.moves import PASS_NAME, read_play
from guandan.engine.notation import Choice
from guandan.engine.rules import Rules
from guandan.engine.seats import SEATS

_ENDINGS: Final = ("forfeit", "aborted", "playing")
_PARTS_WITH_MOVES: Final = ("tribute", "returns", "actions")
_TIME: Final = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", re.ASCII)
_PASS: Final = Choice((), Kind.PASS)


class LoggedAction(NamedTuple):
    seat: int
    choice: Choice
    missed_report: bool


class ServerMove(NamedTuple):
    """A move that its player did not choose."""

    part: str
    """The deal's key that holds it."""
    place: int
    seat: int
    reason: str


class Forfeit(NamedTuple):
    seat: int
    reason: str


class Origin(NamedTuple):
    match_id: str
    tournament_id: str | None
    created_at: str
    started_at: str | None
    ended_at: str | None


@dataclass(frozen=True)
class LoggedDeal:
    level: Rank
    team_levels: tuple[Rank, ...]
    level_team: int | None
    previous_order: tuple[int, ...]
    hands: Hands
    tribute: tuple[Transfer, ...]
    returns: tuple[Transfer, ...]
    leader: int | None
    actions: tuple[LoggedAction, ...]
    order: tuple[int, ...] | None
    levels_after: tuple[Rank, ...] | None
    server_moves: tuple[ServerMove, ...]


@dataclass(frozen=True)
class LoggedMatch:
    rules: Rules
    recorded_rules: Rules
    """`rules` overridden by the log's `all_switches`. The two are equal in a valid log."""
    secret: bytes | None
    secret_hash: str | None
    given_hands: bool
    ended: str | None
    winner: int | None
    deals: tuple[LoggedDeal, ...]
    origin: Origin | None
    forfeits: tuple[Forfeit, ...]


def read_log(value: object) -> LoggedMatch:
    root = Field(value)
    preset = root.key("rules")
    try:
        rules = _with_switches(Rules.named(preset.text()), root.key("switches"))
    except InvalidSetup as error:
        preset.refuse(str(error))
    return LoggedMatch(
        rules=rules,
        recorded_rules=_with_switches(rules, root.key("all_switches")),
        secret=root.key("secret").optional(_secret),
        secret_hash=root.key("secret_hash").optional(Field.text),
        given_hands=root.key("given_hands").optional(Field.flag) or False,
        ended=root.key("ended").optional(lambda field: field.one_of(_ENDINGS)),
        winner=root.key("winner").optional(Field.team),
        deals=tuple(map(_deal, root.key("deals").items())),
        origin=root.key("origin").optional(_origin),
        forfeits=tuple(map(_forfeit, root.key("forfeits").optional(Field.items) or ())),
    )


def read_players(value: object) -> dict[tuple[int, int], list[str]]:
    """A log's names by seat, from each deal and action on at which they changed."""
    root = Field(value)
    names = root.key("players").value
    places = {(0, 0): list(map(str, names))} if isinstance(names, list) and len(names) == len(SEATS) else {}
    for change in root.key("seat_changes").optional(Field.items) or ():
        players = [name.text() for name in change.key("players").items(len(SEATS))]
        places[change.key("deal").index(), change.key("action").index()] = players
    return places


def move_sources(log: LoggedMatch) -> Iterator[str]:
    """For each move in the order of the log, the reason why the server made it, or else "player"."""
    for deal in log.deals:
        reasons = {(move.part, move.place): move.reason for move in deal.server_moves}
        for part, moves in zip(_PARTS_WITH_MOVES, (deal.tribute, deal.returns, deal.actions), strict=True):
            yield from (reasons.get((part, place), "player") for place in range(len(moves)))


def _with_switches(rules: Rules, switches: Field) -> Rules:
    try:
        return Rules.named(rules.preset, **{**rules.overrides, **(switches.optional(Field.mapping) or {})})
    except InvalidSetup as error:
        switches.refuse(str(error))


def _secret(field: Field) -> bytes:
    text = field.text()
    try:
        secret = bytes.fromhex(text)
    except ValueError:
        secret = b""
    return secret or field.expected("pairs of hexadecimal digits")


def _origin(field: Field) -> Origin:
    return Origin(
        match_id=field.key("match_id").text(),
        tournament_id=field.key("tournament_id").optional(Field.text),
        created_at=_time(field.key("created_at")),
        started_at=field.key("started_at").optional(_time),
        ended_at=field.key("ended_at").optional(_time),
    )


def _time(field: Field) -> str:
    if not _TIME.fullmatch(field.text()):
        field.expected('a time such as "2026-05-01T09:30:00.250Z"')
    return field.text()


def _forfeit(field: Field) -> Forfeit:
    return Forfeit(field.key("seat").seat(), field.key("reason").text())


def _server_move(field: Field) -> ServerMove:
    part = field.key("in").one_of(_PARTS_WITH_MOVES)
    return ServerMove(part, field.key("index").index(), field.key("seat").seat(), field.key("reason").text())


def _deal(field: Field) -> LoggedDeal:
    return LoggedDeal(
        level=field.key("level").level(),
        team_levels=_levels(field.key("team_levels")),
        level_team=field.key("level_team").optional(Field.team),
        previous_order=field.key("previous_order").optional(_seats) or (),
        hands=tuple(hand.cards() for hand in field.key("hands").items(4)),
        tribute=field.key("tribute").optional(_transfers) or (),
        returns=field.key("returns").optional(_transfers) or (),
        leader=field.key("leader").optional(Field.seat),
        actions=tuple(map(_action, field.key("actions").optional(Field.items) or ())),
        order=field.key("order").optional(_seats),
        levels_after=field.key("levels_after").optional(_levels),
        server_moves=tuple(map(_server_move, field.key("server_moves").optional(Field.items) or ())),
    )


def _levels(field: Field) -> tuple[Rank, ...]:
    return tuple(level.level() for level in field.items(2))


def _seats(field: Field) -> tuple[int, ...]:
    return tuple(seat.seat() for seat in field.items())


def _transfers(field: Field) -> tuple[Transfer, ...]:
    entries = [entry.items(3) for entry in field.items()]
    return tuple(Transfer(giver.seat(), receiver.seat(), card.card()) for giver, receiver, card in entries)


def _action(field: Field) -> LoggedAction:
    parts = field.items()
    missed_report = False
    if parts and isinstance(parts[-1].value, dict):
        missed_report = parts.pop().key("reported").optional(Field.flag) is False
    if len(parts) in (2, 4) and all(part.value == PASS_NAME for part in parts[1:]):
        return LoggedAction(parts[0].seat(), _PASS, missed_report)
    if len(parts) != 4:
        field.expected('[seat, "PASS"] or [seat, type, rank, cards]')
    return LoggedAction(parts[0].seat(), read_play(parts[1], parts[2], parts[3]), missed_report)
