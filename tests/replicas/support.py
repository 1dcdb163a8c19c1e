"""A replica in this process."""

import asyncio
from contextlib import AsyncExitStack, aclosing, asynccontextmanager

from guandan.client import Client
from guandan.server import Settings, running_server
from tests.server.support import metrics_of, until

ADMIN_TOKEN = "an admin token for every replica"


class Replica:
    async def start(self, url, **overrides):
        self._stack = AsyncExitStack()
        settings = Settings(grpc_port=0, http_port=0, database=url, admin_token=ADMIN_TOKEN, **overrides)
        self.server = await self._stack.enter_async_context(running_server(settings))
        self.client = Client(self.server.grpc_address, "", retry_for=60)
        self.admin = self.client.with_token(ADMIN_TOKEN)
        return self

    async def stop(self):
        await self._stack.aclose()

    def owns(self, table):
        return table.id in self.server.lobby.live


@asynccontextmanager
async def running_replica(url, **overrides):
    replica = await Replica().start(url, **overrides)
    try:
        yield replica
    finally:
        await replica.client.close()
        await replica.stop()


async def know_each_other(servers):
    metrics = [await metrics_of(server) for server in servers]
    return {(each["guandan_replicas",], each["guandan_unreachable_replicas",]) for each in metrics} == {
        (len(servers), 0)
    }


@asynccontextmanager
async def running_replicas(url, count=3, **overrides):
    """Started together. Their leases are too long for anything in a test to rest on one running out."""
    started = await asyncio.gather(*(Replica().start(url, lease_seconds=600, **overrides) for _ in range(count)))
    try:
        await until(lambda: know_each_other([replica.server for replica in started]))
        yield started
    finally:
        for replica in started:
            await replica.client.close()
            await replica.stop()


def by_role(replicas, table):
    """The owner, then the others."""
    assert sum(replica.owns(table) for replica in replicas) == 1
    return sorted(replicas, key=lambda replica: not replica.owns(table))


@asynccontextmanager
async def watched(table):
    """A match does not move to its first player while a spectator is watching it."""
    async with aclosing(table.guest.watch_match(table.id)) as messages:
        await anext(messages)
        yield
