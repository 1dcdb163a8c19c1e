"""Checks what the creator of a match asked for, and fills in the defaults."""

from typing import Final

from guandan import wire
from guandan.bots import STRATEGIES
from guandan.engine import InvalidSetup, Malformed
from guandan.engine.seats import SEATS
from guandan.server.access.names import check_name
from guandan.server.errors import Refused
from guandan.v1 import match_pb2, rules_pb2

# Not Final, which the compiler would inline: tests lower it.
MOST_DEALS = 500
_DAY_MS: Final = 86_400_000
_DEFAULT_STRATEGY: Final = "heuristic"


def complete_settings(asked: match_pb2.MatchSettings) -> match_pb2.MatchSettings:
    """Built field by field, so that nothing unknown to this server is stored and passed on."""
    try:
        rules = wire.rules_from_wire(asked.rules)
    except InvalidSetup as error:
        raise Refused("INVALID_REQUEST", str(error)) from None
    autoplay = asked.autoplay or not asked.HasField("autoplay")
    return match_pb2.MatchSettings(
        rules=wire.rules_to_wire(rules),
        deals=check_range(MOST_DEALS, asked.deals, "deals"),
        clock=_complete_clock(asked.clock, autoplay),
        is_private=asked.is_private,
        hints=asked.hints or not asked.HasField("hints"),
        autoplay=autoplay,
        card_counter=asked.card_counter or not asked.HasField("card_counter"),
        pace_ms=check_range(10_000, asked.pace_ms, "pace_ms"),
        title=check_name(asked.title, "title"),
        duration_ms=check_range(_DAY_MS, asked.duration_ms, "duration_ms"),
        messages_off=asked.messages_off,
    )


def complete_player(asked: match_pb2.Player) -> match_pb2.Player:
    if asked.kind not in match_pb2.PlayerKind.values():
        raise Refused("INVALID_REQUEST", f"{asked.kind} is not a kind of player: use a value from match.proto")
    name, account = check_name(asked.name, "name"), check_name(asked.account, "account")
    if asked.kind != match_pb2.PLAYER_KIND_BUILT_IN_BOT:
        if asked.strategy:
            raise Refused("INVALID_REQUEST", "only a built-in bot has a strategy: set the player's kind")
        return match_pb2.Player(kind=asked.kind or match_pb2.PLAYER_KIND_PERSON, name=name or account, account=account)
    strategy = asked.strategy or _DEFAULT_STRATEGY
    if strategy not in STRATEGIES or account:
        raise Refused("INVALID_REQUEST", f"a built-in bot is one of {', '.join(STRATEGIES)}, and has no account")
    return match_pb2.Player(kind=asked.kind, name=name or strategy, strategy=strategy)


def complete_position(asked: rules_pb2.Position) -> rules_pb2.Position:
    try:
        return wire.position_to_wire(wire.position_from_wire(asked))
    except (InvalidSetup, Malformed) as error:
        raise Refused("INVALID_REQUEST", f"start: {error}") from None


def check_seat(seat: int, field: str = "seat") -> int:
    return check_range(SEATS[-1], seat, field)


def check_range(most: int, value: int, field: str) -> int:
    if not 0 <= value <= most:
        raise Refused("INVALID_REQUEST", f"{field} must be from 0 to {most}, not {value}")
    return value


def _complete_clock(asked: match_pb2.Clock, autoplay: bool) -> match_pb2.Clock:
    allowed = [match_pb2.ABSENCE_POLICY_AUTOPLAY] * autoplay + [match_pb2.ABSENCE_POLICY_FORFEIT]
    if asked.absence_policy and asked.absence_policy not in allowed:
        raise Refused("INVALID_REQUEST", "absence_policy must be forfeit, or autoplay where the match allows that")
    return match_pb2.Clock(
        move_ms=check_range(_DAY_MS, asked.move_ms, "move_ms"),
        bank_ms=check_range(_DAY_MS, asked.bank_ms, "bank_ms"),
        ready_ms=check_range(_DAY_MS, asked.ready_ms, "ready_ms"),
        max_tries=check_range(100, asked.max_tries, "max_tries") or 10,
        max_timeouts=check_range(10_000, asked.max_timeouts, "max_timeouts") or 3,
        absence_policy=asked.absence_policy or allowed[0],
    )
