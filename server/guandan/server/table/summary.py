"""Sums a match's events up into its `Match` message, with nothing hidden."""

from typing import Final

from guandan.engine.seats import SEATS
from guandan.server.table.change import BY_PLAYER, Change, MoveRecord
from guandan.v1 import cards_pb2, events_pb2, match_pb2

_ABORTING: Final = (match_pb2.END_REASON_ABORTED, match_pb2.END_REASON_EXPIRED)


class _SeatTimes:
    """The figures that every move changes. They are kept out of the message, whose fields are slow to reach."""

    def __init__(self, seat: match_pb2.Seat) -> None:
        self.bank_ms: int = seat.bank_ms
        self.actions: int = seat.tally.actions
        self.think_ms: int = seat.tally.think_ms
        self.longest_think_ms: int = seat.tally.longest_think_ms

    def write_to(self, seat: match_pb2.Seat) -> None:
        seat.bank_ms = self.bank_ms
        if self.actions:
            tally = seat.tally
            tally.actions, tally.think_ms, tally.longest_think_ms = self.actions, self.think_ms, self.longest_think_ms


class Summary:
    def __init__(self, match: match_pb2.Match) -> None:
        self._match = match
        self._level = cards_pb2.RANK_UNSPECIFIED
        self._has_unwritten_times = False
        self._read_message()

    @property
    def match(self) -> match_pb2.Match:
        """Ask again after a move: the message is brought up to date only here."""
        if self._has_unwritten_times:
            self._has_unwritten_times = False
            for times, seat in zip(self._times, self._match.seats, strict=True):
                times.write_to(seat)
        return self._match

    def bank_ms(self, seat: int) -> int:
        return self._times[seat].bank_ms

    def after(self, change: Change) -> match_pb2.Match:
        """What the summary would be after a change, to be stored along with it."""
        copy = match_pb2.Match()
        copy.CopyFrom(self.match)
        future = Summary(copy)
        future._level = self._level
        future.record(change)
        return future.match

    def record(self, change: Change) -> None:
        if change.move is not None:
            self._count_move(change.move)
        for message in change.messages:
            self._record_message(message)

    def _record_message(self, event: events_pb2.Event) -> None:
        match = self._match
        match event.WhichOneof("body"):
            case "deal_started":
                match.state, self._level = match_pb2.MATCH_STATE_PLAYING, event.deal_started.level
            case "deal_ended":
                ended = event.deal_ended
                match.deals.add(level=self._level, order=ended.order, gain=ended.gain, team_levels=ended.team_levels)
            case "match_created":
                self._create(event.match_created, event.time_ms)
            case "seat_taken":
                match.seats[event.seat_taken.seat].player.CopyFrom(event.seat_taken.player)
            case "match_paused":
                match.state = match_pb2.MATCH_STATE_PAUSED
            case "match_resumed":
                match.state = match_pb2.MATCH_STATE_PLAYING
            case "presence_changed":
                match.seats[event.presence_changed.seat].away = event.presence_changed.away
            case "autoplay_changed":
                match.seats[event.autoplay_changed.seat].autoplay = event.autoplay_changed.autoplay
            case "action_refused":
                match.seats[event.action_refused.seat].tally.illegal += 1
            case "fault_reported":
                match.seats[event.fault_reported.seat].tally.crashes += 1
            case "match_ended":
                aborted = event.match_ended.outcome.reason in _ABORTING
                match.state = match_pb2.MATCH_STATE_ABORTED if aborted else match_pb2.MATCH_STATE_FINISHED
                match.outcome.CopyFrom(event.match_ended.outcome)
                match.end_time.FromMilliseconds(event.time_ms)

    def _create(self, created: events_pb2.MatchCreated, time_ms: int) -> None:
        match = self._match
        match.state = match_pb2.MATCH_STATE_WAITING
        match.settings.CopyFrom(created.settings)
        match.secret_hash, match.prearranged = created.secret_hash, created.prearranged
        match.create_time.FromMilliseconds(time_ms)
        match.seats.extend(match_pb2.Seat(bank_ms=created.settings.clock.bank_ms) for _ in SEATS)
        self._read_message()

    def _read_message(self) -> None:
        self._move_ms: int = self._match.settings.clock.move_ms
        self._times = [_SeatTimes(seat) for seat in self._match.seats]

    def _count_move(self, move: MoveRecord) -> None:
        times, think_ms, self._has_unwritten_times = self._times[move.seat], move.think_ms, True
        times.bank_ms = max(0, times.bank_ms - max(0, think_ms - self._move_ms))
        if move.source == BY_PLAYER:
            times.actions += 1
            times.think_ms += think_ms
            times.longest_think_ms = max(times.longest_think_ms, think_ms)
        elif move.source == events_pb2.ACTION_SOURCE_TIMEOUT:
            self._match.seats[move.seat].tally.timeouts += 1
