"""`match` and `tournament run` with bots as strangers hand them in."""

import json
import os
import signal
import sys
import tempfile
import zipfile

import pytest

from guandan.runner.temporary_folders import TemporaryFolder
from tests.archives.test_archives import Unflagged
from tests.bridges.bots import HERE, botzone, njupt
from tests.cli.test_tournament import matches_over, started, wait_until, write
from tests.needs import program
from tests.processes import GUANDAN, run_guandan
from tests.runner.test_bot_folders import BOT, write_folder

USES_ITS_FOLDER = """
from bot.weights import WEIGHTS
assert WEIGHTS == "1"
open("Testscore/score", "x").close()
"""
PACKAGE = {"bot/__init__.py": "", "bot/weights.py": "WEIGHTS = open('数据/weights').read()", "数据/weights": "1"}


def windows_zip(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(Unflagged(f"张三\\{name}".replace("/", "\\"), "gbk"), content)


def faults_by_bot(report):
    faults = ("timeouts", "illegal", "crashes", "forfeits")
    assert all(row["actions"] for row in report["standings"]), report
    return {row["bot"]: sum(row[fault] for fault in faults) for row in report["standings"]}


@pytest.mark.slow
def test_every_kind_of_bot_plays_in_the_sandbox(tmp_path):
    program("bwrap")
    write(tmp_path / "lone.py", f"import os\nassert not os.path.exists({str(tmp_path / 'cup.toml')!r})\n{BOT}")
    windows_zip(tmp_path / "python.zip", {"bot.py": USES_ITS_FOLDER + BOT, "Testscore/": "", **PACKAGE})
    start = "#!/bin/sh\r\ntest -f built && exec python -m guandan.client.host random\r\n"
    windows_zip(tmp_path / "built.zip", {"bot.toml": 'run = "exec:./start"\r\nbuild = "touch built"', "start": start})
    njupt_client = "open('data').close()\n" + (HERE / "njupt_client.py").read_text()
    write_folder(tmp_path / "njupt", {"bot.toml": 'run = "njupt:python c.py"', "c.py": njupt_client, "data": ""})
    botzone_bot = "import os\nassert os.environ['USER'] == 'root'\n" + (HERE / "botzone_bot.py").read_text()
    write_folder(tmp_path / "botzone", {"bot.toml": 'run = "botzone:python b.py keep-running"', "b.py": botzone_bot})
    write_folder(tmp_path / "tools", {"setting": ""})
    inside = f"exec:sh -c 'test -f {tmp_path}/tools/setting && exec {sys.executable} -m guandan.client.host random'"
    bots = {
        "server": "server:random",
        "python": ["lone.py", "python.zip"],
        "programs": ["built.zip", inside],
        "njupt": ["njupt", njupt()],
        "botzone": ["botzone", botzone("keep-running")],
        "built-in": "random",
    }
    settings = 'rules = "competition"\nformat = "gauntlet"\nboards = 1\nseed = 1\nruntime = ["tools"]\nprivate = true\n'
    settings += "clock.move_seconds = 60\nclock.ready_seconds = 100\nlimits.processes = 100\n[bots]\n"
    write(tmp_path / "cup.toml", settings + "".join(f"{name} = {json.dumps(run)}\n" for name, run in bots.items()))
    done = run_guandan("tournament", "run", tmp_path / "cup.toml", "--sandbox", "--json")
    assert done.returncode == 0, done.stderr
    assert faults_by_bot(json.loads(done.stdout)) == dict.fromkeys(bots, 0), done.stderr


@pytest.mark.slow
def test_three_bots_play_a_round_robin_and_their_folder_is_kept(tmp_path):
    windows_zip(tmp_path / "队.zip", {"bot.py": USES_ITS_FOLDER + BOT, "Testscore/": "", **PACKAGE})
    done = run_guandan("match", "队.zip", "random", "random", "--boards", 1, "--folder", "out", "--json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert (faults_by_bot(report), report["pairs"]) == ({"队.zip": 0, "random": 0}, 3)
    assert len((tmp_path / "out/matches.jsonl").read_text().splitlines()) == 6
    assert len(list((tmp_path / "out").glob("*/Testscore/score"))) == 4


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_broken_entries_are_left_out_and_stay_out_when_the_event_is_resumed(tmp_path):
    write_folder(
        tmp_path,
        {
            "syntax.py": BOT + "def (",
            "dies.py": "import no_such_module\n" + BOT,
            "raises.py": BOT + "    def __init__(self): open('no-weights')",
            "damaged.zip": "PK\3\4",
            "build/bot.toml": 'run = "exec:./a"\nbuild = "echo no compiler; false"',
        },
    )
    causes = {
        "missing.py": "does not exist",
        "syntax.py": "line 4",
        "dies.py": "No module named 'no_such_module'",
        "raises.py": "no-weights",
        "damaged.zip": "make it again",
        "build": "no compiler",
    }
    entries = "".join(f'"{name}" = "{name}"\n' for name in causes)
    write(tmp_path / "cup.toml", f'boards = 20\nconcurrency = 1\n[bots]\na = "random"\n{entries}b = "server:greedy"')
    command = ("tournament", "run", tmp_path / "cup.toml", "--database", tmp_path / "cup.db", "--json")
    assert run_guandan(*command).returncode == 2

    with started(*GUANDAN, *command, "--keep-going") as runner:
        wait_until(lambda: matches_over(tmp_path / "cup.db") >= 2)
        runner.send_signal(signal.SIGINT)
        report = json.loads(runner.communicate()[0])
    assert report["state"] == "paused"
    assert [each["bot"] for each in report["left_out"]] == list(causes)
    assert all(causes[each["bot"]] in each["why"] for each in report["left_out"]), report["left_out"]

    write(tmp_path / "syntax.py", BOT)
    done = run_guandan(*command, "--keep-going")
    resumed = json.loads(done.stdout)
    assert (done.returncode, resumed["id"], resumed["pairs"]) == (0, report["id"], 20)
    assert faults_by_bot(resumed) == {"a": 0, "b": 0}
    assert "syntax.py is left out: it was left out when the event began" in done.stderr


@pytest.mark.slow
def test_the_next_run_removes_the_folders_of_a_killed_one_and_no_others(tmp_path, monkeypatch):
    temporary, building = write_folder(tmp_path / "tmp", {"guandan-mine/notes": ""}), tmp_path / "building"
    build = f"mkdir -p a/b && chmod 555 a && touch {building} && sleep 100"
    windows_zip(tmp_path / "team.zip", {"bot.py": BOT, "bot.toml": f'build = "{build}"'})
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    kept = TemporaryFolder("kept")
    kept.keep()
    with started(
        *GUANDAN, "match", tmp_path / "team.zip", "random", env=os.environ | {"TMPDIR": str(temporary)}
    ) as run:
        wait_until(building.exists)
        in_use = set(temporary.iterdir())
        with TemporaryFolder("next") as own:
            assert len(in_use) > 3 and set(temporary.iterdir()) == in_use | {own}
        run.kill()
        run.wait()

        def only_the_users_are_left():
            with TemporaryFolder("next") as own:
                return set(temporary.iterdir()) == {own, kept.path, temporary / "guandan-mine"}

        wait_until(only_the_users_are_left)
