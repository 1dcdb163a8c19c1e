"""The matches that a bot is put through. It has seat 0, and a full hand since many bots assume one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from random import Random
from typing import Final

from guandan.engine import Phase, Position, Rules, View, parse_cards, wild_card
from guandan.engine.actions import REPORT_LIMIT
from guandan.engine.cards import DECK, HAND_SIZE, without

BOT_SEAT: Final = 0
CUT_AFTER_MOVES: Final = 8


class Others(Enum):
    """How the other three seats play."""

    GREEDILY = auto()
    PASS_UNTIL_THE_BOT_IS_OUT = auto()
    """So that the bot has to lead every card that it holds."""
    CUT_THE_CONNECTION = auto()


@dataclass(frozen=True)
class Scenario:
    name: str
    start: Position
    tests_turn: Callable[[View], bool]
    """Whether a turn of the bot's is of the kind that this scenario tests."""
    others: Others = Others.GREEDILY
    deals: int = 1
    applies: bool = True
    """False if the situation cannot arise under the rules."""


def scenarios(rules: Rules) -> list[Scenario]:
    def after_first_and_second(first: int) -> tuple[int, ...]:
        return (first, first ^ 2, first + 1) if rules.play_for_third else (first, first ^ 2)

    def pays(view: View) -> bool:
        return view.phase is Phase.TRIBUTE

    leads_all = Others.PASS_UNTIL_THE_BOT_IS_OUT
    return [
        Scenario("leads", _deal(1, "2", ["", "", "H2 H2"], leader=0), lambda view: view.to_beat is None),
        Scenario("follows", _deal(2, "5", ["", "", "", "H5 H5"], leader=3), lambda view: view.to_beat is not None),
        Scenario(
            "wild-cards",
            _deal(3, "7", ["H7 H7 S8 S9 ST SJ C3 D3 S3"], leader=0),
            lambda view: wild_card(view.level) in view.hand,
            leads_all,
        ),
        Scenario(
            "single-tribute",
            _deal(4, "9", ["SA CA", "HR HR SB SB", "H9 H9 S9 S9", "C9 C9 D9 D9"], previous_order=(1, 2, 3)),
            pays,
            applies=rules.single_tribute,
        ),
        Scenario(
            "double-tribute",
            _deal(5, "Q", ["HQ SQ", "HR HR SB SB"], previous_order=after_first_and_second(1)),
            pays,
        ),
        Scenario(
            "returns",
            _deal(6, "3", ["HR S3 C3", "HR", "H3 H3"], previous_order=after_first_and_second(0), level_team=0),
            lambda view: view.phase is Phase.RETURN,
        ),
        Scenario(
            "anti-tribute",
            _deal(7, "K", ["HR", "", "HR HK HK"], previous_order=after_first_and_second(1)),
            lambda view: all(played.seat != BOT_SEAT for played in view.history),
        ),
        Scenario(
            "card-reports",
            _deal(8, "4", ["", "", "H4 H4"], leader=0),
            lambda view: len(view.hand) <= REPORT_LIMIT,
            leads_all,
        ),
        Scenario(
            "dropped-connection",
            _deal(9, "6", ["", "", "H6 H6"], leader=0),
            lambda view: len(view.history) >= CUT_AFTER_MOVES,
            Others.CUT_THE_CONNECTION,
        ),
        Scenario("later-deals", _deal(10, "2", [], leader=1), lambda view: view.deal_number > 1, deals=3),
    ]


def _deal(
    seed: int,
    level: str,
    fixed_cards: Sequence[str],
    *,
    leader: int | None = None,
    previous_order: tuple[int, ...] = (),
    level_team: int = 1,
) -> Position:
    """Each seat gets the cards listed for it, and the rest by a fixed shuffle."""
    hands = [list(parse_cards(cards)) for cards in [*fixed_cards, "", "", "", ""][:4]]
    rest = list(without(DECK, tuple(card for hand in hands for card in hand)))
    Random(seed).shuffle(rest)
    for hand in hands:
        hand += [rest.pop() for _ in range(HAND_SIZE - len(hand))]
    owner = level_team if previous_order else None
    return Position(hands=hands, level=level, level_team=owner, leader=leader, previous_order=previous_order)


CHECKS: Final = ("connects", *(scenario.name for scenario in scenarios(Rules.house())))
