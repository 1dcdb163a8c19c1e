"""Cards and actions as text. Output is `S3 HT SB`; input may use any common spelling."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Final, NamedTuple, TypeAlias

from guandan.engine.actions import Action, Kind
from guandan.engine.cards import LEVELS, Card, Rank, Suit, card_of
from guandan.engine.errors import Malformed

_SUIT_SPELLINGS: Final = {
    Suit.SPADES: ("S", "♠", "♤", "黑桃"),
    Suit.HEARTS: ("H", "♥", "♡", "红桃", "红心"),
    Suit.CLUBS: ("C", "♣", "♧", "梅花", "草花"),
    Suit.DIAMONDS: ("D", "♦", "♢", "方块", "方片"),
}
_RANKS: Final = {str(rank): rank for rank in Rank} | {"10": Rank.TEN}
_CARDS: Final = {
    spelling: card_of(suit, rank)
    for suit, suit_texts in _SUIT_SPELLINGS.items()
    for suit_text in suit_texts
    for rank_text, rank in _RANKS.items()
    if rank in LEVELS
    for spelling in (suit_text + rank_text, rank_text + suit_text)
} | {"SB": Card.SB, "小王": Card.SB, "HR": Card.HR, "大王": Card.HR}
_KINDS: Final = {str(kind).upper(): kind for kind in Kind}
_PASSES: Final = ("PASS", "P", "过", "不出", "不要")

_CARD: Final = re.compile("|".join(sorted(_CARDS, key=len, reverse=True)))
_SEPARATORS: Final = re.compile(r"[\s,;、]+")
# A byte-order mark, the variation selectors that follow a suit typed as an emoji, and a zero-width space.
_INVISIBLE: Final = re.compile("[\ufeff\ufe0e\ufe0f\u200b]")
_QUOTED_LENGTH: Final = 24


class Choice(NamedTuple):
    """Cards picked from a hand, with the kind and rank of the play if the player declared them."""

    cards: tuple[Card, ...]
    kind: Kind | None = None
    rank: Rank | None = None


Move: TypeAlias = Action | Choice | str | Iterable[Card]


def format_cards(cards: Iterable[Card]) -> str:
    return " ".join(map(str, cards))


def parse_cards(text: str) -> tuple[Card, ...]:
    """Read cards in either case, suit or rank first, with or without separators.

    >>> parse_cards("s10, ♠A 3h HR")
    (ST, SA, H3, HR)
    """
    cards: list[Card] = []
    for word in _SEPARATORS.split(_normalise(text)):
        spellings = _CARD.findall(word)
        if "".join(spellings) != word:
            raise Malformed(f"{quote(word)} is not a card: write a suit and a rank, such as S3, HT, SB or HR")
        cards.extend(_CARDS[spelling] for spelling in spellings)
    return tuple(cards)


def parse_card(text: str) -> Card:
    cards = parse_cards(text)
    if len(cards) != 1:
        raise Malformed(f"{quote(text)} is not one card")
    return cards[0]


def parse_rank(text: str) -> Rank:
    rank = _RANKS.get(_normalise(text))
    if rank is None:
        raise Malformed(f"{quote(text)} is not a rank: use 2 to 10, J, Q, K or A, or B and R for jokers")
    return rank


def parse_choice(text: str) -> Choice:
    """Read `pass`, bare cards, or cards after a declaration, as in `straight 8: S8 S9 ST SJ H2`."""
    text = _normalise(text)
    if text in _PASSES:
        return Choice((), Kind.PASS)
    declaration, _, cards = text.rpartition(":")
    words = re.findall(r"[^\s_-]+", declaration)
    rank = _RANKS[words.pop()] if words and words[-1] in _RANKS else None
    kind = _KINDS.get(" ".join(words))
    if words and kind is None:
        raise Malformed(f"{quote(declaration)} is not a declaration: write, for example, 'straight 8:'")
    return Choice(parse_cards(cards), kind, rank)


def as_choice(given: Move) -> Choice:
    """Any form of move as a `Choice`. Raises `Malformed` for a wrong type, but does not check the rules."""
    if isinstance(given, Action | Choice):
        choice = Choice(tuple(given.cards), given.kind, given.rank)
    elif isinstance(given, str):
        choice = parse_choice(given)
    elif isinstance(given, Iterable):
        choice = Choice(tuple(given))
    else:
        raise Malformed(f"{type(given).__name__} is not an action: give an Action, cards or text")
    if not all(isinstance(card, Card) for card in choice.cards):
        raise Malformed("the cards must be Card values: use parse_cards to read text")
    if not isinstance(choice.kind, Kind | None):
        raise Malformed("the kind must be a Kind value, or None to leave it undeclared")
    if not isinstance(choice.rank, Rank | None):
        raise Malformed("the rank must be a Rank value, or None to leave it undeclared")
    if (choice.kind is Kind.PASS) == bool(choice.cards):
        raise Malformed("a pass has no cards" if choice.cards else "no cards were given: choose some, or pass")
    return choice


def _normalise(text: str) -> str:
    return _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).strip().upper()


def quote(text: str) -> str:
    """A caller's text, made short and printable for a message."""
    return repr(text if len(text) <= _QUOTED_LENGTH else text[:_QUOTED_LENGTH] + "…")
