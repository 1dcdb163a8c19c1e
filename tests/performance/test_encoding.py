"""The bytes written by hand are the ones that protobuf would write."""

import random
from dataclasses import replace

import pytest

from guandan import wire
from guandan.engine import Match, Rules
from guandan.engine.events import TrickEnded
from guandan.internal.v1 import storage_pb2
from guandan.server.table import encoding
from guandan.v1 import bot_service_pb2, cards_pb2, events_pb2, view_pb2

NUMBERS = [0, 1, 127, 128, 16_383, 16_384, 2**31 - 1]


@pytest.mark.parametrize("rules", [Rules.house(), Rules.competition()])
def test_turns_and_common_events(rules):
    rng, match = random.Random(2), Match(rules, seed=2, deals=6)
    happened, common = match.opening, 0
    while not match.is_over:
        events = [wire.event_to_wire(event) for event in happened]
        for event, message in zip(happened, events, strict=True):
            body = encoding.encode_trick_event(0, 0, 0, 0, 0, event)
            assert body in (None, message.SerializeToString())
            common += body is not None
        view, number, left_ms = match.view(match.seat_to_act), rng.choice(NUMBERS), rng.choice([None, *NUMBERS])
        turn = bot_service_pb2.Turn(
            match_id="掼蛋",
            seat=view.seat,
            number=number,
            view=wire.view_to_wire(view),
            events=events,
            legal_actions=map(wire.action_to_wire, view.legal_actions),
            time_left_ms=left_ms,
        )
        encoded = [event.SerializeToString() for event in events]
        written = encoding.encode_turn("掼蛋", number, view, encoded, view.legal_actions, left_ms)
        assert written == bot_service_pb2.PlayResponse(turns=[turn]).SerializeToString()
        update = bot_service_pb2.Update(match_id="掼蛋", seat=view.seat, events=events)
        written = encoding.encode_update("掼蛋", view.seat, encoded)
        assert written == bot_service_pb2.PlayResponse(updates=[update]).SerializeToString()
        happened = match.apply(view.seat, rng.choice(view.legal_actions), report=rng.choice([None, None, 0]))
    assert common > 500


@pytest.mark.parametrize("number", NUMBERS)
def test_any_number_of_failures_at_ace(number):
    view = replace(Match().view(0), failures=(1, number))
    turn = bot_service_pb2.Turn(match_id="m", view=wire.view_to_wire(view))
    written = encoding.encode_turn("m", 0, view, [], [], None)
    assert written == bot_service_pb2.PlayResponse(turns=[turn]).SerializeToString()


@pytest.mark.parametrize("number", NUMBERS)
def test_entries(number):
    decision = events_pb2.Decision(turn=number, think_ms=number, source=events_pb2.ACTION_SOURCE_FAULT)
    event = wire.event_to_wire(TrickEnded(1, 2))
    event.MergeFrom(events_pb2.Event(sequence=number, time_ms=number << 20, decision=decision if number else None))
    written = encoding.encode_trick_event(number, number << 20, number, number, decision.source, TrickEnded(1, 2))
    for index in (None, number):
        entry = storage_pb2.LogEntry(events=[event, event], legal_index=index)
        assert encoding.encode_entry([written, written], index) == entry.SerializeToString()


def test_every_field_of_the_messages_written_by_hand_is_known_to_the_encoder():
    """A field that is added to one of these messages must be added to encoding.py, and then here."""
    written = {
        bot_service_pb2.Turn: "match_id seat number view events legal_actions time_left_ms",
        # An update with `seat_lost` is rare, and is built as a message.
        bot_service_pb2.Update: "match_id seat events seat_lost",
        view_pb2.View: "seat hand deal_number level level_team team_levels phase seats_to_act card_counts to_beat"
        " winning_seat barred order failures",
        cards_pb2.Action: "kind rank cards report",
        events_pb2.Decision: "turn think_ms source",
        events_pb2.Played: "seat action cards_left next_seat announced missed_report",
        events_pb2.TrickEnded: "winner leader",
    }
    for message, names in written.items():
        fields = {field.number: field.name for field in message.DESCRIPTOR.fields}
        assert fields == dict(enumerate(names.split(), 1))
