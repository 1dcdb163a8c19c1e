"""Serves the endpoints that a browser can call, over Connect and gRPC-Web.

It has its own codecs, because the library's would pass the text of exceptions on to the caller.
"""

import json
import re
import zlib
from collections.abc import AsyncIterator, Callable, Sequence
from functools import cache
from typing import Any, Final

import structlog
from cachetools import LRUCache
from connectrpc.code import Code
from connectrpc.compression.gzip import GzipCompression
from connectrpc.errors import ConnectError
from connectrpc.method import IdempotencyLevel, MethodInfo, StreamType
from connectrpc.request import RequestContext
from connectrpc.server import ConnectASGIApplication
from connectrpc.server import Endpoint as ConnectEndpoint
from google.protobuf import descriptor_pb2, json_format
from google.protobuf.descriptor import Descriptor, FileDescriptor
from google.protobuf.message import DecodeError, Message
from protobuf import wkt
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from guandan.server.access.endpoints import Endpoint, encoded
from guandan.server.errors import Refused, internal
from guandan.server.ops.logs import without_values
from guandan.server.transport.gate import MAX_REQUEST_BYTES, Gate, check_value_count, details_of

_Context = RequestContext[Message, Message]

# A page can send none of these to another origin without a preflight.
_GRPC_WEB_TYPES: Final = ("application/grpc-web", "application/grpc-web+proto", "application/grpc-web+json")
_UNARY_TYPES: Final = ("application/json", "application/proto", *_GRPC_WEB_TYPES)
_STREAM_TYPES: Final = ("application/connect+json", "application/connect+proto", *_GRPC_WEB_TYPES)
# Their responses are large, the same for many callers, and hold no cards.
_CACHED_METHODS: Final = ("WatchTournament", "GetStandings", "GetLadderStandings")
_CACHED_BYTES: Final = 8_000_000
_CACHE_ENTRY_BYTES: Final = 500
_FIELD_IN_PARSE_ERROR: Final = re.compile(r'(?:Failed to parse |has no field named ")(\w{1,64})(?: field|")', re.ASCII)


def connect_routes(gate: Gate, endpoints: Sequence[Endpoint]) -> list[Route]:
    routes = [
        Route(f"/{endpoint.method.containing_service.full_name}/{endpoint.method.name}", _ConnectMethod(gate, endpoint))
        for endpoint in endpoints
        if not endpoint.method.client_streaming
    ]
    unknown = plain_error(404, "unimplemented", "no such method here: check its name, and use gRPC for a bot's stream")
    return [*routes, Route("/guandan.{method:path}", unknown)]


def plain_error(status: int, code: str, message: str, headers: dict[str, str] | None = None) -> Response:
    """For a request that is turned away before it becomes a call."""
    return JSONResponse({"code": code, "message": message}, status, headers)


class _ConnectMethod:
    def __init__(self, gate: Gate, endpoint: Endpoint) -> None:
        self._gate = gate
        self._endpoint = endpoint
        method = endpoint.method
        self._content_types = _STREAM_TYPES if method.server_streaming else _UNARY_TYPES
        info = MethodInfo(
            name=method.name,
            service_name=method.containing_service.full_name,
            input=endpoint.request_class,
            output=endpoint.response_class,
            idempotency_level=IdempotencyLevel.UNKNOWN,
            stream_type=StreamType.SERVER_STREAM if method.server_streaming else StreamType.UNARY,
        )
        self._application = _Application(
            ConnectEndpoint.server_stream(info, self._stream)
            if method.server_streaming
            else ConnectEndpoint.unary(info, self._unary),
            endpoint.response_class,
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
            return await self._gate.call(self._endpoint, request, *_origin(context))
        except Refused as refusal:
            raise connect_error(refusal) from None

    async def _stream(self, request: Message, context: _Context) -> AsyncIterator[Any]:
        # Otherwise nginx holds messages back until its buffer is full.
        context.response_headers["x-accel-buffering"] = "no"
        try:
            async with self._gate.stream(self._endpoint, request, *_origin(context)) as responses:
                async for response in responses:
                    yield response
        except Refused as refusal:
            raise connect_error(refusal) from None


class _Application(ConnectASGIApplication[None]):
    """What the library's generator would write for a service of one method."""

    def __init__(self, endpoint: Any, response_class: type[Message]) -> None:
        self._path = f"/{endpoint.method.service_name}/{endpoint.method.name}"
        is_cached = endpoint.method.name in _CACHED_METHODS
        super().__init__(
            service=None,
            endpoints=lambda _: {self._path: endpoint},
            read_max_bytes=MAX_REQUEST_BYTES,
            compressions=[CachingGzip() if is_cached else Gzip()],
            codecs=[BinaryCodec(), (CachingJsonCodec if is_cached else JsonCodec)(response_class)],
        )

    @property
    def path(self) -> str:
        return self._path


def _origin(context: _Context) -> tuple[list[tuple[str, str]], str]:
    """The headers, and the address without its port."""
    return list(context.request_headers.allitems()), (context.client_address or "").rpartition(":")[0].strip("[]")


def connect_error(refusal: Refused) -> ConnectError:
    # In the library's own message classes, details also appear as readable JSON, under `debug`.
    details = [_library_class(each.DESCRIPTOR).from_binary(each.SerializeToString()) for each in details_of(refusal)]
    return ConnectError(Code[refusal.code.name], str(refusal), details)


@cache
def _library_class(descriptor: Descriptor) -> Any:
    """The same message as a class of the protobuf runtime that connectrpc uses."""
    files = descriptor_pb2.FileDescriptorSet()

    def add(file: FileDescriptor) -> None:
        if all(known.name != file.name for known in files.file):
            for dependency in file.dependencies:
                add(dependency)
            file.CopyToProto(copy := files.file.add())
            # The stubs leave JSON names out, and the library does not work them out.
            for message in copy.message_type:
                for field in message.field:
                    field.json_name = file.message_types_by_name[message.name].fields_by_name[field.name].json_name

    add(descriptor.file)
    described = wkt.FileDescriptorSet.from_binary(files.SerializeToString()).to_registry().message(descriptor.full_name)
    assert described is not None
    return described.type


def _invalid(message: str) -> ConnectError:
    return connect_error(Refused("INVALID_REQUEST", message))


class BinaryCodec:
    def name(self) -> str:
        return "proto"

    def encode(self, message: Message | bytes) -> bytes:
        return encoded(message)

    def decode(self, data: bytes | bytearray, message_class: type[Message]) -> Message:
        try:
            return message_class.FromString(bytes(data))
        except DecodeError:
            raise _invalid(f"this is no {message_class.__name__}: check the stubs") from None


class JsonCodec:
    """Refuses unknown names. Skipping them would drop a misspelt card and play the others."""

    def __init__(self, response_class: type[Message]) -> None:
        self._response_class = response_class

    def name(self) -> str:
        return "json"

    def encode(self, message: Message | bytes) -> bytes:
        try:
            if isinstance(message, bytes):
                message = self._response_class.FromString(message)
            return json.dumps(json_format.MessageToDict(message), ensure_ascii=False, separators=(",", ":")).encode()
        except Exception as error:
            structlog.get_logger().error("encoding failed", cause=without_values(error))
            raise connect_error(internal()) from None

    def decode(self, data: bytes | bytearray, message_class: type[Message]) -> Message:
        try:
            fields = json.loads(data or b"{}")
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise _invalid(f"the body is not a JSON object: send a {message_class.__name__}")
        try:
            check_value_count(fields)
            return json_format.ParseDict(fields, message_class())
        except Refused as refusal:
            raise connect_error(refusal) from None
        except Exception as error:
            path = ".".join(_FIELD_IN_PARSE_ERROR.findall(str(error))) or "each field"
            raise _invalid(f"this is no {message_class.__name__}: check the name and value of {path}") from None


class Gzip(GzipCompression):
    """Reads one member only: thousands of empty ones would cost quadratic time."""

    def decompress(self, data: bytes | bytearray | memoryview, read_max_bytes: int | None = None) -> bytes:
        inflater = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
        try:
            message = inflater.decompress(data, MAX_REQUEST_BYTES + 1)
        except zlib.error:
            message = b""
        if len(message) > MAX_REQUEST_BYTES:
            raise ConnectError(Code.RESOURCE_EXHAUSTED, f"the message is larger than {MAX_REQUEST_BYTES} bytes")
        if not inflater.eof or inflater.unused_data:
            raise _invalid("the body is not gzip, as its headers say: compress it, or leave the encoding out")
        return message


class CachingJsonCodec(JsonCodec):
    def __init__(self, response_class: type[Message]) -> None:
        super().__init__(response_class)
        self._encode = cached_by_content(super().encode)

    def encode(self, message: Message | bytes) -> bytes:
        return self._encode(encoded(message))


class CachingGzip(Gzip):
    def __init__(self) -> None:
        super().__init__()
        self._compress = cached_by_content(super().compress)

    def compress(self, data: bytes | bytearray | memoryview) -> bytes:
        return self._compress(bytes(data))


def cached_by_content(convert: Callable[[bytes], bytes]) -> Callable[[bytes], bytes]:
    """Keeps the latest results. Equal bytes are enough, since another replica's responses come as new objects."""
    recent: LRUCache[bytes, tuple[bytes, int]] = LRUCache(_CACHED_BYTES, getsizeof=lambda entry: entry[1])

    def cached(data: bytes) -> bytes:
        if entry := recent.get(data):
            return entry[0]
        result = convert(data)
        if (size := len(data) + len(result) + _CACHE_ENTRY_BYTES) <= recent.maxsize:
            recent[data] = (result, size)
        return result

    return cached
