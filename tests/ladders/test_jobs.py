"""The queue, leases, the final and the organiser's controls."""

import asyncio
from collections import Counter
from contextlib import nullcontext

import pytest

from guandan.bots import STRATEGIES
from guandan.client import ClientError, Ladders
from guandan.client.serving import serve_strategy
from guandan.server.errors import StoreFailed
from guandan.server.ladders import director
from guandan.server.store.database import Statement
from guandan.v1 import account_service_pb2 as accounts
from guandan.v1 import ladder_pb2 as pb
from guandan.v1 import organiser_pb2
from tests.ladders.support import RUNNER, hold_next_call, open_ladder, watch_for_next_caller
from tests.replicas.support import running_replica
from tests.server.support import metrics_of, refused, until


async def actions_of(ladder):
    names = organiser_pb2.OrganiserActionKind.Name
    return [
        (names(each.kind).removeprefix("ORGANISER_ACTION_KIND_"), each.name, each.reason)
        async for each in ladder.host.list_ladder_actions(ladder.id, page_size=2)
    ][::-1]


def revokes_a_token(*statements):
    return any("DELETE FROM tokens WHERE id = ?" in each.sql for each in statements)


async def assert_rows_add_up(ladder, kind=pb.ENCOUNTER_KIND_RATED):
    """The standings, which are kept as running sums, must be what the listed encounters come to."""
    pairs, levels, rows = Counter(), Counter(), await ladder.rows(before_final=kind == pb.ENCOUNTER_KIND_RATED)
    for encounter in await ladder.encounters(kind=kind):
        for pair in encounter.pairs if encounter.state != pb.ENCOUNTER_STATE_VOID else ():
            for side, net_levels in zip(encounter.sides, pair.net_levels, strict=True):
                pairs[side.name] += not pair.is_void
                levels[side.name] += 0 if pair.is_void else net_levels
    assert {name: (row.standing.pairs, row.standing.net_levels) for name, row in rows.items()} == {
        name: (pairs[name], levels[name]) for name in rows
    }
    return rows


async def test_an_encounter_counts_once_and_gives_a_rating_a_history_replays_and_private_logs(server, admin):
    ladder = await open_ladder(admin, boards=2)
    alice, bob = await ladder.join("alice", "random"), await ladder.join("bob")
    claim = await ladder.claim()
    side = [each.name for each in claim.job.encounter.sides].index("alice")
    await ladder.work(claim, in_full=True, logs=["x" * 70_000 + "终" if place == side else "" for place in (0, 1)])
    with refused("WRONG_STATE"):
        await ladder.host.finish_job(ladder.id, claim.lease)

    async def has_history():
        return (await ladder.public.get_entrant(ladder.id, alice.number)).versions[0].history

    await until(has_history)
    rows = await assert_rows_add_up(ladder)
    rating = rows["alice"].standing.rating
    assert rating.low < rating.elo < rating.high and rows["greedy"].standing.rating.elo == 0
    assert (rows["alice"].standing.pairs, rows["alice"].place, rows["greedy"].place) == (2, 1, 0)
    assert (await has_history())[0].rating == rating

    (played,) = await ladder.encounters(entrant=alice.number, worst_first=True)
    assert "alice" in await alice.client.get_match_log(played.pairs[0].match_ids[0])
    log = await alice.calls.get_encounter_log(ladder.id, played.number, side)
    assert len(log.encode()) == 64_000 and log.endswith("终")
    with refused("FORBIDDEN"):
        await bob.calls.get_encounter_log(ladder.id, played.number, side)
    assert (await metrics_of(server))["guandan_ladder_jobs_ended_total", "encounter", "done"] == 1


@pytest.mark.parametrize("settings", [{"job_lease_seconds": 1}])
async def test_a_silent_runner_keeps_its_clean_pairs_and_its_bots_faults_count_for_nothing(server, admin):
    ladder = await open_ladder(admin, boards=2, anchors=["random"])
    await ladder.join("alice", "random")
    claim = await ladder.claim()
    started = await ladder.host.start_encounter(ladder.id, claim.lease)
    assert await ladder.host.start_encounter(ladder.id, claim.lease) == started
    first_hands = set()

    def plays_one_board(view, seed):
        if not any(move.seat == view.seat for move in view.history):
            if view.seat in first_hands:
                raise RuntimeError("the runner's machine is failing")
            first_hands.add(view.seat)
        return STRATEGIES["greedy"](view, seed)

    async def has_ended():
        await ladder.host.renew_job(ladder.id, claim.lease)
        return (await admin.get_tournament(started.tournament_id)).HasField("end_time")

    tokens = [token for side in started.entry_tokens for token in side.slot_tokens]
    await asyncio.gather(serve_strategy(plays_one_board, admin, tokens), until(has_ended))

    async def is_queued_again():
        return (await ladder.encounters())[0].state == pb.ENCOUNTER_STATE_QUEUED

    await until(is_queued_again)
    with refused("WRONG_STATE"):
        await ladder.host.finish_job(ladder.id, claim.lease)
    standing = (await ladder.rows())["alice"].standing
    assert (standing.pairs, standing.forfeits, standing.tally.crashes) == (1, 0, 0)
    again = await ladder.claim(pb.Runner(name="another", cores=1))
    assert (again.job.encounter.number, again.job.failures) == (1, 1)
    rest = await ladder.host.start_encounter(ladder.id, again.lease)
    assert (await admin.get_tournament(rest.tournament_id)).settings.boards == 1
    assert (await metrics_of(server))["guandan_ladder_jobs_ended_total", "encounter", "expired"] >= 1


@pytest.mark.parametrize("was_disturbed", [False, True])
async def test_an_absent_bot_loses_unless_its_runner_was_disturbed(admin, was_disturbed):
    ladder = await open_ladder(admin, clock={"move_ms": 1000, "ready_ms": 1})
    await ladder.join("alice", "random")
    claim = await ladder.claim()
    await ladder.wait_for_tournament((await ladder.host.start_encounter(ladder.id, claim.lease)).tournament_id)
    await ladder.host.finish_job(ladder.id, claim.lease, was_disturbed=was_disturbed)
    standing = (await ladder.rows())["alice"].standing
    assert (standing.pairs, standing.forfeits) == ((0, 0) if was_disturbed else (1, 2))
    assert len((await ladder.host.get_queue(ladder.id)).jobs) == was_disturbed


async def test_slow_bots_get_half_the_cores_and_the_rest_play_on(admin):
    ladder = await open_ladder(admin)
    for name in ("slow", "slower", "slowest", "quick"):
        await (await ladder.join(name)).submit("random")
    for claim in [await ladder.claim() for _ in range(4)]:
        await ladder.work(claim, think_ms=0 if claim.job.check.name == "quick" else 5000)
    runner = pb.Runner(name=RUNNER.name, cores=2)
    met = [await ladder.claim(runner) for _ in range(2)]
    while (claim := await ladder.host.claim_job(ladder.id, runner)).HasField("job"):
        met.append(claim)
    names = [{side.name for side in claim.job.encounter.sides} for claim in met]
    assert sum(each != {"quick", "greedy"} for each in names) == 1


async def test_one_version_never_has_all_of_a_runners_cores(admin):
    ladder = await open_ladder(admin)
    for name in "abcd":
        await ladder.join(name, "random")
    runner = pb.Runner(name="two cores", cores=2)
    for _ in ("open", "final"):
        claims, names = [], []
        while len(names) < 4:
            claims.append(await ladder.claim(runner))
            names += [side.name for side in claims[-1].job.encounter.sides if side.name != "greedy"]
        assert sorted(names) == list("abcd")
        assert not (await ladder.host.claim_job(ladder.id, runner)).HasField("job")
        await ladder.host.close_ladder(ladder.id)
    for claim in claims:
        await ladder.work(claim)
    await ladder.work_until_finished()
    assert (await ladder.now()).final_done == 10


async def test_a_ladder_idles_when_the_ranks_are_clear_and_wakes_for_a_new_version(server, admin):
    ladder = await open_ladder(admin, boards=3)
    alice = await ladder.join("alice", "random")
    assert (await metrics_of(server))["guandan_ladder_runners",] == 1

    async def is_idle():
        if (claim := await ladder.host.claim_job(ladder.id, RUNNER)).HasField("job"):
            await ladder.work(claim)
        return (await ladder.now()).is_idle

    await until(is_idle)
    assert (await ladder.now()).encounters == 4
    await alice.submit("greedy")
    assert not (await ladder.now()).is_idle
    assert (await metrics_of(server))["guandan_ladder_jobs", "queued"] == 1
    await ladder.work(await ladder.claim())
    assert (await ladder.claim()).job.HasField("encounter")


@pytest.mark.parametrize(("opponents", "meetings"), [(0, 4), (2, 2)])
async def test_the_final_alone_decides_and_everyone_meets_as_many(admin, opponents, meetings):
    ladder = await open_ladder(admin, final_opponents=opponents, anchors=["random"])
    entered = [await ladder.join(name) for name in "abcde"]
    for each in entered:
        await each.submit("random")
    for _ in range(len(entered) + 1):
        await ladder.work(await ladder.claim())
    await ladder.host.set_entrant_state(ladder.id, entered[4].number, pb.ENTRANT_STATE_WITHDRAWN)
    unfinished = await ladder.claim()
    await ladder.host.close_ladder(ladder.id)
    with refused("WRONG_STATE"):
        await ladder.host.renew_job(ladder.id, unfinished.lease)
    await ladder.work_until_finished()

    finals = await ladder.encounters(kind=pb.ENCOUNTER_KIND_FINAL, page_size=3)
    assert len({frozenset(side.name for side in each.sides) for each in finals}) == len(finals) == 5 * meetings // 2
    rows = await assert_rows_add_up(ladder, pb.ENCOUNTER_KIND_FINAL)
    assert {name: row.standing.pairs for name, row in rows.items()} == dict.fromkeys([*"abcd", "random"], meetings)
    ratings = [row.standing.rating.elo for row in rows.values()]
    assert ratings == sorted(ratings, reverse=True)
    assert opponents or [(name, row.place) for name, row in rows.items()] == [
        ("random", 0),
        *zip("abcd", (1, 2, 3, 4), strict=True),
    ]
    assert min(row.place for name, row in rows.items() if name != "random") == 1
    assert (await ladder.rows(before_final=True))["e"].standing.withdrawn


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


async def test_standings_that_say_finished_have_the_rating_of_the_last_result(admin, monkeypatch):
    ladder = await open_ladder(admin)
    await ladder.join("alice", "random")
    await ladder.host.close_ladder(ladder.id)
    claim = await ladder.claim()
    await ladder.play(claim)
    is_reporting, go_on = hold_next_call(monkeypatch, director, "complete_pairs")
    reporting = asyncio.create_task(ladder.host.finish_job(ladder.id, claim.lease))
    await is_reporting.wait()
    has_come = watch_for_next_caller(monkeypatch)
    reading = asyncio.create_task(ladder.public.get_ladder_standings(ladder.id))
    await has_come.wait()
    go_on.set()
    standings, _ = await asyncio.gather(reading, reporting)
    assert standings.ladder.state == pb.LADDER_STATE_FINISHED
    assert standings.rows[1].standing.rating.elo < 0


async def test_bots_that_keep_forfeiting_are_not_paired_with_each_other(admin):
    ladder = await open_ladder(admin)
    for name in ("alice", "bob"):
        await ladder.join(name, "random")
    have_forfeited = set()
    for _ in range(6):
        claim = await ladder.claim()
        names = {side.name for side in claim.job.encounter.sides}
        assert not names <= have_forfeited
        await ladder.play(claim, all_crash=True)
        await ladder.host.finish_job(ladder.id, claim.lease)
        have_forfeited |= names - {"greedy"}


async def test_a_finalist_whose_pairs_were_all_forfeited_by_both_sides_has_no_rating_and_comes_last(admin):
    ladder = await open_ladder(admin, final_opponents=2, anchors=["random"])
    for name in "abc":
        await ladder.join(name, "random")
    await ladder.host.close_ladder(ladder.id)
    for _ in range(4):
        await ladder.play(claim := await ladder.claim(), all_crash=True)
        await ladder.host.finish_job(ladder.id, claim.lease)
    # Four stand in a circle, so one of the three does not meet the anchor.
    rows = (await ladder.rows()).values()
    assert [(row.place, row.standing.HasField("rating")) for row in rows] == [
        (0, True),
        (1, True),
        (1, True),
        (3, False),
    ]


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
