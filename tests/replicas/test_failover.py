"""Three server processes and a real PostgreSQL play a tournament through every kind of failure."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from guandan.bots import STRATEGIES
from guandan.client import Client
from guandan.client.serving import serve_strategy
from guandan.v1 import tournament_pb2 as pb
from tests.match_logs import without_origin
from tests.replicas.faults import Witness, running_cluster
from tests.replicas.support import ADMIN_TOKEN
from tests.server.support import http_get, metrics_of, refused, until

ENTRIES = {"first": "random", "second": "greedy", "third": "random"}
BOARDS = 8


class Event(Witness):
    def __init__(self, addresses):
        super().__init__()
        self.addresses = addresses

    async def start(self, stack):
        self.host = await stack.enter_async_context(Client(self.addresses[0], ADMIN_TOKEN, retry_for=600))
        settings = pb.TournamentSettings(boards=BOARDS, concurrency=3, clock={"move_ms": 120_000, "ready_ms": 120_000})
        created = await self.host.create_tournament(settings, [pb.Entry(name=name) for name in ENTRIES], seed=7)
        self.id = created.tournament.id
        self.bots = []
        for number, strategy in enumerate(ENTRIES.values()):
            entrant = await stack.enter_async_context(self.client(self.addresses[number]))
            tokens = created.entry_tokens[number].slot_tokens
            self.bots.append(asyncio.create_task(serve_strategy(STRATEGIES[strategy], entrant, tokens, seed=number)))
            stack.callback(self.bots[-1].cancel)
        await self.host.start_tournament(self.id)

    async def play_some(self):
        """Until some more moves have been told."""
        target = sum(map(len, self.told.values())) + 150
        self.may_play.set()
        await until(lambda: sum(map(len, self.told.values())) > target)
        self.may_play.clear()

    async def result(self):
        self.may_play.set()
        await asyncio.gather(*self.bots)
        async with Client(self.addresses[0], ADMIN_TOKEN, retry_for=600) as admin:
            await self.check_that_nothing_is_lost(admin)
            records = [without_origin(await admin.get_match_log(match_id)) for match_id in sorted(self.told)]
            return without_think_times((await admin.get_standings(self.id)).standings), records


def without_think_times(message):
    for field, value in message.ListFields():
        if "think" in field.name:
            message.ClearField(field.name)
        elif field.message_type:
            for part in value if field.is_repeated else [value]:
                without_think_times(part)
    return message


@pytest.mark.slow
@pytest.mark.timeout(600)
async def test_a_spread_tournament_outlives_kills_a_freeze_a_rolling_restart_and_a_database_crash(
    tmp_path, start_server
):
    async with running_cluster(tmp_path, lease_seconds=3) as cluster, AsyncExitStack() as stack:
        replicas = cluster.replicas
        event = Event([replica.grpc_address for replica in replicas])
        await event.start(stack)

        async def has_refereed(replica):
            await event.play_some()
            return (await metrics_of(replica))["guandan_actions_total", "player"] > 0

        for replica in replicas:
            await until(lambda replica=replica: has_refereed(replica))
        for replica in replicas:
            await event.play_some()
            expulsions = cluster.expulsions()
            async with cluster.killed(replica):
                await until(lambda expulsions=expulsions: cluster.expulsions() > expulsions)

        await event.play_some()
        async with cluster.frozen(await cluster.busiest()):
            # The answers that are sent now reach the frozen replica only after it has been replaced.
            event.may_play.set()
            await asyncio.sleep(0)
            event.may_play.clear()

        for replica in replicas:
            await event.play_some()
            assert await asyncio.to_thread(replica.stop) == 0
            await cluster.start(replica)

        await event.play_some()
        await asyncio.to_thread(cluster.postgres.crash)
        for replica in replicas:
            async with Client(replica.grpc_address, "", retry_for=0) as client:
                with refused("UNAVAILABLE"):
                    await client.create_match()
            assert await http_get(replica, "/healthz") == (200, "ok\n")
        await asyncio.to_thread(cluster.postgres.start)
        await event.play_some()
        standings, records = await event.result()

        alone = Event([(await start_server(admin_token=ADMIN_TOKEN)).grpc_address] * 3)
        await alone.start(stack)
        assert (standings, records) == await alone.result()
        assert len(records) == 3 * BOARDS * 2
        assert cluster.failures() == []
