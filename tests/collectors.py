"""Where a traced server sends its spans: a collector that keeps them for the test, and a real Jaeger."""

import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from guandan.client.client import connection_of
from guandan.server.ops import traces
from tests.server.support import until

AT_ONCE = {"OTEL_BSP_SCHEDULE_DELAY": "10", "no_proxy": "127.0.0.1"}
TRACE, CALLERS_SPAN = "0123456789abcdef" * 2, "fedcba9876543210"


def traceparent(trace=TRACE):
    return f"00-{trace}-{CALLERS_SPAN}-01"


def in_trace(client, trace=TRACE):
    """The same client, as one whose own tracing has sampled each of its calls."""
    twin = client.with_token("")
    connection_of(twin).metadata = (*connection_of(client).metadata, ("traceparent", traceparent(trace)))
    return twin


@contextmanager
def tracing(variables):
    """Traces the servers that this process starts in the block."""
    with mock.patch.dict(os.environ, variables), traces.exporting():
        yield


class Span:
    def __init__(self, message, resource):
        self.message, self.name, self.resource = message, message.name.rpartition("/")[2], _values(resource)
        self.trace, self.id, self.parent = message.trace_id.hex(), message.span_id.hex(), message.parent_span_id.hex()
        self.attributes = _values(message)
        self.has_failed = message.status.code == message.status.STATUS_CODE_ERROR

    def contains(self, other):
        own, inner = self.message, other.message
        return (
            own.start_time_unix_nano <= inner.start_time_unix_nano < inner.end_time_unix_nano <= own.end_time_unix_nano
        )


def _values(message):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in message.attributes}


class Collector:
    """Takes OTLP over HTTP."""

    def __enter__(self):
        self.spans, self.requests = spans, requests = [], []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["content-length"])))
                requests.append(request)
                for group in request.resource_spans:
                    spans.extend([Span(span, group.resource) for scope in group.scope_spans for span in scope.spans])
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self._server.server_port}", **AT_ONCE}
        threading.Thread(target=self._server.serve_forever, args=[0.02]).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    async def find(self, name, count=1, **fields):
        """Waits for so many spans with this name and these fields, and returns all of them."""

        def found():
            return [span for span in self.spans if ({"name": name} | fields).items() <= vars(span).items()]

        await until(lambda: len(found()) >= count)
        return found()
