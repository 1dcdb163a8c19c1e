"""Serves the endpoints over gRPC, with health checks and reflection."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any, Final
from urllib.parse import unquote

import grpc
from google.protobuf.message import Message
from google.rpc import status_pb2

from guandan.server.access.endpoints import Endpoint, decoded, encoded
from guandan.server.errors import CannotStart, Refused
from guandan.server.ops.certificates import Certificate
from guandan.server.ops.ports import connection_caps
from guandan.server.ops.settings import Settings
from guandan.server.transport.gate import MAX_REQUEST_BYTES, Gate, Headers, details_of
from guandan.server.transport.grpc_standard_services import StreamLimit, add_health, add_reflection

_Context = grpc.aio.ServicerContext[bytes, Message]

_MAX_METADATA_BYTES: Final = 16 * 1024
_SHORTEST_CLIENT_PING_MS: Final = 5_000
# Thousands of bots reconnect at once after a restart, and the default queue drops a quarter of them.
_PENDING_CALLS: Final = 50_000
_REFUSAL_WAIT_SECONDS: Final = 1.0


class GrpcTransport:
    def __init__(self, settings: Settings, address: str, certificate: Certificate | None) -> None:
        """Binds the port, but takes no calls until `start`."""
        keepalive_ms = int(settings.keepalive_seconds * 1000)
        self._settings = settings
        self._request_timeout = settings.request_timeout_seconds
        request_timeout_ms = int(self._request_timeout * 1000)
        self._server = grpc.aio.server(
            options=[
                # Otherwise a second server would share the port without a word.
                ("grpc.so_reuseport", 0),
                ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
                # Between these two, gRPC would refuse at random.
                ("grpc.max_metadata_size", _MAX_METADATA_BYTES),
                ("grpc.absolute_max_metadata_size", _MAX_METADATA_BYTES),
                ("grpc.max_allowed_incoming_connections", connection_caps(settings).grpc),
                ("grpc.server_handshake_timeout_ms", request_timeout_ms),
                # Unlike HTTP/1.1, HTTP/2 closes an idle connection without losing a call that is on its way.
                ("grpc.max_connection_idle_ms", request_timeout_ms),
                # Requests are small. A window that grows with the traffic would buffer megabytes of a flood.
                ("grpc.http2.bdp_probe", 0),
                ("grpc.server.max_pending_requests", _PENDING_CALLS),
                ("grpc.server.max_pending_requests_hard_limit", _PENDING_CALLS),
                ("grpc.keepalive_time_ms", keepalive_ms),
                ("grpc.keepalive_timeout_ms", keepalive_ms // 2),
                ("grpc.http2.ping_timeout_ms", keepalive_ms // 2),
                ("grpc.keepalive_permit_without_calls", 1),
                ("grpc.http2.max_pings_without_data", 0),
                ("grpc.http2.min_ping_interval_without_data_ms", _SHORTEST_CLIENT_PING_MS),
            ]
        )
        try:
            bound = self._server.add_secure_port(address, _credentials(certificate)) if certificate else None
            self.port = bound or self._server.add_insecure_port(address)
        except RuntimeError:
            raise CannotStart(f"cannot listen on {address} for gRPC: choose another port") from None

    def add_plain_loopback_port(self) -> str:
        """Returns its address. It must precede `start`."""
        return f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"

    async def start(self, gate: Gate, endpoints: Sequence[Endpoint]) -> None:
        services = {endpoint.method.containing_service for endpoint in endpoints}
        for service in services:
            handlers = {
                endpoint.method.name: _GrpcMethod(gate, endpoint, self._request_timeout).handler()
                for endpoint in endpoints
                if endpoint.method.containing_service is service
            }
            self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service.full_name, handlers)])
        limit = StreamLimit(self._settings, lambda context: gate.proxies.caller_address(*_origin(context)))
        self._health = await add_health(self._server, services, limit)
        add_reflection(self._server, services, limit)
        await self._server.start()

    async def stop_being_ready(self) -> None:
        await self._health.enter_graceful_shutdown()

    async def stop(self, grace: float) -> None:
        await self._server.stop(grace)


class _GrpcMethod:
    def __init__(self, gate: Gate, endpoint: Endpoint, request_timeout: float) -> None:
        self._gate = gate
        self._request_timeout = request_timeout
        self._endpoint = endpoint

    def handler(self) -> grpc.RpcMethodHandler[Any, Any]:
        # Requests arrive as bytes, so that one that cannot be decoded gets a refusal of ours.
        # A single request is read as a stream too, since gRPC itself would wait for it without end.
        if self._endpoint.method.server_streaming:
            return grpc.stream_stream_rpc_method_handler(self._stream, response_serializer=encoded)
        return grpc.stream_unary_rpc_method_handler(self._unary, response_serializer=encoded)

    async def _unary(self, _: AsyncIterator[bytes], context: _Context) -> Any:
        try:
            return await self._gate.call(self._endpoint, await self._read_one(context), *_origin(context))
        except Refused as refusal:
            await context.abort(refusal.code, str(refusal), _trailers(refusal))

    async def _stream(self, _: AsyncIterator[bytes], context: _Context) -> None:
        requests = _Requests(context) if self._endpoint.method.client_streaming else None
        try:
            request = requests or await self._read_one(context)
            async with self._gate.stream(self._endpoint, request, *_origin(context)) as responses:
                async for response in responses:
                    try:
                        await context.write(response)
                    except grpc.aio.InternalError:
                        # The caller has left. Returning would have gRPC send a status too, and log that it cannot.
                        raise asyncio.CancelledError from None
        except Refused as refusal:
            # Not `abort`: its exception, like the refusal's traceback, would tie the stream's buffers into a cycle.
            context.set_code(refusal.code)
            context.set_details(str(refusal))
            context.set_trailing_metadata(_trailers(refusal))
            refusal.with_traceback(None)
            if requests:
                await requests.wait_for_first()

    async def _read_one(self, context: _Context) -> Message:
        with suppress(TimeoutError):
            async with asyncio.timeout(self._request_timeout):
                if isinstance(request := await context.read(), bytes):
                    return decoded(self._endpoint.request_class, request)
        raise Refused("INVALID_REQUEST", f"no request came within {self._request_timeout:g} s: send it with the call")


class _Requests(AsyncIterator[bytes]):
    """The messages of a caller that streams them."""

    def __init__(self, context: _Context) -> None:
        self._context = context
        self._has_begun_reading = False

    async def __anext__(self) -> bytes:
        self._has_begun_reading = True
        if isinstance(request := await self._context.read(), bytes):
            return request
        raise StopAsyncIteration

    async def wait_for_first(self) -> None:
        """A grpc.aio client that is refused before its first write ends gets INTERNAL in place of the refusal."""
        if not self._has_begun_reading:
            with suppress(TimeoutError):
                async with asyncio.timeout(_REFUSAL_WAIT_SECONDS):
                    await self._context.read()


def _origin(context: _Context) -> tuple[Headers, str]:
    """The headers, and the address out of a peer such as `ipv6:%5B::1%5D:50112`."""
    headers = [(name, value) for name, value in context.invocation_metadata() or () if isinstance(value, str)]
    return headers, unquote(context.peer()).partition(":")[2].rpartition(":")[0].strip("[]")


def _trailers(refusal: Refused) -> tuple[tuple[str, bytes]]:
    status = status_pb2.Status(code=refusal.code.value[0], message=str(refusal))
    for detail in details_of(refusal):
        status.details.add().Pack(detail)
    return (("grpc-status-details-bin", status.SerializeToString()),)


def _credentials(certificate: Certificate) -> grpc.ServerCredentials:
    in_use = certificate.current()

    def configuration() -> grpc.ServerCertificateConfiguration:
        return grpc.ssl_server_certificate_configuration([(in_use.key, in_use.chain)], in_use.authority)

    def renewed() -> Any:
        """gRPC asks before each handshake. None, which its stubs do not allow, keeps the certificate in use."""
        nonlocal in_use
        before, in_use = in_use, certificate.current()
        return None if in_use is before else configuration()

    return grpc.dynamic_ssl_server_credentials(configuration(), renewed, in_use.authority is not None)
