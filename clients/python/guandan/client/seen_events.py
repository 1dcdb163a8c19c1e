"""Notices that a server has lost events which it had already sent to a seat."""

from __future__ import annotations

from collections.abc import Iterable

from guandan.v1 import bot_service_pb2 as pb
from guandan.v1 import events_pb2


class SeenEvents:
    def __init__(self) -> None:
        self._times: dict[int, int] = {}
        """By sequence number."""
        self._last_sequence = 0
        self.repeated: list[events_pb2.Event] = []
        """What a new stream has sent so far, while all of that had been seen before."""

    def contradicts(self, events: Iterable[events_pb2.Event]) -> bool:
        return any(self._times.get(event.sequence, event.time_ms) != event.time_ms for event in events)

    def add(self, message: pb.Turn | pb.Update) -> bool:
        """False if the message cannot belong to the log that was seen so far."""
        events = message.events
        if events and events[0].sequence <= self._last_sequence and self.contradicts(events):
            return False
        sent = events or self.repeated
        if isinstance(message, pb.Turn) and sent and sent[-1].sequence < self._last_sequence:
            return False
        if events and events[-1].sequence > self._last_sequence:
            self._times.update((event.sequence, event.time_ms) for event in events)
            self._last_sequence, self.repeated = events[-1].sequence, []
        elif isinstance(message, pb.Update):
            self.repeated += events
        elif events:
            self.repeated = []
        return True
