import asyncio

import pytest

from guandan.client.client import connection_of
from guandan.engine import Position, Rules, parse_cards
from guandan.v1 import events_pb2, match_service_pb2_grpc
from guandan.v1 import match_service_pb2 as pb
from guandan.wire import action_from_wire, rules_to_wire
from tests.server.support import HANDS, refused, seat_table, until

COMPETITION = rules_to_wire(Rules.competition())
HAND_WITH_TWO_FLUSHES = "H2 S2 S3 S4 S5 S6 S7 S7 H7 D7 C8 C9 CT CQ D9 D9 HJ HJ DJ DQ SK SK HK CA DA SB HR"


@pytest.mark.parametrize(
    ("seat", "move", "reason"),
    [
        (0, "pass", "MUST_LEAD"),
        (0, "SA", "NOT_HELD"),
        (0, "S3 S3", "NOT_HELD"),
        (0, "S3 S9", "NOT_A_COMBINATION"),
        (0, "bomb: S3 H3 S9 SK", "NOT_A_COMBINATION"),
        (0, "tribute: SK", "WRONG_PHASE"),
        (0, 99, "MALFORMED"),
        (0, -1, "MALFORMED"),
        (1, "S4", "OUT_OF_TURN"),
    ],
)
async def test_a_refusal_has_its_own_reason_and_leaves_the_turn_open(client, seat, move, reason):
    table = await seat_table(client)
    with refused(reason):
        await table.seats[seat].act(table.id, 1, move)
    assert (await table.play(0, "S3")).decision.turn == 1


async def test_a_move_for_another_seat_or_match_is_refused(client):
    table, other = await seat_table(client), await seat_table(client)
    with refused("NOT_YOUR_SEAT"):
        await table.seats[1].act(table.id, 1, 0, seat=0)
    with refused("NOT_YOUR_SEAT"):
        await other.seats[0].act(table.id, 1, 0)


async def test_ambiguous_cards_come_back_with_their_readings(client):
    start = Position(hands=["S8 S9 ST SJ H2 C3", "C7 D8 C9 CT CJ", "S4", "S5"], leader=0)
    table = await seat_table(client, start=start, rules=COMPETITION)
    with refused("AMBIGUOUS") as caught:
        await table.play(0, "S8 S9 ST SJ H2")
    readings = {f"{reading.kind} {reading.rank}": reading for reading in caught.value.readings}
    assert set(readings) == {"straight 7", "straight 8", "straight flush 7", "straight flush 8"}
    await table.play(0, readings["straight 8"])
    with refused("TOO_LOW"):
        await table.play(1, "C7 D8 C9 CT CJ")


@pytest.mark.parametrize("move", ["S3", 0])
async def test_an_identical_retry_returns_the_first_result_however_late(client, move):
    table = await seat_table(client)
    results = await asyncio.gather(*(table.seats[0].act(table.id, 1, move, report=3) for _ in range(3)))
    await table.play_out()
    results.append(await table.seats[0].act(table.id, 1, move, report=3))
    assert results == [results[0]] * 4
    assert sum(event.decision.turn == 1 and event.played.seat == 0 for event in await table.events()) == 1
    for different in ("S9", 2):
        with refused("STALE_TURN"):
            await table.seats[0].act(table.id, 1, different)


async def test_a_late_pass_cannot_land_on_a_later_turn(client):
    table = await seat_table(client)
    for seat, move in [(0, "S3"), (1, "pass"), (2, "pass"), (3, "pass"), (0, "H3")]:
        await table.play(seat, move)
    await table.seats[1].act(table.id, 1, "pass")
    assert (await table.snapshot(1)).turn == 2
    with refused("OUT_OF_TURN"):
        await table.seats[1].act(table.id, 3, "pass")


async def test_a_cancelled_call_does_not_cancel_its_move(server, client, monkeypatch):
    table = await seat_table(client)
    writing, may_write, write = asyncio.Event(), asyncio.Event(), server.database.write

    async def slow_write(*statements):
        writing.set()
        await may_write.wait()
        await write(*statements)

    monkeypatch.setattr(server.database, "write", slow_write)
    stub = match_service_pb2_grpc.MatchServiceStub(connection_of(client).channel)
    call = stub.Act(
        pb.ActRequest(match_id=table.id, turn=1, legal_index=0), metadata=connection_of(table.seats[0]).metadata
    )
    await writing.wait()
    call.cancel()
    assert not (await table.snapshot()).view.HasField("to_beat"), "nothing is shown before it is on disk"
    may_write.set()
    assert (await table.event("played")).played.seat == 0


async def test_tries_are_capped_and_private(client):
    table = await seat_table(client, clock={"max_tries": 2})
    for _ in range(2):
        with refused("NOT_HELD"):
            await table.seats[0].act(table.id, 1, "SA")
    forced = await table.event("played")
    assert forced.decision.source == events_pb2.ACTION_SOURCE_TOO_MANY_TRIES
    assert action_from_wire(forced.played.action).cards == parse_cards("S3")
    seen = [sum(event.HasField("action_refused") for event in await table.events(viewer)) for viewer in table.seats]
    assert seen == [2, 0, 0, 0]


async def test_a_missed_report_stands_and_bars_the_seat(client):
    table = await seat_table(client)
    assert (await table.play(0, "S3", report=0)).played.missed_report
    for seat, move in [(1, 0), (2, "pass"), (3, "pass")]:
        assert not (await table.play(seat, move)).played.missed_report
    with refused("BARRED"):
        await table.play(0, "SK")


async def test_two_payers_choose_at_once_and_unseen(client):
    table = await seat_table(client, start=Position(hands=HANDS, previous_order=[0, 2, 1]))
    assert [(await table.snapshot(seat)).turn for seat in range(4)] == [0, 1, 0, 1]
    with refused("WRONG_CARD"):
        await table.play(1, "S4")
    assert (await table.play(1, "CK")).card_chosen.HasField("action")
    assert not (await table.event("card_chosen", viewer=table.seats[3])).card_chosen.HasField("action")
    await table.play(3, "HK")
    assert len((await table.event("tribute_paid")).tribute_paid.transfers) == 2


async def test_checking_cards_changes_nothing(client):
    table = await seat_table(client)
    before = await table.snapshot(0)
    good, bad = [await table.seats[0].check_action(table.id, cards) for cards in ("H3 S3", "S3 S9")]
    early = await table.seats[1].check_action(table.id, "S4 C4")
    assert (str(action_from_wire(good.action)), good.action.report) == ("pair 3: S3 H3", 2)
    assert (bad.refusal.message.startswith("S3 S9 makes no"), len(bad.readings)) == (True, 0)
    assert (early.HasField("action"), [reading.report for reading in early.readings]) == (False, [2])
    assert await table.snapshot(0) == before


async def test_arranging_uses_each_card_once_and_finds_flushes(client):
    hand = "S3 S4 S5 S6 S7 C9 D9"
    table = await seat_table(client, start=Position(hands=[hand, "SA", "CA", "DA"], leader=1))
    arranged = await table.seats[0].arrange_hand(table.id)
    assert sorted(card for group in arranged.groups for card in group.cards) == sorted(parse_cards(hand))
    assert [str(action_from_wire(flush)) for flush in arranged.straight_flushes] == ["straight flush 3: S3 S4 S5 S6 S7"]


async def test_the_loose_cards_are_arranged_around_the_groups_and_each_flush_is_listed_once(client):
    table = await seat_table(client, start=Position(hands=[HAND_WITH_TWO_FLUSHES, "SA", "C3", "D3"], level="2"))
    clubs = parse_cards("C8 C9 CT H2 CQ")
    arranged = await table.seats[0].arrange_hand(table.id, grouped_cards=clubs)
    loose = [card for group in arranged.groups for card in group.cards]
    assert sorted([*loose, *clubs]) == sorted(parse_cards(HAND_WITH_TWO_FLUSHES))
    assert sum(len(group.cards) > 3 for group in arranged.groups) >= 2
    assert [str(action_from_wire(flush)) for flush in arranged.straight_flushes] == [
        "straight flush 3: S3 S4 S5 S6 S7",
        "straight flush 4: S4 S5 S6 S7 H2",
        "straight flush 8: C8 C9 CT H2 CQ",
        "straight flush 3: S3 S4 S5 S6 S7 H2",
    ]
    assert not (await table.seats[0].arrange_hand(table.id, grouped_cards=parse_cards(HAND_WITH_TWO_FLUSHES))).groups


@pytest.mark.parametrize("start", [{"leader": 3}, {"previous_order": [1, 3, 2]}], ids=["play", "tribute"])
@pytest.mark.parametrize(("grouped", "loose"), [("SK", "DK"), ("DK", "SK")])
async def test_a_hint_takes_the_loose_one_of_two_suits(client, start, grouped, loose):
    table = await seat_table(client, start=Position(hands=["S3 SK DK", "C3", "D3", "SQ H4"], level="2", **start))
    if "leader" in start:
        await table.play(3, "SQ")
    hints = await table.seats[0].get_hint(table.id, grouped_cards=parse_cards(grouped))
    assert [hint.cards for hint in hints if hint.cards] == [parse_cards(loose)]


@pytest.mark.parametrize("call", ["arrange_hand", "get_hint"])
async def test_grouped_cards_must_be_cards_of_the_hand(client, call):
    table = await seat_table(client, start=Position(hands=["S3 S4", "SA", "CA", "DA"], leader=0))
    for cards, reason in [
        (parse_cards("SA"), "NOT_HELD"),
        (parse_cards("S3 S3"), "NOT_HELD"),
        ([0], "MALFORMED"),
        ([999], "MALFORMED"),
        (parse_cards("S3") * 29, "MALFORMED"),
    ]:
        with refused(reason):
            await getattr(table.seats[0], call)(table.id, grouped_cards=cards)


async def test_hints_and_autoplay_play_the_seat(server, client):
    table = await seat_table(client)
    await table.play(0, (await table.seats[0].get_hint(table.id))[0])
    with refused("OUT_OF_TURN"):
        await table.seats[0].get_hint(table.id)
    await table.seats[1].set_autoplay(table.id, True)
    played = await table.event("played", lambda event: event.played.seat == 1)
    assert played.decision.source == events_pb2.ACTION_SOURCE_AUTOPLAY
    for seat in (0, 2, 3):
        await table.seats[seat].set_autoplay(table.id, True)
    await until(lambda: table.id not in server.lobby.live)


async def test_hints_and_autoplay_can_be_switched_off(client):
    table = await seat_table(client, hints=False, autoplay=False)
    with refused("SWITCHED_OFF"):
        await table.seats[0].get_hint(table.id)
    with refused("SWITCHED_OFF"):
        await table.seats[0].set_autoplay(table.id, True)
