"""Plays a seat by asking a Botzone bot. `botzone:COMMAND` runs this module."""

import sys
from collections.abc import Sequence
from functools import partial

from guandan.bridges.botzone.cards import bad_response, read_response
from guandan.bridges.botzone.conversation import Conversation, Program
from guandan.bridges.botzone.game import Game
from guandan.bridges.bridging import objection_to, time_limit
from guandan.client.host import run_host
from guandan.client.seat_player import BotFault, Reply, SeatPlayer
from guandan.client.serving import serve_seats
from guandan.client.turn import Seating, Turn
from guandan.engine import Event
from guandan.engine.events import DealStarted


class BotzonePlayer(SeatPlayer):
    def __init__(self, seating: Seating, program: Program) -> None:
        super().__init__(seating)
        self._program = program
        self._game: Game | None = None
        self._conversation: Conversation | None = None

    async def prepare(self) -> None:
        if objection := objection_to(self.seating.rules):
            raise BotFault(objection)

    async def observe(self, events: Sequence[Event]) -> None:
        for event in events:
            if isinstance(event, DealStarted):
                await self.close()
                self._game, self._conversation = Game(event, self.seating.seat), Conversation(self._program)
            elif self._game is not None:
                self._game.record(event)

    async def answer(self, turn: Turn) -> Reply:
        game, conversation = self._game, self._conversation
        assert game is not None and conversation is not None
        game.offered = None
        async with time_limit(turn):
            if len(game.requests) == game.requests_without_turn:
                for done in range(len(conversation.responses_known), game.requests_without_turn):
                    value = await conversation.ask(game.requests[: done + 1], game.responses[:done])
                    if value != []:
                        raise bad_response(value, f"not [], to the {game.requests[done]['stage']} request")
            value = await conversation.ask([*game.requests, game.request(turn.view.phase)], game.responses)
        game.offered = read_response(value, turn.view, game.held)
        return Reply(game.offered.choice)

    async def close(self) -> None:
        if self._conversation is not None:
            await self._conversation.end()


if __name__ == "__main__":
    run_host(partial(serve_seats, partial(BotzonePlayer, program=Program(sys.argv[1:]))))
