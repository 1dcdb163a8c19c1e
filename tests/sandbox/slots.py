"""What the sandbox's tests share. The bots in bots/ are bounded, and print "GOT ..." if they obtain anything."""

import asyncio
import json
import shutil
import sys
from pathlib import Path

from guandan.client import Position
from guandan.runner.sandbox import SandboxUnavailable, open_sandbox
from tests import needs

BOTS = Path(__file__).with_name("bots")
HANDS = Position(hands=["S3 C3 S9", "S4 C4 SK", "S5 C5 SA", "S6 C6 SQ"], leader=0)


def bot_folder(name, parent, /, **targets):
    """A folder that can be handed in, holding one of the bots and what it is to look for."""
    folder = Path(parent) / name
    folder.mkdir(parents=True)
    shutil.copy(BOTS / f"{name}.py", folder)
    (folder / "targets.json").write_text(json.dumps(targets, default=str))
    return folder


async def working_sandbox(runtime=()):
    try:
        return await open_sandbox(runtime)
    except SandboxUnavailable as error:
        needs.missing(str(error))


async def until(condition):
    async with asyncio.timeout(90):
        while not (value := condition()):
            await asyncio.sleep(0.02)
    return value


def log_of(bot):
    files = [bot.log.with_name(f"{bot.log.name}.1"), bot.log]
    return "".join(file.read_text(errors="replace") for file in files if file.exists())


async def run(sandbox, command, limits, *, folder=None, **options):
    """Run a command, or Python source, to its end. Returns how it ended, and its output."""
    log = sandbox.new_path()
    async with sandbox.stage(folder) as files:
        words = [sys.executable, "-S", "-c", command] if isinstance(command, str) else command
        process = await sandbox.start(words, files, limits, log, **options)
        try:
            ending = await process.ended
        finally:
            await process.stop()
    return ending, log.read_text() if log.exists() else ""
