"""Converts engine values to and from protobuf messages."""

from guandan.wire.events import event_from_wire as event_from_wire
from guandan.wire.events import event_to_wire as event_to_wire
from guandan.wire.values import action_from_wire as action_from_wire
from guandan.wire.values import action_to_wire as action_to_wire
from guandan.wire.values import cards_from_wire as cards_from_wire
from guandan.wire.values import choice_from_wire as choice_from_wire
from guandan.wire.values import choice_to_wire as choice_to_wire
from guandan.wire.values import position_from_wire as position_from_wire
from guandan.wire.values import position_to_wire as position_to_wire
from guandan.wire.values import public_view_to_wire as public_view_to_wire
from guandan.wire.values import rules_from_wire as rules_from_wire
from guandan.wire.values import rules_to_wire as rules_to_wire
from guandan.wire.values import view_from_wire as view_from_wire
from guandan.wire.values import view_to_wire as view_to_wire
