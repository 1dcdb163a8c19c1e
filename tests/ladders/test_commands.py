"""`guandan ladder`, as a lecturer and a class use it."""

import asyncio
import csv
import io
import json
import os
import re
import subprocess
import sys
import time
import zipfile
from dataclasses import fields
from types import SimpleNamespace

import httpx
import pytest

from guandan.cli import ladder_setup
from guandan.cli.main import main
from guandan.client import Client, Ladders
from guandan.runner.ladders.file import read_ladder_file
from guandan.runner.ladders.rosters import import_roster
from guandan.runner.toml_files import Mistake
from guandan.runner.tournaments.results import Row
from guandan.server import Settings
from tests.ladders.background import Background, is_running, wait_until
from tests.needs import ROOT
from tests.processes import run_guandan
from tests.sandbox.slots import working_sandbox

STARTER = (ROOT / "clients/python/guandan/client/starter.py").read_text(encoding="utf-8")
RAISES = STARTER.replace("if turn.partner_is_winning:", "if turn.to_beat and {}['no such key']:")
NOISY = STARTER + "\nprint('\\x1b[2Jbuilt', open('stamp').read())\n"
LADDER = """
rules = "competition"
boards = 1
deadline = "2099-01-15"
roster = "class.csv"
[clock]
move_seconds = 30
[final]
boards = 1
"""


@pytest.fixture
def guandan(monkeypatch, capsys, tmp_path):
    """Runs `guandan ladder` in this process, which saves a second for each command."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["guandan", "ladder", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert (stop.value.code or 0) == code, out + err
        return SimpleNamespace(out=out, err=err, json=lambda: json.loads(out))

    return run


def sheet(path):
    return list(csv.DictReader(io.StringIO(path.read_text(encoding="utf-8-sig"))))


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_ladder_runs_from_its_file_to_its_grades(guandan, tmp_path, monkeypatch):
    asyncio.run(working_sandbox())
    file, links = tmp_path / "course.toml", tmp_path / "class.links.csv"
    file.write_text(LADDER)
    (tmp_path / "class.csv").write_text("ID;Name;Team\n1;A;Red\n2;B;Red\n3;C;蓝队\n", encoding="utf-8")
    run = ["ladder", "run", file, "--grpc-port", 0, "--http-port", 0, "--cores", 2]

    with Background(tmp_path / "first.log", *run) as first:
        banner = first.wait_for("Ctrl-C stops it")
        site, ladder, invite = re.search(r"(http://\S+)/#/ladder/(\w+)\?invite=(\S+)", banner).groups()
        assert "Only this machine can reach it" in banner
        assert "Thu 15 Jan 2099 23:59:59" in banner
        assert httpx.get(site).status_code == 200
        host = (tmp_path / "course.organiser-link").read_text().strip().removeprefix(f"{site}/#/ladder/{ladder}?token=")
        assert host not in banner
        assert {path.stat().st_mode & 0o777 for path in (links, tmp_path / "course.organiser-link")} == {0o600}
        monkeypatch.setenv("GUANDAN_SERVER", re.search(r"GUANDAN_SERVER=(\S+)", banner)[1])
        tokens = {row["Team"]: row["token"] for row in sheet(links)}
        tokens["Eve"] = guandan("join", ladder, "--invite", invite, "--name", "Eve", "--json").json()["token"]
        submit_good_and_bad_bots(guandan, tmp_path, ladder, tokens)

        # A runner that dies is replaced, and none outlives the command.
        (runner,) = [each for each in first.descendants if each.cmdline()[2:5] == ["-m", "guandan.cli", "runner"]]
        runner.kill()
        wait_until(lambda: first.output.count("serving ladder") == 2)
        descendants = first.descendants
        first.process.kill()
        wait_until(lambda: not any(map(is_running, descendants)))

    file.write_text(LADDER.replace("competition", "house"))
    refused = run_guandan(*run)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert "course.toml: rules cannot be changed" in refused.stderr

    file.write_text("title = 'Spring <b>'\nsite_url = 'https://example.edu'\n" + LADDER)
    with (tmp_path / "class.csv").open("a") as roster:
        roster.write("4;D;Late\n")
    with Background(tmp_path / "second.log", *run, "--job-lease-seconds", 5) as second:
        banner = second.wait_for("Ctrl-C stops it")
        assert "Going on with the stored ladder. Changed: title." in banner
        assert f"https://example.edu/#/ladder/{ladder}?invite={invite}" in banner
        rows = sheet(links)
        assert [row["token"] for row in rows[:3]] == [tokens["Red"], tokens["Red"], tokens["蓝队"]]
        assert [row["link"] for row in rows] == [
            f"https://example.edu/#/ladder/{ladder}?token={r['token']}" for r in rows
        ]
        assert rows[3]["Team"] == "Late"
        monkeypatch.setenv("GUANDAN_SERVER", re.search(r"GUANDAN_SERVER=(\S+)", banner)[1])
        practise_and_read_logs(guandan, tmp_path, ladder, tokens, host)
        monkeypatch.setenv("GUANDAN_TOKEN", host)
        use_the_controls(guandan, ladder, tokens, invite)
        close_and_export(guandan, tmp_path, ladder, tokens)
        second.process.terminate()
        assert second.process.wait(60) == 0
        assert "Traceback" not in second.output

    # A closed ladder's results stay in reach, though its settings differ from the file's.
    file.write_text("title = 'Over'\n" + LADDER.replace("2099", "2001"))
    with Background(tmp_path / "third.log", *run) as third:
        assert "Changed: title." in third.wait_for("Ctrl-C stops it")


async def test_a_restart_keeps_a_deadline_that_was_put_off_until_the_file_is_saved_again(server, admin, tmp_path):
    file, ladders = tmp_path / "course.toml", Ladders(admin)
    file.write_text("deadline = 2099-01-01T00:00:00Z")

    async def restart(saved_at):
        os.utime(file, (saved_at, saved_at))
        await ladder_setup._open_or_resume(admin, read_ladder_file(file), Settings(), server)
        return await anext(ladders.list_ladders())

    ladder = await restart(time.time() - 60)
    ladder.settings.deadline.seconds += 86_400
    await ladders.update_ladder(ladder.id, ladder.settings)
    assert (await restart(time.time() - 60)).settings.deadline.ToDatetime().day == 2
    assert (await restart(time.time() + 60)).settings.deadline.ToDatetime().day == 1


async def test_a_first_try_with_a_bad_roster_leaves_no_ladder(server, admin, tmp_path):
    (tmp_path / "course.toml").write_text('roster = "class.csv"')
    (tmp_path / "class.csv").write_text("姓名\n李雷\n", encoding="gbk")
    with pytest.raises(Mistake, match=r"class\.csv: the roster is not a CSV file in UTF-8"):
        await ladder_setup._open_or_resume(admin, read_ladder_file(tmp_path / "course.toml"), Settings(), server)
    assert not [each async for each in Ladders(admin).list_ladders()]


def submit_good_and_bad_bots(guandan, folder, ladder, tokens):
    def submit(name, bot, *flags, code=0):
        return guandan("submit", ladder, bot, "--token", tokens[name], *flags, code=code)

    (folder / "blue").mkdir()
    (folder / "blue/bot.toml").write_text('build = "cat /proc/sys/kernel/random/uuid > stamp"')
    for name, text in {"red.py": STARTER, "raises.py": RAISES, "typo.py": "class A(Bot:", "blue/a.py": NOISY}.items():
        (folder / name).write_text(text)
    assert submit("蓝队", "blue", "--json").json() == {"version": 1, "state": "checking"}
    assert submit("Red", "red.py", "--wait", "--json").json() == {"version": 1, "state": "active"}
    typo = submit("Red", "typo.py", "--wait", "--json", code=1).json()
    assert (typo["version"], typo["state"]) == (2, "rejected")
    assert typo["report"].startswith("typo.py, line 1:")
    report = submit("Red", "raises.py", "--wait", code=1).out
    for part in (
        "Version 3 is rejected",
        "Position: level",
        "turn_at(",
        'raises.py", line 8',
        "KeyError: 'no such key'",
    ):
        assert part in report
    assert re.search(r'Traceback.*\n  File "(.*?)"', report)[1] == "/bot/raises.py"
    for private in (folder, ROOT, sys.prefix, "guandan-sandbox-"):
        assert str(private) not in report
    listed = guandan("versions", ladder, "--token", tokens["Red"]).out
    assert re.findall(r"^(\d)\t(\w+)", listed, re.M) == [("3", "rejected"), ("2", "rejected"), ("1", "active")]
    assert "the token that joining gave" in guandan("submit", ladder, "red.py", code=2).err
    assert "no such ladder" in guandan("submit", "\udcff", "red.py", code=2).err
    assert "bot.toml" in submit("Eve", "exec:./a.out", code=2).err
    assert submit("蓝队", "blue", "--wait", "--json").json() == {"version": 1, "state": "active"}


def practise_and_read_logs(guandan, folder, ladder, tokens, host):
    blue, stamps = ("--token", tokens["蓝队"]), set()
    for rival in ("greedy", "red"):
        number, kind, state, *_ = guandan("practice", ladder, rival, "--wait", *blue).out.split("\t")
        assert (kind, state) == ("practice", "complete")
        log = guandan("log", ladder, number, *blue).out
        assert "\x1b" not in log
        found = re.findall(r"built ([\w-]{36})", log)
        assert len(found) == 4
        stamps.update(found)
    assert len(stamps) == 1, "it was built more than once"
    assert "built" not in guandan("log", ladder, number, "--token", tokens["Red"]).out
    assert "private" in guandan("log", ladder, number, "--entrant", "蓝队", "--token", tokens["Red"], code=2).err
    assert "not this entrant's" in guandan("log", ladder, number, "--token", tokens["Eve"], code=2).err
    assert guandan("log", ladder, number, "--token", host).out.count("===") == 4
    assert f"{number}\tpractice" in guandan("encounters", ladder, *blue).out

    assert guandan("download", ladder, "--entrant", "蓝队", "--token", host).out == "蓝队-v1.zip\n"
    with zipfile.ZipFile(folder / "蓝队-v1.zip") as archive:
        assert archive.read("a.py").decode() == NOISY
    assert "exists" in guandan("download", ladder, "red.py", *blue, code=2).err
    assert (folder / "red.py").read_text() == STARTER
    assert "private" in guandan("download", ladder, "stolen.py", "--entrant", "Red", *blue, code=2).err
    assert not (folder / "stolen.py").exists()


def use_the_controls(guandan, ladder, tokens, invite):
    assert "did you mean 'Eve'" in guandan("withdraw", ladder, "Evee", code=2).err
    for verb in ("withdraw", "reinstate", "disqualify"):
        guandan(verb, ladder, "eve", "--reason", f"asked to {verb}")
    new = guandan("replace-token", ladder, "Red").out.strip()
    assert "ask its issuer for a new one" in guandan("versions", ladder, "--token", tokens["Red"], code=2).err
    tokens["Red"] = new
    assert "still allow" in guandan("versions", ladder, "--token", new).err
    assert "still allow" not in guandan("versions", ladder, "--entrant", "Eve").err
    guandan("revoke", ladder, "Late")
    assert [line.split("\t")[2] for line in guandan("tokens", ladder).out.splitlines()] == ["", "Red", "蓝队", "Eve"]
    assert guandan("invite", ladder).out.strip() == invite != guandan("invite", ladder, "--replace").out.strip()
    kinds = [line.split("\t")[2] for line in guandan("actions", ladder).out.splitlines()]
    assert kinds[:6] == ["replace-invite", "revoke-token", "replace-token", "disqualify", "reinstate", "withdraw"]
    assert re.match(r"runner\t\S+\t2 at once", guandan("queue", ladder).out)


def close_and_export(guandan, folder, ladder, tokens):
    assert "These are the results of the final" in guandan("close", ladder, "--wait").out
    number = re.search(r"^(\d+)\tfinal", guandan("encounters", ladder).out, re.M)[1]
    assert "no pair 2" in guandan("replay", ladder, number, 2, code=2).err
    guandan("replay", ladder, number, 1)
    guandan("close", ladder, "--wait")
    assert re.search(r"pair 1\tvoid.*\n\tpair 2\t\d+%", guandan("encounters", ladder, "--number", number).out)
    assert guandan("list").out == f"{ladder}\tfinished\t4\tSpring <b>\n"
    assert "closed" in guandan("submit", ladder, "red.py", "--token", tokens["Red"], code=2).err
    assert "still allow" not in guandan("versions", ladder, "--token", tokens["Red"]).err

    rows = guandan("standings", ladder, "--json", "--csv", "grades.csv", "--html", "report.html").json()["standings"]
    keys = [*(field.name for field in fields(Row)), "version", "place", "anchor"]
    assert all(list(row) == keys and row["timeouts"] == row["crashes"] == 0 for row in rows)
    assert {row["bot"] for row in rows if row["place"]} == {"Red", "蓝队"}
    assert {row["ID"] for row in sheet(folder / "grades.csv")} >= {"1", "2", "3", "4"}
    columns = "ID,Name,Team,entrant,status,place,version,elo,elo_low,elo_high,score,pairs"
    assert ",".join(sheet(folder / "grades.csv")[0]) == columns
    report = (folder / "report.html").read_text(encoding="utf-8")
    assert "Spring &lt;b&gt;" in report
    assert "Cross table" in report
    guandan("standings", ladder, "--csv", "public.csv", "--token", "")
    assert list(sheet(folder / "public.csv")[0]) == keys

    created = guandan("create", ROOT / "docs/examples/ladder.toml", "--json", "--token", admin_token(folder)).json()
    assert guandan("invite", created["id"], "--token", created["host_token"]).out.strip() == created["invite"]
    (folder / "other.toml").write_text("rules = 'competition'\nboards = 7")
    assert (
        "Changed: title, boards."
        in guandan("update", created["id"], "other.toml", "--token", created["host_token"]).out
    )
    guandan("delete", created["id"], "--token", admin_token(folder))
    guandan("standings", created["id"], code=2)


def admin_token(folder):
    return (folder / "course.db.admin-token").read_text()


def test_without_a_sandbox_nothing_is_started(tmp_path):
    (tmp_path / "a.toml").write_text("")
    for command in (["ladder", "run", tmp_path / "a.toml", "--grpc-port=0", "--http-port=0"], ["runner"]):
        refused = run_guandan(*command, env=os.environ | {"PATH": str(tmp_path)})
        assert refused.returncode == 2
        assert "the sandbox needs" in refused.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a.toml"]


def test_an_entrants_commands_load_nothing_that_needs_linux():
    modules = "guandan.cli.main, guandan.client.ladders, guandan.archives, guandan.runner.ladders.results"
    code = f"import sys, {modules}, guandan.runner.tournaments.terminal; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in loaded if re.match(r"resource$|guandan\.(runner\.sandbox|supervisor|server)", name)] == []


async def test_no_link_and_no_other_file_is_lost_by_importing_rosters(admin, tmp_path):
    ladders, roster, links = Ladders(admin), tmp_path / "class.csv", tmp_path / "links.csv"
    ladder = (await ladders.create_ladder()).ladder.id

    async def enter(text, target=links):
        roster.write_text(text)
        return await import_roster(ladders, ladder, roster, target, name_column="", site_url="http://a", relink=False)

    assert str(await enter("Name\nAnn\n")) == f"1 new entrant. The personal links are in {links}"
    first = sheet(links)
    links.unlink()
    await enter("Name\nAnn\n")
    assert sheet(links) == first
    assert [(await enter("Name\nBob\nAnn\n")).added for _ in range(2)] == [1, 0]
    both = sheet(links)
    assert [row["Name"] for row in both] == ["Ann", "Bob"]
    assert both[:1] == first

    # Other columns do not fit the sheet, and the roster is never written over.
    assert "links-2.csv, except those that were made earlier" in str(await enter("ID,Name\n1,Ann\n3,Cy\n"))
    assert [bool(row["token"]) for row in sheet(tmp_path / "links-2.csv")] == [False, True]
    assert (await enter("Name,link,token\nDi,,\n", roster)).sheet == tmp_path / "class-2.csv"
    assert (sheet(links), roster.read_text()) == (both, "Name,link,token\nDi,,\n")


@pytest.mark.parametrize("settings", [{"max_calls_per_second": 2}])
async def test_a_file_of_many_parts_goes_up_and_down_in_spite_of_the_rate_limit(server, admin, tmp_path):
    created = await Ladders(admin).create_ladder()
    token = (await Ladders(admin).join_ladder(created.ladder.id, created.invite, "Ann")).token
    (tmp_path / "big.py").write_bytes(b"".join(b"#%7d\n" % line for line in range(11 * 131_072 // 9 - 1)))
    async with Client(server.grpc_address, token, retry_for=0) as client:
        version = await Ladders(client).submit(created.ladder.id, tmp_path / "big.py")
        await Ladders(client).download(created.ladder.id, version, tmp_path / "copy.py")
    assert (tmp_path / "copy.py").read_bytes() == (tmp_path / "big.py").read_bytes()
