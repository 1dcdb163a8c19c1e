"""What a match shows once it was aborted or forfeited in the middle of a deal."""

import pytest

from guandan.engine import Position
from guandan.v1 import match_pb2, view_pb2
from tests.server.support import seat_table


@pytest.mark.parametrize("previous_order", [[], [1, 3]], ids=["in play", "in tribute"])
@pytest.mark.parametrize("ending", ["ABORTED", "FORFEIT"])
async def test_no_view_has_a_seat_to_act(client, ending, previous_order):
    start = Position(hands=["S3 S4", "S5 S6", "S7 S8", "S9 ST"], previous_order=previous_order)
    forfeit = {"move_ms": 10, "max_timeouts": 1, "absence_policy": match_pb2.ABSENCE_POLICY_FORFEIT}
    table = await seat_table(client, start=start, clock=forfeit if ending == "FORFEIT" else None)
    if ending == "ABORTED":
        await table.host.abort_match(table.id)
    outcome = (await table.event("match_ended")).match_ended.outcome
    assert outcome.reason == match_pb2.EndReason.Value(f"END_REASON_{ending}")

    for viewer in (table.guest, *table.seats):
        got = await viewer.get_match(table.id)
        view = got.snapshot.view
        assert (view.phase, list(view.seats_to_act)) == (view_pb2.PHASE_OVER, [])
        assert (got.snapshot.turn, list(got.legal_actions)) == (0, [])
