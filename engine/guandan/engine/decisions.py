"""Works out the events that a seat's choice causes within its deal: who acts next, and when a trick ends."""

from functools import cache
from typing import Final, SupportsIndex

from guandan.engine import tribute
from guandan.engine.actions import PASS, Action, report_for
from guandan.engine.cards import as_int
from guandan.engine.deal import Deal, Phase
from guandan.engine.events import Event, Played, TrickEnded, WentOut
from guandan.engine.notation import Move
from guandan.engine.rules import Rules
from guandan.engine.seats import partner_of, seat_after
from guandan.engine.view import View

# Passes and ends of tricks are cached, since they take few values and a frozen dataclass is slow to build.
_trick_ended: Final = cache(TrickEnded)


def decide_in_deal(
    deal: Deal, view: View, choice: Move, report: SupportsIndex | None, given_leader: int | None
) -> list[Event]:
    """Raises `IllegalAction`. In the first deal, `given_leader` leads after any tribute, if it is not None."""
    action = view.judge(choice)
    if action is PASS:
        return _after_pass(deal, view.seat)
    if deal.phase is not Phase.PLAY:
        return tribute.after_choice(
            deal, view.seat, action, given_leader if view.deal_number == 1 else None, view.rules
        )
    if report is None:
        report = choice.report if isinstance(choice, Action) else action.report
    return _after_play(deal, view.seat, action, as_int(report), view.rules)


@cache
def _passed(seat: int, cards_left: int, next_seat: int | None) -> Played:
    return Played(seat, PASS, cards_left, next_seat)


def _after_pass(deal: Deal, seat: int) -> list[Event]:
    winner, cards_left = deal.winning_seat, len(deal.hands[seat])
    assert winner is not None
    passes_needed = 4 - len(deal.order) - (0 if winner in deal.order else 1)
    if deal.passes + 1 < passes_needed:
        return [_passed(seat, cards_left, _next_seat_with_cards(deal, seat))]
    return [_passed(seat, cards_left, None), _trick_ended(winner, _next_leader(deal, winner))]


def _after_play(deal: Deal, seat: int, play: Action, report: int, rules: Rules) -> list[Event]:
    cards_left = len(deal.hands[seat]) - len(play.cards)
    if cards_left == 0:
        order = (*deal.order, seat)
        next_seat = None if ends_deal(order, rules) else _next_seat_with_cards(deal, seat)
        return [Played(seat, play, 0, next_seat), WentOut(seat, len(order))]
    announced = report_for(cards_left) > 0
    missed = announced and rules.manual_report and report != cards_left
    return [Played(seat, play, cards_left, _next_seat_with_cards(deal, seat), announced, missed)]


def ends_deal(order: tuple[int, ...], rules: Rules) -> bool:
    return len(order) == 3 or (not rules.play_for_third and partner_of(order[0]) in order)


def _next_seat_with_cards(deal: Deal, seat: int) -> int:
    seat = seat_after(seat)
    while seat in deal.order:
        seat = seat_after(seat)
    return seat


def _next_leader(deal: Deal, winner: int) -> int:
    for seat in (winner, partner_of(winner)):
        if seat not in deal.order:
            return seat
    return _next_seat_with_cards(deal, winner)
