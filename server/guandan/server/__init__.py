"""The game server."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from guandan.server.app import Server, running_server
    from guandan.server.errors import CannotStart
    from guandan.server.ops.logs import configure_logs
    from guandan.server.ops.settings import Settings
else:
    _MODULES = {
        "CannotStart": "errors",
        "Server": "app",
        "Settings": "ops.settings",
        "configure_logs": "ops.logs",
        "running_server": "app",
    }

    def __getattr__(name: str) -> object:
        # A process that needs only a table starts a second sooner without the rest of the server.
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


__all__ = ["CannotStart", "Server", "Settings", "configure_logs", "running_server"]
