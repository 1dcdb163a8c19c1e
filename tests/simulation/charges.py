"""The most time that a seat may be charged for a turn, by "What is never charged" in docs/guarantees.md."""

import math
from collections import defaultdict

from guandan.v1 import events_pb2
from tests.simulation.checks import Check, require

CHARGED_OF_A_STALL = 0.1
_ROUNDING_MS = 1
_KINDS_THAT_OPEN_TURNS = {"played", "play_started", "tribute_due", "tribute_paid"}


class Charges:
    """Of one match. The rest of the simulation adds what really happened, with times from the event loop."""

    def __init__(self, grace, stalls, rewinds, presence, loop):
        self.cut_offs = []
        """When the server restarted, or stopped the match to compare it with the database."""
        self.disk_waits = []
        """The start and end of each commit."""
        self.contacts = defaultdict(list)
        """When a seat was sent a turn, or a holder a snapshot, or a holder called. Any of these may start a clock."""
        self.answers = defaultdict(list)
        """By seat and turn, for each answer that must end it: when the turn was sent, and when the answer arrived."""
        self.arrivals = defaultdict(list)
        """By seat and turn, when each answer arrived, legal or not."""
        self._grace = grace
        self._stalls = stalls
        self._rewinds = rewinds
        self._presence = presence
        self._loop = loop

    def note_call(self, caller):
        self.contacts[caller.grant.holder].append(self._loop.now)

    def check(self, move, log, commit_started):
        """`move` is a stored event, and `log` the events up to it."""
        decision, seat = move.event.decision, move.mover
        is_timeout = decision.source == events_pb2.ACTION_SOURCE_TIMEOUT
        if not (decision.think_ms or is_timeout):
            return
        took_ms = 1000 * self._chargeable_seconds(move, commit_started) + _ROUNDING_MS
        require(decision.think_ms <= took_ms, Check.CHARGES, f"the player took {took_ms:.0f} ms at most", move.event)
        if is_timeout:
            clock = log[0].event.match_created.settings.clock
            earlier = [each.event.decision.think_ms for each in log[: move.event.sequence - 1] if each.mover == seat]
            allowed_ms = clock.move_ms + max(0, clock.bank_ms - sum(max(0, ms - clock.move_ms) for ms in earlier))
            is_due = (clock.move_ms or clock.bank_ms) and took_ms >= allowed_ms
            require(is_due, Check.CHARGES, f"a timeout after {took_ms:.0f} of {allowed_ms} ms", move.event)

    def _chargeable_seconds(self, move, commit_started):
        cut_off = max((at for at in self.cut_offs if at < commit_started), default=-math.inf)
        opened, pauses = _opening_and_pauses(move)
        opened = max(opened, cut_off)

        # The server rightly refuses an answer to a turn that it has since had to close and send again.
        last_closed = max([opened, *self._rewinds, *(resumed for _, resumed in pauses)])
        answers = self.answers[move.mover, move.event.decision.turn]
        end = min([commit_started, *(arrived for sent, arrived in answers if sent > last_closed)])

        # A seat cannot have used up its grace before that much time has passed.
        player = move.seats.players[move.mover]
        stops_waiting = max(min(self._connected_until(player, opened), self._grace), cut_off + self._grace, opened)
        contacts = self.contacts[move.mover] + self.contacts[player.holder]
        start = min([stops_waiting, *(at for at in contacts if at >= opened)])
        # A player who answers during a commit was thinking until then, so that commit is not taken off.
        arrivals = self.arrivals[move.mover, move.event.decision.turn]
        disk_waits = [
            (began, ended)
            for began, ended in self.disk_waits
            if ended < end and not any(began <= arrived <= ended for arrived in arrivals)
        ]
        return _length_outside(start, end, [*self._stalls, *pauses, *disk_waits])

    def _connected_until(self, player, opened):
        until = opened
        for stream, since in self._presence.streams_of(player).items():
            if since < opened:
                # A database that goes back can take the seat from a stream that stays open.
                until = max(until, min([stream.lost_seats_at, *(at for at in self._rewinds if at > since)]))
        return until


def _opening_and_pauses(move):
    """When the move's turn was stored as open, and the start and end of each pause since."""
    pauses, resumed, stored = [], math.inf, move.previous
    while stored.kind not in _KINDS_THAT_OPEN_TURNS:
        if stored.kind == "match_resumed":
            resumed = stored.stored_at
        elif stored.kind == "match_paused":
            pauses.append((stored.stored_at, resumed))
        stored = stored.previous
    return stored.stored_at, pauses


def _length_outside(start, end, intervals):
    """How much of the time from `start` to `end` lies in none of the intervals."""
    length = 0.0
    for begins, ends in sorted(interval for interval in intervals if interval[1] > start):
        length += max(0.0, min(begins, end) - start)
        start = max(start, ends)
    return length + max(0.0, end - start)
