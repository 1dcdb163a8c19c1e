"""Follows a match on a server. `SeatedTable` adds the hand and the moves, for whenever the person has a seat."""

import asyncio
import math
from collections.abc import Callable, Iterator
from contextlib import aclosing, suppress
from time import monotonic
from typing import Final

import grpc
from rich.console import Group, RenderableType
from rich.text import Text

from guandan.client.client import connection_of
from guandan.client.errors import ClientError
from guandan.engine import Action, Card
from guandan.engine.seats import SEATS, partner_of
from guandan.terminal import drawing
from guandan.terminal.event_feed import EventFeed
from guandan.terminal.joining import TableAccess
from guandan.terminal.scene import Scene
from guandan.terminal.table_commands import TableCommands
from guandan.terminal.words import Words, player_name
from guandan.v1 import events_pb2, match_pb2, match_service_pb2, stream_pb2, view_pb2
from guandan.wire import action_from_wire, cards_from_wire

_URGENT_SECONDS: Final = 5
_REMATCH_POLL_SECONDS: Final = 2.0
_COUNTER: Final = ("c", "count", "记牌", "记牌器")
_HELP_PAGES: Final = {
    **dict.fromkeys(("?", "help", "帮助"), "help"),
    **dict.fromkeys(("??", "table", "牌桌"), "table help"),
}
_AWAITED_FOR: Final = {view_pb2.PHASE_TRIBUTE: "waiting for tribute", view_pb2.PHASE_RETURN: "waiting for return"}


class LiveTable(Scene):
    def __init__(self, access: TableAccess, language: str, *, name: str = "") -> None:
        super().__init__(Words(language))
        self.access = access
        self.own_name = name
        """The name under which the person takes a seat."""
        self.on_new_access: Callable[[TableAccess], object] = lambda _: None
        self.shows_invitation = True
        self.snapshot = match_service_pb2.Snapshot()
        self.legal_actions: list[Action] = []
        self.was_replaced = False
        self.table_commands = TableCommands(self)
        self._shows_counter = True
        self._snapshot_time = monotonic()
        self._is_rematch_offered = False
        self._following: asyncio.Task[None] | None = None

    @property
    def key_help(self) -> str:
        return "watch keys" if self.snapshot.match.id and self.seat is None else "keys"

    @property
    def seat(self) -> int | None:
        """Where the person sits now."""
        return self.snapshot.seat if self.snapshot.HasField("seat") else None

    @property
    def cards(self) -> tuple[Card, ...]:
        return cards_from_wire(self.snapshot.view.hand)

    @property
    def is_over(self) -> bool:
        return self.snapshot.match.HasField("outcome")

    @property
    def wants_input(self) -> bool:
        return False

    @property
    def _may_rematch(self) -> bool:
        return (self.seat is not None or self.snapshot.is_host) and not self.snapshot.match.tournament_id

    def switch_to(self, access: TableAccess) -> None:
        """Go on with a new token or at a new table."""
        self.access, self._is_rematch_offered = access, False
        self.on_new_access(access)
        self.start_over()
        if self._following:
            self._following.cancel()

    async def follow(self) -> None:
        while True:
            access, self._following = self.access, asyncio.create_task(self._follow_table())
            try:
                await asyncio.wait([self._following])
            finally:
                self._following.cancel()
            if access is self.access:
                return self._following.result()

    async def _follow_table(self) -> None:
        access = self.access
        unshown: list[events_pb2.Event] = []
        # Only the whole log says why a seat is on autoplay, and how near it is to a forfeit.
        stream = access.client.watch_match(access.match_id, seat=access.seat, after_sequence=0)
        async with aclosing(stream) as messages:
            async for message in messages:
                if message.start_over:
                    self.start_over()
                    unshown = []
                unshown += message.events
                if message.HasField("snapshot"):
                    await self._show(message.snapshot, unshown)
                    unshown = []
                self.was_replaced = message.end.reason == stream_pb2.STREAM_END_REASON_REPLACED
                self.on_change()
                await self.after_message()
        if self.is_over and self._may_rematch:
            await self._await_rematch()

    async def _show(self, snapshot: match_service_pb2.Snapshot, events: list[events_pb2.Event]) -> None:
        seat = snapshot.seat if snapshot.HasField("seat") else None
        if snapshot.turn and (seat, snapshot.turn) != (self.seat, self.snapshot.turn):
            await self._fetch_legal_actions(seat)
        if seat != self.seat:
            self.forget_turn()
        if not self.feed.events:
            first = _start_of_news(events)
            self.feed, events = EventFeed(self.words, events[:first]), events[first:]
        self.feed.record_up_to(seat, events)
        self.snapshot, self._snapshot_time = snapshot, monotonic()

    async def _await_rematch(self) -> None:
        """Say when somebody offers a rematch, and then wait for `switch_to`."""
        while not self._is_rematch_offered:
            await asyncio.sleep(_REMATCH_POLL_SECONDS)
            with suppress(ClientError):
                self._is_rematch_offered = bool((await self.access.client.get_match(self.access.match_id)).rematch_id)
        self.on_change()
        await asyncio.Event().wait()

    def start_over(self) -> None:
        """Forget the match so far, whose sequence and turn numbers may come again."""
        self.feed, self.snapshot, self.legal_actions = EventFeed(self.words), match_service_pb2.Snapshot(), []
        self.words.seat = None
        self.forget_turn()

    def forget_turn(self) -> None:
        """Called when turn numbers no longer mean what they did, as in another seat."""

    async def after_message(self) -> None:
        """Called after each message from the server has been applied."""

    async def _fetch_legal_actions(self, seat: int | None) -> None:
        self.legal_actions = []
        # They only make the prompt more exact, so the turn goes on without them.
        with suppress(ClientError):
            response = await self.access.client.get_match(self.access.match_id, seat=seat)
            self.legal_actions = list(map(action_from_wire, response.legal_actions))

    async def run_command(self, command: str) -> None:
        if await self.table_commands.run(command):
            return
        if command in _HELP_PAGES:
            self.open_page(self.words.say(_HELP_PAGES[command]))
        elif command not in _COUNTER:
            await self.run_seat_command(command)
        elif self.snapshot.match.settings.card_counter:
            self._shows_counter = not self._shows_counter
        else:
            self.answer = self.words.refusal("SWITCHED_OFF")

    async def run_seat_command(self, command: str) -> None:
        """A line that only a player can have meant."""
        self.answer = self.words.refusal("NOT_YOUR_SEAT") if command else None

    def table(self) -> RenderableType:
        match, deal = self.snapshot.match, self.feed.deal
        if not match.seats:
            return Text()
        labels = [
            drawing.seat_label(self.words, deal, seat, match.seats[seat].player.name, self._notes(match.seats[seat]))
            for seat in SEATS
        ]
        heading = drawing.heading(self.feed, match.settings.rules.preset)
        return Group(heading, drawing.seats_around(self.feed, labels), *(() if self.is_over else self._notices()))

    def _notes(self, seat: match_pb2.Seat) -> list[Text]:
        words = self.words
        people = sum(each.player.kind != match_pb2.PLAYER_KIND_BUILT_IN_BOT for each in self.snapshot.match.seats)
        states = {
            "host": seat.is_host and people > 1,
            "open seat": _is_free(seat),
            "awaited": seat.is_awaited,
            "away": seat.away,
            "autoplay": seat.autoplay,
        }
        notes = [words.say(key, "italic") for key, applies in states.items() if applies]
        if seat.HasField("next_player"):
            notes.append(words.say("next player", "italic", name=player_name(seat.next_player.name) or "?"))
        if seat.HasField("next_seat"):
            notes.append(Text(f"→ {words.who(seat.next_seat)}", "italic"))
        if seat.HasField("time_left_ms"):
            seconds = self._seconds_left(seat.time_left_ms)
            notes.append(Text(f"{seconds}s", "bold reverse" if seconds <= _URGENT_SECONDS else "bold"))
        return notes

    def _notices(self) -> Iterator[Text]:
        """The lines under the seats, for what stays true longer than the news stays in sight."""
        words, match = self.words, self.snapshot.match
        if match.HasField("time_left_ms"):
            minutes, seconds = divmod(self._seconds_left(match.time_left_ms), 60)
            time = f"{minutes}:{seconds:02}"
            yield words.say("time left", time=time) if minutes or seconds else words.say("last deal", "bold")
        for seat in SEATS:
            if match.seats[seat].offers_to_resign:
                keys = {seat: "own offer", partner_of(seat): "asked to resign"}
                key = "offered to resign" if self.seat is None else keys.get(self.seat, "offered to resign")
                yield words.say(key, "bold bright_yellow", who=words.who(seat))
        if self.snapshot.HasField("reserved_seat"):
            yield words.say("own reservation", "bold", who=words.who(self.snapshot.reserved_seat))
        elif any(map(_is_free, match.seats)):
            invitation = ("--token", self.access.invitation) if self.access.invitation else ()
            if self.seat is None:
                yield words.say("may sit")
            elif self.shows_invitation and (invitation or not match.settings.is_private):
                yield words.say("invite", command=self.access.command(*invitation))

    def _seconds_left(self, snapshot_ms: int) -> int:
        is_running = self.snapshot.match.state == match_pb2.MATCH_STATE_PLAYING
        return max(0, math.ceil(snapshot_ms / 1000 - is_running * (monotonic() - self._snapshot_time)))

    def hand(self) -> RenderableType | None:
        if self.feed.deal and self._shows_counter and self.snapshot.match.settings.card_counter:
            return drawing.counter(self.words, self.feed.deal, self.cards)
        return None

    def prompt(self) -> Text:
        words, view = self.words, self.snapshot.view
        if interruption := self.interruption():
            awaited = [number for number, seat in enumerate(self.snapshot.match.seats) if seat.is_awaited]
            return words.say(interruption, "bold", who=words.who(*awaited))
        return words.say(_AWAITED_FOR.get(view.phase, "waiting for"), who=words.who(*view.seats_to_act))

    def interruption(self) -> str | None:
        """The key of the phrase that says why no turn can be played just now, if that is so."""
        match = self.snapshot.match
        if self.was_replaced:
            return "replaced"
        if self.is_over:
            return "rematch offered" if self._is_rematch_offered else "may rematch" if self._may_rematch else "over"
        if not match.id or connection_of(self.access.client).channel.get_state() is not grpc.ChannelConnectivity.READY:
            return "connecting"
        if match.state == match_pb2.MATCH_STATE_WAITING:
            if any(seat.is_awaited for seat in match.seats):
                return "waiting for rematch"
            if all(seat.HasField("player") for seat in match.seats):
                return "waiting for bots"
            return "waiting as host" if self.snapshot.is_host else "waiting"
        if match.state == match_pb2.MATCH_STATE_PAUSED:
            return "match_paused"
        return "SEALED" if match.sealed else None


def _is_free(seat: match_pb2.Seat) -> bool:
    return not seat.HasField("player") or (seat.is_open and not seat.HasField("next_player"))


def _start_of_news(events: list[events_pb2.Event]) -> int:
    """Where the news begins for someone who arrives: at the result of the deal before the current one."""
    kinds = [event.WhichOneof("body") for event in events]
    current = max((index for index, kind in enumerate(kinds) if kind == "deal_started"), default=0)
    return max((index for index, kind in enumerate(kinds[:current]) if kind == "deal_ended"), default=0)
