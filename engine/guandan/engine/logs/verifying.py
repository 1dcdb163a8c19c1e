"""Checks a match log by playing it again on the engine, so that the rules are written only once."""

from dataclasses import replace
from typing import Final, NamedTuple, NoReturn

from guandan.engine import shuffle, tribute
from guandan.engine.cards import DECK, HAND_SIZE, Card, Rank, sort_cards
from guandan.engine.deal import Phase
from guandan.engine.errors import IllegalAction, InvalidSetup
from guandan.engine.events import DealEnded, DealStarted, Event, Played, Transfer
from guandan.engine.logs.reading import LoggedAction, LoggedDeal, LoggedMatch, read_log
from guandan.engine.match import Match
from guandan.engine.notation import Choice
from guandan.engine.position import Position
from guandan.engine.rules import SWITCHES

# For these reasons the server makes the seat's weakest move. Later releases may add other reasons.
_FORCING: Final = ("timeout", "too_many_tries", "fault")


class Fault(NamedTuple):
    """Where a log first breaks the rules. Deals and actions count from 0."""

    deal: int
    action: int | None
    """None when the fault is not in an action."""
    reason: str
    why: str


def first_fault(log: object) -> Fault | None:
    """None for a valid log. Raises `Unreadable` for a value that does not have the form of one."""
    try:
        _LogReplayer(read_log(log)).check_match()
    except FaultFound as found:
        return found.fault
    return None


def replayed_events(log: LoggedMatch) -> list[Event]:
    """The events of the logged match. Raises `FaultFound` if it breaks the rules."""
    replay = _LogReplayer(log)
    replay.check_match()
    return replay.events


class FaultFound(ValueError):
    """A log that breaks the rules."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault)
        self.fault = fault

    def __str__(self) -> str:
        action = "" if self.fault.action is None else f", action {self.fault.action}"
        return f"deal {self.fault.deal}{action}: {self.fault.why}"


def first_position(deal: LoggedDeal) -> Position:
    """Where a match with this first deal starts. Raises `InvalidSetup`."""
    return Position(
        hands=deal.hands,
        level=deal.level,
        team_levels=deal.team_levels,
        level_team=deal.level_team,
        leader=deal.leader,
        previous_order=deal.previous_order,
    )


class _LogReplayer:
    def __init__(self, log: LoggedMatch) -> None:
        self.log = log
        self.deal_index = 0
        self.action_index: int | None = None
        self.events: list[Event] = []
        self.next_start: DealStarted | None = None
        """How the engine would start the next deal, with hands of its own."""
        self.forced: set[tuple[str, int]] = set()
        """The moves of the current deal that must be the weakest, each as its key and index."""

    def check_match(self) -> None:
        log = self.log
        self._check_header()
        match: Match | None = None
        for index, deal in enumerate(log.deals):
            self.deal_index = index
            match = self._start_first_deal(deal) if match is None else self._start_next_deal(match, deal)
            self._check_deal(match, deal)
        self._compare("winner", log.winner, match.winner if match else None)
        self._check_forfeits()
        self._check_origin()

    def _fail(self, reason: str, why: str) -> NoReturn:
        raise FaultFound(Fault(self.deal_index, self.action_index, reason, why))

    def _compare(self, key: str, logged: object, expected: object) -> None:
        if logged != expected:
            self._fail(key.upper(), f"{key} should be {_format_value(expected)}, not {_format_value(logged)}")

    def _check_header(self) -> None:
        log = self.log
        for name in SWITCHES:
            if getattr(log.rules, name) != getattr(log.recorded_rules, name):
                self._fail("SWITCHES", f"all_switches disagrees with rules and switches on {name}")
        if log.secret and log.secret_hash is not None and log.secret_hash.lower() != shuffle.secret_hash(log.secret):
            self._fail("SECRET", "the secret does not have the published hash")
        if not log.deals and not log.ended:
            self._fail("UNFINISHED", "the log has no deal, and no `ended` to say why")

    def _check_forfeits(self) -> None:
        log = self.log
        if log.forfeits and log.ended != "forfeit":
            self._fail("FORFEITS", "a seat forfeits, but `ended` does not say forfeit")
        if log.origin is not None and log.ended == "forfeit" and not log.forfeits:
            self._fail("FORFEITS", "the match ended by forfeit, but no seat forfeits")
        if len({forfeit.seat for forfeit in log.forfeits}) < len(log.forfeits):
            self._fail("FORFEITS", "a seat forfeits twice")
        # A card that was chosen for a seat but not yet shown is left out of the log, and so is its mark.
        if log.deals and log.deals[-1].leader is None:
            return
        marked = {(move.seat, move.reason) for deal in log.deals for move in deal.server_moves}
        for seat, reason in log.forfeits:
            if reason in ("timeout", "too_many_tries") and (seat, reason) not in marked:
                self._fail("FORFEITS", f"seat {seat} forfeits for {reason}, but none of its moves is marked so")

    def _check_origin(self) -> None:
        """The times need not be in order, since a server's clock can be set back."""
        log, origin = self.log, self.log.origin
        if origin is not None and (origin.started_at is not None) != bool(log.deals):
            self._fail("ORIGIN", "started_at should be there exactly if the log has a deal")
        if origin is not None and (origin.ended_at is None) != (log.ended == "playing"):
            self._fail("ORIGIN", "ended_at should be there unless `ended` says playing")

    def _start_first_deal(self, deal: LoggedDeal) -> Match:
        if not self.log.given_hands:
            self._check_hands(deal)
        self._check_hands_are_shown(deal, "POSITION")
        try:
            start = first_position(deal)
        except InvalidSetup as error:
            self._fail("POSITION", str(error))
        match = Match(self.log.rules, start=start, deals=None if self.log.ended else len(self.log.deals))
        self.events += match.opening
        return match

    def _start_next_deal(self, match: Match, deal: LoggedDeal) -> Match:
        if match.is_over:
            self._fail("AFTER_THE_END", f"team {match.winner} has already passed A")
        start = self.next_start
        assert start is not None
        self._compare("level", deal.level, start.level)
        self._compare("team_levels", deal.team_levels, start.team_levels)
        self._check_hands(deal)
        # The engine has dealt from a secret of its own, so deal again with the log's hands.
        start = replace(start, hands=tuple(sort_cards(hand, start.level) for hand in deal.hands))
        opening = [start, *tribute.opening(start, start.previous_order[0], match.rules)]
        match.record(opening)
        self.events += opening
        return match

    def _check_hands_are_shown(self, deal: LoggedDeal, reason: str) -> None:
        if () in deal.hands:
            seat = deal.hands.index(())
            self._fail(reason, f"seat {seat}'s hand is missing: a log must show all four, not what one viewer saw")

    def _check_hands(self, deal: LoggedDeal) -> None:
        self._check_hands_are_shown(deal, "HANDS")
        for seat, hand in enumerate(deal.hands):
            if len(hand) != HAND_SIZE:
                self._fail("HANDS", f"seat {seat} is dealt {len(hand)} cards, not {HAND_SIZE}")
        dealt = [card for hand in deal.hands for card in hand]
        if sorted(dealt) != sorted(DECK):
            extra = max(dealt, key=dealt.count)
            self._fail("HANDS", f"two decks hold two of {extra!s}, not {dealt.count(extra)}")
        if self.log.secret:
            shuffled = shuffle.deal_hands(self.log.secret, self.deal_index + 1)
            if list(map(sorted, deal.hands)) != list(map(sorted, shuffled)):
                self._fail("SHUFFLE", "the hands are not those that the secret deals")

    def _check_deal(self, match: Match, deal: LoggedDeal) -> None:
        self._check_marks(deal)
        may_be_cut_short = self.log.ended is not None and self.deal_index == len(self.log.deals) - 1
        is_cut_short = may_be_cut_short and deal.order is None and deal.levels_after is None
        ends_before_play = is_cut_short and not deal.actions
        if ends_before_play and not deal.tribute and not deal.returns and match.view(0).phase is Phase.TRIBUTE:
            return
        self._check_transfers(match, Phase.TRIBUTE, "tribute", deal.tribute)
        if ends_before_play and not deal.returns and match.view(0).phase is Phase.RETURN:
            return
        self._check_transfers(match, Phase.RETURN, "returns", deal.returns)
        if ends_before_play and deal.leader is None:
            return
        if deal.leader is None:
            self._fail("LEADER", "the deal has no leader")
        self._compare("leader", deal.leader, match.seat_to_act)
        result = self._check_actions(match, deal.actions)
        if is_cut_short:
            return
        if result is None:
            self._fail("UNFINISHED", f"the actions stop with seat {match.seat_to_act} still to act")
        self._compare("order", deal.order, result.order)
        self._compare("levels_after", deal.levels_after, result.team_levels)

    def _check_marks(self, deal: LoggedDeal) -> None:
        self.forced = {(move.part, move.place) for move in deal.server_moves if move.reason in _FORCING}
        if not deal.server_moves:
            return
        unmarked = {("actions", place, action.seat) for place, action in enumerate(deal.actions)}
        unmarked |= {("tribute", place, transfer.giver) for place, transfer in enumerate(deal.tribute)}
        unmarked |= {("returns", place, transfer.giver) for place, transfer in enumerate(deal.returns)}
        for part, place, seat, _ in deal.server_moves:
            if (part, place, seat) not in unmarked:
                self._fail("SERVER_MOVES", f"{part}[{place}] is not a move of seat {seat}, or is marked twice")
            unmarked.remove((part, place, seat))

    def _apply(self, match: Match, part: str, place: int, seat: int, move: Choice, report: int | None) -> list[Event]:
        is_forced = bool(self.forced) and (part, place) in self.forced and seat in match.seats_to_act
        weakest = match.view(seat).weakest_action if is_forced else None
        events = match.apply(seat, move, report=report)
        if weakest is not None and _ranks(move.cards) != _ranks(weakest.cards):
            self._fail("SERVER_MOVES", f"{part}[{place}] is marked as forced, but the weakest move is {weakest}")
        return events

    def _check_transfers(self, match: Match, phase: Phase, key: str, logged: tuple[Transfer, ...]) -> None:
        due = sorted(match.seats_to_act) if match.view(0).phase is phase else []
        givers = sorted(transfer.giver for transfer in logged)
        if givers != due:
            self._fail(key.upper(), f"{key} should come from {_format_seats(due)}, not from {_format_seats(givers)}")
        for place, (giver, _, card) in enumerate(logged):
            try:
                self.events += self._apply(match, key, place, giver, Choice((card,)), None)
            except IllegalAction as refusal:
                self._fail(key.upper(), f"seat {giver} gives {card!s}, but {refusal}")
        view = match.view(0)
        for made in view.tributes if phase is Phase.TRIBUTE else view.returns:
            if made not in logged:
                self._fail(key.upper(), f"seat {made.giver}'s {made.card!s} should go to seat {made.receiver}")

    def _check_actions(self, match: Match, actions: tuple[LoggedAction, ...]) -> DealEnded | None:
        result: DealEnded | None = None
        for index, (seat, choice, missed_report) in enumerate(actions):
            self.action_index = index
            if result is not None:
                self._fail("AFTER_THE_END", "the deal is already over")
            try:
                events = self._apply(match, "actions", index, seat, choice, 0 if missed_report else None)
            except IllegalAction as refusal:
                self._fail(refusal.reason, str(refusal))
            for event in events:
                if isinstance(event, DealStarted):
                    self.next_start = event
                    break
                self.events.append(event)
                if isinstance(event, DealEnded):
                    result = event
                elif isinstance(event, Played) and missed_report and not event.missed_report:
                    self._fail("REPORT", "a card report is marked as missed, but none was due")
        self.action_index = None
        return result


def _ranks(cards: tuple[Card, ...]) -> list[Rank]:
    return [card.rank for card in cards]


def _format_value(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(str, value))}]"
    return "null" if value is None else str(value)


def _format_seats(seats: list[int]) -> str:
    return " and ".join(f"seat {seat}" for seat in seats) or "nobody"
