"""Runs a bot's build command."""

import asyncio
import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Final

from guandan.client.bot_files import BadBot
from guandan.portability import join_command
from guandan.runner.launcher.launching import inherited_environment, last_lines
from guandan.runner.launcher.specs import BotSpec
from guandan.runner.sandbox import Limits, Sandbox
from guandan.runner.temporary_folders import TemporaryFolder
from guandan.supervisor.copying import copy_folder
from guandan.supervisor.process import SupervisedProcess

BUILD_LIMITS: Final = Limits(memory_mb=2048, processes=256, cpu_cores=2, disk_mb=1024, open_files=1024, output_kb=256)
_LINES_SHOWN: Final = 40
# There is no network, so Go should say at once that a module is not vendored.
_SANDBOX_VARIABLES: Final = {"GOPROXY": "off", "GOTOOLCHAIN": "local", "GOFLAGS": "-buildvcs=false"}


async def build_bot(spec: BotSpec, target: Path, sandbox: Sandbox | None, *, seconds: float = 300) -> BotSpec:
    """Build a copy of the bot's folder in `target`, which must be missing or empty, and return the built bot.

    A bot with no folder is returned as it is. After a failure `target` is gone, and `BadBot` has the end of the output.
    """
    if spec.folder is None:
        return spec
    target = target.absolute()
    if target.exists() and any(target.iterdir()):
        raise BadBot(f"cannot build in {target}, which is not empty")
    try:
        with TemporaryFolder("build-log") as scratch:
            log = scratch / "log"
            if failure := await _build(spec.folder, spec.build, target, sandbox, log, seconds):
                output = [line for line in last_lines(log, _LINES_SHOWN) if not line.startswith("guandan: the bot")]
                raise BadBot(
                    "\n".join([f"the build `{join_command(spec.build)}` {failure}{':' * bool(output)}", *output])
                )
    except BaseException as error:
        await asyncio.to_thread(shutil.rmtree, target, ignore_errors=True)
        if isinstance(error, OSError):
            raise BadBot(f"the bot cannot be built: {error}") from None
        raise
    return replace(spec, folder=target, build=())


async def _build(
    folder: Path, command: tuple[str, ...], target: Path, sandbox: Sandbox | None, log: Path, seconds: float
) -> str:
    if command and sandbox is not None:
        async with sandbox.stage(folder) as files:
            start = sandbox.start(command, files, BUILD_LIMITS, log, environment=_SANDBOX_VARIABLES, keep_in=target)
            return await _wait(await start, seconds)
    await asyncio.to_thread(copy_folder, os.fspath(folder), os.fspath(target))
    if not command:
        return ""
    environment, log_bytes = inherited_environment(), BUILD_LIMITS.output_kb * 1024
    return await _wait(
        await SupervisedProcess.start(command, target, environment, log=log, log_bytes=log_bytes), seconds
    )


async def _wait(process: SupervisedProcess, seconds: float) -> str:
    try:
        done, _ = await asyncio.wait([process.ended], timeout=seconds)
        return process.ended.result() if done else f"took more than {seconds:g} s"
    finally:
        await process.stop()
