"""Those who read the same standings share the work of making, encoding and compressing them."""

import asyncio
import gzip
import json
from contextlib import AsyncExitStack, aclosing

import pytest
from google.protobuf import json_format

from guandan.server.tournaments import director
from guandan.server.transport import connect_transport
from guandan.v1 import tournament_pb2 as pb
from guandan.v1.tournament_service_pb2 import WatchTournamentRequest, WatchTournamentResponse
from tests.ladders.support import hold_next_call, open_ladder
from tests.server.http_calls import MATCHES, bearer, envelope, envelopes, http_client
from tests.server.support import PATIENCE, seat_table
from tests.tournaments.test_service import BUILT_INS

TOURNAMENTS = "/guandan.v1.TournamentService"


@pytest.fixture
async def tournament_id(admin):
    """One that is open, so that nothing changes by itself."""
    return (await admin.create_tournament(pb.TournamentSettings(boards=1), BUILT_INS)).tournament.id


@pytest.fixture
async def live(admin, tournament_id, monkeypatch):
    """The tournament's director."""
    asked = calls_of(monkeypatch, director.Director, "snapshot")
    await admin.get_standings(tournament_id)
    return asked[0]


@pytest.fixture
async def http(server):
    async with http_client(server) as client:
        yield client


def calls_of(monkeypatch, owner, name):
    """A list to which the first argument of each call is added."""
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(
        owner, name, lambda first, *rest, **options: calls.append(first) or original(first, *rest, **options)
    )
    return calls


async def watch_over_http(stack, http, tournament_id, codec):
    request = WatchTournamentRequest(tournament_id=tournament_id)
    body = json_format.MessageToJson(request).encode() if codec == "json" else request.SerializeToString()
    headers = {"content-type": f"application/connect+{codec}", "connect-accept-encoding": "gzip"}
    call = http.stream("POST", f"{TOURNAMENTS}/WatchTournament", content=envelope(body), headers=headers)
    messages = (gzip.decompress(data) async for _, data in envelopes(await stack.enter_async_context(call)))
    if codec == "json":
        return (json_format.Parse(data, WatchTournamentResponse()) async for data in messages)
    return (WatchTournamentResponse.FromString(data) async for data in messages)


async def next_news(stream):
    while not (message := await anext(stream)).ListFields():
        pass
    return message


async def test_an_update_is_made_once_for_all_watchers_and_converted_once_for_each_route(
    admin, http, tournament_id, monkeypatch
):
    made = calls_of(monkeypatch, director, "standings_of")
    as_json = calls_of(monkeypatch, json_format, "MessageToDict")
    compressed = calls_of(monkeypatch, gzip, "compress")
    async with AsyncExitStack() as stack:
        streams = [await watch_over_http(stack, http, tournament_id, codec) for codec in ("json", "proto") * 3]
        streams += [await stack.enter_async_context(aclosing(admin.watch_tournament(tournament_id))) for _ in range(3)]
        for entries in (2, 3):
            first, *others = [await next_news(stream) for stream in streams]
            assert len(first.standings.rows) == entries and others == [first] * 8
            if entries == 2:
                await admin.enter_tournament(tournament_id, pb.Entry(name="third"))
        assert len(made) == 2
        assert [len(each.standings.rows) for each in as_json if each.ListFields()] == [2, 3]
        assert sum(b"house" in data for data in compressed) == 4

        await admin.cancel_tournament(tournament_id)
        for stream in streams:
            while not (last := await anext(stream)).HasField("end"):
                pass
            assert last.tournament.HasField("end_time") and len(last.standings.rows) == 3


async def test_those_who_wait_for_standings_share_them_and_a_later_caller_gets_newer_ones(
    admin, tournament_id, live, monkeypatch
):
    await admin.enter_tournament(tournament_id, pb.Entry(name="third"))
    await live.wait_until_loaded()
    is_computing, go_on = hold_next_call(monkeypatch, director, "standings_of")
    early = asyncio.gather(live.snapshot(), live.snapshot())
    await is_computing.wait()
    await admin.enter_tournament(tournament_id, pb.Entry(name="fourth"))
    late = asyncio.create_task(live.snapshot())
    go_on.set()
    first, second = await early
    assert first is second and len(first.response.standings.rows) == 3
    assert len((await late).response.standings.rows) == 4


async def test_a_watcher_joins_the_wait_that_another_began(live, monkeypatch):
    earlier = asyncio.create_task(live.wait_between_updates())
    await asyncio.sleep(0)
    monkeypatch.setattr(director, "_SECONDS_BETWEEN_UPDATES", 3600)
    async with asyncio.timeout(PATIENCE):
        await live.wait_between_updates()
    assert earlier.done()


async def test_polled_standings_are_turned_into_json_once_and_hands_are_not_kept(
    admin, http, tournament_id, monkeypatch
):
    ladder, table = await open_ladder(admin), await seat_table(admin)
    as_json = calls_of(monkeypatch, json_format, "MessageToDict")
    for path, request in [
        (f"{TOURNAMENTS}/GetStandings", {"tournamentId": tournament_id}),
        ("/guandan.v1.LadderService/GetLadderStandings", {"ladderId": ladder.id}),
    ]:
        responses = [(await http.post(path, json=request)).raise_for_status().json() for _ in range(3)]
        assert len(as_json) == len({json.dumps(each) for each in responses}) < 3
        as_json.clear()
    for _ in range(3):
        response = await http.post(f"{MATCHES}/GetMatch", json={"matchId": table.id}, headers=bearer(table.tokens[0]))
        assert response.json()["snapshot"]["view"]["hand"]
    assert len(as_json) == 3


def test_the_cache_goes_by_content_and_is_bounded(monkeypatch):
    monkeypatch.setattr(connect_transport, "_CACHED_BYTES", 50_000)
    converted = []
    upper = connect_transport.cached_by_content(lambda data: converted.append(data[:1]) or data.upper())
    for letter in "aabacbc":
        assert upper(letter.encode() * 10_000) == letter.upper().encode() * 10_000
    assert converted == [b"a", b"b", b"c", b"b"]
    assert [upper(b"d" * 30_000) for _ in range(2)] == [b"D" * 30_000] * 2
    assert converted[4:] == [b"d", b"d"]
