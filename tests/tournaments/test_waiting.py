"""Tournaments that are held up: by a limit on live matches, by the database, by absent bots, or by a pause."""

import asyncio
from contextlib import aclosing, suppress

import pytest
from structlog.testing import capture_logs

from guandan.client import Client, ClientError, person
from guandan.client.client import connection_of
from guandan.client.serving import serve_seats, serve_strategy
from guandan.server import Settings, running_server
from guandan.server.errors import StoreFailed
from guandan.server.tournaments.running_pairs import RunningPairs
from guandan.v1 import match_pb2, stream_pb2
from guandan.v1 import tournament_pb2 as pb
from guandan.v1.match_pb2 import MATCH_STATE_ABORTED, MATCH_STATE_PAUSED, MATCH_STATE_PLAYING, MATCH_STATE_WAITING
from guandan.v1.tournament_service_pb2 import WatchTournamentRequest
from guandan.v1.tournament_service_pb2_grpc import TournamentServiceStub
from tests.server.support import BareBot, refused, seat_table, until
from tests.tournaments.test_service import BUILT_INS, GREEDY, HOUSE_BOT, Event, background, gated

__all__ = ["background"]

LONG_CLOCK = match_pb2.Clock(move_ms=600_000)


async def says(event, words):
    async def has_words():
        return words in (await event.host.get_tournament(event.id)).waiting_for

    await until(has_words)


async def has_tables(event, *states):
    async def has_them():
        return sorted(await event.states()) == sorted(states)

    await until(has_them)


def hanging_bot(client, event):
    return serve_seats(gated(lambda _: True, asyncio.Event()), client, event.tokens[0], capacity=8)


async def outlast_the_expiry(client):
    """Waits for a match that began later to expire."""
    await (await seat_table(client)).event("match_ended")


@pytest.mark.parametrize(
    ("settings", "flag"),
    [({"max_matches_per_caller": 1}, "(--max-matches-per-caller)"), ({"max_matches": 1}, "(--max-matches)")],
)
async def test_at_a_limit_it_says_so_and_can_be_paused_cancelled_and_deleted(client, admin, flag):
    table = await seat_table(client, [person()])
    with capture_logs() as logs:
        event = await Event.start(client, *BUILT_INS, boards=3)
        await says(event, flag)
    assert [flag in line["cause"] for line in logs if line["event"] == "tournament waits for room"] == [True]
    await event.host.pause_tournament(event.id)
    assert (await client.get_tournament(event.id)).waiting_for == ""
    await event.host.cancel_tournament(event.id)
    assert (await client.get_tournament(event.id)).HasField("end_time")
    await admin.delete_tournament(event.id)
    assert [match.id async for match in admin.list_matches()] == [table.id]


@pytest.mark.parametrize("settings", [{"max_matches_per_caller": 1}, {"max_matches": 3}])
async def test_it_plays_on_within_the_limit_once_there_is_room(client, settings):
    tables = [await seat_table(client, [person()]) for _ in range(*settings.values())]
    event = await Event.start(client, *BUILT_INS, boards=2)
    await says(event, "limit on live matches")
    for table in tables:
        await table.host.abort_match(table.id)
    tournament, rows = await event.end()
    assert (tournament.state, tournament.waiting_for, rows["house"].pairs) == (pb.TOURNAMENT_STATE_FINISHED, "", 2)


@pytest.mark.parametrize("settings", [{"max_matches_per_caller": 3}])
async def test_a_pair_waits_for_room_for_both_tables_while_another_is_in_play(client, background):
    event = await Event.start(client, "a", HOUSE_BOT, boards=4, clock=LONG_CLOCK)
    background(hanging_bot(client, event))
    await says(event, "limit on live matches")
    await has_tables(event, MATCH_STATE_PLAYING, MATCH_STATE_PLAYING)
    assert [len(pair.match_ids) for pair in await event.pairs()] == [2, 0, 0, 0]


@pytest.mark.parametrize("settings", [{"max_matches_per_caller": 1}])
async def test_half_a_pair_is_paused_and_cancelled_and_gets_no_second_table(client, background):
    event = await Event.start(client, "a", HOUSE_BOT, boards=2, clock=LONG_CLOCK)
    background(hanging_bot(client, event))
    await has_tables(event, MATCH_STATE_PLAYING)
    await event.host.pause_tournament(event.id)
    assert await event.states() == [MATCH_STATE_PAUSED]
    await event.host.cancel_tournament(event.id)
    assert await event.states() == [MATCH_STATE_ABORTED]
    pairs = [(pair.state, len(pair.match_ids)) for pair in await event.pairs()]
    assert pairs == [(pb.PAIR_STATE_VOID, 1), (pb.PAIR_STATE_VOID, 0)]


@pytest.mark.parametrize("settings", [{"max_matches_per_caller": 1}])
async def test_the_only_table_of_a_pair_is_sealed_until_the_tournament_ends(client, admin, background):
    event = await Event.start(client, "a", HOUSE_BOT, boards=1, clock=LONG_CLOCK)
    background(hanging_bot(client, event))
    await has_tables(event, MATCH_STATE_PLAYING)
    await event.host.pause_tournament(event.id)
    [table] = [match async for match in client.list_matches()]
    await admin.abort_match(table.id)
    with refused("SEALED"):
        await client.get_match_log(table.id)
    await event.host.cancel_tournament(event.id)
    [listed] = [match async for match in client.list_matches()]
    assert not listed.sealed and listed.secret
    assert listed.secret in str(await client.get_match_log(table.id))


async def test_a_large_tournament_creates_and_aborts_a_few_tables_at_a_time(server, client, monkeypatch):
    """Other tables wait for as long as one commit's tables take to prepare."""
    write, batches = server.database.write, []

    async def count_tables(*statements):
        batches.append(sum(" matches SET state" in each.sql or "INTO matches" in each.sql for each in statements))
        await write(*statements)

    monkeypatch.setattr(server.database, "write", count_tables)
    bots = [pb.Entry(name=name, strategy="heuristic") for name in "ab"]
    event = await Event.start(client, *bots, matches=200, concurrency=1000)
    await has_tables(event, *[MATCH_STATE_PLAYING] * 200)
    await event.host.cancel_tournament(event.id)
    assert await event.states() == [MATCH_STATE_ABORTED] * 200
    assert 0 < max(batches) <= 64


@pytest.mark.parametrize("settings", [{"max_matches_per_caller": 3}])
@pytest.mark.slow
async def test_the_sequential_test_stops_at_a_limit_and_leaves_no_live_match(client):
    event = await Event.start(client, *BUILT_INS, boards=1000, sprt=pb.Sprt(elo1=60))
    tournament, _ = await event.end()
    assert len(await event.states()) <= 2 * (tournament.pairs_done + 1)
    assert set(await event.states()) <= {match_pb2.MATCH_STATE_FINISHED, MATCH_STATE_ABORTED}


@pytest.mark.parametrize("settings", [{"grace_seconds": 0}])
@pytest.mark.parametrize("failing", ["INSERT", "log_entries"], ids=["every write", "the tables' writes"])
async def test_while_the_database_fails_it_says_so_and_cancelling_is_refused(server, client, monkeypatch, failing):
    event, write = await Event.start(client, *BUILT_INS, matches=1000, concurrency=1), server.database.write
    await has_tables(event, MATCH_STATE_PLAYING, MATCH_STATE_PLAYING)

    async def fail(*statements):
        if any(failing in statement.sql for statement in statements):
            raise StoreFailed("disk I/O error")
        await write(*statements)

    monkeypatch.setattr(server.database, "write", fail)
    await says(event, "database")
    async with Client(server.grpc_address, server.admin_token, retry_for=0) as impatient:
        with refused("UNAVAILABLE"):
            await impatient.cancel_tournament(event.id)
    monkeypatch.undo()
    await event.host.cancel_tournament(event.id)
    assert (await client.get_tournament(event.id)).HasField("end_time")


async def test_it_names_the_entries_whose_bots_are_not_connected(client, background):
    event = await Event.start(client, "a", "b", boards=1, clock=LONG_CLOCK)
    await says(event, 'the bots of "a", "b" to connect')
    background(serve_strategy(GREEDY, client, event.tokens[0]))
    await says(event, 'the bots of "b" to connect')


@pytest.mark.parametrize("restart", [False, True])
async def test_a_pause_outlasts_the_idle_expiry(tmp_path, background, restart):
    stored = Settings(
        grpc_port=0, http_port=0, database=str(tmp_path / "paused.db"), idle_expiry_seconds=1, grace_seconds=0
    )

    async def finish(client, event):
        await outlast_the_expiry(client)
        assert await event.states() == [MATCH_STATE_PAUSED] * 2
        await event.host.resume_tournament(event.id)
        await serve_strategy(GREEDY, client, event.tokens[0])
        row = (await event.end())[1]["a"]
        assert (row.pairs, row.forfeits) == (1, 0)

    async with running_server(stored) as server, Client(server.grpc_address, "") as client:
        event = await Event.start(client, "a", HOUSE_BOT, boards=1, clock=LONG_CLOCK)
        bot, host_token = background(hanging_bot(client, event)), event.host_token
        await has_tables(event, MATCH_STATE_PLAYING, MATCH_STATE_PLAYING)
        await event.host.pause_tournament(event.id)
        bot.cancel()
        if not restart:
            return await finish(client, event)
    async with running_server(stored) as server, Client(server.grpc_address, "") as client:
        event.host = client.with_token(host_token)
        return await finish(client, event)


@pytest.mark.parametrize("settings", [{"idle_expiry_seconds": 1.1, "waiting_expiry_seconds": 1}])
@pytest.mark.parametrize("comes_back", [True, False])
async def test_a_pause_stops_the_ready_time_of_tables_that_have_not_started(client, background, comes_back):
    event = await Event.start(client, "a", HOUSE_BOT, boards=1, clock=match_pb2.Clock(move_ms=600_000, ready_ms=1000))
    never_ready = [BareBot(client.with_token(token), confirms_ready=True) for token in event.tokens[0]]
    await asyncio.gather(*(bot.__aenter__() for bot in never_ready))
    await has_tables(event, MATCH_STATE_WAITING, MATCH_STATE_WAITING)
    await event.host.pause_tournament(event.id)
    await outlast_the_expiry(client)
    assert await event.states() == [MATCH_STATE_PAUSED] * 2
    if comes_back:
        background(serve_strategy(GREEDY, client, event.tokens[0]))
    await event.host.resume_tournament(event.id)
    row = (await event.end())[1]["a"]
    assert (row.pairs, row.absences) == (1, 0 if comes_back else 2)


async def test_a_watcher_is_told_to_reconnect_when_the_director_stops_early(client, monkeypatch):
    event = await Event.start(client, "a", "b", boards=1)
    call = TournamentServiceStub(connection_of(client).channel).WatchTournament(
        WatchTournamentRequest(tournament_id=event.id), timeout=60
    )
    async with aclosing(aiter(call)) as messages:
        await anext(messages)
        monkeypatch.setattr(RunningPairs, "take_ended", lambda _: 1 / 0)
        assert [message async for message in messages][-1].end.reason == stream_pb2.STREAM_END_REASON_RECONNECT


async def test_a_tournament_says_that_it_waits_for_a_match_that_the_admin_paused(admin):
    entries = [pb.Entry(name=name, strategy="random") for name in "ab"]
    created = await admin.create_tournament(pb.TournamentSettings(matches=2), entries, start=True, seed=1)
    event_id, match_id = created.tournament.id, f"{created.tournament.id}-1-1"

    async def pause():
        with suppress(ClientError):
            await admin.pause_match(match_id)
        return match_id in (await admin.get_tournament(event_id)).waiting_for

    await until(pause)
    await admin.cancel_tournament(event_id)
