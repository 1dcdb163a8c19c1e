"""Follows a match's events: it keeps the current deal, and words each event as a line of news."""

from collections.abc import Iterator
from typing import Final, NamedTuple, Self

from rich.text import Text

from guandan.engine import Event, Rank, events
from guandan.engine.deal import Deal, deal_after
from guandan.engine.seats import SEATS, team_of
from guandan.terminal.words import Words, player_name, rank_name
from guandan.v1 import events_pb2, match_pb2
from guandan.wire import event_from_wire

_RESULT_STYLE: Final = "bold bright_yellow"
_TRIBUTE_STYLE: Final = "bright_cyan"


class News(NamedTuple):
    text: Text
    is_play: bool = False
    """The full screen leaves plays out of the news, because it draws them on the table."""


class EventFeed:
    def __init__(self, words: Words) -> None:
        self.words = words
        self.deal: Deal | None = None
        self.team_levels = (Rank.TWO, Rank.TWO)
        """Unlike those of `deal`, they change as soon as it ends."""
        self.events: list[events_pb2.Event] = []
        self.news: list[News] = []

    def record(self, event: events_pb2.Event) -> None:
        self.events.append(event)
        happened = event_from_wire(event)
        self.deal = deal_after(self.deal, happened)
        if isinstance(happened, events.DealStarted):
            self.words.level = happened.level
        if isinstance(happened, events.DealStarted | events.DealEnded):
            self.team_levels = happened.team_levels
        if isinstance(happened, events.Played):
            who, action = self.words.who(happened.seat), self.words.action(happened.action)
            self.news.append(News(self.words.say("played", who=who, action=action), is_play=True))
        self.news += map(News, (*self._table_news(event), *self._game_news(happened)))

    def reworded(self) -> Self:
        """The same events, worded again after a change of language."""
        feed = type(self)(self.words)
        for event in self.events:
            feed.record(event)
        return feed

    def _table_news(self, event: events_pb2.Event) -> Iterator[Text]:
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
            case "match_paused" | "match_resumed" as key:
                yield say(key)
            case "match_ended":
                outcome, reasons = event.match_ended.outcome, match_pb2.EndReason
                is_known = outcome.reason in reasons.values()
                text = say(reasons.Name(outcome.reason) if is_known else "END_REASON_UNSPECIFIED", _RESULT_STYLE)
                if outcome.HasField("winner"):
                    text.append(say("winner", team=self.words.team(outcome.winner)))
                yield text

    def _game_news(self, event: Event | None) -> Iterator[Text]:
        say, who = self.words.say, self.words.who
        match event:
            case events.DealStarted():
                yield say("dealt", "bold", number=event.number, level=rank_name(event.level))
            case events.TributeDue():
                yield say("tribute due", _TRIBUTE_STYLE, who=who(*event.payers))
            case events.AntiTribute():
                yield say("anti-tribute", _TRIBUTE_STYLE, who=who(*event.payers))
            case events.TributePaid():
                yield say("returns due", _TRIBUTE_STYLE, transfers=self._transfers("paid", event.transfers))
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
                yield say("lead passes", winner=who(event.winner), leader=who(event.leader))
            case events.DealEnded():
                yield from self._result(event)

    def _transfers(self, key: str, transfers: tuple[events.Transfer, ...]) -> Text:
        words = self.words
        return Text(words.plain(","), _TRIBUTE_STYLE).join(
            words.say(key, _TRIBUTE_STYLE, giver=words.who(giver), receiver=words.who(receiver), card=words.card(card))
            for giver, receiver, card in transfers
        )

    def _result(self, ended: events.DealEnded) -> Iterator[Text]:
        words = self.words
        for seat, cards in zip(SEATS, ended.leftovers, strict=False):
            if cards:
                yield words.say("leftovers", who=words.who(seat), cards=words.cards(reversed(cards)))
        yield words.say(
            "result",
            _RESULT_STYLE,
            number=self.deal.number if self.deal else 0,
            order=words.plain(",").join(f"{words.place(n)} {words.who(seat)}" for n, seat in enumerate(ended.order)),
            gain=words.say("gain" if ended.gain else "draw", team=words.team(team_of(ended.order[0])), gain=ended.gain),
            levels=words.levels(ended.team_levels),
        )
