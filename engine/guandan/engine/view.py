"""What one seat knows, and the judging of its choices."""

from dataclasses import dataclass, fields
from typing import SupportsIndex

from guandan.engine.actions import PASS, Action, Kind, report_for
from guandan.engine.cards import DECK, Card, Rank, as_cards, as_int, as_ints, as_rank, holds, sort_cards, without
from guandan.engine.combinations import beats, readings
from guandan.engine.deal import Deal, Phase
from guandan.engine.errors import (
    Ambiguous,
    Barred,
    MustLead,
    NotACombination,
    NotHeld,
    OutOfTurn,
    TooLow,
    WrongCard,
    WrongPhase,
)
from guandan.engine.events import Played, Transfer, as_transfers
from guandan.engine.hand_index import HandIndexCache
from guandan.engine.listing import list_plays
from guandan.engine.notation import Move, as_choice, format_cards
from guandan.engine.rules import Rules
from guandan.engine.seats import partner_of, team_of
from guandan.engine.tribute import return_actions, tribute_actions


@dataclass(init=False)
class View:
    """One seat's knowledge at one moment. It holds no hidden card, and later moves do not change it."""

    rules: Rules
    seat: int
    hand: tuple[Card, ...]
    """Weakest first."""
    deal_number: int
    level: Rank
    level_team: int | None
    team_levels: tuple[Rank, Rank]
    previous_order: tuple[int, ...]
    phase: Phase
    seats_to_act: tuple[int, ...]
    card_counts: tuple[int, ...]
    to_beat: Action | None
    """The best play of the trick so far, or None on a lead."""
    winning_seat: int | None
    """Who made `to_beat`."""
    barred: tuple[int, ...]
    """The seats that must pass for the rest of this trick, because they missed a card report."""
    order: tuple[int, ...]
    """The seats that are out, first place first."""
    tributes: tuple[Transfer, ...]
    returns: tuple[Transfer, ...]
    history: tuple[Played, ...]
    """This deal's plays and passes."""
    failures: tuple[int, int]
    """By team, how many deals at its own A did not win it the match, since it was last sent back to 2."""
    anti_tribute: tuple[int, ...]
    """The seats that owed tribute in this deal and refused it with the big jokers (抗贡), last place first."""

    # Written out, because mypyc does not compile the one that `dataclass` would make.
    def __init__(
        self,
        rules: Rules,
        seat: SupportsIndex,
        hand: tuple[Card, ...],
        deal_number: SupportsIndex,
        level: SupportsIndex,
        level_team: SupportsIndex | None,
        team_levels: tuple[SupportsIndex, SupportsIndex],
        previous_order: tuple[int, ...],
        phase: Phase,
        seats_to_act: tuple[int, ...],
        card_counts: tuple[int, ...],
        to_beat: Action | None,
        winning_seat: SupportsIndex | None,
        barred: tuple[int, ...],
        order: tuple[int, ...],
        tributes: tuple[Transfer, ...],
        returns: tuple[Transfer, ...],
        history: tuple[Played, ...],
        failures: tuple[SupportsIndex, ...] = (),
        anti_tribute: tuple[int, ...] = (),
    ) -> None:
        self.rules = rules
        self.seat = as_int(seat)
        self.hand = as_cards(hand) if len(hand) else ()
        self.deal_number = as_int(deal_number)
        self.level = as_rank(level)
        self.level_team = as_int(level_team)
        self.team_levels = as_rank(team_levels[0]), as_rank(team_levels[1])
        self.previous_order = as_ints(previous_order) if len(previous_order) else ()
        self.phase = phase
        self.seats_to_act = as_ints(seats_to_act) if len(seats_to_act) else ()
        self.card_counts = as_ints(card_counts) if len(card_counts) else ()
        self.to_beat = to_beat
        self.winning_seat = as_int(winning_seat)
        self.barred = as_ints(barred) if len(barred) else ()
        self.order = as_ints(order) if len(order) else ()
        self.tributes = as_transfers(tributes) if len(tributes) else ()
        self.returns = as_transfers(returns) if len(returns) else ()
        self.history = history
        self.failures = (as_int(failures[0]), as_int(failures[1])) if len(failures) else (0, 0)
        self.anti_tribute = as_ints(anti_tribute) if len(anti_tribute) else ()
        self._legal_actions: list[Action] | None = None
        self._index_cache: HandIndexCache | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return View, tuple([getattr(self, field.name) for field in fields(self)])

    @property
    def team(self) -> int:
        return team_of(self.seat)

    @property
    def partner(self) -> int:
        return partner_of(self.seat)

    @property
    def partner_is_winning(self) -> bool:
        return self.winning_seat == self.partner

    @property
    def unseen(self) -> tuple[Card, ...]:
        """The cards of two decks that are neither in this hand nor played, weakest first."""
        played = [card for past in self.history for card in past.action.cards]
        return sort_cards(without(DECK, (*self.hand, *played)), self.level)

    @property
    def legal_actions(self) -> list[Action]:
        """Weakest first within a kind, with any pass last. Empty out of turn.

        Plays that differ only in suits which make no flush are listed once.
        Each read gives a new list, which the caller may change.
        """
        if self._legal_actions is None:
            self._legal_actions = self._list_actions()
        return self._legal_actions.copy()

    @property
    def weakest_action(self) -> Action:
        """A pass if that is allowed, or else the lowest card: what a timeout does."""
        require_turn(self)
        return PASS if self.to_beat is not None else self.legal_actions[0]

    def judge(self, choice: Move) -> Action:
        """The legal action that a choice stands for, with the right card report. Raises `IllegalAction` if none.

        The cards need not be in `legal_actions`. Declare a kind or rank only if several plays could be meant.
        """
        if self._legal_actions is not None:
            for listed in self._legal_actions:
                if listed is choice:
                    return listed
        cards, kind, rank = _read_choice(choice)
        require_turn(self)
        if cards and not holds(self.hand, cards):
            missing = sorted({card for card in cards if cards.count(card) > self.hand.count(card)})
            raise NotHeld(f"the hand lacks {format_cards(missing)}: choose from the cards held")
        if self.phase is not Phase.PLAY:
            return self._judge_tribute_or_return(cards, kind)
        if kind is Kind.TRIBUTE or kind is Kind.RETURN:
            raise WrongPhase(f"no {kind!s} is due: play or pass")
        if kind is Kind.PASS:
            if self.to_beat is None:
                raise MustLead("the leader may not pass: play any combination")
            return PASS
        return self._judge_play(cards, kind, rank)

    def _list_actions(self) -> list[Action]:
        if self.seat not in self.seats_to_act:
            return []
        if self.phase is Phase.TRIBUTE:
            return tribute_actions(self.hand, self.level, self.rules)
        if self.phase is Phase.RETURN:
            return return_actions(self.hand, self.level, self.rules)
        if self.seat in self.barred:
            return [PASS]
        index = (self._index_cache or HandIndexCache()).get(self.hand, self.level, self.rules)
        return list_plays(index, self.rules, self.to_beat)

    def _judge_tribute_or_return(self, cards: tuple[Card, ...], kind: Kind | None) -> Action:
        allowed = self.legal_actions
        due = allowed[0].kind
        if kind is not None and kind is not due:
            raise WrongPhase(f"a {due!s} is due: give one card")
        for action in allowed:
            if action.cards == cards:
                return action
        choices = format_cards(action.cards[0] for action in allowed)
        raise WrongCard(f"the {due!s} must be one card out of {choices}")

    def _judge_play(self, cards: tuple[Card, ...], kind: Kind | None, rank: Rank | None) -> Action:
        if self.seat in self.barred:
            raise Barred("a card report was missed: pass until this trick ends")
        report = report_for(len(self.hand) - len(cards)) if self.rules.manual_report else 0
        plays = [
            play.with_report(report)
            for play in readings(cards, self.level, self.rules)
            if (kind is None or kind is play.kind) and (rank is None or rank is play.rank)
        ]
        if not plays:
            declared = f"{kind or 'combination'!s}{'' if rank is None else f' of rank {rank!s}'}"
            raise NotACombination(f"{format_cards(cards)} makes no {declared}: choose other cards")
        if self.to_beat is not None:
            plays = [play for play in plays if beats(play, self.to_beat, self.level, self.rules)]
        if not plays:
            raise TooLow(f"{format_cards(cards)} does not beat {self.to_beat}: play higher or pass")
        if len(plays) > 1:
            options = ", ".join(f"{play.kind!s} {play.rank!s}" for play in plays)
            raise Ambiguous(f"{format_cards(cards)} has several readings: declare one of {options}", tuple(plays))
        return plays[0]


def require_view(view: object) -> None:
    if not isinstance(view, View):
        raise TypeError(f"give a View, such as turn.view or match.view(seat), not a {type(view).__name__}")


def require_turn(view: View) -> None:
    if view.phase is Phase.OVER:
        raise OutOfTurn("the match is over: no seat is to act")
    if view.seat not in view.seats_to_act:
        raise OutOfTurn(f"it is not seat {view.seat}'s turn: wait to be asked")


def view_of(deal: Deal, seat: int, rules: Rules) -> View:
    hands = deal.hands
    # Every move makes two views, so the tuples are set afterwards: the constructor would check each of their items.
    view = View(
        rules, seat, (), deal.number, deal.level, deal.level_team, deal.team_levels, (), deal.phase, (), (),
        deal.to_beat, deal.winning_seat, (), (), (), (), deal.history,
    )  # fmt: skip
    view.hand, view.card_counts = hands[seat], (len(hands[0]), len(hands[1]), len(hands[2]), len(hands[3]))
    view.previous_order, view.tributes, view.returns = deal.previous_order, deal.tributes, deal.returns
    view.seats_to_act, view.barred, view.order = deal.seats_to_act, deal.barred, deal.order
    view.failures, view.anti_tribute = deal.failures, deal.anti_tribute
    view._index_cache = deal.index_caches[seat]
    return view


def _read_choice(given: Move) -> tuple[tuple[Card, ...], Kind | None, Rank | None]:
    """`as_choice`, with a short cut for the commonest choices: `PASS` and a well-formed `Action`."""
    if given is PASS:
        return (), Kind.PASS, None
    if isinstance(given, Action):
        cards, kind, rank = given.cards, given.kind, given.rank
        is_well_typed = isinstance(kind, Kind) and (rank is None or isinstance(rank, Rank)) and _are_cards(cards)
        if is_well_typed and (kind is Kind.PASS) != bool(cards):
            return cards, kind, rank
    choice = as_choice(given)
    return choice.cards, choice.kind, choice.rank


def _are_cards(values: tuple[object, ...]) -> bool:
    return all(isinstance(value, Card) for value in values)
