"""Claims: the cards of a play, with each wild replaced by the card that it stands for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from guandan.bridges.botzone.ids import ALL_IDS, face_of, faces_of
from guandan.bridges.layout import rank_groups
from guandan.engine import Action, Kind, Rank, Rules, readings, wild_card
from guandan.engine.cards import LEVELS


def write_claim(play: Action, ids: Sequence[int], level: Rank) -> list[int]:
    """`ids` are those of `play.cards`, in the same order."""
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
        # Five of one suit always count as a flush.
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
