import json
import re

import grpc
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2

from guandan.client import Client, person
from guandan.client.client import connection_of
from guandan.server import Settings
from guandan.server.errors import STATUS_CODES
from guandan.v1 import errors_pb2
from tests.needs import ROOT
from tests.server.support import http_get, metrics_of, refused, seat_table, until


async def test_health(server, client):
    assert [await http_get(server, path) for path in ("/healthz", "/readyz")] == [(200, "ok\n"), (200, "ready\n")]
    for service in ("", "guandan.v1.MatchService"):
        checked = await health_pb2_grpc.HealthStub(connection_of(client).channel).Check(
            health_pb2.HealthCheckRequest(service=service)
        )
        assert checked.status == health_pb2.HealthCheckResponse.SERVING


def reflection_stream(client, version):
    """The two versions have the same messages."""
    return connection_of(client).channel.stream_stream(
        f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo",
        reflection_pb2.ServerReflectionRequest.SerializeToString,
        reflection_pb2.ServerReflectionResponse.FromString,
    )()


async def reflect(stream, **request):
    await stream.write(reflection_pb2.ServerReflectionRequest(**request))
    return await stream.read()


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
async def test_reflection_describes_every_service_that_it_lists_and_the_details_of_errors(client, version):
    stream = reflection_stream(client, version)
    services = {each.name for each in (await reflect(stream, list_services="")).list_services_response.service}
    assert {"guandan.v1.MatchService", "guandan.v1.BotService", "grpc.reflection.v1.ServerReflection"} < services
    for symbol in [*services, "google.rpc.ErrorInfo", "guandan.v1.Refusal"]:
        described = await reflect(stream, file_containing_symbol=symbol)
        file = FileDescriptorProto.FromString(described.file_descriptor_response.file_descriptor_proto[0])
        assert symbol in [f"{file.package}.{each.name}" for each in (*file.service, *file.message_type)]
    stream.cancel()


@pytest.mark.parametrize("settings", [{"max_streams_per_caller": 2}, {"max_streams": 2}])
async def test_health_and_reflection_streams_are_limited_apart_from_the_contracts(client):
    health, request = health_pb2_grpc.HealthStub(connection_of(client).channel), health_pb2.HealthCheckRequest()

    async def has_room():
        watch = health.Watch(request)
        try:
            return (await watch.read()).status == health_pb2.HealthCheckResponse.SERVING
        except grpc.aio.AioRpcError as error:
            assert error.code() is grpc.StatusCode.RESOURCE_EXHAUSTED
        finally:
            watch.cancel()

    watch, stream = health.Watch(request), reflection_stream(client, "v1")
    await watch.read(), await reflect(stream, list_services="")
    assert not await has_room()
    assert await reflection_stream(client, "v1alpha").code() is grpc.StatusCode.RESOURCE_EXHAUSTED
    await health.Check(request)
    await (await seat_table(client)).event("deal_started")
    watch.cancel()
    await until(has_room)
    stream.cancel()


async def test_metrics_count_what_happened(server, client):
    table = await seat_table(client)
    await seat_table(client, [person("a name")])
    await table.play(0, "S3")
    with refused("NOT_HELD"):
        await table.play(1, "SA")
    watching = client.watch_match(table.id)
    await anext(watching)

    async def as_expected():
        metrics = await metrics_of(server)
        return metrics["guandan_event_loop_lag_seconds_count",] and metrics["guandan_open_streams", "watch"] == 1

    await until(as_expected)
    metrics = await metrics_of(server)
    await watching.aclose()
    assert [metrics["guandan_matches", state] for state in ("waiting", "playing", "paused")] == [1, 1, 0]
    assert metrics["guandan_actions_total", "player"] == metrics["guandan_action_latency_seconds_count",] == 1
    assert metrics["guandan_refusals_total", "NOT_HELD"] == 1
    assert metrics["guandan_commit_latency_seconds_count",] == 5
    assert [key for key in metrics if table.id in key or "a name" in key] == []


async def test_logs_are_json_with_the_match_and_seat_bound(server_process):
    async with Client(server_process.start(GUANDAN_LOG_LEVEL="debug").grpc_address, "") as client:
        table = await seat_table(client, [person('"名"')] * 4)
        await table.event("deal_started")
        await table.play(0, "S3")
    server_process.stop()
    lines = {line["event"]: line for line in map(json.loads, server_process.log)}
    assert (lines["move"]["match"], lines["move"]["seat"], lines["seat taken"]["name"]) == (table.id, 0, '"名"')


def test_every_reason_has_a_code_and_is_documented():
    reasons = {name.removeprefix("ERROR_REASON_") for name, number in errors_pb2.ErrorReason.items() if number}
    rows = dict(re.findall(r"^\| `(\w+)` \| `(\w+)` \|", (ROOT / "docs/errors.md").read_text(), re.MULTILINE))
    assert rows == {reason: STATUS_CODES[reason].name for reason in reasons}


@pytest.mark.parametrize("name", Settings.model_fields)
def test_every_setting_is_documented(name):
    assert f"`--{name.replace('_', '-')}`" in (ROOT / "docs/operations.md").read_text()


async def test_every_metric_is_documented(server):
    _, text = await http_get(server, "/metrics")
    exported = {
        name for name in re.findall(r"^# TYPE (guandan_\w+)", text, re.MULTILINE) if not name.endswith("_created")
    }
    assert set(re.findall(r"`(guandan_\w+)`", (ROOT / "docs/operations.md").read_text())) == exported
