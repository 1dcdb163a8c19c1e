"""Builds the deal that a view shows, from a guess at the four hands."""

from collections.abc import Iterable, Sequence
from typing import SupportsIndex

from guandan.engine.cards import FACES, sort_cards, without
from guandan.engine.deal import Deal, Phase
from guandan.engine.errors import InvalidSetup
from guandan.engine.events import CardChosen, DealStarted, Hands, TributeDue, TributePaid
from guandan.engine.notation import parse_cards
from guandan.engine.tribute import payers_after
from guandan.engine.view import View, require_view, view_of


def imagined_deal(view: View, hands: Sequence[Iterable[SupportsIndex] | str]) -> Deal:
    require_view(view)
    if view.phase is Phase.OVER:
        raise InvalidSetup("the deal is over, so there is nothing to imagine")
    guessed = _checked_hands(view, hands)
    if view.phase is not Phase.PLAY:
        return _deal_before_play(view, guessed)
    deal = _new_deal(view, guessed)
    deal.seats_to_act, deal.order, deal.barred = view.seats_to_act, view.order, view.barred
    deal.tributes, deal.returns, deal.anti_tribute = view.tributes, view.returns, view.anti_tribute
    deal.history, deal.to_beat, deal.winning_seat = view.history, view.to_beat, view.winning_seat
    while deal.to_beat is not None and view.history[-1 - deal.passes].action.is_pass:
        deal.passes += 1
    return deal


def _checked_hands(view: View, given: Sequence[Iterable[SupportsIndex] | str]) -> Hands:
    try:
        hands = tuple([sort_cards(parse_cards(hand) if isinstance(hand, str) else hand, view.level) for hand in given])
    except ValueError as error:
        raise InvalidSetup(f"a hand must be text or Card values: {error}") from None
    if tuple([len(hand) for hand in hands]) != view.card_counts:
        raise InvalidSetup(f"imagine needs hands of {view.card_counts} cards")
    copies = [0] * (len(FACES) + 1)
    for cards in [*hands, *[past.action.cards for past in view.history]]:
        for card in cards:
            copies[card] += 1
    most = max(copies)
    if most > 2:
        card = FACES[copies.index(most) - 1]
        raise InvalidSetup(f"two decks hold two of {card!s}, but the hands and the cards played have {most}")
    return hands


def _new_deal(view: View, hands: Hands) -> Deal:
    counts = tuple([len(hand) for hand in hands])
    start = DealStarted(
        view.deal_number, view.level, view.level_team, view.team_levels, view.previous_order, counts, hands
    )
    return Deal(start, view.failures)


def _deal_before_play(view: View, hands: Hands) -> Deal:
    dealt = list(hands)
    for giver, receiver, card in view.tributes:
        if card not in dealt[receiver]:
            raise InvalidSetup(f"seat {receiver} has just been paid {card!s}, so its hand must hold one")
        dealt[receiver], dealt[giver] = without(dealt[receiver], (card,)), sort_cards((*dealt[giver], card), view.level)
    deal = _new_deal(view, tuple(dealt))
    if view.phase is Phase.TRIBUTE:
        deal.record(TributeDue(payers_after(view.previous_order, view.rules)))
    else:
        deal.record(TributePaid(view.tributes))
    for seat in deal.seats_to_act:
        if seat not in view.seats_to_act:
            deal.record(CardChosen(seat, view_of(deal, seat, view.rules).weakest_action))
    return deal
