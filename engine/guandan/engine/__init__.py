"""The rules of Guandan, as a library with no I/O, clock or randomness of its own."""

from guandan.engine import events
from guandan.engine.actions import PASS, Action, Kind
from guandan.engine.cards import Card, Rank, Suit, power, sort_cards, wild_card
from guandan.engine.combinations import beats, readings
from guandan.engine.deal import Phase
from guandan.engine.errors import (
    Ambiguous,
    Barred,
    IllegalAction,
    InvalidSetup,
    Malformed,
    MustLead,
    NotACombination,
    NotHeld,
    OutOfTurn,
    TooLow,
    WrongCard,
    WrongPhase,
)
from guandan.engine.events import Event, seen_by
from guandan.engine.listing import legal_plays, suit_choices
from guandan.engine.match import Match
from guandan.engine.notation import Choice, format_cards, parse_card, parse_cards, parse_choice, parse_rank
from guandan.engine.position import Position
from guandan.engine.rules import Rules
from guandan.engine.view import View

__all__ = [
    "PASS",
    "Action",
    "Ambiguous",
    "Barred",
    "Card",
    "Choice",
    "Event",
    "IllegalAction",
    "InvalidSetup",
    "Kind",
    "Malformed",
    "Match",
    "MustLead",
    "NotACombination",
    "NotHeld",
    "OutOfTurn",
    "Phase",
    "Position",
    "Rank",
    "Rules",
    "Suit",
    "TooLow",
    "View",
    "WrongCard",
    "WrongPhase",
    "beats",
    "events",
    "format_cards",
    "legal_plays",
    "parse_card",
    "parse_cards",
    "parse_choice",
    "parse_rank",
    "power",
    "readings",
    "seen_by",
    "sort_cards",
    "suit_choices",
    "wild_card",
]
