"""The strongest built-in strategy, which also gives the hints."""

from __future__ import annotations

from typing import Final, SupportsIndex

from guandan.bots.arranging import lay_out
from guandan.bots.endgame import winning_action
from guandan.bots.gifts import rank_gifts
from guandan.bots.options import Option
from guandan.bots.scoring import score_options
from guandan.bots.turn import require_turn
from guandan.engine import PASS, Action, Phase, View, WrongPhase, beats, readings
from guandan.engine.actions import report_for

_MOST_HINTS: Final = 5


def play_by_heuristic(view: View, seed: SupportsIndex = 0) -> Action:
    """The heuristic leaves nothing to chance, so the seed makes no difference."""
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
    return rank_gifts(view)[0]


def obvious_action(view: View) -> Action | None:
    """A forced pass, or a play of the whole hand."""
    if view.to_beat is not None and view.legal_actions[0].is_pass:
        return PASS
    # The strongest reading is the last, and the least likely to lose the partner its lead.
    for play in reversed(readings(view.hand, view.level, view.rules)):
        if view.to_beat is None or beats(play, view.to_beat, view.level, view.rules):
            return play
    return None


def action_for(option: Option, view: View) -> Action:
    if option.play is None:
        return PASS
    # The runs are laid out too, so that the play leaves them their cards.
    runs = option.source.runs
    plays = runs if option.play in runs else [*runs, option.play]
    action = lay_out(plays, view)[plays.index(option.play)]
    return action.with_report(report_for(len(view.hand) - len(action.cards)) if view.rules.manual_report else 0)


def _best_actions(view: View, most: int) -> list[Action]:
    if view.phase is not Phase.PLAY:
        return rank_gifts(view)[:most]
    obvious = obvious_action(view)
    if obvious is not None:
        return [obvious]
    actions = [action_for(scored.option, view) for scored in score_options(view)[:most]]
    winning = winning_action(view, actions[:1])
    return list(dict.fromkeys(actions if winning is None else [winning, *actions]))[:most]
