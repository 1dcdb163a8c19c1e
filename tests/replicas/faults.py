"""Three server processes on one PostgreSQL, to be killed and frozen, and bots that remember what they were told."""

import asyncio
import signal
import time
from collections import defaultdict
from contextlib import AsyncExitStack, aclosing, asynccontextmanager

from guandan.client import Client
from guandan.client.connection import ServerConnection
from tests.postgres import Postgres
from tests.processes import ServerProcess
from tests.replicas.support import ADMIN_TOKEN, know_each_other
from tests.server.support import metrics_of, until


class Cluster:
    def __init__(self, postgres, replicas, lease_seconds):
        self.postgres, self.replicas, self._lease_seconds = postgres, replicas, lease_seconds

    async def start(self, replica):
        await asyncio.to_thread(replica.start, "--lease-seconds", self._lease_seconds, GUANDAN_ADMIN_TOKEN=ADMIN_TOKEN)

    async def is_whole(self):
        await until(lambda: know_each_other(self.replicas))

    async def busiest(self):
        playing = [(await metrics_of(replica))["guandan_matches", "playing"] for replica in self.replicas]
        return self.replicas[playing.index(max(playing))]

    def expulsions(self):
        return sum('"replica expelled"' in line for replica in self.replicas for line in replica.log)

    @asynccontextmanager
    async def killed(self, replica):
        """It is started again after the block."""
        replica.kill()
        yield
        await self.start(replica)

    @asynccontextmanager
    async def frozen(self, replica):
        """It wakes after the block, but not before it has been expelled, and then joins again."""
        expulsions, lines = self.expulsions(), len(replica.log)
        replica.process.send_signal(signal.SIGSTOP)
        yield
        await until(lambda: self.expulsions() > expulsions)
        replica.process.send_signal(signal.SIGCONT)
        await until(lambda: any('"serving"' in line for line in replica.log[lines:]))

    def failures(self):
        return [line for each in self.replicas for line in each.log if "Traceback" in line or '"call failed"' in line]


@asynccontextmanager
async def running_cluster(folder, lease_seconds):
    async with AsyncExitStack() as stack:
        postgres = stack.enter_context(Postgres())
        url = postgres.new_database()
        cluster = Cluster(postgres, [stack.enter_context(ServerProcess(folder, url)) for _ in range(3)], lease_seconds)
        await asyncio.gather(*map(cluster.start, cluster.replicas))
        await cluster.is_whole()
        yield cluster


class Witness:
    """Keeps every move that its clients' bots were told. They can be held back, so that play outlasts the faults."""

    def __init__(self):
        self.told = defaultdict(list)
        self.last_news = {}
        """By match, when a bot was last told of a move that is new to all."""
        self.may_play = asyncio.Event()
        self.may_play.set()
        self._newest = defaultdict(int)

    def client(self, address):
        client = Client(address)
        client._connection = _Overheard(address, self)
        return client

    def note(self, match_id, events):
        self.told[match_id] += (moves := [event for event in events if event.HasField("played")])
        if moves and moves[-1].sequence > self._newest[match_id]:
            self._newest[match_id], self.last_news[match_id] = moves[-1].sequence, time.monotonic()

    async def check_that_nothing_is_lost(self, admin):
        for match_id, told in self.told.items():
            stored = [event async for event in admin.list_events(match_id)]
            assert [stored[event.sequence - 1] for event in told] == told, "an acknowledged move was lost"


class _Overheard(ServerConnection):
    def __init__(self, address, witness):
        super().__init__(address, "", tls=None, retry_for=600, timeout=60)
        self._witness = witness

    async def follow(self, open_stream):
        async with aclosing(super().follow(open_stream)) as messages:
            async for message in messages:
                for carrier in (*message.updates, *message.turns):
                    self._witness.note(carrier.match_id, carrier.events)
                await self._witness.may_play.wait()
                yield message
