"""The contract alone is enough to play: nothing here comes from the SDK or the engine."""

from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import grpc
import pytest

from guandan.v1 import bot_service_pb2 as bots
from guandan.v1 import bot_service_pb2_grpc, match_pb2, match_service_pb2_grpc
from guandan.v1 import match_service_pb2 as matches


def play_as_bot(channel, token):
    outbox = SimpleQueue()
    outbox.put(bots.PlayRequest())
    stub = bot_service_pb2_grpc.BotServiceStub(channel)
    seen = []
    for response in stub.Play(iter(outbox.get, None), metadata=[("authorization", f"Bearer {token}")]):
        assert not response.refusals
        for turn in response.turns:
            answer = bots.Answer(match_id=turn.match_id, seat=turn.seat, turn=turn.number, action=turn.legal_actions[0])
            outbox.put(bots.PlayRequest(answers=[answer]))
        seen += [event for message in (*response.updates, *response.turns) for event in message.events]
    outbox.put(None)
    return seen


def play_as_frontend(channel, token, match_id):
    stub, metadata = match_service_pb2_grpc.MatchServiceStub(channel), [("authorization", f"Bearer {token}")]
    seen = []
    for response in stub.WatchMatch(matches.WatchMatchRequest(match_id=match_id), metadata=metadata):
        seen += response.events
        if response.snapshot.turn:
            stub.Act(
                matches.ActRequest(match_id=match_id, turn=response.snapshot.turn, legal_index=0), metadata=metadata
            )
    return seen


@pytest.mark.slow
def test_bots_and_a_frontend_play_a_whole_match(server_process):
    with grpc.insecure_channel(server_process.start().grpc_address) as channel, ThreadPoolExecutor() as threads:
        stub = match_service_pb2_grpc.MatchServiceStub(channel)
        kinds = [match_pb2.PLAYER_KIND_PERSON] + [match_pb2.PLAYER_KIND_REMOTE_BOT] * 3
        request = matches.CreateMatchRequest(players=[match_pb2.Player(kind=kind) for kind in kinds], seed=3)
        request.settings.rules.preset = "competition"
        created = stub.CreateMatch(request)
        players = [threads.submit(play_as_frontend, channel, created.seat_tokens[0], created.match.id)]
        players += [threads.submit(play_as_bot, channel, token) for token in created.seat_tokens[1:]]
        logs = [player.result() for player in players]
        final = stub.GetMatch(matches.GetMatchRequest(match_id=created.match.id)).snapshot

    assert final.match.outcome.reason == match_pb2.END_REASON_PASSED_ACE
    for log in logs:
        assert [event.sequence for event in log] == list(range(1, final.sequence + 1))
        assert log[-1].match_ended.outcome == final.match.outcome
