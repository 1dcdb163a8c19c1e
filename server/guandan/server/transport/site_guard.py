"""Keeps pages of other sites away from the HTTP port, unless the operator allows their origin."""

from __future__ import annotations

import ipaddress
import re
from typing import Final

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from guandan.server.ops.settings import Settings
from guandan.server.transport.connect_transport import plain_error

_PORT: Final = re.compile(r":\d*$")


class SiteGuard:
    """CORS alone only hides answers. This refuses the request, so it has no effect either."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._origins = settings.allowed_origins
        self._hosts = settings.allowed_hosts
        self._checks_host = "*" not in self._hosts and (settings.on_loopback or bool(self._hosts))
        self._app = CORSMiddleware(
            app,
            allow_origins=self._origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=[
                "grpc-status",
                "grpc-message",
                "grpc-status-details-bin",
                "grpc-encoding",
                "connect-content-encoding",
            ],
            max_age=7200,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        app: ASGIApp = self._app
        if not self._is_our_host(headers.get("host", "localhost")):
            app = plain_error(403, "permission_denied", "this server does not go by that name: see --allowed-hosts")
        elif not self._is_allowed_origin(headers):
            app = plain_error(403, "permission_denied", "pages of that origin may not call: see --allowed-origins")
        await app(scope, receive, send)

    def _is_our_host(self, host: str) -> bool:
        """Another site can point its own name at this machine, and its pages then count as same-origin."""
        name = _PORT.sub("", host).lower().removesuffix(".")
        if not self._checks_host or name in self._hosts or name.rpartition(".")[2] == "localhost":
            return True
        try:
            ipaddress.ip_address(name.strip("[]"))
        except ValueError:
            return False
        return True

    def _is_allowed_origin(self, headers: Headers) -> bool:
        # Browsers name the origin in every POST. What comes without one is a program, a link or an image.
        origin = headers.get("origin")
        if origin is None or origin in self._origins or "*" in self._origins:
            return True
        # No page can set this header, and it stays true when a proxy rewrites Host.
        if site := headers.get("sec-fetch-site"):
            return site == "same-origin"
        # The scheme is left out, since a proxy may have ended TLS.
        return origin.partition("://")[2] == headers.get("host", "?").lower()
