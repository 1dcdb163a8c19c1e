"""The organiser's controls: withdrawing, disqualifying, replaying, and the ladder's tokens."""

import asyncio

import pytest

from guandan.client import ClientError, Ladders
from guandan.server.ladders import director
from guandan.v1 import account_service_pb2 as accounts
from guandan.v1 import ladder_pb2 as pb
from tests.ladders.support import (
    RUNNER,
    actions_of,
    assert_rows_add_up,
    hold_next_call,
    open_ladder,
    watch_for_next_caller,
)
from tests.server.support import refused


def revokes_a_token(*statements):
    return any("DELETE FROM tokens WHERE id = ?" in each.sql for each in statements)


async def test_disqualifying_and_replaying_change_even_a_finished_final_and_are_recorded(admin):
    ladder = await open_ladder(admin, anchors=["random"])
    alice, cheat = await ladder.join("alice", "random"), await ladder.join("cheat", "random")
    for _ in range(3):
        await ladder.work(await ladder.claim())
    await ladder.host.close_ladder(ladder.id)
    await ladder.work_until_finished()
    for _ in "12":
        await ladder.host.set_entrant_state(ladder.id, cheat.number, pb.ENTRANT_STATE_DISQUALIFIED, reason="copied")
    assert "cheat" not in await assert_rows_add_up(ladder)
    rows = await assert_rows_add_up(ladder, pb.ENCOUNTER_KIND_FINAL)
    assert {name: row.standing.pairs for name, row in rows.items()} == {"alice": 1, "random": 1}

    (doubted,) = await ladder.encounters(entrant=alice.number, kind=pb.ENCOUNTER_KIND_FINAL, worst_first=True)
    for _ in "12":
        await ladder.host.replay_ladder_pairs(ladder.id, doubted.number, [0], reason="power cut")
    assert (await ladder.now()).state == pb.LADDER_STATE_FINAL
    await ladder.work_until_finished()
    (replayed,) = await ladder.encounters(number=doubted.number)
    assert [pair.is_void for pair in replayed.pairs] == [True, False]
    assert (await assert_rows_add_up(ladder, pb.ENCOUNTER_KIND_FINAL))["alice"].encounters == 1
    assert await actions_of(ladder) == [
        ("CLOSE", "", ""),
        ("DISQUALIFY", "cheat", "copied"),
        ("REPLAY_PAIR", "", "power cut"),
    ]


async def test_a_withdrawn_entrant_stops_playing_and_submitting_until_reinstated(admin):
    ladder = await open_ladder(admin)
    alice = await ladder.join("alice", "random")
    await ladder.work(await ladder.claim())
    in_play = await ladder.claim()
    started = await ladder.host.start_encounter(ladder.id, in_play.lease)
    await ladder.host.set_entrant_state(ladder.id, alice.number, pb.ENTRANT_STATE_WITHDRAWN)
    await ladder.wait_for_tournament(started.tournament_id)
    assert not (await ladder.host.claim_job(ladder.id, RUNNER)).HasField("job")
    with refused("WRONG_STATE"):
        await alice.submit("greedy")
    rows = await assert_rows_add_up(ladder)
    assert (rows["greedy"].standing.pairs, rows["alice"].place) == (1, 0)
    await ladder.host.set_entrant_state(ladder.id, alice.number, pb.ENTRANT_STATE_ENTERED)
    assert (await ladder.claim()).job.HasField("encounter")


async def test_tokens_are_listed_by_name_replaced_and_revoked(admin):
    ladder = await open_ladder(admin)
    alice = await ladder.join("alice")
    await alice.versions()
    options = {"entrant": alice.number, "reason": "leaked", "request_id": "the same request twice"}
    new = await ladder.host.replace_ladder_token(ladder.id, accounts.ROLE_ENTRANT, **options)
    assert await ladder.host.replace_ladder_token(ladder.id, accounts.ROLE_ENTRANT, **options) == new
    with refused("BAD_TOKEN"):
        await alice.versions()
    assert (await Ladders(admin.with_token(new)).get_ladder(ladder.id)).entrant.name == "alice"
    runner = Ladders(admin.with_token(await ladder.host.replace_ladder_token(ladder.id, accounts.ROLE_RUNNER)))
    await runner.claim_job(ladder.id, RUNNER)
    tokens = await ladder.host.list_ladder_tokens(ladder.id)
    assert [each.name for each in tokens] == ["", "alice", ""]
    await ladder.host.revoke_ladder_token(ladder.id, tokens[2].token.id)
    with refused("BAD_TOKEN"):
        await runner.claim_job(ladder.id, RUNNER)
    assert [kind for kind, *_ in await actions_of(ladder)] == ["REPLACE_TOKEN", "REPLACE_TOKEN", "REVOKE_TOKEN"]


async def test_a_late_retry_of_a_replacement_leaves_the_newer_token_alone(admin):
    ladder = await open_ladder(admin)
    await ladder.host.replace_ladder_token(ladder.id, accounts.ROLE_RUNNER, request_id="the first request")
    newer = await ladder.host.replace_ladder_token(ladder.id, accounts.ROLE_RUNNER)
    await ladder.host.replace_ladder_token(ladder.id, accounts.ROLE_RUNNER, request_id="the first request")
    await Ladders(admin.with_token(newer)).claim_job(ladder.id, RUNNER)
    assert len(await actions_of(ladder)) == 2


async def test_a_replaced_token_stops_working_even_if_the_organiser_hung_up(server, admin, monkeypatch):
    ladder = await open_ladder(admin)
    alice = await ladder.join("alice")
    is_committing, go_on = hold_next_call(monkeypatch, server.database, "write", revokes_a_token)
    has_hung_up, locked = asyncio.Event(), director.LadderDirector.locked

    def noting_cancellation(self):
        asyncio.current_task().add_done_callback(lambda task: is_committing.is_set() and has_hung_up.set())
        return locked(self)

    monkeypatch.setattr(director.LadderDirector, "locked", noting_cancellation)
    call = asyncio.create_task(ladder.host.replace_ladder_token(ladder.id, accounts.ROLE_ENTRANT, entrant=alice.number))
    await is_committing.wait()
    call.cancel()
    await has_hung_up.wait()
    # This call needs no lock, and puts the token in the server's cache.
    assert [each.id async for each in alice.calls.list_ladders()] == [ladder.id]
    go_on.set()
    assert len(await actions_of(ladder)) == 1
    with refused("BAD_TOKEN"):
        await alice.versions()


async def test_a_leaked_host_token_cannot_replace_the_token_that_replaces_it(server, admin, monkeypatch):
    ladder = await open_ladder(admin)
    is_committing, go_on = hold_next_call(monkeypatch, server.database, "write", revokes_a_token)
    rightful = asyncio.create_task(Ladders(admin).replace_ladder_token(ladder.id, accounts.ROLE_HOST))
    await is_committing.wait()
    has_come = watch_for_next_caller(monkeypatch)
    with_leaked = asyncio.create_task(ladder.host.replace_ladder_token(ladder.id, accounts.ROLE_HOST))
    await has_come.wait()
    go_on.set()
    with pytest.raises(ClientError, match="revoked"):
        await with_leaked
    assert (await Ladders(admin.with_token(await rightful)).get_ladder(ladder.id)).is_organiser
