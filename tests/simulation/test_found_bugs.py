"""Bugs that the simulation found, as scripts, since a seed takes another course whenever the server changes."""

import asyncio
from collections import defaultdict
from contextlib import aclosing
from types import SimpleNamespace

from guandan.server.lobby.loading import load_match
from guandan.server.store.matches import MatchStore
from guandan.v1 import match_pb2, stream_pb2
from guandan.v1 import match_service_pb2 as pb
from tests.simulation.charges import Charges
from tests.simulation.history import History
from tests.simulation.matches import ADMIN_CALLER
from tests.simulation.server import call
from tests.simulation.world import World

PERSON = match_pb2.Player(kind=match_pb2.PLAYER_KIND_PERSON)


def run_without_faults(script):
    world = World(0)
    world.faults.end = 0
    world.matches = defaultdict(lambda: SimpleNamespace(history=History(), charges=Charges(0, [], [])))

    async def start_and_run():
        world.start_server()
        await asyncio.sleep(0.1)
        await script(world)

    world.run(start_and_run())


async def create(world, **fields):
    return await call(world, "create_match", pb.CreateMatchRequest(**fields), ADMIN_CALLER)


def test_a_paused_turn_has_its_full_time_again_after_a_failed_commit():
    async def script(world):
        created = await create(world, players=[PERSON] * 4, settings={"clock": {"move_ms": 1000}}, start={"leader": 0})
        match_id = created.match.id
        await asyncio.sleep(0.5)
        await call(world, "pause_match", pb.PauseMatchRequest(match_id=match_id), ADMIN_CALLER)
        await world.server.lobby.check_against_database()
        await call(world, "resume_match", pb.ResumeMatchRequest(match_id=match_id), ADMIN_CALLER)
        got = await call(world, "get_match", pb.GetMatchRequest(match_id=match_id), created.seat_tokens[0])
        assert got.snapshot.match.seats[0].time_left_ms == 1000

    run_without_faults(script)


def test_a_match_that_the_database_loses_while_it_is_loading_is_missing_rather_than_damaged():
    async def script(world):
        backup = world.back_up()
        created = await create(world)

        async def query_and_go_back(sql, *values):
            rows = await world.disk.query(sql, *values)
            world.go_back(*backup)
            return rows

        assert await load_match(MatchStore(SimpleNamespace(query=query_and_go_back)), created.match.id) is None

    run_without_faults(script)


def test_a_slow_watcher_whose_join_was_lost_and_made_again_is_told_to_reconnect():
    async def script(world):
        match_id, server = (await create(world)).match.id, world.server
        backup = world.back_up()
        join = pb.JoinMatchRequest(match_id=match_id, player=PERSON, request_id="the same join both times")
        caller = await server.identify((await call(world, "join_match", join, ADMIN_CALLER)).seat_token)
        async with aclosing(server.matches.watch_match(pb.WatchMatchRequest(match_id=match_id), caller)) as messages:
            await anext(messages)
            world.go_back(*backup)
            await server.lobby.check_against_database()
            await asyncio.sleep(1)
            assert (await call(world, "join_match", join, ADMIN_CALLER)).seat == 0
            assert (await anext(messages)).end.reason == stream_pb2.STREAM_END_REASON_RECONNECT

    run_without_faults(script)
