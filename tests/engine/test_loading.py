"""Match logs as data."""

import gzip
import io
import json
import pickle
import random
import tempfile

import pytest

from guandan.engine import Match, Phase, Position, seen_by
from guandan.engine.events import DealEnded, DealStarted, MatchEnded
from guandan.engine.logs import FaultFound, Unreadable, first_fault, load_match, match_log, read_logs, turns
from tests.engine.tables import COMPETITION, HOUSE, played_out, random_move, random_rules
from tests.engine.test_logs import FORFEITED, PROOF, SECRET, THREE_DEALS, WON, changed

SHORT = Position(hands=["S3 S9", "SK S5", "S4 C9", "HR S6"], previous_order=(0, 2, 1))


def views(match):
    return [match.view(seat) for seat in range(4)]


@pytest.mark.parametrize("seed", range(4))
def test_the_turns_of_a_log_are_those_that_were_played(seed):
    rng = random.Random(seed)
    match = Match(random_rules(rng), seed=seed + 1, deals=3, start=Position(level="A", level_team=seed % 2))
    events, played = list(match.opening), []
    while not match.is_over:
        seat, action = random_move(match, rng)
        played.append((match.view(seat), action))
        events += match.apply(seat, action)
    log = json.loads(json.dumps(match_log(match.rules, events)))
    loaded = list(turns(log))

    assert [turn.move for turn in loaded] == list(range(len(played)))
    # A log does not say which of two seats paid or returned first.
    assert [(turn.view, turn.action) for turn in loaded if turn.view.phase is Phase.PLAY] == [
        (view, action) for view, action in played if view.phase is Phase.PLAY
    ]
    assert {(turn.view.hand, turn.action) for turn in loaded} == {(view.hand, action) for view, action in played}
    deal_ends = [event for event in events if isinstance(event, DealEnded)]
    for turn in loaded:
        assert (turn.deal_end, turn.match_end) == (deal_ends[turn.view.deal_number - 1], events[-1])
        assert (turn.source, turn.player) == ("player", None)
    assert views(load_match(log)) == views(match)
    assert (load_match(log).is_over, load_match(log).winner) == (True, match.winner)

    turn = rng.choice(loaded)
    resumed = pickle.loads(pickle.dumps(load_match(log, turn.move).copy()))
    for later in loaded[turn.move :]:
        assert resumed.view(later.view.seat) == later.view
        resumed.apply(later.view.seat, later.action)
    assert views(resumed) == views(match)


def test_every_move_of_a_match_that_was_won_can_be_loaded():
    for turn in turns(WON):
        assert load_match(WON, move=turn.move).view(turn.view.seat) == turn.view
        assert turn.match_end == MatchEnded(0)
    assert load_match(WON, turn.move + 1).winner == 0


def test_the_servers_moves_are_named_and_an_unfinished_match_has_no_outcome():
    loaded = list(turns(FORFEITED))
    assert [turn.source for turn in loaded] == [
        *("timeout", "player", "autoplay", "player"),
        *("autoplay", "player", "player", "timeout"),
    ]
    assert {(turn.deal_end, turn.match_end) for turn in loaded} == {(None, None)}
    assert load_match(FORFEITED).seats_to_act == (0,)


def test_each_turn_names_whoever_held_the_seat():
    log = WON | {"players": list("abcd"), "seat_changes": [{"deal": 0, "action": 2, "players": list("wxyz")}]}
    assert "".join(turn.player for turn in turns(log))[:8] == "dbacabyz"


def test_a_match_in_play_loads_wherever_it_stops():
    events = played_out(Match(HOUSE, secret=SECRET, deals=2, start=SHORT))
    second = max(index for index, event in enumerate(events) if isinstance(event, DealStarted))
    last_play, first_end = second - 3, events[second - 1]
    for count in range(1, second + 8):
        log = match_log(HOUSE, events[:count], given_hands=True, **PROOF)
        match, loaded = load_match(log), list(turns(log))
        assert not match.is_over
        assert match.view(0).deal_number == (2 if count > last_play else 1)
        assert all(turn.match_end is None for turn in loaded)
        assert [turn.deal_end for turn in loaded[:1]] in ([], [first_end if count > last_play else None])
        if count > last_play:
            assert (
                load_match(log, sum(turn.view.deal_number == 1 for turn in loaded)).view(1).hand
                == events[second].hands[1]
            )


def test_a_match_with_no_deal_has_no_turn_and_cannot_be_loaded():
    log = match_log(HOUSE, [], ended="aborted")
    assert list(turns(log)) == []
    with pytest.raises(Unreadable, match="no cards were dealt"):
        load_match(log)


@pytest.mark.parametrize("move", [-1, 19])
def test_a_move_outside_the_log(move):
    with pytest.raises(IndexError, match=f"the log has 18 moves, so move must be from 0 to 18, not {move}"):
        load_match(WON, move)


def seen_by_seat_0(start):
    events = [seen_by(event, 0) for event in Match(COMPETITION, start=start).opening]
    return match_log(COMPETITION, events, given_hands=start is not None)


@pytest.mark.parametrize("load", [turns, load_match, lambda log: load_match(log, 0)])
@pytest.mark.parametrize(
    ("log", "error", "message"),
    [
        (changed(WON, "deals.0.actions.1", [1, "Single", "5", ["S5"]]), FaultFound, "^deal 0, action 1: S5 does not"),
        (changed(THREE_DEALS, "deals.2.actions", []), FaultFound, "^deal 2: the actions stop with seat"),
        (changed(WON, "deals.0.hands.1", 7), Unreadable, r"^deals\[0\].hands\[1\]: expected a list"),
        (seen_by_seat_0(None), FaultFound, "^deal 0: seat 1's hand is missing"),
        (seen_by_seat_0(SHORT), FaultFound, "^deal 0: seat 1's hand is missing"),
        ("match.jsonl", Unreadable, "expected an object, found 'match.jsonl'"),
    ],
)
def test_a_bad_log_is_refused_at_once(load, log, error, message):
    with pytest.raises(error, match=message) as raised:
        load(log)
    if error is FaultFound:
        assert pickle.loads(pickle.dumps(raised.value)).fault == first_fault(log)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_of_logs(encoding, tmp_path):
    data = f"{json.dumps(WON)}\r\n\r\n{json.dumps(FORFEITED)}".encode(encoding)
    (tmp_path / "plain").write_bytes(data)
    with (tmp_path / "plain").open("rb") as plain, gzip.open(io.BytesIO(gzip.compress(data))) as packed:
        for file in (plain, packed, io.BytesIO(data)):
            assert list(read_logs(file)) == [WON, FORFEITED]
            assert not file.closed


def test_a_file_that_was_cut_off_gives_its_whole_lines_first():
    logs = read_logs(io.BytesIO(f"{json.dumps(WON)}\n{json.dumps(WON)[:90]}".encode()))
    assert next(logs) == WON
    with pytest.raises(Unreadable, match=r"^line 2: not JSON"):
        next(logs)


@pytest.mark.parametrize("kept_bytes", [20, -20])
def test_a_compressed_file_that_was_cut_off_is_unreadable(kept_bytes):
    packed = gzip.compress(json.dumps(WON).encode())
    with gzip.open(io.BytesIO(packed[:kept_bytes])) as file, pytest.raises(Unreadable, match="cut off"):
        list(read_logs(file))


@pytest.mark.parametrize("buffering", [-1, 0])
@pytest.mark.parametrize("temporary_file", [tempfile.NamedTemporaryFile, tempfile.SpooledTemporaryFile])
def test_any_file_that_is_open_for_bytes_is_read(temporary_file, buffering):
    with temporary_file(buffering=buffering) as file:
        file.write(json.dumps(WON).encode())
        file.seek(0)
        assert list(read_logs(file)) == [WON]


def test_a_whole_file_of_logs_is_not_taken_for_one():
    with pytest.raises(Unreadable, match="expected an object, found a Python "):
        turns(read_logs(io.BytesIO(json.dumps(WON).encode())))


@pytest.mark.parametrize("file", ["match.jsonl", io.StringIO("{}")])
def test_a_path_or_a_text_file_is_told_how_to_open_it(file):
    with pytest.raises(TypeError, match=r'use open\(path, "rb"\)'):
        list(read_logs(file))


def test_an_empty_file_is_refused():
    with pytest.raises(Unreadable, match="holds no match log"):
        list(read_logs(io.BytesIO(b"\n")))
