"""The promises that the simulation checks."""

from enum import Enum


class Check(Enum):
    STORED_FIRST = "nothing is shown or acknowledged before it is stored"
    MOVES = "every stored move was sent by its player, and is stored once"
    LOG = "the stored log has no gap and follows the rules"
    ORDER = "readers get events with no gap or repeat"
    HIDDEN = "readers see only the cards that they may"
    ONE_HAND = "nobody sees two hands of one deal"
    FORMER_SEAT = "nobody sees what was private to a seat at a time when it was not theirs"
    RETRIES = "a request that is sent again changes nothing more"
    SEATS = "seats change as was promised"
    PRESENCE = "the log says truly who is away"
    TIME_UP = "a timed match ends with the deal in which its time runs out"
    CHARGES = "no seat is charged for the server's time"
    LOADING = "a loaded match equals the live one"
    ENDS = "every match ends and every call is answered"
    NO_ERRORS = "the server logs no unexpected error"


class Violation(Exception):
    def __init__(self, check, detail):
        super().__init__(f"broken: {check.value}: {detail}")
        self.check = check


def require(condition, check, detail, *evidence):
    """`evidence` is turned into text only on a failure, since that is slow for messages."""
    if not condition:
        raise Violation(check, "\n".join([detail, *map(str, evidence)]))
