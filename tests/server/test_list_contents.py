"""Which matches and tokens each list holds."""

from guandan.client import person
from guandan.v1 import account_service_pb2 as accounts
from tests.server.support import refused, seat_table


async def test_a_private_match_is_listed_for_its_creator_and_its_players_only(client, admin):
    alice, bob = [admin.with_token((await admin.create_account(name)).secret) for name in ("alice", "bob")]
    by_alice = await seat_table(alice, is_private=True)
    with_bob = await seat_table(admin, [person(account="bob")], is_private=True)

    async def listed(caller):
        return [match.id async for match in caller.list_matches()]

    assert await listed(alice) == [by_alice.id]
    assert await listed(bob) == [with_bob.id]
    assert await listed(client) == []
    assert await listed(admin) == [with_bob.id, by_alice.id]


async def test_a_matchs_tokens_are_listed_apart_and_are_deleted_with_it(client, admin):
    async def roles(scope):
        return sorted([token.role async for token in admin.list_tokens(scope=scope)])

    deleted, kept = await seat_table(client), await seat_table(client)
    of_a_match = [*[accounts.ROLE_SEAT] * 4, accounts.ROLE_HOST, accounts.ROLE_GUEST]
    assert [await roles(scope) for scope in ("", deleted.id, kept.id)] == [[accounts.ROLE_ADMIN], *[of_a_match] * 2]
    await deleted.host.abort_match(deleted.id)
    await admin.delete_match(deleted.id)
    assert [await roles(scope) for scope in (deleted.id, kept.id)] == [[], of_a_match]
    with refused("BAD_TOKEN"):
        await deleted.host.get_match(kept.id)
