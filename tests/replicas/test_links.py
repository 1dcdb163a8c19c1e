"""The link between two replicas, on real sockets, and who may make one."""

import asyncio
import socket
import ssl
from contextlib import asynccontextmanager, suppress

import pytest
import trustme

from guandan.internal.v1 import link_pb2 as pb
from guandan.server.replicas import links
from guandan.server.replicas.links import Link, read_message, write_message
from guandan.server.store.tokens import TokenStore
from tests.replicas.support import by_role, know_each_other, running_replica, running_replicas
from tests.server.support import metrics_of, seat_table, until


@asynccontextmanager
async def running_link(connection, serve, *, is_initiator):
    link = Link(*await asyncio.open_connection(sock=connection), is_initiator=is_initiator)
    reading = asyncio.create_task(link.run(serve))
    reading.add_done_callback(lambda _: link.close())
    yield link
    reading.cancel()
    await asyncio.wait([reading])


async def test_all_that_is_sent_at_one_moment_goes_in_one_batch():
    ours, theirs = socket.socketpair()
    reader, writer = await asyncio.open_connection(sock=theirs)
    async with running_link(ours, None, is_initiator=True) as link:
        for number in range(50):
            await link.open(pb.Call()).send(b"%d" % number)
        frames = pb.Batch.FromString(await read_message(reader)).frames
    assert [frame.message for frame in frames if frame.HasField("message")] == [b"%d" % n for n in range(50)]
    writer.close()


@pytest.mark.parametrize("message", [b"", bytes(1000)])
async def test_a_call_that_is_not_read_holds_little_and_delays_no_other(message):
    ours, theirs = socket.socketpair()
    served = asyncio.Queue()
    async with (
        running_link(ours, None, is_initiator=True) as link,
        running_link(theirs, lambda _, channel: served.put_nowait(channel), is_initiator=False),
    ):
        slow, quick = link.open(pb.Call()), link.open(pb.Call())
        flooding, answering = await served.get(), await served.get()

        async def flood():
            for _ in range(5000):
                await flooding.send(message)
            flooding.close()

        task = asyncio.create_task(flood())
        await slow.wait()
        await answering.send(b"answer")
        await quick.wait()
        assert len(slow.messages) <= 512 and sum(map(len, slow.messages)) < 34_000
        assert [each async for each in slow] == [message] * 5000
        await task


async def test_silence_cuts_every_call_off(monkeypatch):
    monkeypatch.setattr(links, "_HEARTBEAT_SECONDS", 0.001)
    ours, theirs = socket.socketpair()
    with theirs:
        async with running_link(ours, None, is_initiator=True) as link:
            await (channel := link.open(pb.Call())).wait()
    assert channel.end.is_cut_off


async def answer_to(replica, greeting, context=None):
    """None if the replica closes the connection instead."""
    database = replica.server.database
    [(address,)] = await database.query("SELECT address FROM replicas WHERE id = ?", database.name)
    reader, writer = await asyncio.open_connection(*address.split(":"), ssl=context)
    write_message(writer, greeting if isinstance(greeting, bytes) else greeting.SerializeToString())
    try:
        with suppress(EOFError, ConnectionError):
            return await read_message(reader)
    finally:
        writer.transport.abort()


async def proper_greeting(sender, receiver):
    key = await TokenStore(sender.server.database).server_key("peer")
    return {"key": key, "sender": sender.server.database.name, "receiver": receiver.server.database.name}


async def test_only_a_replica_with_the_key_and_a_lease_is_answered(replicas):
    proper = await proper_greeting(*replicas[:2])
    for wrong in ({"key": b""}, {"key": b"x" * 32}, {"sender": "expelled"}, {"receiver": "an earlier one"}):
        assert await answer_to(replicas[1], pb.Greeting(**proper | wrong)) is None
    for junk in (b"\xff" * 10, bytes(2000)):
        assert await answer_to(replicas[1], junk) is None
    assert await answer_to(replicas[1], pb.Greeting(**proper)) == b""


@pytest.mark.parametrize("prefix", ["peer_tls", "tls"])
async def test_with_a_certificate_the_port_speaks_only_tls(postgres_url, certificates, prefix):
    files = {f"{prefix}_cert": certificates["cert"], f"{prefix}_key": certificates["key"]}
    async with running_replica(postgres_url) as plain, running_replica(postgres_url, **files) as secure:
        greeting = pb.Greeting(**await proper_greeting(plain, secure))
        assert await answer_to(secure, greeting) is None
        assert await answer_to(secure, greeting, ssl.create_default_context(cafile=certificates["ca"])) == b""


async def test_a_renewed_certificate_is_used_and_only_the_published_one_is_trusted(postgres_url, certificates):
    files = {"peer_tls_cert": certificates["cert"], "peer_tls_key": certificates["key"]}
    async with running_replicas(postgres_url, 2, **files) as replicas:
        authority = trustme.CA()
        renewed = authority.create_child_ca().issue_cert("any.name.example")
        certificates["cert"].write_bytes(b"".join(pem.bytes() for pem in renewed.cert_chain_pems))
        renewed.private_key_pem.write_to_path(certificates["key"])
        async with running_replica(postgres_url, **files) as late:
            replicas.append(late)
            await until(lambda: know_each_other([each.server for each in replicas]))
            table = await seat_table(late.client)
            for replica in by_role(replicas, table):
                assert len((await replica.client.with_token(table.tokens[0]).get_match(table.id)).legal_actions) == 4
            replicas.pop()

        context = ssl.create_default_context()
        authority.configure_trust(context)
        context.check_hostname = False
        assert await answer_to(replicas[1], pb.Greeting(**await proper_greeting(*replicas)), context) == b""

        # This impostor's certificate has the same issuer as the one that is published for it.
        impostor, greetings = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), []
        authority.issue_cert("127.0.0.1").configure_cert(impostor)
        published = authority.issue_cert("127.0.0.1").cert_chain_pems[0].bytes().decode()
        async with await asyncio.start_server(lambda *both: greetings.append(both), "127.0.0.1", ssl=impostor) as port:
            database = replicas[0].server.database
            await database.query(
                "INSERT INTO replicas VALUES ('impostor', ?, now() + '600 s', 0, 0, ?)",
                f"127.0.0.1:{port.sockets[0].getsockname()[1]}",
                published,
            )
            await until(lambda: has_no_replica(database, "impostor"))
        assert greetings == []


async def has_no_replica(database, name):
    return not await database.query("SELECT 1 FROM replicas WHERE id = ?", name)


async def test_only_a_replica_whose_port_is_closed_is_expelled_before_its_lease_ends(postgres_url):
    async with running_replicas(postgres_url, 1) as [replica]:
        database = replica.server.database
        with socket.create_server(("127.0.0.1", 0)) as frozen, socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            for name, port in (("frozen", frozen), ("gone", closed)):
                address = f"127.0.0.1:{port.getsockname()[1]}"
                await database.query("INSERT INTO replicas VALUES (?, ?, now() + '600 s')", name, address)
            # New matches go to neither.
            assert all([replica.owns(await seat_table(replica.client)) for _ in range(3)])
            await until(lambda: has_no_replica(database, "gone"))
            assert not await has_no_replica(database, "frozen")
            await until(lambda: counts_unreachable(replica, 1))


async def counts_unreachable(replica, count):
    return (await metrics_of(replica.server))["guandan_unreachable_replicas",] == count
