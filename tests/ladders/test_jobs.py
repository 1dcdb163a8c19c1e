"""The queue of jobs: who gets which, leases, and what a report counts for."""

import asyncio

import pytest

from guandan.bots import STRATEGIES
from guandan.client.serving import serve_strategy
from guandan.v1 import ladder_pb2 as pb
from tests.ladders.support import (
    RUNNER,
    assert_rows_add_up,
    open_ladder,
)
from tests.server.support import metrics_of, refused, until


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
