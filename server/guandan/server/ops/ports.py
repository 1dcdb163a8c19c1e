"""Checks the ports before anything is opened or changed, and caps each port's connections."""

import os
import socket
import sys
from typing import Final, NamedTuple

from guandan.server.errors import CannotStart
from guandan.server.ops.settings import Settings

# For the database, the other replicas, the web client's files and the process itself.
_RESERVED_FILES: Final = 64


class ConnectionCaps(NamedTuple):
    grpc: int
    http: int


def connection_caps(settings: Settings) -> ConnectionCaps:
    """Low enough that a full port leaves open files for everything else. Bots are many, so gRPC gets most."""
    files = -1
    if sys.platform != "win32":
        files = os.sysconf("SC_OPEN_MAX")
    if files < 0:
        return ConnectionCaps(settings.max_connections, settings.max_connections)
    quarter = max(1, (files - _RESERVED_FILES) // 4)
    return ConnectionCaps(min(settings.max_connections, 3 * quarter), min(settings.max_connections, quarter))


def listen(host: str, port: int, purpose: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        everywhere = host == "::" and socket.has_dualstack_ipv6()
        return socket.create_server((host, port), family=family, backlog=2048, dualstack_ipv6=everywhere)
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        # `os.strerror` does not know the socket errors of Windows.
        cause = getattr(error, "strerror", "").partition(" (while attempting")[0] if number > 0 else "Unknown host"
        raise CannotStart(f"cannot listen on {address_of(host, port)} for {purpose}: {cause}") from error


def address_of(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
