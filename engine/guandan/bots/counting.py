"""Card counting (记牌): what has not been seen, and how likely each other seat is to beat a play."""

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

# Scales the chance of a higher play for a seat that has passed on one like it, since it may be saving its cards.
_AFTER_PASS_FACTOR: Final = 0.4
# The chance that a seat would use its wild for a given set, since a wild has many other uses.
_WILD_FACTOR: Final = 0.4
# Scales the chance of a run, since overlapping runs share cards and most runs would break up a better play.
_RUN_FACTOR: Final = 0.4
# Roughly how often a full hand has a straight flush.
_FULL_HAND_FLUSH_CHANCE: Final = 0.4


class CardCounter:
    """What one seat can work out about the other three hands."""

    def __init__(self, view: View) -> None:
        self.view: Final = view
        self.unseen: Final = [0, 0, *[8] * 13, 2, 2]
        """By rank, wilds included."""
        self.unseen_wilds = 2
        self.opponents: Final = [seat for seat in SEATS if team_of(seat) != view.team and view.card_counts[seat]]
        self._lowest_passed: Final[dict[tuple[int, Kind, int], int]] = {}
        """By seat, kind and size, the lowest strength that the seat passed on."""
        self._beat_chances: Final[dict[tuple[int, Kind, int], list[float]]] = {}
        self._received: Final[list[list[Card]]] = [[] for _ in SEATS]
        self._mark_seen(view.hand)
        self._read_tribute()
        self._read_history()
        self.unseen_total: Final = sum(self.unseen)
        self._percentiles: Final = self._rank_percentiles()

    def percentile(self, rank: int) -> float:
        """The share of the unseen cards that this rank beats."""
        return self._percentiles[rank]

    def passed_on(self, seat: int, kind: Kind, size: int) -> bool:
        """Whether a seat passed on an opponent's play of this kind and size, and has not played a higher one since."""
        return (seat, kind, size) in self._lowest_passed

    def unbeaten_chance(self, kind: Kind, size: int, play_strength: int) -> float:
        """The chance that neither opponent can beat a play of this kind, size and strength."""
        chance = 1.0
        for seat in self.opponents:
            chance *= 1.0 - self.beat_chance(seat, kind, size, play_strength)
        return chance

    def beat_chance(self, seat: int, kind: Kind, size: int, play_strength: int) -> float:
        """The chance that a seat has a stronger play of this kind and size or, against a bomb, any better bomb."""
        key = (seat, kind, size)
        chances = self._beat_chances.get(key)
        if chances is None:
            chances = self._beat_chances[key] = self._beat_chances_for(seat, kind, size)
        return chances[play_strength]

    def _mark_seen(self, cards: tuple[Card, ...]) -> None:
        for card in cards:
            self.unseen[RANK_OF[card]] -= 1
        self.unseen_wilds -= cards.count(wild_card(self.view.level))

    def _read_tribute(self) -> None:
        """A card that changed hands is known to be with its receiver until that seat plays it."""
        for giver, receiver, card in (*self.view.tributes, *self.view.returns):
            self._forget_received(giver, (card,))
            if receiver != self.view.seat:
                self._received[receiver].append(card)

    def _forget_received(self, seat: int, cards: tuple[Card, ...]) -> None:
        self._received[seat] = [card for card in self._received[seat] if card not in cards]

    def _read_history(self) -> None:
        view = self.view
        # The seat, kind, size and strength of the trick's best play.
        winning: tuple[int, Kind, int, int] | None = None
        for played in view.history:
            action, seat = played.action, played.seat
            if action.cards:
                self._mark_seen(action.cards)
                if self._received[seat]:
                    self._forget_received(seat, action.cards)
                key, play_strength = (seat, action.kind, len(action.cards)), strength(action, view.level)
                if play_strength > self._lowest_passed.get(key, play_strength):
                    del self._lowest_passed[key]
                winning = (*key, play_strength)
            elif winning is not None and team_of(winning[0]) != team_of(seat):
                key = (seat, winning[1], winning[2])
                self._lowest_passed[key] = min(winning[3], self._lowest_passed.get(key, winning[3]))
            if played.next_seat is None:
                winning = None

    def _rank_percentiles(self) -> list[float]:
        shares = [0.0] * RANK_SLOTS
        below = 0
        for rank in RANKS_BY_POWER[self.view.level]:
            shares[rank] = below / max(1, self.unseen_total)
            below += self.unseen[rank]
        return shares

    def _beat_chances_for(self, seat: int, kind: Kind, size: int) -> list[float]:
        """Indexed by strength, the chance that the seat has something stronger."""
        held = self.view.card_counts[seat]
        if held < size or kind is Kind.FOUR_JOKERS:
            return [0.0] * _STRENGTH_SLOTS
        has_exactly, none_higher = [0.0] * _STRENGTH_SLOTS, 1.0
        if kind is Kind.STRAIGHT_FLUSH:
            has_exactly[1:11] = [self._flush_chance(held) / 10] * 10
            if self.view.rules.straight_flush_is_bomb:
                none_higher = self._chance_of_no_set(seat, 6)
        elif kind in RUN_SHAPES:
            width = RUN_SHAPES[kind][0]
            by_rank = self._set_chances(seat, width)
            for start in range(1, TOP_STEP - size // width + 2):
                chance = _RUN_FACTOR
                for step in range(start, start + size // width):
                    chance *= by_rank[RANK_AT_STEP[step]]
                has_exactly[start] = chance
        else:
            for rank, chance in enumerate(self._set_chances(seat, 3 if kind is Kind.FULL_HOUSE else size)):
                has_exactly[int_power(rank, self.view.level)] = chance
            if kind is Kind.BOMB:
                none_higher = self._chance_of_no_set(seat, size + 1)
                if size <= 5 and self.view.rules.straight_flush_is_bomb:
                    none_higher *= 1.0 - self._flush_chance(held)
        lowest_passed = self._lowest_passed.get((seat, kind, size), _STRENGTH_SLOTS)
        chances = [0.0] * _STRENGTH_SLOTS
        for play_strength in range(_STRENGTH_SLOTS - 1, -1, -1):
            chances[play_strength] = 1.0 - none_higher
            factor = _AFTER_PASS_FACTOR if play_strength > lowest_passed else 1.0
            none_higher *= 1.0 - has_exactly[play_strength] * factor
        return chances

    def _set_chances(self, seat: int, size: int) -> list[float]:
        """By rank, the chance that a seat can make a set of `size`."""
        draw_chances = _draw_chances(self.unseen_total, self.view.card_counts[seat])
        hidden, wanted = self.unseen.copy(), [size] * RANK_SLOTS
        for holder in SEATS:
            for card in self._received[holder]:
                hidden[RANK_OF[card]] -= 1
                if holder == seat:
                    wanted[RANK_OF[card]] = max(0, wanted[RANK_OF[card]] - 1)
        wild = _WILD_FACTOR * draw_chances[self.unseen_wilds][1] if size > 1 else 0.0
        chances = [0.0] * RANK_SLOTS
        for rank in range(2, RANK_SLOTS):
            at_least = draw_chances[hidden[rank]]
            chance = at_least[wanted[rank]]
            if rank <= ACE and rank != self.view.level:
                chance += wild * (at_least[max(0, wanted[rank] - 1)] - chance)
            chances[rank] = chance
        return chances

    def _chance_of_no_set(self, seat: int, size: int) -> float:
        lacks = 1.0
        if size <= self.view.card_counts[seat]:
            for chance in self._set_chances(seat, size):
                lacks *= 1.0 - chance
        return lacks

    def _flush_chance(self, held: int) -> float:
        return _FULL_HAND_FLUSH_CHANCE * held / HAND_SIZE if held >= 5 else 0.0


@lru_cache(maxsize=1024)
def _draw_chances(total: int, held: int) -> list[list[float]]:
    """`[copies][wanted]`: the chance that `held` of `total` cards include at least `wanted` of `copies` given ones."""
    hands = comb(total, held)
    draw_chances = [[0.0] * (LARGEST_BOMB + 2) for _ in range(9)]
    for copies in range(min(8, total) + 1):
        ways = 0
        for wanted in range(min(copies, held), -1, -1):
            ways += comb(copies, wanted) * comb(total - copies, held - wanted)
            draw_chances[copies][wanted] = ways / hands
    return draw_chances
