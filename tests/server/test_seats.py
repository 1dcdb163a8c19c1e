"""Leaving, moving and being moved, before and during play, and the host's rights."""

import asyncio
import json
from contextlib import aclosing
from functools import partial

import pytest

from guandan.client import Client, built_in_bot, person, remote_bot
from guandan.client.client import connection_of
from guandan.client.stream import report_fault
from guandan.engine import Position
from guandan.engine.logs import first_fault
from guandan.server.table import lifecycle, seating
from guandan.v1 import account_service_pb2, match_pb2, stream_pb2, tournament_pb2
from guandan.v1 import match_service_pb2 as pb
from guandan.v1.events_pb2 import PresenceChanged
from guandan.v1.match_service_pb2_grpc import MatchServiceStub
from tests.server.support import HANDS, PATIENCE, BareBot, Seated, finish_deal, refused, seat_table, until

NAMES = ("Ann", "Bo", "Cy", "Di")
FOUR = [person(name) for name in NAMES]
REQUEST_ID = "0123456789abcdef"


def names(snapshot):
    return [seat.player.name for seat in snapshot.match.seats]


async def hands_seen(table, client):
    """For each deal, the seats whose hands the log shows to this token."""
    deals = [event.deal_started for event in await table.events(client) if event.HasField("deal_started")]
    return [[seat for seat, hand in enumerate(deal.hands) if hand.cards] for deal in deals]


async def next_snapshot(messages, where):
    async with asyncio.timeout(PATIENCE):
        async for message in messages:
            if message.HasField("snapshot") and where(message.snapshot):
                return message.snapshot
    raise AssertionError("the stream ended first")


async def hosted_table(client, players, **settings):
    """Ann, in seat 0, has the host's rights."""
    settings = match_pb2.MatchSettings(**{"deals": 2, **settings})
    start = Position(hands=HANDS, leader=0)
    return Seated(client, await client.create_match(players, settings=settings, start=start, host_seat=0))


async def test_before_play_seats_change_at_once_and_tokens_follow_their_players(client, admin):
    table = await seat_table(client, FOUR[:3])
    ann, bo, cy, _ = table.seats
    for _ in range(2):
        await ann.move_to_seat(table.id, 3, seat=0)
        await table.host.swap_seats(table.id, 1, 2, request_id=REQUEST_ID)
    assert names(await table.snapshot()) == ["", "Cy", "Bo", "Ann"]
    with refused("SEAT_TAKEN"):
        await bo.move_to_seat(table.id, 3)
    with refused("INVALID_REQUEST"):
        await table.host.swap_seats(table.id, 1, 1)
    for _ in range(2):
        await cy.leave_match(table.id)
    tokens = [token async for token in admin.list_tokens(scope=table.id) if token.role == account_service_pb2.ROLE_SEAT]
    assert sorted(token.subject for token in tokens) == ["", "2", "3"]
    await table.host.seat_bot(table.id, 0, "greedy", name="Robot")
    await table.host.open_seat(table.id, 0)
    assert names(await table.snapshot()) == ["", "", "Bo", "Ann"]
    for _ in range(2):
        await table.guest.join_match(table.id, person("Eve"))
    assert [await hands_seen(table, each) for each in (ann, bo, cy)] == [[[3]], [[2]], [[]]]


async def test_a_bot_takes_over_from_a_player_who_leaves_and_that_player_sees_no_card_again(client):
    table = await seat_table(client, FOUR, deals=2, is_private=True)
    ann = table.seats[0]
    async with aclosing(ann.watch_match(table.id)) as messages:
        assert (await next_snapshot(messages, lambda _: True)).view.hand
        await ann.leave_match(table.id)
        watched = await next_snapshot(messages, lambda snapshot: not snapshot.HasField("seat"))
    assert not watched.view.hand and not watched.turn
    assert watched.match.seats[0].is_open and watched.match.seats[0].player.strategy == "heuristic"
    for call in (ann.arrange_hand, ann.get_hint, ann.resign, lambda match: ann.act(match, 1, 0)):
        with refused("NOT_YOUR_SEAT"):
            await call(table.id)
    await finish_deal(table)
    assert await hands_seen(table, ann) == [[], []]
    assert not (await table.snapshot()).match.seats[0].away


async def test_leaving_forfeits_where_absence_does(client):
    table = await seat_table(client, FOUR, autoplay=False)
    await table.seats[1].leave_match(table.id)
    match = (await table.snapshot()).match
    assert (match.outcome.winner, match.outcome.forfeited_seats, match.seats[1].player.name) == (0, [1], "Bo")
    log = json.loads(await table.guest.get_match_log(table.id))
    assert log["forfeits"] == [{"seat": 1, "reason": "left"}]


async def test_whoever_takes_a_seat_during_play_gets_cards_only_from_the_next_deal(client):
    table = await seat_table(client, [*FOUR[:3], built_in_bot("greedy", name="Robot")], deals=2)
    with refused("SEAT_TAKEN"):
        await table.guest.join_match(table.id, person("Eve"))
    await table.host.open_seat(table.id, 3)
    with refused("WRONG_STATE"):
        await table.guest.join_match(table.id, remote_bot())
    joined, again = [await table.guest.join_match(table.id, person("Eve"), request_id=REQUEST_ID) for _ in range(2)]
    assert joined == again and (joined.seat, joined.from_next_deal) == (3, True)
    with refused("SEAT_TAKEN"):
        await table.guest.join_match(table.id, person("Fay"))
    eve = client.with_token(joined.seat_token)
    async with aclosing(eve.watch_match(table.id)) as messages:
        waiting = await next_snapshot(messages, lambda _: True)
        assert (waiting.reserved_seat, waiting.HasField("seat"), waiting.view.hand) == (3, False, [])
        await finish_deal(table)
        seated = await next_snapshot(messages, lambda snapshot: snapshot.HasField("seat"))
    assert (seated.seat, seated.view.deal_number, names(seated)[3]) == (3, 2, "Eve")
    assert seated.view.hand and not seated.match.seats[3].is_open
    assert await hands_seen(table, eve) == [[], [3]]
    await table.event("presence_changed", lambda event: event.presence_changed.seat == 3)


@pytest.mark.parametrize("how", ["leaves", "is removed", "gives way to a bot"])
async def test_a_reservation_can_end_before_the_deal_does(client, how):
    table = await seat_table(client, FOUR, deals=2)
    await table.host.open_seat(table.id, 3)
    eve = client.with_token((await table.guest.join_match(table.id, person("Eve"))).seat_token)
    if how == "leaves":
        await eve.leave_match(table.id)
    else:
        await (table.host.open_seat if how == "is removed" else table.host.seat_bot)(table.id, 3)
    await finish_deal(table)
    seat = (await table.snapshot()).match.seats[3]
    assert (seat.player.strategy, seat.is_open) == ("heuristic", how != "gives way to a bot")
    assert await hands_seen(table, eve) == [[], []]


async def test_swaps_during_play_wait_for_the_next_deal_and_survive_a_restart(server_process):
    server_process.start()
    async with Client(server_process.grpc_address, "") as client:
        table = await hosted_table(client, FOUR)
        ann = table.seats[0]
        await ann.swap_seats(table.id, 0, 1)
        await ann.swap_seats(table.id, 1, 2)
        await table.seats[3].set_autoplay(table.id, True)
        before = await table.snapshot(0)
        assert names(before) == list(NAMES)
        assert [seat.next_seat if seat.HasField("next_seat") else None for seat in before.match.seats] == [
            1,
            2,
            0,
            None,
        ]
        server_process.kill()
        server_process.start()
        async with aclosing(ann.watch_match(table.id)) as messages:
            await next_snapshot(messages, lambda snapshot: snapshot.seat == 0)
            await finish_deal(table)
            moved = await next_snapshot(messages, lambda snapshot: snapshot.seat == 1)
        assert names(moved) == ["Cy", "Ann", "Bo", "Di"] and moved.is_host
        assert [seat.is_host for seat in moved.match.seats] == [False, True, False, False]
        assert not any(seat.HasField("next_seat") for seat in moved.match.seats)
        assert [await hands_seen(table, each) for each in table.seats] == [[[], [1]], [[], [2]], [[], [0]], [[3], [3]]]
        await table.seats[1].leave_match(table.id)
        await table.seats[2].leave_match(table.id)
        await ann.set_autoplay(table.id, True)
        await table.event("match_ended")
        log = json.loads(await table.guest.get_match_log(table.id))
    assert log["players"] == list(NAMES)
    assert log["seat_changes"][-1]["players"] == ["heuristic", "Ann", "heuristic", "Di"]
    assert {change["deal"] for change in log["seat_changes"]} == {1}
    assert first_fault(log) is None


async def test_a_move_during_play_needs_an_open_seat_and_can_be_taken_back(client):
    table = await seat_table(client, [*FOUR[:3], built_in_bot("greedy")], deals=2)
    ann, bo = table.seats[:2]
    with refused("SEAT_TAKEN"):
        await ann.move_to_seat(table.id, 3)
    await table.host.open_seat(table.id, 3)
    for _ in range(2):
        await ann.move_to_seat(table.id, 3)
    with refused("SEAT_TAKEN"):
        await bo.move_to_seat(table.id, 3)
    await ann.move_to_seat(table.id, 0)
    await bo.move_to_seat(table.id, 3)
    await finish_deal(table)
    after = await table.snapshot(1)
    assert (names(after), after.seat, after.match.seats[1].is_open) == (["Ann", "greedy", "Cy", "Bo"], 3, True)


async def test_the_third_timeout_follows_a_player_who_moves_as_it_ends_the_deal(client):
    start = Position(hands=("S3", "S4 C4", "S5", "S6 C6"), leader=0)
    clock = match_pb2.Clock(max_tries=1, max_timeouts=1)
    table = await seat_table(client, FOUR, deals=2, start=start, clock=clock, rules={"preset": "competition"})
    await table.host.swap_seats(table.id, 2, 3)
    await table.play(0, "S3")
    while (snapshot := await table.snapshot()).view.HasField("to_beat"):
        await table.play(snapshot.view.seats_to_act[0], "pass")
    assert snapshot.view.seats_to_act == [2]
    with refused("NOT_HELD"):
        await table.play(2, "SA")
    after = await table.snapshot()
    assert [seat.player.name for seat in after.match.seats if seat.autoplay] == ["Cy"] == names(after)[3:]


async def test_a_bots_stream_is_told_that_it_lost_its_seat_and_nothing_of_the_next_deal_there(client):
    table = await seat_table(client, [*FOUR[:3], remote_bot("Robot")], deals=2)
    async with BareBot(table.seats[3]) as bot:
        await table.event("deal_started")
        await table.host.swap_seats(table.id, 3, 0)
        await finish_deal(table)
        assert [(await bot.next("seatings")).seat for _ in range(2)] == [3, 0]
        await table.host.seat_bot(table.id, 0)
        assert (await bot.next("end")).reason == stream_pb2.STREAM_END_REASON_FINISHED
        assert [update.seat for update in bot.unread("updates") if update.seat_lost] == [3, 0]
        for message in bot.unread("updates") + bot.unread("turns"):
            for deal in (event.deal_started for event in message.events if event.HasField("deal_started")):
                assert [seat for seat, hand in enumerate(deal.hands) if hand.cards] == [3 if deal.number == 1 else 0]


async def test_an_action_that_waits_behind_its_players_removal_is_refused(server, client):
    table = await seat_table(client, FOUR, pace_ms=10_000)
    handle = await server.lobby.find(table.id)
    outcomes = await asyncio.gather(
        handle.ask(partial(seating.open_seat, seat=0)), handle.answer(0, 1, 0), return_exceptions=True
    )
    assert (outcomes[0], outcomes[1].reason) == (None, "NOT_YOUR_SEAT")


async def test_the_hosts_rights_are_handed_on_and_pass_to_the_next_person_when_the_host_leaves(client):
    table = await seat_table(client, [FOUR[0], built_in_bot(), FOUR[2], None], is_private=True)
    ann, _, cy, _ = table.seats

    async def hosts():
        callers = {"token": table.host, "Ann": ann, "Cy": cy}
        return [name for name, each in callers.items() if (await each.get_match(table.id)).snapshot.is_host]

    assert await hosts() == ["token"]
    with refused("WRONG_STATE"):
        await table.host.hand_over_host(table.id, 1)
    for _ in range(2):
        await table.host.hand_over_host(table.id, 2, request_id=REQUEST_ID)
    assert await hosts() == ["Cy"]
    for caller in (table.host, ann):
        with refused("FORBIDDEN") as caught:
            await caller.abort_match(table.id)
        assert "use the token of the player in seat 2" in str(caught.value)
    await cy.join_match(table.id, built_in_bot())
    await cy.pause_match(table.id)
    await cy.leave_match(table.id)
    assert await hosts() == ["Ann"]
    await ann.seat_bot(table.id, 0)
    assert await hosts() == ["token"]
    with refused("FORBIDDEN") as caught:
        await ann.abort_match(table.id)
    assert "use the host token" in str(caught.value)
    with refused("INVALID_REQUEST"):
        await client.create_match([built_in_bot()], host_seat=0)


async def test_a_retried_removal_spares_whoever_has_taken_the_seat_since(client):
    table = await seat_table(client, FOUR[:2])
    await table.host.open_seat(table.id, 1, request_id=REQUEST_ID)
    await table.guest.join_match(table.id, person("Eve"))
    await table.host.open_seat(table.id, 1, request_id=REQUEST_ID)
    assert names(await table.snapshot()) == ["Ann", "Eve", "", ""]


async def test_one_person_takes_a_second_seat_only_on_purpose(client, admin):
    table = await seat_table(client, FOUR[:1])
    with refused("ALREADY_SEATED"):
        await table.seats[0].join_match(table.id, person("Ann"), seat=1)
    alice = client.with_token((await admin.create_account("alice")).secret)
    outcomes = await asyncio.gather(
        *(alice.join_match(table.id, person(account="alice")) for _ in range(2)), return_exceptions=True
    )
    assert sorted(getattr(each, "reason", "OK") for each in outcomes) == ["ALREADY_SEATED", "OK"]
    assert (await alice.join_match(table.id, person(account="alice"), seat=3)).seat == 3

    backend = client.with_token((await admin.create_account("room", is_backend=True)).secret)
    await backend.create_account("ann")
    other = await seat_table(backend, [person(account="ann")])
    with refused("ALREADY_SEATED"):
        await backend.join_match(other.id, person(account="ann"), seat=2)


async def test_a_seat_token_and_an_account_may_seat_people_of_other_names(client, admin):
    table = await seat_table(client, FOUR[:1])
    alice = client.with_token((await admin.create_account("alice")).secret)
    await table.seats[0].join_match(table.id, person("Bob"))
    for name in ("Cat", "Dan"):
        await alice.join_match(table.id, person(name, account="alice"))
    assert names(await table.snapshot()) == ["Ann", "Bob", "Cat", "Dan"]
    nameless = await seat_table(client, [person()])
    assert (await nameless.seats[0].join_match(nameless.id, person())).seat == 1


async def test_an_account_that_has_left_a_private_match_can_still_watch_and_list_it(client, admin):
    alice = client.with_token((await admin.create_account("alice")).secret)
    table = await seat_table(admin, [person(account="alice"), *FOUR[1:]], is_private=True, pace_ms=10_000)
    await alice.leave_match(table.id)
    assert await hands_seen(table, alice) == [[]]
    assert [match.id async for match in alice.list_matches()] == [table.id]


async def test_seat_changes_are_capped_but_a_player_can_always_leave(client, monkeypatch):
    monkeypatch.setattr(lifecycle, "MOST_SIDE_EVENTS", 4)
    table = await seat_table(client, FOUR[:2])
    for _ in range(2):
        await table.host.swap_seats(table.id, 0, 1)
    with refused("LIMIT_REACHED"):
        await table.host.swap_seats(table.id, 0, 1)
    await table.seats[0].leave_match(table.id)
    assert names(await table.snapshot()) == ["", "Bo", "", ""]


async def test_a_tournaments_match_refuses_all_of_this(client, admin):
    entries = [tournament_pb2.Entry(name="a"), tournament_pb2.Entry(name="b", strategy="greedy")]
    created = await admin.create_tournament(tournament_pb2.TournamentSettings(boards=1), entries)
    slots = [client.with_token(token) for token in created.entry_tokens[0].slot_tokens]
    async with BareBot(slots[0]) as bot, BareBot(slots[1]), BareBot(slots[2]), BareBot(slots[3]):
        await admin.start_tournament(created.tournament.id)
        match_id = (await bot.next("seatings")).match_id
        for call in (
            slots[0].leave_match(match_id),
            slots[0].resign(match_id),
            slots[0].send_message(match_id, match_pb2.TABLE_MESSAGE_HELLO),
            slots[0].move_to_seat(match_id, 1),
            admin.swap_seats(match_id, 0, 1),
            admin.seat_bot(match_id, 0),
            admin.rematch(match_id),
        ):
            with refused("FORBIDDEN"):
                await call


async def test_a_device_that_wakes_up_does_not_take_the_seat_back(client):
    table = await seat_table(client, FOUR)
    connection = connection_of(table.seats[0])

    def watch(**fields):
        request = pb.WatchMatchRequest(match_id=table.id, **fields)
        return MatchServiceStub(connection.channel).WatchMatch(request, metadata=connection.metadata, timeout=PATIENCE)

    replaced = stream_pb2.StreamEnd(reason=stream_pb2.STREAM_END_REASON_REPLACED)
    laptop = watch(client_id="laptop")
    await laptop.read()
    laptop.cancel()
    phone = watch(client_id="phone")
    await next_snapshot(phone, lambda _: True)
    assert await watch(client_id="laptop", is_reconnect=True).read() == pb.WatchMatchResponse(end=replaced)
    [polled] = [message async for message in watch(client_id="laptop", once=True)]
    assert polled.snapshot.view.hand and polled.end.reason == stream_pb2.STREAM_END_REASON_RECONNECT
    await table.play(0, 0)
    assert not (await next_snapshot(phone, lambda snapshot: snapshot.view.HasField("to_beat"))).match.seats[0].away
    phone.cancel()
    assert (await watch(client_id="phone", is_reconnect=True).read()).snapshot.view.hand
    assert (await watch(client_id="laptop").read()).snapshot.view.hand


async def table_whose_deal_ends_with_seat_2(client):
    """Seat 2 is to play its one card, on its first turn. Seats 1 and 3 then owe tribute."""
    start = Position(hands=("SA", "S4 C4", "SB", "S6 C6"), leader=0)
    table = await seat_table(client, FOUR, deals=2, start=start, seed=1, rules={"preset": "competition"})
    await table.play(0, "SA")
    await table.play(1, "pass")
    return table


@pytest.mark.parametrize("seat", [None, 2])
async def test_a_retry_of_the_move_that_ended_a_deal_is_not_played_in_the_players_new_seat(client, seat):
    table = await table_whose_deal_ends_with_seat_2(client)
    cy, di = table.seats[2:]
    await table.host.swap_seats(table.id, 2, 3)
    first, again = [await cy.act(table.id, 1, 0, seat=seat) for _ in range(2)]
    moved = await table.snapshot(2)
    assert (again, moved.seat, moved.turn) == (first, 3, 2)
    with refused("STALE_TURN"):
        await di.act(table.id, 1, 0)
    await cy.leave_match(table.id)
    assert await cy.act(table.id, 1, 0, seat=seat) == first
    with refused("NOT_YOUR_SEAT"):
        await cy.act(table.id, 1, 1, seat=seat)


async def test_a_retry_changes_nothing_even_if_its_first_attempt_changed_nothing(client, admin):
    table = await hosted_table(client, FOUR[:2])
    for newcomer in ("Eve", "Fay"):
        await admin.open_seat(table.id, 2, request_id=REQUEST_ID)
        await admin.hand_over_host(table.id, 0, request_id=REQUEST_ID)
        assert not (await table.snapshot()).match.seats[2].is_open
        assert (await table.snapshot(0)).is_host == (newcomer == "Eve")
        await admin.hand_over_host(table.id, 1)
        await table.guest.join_match(table.id, person(newcomer))
    assert names(await table.snapshot()) == ["Ann", "Bo", "Eve", "Fay"]


async def test_being_moved_does_not_end_an_imposed_autoplay(client):
    table = await seat_table(client, [remote_bot("Robot"), *FOUR[1:3]], clock={"max_timeouts": 1})
    async with BareBot(table.seats[0]) as bot:
        await report_fault(table.seats[0], "out of memory")
        await table.host.swap_seats(table.id, 0, 3)
        assert [(await bot.next("seatings")).seat for _ in range(2)] == [0, 3]
        seat = (await table.snapshot()).match.seats[3]
    assert (seat.autoplay, seat.away) == (True, False)


async def test_a_waiting_persons_newer_stream_replaces_the_older_and_one_who_has_gone_is_seated_as_away(server, client):
    table = await table_whose_deal_ends_with_seat_2(client)
    await table.host.open_seat(table.id, 3)
    eve = client.with_token((await table.guest.join_match(table.id, person("Eve"))).seat_token)
    async with aclosing(eve.watch_match(table.id)) as older, aclosing(eve.watch_match(table.id)) as newer:
        await anext(older)
        await anext(newer)
        async with asyncio.timeout(PATIENCE):
            assert (await anext(older)).end.reason == stream_pb2.STREAM_END_REASON_REPLACED
    await until(lambda: not server.lobby.live[table.id].player_streams)
    await table.play(2, "SB")
    assert (await table.event("presence_changed")).presence_changed == PresenceChanged(seat=3, away=True)


async def test_a_stream_that_reconnects_finds_its_player_who_was_moved_meanwhile(client):
    table = await seat_table(client, FOUR[:2])
    await table.host.swap_seats(table.id, 0, 1)
    connection = connection_of(table.seats[0])
    request = pb.WatchMatchRequest(match_id=table.id, seat=0, is_reconnect=True)
    call = MatchServiceStub(connection.channel).WatchMatch(request, metadata=connection.metadata, timeout=PATIENCE)
    assert (await call.read()).snapshot.seat == 1
