"""What the HTTP port serves besides calls: the probes and the web client. Also which sites may reach it."""

import ipaddress
import mimetypes
import re
from collections.abc import Callable
from pathlib import Path
from typing import Final

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from guandan.server.ops.metrics import Metrics
from guandan.server.ops.settings import Settings
from guandan.server.transport.connect_transport import plain_error

_PORT: Final = re.compile(r":\d*$")

_BUNDLE: Final = Path(__file__).parent.parent / "static"
# On Windows the types come from the registry, where .js is often plain text, which a browser refuses to run.
_MEDIA_TYPES: Final = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS: Final = {
    # The page keeps seat tokens, so it runs no code but its own, talks to no other host and sits in no frame.
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def http_app(calls: list[Route], metrics: Metrics, is_ready: Callable[[], bool], settings: Settings) -> ASGIApp:
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    files = GZipMiddleware(_Bundle(directory=_BUNDLE, html=True, check_dir=False), compresslevel=5)
    paths = ("/", "/icon.svg", "/licenses.txt", "/guandan-client.js", "/assets/{name}")
    pages = [Route(path, files, methods=["GET"]) for path in paths]
    return SiteGuard(Starlette(routes=[*probe_routes(metrics, is_ready), *calls, *pages]), settings)


class SiteGuard:
    """Refuses requests from other sites' pages. CORS alone would carry them out and only hide the answers."""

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


def probe_routes(metrics: Metrics, is_ready: Callable[[], bool]) -> list[Route]:
    """Neither probe looks at the store: a restart would not mend it, and callers need to hear why they are refused."""

    async def healthz(_: Request) -> Response:
        return PlainTextResponse("ok\n")

    async def readyz(_: Request) -> Response:
        return PlainTextResponse("ready\n") if is_ready() else PlainTextResponse("not ready\n", 503)

    async def export(_: Request) -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return [Route("/healthz", healthz), Route("/readyz", readyz), Route("/metrics", export)]


class _Bundle(StaticFiles):
    """The web client, which `make web` builds from clients/web into the package."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        # An asset's name holds a hash of its content. The page that names the assets must always be checked.
        is_asset = Path(path).parent.name == "assets"
        response.headers["Cache-Control"] = "public, max-age=31536000, immutable" if is_asset else "no-cache"
        response.headers.update(_HEADERS)
        return response
