"""Converts cards and actions. The engine's enums and those in cards.proto have the same numbers."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TypeVar, cast

from guandan.engine import Action, Card, Choice, Kind, Malformed, Rank
from guandan.v1 import cards_pb2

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


def _look_up(members: dict[int, _Enum], number: int, noun: str) -> _Enum:
    try:
        return members[number]
    except KeyError:
        raise _unknown_number(number, noun) from None


def _unknown_number(number: int, noun: str) -> Malformed:
    return Malformed(f"{number} is not a {noun}: use a value from cards.proto")
