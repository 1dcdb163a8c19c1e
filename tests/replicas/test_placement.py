"""A match is played at the replica that its players are connected to."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from guandan.client import person, remote_bot
from guandan.server.errors import StoreFailed
from guandan.server.replicas import placement
from guandan.server.store.leases import Leases
from guandan.v1 import match_pb2
from tests.replicas.support import by_role, watched
from tests.server.support import BareBot, metrics_of, seat_table, until

pytestmark = pytest.mark.slow

BOTS = [remote_bot()] * 4


def connect(stack, replicas, tokens):
    bots = [BareBot(replica.client.with_token(token)) for replica, token in zip(replicas, tokens, strict=True)]
    return asyncio.gather(*map(stack.enter_async_context, bots))


async def test_a_new_match_moves_to_its_players_and_nothing_is_forwarded(replicas):
    table = await seat_table(replicas[0].client, BOTS)
    _, near, _ = by_role(replicas, table)
    forwarded = (await metrics_of(near.server))["guandan_forwarded_calls_total",]
    async with AsyncExitStack() as stack:
        bots = await connect(stack, [near] * 4, table.tokens)
        await bots[0].answer(await bots[0].next())
        await bots[1].next()
    assert by_role(replicas, table)[0] is near
    assert (await metrics_of(near.server))["guandan_forwarded_calls_total",] == forwarded


async def test_players_who_connect_everywhere_at_once_all_get_their_seats(replicas):
    for first in range(12):
        table = await seat_table(replicas[0].client, BOTS)
        async with AsyncExitStack() as stack:
            bots = await connect(
                stack, [replicas[(first + seat * (first // 3)) % 3] for seat in range(4)], table.tokens
            )
            for bot in bots:
                await bot.answer(await bot.next())
        by_role(replicas, table)


async def test_a_match_moves_only_once_and_never_once_it_is_watched_or_its_times_have_changed(replicas):
    async def owner_after_connecting(table):
        owner, other, _ = by_role(replicas, table)
        async with BareBot(other.client.with_token(table.tokens[1])):
            return "the same" if by_role(replicas, table)[0] is owner else "another"

    table = await seat_table(replicas[0].client)
    async with watched(table):
        assert await owner_after_connecting(table) == "the same"
    # Otherwise the clock that this starts would start again.
    table = await seat_table(replicas[0].client)
    await table.snapshot(0)
    assert await owner_after_connecting(table) == "the same"
    table = await seat_table(replicas[0].client, BOTS)
    by_role(replicas, table)[0].server.lobby.note_all_cut_off()
    assert await owner_after_connecting(table) == "the same"
    table = await seat_table(replicas[0].client)
    assert await owner_after_connecting(table) == "another"
    await table.event("presence_changed")
    assert await owner_after_connecting(table) == "the same"


@pytest.mark.parametrize("settings", [{"grace_seconds": 3600}])
async def test_a_move_gives_an_absent_bot_no_grace(replicas):
    clock = {"ready_ms": 2000, "absence_policy": match_pb2.ABSENCE_POLICY_FORFEIT}
    table = await seat_table(replicas[0].client, [person(), remote_bot(), person(), person()], clock=clock)
    async with BareBot(by_role(replicas, table)[1].client.with_token(table.tokens[0])):
        assert list((await table.event("match_ended")).match_ended.outcome.forfeited_seats) == [1]


@pytest.mark.parametrize("settings", [{"max_matches_per_caller": 1}])
async def test_moving_does_not_take_a_caller_past_its_limit(replicas):
    tables = [await seat_table(replicas[0].client, BOTS) for _ in replicas]
    async with AsyncExitStack() as stack:
        await connect(stack, [replicas[0]] * 3, [table.tokens[0] for table in tables])
    assert [len(replica.server.lobby.live) for replica in replicas] == [1, 1, 1]


async def test_accounts_matches_are_created_at_their_bots_until_that_replica_is_crowded(replicas, monkeypatch):
    monkeypatch.setattr(placement, "_CROWDED_MARGIN", 3)
    token = (await replicas[0].admin.create_account("alice")).secret
    async with BareBot(replicas[2].client.with_token(token)):
        tables = [await seat_table(replicas[2].admin, [remote_bot(account="alice")] * 4) for _ in range(4)]
    assert [replicas[2].owns(table) for table in tables] == [True, True, True, False]


async def test_a_busy_replica_takes_no_match_while_another_is_idle(replicas, monkeypatch):
    monkeypatch.setattr(placement, "_BUSY_CPU_PERCENT", 80)
    busy, renew = replicas[0].server.database.name, Leases.renew

    def report_load(leases, load, certificate):
        return renew(leases, load._replace(cpu_percent=95 if leases.me == busy else 5), certificate)

    async def passes_itself_over():
        tables = [await seat_table(replicas[0].client, BOTS) for _ in range(3)]
        return not any(map(replicas[0].owns, tables)) and all(any(map(each.owns, tables)) for each in replicas[1:])

    monkeypatch.setattr(Leases, "renew", report_load)
    await until(passes_itself_over)
    table = await seat_table(replicas[0].client, BOTS)
    async with BareBot(replicas[0].client.with_token(table.tokens[0])):
        assert not replicas[0].owns(table)


async def test_a_rewind_during_a_handover_leaves_one_owner(replicas, monkeypatch):
    table = await seat_table(replicas[0].client)
    owner, other, _ = by_role(replicas, table)
    hand_over, has_failed = Leases.hand_over, asyncio.Event()

    async def fail_until_reloaded(*arguments):
        has_failed.set()
        # The others hear of a rewind once the owner has reloaded.
        if not (await metrics_of(other.server))["guandan_database_rewinds_total",]:
            raise StoreFailed("the database is failing over")
        return await hand_over(*arguments)

    monkeypatch.setattr(Leases, "hand_over", fail_until_reloaded)
    async with AsyncExitStack() as stack:
        connecting = asyncio.ensure_future(connect(stack, [other], table.tokens[:1]))
        await has_failed.wait()
        owner.server.database.on_lost_writes()
        await connecting
        assert by_role(replicas, table)[0] is other


async def test_a_replica_gives_up_a_match_that_the_database_now_gives_to_another(replicas):
    table = await seat_table(replicas[0].client)
    owner, other, _ = by_role(replicas, table)
    await owner.server.database.query("UPDATE owners SET replica = ?", other.server.database.name)
    await until(lambda: other.owns(table) and not owner.owns(table))
