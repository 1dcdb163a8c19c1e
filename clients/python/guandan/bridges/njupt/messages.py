"""One deal's events and turns as the messages that an NJUPT server sends to a seat."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Final, TypeAlias

from guandan.bridges.njupt.actions import spell
from guandan.engine import Action, Card, Event, Phase, View, sort_cards
from guandan.engine.events import AntiTribute, CardsReturned, DealEnded, DealStarted, Played, TributePaid, TrickEnded
from guandan.engine.seats import SEATS, team_of

Message: TypeAlias = dict[str, Any]

_NO_ACTION: Final = (None, None, None)
_NO_MOVE: Final = (-1, _NO_ACTION)
_STAGES: Final = {Phase.TRIBUTE: "tribute", Phase.RETURN: "back", Phase.PLAY: "play"}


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
        # Of two losers that did not play on, the seat after first place counts as last, as it does for tribute.
        unfinished = [seat for step in (3, 2, 1) if (seat := (ended.order[0] + step) % 4) not in ended.order]
        rest = [[seat, self._names(hand)] for seat, hand in enumerate(ended.leftovers) if hand]
        return notify("episodeOver", order=[*ended.order, *unfinished], curRank=str(self._level), restCards=rest)

    def _names(self, cards: Iterable[Card]) -> list[str]:
        return [card.name for card in sort_cards(cards, self._level)]
