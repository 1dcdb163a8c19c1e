"""Typed cards, phrases, seats and logs, with no screen."""

import asyncio
import json
from hashlib import sha256
from string import Formatter

import pytest

from guandan.client import ClientError
from guandan.engine import Kind, Malformed, Match, NotHeld, Rank, Rules, events, parse_cards, parse_choice
from guandan.engine.logs import match_log
from guandan.engine.logs.reading import read_log
from guandan.engine.logs.verifying import replayed_events
from guandan.terminal.joining import SavedSeats, create_table, join_table, list_tables
from guandan.terminal.phrases import PHRASES
from guandan.terminal.replay import BadLog, Replay
from guandan.terminal.seated_table import SeatedTable
from guandan.terminal.typed_play import read_play
from guandan.terminal.words import player_name
from guandan.v1.match_pb2 import EndReason, MatchSettings, TableMessage

HAND = parse_cards("S5 H5 C5 ST SJ H2 S2 SB HR")


@pytest.mark.parametrize(
    ("line", "meant", "report"),
    [
        ("5s, ♥5", "S5 H5", None),
        ("55", "H5 C5", None),
        ("５５ｗ ＝６", "H2 H5 C5", 6),
        ("h5 55", "H5 C5 S5", None),
        ("2", "S2", None),
        ("22", "S2 H2", None),
        ("10j br 报5", "ST SJ SB HR", 5),
        ("pair 5: 5 w", "pair 5: H2 H5", None),
        ("不出", "pass", None),
    ],
)
def test_bare_ranks_spare_wilds_and_straight_flushes(line, meant, report):
    assert read_play(line, HAND, Rank.TWO, avoid=parse_cards("S5")) == (parse_choice(meant), report)


@pytest.mark.parametrize(
    ("line", "error"), [("5555", NotHeld), ("ww", NotHeld), ("5x", Malformed), ("y: 5", Malformed)]
)
def test_what_cannot_be_read(line, error):
    with pytest.raises(error):
        read_play(line, HAND, Rank.TWO)


def test_both_languages_say_the_same_things():
    assert {kind.name for kind in Kind} | {*EndReason.keys(), *TableMessage.keys()[1:]} <= PHRASES.keys()
    for english, chinese in PHRASES.values():
        assert {part[1] for part in Formatter().parse(english) if part[1]} == {
            part[1] for part in Formatter().parse(chinese) if part[1]
        }


def test_a_name_cannot_command_the_terminal():
    assert player_name("\x1b[2J\u202e[b]\n").plain == "?[2J?[b]?"


@pytest.mark.parametrize("rules", [Rules.house(), Rules.competition()])
async def test_a_log_replays_as_the_match_was_played(rules):
    match = Match(rules, seed=5, deals=4)
    told, hands = list(match.opening), []
    while not match.is_over:
        view = match.view(match.seat_to_act)
        told += match.apply(view.seat, view.legal_actions[0])
        if isinstance(told[-1], events.Played):
            hands = [match.view(seat).hand for seat in range(4)]
            step = sum(isinstance(e, events.Played | events.DealStarted) or hasattr(e, "transfers") for e in told)
    log = match_log(rules, told)
    seen = replayed_events(read_log(log))
    assert [e for e in seen if not isinstance(e, events.CardChosen)] == [
        e for e in told if not isinstance(e, events.CardChosen)
    ]
    replay = Replay.of_log(log, "en")
    await replay.enter(str(step))
    assert replay.feed.deal.hands == hands

    log["deals"][1]["actions"].pop(0)
    with pytest.raises(BadLog, match="deal 2 breaks the rules"):
        Replay.of_log(log, "en")


async def test_a_click_adds_to_the_selection_while_the_server_is_being_asked(client):
    access = await create_table(client, "Ann", MatchSettings(), bots=3, strategy="greedy", seed=3)
    table = SeatedTable(access, "en")
    table.snapshot = (await access.client.get_match(access.match_id)).snapshot
    first, second = table.cards[0], table.cards[-1]
    previewing = asyncio.create_task(table.preview(table.draft_after_click(first, False)))
    await asyncio.sleep(0)
    assert parse_cards(table.draft_after_click(second, False)) == (first, second)
    await previewing


async def test_a_saved_token_returns_to_wherever_its_player_sits_now(client, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    saved, folder = SavedSeats(), tmp_path / "guandan/seats"
    ann = await create_table(client, "Ann", MatchSettings(is_private=True), bots=0, strategy="greedy", seed=None)
    match_id = ann.match_id
    # A file as release 0.1.0 named it.
    folder.mkdir(parents=True)
    old_name = sha256(f"{client.server} {match_id} 0".encode()).hexdigest()[:32]
    (folder / f"{old_name}.json").write_text(json.dumps({"seat_token": ann.seat_token}))
    await ann.client.move_to_seat(match_id, 3)
    assert (await join_table(client, match_id, "", None, saved)).seat_token == ann.seat_token
    bo = await join_table(client.with_token(ann.invitation), match_id, "Bo", 0, saved)
    saved.save(bo)
    for seat, player in [(3, ann), (0, bo)]:
        assert (await join_table(client, match_id, "", seat, saved)).seat_token == player.seat_token
    for player in (ann, bo):
        await player.client.leave_match(match_id)
    again = await join_table(client, match_id, "Ann", 1, saved)
    assert (await again.client.get_match(match_id)).snapshot.seat == 1


async def test_joining_takes_a_seat_once(client, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    match_id = (await create_table(client, "Ann", MatchSettings(), bots=2, strategy="greedy", seed=None)).match_id
    assert await list_tables(client) == [f"{match_id}  waiting   Ann, greedy, -, greedy"]
    joined = await join_table(client, match_id, "Bo", None, saved := SavedSeats())
    with pytest.raises(ClientError, match="the table is full"):
        await join_table(client, match_id, "Cy", None, saved)
    assert (await join_table(joined.client, match_id, "", None, saved)).client is joined.client
    assert (await joined.client.get_match(match_id)).snapshot.seat == 2
    saved.save(joined)
    assert (await join_table(client, match_id, "", None, saved)).seat_token == joined.seat_token
    with pytest.raises(BadLog, match="stay hidden"):
        await Replay.of_match(client, match_id, "en")
