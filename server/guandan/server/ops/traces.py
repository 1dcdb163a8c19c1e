"""The spans that follow a call through forwarding and its commits. While tracing is off, these functions do nothing.

A span holds names, ids, counts and a refusal's reason. It never holds what the caller sent, or the text of an error,
since either could name cards or tokens.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING, Final

from guandan.server.errors import CannotStart
from guandan.server.ops.logs import trace_fields

if TYPE_CHECKING:
    from guandan.server.ops.otlp import CallSpan, Tracer

_SWITCHES: Final = ("OTEL_TRACES_EXPORTER", "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")

_tracer: Tracer | None = None
_call: Final[ContextVar[CallSpan | None]] = ContextVar("call", default=None)


@contextmanager
def exporting() -> Iterator[None]:
    """Trace the servers that this process starts in the block, if the `OTEL_*` variables ask for it."""
    global _tracer
    is_off = _variable("OTEL_SDK_DISABLED") == "true" or _variable("OTEL_TRACES_EXPORTER") == "none"
    if is_off or not any(map(_variable, _SWITCHES)):
        yield
        return
    try:
        from guandan.server.ops.otlp import Tracer

        tracer = _tracer = Tracer()
    except (ValueError, OSError) as error:
        raise CannotStart(f"cannot trace as the OTEL_* variables ask: {error}") from error
    try:
        yield
    finally:
        _tracer = None
        tracer.close()


def is_on() -> bool:
    return _tracer is not None


def serving(method_name: str, headers: Iterable[tuple[str, str]], address: str) -> AbstractContextManager[None]:
    """The span of a call at a public port. It continues the trace that the caller's headers name."""
    return nullcontext() if _tracer is None else _as_current(_tracer.start_call(method_name, headers, address))


def forwarding(method_name: str) -> AbstractContextManager[dict[str, str]]:
    """The span of sending the current call on to another replica. It gives the carrier for `serving_forwarded`."""
    return nullcontext({}) if _tracer is None else _carrying(_tracer.start_forwarding(method_name, current_call()))


def serving_forwarded(method_name: str, carrier: Mapping[str, str]) -> AbstractContextManager[None]:
    """The span of a call that another replica sent on. Enter it in a task that runs only this call."""
    return nullcontext() if _tracer is None else _as_current(_tracer.start_forwarded(method_name, carrier))


def committing() -> AbstractContextManager[None]:
    """The span of a transaction that the current call makes by itself, outside the tables' shared commits."""
    call = current_call()
    return nullcontext() if call is None else _as_commit_of(call)


def current_call() -> CallSpan | None:
    """None also in a task that has outlived the call which started it."""
    call = _call.get()
    return call if call is not None and call.is_open else None


@contextmanager
def _as_current(call: CallSpan) -> Iterator[None]:
    # The variables are not reset, since a stream may be closed from another task. An ended call is ignored instead.
    fields = dict(call.log_fields)
    _call.set(call)
    trace_fields.set(fields)
    try:
        with call:
            yield
    finally:
        fields.clear()


@contextmanager
def _carrying(call: CallSpan) -> Iterator[dict[str, str]]:
    with call:
        yield call.carrier()


@contextmanager
def _as_commit_of(call: CallSpan) -> Iterator[None]:
    started_ns = time.time_ns()
    try:
        yield
    except Exception as error:
        call.add_commit(started_ns, time.time_ns(), error, {})
        raise
    call.add_commit(started_ns, time.time_ns(), None, {})


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip().lower()
