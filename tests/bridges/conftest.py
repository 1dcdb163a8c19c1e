import asyncio
from contextlib import AsyncExitStack, suppress
from functools import partial

import pytest

from guandan.bridges.botzone.conversation import Program
from guandan.bridges.botzone.player import BotzonePlayer
from guandan.bridges.njupt.player import LaunchedClients, NjuptPlayer
from guandan.client.serving import serve_seats
from tests.ports import free_port


@pytest.fixture(autouse=True)
def port(monkeypatch, tmp_path):
    """Each test has a folder and a port of its own, and so leaves 23456 alone."""
    monkeypatch.chdir(tmp_path)
    number = free_port()
    monkeypatch.setenv("GUANDAN_NJUPT_PORT", str(number))
    return number


@pytest.fixture
async def bridge(client):
    """Runs a bridge in this process, which saves starting one: `bridge.njupt(command, token)`."""
    async with AsyncExitStack() as stack:
        yield Bridges(client, stack)


class Bridges:
    def __init__(self, client, stack):
        self._client = client
        self._stack = stack

    def njupt(self, command, token):
        pool = LaunchedClients(command)
        self._stack.push_async_callback(pool.close)
        self._serve(partial(NjuptPlayer, pool=pool), token)
        return pool

    def botzone(self, command, token, **options):
        self._serve(partial(BotzonePlayer, program=Program(command, **options)), token)

    def _serve(self, make_player, token):
        self._stack.push_async_callback(self._stop, asyncio.create_task(serve_seats(make_player, self._client, token)))

    @staticmethod
    async def _stop(task):
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
