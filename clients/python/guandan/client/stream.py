"""One token's `BotService.Play` stream: it reconnects, batches what the seats say, and routes what they are told."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import aclosing
from functools import partial

import grpc

from guandan.client.client import Client, connection_of, with_endless_retries
from guandan.client.errors import ClientError
from guandan.client.retries import is_retried
from guandan.client.seat import Message, Seat
from guandan.client.seat_player import SeatPlayer
from guandan.client.turn import Seating
from guandan.v1 import bot_service_pb2 as pb
from guandan.v1 import bot_service_pb2_grpc, events_pb2, stream_pb2
from guandan.wire import rules_from_wire

_log = logging.getLogger(__name__)


class _Outbox:
    """What waits to be sent on one connection. It dies with it, since a new one asks again for what is missing."""

    def __init__(self) -> None:
        self.batch = pb.PlayRequest()
        self.filled = asyncio.Event()
        self._is_closed = False

    def close(self) -> None:
        self._is_closed = True
        self.filled.set()

    async def requests(self, hello: pb.Hello) -> AsyncIterator[pb.PlayRequest]:
        yield pb.PlayRequest(hello=hello)
        while await self.filled.wait() and not self._is_closed:
            self.filled.clear()
            batch, self.batch = self.batch, pb.PlayRequest()
            yield batch


class PlayStream:
    """Plays every seat of the client's token, each with a player of its own."""

    def __init__(self, client: Client, make_player: Callable[[Seating], SeatPlayer], *, capacity: int = 1) -> None:
        self._client = client
        self._connection = connection_of(client)
        self._stub = bot_service_pb2_grpc.BotServiceStub(self._connection.channel)
        self._make_player = make_player
        # The engine lists moves here, and only when asked, for less than it costs to decode them.
        self._hello = pb.Hello(capacity=capacity, omit_legal_actions=True, confirms_ready=True)
        self._seats: dict[tuple[str, int], Seat] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        """Of those seats, and of replaced ones that are still closing."""
        self._unannounced: set[tuple[str, int]] = set()
        self._outbox = _Outbox()

    async def run(self) -> None:
        """Returns when the server has nothing more for this token, or a newer stream has taken it."""
        try:
            async with aclosing(self._connection.follow(self._open)) as responses:
                async for response in responses:
                    self._route(response)
            if response.end.reason == stream_pb2.STREAM_END_REASON_REPLACED:
                _log.warning("another connection with the same token took over, so this one stops")
                return
            for seat in self._seats.values():
                seat.wind_up()
            await self._seats_closed()
        finally:
            self._outbox.close()
            for task in self._tasks:
                task.cancel()
            await self._seats_closed()

    def send_ready(self, seating: Seating) -> None:
        self._outbox.batch.ready.add(match_id=seating.match_id, seat=seating.seat)
        self._outbox.filled.set()

    def send_answer(self, answer: pb.Answer) -> None:
        self._outbox.batch.answers.append(answer)
        self._outbox.filled.set()

    async def report_fault(self, detail: str) -> None:
        await report_fault(self._client, detail)

    async def fetch_log(self, seating: Seating) -> list[events_pb2.Event]:
        events = with_endless_retries(self._client).list_events(seating.match_id, seat=seating.seat)
        return [event async for event in events]

    def start_over(self, seating: Seating, messages: Iterable[Message] = ()) -> None:
        """Give the seat a new player, which is told `messages` and nothing earlier."""
        _log.warning("the server lost events of match %s, so seat %d starts over", seating.match_id, seating.seat)
        key = (seating.match_id, seating.seat)
        self._seats[key].task.cancel()
        self._add_seat(seating)
        for message in messages:
            self._seats[key].receive(message)

    def _open(
        self, metadata: tuple[tuple[str, str], ...]
    ) -> grpc.aio.StreamStreamCall[pb.PlayRequest, pb.PlayResponse]:
        self._outbox.close()
        self._outbox = _Outbox()
        self._unannounced = set(self._seats)
        return self._stub.Play(self._outbox.requests(self._hello), metadata=metadata)

    def _route(self, response: pb.PlayResponse) -> None:
        for seating in response.seatings:
            self._seat(seating)
        for messages in (response.refusals, response.updates, response.turns):
            for message in messages:
                if seat := self._seats.get((message.match_id, message.seat)):
                    seat.receive(message)
        while self._unannounced:
            if seat := self._seats.get(self._unannounced.pop()):
                seat.receive(None)

    def _seat(self, message: pb.Seating) -> None:
        key = (message.match_id, message.seat)
        self._unannounced.discard(key)
        seat = self._seats.get(key)
        if seat and message.start_over:
            self.start_over(seat.seating)
        elif seat and not seat.is_over:
            seat.rejoin()
        else:
            rules, deals = rules_from_wire(message.settings.rules), message.settings.deals or None
            self._add_seat(Seating(match_id=message.match_id, seat=message.seat, rules=rules, deals=deals))

    def _add_seat(self, seating: Seating) -> None:
        key = (seating.match_id, seating.seat)
        seat = self._seats[key] = Seat(seating, self._make_player, self, self._seats.get(key))
        self._tasks.add(seat.task)
        seat.task.add_done_callback(partial(self._forget, key))

    def _forget(self, key: tuple[str, int], task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if key in self._seats and self._seats[key].task is task:
            del self._seats[key]
        if not task.cancelled() and (error := task.exception()):
            _log.error("seat %d of match %s is given up", key[1], key[0], exc_info=error)

    async def _seats_closed(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)


async def report_fault(client: Client, detail: str) -> None:
    """Have a crash counted against the client's token. Play goes on even if the report cannot be made."""
    connection = connection_of(client)
    try:
        stub = bot_service_pb2_grpc.BotServiceStub(connection.channel)
        await connection.call(stub.ReportFault, pb.ReportFaultRequest(detail=detail))
    except ClientError as error:
        _log.warning("a crash could not be reported: %s", error)


async def is_finished(client: Client) -> bool:
    """Whether the server has nothing more for the client's token. Asking replaces any stream that it has."""
    connection = connection_of(client)
    stub = bot_service_pb2_grpc.BotServiceStub(connection.channel)
    hello = pb.Hello(omit_legal_actions=True, confirms_ready=True)
    outbox = _Outbox()
    responses = connection.follow(lambda metadata: stub.Play(outbox.requests(hello), metadata=metadata))
    try:
        async with aclosing(responses), asyncio.timeout(None) as limit:
            async for response in responses:
                if response.turns:
                    return False
                # A stream with nothing to play says so at once.
                limit.reschedule(limit.when() or asyncio.get_running_loop().time() + 1)
        return True
    except TimeoutError:
        return False
    except ClientError as error:
        return not is_retried(error)
    finally:
        outbox.close()
