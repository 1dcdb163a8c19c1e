"""The scene of a person who plays a seat: their hand, commands and moves. The server judges every move."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import ClassVar, Final

from rich.console import Group, RenderableType
from rich.text import Text

from guandan.client.errors import ClientError, refusal_from_wire
from guandan.engine import PASS, Action, Card, Choice, IllegalAction, Kind
from guandan.engine.cards import holds, without
from guandan.terminal import drawing
from guandan.terminal.joining import TableAccess
from guandan.terminal.live_table import LiveTable
from guandan.terminal.typed_play import TypedPlay, read_play
from guandan.v1 import view_pb2
from guandan.wire import action_from_wire

_MOST_CARDS_IN_PROMPT: Final = 6


class SeatedTable(LiveTable):
    shortcuts: ClassVar[Mapping[str, str]] = {"tab": "hint", "f1": "help", "escape": ""}

    def __init__(self, access: TableAccess, language: str, *, name: str = "", reports: bool = True) -> None:
        super().__init__(access, language, name=name)
        self._reports = reports
        self._in_groups = False
        self._answered_turn = 0
        self._chosen: tuple[Card, ...] = ()
        self._suggested: Action | None = None
        self._readings: Sequence[Action] = ()
        """The ways to play the typed cards, while the person is asked to pick one."""
        self._picking_for: tuple[int, int | None] = (0, None)
        """The turn and the typed card report that go with `_readings`."""
        self._arranged: tuple[int, tuple[Card, ...]] = (0, ())
        """The deal number and the hand for which `_groups` and `_flushes` were fetched."""
        self._groups: list[Action] = []
        self._flushes: list[Action] = []
        self._previewed_turn = 0
        commands: dict[str, Callable[[], Awaitable[None]]] = {
            "h hint 提示": self._hint,
            "f flush 同花顺": self._find_flush,
            "s sort 理牌": self._sort,
            "auto autoplay 托管": self._switch_autoplay,
            "report 报牌": self._switch_reports,
        }
        self._commands = {name: command for names, command in commands.items() for name in names.split()}

    @property
    def is_on_autoplay(self) -> bool:
        return self.seat is not None and self.snapshot.match.seats[self.seat].autoplay

    @property
    def wants_input(self) -> bool:
        return self.snapshot.turn not in (0, self._answered_turn) and not (self.is_on_autoplay or self.was_replaced)

    def forget_turn(self) -> None:
        self._answered_turn = self._previewed_turn = 0
        self._chosen, self._suggested, self._readings = (), None, ()

    async def after_message(self) -> None:
        if self._in_groups:
            with suppress(ClientError):
                await self._arrange()
            self.on_change()
        if self._previewed_turn != self.snapshot.turn:
            self._previewed_turn, self._readings = self.snapshot.turn, ()
            # A question that waits for its confirmation stays in sight.
            if self.draft or not self.table_commands.awaits_confirmation:
                await self.preview(self.draft)

    async def run_seat_command(self, command: str) -> None:
        if self.seat is None:
            await super().run_seat_command(command)
            return
        readings, self._readings, self._chosen = self._readings, (), ()
        try:
            if readings and command in map(str, range(1, len(readings) + 1)):
                await self._act(readings[int(command) - 1], *self._picking_for)
            elif readings and command.isdigit() and len(command) == 1:
                # A mistyped number must not be played as a single card.
                self._readings = readings
            elif command in self._commands:
                await self._commands[command]()
            elif command:
                self.draft = command
                await self._play(command)
        except (ClientError, IllegalAction) as error:
            self.answer = self.words.refusal(error.reason, str(error))

    async def _play(self, line: str) -> None:
        turn = self.snapshot.turn
        typed = await self._read(line)
        # The move is checked first, so that a mistake does not use up one of the turn's tries.
        verdict = await self.access.client.check_action(self.access.match_id, typed.choice, seat=self.seat)
        refusal = refusal_from_wire(verdict.refusal)
        if verdict.HasField("action"):
            await self._act(action_from_wire(verdict.action), turn, typed.report)
        elif refusal.readings:
            self._readings, self._picking_for, self.draft = refusal.readings, (turn, typed.report), ""
        else:
            raise ClientError(refusal.reason, refusal.message)

    async def _act(self, action: Action, turn: int, report: int | None) -> None:
        if not turn:
            raise ClientError("OUT_OF_TURN", "")
        if report is None and not self._reports:
            report = 0
        await self.access.client.act(self.access.match_id, turn, action, seat=self.seat, report=report)
        self._answered_turn, self._chosen, self._suggested, self.draft, self.answer = turn, (), None, "", None

    async def _read(self, line: str) -> TypedPlay:
        await self._arrange()
        # The selection is kept until the server has answered, so that a click meanwhile adds to it.
        if line == self.draft:
            self._chosen = ()
        avoid = {card for group in self._groups if group.kind is Kind.STRAIGHT_FLUSH for card in group.cards}
        typed, suggested = read_play(line, self.cards, self.words.level, avoid), self._suggested
        if line == self.draft:
            self._chosen = typed.choice.cards
        # The cards of a hint are played as the hint meant them, without asking what a wild stands for.
        if suggested and typed.choice == Choice(suggested.cards):
            return typed._replace(choice=Choice(suggested.cards, suggested.kind, suggested.rank))
        return typed

    async def preview(self, draft: str) -> None:
        self.draft, answer, line = draft, None, draft.strip().lower()
        if not line or self._readings or self.seat is None or line in self._commands:
            self._chosen = ()
        else:
            try:
                answer = await self._describe_draft(draft)
            except (ClientError, IllegalAction) as error:
                # A line that cannot be read may only be unfinished.
                answer = self.words.refusal(error.reason) if error.reason == "NOT_HELD" else None
        if draft == self.draft:
            self.answer = answer
            self.on_change()

    async def _describe_draft(self, draft: str) -> Text:
        words, typed = self.words, await self._read(draft)
        verdict = await self.access.client.check_action(self.access.match_id, typed.choice, seat=self.seat)
        if verdict.HasField("action"):
            return words.say("would play", "bright_green", action=words.action(action_from_wire(verdict.action)))
        refusal = refusal_from_wire(verdict.refusal)
        readings = refusal.readings or tuple(map(action_from_wire, verdict.readings))
        kinds = words.say("or").join(map(words.kind, readings))
        if refusal.readings:
            return words.say("choice of", "bright_green", choices=kinds)
        return Text(" ").join(filter(None, [kinds, words.refusal(refusal.reason, refusal.message)]))

    def draft_after_click(self, card: Card, was_chosen: bool) -> str:
        kept = was_chosen and card in self._chosen
        self._chosen = without(self._chosen, [card]) if kept else (*self._chosen, card)
        return " ".join(map(self.words.spell, self._chosen))

    async def _arrange(self) -> None:
        wanted = (self.snapshot.view.deal_number, self.cards)
        if self.cards and wanted != self._arranged:
            arranged = await self.access.client.arrange_hand(self.access.match_id, seat=self.seat)
            self._groups = list(map(action_from_wire, arranged.groups))
            self._flushes = list(map(action_from_wire, arranged.straight_flushes))
            self._arranged = wanted

    async def _suggest_next(self, actions: list[Action]) -> None:
        following = actions.index(self._suggested) + 1 if self._suggested in actions else 0
        action = self._suggested = actions[following % len(actions)]
        await self.preview(" ".join(map(self.words.spell, action.cards)) or self.words.plain("PASS"))

    async def _hint(self) -> None:
        await self._suggest_next(await self.access.client.get_hint(self.access.match_id, seat=self.seat))

    async def _find_flush(self) -> None:
        await self._arrange()
        if self._flushes:
            await self._suggest_next(self._flushes)
        else:
            self.answer = self.words.say("no flush")

    async def _sort(self) -> None:
        await self._arrange()
        self._in_groups = not self._in_groups

    async def _switch_autoplay(self) -> None:
        autoplay, turn = not self.is_on_autoplay, self.snapshot.turn
        await self.access.client.set_autoplay(self.access.match_id, autoplay, seat=self.seat)
        self._answered_turn = turn if autoplay else 0

    async def _switch_reports(self) -> None:
        self._reports = not self._reports
        self.answer = self.words.say("reports on" if self._reports else "reports off")

    def hand(self) -> RenderableType | None:
        if self.seat is None:
            return super().hand()
        cards, groups = self.cards, [group.cards for group in self._groups if holds(self.cards, group.cards)]
        if self._in_groups and sum(map(len, groups)) == len(cards):
            hand = drawing.hand_in_groups(self.words, groups, self._chosen)
        else:
            hand = drawing.hand_by_rank(self.words, cards, self._chosen)
        return Group(hand, *filter(None, [super().hand()]))

    def prompt(self) -> Text:
        words, view, rules = self.words, self.snapshot.view, self.snapshot.match.settings.rules
        if self.seat is not None and self.is_on_autoplay and not self.interruption():
            if reason := self.feed.match.players[self.seat].imposed_for:
                return words.say("on imposed autoplay", "bold", why=words.plain(f"after {reason}"))
            return words.say("on autoplay", "bold")
        if self.interruption() or not self.wants_input:
            return super().prompt()
        if self._readings:
            choices = (Text.assemble(f"[{n}] ", words.kind(reading)) for n, reading in enumerate(self._readings, 1))
            return Text.assemble(words.say("pick", "bold"), "\n", Text("  ").join(choices))
        allowed = words.cards(card for action in self.legal_actions for card in action.cards[:1])
        if view.phase == view_pb2.PHASE_TRIBUTE:
            return words.say("pay", "bold", cards=allowed)
        if view.phase == view_pb2.PHASE_RETURN:
            return words.say("return low" if rules.return_low_card else "return any", "bold", cards=allowed)
        if view.seat in view.barred:
            return words.say("BARRED", "bold")
        if not view.HasField("to_beat"):
            text = words.say("lead", "bold")
        else:
            is_stuck = self.legal_actions == [PASS] and self.snapshot.match.settings.hints
            play = action_from_wire(view.to_beat)
            to_beat = words.action(play) if len(play.cards) <= _MOST_CARDS_IN_PROMPT else words.kind(play)
            text = words.say("cannot beat" if is_stuck else "beat", "bold", action=to_beat)
        return text + words.say("report due") if rules.manual_report and not self._reports else text
