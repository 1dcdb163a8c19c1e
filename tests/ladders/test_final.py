"""The final, and the standings that it decides."""

import asyncio

import pytest

from guandan.server.ladders import director
from guandan.v1 import ladder_pb2 as pb
from tests.ladders.support import (
    assert_rows_add_up,
    hold_next_call,
    open_ladder,
    watch_for_next_caller,
)
from tests.server.support import refused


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
