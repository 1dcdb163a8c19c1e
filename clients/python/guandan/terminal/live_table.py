"""A match on a server as it goes on: all that a spectator needs, and what a `Sitting` builds on."""

from __future__ import annotations

import math
from contextlib import suppress
from time import monotonic
from typing import Final

import grpc
from rich.console import Group, RenderableType
from rich.text import Text

from guandan.client.client import connection_of
from guandan.client.errors import ClientError
from guandan.engine import Action, Card
from guandan.engine.seats import SEATS
from guandan.terminal import drawing
from guandan.terminal.scene import Scene
from guandan.terminal.seating import Place
from guandan.terminal.story import Story
from guandan.terminal.words import Words
from guandan.v1 import match_pb2, match_service_pb2, stream_pb2
from guandan.wire import action_from_wire, cards_from_wire

_URGENT_SECONDS: Final = 5
_COUNTER: Final = ("c", "count", "记牌", "记牌器")


class LiveTable(Scene):
    def __init__(self, place: Place, language: str) -> None:
        super().__init__(Words(language, place.seat))
        self.place = place
        self.snapshot = match_service_pb2.Snapshot()
        self.legal_actions: list[Action] = []
        self.was_replaced = False
        self._shows_counter = True
        self._received = monotonic()

    @property
    def cards(self) -> tuple[Card, ...]:
        return cards_from_wire(self.snapshot.view.hand)

    @property
    def is_over(self) -> bool:
        return self.snapshot.match.HasField("outcome")

    @property
    def wants_input(self) -> bool:
        return False

    async def follow(self) -> None:
        place = self.place
        async for message in place.client.watch_match(place.match_id, seat=place.seat):
            if message.start_over:
                self.start_over()
            if message.snapshot.turn not in (0, self.snapshot.turn):
                await self._open_turn()
            for event in message.events:
                self.story.record(event)
            if message.HasField("snapshot"):
                self.snapshot, self._received = message.snapshot, monotonic()
            self.was_replaced = message.end.reason == stream_pb2.STREAM_END_REASON_REPLACED
            self.on_change()
            await self.caught_up()

    def start_over(self) -> None:
        """The server has lost events, and will use their sequence and turn numbers again."""
        self.story, self.snapshot, self.legal_actions = Story(self.words), match_service_pb2.Snapshot(), []

    async def caught_up(self) -> None:
        """Called after each message."""

    async def _open_turn(self) -> None:
        self.legal_actions = []
        # They only make the prompt more exact, so the turn goes on without them.
        with suppress(ClientError):
            response = await self.place.client.get_match(self.place.match_id, seat=self.place.seat)
            self.legal_actions = list(map(action_from_wire, response.legal_actions))

    async def obey(self, command: str) -> None:
        if command not in _COUNTER:
            self.answer = self.words.refusal("NOT_YOUR_SEAT") if command else None
        elif self.snapshot.match.settings.card_counter:
            self._shows_counter = not self._shows_counter
        else:
            self.answer = self.words.refusal("SWITCHED_OFF")

    def table(self) -> RenderableType:
        match, deal = self.snapshot.match, self.story.deal
        if not match.seats:
            return Text()
        labels = [
            drawing.seat_label(self.words, deal, seat, match.seats[seat].player.name, self._notes(match.seats[seat]))
            for seat in SEATS
        ]
        heading = drawing.heading(self.words, deal, match.settings.rules.preset)
        parts = [heading, drawing.seats_around(self.words, deal, labels)]
        if not all(seat.HasField("player") for seat in match.seats):
            invitation = ("--token", self.place.invitation) if self.place.invitation else ()
            parts.append(self.words.say("invite", command=self.place.command(*invitation)))
        return Group(*parts)

    def _notes(self, seat: match_pb2.Seat) -> list[Text]:
        states = {"open seat": not seat.HasField("player"), "away": seat.away, "autoplay": seat.autoplay}
        notes = [self.words.say(key, "italic") for key, holds in states.items() if holds]
        if seat.HasField("time_left_ms"):
            seconds = max(0, math.ceil(seat.time_left_ms / 1000 - (monotonic() - self._received)))
            notes.append(Text(f"{seconds}s", "bold reverse" if seconds <= _URGENT_SECONDS else "bold"))
        return notes

    def hand(self) -> RenderableType | None:
        if self.story.deal and self._shows_counter and self.snapshot.match.settings.card_counter:
            return drawing.counter(self.words, self.story.deal.unseen(self.cards))
        return None

    def prompt(self) -> Text:
        if interruption := self.interruption():
            return self.words.say(interruption, "bold")
        return self.words.say("waiting for", who=self.words.who(*self.snapshot.view.seats_to_act))

    def interruption(self) -> str | None:
        """Why no turn can be played just now."""
        match = self.snapshot.match
        if self.was_replaced or self.is_over:
            return "replaced" if self.was_replaced else "over"
        if not match.id or connection_of(self.place.client).channel.get_state() is not grpc.ChannelConnectivity.READY:
            return "connecting"
        if match.state == match_pb2.MATCH_STATE_WAITING:
            return "waiting as host" if self.place.host_token else "waiting"
        if match.state == match_pb2.MATCH_STATE_PAUSED:
            return "paused"
        return "SEALED" if match.sealed else None

    def keys(self) -> Text:
        return self.words.say("watch keys")
