"""What does each further reader of large standings cost the server? Run `python -m tests.benchmarks.watchers`.

A round robin of 128 entries has a pair over in each encounter, and is paused. Each update follows a withdrawal, so the
first reader's figure includes loading the results. A ladder of 500 entrants is read without a change. The figures are
the server's CPU time, and that for another reader comes from the difference between 1 reader and 201.
"""

import asyncio
import math
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import httpx
from google.protobuf import json_format

from guandan.client import Client
from guandan.client.client import connection_of
from guandan.v1.ladder_service_pb2 import GetLadderStandingsRequest
from guandan.v1.tournament_pb2 import ENTRY_STATE_WITHDRAWN
from guandan.v1.tournament_service_pb2 import GetStandingsRequest
from tests.benchmarks.ladder_standings import fill
from tests.benchmarks.stored_deals import cpu_seconds, play, stretch
from tests.ladders.support import open_ladder
from tests.processes import ServerProcess
from tests.server.http_calls import bearer, envelope, envelopes

ENTRIES, READERS, UPDATES = 128, 201, 4
ROUTES = [("gRPC", ""), *((codec, compression) for codec in ("proto", "json") for compression in ("", "gzip"))]


class Reader:
    """Reads responses without decoding them."""

    def __init__(self, admin, http, path, request, codec, compression):
        self._channel, self._metadata = connection_of(admin).channel, connection_of(admin).metadata
        self._http, self._path, self._codec, self._compression = http, path, codec, compression or "identity"
        self._request = json_format.MessageToJson(request).encode() if codec == "json" else request.SerializeToString()

    async def get(self):
        if self._codec == "gRPC":
            return len(await self._channel.unary_unary(self._path)(self._request, metadata=self._metadata))
        headers = {"content-type": f"application/{self._codec}", "accept-encoding": self._compression}
        async with self._http.stream("POST", self._path, content=self._request, headers=headers) as response:
            return sum([len(chunk) async for chunk in response.raise_for_status().aiter_raw()])

    @asynccontextmanager
    async def watch(self):
        if self._codec == "gRPC":
            call = self._channel.unary_stream(self._path)(self._request, metadata=self._metadata)
            yield aiter(call)
            call.cancel()
            return
        headers = {"content-type": f"application/connect+{self._codec}", "connect-accept-encoding": self._compression}
        async with self._http.stream("POST", self._path, content=envelope(self._request), headers=headers) as response:
            yield (message async for _, message in envelopes(response))


async def next_update(messages):
    while len(update := await anext(messages)) < 1000:
        pass
    return len(update)


async def cost_of_updates(server, change, reads):
    """The milliseconds for each update, and its size."""
    await asyncio.gather(*(read() for read in reads))
    before = cpu_seconds(server)
    for _ in range(UPDATES):
        await change()
        size, *_ = await asyncio.gather(*(read() for read in reads))
    return 1000 * (cpu_seconds(server) - before) / UPDATES, size


async def cost_of_watching(server, change, reader, count):
    async with AsyncExitStack() as stack:
        streams = [await stack.enter_async_context(reader.watch()) for _ in range(count)]
        return await cost_of_updates(server, change, [partial(next_update, each) for each in streams])


async def cost_of_polling(server, change, reader, count):
    return await cost_of_updates(server, change, [reader.get] * count)


async def report(what, cost_of, reader_for):
    for route in ROUTES:
        (alone, size), (together, _) = [await cost_of(reader_for(*route), count) for count in (1, READERS)]
        further = (together - alone) / (READERS - 1)
        print(f"{what:19}{' '.join(route):11}{size / 1000:4.0f} kB{alone:6.0f} ms for one{further:7.1f} ms for another")


async def measure(server, tournament_id, ladder_id):
    http = httpx.AsyncClient(
        base_url=f"http://{server.http_address}",
        headers=bearer(server.admin_token),
        limits=httpx.Limits(max_connections=None),
        timeout=None,
        trust_env=False,
    )
    async with Client(server.grpc_address, server.admin_token) as admin, http:
        entered = iter(range(ENTRIES))

        async def withdraw_an_entry():
            await admin.set_entry_state(tournament_id, next(entered), ENTRY_STATE_WITHDRAWN)

        for method, cost_of in [("WatchTournament", cost_of_watching), ("GetStandings", cost_of_polling)]:
            request = GetStandingsRequest(tournament_id=tournament_id)
            reader_for = partial(Reader, admin, http, f"/guandan.v1.TournamentService/{method}", request)
            await report(method, partial(cost_of, server, withdraw_an_entry), reader_for)

        request = GetLadderStandingsRequest(ladder_id=ladder_id)
        reader_for = partial(Reader, admin, http, "/guandan.v1.LadderService/GetLadderStandings", request)
        await report("GetLadderStandings", partial(cost_of_polling, server, partial(asyncio.sleep, 0)), reader_for)


async def prepare(server):
    """Returns the ids of the tournament and the ladder."""
    tournament_id = await play(server.start())
    async with Client(server.grpc_address, server.admin_token) as admin:
        ladder = await open_ladder(admin)
    server.stop()
    stretch(server.database, ENTRIES, math.comb(ENTRIES, 2))
    await fill(server.database, ladder.id, rounds=1)
    return tournament_id, ladder.id


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ServerProcess(folder) as process:
        ids = asyncio.run(prepare(process))
        asyncio.run(measure(process.start(), *ids))
