"""What a match log says of where it came from, of forfeits, and of the moves that the server made."""

import json
from datetime import datetime

import pytest

from guandan.client import person, remote_bot
from guandan.client.client import connection_of
from guandan.engine import Position
from guandan.engine.logs import first_fault
from guandan.v1 import bot_service_pb2, bot_service_pb2_grpc, match_pb2
from tests.processes import run_guandan
from tests.server.support import HANDS, BareBot, refused, seat_table

FORFEIT_AT_ONCE = {"max_timeouts": 1, "max_tries": 1, "absence_policy": match_pb2.ABSENCE_POLICY_FORFEIT}
PRIVATE = "crashed while holding SK"


async def checked_log(admin, table):
    text = await admin.get_match_log(table.id)
    assert PRIVATE not in text
    log = json.loads(text)
    assert first_fault(log) is None
    return log


async def test_the_origin_has_the_id_and_the_times_so_far(admin):
    table = await seat_table(admin, [person()] * 3)
    assert (await checked_log(admin, table))["origin"].keys() == {"match_id", "created_at"}
    await admin.join_match(table.id, person())
    await table.event("deal_started")
    assert (await checked_log(admin, table))["origin"].keys() == {"match_id", "created_at", "started_at"}
    await table.host.abort_match(table.id)
    origin = (await checked_log(admin, table))["origin"]
    assert origin.pop("match_id") == table.id
    times = [(await table.event(kind)).time_ms for kind in ("match_created", "deal_started", "match_ended")]
    assert [round(datetime.fromisoformat(text).timestamp() * 1000) for text in origin.values()] == times


async def test_every_timeout_is_marked_and_then_every_move_of_autoplay(admin):
    start = Position(hands=HANDS, previous_order=[0, 2, 1])
    table = await seat_table(admin, start=start, clock={"move_ms": 10, "max_timeouts": 2})
    await table.event("match_ended")
    log = await checked_log(admin, table)
    [deal] = log["deals"]
    marked = [(mark["in"], mark["index"]) for mark in deal["server_moves"]]
    assert marked == [(part, index) for part in ("tribute", "returns", "actions") for index in range(len(deal[part]))]
    for seat in range(4):
        reasons = [mark["reason"] for mark in deal["server_moves"] if mark["seat"] == seat]
        assert (reasons[:2], set(reasons[2:])) == (["timeout"] * 2, {"autoplay"})
    assert "forfeits" not in log


async def give_the_turn_up(table):
    async with BareBot(table.seats[0]) as bot:
        await bot.answer(await bot.next(), None, fault=PRIVATE)
        await table.event("match_ended")


async def play_an_illegal_move(table):
    async with BareBot(table.seats[0]) as bot:
        await bot.next()
        with refused("MUST_LEAD"):
            await table.play(0, "pass")


async def say_nothing(table):
    async with BareBot(table.seats[0]):
        await table.event("match_ended")


async def crash(table):
    connection = connection_of(table.seats[0])
    request = bot_service_pb2.ReportFaultRequest(detail=PRIVATE)
    await bot_service_pb2_grpc.BotServiceStub(connection.channel).ReportFault(request, metadata=connection.metadata)


async def stay_away(table):
    await table.event("match_ended")


@pytest.mark.parametrize(
    ("behave", "clock", "reason", "moves"),
    [
        (give_the_turn_up, {}, "fault", 1),
        (play_an_illegal_move, {}, "too_many_tries", 1),
        (say_nothing, {"move_ms": 10}, "timeout", 1),
        (crash, {}, "fault", 0),
        (stay_away, {"ready_ms": 10}, "absent", 0),
    ],
)
async def test_a_forfeit_has_its_reason(admin, behave, clock, reason, moves):
    table = await seat_table(admin, [remote_bot(), *[person()] * 3], clock=FORFEIT_AT_ONCE | clock)
    await behave(table)
    log = await checked_log(admin, table)
    assert log["forfeits"] == [{"seat": 0, "reason": reason}]
    marks = [mark for deal in log["deals"] for mark in deal["server_moves"]]
    assert marks == [{"in": "actions", "index": 0, "seat": 0, "reason": reason}] * moves


async def test_an_export_from_the_database_is_the_same_log(admin, tmp_path):
    table = await seat_table(admin, clock=FORFEIT_AT_ONCE | {"move_ms": 10})
    await table.event("match_ended")
    exported = run_guandan("export", "--database", tmp_path / "guandan.db")
    assert json.loads(exported.stdout) == await checked_log(admin, table)
