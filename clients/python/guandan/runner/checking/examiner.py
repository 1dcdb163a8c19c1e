"""Runs the scenarios against a launched bot, which reaches the server through a proxy."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from pathlib import Path
from secrets import token_hex
from typing import Final

from guandan.bots import STRATEGIES
from guandan.client import Client, ClientError, built_in_bot, person, remote_bot
from guandan.engine import Rules
from guandan.runner.checking.proxy import CuttableProxy
from guandan.runner.checking.review import LATE, CheckResult, Review
from guandan.runner.checking.scenarios import BOT_SEAT, CUT_AFTER_MOVES, Others, Scenario, scenarios
from guandan.runner.launcher import BadBot, BotSpec, LaunchedBot, Launcher, build_bot
from guandan.runner.launcher.launching import last_lines
from guandan.runner.sandbox import Limits, Sandbox
from guandan.v1 import match_pb2

_OTHER_SEATS: Final = (1, 2, 3)
_OUTPUT_LINES: Final = 12
_MOST_OUTPUT_LINES: Final = 400
_LONGEST_LINE: Final = 500
_REPORT_STARTS: Final = (
    "Traceback (",
    "panic: ",
    "Exception in thread",
    "guandan: the bot did",
    "guandan: the bot was",
)


async def check_bot(
    spec: BotSpec,
    admin: Client,
    folder: Path,
    rules: Rules,
    *,
    only: str | None = None,
    move_seconds: float = 10,
    ready_seconds: float = 60,
    sandbox: Sandbox | None = None,
    limits: Limits | None = None,
    stop_at_failure: bool = False,
) -> list[CheckResult]:
    """`admin` holds the admin token of a `grpc://` server. The bot's folders and logs are made in `folder`.

    A bot that has a build command is built first, and a build that fails is a failure of the check `connects`.
    """
    clock = match_pb2.Clock(
        move_ms=round(move_seconds * 1000),
        ready_ms=round(ready_seconds * 1000),
        # The first illegal answer or timeout ends the match.
        max_tries=1,
        max_timeouts=1,
        absence_policy=match_pb2.ABSENCE_POLICY_FORFEIT,
    )
    chosen = [each for each in scenarios(rules) if only in (None, each.name)] or scenarios(rules)[:1]
    async with (
        CuttableProxy(admin.server.removeprefix("grpc://")) as proxy,
        Launcher(admin, folder, sandbox=sandbox) as launcher,
    ):
        examiner = _Examiner(spec, admin, proxy, launcher, rules, clock, limits)
        if spec.build:
            try:
                examiner.spec = await build_bot(spec, folder / f"built-{token_hex(4)}", sandbox)
            except BadBot as error:
                why, _, output = str(error).partition(":\n")
                examiner.failures["connects"] = CheckResult("connects", "failed", why, "connects", output=output)
        for scenario in chosen:
            if stop_at_failure and examiner.failures:
                break
            if scenario.applies and "connects" not in examiner.failures:
                await examiner.run(scenario)
    return examiner.results(chosen)


@dataclass
class _Examiner:
    spec: BotSpec
    admin: Client
    proxy: CuttableProxy
    launcher: Launcher
    rules: Rules
    clock: match_pb2.Clock
    limits: Limits | None
    running: tuple[str, LaunchedBot] | None = None
    """The bot's account and process, which serve one scenario after another until a failure."""
    exercised: set[str] = field(default_factory=set)
    failures: dict[str, CheckResult] = field(default_factory=dict)

    def results(self, chosen: Sequence[Scenario]) -> list[CheckResult]:
        has_played = any(each.applies for each in chosen)
        results = {"connects": CheckResult("connects", "passed")} if has_played else {}
        for scenario in chosen:
            if scenario.name in self.exercised:
                results[scenario.name] = CheckResult(scenario.name, "passed")
            else:
                why = "another failure came first" if scenario.applies else "these rules have none"
                results[scenario.name] = CheckResult(scenario.name, "skipped", why)
        return list((results | self.failures).values())

    async def run(self, scenario: Scenario) -> None:
        account, bot = self.running = self.running or await self._launch()
        other = built_in_bot("greedy") if scenario.others is Others.GREEDILY else person()
        created = await self.admin.create_match(
            [remote_bot(account=account), other, other, other],
            rules=self.rules,
            deals=scenario.deals,
            settings=match_pb2.MatchSettings(clock=self.clock),
            start=scenario.start,
            seed=1,
        )
        review = Review(scenario, self.rules)
        playing = asyncio.create_task(self._play(created.match.id, created.seat_tokens, review))
        crashing = asyncio.create_task(bot.crashed.wait())
        try:
            await asyncio.wait([playing, crashing], return_when=asyncio.FIRST_COMPLETED)
            if playing.done():
                playing.result()
            elif bot.crashes:
                review.fail(f"its process {bot.crashes[0]}")
        finally:
            playing.cancel()
            crashing.cancel()
        if review.failure is None and not review.has_started:
            await bot.note_hang(f"was not connected and ready within {self.clock.ready_ms / 1000:g} s")
        elif review.failure is not None and review.failure.why == LATE:
            await bot.note_hang(f"did not answer within {self.clock.move_ms / 1000:g} s")
        if not review.has_started:
            review.fail(f"it was not connected and ready within {self.clock.ready_ms / 1000:g} s")
        elif not review.was_exercised:
            review.fail("the match ended before the bot's turn")
        else:
            self.exercised.add(scenario.name)
        if failure := review.failure:
            # It may be dead or stuck, so the next scenario gets a new process, and a new account.
            await self.launcher.stop([bot])
            self.running = None
            self.failures.setdefault(failure.check, replace(failure, output=_last_output(bot)))

    async def _launch(self) -> tuple[str, LaunchedBot]:
        created = await self.admin.create_account(f"check-{token_hex(4)}")
        through_proxy = {"GUANDAN_SERVER": self.proxy.address}
        (bot,) = self.launcher.launch(
            self.spec, [created.secret], limits=self.limits, restart=False, environment=through_proxy
        )
        return created.account.name, bot

    async def _play(self, match_id: str, tokens: Sequence[str], review: Review) -> None:
        is_scripted = review.scenario.others is not Others.GREEDILY
        async with aclosing(self.admin.watch_match(match_id, after_sequence=0)) as messages:
            async for message in messages:
                for event in message.events:
                    review.read(event)
                if review.failure:
                    return
                if is_scripted and review.has_started and message.events and message.HasField("snapshot"):
                    try:
                        is_scripted = await self._move_others(match_id, tokens, review)
                    except ClientError as error:
                        # The bot has just forfeited, which the next events will explain.
                        if error.reason not in ("WRONG_STATE", "OUT_OF_TURN", "STALE_TURN"):
                            raise

    async def _move_others(self, match_id: str, tokens: Sequence[str], review: Review) -> bool:
        """Make another seat's scripted move, if one is due. Returns False once autoplay has taken those seats over."""
        if review.match.is_over or review.match.seat_to_act == BOT_SEAT:
            return True
        view = review.match.view(review.match.seat_to_act)
        if review.scenario.others is Others.CUT_THE_CONNECTION:
            move, is_done = STRATEGIES["greedy"](view, 0), len(view.history) >= CUT_AFTER_MOVES - 1
            if is_done:
                self.proxy.cut()
        else:
            move, is_done = view.weakest_action, BOT_SEAT in view.order
        await self.admin.with_token(tokens[view.seat]).act(match_id, review.turns_answered[view.seat] + 1, move)
        if is_done:
            for seat in _OTHER_SEATS:
                await self.admin.with_token(tokens[seat]).set_autoplay(match_id, True)
        return not is_done


def _last_output(bot: LaunchedBot) -> str:
    """The last lines, and more if that is needed to show the whole of a traceback with its causes."""
    lines = [line for line in last_lines(bot.log, _MOST_OUTPUT_LINES) if line != "guandan: the bot was stopped"]
    starts = [number for number, line in enumerate(lines) if line.startswith(_REPORT_STARTS)]
    return "\n".join(line[:_LONGEST_LINE] for line in lines[min([*starts, max(0, len(lines) - _OUTPUT_LINES)]) :])
