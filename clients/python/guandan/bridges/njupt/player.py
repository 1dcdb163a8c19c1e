"""Plays a seat by asking an NJUPT client."""

from __future__ import annotations

from collections.abc import Sequence

from guandan.bridges.child import time_limit
from guandan.bridges.njupt.actions import action_list
from guandan.bridges.njupt.messages import DealMessages
from guandan.bridges.njupt.sessions import Session, Sessions
from guandan.bridges.rules import objection_to
from guandan.client.seat_player import BotFault, SeatPlayer
from guandan.client.turn import Seating, Turn
from guandan.engine import Action, Event
from guandan.engine.events import DealStarted, MatchEnded


class NjuptPlayer(SeatPlayer):
    """A client that fails loses its turn and is dropped. The next turn goes to a new one, told the deal so far."""

    def __init__(self, seating: Seating, sessions: Sessions) -> None:
        super().__init__(seating)
        self._sessions = sessions
        self._session: Session | None = None
        self._deal: DealMessages | None = None
        self._notices_sent = 0

    async def prepare(self) -> None:
        if objection := objection_to(self.seating.rules):
            raise BotFault(objection)
        self._session = await self._sessions.take(self.seating.seat)

    async def observe(self, events: Sequence[Event]) -> None:
        for event in events:
            if isinstance(event, DealStarted):
                self._deal, self._notices_sent = DealMessages(event, self.seating.seat), 0
            elif isinstance(event, MatchEnded):
                await self._end_match(event.winner)
            elif self._deal is not None:
                self._deal.record(event)
            self._catch_up()

    async def answer(self, turn: Turn) -> Action:
        assert self._deal is not None
        actions = action_list(turn.view)
        # Outside the time limit, or a client that starts slowly would be started again for ever.
        self._session = self._session or await self._sessions.take(self.seating.seat)
        self._catch_up()
        try:
            async with time_limit(turn):
                return actions[await self._session.ask(self._deal.request(turn.view, actions))]
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        if self._session is not None:
            self._sessions.discard(self._session)
        self._session, self._notices_sent = None, 0

    def _catch_up(self) -> None:
        if self._session is not None and self._deal is not None:
            for notice in self._deal.notices[self._notices_sent :]:
                self._session.link.send(notice)
            self._notices_sent = len(self._deal.notices)

    async def _end_match(self, winner: int | None) -> None:
        if self._session is None or (self._deal is not None and not self._deal.is_over):
            return
        await self._session.link.settle()
        if self._session.link.failure:
            raise BotFault(self._session.link.failure)
        if self._deal is not None:
            self._session.end_match(winner)
        self._sessions.give_back(self._session)
        self._session = None
