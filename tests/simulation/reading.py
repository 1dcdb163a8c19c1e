"""Checks everything that one reader is shown of one match against the match's history."""

from tests.simulation.checks import Check, require


class Reading:
    def __init__(self, history, seat):
        """`seat` is None for a spectator."""
        self.last = None
        """The stored event that the reader has come to. None if it is to begin at the start of a deal."""
        self._history = history
        self._seat = seat

    @property
    def has_seen_end(self):
        return self.last is not None and self.last.kind == "match_ended"

    def start_over(self):
        require(self.last is None or self.last.is_lost, Check.ORDER, "told to start over, but nothing seen was lost")
        self.last = None

    def take_events(self, events):
        for event in events:
            versions = self.stored_as(event)
            if self.last is None:
                is_start = event.sequence == 1 or versions[-1].kind == "deal_started"
                require(is_start, Check.ORDER, "the first event is not the start of a deal", event)
            else:
                versions = [stored for stored in versions if stored.previous is self.last]
                require(versions, Check.ORDER, "the second event came straight after the first", self.last.event, event)
            self.last = versions[-1]

    def stored_as(self, event):
        """The stored events that this one shows. There can be several only if the database has gone back."""
        versions = [each for each in self._history.versions_of(event.sequence) if each.event.time_ms == event.time_ms]
        require(versions, Check.STORED_FIRST, "this event was never stored", event)
        alike = [stored for stored in versions if stored.seen_by(self._seat) == event]
        require(alike, Check.HIDDEN, f"seat {self._seat} got the first for the second", event, versions[-1].event)
        return alike

    def check_turn(self, turn):
        """For a bot's turn, after its events."""
        require(self.last is not None, Check.ORDER, "a turn came before any event", turn)
        self._check_view([self.last], turn.view, turn.number, turn.legal_actions)

    def check_snapshot(self, snapshot, legal_actions=()):
        versions = self._history.versions_of(snapshot.sequence)
        require(versions, Check.STORED_FIRST, "this snapshot is ahead of the stored log", snapshot)
        may_reveal = any(stored.kind == "match_ended" for stored in versions)
        require(may_reveal or not snapshot.match.secret, Check.HIDDEN, "a live match's secret was shown")
        self._check_view(versions, snapshot.view, snapshot.turn, legal_actions)

    def _check_view(self, versions, view, turn, legal_actions):
        hand, seat = sorted(view.hand), self._seat
        versions = [stored for stored in versions if hand == ([] if seat is None else sorted(stored.hands[seat]))]
        require(versions, Check.HIDDEN, f"this is not the hand of seat {seat}", view)
        listed = {card for action in legal_actions for card in action.cards}
        require(listed.issubset(hand), Check.HIDDEN, "a legal action has a card from another hand", view)
        is_next = not turn or (seat is not None and any(each.turns_taken[seat] + 1 == turn for each in versions))
        require(is_next, Check.ORDER, f"turn {turn} is not the next of seat {seat}")
