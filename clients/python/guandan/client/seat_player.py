"""The interface of anything that plays a seat: a `Bot`, a built-in strategy or a bridge."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from guandan.client.turn import Seating, Turn
from guandan.engine import Action, Choice, Event


class Reply(NamedTuple):
    """An answer that may be illegal. It is sent unchanged, for the referee to judge."""

    choice: Choice
    report: int = 0


class BotFault(Exception):
    """A bot's failure that its message fully explains, so no traceback is printed."""


class SeatPlayer(ABC):
    """Plays one seat of one match. Its methods are called one at a time, and must not block the event loop.

    An exception from any of them is counted against the bot as a crash.
    """

    def __init__(self, seating: Seating) -> None:
        self.seating = seating

    async def prepare(self) -> None:
        """The match waits for this. If it raises, every turn of the seat is given up with that fault."""
        return

    async def observe(self, events: Sequence[Event]) -> None:
        """Gets every event once and in order, from the start of a deal, and a turn's events before that turn."""
        return

    @abstractmethod
    async def answer(self, turn: Turn) -> Action | Reply:
        """Asked once for each turn that is still open, and again after a refusal. Raising gives the turn up."""

    def whereabouts(self) -> str:
        """Where the player is while one of its methods is still running, as a traceback, or "" if that is unknown."""
        return ""

    async def close(self) -> None:
        """Always the last call. Whatever still runs soon after the match has ended is cancelled first."""
        return
