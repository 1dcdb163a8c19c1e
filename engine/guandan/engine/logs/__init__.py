"""Match logs and positions as JSON values. It opens no file. docs/match-logs.md describes both formats."""

from guandan.engine.logs.fields import Unreadable
from guandan.engine.logs.json_lines import read_logs
from guandan.engine.logs.loading import LoggedTurn, load_match, turns
from guandan.engine.logs.moves import moves_in
from guandan.engine.logs.verifying import Fault, FaultFound, first_fault
from guandan.engine.logs.writing import match_log

__all__ = [
    "Fault",
    "FaultFound",
    "LoggedTurn",
    "Unreadable",
    "first_fault",
    "load_match",
    "match_log",
    "moves_in",
    "read_logs",
    "turns",
]
