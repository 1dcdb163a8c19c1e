"""The process behind `njupt:COMMAND`."""

from __future__ import annotations

import sys
from functools import partial

from guandan.bridges.njupt.player import NjuptPlayer
from guandan.bridges.njupt.sessions import LaunchedSessions
from guandan.client.client import Client
from guandan.client.host import run_host
from guandan.client.serving import serve_seats


async def _serve(client: Client, tokens: str) -> None:
    sessions = LaunchedSessions(sys.argv[1:])
    try:
        await serve_seats(partial(NjuptPlayer, sessions=sessions), client, tokens)
    finally:
        await sessions.close()


if __name__ == "__main__":
    run_host(_serve)
