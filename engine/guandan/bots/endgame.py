"""Searches for a forced win when only this seat and one opponent have cards, so the unseen cards are that hand."""

from typing import Final, TypeAlias

from guandan.engine import Action, Card, View, beats, legal_plays
from guandan.engine.cards import without
from guandan.engine.combinations import strength
from guandan.engine.seats import SEATS, team_of

_MOST_CARDS: Final = 14
# The search is limited in steps, which approximate time: one to try a play, and more to list a hand's plays.
_MOST_STEPS: Final = 3000
_STEPS_PER_LISTING: Final = 40

Hand: TypeAlias = tuple[Card, ...]


def winning_action(view: View, preferred: list[Action]) -> Action | None:
    """An action that goes out first against any defence, a `preferred` one if possible. None if none is found."""
    other_seats = [seat for seat in SEATS if seat != view.seat and view.card_counts[seat]]
    if len(other_seats) != 1 or team_of(other_seats[0]) == view.team or sum(view.card_counts) > _MOST_CARDS:
        return None
    their_hand = view.unseen
    # A deal from a set position need not use the whole deck.
    if len(their_hand) != view.card_counts[other_seats[0]]:
        return None
    search = _TwoHandSearch(view)
    for action in [*preferred, *view.legal_actions]:
        # The search assumes that a pass gives the opponent the lead, which may be false if the winner is out.
        if action.is_pass and view.winning_seat != other_seats[0]:
            continue
        wins = not search.mover_wins(their_hand, without(view.hand, action.cards), None if action.is_pass else action)
        if search.steps > _MOST_STEPS:
            break
        if wins:
            return action
    return None


class _TwoHandSearch:
    """A search of two known hands. Its answers mean nothing once `steps` has passed the limit."""

    def __init__(self, view: View) -> None:
        self.steps = 0
        self._level: Final = view.level
        self._rules: Final = view.rules
        self._plays: Final[dict[Hand, list[Action]]] = {}
        self._solved: Final[dict[tuple[Hand, Hand, int, int, int], bool]] = {}

    def mover_wins(self, mover: Hand, other: Hand, to_beat: Action | None) -> bool:
        if not other or self.steps > _MOST_STEPS:
            return False
        if to_beat is None:
            key = (mover, other, 0, 0, 0)
        else:
            key = (mover, other, int(to_beat.kind), len(to_beat.cards), strength(to_beat, self._level))
        if key not in self._solved:
            self._solved[key] = self._search(mover, other, to_beat)
        return self._solved[key]

    def _search(self, mover: Hand, other: Hand, to_beat: Action | None) -> bool:
        for play in self._longest_first(mover):
            self.steps += 1
            if self.steps > _MOST_STEPS:
                return False
            playable = to_beat is None or beats(play, to_beat, self._level, self._rules)
            if playable and not self.mover_wins(other, without(mover, play.cards), play):
                return True
        return to_beat is not None and not self.mover_wins(other, mover, None)

    def _longest_first(self, hand: Hand) -> list[Action]:
        if hand not in self._plays:
            plays = legal_plays(hand, self._level, self._rules)
            self._plays[hand] = sorted(plays, key=lambda play: -len(play.cards))
            self.steps += _STEPS_PER_LISTING + len(plays)
        return self._plays[hand]
