"""Translates one deal's events into the requests and responses that Botzone's judge would exchange with a seat."""

from typing import Any, Final

from guandan.bridges.botzone.cards import IdTracker, Response, write_claim
from guandan.engine import Action, Event, Kind, Phase, Rank, events, wild_card
from guandan.engine.seats import partner_of

_STAGES: Final = {Phase.TRIBUTE: "tribute", Phase.RETURN: "return", Phase.PLAY: "play"}
_HISTORY: Final = 4
_NO_CARD: Final = -1
_NO_SEAT: Final = -1


class Game:
    """One seat's Botzone game. It is built from events, so it also holds moves that the server made for the bot."""

    def __init__(self, start: events.DealStarted, seat: int) -> None:
        self.requests: list[dict[str, Any]] = []
        self.responses: list[Any] = []
        self.requests_without_turn = 0
        """How many of the first requests are answered with `[]`: the deal, and tribute or return when excused."""
        self.offered: Response | None = None
        """The bot's latest answer. If the server accepts the move, this says which copy of each card was played."""
        self._start = start
        self._seat = seat
        self._ids = IdTracker(seat, start.hands[seat])
        self._setup: dict[str, Any] = {}
        self._resist = False
        self._given: dict[Phase, dict[str, int]] = {Phase.TRIBUTE: {}, Phase.RETURN: {}}
        self._own_gift = _NO_CARD
        self._moves: list[dict[str, Any]] = []
        self._done: list[int] = []
        self._pass_on = _NO_SEAT

    @property
    def held(self) -> list[int]:
        return self._ids.held[self._seat]

    def request(self, phase: Phase) -> dict[str, Any]:
        given = {f"{_STAGES[stage]}_cards": dict(cards) for stage, cards in self._given.items()}
        request: dict[str, Any] = {"stage": _STAGES[phase], "global": {**self._setup, **given, "resist": self._resist}}
        if phase is Phase.PLAY:
            unused: list[Any] = [{} if self._setup["tribute"] else []] * _HISTORY
            history = (unused + self._moves)[-_HISTORY:]
            request |= {"history": history, "done": [*self._done], "pass_on": self._pass_on}
        return request

    def record(self, event: Event) -> None:
        match event:
            case events.TributeDue(payers):
                self._deal(payers)
            case events.AntiTribute(payers):
                self._deal(payers)
                self._anti_tribute(payers)
            case events.PlayStarted() if not self.requests:
                self._deal(())
            case events.CardChosen(seat, action) if seat == self._seat and action is not None:
                self._choose(action)
            case events.TributePaid(transfers):
                self._hand_over(transfers, Phase.TRIBUTE)
            case events.CardsReturned(transfers):
                self._hand_over(transfers, Phase.RETURN)
            case events.Played(seat, action):
                self._play(seat, action)
            case events.WentOut(seat):
                self._done.append(seat)
                self._pass_on = seat
            case events.TrickEnded():
                self._pass_on = _NO_SEAT

    def _deal(self, payers: tuple[int, ...]) -> None:
        level = self._start.level
        self._setup = {
            "level": "0" if level is Rank.TEN else str(level),
            "tribute": len(payers),
            "first": self._start.previous_order[0] if payers else None,
            "last": payers[0] if payers else None,
        }
        self._add_without_turn({"stage": "deal", "deliver": [*self.held], "your_id": self._seat, "global": self._setup})

    def _anti_tribute(self, payers: tuple[int, ...]) -> None:
        """Botzone still asks every seat that would have given a card."""
        self._resist, first = True, self._setup["first"]
        for phase, seats in ((Phase.TRIBUTE, payers), (Phase.RETURN, (first, partner_of(first))[: len(payers)])):
            for seat in seats:
                if seat == self._seat:
                    self._add_without_turn(self.request(phase))
                self._given[phase][str(seat)] = _NO_CARD

    def _add_without_turn(self, request: dict[str, Any]) -> None:
        self._exchange(request, [])
        self.requests_without_turn += 1

    def _exchange(self, request: dict[str, Any], response: Any) -> None:
        self.requests.append(request)
        self.responses.append(response)

    def _choose(self, gift: Action) -> None:
        own = self._take_offer(gift)
        self._own_gift = self._ids.take(self._seat, gift.cards[0], own.ids if own else ())
        self._exchange(self.request(Phase.TRIBUTE if gift.kind is Kind.TRIBUTE else Phase.RETURN), [self._own_gift])

    def _hand_over(self, transfers: tuple[events.Transfer, ...], phase: Phase) -> None:
        for giver, receiver, card in transfers:
            card_id = self._own_gift if giver == self._seat else self._ids.take(giver, card)
            self._given[phase][str(giver)] = card_id
            self._ids.held[receiver].append(card_id)

    def _play(self, seat: int, action: Action) -> None:
        level = self._start.level
        own = self._take_offer(action) if seat == self._seat else None
        ids = [self._ids.take(seat, card, own.ids if own else ()) for card in action.cards]
        # Wilds on their own are level cards whatever the bot claimed, so their claim is written anew.
        is_as_claimed = own is not None and set(action.cards) != {wild_card(level)}
        shown = [own.ids, own.claim] if own and is_as_claimed else [ids, write_claim(action, ids, level)]
        if seat == self._seat:
            self._exchange(self.request(Phase.PLAY), own.value if own else shown)
        self._moves.append({"player": seat, "response": shown})
        if not action.is_pass:
            self._pass_on = _NO_SEAT

    def _take_offer(self, action: Action) -> Response | None:
        offered, self.offered = self.offered, None
        return offered if offered is not None and offered.means(action) else None
