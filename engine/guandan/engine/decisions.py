"""From a seat's choice to the events that it causes within its deal."""

from __future__ import annotations

from collections.abc import Iterable
from typing import SupportsIndex

from guandan.engine import tribute, tricks
from guandan.engine.actions import PASS, Action
from guandan.engine.cards import Card, as_int
from guandan.engine.deal import Deal, Phase
from guandan.engine.events import Event
from guandan.engine.notation import Choice
from guandan.engine.view import View


def decide_in_deal(
    deal: Deal,
    view: View,
    choice: Action | Choice | str | Iterable[Card],
    report: SupportsIndex | None,
    first_leader: int | None,
) -> list[Event]:
    """`first_leader` overrides whoever the first deal's tribute would pick."""
    action = view.judge(choice)
    if action is PASS:
        return tricks.after_pass(deal, view.seat)
    if deal.phase is not Phase.PLAY:
        return tribute.after_choice(
            deal, view.seat, action, first_leader if view.deal_number == 1 else None, view.rules
        )
    if report is None:
        report = choice.report if isinstance(choice, Action) else action.report
    return tricks.after_play(deal, view.seat, action, as_int(report), view.rules)
