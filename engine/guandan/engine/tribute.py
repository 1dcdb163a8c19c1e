"""Tribute (进贡), return (还贡) and anti-tribute (抗贡), and who leads after them."""

from guandan.engine.actions import Action, Kind
from guandan.engine.cards import RANK_OF, Card, Rank, int_power, sort_cards, wild_card
from guandan.engine.deal import Deal
from guandan.engine.events import (
    AntiTribute,
    CardChosen,
    CardsReturned,
    DealStarted,
    Event,
    PlayStarted,
    Transfer,
    TributeDue,
    TributePaid,
)
from guandan.engine.rules import Rules
from guandan.engine.seats import partner_of, seat_after


def tribute_actions(hand: tuple[Card, ...], level: Rank, rules: Rules) -> list[Action]:
    exempt = wild_card(level) if rules.wild_exempt_from_tribute else None
    payable = sort_cards([card for card in hand if card is not exempt] or hand, level)
    return _single_card_actions(
        Kind.TRIBUTE, [card for card in payable if RANK_OF[card] is RANK_OF[payable[-1]]], level
    )


def return_actions(hand: tuple[Card, ...], level: Rank, rules: Rules) -> list[Action]:
    allowed = [card for card in hand if may_return(card, level, rules)]
    lowest = sort_cards(hand, level)[0].rank
    return _single_card_actions(Kind.RETURN, allowed or [card for card in hand if RANK_OF[card] is lowest], level)


def may_return(card: Card, level: Rank, rules: Rules) -> bool:
    """A hand with no such card returns one of its lowest."""
    if rules.return_low_card:
        return RANK_OF[card] <= Rank.TEN and RANK_OF[card] is not level
    return card is not Card.HR


def is_refused(big_jokers: list[int], rules: Rules) -> bool:
    """Whether payers who were dealt these numbers of big jokers are excused."""
    return sum(big_jokers) == 2 and (rules.shared_anti_tribute or all(big_jokers))


def opening(start: DealStarted, leader: int, rules: Rules) -> list[Event]:
    """The events that come straight after `DealStarted`. `leader` leads if no tribute is paid."""
    payers = payers_after(start.previous_order, rules)
    if not payers:
        return [PlayStarted(leader)]
    if is_refused([start.hands[payer].count(Card.HR) for payer in payers], rules):
        return [AntiTribute(payers), PlayStarted(leader)]
    return [TributeDue(payers)]


def after_choice(deal: Deal, seat: int, action: Action, leader: int | None, rules: Rules) -> list[Event]:
    """The events caused by a seat's choice of tribute or return. If `leader` is None, the rules pick the leader."""
    chosen = CardChosen(seat, action)
    if len(deal.seats_to_act) > 1:
        return [chosen]
    cards = {choice.seat: choice.action.cards[0] for choice in (*deal.chosen, chosen) if choice.action}
    if action.kind is Kind.TRIBUTE:
        return [chosen, TributePaid(_assign_receivers(cards, deal.start.previous_order, deal.level, rules))]
    returns = tuple(Transfer(paid.receiver, paid.giver, cards[paid.receiver]) for paid in deal.tributes)
    if leader is None:
        leader = deal.tributes[0].giver if rules.payer_leads else deal.tributes[0].receiver
    return [chosen, CardsReturned(returns), PlayStarted(leader)]


def _single_card_actions(kind: Kind, cards: list[Card], level: Rank) -> list[Action]:
    """Weakest first, with the wild after the other level cards."""
    wild = wild_card(level)
    ordered = sorted(set(cards), key=lambda card: (int_power(RANK_OF[card], level), card is wild, card))
    return [Action(kind, RANK_OF[card], (card,)) for card in ordered]


def payers_after(order: tuple[int, ...], rules: Rules) -> tuple[int, ...]:
    """The seats that owe tribute, last place first. If both losers kept cards, the seat after first place is last."""
    if not order:
        return ()
    last = seat_after(order[0])
    while last in order[:3]:
        last = seat_after(last)
    if order[1] == partner_of(order[0]):
        return (last, partner_of(last))
    return (last,) if rules.single_tribute else ()


def _assign_receivers(
    cards: dict[int, Card], order: tuple[int, ...], level: Rank, rules: Rules
) -> tuple[Transfer, ...]:
    first = order[0]
    payers = list(payers_after(order, rules))
    if rules.tribute_by_rank:
        payers.sort(key=lambda payer: (-int_power(cards[payer].rank, level), payer != seat_after(first)))
    receivers = (first, partner_of(first))
    return tuple(Transfer(payer, receivers[index], cards[payer]) for index, payer in enumerate(payers))
