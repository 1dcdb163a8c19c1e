"""Seat players for a `Bot`, which gets a thread, and for a built-in strategy, which needs none."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from guandan.bots import Strategy
from guandan.client.bot import Bot, SeatedBot
from guandan.client.seat_player import BotFault, Reply, SeatPlayer
from guandan.client.turn import Seating, Turn
from guandan.engine import Action, Event
from guandan.engine.events import DealEnded, MatchEnded

_Result = TypeVar("_Result")


class StrategyPlayer(SeatPlayer):
    def __init__(self, seating: Seating, strategy: Strategy, seed: int = 0) -> None:
        super().__init__(seating)
        self._strategy = strategy
        self._seed = seed

    async def answer(self, turn: Turn) -> Action:
        return self._strategy(turn.view, self._seed)


class BotPlayer(SeatPlayer):
    """All of an instance's code runs on one thread. It is a daemon, unlike an executor's, so a hung bot can exit."""

    _seated: SeatedBot

    def __init__(self, seating: Seating, make_bot: Callable[[], Bot]) -> None:
        super().__init__(seating)
        self._make_bot = make_bot
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()

    async def prepare(self) -> None:
        Thread(target=self._work, name=f"seat {self.seating.seat}", daemon=True).start()
        self._seated = SeatedBot(await self._on_thread(self._make_bot))
        await self._on_thread(lambda: self._seated.bot.on_seated(self.seating))

    async def observe(self, events: Sequence[Event]) -> None:
        if endings := [event for event in events if isinstance(event, DealEnded | MatchEnded)]:
            await self._on_thread(lambda: self._seated.tell(endings))

    async def answer(self, turn: Turn) -> Reply:
        return await self._on_thread(lambda: self._seated.ask(turn))

    async def close(self) -> None:
        self._jobs.put(None)

    def _on_thread(self, job: Callable[[], _Result]) -> asyncio.Future[_Result]:
        result: Future[_Result] = Future()
        self._jobs.put((job, result))
        return asyncio.wrap_future(result)

    def _work(self) -> None:
        for job, result in iter(self._jobs.get, None):
            if not result.set_running_or_notify_cancel():
                continue
            try:
                result.set_result(job())
            except StopIteration as error:
                # A future cannot carry this one, and a bare `next` on no legal play raises it.
                failure = RuntimeError("StopIteration was raised")
                failure.__cause__ = error
                result.set_exception(failure)
            except Exception as error:
                result.set_exception(error)
            except BaseException as error:
                result.set_exception(BotFault(f"the bot raised {error!r}"))
