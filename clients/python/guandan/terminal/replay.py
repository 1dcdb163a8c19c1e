"""The scene of a finished match, shown step by step with all four hands."""

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar, Final, Self

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from guandan.client.client import Client
from guandan.engine.logs import Unreadable
from guandan.engine.logs.reading import read_log
from guandan.engine.logs.verifying import FaultFound, replayed_events
from guandan.engine.seats import SEATS
from guandan.terminal import drawing
from guandan.terminal.event_feed import EventFeed
from guandan.terminal.scene import Scene
from guandan.terminal.words import Words
from guandan.v1 import events_pb2
from guandan.wire import event_to_wire

# A step is one of these events and those that follow it, up to the next of these.
_STEPS: Final = ("deal_started", "tribute_paid", "cards_returned", "played")
_GO_TO: Final = re.compile(r"(d|deal)?\s*([0-9]{1,9})")


class BadLog(Exception):
    """A match that cannot be replayed. Its message is one line for a person."""


class Replay(Scene):
    key_help = "replay keys"
    shortcuts: ClassVar[Mapping[str, str]] = {
        "right": "next",
        "left": "back",
        "down": "next deal",
        "up": "last deal",
        "home": "start",
        "end": "end",
    }

    def __init__(self, events: Sequence[events_pb2.Event], names: Sequence[str], preset: str, language: str) -> None:
        super().__init__(Words(language))
        self._events, self._names, self._preset = events, names, preset
        kinds = [event.WhichOneof("body") for event in events]
        self._step_starts = [index for index, kind in enumerate(kinds) if kind in _STEPS]
        self._deal_steps = [step for step, index in enumerate(self._step_starts) if kinds[index] == "deal_started"]
        if not self._deal_steps:
            raise BadLog("no cards were dealt in this match")
        self.step = -1
        self._go_to(0)

    @classmethod
    def of_log(cls, value: object, language: str) -> Self:
        try:
            log = read_log(value)
            events = replayed_events(log)
        except Unreadable as error:
            raise BadLog(str(error)) from None
        except FaultFound as found:
            raise BadLog(f"deal {found.fault.deal + 1} breaks the rules: {found.fault.why}") from None
        names = value.get("players") if isinstance(value, dict) else None
        names = list(map(str, names)) if isinstance(names, list) and len(names) == len(SEATS) else [""] * len(SEATS)
        return cls(list(map(event_to_wire, events)), names, log.rules.preset, language)

    @classmethod
    async def of_match(cls, client: Client, match_id: str, language: str) -> Self:
        match = (await client.get_match(match_id)).snapshot.match
        if not match.secret:
            raise BadLog("its hands stay hidden until it is over at every table: use --watch")
        events = [event async for event in client.list_events(match_id)]
        return cls(events, [seat.player.name for seat in match.seats], match.settings.rules.preset, language)

    async def follow(self) -> None:
        """A finished match does not change."""

    @property
    def wants_input(self) -> bool:
        return True

    async def run_command(self, command: str) -> None:
        last = len(self._step_starts) - 1
        targets = {
            **dict.fromkeys(("", "n", "next"), min(self.step + 1, last)),
            **dict.fromkeys(("b", "back"), max(self.step - 1, 0)),
            "next deal": min((step for step in self._deal_steps if step > self.step), default=last),
            "last deal": max((step for step in self._deal_steps if step < self.step), default=0),
            "start": 0,
            "end": last,
        }
        if numbered := _GO_TO.fullmatch(command):
            steps, number = self._deal_steps if numbered[1] else range(last + 1), int(numbered[2])
            if 1 <= number <= len(steps):
                targets[command] = steps[number - 1]
        if command in targets:
            self._go_to(targets[command])
        else:
            self.answer = self.words.refusal("no such step")

    def _go_to(self, step: int) -> None:
        ends = [*self._step_starts[1:], len(self._events)]
        if self.step >= 0 and step in (self.step, self.step + 1):
            first = ends[self.step]
        else:
            self.feed = EventFeed(self.words)
            first = self._step_starts[max(deal for deal in self._deal_steps if deal <= step)]
        for event in self._events[first : ends[step]]:
            self.feed.record(event)
        self.step = step

    def table(self) -> RenderableType:
        words, deal = self.words, self.feed.deal
        assert deal is not None
        rows = [drawing.heading(self.feed, self._preset)]
        for seat in SEATS:
            label = drawing.seat_label(words, deal, seat, self._names[seat])
            rows.append(Text("   ").join([label, drawing.last_action(words, deal, seat)]))
            rows.append(Padding(words.cards(reversed(deal.hands[seat])), (0, 0, 0, 2)))
        return Group(*rows)

    def prompt(self) -> Text:
        return self.words.say("step", "bold", step=self.step + 1, steps=len(self._step_starts))
