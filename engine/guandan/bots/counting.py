"""Card counting (记牌): what has not been seen, and how likely each other seat is to beat a play."""

from __future__ import annotations

from functools import lru_cache
from math import comb
from typing import Final

from guandan.engine import Card, Kind, View, wild_card
from guandan.engine.cards import HAND_SIZE, RANK_OF, RANKS_BY_POWER, int_power
from guandan.engine.combinations import LARGEST_BOMB, strength
from guandan.engine.runs import RANK_AT_STEP, RUN_SHAPES, TOP_STEP
from guandan.engine.seats import SEATS, team_of

RANK_SLOTS: Final = 17
"""The length of a list that is indexed by rank."""
_STRENGTH_SLOTS: Final = 18
# Plain numbers, because the planner's inner loops are much slower with enum members.
ACE: Final = 14
SMALL_JOKER: Final = 15
BIG_JOKER: Final = 16

# A seat that passed on a play may still hold a higher one, and be saving it.
_HELD_DESPITE_PASS: Final = 0.4
# A wild has many uses, so it is seldom free for any one of them.
_WILD_IS_FREE: Final = 0.4
# Overlapping runs share their cards, and most runs would break up something better.
_RUN_IS_FREE: Final = 0.4
# Roughly how often a full hand holds a straight flush.
_FLUSH_IN_FULL_HAND: Final = 0.4


class Count:
    """What one seat can work out about the other three hands."""

    def __init__(self, view: View) -> None:
        self.view: Final = view
        self.unseen: Final = [0, 0, *[8] * 13, 2, 2]
        """By rank, wilds included."""
        self.unseen_wilds = 2
        self.opponents: Final = [seat for seat in SEATS if team_of(seat) != view.team and view.card_counts[seat]]
        self._passed_on: Final[dict[tuple[int, Kind, int], int]] = {}
        self._odds: Final[dict[tuple[int, Kind, int], list[float]]] = {}
        self._received: Final[list[list[Card]]] = [[] for _ in SEATS]
        self._see(view.hand)
        self._read_tribute()
        self._read_history()
        self.pool: Final = sum(self.unseen)
        self._below: Final = self._shares_below()

    def height(self, rank: int) -> float:
        """The share of the unseen cards that this rank beats."""
        return self._below[rank]

    def passed_on(self, seat: int, kind: Kind, size: int) -> bool:
        """Whether a seat let an opponent's play of this shape go by, and has not beaten that play since."""
        return (seat, kind, size) in self._passed_on

    def holds(self, kind: Kind, size: int, high: int) -> float:
        """The chance that neither opponent has a higher play of the same sort."""
        chance = 1.0
        for seat in self.opponents:
            chance *= 1.0 - self.can_beat(seat, kind, size, high)
        return chance

    def can_beat(self, seat: int, kind: Kind, size: int, high: int) -> float:
        """The chance that a seat can beat a play of strength `high`: in kind, or a bomb with a better bomb."""
        key = (seat, kind, size)
        odds = self._odds.get(key)
        if odds is None:
            odds = self._odds[key] = self._work_out_odds(seat, kind, size)
        return odds[high]

    def _see(self, cards: tuple[Card, ...]) -> None:
        for card in cards:
            self.unseen[RANK_OF[card]] -= 1
        self.unseen_wilds -= cards.count(wild_card(self.view.level))

    def _read_tribute(self) -> None:
        """A card that changed hands is known to be with its receiver until that seat plays it."""
        for giver, receiver, card in (*self.view.tributes, *self.view.returns):
            self._forget(giver, (card,))
            if receiver != self.view.seat:
                self._received[receiver].append(card)

    def _forget(self, seat: int, cards: tuple[Card, ...]) -> None:
        self._received[seat] = [card for card in self._received[seat] if card not in cards]

    def _read_history(self) -> None:
        view = self.view
        best: tuple[int, Kind, int, int] | None = None
        for played in view.history:
            action, seat = played.action, played.seat
            if action.cards:
                self._see(action.cards)
                if self._received[seat]:
                    self._forget(seat, action.cards)
                key, high = (seat, action.kind, len(action.cards)), strength(action, view.level)
                if high > self._passed_on.get(key, high):
                    del self._passed_on[key]
                best = (*key, high)
            elif best is not None and team_of(best[0]) != team_of(seat):
                key = (seat, best[1], best[2])
                self._passed_on[key] = min(best[3], self._passed_on.get(key, best[3]))
            if played.next_seat is None:
                best = None

    def _shares_below(self) -> list[float]:
        shares = [0.0] * RANK_SLOTS
        below = 0
        for rank in RANKS_BY_POWER[self.view.level]:
            shares[rank] = below / max(1, self.pool)
            below += self.unseen[rank]
        return shares

    def _work_out_odds(self, seat: int, kind: Kind, size: int) -> list[float]:
        """By strength, the chance that the seat holds something higher."""
        held = self.view.card_counts[seat]
        if held < size or kind is Kind.FOUR_JOKERS:
            return [0.0] * _STRENGTH_SLOTS
        exact, none_higher = [0.0] * _STRENGTH_SLOTS, 1.0
        if kind is Kind.STRAIGHT_FLUSH:
            exact[1:11] = [self._flush(held) / 10] * 10
            if self.view.rules.straight_flush_is_bomb:
                none_higher = self._lacks_set(seat, 6)
        elif kind in RUN_SHAPES:
            width = RUN_SHAPES[kind][0]
            by_rank = self._sets(seat, width)
            for start in range(1, TOP_STEP - size // width + 2):
                chance = _RUN_IS_FREE
                for step in range(start, start + size // width):
                    chance *= by_rank[RANK_AT_STEP[step]]
                exact[start] = chance
        else:
            for rank, chance in enumerate(self._sets(seat, 3 if kind is Kind.FULL_HOUSE else size)):
                exact[int_power(rank, self.view.level)] = chance
            if kind is Kind.BOMB:
                none_higher = self._lacks_set(seat, size + 1)
                if size <= 5 and self.view.rules.straight_flush_is_bomb:
                    none_higher *= 1.0 - self._flush(held)
        passed_on = self._passed_on.get((seat, kind, size), _STRENGTH_SLOTS)
        odds = [0.0] * _STRENGTH_SLOTS
        for high in range(_STRENGTH_SLOTS - 1, -1, -1):
            odds[high] = 1.0 - none_higher
            none_higher *= 1.0 - exact[high] * (_HELD_DESPITE_PASS if high > passed_on else 1.0)
        return odds

    def _sets(self, seat: int, size: int) -> list[float]:
        """By rank, the chance that a seat can make a set of `size`."""
        tails = _tails(self.pool, self.view.card_counts[seat])
        hidden, wanted = self.unseen.copy(), [size] * RANK_SLOTS
        for holder in SEATS:
            for card in self._received[holder]:
                hidden[RANK_OF[card]] -= 1
                if holder == seat:
                    wanted[RANK_OF[card]] = max(0, wanted[RANK_OF[card]] - 1)
        wild = _WILD_IS_FREE * tails[self.unseen_wilds][1] if size > 1 else 0.0
        chances = [0.0] * RANK_SLOTS
        for rank in range(2, RANK_SLOTS):
            at_least = tails[hidden[rank]]
            chance = at_least[wanted[rank]]
            if rank <= ACE and rank != self.view.level:
                chance += wild * (at_least[max(0, wanted[rank] - 1)] - chance)
            chances[rank] = chance
        return chances

    def _lacks_set(self, seat: int, size: int) -> float:
        lacks = 1.0
        if size <= self.view.card_counts[seat]:
            for chance in self._sets(seat, size):
                lacks *= 1.0 - chance
        return lacks

    def _flush(self, held: int) -> float:
        return _FLUSH_IN_FULL_HAND * held / HAND_SIZE if held >= 5 else 0.0


@lru_cache(maxsize=1024)
def _tails(pool: int, held: int) -> list[list[float]]:
    """`[copies][wanted]`: the chance that `held` cards out of `pool` include at least `wanted` of some `copies`."""
    hands = comb(pool, held)
    tails = [[0.0] * (LARGEST_BOMB + 2) for _ in range(9)]
    for copies in range(min(8, pool) + 1):
        ways = 0
        for wanted in range(min(copies, held), -1, -1):
            ways += comb(copies, wanted) * comb(pool - copies, held - wanted)
            tails[copies][wanted] = ways / hands
    return tails
