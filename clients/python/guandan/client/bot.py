"""The class that a Python bot derives from."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar

from guandan.bots import choose_card
from guandan.client.seat_player import Reply
from guandan.client.turn import Seating, Turn
from guandan.engine import Action, Choice, Event, Malformed, Phase
from guandan.engine.actions import report_for
from guandan.engine.events import DealEnded, MatchEnded
from guandan.engine.notation import Move, as_choice

_log = logging.getLogger(__name__)


class Bot(ABC):
    """Write `choose`. One instance is made, with no arguments, for each seat of each match."""

    reports_cards: ClassVar[bool] = True
    """Whether the card report (报牌) is made for you. If not, only an `Action`'s own `report` is sent."""
    capacity: ClassVar[int] = 1
    """How many turns, of different seats, the bot can think about at once."""

    @abstractmethod
    def choose(self, turn: Turn) -> Move:
        """Lead, follow or pass: an action, some cards, or text such as "S3 H3" or "straight 8: S8 S9 ST SJ H2"."""

    def pay_tribute(self, turn: Turn) -> Move:
        """Pick among the highest cards (进贡). By default, the one whose loss weakens the hand least."""
        return choose_card(turn.view)

    def return_card(self, turn: Turn) -> Move:
        """Pick a card to give back (还贡). By default, the one whose loss weakens the hand least."""
        return choose_card(turn.view)

    def on_seated(self, seating: Seating) -> None:
        """Called before anything else. The match waits for this and for the constructor."""
        return

    def on_deal_end(self, ended: DealEnded) -> None:
        return

    def on_match_end(self, ended: MatchEnded) -> None:
        return


class SeatedBot:
    """Calls a `Bot`'s methods and hooks, in the same way with a server and offline."""

    def __init__(self, bot: Bot) -> None:
        self.bot = bot
        self._undelivered: tuple[Event, ...] = ()

    def ask(self, turn: Turn) -> Reply:
        """Call the bot's method for the turn's phase. Whether the move is legal is left to the referee."""
        bot, view = self.bot, turn.view
        if self._undelivered:
            turn = replace(turn, events=self._undelivered + turn.events)
        if view.phase is Phase.PLAY:
            method = bot.choose
        else:
            method = bot.pay_tribute if view.phase is Phase.TRIBUTE else bot.return_card
        # A bot that follows the events in `choose` must not lose those that came with a default method's turn.
        is_default = getattr(method, "__func__", None) in (Bot.pay_tribute, Bot.return_card)
        self._undelivered = turn.events if is_default else ()
        return self._reply(method(turn), turn)

    def tell(self, events: Iterable[Event]) -> None:
        """Call `on_deal_end` and `on_match_end` for the endings among these events."""
        for event in events:
            if isinstance(event, DealEnded):
                self.bot.on_deal_end(event)
            elif isinstance(event, MatchEnded):
                self.bot.on_match_end(event)

    def _reply(self, move: Move, turn: Turn) -> Reply:
        try:
            choice = as_choice(move)
        except Malformed as error:
            # Such an answer cannot be sent, so an empty one is, which the referee refuses as malformed too.
            _log.warning("%s answered turn %d with no move: %s", type(self.bot).__name__, turn.number, error)
            return Reply(Choice(()))
        if not self.bot.reports_cards:
            return Reply(choice, move.report if isinstance(move, Action) else 0)
        if turn.view.rules.manual_report and turn.view.phase is Phase.PLAY and choice.cards:
            return Reply(choice, report_for(max(0, len(turn.hand) - len(choice.cards))))
        return Reply(choice)
