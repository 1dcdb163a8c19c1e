"""Connecting players to a server."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable
from functools import partial
from typing import Final

from guandan.bots import Strategy
from guandan.client.bot import Bot
from guandan.client.client import Client
from guandan.client.connection import trim_token
from guandan.client.errors import ClientError
from guandan.client.players import BotPlayer, StrategyPlayer
from guandan.client.seat_player import SeatPlayer
from guandan.client.stream import PlayStream
from guandan.client.turn import Seating

STRATEGY_CAPACITY: Final = 256


def split_tokens(tokens: str | Iterable[str]) -> list[str]:
    """Tokens from a list, or from text with commas or line breaks."""
    given = tokens.replace(",", " ").split() if isinstance(tokens, str) else tokens
    found = list(dict.fromkeys(filter(None, map(trim_token, given))))
    if not found:
        raise ClientError("TOKEN_REQUIRED", "a bot needs a token: pass one, or set GUANDAN_TOKEN")
    return found


async def serve_seats(
    make_player: Callable[[Seating], SeatPlayer],
    client: Client,
    tokens: str | Iterable[str],
    *,
    capacity: int = 1,
) -> None:
    """Play all the tokens' seats, on a stream for each token, until the server has no more.

    A token that is refused does not disturb the others: its `ClientError` is raised once they are done.
    """
    streams = [PlayStream(client.with_token(token), make_player, capacity=capacity) for token in split_tokens(tokens)]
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
    """Play the tokens' seats until the server has no more. `make_bot` is a `Bot` class or makes an instance."""
    declared: int = getattr(make_bot, "capacity", Bot.capacity)
    await serve_seats(partial(BotPlayer, make_bot=make_bot), client, tokens, capacity=capacity or declared)


async def serve_strategy(
    strategy: Strategy,
    client: Client,
    tokens: str | Iterable[str],
    *,
    seed: int = 0,
    capacity: int | None = None,
) -> None:
    """For a strategy so quick that it can run on the event loop."""
    make_player = partial(StrategyPlayer, strategy=strategy, seed=seed)
    await serve_seats(make_player, client, tokens, capacity=capacity or STRATEGY_CAPACITY)
