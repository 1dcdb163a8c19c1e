"""Both ports take up a renewed certificate while the server runs."""

import asyncio
import ssl
from contextlib import aclosing
from itertools import count

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc
from structlog.testing import capture_logs

from guandan.client import Client, Tls
from guandan.server import CannotStart
from tests.server.http_calls import http_client, watching
from tests.server.support import PATIENCE, http_get, seat_table

ON_BOTH_PORTS, ON_NEITHER = [True, True], [False, False]


class Secret:
    """A folder that changes as a mounted Kubernetes Secret does, by swapping the one link that its files go through."""

    def __init__(self, folder):
        self._folder, self._versions = folder, count()
        self.cert, self.key, self.ca = (folder / name for name in ("tls.crt", "tls.key", "ca.crt"))
        for file in (self.cert, self.key, self.ca):
            file.symlink_to(f"..data/{file.name}")

    def issue(self, authority, clients_authority=None):
        version, issued = self._folder / f"..{next(self._versions)}", authority.issue_cert("127.0.0.1")
        version.mkdir()
        issued.cert_chain_pems[0].write_to_path(version / self.cert.name)
        issued.private_key_pem.write_to_path(version / self.key.name)
        (clients_authority or authority).cert_pem.write_to_path(version / self.ca.name)
        (self._folder / "..next").symlink_to(version.name)
        (self._folder / "..next").replace(self._folder / "..data")


@pytest.fixture
def secret(tmp_path):
    return Secret(tmp_path)


def trusting(authority):
    return ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())


async def connects(server, authority, own=None):
    """Whether a new connection that trusts only this authority is served, on the gRPC port and on the HTTP port."""
    pair = [own.private_key_pem.bytes(), own.cert_chain_pems[0].bytes()] if own else []
    credentials = grpc.ssl_channel_credentials(authority.cert_pem.bytes(), *pair)
    async with grpc.aio.secure_channel(server.grpc_address, credentials) as channel:
        code = await health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=PATIENCE).code()
    context = trusting(authority)
    if own:
        own.configure_cert(context)
    try:
        status, _ = await http_get(server, "/healthz", context)
    except OSError:
        status = None
    return [code is grpc.StatusCode.OK, status == 200]


async def test_a_renewed_certificate_serves_new_connections_and_open_streams_go_on(start_server, secret, tmp_path):
    old, new = trustme.CA(), trustme.CA()
    old.cert_pem.write_to_path(tmp_path / "old.pem")
    secret.issue(old)
    server = await start_server(tls_cert=secret.cert, tls_key=secret.key)
    async with (
        asyncio.timeout(PATIENCE),
        Client(server.grpc_address, "", tls=Tls(ca=tmp_path / "old.pem"), retry_for=0) as client,
        http_client(server, "https", trusting(old)) as http,
    ):
        table = await seat_table(client)
        await table.event("deal_started")
        async with aclosing(client.watch_match(table.id)) as over_grpc, watching(http, table.id) as over_http:
            await anext(over_grpc), await anext(over_http)
            secret.issue(new)
            assert [await connects(server, new), await connects(server, old)] == [ON_BOTH_PORTS, ON_NEITHER]
            await table.play(0, "S3")
            assert await anext(message.events async for message in over_grpc if message.events)
            assert await anext(message["events"] async for message in over_http if "events" in message)


async def test_a_renewed_authority_decides_which_clients_get_in(start_server, secret):
    servers, old, new = trustme.CA(), trustme.CA(), trustme.CA()
    clients = [old.issue_cert("bot.example"), new.issue_cert("bot.example"), None]
    secret.issue(servers, old)
    server = await start_server(tls_cert=secret.cert, tls_key=secret.key, tls_client_ca=secret.ca)
    assert [await connects(server, servers, own) for own in clients] == [ON_BOTH_PORTS, ON_NEITHER, ON_NEITHER]
    new.cert_pem.write_to_path(secret.ca)
    assert [await connects(server, servers, own) for own in clients] == [ON_NEITHER, ON_BOTH_PORTS, ON_NEITHER]


DAMAGE = {
    "half-written": lambda secret: secret.cert.write_bytes(secret.cert.read_bytes()[:300]),
    "another key": lambda secret: trustme.CA().private_key_pem.write_to_path(secret.key),
    "no key": lambda secret: secret.key.resolve().unlink(),
    "an empty authority": lambda secret: secret.ca.write_bytes(b""),
}


@pytest.mark.parametrize("damage", DAMAGE)
async def test_unusable_files_leave_the_old_certificate_in_use_and_are_logged_once(start_server, secret, damage):
    old, new, clients = trustme.CA(), trustme.CA(), trustme.CA()
    own = clients.issue_cert("bot.example")
    secret.issue(old, clients)
    server = await start_server(tls_cert=secret.cert, tls_key=secret.key, tls_client_ca=secret.ca)
    secret.issue(new, clients)
    DAMAGE[damage](secret)
    with capture_logs() as lines:
        assert [await connects(server, old, own) for _ in range(2)] == [ON_BOTH_PORTS] * 2
    assert [line["event"] for line in lines] == ["certificate not renewed"]
    secret.issue(new, clients)
    assert await connects(server, new, own) == ON_BOTH_PORTS


async def test_the_replicas_certificate_is_checked_before_anything_is_changed(start_server, certificates, tmp_path):
    with pytest.raises(CannotStart, match="not a PEM certificate with its unencrypted key"):
        await start_server(peer_tls_cert=certificates["ca"], peer_tls_key=certificates["key"])
    assert not (tmp_path / "guandan.db").exists()
