"""A quick strategy that plans its hand and counts cards. It also gives the hints."""

from typing import Final, SupportsIndex

from guandan.bots.arranging import assign_cards
from guandan.bots.counting import CardCounter
from guandan.bots.endgame import winning_action
from guandan.bots.options import Option
from guandan.bots.planning import Planner, Split
from guandan.bots.scoring import best_options
from guandan.engine import PASS, Action, Card, Phase, View, WrongPhase, beats, readings, wild_card
from guandan.engine.actions import report_for
from guandan.engine.view import require_turn

_MOST_HINTS: Final = 5
# What the highest card is worth to the seat that is given it, in the units of `weights`.
_WORTH_TO_RECEIVER: Final = 4.0


def play_by_heuristic(view: View, seed: SupportsIndex = 0) -> Action:
    """The heuristic uses no randomness, so the seed makes no difference."""
    require_turn(view)
    return _best_actions(view, 1)[0]


def hints(view: View) -> list[Action]:
    """Up to five sensible legal actions, the heuristic's choice first. Empty out of turn."""
    return _best_actions(view, _MOST_HINTS) if view.seat in view.seats_to_act else []


def choose_card(view: View) -> Action:
    """The heuristic's tribute or return."""
    require_turn(view)
    if view.phase is Phase.PLAY:
        raise WrongPhase("no tribute or return is due: play or pass")
    return _cards_to_give(view)[0]


def obvious_action(view: View) -> Action | None:
    """A forced pass, or a play of the whole hand."""
    if view.to_beat is not None and view.legal_actions[0].is_pass:
        return PASS
    # The last reading is the strongest, so it is the likeliest to win the trick and give the partner the lead.
    for play in reversed(readings(view.hand, view.level, view.rules)):
        if view.to_beat is None or beats(play, view.to_beat, view.level, view.rules):
            return play
    return None


def action_for(option: Option, view: View) -> Action:
    if option.play is None:
        return PASS
    # The planned runs are given cards too, so that this play does not take a card that they need.
    runs = option.source.runs
    plays = runs if option.play in runs else [*runs, option.play]
    action = assign_cards(plays, view)[plays.index(option.play)]
    return action.with_report(report_for(len(view.hand) - len(action.cards)) if view.rules.manual_report else 0)


def _best_actions(view: View, limit: int) -> list[Action]:
    if view.phase is not Phase.PLAY:
        return _cards_to_give(view)[:limit]
    obvious = obvious_action(view)
    if obvious is not None:
        return [obvious]
    actions = [action_for(option, view) for option in best_options(view)[:limit]]
    winning = winning_action(view, actions[:1])
    return list(dict.fromkeys(actions if winning is None else [winning, *actions]))[:limit]


def _cards_to_give(view: View) -> list[Action]:
    """The legal tributes or returns, best first: the card whose loss harms the hand least. A wild comes last."""
    counter = CardCounter(view)
    planner = Planner(counter)
    splits = planner.splits()
    to_partner = any(paid.giver == view.partner and paid.receiver == view.seat for paid in view.tributes)

    def preference(action: Action) -> tuple[bool, float]:
        card = action.cards[0]
        if card is wild_card(view.level):
            return False, 0.0
        received = _WORTH_TO_RECEIVER * counter.percentile(card.rank)
        return True, _worth_without(card, splits, planner) + (received if to_partner else -received)

    return sorted(view.legal_actions, key=preference, reverse=True)


def _worth_without(card: Card, splits: list[Split], planner: Planner) -> float:
    with_card_spare = [split for split in splits if split.loose[card.rank] and planner.has_spare_copy(split, card)]
    return max([planner.without_play(split, planner.set_of(card.rank, 1)).worth for split in with_card_spare[:3]])
