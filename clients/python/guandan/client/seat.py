"""One seat's side of a bot stream: which events it has seen, and which turn it has answered."""

from __future__ import annotations

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from time import monotonic
from typing import Final, NamedTuple, Protocol, TypeAlias

from guandan.client.errors import ClientError, Refusal, refusal_from_wire
from guandan.client.seat_player import BotFault, Reply, SeatPlayer
from guandan.client.seen_events import SeenEvents
from guandan.client.turn import Seating, Turn
from guandan.engine import Event, seen_by
from guandan.engine.deal import Deal, deal_after
from guandan.engine.events import MatchEnded, Played
from guandan.v1 import bot_service_pb2 as pb
from guandan.v1 import errors_pb2, events_pb2
from guandan.wire import action_to_wire, choice_to_wire, event_from_wire, view_from_wire

_log = logging.getLogger(__name__)

_CLOSING_SECONDS: Final = 5.0
_RESEND_SECONDS: Final = 0.1
_FAULT_LENGTH: Final = 500
# Any other refusal says nothing against the move itself.
_ILLEGAL: Final = frozenset(range(errors_pb2.ERROR_REASON_MALFORMED, errors_pb2.ERROR_REASON_STALE_TURN)) - {
    errors_pb2.ERROR_REASON_OUT_OF_TURN
}


Message: TypeAlias = pb.Turn | pb.Update | pb.RefusedAnswer | None
"""None asks whether the match ended while the stream was down."""


class Link(Protocol):
    """What a seat needs of its stream."""

    def send_ready(self, seating: Seating) -> None: ...
    def send_answer(self, answer: pb.Answer) -> None: ...
    async def report_fault(self, detail: str) -> None: ...
    async def fetch_log(self, seating: Seating) -> list[events_pb2.Event]: ...
    def start_over(self, seating: Seating, messages: Iterable[Message]) -> None: ...


class _Arrival(NamedTuple):
    message: Message
    time: float


class Seat:
    """Hands a player its messages in order from a task of its own, so that no seat waits for another."""

    def __init__(
        self, seating: Seating, make_player: Callable[[Seating], SeatPlayer], link: Link, replaces: Seat | None = None
    ) -> None:
        self.seating = seating
        self._link = link
        self._inbox: deque[_Arrival] = deque()
        self._arrived = asyncio.Event()
        self._player: SeatPlayer | None = None
        self._unfit = ""
        """Why the player could not be prepared."""
        self._is_ready = False
        self.is_over = False
        self._seen = SeenEvents()
        self._sequence = 0
        self._deal: Deal | None = None
        self._since_turn: list[Event] = []
        self._newest_turn = 0
        self._answer = pb.Answer()
        self._answer_time = 0.0
        self._refusal: Refusal | None = None
        self.task: asyncio.Task[None] = asyncio.create_task(self._run(make_player, replaces.task if replaces else None))

    def receive(self, message: Message) -> None:
        if isinstance(message, pb.Turn | pb.Update) and not self._seen.add(message):
            self._link.start_over(self.seating, [pb.Update(events=self._seen.repeated), message])
            return
        self._inbox.append(_Arrival(message, monotonic()))
        self._arrived.set()
        if isinstance(message, pb.Turn):
            self._newest_turn = message.number
        elif isinstance(message, pb.Update) and message.events and message.events[-1].HasField("match_ended"):
            self.wind_up()

    def rejoin(self) -> None:
        """A new stream has announced this seat."""
        self._seen.repeated = []
        if self._is_ready:
            self._link.send_ready(self.seating)

    def wind_up(self) -> None:
        """Nothing more will arrive, and a player that hangs must not keep the seat for ever."""
        if not self.is_over:
            self.is_over, self._newest_turn = True, 0
            self._arrived.set()
            timer = asyncio.get_running_loop().call_later(_CLOSING_SECONDS, self.task.cancel)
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
                    self._explain(error)

    async def _prepare(self, make_player: Callable[[Seating], SeatPlayer]) -> None:
        try:
            self._player = make_player(self.seating)
            await self._player.prepare()
        except Exception as error:
            self._unfit = self._explain(error)
        self._is_ready = True
        self._link.send_ready(self.seating)

    async def _handle(self, message: Message, time: float) -> None:
        if message is None:
            await self._look_for_end()
        elif isinstance(message, pb.RefusedAnswer):
            self._note_refusal(message.turn, message.refusal)
            if message.refusal.reason not in _ILLEGAL and message.turn == self._newest_turn:
                await asyncio.sleep(_RESEND_SECONDS)
        else:
            if message.events and not await self._fill_gap(message.events[0].sequence):
                self._link.start_over(self.seating, [message, *(arrival.message for arrival in self._inbox)])
                self._inbox.clear()
                return
            await self._take(message.events)
            if isinstance(message, pb.Turn) and message.number == self._newest_turn:
                await self._take_turn(message, time)

    async def _fill_gap(self, first_sent: int) -> bool:
        """A new stream starts at the current deal, so the end of an earlier one is read from the log.

        False if the log contradicts what the seat has seen.
        """
        if first_sent > self._sequence + 1 and self._sequence:
            try:
                log = await self._link.fetch_log(self.seating)
            except ClientError as error:
                _log.warning("events before %d were missed: %s", first_sent, error)
            else:
                if self._seen.contradicts(log):
                    return False
                await self._take(event for event in log if event.sequence < first_sent)
        return True

    async def _look_for_end(self) -> None:
        log = []
        with suppress(ClientError):
            log = await self._link.fetch_log(self.seating)
        if not log or log[-1].HasField("match_ended"):
            await self._take(log)
            self.wind_up()

    async def _take(self, messages: Iterable[events_pb2.Event]) -> None:
        fresh = []
        for message in messages:
            if message.sequence <= self._sequence:
                continue
            self._sequence = message.sequence
            event = event_from_wire(message)
            if event is None:
                # The only word of a refusal whose own message was lost with the connection.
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
        self._since_turn += fresh
        if isinstance(fresh[-1], MatchEnded):
            self.wind_up()
        if self._player is not None and not self._unfit:
            try:
                await self._player.observe(fresh)
            except Exception as error:
                await self._link.report_fault(self._explain(error))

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
                events=tuple(self._since_turn),
                refusal=refusal,
                deadline=time + message.time_left_ms / 1000 if message.HasField("time_left_ms") else None,
            )
            self._since_turn.clear()
            self._answer = await self._think(turn)
        elif time < self._answer_time:
            # The turn came again while the player was thinking, and that answer is on its way.
            return
        self._answer_time = monotonic()
        self._link.send_answer(self._answer)

    async def _think(self, turn: Turn) -> pb.Answer:
        match_id, seat, fault = self.seating.match_id, self.seating.seat, self._unfit
        if self._player is not None and not fault:
            try:
                reply = await self._player.answer(turn)
                action = choice_to_wire(*reply) if isinstance(reply, Reply) else action_to_wire(reply)
                return pb.Answer(match_id=match_id, seat=seat, turn=turn.number, action=action)
            except Exception as error:
                fault = self._explain(error)
        return pb.Answer(match_id=match_id, seat=seat, turn=turn.number, fault=fault)

    def _explain(self, error: Exception) -> str:
        """Log a player's failure, and word it for the server."""
        is_plain = isinstance(error, BotFault)
        detail = (str(error) or "the bot failed") if is_plain else f"{type(error).__name__}: {error}"
        _log.error("seat %d failed: %s", self.seating.seat, detail, exc_info=None if is_plain else error)
        return detail[:_FAULT_LENGTH].encode(errors="replace").decode()
