"""Every event that the database has ever stored, and what follows from them. It uses none of the table's code."""

from collections import Counter

from guandan import wire
from guandan.engine.logs import first_fault, match_log
from guandan.internal.v1.storage_pb2 import LogEntry
from guandan.v1 import events_pb2, match_pb2
from tests.simulation.checks import Check, require
from tests.simulation.seats import SEATS, Seats

_STOPPED_EARLY = {
    match_pb2.END_REASON_FORFEIT: "forfeit",
    match_pb2.END_REASON_RESIGNED: "forfeit",
    match_pb2.END_REASON_ABORTED: "aborted",
    match_pb2.END_REASON_EXPIRED: "aborted",
}
_WITH_SECRETS = {"deal_started", "card_chosen", "deal_ended", "action_refused", "fault_reported"}
_MOST_CARDS_OF_A_SHORT_HAND = 4
# In the log, a move looks like the host's swap, and giving up a reservation like the host's opening the seat.
_ALSO_STORED_BY = {"swap": "move_to_seat", "open": "leave_match"}


class StoredEvent:
    """An event, and the match as it leaves it. A database that goes back makes the chain of `previous` branch."""

    def __init__(self, event, previous, stored_at, match_id, entry):
        self.event = event
        self.kind = event.WhichOneof("body")
        self.previous = previous
        self.stored_at = stored_at
        self.is_lost = False
        self.hands = list(previous.hands) if previous else [(), (), (), ()]
        self.turns_taken = list(previous.turns_taken) if previous else [0, 0, 0, 0]
        self.seats = (previous.seats if previous else Seats()).after(event, self.kind, match_id, entry)
        self.dealt_to = previous and previous.dealt_to
        """By seat, the holder who had it when the current deal began. None before the first."""
        self.full_hand_moves = previous.full_hand_moves if previous else 0
        """How many moves were made from more cards than a given hand has. They are what is slow to simulate."""
        self.is_paused = self.kind == "match_paused" or bool(previous and previous.is_paused)
        self.mover = None
        self._apply(getattr(event, self.kind))

    def seen_by(self, seat):
        """The event as events.proto says that a seat, or a spectator if None, gets it."""
        if self.kind not in _WITH_SECRETS:
            return self.event
        seen = events_pb2.Event()
        seen.CopyFrom(self.event)
        body = getattr(seen, self.kind)
        if self.kind == "deal_started":
            for owner, hand in enumerate(body.hands):
                if owner != seat:
                    hand.Clear()
        elif self.kind == "deal_ended":
            for hand in body.leftovers if seat is None else ():
                hand.Clear()
        elif body.seat != seat and self.kind == "action_refused":
            seen.ClearField("action_refused")
        elif body.seat != seat:
            body.ClearField("action" if self.kind == "card_chosen" else "detail")
        return seen

    def _apply(self, body):
        match self.kind:
            case "played" | "card_chosen":
                self.mover = body.seat
                self.turns_taken[body.seat] += 1
                self.full_hand_moves += len(self.hands[body.seat]) > _MOST_CARDS_OF_A_SHORT_HAND
                is_next_turn = self.event.decision.turn == self.turns_taken[body.seat]
                require(is_next_turn, Check.MOVES, "a turn was skipped or answered twice", self.event)
                if self.kind == "played":
                    self._remove(body.seat, body.action.cards)
            case "deal_started":
                self.hands = [tuple(hand.cards) for hand in body.hands]
                self.dealt_to = self.seats.holders
            case "tribute_paid" | "cards_returned":
                for transfer in body.transfers:
                    self._remove(transfer.giver, [transfer.card])
                    self.hands[transfer.receiver] += (transfer.card,)
            case "seat_taken" | "seats_swapped":
                for seat, stay in enumerate(self.seats.stays):
                    if self.seats.holders[seat] and stay is not self.previous.seats.stays[seat]:
                        self.turns_taken[seat] = max(self.turns_taken)
            case "match_resumed":
                self.is_paused = False

    def _remove(self, seat, cards):
        hand = list(self.hands[seat])
        for card in cards:
            require(card in hand, Check.LOG, "a seat used a card that it does not hold", self.event)
            hand.remove(card)
        self.hands[seat] = tuple(hand)


class History:
    """Of one match."""

    def __init__(self, match_id=""):
        self.log = []
        """What the database holds now."""
        self.entries = []
        """The same, as the stored bytes."""
        self.sent = set()
        """Each answer that was sent: the holder (None for a built-in bot), seat, turn, and index or sorted cards."""
        self.may_store = Counter()
        """How many requests have asked for each effect, as `_effect_of` names them, and for each method."""
        self.ever_done = set()
        """The effects that have been stored, lost ones included."""
        self.latest = None
        """The last event of the log, or else the last that was lost."""
        self.has_lost_events = False
        self._id = match_id
        self._effects = []
        """Of each entry."""
        self._ever_stored = {}

    @property
    def is_over(self):
        return bool(self.log) and self.log[-1].kind == "match_ended"

    @property
    def is_live(self):
        return bool(self.log) and not self.is_over

    def versions_of(self, sequence):
        """The events that have had this sequence number, lost ones included."""
        return self._ever_stored.get(sequence, [])

    def ever_stored_after(self, stored):
        return (
            each for versions in self._ever_stored.values() for each in versions if each.stored_at > stored.stored_at
        )

    def add(self, encoded_entry, now):
        """Returns the entry's events."""
        entry, length_before = LogEntry.FromString(encoded_entry), len(self.log)
        for event in entry.events:
            follows = event.sequence == len(self.log) + 1 and not self.is_over
            require(follows, Check.LOG, f"this was stored after event {len(self.log)}", event)
            stored = StoredEvent(event, self.log[-1] if self.log else None, now, self._id, entry)
            self.latest = stored
            self.log.append(stored)
            self._ever_stored.setdefault(event.sequence, []).append(stored)
            if stored.mover is not None and event.decision.source == events_pb2.ACTION_SOURCE_PLAYER:
                self._check_was_sent(stored, entry)
            if stored.previous is not None and stored.previous.kind == "deal_ended":
                self._check_time_up(stored)
        self._check_was_asked(entry)
        self.entries.append(encoded_entry)
        return self.log[length_before:]

    def go_back(self, entry_count):
        """Returns the events that are lost."""
        if entry_count >= len(self.entries):
            return []
        kept = LogEntry.FromString(self.entries[entry_count]).events[0].sequence - 1
        lost = self.log[kept:]
        del self.log[kept:], self.entries[entry_count:], self._effects[entry_count:]
        self.has_lost_events, self.latest = True, self.log[-1] if self.log else self.latest
        for stored in lost:
            stored.is_lost = True
        return lost

    def check_rules(self, secret):
        """For a match that is over."""
        created = self.log[0].event.match_created
        events = [event for stored in self.log if (event := wire.event_from_wire(stored.event)) is not None]
        log = match_log(
            wire.rules_from_wire(created.settings.rules),
            events,
            secret_hash=created.secret_hash,
            secret=secret.hex(),
            ended=_STOPPED_EARLY.get(self.log[-1].event.match_ended.outcome.reason),
            given_hands=True,
        )
        fault = first_fault(log)
        require(fault is None, Check.LOG, "the log does not verify", fault)

    def _check_was_sent(self, stored, entry):
        cards = tuple(sorted(getattr(stored.event, stored.kind).action.cards))
        choice = entry.legal_index if entry.HasField("legal_index") else cards
        holder, turn = stored.seats.holders[stored.mover], stored.event.decision.turn
        # An answer that names no seat goes to wherever its player sits after a loss.
        seats = SEATS if self.has_lost_events and holder else [stored.mover]
        was_sent = any((holder, seat, turn, choice) in self.sent for seat in seats)
        require(was_sent, Check.MOVES, "the seat's player never sent this move", stored.event)

    def _check_was_asked(self, entry):
        effect = _effect_of(entry)
        self.ever_done.add(effect)
        self._effects.append(effect)
        if effect:
            stored = Counter(each for each in self._effects if each and each[0] == effect[0])
            unasked = sum(max(0, count - self.may_store[each]) for each, count in stored.items())
            was_asked = unasked <= self.may_store[_ALSO_STORED_BY.get(effect[0])]
            require(was_asked, Check.RETRIES, f"{effect} was stored more often than it was asked for")

    def _check_time_up(self, after_deal):
        duration_ms, played_ms, since_ms = self.log[0].event.match_created.settings.duration_ms, 0, None
        for stored in self.log:
            if stored.kind == "match_resumed" or (stored.kind == "deal_started" and since_ms is None):
                since_ms = stored.event.time_ms
            elif stored.kind == "match_paused" or stored is after_deal.previous:
                played_ms += max(0, stored.event.time_ms - since_ms)
        reason = after_deal.event.match_ended.outcome.reason
        if reason in (match_pb2.END_REASON_UNSPECIFIED, match_pb2.END_REASON_TIME_UP):
            is_right = (reason == match_pb2.END_REASON_TIME_UP) == (0 < duration_ms <= played_ms)
            require(is_right, Check.TIME_UP, f"a deal ended after {played_ms} of {duration_ms} ms", after_deal.event)


def _effect_of(entry):
    """Which request an entry carries out, for those that a retry must not carry out again."""
    first = entry.events[0]
    if first.WhichOneof("body") in ("match_created", "played", "card_chosen", "action_refused", "fault_reported"):
        return None
    bodies = {event.WhichOneof("body"): getattr(event, event.WhichOneof("body")) for event in entry.events}
    arrival = bodies.get("seat_taken") or bodies.get("seat_reserved")
    if arrival and arrival.HasField("player") and "seat_opened" not in bodies:
        return ("arrive", arrival.player.name)
    if "seat_left" in bodies:
        return ("open", bodies["seat_left"].seat) if bodies["seat_left"].was_removed else None
    match first.WhichOneof("body"):
        case "seat_opened" | "seat_reserved" as kind:
            return ("open", bodies[kind].seat)
        case "seats_swapped":
            return ("swap", first.seats_swapped.first, first.seats_swapped.second)
        case "host_changed":
            return ("host", first.host_changed.seat)
        case "message_sent":
            return ("message", first.message_sent.message)
    return None
