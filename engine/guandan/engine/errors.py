"""The engine's errors. Each refusal has a stable `reason` and a sentence that says what to do."""

from typing import ClassVar

from guandan.engine.actions import Action


class InvalidSetup(ValueError):
    """Rules or a starting position that cannot be played."""


class IllegalAction(ValueError):
    """An action that was refused. The match is unchanged."""

    reason: ClassVar[str]


class Malformed(IllegalAction):
    """Text or values that do not name cards or an action."""

    reason = "MALFORMED"


class OutOfTurn(IllegalAction):
    reason = "OUT_OF_TURN"


class WrongPhase(IllegalAction):
    """A play or pass during tribute, or the reverse."""

    reason = "WRONG_PHASE"


class NotHeld(IllegalAction):
    reason = "NOT_HELD"


class NotACombination(IllegalAction):
    """The cards form nothing, or not what was declared."""

    reason = "NOT_A_COMBINATION"


class TooLow(IllegalAction):
    """A combination that does not beat the play on the table."""

    reason = "TOO_LOW"


class Ambiguous(IllegalAction):
    """The cards can be played as any of `readings`, so one must be declared."""

    reason = "AMBIGUOUS"

    def __init__(self, message: str, readings: tuple[Action, ...] = ()) -> None:
        super().__init__(message)
        self.readings = readings


class MustLead(IllegalAction):
    reason = "MUST_LEAD"


class Barred(IllegalAction):
    """A play by a seat that missed its card report in this trick."""

    reason = "BARRED"


class WrongCard(IllegalAction):
    """A card that may not be paid or returned."""

    reason = "WRONG_CARD"
