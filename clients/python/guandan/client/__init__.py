"""The SDK: write a `Bot`, try it with no server, or drive a server with `Client`."""

from typing import TYPE_CHECKING

from guandan.client.bot import Bot
from guandan.client.channel import Tls
from guandan.client.client import Client, built_in_bot, person, remote_bot
from guandan.client.errors import ClientError, Refusal
from guandan.client.offline import PlayedMatch, decide, play_match, turn_at
from guandan.client.serving import serve_bot
from guandan.client.turn import Seating, Turn
from guandan.engine import PASS, Action, Kind, Position, Rules
from guandan.engine.notation import Move

if TYPE_CHECKING:
    from guandan.client.ladders import Ladders
else:

    def __getattr__(name: str) -> type:
        # A bot's process has no use for the ladder's stubs, and starts sooner without them.
        if name != "Ladders":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from guandan.client.ladders import Ladders

        return Ladders


__all__ = [
    "PASS",
    "Action",
    "Bot",
    "Client",
    "ClientError",
    "Kind",
    "Ladders",
    "Move",
    "PlayedMatch",
    "Position",
    "Refusal",
    "Rules",
    "Seating",
    "Tls",
    "Turn",
    "built_in_bot",
    "decide",
    "person",
    "play_match",
    "remote_bot",
    "serve_bot",
    "turn_at",
]
