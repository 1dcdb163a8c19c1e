"""Checks everything that one reader is shown of one match against the match's history."""

from tests.simulation.checks import Check, require


class Reading:
    def __init__(self, history, holder):
        """`holder` is that of the reader's token. Each method's `seat` is the one that the server says it has."""
        self.last = None
        """The stored event that the reader has come to. None if it is to begin at the start of a deal."""
        self._history = history
        self._holder = holder

    @property
    def has_seen_end(self):
        return self.last is not None and self.last.kind == "match_ended"

    def start_over(self, seat=None):
        """A bot also starts over in a seat that it has left and taken again."""
        last = self.last
        is_due = last is None or last.is_lost
        if not is_due and seat is not None:
            stay = last.seats.stays[seat]
            is_due = any(each.seats.stays[seat] is not stay for each in self._history.ever_stored_after(last))
        require(is_due, Check.ORDER, "told to start over, but nothing seen was lost")
        self.last = None

    def take_events(self, events, seat):
        """For the events of one message, which the server has read up to the end of its log."""
        taken = []
        for event in events:
            versions = self.stored_as(event, seat)
            if self.last is None:
                is_start = event.sequence == 1 or versions[-1].kind == "deal_started"
                require(is_start, Check.ORDER, "the first event is not the start of a deal", event)
            else:
                versions = [stored for stored in versions if stored.previous is self.last]
                require(versions, Check.ORDER, "the second event came straight after the first", self.last.event, event)
            self.last = versions[-1]
            taken.append(self.last)
        if taken and seat is not None:
            self._require_seated([self.last], seat)
            for stored, event in zip(taken, events, strict=True):
                self._check_is_own(stored, event, seat)

    def stored_as(self, event, seat):
        """The stored events that this one shows. There can be several only if the database has gone back."""
        versions = [each for each in self._history.versions_of(event.sequence) if each.event.time_ms == event.time_ms]
        require(versions, Check.STORED_FIRST, "this event was never stored", event)
        alike = [stored for stored in versions if event in (stored.seen_by(seat), stored.seen_by(None))]
        require(alike, Check.HIDDEN, f"seat {seat} got the first for the second", event, versions[-1].event)
        return alike

    def check_turn(self, turn):
        """For a bot's turn, after its events."""
        require(self.last is not None, Check.ORDER, "a turn came before any event", turn)
        self._check_view([self.last], turn.seat, turn.view, turn.number, turn.legal_actions)

    def check_snapshot(self, snapshot, legal_actions=()):
        versions = self._history.versions_of(snapshot.sequence)
        require(versions, Check.STORED_FIRST, "this snapshot is ahead of the stored log", snapshot)
        may_reveal = any(stored.kind == "match_ended" for stored in versions)
        require(may_reveal or not snapshot.match.secret, Check.HIDDEN, "a live match's secret was shown")
        self._check_view(versions, seat_in(snapshot), snapshot.view, snapshot.turn, legal_actions)
        is_true = any(stored.seats.describes(snapshot.match) for stored in versions)
        require(is_true, Check.SEATS, "the snapshot's seats do not follow from the log", snapshot.match)

    def _check_is_own(self, stored, event, seat):
        if stored.seats.stays[seat] is not self.last.seats.stays[seat]:
            require(event == stored.seen_by(None), Check.FORMER_SEAT, f"seat {seat} was another's at this event", event)
            return
        require(event == stored.seen_by(seat), Check.HIDDEN, f"seat {seat} did not get its own part of this", event)
        if stored.kind == "deal_started":
            self._require_dealt_to([stored], seat)

    def _require_seated(self, versions, seat):
        seated = [stored for stored in versions if stored.seats.holders[seat] == self._holder]
        require(seated, Check.FORMER_SEAT, f"{self._holder} was served as seat {seat}, which is not theirs")
        return seated

    def _require_dealt_to(self, versions, seat):
        """Whoever sees only the hands that were dealt to them sees no second one, even under another token."""
        was_dealt = any(stored.dealt_to[seat] == self._holder for stored in versions)
        require(was_dealt, Check.ONE_HAND, f"{self._holder} saw the hand of seat {seat}, which was dealt to another")

    def _check_view(self, versions, seat, view, turn, legal_actions):
        hand = sorted(view.hand)
        if seat is not None:
            versions = self._require_seated(versions, seat)
        versions = [stored for stored in versions if hand == ([] if seat is None else sorted(stored.hands[seat]))]
        require(versions, Check.HIDDEN, f"this is not the hand of seat {seat}", view)
        if hand:
            self._require_dealt_to(versions, seat)
        listed = {card for action in legal_actions for card in action.cards}
        require(listed.issubset(hand), Check.HIDDEN, "a legal action has a card from another hand", view)
        is_next = not turn or (seat is not None and any(each.turns_taken[seat] + 1 == turn for each in versions))
        require(is_next, Check.ORDER, f"turn {turn} is not the next of seat {seat}")


def seat_in(snapshot):
    return snapshot.seat if snapshot.HasField("seat") else None
