"""uvicorn's HTTP/1.1 protocol, with the limits on a request's size and time that it lacks."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Final

import httptools
from uvicorn import Config
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle
from uvicorn.server import ServerState

from guandan.server.ops.settings import Settings
from guandan.server.transport.connect_transport import plain_error

# All of a request but its body: the request line, headers, chunk sizes and extensions, and trailers.
_MAX_HEADER_BYTES: Final = 64 * 1024
_MAX_HEADERS: Final = 100
_MAX_PIPELINED_REQUESTS: Final = 16


class _OverLimit(Exception):
    """Stops the parser from inside one of its callbacks."""


class LimitedProtocol(HttpToolsProtocol):
    """Calls `set_deadline` with the seconds that the client has for its next step, or None while it is answered."""

    def __init__(
        self, config: Config, state: ServerState, settings: Settings, set_deadline: Callable[[float | None], None]
    ) -> None:
        super().__init__(config, state, app_state={})
        self.closed = asyncio.Event()
        self._settings = settings
        self._set_deadline = set_deadline
        self._unanswered: deque[RequestResponseCycle] = deque()
        self._header_bytes = 0
        self._is_first_request = True
        self._is_receiving = False
        self._is_refused = False

    def data_received(self, data: bytes) -> None:
        rest = memoryview(data)
        # Input after a refusal is read and dropped: closing would reset the connection before the client reads why.
        while rest and not self._is_refused:
            room = _MAX_HEADER_BYTES - self._header_bytes
            piece, rest = rest[:room], rest[room:]
            self._header_bytes += len(piece)
            try:
                self.parser.feed_data(piece)
            except httptools.HttpParserUpgrade:
                # The request is answered in HTTP/1.1, and what follows it is in another protocol.
                return
            except httptools.HttpParserError:
                self._refuse(400, "invalid_argument", "this is no HTTP/1.1 request: check the port and the scheme")
            if self._header_bytes >= _MAX_HEADER_BYTES:
                self._refuse(431, "resource_exhausted", f"the URL and headers exceed {_MAX_HEADER_BYTES} bytes")

    def on_message_begin(self) -> None:
        if len(self._unanswered) >= _MAX_PIPELINED_REQUESTS:
            self.transport.abort()
            raise _OverLimit
        super().on_message_begin()
        # The time for the first request has been running since the connection was accepted.
        if not self._is_first_request:
            self._set_deadline(self._settings.request_timeout_seconds)
        self._is_first_request, self._is_receiving = False, True

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self.headers) >= _MAX_HEADERS:
            self._refuse(431, "resource_exhausted", f"the request has more than {_MAX_HEADERS} headers")
            raise _OverLimit
        super().on_header(name, value)

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        self._unanswered.append(self.cycle)

    def on_body(self, body: bytes) -> None:
        self._header_bytes -= len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._header_bytes, self._is_receiving = 0, False
        self._set_deadline(None if self._unanswered else self._settings.http_keepalive_seconds)

    def on_response_complete(self) -> None:
        self._unanswered.popleft()
        super().on_response_complete()
        # uvicorn's own timer is replaced by the deadline, which blank lines cannot put off.
        self._unset_keepalive_if_required()
        if not self._unanswered and not self._is_receiving:
            self._set_deadline(self._settings.http_keepalive_seconds)

    def connection_lost(self, exc: Exception | None) -> None:
        self._abandon_requests()
        super().connection_lost(exc)
        self.closed.set()

    def shutdown(self) -> None:
        if self._is_refused:
            self.transport.close()
        else:
            super().shutdown()

    def abort(self) -> None:
        """Close at once, and tell a client that is still sending its request why."""
        if self.transport is not None and not self.closed.is_set():
            if self._is_receiving:
                self._refuse(408, "deadline_exceeded", "the request did not arrive in time: send it again")
            self.transport.abort()

    def _refuse(self, status: int, code: str, message: str) -> None:
        if self._is_refused:
            return
        self._is_refused = True
        if not self._is_receiving and not self._is_first_request:
            self._set_deadline(self._settings.request_timeout_seconds)
        self._abandon_requests()
        if self._may_respond():
            response = plain_error(status, code, message, {"connection": "close"})
            headers = [b"%s: %s\r\n" % header for header in response.raw_headers]
            self.transport.write(b"".join([STATUS_LINE[status], *headers, b"\r\n", response.body]))
        # A client with too many headers is probably still sending, and closing now would lose the response.
        if status == 431:
            self.flow.resume_reading()
        else:
            self.transport.close()

    def _may_respond(self) -> bool:
        """Not if the request has a response already, or if an earlier one's is still to come."""
        is_current = self._is_receiving and self.cycle is not None and self.cycle.scope is self.scope
        if self.transport.is_closing() or (is_current and self.cycle.response_started):
            return False
        return len(self._unanswered) == (1 if is_current else 0)

    def _abandon_requests(self) -> None:
        # uvicorn tells only the newest request, so a stream with another request behind it would never end.
        for cycle in self._unanswered:
            cycle.disconnected = True
            cycle.message_event.set()
