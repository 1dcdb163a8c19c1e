"""`guandan play` as a process, with no terminal."""

import asyncio
import json
import os
import re
import sys

import pytest

from guandan.cli.main import main
from tests.processes import run_guandan
from tests.terminal.screens import at_a_terminal


def play(*arguments, typed="", **environment):
    return run_guandan("play", *arguments, input=typed, env=os.environ | {"LC_ALL": "C.UTF-8"} | environment)


def test_a_script_plays_a_deal_and_replays_its_log(tmp_path):
    log = tmp_path / "games.jsonl"
    played = play("--deals", 1, "--pace-ms", 0, "--bot", "greedy", "--log", log, typed="hint\n\n" * 3 + "auto\n")
    assert (played.returncode, played.stderr) == (0, "")
    assert "✓" in played.stdout
    assert "The match is over" in played.stdout.splitlines()[-1]
    assert len(json.loads(log.read_text())["deals"][0]["order"]) == 3

    replayed = play("--replay", log, typed="n\n99999\nend\n", PYTHONIOENCODING="ascii")
    assert (replayed.returncode, replayed.stderr) == (0, "")
    for text in ("wild H2*", "Step 2 of", "no such step", "Deal 1: 1st"):
        assert text in replayed.stdout


@pytest.mark.slow
def test_a_person_at_a_plain_terminal_resigns_a_timed_match_and_plays_again(tmp_path):
    log = tmp_path / "games.jsonl"
    options = ["--plain", "--minutes", "90", "--no-autoplay", "--pace-ms", "0", "--bot", "greedy", "--log", str(log)]
    with at_a_terminal("play", *options) as (process, converse):
        converse("", "Match time left: ")
        converse("?", "your team forfeits the match")
        converse("leave", "leaving forfeits the match")
        converse("say good luck", "You: Good luck!")
        converse("resign", "Type resign again")
        converse("resign", "Resigned: Us. Winner: Them.")
        converse("rematch", "Deal 1 is played")
        converse("quit", "")
        assert process.wait(30) == 0
    assert len({json.loads(line)["origin"]["match_id"] for line in log.read_text().splitlines()}) == 2
    assert "Resigned: South-North. Winner: East-West." in play("--replay", log, typed="end\n").stdout


async def test_leaving_a_remote_table_and_returning_to_it(server, tmp_path):
    async def visit(*arguments):
        result = await asyncio.to_thread(play, *arguments, XDG_STATE_HOME=str(tmp_path))
        assert result.returncode == 0, result.stderr
        return result.stdout

    first = await visit("--server", server.grpc_address, "--private", "--pace-ms", 0, "--seed", 3)
    way_back = first.splitlines()[-1].removeprefix("Return with: guandan play").split()
    hands = [re.findall("^     .*[♠♥♣♦].*", shown, re.MULTILINE) for shown in (first, await visit(*way_back))]
    assert hands[0] == hands[1] != []
    assert "gd_" not in first
    assert [path.stat().st_mode & 0o777 for path in tmp_path.glob("guandan/seats/*")] == [0o600]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--join a --watch b", "--join and --watch do not go together"),
        ("--join a --deals 2", "--join and --deals do not go together"),
        ("--watch a --no-autoplay", "--watch and --no-autoplay do not go together"),
        ("--bots 1", "name one with --server"),
        ("--seat 1", "--seat goes with --join"),
        ("--rules poker", "house"),
        ("--server nonsense --list", "not a server's address"),
        ("--replay absent.jsonl", "cannot read absent.jsonl"),
        ("--replay odd.jsonl", "odd.jsonl, line 1"),
        ("--replay odd.jsonl --line 7", "no match log on line 7"),
        ("--log no/folder.jsonl", "cannot write"),
    ],
)
def test_bad_usage_gets_one_line(arguments, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "odd.jsonl").write_text("[]\n")
    monkeypatch.setattr(sys, "argv", ["guandan", "play", *arguments.split()])
    with pytest.raises(SystemExit, match="2"):
        main()
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
