"""Translates one deal's events and turns into the messages that an NJUPT server sends to a seat.

Bots rely on the order of an action list, and on the order of the cards in each action.
"""

from collections.abc import Iterable
from typing import Any, Final, TypeAlias

from guandan.bridges.bridging import rank_groups
from guandan.engine import Action, Card, Event, Kind, Phase, Rank, View, power, sort_cards, suit_choices, wild_card
from guandan.engine.combinations import strength
from guandan.engine.events import AntiTribute, CardsReturned, DealEnded, DealStarted, Played, TributePaid, TrickEnded
from guandan.engine.seats import SEATS, team_of

Message: TypeAlias = dict[str, Any]

_NO_ACTION: Final = (None, None, None)
_NO_MOVE: Final = (-1, _NO_ACTION)
_STAGES: Final = {Phase.TRIBUTE: "tribute", Phase.RETURN: "back", Phase.PLAY: "play"}
# NJUPT's name for each kind, in the order in which an action list has them.
_TYPES: Final = {
    Kind.PASS: "PASS",
    Kind.SINGLE: "Single",
    Kind.PAIR: "Pair",
    Kind.TRIPLE: "Trips",
    Kind.CONSECUTIVE_PAIRS: "ThreePair",
    Kind.FULL_HOUSE: "ThreeWithTwo",
    Kind.CONSECUTIVE_TRIPLES: "TwoTrips",
    Kind.STRAIGHT: "Straight",
    Kind.BOMB: "Bomb",
    Kind.STRAIGHT_FLUSH: "StraightFlush",
    Kind.FOUR_JOKERS: "Bomb",
    Kind.TRIBUTE: "tribute",
    Kind.RETURN: "back",
}
_LIST_ORDER: Final = {kind: index for index, kind in enumerate(_TYPES)}
_RANK_NAMES: Final = {Kind.FOUR_JOKERS: "JOKER", Kind.TRIBUTE: "tribute", Kind.RETURN: "back"}


def action_list(view: View) -> list[Action]:
    """Every legal action with every choice of suits. Among equals, natural cards come before a wild."""
    level, wild = view.level, wild_card(view.level)
    weights = {card: (card is wild, power(card.rank, level), card) for card in view.hand}

    def place(action: Action) -> tuple[object, ...]:
        cards = [weights[card] for card in action.cards]
        return _LIST_ORDER[action.kind], len(cards), strength(action, level), cards

    if view.phase is not Phase.PLAY:
        return sorted(view.legal_actions, key=place)
    return sorted((each for play in view.legal_actions for each in suit_choices(play, view.hand, level)), key=place)


def spell(action: Action, level: Rank) -> list[Any]:
    """`[type, rank, cards]`, for an action that the engine has laid out."""
    if action.is_pass:
        return ["PASS", "PASS", "PASS"]
    rank = _RANK_NAMES.get(action.kind) or str(action.rank)
    return [_TYPES[action.kind], rank, [card.name for card in _in_order(action, level)]]


def _in_order(action: Action, level: Rank) -> list[Card]:
    """Each rank's cards by suit and then its wilds, except that among level cards a wild is just a heart."""
    wild, cards = wild_card(level), []
    for rank, group in rank_groups(action):
        cards += sorted(group) if rank is level else sorted(group, key=lambda card: (card is wild, card))
    return cards


def notify(stage: str, **fields: object) -> Message:
    return {"type": "notify", "stage": stage, **fields}


class DealMessages:
    def __init__(self, start: DealStarted, seat: int) -> None:
        self._level = start.level
        self._levels = {
            "selfRank": str(start.team_levels[team_of(seat)]),
            "oppoRank": str(start.team_levels[1 - team_of(seat)]),
            "curRank": str(start.level),
        }
        self._play_areas: list[object] = [None for _ in SEATS]
        self._latest: tuple[int, object] = _NO_MOVE
        self._greatest: tuple[int, object] = _NO_MOVE
        self.notices = [notify("beginning", handCards=self._names(start.hands[seat]), myPos=seat, **self._levels)]
        """Every `notify` so far, which is all that a client needs to catch up."""
        self.is_over = False

    def record(self, event: Event) -> None:
        match event:
            case AntiTribute(payers):
                count = len(payers)
                self.notices.append(notify("anti-tribute", antiNum=count, antiNums=count, antiPos=sorted(payers)))
            case TributePaid(transfers) | CardsReturned(transfers):
                result = [[giver, receiver, card.name] for giver, receiver, card in transfers]
                self.notices.append(notify("tribute" if isinstance(event, TributePaid) else "back", result=result))
            case Played(seat, action):
                self._play_areas[seat] = spelled = spell(action, self._level)
                self._latest = (seat, spelled)
                if not action.is_pass:
                    self._greatest = self._latest
                self.notices.append(notify("play", **self._trick()))
            case TrickEnded(winner):
                # The other seats keep their stale entries, as on the original server.
                self._play_areas[winner] = self._play_areas[self._latest[0]] = _NO_ACTION
                self._latest = self._greatest = _NO_MOVE
            case DealEnded():
                self.is_over = True
                self.notices.append(self._ending(event))

    def request(self, view: View, actions: list[Action]) -> Message:
        seats = zip(view.card_counts, self._play_areas, strict=True)
        return {
            "type": "act",
            "stage": _STAGES[view.phase],
            "handCards": self._names(view.hand),
            "publicInfo": [{"rest": count, "playArea": area} for count, area in seats],
            **self._levels,
            **self._trick(),
            "actionList": [spell(action, self._level) for action in actions],
            "indexRange": len(actions) - 1,
        }

    def _trick(self) -> Message:
        keys = ("curPos", "curAction", "greaterPos", "greaterAction")
        return dict(zip(keys, (*self._latest, *self._greatest), strict=True))

    def _ending(self, ended: DealEnded) -> Message:
        # When two partners go out first, the seat after first place counts as last, as it does for tribute.
        unfinished = [seat for step in (3, 2, 1) if (seat := (ended.order[0] + step) % 4) not in ended.order]
        rest = [[seat, self._names(hand)] for seat, hand in enumerate(ended.leftovers) if hand]
        return notify("episodeOver", order=[*ended.order, *unfinished], curRank=str(self._level), restCards=rest)

    def _names(self, cards: Iterable[Card]) -> list[str]:
        return [card.name for card in sort_cards(cards, self._level)]
