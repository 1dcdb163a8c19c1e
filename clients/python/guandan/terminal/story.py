"""A match's events, followed as a table and told as news."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final, NamedTuple

from rich.text import Text

from guandan.engine import Event, events
from guandan.engine.seats import SEATS, team_of
from guandan.terminal.deal_so_far import DealSoFar
from guandan.terminal.words import Words, player_name, rank_name
from guandan.v1 import events_pb2, match_pb2
from guandan.wire import event_from_wire

_RESULT: Final = "bold bright_yellow"
_TRIBUTE: Final = "bright_cyan"


class News(NamedTuple):
    text: Text
    is_on_table: bool = False
    """A screen that draws the table need not say it as well."""


class Story:
    def __init__(self, words: Words) -> None:
        self.words = words
        self.deal: DealSoFar | None = None
        self.events: list[events_pb2.Event] = []
        self.news: list[News] = []

    def record(self, event: events_pb2.Event) -> None:
        self.events.append(event)
        happened = event_from_wire(event)
        if isinstance(happened, events.DealStarted):
            self.deal, self.words.level = DealSoFar(happened), happened.level
        elif self.deal:
            self.deal.record(happened)
        if isinstance(happened, events.Played):
            who, action = self.words.who(happened.seat), self.words.action(happened.action)
            self.news.append(News(self.words.say("played", who=who, action=action), is_on_table=True))
        self.news += map(News, (*self._tell_of_table(event), *self._tell_of_game(happened)))

    def retold(self) -> Story:
        """In the words as they are now."""
        story = Story(self.words)
        for event in self.events:
            story.record(event)
        return story

    def ending(self, outcome: match_pb2.Outcome) -> Text:
        known = outcome.reason in match_pb2.EndReason.values()
        text = self.words.say(match_pb2.EndReason.Name(outcome.reason) if known else "END_REASON_UNSPECIFIED", _RESULT)
        if outcome.HasField("winner"):
            text.append(self.words.say("winner", team=self.words.team(outcome.winner)))
        return text

    def _tell_of_table(self, event: events_pb2.Event) -> Iterator[Text]:
        say, who = self.words.say, self.words.who
        if event.decision.source == events_pb2.ACTION_SOURCE_TIMEOUT:
            yield say("timed out", who=who(event.played.seat or event.card_chosen.seat))
        match event.WhichOneof("body"):
            case "seat_taken":
                name = player_name(event.seat_taken.player.name) or say("nameless")
                yield say("sat down", name=name, who=who(event.seat_taken.seat))
            case "presence_changed" if event.presence_changed.seat != self.words.seat:
                key = "dropped" if event.presence_changed.away else "came back"
                yield say(key, who=who(event.presence_changed.seat))
            case "autoplay_changed":
                key = "autoplay on" if event.autoplay_changed.autoplay else "autoplay off"
                yield say(key, who=who(event.autoplay_changed.seat))
            case "match_paused":
                yield say("paused")
            case "match_resumed":
                yield say("resumed")
            case "match_ended":
                yield self.ending(event.match_ended.outcome)

    def _tell_of_game(self, event: Event | None) -> Iterator[Text]:
        say, who = self.words.say, self.words.who
        match event:
            case events.DealStarted():
                yield say("dealt", "bold", number=event.number, level=rank_name(event.level))
            case events.TributeDue():
                yield say("tribute due", _TRIBUTE, who=who(*event.payers))
            case events.AntiTribute():
                yield say("anti-tribute", _TRIBUTE, who=who(*event.payers))
            case events.TributePaid():
                yield say("returns due", _TRIBUTE, transfers=self._transfers("paid", event.transfers))
            case events.CardsReturned():
                yield self._transfers("returned", event.transfers)
            case events.PlayStarted():
                yield say("first lead", who=who(event.leader))
            case events.Played(missed_report=True):
                yield say("missed report", "bright_red", who=who(event.seat), count=event.cards_left)
            case events.Played(announced=True):
                yield say("announced", who=who(event.seat), count=event.cards_left)
            case events.WentOut():
                yield say("went out", "bold", who=who(event.seat), place=self.words.place(event.place - 1))
            case events.TrickEnded() if event.winner != event.leader:
                yield say("inherits", winner=who(event.winner), leader=who(event.leader))
            case events.DealEnded():
                yield from self._result(event)

    def _transfers(self, key: str, transfers: tuple[events.Transfer, ...]) -> Text:
        words = self.words
        return Text(words.plain(","), _TRIBUTE).join(
            words.say(key, _TRIBUTE, giver=words.who(giver), receiver=words.who(receiver), card=words.card(card))
            for giver, receiver, card in transfers
        )

    def _result(self, ended: events.DealEnded) -> Iterator[Text]:
        words = self.words
        for seat, cards in zip(SEATS, ended.leftovers, strict=False):
            if cards:
                yield words.say("leftovers", who=words.who(seat), cards=words.cards(reversed(cards)))
        yield words.say(
            "result",
            _RESULT,
            number=self.deal.start.number if self.deal else 0,
            order=words.plain(",").join(f"{words.place(n)} {words.who(seat)}" for n, seat in enumerate(ended.order)),
            gain=words.say("gain" if ended.gain else "draw", team=words.team(team_of(ended.order[0])), gain=ended.gain),
            levels=words.levels(ended.team_levels),
        )
