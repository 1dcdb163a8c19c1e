"""The game server."""

from guandan.server.app import Server, running_server
from guandan.server.errors import CannotStart
from guandan.server.ops.logs import configure_logs
from guandan.server.ops.settings import Settings

__all__ = ["CannotStart", "Server", "Settings", "configure_logs", "running_server"]
