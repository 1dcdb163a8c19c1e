"""Answers to a seat's questions about its own hand. Each is worked out from that seat's view alone."""

from __future__ import annotations

from guandan import wire
from guandan.engine import IllegalAction, readings
from guandan.engine.actions import report_for
from guandan.engine.cards import holds
from guandan.server.errors import Refused
from guandan.server.services.match_access import MatchAccess
from guandan.server.table import moves
from guandan.server.thinkers.pool import Thinkers
from guandan.v1 import cards_pb2
from guandan.v1 import match_service_pb2 as pb


def check_action(access: MatchAccess, action: cards_pb2.Action) -> pb.CheckActionResponse:
    seat = _seat_with_cards(access)
    view, verdict = access.state.view(seat), pb.CheckActionResponse()
    try:
        choice = moves.read_choice(action)
        if holds(view.hand, choice.cards):
            verdict.readings.extend(map(wire.action_to_wire, readings(choice.cards, view.level, view.rules)))
        moves.require_turn(access.state, seat)
        verdict.action.CopyFrom(wire.action_to_wire(view.judge(choice)))
    except IllegalAction as error:
        verdict.refusal.CopyFrom(Refused.illegal(error).to_wire())
    except Refused as refusal:
        verdict.refusal.CopyFrom(refusal.to_wire())
    if view.rules.manual_report:
        for reading in verdict.readings:
            reading.report = report_for(len(view.hand) - len(reading.cards))
    return verdict


async def arrange_hand(access: MatchAccess, thinkers: Thinkers) -> pb.ArrangeHandResponse:
    groups, flushes = await thinkers.ask(access.caller.creator_key, access.state, _seat_with_cards(access), "arrange")
    return pb.ArrangeHandResponse(
        groups=map(wire.action_to_wire, groups), straight_flushes=map(wire.action_to_wire, flushes)
    )


async def get_hint(access: MatchAccess, thinkers: Thinkers) -> pb.GetHintResponse:
    seat = access.require_seat()
    if not access.state.settings.hints:
        raise Refused("SWITCHED_OFF", "this match does not allow hints: choose for yourself")
    moves.require_turn(access.state, seat)
    [hints] = await thinkers.ask(access.caller.creator_key, access.state, seat, "hint")
    return pb.GetHintResponse(actions=map(wire.action_to_wire, hints))


def _seat_with_cards(access: MatchAccess) -> int:
    seat = access.require_seat()
    if not access.state.has_started:
        raise Refused("WRONG_STATE", "no cards have been dealt: wait for the match to start")
    return seat
