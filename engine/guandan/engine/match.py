"""A match: deals in a row, until a team passes A or the set number has been played."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from copy import copy
from functools import cache
from typing import SupportsIndex

from guandan.engine import scoring, tribute
from guandan.engine.cards import as_int, sort_cards
from guandan.engine.deal import Deal, Phase
from guandan.engine.decisions import decide_in_deal, ends_deal
from guandan.engine.errors import InvalidSetup, Malformed
from guandan.engine.events import DealEnded, DealStarted, Event, Hands, MatchEnded, Played, TrickEnded, WentOut
from guandan.engine.imagining import imagined_deal
from guandan.engine.notation import Move
from guandan.engine.position import Position
from guandan.engine.rules import Rules
from guandan.engine.seats import SEATS, team_of
from guandan.engine.shuffle import deal_hands, first_leader, secret_from_seed
from guandan.engine.view import View, view_of


class Match:
    """The referee of one match.

    The deals follow from `secret`, or else from `seed`; the engine uses no other randomness.

    >>> match = Match(Rules.house(), seed=7)
    >>> while not match.is_over:
    ...     view = match.view(match.seat_to_act)
    ...     events = match.apply(view.seat, view.legal_actions[0])
    >>> match.winner in (0, 1)
    True
    """

    def __init__(
        self,
        rules: Rules | None = None,
        *,
        seed: SupportsIndex = 0,
        secret: bytes | None = None,
        deals: SupportsIndex | None = None,
        start: Position | None = None,
    ) -> None:
        self._deals: int | None = as_int(deals)
        if self._deals is not None and self._deals < 1:
            raise InvalidSetup(f"a match needs at least one deal, not {self._deals}")
        if secret is not None and not secret:
            raise InvalidSetup("the secret is empty, so anyone could work out the deals")
        self.rules = rules or Rules.house()
        self.is_over = False
        self.winner: int | None = None
        """The team that won the match at its own level A, if one has."""
        self._secret = secret or secret_from_seed(seed)
        start = start or Position()
        self._given_leader = start.leader
        self._failures = (0, 0)
        """Those of the last `DealEnded`, which the next deal starts with."""
        first = self._start_deal(1, start)
        self.opening: list[Event] = [first, *tribute.opening(first, self._opening_leader(start), self.rules)]
        """The events before the first action."""
        self._deal = Deal(first)
        self.record(self.opening)

    @property
    def seats_to_act(self) -> tuple[int, ...]:
        """Two seats while both pay or both return, none once the match is over, and otherwise one."""
        return self._deal.seats_to_act

    @property
    def seat_to_act(self) -> int:
        seats = self._deal.seats_to_act
        if not seats:
            raise LookupError("the match is over, so no seat is to act")
        return seats[0]

    def view(self, seat: SupportsIndex) -> View:
        if seat not in SEATS and as_int(seat) not in SEATS:
            raise Malformed(f"{as_int(seat)!r} is not a seat: use 0 to 3")
        return view_of(self._deal, int(seat), self.rules)

    def apply(self, seat: SupportsIndex, choice: Move, *, report: SupportsIndex | None = None) -> list[Event]:
        """Make a move and return what happened, or raise `IllegalAction` and change nothing.

        The events show every card: pass them through `seen_by` before a player gets them.
        Unless `report` is given, an `Action` carries its own, and any other choice gets the right card report.
        """
        events = self.decide(seat, choice, report=report)
        self.record(events)
        return events

    def decide(self, seat: SupportsIndex, choice: Move, *, report: SupportsIndex | None = None) -> list[Event]:
        """The events that `apply` would record, so that they can be stored first."""
        return decide_with_view(self, self.view(seat), choice, report)

    def record(self, events: Iterable[Event]) -> None:
        """Apply events without checking them. They may start from the first `DealStarted`, replacing `opening`."""
        for event in events:
            if isinstance(event, (Played, TrickEnded)):
                self._deal.record(event)
            elif isinstance(event, DealStarted):
                failures = self._failures if event.number > 1 else (0, 0)
                self._deal, self.is_over, self.winner = Deal(event, failures), False, None
            elif isinstance(event, MatchEnded):
                self.is_over, self.winner = True, event.winner
            else:
                self._deal.record(event)
                if isinstance(event, DealEnded):
                    self._failures = event.failures
        if self.is_over:
            # An abort or a forfeit ends a match in the middle of a deal.
            self._deal.phase, self._deal.seats_to_act = Phase.OVER, ()

    def copy(self) -> Match:
        """An independent match, at a cost that does not grow with the moves made."""
        duplicate = copy(self)
        duplicate._deal, duplicate.opening = self._deal.copy(), self.opening.copy()
        return duplicate

    @staticmethod
    def imagine(view: View, hands: Sequence[Iterable[SupportsIndex] | str]) -> Match:
        """The rest of the viewed deal if the four seats held `hands`, for a bot that searches.

        Raises `InvalidSetup` for hands that cannot exist. A seat that has chosen a tribute or return which is not
        yet shown is taken to have chosen its weakest.
        """
        match = _template_match().copy()
        match._deal = imagined_deal(view, hands)
        match.rules, match._deals, match.opening = view.rules, view.deal_number, []
        return match

    def _after_deal(self, order: tuple[int, ...]) -> list[Event]:
        deal, start = self._deal, self._deal.start
        leftovers = tuple(() if seat in order else deal.hands[seat] for seat in SEATS)
        ended = scoring.score(start, order, leftovers, deal.failures, self.rules)
        if scoring.passes_ace(start, order):
            return [ended, MatchEnded(team_of(order[0]))]
        if start.number == self._deals:
            return [ended, MatchEnded(None)]
        position = Position(
            level=ended.next_level,
            team_levels=ended.team_levels,
            level_team=ended.next_level_team,
            previous_order=order,
        )
        next_deal = self._start_deal(start.number + 1, position)
        return [ended, next_deal, *tribute.opening(next_deal, order[0], self.rules)]

    def _start_deal(self, number: int, position: Position) -> DealStarted:
        hands = position.hands or self._shuffled_hands(number)
        return DealStarted(
            number=number,
            level=position.level,
            level_team=position.level_team,
            team_levels=position.team_levels,
            previous_order=position.previous_order,
            card_counts=tuple(map(len, hands)),
            hands=tuple(sort_cards(hand, position.level) for hand in hands),
        )

    def _shuffled_hands(self, number: int) -> Hands:
        return deal_hands(self._secret, number)

    def _opening_leader(self, position: Position) -> int:
        if position.leader is not None:
            return position.leader
        return position.previous_order[0] if position.previous_order else first_leader(self._secret)


def decide_with_view(match: Match, view: View, choice: Move, report: SupportsIndex | None) -> list[Event]:
    """`Match.decide` for the server, which has the seat's current view at hand and never changes it."""
    events = decide_in_deal(match._deal, view, choice, report, match._given_leader)
    if type(events[-1]) is WentOut and ends_deal(order := (*view.order, view.seat), match.rules):
        events += match._after_deal(order)
    return events


@cache
def _template_match() -> Match:
    """`imagine` copies this, which is quicker than shuffling a deck for a new match."""
    return Match()
