"""Rematches, resigning, table messages and timed matches."""

import asyncio
import json

import pytest

from guandan.client import Client, built_in_bot, person
from guandan.engine import Position
from guandan.engine.logs import first_fault
from guandan.server.services import rematches
from guandan.v1 import match_pb2
from tests.server.support import finish_deal, refused, seat_table, until
from tests.server.test_seats import FOUR, REQUEST_ID, hosted_table, names

HELLO = match_pb2.TABLE_MESSAGE_HELLO


async def test_everyone_gets_the_same_rematch_which_starts_when_all_have_come(client):
    table = await hosted_table(client, [*FOUR[:3], built_in_bot("greedy", name="Robot")], is_private=True, title="Ours")
    ann, bo, cy, _ = table.seats
    with refused("WRONG_STATE"):
        await ann.rematch(table.id)
    await ann.swap_seats(table.id, 0, 1)
    await cy.leave_match(table.id)
    await ann.abort_match(table.id)
    assert not (await bo.get_match(table.id)).rematch_id
    with refused("NOT_YOUR_SEAT"):
        await cy.rematch(table.id)

    first, again = await asyncio.gather(ann.rematch(table.id), ann.rematch(table.id))
    new, old = first.match, (await table.snapshot()).match
    assert first == again and not first.host_token
    assert (new.state, new.rematch_of, new.settings) == (match_pb2.MATCH_STATE_WAITING, table.id, old.settings)
    assert new.secret_hash != old.secret_hash and not new.prearranged
    assert names(first) == ["Bo", "Ann", "heuristic", "Robot"]
    assert [(seat.is_awaited, seat.is_host) for seat in new.seats[:2]] == [(True, False), (False, True)]
    assert (await bo.get_match(table.id)).rematch_id == new.id
    with refused("NOT_FOUND"):
        await bo.get_match(new.id)

    second = await bo.rematch(table.id)
    assert (second.match.id, second.match.state) == (new.id, match_pb2.MATCH_STATE_PLAYING)
    views = [(await client.with_token(each.seat_token).get_match(new.id)).snapshot.view for each in (first, second)]
    assert [(view.seat, len(view.hand)) for view in views] == [(1, 27), (0, 27)]
    assert not (await client.with_token(first.guest_token).get_match(new.id)).snapshot.view.hand


async def test_a_rematch_is_the_same_after_a_restart_and_revives_no_token(server_process):
    server_process.start()
    async with Client(server_process.grpc_address, "") as client:
        table = await seat_table(client, FOUR)
        await table.play_out()
        first = await table.seats[0].rematch(table.id)
        await client.with_token(first.seat_token).revoke_token()
        server_process.kill()
        server_process.start()
        assert (await table.seats[0].rematch(table.id)).seat_token == first.seat_token
        with refused("BAD_TOKEN"):
            await client.with_token(first.seat_token).get_match(first.match.id)
        hosted = await table.host.rematch(table.id)
        assert (hosted.match.id, hosted.seat_token) == (first.match.id, "")
        for seat in (1, 2, 3):
            await client.with_token(hosted.host_token).seat_bot(hosted.match.id, seat)
        assert (await client.get_match(hosted.match.id)).snapshot.match.state == match_pb2.MATCH_STATE_PLAYING


@pytest.mark.parametrize("settings", [{"open_tables": False}])
async def test_a_rematch_belongs_to_the_first_creator_and_cannot_be_repeated_for_ever(client, admin, monkeypatch):
    monkeypatch.setattr(rematches, "MOST_REMATCHES", 1)
    room = client.with_token((await admin.create_account("room")).secret)
    created = await room.create_match([person("Ann")], metadata={"order": "7"}, host_seat=0)
    ann = client.with_token(created.seat_tokens[0])
    await ann.abort_match(created.match.id)
    again = await ann.rematch(created.match.id)
    assert not again.match.metadata
    assert (await room.get_match(again.match.id)).snapshot.match.metadata == {"order": "7"}
    await room.abort_match(again.match.id)
    with refused("LIMIT_REACHED"):
        await client.with_token(again.seat_token).rematch(again.match.id)


async def test_resigning_takes_the_partners_consent(client):
    table = await seat_table(client, FOUR, deals=3)
    ann, bo, cy, _ = table.seats

    async def offers():
        return [seat.player.name for seat in (await table.snapshot()).match.seats if seat.offers_to_resign]

    for player in (ann, ann, bo):
        await player.resign(table.id)
    assert await offers() == ["Ann", "Bo"]
    await cy.resign(table.id, play_on=True)
    assert await offers() == ["Bo"]
    await finish_deal(table)
    assert await offers() == []
    for player in (cy, ann, ann):
        await player.resign(table.id)
    match = (await table.snapshot()).match
    assert match.outcome == match_pb2.Outcome(reason=match_pb2.END_REASON_RESIGNED, winner=1)
    assert match.state == match_pb2.MATCH_STATE_FINISHED
    with refused("WRONG_STATE"):
        await bo.resign(table.id)
    log = json.loads(await table.guest.get_match_log(table.id))
    assert log["forfeits"] == [{"seat": 0, "reason": "resigned"}, {"seat": 2, "reason": "resigned"}]
    assert first_fault(log) is None


async def test_a_built_in_partner_agrees_to_resign_but_not_before_the_start(client):
    table = await seat_table(client, [FOUR[0], FOUR[1], built_in_bot()])
    with refused("WRONG_STATE"):
        await table.seats[0].resign(table.id)
    await table.host.seat_bot(table.id, 3)
    await table.seats[0].resign(table.id)
    assert (await table.snapshot()).match.outcome.winner == 1


async def test_table_messages_are_presets_limited_in_rate_and_up_to_the_host(client):
    table = await seat_table(client, FOUR[:2])
    ann, bo = table.seats[:2]
    for bad in (0, 99):
        with refused("INVALID_REQUEST"):
            await ann.send_message(table.id, bad)
    for _ in range(2):
        await bo.send_message(table.id, match_pb2.TABLE_MESSAGE_SMILE, request_id=REQUEST_ID)
    await table.host.set_messages(table.id, messages_off=True)
    assert (await table.snapshot()).match.settings.messages_off
    with refused("SWITCHED_OFF"):
        await ann.send_message(table.id, HELLO)
    await table.host.set_messages(table.id, messages_off=False)
    sent = [event.message_sent for event in await table.events() if event.HasField("message_sent")]
    assert [(each.seat, each.message) for each in sent] == [(1, match_pb2.TABLE_MESSAGE_SMILE)]


@pytest.fixture
def wall_clock(server, monkeypatch):
    """The time of events, which stands still unless the test sets it."""

    class WallClock:
        ms = 1_800_000_000_000

    monkeypatch.setattr(server.lobby._loop.time, "wall_ms", lambda: WallClock.ms)
    return WallClock


async def test_a_seat_may_send_three_messages_in_ten_seconds(server, client, wall_clock):
    table = await seat_table(client, FOUR)
    async with Client(server.grpc_address, table.tokens[0], retry_for=0) as ann:
        for _ in range(3):
            await ann.send_message(table.id, HELLO)
        wall_clock.ms += 9_999
        with refused("RATE_LIMITED"):
            await ann.send_message(table.id, HELLO)
        await table.seats[1].send_message(table.id, HELLO)
        wall_clock.ms += 1
        await ann.send_message(table.id, HELLO)


async def test_the_deal_in_progress_when_time_runs_out_is_the_last_and_pauses_do_not_count(client, wall_clock):
    table = await seat_table(client, FOUR, deals=0, duration_ms=60_000)

    async def time_left():
        return (await table.snapshot()).match.time_left_ms

    wall_clock.ms += 20_000
    await table.host.pause_match(table.id)
    wall_clock.ms += 500_000
    assert await time_left() == 40_000
    await table.host.resume_match(table.id)
    wall_clock.ms += 39_999
    await finish_deal(table)
    assert await time_left() == 1
    wall_clock.ms += 1
    for seat in table.seats:
        await seat.set_autoplay(table.id, True)
    outcome = (await table.event("match_ended")).match_ended.outcome
    match = (await table.snapshot()).match
    assert (outcome.reason, len(match.deals), outcome.HasField("winner")) == (match_pb2.END_REASON_TIME_UP, 2, False)
    assert match.state == match_pb2.MATCH_STATE_FINISHED and not match.HasField("time_left_ms")
    assert first_fault(json.loads(await table.guest.get_match_log(table.id))) is None


@pytest.mark.parametrize("limit", [{"deals": 1}, {"deals": 0, "duration_ms": 1}])
@pytest.mark.parametrize(("team_levels", "leading_team"), [(("2", "2"), 0), (("2", "5"), None), (("2", "9"), 1)])
async def test_a_match_of_fixed_length_or_time_names_the_team_that_leads(client, limit, team_levels, leading_team):
    start = Position(hands=("S3", "S4 C4", "S5", "S6 C6"), leader=0, team_levels=team_levels)
    table = await seat_table(client, FOUR, start=start, **limit)
    if "duration_ms" in limit:
        await until(lambda: _time_is_up(table))
    for seat, move in ((0, "S3"), (1, "pass"), (2, "S5")):
        await table.play(seat, move)
    await table.play_out()
    outcome = (await table.event("match_ended")).match_ended.outcome
    assert (outcome.leading_team if outcome.HasField("leading_team") else None) == leading_team
    assert (await table.snapshot()).match.outcome == outcome


async def _time_is_up(table):
    return (await table.snapshot()).match.time_left_ms == 0
