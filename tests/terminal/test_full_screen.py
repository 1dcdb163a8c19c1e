"""A person at the full screen, against a real server."""

import asyncio
import re

import pytest

from guandan.client import Client, Rules
from guandan.terminal.joining import create_table, watch_table
from guandan.terminal.live_table import LiveTable
from guandan.terminal.replay import Replay
from guandan.terminal.seated_table import SeatedTable
from guandan.v1.match_pb2 import MatchSettings
from tests.terminal.screens import on_screen, seated

OTHERS = ["C3 C4 D4", "D5 D6", "C7 D7"]


@pytest.mark.slow
async def test_a_whole_deal_by_hints_and_then_its_replay(client):
    place = await create_table(client, "Ann", MatchSettings(deals=1), bots=3, strategy="greedy", seed=3)
    async with on_screen(SeatedTable(place, "en")) as terminal:
        while await terminal.shows("Your lead", "Your turn", "Type quit") != "Type quit":
            if turn := terminal.scene.snapshot.turn:
                terminal.press("tab", "enter")
            while True:
                await asyncio.sleep(0.005)
                if not turn or terminal.scene.snapshot.turn != turn:
                    break
        await terminal.shows("Deal 1: 1st")
    match = (await client.get_match(place.match_id)).snapshot.match
    assert (len(match.deals), match.seats[0].tally.illegal) == (1, 0)
    assert match.seats[0].tally.actions >= 10

    async with on_screen(await Replay.of_match(client, place.match_id, "en")) as terminal:
        await terminal.shows("Step 1 of")
        assert len(re.findall(r"[♠♥♣♦]\w|SB|HR", "\n".join(terminal.lines[1:]))) == 108
        terminal.press("right", "right", "left")
        await terminal.shows("Step 2 of")
        terminal.press("end")
        await terminal.shows("The match is over")


async def test_refusals_the_picker_and_a_missed_report(client):
    async with seated(client, ["S8 C9 ST SJ H2 S2 S3", *OTHERS], reports=False) as (terminal, move):
        await terminal.shows("Your lead")
        for text in ("♥2*", "♠2+", "[red]x[/]", "一个很长很长"):
            await terminal.shows(text)
        for line, answer in [
            ("p", "You lead, so you cannot pass"),
            ("kk", "You do not hold"),
            ("3s 8s", "make no combination"),
            ("[/oops", "Type cards such as"),
        ]:
            terminal.enter(line)
            await terminal.shows(answer)
        terminal.enter("8 9 10 j w")
        await terminal.shows("[1] straight from 7  [2] straight from 8")
        terminal.enter("3")
        terminal.enter("2")
        await terminal.shows("straight from 8 ♠8 ♣9 ♠10 ♠J ♥2*")
        await terminal.shows("You missed the report of 2 left")
        for seat in (1, 2, 3):
            await move(seat, "pass")
        await terminal.shows("Your lead")
        terminal.enter("3 =1")
        await terminal.shows("You reported 1 left")
        await move(1, "C4")
        await terminal.shows("single ♣4")


async def test_tribute_and_return_in_chinese(client):
    hands = ["SA HA S3", "C3 C4", "DK D6", "C7 D7"]
    async with seated(client, hands, language="zh", previous_order=[1, 3, 0]) as (terminal, move):
        await terminal.shows("请进贡你最大的牌：♠A ♥A")
        terminal.enter("3")
        await terminal.shows("不能给这张牌")
        terminal.enter("红桃A")
        await terminal.shows("你已进贡，等待对家。")
        await terminal.shows("等待对家进贡。")
        await move(2, "DK")
        await terminal.shows("你向上家进贡 ♥A")
        await move(1, "C3")
        await move(3, "C7")
        await terminal.shows("上家向你还贡 ♣7")
        terminal.enter("lang")
        await terminal.shows("Left returned ♣7 to You")


async def test_anti_tribute_is_explained_and_a_table_may_forbid_help(client):
    settings = MatchSettings(hints=False, card_counter=False, clock={"move_ms": 600_000})
    hands = ["S3 S4", "HR C3", "D5", "HR C7"]
    async with seated(client, hands, settings=settings, previous_order=[0, 2, 1]) as (terminal, _):
        await terminal.shows("Anti-tribute: Left and Right held both big jokers")
        await terminal.shows(*(f"2 left · {seconds}s" for seconds in range(560, 600)))
        assert not any("×" in line for line in terminal.lines)
        terminal.press("tab")
        await terminal.shows("This table does not allow that")


async def test_the_tallest_hand_fits_and_can_be_arranged_and_clicked(client):
    hand = "S9 S9 H9 H9 C9 C9 D9 D9 S3 S4 S5 S6 S7 ST HT SJ HJ SQ HQ SK HK SA HA S2 H2 SB HR"
    async with seated(client, [hand, *OTHERS], rules=Rules.competition()) as (terminal, _):
        await terminal.shows("Your lead")
        await terminal.shows("9×0")
        assert len(re.findall(r"[♠♥♣♦]\w|SB |HR ", "\n".join(terminal.lines[1:]))) == 27
        assert "? help" in terminal.lines[23]
        for card in ("♠K", "♥K"):
            row = next(row for row, line in enumerate(terminal.lines) if card in line)
            await terminal.pilot.click(offset=(terminal.lines[row].index(card), row))
        await terminal.shows("pair ♠K ♥K ✓")
        terminal.press("escape")
        terminal.enter("f")
        await terminal.shows("straight flush")
        terminal.enter("s")
        await terminal.shows("[♠9 ♠9 ♥9 ♥9 ♣9 ♣9 ♦9 ♦9")
        for language, last_line in [("?", "scroll the news"), ("lang", "第 1 局"), ("?", "翻看消息")]:
            terminal.enter(language)
            await terminal.shows(last_line)


async def test_a_host_invites_fills_the_seats_and_is_watched(client):
    place = await create_table(client, "Ann", MatchSettings(deals=1), bots=2, strategy="greedy", seed=3)
    async with on_screen(SeatedTable(place, "en")) as terminal:
        await terminal.shows(place.match_id)
        terminal.enter("bots random")
        await terminal.shows("Partner · random")
        await terminal.shows("Your lead")
    async with on_screen(LiveTable(await watch_table(place.client, place.match_id), "en")) as terminal:
        await terminal.shows("South · Ann · 27 left · away")
        assert not re.search("[♠♥♣♦]", "\n".join(terminal.lines[1:]))
        await place.client.set_autoplay(place.match_id, True)
        await terminal.shows("Deal 1: 1st")


@pytest.mark.slow
async def test_the_seat_survives_a_killed_server(server_process):
    server_process.start()
    async with (
        Client(server_process.grpc_address, "") as client,
        seated(client, ["S3 S9", *OTHERS]) as (terminal, move),
    ):
        await terminal.shows("Your lead")
        server_process.kill()
        await terminal.shows("Connecting to the server")
        server_process.start()
        await terminal.shows("Your lead")
        terminal.enter("3")
        await move(1, "C4")
        await terminal.shows("Right reported 2 left")
