import asyncio
import gc
import weakref

import pytest

from guandan.client import person, remote_bot
from guandan.server.ops.gc_tuning import collecting_steadily
from guandan.server.services.streams import Stream
from guandan.v1 import bot_service_pb2 as bots
from tests.server.support import BareBot, refused, seat_table, until


class Knot:
    def __init__(self):
        self.itself = self


@pytest.fixture(autouse=True)
def no_automatic_collections():
    gc.collect()
    gc.disable()
    yield
    gc.enable()
    gc.unfreeze()
    gc.collect()
    # As tests/conftest.py left it.
    gc.freeze()


def load(blocks):
    return [float(number) for number in range(blocks)]


async def test_old_cycles_are_collected_once_memory_has_grown():
    with collecting_steadily():
        young, old = weakref.ref(Knot()), Knot()
        await until(lambda: young() is None)
        old.load = load(300_000)
        old = weakref.ref(old)
        await until(lambda: old() is None)


@pytest.mark.slow
async def test_a_wave_of_tasks_starts_no_full_collection():
    async def hold(blocks):
        await asyncio.Event().wait()

    def collections(generation):
        return gc.get_stats()[generation]["collections"]

    with collecting_steadily():
        await asyncio.sleep(0)
        steps, full = collections(1), collections(2)
        tasks = [asyncio.create_task(hold(load(100))) for _ in range(3000)]
        await until(lambda: collections(1) > steps + 20)
        assert collections(2) == full
    for task in tasks:
        task.cancel()


@pytest.mark.parametrize("settings", [{"max_calls_per_second": 20}])
async def test_a_stream_that_was_cut_off_is_freed_without_a_collection(client):
    def streams():
        return sum(type(held) is Stream and held.has_failed for held in gc.get_objects())

    before = streams()
    table = await seat_table(client, [remote_bot(), person(), person(), person()])
    async with BareBot(table.seats[0]) as bot:
        await bot.call.write(bots.PlayRequest(answers=[bots.Answer(match_id=table.id, turn=9)] * 1000))
        with refused("RATE_LIMITED"):
            await bot.next("end")
    await until(lambda: streams() == before)
