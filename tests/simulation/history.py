"""Every event that the database has ever stored, and what follows from them. It uses none of the table's code."""

from guandan import wire
from guandan.engine.logs import first_fault, match_log
from guandan.internal.v1.storage_pb2 import LogEntry
from guandan.v1 import events_pb2, match_pb2
from tests.simulation.checks import Check, require

_STOPPED_EARLY = {
    match_pb2.END_REASON_FORFEIT: "forfeit",
    match_pb2.END_REASON_ABORTED: "aborted",
    match_pb2.END_REASON_EXPIRED: "aborted",
}
_WITH_SECRETS = {"deal_started", "card_chosen", "deal_ended", "action_refused", "fault_reported"}


class StoredEvent:
    """An event, and the match as it leaves it. A database that goes back makes the chain of `previous` branch."""

    def __init__(self, event, previous, stored_at):
        self.event = event
        self.kind = event.WhichOneof("body")
        self.previous = previous
        self.stored_at = stored_at
        self.is_lost = False
        self.hands = list(previous.hands) if previous else [(), (), (), ()]
        self.turns_taken = list(previous.turns_taken) if previous else [0, 0, 0, 0]
        self.seatings = previous.seatings if previous else {}
        """By seat, the event by which it was taken."""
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
                is_next_turn = self.event.decision.turn == self.turns_taken[body.seat]
                require(is_next_turn, Check.MOVES, "a turn was skipped or answered twice", self.event)
                if self.kind == "played":
                    self._remove(body.seat, body.action.cards)
            case "deal_started":
                self.hands = [tuple(hand.cards) for hand in body.hands]
            case "tribute_paid" | "cards_returned":
                for transfer in body.transfers:
                    self._remove(transfer.giver, [transfer.card])
                    self.hands[transfer.receiver] += (transfer.card,)
            case "seat_taken":
                require(body.seat not in self.seatings, Check.MOVES, "a seat was taken twice", self.event)
                self.seatings = self.seatings | {body.seat: self}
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

    def __init__(self):
        self.log = []
        """What the database holds now."""
        self.entries = []
        """The same, as the stored bytes."""
        self.sent = set()
        """Each answer that a player has sent: its seat, turn, and index or sorted cards."""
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

    def add(self, encoded_entry, now):
        """Returns the entry's events."""
        entry, length_before = LogEntry.FromString(encoded_entry), len(self.log)
        for event in entry.events:
            follows = event.sequence == len(self.log) + 1 and not self.is_over
            require(follows, Check.LOG, f"this was stored after event {len(self.log)}", event)
            stored = StoredEvent(event, self.log[-1] if self.log else None, now)
            self.log.append(stored)
            self._ever_stored.setdefault(event.sequence, []).append(stored)
            if stored.mover is not None and event.decision.source == events_pb2.ACTION_SOURCE_PLAYER:
                self._check_was_sent(stored, entry)
        self.entries.append(encoded_entry)
        return self.log[length_before:]

    def go_back(self, entry_count):
        """Returns the events that are lost."""
        if entry_count >= len(self.entries):
            return []
        kept = LogEntry.FromString(self.entries[entry_count]).events[0].sequence - 1
        lost = self.log[kept:]
        del self.log[kept:], self.entries[entry_count:]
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
        if stored.seatings[stored.mover].event.seat_taken.player.kind != match_pb2.PLAYER_KIND_BUILT_IN_BOT:
            cards = tuple(sorted(getattr(stored.event, stored.kind).action.cards))
            choice = entry.legal_index if entry.HasField("legal_index") else cards
            was_sent = (stored.mover, stored.event.decision.turn, choice) in self.sent
            require(was_sent, Check.MOVES, "the player never sent this move", stored.event)
