"""Small tables, a bare bot stream, and ways to wait for things."""

import asyncio
import urllib.error
import urllib.request
from contextlib import aclosing, contextmanager, suppress

import grpc
import pytest
from prometheus_client.parser import text_string_to_metric_families

from guandan.client import ClientError, person
from guandan.client.client import connection_of
from guandan.client.errors import error_from_rpc
from guandan.engine import Position, parse_choice
from guandan.v1 import bot_service_pb2 as bots
from guandan.v1 import bot_service_pb2_grpc, match_pb2
from guandan.wire import choice_to_wire

HANDS = ("S3 H3 S9 SK", "S4 C4 C9 CK", "S5 C5 D9 DK", "S6 C6 H9 HK")
PATIENCE = 60


class Seated:
    """A created match, with a client for each of its tokens."""

    def __init__(self, client, created):
        self.created = created
        self.id = created.match.id
        self.tokens = list(created.seat_tokens)
        self.seats = [client.with_token(token) for token in self.tokens]
        self.host = client.with_token(created.host_token)
        self.guest = client.with_token(created.guest_token)

    async def snapshot(self, seat=None):
        return (await (self.guest if seat is None else self.seats[seat]).get_match(self.id)).snapshot

    async def play(self, seat, move, **options):
        return await self.seats[seat].act(self.id, (await self.snapshot(seat)).turn, move, **options)

    async def play_out(self):
        async with asyncio.timeout(PATIENCE):
            while (snapshot := await self.snapshot()).match.state == match_pb2.MATCH_STATE_PLAYING:
                await self.play(snapshot.view.seats_to_act[0], 0)

    async def event(self, kind, where=lambda event: True, viewer=None):
        """Waits for the first such event."""
        watching = (viewer or self.guest).watch_match(self.id, after_sequence=0)
        async with asyncio.timeout(PATIENCE), aclosing(watching) as messages:
            async for message in messages:
                for event in message.events:
                    if event.HasField(kind) and where(event):
                        return event
        raise AssertionError(f"the match ended without {kind}")

    async def events(self, viewer=None):
        return [event async for event in (viewer or self.guest).list_events(self.id)]


async def seat_table(client, players=None, *, start=None, seed=None, clock=None, **settings):
    """By default four people with four cards each, at level 2 for one deal, and seat 0 to lead."""
    settings = match_pb2.MatchSettings(**{"deals": 1, "clock": clock, **settings})
    if start is None and seed is None:
        start = Position(hands=HANDS, leader=0)
    created = await client.create_match(players or [person()] * 4, settings=settings, start=start, seed=seed)
    return Seated(client, created)


async def new_backend(admin, name):
    """A client with the token of a new backend."""
    return admin.with_token((await admin.create_account(name, is_backend=True)).secret)


async def finish_deal(table, *newcomers):
    """Plays for every person until the next deal has begun. Built-in bots and autoplay move by themselves."""
    deal = (await table.snapshot()).view.deal_number
    people = [client for client, token in zip(table.seats, table.tokens, strict=True) if token] + list(newcomers)
    async with asyncio.timeout(PATIENCE):
        while (await table.snapshot()).view.deal_number == deal:
            for client in people:
                snapshot = (await client.get_match(table.id)).snapshot
                is_on_autoplay = snapshot.match.seats[snapshot.seat].autoplay
                if snapshot.turn and snapshot.view.deal_number == deal and not is_on_autoplay:
                    await client.act(table.id, snapshot.turn, 0)


class BareBot:
    """One `Play` stream, read and written message by message."""

    def __init__(self, client, **hello):
        self._hello = bots.PlayRequest(hello=bots.Hello(**hello))
        stub = bot_service_pb2_grpc.BotServiceStub(connection_of(client).channel)
        self.call = stub.Play(metadata=connection_of(client).metadata)
        self._received = {name: [] for name in ("seatings", "refusals", "updates", "turns", "end")}

    async def __aenter__(self):
        # A write fails when the call has ended, and reading reports why it has.
        with suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):
            await self.call.write(self._hello)
        await self.read()
        return self

    async def __aexit__(self, *_):
        self.call.cancel()

    async def read(self):
        try:
            response = await asyncio.wait_for(self.call.read(), PATIENCE)
        except grpc.aio.AioRpcError as error:
            raise error_from_rpc(error, "the server") from None
        for field, value in response.ListFields():
            self._received[field.name] += [value] if field.name == "end" else value
        return response

    def unread(self, field):
        return self._received[field]

    async def next(self, field="turns"):
        # Heartbeats would keep each read from timing out.
        async with asyncio.timeout(PATIENCE):
            while not self._received[field]:
                await self.read()
        return self._received[field].pop(0)

    async def answer(self, turn, move=0, **fields):
        if isinstance(move, int):
            fields["legal_index"] = move
        elif move is not None:
            fields["action"] = choice_to_wire(parse_choice(move))
        answer = bots.Answer(**{"match_id": turn.match_id, "seat": turn.seat, "turn": turn.number, **fields})
        await self.call.write(bots.PlayRequest(answers=[answer]))


@contextmanager
def refused(reason):
    with pytest.raises(ClientError) as caught:
        yield caught
    assert caught.value.reason == reason, caught.value


async def until(condition):
    """Polls a condition, plain or async, that no event announces."""
    async with asyncio.timeout(PATIENCE):
        while not (await result if asyncio.iscoroutine(result := condition()) else result):
            await asyncio.sleep(0.01)


async def http_get(server, path, context=None):
    def fetch():
        url = f"{'https' if context else 'http'}://{server.http_address}{path}"
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        )
        try:
            with opener.open(url, timeout=PATIENCE) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    return await asyncio.to_thread(fetch)


async def metrics_of(server):
    """Each sample's value, by its name and then its label values."""
    _, text = await http_get(server, "/metrics")
    families = text_string_to_metric_families(text)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


async def first_outcome(client, method, *requests):
    """Calls any method, and returns "OK" or the reason for which it failed. A stream is read for one message."""
    path = f"/{method.containing_service.full_name}/{method.name}"
    options, data = (
        {"metadata": connection_of(client).metadata, "timeout": PATIENCE},
        [each.SerializeToString() for each in requests],
    )
    channel = connection_of(client).channel
    try:
        if method.server_streaming:
            opener = channel.stream_stream if method.client_streaming else channel.unary_stream
            call = opener(path)(iter(data) if method.client_streaming else data[0], **options)
            await call.read()
            call.cancel()
        else:
            await channel.unary_unary(path)(data[0], **options)
    except grpc.aio.AioRpcError as error:
        return error_from_rpc(error, "the server").reason
    return "OK"
