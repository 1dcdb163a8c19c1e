"""Builds, and the kinds of bot that are not plain Python."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

from guandan.runner.launcher import BadBot, BotSpec, build_bot
from guandan.runner.sandbox import Limits
from tests import needs
from tests.processes import run_guandan
from tests.sandbox.slots import run, working_sandbox

SOURCES = {
    "g++": {"main.cpp": '#include <cstdio>\nint main() { std::puts("built"); }'},
    "go": {"go.mod": "module bot\n", "main.go": 'package main\nfunc main() { println("built") }'},
}


def source_folder(parent, build, files=()):
    (parent / "source").mkdir()
    for name, text in dict(files).items():
        (parent / "source" / name).write_text(text)
    return BotSpec("source", ("./bot",), folder=parent / "source", build=("sh", "-c", build))


@pytest.mark.slow
@pytest.mark.parametrize(("compiler", "build"), [("g++", "g++ -O2 -o bot main.cpp"), ("go", "go build -o bot .")])
async def test_a_compiled_bot_is_built_and_run_in_the_sandbox(sandbox, tmp_path, compiler, build):
    if not sandbox.runtime.shows(Path(needs.program(compiler)).resolve()):
        sandbox = await working_sandbox([Path(needs.program(compiler)).resolve().parent.parent])
    built = await build_bot(source_folder(tmp_path, build, SOURCES[compiler]), tmp_path / "built", sandbox)
    assert (built.folder, built.build) == (tmp_path / "built", ())
    assert await run(sandbox, built.command, Limits(), folder=built.folder) == ("", "built\n")
    assert not (tmp_path / "source/bot").exists()


@pytest.mark.slow
async def test_java_collects_its_garbage_before_it_passes_the_memory_limit(sandbox, tmp_path):
    loop = "for (int i = 0; i < 10000; i++) last = new byte[100000];"
    (tmp_path / "A.java").write_text(
        f"class A {{ static byte[] last; public static void main(String[] a) {{ {loop} }} }}"
    )
    if not sandbox.runtime.shows(java := Path(needs.program("java")).resolve()):
        sandbox = await working_sandbox([java.parent.parent])
    ending, output = await run(sandbox, ["java", "A.java"], Limits(memory_mb=256), folder=tmp_path)
    assert ending == "", output


@pytest.mark.parametrize("is_sandboxed", [False, True])
async def test_a_build_that_fails_or_is_slow_leaves_only_its_output(sandbox, tmp_path, is_sandboxed):
    spec = source_folder(tmp_path, "printf 'main.c:1: \\033[1merror\\n'; exit 1")
    for each, seconds, problem in [
        (spec, 60, r"exited with code 1:\nmain.c:1:  \[1merror$"),
        (replace(spec, build=("sleep", "60")), 0.2, "took more than 0.2 s"),
    ]:
        with pytest.raises(BadBot, match=problem):
            await build_bot(each, tmp_path / "built", sandbox if is_sandboxed else None, seconds=seconds)
        assert not (tmp_path / "built").exists()


async def test_what_a_build_leaves_cannot_lead_outside_or_fill_the_disk(sandbox, tmp_path):
    (tmp_path / "private").write_text("private")
    links = f"ln -s {tmp_path}/private absolute; ln -s ../private relative; ln -s . here; ln -s here/.. above"
    spec = source_folder(tmp_path, f"{links}; mkfifo pipe; echo >bot; chmod 4777 bot; ln -s bot alias; ln -s loop loop")
    built = await build_bot(spec, tmp_path / "built", sandbox)
    assert sorted(os.listdir(built.folder)) == ["alias", "bot", "here"]  # noqa: PTH208
    assert (built.folder / "bot").stat().st_mode & 0o7777 == 0o755
    for build, problem in [
        ("truncate -s 2G sparse", "larger than 1024 MB"),
        ("mkdir -p " + "a/" * 1500, "too deeply"),
        ("mkdir -p " + f"{'a' * 200}/" * 15, "too deeply"),
    ]:
        with pytest.raises(BadBot, match=problem):
            await build_bot(replace(spec, build=tuple(build.split())), tmp_path / "other", sandbox)


@pytest.mark.slow
def test_a_check_builds_first_and_shows_the_whole_traceback_and_the_position(sandbox, tmp_path):
    source = """
from guandan.client import Bot
import generated

def step(depth):
    return other(depth - 1) if depth else {}["absent"]

def other(depth):
    return step(depth)

class Deep(Bot):
    def choose(self, turn):
        try:
            step(generated.DEPTH)
        except KeyError as error:
            raise ValueError("no move") from error
"""
    spec = source_folder(tmp_path, "", {"deep.py": source, "bot.toml": 'build = "echo DEPTH = 20 > generated.py"'})
    result = run_guandan("bot", "check", spec.folder, "--sandbox", "--only", "leads", "--json")
    (failed,) = [check for check in json.loads(result.stdout)["checks"] if check["status"] == "failed"]
    assert result.returncode == 1 and "to lead, holding" in failed["position"] and "--sandbox" in failed["replay"]
    assert failed["output"].count('File "/bot/deep.py"') == 43 and "ValueError: no move" in failed["output"]
