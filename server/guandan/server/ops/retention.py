"""Deletes matches and tournaments once they are old enough."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import Final

import structlog

from guandan.server.access.tokens import Tokens
from guandan.server.lobby.lobby import Lobby
from guandan.server.play_time import wall_ms
from guandan.server.store.database import StoreFailed
from guandan.server.tournaments.registry import Registry

# Deleting shares the writer with play, so it goes a little at a time.
_MATCHES_AT_A_TIME: Final = 10
_LONGEST_PAUSE: Final = 600


async def enforce_retention(lobby: Lobby, registry: Registry, tokens: Tokens, days: float) -> None:
    seconds = days * 86400
    while True:
        cutoff = wall_ms() - int(seconds * 1000)
        with suppress(StoreFailed):
            while old := await lobby.store.ended_before(cutoff, _MATCHES_AT_A_TIME):
                await lobby.delete(old)
                tokens.forget()
                structlog.get_logger().info("old matches deleted", matches=old)
            for tournament_id in await registry.store.ended_before(cutoff):
                await registry.delete(tournament_id)
                structlog.get_logger().info("old tournament deleted", tournament=tournament_id)
        await asyncio.sleep(min(seconds, _LONGEST_PAUSE))
