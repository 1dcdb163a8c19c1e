"""Follows a slot's `Play` stream, to know when the server is waiting for it, and when it waited in vain."""

import mmap
from collections.abc import Callable
from pathlib import Path
from typing import Final

from guandan.v1 import bot_service_pb2 as pb
from guandan.v1 import events_pb2

_GETTING_READY: Final = 0
_COUNTER_BYTES: Final = 4


class OpenTurns:
    """It keeps a counter in `file` for the meter, which is odd while the slot has nothing to answer."""

    def __init__(self, file: Path, note: Callable[[str], None]) -> None:
        self.file = file
        self._note = note
        self._open: dict[tuple[str, int], int] = {}
        """For each match and seat, the number of the turn that it owes, or `_GETTING_READY`."""
        self._has_played: set[tuple[str, int]] = set()
        """A seat that this process has played needs no getting ready when a new stream announces it again."""
        self._confirms_ready = False
        file.write_bytes(bytes(_COUNTER_BYTES))
        with file.open("r+b") as opened:
            # Writing to shared memory wakes no process, as a message for each move would.
            self._counter = memoryview(mmap.mmap(opened.fileno(), _COUNTER_BYTES)).cast("I")

    def start_over(self) -> None:
        """For a new process, which may use its full share of the CPU until it has connected."""
        self._open.clear()
        self._has_played.clear()
        self._counter[0] = (self._counter[0] | 1) + 1

    def read_response(self, encoded: bytes) -> None:
        response = pb.PlayResponse.FromString(encoded)
        if response.seatings and self._confirms_ready:
            for seating in response.seatings:
                if (key := (seating.match_id, seating.seat)) not in self._has_played or seating.start_over:
                    self._open.setdefault(key, _GETTING_READY)
        if response.updates:
            for update in response.updates:
                self._look_for_lateness(update)
        turns = response.turns
        # By index, since iterating over a repeated field ends by raising an exception, which is slow.
        for index in range(len(turns)):
            turn = turns[index]
            if (key := (turn.match_id, turn.seat)) in self._open:
                self._look_for_lateness(turn)
            self._open[key] = turn.number
            self._has_played.add(key)
        if bool(self._open) == bool(self._counter[0] & 1):
            self._counter[0] += 1

    def read_request(self, encoded: bytes) -> int:
        """Returns the number of answers and other items in it."""
        request = pb.PlayRequest.FromString(encoded)
        if request.HasField("hello"):
            # The server tells a new stream everything that is still open.
            self._confirms_ready = request.hello.confirms_ready
            self._open.clear()
            self._counter[0] |= 1
        if request.ready:
            for ready in request.ready:
                self._close((ready.match_id, ready.seat), _GETTING_READY)
        answers = request.answers
        for index in range(len(answers)):
            answer = answers[index]
            self._close((answer.match_id, answer.seat), answer.turn)
        return len(answers) + len(request.ready)

    def _close(self, key: tuple[str, int], number: int) -> None:
        if self._open.get(key) == number:
            del self._open[key]
            if not self._open:
                self._counter[0] |= 1

    def _look_for_lateness(self, news: pb.Turn | pb.Update) -> None:
        key = (news.match_id, news.seat)
        if (owed := self._open.get(key)) is None:
            return
        for event in news.events:
            mover = event.played if event.HasField("played") else event.card_chosen
            if event.decision.source == events_pb2.ACTION_SOURCE_TIMEOUT and mover.seat == news.seat:
                if event.decision.turn == owed:
                    self._note(f"did not answer turn {owed} of seat {news.seat} in time, in match {news.match_id}")
                    self._close(key, owed)
            elif event.HasField("match_ended"):
                if owed == _GETTING_READY:
                    self._note(f"was not ready for seat {news.seat} when match {news.match_id} ended")
                self._close(key, owed)
