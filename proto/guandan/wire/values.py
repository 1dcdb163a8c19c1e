"""Converts cards, actions, rules, positions and views. The engine's enums have the same numbers as the contract's."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TypeVar, cast

from guandan.engine import Action, Card, Choice, Kind, Malformed, Phase, Position, Rank, Rules, View
from guandan.engine.deal import Deal
from guandan.engine.rules import SWITCHES
from guandan.v1 import cards_pb2, rules_pb2, view_pb2

_Enum = TypeVar("_Enum", Card, Rank, Kind)

_CARDS = {card.value: card for card in Card}
_RANKS = {rank.value: rank for rank in Rank}
_KINDS = {kind.value: kind for kind in Kind}


def cards_to_wire(cards: Iterable[Card]) -> Iterable[cards_pb2.Card.ValueType]:
    return cast("Iterable[cards_pb2.Card.ValueType]", cards)


def rank_to_wire(rank: Rank | None) -> cards_pb2.Rank.ValueType:
    return cast("cards_pb2.Rank.ValueType", rank or 0)


def ranks_to_wire(ranks: Iterable[Rank]) -> Iterable[cards_pb2.Rank.ValueType]:
    return cast("Iterable[cards_pb2.Rank.ValueType]", ranks)


def action_to_wire(action: Action) -> cards_pb2.Action:
    """The result is cached, so do not change it. Passing it to another message's constructor copies it."""
    return _action_to_wire(action.kind, action.rank, action.cards, action.report)


def choice_to_wire(choice: Choice, report: int = 0) -> cards_pb2.Action:
    return _action_to_wire.__wrapped__(choice.kind, choice.rank, choice.cards, report)


@lru_cache(maxsize=8192)
def _action_to_wire(kind: Kind | None, rank: Rank | None, cards: tuple[Card, ...], report: int) -> cards_pb2.Action:
    wire_kind = cast("cards_pb2.ActionKind.ValueType", kind or 0)
    return cards_pb2.Action(kind=wire_kind, rank=rank_to_wire(rank), cards=cards_to_wire(cards), report=report)


def cards_from_wire(cards: Iterable[int]) -> tuple[Card, ...]:
    try:
        return tuple(map(_CARDS.__getitem__, cards))
    except KeyError as error:
        raise _unknown_number(error.args[0], "card") from None


def rank_from_wire(rank: int) -> Rank:
    return _look_up(_RANKS, rank, "rank")


def levels_from_wire(levels: Iterable[int]) -> tuple[Rank, Rank]:
    first, second = map(rank_from_wire, levels)
    return first, second


def choice_from_wire(action: cards_pb2.Action) -> Choice:
    """A player's move, not yet checked. Raises `Malformed` for an unknown card, kind or rank."""
    return Choice(
        cards_from_wire(action.cards),
        _look_up(_KINDS, action.kind, "kind of action") if action.kind else None,
        rank_from_wire(action.rank) if action.rank else None,
    )


def action_from_wire(action: cards_pb2.Action) -> Action:
    """An action that the server has already checked, so its kind is set."""
    kind = _look_up(_KINDS, action.kind, "kind of action")
    return Action(kind, _RANKS.get(action.rank), cards_from_wire(action.cards), action.report)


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


def public_view_to_wire(view: View) -> view_pb2.View:
    """The part of any seat's view that a spectator may see too."""
    return view_pb2.View(
        deal_number=view.deal_number,
        level=rank_to_wire(view.level),
        level_team=view.level_team,
        team_levels=ranks_to_wire(view.team_levels),
        phase=cast("view_pb2.Phase.ValueType", view.phase),
        seats_to_act=view.seats_to_act,
        card_counts=view.card_counts,
        to_beat=None if view.to_beat is None else action_to_wire(view.to_beat),
        winning_seat=view.winning_seat,
        barred=view.barred,
        order=view.order,
        failures=view.failures,
    )


def view_to_wire(view: View) -> view_pb2.View:
    """It leaves out the rules and the deal's history, which a client already has."""
    message = public_view_to_wire(view)
    message.seat = view.seat
    message.hand.extend(cards_to_wire(view.hand))
    return message


def view_from_wire(view: view_pb2.View, rules: Rules, deal: Deal | None) -> View:
    """A seat's view. `deal` has recorded the events that the seat has seen, and supplies history and tribute."""
    if deal is None:
        raise ValueError("a view came before the start of its deal")
    return View(
        rules=rules,
        seat=view.seat,
        hand=cards_from_wire(view.hand),
        deal_number=view.deal_number,
        level=rank_from_wire(view.level),
        level_team=view.level_team if view.HasField("level_team") else None,
        team_levels=levels_from_wire(view.team_levels),
        previous_order=deal.start.previous_order,
        phase=Phase(view.phase),
        seats_to_act=tuple(view.seats_to_act),
        card_counts=tuple(view.card_counts),
        to_beat=action_from_wire(view.to_beat) if view.HasField("to_beat") else None,
        winning_seat=view.winning_seat if view.HasField("winning_seat") else None,
        barred=tuple(view.barred),
        order=tuple(view.order),
        tributes=deal.tributes,
        returns=deal.returns,
        history=deal.history,
        failures=(view.failures[0], view.failures[1]) if view.failures else (0, 0),
        anti_tribute=deal.anti_tribute,
    )


def _look_up(members: dict[int, _Enum], number: int, noun: str) -> _Enum:
    try:
        return members[number]
    except KeyError:
        raise _unknown_number(number, noun) from None


def _unknown_number(number: int, noun: str) -> Malformed:
    return Malformed(f"{number} is not a {noun}: use a value from cards.proto")
