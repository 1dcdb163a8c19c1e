"""Reads a tournament from its server: progress, results and match logs."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Final

from guandan.client.client import Client
from guandan.runner.tournaments.results import Results
from guandan.runner.tournaments.terminal import LiveProgress, open_console
from guandan.v1 import tournament_pb2 as pb

_LOGS_AT_ONCE: Final = 8


async def show_progress(client: Client, tournament_id: str, names: list[str] | None = None) -> None:
    """On standard error, until the tournament is over."""
    with LiveProgress(open_console(stderr=True)) as progress:
        async with aclosing(client.watch_tournament(tournament_id)) as messages:
            async for message in messages:
                progress.show(Results(message.tournament, message.standings, names))


async def results_of(client: Client, tournament_id: str, names: list[str] | None = None) -> Results:
    now = await client.get_standings(tournament_id)
    return Results(now.tournament, now.standings, names)


async def match_logs(client: Client, tournament_id: str) -> AsyncIterator[str]:
    """The log of every match that counts, in schedule order."""
    fetching: deque[asyncio.Task[str]] = deque()
    try:
        async for pair in client.list_pairs(tournament_id):
            if pair.state == pb.PAIR_STATE_COMPLETE:
                fetching.extend(asyncio.create_task(client.get_match_log(match_id)) for match_id in pair.match_ids)
            while len(fetching) > _LOGS_AT_ONCE:
                yield await fetching.popleft()
        while fetching:
            yield await fetching.popleft()
    finally:
        for task in fetching:
            task.cancel()
        await asyncio.gather(*fetching, return_exceptions=True)
