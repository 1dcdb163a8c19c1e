"""The events that a match log stands for, found by playing it again."""

from __future__ import annotations

from dataclasses import replace

from guandan.engine import Event, Match, Position, events, sort_cards, tribute
from guandan.engine.logs import Unreadable, first_fault
from guandan.engine.logs.reading import Log, LoggedDeal, read_log


class BadLog(Exception):
    """A match that cannot be replayed. Its text is one line for a person."""


def read_sound_log(value: object) -> Log:
    try:
        fault = first_fault(value)
    except Unreadable as error:
        raise BadLog(str(error)) from None
    if fault:
        raise BadLog(f"deal {fault.deal + 1} breaks the rules: {fault.why}")
    return read_log(value)


def events_of(log: Log) -> list[Event]:
    if not log.deals:
        return []
    match = Match(log.rules, start=_position(log.deals[0]), deals=None if log.ended else len(log.deals))
    told = list(match.opening)
    for deal, following in zip(log.deals, (*log.deals[1:], None), strict=True):
        for giver, _, card in (*deal.tribute, *deal.returns):
            told += match.apply(giver, [card])
        for seat, choice, missed_report in deal.actions:
            latest = match.apply(seat, choice, report=0 if missed_report else None)
            for event in latest:
                if not isinstance(event, events.DealStarted):
                    told.append(event)
                    continue
                # The engine has dealt hands of its own, which the log's replace.
                if following:
                    start = replace(event, hands=tuple(sort_cards(hand, event.level) for hand in following.hands))
                    opening = [start, *tribute.opening(start, start.previous_order[0], log.rules)]
                    match.record(opening)
                    told += opening
                break
    return told


def _position(deal: LoggedDeal) -> Position:
    fields = ("hands", "level", "team_levels", "level_team", "leader", "previous_order")
    return Position(**{field: getattr(deal, field) for field in fields})
