"""Reads a typed play: the engine's notation, and also bare ranks and a card report."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import Final, NamedTuple

from guandan.engine import Card, Choice, Malformed, NotHeld, Rank, format_cards, parse_choice, parse_rank, wild_card
from guandan.engine.cards import holds, without
from guandan.engine.notation import parse_cards

_REPORT: Final = re.compile(r"\s*[=报]\s*(\d{1,2})\s*$")
_BARE_RANK: Final = re.compile(r"10|[2-9TJQKABRW]")


class TypedPlay(NamedTuple):
    choice: Choice
    report: int | None


def read_play(line: str, hand: Sequence[Card], level: Rank, avoid: Collection[Card] = ()) -> TypedPlay:
    """For a rank with no suit, cards in `avoid` and then wilds are the last choices. Raises `IllegalAction`."""
    text, report = unicodedata.normalize("NFKC", line).upper(), None
    if reported := _REPORT.search(text):
        text, report = text[: reported.start()], int(reported[1])
    try:
        return TypedPlay(parse_choice(text), report)
    except Malformed:
        declaration, colon, rest = text.rpartition(":")

    cards: list[Card] = []
    bare_ranks: list[str] = []
    for word in re.split(r"[\s,;、]+", rest):
        if "".join(ranks := _BARE_RANK.findall(word)) == word:
            bare_ranks += ranks
        else:
            cards += parse_cards(word)
    wild = wild_card(level)
    cards += [wild] * bare_ranks.count("W")
    if not holds(tuple(hand), tuple(cards)):
        raise NotHeld(f"the hand lacks some of {format_cards(cards)}")
    for rank in (parse_rank(name) for name in bare_ranks if name != "W"):
        held = [card for card in without(tuple(hand), cards) if card.rank is rank]
        if not held:
            raise NotHeld(f"the hand has too few cards of rank {rank!s}")
        cards.append(min(held, key=lambda card: (card is wild, card in avoid and held.count(card) == 1)))
    return TypedPlay(parse_choice(declaration + colon + format_cards(cards)), report)
