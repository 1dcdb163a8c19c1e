"""Follows a match's events: it keeps the current deal, and words each event as a line of news."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Final, NamedTuple, Self

from rich.text import Text

from guandan.engine import Event, Phase, Rank, events
from guandan.engine.deal import Deal, deal_after
from guandan.engine.seats import SEATS, partner_of
from guandan.terminal import results
from guandan.terminal.match_record import MatchRecord, mover_of, server_reason
from guandan.terminal.words import Words, player_name, rank_name
from guandan.v1 import events_pb2, match_pb2
from guandan.wire import event_from_wire

_TRIBUTE_STYLE: Final = "bright_cyan"
_WARNING_STYLE: Final = "bright_red"
_MESSAGE_STYLE: Final = "bright_green"


class News(NamedTuple):
    text: Text
    is_play: bool = False
    """The full screen leaves plays out of the news, because it draws them on the table."""


class EventFeed:
    def __init__(
        self, words: Words, earlier: Sequence[events_pb2.Event] = (), forfeit_reasons: Mapping[int, str] | None = None
    ) -> None:
        """The `earlier` events count towards `match`, but make no news. A match log gives its `forfeit_reasons`."""
        self.words = words
        self.match = MatchRecord()
        self.deal: Deal | None = None
        self.team_levels = (Rank.TWO, Rank.TWO)
        """Unlike those of `deal`, they change as soon as it ends."""
        self.play_reasons: list[str] = []
        """For each play in `deal.history`, why the server made it, or "" if the player did."""
        self.events: list[events_pb2.Event] = []
        self.news: list[News] = []
        self._earlier, self._forfeit_reasons = earlier, forfeit_reasons
        self._own_seats: list[int | None] = []
        """Where the person sat at each of `events`."""
        self._card_reasons: dict[int, str] = {}
        """Like `play_reasons`, for each seat's latest tribute or return."""
        self.match.forfeit_reasons.update(forfeit_reasons or {})
        for event in earlier:
            self.match.add(event)

    def record(self, event: events_pb2.Event) -> None:
        self.events.append(event)
        self._own_seats.append(self.words.seat)
        self.match.add(event)
        happened, reason = event_from_wire(event), server_reason(event)
        self.deal = deal_after(self.deal, happened)
        if isinstance(happened, events.DealStarted):
            self.words.level, self.play_reasons = happened.level, []
        if isinstance(happened, events.DealStarted | events.DealEnded):
            self.team_levels = happened.team_levels
        if isinstance(happened, events.CardChosen):
            self._card_reasons[happened.seat] = reason
        if isinstance(happened, events.Played):
            self.play_reasons.append(reason)
            who, action = self.words.who(happened.seat), self.words.marked(self.words.action(happened.action), reason)
            self.news.append(News(self.words.say("played", who=who, action=action), is_play=True))
        for lines in (self._lapse_news(event), self._seat_news(event), self._table_news(event)):
            self.news += map(News, lines)
        self.news += map(News, self._game_news(happened))

    def record_up_to(self, seat: int | None, batch: Sequence[events_pb2.Event]) -> None:
        """Record events after which the person sits at `seat`. Each is worded from where they sat at the time."""
        seats, own = [], seat
        for event in reversed(batch):
            swap = event.seats_swapped
            if event.HasField("seats_swapped") and not swap.from_next_deal:
                own = {swap.first: swap.second, swap.second: swap.first}.get(own, own) if own is not None else None
            elif event.HasField("seat_left") and own is None and event.seat_left.seat == self.words.seat:
                own = self.words.seat
            seats.append(own)
            if event.HasField("seat_taken") and event.seat_taken.seat == own:
                own = None
        self._record_from(batch, seats[::-1], seat)

    def reworded(self) -> Self:
        """The same events, worded again after a change of language."""
        feed = type(self)(self.words, self._earlier, self._forfeit_reasons)
        feed._record_from(self.events, self._own_seats, self.words.seat)
        return feed

    def _record_from(self, batch: Sequence[events_pb2.Event], seats: Sequence[int | None], last: int | None) -> None:
        for event, seat in zip(batch, seats, strict=True):
            self.words.seat = seat
            self.record(event)
        self.words.seat = last

    def _named(self, seat: int) -> Text:
        return self.words.named(seat, self.match.players[seat].name)

    def _lapse_news(self, event: events_pb2.Event) -> Iterator[Text]:
        """A move that the server forced, and what more of them would lead to."""
        if (reason := server_reason(event)) in ("", "autoplay"):
            return
        words, seat, clock = self.words, mover_of(event), self.match.settings.clock
        move = "forced card" if event.HasField("card_chosen") else "forced play"
        text = words.say(move, _WARNING_STYLE, who=self._named(seat), why=words.plain(f"why {reason}"))
        if (left := clock.max_timeouts - self.match.players[seat].missed_turns) > 0:
            forfeits = clock.absence_policy == match_pb2.ABSENCE_POLICY_FORFEIT
            text.append(words.say("until forfeit" if forfeits else "until autoplay", count=left))
        yield text

    def _seat_news(self, event: events_pb2.Event) -> Iterator[Text]:
        words, say, who = self.words, self.words.say, self.words.who
        match event.WhichOneof("body"):
            case "seat_taken":
                taken = event.seat_taken
                key = "bot took over" if taken.player.kind == match_pb2.PLAYER_KIND_BUILT_IN_BOT else "took over"
                key = "is awaited" if taken.is_awaited else key if self.match.has_started else "sat down"
                yield say(key, name=player_name(taken.player.name) or say("nameless"), who=who(taken.seat))
            case "seat_left":
                left = event.seat_left
                # During play, the news of who takes over from a built-in bot says it all.
                if not (self.match.has_started and left.player.kind == match_pb2.PLAYER_KIND_BUILT_IN_BOT):
                    yield say("removed" if left.was_removed else "left", who=words.named(left.seat, left.player.name))
            case "seat_opened":
                yield say("seat opened", who=who(event.seat_opened.seat))
            case "seat_reserved":
                reserved = event.seat_reserved
                key = "reserved" if reserved.HasField("player") else "not reserved"
                yield say(key, name=player_name(reserved.player.name) or say("nameless"), who=who(reserved.seat))
            case "seats_swapped":
                swap = event.seats_swapped
                yield say("will swap" if swap.from_next_deal else "swapped", who=who(swap.first, swap.second))
            case "host_changed" if event.host_changed.HasField("seat"):
                yield say("new host", who=self._named(event.host_changed.seat))
            case "rematch_accepted":
                yield say("accepted", who=self._named(event.rematch_accepted.seat))
            case "presence_changed" if event.presence_changed.seat != words.seat:
                key = "dropped" if event.presence_changed.away else "came back"
                yield say(key, who=self._named(event.presence_changed.seat))

    def _table_news(self, event: events_pb2.Event) -> Iterator[Text]:
        words, say = self.words, self.words.say
        match event.WhichOneof("body"):
            case "autoplay_changed":
                seat = event.autoplay_changed.seat
                if reason := self.match.players[seat].imposed_for:
                    yield say("imposed", _WARNING_STYLE, who=self._named(seat), why=words.plain(f"after {reason}"))
                else:
                    yield say("autoplay on" if event.autoplay_changed.autoplay else "autoplay off", who=words.who(seat))
            case "fault_reported":
                yield say("crashed", _WARNING_STYLE, who=self._named(event.fault_reported.seat))
            case "resignation_changed":
                changed = event.resignation_changed
                key = "asked to resign" if partner_of(changed.seat) == words.seat else "offered to resign"
                yield say(key if changed.offered else "plays on", "bold", who=words.who(changed.seat))
            case "message_sent" if event.message_sent.message in match_pb2.TableMessage.values()[1:]:
                message = words.plain(match_pb2.TableMessage.Name(event.message_sent.message))
                yield say("said", _MESSAGE_STYLE, who=self._named(event.message_sent.seat), message=message)
            case "messages_switched":
                yield say("messages off" if event.messages_switched.messages_off else "messages on")
            case "match_paused" | "match_resumed" as key:
                yield say(key)
            case "match_ended":
                yield results.match_outcome(words, self.match)

    def _game_news(self, event: Event | None) -> Iterator[Text]:
        say, who = self.words.say, self.words.who
        match event:
            case events.DealStarted():
                yield say("dealt", "bold", number=event.number, level=rank_name(event.level))
            case events.TributeDue():
                yield say("tribute due", _TRIBUTE_STYLE, who=who(*event.payers))
            case events.AntiTribute():
                yield say("anti-tribute", _TRIBUTE_STYLE, who=who(*event.payers))
            case events.CardChosen() if self.deal and self.deal.seats_to_act:
                key = "chose tribute" if self.deal.phase is Phase.TRIBUTE else "chose return"
                yield say(key, _TRIBUTE_STYLE, who=who(event.seat), other=who(*self.deal.seats_to_act))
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
            words.marked(
                words.say(key, giver=words.who(giver), receiver=words.who(receiver), card=words.card(card)),
                self._card_reasons.get(giver, ""),
            )
            for giver, receiver, card in transfers
        )

    def _result(self, ended: events.DealEnded) -> Iterator[Text]:
        words = self.words
        for seat, cards in zip(SEATS, ended.leftovers, strict=False):
            if cards:
                yield words.say("leftovers", who=words.who(seat), cards=words.cards(reversed(cards)))
        if self.match.results:
            yield results.deal_result(words, *self.match.results[-1])
