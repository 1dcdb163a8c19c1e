"""Match logs as data: the match at any move, and each turn with its action and outcome."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import index
from typing import SupportsIndex

from guandan.engine.actions import Action
from guandan.engine.events import CardChosen, DealEnded, Event, Hands, MatchEnded, Played
from guandan.engine.logs.fields import Unreadable
from guandan.engine.logs.reading import LoggedMatch, move_sources, read_log, read_players
from guandan.engine.logs.verifying import first_position, replayed_events
from guandan.engine.match import Match
from guandan.engine.view import View


@dataclass(frozen=True, kw_only=True)
class LoggedTurn:
    """One move of a logged match: a tribute, a return, a play or a pass."""

    move: int
    """How many moves of the match came before it, so `load_match(log, move)` is the match at this turn."""
    view: View
    """What the seat knew. It holds no hidden card."""
    action: Action
    """With the suits that were played, which `view.legal_actions` may not list, and no report if that was missed."""
    source: str
    """Either "player", or why the server moved for the seat, such as "timeout" or "autoplay"."""
    player: str | None
    """The name of whoever held the seat, if the log has names."""
    deal_end: DealEnded | None
    """How this turn's deal ended. None if the log stops before that."""
    match_end: MatchEnded | None
    """None if the match was not played to its end."""


def load_match(log: object, move: SupportsIndex | None = None) -> Match:
    """The logged match after its first `move` moves, or after all. It can be played on, and gets the log's later deals.

    Raises `Unreadable` or `FaultFound` for a bad log, and `IndexError` for a move outside it.
    """
    logged = read_log(log)
    moves = _moves(replayed_events(logged))
    if not logged.deals:
        raise Unreadable("deals: no cards were dealt in this match, so there is nothing to load")
    count = len(moves) if move is None else index(move)
    if not 0 <= count <= len(moves):
        raise IndexError(f"the log has {len(moves)} moves, so move must be from 0 to {len(moves)}, not {count}")
    match = _MatchOfLog(logged)
    for seat, action in moves[:count]:
        match.apply(seat, action)
    return match


def turns(log: object) -> Iterator[LoggedTurn]:
    """Every move of a logged match, in order. Raises `Unreadable` or `FaultFound` at once, not while iterating."""
    logged = read_log(log)
    return _turns(logged, replayed_events(logged), read_players(log))


def _turns(
    log: LoggedMatch, events: Sequence[Event], names_by_place: dict[tuple[int, int], list[str]]
) -> Iterator[LoggedTurn]:
    if not log.deals:
        return
    deal_ends = dict(enumerate((event for event in events if isinstance(event, DealEnded)), 1))
    match_end = events[-1] if isinstance(events[-1], MatchEnded) else None
    match = _MatchOfLog(log)
    names: list[str] | None = None
    for move, ((seat, action), source) in enumerate(zip(_moves(events), move_sources(log), strict=True)):
        view = match.view(seat)
        names = names_by_place.get((view.deal_number - 1, len(view.history)), names)
        match.apply(seat, action)
        yield LoggedTurn(
            move=move,
            view=view,
            action=action,
            source=source,
            player=names[seat] if names else None,
            deal_end=deal_ends.get(view.deal_number),
            match_end=match_end,
        )


def _moves(events: Sequence[Event]) -> list[tuple[int, Action]]:
    return [
        (event.seat, event.action.with_report(0) if isinstance(event, Played) and event.missed_report else event.action)
        for event in events
        if isinstance(event, (Played, CardChosen)) and event.action is not None
    ]


class _MatchOfLog(Match):
    """Deals the hands of a log, which may lack the secret that they came from."""

    def __init__(self, log: LoggedMatch) -> None:
        self._logged_hands = [deal.hands for deal in log.deals]
        played_all_deals = log.ended is None and log.winner is None
        deals = len(log.deals) if played_all_deals else None
        super().__init__(log.rules, secret=log.secret, deals=deals, start=first_position(log.deals[0]))

    def _shuffled_hands(self, number: int) -> Hands:
        return self._logged_hands[number - 1] if number <= len(self._logged_hands) else super()._shuffled_hands(number)
