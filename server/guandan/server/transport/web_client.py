"""Serves the web client, which `make web` builds from clients/web into the package."""

from __future__ import annotations

from pathlib import Path
from typing import Final

from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import Response
from starlette.routing import BaseRoute, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_BUNDLE: Final = Path(__file__).parent.parent / "static"
_HEADERS: Final = {
    # The page keeps seat tokens, so it runs no code but its own, talks to no other host and sits in no frame.
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class _Bundle(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        # An asset's name holds a hash of its content. The page that names the assets must always be checked.
        is_asset = Path(path).parent.name == "assets"
        response.headers["Cache-Control"] = "public, max-age=31536000, immutable" if is_asset else "no-cache"
        response.headers.update(_HEADERS)
        return response


def web_client_routes() -> list[BaseRoute]:
    files = GZipMiddleware(_Bundle(directory=_BUNDLE, html=True, check_dir=False), compresslevel=5)
    return [Route(path, files, methods=["GET"]) for path in ("/", "/icon.svg", "/licenses.txt", "/assets/{name}")]
