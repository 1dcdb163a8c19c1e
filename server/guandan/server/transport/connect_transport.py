"""Serves the endpoints that a browser can call, over Connect and gRPC-Web."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from typing import Any, Final

from connectrpc.method import IdempotencyLevel, MethodInfo, StreamType
from connectrpc.request import RequestContext
from connectrpc.server import ConnectASGIApplication
from connectrpc.server import Endpoint as ConnectEndpoint
from google.protobuf import message_factory
from google.protobuf.message import Message
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from guandan.server.access.endpoints import Endpoint
from guandan.server.errors import Refused
from guandan.server.transport.connect_codecs import BinaryCodec, Gzip, JsonCodec, connect_error
from guandan.server.transport.gate import MAX_REQUEST_BYTES, Gate

_Context = RequestContext[Message, Message]

# A page can send none of these to another origin without a preflight.
_GRPC_WEB_TYPES: Final = ("application/grpc-web", "application/grpc-web+proto", "application/grpc-web+json")
_UNARY_TYPES: Final = ("application/json", "application/proto", *_GRPC_WEB_TYPES)
_STREAM_TYPES: Final = ("application/connect+json", "application/connect+proto", *_GRPC_WEB_TYPES)


def connect_routes(gate: Gate, endpoints: Sequence[Endpoint]) -> list[Route]:
    routes = [
        Route(f"/{endpoint.method.containing_service.full_name}/{endpoint.method.name}", _Method(gate, endpoint))
        for endpoint in endpoints
        if not endpoint.method.client_streaming
    ]
    unknown = plain_error(404, "unimplemented", "no such method here: check its name, and use gRPC for a bot's stream")
    return [*routes, Route("/guandan.{method:path}", unknown)]


def plain_error(status: int, code: str, message: str, headers: dict[str, str] | None = None) -> Response:
    """For a request that is turned away before it becomes a call."""
    return JSONResponse({"code": code, "message": message}, status, headers)


class _Method:
    def __init__(self, gate: Gate, endpoint: Endpoint) -> None:
        self._gate = gate
        self._endpoint = endpoint
        method = endpoint.method
        self._content_types = _STREAM_TYPES if method.server_streaming else _UNARY_TYPES
        info = MethodInfo(
            name=method.name,
            service_name=method.containing_service.full_name,
            input=message_factory.GetMessageClass(method.input_type),
            output=message_factory.GetMessageClass(method.output_type),
            idempotency_level=IdempotencyLevel.UNKNOWN,
            stream_type=StreamType.SERVER_STREAM if method.server_streaming else StreamType.UNARY,
        )
        self._application = _Application(
            ConnectEndpoint.server_stream(info, self._stream)
            if method.server_streaming
            else ConnectEndpoint.unary(info, self._unary)
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        content_type = Headers(scope=scope).get("content-type", "").partition(";")[0].strip().lower()
        if scope["method"] != "POST":
            await plain_error(405, "unimplemented", "calls are POST requests", {"allow": "POST"})(scope, receive, send)
        elif content_type not in self._content_types:
            accepted = ", ".join(self._content_types)
            advice = f"send a content-type that {self._endpoint.method.name} takes: {accepted}"
            await plain_error(415, "invalid_argument", advice, {"accept-post": accepted})(scope, receive, send)
        else:
            # The library fails on a header that is not UTF-8, and tells the caller how.
            headers = [
                (name, value.decode(errors="replace").encode())
                for name, value in scope["headers"]
                if name != b"content-type"
            ]
            headers.append((b"content-type", content_type.encode()))
            await self._application({**scope, "headers": headers, "query_string": b""}, receive, send)

    async def _unary(self, request: Message, context: _Context) -> Any:
        try:
            return await self._gate.call(self._endpoint, request, *_credentials(context))
        except Refused as refusal:
            raise connect_error(refusal) from None

    async def _stream(self, request: Message, context: _Context) -> AsyncIterator[Any]:
        # Otherwise nginx holds messages back until its buffer is full.
        context.response_headers["x-accel-buffering"] = "no"
        try:
            async with self._gate.stream(self._endpoint, request, *_credentials(context)) as responses:
                async for response in responses:
                    yield response
        except Refused as refusal:
            raise connect_error(refusal) from None


class _Application(ConnectASGIApplication[None]):
    """What the library's generator would write for a service of one method."""

    def __init__(self, endpoint: Any) -> None:
        self._path = f"/{endpoint.method.service_name}/{endpoint.method.name}"
        super().__init__(
            service=None,
            endpoints=lambda _: {self._path: endpoint},
            read_max_bytes=MAX_REQUEST_BYTES,
            compressions=[Gzip()],
            codecs=[BinaryCodec(), JsonCodec()],
        )

    @property
    def path(self) -> str:
        return self._path


def _credentials(context: _Context) -> tuple[str | None, str]:
    """The authorization, and the address without its port."""
    return context.request_headers.get("authorization"), (context.client_address or "").rpartition(":")[0].strip("[]")
