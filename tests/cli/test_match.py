import asyncio
import json
import signal
import subprocess
import time

import pytest

from guandan.client import Client, Position, person, remote_bot
from tests.cli.test_tournament import FAULTY_BOT, family_of, started, wait_until
from tests.processes import GUANDAN, run_guandan


def match(*arguments, code=0, **options):
    done = run_guandan("match", *arguments, "--json", **options)
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout), done.stderr


def logs_in(path):
    assert run_guandan("verify", path).returncode == 0
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.slow
def test_the_same_seed_gives_the_same_log_at_any_concurrency(tmp_path):
    logs = [tmp_path / "one.jsonl", tmp_path / "many.jsonl"]
    for log, concurrency in zip(logs, (1, 8), strict=True):
        arguments = ["--boards", 3, "--tribute", "--switch", "low-runs=on", "--concurrency", concurrency]
        report, warnings = match("random", "random", *arguments, "--seed", 7, "--log", log)
    assert logs[0].read_bytes() == logs[1].read_bytes()
    assert "seed" in warnings
    assert [(row["bot"], row["deals"], row["illegal"]) for row in report["standings"]] == [("random", 6, 0)] * 2
    first, twin, *rest = logs_in(logs[0])
    assert (len(rest), first["rules"], first["switches"]) == (4, "house", {"low_runs": True})
    assert first["deals"][0]["hands"] == twin["deals"][0]["hands"]
    assert first["deals"][0]["actions"] != twin["deals"][0]["actions"]


@pytest.mark.parametrize(("matches", "pairs"), [(1, 0), (3, 1)])
@pytest.mark.slow
def test_an_odd_match_is_played_and_counted_but_not_rated(tmp_path, matches, pairs):
    report, _ = match("greedy", "random", "--rules", "competition", "--matches", matches, "--log", tmp_path / "log")
    logs, rows = logs_in(tmp_path / "log"), report["standings"]
    assert len({log["origin"]["match_id"] for log in logs}) == matches == sum(row["matches_won"] for row in rows)
    assert [log["origin"]["tournament_id"] for log in logs] == [logs[0]["origin"]["match_id"].split("-")[0]] * matches
    assert sum(row["first_outs"] for row in rows) == rows[0]["deals"] == sum(len(log["deals"]) for log in logs)
    assert [(row["pairs"], row["elo"] is not None) for row in rows] == [(pairs, bool(pairs))] * 2


@pytest.mark.slow
@pytest.mark.parametrize("rules", ["house", "competition"])
def test_twenty_whole_matches_verify(tmp_path, rules):
    report, _ = match("heuristic", "random", "--rules", rules, "--matches", 20, "--seed", 1, "--log", tmp_path / "log")
    assert len(logs_in(tmp_path / "log")) == 20
    best = report["standings"][0]
    assert best["bot"] == "heuristic"
    assert best["first_outs"] >= 0.9 * best["deals"]


@pytest.mark.slow
def test_a_bot_that_cannot_start_loses_without_the_ready_time_being_waited(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    report, notes = match("exec:false", "greedy", "--boards", 5, "--ready-seconds", 3600, code=1)
    _, failing = report["standings"]
    assert (failing["bot"], failing["forfeits"], failing["first_outs"]) == ("exec:false", 10, 0)
    assert failing["crashes"] >= 3
    assert "exited with code 1" in notes


@pytest.mark.slow
def test_a_bot_that_dies_on_import_gets_its_traceback_and_no_verdict(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (tmp_path / "net.py").write_text("import no_such_module\n" + FAULTY_BOT.format("pass"))
    done = run_guandan("match", "net.py", "random", "--boards", 2, cwd=tmp_path)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "No verdict: net.py made no move of its own.")
    assert "Traceback" in done.stderr and "No module named 'no_such_module'" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "options"),
    [
        ("pass\n    def __init__(self): 1 / 0", ["--sprt"]),
        ("1 / 0", []),
        ("1 / 0", ["--tribute"]),
    ],
    ids=["constructor", "every-turn", "every-turn-but-tribute"],
)
def test_a_bot_that_always_raises_gets_its_traceback_and_no_verdict(tmp_path, monkeypatch, body, options):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (tmp_path / "net.py").write_text(FAULTY_BOT.format(body))
    report, notes = match("net.py", "random", "--boards", 2, "--seed", 1, *options, code=1, cwd=tmp_path)
    assert (report["failed"], [row["elo"] for row in report["standings"]]) == (["net.py"], [None, None])
    assert "Traceback" in notes and "ZeroDivisionError" in notes


@pytest.mark.slow
@pytest.mark.parametrize(("others", "code"), [("ab", 0), ("a", 1)])
def test_a_tournament_fails_only_if_fewer_than_two_bots_played(tmp_path, others, code):
    (tmp_path / "net.py").write_text(FAULTY_BOT.format("1 / 0"))
    entries = "".join(f"{name} = 'server:greedy'\n" for name in others)
    (tmp_path / "cup.toml").write_text(f"boards = 1\n[bots]\nnet = 'net.py'\n{entries}")
    done = run_guandan("tournament", "run", "cup.toml", "--json", cwd=tmp_path)
    assert (done.returncode, json.loads(done.stdout)["failed"]) == (code, ["net"])
    assert "ZeroDivisionError" in done.stderr


def test_ctrl_c_pressed_again_and_again_still_gives_the_results():
    with started(*GUANDAN, "match", "random", "random", "--json", stderr=subprocess.PIPE) as runner:
        wait_until(lambda: len(family_of(runner)) >= 5)
        for _ in range(10):
            runner.send_signal(signal.SIGINT)
            time.sleep(0.02)
        printed, notes = runner.communicate()
    assert (runner.returncode, json.loads(printed)["state"], "Traceback" in notes) == (130, "cancelled", False)


async def test_a_lost_server_is_not_waited_for_in_silence(server_process):
    address = server_process.start().grpc_address
    async with Client(address, server_process.admin_token) as client:
        table = await client.create_match([remote_bot(), *[person()] * 3], start=Position(leader=0))
        command = (*GUANDAN, "bot", "run", "greedy", "--server", address, "--token", table.seat_tokens[0])
        bot = await asyncio.create_subprocess_exec(*command, stderr=subprocess.PIPE)
        try:
            async for news in client.watch_match(table.match.id):
                if any(event.HasField("played") for event in news.events):
                    break
            server_process.kill()
            line = (await bot.stderr.readline()).decode()
            assert line.startswith("retrying after") and address in line
        finally:
            bot.kill()
            await bot.wait()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("random best", "'best' is not a bot"),
        ("random random --boards 0", "--boards should be greater than or equal to 1"),
        ("random random --boards 2 --matches 2", "not both"),
        ("random random --rules poker", "--rules should be 'house' or 'competition'"),
        ("random random --move-seconds nan", "--move-seconds should be a finite number"),
        ("random random --switch low_runs=maybe", "on or off"),
        ("random random --log no/such/folder", "cannot write no/such/folder"),
        ("random random --sprt --elo0 30", "elo0 must be below elo1"),
    ],
)
@pytest.mark.slow
def test_bad_usage_gets_one_line(arguments, cause):
    done = run_guandan("match", *arguments.split())
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr
