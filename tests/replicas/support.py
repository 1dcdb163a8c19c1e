"""A replica in this process."""

from contextlib import AsyncExitStack, asynccontextmanager

from guandan.client import Client
from guandan.server import Settings, running_server
from tests.server.support import metrics_of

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
    return {(await metrics_of(server))["guandan_replicas",] for server in servers} == {len(servers)}
