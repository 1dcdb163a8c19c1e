"""Traces as a real Jaeger shows them.

They need Jaeger 1.35 or a later 1.x, since earlier ones, such as conda-forge's, take no OTLP. Building one takes
minutes, so pytest runs this file only when it is named. GUANDAN_TEST_JAEGER gives the program. In an empty folder:

    go mod init tools && go get -tool github.com/jaegertracing/jaeger/cmd/all-in-one@v1.42.0
    go build github.com/jaegertracing/jaeger/cmd/all-in-one
"""

import os
import subprocess
from contextlib import suppress

import httpx
import pytest

from guandan.client import Client
from tests.collectors import AT_ONCE, CALLERS_SPAN, TRACE, in_trace
from tests.ports import free_port
from tests.processes import ServerProcess
from tests.replicas.support import ADMIN_TOKEN
from tests.server.support import seat_table, until

# Each of these would otherwise listen on a fixed port of every interface.
UNUSED_PORTS = [
    *("admin.http.", "collector.grpc-server.", "collector.http-server.", "http-server.", "query.grpc-server."),
    *(f"processor.{name}.server-" for name in ("jaeger-binary", "jaeger-compact", "zipkin-compact")),
]


class Jaeger:
    def __init__(self, program):
        names = ["query.http-server.", "collector.otlp.grpc.", "collector.otlp.http.", *UNUSED_PORTS]
        addresses = {name: f"127.0.0.1:{free_port()}" for name in names}
        self._query, grpc, http = (f"http://{addresses[name]}" for name in names[:3])
        self.endpoints = {"grpc": grpc, "http/protobuf": http}
        flags = [f"--{name}host-port={address}" for name, address in addresses.items()]
        flags += ["--collector.otlp.enabled", f"--reporter.grpc.host-port={addresses['collector.grpc-server.']}"]
        self.process = subprocess.Popen([program, "--log-level=error", *flags], env={"JAEGER_DISABLED": "true"})

    def get(self, path):
        """None until Jaeger is up and has the answer."""
        with suppress(httpx.HTTPError):
            return httpx.get(f"{self._query}/api/{path}", trust_env=False).raise_for_status().json()

    async def line_of_spans(self, trace, length):
        """Waits for so many spans, and returns the service and name of each, from the caller's child down."""
        await until(lambda: (found := self.get(f"traces/{trace}")) and len(found["data"][0]["spans"]) >= length)
        [found] = self.get(f"traces/{trace}?raw=true")["data"]
        children = {span["references"][0]["spanID"]: span for span in found["spans"]}
        line, parent = [], CALLERS_SPAN
        while span := children.get(parent):
            line.append((found["processes"][span["processID"]]["serviceName"], span["operationName"]))
            parent = span["spanID"]
        return line


@pytest.fixture
async def jaeger():
    running = Jaeger(os.environ["GUANDAN_TEST_JAEGER"])
    with running.process:
        try:
            await until(lambda: running.get("services"))
            yield running
        finally:
            running.process.kill()


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
async def test_a_call_and_its_commit_reach_jaeger_even_from_a_server_that_stops_at_once(
    jaeger, server_process, protocol
):
    server_process.start(OTEL_EXPORTER_OTLP_ENDPOINT=jaeger.endpoints[protocol], OTEL_EXPORTER_OTLP_PROTOCOL=protocol)
    async with Client(server_process.grpc_address, "") as client:
        await in_trace(client).create_match()
    server_process.stop()
    assert await jaeger.line_of_spans(TRACE, 2) == [
        ("guandan", "guandan.v1.MatchService/CreateMatch"),
        ("guandan", "commit"),
    ]


async def test_one_trace_follows_a_move_from_one_replica_to_the_others_commit(jaeger, postgres_url, tmp_path):
    with ServerProcess(tmp_path, postgres_url) as owner, ServerProcess(tmp_path, postgres_url) as other:
        variables = {
            "GUANDAN_ADMIN_TOKEN": ADMIN_TOKEN,
            "OTEL_EXPORTER_OTLP_ENDPOINT": jaeger.endpoints["http/protobuf"],
        }
        owner.start(OTEL_SERVICE_NAME="owner", **variables, **AT_ONCE)
        async with Client(owner.grpc_address, "") as client:
            table = await seat_table(client)
            await table.event("deal_started")
            turn = (await table.snapshot(0)).turn
        other.start(OTEL_SERVICE_NAME="other", **variables, **AT_ONCE)
        async with Client(other.grpc_address, table.tokens[0]) as client:
            await in_trace(client).act(table.id, turn, "S3")
        assert await jaeger.line_of_spans(TRACE, 4) == [
            ("other", "guandan.v1.MatchService/Act"),
            ("other", "forward Act"),
            ("owner", "serve Act"),
            ("owner", "commit"),
        ]
