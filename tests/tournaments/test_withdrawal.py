"""When an entry is withdrawn or forfeits unplayed, and when it does not."""

import asyncio
import time

import pytest

from guandan.client.client import connection_of
from guandan.client.seat_player import SeatPlayer
from guandan.client.serving import serve_seats
from guandan.v1 import bot_service_pb2, bot_service_pb2_grpc, match_pb2
from guandan.v1 import tournament_pb2 as pb
from guandan.v1.match_pb2 import MATCH_STATE_FINISHED, MATCH_STATE_PLAYING
from tests.server.support import PATIENCE, seat_table, until
from tests.tournaments.test_service import GREEDY, HOUSE_BOT, Event, background
from tests.tournaments.test_waiting import LONG_CLOCK, hanging_bot, has_tables, says

__all__ = ["background"]


def unreliable(*, fails_in, hangs_in):
    """Makes players that play greedily except in the pairs with these numbers."""

    class Unreliable(SeatPlayer):
        async def answer(self, turn):
            pair = int(self.seating.match_id.split("-")[-2])
            if pair == fails_in:
                raise RuntimeError("this bot gives up the pair")
            if pair == hangs_in:
                await asyncio.Event().wait()
            return GREEDY(turn.view, 0)

    return Unreliable


@pytest.mark.parametrize(("dropped_pairs", "is_withdrawn"), [((1, 2), True), ((1, 3), False)])
async def test_forfeits_with_a_lost_connection_withdraw_an_entry_only_in_a_row(
    client, background, dropped_pairs, is_withdrawn
):
    event = await Event.start(client, "a", HOUSE_BOT, boards=3, clock=LONG_CLOCK, max_forfeits=2, concurrency=1)

    async def is_gone():
        return not (await client.get_tournament(event.id)).entries[0].connected_slots

    previous = None
    for pair in dropped_pairs:
        bot = background(serve_seats(unreliable(fails_in=previous, hangs_in=pair), client, event.tokens[0]))
        await has_tables(event, *[MATCH_STATE_FINISHED] * 2 * (pair - 1), *[MATCH_STATE_PLAYING] * 2)
        bot.cancel()
        await until(is_gone)
        previous = pair
    background(serve_seats(unreliable(fails_in=previous, hangs_in=None), client, event.tokens[0]))
    assert (await event.end())[1]["a"].withdrawn == is_withdrawn
    assert [list(pair.forfeited_entries) for pair in await event.pairs()] == [[0], [0] if is_withdrawn else [], [0]]


async def test_a_withdrawn_bot_is_let_go_while_the_others_play_on(client):
    clock = match_pb2.Clock(move_ms=20, ready_ms=600_000)
    event = await Event.start(client, "a", HOUSE_BOT, "late", boards=1, clock=clock, max_forfeits=1)
    await asyncio.wait_for(hanging_bot(client, event), PATIENCE)
    now = await client.get_standings(event.id)
    assert now.tournament.state == pb.TOURNAMENT_STATE_RUNNING
    assert [row.name for row in now.standings.rows if row.withdrawn] == ["a"]


async def test_a_bot_that_dies_at_every_start_is_not_waited_for(client):
    clock = match_pb2.Clock(ready_ms=600_000, max_timeouts=2)
    event = await Event.start(client, "a", HOUSE_BOT, boards=1, clock=clock)
    slot = connection_of(client.with_token(event.tokens[0][0]))
    report = bot_service_pb2_grpc.BotServiceStub(slot.channel).ReportFault
    for _ in range(2):
        await slot.call(report, bot_service_pb2.ReportFaultRequest(detail="no module named numpy"))
    _, rows = await asyncio.wait_for(event.end(), PATIENCE)
    assert (rows["a"].absences, rows["a"].tally.crashes) == (2, 2)


async def test_an_absent_bot_gets_the_whole_ready_time_after_a_pause(client):
    ready_ms = 1500
    event = await Event.start(client, "a", HOUSE_BOT, boards=1, clock=match_pb2.Clock(ready_ms=ready_ms))
    await says(event, "to connect")
    await event.host.pause_tournament(event.id)
    await (await seat_table(client, clock={"move_ms": 300})).event("played")
    resumed = time.monotonic()
    await event.host.resume_tournament(event.id)
    assert (await event.end())[1]["a"].absences == 2
    assert time.monotonic() - resumed >= ready_ms / 1000
