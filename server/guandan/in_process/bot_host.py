"""The process of a Python bot that a worker referees: `python -m guandan.in_process.bot_host FILE.py:CLASS`.

It gets the messages of a server's `Play` stream, for one seat at a time, and so knows no more than it would there.
"""

import logging
import os
import socket
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from multiprocessing.connection import Connection
from time import monotonic
from typing import Final

from guandan.client.bot import Bot, SeatedBot
from guandan.client.errors import Refusal, refusal_from_wire
from guandan.client.host import load_bot, print_stacks_on_request
from guandan.client.seat import log_failure
from guandan.client.turn import Seating, Turn
from guandan.engine import Event
from guandan.engine.deal import Deal, deal_after
from guandan.v1 import bot_service_pb2 as pb
from guandan.v1 import events_pb2
from guandan.wire import choice_to_wire, event_from_wire, rules_from_wire, view_from_wire

ADDRESS_VARIABLE: Final = "GUANDAN_REFEREE"
"""The referee's port on 127.0.0.1 and the key to send it, with a space between them."""
NO_TURN: Final = 0
"""The turn of an answer that only reports the failure of a hook."""

_log = logging.getLogger(__name__)


class _Seat:
    """Whatever the bot raises is its fault, even `SystemExit`."""

    def __init__(self, make_bot: Callable[[], Bot], message: pb.Seating) -> None:
        self._number, self._rules = message.seat, rules_from_wire(message.settings.rules)
        self._deal: Deal | None = None
        self._events_since_turn: list[Event] = []
        self._asked = NO_TURN
        self._refusal: Refusal | None = None
        self._prepare_error = ""
        deals = message.settings.deals or None
        try:
            self._seated = SeatedBot(make_bot())
            self._seated.bot.on_seated(
                Seating(match_id=message.match_id, seat=message.seat, rules=self._rules, deals=deals)
            )
        except BaseException as error:
            self._prepare_error = log_failure(self._number, error)

    def observe(self, messages: Iterable[events_pb2.Event], reply: pb.PlayRequest) -> None:
        fresh = []
        for message in messages:
            if (event := event_from_wire(message)) is not None:
                self._deal = deal_after(self._deal, event)
                fresh.append(event)
            elif message.HasField("action_refused"):
                self._refusal = refusal_from_wire(message.action_refused.refusal)
                _log.warning("seat %d, turn %d was refused: %s", self._number, self._asked, self._refusal.message)
        self._events_since_turn += fresh
        if not self._prepare_error:
            try:
                self._seated.tell(fresh)
            except BaseException as error:
                reply.answers.add(turn=NO_TURN, fault=log_failure(self._number, error))

    def answer(self, message: pb.Turn, arrived: float) -> pb.Answer:
        turn = Turn(
            view=view_from_wire(message.view, self._rules, self._deal),
            number=message.number,
            events=tuple(self._events_since_turn),
            refusal=self._refusal if message.number == self._asked else None,
            deadline=arrived + message.time_left_ms / 1000,
        )
        self._asked = message.number
        self._events_since_turn.clear()
        if self._prepare_error:
            return pb.Answer(turn=turn.number, fault=self._prepare_error)
        try:
            return pb.Answer(turn=turn.number, action=choice_to_wire(*self._seated.ask(turn)))
        except BaseException as error:
            return pb.Answer(turn=turn.number, fault=log_failure(self._number, error))


def connection_over(connected: socket.socket) -> "Connection[bytes, bytes]":
    """Takes the socket over, to send and receive whole messages."""
    connected.setblocking(True)
    connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return Connection(connected.detach())


def _serve(make_bot: Callable[[], Bot], referee: "Connection[bytes, bytes]") -> None:
    while True:
        message = pb.PlayResponse.FromString(referee.recv_bytes())
        arrived, reply = monotonic(), pb.PlayRequest()
        for seating in message.seatings:
            seat = _Seat(make_bot, seating)
        for update in message.updates:
            seat.observe(update.events, reply)
        for turn in message.turns:
            seat.observe(turn.events, reply)
            reply.answers.append(seat.answer(turn, arrived))
        referee.send_bytes(reply.SerializeToString())


def main() -> None:
    port, key = os.environ.pop(ADDRESS_VARIABLE).split()
    print_stacks_on_request()
    make_bot = load_bot(sys.argv[1])
    # The referee closes the connection when it has no more tables for the bot.
    with suppress(EOFError, OSError), socket.create_connection(("127.0.0.1", int(port))) as connected:
        connected.sendall(key.encode())
        _serve(make_bot, connection_over(connected))


if __name__ == "__main__":
    main()
