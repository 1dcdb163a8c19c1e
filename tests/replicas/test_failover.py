"""Three server processes and a real PostgreSQL play a tournament through every kind of failure."""

import asyncio
import os
import signal
from collections import defaultdict
from contextlib import AsyncExitStack, aclosing

import asyncpg
import pytest

from guandan.bots import STRATEGIES
from guandan.client import Client
from guandan.client.connection import ServerConnection
from guandan.client.serving import serve_strategy
from guandan.v1 import tournament_pb2 as pb
from tests.match_logs import without_origin
from tests.postgres import Postgres
from tests.processes import ServerProcess
from tests.server.support import http_get, refused, until

ADMIN_TOKEN = "an admin token for every replica"
ENTRIES = {"first": "random", "second": "greedy", "third": "random"}


class Overheard(ServerConnection):
    """Keeps every event that its seats were told, and can be held back so that the play outlasts the faults."""

    def __init__(self, address, told, may_play):
        super().__init__(address, "", tls=None, retry_for=600, timeout=60)
        self._told, self._may_play = told, may_play

    async def follow(self, open_stream):
        async with aclosing(super().follow(open_stream)) as messages:
            async for message in messages:
                for carrier in (*message.updates, *message.turns):
                    self._told[carrier.match_id] += [event for event in carrier.events if event.HasField("played")]
                await self._may_play.wait()
                yield message


class Entrant(Client):
    def __init__(self, address, told, may_play):
        super().__init__(address)
        self._connection = Overheard(address, told, may_play)


class Event:
    def __init__(self, addresses):
        self.addresses = addresses
        self.told = defaultdict(list)
        self.may_play = asyncio.Event()
        self.may_play.set()

    async def start(self, stack, boards):
        self.host = await stack.enter_async_context(Client(self.addresses[0], ADMIN_TOKEN, retry_for=600))
        settings = pb.TournamentSettings(boards=boards, concurrency=3, clock={"move_ms": 120_000, "ready_ms": 120_000})
        created = await self.host.create_tournament(settings, [pb.Entry(name=name) for name in ENTRIES], seed=7)
        self.id = created.tournament.id
        self.bots = []
        for number, strategy in enumerate(ENTRIES.values()):
            entrant = await stack.enter_async_context(Entrant(self.addresses[number], self.told, self.may_play))
            tokens = created.entry_tokens[number].slot_tokens
            self.bots.append(asyncio.create_task(serve_strategy(STRATEGIES[strategy], entrant, tokens, seed=number)))
            stack.callback(self.bots[-1].cancel)
        await self.host.start_tournament(self.id)

    async def play_on(self):
        """Until some more moves have been told."""
        target = sum(map(len, self.told.values())) + 150
        self.may_play.set()
        await until(lambda: sum(map(len, self.told.values())) > target)

    async def result(self):
        self.may_play.set()
        await asyncio.gather(*self.bots)
        standings = (await self.host.get_standings(self.id)).standings
        async with Client(self.addresses[0], ADMIN_TOKEN, retry_for=600) as admin:
            records = []
            for match_id, told in sorted(self.told.items()):
                stored = [event async for event in admin.list_events(match_id)]
                assert [stored[event.sequence - 1] for event in told] == told, "an acknowledged action was lost"
                records.append(without_origin(await admin.get_match_log(match_id)))
        return without_think_times(standings), records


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
async def test_a_tournament_outlives_kills_a_freeze_a_rolling_restart_and_a_database_crash(tmp_path, start_server):
    boards = int(os.environ.get("GUANDAN_FAILOVER_BOARDS", 8))
    async with AsyncExitStack() as stack:
        postgres = stack.enter_context(Postgres())
        url = postgres.new_database()
        replicas = [stack.enter_context(ServerProcess(tmp_path, url)) for _ in range(3)]

        async def start(replica):
            await asyncio.to_thread(replica.start, "--lease-seconds", 3, GUANDAN_ADMIN_TOKEN=ADMIN_TOKEN)

        async def owner():
            for replica in replicas:
                if replica.process:
                    _, metrics = await http_get(replica, "/metrics")
                    if 'guandan_matches{state="playing"} 0.0' not in metrics:
                        return replica
            return None

        async def owner_row():
            connection = await asyncpg.connect(url)
            try:
                return await connection.fetchval("SELECT replica FROM guandan.owners")
            finally:
                await connection.close()

        async def taken_from(former):
            return await owner_row() not in (former, None)

        async def interrupt(fault):
            """Strikes the owner in the middle of play, and waits for another to take over."""
            await event.play_on()
            while (victim := await owner()) is None:
                await event.play_on()
            former = await owner_row()
            fault(victim)
            event.may_play.clear()
            await until(lambda: taken_from(former))
            return victim

        await asyncio.gather(*map(start, replicas))
        event = Event([replica.grpc_address for replica in replicas])
        await event.start(stack, boards)

        await start(await interrupt(ServerProcess.kill))

        thawed = await interrupt(lambda replica: replica.process.send_signal(signal.SIGSTOP))
        lines_before = len(thawed.log)
        thawed.process.send_signal(signal.SIGCONT)
        await until(lambda: any('"serving"' in line for line in thawed.log[lines_before:]))

        for replica in replicas:
            await event.play_on()
            assert await asyncio.to_thread(replica.stop) == 0
            event.may_play.clear()
            await start(replica)

        await event.play_on()
        await asyncio.to_thread(postgres.crash)
        for replica in replicas:
            async with Client(replica.grpc_address, "", retry_for=0) as client:
                with refused("UNAVAILABLE"):
                    await client.create_match()
            assert await http_get(replica, "/healthz") == (200, "ok\n")
        await asyncio.to_thread(postgres.start)
        await event.play_on()
        standings, records = await event.result()

        alone = Event([(await start_server(admin_token=ADMIN_TOKEN)).grpc_address] * 3)
        await alone.start(stack, boards)
        assert (standings, records) == await alone.result()
        assert len(records) == 3 * boards * 2
        assert [
            line for replica in replicas for line in replica.log if "Traceback" in line or '"call failed"' in line
        ] == []
