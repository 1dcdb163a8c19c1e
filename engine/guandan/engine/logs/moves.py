"""Reads and writes a move as JSON, `[type, rank, cards]`, and lists the moves of a JSON position."""

from collections.abc import Iterator
from typing import Any, Final

from guandan.engine.actions import Action, Kind
from guandan.engine.cards import HAND_SIZE, Card, Rank
from guandan.engine.combinations import readings
from guandan.engine.listing import legal_plays, suit_choices
from guandan.engine.logs.fields import Field
from guandan.engine.notation import Choice, format_cards
from guandan.engine.rules import Rules

PASS_NAME: Final = "PASS"
TYPE_NAMES: Final = {
    Kind.SINGLE: "Single",
    Kind.PAIR: "Pair",
    Kind.TRIPLE: "Trips",
    Kind.FULL_HOUSE: "ThreeWithTwo",
    Kind.STRAIGHT: "Straight",
    Kind.CONSECUTIVE_PAIRS: "ThreePair",
    Kind.CONSECUTIVE_TRIPLES: "TwoTrips",
    Kind.STRAIGHT_FLUSH: "StraightFlush",
    Kind.BOMB: "Bomb",
    Kind.FOUR_JOKERS: "FourKings",
}
_KINDS: Final = {name: kind for kind, name in TYPE_NAMES.items()}
# An enum's name is slow to fetch, and the moves of one position can hold twelve million cards.
_CARD_NAMES: Final = {card: card.name for card in Card}
_RANK_NAMES: Final = {rank: str(rank) for rank in Rank}


def write_move(action: Action) -> list[Any]:
    if action.rank is None:
        return [PASS_NAME] * 3
    return [TYPE_NAMES[action.kind], _RANK_NAMES[action.rank], [_CARD_NAMES[card] for card in action.cards]]


def read_play(name: Field, rank: Field, cards: Field) -> Choice:
    """The declared type, rank and cards. It does not check that the cards make such a play."""
    if name.text() not in _KINDS:
        name.expected(f"one of {', '.join(_KINDS)}")
    return Choice(cards.cards(), _KINDS[name.text()], rank.rank())


def moves_in(position: object, rules: Rules, *, all_suits: bool = False) -> Iterator[list[Any]]:
    """One move of each class, or every choice of suits. Raises `Unreadable` at once, not while iterating.

    >>> list(moves_in({"level": "2", "hand": ["S3", "SK"], "beat": ["Single", "9", ["D9"]]}, Rules.house()))
    [['Single', 'K', ['SK']], ['PASS', 'PASS', 'PASS']]
    """
    root = Field(position)
    level = root.key("level").level()
    hand = _read_hand(root.key("hand"))
    to_beat = root.key("beat").optional(lambda beat: _read_play_to_beat(beat, level, rules))
    plays = legal_plays(hand, level, rules, to_beat)
    if all_suits:
        return (write_move(choice) for play in plays for choice in suit_choices(play, hand, level))
    return map(write_move, plays)


def _read_hand(field: Field) -> tuple[Card, ...]:
    cards = field.cards()
    if not 1 <= len(cards) <= HAND_SIZE:
        field.refuse(f"expected 1 to {HAND_SIZE} cards, found {len(cards)}")
    for card in cards:
        if cards.count(card) > 2:
            field.refuse(f"two decks hold two of {card!s}, not {cards.count(card)}")
    return cards


def _read_play_to_beat(field: Field, level: Rank, rules: Rules) -> Action:
    name, rank, cards = field.items(3)
    declared = read_play(name, rank, cards)
    plays = readings(_read_hand(cards), level, rules)
    matching = [play for play in plays if play.kind is declared.kind and play.rank is declared.rank]
    if not matching:
        made = " or ".join(f"{TYPE_NAMES[play.kind]} {play.rank!s}" for play in plays) or "nothing"
        field.refuse(
            f"{format_cards(declared.cards)} is no {name.text()} {declared.rank!s}: "
            f"at level {level!s} under the {rules.preset} rules it makes {made}"
        )
    return matching[0]
