"""What happens in a match. Events hold results, so replaying them needs no rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Final, NamedTuple, SupportsIndex, TypeAlias

from guandan.engine.actions import Action
from guandan.engine.cards import Card, Rank, as_cards, as_int, as_ints, as_rank

__all__ = [
    "AntiTribute",
    "CardChosen",
    "CardsReturned",
    "DealEnded",
    "DealStarted",
    "Event",
    "MatchEnded",
    "PlayStarted",
    "Played",
    "Transfer",
    "TributeDue",
    "TributePaid",
    "TrickEnded",
    "WentOut",
    "seen_by",
]

Hands: TypeAlias = tuple[tuple[Card, ...], ...]


class Transfer(NamedTuple):
    giver: int
    receiver: int
    card: Card


def as_transfers(transfers: Iterable[Transfer]) -> tuple[Transfer, ...]:
    given = tuple(transfers)
    for giver, receiver, card in given:
        if not (type(giver) is type(receiver) is int and type(card) is Card):
            return tuple([Transfer(as_int(each[0]), as_int(each[1]), Card(as_int(each[2]))) for each in given])
    return given


# How to convert an event's field, keyed by the text of its annotation.
_CONVERTERS: Final[dict[str, Callable[[Any], object]]] = {
    "int": as_int,
    "int | None": as_int,
    "tuple[int, ...]": as_ints,
    "tuple[int, int]": as_ints,
    "Rank": as_rank,
    "tuple[Rank, Rank]": lambda levels: tuple(map(as_rank, levels)),
    "Hands": lambda hands: tuple(map(as_cards, hands)),
    "tuple[Transfer, ...]": as_transfers,
}


class _Event:
    def __post_init__(self) -> None:
        """Convert other integer types, such as numpy's, which the compiled engine and JSON would refuse."""
        fields = self.__dict__
        for name, annotation in type(self).__annotations__.items():
            if annotation in _CONVERTERS:
                fields[name] = _CONVERTERS[annotation](fields[name])


@dataclass(frozen=True)
class DealStarted(_Event):
    number: int
    """Counted from 1."""
    level: Rank
    level_team: int | None
    """The team whose level is being played. None until a team has gained a level."""
    team_levels: tuple[Rank, Rank]
    previous_order: tuple[int, ...]
    """The seats that went out in the deal before, first place first."""
    card_counts: tuple[int, ...]
    hands: Hands
    """By seat, before tribute. A hand that the viewer may not see is empty."""


@dataclass(frozen=True)
class TributeDue(_Event):
    payers: tuple[int, ...]


@dataclass(frozen=True)
class AntiTribute(_Event):
    """The payers hold the big jokers and are excused (抗贡)."""

    payers: tuple[int, ...]


@dataclass(frozen=True)
class CardChosen(_Event):
    """A seat chose its tribute or return. Only that seat sees the card until all have chosen."""

    seat: int
    action: Action | None


@dataclass(frozen=True)
class TributePaid(_Event):
    transfers: tuple[Transfer, ...]
    """The tribute that first place receives comes first."""


@dataclass(frozen=True)
class CardsReturned(_Event):
    transfers: tuple[Transfer, ...]


@dataclass(frozen=True)
class PlayStarted(_Event):
    leader: int


@dataclass(frozen=True, init=False)
class Played(_Event):
    """A play or a pass."""

    seat: int
    action: Action
    cards_left: int
    next_seat: int | None
    """None when this ended the trick or the deal."""
    announced: bool = False
    """The play left ten cards or fewer, and the count was announced (报牌)."""
    missed_report: bool = False
    """The report was missing or wrong, so the seat can only pass for the rest of the trick."""

    # The constructor that a frozen dataclass generates takes three times as long, and every play calls it.
    def __init__(
        self,
        seat: int,
        action: Action,
        cards_left: int,
        next_seat: int | None,
        announced: bool = False,
        missed_report: bool = False,
    ) -> None:
        fields = self.__dict__
        fields["seat"], fields["action"], fields["cards_left"] = seat, action, cards_left
        fields["next_seat"], fields["announced"], fields["missed_report"] = next_seat, announced, missed_report
        if not (type(seat) is type(cards_left) is int and (next_seat is None or type(next_seat) is int)):
            self.__post_init__()


@dataclass(frozen=True)
class WentOut(_Event):
    seat: int
    place: int
    """Counted from 1."""


@dataclass(frozen=True)
class TrickEnded(_Event):
    winner: int
    leader: int
    """The winner, or the seat that leads instead because the winner is out (接风)."""


@dataclass(frozen=True)
class DealEnded(_Event):
    order: tuple[int, ...]
    """The two or three seats that went out, first place first."""
    gain: int
    """The levels that first place's team earned, not capped at A. 0 is a draw."""
    team_levels: tuple[Rank, Rank]
    next_level: Rank
    next_level_team: int | None
    failures: tuple[int, int]
    """By team, how many deals at its own A did not win it the match, since it was last sent back to 2."""
    leftovers: Hands
    """By seat, the cards still held. All empty for a spectator."""


@dataclass(frozen=True)
class MatchEnded(_Event):
    winner: int | None
    """The team that won at its own A. None if the set number of deals was played first, or the match was stopped."""


Event: TypeAlias = (
    DealStarted
    | TributeDue
    | AntiTribute
    | CardChosen
    | TributePaid
    | CardsReturned
    | PlayStarted
    | Played
    | WentOut
    | TrickEnded
    | DealEnded
    | MatchEnded
)


def seen_by(event: Event, seat: SupportsIndex | None) -> Event:
    """What a seat, or a spectator if None, may know of an event.

    Events with hidden cards are rebuilt field by field, so a field added later stays hidden until named here.
    """
    if isinstance(event, DealStarted):
        return DealStarted(
            number=event.number,
            level=event.level,
            level_team=event.level_team,
            team_levels=event.team_levels,
            previous_order=event.previous_order,
            card_counts=event.card_counts,
            hands=tuple(hand if owner == as_int(seat) else () for owner, hand in enumerate(event.hands)),
        )
    if isinstance(event, CardChosen):
        return CardChosen(event.seat, event.action if event.seat == as_int(seat) else None)
    if isinstance(event, DealEnded):
        return DealEnded(
            order=event.order,
            gain=event.gain,
            team_levels=event.team_levels,
            next_level=event.next_level,
            next_level_team=event.next_level_team,
            failures=event.failures,
            leftovers=tuple(() if seat is None else hand for hand in event.leftovers),
        )
    return event
