"""Any type with `__index__` does what a plain int does. `make test-compiled` runs this against the compiled build."""

import dataclasses
import json

import numpy
import pytest

from guandan import engine
from guandan.bots import STRATEGIES, arrange, hints, sample_hands
from guandan.engine import Action, Card, Kind, Match, Position, Rank, View, events, parse_cards
from guandan.engine.logs import Unreadable, first_fault, load_match, match_log, moves_in
from tests.engine.tables import COMPETITION, HOUSE, played_out, table

HAND = parse_cards("S3 C4 D5 S6 H7 S9 C9 D9 H9 H2 HR")
LEVEL = Rank.NINE
NINES, TENS = (Action(Kind.PAIR, cards[0].rank, cards) for cards in map(parse_cards, ("S9 C9", "ST CT")))


class OnlyIndex:
    """The least that an integer type must have: it cannot be compared, added or printed as a number."""

    def __init__(self, value):
        self.value = value

    def __index__(self):
        return self.value


@pytest.fixture(params=[int, numpy.int64, numpy.uint8, OnlyIndex])
def convert(request):
    """Gives every integer in a value the type under test, cards and ranks included."""

    def convert(value):
        if isinstance(value, events.Transfer):
            return events.Transfer(*map(convert, value))
        if isinstance(value, list | tuple):
            return type(value)(map(convert, value))
        if isinstance(value, dict):
            return {key: convert(item) for key, item in value.items()}
        return request.param(int(value)) if type(value) in (int, Card, Rank) else value

    return convert


def fields_of(value):
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def view_in_play():
    match = Match(COMPETITION, seed=1, start=Position(previous_order=[1, 3], level_team=1))
    while len((view := match.view(match.seat_to_act)).history) < 5:
        match.apply(view.seat, view.legal_actions[0])
    return view


def imagined(n):
    hands = [parse_cards(hand) for hand in ("S4 H2", "S5", "S6", "S7")]
    return Match.imagine(table("S3 S4 | S5 | S6 | S7").view(0), n(hands)).view(0)


CALLS = {
    "seed and deals": lambda n: played_out(Match(seed=n(3), deals=n(1))),
    "view": lambda n: Match().view(n(1)),
    "report": lambda n: [table("S3 S4 | S5 | S6 | S7").apply(n(0), "S3", report=n(report)) for report in (1, 2)],
    "imagine": imagined,
    "Position": lambda n: vars(
        Position(**n({"level": 5, "team_levels": [2, 5], "level_team": 1, "leader": 2, "previous_order": [1, 3]}))
    ),
    "Action": lambda n: (Action(Kind.PAIR, LEVEL, NINES.cards, n(3)).report, NINES.with_report(n(4)).report),
    "seen_by": lambda n: [engine.seen_by(each, n(1)) for each in (Match().opening[0], events.CardChosen(1, NINES))],
    "power": lambda n: [engine.power(n(rank), n(LEVEL)) for rank in Rank],
    "wild_card": lambda n: engine.wild_card(n(LEVEL)),
    "sort_cards": lambda n: engine.sort_cards(n(HAND), n(LEVEL)),
    "readings": lambda n: engine.readings(n(parse_cards("S3 C4 D5 S6 H9")), n(LEVEL), COMPETITION),
    "beats": lambda n: engine.beats(NINES, TENS, n(LEVEL), HOUSE),
    "legal_plays": lambda n: engine.legal_plays(n(HAND), n(LEVEL), HOUSE),
    "suit_choices": lambda n: list(engine.suit_choices(NINES, n(HAND), n(LEVEL))),
    "arrange": lambda n: arrange(n(HAND), n(LEVEL), HOUSE),
    "strategies": lambda n: [strategy(view_in_play(), n(7)) for strategy in STRATEGIES.values()],
    "sample_hands": lambda n: sample_hands(view_in_play(), n(7)),
    "load_match": lambda n: load_match(match_log(HOUSE, played_out(Match(deals=1))), n(7)).view(0),
    "View": lambda n: (view := View(**n(fields_of(view_in_play()))), view.legal_actions, hints(view)),
    "moves_in": lambda n: list(moves_in({"level": n(9), "hand": "S3 H9", "beat": ["Single", n(4), ["D4"]]}, HOUSE)),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_gives_the_same_values_of_the_same_types(name, convert):
    assert repr(CALLS[name](convert)) == repr(CALLS[name](lambda value: value))


def test_events_are_recorded_logged_and_verified_alike(convert):
    start = Position(previous_order=[1, 3])
    happened = played_out(Match(COMPETITION, seed=1, deals=1, start=start))
    happened = [events.AntiTribute((0, 2)), *happened, events.MatchEnded(1)]
    assert {type(event) for event in happened} == set(events.Event.__args__)
    rebuilt = [type(event)(**convert(fields_of(event))) for event in happened]
    assert repr(rebuilt) == repr(happened)

    match = Match(COMPETITION)
    match.record(rebuilt[1:-1])
    log = json.loads(json.dumps(match_log(COMPETITION, rebuilt[1:-1])))
    assert (match.is_over, first_fault(convert(log))) == (True, None)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda n: Match().view(n(4)), engine.Malformed, "^4 is not a seat"),
        (lambda n: Match(deals=n(0)), engine.InvalidSetup, "not 0$"),
        (lambda n: Position(leader=n(4)), engine.InvalidSetup, "not 4$"),
        (lambda n: Position(level=n(15)), engine.InvalidSetup, "not 15$"),
        (lambda n: Match().apply(0, [n(5)]), engine.Malformed, "must be Card values"),
        (lambda n: moves_in({"level": n(11)}, HOUSE), Unreadable, "found 11$"),
    ],
)
def test_a_wrong_number_gets_the_same_refusal(call, error, message, convert):
    with pytest.raises(error, match=message):
        call(convert)
