"""Converts engine values to and from protobuf messages."""

from guandan.wire.actions import (
    action_from_wire,
    action_to_wire,
    cards_from_wire,
    cards_to_wire,
    choice_from_wire,
    choice_to_wire,
    rank_from_wire,
    rank_to_wire,
)
from guandan.wire.events import event_from_wire, event_to_wire
from guandan.wire.rules import position_from_wire, position_to_wire, rules_from_wire, rules_to_wire
from guandan.wire.views import public_view_to_wire, view_from_wire, view_to_wire

__all__ = [
    "action_from_wire",
    "action_to_wire",
    "cards_from_wire",
    "cards_to_wire",
    "choice_from_wire",
    "choice_to_wire",
    "event_from_wire",
    "event_to_wire",
    "position_from_wire",
    "position_to_wire",
    "public_view_to_wire",
    "rank_from_wire",
    "rank_to_wire",
    "rules_from_wire",
    "rules_to_wire",
    "view_from_wire",
    "view_to_wire",
]
