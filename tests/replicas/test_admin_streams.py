"""The admin token of the settings is in no table, so it must not be taken for one that was revoked."""

from contextlib import aclosing

from tests.replicas.support import running_replica
from tests.server.support import BareBot, refused, seat_table


async def test_a_revocation_on_another_replica_leaves_the_admins_streams_open(postgres_url):
    async with running_replica(postgres_url) as first, running_replica(postgres_url) as second:
        table = await seat_table(first.client)
        async with aclosing(first.admin.watch_match(table.id)) as messages, BareBot(table.seats[0]) as bot:
            await anext(messages)
            await second.client.with_token(table.tokens[0]).revoke_token()
            with refused("BAD_TOKEN"):
                await bot.next("end")
            await table.host.abort_match(table.id)
            assert [message async for message in messages][-1].snapshot.match.HasField("outcome")
