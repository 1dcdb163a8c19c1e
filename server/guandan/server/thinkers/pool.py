"""Shares the worker processes fairly between callers, and starts a new one when one dies or hangs."""

from __future__ import annotations

import asyncio
import pickle
import sys
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple

import structlog

from guandan.engine import Action
from guandan.server.errors import Refused, internal, unavailable
from guandan.server.ops.metrics import Metrics
from guandan.server.table.encoding import encode_turn
from guandan.server.table.state import TableState
from guandan.server.table.visibility import Viewer

_WORKER: Final = (sys.executable, "-P", str(Path(__file__).with_name("worker.py")))
_MOST_QUESTIONS_OF_A_CALLER: Final = 64
_ATTEMPTS: Final = 3
# Not Final, so that tests can lower it.
LONGEST_THOUGHT_SECONDS = 30.0

Result = list[list[Action]]


class _Job(NamedTuple):
    question: bytes
    on_done: Callable[[Result | None], None]
    """Gets None if the bot failed."""


class FairQueue:
    """Callers take turns, and so do each caller's matches and tournaments within its turns."""

    def __init__(self) -> None:
        self.length = 0
        self._jobs: dict[str, dict[str, deque[_Job]]] = {}

    def put(self, caller: str, scope: str, job: _Job) -> None:
        self._jobs.setdefault(caller, {}).setdefault(scope, deque()).append(job)
        self.length += 1

    def take(self) -> _Job:
        # Dictionaries keep their order, so taking a key out and putting it back sends it to the end.
        scopes = self._jobs.pop(caller := next(iter(self._jobs)))
        jobs = scopes.pop(scope := next(iter(scopes)))
        job = jobs.popleft()
        if jobs:
            scopes[scope] = jobs
        if scopes:
            self._jobs[caller] = scopes
        self.length -= 1
        return job


class Thinkers:
    """Workers start when they are first needed. A table has one job at most, and a caller a few questions."""

    def __init__(self, most_workers: int, metrics: Metrics) -> None:
        self._most_workers = most_workers
        self._restarts = metrics.worker_restarts
        self._queue = FairQueue()
        self._questions: Counter[str] = Counter()
        self._workers: list[asyncio.Task[None]] = []
        self._idle: list[asyncio.Future[None]] = []
        self._is_closed = False
        metrics.worker_queue.set_function(lambda: self._queue.length)

    def choose(self, state: TableState, seat: int, on_choice: Callable[[Action | None], None]) -> None:
        """Have the seat's built-in bot choose an action. `on_choice` gets None if it failed."""
        strategy = state.seats[seat].strategy
        assert strategy is not None
        self._put(
            state.header.creator, state, seat, strategy, lambda result: on_choice(result[0][0] if result else None)
        )

    async def ask(self, caller: str, state: TableState, seat: int, task: str) -> Result:
        """A seat's question about its own hand: one of the tasks in worker.py."""
        if self._questions[caller] >= _MOST_QUESTIONS_OF_A_CALLER:
            raise Refused("RATE_LIMITED", "too many of your hints are waiting: wait for their answers")
        answered: asyncio.Future[Result | None] = asyncio.Future()

        def on_done(result: Result | None) -> None:
            self._questions -= Counter([caller])
            answered.set_result(result)

        self._questions[caller] += 1
        # Under a name of its own, so that a person's hint does not queue behind the bots of their other tables.
        self._put(f"questions of {caller}", state, seat, task, on_done)
        if (result := await asyncio.shield(answered)) is None:
            raise unavailable() if self._is_closed else internal()
        return result

    async def close(self) -> None:
        """After the tables have stopped, so that no failure is played as a move."""
        self._is_closed = True
        for worker in self._workers:
            worker.cancel()
        await asyncio.gather(*self._workers, return_exceptions=True)
        while self._queue.length:
            self._queue.take().on_done(None)

    def _put(
        self, caller: str, state: TableState, seat: int, task: str, on_done: Callable[[Result | None], None]
    ) -> None:
        if self._is_closed:
            on_done(None)
            return
        events = state.log.encoded(Viewer(seat), state.before_deal, state.log.length)
        turn = encode_turn(state.id, state.seats[seat].turn, state.view(seat), events, [], None)
        job = _Job(pickle.dumps((task, state.game.rules, turn)), on_done)
        self._queue.put(caller, state.header.tournament_id or state.id, job)
        if self._idle:
            self._idle.pop().set_result(None)
        elif len(self._workers) < self._most_workers:
            self._workers.append(asyncio.create_task(self._keep_worker_busy()))

    async def _keep_worker_busy(self) -> None:
        worker = _Worker()
        try:
            while True:
                while not self._queue.length:
                    self._idle.append(asyncio.Future())
                    await self._idle[-1]
                job, result = self._queue.take(), None
                try:
                    result = await self._attempt(worker, job.question)
                finally:
                    job.on_done(result)
        finally:
            await worker.stop()

    async def _attempt(self, worker: _Worker, question: bytes) -> Result | None:
        """A question is put again to a new worker, so that a death leaves seeded play as it would have been."""
        for _ in range(_ATTEMPTS):
            try:
                async with asyncio.timeout(LONGEST_THOUGHT_SECONDS):
                    answer = await worker.ask(question)
            except (OSError, EOFError) as error:
                structlog.get_logger().warning("worker process lost", cause=type(error).__name__)
                self._restarts.inc()
                await worker.stop()
                continue
            if not isinstance(answer, str):
                return answer
            structlog.get_logger().error("built-in bot failed", cause=answer)
            break
        return None


class _Worker:
    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None

    async def ask(self, question: bytes) -> Result | str:
        """The result, or a traceback."""
        if self._process is None:
            # In a process group of its own, so that Ctrl-C reaches the server alone.
            self._process = await asyncio.create_subprocess_exec(
                *_WORKER, stdin=asyncio.subprocess.PIPE, stdout=asyncio.subprocess.PIPE, process_group=0
            )
        questions, answers = self._process.stdin, self._process.stdout
        assert questions and answers
        questions.write(question)
        answer: Result | str = pickle.loads(await answers.readexactly(int.from_bytes(await answers.readexactly(4))))
        return answer

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()
