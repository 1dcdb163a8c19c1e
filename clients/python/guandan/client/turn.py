"""What a bot is told about its seat and about each turn."""

from dataclasses import dataclass, field
from time import monotonic

from guandan.client.errors import Refusal
from guandan.engine import Action, Card, Event, Rank, Rules, View


@dataclass(frozen=True, kw_only=True)
class Seating:
    """One seat of one match."""

    match_id: str
    seat: int
    rules: Rules
    deals: int | None = None
    """The most deals that will be played, if the match sets a number."""


@dataclass(slots=True, kw_only=True)
class Turn:
    """A request for one action."""

    view: View
    """All that the seat knows, this deal's plays included."""
    number: int = 1
    """A seat's turns are counted from 1 through the match."""
    events: tuple[Event, ...] = ()
    """What happened since the seat was last asked."""
    refusal: Refusal | None = None
    """Why the last answer to this same turn was refused."""
    deadline: float | None = field(default=None, compare=False)
    """When the turn times out, by `time.monotonic`."""

    @property
    def legal_actions(self) -> list[Action]:
        """Each legal play in one choice of suits, weakest first within a kind, with any pass last.

        Each read gives a new list, so keep it in a variable to sort or change it.
        """
        return self.view.legal_actions

    @property
    def hand(self) -> tuple[Card, ...]:
        """Weakest first."""
        return self.view.hand

    @property
    def seat(self) -> int:
        return self.view.seat

    @property
    def level(self) -> Rank:
        return self.view.level

    @property
    def to_beat(self) -> Action | None:
        """The best play of the trick so far, or None on a lead."""
        return self.view.to_beat

    @property
    def partner_is_winning(self) -> bool:
        return self.view.partner_is_winning

    @property
    def time_left(self) -> float | None:
        """Seconds from now until the turn times out, with the seat's time bank included, or None without a limit."""
        return None if self.deadline is None else max(0.0, self.deadline - monotonic())
