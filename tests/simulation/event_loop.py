"""An asyncio event loop whose time moves only when nothing is left to run, so that a run takes no real waiting."""

import asyncio
import heapq
from collections import deque
from contextvars import Context, ContextVar, copy_context
from itertools import count

from guandan.server.errors import Refused, StoreFailed
from tests.simulation.checks import Check, require

_PROCESS = ContextVar("process", default=None)
_MOST_CALLBACKS_AT_ONE_INSTANT = 20_000


class Process:
    """The tasks and timers that start in its `context`, or from those, so that a crash can end them all."""

    def __init__(self):
        self.is_dead = False
        self.tasks = []
        self.context = Context()
        self.context.run(_PROCESS.set, self)

    def kill(self):
        self.is_dead = True
        for task in self.tasks:
            _kill(task)


class _Callback:
    __slots__ = ("arguments", "context", "function")

    def __init__(self, function, arguments, context):
        self.function, self.arguments = function, arguments
        self.context = copy_context() if context is None else context

    def cancel(self):
        self.function = None


class VirtualLoop(asyncio.AbstractEventLoop):
    """Timers with equal times run in the order in which they were set. Any unexpected exception ends the run."""

    def __init__(self):
        self.now = 0.0
        self._ready = deque()
        self._timers = []
        self._timer_numbers = count()
        self._tasks = []

    def run(self, main):
        asyncio._set_running_loop(self)
        try:
            task = self.spawn(main)
            while not task.done():
                self._run_ready()
                self._advance_to_next_timer()
            return task.result()
        finally:
            self._cancel_all()
            asyncio._set_running_loop(None)

    def spawn(self, coroutine):
        """Start a task that belongs to no process."""
        return self.create_task(coroutine, context=Context())

    def after(self, delay, function, *arguments):
        """Set a timer that belongs to no process."""
        self.call_later(delay, function, *arguments, context=Context())

    def time(self):
        return self.now

    def call_soon(self, function, *arguments, context=None):
        self._ready.append(callback := _Callback(function, arguments, context))
        return callback

    def call_later(self, delay, function, *arguments, context=None):
        # A real timer always takes some time. Without that, a rounding error could set the same one for ever.
        return self.call_at(self.now + max(delay, 1e-6), function, *arguments, context=context)

    def call_at(self, when, function, *arguments, context=None):
        callback = _Callback(function, arguments, context)
        heapq.heappush(self._timers, (when, next(self._timer_numbers), callback))
        return callback

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coroutine, *, name=None, context=None):
        context = copy_context() if context is None else context
        task = asyncio.Task(coroutine, loop=self, name=name, context=context)
        task.add_done_callback(_raise_unexpected_error)
        self._tasks.append(task)
        if process := context.get(_PROCESS):
            process.tasks.append(task)
        return task

    def get_debug(self):
        return False

    def call_exception_handler(self, context):
        """asyncio reports here from the garbage collector, at no fixed time. Errors are caught as tasks end instead."""

    def _run_ready(self):
        for _ in range(_MOST_CALLBACKS_AT_ONE_INSTANT):
            if not self._ready:
                return
            callback = self._ready.popleft()
            if callback.function is not None:
                callback.context.run(callback.function, *callback.arguments)
        require(False, Check.ENDS, "the event loop is busy for ever")

    def _advance_to_next_timer(self):
        if self._timers:
            self.now = max(self.now, self._timers[0][0])
        while self._timers and self._timers[0][0] <= self.now:
            callback = heapq.heappop(self._timers)[2]
            if not ((process := callback.context.get(_PROCESS)) and process.is_dead):
                self._ready.append(callback)

    def _cancel_all(self):
        while tasks := [task for task in self._tasks if not task.done()]:
            for task in tasks:
                _kill(task)
            for _ in range(len(self._ready)):
                callback = self._ready.popleft()
                # Timers are left out, since they would carry on with a run that has ended.
                if isinstance(getattr(callback.function, "__self__", None), asyncio.Task):
                    callback.context.run(callback.function, *callback.arguments)


def _kill(task):
    """Cancel a task of a process that has died. Its clean-up would never have run, so errors in that do not count."""
    if task.cancel():
        task.remove_done_callback(_raise_unexpected_error)


def _raise_unexpected_error(task):
    if not task.cancelled() and not isinstance(task.exception(), Refused | StoreFailed | None):
        raise task.exception()
