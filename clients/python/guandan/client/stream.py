"""One token's `BotService.Play` stream: it reconnects, batches the seats' answers, and routes their messages."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import aclosing
from functools import partial

import grpc

from guandan.client.client import Client, connection_of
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
    """What waits to be sent on one connection. It is lost with the connection, as the server repeats open turns."""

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
    """Plays every seat of a token, each with a player of its own."""

    def __init__(self, client: Client, token: str, make_player: Callable[[Seating], SeatPlayer], capacity: int) -> None:
        self._client, self._log_reader = client.with_token(token), client.with_token(token)
        # A log is read only after the stream has reached the server, so the server is waited for without limit.
        connection_of(self._log_reader).retry_for = math.inf
        self._stub = bot_service_pb2_grpc.BotServiceStub(connection_of(client).channel)
        self._make_player = make_player
        # Listing the legal moves here, and only if the bot asks for them, is cheaper than decoding the server's list.
        self._hello = pb.Hello(capacity=capacity, omit_legal_actions=True, confirms_ready=True)
        self._seats: dict[tuple[str, int], Seat] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        """The tasks of `_seats`, and of replaced seats that are still closing."""
        self._unannounced: set[tuple[str, int]] = set()
        """The seats from before a reconnection that the new stream has not mentioned yet."""
        self._outbox = _Outbox()

    async def run(self) -> None:
        """Returns when the server has nothing more for this token, or a newer stream has taken it."""
        try:
            async with aclosing(connection_of(self._client).follow(self._open)) as responses:
                async for response in responses:
                    self._route(response)
            if response.end.reason == stream_pb2.STREAM_END_REASON_REPLACED:
                _log.warning("another connection with the same token took over, so this one stops")
                return
            for seat in self._seats.values():
                seat.finish()
            await self._wait_for_seats()
        finally:
            self._outbox.close()
            for task in self._tasks:
                task.cancel()
            await self._wait_for_seats()

    def send_ready(self, seating: Seating) -> None:
        self._outbox.batch.ready.add(match_id=seating.match_id, seat=seating.seat)
        self._outbox.filled.set()

    def send_answer(self, answer: pb.Answer) -> None:
        self._outbox.batch.answers.append(answer)
        self._outbox.filled.set()

    async def report_fault(self, detail: str) -> None:
        await report_fault(self._client, detail)

    async def fetch_log(self, seating: Seating) -> list[events_pb2.Event]:
        return [event async for event in self._log_reader.list_events(seating.match_id, seat=seating.seat)]

    def start_over(self, seating: Seating, messages: Iterable[Message] = ()) -> None:
        """Give the seat a new player, which is told `messages` and nothing earlier."""
        _log.warning(
            "match %s does not go on from what seat %d was told, so it starts over", seating.match_id, seating.seat
        )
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
            self._take_seating(seating)
        for messages in (response.refusals, response.updates, response.turns):
            for message in messages:
                if seat := self._seats.get((message.match_id, message.seat)):
                    seat.receive(message)
        while self._unannounced:
            if seat := self._seats.get(self._unannounced.pop()):
                seat.receive(None)

    def _take_seating(self, message: pb.Seating) -> None:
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

    async def _wait_for_seats(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)


async def report_fault(client: Client, detail: str) -> None:
    """Have the server count a crash against the client's token. A report that cannot be made is only logged."""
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
                # A finished token's stream ends at once, so one that stays open for a second is not finished.
                limit.reschedule(limit.when() or asyncio.get_running_loop().time() + 1)
        return True
    except TimeoutError:
        return False
    except ClientError as error:
        return not is_retried(error)
    finally:
        outbox.close()
