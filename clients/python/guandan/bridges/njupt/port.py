"""Starts a client and takes its connection, on the one port that every client dials.

Bridges take turns with the port. Listening on it serves as the lock, which is shared by every run and user and is freed
when a bridge is killed. A client that has not yet connected is paused whenever its own bridge is not listening.
"""

import asyncio
import errno
import os
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Final

import psutil

from guandan.bridges.bridging import start_bot
from guandan.client.seat_player import BotFault
from guandan.supervisor.process import SupervisedProcess

HOST: Final = "127.0.0.1"
PORT: Final = 23456

_PORT_SECONDS: Final = 120.0
_POLL_SECONDS: Final = 0.02
_PAUSING_SECONDS: Final = 0.1
# A client that is slow to dial is paused after each slice, or it could make other entrants late for their matches.
_SLICE_SECONDS: Final = 2.0
_SLICES: Final = 30


def chosen_port() -> int:
    text = os.environ.get("GUANDAN_NJUPT_PORT") or str(PORT)
    if not (text.isdecimal() and 0 < int(text) < 2**16):
        raise BotFault(f"GUANDAN_NJUPT_PORT must be a port number, not {text!r}")
    return int(text)


async def start_client(command: Sequence[str], folder: Path, port: int) -> tuple[SupervisedProcess, socket.socket]:
    child = None
    try:
        for _ in range(_SLICES):
            with await wait_for_port(port, _PORT_SECONDS) as listener:
                child = child or await start_bot(command, folder)
                child.resume()
                if accepted := await _accept_from(child, listener, _SLICE_SECONDS):
                    return child, accepted
                child.pause()
                if accepted := await _accept_from(child, listener, _PAUSING_SECONDS):
                    child.resume()
                    return child, accepted
            await asyncio.sleep(_PAUSING_SECONDS)
        raise BotFault(f"the client did not dial {HOST}:{port} within {_SLICES * _SLICE_SECONDS:g} s")
    except BaseException:
        if child is not None:
            await child.kill()
        raise


async def wait_for_port(port: int, seconds: float) -> socket.socket:
    deadline = monotonic() + seconds
    while True:
        try:
            listener = socket.create_server((HOST, port))
            listener.setblocking(False)
            return listener
        except OSError as error:
            if error.errno != errno.EADDRINUSE or monotonic() > deadline:
                raise BotFault(f"cannot listen on {HOST}:{port}: {os.strerror(error.errno or 0)}") from None
        await asyncio.sleep(_POLL_SECONDS)


async def _accept_from(child: SupervisedProcess, listener: socket.socket, seconds: float) -> socket.socket | None:
    deadline = monotonic() + seconds
    while True:
        with suppress(BlockingIOError, ConnectionError):
            accepted, (_, peer_port) = listener.accept()
            if _dials_from(child, peer_port):
                return accepted
            accepted.close()
        if child.ended.done():
            raise BotFault(f"the client {child.ended.result() or 'exited with code 0'} before it connected")
        if monotonic() > deadline:
            return None
        await asyncio.sleep(_POLL_SECONDS)


def _dials_from(child: SupervisedProcess, port: int) -> bool:
    """Whether the client or a descendant owns this local port. No other program may be shown the seat's cards."""
    with suppress(psutil.Error):
        first = psutil.Process(child.pid)
        for process in (first, *first.children(recursive=True)):
            with suppress(psutil.Error):
                if any(connection.laddr and connection.laddr.port == port for connection in process.net_connections()):
                    return True
    return False
