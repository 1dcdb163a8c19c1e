"""Cards and moves as Botzone writes them.

A card is an id from 0 to 107, so the two copies of a card differ. A play is `[ids, claim]`, where the claim is the
same cards with each wild replaced by the card that it stands for.
"""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Final, NamedTuple

from guandan.bridges.bridging import quote_output, rank_groups
from guandan.client.seat_player import BotFault
from guandan.engine import Action, Card, Choice, Kind, Phase, Rank, Rules, View, readings, wild_card
from guandan.engine.cards import LEVELS, holds
from guandan.engine.seats import SEATS

_FACES: Final = (*(Card[suit + rank] for rank in "A23456789TJQK" for suit in "HDSC"), Card.SB, Card.HR)
ALL_IDS: Final = range(2 * len(_FACES))


def face_of(card_id: int) -> Card:
    return _FACES[card_id % len(_FACES)]


def faces_of(ids: Iterable[int]) -> tuple[Card, ...]:
    return tuple(map(face_of, ids))


class IdTracker:
    """Which ids each hand holds, as one seat knows it. A card of another hand gets its id when it is first shown."""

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


def write_claim(play: Action, ids: Sequence[int], level: Rank) -> list[int]:
    """The claim for a play. `ids` are those of `play.cards`, in the same order."""
    wild = wild_card(level)
    ranks = [rank for rank, group in rank_groups(play) for _ in group]
    if play.kind is Kind.FULL_HOUSE and ranks[0] is ranks[3]:
        # Two wilds beside three level cards would be read as a bomb.
        ranks[3:] = [next(rank for rank in LEVELS if rank is not level)] * 2
    suits = {card.suit for card in play.cards if card is not wild}

    def fits(card_id: int, rank: Rank) -> bool:
        card = face_of(card_id)
        if play.kind is Kind.STRAIGHT_FLUSH:
            return card.rank is rank and card.suit in suits
        # A plain straight must not be claimed in one suit, which Botzone would read as a straight flush.
        return card.rank is rank and not (play.kind is Kind.STRAIGHT and suits == {card.suit})

    claim = list(ids)
    for index, (card_id, rank) in enumerate(zip(ids, ranks, strict=True)):
        if face_of(card_id) is wild and not fits(card_id, rank):
            claim[index] = min((each for each in ALL_IDS if fits(each, rank)), key=claim.count)
    return claim


def is_honest(claim: Sequence[int], ids: Sequence[int], level: Rank) -> bool:
    """Whether only wilds were replaced, and none by a joker."""
    played, claimed = Counter(faces_of(ids)), Counter(faces_of(claim))
    return (
        len(claim) == len(ids)
        and set(played - claimed) <= {wild_card(level)}
        and all(card.suit is not None for card in claimed - played)
    )


def read_claim(claim: Sequence[int]) -> Action | None:
    """The combination that the claimed cards form, with none of them wild."""
    cards = faces_of(claim)
    level = next((level for level in LEVELS if wild_card(level) not in cards), None)
    return None if level is None else next(iter(readings(cards, level, Rules.competition())), None)


class Response(NamedTuple):
    """A bot's answer: the JSON value, the ids and the claim in it, and the move that they mean."""

    value: Any
    ids: list[int]
    claim: list[int]
    choice: Choice

    def means(self, action: Action) -> bool:
        cards, kind, rank = self.choice
        return sorted(cards) == sorted(action.cards) and kind in (None, action.kind) and rank in (None, action.rank)


def read_response(value: Any, view: View, held: list[int]) -> Response:
    """Raises `BotFault` for a wrong id or claim, which the server cannot see. It judges the move itself."""
    if view.phase is not Phase.PLAY:
        if not _is_ids(value):
            raise bad_response(value, "which is not [id]")
        response = Response(value, value, value, Choice(faces_of(value)))
    elif value in ([], [[], []]):
        response = Response(value, [], [], Choice((), Kind.PASS))
    elif isinstance(value, list) and len(value) == 2 and all(map(_is_ids, value)):
        response = Response(value, value[0], value[1], _read_play(value, view.level))
    else:
        raise bad_response(value, "which is not [action, claim] with ids from 0 to 107")
    if holds(view.hand, response.choice.cards) and len(set(response.ids) & set(held)) < len(response.ids):
        raise bad_response(value, "which names the wrong copy of a card")
    return response


def bad_response(value: Any, problem: str) -> BotFault:
    return BotFault(f"the bot answered {quote_output(json.dumps(value).encode())}, {problem}")


def _is_ids(value: Any) -> bool:
    return (
        isinstance(value, list)
        and len(value) <= len(ALL_IDS)
        and all(type(each) is int and each in ALL_IDS for each in value)
    )


def _read_play(value: list[list[int]], level: Rank) -> Choice:
    ids, claim = value
    cards, wild = faces_of(ids), wild_card(level)
    if not is_honest(claim, ids, level):
        raise bad_response(value, "whose claim does not match its cards")
    if wild not in cards:
        return Choice(cards)
    claimed = read_claim(claim)
    if claimed is None:
        raise bad_response(value, "whose claim is no combination")
    # Wilds on their own are level cards, whatever they claim.
    return Choice(cards, claimed.kind, None if set(cards) == {wild} else claimed.rank)
