"""What a table must do next by itself, and when. It follows from the state alone, so a failed commit loses none."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from guandan.engine.seats import SEATS
from guandan.server.matches import lifecycle, moves
from guandan.server.matches.change import Change
from guandan.server.matches.clocks import Clocks
from guandan.server.matches.presence import Presence
from guandan.server.matches.state import MatchState
from guandan.server.settings import Settings
from guandan.v1 import match_pb2


class Duty:
    def __init__(self, at: float, decide: Callable[[MatchState], Change], *, thinks: bool = False) -> None:
        self.at = at
        self.decide = decide
        self.thinks = thinks
        """A built-in bot decides, which may take a while."""


def next_duty(state: MatchState, clocks: Clocks, presence: Presence, idle_since: float, settings: Settings) -> Duty:
    if presence.has_news and (news := _news(state, presence)):
        return Duty(-math.inf, news)
    if not state.has_started:
        return _while_waiting(state, presence, idle_since, settings)
    if state.stage == match_pb2.MATCH_STATE_PAUSED and state.header.tournament_id:
        # A tournament may stay paused for any time, and an expired table would void its pair.
        return Duty(math.inf, lifecycle.expire)
    at, due = idle_since + settings.idle_expiry_seconds, None
    for seat, turn in clocks.turns.items():
        moves_at = turn.server_moves_at if state.seats[seat].strategy else turn.deadline
        if moves_at < at:
            at, due = moves_at, seat
    if due is None:
        return Duty(at, lifecycle.expire)
    if strategy := state.seats[due].strategy:
        return Duty(at, partial(moves.play_for, seat=due, strategy=strategy), thinks=True)
    return Duty(at, lambda state: moves.time_out(state, due, clocks.turns[due].spent_ms(at)))


def _news(state: MatchState, presence: Presence) -> Callable[[MatchState], Change] | None:
    for seat in SEATS:
        away = seat in presence.dropped
        within_cap = not away or state.seats[seat].notes < lifecycle.MOST_NOTES
        if away != state.summary.match.seats[seat].away and within_cap:
            return partial(lifecycle.set_away, seat=seat, away=away)
        if seat in presence.returned and state.seats[seat].autoplay_imposed:
            return partial(lifecycle.set_autoplay, seat=seat, autoplay=False)
    presence.settle()
    return None


def _while_waiting(state: MatchState, presence: Presence, since: float, settings: Settings) -> Duty:
    expiry = Duty(since + settings.waiting_expiry_seconds, lifecycle.expire)
    if any(seat.player is None for seat in state.seats):
        return expiry
    absent = [
        number
        for number, seat in enumerate(state.seats)
        if seat.player and seat.player.kind == match_pb2.PLAYER_KIND_REMOTE_BOT
        if seat.strategy is None and number not in presence.ready
    ]
    start = partial(lifecycle.start, absent=absent)
    if not absent:
        return Duty(-math.inf, start)
    ready_ms = state.settings.clock.ready_ms
    return Duty(since + ready_ms / 1000, start) if ready_ms else expiry
