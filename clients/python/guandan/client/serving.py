"""Plays a server's seats with a `Bot`, a built-in strategy or any other `SeatPlayer`."""

import asyncio
import sys
import traceback
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from types import FrameType
from typing import Any, Final, TypeVar

from guandan.bots import Strategy
from guandan.client.bot import Bot, SeatedBot
from guandan.client.client import Client
from guandan.client.connection import trim_token
from guandan.client.errors import ClientError
from guandan.client.seat_player import BotFault, Reply, SeatPlayer
from guandan.client.stream import PlayStream
from guandan.client.turn import Seating, Turn
from guandan.engine import Action, Event
from guandan.engine.events import DealEnded, MatchEnded

_STRATEGY_CAPACITY: Final = 256

_Result = TypeVar("_Result")


def split_tokens(tokens: str | Iterable[str]) -> list[str]:
    """Tokens from a list, or from text with commas or line breaks."""
    given = tokens.replace(",", " ").split() if isinstance(tokens, str) else tokens
    found = list(dict.fromkeys(filter(None, map(trim_token, given))))
    if not found:
        raise ClientError("TOKEN_REQUIRED", "a bot needs a token: pass one, or set GUANDAN_TOKEN")
    return found


def describe_stack(frame: FrameType) -> str:
    """A traceback that ends at the frame, and begins where the SDK called the bot's code."""
    frames = traceback.extract_stack(frame)
    ours = [number for number, each in enumerate(frames) if each.filename.startswith(str(Path(__file__).parent))]
    shown = [each for each in frames[max(ours, default=-1) + 1 :] or frames if not each.filename.startswith("<frozen")]
    return "".join(["Traceback (most recent call last):\n", *traceback.format_list(shown)]).rstrip()


async def serve_seats(
    make_player: Callable[[Seating], SeatPlayer],
    client: Client,
    tokens: str | Iterable[str],
    *,
    capacity: int = 1,
) -> None:
    """Play all the tokens' seats, on a stream for each token, until the server has no more for them.

    A token that is refused does not disturb the others: its `ClientError` is raised once they are done.
    """
    streams = [PlayStream(client, token, make_player, capacity) for token in split_tokens(tokens)]
    for failure in await asyncio.gather(*(stream.run() for stream in streams), return_exceptions=True):
        if failure is not None:
            raise failure


async def serve_bot(
    make_bot: Callable[[], Bot],
    client: Client,
    tokens: str | Iterable[str],
    *,
    capacity: int | None = None,
) -> None:
    """Play the tokens' seats until none is left. `make_bot` is a `Bot` class, or a function that returns a bot."""
    declared: int = getattr(make_bot, "capacity", Bot.capacity)
    await serve_seats(partial(_BotPlayer, make_bot=make_bot), client, tokens, capacity=capacity or declared)


async def serve_strategy(
    strategy: Strategy,
    client: Client,
    tokens: str | Iterable[str],
    *,
    seed: int = 0,
    capacity: int | None = None,
) -> None:
    """Like `serve_bot`, for a strategy so quick that it can run on the event loop."""
    make_player = partial(_StrategyPlayer, strategy=strategy, seed=seed)
    await serve_seats(make_player, client, tokens, capacity=capacity or _STRATEGY_CAPACITY)


class _StrategyPlayer(SeatPlayer):
    def __init__(self, seating: Seating, strategy: Strategy, seed: int) -> None:
        super().__init__(seating)
        self._strategy = strategy
        self._seed = seed

    async def answer(self, turn: Turn) -> Action:
        return self._strategy(turn.view, self._seed)


class _BotPlayer(SeatPlayer):
    """Runs a `Bot` on a daemon thread of its own. An executor's thread would keep a hung bot's process from exiting."""

    _seated: SeatedBot

    def __init__(self, seating: Seating, make_bot: Callable[[], Bot]) -> None:
        super().__init__(seating)
        self._make_bot = make_bot
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._thread = Thread(target=self._run_jobs, name=f"seat {seating.seat}", daemon=True)

    async def prepare(self) -> None:
        self._thread.start()
        self._seated = SeatedBot(await self._on_thread(self._make_bot))
        await self._on_thread(lambda: self._seated.bot.on_seated(self.seating))

    async def observe(self, events: Sequence[Event]) -> None:
        if endings := [event for event in events if isinstance(event, DealEnded | MatchEnded)]:
            await self._on_thread(lambda: self._seated.tell(endings))

    async def answer(self, turn: Turn) -> Reply:
        return await self._on_thread(lambda: self._seated.ask(turn))

    def whereabouts(self) -> str:
        frame = sys._current_frames().get(self._thread.ident or 0)
        return "" if frame is None or frame.f_code is self._run_jobs.__code__ else describe_stack(frame)

    async def close(self) -> None:
        self._jobs.put(None)

    def _on_thread(self, job: Callable[[], _Result]) -> asyncio.Future[_Result]:
        result: Future[_Result] = Future()
        self._jobs.put((job, result))
        return asyncio.wrap_future(result)

    def _run_jobs(self) -> None:
        for job, result in iter(self._jobs.get, None):
            if not result.set_running_or_notify_cancel():
                continue
            try:
                result.set_result(job())
            except StopIteration as error:
                # An asyncio future cannot carry StopIteration, which a bot raises easily by calling `next`.
                failure = RuntimeError("StopIteration was raised")
                failure.__cause__ = error
                result.set_exception(failure)
            except Exception as error:
                result.set_exception(error)
            except BaseException as error:
                result.set_exception(BotFault(f"the bot raised {error!r}"))
