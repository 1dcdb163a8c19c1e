"""Seats, the host's commands, resigning, messages and rematch, from the full screen against a real server."""

import json
import re

import pytest

from guandan.client import Position, built_in_bot, person
from guandan.terminal.joining import TableAccess, create_table, take_seat
from guandan.terminal.replay import Replay
from guandan.terminal.seated_table import SeatedTable
from guandan.v1 import match_pb2
from tests.terminal.screens import on_screen

pytestmark = pytest.mark.slow

LAST_CARDS = Position(hands=["S3", "S4", "S5", "S6"], leader=0)


async def table_of(client, players, **settings):
    """The match's id, and a client for each seat. Seat 0 is the host's."""
    table = await client.create_match(
        players, start=LAST_CARDS, seed=1, host_seat=0, settings=match_pb2.MatchSettings(**settings)
    )
    return table.match.id, [client.with_token(token) for token in table.seat_tokens]


def screen_of(client, match_id, language="en", **options):
    return on_screen(SeatedTable(TableAccess(client, match_id), language, **options))


def shows_cards(terminal):
    return any(re.search("[♠♥♣♦]", line) for line in terminal.lines[1:])


async def test_a_host_arranges_the_waiting_room_and_hands_it_over(client):
    ann = await create_table(client, "Ann", match_pb2.MatchSettings(), bots=1, strategy="greedy", seed=1)
    bo = await take_seat(client, ann.match_id, "Bo", 2)
    async with on_screen(SeatedTable(ann, "en")) as terminal:
        await terminal.shows("You · Ann · host")
        for line, shown in [
            ("move", "Name one seat: left, right, partner or me."),
            ("move partner", "There is no open seat there."),
            ("resign now", "Type resign again"),
            ("resign", "cannot be done at this point"),
            ("move left", "Left · Bo"),
            ("swap me 上家", "Right · Bo"),
            ("open left", "Left · open seat"),
            ("bot left random", "Left · random"),
            ("bot left expert", "Left · expert"),
            ("messages", "Type messages on or messages off."),
            ("messages off", "The host turned table messages off."),
            ("say 1", "This table does not allow that."),
            ("messages on", "The host turned table messages on."),
            ("say", "say 14 [tears]"),
            ("say Thumbs up", "You: [thumbs up]"),
            ("??", "stop and restart the play"),
            ("host right", "Right · Bo · host"),
            ("open left", "Only the host may do that."),
        ]:
            terminal.enter(line)
            await terminal.shows(shown)
        await bo.client.send_message(ann.match_id, match_pb2.TABLE_MESSAGE_SORRY)
        await terminal.shows("Right (Bo): Sorry!")
        await bo.client.open_seat(ann.match_id, terminal.scene.seat)
        await terminal.shows("The host removed You.")
        await terminal.shows("A seat is open. Type sit")
        terminal.enter("sit")
        await terminal.shows("sat down (You)")


async def test_a_swap_waits_for_the_next_deal_and_the_screen_follows_the_player(client):
    match_id, (ann, *_) = await table_of(client, [person("Ann"), *[built_in_bot("greedy")] * 3], duration_ms=3_600_000)
    async with screen_of(ann, match_id) as terminal:
        await terminal.shows("Match time left: 59:")
        for line, shown in [("pause", "The match is paused."), ("resume", "The match goes on.")]:
            terminal.enter(line)
            await terminal.shows(shown)
        terminal.enter("swap me right")
        await terminal.shows("→ Right")
        terminal.enter("3")
        await terminal.shows("Deal 2 ·")
        await terminal.shows("You · Ann")
        snapshot = (await ann.get_match(match_id)).snapshot
        assert (snapshot.seat, terminal.scene.seat, len(terminal.scene.cards)) == (1, 1, len(snapshot.view.hand))
        terminal.enter("lang")
        await terminal.shows("第 2 局")
        assert any("第 1 局：头游 你" in news.text.plain for news in terminal.scene.feed.news)
        terminal.enter("比分")
        await terminal.shows("对方升 2 级")


async def test_a_player_leaves_and_a_spectator_takes_the_seat_from_the_next_deal(client):
    match_id, (ann, bo, *_) = await table_of(client, [person("Ann"), person("Bo"), *[built_in_bot("greedy")] * 2])
    async with screen_of(bo, match_id) as terminal:
        await terminal.shows("♠4")
        terminal.enter("leave")
        await terminal.shows("A bot will play your cards")
        terminal.enter("leave")
        await terminal.shows("You left the table.")
        await terminal.shows("took over the seat (East)")
        assert not shows_cards(terminal)
    async with screen_of(client, match_id, "zh", name="Cy") as terminal:
        await terminal.shows("东家（Bo）已离座。")
        terminal.enter("入座")
        await terminal.shows("你从下一局起坐东家。")
        assert not shows_cards(terminal)
        await ann.act(match_id, 1, "S3")
        await terminal.shows("你 · Cy")
        assert shows_cards(terminal)
    await ann.abort_match(match_id)
    log = json.loads(await client.get_match_log(match_id))
    for replay in (await Replay.of_match(client, match_id, "en"), Replay.of_log(log, "en")):
        for line in ("next", "next"):
            await replay.enter(line)
        assert [player.name for player in replay.feed.match.players[:2]] == ["Ann", "heuristic"]
        await replay.enter("end")
        assert replay.feed.news[-1].text.plain == "The match was aborted."


async def test_partners_decline_and_agree_to_resign_and_then_play_a_rematch(client):
    players = [person("Ann"), built_in_bot("greedy"), person("Cy"), built_in_bot("greedy")]
    match_id, (ann, _, cy, _) = await table_of(client, players)
    async with screen_of(ann, match_id) as terminal:
        await terminal.shows("Your lead")
        await cy.resign(match_id)
        await terminal.shows("Partner offers to resign. Type resign to agree, or continue to decline.")
        terminal.enter("continue")
        await terminal.shows("You chose to play on.")
        terminal.enter("resign")
        terminal.enter("resign")
        await terminal.shows("You have offered to resign.")
        await cy.resign(match_id)
        await terminal.shows("Resigned: Us. Winner: Them.")
        await terminal.shows("or rematch to play again")
        again = await cy.rematch(match_id)
        await terminal.shows("A rematch is offered.")
        terminal.enter("rematch")
        await terminal.shows("You accepted the rematch.")
        await terminal.shows("Deal 1 ·")
        assert (terminal.scene.snapshot.match.id, len(terminal.scene.cards)) == (again.match.id, 27)


async def test_a_crowded_table_leaves_room_for_the_tallest_hand_and_the_input(client):
    hands = ["S9 S9 H9 H9 C9 C9 D9 D9", "C3", "D5", "C7"]
    settings = match_pb2.MatchSettings(duration_ms=600_000)
    players = [person("A rather long name")] * 4
    table = await client.create_match(players, start=Position(hands=hands, leader=0), settings=settings, host_seat=0)
    match_id, (ann, _, cy, _) = table.match.id, map(client.with_token, table.seat_tokens)
    await cy.resign(match_id)
    await ann.open_seat(match_id, 1)
    await ann.swap_seats(match_id, 1, 3)
    async with screen_of(ann, match_id) as terminal:
        await terminal.shows("Partner offers to resign.")
        await terminal.shows("Your lead")
        assert sum(line.strip().endswith("9") and "×" not in line for line in terminal.lines[11:]) == 8
        assert "? help" in terminal.lines[23]


async def test_the_deal_in_progress_ends_a_timed_match_and_the_leading_team_is_named(client):
    match_id, (ann, *_) = await table_of(client, [person("Ann"), *[built_in_bot("greedy")] * 3], duration_ms=1)
    async with screen_of(ann, match_id) as terminal:
        await terminal.shows("Time is up: this deal is the last.")
        terminal.enter("3")
        await terminal.shows("The match is over: its time is up. In the lead: Us.")
