"""The server's exceptions, and the reason and status code with which each refusal reaches the caller."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final, Literal

from grpc import StatusCode

from guandan import wire
from guandan.engine import Action, Ambiguous, IllegalAction
from guandan.v1 import errors_pb2

Reason = Literal[
    "STALE_TURN", "OUT_OF_TURN", "MALFORMED", "INVALID_REQUEST", "NOT_FOUND", "ALREADY_EXISTS", "WRONG_STATE",
    "SEAT_TAKEN", "SWITCHED_OFF", "SEALED", "TOKEN_REQUIRED", "BAD_TOKEN", "FORBIDDEN", "NOT_YOUR_SEAT",
    "RATE_LIMITED", "LIMIT_REACHED", "UNAVAILABLE", "UNREADABLE", "INTERNAL", "ALREADY_SEATED",
]  # fmt: skip

_REASONS_BY_CODE: Final = {
    StatusCode.INVALID_ARGUMENT: (
        "MALFORMED", "WRONG_PHASE", "NOT_HELD", "NOT_A_COMBINATION", "TOO_LOW", "AMBIGUOUS", "MUST_LEAD", "BARRED",
        "WRONG_CARD", "INVALID_REQUEST",
    ),
    StatusCode.FAILED_PRECONDITION: ("OUT_OF_TURN", "STALE_TURN", "WRONG_STATE", "SEAT_TAKEN", "SWITCHED_OFF"),
    StatusCode.NOT_FOUND: ("NOT_FOUND",),
    StatusCode.ALREADY_EXISTS: ("ALREADY_EXISTS", "ALREADY_SEATED"),
    StatusCode.UNAUTHENTICATED: ("TOKEN_REQUIRED", "BAD_TOKEN"),
    StatusCode.PERMISSION_DENIED: ("FORBIDDEN", "NOT_YOUR_SEAT", "SEALED"),
    StatusCode.RESOURCE_EXHAUSTED: ("RATE_LIMITED", "LIMIT_REACHED"),
    StatusCode.UNAVAILABLE: ("UNAVAILABLE",),
    StatusCode.DATA_LOSS: ("UNREADABLE",),
    StatusCode.INTERNAL: ("INTERNAL",),
}  # fmt: skip
STATUS_CODES: Final = {reason: code for code, reasons in _REASONS_BY_CODE.items() for reason in reasons}

# Statuses travel in trailers, which clients cap at 8 KB, and a message may quote what the caller sent.
_LONGEST_MESSAGE: Final = 300


class Refused(Exception):
    """A refusal to pass on to the caller: a stable reason, and a sentence that says what to do."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message[:_LONGEST_MESSAGE])
        self.reason: str = reason
        self.readings: Iterable[Action] = ()

    @staticmethod
    def illegal(error: IllegalAction) -> Refused:
        refused = Refused("MALFORMED", str(error))
        refused.reason = error.reason
        refused.readings = error.readings if isinstance(error, Ambiguous) else ()
        return refused

    @staticmethod
    def from_wire(refusal: errors_pb2.Refusal) -> Refused:
        """One that a newer replica gave, and this one does not know, becomes INTERNAL."""
        refused = Refused("INTERNAL", refusal.message)
        if known := errors_pb2.ErrorReason.DESCRIPTOR.values_by_number.get(refusal.reason):
            refused.reason = known.name.removeprefix("ERROR_REASON_")
        refused.readings = [wire.action_from_wire(reading) for reading in refusal.readings]
        return refused

    @property
    def code(self) -> StatusCode:
        return STATUS_CODES[self.reason]

    def to_wire(self) -> errors_pb2.Refusal:
        return errors_pb2.Refusal(
            reason=errors_pb2.ErrorReason.Value(f"ERROR_REASON_{self.reason}"),
            message=str(self),
            readings=map(wire.action_to_wire, self.readings),
        )


def unavailable() -> Refused:
    return Refused("UNAVAILABLE", "the server cannot take this just now: send it again shortly")


def internal() -> Refused:
    """Says nothing of the cause, which could name cards."""
    return Refused("INTERNAL", "the server failed: report it to its operator")


def as_refusal(error: Exception, method: str) -> Refused:
    """What the caller is told of any exception. An unexpected one is logged."""
    if isinstance(error, Refused):
        return error
    if isinstance(error, StoreFailed):
        return unavailable()
    # These are imported late, because they would be a third of the start of a process that needs only a table.
    import structlog

    from guandan.server.ops.logs import without_values

    structlog.get_logger().error("call failed", method=method, cause=without_values(error))
    return internal()


class StoreFailed(Exception):
    """The database could not be read or written. A failed write may or may not have happened."""


class CannotStart(Exception):
    """A setting, port or database that the server cannot use. Nothing was changed."""
