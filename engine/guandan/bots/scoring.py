"""Scores a turn's options: the worth of the cards kept, plus the move's features, each multiplied by its weight.

`weights` has a weight of the same name for each feature, and gives the reason for it.
"""

from typing import Final, TypeAlias

from guandan.bots import weights
from guandan.bots.counting import CardCounter
from guandan.bots.options import Option, list_options
from guandan.bots.outlook import Outlook
from guandan.bots.planning import Planner
from guandan.bots.plays import PlannedPlay, play_of
from guandan.engine import Kind, View
from guandan.engine.cards import HAND_SIZE
from guandan.engine.combinations import SMALLEST_BOMB
from guandan.engine.seats import seat_after

Features: TypeAlias = dict[str, float]

# In a full deck, a jack or better has this percentile.
_HIGH_PERCENTILE: Final = 0.55
_LIKELY: Final = 0.5


def best_options(view: View) -> list[Option]:
    """The turn's options, highest score first."""
    counter = CardCounter(view)
    planner, scorer = Planner(counter), Scorer(counter)
    return sorted(list_options(planner, scorer.to_beat), key=lambda option: -scorer.score(option, planner))


class Scorer:
    """Scores the options of one turn. `target` is the play to beat, and `rest` the hand that a move leaves."""

    def __init__(self, counter: CardCounter) -> None:
        view = counter.view
        self.view: Final = view
        self.counter: Final = counter
        self.to_beat: Final = None if view.to_beat is None else play_of(view.to_beat, counter)
        self.next_seat: Final = seat_after(view.seat)
        self.previous_seat: Final = seat_after(view.partner)
        cards = view.card_counts
        self.opponent_short: Final = max([0.0, *[_shortness(cards[seat]) for seat in counter.opponents]])
        self.partner_short: Final = _shortness(cards[view.partner])
        self.partner_ahead: Final = (len(view.hand) - cards[view.partner]) / HAND_SIZE if cards[view.partner] else 0.0
        self.progress: Final = 1 - len(view.hand) / HAND_SIZE
        self.no_bomb_chance: Final = counter.unbeaten_chance(Kind.BOMB, SMALLEST_BOMB, 0)

    def score(self, option: Option, planner: Planner) -> float:
        rest, score = Outlook(planner.plays(option.rest)), option.rest.worth
        for table, features in self.features(option.play, rest, option.source.wilds - option.rest.wilds):
            for name, amount in features.items():
                score += table[name] * amount
        return score

    def features(
        self, play: PlannedPlay | None, rest: Outlook, wilds_spent: int
    ) -> list[tuple[dict[str, float], Features]]:
        """Groups of features, each after the table of weights that applies to it."""
        hand, target = (weights.CARDS_KEPT, self._cards_kept(rest, wilds_spent)), self.to_beat
        if play is None:
            assert target is not None
            return [hand, (weights.PASS, self._pass(target))]
        if target is None:
            move = (weights.LEAD, self._lead(play, rest))
        elif self.view.partner_is_winning:
            move = (weights.BEAT_PARTNER, self._beat_partner(play, target, rest))
        else:
            table = weights.BEAT_WITH_BOMB if play.is_bomb else weights.BEAT_IN_KIND
            move = (table, self._beat_opponent(play, target, rest))
        return [hand, move, (weights.GOING_OUT, self._going_out(play, rest))]

    def _cards_kept(self, rest: Outlook, wilds_spent: int) -> Features:
        return {
            "wilds_spent": wilds_spent,
            "go_out_chance": rest.go_out_chance,
            "one_play": len(rest.plays) == 1,
            "one_play_and_bombs": rest.non_bombs <= 1 and rest.bombs > 0,
            "has_bomb": rest.bombs > 0,
            "plays_if_opponent_short": rest.non_bombs * self.opponent_short,
            "worth_if_opponent_short": rest.worth / 10 * self.opponent_short,
        }

    def _going_out(self, play: PlannedPlay, rest: Outlook) -> Features:
        """Features for who may go out because of this play, whether it is led or not."""
        next_goes_out = self._chance_to_go_out_on(self.next_seat, play)
        previous_goes_out = self._chance_to_go_out_on(self.previous_seat, play)
        return {
            "certain_to_go_out": play.unbeaten_chance == 1 and rest.is_unbeatable and self.no_bomb_chance == 1,
            "unbeaten_then_goes_out": play.unbeaten_chance * rest.go_out_chance,
            "unbeaten_then_last_play": play.unbeaten_chance * (len(rest.plays) == 1),
            "next_goes_out": next_goes_out,
            "previous_goes_out": previous_goes_out,
            "last_card_goes_out": max(next_goes_out, previous_goes_out) * (play.size == 1),
            "partner_goes_out": self._chance_to_go_out_on(self.view.partner, play),
            "short_next_follows": self._short_and_can_beat(self.next_seat, play),
            "short_previous_follows": self._short_and_can_beat(self.previous_seat, play),
            "short_partner_follows": self._short_and_can_beat(self.view.partner, play),
        }

    def _pass(self, target: PlannedPlay) -> Features:
        winner = self.view.winning_seat
        next_goes_out = 0.0 if winner == self.next_seat else self._chance_to_go_out_on(self.next_seat, target)
        return {
            "next_goes_out": next_goes_out,
            "last_card_goes_out": next_goes_out * (target.size == 1),
            "partner_goes_out": self._chance_to_go_out_on(self.view.partner, target) * (winner == self.previous_seat),
        }

    def _lead(self, play: PlannedPlay, rest: Outlook) -> Features:
        counter, partner, kind = self.counter, self.view.partner, play.kind
        backup = 0.0 if play.is_bomb else rest.backup_chance(play)
        partner_has_cards = self.view.card_counts[partner] > 0
        return {
            "single": kind is Kind.SINGLE,
            "pair": kind is Kind.PAIR,
            "full_house": kind is Kind.FULL_HOUSE,
            "bomb": play.is_bomb,
            "unbeaten_chance": play.unbeaten_chance,
            "backup": backup,
            "backup_then_goes_out": backup * rest.go_out_chance * (1 - play.unbeaten_chance),
            "weaker_play_kept": rest.count_weaker(play) > 0,
            "partner_passed_it": partner_has_cards and counter.passed_on(partner, kind, play.size),
            "opponents_passed_it": len(
                [seat for seat in counter.opponents if counter.passed_on(seat, kind, play.size)]
            ),
        }

    def _beat_opponent(self, play: PlannedPlay, target: PlannedPlay, rest: Outlook) -> Features:
        view = self.view
        assert view.winning_seat is not None
        winner_cards = view.card_counts[view.winning_seat]
        partner_beat_chance = (
            self._beat_chance(view.partner, target) if view.winning_seat == self.previous_seat else 0.0
        )
        return {
            "always": 1.0,
            "unbeaten_chance": play.unbeaten_chance,
            "on_bomb": target.is_bomb,
            "target_percentile": target.percentile,
            "last_chance": view.winning_seat == self.next_seat or not view.card_counts[view.partner],
            "partner_may_beat": partner_beat_chance,
            "winner_progress": 1 - winner_cards / HAND_SIZE,
            "winner_short": _shortness(winner_cards),
            "winner_may_have_one_play": winner_cards in (1, 2, 3, 5),
            "winner_has_four": winner_cards == 4,
            "partner_short": self.partner_short,
            "partner_is_out": view.card_counts[view.partner] == 0,
            "own_progress": self.progress,
            "own_lost_leads": min(rest.lost_leads, 5.0) / 5,
            "own_bombs": min(rest.bombs, 3) / 3,
            "go_out_chance": rest.go_out_chance,
        }

    def _beat_partner(self, play: PlannedPlay, target: PlannedPlay, rest: Outlook) -> Features:
        is_high = target.percentile >= _HIGH_PERCENTILE or target.size >= SMALLEST_BOMB
        has_reason = rest.go_out_chance >= _LIKELY or self._chance_to_go_out_on(self.next_seat, target) > 0
        return {
            "always": 1.0,
            "bomb": play.is_bomb,
            "target_percentile": target.percentile,
            "partner_unbeaten": 1 - self._beat_chance(self.next_seat, target),
            "partner_short": self.partner_short,
            "partner_ahead": self.partner_ahead,
            "needless": is_high and not has_reason,
            "go_out_chance": rest.go_out_chance,
        }

    def _chance_to_go_out_on(self, seat: int, play: PlannedPlay) -> float:
        """The chance that a seat goes out by beating this play with its whole hand."""
        if self.view.card_counts[seat] != play.size or play.is_bomb:
            return 0.0
        return self._beat_chance(seat, play) if play.size == 1 else 1 - play.percentile

    def _short_and_can_beat(self, seat: int, play: PlannedPlay) -> float:
        return _shortness(self.view.card_counts[seat]) * self._beat_chance(seat, play)

    def _beat_chance(self, seat: int, play: PlannedPlay) -> float:
        return self.counter.beat_chance(seat, play.kind, play.size, play.strength)


def _shortness(cards: int) -> float:
    """Near 1 for one card left, a half for seven, near 0 for a full hand, and 0 for a seat that is out."""
    return 1 / (1 + (cards / 7) ** 3) if cards else 0.0
