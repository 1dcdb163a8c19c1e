"""Reads a scenario's events, with every card shown, and finds the first thing that the bot does wrong."""

from dataclasses import dataclass, replace
from typing import Final, Literal

from guandan.client.errors import refusal_from_wire
from guandan.engine import Action, Event, Match, Phase, Rules, View, format_cards
from guandan.engine.events import CardChosen, DealStarted, Played, PlayStarted
from guandan.portability import join_command
from guandan.runner.checking.scenarios import BOT_SEAT, Scenario
from guandan.v1 import events_pb2
from guandan.wire import event_from_wire

LATE: Final = "it did not answer in time"


@dataclass(frozen=True)
class CheckResult:
    check: str
    status: Literal["passed", "failed", "skipped"]
    why: str = ""
    scenario: str = ""
    """The scenario in which it failed. A mistake on an ordinary turn of any scenario fails `leads` or `follows`."""
    position: str = ""
    """What the bot saw, in words."""
    python: str = ""
    """A `turn_at(...)` expression that rebuilds the turn."""
    output: str = ""
    """The last lines that the bot had printed when it failed, with the whole of any traceback."""
    has_moved: bool = False
    """Whether the bot had answered a turn of the scenario before it failed."""

    def as_json(self, command: list[str]) -> dict[str, str]:
        """`command` is the one that ran the checks."""
        fields = {"check": self.check, "status": self.status, "why": self.why}
        if self.status == "failed":
            replay = join_command([*command, "--only", self.scenario])
            fields |= {"position": self.position, "output": self.output, "replay": replay, "python": self.python}
        return fields


class Review:
    def __init__(self, scenario: Scenario, rules: Rules) -> None:
        self.scenario = scenario
        self.match = Match(rules, start=scenario.start)
        self.has_started = False
        self.was_exercised = False
        """Whether the bot has rightly answered a turn of the kind that the scenario tests."""
        self.turns_answered = [0] * 4
        self.failure: CheckResult | None = None
        self._deal: list[Event] = []

    def read(self, message: events_pb2.Event) -> None:
        event = event_from_wire(message)
        if message.HasField("action_refused"):
            refusal = refusal_from_wire(message.action_refused.refusal)
            self.fail(f"its answer was refused as {refusal.reason}: {refusal.message}")
        elif message.HasField("fault_reported"):
            self.fail(f"it crashed: {message.fault_reported.detail}")
        elif isinstance(event, Played | CardChosen):
            self.turns_answered[event.seat] = message.decision.turn
            if event.seat == BOT_SEAT:
                self._judge(event, message.decision)
        if isinstance(event, DealStarted):
            self.has_started, self._deal = True, []
        if event is not None:
            self._deal.append(event)
            self.match.record([event])

    def fail(self, problem: str, check: str | None = None) -> None:
        """Record a problem at the present position, unless there is one already."""
        name, view = self.scenario.name, self.match.view(BOT_SEAT)
        if self.failure is not None:
            return
        self.failure = CheckResult(name if self.has_started else "connects", "failed", problem, name)
        if self.has_started and BOT_SEAT in view.seats_to_act:
            check = check or self._check_for(view)
            self.failure = CheckResult(check, "failed", problem, name, _describe(view), self._as_python())
        self.failure = replace(self.failure, has_moved=self.turns_answered[BOT_SEAT] > 0)

    def _judge(self, event: Played | CardChosen, decision: events_pb2.Decision) -> None:
        if decision.source == events_pb2.ACTION_SOURCE_TIMEOUT:
            self.fail(LATE)
        elif decision.source != events_pb2.ACTION_SOURCE_PLAYER:
            self.fail("it gave the turn up")
        elif isinstance(event, Played) and event.missed_report:
            self.fail(f"it played {event.action} without reporting the {event.cards_left} cards left", "card-reports")
        elif self.failure is None and self.scenario.tests_turn(self.match.view(BOT_SEAT)):
            self.was_exercised = True

    def _check_for(self, view: View) -> str:
        if self.scenario.tests_turn(view):
            return self.scenario.name
        return "leads" if view.to_beat is None else "follows"

    def _as_python(self) -> str:
        start = self._deal[0]
        assert isinstance(start, DealStarted)
        leaders = [event.leader for event in self._deal if isinstance(event, PlayStarted)]
        position = {
            "hands": [format_cards(hand) for hand in start.hands],
            "level": str(start.level),
            "team_levels": [str(level) for level in start.team_levels],
            "level_team": start.level_team,
            "leader": leaders[0] if leaders else None,
            "previous_order": start.previous_order,
        }
        arguments = [
            f"Position({', '.join(f'{key}={value!r}' for key, value in position.items() if value not in (None, ()))})",
            *(repr(str(move)) for move in self._moves()),
            f"rules=Rules.named({self.match.rules.preset!r}, **{self.match.rules.overrides})".replace(", **{}", ""),
            f"seat={BOT_SEAT}",
        ]
        return f"turn_at({', '.join(arguments)})"

    def _moves(self) -> list[Action]:
        """The deal's moves for `turn_at`, which takes two simultaneous choices in the order of `seats_to_act`."""
        replay, moves, waiting = self.match.copy(), [], {}
        due: list[int] = []
        for event in self._deal:
            if isinstance(event, Played | CardChosen) and event.action is not None:
                due = due or list(replay.seats_to_act)
                waiting[event.seat] = event.action
                while due and due[0] in waiting:
                    moves.append(waiting.pop(due.pop(0)))
            replay.record([event])
        return moves


def _describe(view: View) -> str:
    if view.phase is Phase.PLAY:
        task = "to lead" if view.to_beat is None else f"to follow seat {view.winning_seat}'s {view.to_beat}"
    else:
        task = "to pay tribute" if view.phase is Phase.TRIBUTE else "to return a card"
    return f"level {view.level!s}, {task}, holding {format_cards(view.hand)}"
