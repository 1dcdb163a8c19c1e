"""Converts views. The message leaves out the rules and the deal's history, which a client already has."""

from typing import cast

from guandan.engine import Phase, Rules, View
from guandan.engine.deal import Deal
from guandan.v1 import view_pb2
from guandan.wire.actions import (
    action_from_wire,
    action_to_wire,
    cards_from_wire,
    cards_to_wire,
    levels_from_wire,
    rank_from_wire,
    rank_to_wire,
    ranks_to_wire,
)


def public_view_to_wire(view: View) -> view_pb2.View:
    """The part of any seat's view that a spectator may see too."""
    return view_pb2.View(
        deal_number=view.deal_number,
        level=rank_to_wire(view.level),
        level_team=view.level_team,
        team_levels=ranks_to_wire(view.team_levels),
        phase=cast("view_pb2.Phase.ValueType", view.phase),
        seats_to_act=view.seats_to_act,
        card_counts=view.card_counts,
        to_beat=None if view.to_beat is None else action_to_wire(view.to_beat),
        winning_seat=view.winning_seat,
        barred=view.barred,
        order=view.order,
    )


def view_to_wire(view: View) -> view_pb2.View:
    message = public_view_to_wire(view)
    message.seat = view.seat
    message.hand.extend(cards_to_wire(view.hand))
    return message


def view_from_wire(view: view_pb2.View, rules: Rules, deal: Deal | None) -> View:
    """A seat's view. `deal` has recorded the events that the seat has seen, and supplies the history."""
    if deal is None:
        raise ValueError("a view came before the start of its deal")
    return View(
        rules=rules,
        seat=view.seat,
        hand=cards_from_wire(view.hand),
        deal_number=view.deal_number,
        level=rank_from_wire(view.level),
        level_team=view.level_team if view.HasField("level_team") else None,
        team_levels=levels_from_wire(view.team_levels),
        previous_order=deal.start.previous_order,
        phase=Phase(view.phase),
        seats_to_act=tuple(view.seats_to_act),
        card_counts=tuple(view.card_counts),
        to_beat=action_from_wire(view.to_beat) if view.HasField("to_beat") else None,
        winning_seat=view.winning_seat if view.HasField("winning_seat") else None,
        barred=tuple(view.barred),
        order=tuple(view.order),
        tributes=deal.tributes,
        returns=deal.returns,
        history=deal.history,
    )
