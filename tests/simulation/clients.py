"""The simulated bots, people and spectators. They follow docs/protocol.md, and misbehave while faults last."""

import asyncio
import math
from functools import partial
from typing import NamedTuple

from guandan.server.access.callers import Caller
from guandan.v1 import bot_service_pb2, cards_pb2, match_service_pb2, stream_pb2
from tests.simulation.checks import Check, require
from tests.simulation.faults import Fault
from tests.simulation.reading import Reading, seat_in
from tests.simulation.seats import Player
from tests.simulation.server import Connection, call

ANONYMOUS = Caller("simulation")


class Reader:
    """Keeps a stream open until it has seen all that there is, and comes back if the database loses some of it."""

    def __init__(self, world, token):
        self.token = token
        self.random = world.new_random()
        self.holder = None
        """Known once the server has recognised the token."""
        self.has_lost_token = False
        self._is_going_away = False
        self.connection = None
        self._connections = []
        self.number = len(world.readers)
        self._world = world
        world.readers.append(self)
        world.loop.spawn(self._stay_connected())

    @property
    def is_done(self):
        raise NotImplementedError

    @property
    def has_open_connection(self):
        return any(each.is_open for each in self._connections)

    def reconnect(self):
        if self.connection is not None:
            self.connection.task.cancel()

    def go_away(self):
        """For long enough that the seats may change meanwhile."""
        self._is_going_away = True
        self.reconnect()

    def open(self, server, connection, caller):
        """Returns the server's handler, which yields the stream's messages."""
        raise NotImplementedError

    def receive(self, connection, message):
        raise NotImplementedError

    async def _stay_connected(self):
        world, random = self._world, self.random
        await asyncio.sleep(random.uniform(0, 0.03))
        while True:
            await self._hold_connection()
            while self._may_stay_away():
                await world.next_revival()
            is_long_absence = self._is_going_away or (not world.faults.have_stopped and random.random() < 0.2)
            self._is_going_away = False
            await asyncio.sleep(random.uniform(0.02, 0.8 if is_long_absence else 0.15))

    def _may_stay_away(self):
        return self.is_done

    async def _hold_connection(self):
        faults, random = self._world.faults, self.random
        if not self._world.server.is_serving:
            return
        self._connect()
        while not self.connection.task.done():
            await asyncio.wait([self.connection.task], timeout=None if faults.have_stopped else random.uniform(0, 0.6))
            if self.connection.task.done() or not self._world.server.is_serving:
                continue
            if faults.happens(Fault.DROPPED_READER, random, 0.1):
                self.connection.task.cancel()
            elif faults.happens(Fault.REPLACED_READER, random, 0.1):
                self.connection.note_seats_lost()
                self._connect()

    def _connect(self):
        self.connection = Connection(self._world, self)
        self._connections.append(self.connection)


class _Choice(NamedTuple):
    fields: dict
    """For `Answer` or `ActRequest`."""
    ends_turn: bool


def _choose(world, reader, match, seat, turn, legal_actions):
    random = reader.random
    if world.faults.happens(Fault.ILLEGAL_ANSWER, random, 0.06):
        three_jokers = cards_pb2.Action(cards=[cards_pb2.CARD_HR] * 3)
        return _Choice(random.choice([{"legal_index": 10_000}, {"action": three_jokers}, {}]), ends_turn=False)
    # The longest of three, so that deals are short.
    index = max(random.choices(range(len(legal_actions)), k=3), key=lambda index: len(legal_actions[index].cards))
    if random.random() < 0.5:
        match.history.sent.add((reader.holder, seat, turn, index))
        return _Choice({"legal_index": index}, ends_turn=True)
    match.history.sent.add((reader.holder, seat, turn, tuple(sorted(legal_actions[index].cards))))
    return _Choice({"action": legal_actions[index]}, ends_turn=True)


def _thinking_seconds(world, random):
    return random.uniform(0.1, 0.8) if world.faults.happens(Fault.LATE_ANSWER, random, 0.05) else random.random() * 0.03


class Bot(Reader):
    """Plays by `BotService.Play`. It answers only when asked, so a turn that is never sent stops an untimed match."""

    def __init__(self, world, token, match=None):
        """Without a match it is an account's bot, which plays all the account's seats on one stream."""
        super().__init__(world, token)
        self._match = match
        self._hello = bot_service_pb2.Hello(
            capacity=self.random.choice([1, 2, 8]), confirms_ready=self.random.random() < 0.5
        )
        self._readings = {}
        """By connection, and then by match id and seat."""

    @property
    def is_done(self):
        readings = self._readings.get(self.connection, {})
        if (match := self._match) is not None:
            seats = match.history.log[-1].seats.seats_of(self.holder) if match.history.is_over else [None]
            is_gone = self.has_lost_token or (self.holder is not None and not seats)
            return (is_gone and not match.history.is_live) or any(
                match.has_nothing_more_for(readings.get((match.id, seat))) for seat in seats
            )
        # An account is not told when the database loses one of its seats.
        return all(
            reading.last is None or reading.last.is_lost or reading.has_seen_end for reading in readings.values()
        )

    def _may_stay_away(self):
        return self._match is not None and self.is_done

    def open(self, server, connection, caller):
        self._readings[connection] = {}
        return server.bots.play(self._requests(connection), caller)

    async def _requests(self, connection):
        yield bot_service_pb2.PlayRequest(hello=self._hello).SerializeToString()
        while True:
            request, on_arrival = await connection.requests.get()
            on_arrival()
            yield request.SerializeToString()

    def receive(self, connection, message):
        world, readings = self._world, self._readings[connection]
        world.record(self.number, message)
        response = bot_service_pb2.PlayResponse.FromString(message)
        for seating in response.seatings:
            self._take_seating(connection, seating)
        for update in response.updates:
            require((update.match_id, update.seat) in readings, Check.ORDER, "this seat was not announced", update)
            readings[update.match_id, update.seat].take_events(update.events, update.seat)
            if update.seat_lost:
                del readings[update.match_id, update.seat]
        for turn in response.turns:
            reading = readings[turn.match_id, turn.seat]
            reading.take_events(turn.events, turn.seat)
            reading.check_turn(turn)
            self._answer(connection, turn)

    def _take_seating(self, connection, seating):
        match, readings = self._world.matches[seating.match_id], self._readings[connection]
        reading = readings.setdefault((match.id, seating.seat), Reading(match.history, self.holder))
        is_new = (
            reading.last is None
            or reading.has_seen_end
            or (reading.last.is_lost and not self._kept_seat(match, reading, seating.seat))
        )
        require(is_new or seating.start_over, Check.ORDER, "a seat was announced again without start_over", seating)
        reading.start_over(seating.seat)
        # A seat token's holder ends with its player's id.
        who = self.holder if self._match is None else Player(self.holder, self.holder.rpartition("/")[2])
        match.presence.note_served(who, connection, self._world.loop.now)
        if self._hello.confirms_ready:
            request = bot_service_pb2.PlayRequest(ready=[bot_service_pb2.Ready(match_id=match.id, seat=seating.seat)])
            self._send(connection, _thinking_seconds(self._world, self.random), request, lambda: None)

    @staticmethod
    def _kept_seat(match, reading, seat):
        """Whether the database still has the event by which the bot came to the seat."""
        return any(stored.seats.stays[seat] is reading.last.seats.stays[seat] for stored in match.history.log)

    def _answer(self, connection, turn):
        world, random, match = self._world, self.random, self._world.matches[turn.match_id]
        sent_at = world.loop.now
        match.charges.contacts[turn.seat].append(sent_at)
        if world.faults.happens(Fault.FAULT_ANSWER, random, 0.03):
            choice = _Choice({"fault": f"crashed holding {list(turn.view.hand)}"}, ends_turn=True)
        else:
            choice = _choose(world, self, match, turn.seat, turn.number, turn.legal_actions)
        answer = bot_service_pb2.Answer(match_id=match.id, seat=turn.seat, turn=turn.number, **choice.fields)
        request = bot_service_pb2.PlayRequest(answers=[answer])

        def on_arrival():
            match.charges.arrivals[turn.seat, turn.number].append(world.loop.now)
            if choice.ends_turn and connection.lost_seats_at > world.loop.now:
                match.charges.answers[turn.seat, turn.number].append((sent_at, world.loop.now))

        seconds = _thinking_seconds(world, random)
        self._send(connection, seconds, request, on_arrival)
        if world.faults.happens(Fault.DUPLICATE_ANSWER, random, 0.1):
            self._send(connection, seconds + random.choice([0, 0.003, 0.3]) * random.random(), request, on_arrival)

    def _send(self, connection, seconds, request, on_arrival):
        self._world.loop.call_later(seconds, connection.requests.put_nowait, (request, on_arrival))


class Watcher(Reader):
    """Follows a match by `WatchMatch`, resuming after the last event that it saw."""

    def __init__(self, world, match, token=ANONYMOUS):
        super().__init__(world, token)
        self._match = match
        self._reading = Reading(match.history, None)
        self._readings = {}
        """By connection, since one that has been replaced may still deliver messages."""

    @property
    def is_done(self):
        history = self._match.history
        return self._match.has_nothing_more_for(self._reading) or (self.has_lost_token and not history.is_live)

    def open(self, server, connection, caller):
        request = match_service_pb2.WatchMatchRequest(match_id=self._match.id)
        last, self._reading = self._reading.last, Reading(self._match.history, self.holder)
        if last is not None:
            request.after_sequence, request.after_time_ms = last.event.sequence, last.event.time_ms
        self._reading.last, self._readings[connection] = last, self._reading
        self._match.charges.note_call(caller)
        return server.matches.watch_match(request, caller)

    def receive(self, connection, message):
        self._world.record(self.number, message.SerializeToString(deterministic=True))
        reading = self._readings[connection]
        if message.start_over:
            reading.start_over()
        reading.take_events(message.events, seat_in(message.snapshot))
        if message.HasField("snapshot"):
            is_current = reading.last is not None and reading.last.event.sequence == message.snapshot.sequence
            require(is_current, Check.ORDER, "a snapshot does not follow from the events before it", message)
            reading.check_snapshot(message.snapshot)
            self._match.charges.contacts[self.holder].append(self._world.loop.now)
        if message.end.reason == stream_pb2.STREAM_END_REASON_FINISHED:
            require(reading.has_seen_end, Check.ORDER, "the stream finished before the match's last event")


class Person(Watcher):
    """Plays by `WatchMatch`, `GetMatch` and `Act`, as a frontend does, wherever it sits and after it has left."""

    def __init__(self, world, token, match):
        super().__init__(world, match, token)
        self._has_turn = asyncio.Event()
        self._names_seat = self.random.random() < 0.5
        world.loop.spawn(self._play())

    def receive(self, connection, message):
        super().receive(connection, message)
        snapshot, last, now = message.snapshot, self._readings[connection].last, self._world.loop.now
        if snapshot.HasField("seat"):
            self._match.presence.note_served(last.seats.players[snapshot.seat], connection, now)
        elif snapshot.HasField("reserved_seat") and self.holder.startswith("seat/"):
            self._match.presence.note_served(last.seats.reserved[snapshot.reserved_seat], connection, math.inf)
        if snapshot.turn and not snapshot.match.seats[snapshot.seat].autoplay:
            self._has_turn.set()

    async def _play(self):
        request = match_service_pb2.GetMatchRequest(match_id=self._match.id)
        while await self._has_turn.wait():
            self._has_turn.clear()
            response = await self._call_until_answered("get_match", request, self._match.charges.note_call)
            if not isinstance(response, str):
                self._reading.check_snapshot(response.snapshot, response.legal_actions)
                if response.snapshot.turn:
                    await self._act(response.snapshot.seat, response.snapshot.turn, response.legal_actions)

    async def _act(self, seat, turn, legal_actions):
        world, match, sent_at = self._world, self._match, self._world.loop.now
        choice = _choose(world, self, match, seat, turn, legal_actions)
        named = seat if self._names_seat else None
        request = match_service_pb2.ActRequest(match_id=match.id, seat=named, turn=turn, **choice.fields)

        def on_arrival(caller):
            match.charges.note_call(caller)
            match.charges.arrivals[seat, turn].append(world.loop.now)
            if choice.ends_turn:
                match.charges.answers[seat, turn].append((sent_at, world.loop.now))

        send = partial(self._call_until_answered, "act", request, on_arrival)
        await asyncio.sleep(_thinking_seconds(world, self.random))
        response = await send()
        if isinstance(response, str):
            self._has_turn.set()
            return
        if named is None and match.history.has_lost_events:
            # The database may have lost the player's coming to that seat, and turn numbers are then used again.
            seat = getattr(response.event, response.event.WhichOneof("body")).seat
        move = self._reading.stored_as(response.event, seat)[-1]
        is_own = choice.ends_turn and move.mover == seat and move.event.decision.turn == turn
        is_own = is_own and move.seats.holders[seat] == self.holder
        require(is_own, Check.MOVES, "Act acknowledged another move than it was sent", request, response)
        if world.faults.happens(Fault.DUPLICATE_ANSWER, self.random, 0.2):
            world.spawn_client(self._act_again(send, move))

    async def _act_again(self, send, move):
        """So late that the player may have moved or left, and then sees the move as a spectator does."""
        await asyncio.sleep(self.random.choice([0, 0.3, 0.3]) * self.random.random())
        again = await send()
        is_same = not isinstance(again, str) and again.event in (move.seen_by(move.mover), move.seen_by(None))
        require(is_same or move.is_lost, Check.RETRIES, "a retry of Act got another result", move.event, again)

    async def _call_until_answered(self, method, request, on_arrival):
        while (response := await call(self._world, method, request, self.token, on_arrival)) == "UNAVAILABLE":
            await asyncio.sleep(self.random.uniform(0.02, 0.2))
        return response
