"""Where a match starts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Final, SupportsIndex

from guandan.engine.cards import HAND_SIZE, LEVELS, Card, Rank, as_int, as_ints
from guandan.engine.errors import InvalidSetup
from guandan.engine.events import Hands
from guandan.engine.notation import parse_cards, parse_rank
from guandan.engine.seats import SEATS, partner_of


class Position:
    """The first deal of a match. Whatever is left out is as in a new match.

    `hands` are four hands of 1 to 27 cards, as cards or text. `level` defaults to the level of `level_team`, or else
    of team 0, and both `team_levels` default to `level`. `previous_order` is the finishing order of an earlier deal,
    which decides the tribute. `leader` plays first, instead of the seat that the shuffle or the tribute would pick.
    """

    def __init__(
        self,
        *,
        hands: Sequence[Iterable[Card] | str] | None = None,
        level: SupportsIndex | str | None = None,
        team_levels: Sequence[SupportsIndex | str] | None = None,
        level_team: SupportsIndex | None = None,
        leader: SupportsIndex | None = None,
        previous_order: Sequence[SupportsIndex] = (),
    ) -> None:
        self.level_team: Final[int | None] = as_int(level_team)
        self.leader: Final[int | None] = as_int(leader)
        if self.level_team not in (None, 0, 1):
            raise InvalidSetup(f"level_team must be 0 or 1, not {self.level_team}")
        if self.leader not in (None, *SEATS):
            raise InvalidSetup(f"the leader must be a seat from 0 to 3, not {self.leader}")
        if team_levels is None:
            team_levels = [Rank.TWO if level is None else level] * 2
        if len(team_levels) != 2:
            raise InvalidSetup("team_levels must hold two levels")
        self.team_levels: Final = (_checked_level(team_levels[0]), _checked_level(team_levels[1]))
        self.level: Final = self.team_levels[self.level_team or 0] if level is None else _checked_level(level)
        if self.level_team is not None and self.level is not self.team_levels[self.level_team]:
            raise InvalidSetup(f"the level is team {self.level_team}'s, so it must be that team's level")
        self.hands: Final = None if hands is None else _checked_hands(hands)
        self.previous_order: Final = _checked_order(as_ints(previous_order))


def _checked_level(level: SupportsIndex | str) -> Rank:
    rank = parse_rank(level) if isinstance(level, str) else as_int(level)
    if rank not in LEVELS:
        raise InvalidSetup(f"a level is a rank from 2 to A, not {rank!s}")
    return Rank(rank)


def _checked_hands(given: Sequence[Iterable[Card] | str]) -> Hands:
    hands = tuple(parse_cards(hand) if isinstance(hand, str) else tuple(hand) for hand in given)
    if len(hands) != len(SEATS) or not all(1 <= len(hand) <= HAND_SIZE for hand in hands):
        raise InvalidSetup(f"a position needs four hands of 1 to {HAND_SIZE} cards")
    if not all(isinstance(card, Card) for hand in hands for card in hand):
        raise InvalidSetup("a hand must be text or Card values")
    card, copies = Counter(card for hand in hands for card in hand).most_common(1)[0]
    if copies > 2:
        raise InvalidSetup(f"two decks hold two of {card!s}, not {copies}")
    return hands


def _checked_order(order: tuple[int, ...]) -> tuple[int, ...]:
    if len(set(order)) != len(order) or not set(order) <= set(SEATS):
        raise InvalidSetup("previous_order must list different seats from 0 to 3")
    if len(order) == 1 or (len(order) == 2 and order[1] != partner_of(order[0])):
        raise InvalidSetup("previous_order must list three seats, or two partners")
    return order[:3]
