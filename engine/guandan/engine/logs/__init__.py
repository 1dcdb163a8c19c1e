"""Match logs and positions as JSON values, with no I/O. docs/match-logs.md describes both formats."""

from guandan.engine.logs.fields import Unreadable
from guandan.engine.logs.moves import moves_in
from guandan.engine.logs.verifying import Fault, first_fault
from guandan.engine.logs.writing import match_log

__all__ = ["Fault", "Unreadable", "first_fault", "match_log", "moves_in"]
