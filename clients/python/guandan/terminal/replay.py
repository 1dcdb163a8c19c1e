"""A finished match, step by step, with all four hands."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar, Final

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from guandan.client.client import Client
from guandan.engine.seats import SEATS
from guandan.terminal import drawing
from guandan.terminal.log_events import BadLog, events_of, read_sound_log
from guandan.terminal.scene import Scene
from guandan.terminal.story import Story
from guandan.terminal.words import Words
from guandan.v1 import events_pb2
from guandan.wire import event_to_wire

# Each of these begins a step, and whatever follows from it belongs to that step.
_STEPS: Final = ("deal_started", "tribute_paid", "cards_returned", "played")
_GO_TO: Final = re.compile(r"(d|deal)?\s*([0-9]{1,9})")


class Replay(Scene):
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
        self._starts = [index for index, event in enumerate(events) if event.WhichOneof("body") in _STEPS]
        self._deals = [step for step, index in enumerate(self._starts) if events[index].HasField("deal_started")]
        if not self._deals:
            raise BadLog("no cards were dealt in this match")
        self.step = -1
        self._go_to(0)

    @staticmethod
    def of_log(value: object, language: str) -> Replay:
        log = read_sound_log(value)
        names = value.get("players") if isinstance(value, dict) else None
        names = list(map(str, names)) if isinstance(names, list) and len(names) == len(SEATS) else [""] * len(SEATS)
        return Replay(list(map(event_to_wire, events_of(log))), names, log.rules.preset, language)

    @staticmethod
    async def of_match(client: Client, match_id: str, language: str) -> Replay:
        match = (await client.get_match(match_id)).snapshot.match
        if not match.secret:
            raise BadLog("its hands stay hidden until it is over at every table: use --watch")
        events = [event async for event in client.list_events(match_id)]
        return Replay(events, [seat.player.name for seat in match.seats], match.settings.rules.preset, language)

    async def follow(self) -> None:
        """A finished match does not change."""

    @property
    def wants_input(self) -> bool:
        return True

    async def obey(self, command: str) -> None:
        last = len(self._starts) - 1
        targets = {
            **dict.fromkeys(("", "n", "next"), min(self.step + 1, last)),
            **dict.fromkeys(("b", "back"), max(self.step - 1, 0)),
            "next deal": min((step for step in self._deals if step > self.step), default=last),
            "last deal": max((step for step in self._deals if step < self.step), default=0),
            "start": 0,
            "end": last,
        }
        if numbered := _GO_TO.fullmatch(command):
            steps, number = self._deals if numbered[1] else range(last + 1), int(numbered[2])
            if 1 <= number <= len(steps):
                targets[command] = steps[number - 1]
        if command in targets:
            self._go_to(targets[command])
        else:
            self.answer = self.words.refusal("no such step")

    def _go_to(self, step: int) -> None:
        ends = [*self._starts[1:], len(self._events)]
        if step not in (self.step, self.step + 1) or self.step < 0:
            self.story, first = Story(self.words), self._starts[max(deal for deal in self._deals if deal <= step)]
        else:
            first = ends[self.step]
        for event in self._events[first : ends[step]]:
            self.story.record(event)
        self.step = step

    def table(self) -> RenderableType:
        words, deal = self.words, self.story.deal
        assert deal is not None
        rows = [drawing.heading(words, deal, self._preset)]
        for seat in SEATS:
            label = drawing.seat_label(words, deal, seat, self._names[seat])
            rows.append(Text("   ").join([label, drawing.last_action(words, deal, seat)]))
            rows.append(Padding(words.cards(reversed(deal.hands[seat])), (0, 0, 0, 2)))
        return Group(*rows)

    def prompt(self) -> Text:
        return self.words.say("step", "bold", step=self.step + 1, steps=len(self._starts))

    def keys(self) -> Text:
        return self.words.say("replay keys")
