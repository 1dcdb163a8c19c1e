"""Exchange cards that a viewer cannot see, and every byte that the viewer can get stays the same."""

import json
import random
import re
from contextlib import aclosing

import pytest

from guandan.client import Client, ClientError, built_in_bot, person
from guandan.engine import Card, Match, Position, Rules, seen_by
from guandan.engine.cards import DECK, LEVELS
from guandan.internal.v1 import storage_pb2
from guandan.server.access.callers import player_grant
from guandan.server.access.tokens import TokenDeriver
from guandan.server.lobby.lobby import NewMatch
from guandan.server.table import setup
from guandan.server.table.visibility import PUBLIC_KINDS, Viewer, show_event
from guandan.v1 import events_pb2, match_pb2
from guandan.wire import event_to_wire, rules_to_wire
from tests.server.support import BareBot, http_get, refused, seat_table

# These differ between any two matches. They are random or clock readings, and owe nothing to the cards.
INCIDENTAL = {"id", "match_id", "time_ms", "think_ms", "create_time", "secret_hash"}


def plain_bytes(message):
    for field, value in message.ListFields():
        if field.name in INCIDENTAL:
            message.ClearField(field.name)
        elif field.message_type:
            for part in value if field.is_repeated else [value]:
                plain_bytes(part)
    return message.SerializeToString(deterministic=True)


def two_worlds(rng, rules, viewer):
    """Two starts that differ only in unseen cards, and moves that are legal, and equally public, in both."""
    while True:
        deck = rng.sample(DECK, len(DECK))
        hands = [deck[seat * 27 : seat * 27 + 27] for seat in range(4)]
        common = {"level": rng.choice(LEVELS), "previous_order": rng.choice([(), (0, 2, 1), (1, 2, 3)]), "leader": 0}
        match, moves, shown = Match(rules, start=Position(hands=hands, **common), deals=1), [], set()
        for _ in range(rng.randrange(1, 25)):
            view = match.view(match.seat_to_act)
            moves.append((view.seat, rng.choice(view.legal_actions)))
            match.apply(*moves[-1])
            shown.update(moves[-1][1].cards)
        unseen = [(seat, i) for seat in range(4) for i in range(27) if seat != viewer and hands[seat][i] not in shown]
        exchanged = [hand.copy() for hand in hands]
        for (seat, i), (other, j) in zip(unseen, rng.sample(unseen, len(unseen)), strict=True):
            # Tribute and anti-tribute show that a payer holds nothing higher, so the high cards stay put.
            if not common["previous_order"] or max(exchanged[seat][i], exchanged[other][j]) < Card.SJ:
                exchanged[seat][i], exchanged[other][j] = exchanged[other][j], exchanged[seat][i]
        twin = Match(rules, start=Position(hands=exchanged, **common), deals=1)
        if not match.is_over and [type(e) for e in twin.opening] == [type(e) for e in match.opening]:
            try:
                for move in moves:
                    twin.apply(*move)
            except ValueError:
                continue
            assert [sorted(hand) for hand in exchanged] != [sorted(hand) for hand in hands]
            return [Position(hands=each, **common) for each in (hands, exchanged)], moves


async def everything_seen(table, viewer, probes):
    """What each route answers, or its error."""

    async def listed():
        return next(match for match in [match async for match in viewer.list_matches()] if match.id == table.id)

    async def paged():
        return storage_pb2.LogEntry(events=await table.events(viewer))

    async def watched():
        async with aclosing(viewer.watch_match(table.id, after_sequence=0)) as messages:
            message = await anext(messages)
        if message.snapshot.view.HasField("seat"):
            await table.event("presence_changed")
        return message

    async def as_bot():
        async with BareBot(viewer) as bot:
            if not bot.unread("turns"):
                return bot.unread("seatings")[0]
            turn = await bot.next()
        # The seat's return is committed just before or just after this turn is sent.
        if not turn.events[-1].presence_changed.away:
            del turn.events[-1]
        return turn

    routes = [viewer.get_match(table.id), listed(), paged(), viewer.arrange_hand(table.id), viewer.get_hint(table.id)]
    routes += [viewer.get_match_log(table.id), *(viewer.get_match(table.id, seat=seat) for seat in range(4))]
    routes += [viewer.check_action(table.id, cards) for cards in probes]
    routes += [viewer.act(table.id, (await viewer.get_match(table.id)).snapshot.turn, probes[-1]), watched(), as_bot()]
    seen = []
    for route in routes:
        try:
            answer = await route
            seen.append(answer if isinstance(answer, list | str) else plain_bytes(answer))
        except ClientError as error:
            seen.append((error.reason, error.message, error.readings))
    return seen


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(12, 80))])
async def test_exchanging_unseen_cards_changes_no_byte(client, seed):
    rng = random.Random(seed)
    rules, seat = rng.choice([Rules.house(), Rules.competition()]), rng.choice([0, 1, 2, 3, None, None])
    starts, moves = two_worlds(rng, rules, seat)
    probes = [rng.sample(DECK, size) for size in (1, 1, 1, 2, 5, 20)]
    worlds = []
    for start in starts:
        table = await seat_table(client, start=start, rules=rules_to_wire(rules))
        for mover, action in moves:
            await table.play(mover, action)
        # Another seat's refusal names cards of its own, which differ between the worlds.
        if (actor := (await table.snapshot()).view.seats_to_act[0]) != seat:
            with pytest.raises(ClientError):
                await table.play(actor, start.hands[actor], report=0)
        viewers = [client, table.host] if seat is None else [table.seats[seat]]
        worlds.append([await everything_seen(table, viewer, probes) for viewer in viewers])
    assert worlds[0] == worlds[1]


async def test_the_comparison_would_notice_a_leak(client, admin):
    starts, _ = two_worlds(random.Random(1), Rules.house(), None)
    logs = [await (await seat_table(client, start=start)).events(admin) for start in starts]
    assert [plain_bytes(event) for event in logs[0]] != [plain_bytes(event) for event in logs[1]]


def test_the_server_hides_the_same_cards_as_the_engine():
    match = Match(Rules.competition(), seed=3, deals=4)
    events = list(match.opening)
    while not match.is_over:
        events += match.apply(match.seat_to_act, match.view(match.seat_to_act).legal_actions[0])
    private = [event for event in events if event_to_wire(event).WhichOneof("body") not in PUBLIC_KINDS]
    assert {type(event).__name__ for event in private} == {"DealStarted", "CardChosen", "DealEnded"}
    for event in private:
        stored = event_to_wire(event).SerializeToString()
        assert show_event(stored, Viewer(sees_all_cards=True)) == stored
        for seat in (None, 0, 1, 2, 3):
            assert show_event(stored, Viewer(seat)) == event_to_wire(seen_by(event, seat)).SerializeToString()


def test_only_reviewed_fields_are_sent_as_stored():
    """A new field in one of these events reaches everyone. Add it here only if everyone may see it."""
    fields = events_pb2.Event.DESCRIPTOR.fields_by_name
    assert {kind: " ".join(fields[kind].message_type.fields_by_name) for kind in PUBLIC_KINDS} == {
        "played": "seat action cards_left next_seat announced missed_report",
        "trick_ended": "winner leader",
        "went_out": "seat place",
        "tribute_due": "payers",
        "anti_tribute": "payers",
        "tribute_paid": "transfers",
        "cards_returned": "transfers",
        "play_started": "leader",
        "match_ended": "outcome",
        "match_created": "settings secret_hash prearranged",
        "seat_taken": "seat player",
        "match_paused": "",
        "match_resumed": "",
        "presence_changed": "seat away",
        "autoplay_changed": "seat autoplay imposed",
    }


async def test_leftovers_go_to_the_seats_and_all_hands_only_to_the_replay(client):
    table = await seat_table(client)
    assert (await table.snapshot()).match.secret == ""
    await table.play_out()
    leftovers = [
        (await table.event("deal_ended", viewer=viewer)).deal_ended.leftovers for viewer in (client, table.seats[0])
    ]
    assert [any(hand.cards for hand in hands) for hands in leftovers] == [False, True]
    dealt = next(event.deal_started for event in await table.events(client) if event.HasField("deal_started"))
    assert [len(hand.cards) for hand in dealt.hands] == [4] * 4


async def test_a_board_is_sealed_until_its_twin_is_over(server, client, admin):
    async def create(match_id, twin, players):
        header = storage_pb2.MatchHeader(secret=b"s" * 32, twins=[twin])
        token = TokenDeriver().token(player_grant(match_id, "0"))
        settings = setup.complete_settings(match_pb2.MatchSettings(deals=1))
        seated = dict(enumerate(map(setup.complete_player, players)))
        await server.lobby.create(NewMatch(match_id, header, settings, seated, tokens=[token]))
        return client.with_token(token.secret)

    await create("first", "second", [built_in_bot("random")] * 4)
    twin_seat = await create("second", "first", [person()] * 4)
    await server.lobby.ended("first")
    for viewer in (client, twin_seat):
        snapshot = (await viewer.get_match("first")).snapshot
        listed = [match async for match in viewer.list_matches()][-1]
        assert (listed, snapshot.HasField("view")) == (snapshot.match, False)
        assert (listed.sealed, listed.secret, list(listed.deals), listed.HasField("outcome")) == (True, "", [], False)
        for route in (
            viewer.get_match_log("first"),
            anext(viewer.list_events("first")),
            anext(viewer.watch_match("first")),
        ):
            with refused("SEALED"):
                await route
    assert "secret" not in json.loads(await admin.get_match_log("first"))

    await admin.abort_match("second")
    assert json.loads(await client.get_match_log("first"))["secret"] == (b"s" * 32).hex()


async def test_logs_and_metrics_name_no_card_or_secret(server_process):
    async with Client(server_process.start("--log-level", "debug").grpc_address, "") as client:
        table = await seat_table(client)
        with refused("NOT_A_COMBINATION"):
            await table.play(0, "S3 S9")
        await table.play_out()
        secret = (await table.snapshot()).match.secret
    _, metrics = await http_get(server_process, "/metrics")
    server_process.stop()
    assert any(json.loads(line)["event"] == "move" for line in server_process.log)
    written = "".join(server_process.log) + metrics
    assert re.findall(rf"\b(?:CARD_)?(?:{'|'.join(Card.__members__)})\b|{secret}", written) == []
