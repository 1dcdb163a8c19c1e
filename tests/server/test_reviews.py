"""`ReviewDeal`. test_access.py has who may call it, and test_no_leaks.py the sealed boards."""

import asyncio
import json
import signal

import pytest

from guandan.bots.review import review_deal
from guandan.client import built_in_bot, person
from guandan.engine import Position, Rank
from guandan.engine.logs import turns
from guandan.server.thinkers import pool, reviews
from guandan.v1 import events_pb2, match_pb2
from guandan.wire import action_from_wire
from tests.server.support import finish_deal, metrics_of, refused, seat_table, until
from tests.server.test_no_leaks import answers_of, start_in
from tests.server.test_thinkers import workers


async def finished_table(client, **options):
    table = await seat_table(client, **options)
    await table.play_out()
    return table


async def test_the_server_reviews_each_deal_as_the_command_does(client):
    # The first deal is a failure at A, which the second one's views must know of, and leads to tribute.
    aces = {"level": Rank.ACE, "team_levels": (Rank.ACE, Rank.TWO), "level_team": 0}
    start = Position(hands=("S3 S4", "SA", "C3 C4", "SB"), leader=1, **aces)
    players = [person(), *[built_in_bot("greedy")] * 3]
    table = await seat_table(client, players, start=start, deals=2, seed=1, autoplay=True)
    await table.seats[0].set_autoplay(table.id, True)
    await table.event("match_ended")
    events = {event.sequence: event for event in await table.events()}
    logged = list(turns(json.loads(await client.get_match_log(table.id))))
    assert logged[-1].view.failures == (1, 0) and logged[-1].view.tributes
    for number in (1, 2):
        own = [turn for turn in logged if turn.view.deal_number == number]
        expected = review_deal([(turn.view, turn.action) for turn in own], own[0].deal_end)
        review = await client.review_deal(table.id, number)
        # A log does not keep the order in which two seats paid or returned.
        skipped = sum(not events[move.sequence].HasField("played") for move in review.moves)
        assert (len(review.moves), review.result) == (len(own), expected.result)
        assert [review.moves[index].cost for index in review.mistakes] == pytest.approx(
            [expected.moves[index].cost for index in expected.mistakes], abs=0.002
        )
        for move, same in zip(review.moves[skipped:], expected.moves[skipped:], strict=True):
            assert (move.seat, move.is_forced, action_from_wire(move.best)) == (same.seat, same.is_forced, same.best)
            assert (move.cost, move.value, move.swing) == pytest.approx((same.cost, same.value, same.swing), abs=0.002)
        for move in review.moves:
            event = events[move.sequence]
            assert move.action == (event.played if event.HasField("played") else event.card_chosen).action
            assert move.source == event.decision.source
    assert {move.source for move in review.moves if move.seat == 0} == {events_pb2.ACTION_SOURCE_AUTOPLAY}


async def test_only_the_admin_reviews_a_live_match_and_nobody_a_deal_that_has_not_ended(client, admin):
    worlds = []
    for world in (0, 1):
        table = await seat_table(client, start=start_in(world, leader=0), deals=2, seed=1)
        await finish_deal(table)
        viewers = [client, table.host, *table.seats]
        worlds.append(await answers_of(each.review_deal(table.id, number) for each in viewers for number in (1, 2)))
    assert worlds[0] == worlds[1]
    assert {reason for reason, *_ in worlds[0]} == {"WRONG_STATE"}

    review = await admin.review_deal(table.id, 1)
    with refused("WRONG_STATE"):
        await admin.review_deal(table.id, 2)
    await table.host.abort_match(table.id)
    assert await client.review_deal(table.id, 1) == review
    for number, reason in ((2, "WRONG_STATE"), (2**31 - 1, "WRONG_STATE"), (0, "INVALID_REQUEST")):
        with refused(reason):
            await client.review_deal(table.id, number)


@pytest.mark.parametrize("settings", [{"workers": 1}])
async def test_reviews_wait_within_limits_and_hold_up_no_move_or_hint(server, client, admin, monkeypatch):
    monkeypatch.setattr(reviews, "_MOST_WAITING_OF_A_CALLER", 1)
    monkeypatch.setattr(reviews, "_MOST_WAITING", 2)
    monkeypatch.setattr(pool, "LONGEST_THOUGHT_SECONDS", 600)
    other = admin.with_token((await admin.create_account("other")).secret)
    kept, first, second, third = [(await finished_table(client)).id for _ in range(4)]
    review = await client.review_deal(kept, 1)
    [reviewer] = workers()
    reviewer.send_signal(signal.SIGSTOP)
    client._connection.retry_for = other._connection.retry_for = admin._connection.retry_for = 0

    async def ask(caller, match_id, waiting):
        async def all_wait():
            return (await metrics_of(server))["guandan_reviews_waiting",] == waiting

        asked = asyncio.create_task(caller.review_deal(match_id, 1))
        await until(all_wait)
        return asked

    # A caller that gives up still has its job counted, and another call for that deal shares the job.
    (await ask(client, first, waiting=1)).cancel()
    asked = [await ask(client, first, waiting=1), await ask(other, second, waiting=2)]
    for caller, reason in ((client, "RATE_LIMITED"), (admin, "LIMIT_REACHED")):
        with refused(reason):
            await caller.review_deal(third, 1)
    assert await client.review_deal(kept, 1) == review

    table = await seat_table(client, [person(), built_in_bot("greedy"), person(), person()])
    await table.play(0, (await table.seats[0].get_hint(table.id))[0])
    await table.event("played", lambda event: event.played.seat == 1)
    assert not any(each.done() for each in asked)
    reviewer.send_signal(signal.SIGCONT)
    assert await asyncio.gather(*asked) == [review, review]
    assert await client.review_deal(third, 1) == review


async def test_a_deleted_matchs_review_is_not_given_for_a_new_match_with_its_id(client, admin):
    bots, options = [built_in_bot("greedy")] * 4, {"deals": 1, "request_id": "0123456789abcdef"}
    ids, first_cards = set(), []
    for lead in ("S3", "S4"):
        start = Position(hands=(lead, "S5", "S6", "S7"), leader=0)
        match = (await client.create_match(bots, start=start, **options)).match
        async for update in client.watch_match(match.id):
            match = update.snapshot.match
        assert match.state == match_pb2.MATCH_STATE_FINISHED
        ids.add(match.id)
        first_cards.append(action_from_wire((await client.review_deal(match.id, 1)).moves[0].action).cards[0].name)
        await admin.delete_match(match.id)
    assert (len(ids), first_cards) == (1, ["S3", "S4"])
