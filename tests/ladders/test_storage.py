"""A ladder and its database: lists, deletion, damage, failed commits, lost writes and replicas."""

from contextlib import nullcontext

import pytest

from guandan.client import Ladders
from guandan.server.errors import StoreFailed
from guandan.server.store.database import Statement
from guandan.v1 import account_service_pb2 as accounts
from guandan.v1 import ladder_pb2 as pb
from tests.ladders.support import actions_of, assert_rows_add_up, open_ladder
from tests.replicas.support import running_replica
from tests.server.support import refused, until


@pytest.mark.parametrize("settings", [{"job_lease_seconds": 1}])
async def test_an_encounter_whose_tournament_is_damaged_is_dealt_anew(server, admin):
    ladder = await open_ladder(admin)
    await ladder.join("alice", "random")
    claim = await ladder.claim()
    started = await ladder.host.start_encounter(ladder.id, claim.lease)
    await admin.cancel_tournament(started.tournament_id)
    await server.database.write(Statement("UPDATE tournaments SET record = ?", [b"\xff"]))

    async def is_queued_again():
        return (await ladder.encounters())[0].state == pb.ENCOUNTER_STATE_QUEUED

    await until(is_queued_again)


async def test_no_list_of_encounters_reads_through_them_all(server, admin, monkeypatch):
    ladder = await open_ladder(admin)
    plans, query = [], server.database.query

    async def explained(sql, *values):
        if "ladder_sides" in sql:
            plans.append((await query(f"EXPLAIN QUERY PLAN {sql}", *values))[0][-1])
        return await query(sql, *values)

    monkeypatch.setattr(server.database, "query", explained)
    await ladder.encounters(kind=pb.ENCOUNTER_KIND_FINAL)
    assert "kind=?" in plans.pop()
    for filters in ({"version": 1}, {"kind": pb.ENCOUNTER_KIND_FINAL}, {"worst_first": True}):
        await ladder.encounters(entrant=0, **filters)
        assert "entrant=?" in plans.pop()


async def test_a_private_ladder_and_its_replays_are_for_its_own_and_deleting_it_leaves_nothing(server, client, admin):
    ladder = await open_ladder(admin, is_private=True)
    alice = await ladder.join("alice", "random")
    await ladder.work(await ladder.claim(), logs=["a", "b"])
    match_id = (await ladder.encounters())[0].pairs[0].match_ids[0]
    assert await alice.client.get_match_log(match_id)
    with refused("NOT_FOUND"):
        await client.get_match_log(match_id)
    assert (await ladder.public.get_ladder(ladder.id, invite=ladder.invite)).ladder.id == ladder.id
    assert [len([each async for each in reader.list_ladders()]) for reader in (ladder.public, alice.calls)] == [0, 1]

    await ladder.host.start_encounter(ladder.id, (await ladder.claim()).lease)
    await Ladders(admin).delete_ladder(ladder.id)
    with refused("BAD_TOKEN"):
        await alice.versions()
    tables = await server.database.query("SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE 'ladder%'")
    for table in [name for (name,) in tables] + ["tournaments", "matches", "tokens WHERE scope <> ''"]:
        assert await server.database.query(f"SELECT count(*) FROM {table}") == [(0,)], table


@pytest.mark.parametrize("did_land", [False, True])
async def test_a_report_whose_commit_seemed_to_fail_counts_exactly_once(server, admin, monkeypatch, did_land):
    ladder = await open_ladder(admin)
    await ladder.join("alice", "random")
    claim, write = await ladder.claim(), server.database.write
    await ladder.play(claim)

    async def fail_once(*statements):
        if not any("DELETE FROM ladder_jobs" in each.sql for each in statements):
            return await write(*statements)
        monkeypatch.setattr(server.database, "write", write)
        if did_land:
            await write(*statements)
        raise StoreFailed("the connection was lost")

    monkeypatch.setattr(server.database, "write", fail_once)
    # The SDK sends the report again, and the lease has ended if the first one was stored.
    with refused("WRONG_STATE") if did_land else nullcontext():
        await ladder.host.finish_job(ladder.id, claim.lease)
    assert (await assert_rows_add_up(ladder))["alice"].standing.pairs == 1


async def test_a_database_that_has_gone_back_refuses_the_next_commit_and_the_ladder_goes_on_from_it(server, admin):
    ladder = await open_ladder(admin)
    ((revision, record),) = await server.database.query("SELECT revision, record FROM ladders")
    lost = await ladder.join("lost")
    await lost.versions()
    await server.database.write(
        Statement("UPDATE ladders SET revision = ?, record = ?", (revision, record)),
        Statement("DELETE FROM ladder_entrants WHERE number = 1"),
        Statement("DELETE FROM tokens WHERE scope = ? AND subject = '1'", [ladder.id]),
    )
    assert (await ladder.join("alice", "random")).number == lost.number
    with refused("BAD_TOKEN"):
        await lost.calls.download_part(ladder.id, lost.number, 1, 0)


@pytest.mark.slow
async def test_a_ladder_plays_through_any_replica_and_outlives_its_owner(postgres_url):
    async with running_replica(postgres_url) as first:
        ladder = await open_ladder(first.admin, is_private=True)
        await ladder.join("alice", "random")
        claim = await ladder.claim()
        async with running_replica(postgres_url) as second:
            token = await Ladders(second.admin).replace_ladder_token(ladder.id, accounts.ROLE_HOST)
            ladder.host_client = second.client.with_token(token)
            ladder.host, ladder.public = Ladders(ladder.host_client), Ladders(second.client)
            await ladder.play(claim)
            before = await ladder.join("bob", "greedy")
            await first.stop()

            await ladder.host.finish_job(ladder.id, claim.lease, logs=["\0", "b"])
            assert (await assert_rows_add_up(ladder))["alice"].encounters == 1
            assert await before.versions() == {1: "ACTIVE"}
            assert [each.id async for each in ladder.host.list_ladders()] == [ladder.id]
            await ladder.host.close_ladder(ladder.id)
            await ladder.work_until_finished()
            assert len(await ladder.encounters(entrant=before.number, worst_first=True)) == 2
            assert await actions_of(ladder) == [("REPLACE_TOKEN", "", ""), ("CLOSE", "", "")]
            await Ladders(second.admin).delete_ladder(ladder.id)
            assert await second.server.database.query("SELECT count(*) FROM matches") == [(0,)]
