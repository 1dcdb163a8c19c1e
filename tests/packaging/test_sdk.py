"""`guandan-sdk` in a fresh environment: alone, and beside `guandan`."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata

import pytest

from guandan.client import built_in_bot, remote_bot
from guandan.v1 import match_pb2
from tests import needs
from tests.needs import ROOT
from tests.packaging.installing import SDK, Venv, build_wheel
from tests.test_readme import example_in

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

SDK_PACKAGES = {"engine", "bots", "v1", "wire", "client"}
REQUIREMENTS = tomllib.loads((SDK / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]

REFUSED_MOVE = """
import asyncio
from guandan.client import Client, ClientError, Position, person

async def main():
    async with Client({address!r}, {token!r}) as admin:
        start = Position(hands=["S3", "S4", "S5", "S6"], leader=0)
        table = await admin.create_match([person()] * 4, start=start)
        client = admin.with_token(table.seat_tokens[0])
        turn = (await client.get_match(table.match.id)).snapshot.turn
        try:
            await client.act(table.match.id, turn, "SA")
        except ClientError as error:
            print(error.reason)

asyncio.run(main())
"""

WHICH_COPY = """
import importlib
from guandan.engine.build import BUILD
files = [importlib.import_module(f"guandan.{name}").__file__ for name in "engine bots v1 wire client".split()]
print(*{"sdk" if "/guandan_sdk/" in file else "guandan" for file in files}, BUILD)
"""

WHY_NO_ENVIRONMENT = """
try:
    import guandan.env
except ImportError as error:
    print(error)
"""


def oldest_from_a_folder():
    if sys.version_info >= (3, 13):
        needs.missing("the oldest grpcio has no wheel for this Python")
    return [SDK, *(requirement.replace(">=", "==") for requirement in REQUIREMENTS)]


def newest_from_git():
    needs.program("git")
    return [f"git+{ROOT.as_uri()}#subdirectory=clients/python"]


@pytest.mark.parametrize("requirements", [oldest_from_a_folder, newest_from_git])
async def test_the_sdk_alone_plays_the_readmes_bot(tmp_path, server, admin, requirements):
    venv = Venv(tmp_path / "venv")
    await asyncio.to_thread(venv.install, *requirements())
    assert len(list(metadata.distributions(path=[str(venv.site_packages)]))) <= 6
    assert venv.import_every_module() == SDK_PACKAGES
    assert venv.output_of(WHICH_COPY) == "sdk pure Python"
    assert "guandan.env needs numpy: install the extra `env`" in venv.output_of(WHY_NO_ENVIRONMENT)
    (tmp_path / "cautious.py").write_text(example_in("README.md")[0])

    async def run_bot(token):
        command = [venv.python, "-m", "guandan.client.host", "cautious.py"]
        environment = os.environ | {"GUANDAN_SERVER": server.grpc_address, "GUANDAN_TOKEN": token}
        options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True, "timeout": 120}
        return await asyncio.to_thread(subprocess.run, command, **options)

    table = await admin.create_match([remote_bot(), *[built_in_bot("greedy")] * 3], deals=2, seed=1)
    played = await run_bot(table.seat_tokens[0])
    assert played.returncode == 0, played.stderr
    match = (await admin.get_match(table.match.id)).snapshot.match
    assert match.state == match_pb2.MATCH_STATE_FINISHED
    assert (match.seats[0].tally.illegal, match.seats[0].tally.timeouts) == (0, 0)

    refused = await run_bot("no-such-token")
    assert (refused.returncode, "token" in refused.stderr, "Traceback" in refused.stderr) == (2, True, False)
    script = REFUSED_MOVE.format(address=server.grpc_address, token=server.admin_token)
    assert await asyncio.to_thread(venv.output_of, script) == "NOT_HELD"


def test_both_distributions_share_an_environment(tmp_path):
    """The SDK here is compiled and of another version, so a mix of the two copies would show."""
    # Optimising would take most of the test's time.
    compiler = tmp_path / "cc"
    compiler.write_text(f'#!/bin/sh\nexec {needs.program("gcc")} "$@" -O0\n')
    compiler.chmod(0o755)
    copy = tmp_path / "source"
    for part in ("engine", "proto", "server", "clients/python"):
        shutil.copytree(ROOT / part, copy / part, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("LICENSE", "hatch_build.py"):
        shutil.copy(ROOT / name, copy)
    project = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    (copy / "pyproject.toml").write_text(re.sub(r"(?m)^version = .*", 'version = "99.0"', project), encoding="utf-8")
    sdk = build_wheel(copy / "clients/python", tmp_path / "sdk", GUANDAN_COMPILE="require", CC=str(compiler))
    assert sdk.name.startswith("guandan_sdk-99.0-")
    whole = build_wheel(ROOT, tmp_path / "whole", GUANDAN_COMPILE="never")

    venv = Venv(tmp_path / "venv")
    venv.install(sdk)
    assert venv.import_every_module() == SDK_PACKAGES
    for step, in_use in [
        (["install", "--no-deps", whole], "guandan pure Python"),
        (["uninstall", "--yes", "guandan-sdk"], "guandan pure Python"),
        (["install", sdk], "guandan pure Python"),
        (["uninstall", "--yes", "guandan"], "sdk compiled"),
        (["install", "--no-deps", "--editable", ROOT], "guandan pure Python"),
    ]:
        venv.pip(*step, GUANDAN_COMPILE="never")
        assert venv.output_of(WHICH_COPY) == in_use, step
