"""Structured logs on standard error: readable on a terminal, and JSON elsewhere."""

import logging
import sys
import traceback
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from typing import Final

import structlog
from structlog.typing import EventDict, Processor

trace_fields: Final[ContextVar[Mapping[str, str] | None]] = ContextVar("trace_fields", default=None)
"""The ids of the span that this task works for, which each of its lines carries."""


def configure_logs(level: str) -> None:
    # Tracebacks stay plain text, since the richer formats print local variables: hands and tokens.
    renderers: list[Processor] = (
        [structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback, repr_native_str=True)]
        if sys.stderr.isatty()
        else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    )
    stamps: list[Processor] = [
        _add_trace_fields,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    structlog.configure(
        processors=[*stamps, *renderers],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _StandardError(),
    )
    libraries = logging.StreamHandler()
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=stamps,
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *renderers],
        )
    )
    logging.basicConfig(level=logging.WARNING, handlers=[libraries], force=True)


def _add_trace_fields(_: object, __: str, line: EventDict) -> EventDict:
    line.update(trace_fields.get() or {})
    return line


def without_values(error: BaseException) -> str:
    """An exception's type and traceback, but not its text, which could name cards."""
    return "".join([*traceback.format_tb(error.__traceback__), type(error).__name__])


class _StandardError:
    """Drops a line that cannot be written, so that a log on a full disk does not stop the play."""

    def msg(self, line: str) -> None:
        with suppress(OSError):
            print(line, file=sys.stderr, flush=True)

    debug = info = warning = error = exception = msg
