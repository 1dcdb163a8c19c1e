"""Converts the engine's events. The server's own events, such as a seat being taken, exist only as messages."""

from collections.abc import Iterable
from functools import lru_cache
from typing import assert_never

from guandan.engine import events
from guandan.v1 import cards_pb2, events_pb2, match_pb2
from guandan.wire import values


def event_to_wire(event: events.Event) -> events_pb2.Event:
    """Sets only the `body`. The server adds the sequence number, the time and the decision."""
    match event:
        case events.Played():
            played = events_pb2.Played(
                seat=event.seat,
                action=values.action_to_wire(event.action),
                cards_left=event.cards_left,
                next_seat=event.next_seat,
                announced=event.announced,
                missed_report=event.missed_report,
            )
            return events_pb2.Event(played=played)
        case events.TrickEnded():
            return events_pb2.Event(trick_ended=events_pb2.TrickEnded(winner=event.winner, leader=event.leader))
        case events.WentOut():
            return events_pb2.Event(went_out=events_pb2.WentOut(seat=event.seat, place=event.place))
        case events.DealStarted():
            started = events_pb2.DealStarted(
                number=event.number,
                level=values.rank_to_wire(event.level),
                level_team=event.level_team,
                team_levels=values.ranks_to_wire(event.team_levels),
                previous_order=event.previous_order,
                card_counts=event.card_counts,
                hands=_hands_to_wire(event.hands),
            )
            return events_pb2.Event(deal_started=started)
        case events.TributeDue():
            return events_pb2.Event(tribute_due=events_pb2.TributeDue(payers=event.payers))
        case events.AntiTribute():
            return events_pb2.Event(anti_tribute=events_pb2.AntiTribute(payers=event.payers))
        case events.CardChosen():
            action = None if event.action is None else values.action_to_wire(event.action)
            return events_pb2.Event(card_chosen=events_pb2.CardChosen(seat=event.seat, action=action))
        case events.TributePaid():
            return events_pb2.Event(tribute_paid=events_pb2.TributePaid(transfers=_transfers_to_wire(event.transfers)))
        case events.CardsReturned():
            returned = events_pb2.CardsReturned(transfers=_transfers_to_wire(event.transfers))
            return events_pb2.Event(cards_returned=returned)
        case events.PlayStarted():
            return events_pb2.Event(play_started=events_pb2.PlayStarted(leader=event.leader))
        case events.DealEnded():
            ended = events_pb2.DealEnded(
                order=event.order,
                gain=event.gain,
                team_levels=values.ranks_to_wire(event.team_levels),
                next_level=values.rank_to_wire(event.next_level),
                next_level_team=event.next_level_team,
                failures=event.failures,
                leftovers=_hands_to_wire(event.leftovers),
            )
            return events_pb2.Event(deal_ended=ended)
        case events.MatchEnded():
            reason = match_pb2.END_REASON_DEALS_PLAYED if event.winner is None else match_pb2.END_REASON_PASSED_ACE
            outcome = match_pb2.Outcome(reason=reason, winner=event.winner)
            return events_pb2.Event(match_ended=events_pb2.MatchEnded(outcome=outcome))
    assert_never(event)


def event_from_wire(event: events_pb2.Event) -> events.Event | None:
    """None for one of the server's own events, a hidden event, or a kind that this version does not know.

    Every end of a match gives `MatchEnded`, which has a winner only if a team won at its own A.
    """
    match event.WhichOneof("body"):
        case "played":
            return _played_from_bytes(event.played.SerializeToString())
        case "trick_ended":
            return events.TrickEnded(event.trick_ended.winner, event.trick_ended.leader)
        case "went_out":
            return events.WentOut(event.went_out.seat, event.went_out.place)
        case "deal_started":
            started = event.deal_started
            return events.DealStarted(
                number=started.number,
                level=values.rank_from_wire(started.level),
                level_team=started.level_team if started.HasField("level_team") else None,
                team_levels=values.levels_from_wire(started.team_levels),
                previous_order=tuple(started.previous_order),
                card_counts=tuple(started.card_counts),
                hands=_hands_from_wire(started.hands),
            )
        case "tribute_due":
            return events.TributeDue(tuple(event.tribute_due.payers))
        case "anti_tribute":
            return events.AntiTribute(tuple(event.anti_tribute.payers))
        case "card_chosen":
            chosen = event.card_chosen
            return events.CardChosen(
                chosen.seat, values.action_from_wire(chosen.action) if chosen.HasField("action") else None
            )
        case "tribute_paid":
            return events.TributePaid(_transfers_from_wire(event.tribute_paid.transfers))
        case "cards_returned":
            return events.CardsReturned(_transfers_from_wire(event.cards_returned.transfers))
        case "play_started":
            return events.PlayStarted(event.play_started.leader)
        case "deal_ended":
            ended = event.deal_ended
            return events.DealEnded(
                order=tuple(ended.order),
                gain=ended.gain,
                team_levels=values.levels_from_wire(ended.team_levels),
                next_level=values.rank_from_wire(ended.next_level),
                next_level_team=ended.next_level_team if ended.HasField("next_level_team") else None,
                failures=(ended.failures[0], ended.failures[1]),
                leftovers=_hands_from_wire(ended.leftovers),
            )
        case "match_ended":
            outcome = event.match_ended.outcome
            return events.MatchEnded(outcome.winner if outcome.reason == match_pb2.END_REASON_PASSED_ACE else None)
    return None


@lru_cache(maxsize=4096)
def _played_from_bytes(encoded: bytes) -> events.Played:
    """Cached, because passes repeat and a bot receives the same play once for each of its seats."""
    played = events_pb2.Played.FromString(encoded)
    return events.Played(
        seat=played.seat,
        action=values.action_from_wire(played.action),
        cards_left=played.cards_left,
        next_seat=played.next_seat if played.HasField("next_seat") else None,
        announced=played.announced,
        missed_report=played.missed_report,
    )


def _hands_to_wire(hands: events.Hands) -> list[cards_pb2.Cards]:
    return [cards_pb2.Cards(cards=values.cards_to_wire(hand)) for hand in hands]


def _hands_from_wire(hands: Iterable[cards_pb2.Cards]) -> events.Hands:
    return tuple(values.cards_from_wire(hand.cards) for hand in hands)


def _transfers_to_wire(transfers: Iterable[events.Transfer]) -> list[events_pb2.Transfer]:
    return [
        events_pb2.Transfer(giver=giver, receiver=receiver, card=cards_pb2.Card.ValueType(card))
        for giver, receiver, card in transfers
    ]


def _transfers_from_wire(transfers: Iterable[events_pb2.Transfer]) -> tuple[events.Transfer, ...]:
    return tuple(events.Transfer(each.giver, each.receiver, *values.cards_from_wire([each.card])) for each in transfers)
