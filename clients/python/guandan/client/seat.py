"""One seat on a bot's stream: gives its player each event and turn exactly once, across reconnections."""

from __future__ import annotations

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import takewhile
from time import monotonic
from typing import TYPE_CHECKING, Final, TypeAlias

from guandan.client.errors import ClientError, Refusal, refusal_from_wire
from guandan.client.seat_player import BotFault, Reply, SeatPlayer
from guandan.client.turn import Seating, Turn
from guandan.engine import Event, seen_by
from guandan.engine.deal import Deal, deal_after
from guandan.engine.events import MatchEnded, Played
from guandan.v1 import bot_service_pb2 as pb
from guandan.v1 import errors_pb2, events_pb2
from guandan.wire import action_to_wire, choice_to_wire, event_from_wire, view_from_wire

if TYPE_CHECKING:
    from guandan.client.stream import PlayStream

_log = logging.getLogger(__name__)

_SECONDS_TO_FINISH: Final = 5.0
_RESEND_SECONDS: Final = 0.1
_GETTING_READY: Final = 0
_LONGEST_FAULT: Final = 500
# The refusals that mean the move itself is illegal. After any other, the same answer is sent again.
_ILLEGAL: Final = frozenset(range(errors_pb2.ERROR_REASON_MALFORMED, errors_pb2.ERROR_REASON_STALE_TURN)) - {
    errors_pb2.ERROR_REASON_OUT_OF_TURN
}

Message: TypeAlias = pb.Turn | pb.Update | pb.RefusedAnswer | None
"""None means that a new stream did not announce the seat, so it may have ended or been lost during the cut."""


class _SeenEvents:
    """The times of the events sent to a seat so far, which show when the server has lost some and replaced them."""

    def __init__(self) -> None:
        self._time_by_sequence: dict[int, int] = {}
        self._last_sequence = 0
        self.repeated: list[events_pb2.Event] = []
        """What a new stream has sent so far, while all of that had been seen before."""

    def contradicts(self, events: Iterable[events_pb2.Event]) -> bool:
        return any(self._time_by_sequence.get(event.sequence, event.time_ms) != event.time_ms for event in events)

    def add(self, message: pb.Turn | pb.Update) -> bool:
        """Record the message's events. False if they contradict, or end before, those that were seen earlier."""
        events = message.events
        if events and events[0].sequence <= self._last_sequence and self.contradicts(events):
            return False
        sent = events or self.repeated
        if isinstance(message, pb.Turn) and sent and sent[-1].sequence < self._last_sequence:
            return False
        if events and events[-1].sequence > self._last_sequence:
            self._time_by_sequence.update((event.sequence, event.time_ms) for event in events)
            self._last_sequence, self.repeated = events[-1].sequence, []
        elif isinstance(message, pb.Update):
            self.repeated += events
        elif events:
            self.repeated = []
        return True


class Seat:
    """Hands a player its messages in order from a task of its own, so that no seat waits for another."""

    def __init__(
        self, seating: Seating, make_player: Callable[[Seating], SeatPlayer], stream: PlayStream, replaces: Seat | None
    ) -> None:
        self.seating = seating
        self._stream = stream
        self._inbox: deque[tuple[Message, float]] = deque()
        """Each message with the time at which it arrived."""
        self._arrived = asyncio.Event()
        self._player: SeatPlayer | None = None
        self._prepare_error = ""
        self._is_ready = False
        self.is_over = False
        self._seen = _SeenEvents()
        self._sequence = 0
        self._deal: Deal | None = None
        self._events_since_turn: list[Event] = []
        self._newest_turn = 0
        self._answer = pb.Answer()
        self._answer_time = 0.0
        self._refusal: Refusal | None = None
        self._awaited: int | None = _GETTING_READY
        """The number of the last turn that arrived, until the player has answered it or was found to be late."""
        self.task: asyncio.Task[None] = asyncio.create_task(self._run(make_player, replaces.task if replaces else None))

    def receive(self, message: Message) -> None:
        if isinstance(message, pb.Update) and message.seat_lost:
            # What follows the player's leaving is another player's play, whose cards this one does not know.
            own = takewhile(lambda event: not self._loses_player(event), message.events)
            self._inbox.append((pb.Update(events=own), monotonic()))
            self.finish()
            return
        if isinstance(message, pb.Turn | pb.Update) and not self._seen.add(message):
            self._stream.start_over(self.seating, [pb.Update(events=self._seen.repeated), message])
            return
        if self._awaited is not None and isinstance(message, pb.Turn | pb.Update):
            self._log_if_late(message)
        self._inbox.append((message, monotonic()))
        self._arrived.set()
        if isinstance(message, pb.Turn):
            self._newest_turn = message.number
            if self._is_ready and message.number != self._answer.turn:
                self._awaited = message.number
        elif isinstance(message, pb.Update) and message.events and message.events[-1].HasField("match_ended"):
            self.finish()

    def _loses_player(self, event: events_pb2.Event) -> bool:
        seat, swap = self.seating.seat, event.seats_swapped
        if event.HasField("seats_swapped"):
            return not swap.from_next_deal and seat in (swap.first, swap.second)
        return event.HasField("seat_left") and event.seat_left.seat == seat

    def _log_if_late(self, message: pb.Turn | pb.Update) -> None:
        """The server has gone on without the player, so say where the player is."""
        seat, awaited = self.seating.seat, self._awaited
        for event in message.events:
            mover = event.played if event.HasField("played") else event.card_chosen
            timed_out = event.decision.source == events_pb2.ACTION_SOURCE_TIMEOUT and mover.seat == seat
            if awaited == _GETTING_READY and (timed_out or event.HasField("match_ended")):
                problem = "was not ready in time"
            elif timed_out and event.decision.turn == awaited:
                problem = f"did not answer turn {awaited} in time"
            else:
                continue
            self._awaited, where = None, self._player.whereabouts() if self._player else ""
            _log.error("seat %d %s%s", seat, problem, where and f", and is here now:\n{where}")
            return

    def rejoin(self) -> None:
        """Called when a new stream announces this seat, which the server then expects to say again that it is ready."""
        self._seen.repeated = []
        if self._is_ready:
            self._stream.send_ready(self.seating)

    def finish(self) -> None:
        """Nothing more will arrive. Let the player handle its inbox, and cancel it if that takes too long."""
        if not self.is_over:
            self.is_over, self._newest_turn = True, 0
            self._arrived.set()
            timer = asyncio.get_running_loop().call_later(_SECONDS_TO_FINISH, self.task.cancel)
            self.task.add_done_callback(lambda _: timer.cancel())

    async def _run(self, make_player: Callable[[Seating], SeatPlayer], previous: asyncio.Task[None] | None) -> None:
        if previous:
            # The player that is replaced may hold something that the new one needs, such as a bridge's port.
            await asyncio.wait([previous])
        try:
            await self._prepare(make_player)
            while self._inbox or not self.is_over:
                if self._inbox:
                    await self._handle(*self._inbox.popleft())
                else:
                    self._arrived.clear()
                    await self._arrived.wait()
        finally:
            if self._player is not None:
                try:
                    await self._player.close()
                except Exception as error:
                    log_failure(self.seating.seat, error)

    async def _prepare(self, make_player: Callable[[Seating], SeatPlayer]) -> None:
        try:
            self._player = make_player(self.seating)
            await self._player.prepare()
        except Exception as error:
            self._prepare_error = log_failure(self.seating.seat, error)
        self._is_ready, self._awaited = True, self._newest_turn or None
        if not self.is_over:
            self._stream.send_ready(self.seating)

    async def _handle(self, message: Message, time: float) -> None:
        if message is None:
            await self._finish_if_ended()
        elif isinstance(message, pb.RefusedAnswer):
            self._note_refusal(message.turn, message.refusal)
            if message.refusal.reason not in _ILLEGAL and message.turn == self._newest_turn:
                await asyncio.sleep(_RESEND_SECONDS)
        else:
            if message.events and not await self._fill_gap(message.events[0].sequence):
                self._stream.start_over(self.seating, [message, *(queued for queued, _ in self._inbox)])
                self._inbox.clear()
                return
            await self._pass_events(message.events)
            if isinstance(message, pb.Turn) and message.number == self._newest_turn:
                await self._take_turn(message, time)

    async def _fill_gap(self, first_sent: int) -> bool:
        """A new stream starts at the current deal, so the end of an earlier one is read from the log.

        False if the log contradicts what the seat has seen, or shows that its player sat elsewhere meanwhile.
        """
        if first_sent > self._sequence + 1 and self._sequence:
            try:
                log = await self._stream.fetch_log(self.seating)
            except ClientError as error:
                _log.warning("events before %d were missed: %s", first_sent, error)
            else:
                missed = [event for event in log if self._sequence < event.sequence < first_sent]
                if self._seen.contradicts(log) or any(map(self._loses_player, missed)):
                    return False
                await self._pass_events(missed)
        return True

    async def _finish_if_ended(self) -> None:
        """Finish if the match's log shows that it has ended, or cannot be read."""
        log = []
        with suppress(ClientError):
            log = await self._stream.fetch_log(self.seating)
        if not log or log[-1].HasField("match_ended"):
            await self._pass_events(log)
            self.finish()

    async def _pass_events(self, messages: Iterable[events_pb2.Event]) -> None:
        """Pass on to the player the events that it has not had yet."""
        fresh = []
        for message in messages:
            if message.sequence <= self._sequence:
                continue
            self._sequence = message.sequence
            event = event_from_wire(message)
            if event is None:
                # If the connection dropped before the refusal arrived, this event is the only record of it.
                if message.HasField("action_refused"):
                    self._note_refusal(message.action_refused.turn, message.action_refused.refusal)
                continue
            if not isinstance(event, Played):
                # The log of a finished match shows every hand.
                event = seen_by(event, self.seating.seat)
            self._deal = deal_after(self._deal, event)
            fresh.append(event)
        if not fresh:
            return
        self._events_since_turn += fresh
        if isinstance(fresh[-1], MatchEnded):
            self.finish()
        if self._player is not None and not self._prepare_error:
            try:
                await self._player.observe(fresh)
            except Exception as error:
                await self._stream.report_fault(log_failure(self.seating.seat, error))

    def _note_refusal(self, turn: int, refusal: errors_pb2.Refusal) -> None:
        if turn == self._answer.turn and refusal.reason in _ILLEGAL:
            self._refusal = refusal_from_wire(refusal)

    async def _take_turn(self, message: pb.Turn, time: float) -> None:
        is_repeat = message.number == self._answer.turn
        if not is_repeat or self._refusal is not None:
            refusal, self._refusal = self._refusal if is_repeat else None, None
            if refusal is not None:
                _log.warning("seat %d, turn %d was refused: %s", message.seat, message.number, refusal.message)
            turn = Turn(
                view=view_from_wire(message.view, self.seating.rules, self._deal),
                number=message.number,
                events=tuple(self._events_since_turn),
                refusal=refusal,
                deadline=time + message.time_left_ms / 1000 if message.HasField("time_left_ms") else None,
            )
            self._events_since_turn.clear()
            self._answer = await self._ask_player(turn)
            if self._awaited == turn.number and (turn.deadline is None or monotonic() < turn.deadline):
                self._awaited = None
        elif time < self._answer_time:
            # The turn came again while the player was thinking, and that answer is on its way.
            return
        self._answer_time = monotonic()
        if not self.is_over:
            self._stream.send_answer(self._answer)

    async def _ask_player(self, turn: Turn) -> pb.Answer:
        match_id, seat, fault = self.seating.match_id, self.seating.seat, self._prepare_error
        if self._player is not None and not fault:
            try:
                reply = await self._player.answer(turn)
                action = choice_to_wire(*reply) if isinstance(reply, Reply) else action_to_wire(reply)
                return pb.Answer(match_id=match_id, seat=seat, turn=turn.number, action=action)
            except Exception as error:
                fault = log_failure(seat, error)
        return pb.Answer(match_id=match_id, seat=seat, turn=turn.number, fault=fault)


def log_failure(seat: int, error: BaseException) -> str:
    """Log a player's failure, and return the text to report to the referee."""
    is_plain = isinstance(error, BotFault)
    detail = (str(error) or "the bot failed") if is_plain else f"{type(error).__name__}: {error}"
    _log.error("seat %d failed: %s", seat, detail, exc_info=None if is_plain else error)
    return detail[:_LONGEST_FAULT].encode(errors="replace").decode()
