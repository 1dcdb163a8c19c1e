"""Follows a scenario's log, with every card shown, up to the first thing that the bot does wrong."""

from __future__ import annotations

from dataclasses import dataclass

from guandan.client.errors import refusal_from_wire
from guandan.engine import Action, Event, Match, Phase, Rules, View, format_cards
from guandan.engine.events import CardChosen, DealStarted, Played, PlayStarted
from guandan.runner.checking.scenarios import BOT_SEAT, Scenario
from guandan.v1 import events_pb2
from guandan.wire import event_from_wire


@dataclass(frozen=True)
class Finding:
    check: str
    """The check that fails, which for a slip on an ordinary turn is not the scenario's own."""
    scenario: str
    problem: str
    position: str = ""
    """What the bot saw, in words."""
    python: str = ""
    """An expression for that very turn."""


class Review:
    def __init__(self, scenario: Scenario, rules: Rules) -> None:
        self.scenario = scenario
        self.match = Match(rules, start=scenario.start)
        self.has_started = False
        self.was_exercised = False
        self.turns_answered = [0] * 4
        self.finding: Finding | None = None
        self._deal: list[Event] = []

    def read(self, message: events_pb2.Event) -> None:
        event = event_from_wire(message)
        if message.HasField("action_refused"):
            refusal = refusal_from_wire(message.action_refused.refusal)
            self.find(f"its answer was refused as {refusal.reason}: {refusal.message}")
        elif message.HasField("fault_reported"):
            self.find(f"it crashed: {message.fault_reported.detail}")
        elif isinstance(event, Played | CardChosen):
            self.turns_answered[event.seat] = message.decision.turn
            if event.seat == BOT_SEAT:
                self._judge(event, message.decision)
        if isinstance(event, DealStarted):
            self.has_started, self._deal = True, []
        if event is not None:
            self._deal.append(event)
            self.match.record([event])

    def find(self, problem: str, check: str | None = None) -> None:
        """Record a problem at the present position, unless there is one already."""
        name, view = self.scenario.name, self.match.view(BOT_SEAT)
        if self.finding is not None:
            return
        if not self.has_started:
            self.finding = Finding("connects", name, problem)
        elif BOT_SEAT not in view.seats_to_act:
            self.finding = Finding(name, name, problem)
        else:
            self.finding = Finding(check or self._check_for(view), name, problem, _describe(view), self._as_python())

    def _judge(self, event: Played | CardChosen, decision: events_pb2.Decision) -> None:
        if decision.source == events_pb2.ACTION_SOURCE_TIMEOUT:
            self.find("it did not answer in time")
        elif decision.source != events_pb2.ACTION_SOURCE_PLAYER:
            self.find("it gave the turn up")
        elif isinstance(event, Played) and event.missed_report:
            self.find(f"it played {event.action} without reporting the {event.cards_left} cards left", "card-reports")
        elif self.finding is None and self.scenario.concerns(self.match.view(BOT_SEAT)):
            self.was_exercised = True

    def _check_for(self, view: View) -> str:
        if self.scenario.concerns(view):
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
        """In the order in which `turn_at` takes them: two seats that choose at once do so in the engine's order."""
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
