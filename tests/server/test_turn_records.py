"""What a table remembers of each seat's turns: its tries, its timeouts, its answers and its times."""

import pytest

from guandan.engine import Position
from guandan.v1 import events_pb2, match_pb2
from tests.server.support import refused, seat_table


async def let_time_pass(client, milliseconds):
    """Waits for a turn of that length to run out at another table."""
    other = await seat_table(client, clock={"move_ms": milliseconds})
    await other.event("played")
    await other.host.abort_match(other.id)


async def pass_round(table):
    for seat in (1, 2, 3):
        await table.play(seat, "pass")


async def test_each_turn_has_all_its_tries(client):
    table = await seat_table(client, clock={"max_tries": 2})
    for card in ("S3", "H3"):
        with refused("MUST_LEAD"):
            await table.play(0, "pass")
        assert (await table.play(0, card)).decision.source == events_pb2.ACTION_SOURCE_PLAYER
        await pass_round(table)


async def test_a_player_who_returns_from_autoplay_may_miss_as_many_turns_again(client):
    table = await seat_table(client, pace_ms=10_000, clock={"max_tries": 1, "max_timeouts": 2})

    async def miss_a_turn():
        with refused("MUST_LEAD"):
            await table.play(0, "pass")
        return (await table.snapshot()).match.seats[0].autoplay

    assert not await miss_a_turn()
    await pass_round(table)
    assert await miss_a_turn()
    await table.seats[0].set_autoplay(table.id, False)
    await pass_round(table)
    assert not await miss_a_turn()


async def test_moves_by_autoplay_are_not_missed_turns(client):
    table = await seat_table(client, clock={"max_tries": 1, "max_timeouts": 2})
    await table.seats[0].set_autoplay(table.id, True)
    await table.event("played")
    await table.seats[0].set_autoplay(table.id, False)
    await pass_round(table)
    with refused("MUST_LEAD"):
        await table.play(0, "pass")
    assert not (await table.snapshot()).match.seats[0].autoplay


async def test_the_same_cards_declared_at_another_rank_are_no_retry(client):
    table = await seat_table(client, start=Position(hands=["S8 C9 ST SJ H2 C3", "S3", "S4", "S5"], leader=0))
    with refused("AMBIGUOUS") as caught:
        await table.play(0, "S8 C9 ST SJ H2")
    first, second = caught.value.readings
    played = await table.play(0, first)
    assert await table.seats[0].act(table.id, 1, first) == played
    with refused("STALE_TURN"):
        await table.seats[0].act(table.id, 1, second)


async def test_the_tally_has_the_longest_turn_and_is_shown_only_at_the_end(client):
    table = await seat_table(client)
    await let_time_pass(client, 200)
    think_times = [(await table.play(0, "S3")).decision.think_ms]
    await pass_round(table)
    with refused("MUST_LEAD"):
        await table.play(0, "pass")
    think_times.append((await table.play(0, "H3")).decision.think_ms)
    assert (await table.snapshot(1)).match.seats[0].tally == match_pb2.Tally(), "refusals are private during play"
    await table.host.abort_match(table.id)
    assert think_times[0] >= 200
    assert (await table.snapshot(1)).match.seats[0].tally == match_pb2.Tally(
        actions=2, illegal=1, think_ms=sum(think_times), longest_think_ms=max(think_times)
    )


@pytest.mark.parametrize("settings", [{"idle_expiry_seconds": 2}])
async def test_a_move_puts_off_the_idle_expiry(client):
    table = await seat_table(client)
    await let_time_pass(client, 300)
    played = await table.play(0, "S3")
    ended = await table.event("match_ended")
    assert ended.match_ended.outcome.reason == match_pb2.END_REASON_EXPIRED
    # Events carry the time of day, which is rounded and is not the clock that the expiry runs on.
    assert ended.time_ms - played.time_ms >= 1950
