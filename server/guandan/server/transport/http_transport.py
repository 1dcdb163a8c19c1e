"""The HTTP port, on uvicorn."""

from __future__ import annotations

import asyncio
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from guandan.server.ops.settings import Settings
from guandan.server.transport.http_connections import HttpConnections


class HttpTransport:
    def __init__(self, app: ASGIApp, listener: socket.socket, settings: Settings) -> None:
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
            # A forwarded address is the caller's own claim, and limits go by address.
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=int(self._grace) + 2,
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
            ssl_ca_certs=settings.tls_client_ca,
            ssl_cert_reqs=ssl.CERT_REQUIRED if settings.tls_client_ca else ssl.CERT_NONE,
        )
        config.load()
        self._server = _GuestServer(config)
        self._serving = asyncio.create_task(self._server.serve(sockets=[]))
        self._connections = HttpConnections(config, self._server.server_state, settings)
        self._accepting = asyncio.create_task(self._connections.accept_from(listener))
        self._accepting.add_done_callback(lambda _: listener.close())

    async def stop(self) -> None:
        self._accepting.cancel()
        self._server.should_exit = True
        await asyncio.wait([self._serving], timeout=self._grace)
        # Whoever is left has stopped reading or writing, so a goodbye would block.
        await self._connections.close()
        await self._serving


class _GuestServer(uvicorn.Server):
    """Leaves signals to the process that it runs in."""

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield
