"""Checks a ladder's settings and fills in the defaults, and makes and compares invitation codes."""

import hmac
import re
import secrets
import unicodedata
from typing import Final

from guandan.bots import STRATEGIES
from guandan.server.errors import Refused
from guandan.server.table.setup import check_range
from guandan.server.tournaments import setup as tournament_setup
from guandan.v1 import ladder_pb2 as pb
from guandan.v1 import match_pb2, tournament_pb2

_FIXED: Final = ("rules", "tribute", "anchors")
_CHANGEABLE_ONCE_CLOSED: Final = ("title", "is_private")
_LATEST_DEADLINE_SECONDS: Final = 253_402_300_799  # the end of the year 9999
_LIMIT_RANGES: Final = {
    "memory_mb": (16, 2**24),
    "processes": (1, 100_000),
    "cpu_cores": (0.01, 1024),
    "disk_mb": (1, 2**24),
    "open_files": (16, 2**20),
    "output_kb": (1, 2**24),
}
_LONGEST_TYPED_INVITE: Final = 100
# No two of these look alike on a slide.
_INVITE_CHARACTERS: Final = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"


def complete_settings(asked: pb.LadderSettings) -> pb.LadderSettings:
    """Built field by field, so that nothing unknown to this server is stored and passed on."""
    clock = match_pb2.Clock()
    clock.CopyFrom(asked.clock)
    if not (clock.move_ms or clock.bank_ms):
        clock.move_ms, clock.bank_ms = 1_000, 10_000
    encounter = tournament_setup.complete_settings(
        tournament_pb2.TournamentSettings(title=asked.title, rules=asked.rules, clock=clock, boards=1)
    )
    anchors = list(asked.anchors) or ["greedy"]
    if not set(anchors) <= set(STRATEGIES) or len(set(anchors)) < len(anchors):
        raise Refused("INVALID_REQUEST", f"anchors are built-in bots, each named once: {', '.join(STRATEGIES)}")
    if asked.final_opponents % 2:
        raise Refused("INVALID_REQUEST", "final_opponents must be even, so that every finalist can meet as many")
    if not 0 <= asked.deadline.seconds <= _LATEST_DEADLINE_SECONDS:
        raise Refused("INVALID_REQUEST", "the deadline must lie between the years 1970 and 9999")
    practices = asked.practices_per_day if asked.HasField("practices_per_day") else 10
    settings = pb.LadderSettings(
        title=encounter.title,
        rules=encounter.rules,
        boards=check_range(1000, asked.boards, "boards") or 5,
        tribute=asked.tribute,
        clock=encounter.clock,
        anchors=anchors,
        final_boards=check_range(1000, asked.final_boards, "final_boards") or 20,
        final_opponents=check_range(200, asked.final_opponents, "final_opponents") or 40,
        submission_mb=check_range(1000, asked.submission_mb, "submission_mb") or 100,
        submissions_per_day=check_range(1000, asked.submissions_per_day, "submissions_per_day") or 10,
        practices_per_day=check_range(1000, practices, "practices_per_day"),
        limits=_checked_limits(asked.limits),
        is_private=asked.is_private,
    )
    if asked.HasField("deadline"):
        settings.deadline.seconds = asked.deadline.seconds
    return settings


def changed_settings(ladder: pb.Ladder, settings: pb.LadderSettings) -> list[str]:
    """The names of those that differ from the ladder's. Refuses one that cannot be changed."""
    names = settings.DESCRIPTOR.fields_by_name
    changed = [name for name in names if getattr(settings, name) != getattr(ladder.settings, name)]
    for name in changed:
        if name in _FIXED:
            raise Refused("INVALID_REQUEST", f"{name} cannot be changed, since the ratings rest on it: undo the change")
        if ladder.state != pb.LADDER_STATE_OPEN and name not in _CHANGEABLE_ONCE_CLOSED:
            raise Refused("WRONG_STATE", f"{name} cannot be changed, since the ladder has closed: undo the change")
    return changed


def check_deadline(settings: pb.LadderSettings, now_ms: int) -> None:
    """A mistyped year would otherwise close the ladder for good."""
    if settings.HasField("deadline") and settings.deadline.ToMilliseconds() <= now_ms:
        raise Refused("INVALID_REQUEST", "the deadline has passed: give a later one, or close the ladder")


def new_invite() -> str:
    return "-".join("".join(secrets.choice(_INVITE_CHARACTERS) for _ in range(4)) for _ in range(3))


def is_invite(typed: str, invite: str) -> bool:
    # A Chinese keyboard may type letters and digits in their full-width forms.
    typed = unicodedata.normalize("NFKC", typed[:_LONGEST_TYPED_INVITE])
    typed, invite = (re.sub(r"[\W_]", "", each.upper()) for each in (typed, invite))
    return bool(invite) and hmac.compare_digest(typed.encode(), invite.encode())


def _checked_limits(asked: pb.SandboxLimits) -> pb.SandboxLimits:
    limits = {name: value for name in _LIMIT_RANGES if (value := getattr(asked, name))}
    for name, value in limits.items():
        least, most = _LIMIT_RANGES[name]
        if not least <= value <= most:
            raise Refused("INVALID_REQUEST", f"limits.{name} must be from {least} to {most}, or 0 for the default")
    return pb.SandboxLimits(**limits)
