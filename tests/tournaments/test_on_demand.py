"""Entries whose bots are started only while the server needs them."""

import asyncio
from collections import Counter

import pytest

from guandan.client import Client
from guandan.client.serving import serve_seats, serve_strategy
from guandan.server import Settings, running_server
from guandan.server.tournaments import attendance
from guandan.v1 import match_pb2
from guandan.v1 import tournament_pb2 as pb
from guandan.v1.match_pb2 import MATCH_STATE_FINISHED, MATCH_STATE_PLAYING
from tests.server.support import refused, seat_table, until
from tests.tournaments.test_service import GREEDY, HOUSE_BOT, Event, background, gated
from tests.tournaments.test_waiting import has_tables

__all__ = ["background"]

PATIENT = match_pb2.Clock(move_ms=600_000, ready_ms=600_000)


def on_demand(*names):
    return [pb.Entry(name=name, on_demand=True) for name in names]


async def needed(event):
    return {entry.name for entry in (await event.host.get_tournament(event.id)).entries if entry.is_needed}


async def needs(event, *names):
    async def is_so():
        return await needed(event) == set(names)

    await until(is_so)


async def run_when_needed(event, never=()):
    """Starts and stops greedy bots as a runner does. Returns each one's starts, and the most needed at once."""
    bots, starts, most = {}, Counter(), 0
    try:
        while not (tournament := await event.host.get_tournament(event.id)).HasField("end_time"):
            most = max(most, sum(entry.is_needed for entry in tournament.entries))
            for entry, tokens in zip(tournament.entries, event.tokens, strict=True):
                if entry.is_needed and entry.name not in bots and entry.name not in never:
                    bots[entry.name] = asyncio.create_task(serve_strategy(GREEDY, event.host, tokens))
                    starts[entry.name] += 1
                elif not entry.is_needed and entry.name in bots:
                    bots.pop(entry.name).cancel()
            await asyncio.sleep(0.02)
    finally:
        for bot in bots.values():
            bot.cancel()
        await asyncio.gather(*bots.values(), return_exceptions=True)
    assert not any(entry.is_needed for entry in tournament.entries)
    return starts, most


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "chosen", "most_starts"),
    [
        # Without keeping an entry from one encounter to the next, these 4 would start 12 times for each other alone.
        (4, {"boards": 1}, 9),
        (4, {"boards": 1, "format": pb.FORMAT_SWISS, "rounds": 2}, 8),
        (3, {"boards": 1, "format": pb.FORMAT_KNOCKOUT, "tie_breaks": 1}, 6),
        (1, {"boards": 3, "sprt": pb.Sprt()}, 1),
    ],
)
async def test_the_results_are_those_of_bots_that_run_throughout(client, background, size, chosen, most_starts):
    entries, outcomes = [*on_demand(*"abcd"[:size]), pb.Entry(name="house", strategy="random")], []
    for is_on_demand in (True, False):
        for entry in entries:
            entry.on_demand = is_on_demand
        event = await Event.start(client, *entries, clock=PATIENT, max_needed_entries=2, **chosen)
        if is_on_demand:
            starts, most = await run_when_needed(event)
            assert most == min(size, 2) and set(starts) == set("abcd"[:size]) and starts.total() <= most_starts
        else:
            for tokens in event.tokens[:size]:
                background(serve_strategy(GREEDY, client, tokens))
        await event.end()
        outcomes.append([(pair.entries, pair.scores, pair.forfeited_entries) for pair in await event.pairs()])
    assert outcomes[0] == outcomes[1]
    assert any(pair.tie_break for pair in await event.pairs()) == ("tie_breaks" in chosen)


@pytest.mark.slow
async def test_only_those_that_never_come_are_absent_however_long_the_others_wait_for_their_turn(client):
    entries = [*on_demand("broken", "a", "b"), pb.Entry(name="remote"), HOUSE_BOT]
    clock = match_pb2.Clock(move_ms=600_000, ready_ms=3000)
    event = await Event.start(client, *entries, boards=1, clock=clock, max_needed_entries=2)
    _, most = await run_when_needed(event, never=["broken"])
    _, rows = await event.end()
    assert {name: row.absences for name, row in rows.items()} == {"broken": 8, "a": 0, "b": 0, "remote": 8, "house": 0}
    assert most == 2


async def test_need_follows_the_pairs_through_a_pause_a_restart_and_a_withdrawal(tmp_path, background):
    stored = Settings(grpc_port=0, http_port=0, database=str(tmp_path / "guandan.db"))
    async with running_server(stored) as server, Client(server.grpc_address, "") as client:
        with refused("INVALID_REQUEST"):
            await Event.start(client, *on_demand(*"ab"), boards=1, max_needed_entries=1)
        event = await Event.start(client, *on_demand(*"abc"), boards=1, clock=PATIENT, max_needed_entries=2)
        await needs(event, "a", "b")
        # The third connects unasked, and gets no table.
        bots = [background(serve_seats(gated(bool, asyncio.Event()), client, own, capacity=8)) for own in event.tokens]
        await has_tables(event, *[MATCH_STATE_PLAYING] * 2)
        await event.host.pause_tournament(event.id)
        assert await needed(event) == {"a", "b"}
        for bot in bots:
            bot.cancel()
    async with running_server(stored) as server, Client(server.grpc_address, "") as client:
        event.host = client.with_token(event.host_token)
        assert await needed(event) == {"a", "b"}
        await event.host.set_entry_state(event.id, 0, pb.ENTRY_STATE_WITHDRAWN)
        await event.host.resume_tournament(event.id)
        await needs(event, "b", "c")
        await run_when_needed(event)
        assert [list(pair.forfeited_entries) for pair in await event.pairs()] == [[0], [0], []]


async def test_connections_from_before_a_release_get_no_pair_until_they_are_replaced(client, background, monkeypatch):
    monkeypatch.setattr(attendance, "_STOPPING_SECONDS", 600)
    # The house bot waits for the absent third entry, which keeps the tournament running.
    event = await Event.start(
        client, HOUSE_BOT, *on_demand("a"), "away", boards=1, clock=PATIENT, format=pb.FORMAT_GAUNTLET
    )
    background(serve_strategy(GREEDY, client, event.tokens[1]))
    await has_tables(event, *[MATCH_STATE_FINISHED] * 2)
    await needs(event)
    await event.host.replay_pair(event.id, 1)
    await needs(event, "a")
    await (await seat_table(client, clock={"move_ms": 300})).event("played")
    assert (await event.pairs())[2].state == pb.PAIR_STATE_SCHEDULED
    background(serve_strategy(GREEDY, client, event.tokens[1]))
    await has_tables(event, *[MATCH_STATE_FINISHED] * 4)
