"""Gets a plan's bots ready before any play: opens the sandbox, runs the builds, and tries whether the bots start."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Final, TypeAlias

from guandan.client import Client
from guandan.runner.checking import check_bot
from guandan.runner.launcher import BadBot, BotSpec, build_bot
from guandan.runner.sandbox import open_sandbox
from guandan.runner.temporary_folders import TemporaryFolder
from guandan.runner.toml_files import Mistake
from guandan.runner.tournaments.plan import Entrant, Plan
from guandan.runner.tournaments.terminal import open_console
from guandan.v1 import tournament_pb2 as pb
from guandan.wire import rules_from_wire

_DEFAULT_READY_SECONDS: Final = 60
_LEAST_READY_SECONDS: Final = 20
_TRIALS_AT_ONCE: Final = 4
TRIAL_MOVE_SECONDS: Final = 3

Trial: TypeAlias = Callable[[Plan, Entrant, BotSpec, Path], Awaitable[str]]
"""Starts a bot once, in that folder. Says why if it never gets ready or crashes before its first move, and else ""."""


@asynccontextmanager
async def prepare_plan(
    plan: Plan, private: Sequence[Path], open_trial: AbstractAsyncContextManager[Trial]
) -> AsyncIterator[Plan]:
    """Yield the plan with its sandbox and its built bots, which last until the block ends. Raises `Mistake`.

    `private` are the organiser's paths, which no bot may get. `open_trial` is entered only if `plan.keeps_going`.
    """
    if plan.file.sandbox:
        sandbox = await open_sandbox([plan.base / os.path.expanduser(path) for path in plan.file.runtime])  # noqa: PTH111
        for path in private:
            sandbox.check_hidden(path)
            for bot in plan.launched:
                if bot.folder and Path(os.path.realpath(path)).is_relative_to(os.path.realpath(bot.folder)):
                    raise Mistake(f"the bot {bot.text} could read {path}, which is in its folder: keep the two apart")
        plan = replace(plan, sandbox=sandbox)
    with TemporaryFolder("built") as scratch:
        builds: dict[BotSpec, BotSpec] = {}
        entrants = [await _build_entrant(plan, entrant, scratch, builds) for entrant in plan.entrants]
        if plan.keeps_going:
            trials = asyncio.Semaphore(_TRIALS_AT_ONCE)
            async with open_trial as trial:
                entrants = await asyncio.gather(
                    *(_try_entrant(plan, each, trial, scratch, trials) for each in entrants)
                )
        _check_enough_are_left(plan, entrants)
        yield replace(plan, entrants=entrants)


async def _build_entrant(plan: Plan, entrant: Entrant, scratch: Path, builds: dict[BotSpec, BotSpec]) -> Entrant:
    console = open_console(stderr=True)
    try:
        for bot in entrant.bots:
            if bot and bot.build and bot not in builds:
                console.print(f"Building {entrant.shown_name}")
                builds[bot] = await build_bot(bot, Path(mkdtemp(dir=scratch)), plan.sandbox)
    except BadBot as error:
        if plan.keeps_going:
            return replace(entrant, bots=(), problem=str(error))
        failure, _, output = str(error).partition("\n")
        if output:
            console.print(output)
        raise Mistake(f"bot {entrant.shown_name!r}: {failure.removesuffix(':')}") from None
    return replace(entrant, bots=tuple(bot and builds.get(bot, bot) for bot in entrant.bots))


async def _try_entrant(plan: Plan, entrant: Entrant, trial: Trial, scratch: Path, trials: asyncio.Semaphore) -> Entrant:
    for bot in dict.fromkeys(bot for bot in entrant.bots if bot and not bot.is_built_in):
        async with trials:
            if problem := await trial(plan, entrant, bot, Path(mkdtemp(dir=scratch))):
                return replace(entrant, problem=problem)
    return entrant


def trial_ready_seconds(plan: Plan) -> float:
    return max(plan.file.clock.ready_seconds or _DEFAULT_READY_SECONDS, _LEAST_READY_SECONDS)


@asynccontextmanager
async def trials_on(open_server: Callable[[], AbstractAsyncContextManager[Client]]) -> AsyncIterator[Trial]:
    """`open_server` gives the admin of a new server."""
    async with open_server() as admin:
        yield partial(_try_on_server, admin)


async def _try_on_server(admin: Client, plan: Plan, entrant: Entrant, bot: BotSpec, folder: Path) -> str:
    checks = await check_bot(
        bot,
        admin,
        folder,
        rules_from_wire(plan.settings.rules),
        only="connects",
        move_seconds=TRIAL_MOVE_SECONDS,
        ready_seconds=trial_ready_seconds(plan),
        sandbox=plan.sandbox,
        limits=plan.limits_of(entrant),
    )
    for check in checks:
        dies_before_moving = check.why.startswith(("it crashed", "its process")) and not check.has_moved
        if check.status == "failed" and (check.check == "connects" or dies_before_moving):
            return "\n".join([check.why, *check.output.splitlines()])
    return ""


def _check_enough_are_left(plan: Plan, entrants: Sequence[Entrant]) -> None:
    broken = [entrant for entrant in entrants if entrant.problem]
    if broken and len(entrants) - len(broken) < 2:
        cause = "fewer than two bots can play"
    elif broken and broken[0] is entrants[0] and plan.settings.format == pb.FORMAT_GAUNTLET:
        cause = "a gauntlet cannot do without its first bot"
    else:
        return
    for entrant in broken:
        open_console(stderr=True).print(f"{entrant.shown_name} is broken: {entrant.problem}")
    raise Mistake(cause)
