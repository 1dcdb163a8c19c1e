"""Converts rules and starting positions."""

from guandan.engine import Position, Rules
from guandan.engine.rules import SWITCHES
from guandan.v1 import cards_pb2, rules_pb2
from guandan.wire.actions import cards_from_wire, cards_to_wire, rank_from_wire, rank_to_wire, ranks_to_wire


def rules_to_wire(rules: Rules) -> rules_pb2.Rules:
    return rules_pb2.Rules(preset=rules.preset, **{name: getattr(rules, name) for name in SWITCHES})


def rules_from_wire(rules: rules_pb2.Rules) -> Rules:
    """Raises `InvalidSetup` for an unknown preset."""
    switches = {field.name: value for field, value in rules.ListFields() if field.name != "preset"}
    return Rules.named(rules.preset or "house", **switches)


def position_to_wire(position: Position) -> rules_pb2.Position:
    return rules_pb2.Position(
        hands=[cards_pb2.Cards(cards=cards_to_wire(hand)) for hand in position.hands or ()],
        level=rank_to_wire(position.level),
        team_levels=ranks_to_wire(position.team_levels),
        level_team=position.level_team,
        leader=position.leader,
        previous_order=position.previous_order,
    )


def position_from_wire(position: rules_pb2.Position) -> Position:
    """Raises `InvalidSetup` or `Malformed` for a position that cannot be played."""
    return Position(
        hands=[cards_from_wire(hand.cards) for hand in position.hands] or None,
        level=rank_from_wire(position.level) if position.level else None,
        team_levels=[rank_from_wire(level) for level in position.team_levels] or None,
        level_team=position.level_team if position.HasField("level_team") else None,
        leader=position.leader if position.HasField("leader") else None,
        previous_order=position.previous_order,
    )
