"""The HTTP port, on uvicorn: accepts connections, keeps their number under a cap, and closes overdue ones."""

import asyncio
import math
import socket
from collections import OrderedDict
from contextlib import nullcontext, suppress
from typing import Final

import structlog
import uvicorn
from starlette.types import ASGIApp

from guandan.server.ops.certificates import Certificate
from guandan.server.ops.ports import connection_caps
from guandan.server.ops.settings import Settings
from guandan.server.transport.http_protocol import LimitedProtocol

# A connection has this long to send its request before it may be closed to make room for another.
_SHORTEST_WAIT_SECONDS: Final = 0.25
_SECONDS_BETWEEN_WARNINGS: Final = 60


class HttpTransport:
    """Accepts by itself: asyncio's server cannot cap connections or count TLS handshakes, and logs each failure."""

    def __init__(
        self, app: ASGIApp, listener: socket.socket, settings: Settings, certificate: Certificate | None
    ) -> None:
        # Connections inherit these. Without the first, a response's body waits 40 ms behind its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if hasattr(socket, "TCP_USER_TIMEOUT"):
            # HTTP/1.1 has no pings, so a peer is dead once it leaves a heartbeat unacknowledged for so long.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(settings.keepalive_seconds * 1000))
        self._grace = settings.drain_seconds / 4
        config = uvicorn.Config(
            app,
            http="httptools",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            # The gate reads the forwarded address, in the same way for both ports.
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=int(self._grace) + 2,
        )
        config.load()
        self._config, self._settings, self._certificate = config, settings, certificate
        self._cap = connection_caps(settings).http
        self._loop = asyncio.get_running_loop()
        # Each connection is a task, and cancelling the task closes it.
        self._open: set[asyncio.Task[None]] = set()
        # Those that wait for their client, longest first, with the time that the wait began and the timer that ends it.
        self._waiting: OrderedDict[asyncio.Task[None], tuple[float, asyncio.TimerHandle]] = OrderedDict()
        self._warned_at: dict[str, float] = {}
        self._server = uvicorn.Server(config)
        # Signals are for the process to handle, which may run more than this server.
        self._server.capture_signals = nullcontext  # type: ignore[method-assign,assignment]
        self._serving = asyncio.create_task(self._server.serve(sockets=[]))
        self._accepting = asyncio.create_task(self._accept_from(listener))
        self._accepting.add_done_callback(lambda _: listener.close())

    async def stop(self) -> None:
        self._accepting.cancel()
        self._server.should_exit = True
        await asyncio.wait([self._serving], timeout=self._grace)
        # Whoever is left has stopped reading or writing, so a graceful close would block.
        for connection in self._open:
            connection.cancel()
        await asyncio.gather(*self._open, return_exceptions=True)
        await self._serving

    async def _accept_from(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        while True:
            try:
                client, _ = await self._loop.sock_accept(listener)
            except ConnectionError:
                continue
            except OSError as error:
                self._warn("cannot accept HTTP connections", cause=error.strerror, cure="raise ulimit -n")
                if not await self._close_longest_waiting():
                    await asyncio.sleep(_SHORTEST_WAIT_SECONDS)
                continue
            try:
                if len(self._open) >= self._cap:
                    self._warn("too many HTTP connections", cap=self._cap, cure="raise --max-connections or ulimit -n")
                    await self._close_longest_waiting()
                    # Accepting does not yield while connections are queued, and a flood must not stop the play.
                    await asyncio.sleep(0)
            finally:
                if len(self._open) < self._cap:
                    self._start(client)
                else:
                    client.close()

    def _start(self, client: socket.socket) -> None:
        protocol = LimitedProtocol(
            self._config,
            self._server.server_state,
            self._settings,
            lambda seconds: self._set_deadline(connection, seconds),
        )
        connection = asyncio.create_task(self._serve(client, protocol))
        connection.add_done_callback(self._forget)
        self._open.add(connection)
        self._set_deadline(connection, self._settings.request_timeout_seconds)

    async def _serve(self, client: socket.socket, protocol: LimitedProtocol) -> None:
        try:
            with suppress(OSError):
                tls = self._certificate.current().server_context if self._certificate else None
                await self._loop.connect_accepted_socket(lambda: protocol, client, ssl=tls)
                await protocol.closed.wait()
        finally:
            protocol.abort()

    def _forget(self, connection: asyncio.Task[None]) -> None:
        self._set_deadline(connection, None)
        self._open.remove(connection)

    def _set_deadline(self, connection: asyncio.Task[None], seconds: float | None) -> None:
        if connection in self._waiting:
            self._waiting.pop(connection)[1].cancel()
        if seconds is not None and not connection.done():
            self._waiting[connection] = self._loop.time(), self._loop.call_later(seconds, connection.cancel)

    async def _close_longest_waiting(self) -> bool:
        """False if every connection is being answered."""
        while self._waiting:
            connection, (since, _) = next(iter(self._waiting.items()))
            time_left = since + _SHORTEST_WAIT_SECONDS - self._loop.time()
            if time_left <= 0:
                connection.cancel()
            if (await asyncio.wait([connection], timeout=time_left if time_left > 0 else None))[0]:
                return True
        return False

    def _warn(self, event: str, **details: object) -> None:
        if self._loop.time() >= self._warned_at.get(event, -math.inf) + _SECONDS_BETWEEN_WARNINGS:
            self._warned_at[event] = self._loop.time()
            structlog.get_logger().warning(event, **details)
