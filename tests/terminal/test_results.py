"""What the terminal says of results, and of the moves and endings that the server forces."""

import json

import pytest
from rich.console import Console, Group

from guandan.client import Position, Rules
from guandan.client.stream import report_fault
from guandan.engine import Match, Rank
from guandan.engine.events import DealStarted
from guandan.engine.logs import match_log
from guandan.engine.scoring import score
from guandan.terminal.replay import Replay
from guandan.terminal.results import deal_result
from guandan.terminal.words import Words
from guandan.v1.match_pb2 import MatchSettings
from tests.terminal.screens import seated

A, K, FIVE = Rank.ACE, Rank.KING, Rank.FIVE
HOUSE, RESETTING = Rules.house(), Rules.competition(three_failures_reset=True)


def printed(*parts):
    console = Console(width=200, color_system=None)
    with console.capture() as captured:
        console.print(Group(*parts))
    return captured.get()


def at_the_end(replay):
    return printed(replay.table(), *(news.text for news in replay.feed.news))


@pytest.mark.parametrize(
    ("levels", "level_team", "failures", "order", "rules", "english", "chinese"),
    [
        ((K, FIVE), 0, 0, (0, 2, 1), HOUSE, "Us +1, from K to A.", "我方升 1 级，从 K 到 A。"),
        ((A, FIVE), 1, 0, (0, 2, 1), HOUSE, "Won by Us, still at A.", "我方赢得本局，仍打 A。"),
        ((A, FIVE), 0, 0, (0, 1, 2), HOUSE, "Passed A: Us.", "我方过 A。"),
        ((A, FIVE), 0, 0, (0, 1, 3), RESETTING, "Failed at A: Us (failure 1).", "我方第 1 次过 A 失败。"),
        (
            *((A, FIVE), 0, 1, (1, 0, 3), HOUSE),
            "Them +2, from 5 to 7. Failed at A: Us (failure 2).",
            "对方升 2 级，从 5 到 7。我方第 2 次过 A 失败。",
        ),
        (
            *((A, FIVE), 0, 2, (0, 1, 3), RESETTING),
            "Failed at A a third time, so back to 2: Us.",
            "我方三次过 A 失败，退回打 2。",
        ),
        (
            (K, FIVE),
            1,
            0,
            (1, 0, 2),
            RESETTING,
            "last Left. Them +1, from 5 to 6.",
            "末游 上家。对方升 1 级，从 5 到 6。",
        ),
        ((K, FIVE), 1, 0, (1, 0, 2), HOUSE, "A draw, since partners came 1st and last.", "头游与末游同队，平局。"),
    ],
)
def test_a_result_says_what_happened_to_the_levels(levels, level_team, failures, order, rules, english, chinese):
    start = DealStarted(1, levels[level_team], level_team, levels, (), (27,) * 4, ((),) * 4)
    ended = score(start, order, (), (failures, 0), rules)
    assert f" {english} Levels" in deal_result(Words("en", 0), start, ended).plain
    assert f"{chinese}级数" in deal_result(Words("zh", 0), start, ended).plain


async def test_the_replay_of_a_short_match_names_the_leading_team_and_has_a_score_sheet():
    match = Match(HOUSE, start=Position(hands=["S3", "S4", "S5", "S6"], leader=1), deals=1)
    told = list(match.opening)
    for seat, move in [(1, "S4"), (2, "pass"), (3, "S6"), (0, "pass"), (2, "pass"), (0, "S3")]:
        told += match.apply(seat, move)
    replay = Replay.of_log(match_log(HOUSE, told) | {"given_hands": True, "players": ["\ud800", "", "", ""]}, "en")
    await replay.enter("score")
    sheet = " ".join(printed(replay.page).split())
    assert "1 2 East East-West +3, from 2 to 5. 2, 5" in sheet and "In the lead: East-West." in sheet
    await replay.enter("end")
    assert "In the lead: East-West." in at_the_end(replay)


async def test_timeouts_are_marked_and_warned_of_and_the_forfeit_names_its_seat_in_replays_too(client):
    settings = MatchSettings(autoplay=False, clock={"move_ms": 50, "max_timeouts": 2})
    hands = ["SA S3 S4", "C3 C4 C5", "D5 D6 D7", "C7 D7 D8"]
    position = {"rules": Rules.competition(), "previous_order": [1, 2, 3]}
    async with seated(client, hands, settings=settings, **position) as (terminal, _):
        await terminal.shows("You forfeited after too many timeouts.")
        await terminal.shows("single ♠3 (timed out)", "single ♣3 (timed out)")
        news = printed(*(news.text for news in terminal.scene.feed.news))
        match_id = terminal.scene.access.match_id
    assert "You ran out of time, so the server chose the card. 1 more, and the team forfeits." in news
    assert "Winner: Them." in news
    assert "Right returned ♣3 to You (timed out)" in news

    log = json.loads(await client.get_match_log(match_id))
    for replay in (await Replay.of_match(client, match_id, "en"), Replay.of_log(log, "en")):
        await replay.enter("end")
        for text in ("South paid ♠A to East (timed out)", "3 (timed out)", "South (Ann) forfeited after too many time"):
            assert text in at_the_end(replay)


async def test_a_crash_and_the_autoplay_that_follows_are_explained(client):
    hands, settings = ["S3 S4", "C5 C6", "D6 D7", "C7 C8"], MatchSettings(clock={"max_timeouts": 1})
    async with seated(client, hands, settings=settings, leader=3) as (terminal, move):
        await terminal.shows("Waiting for Left")
        await report_fault(terminal.scene.access.client, "oops")
        await terminal.shows("Crash reported: You.")
        await terminal.shows("The server plays for you after too many crashes.")
        await move(3, "C8")
        await terminal.shows("pass (autoplay)")
        terminal.enter("lang")
        await terminal.shows("你因多次崩溃被托管。")
