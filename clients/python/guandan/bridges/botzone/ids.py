"""Botzone's card ids, 0 to 107. Unlike our cards, they tell the two copies of a face apart."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final

from guandan.engine import Card
from guandan.engine.seats import SEATS

_FACES: Final = (*(Card[suit + rank] for rank in "A23456789TJQK" for suit in "HDSC"), Card.SB, Card.HR)
ALL_IDS: Final = range(2 * len(_FACES))


def face_of(card_id: int) -> Card:
    return _FACES[card_id % len(_FACES)]


def faces_of(ids: Iterable[int]) -> tuple[Card, ...]:
    return tuple(map(face_of, ids))


class Ledger:
    """Where each id is, as one seat knows it. A card of another hand gets its id when it is first shown."""

    def __init__(self, seat: int, hand: Iterable[Card]) -> None:
        self._unseen = list(ALL_IDS)
        self.held: list[list[int]] = [[] for _ in SEATS]
        self.held[seat] = [self.take(seat, card) for card in hand]

    def take(self, seat: int, card: Card, preferred: Iterable[int] = ()) -> int:
        """Remove a card from a seat's hand, and give its id."""
        known = self.held[seat]
        candidates = (*(each for each in preferred if each in known), *known, *self._unseen)
        card_id = next(each for each in candidates if face_of(each) is card)
        (known if card_id in known else self._unseen).remove(card_id)
        return card_id
