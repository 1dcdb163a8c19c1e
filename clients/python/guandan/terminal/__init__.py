"""The table in a terminal. A `Scene` says what to show and takes typed lines; `show` puts one on the screen."""

from guandan.terminal.live_table import LiveTable
from guandan.terminal.log_events import BadLog
from guandan.terminal.replay import Replay
from guandan.terminal.scene import Scene
from guandan.terminal.seating import Place, SavedPlaces, create_table, join_table, list_tables, watch_table
from guandan.terminal.showing import show
from guandan.terminal.sitting import Sitting
from guandan.terminal.words import Words

__all__ = [
    "BadLog",
    "LiveTable",
    "Place",
    "Replay",
    "SavedPlaces",
    "Scene",
    "Sitting",
    "Words",
    "create_table",
    "join_table",
    "list_tables",
    "show",
    "watch_table",
]
