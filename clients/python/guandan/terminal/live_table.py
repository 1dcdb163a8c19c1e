"""Follows a match on a server. This is a spectator's scene, and `SeatedTable` adds a player's hand and commands."""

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
from guandan.terminal.event_feed import EventFeed
from guandan.terminal.joining import TableAccess
from guandan.terminal.scene import Scene
from guandan.terminal.words import Words
from guandan.v1 import match_pb2, match_service_pb2, stream_pb2
from guandan.wire import action_from_wire, cards_from_wire

_URGENT_SECONDS: Final = 5
COUNTER_COMMANDS: Final = ("c", "count", "记牌", "记牌器")


class LiveTable(Scene):
    key_help = "watch keys"

    def __init__(self, access: TableAccess, language: str) -> None:
        super().__init__(Words(language, access.seat))
        self.access = access
        self.snapshot = match_service_pb2.Snapshot()
        self.legal_actions: list[Action] = []
        self.was_replaced = False
        self._shows_counter = True
        self._snapshot_time = monotonic()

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
        access = self.access
        async for message in access.client.watch_match(access.match_id, seat=access.seat):
            if message.start_over:
                self.start_over()
            if message.snapshot.turn not in (0, self.snapshot.turn):
                await self._fetch_legal_actions()
            for event in message.events:
                self.feed.record(event)
            if message.HasField("snapshot"):
                self.snapshot, self._snapshot_time = message.snapshot, monotonic()
            self.was_replaced = message.end.reason == stream_pb2.STREAM_END_REASON_REPLACED
            self.on_change()
            await self.after_message()

    def start_over(self) -> None:
        """Forget the match so far. The server has lost events, and will use their sequence and turn numbers again."""
        self.feed, self.snapshot, self.legal_actions = EventFeed(self.words), match_service_pb2.Snapshot(), []

    async def after_message(self) -> None:
        """Called after each message from the server has been applied."""

    async def _fetch_legal_actions(self) -> None:
        self.legal_actions = []
        # They only make the prompt more exact, so the turn goes on without them.
        with suppress(ClientError):
            response = await self.access.client.get_match(self.access.match_id, seat=self.access.seat)
            self.legal_actions = list(map(action_from_wire, response.legal_actions))

    async def run_command(self, command: str) -> None:
        if command not in COUNTER_COMMANDS:
            self.answer = self.words.refusal("NOT_YOUR_SEAT") if command else None
        elif self.snapshot.match.settings.card_counter:
            self._shows_counter = not self._shows_counter
        else:
            self.answer = self.words.refusal("SWITCHED_OFF")

    def table(self) -> RenderableType:
        match, deal = self.snapshot.match, self.feed.deal
        if not match.seats:
            return Text()
        labels = [
            drawing.seat_label(self.words, deal, seat, match.seats[seat].player.name, self._notes(match.seats[seat]))
            for seat in SEATS
        ]
        heading = drawing.heading(self.feed, match.settings.rules.preset)
        parts = [heading, drawing.seats_around(self.words, deal, labels)]
        if not all(seat.HasField("player") for seat in match.seats):
            invitation = ("--token", self.access.invitation) if self.access.invitation else ()
            parts.append(self.words.say("invite", command=self.access.command(*invitation)))
        return Group(*parts)

    def _notes(self, seat: match_pb2.Seat) -> list[Text]:
        states = {"open seat": not seat.HasField("player"), "away": seat.away, "autoplay": seat.autoplay}
        notes = [self.words.say(key, "italic") for key, applies in states.items() if applies]
        if seat.HasField("time_left_ms"):
            seconds = max(0, math.ceil(seat.time_left_ms / 1000 - (monotonic() - self._snapshot_time)))
            notes.append(Text(f"{seconds}s", "bold reverse" if seconds <= _URGENT_SECONDS else "bold"))
        return notes

    def hand(self) -> RenderableType | None:
        if self.feed.deal and self._shows_counter and self.snapshot.match.settings.card_counter:
            return drawing.counter(self.words, self.feed.deal, self.cards)
        return None

    def prompt(self) -> Text:
        if interruption := self.interruption():
            return self.words.say(interruption, "bold")
        return self.words.say("waiting for", who=self.words.who(*self.snapshot.view.seats_to_act))

    def interruption(self) -> str | None:
        """The key of the phrase that says why no turn can be played just now, if that is so."""
        match = self.snapshot.match
        if self.was_replaced or self.is_over:
            return "replaced" if self.was_replaced else "over"
        if not match.id or connection_of(self.access.client).channel.get_state() is not grpc.ChannelConnectivity.READY:
            return "connecting"
        if match.state == match_pb2.MATCH_STATE_WAITING:
            return "waiting as host" if self.access.host_token else "waiting"
        if match.state == match_pb2.MATCH_STATE_PAUSED:
            return "match_paused"
        return "SEALED" if match.sealed else None
