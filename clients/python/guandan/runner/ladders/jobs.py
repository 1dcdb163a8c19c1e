"""Does one job of a ladder: checks a version, or plays an encounter."""

import asyncio
import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Final

from guandan.client import Client, ClientError, Ladders
from guandan.client.client import connection_of
from guandan.client.stream import report_fault
from guandan.runner.checking import check_bot
from guandan.runner.checking.review import CheckResult
from guandan.runner.checking.scenarios import BOT_SEAT
from guandan.runner.figures import percent
from guandan.runner.ladders.cache import VersionCache
from guandan.runner.ladders.feedback import conduct_note, end_of_log, last_bytes, without_paths, without_sdk_frames
from guandan.runner.ladders.machine import find_trouble, is_machines_fault
from guandan.runner.launcher import BadBot, BotSpec, LaunchedBot, Launcher
from guandan.runner.sandbox import Limits, Sandbox, SandboxUnavailable
from guandan.v1 import ladder_pb2 as pb
from guandan.v1 import tournament_pb2
from guandan.v1.runner_service_pb2 import ClaimJobResponse
from guandan.v1.tournament_service_pb2 import WatchTournamentRequest
from guandan.v1.tournament_service_pb2_grpc import TournamentServiceStub
from guandan.wire import rules_from_wire

_LOG_BYTES: Final = 64_000
_SLOT_LOG_BYTES: Final = 15_000
_CHECK_LOG_BYTES: Final = 8_000
# A slow bot is checked for about this long, and passes if it has done nothing wrong by then.
_CHECK_SECONDS: Final = 30
# Bots are told that the encounter has ended, and may have something to print.
_SECONDS_FOR_BOTS_TO_EXIT: Final = 1
_CRASH_POLL_SECONDS: Final = 0.5
_TRIES: Final = 2
# These endings come before a bot's code is run, or from outside its sandbox.
_SANDBOX_FAILURES: Final = ("could not be started", "lost the process that guards it")


@dataclass(frozen=True)
class JobTools:
    """What all the jobs of one runner share."""

    client: Client
    sandbox: Sandbox
    runtime: Sequence[Path]
    cache: VersionCache
    private_server: Callable[[Path], AbstractAsyncContextManager[Client]]
    """Starts a server with its files in a folder, and gives its admin's client."""


class Job:
    """Its attributes are the report, which is fit to send however `run` ends."""

    def __init__(self, tools: JobTools, ladder_id: str, claim: ClaimJobResponse) -> None:
        self.ladder_id, self.claim = ladder_id, claim
        self.disturbance = ""
        """Each trouble of the runner's own during the job, in words."""
        self.has_passed = False
        self.rejection = ""
        self.think_ms = 0.0
        self.logs: list[str] = []
        self.outcome = "unfinished"
        """For the runner's own log."""
        self._tools, self._settings = tools, claim.settings
        self._rules = rules_from_wire(claim.settings.rules)
        self._limits = Limits(**{field.name: value for field, value in claim.settings.limits.ListFields()})
        self._folder = tools.sandbox.new_path()

    def __str__(self) -> str:
        job = self.claim.job
        if job.HasField("check"):
            return f"check of {job.check.name} v{job.check.version}"
        sides = " against ".join(f"{side.name} v{side.version}" for side in job.encounter.sides)
        return f"encounter {job.encounter.number}, {sides}"

    def disturb(self, cause: str) -> None:
        if cause not in self.disturbance:
            self.disturbance += f"{', and ' if self.disturbance else ''}{cause}"

    async def run(self) -> None:
        """Cancelling it stops its bots."""
        try:
            self._folder.mkdir()
            await (self._check() if self.claim.job.HasField("check") else self._play())
        finally:
            await asyncio.to_thread(shutil.rmtree, self._folder, ignore_errors=True)

    async def _check(self) -> None:
        for _ in range(_TRIES):
            try:
                async with self._tools.cache.prepared(self.ladder_id, self.claim.versions[0], self._rules) as spec:
                    rejection = await self._examine(spec)
            except BadBot as error:
                rejection = self._blame(error)
            if not rejection or not await self._deserves_another_try(rejection):
                break
        self.has_passed, self.rejection = not rejection, without_paths(rejection, self._tools.sandbox)
        self.outcome = "rejected" if rejection else f"passed, at {self.think_ms:.0f} ms a move"

    async def _examine(self, spec: BotSpec) -> str:
        """Why the bot is rejected, or ""."""
        clock, folder, failure = self._settings.clock, Path(mkdtemp(dir=self._folder)), None
        longest_move, ready_seconds = (clock.move_ms + clock.bank_ms) / 1000, clock.ready_ms / 1000
        async with self._tools.private_server(folder) as admin:
            with suppress(TimeoutError):
                async with asyncio.timeout(ready_seconds + longest_move + _CHECK_SECONDS):
                    results = await check_bot(
                        spec,
                        admin,
                        folder / "bots",
                        self._rules,
                        move_seconds=longest_move,
                        ready_seconds=ready_seconds,
                        sandbox=self._tools.sandbox,
                        limits=self._limits,
                        stop_at_failure=True,
                    )
                    failure = next((result for result in results if result.status == "failed"), None)
            if failure is not None:
                return _explain(failure)
            self.think_ms = await _mean_think_ms(admin)
        return ""

    async def _play(self) -> None:
        client = self._tools.client
        async with AsyncExitStack() as stack:
            specs = [await self._prepare_side(version, stack) for version in self.claim.versions]
            if self.disturbance and any(isinstance(spec, str) for spec in specs):
                return
            started = await Ladders(client).start_encounter(self.ladder_id, self.claim.lease)
            launcher = await stack.enter_async_context(Launcher(client, self._folder, sandbox=self._tools.sandbox))
            sides: list[list[LaunchedBot]] = [[], []]
            notes = ["", ""]
            try:
                for side, (spec, tokens) in enumerate(zip(specs, started.entry_tokens, strict=True)):
                    if isinstance(spec, BotSpec):
                        sides[side] = launcher.launch(spec, tokens.slot_tokens, seed=side + 1, limits=self._limits)
                    elif spec is not None:
                        notes[side] = f"guandan: the bot could not be started: {spec}\n"
                        await self._forfeit(tokens.slot_tokens[0])
                standings = await self._watch_with(sides[0] + sides[1], started.tournament_id)
                await launcher.wait(timeout=_SECONDS_FOR_BOTS_TO_EXIT)
                late = [bot for row in standings.rows if row.tally.timeouts for bot in sides[row.entry] if bot.pid]
                await asyncio.gather(*(bot.note_hang("was still busy when the encounter ended") for bot in late))
                await launcher.stop()
                await self._judge(standings)
                for row in standings.rows:
                    notes[row.entry] += conduct_note(row, self._settings.clock)
            finally:
                self.logs = [self._log_of(bots, note) for bots, note in zip(sides, notes, strict=True)]

    async def _prepare_side(self, version: pb.Version, stack: AsyncExitStack) -> BotSpec | str | None:
        """The bot, or why it cannot start. None for an anchor."""
        if not version.digest:
            return None
        for _ in range(_TRIES):
            try:
                return await stack.enter_async_context(self._tools.cache.prepared(self.ladder_id, version, self._rules))
            except BadBot as error:
                cause = self._blame(error)
            if not await self._deserves_another_try(cause):
                break
        return without_paths(cause, self._tools.sandbox)

    async def _forfeit(self, slot_token: str) -> None:
        """The server does not wait out the ready time for a slot that has crashed as often as the clock allows."""
        slot = self._tools.client.with_token(slot_token)
        for _ in range(self._settings.clock.max_timeouts):
            await report_fault(slot, "the bot could not be started")

    async def _watch_with(self, bots: list[LaunchedBot], tournament_id: str) -> tournament_pb2.Standings:
        """The standings at the end. Raises `SandboxUnavailable` as soon as the sandbox fails one of the bots."""
        watching = asyncio.create_task(self._watch(tournament_id))
        try:
            while not watching.done():
                await asyncio.wait([watching], timeout=_CRASH_POLL_SECONDS)
                for crash in (crash for bot in bots for crash in bot.crashes if crash.startswith(_SANDBOX_FAILURES)):
                    raise SandboxUnavailable(f"a bot {crash}")
            return watching.result()
        finally:
            watching.cancel()
            await asyncio.gather(watching, return_exceptions=True)

    async def _watch(self, tournament_id: str) -> tournament_pb2.Standings:
        connection = connection_of(self._tools.client)
        watch, has_opened = TournamentServiceStub(connection.channel).WatchTournament, False

        def open_stream(metadata: tuple[tuple[str, str], ...]) -> Any:
            nonlocal has_opened
            # A server can restart between two renewals of the lease, but not without cutting this stream.
            if has_opened:
                self.disturb("the connection to the server was cut")
            has_opened = True
            return watch(WatchTournamentRequest(tournament_id=tournament_id), metadata=metadata)

        standings = tournament_pb2.Standings()
        async with aclosing(connection.follow(open_stream)) as messages:
            async for message in messages:
                if message.HasField("tournament"):
                    standings = message.standings
        return standings

    async def _judge(self, standings: tournament_pb2.Standings) -> None:
        if any(row.tally.timeouts or row.tally.crashes or row.forfeits for row in standings.rows):
            await self._look_for_trouble()
        rows = sorted(standings.rows, key=lambda row: row.entry)
        pairs = max((row.pairs for row in rows), default=0)
        self.outcome = f"{' to '.join(percent(row.score) for row in rows)} in {pairs} pair{'s' * (pairs != 1)}"

    def _blame(self, error: BadBot) -> str:
        if is_machines_fault(error):
            self.disturb(str(error))
        return str(error)

    async def _deserves_another_try(self, cause: str) -> bool:
        """The sandbox may have failed only for a moment. A bot can forge the words, so they disturb nothing."""
        await self._look_for_trouble()
        return not self.disturbance and any(words in cause for words in _SANDBOX_FAILURES)

    async def _look_for_trouble(self) -> None:
        """A bot is blamed only if the machine passes a test that no bot has a part in."""
        if not self.disturbance:
            self.disturb(await find_trouble(self._tools.runtime))

    def _log_of(self, bots: list[LaunchedBot], note: str) -> str:
        outputs = [without_sdk_frames(end_of_log(bot.log, _SLOT_LOG_BYTES)) for bot in bots]
        text = "".join(f"--- seat {seat} ---\n{output}" for seat, output in enumerate(outputs) if output) + note
        if text and self.disturbance:
            text += "guandan: the runner had trouble of its own, so no pair with a timeout or a crash counts\n"
        return last_bytes(without_paths(text, self._tools.sandbox), _LOG_BYTES)


def _explain(failure: CheckResult) -> str:
    output = last_bytes(without_sdk_frames(failure.output), _CHECK_LOG_BYTES)
    parts = {"Position: ": failure.position, "In Python: ": failure.python, "Its output ended with:\n": output}
    details = [label + text.rstrip() for label, text in parts.items() if text]
    return "\n".join([f'The bot failed the check "{failure.check}": {failure.why}', *details])


async def _mean_think_ms(admin: Client) -> float:
    actions = think_ms = 0
    async for match in admin.list_matches():
        if not match.HasField("end_time"):
            # A seat's counts are shown only once its match is over.
            with suppress(ClientError):
                await admin.abort_match(match.id)
        tally = (await admin.get_match(match.id)).snapshot.match.seats[BOT_SEAT].tally
        actions, think_ms = actions + tally.actions, think_ms + tally.think_ms
    return think_ms / max(actions, 1)
