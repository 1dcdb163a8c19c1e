"""Keeps a link to each other replica: listens, connects, and checks who is at the other end."""

import asyncio
import contextvars
import hmac
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Final

import structlog
from google.protobuf.message import DecodeError

from guandan.internal.v1 import link_pb2 as pb
from guandan.server.errors import StoreFailed
from guandan.server.ops.certificates import Certificate
from guandan.server.replicas.links import Channel, Link, read_message, write_message
from guandan.server.replicas.membership import Membership
from guandan.server.store.leases import Leases

_CONNECT_SECONDS: Final = 1
_GREETING_SECONDS: Final = 5
_RETRY_SECONDS: Final = 0.2
_LONGEST_GREETING_BYTES: Final = 1024


class Peers:
    def __init__(
        self, membership: Membership, leases: Leases, key: bytes, serve: Callable[[str, pb.Call, Channel], None]
    ) -> None:
        """`serve` starts to answer a call from the replica with the given id."""
        self.me = leases.me
        self.listeners: set[Callable[[], None]] = set()
        """Each is called when a link has been made, or a replica has joined or left."""
        self._membership, self._leases, self._key, self._serve = membership, leases, key, serve
        self._links: dict[str, dict[Link, asyncio.Task[None]]] = {}
        """By replica, with the task that reads each. There are two if both ends connected at once."""
        self._connecting: dict[str, asyncio.Task[None]] = {}
        self._changed = asyncio.Event()
        membership.listeners.add(self._follow_membership)

    def reaches(self, replica: str) -> bool:
        return replica == self.me or replica in self._links

    def open(self, replica: str, call: pb.Call) -> Channel:
        """For a replica that this one reaches."""
        if replica == self.me:
            self._serve(replica, call, serving_end := Channel())
            assert isinstance(serving_end.far_end, Channel)
            return serving_end.far_end
        return next(iter(self._links[replica])).open(call)

    async def wait_for_change(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()

    async def listen(self, listener: socket.socket, certificate: Certificate | None) -> asyncio.Server:
        context = None
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.sni_callback = lambda tls, *_: setattr(tls, "context", certificate.current().server_context)
        timeout = _GREETING_SECONDS if context else None
        return await asyncio.start_server(self._accept, sock=listener, ssl=context, ssl_handshake_timeout=timeout)

    async def close(self) -> None:
        self._membership.listeners.discard(self._follow_membership)
        tasks = [*self._connecting.values(), *(task for links in self._links.values() for task in links.values())]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _follow_membership(self) -> None:
        others = self._membership.replicas.keys() - {self.me}
        for replica in self._connecting.keys() - others:
            self._connecting.pop(replica).cancel()
            for reading in self._links.get(replica, {}).values():
                reading.cancel()
        for replica in others - self._connecting.keys():
            # Otherwise the link would join the trace of whichever call noticed the replica.
            self._connecting[replica] = asyncio.create_task(self._keep_linked(replica), context=contextvars.Context())
        self._tell_listeners()

    async def _keep_linked(self, replica: str) -> None:
        has_warned = False
        while True:
            if links := self._links.get(replica):
                has_warned = False
                await asyncio.wait(links.values())
                # The usual cause is that it has stopped.
                await self._membership.refresh()
                continue
            if not self._membership.holds_lease:
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            try:
                await self._connect(replica)
            except (OSError, EOFError, StoreFailed) as error:
                if not has_warned:
                    structlog.get_logger().warning("replica unreachable", replica=replica, cause=repr(error))
                has_warned = True
                await asyncio.sleep(_RETRY_SECONDS)

    async def _connect(self, replica: str) -> None:
        if (port := await self._leases.port_of(replica)) is None:
            raise ConnectionError("it has left")
        host, _, number = port.address.rpartition(":")
        writer = None
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                reader, writer = await asyncio.open_connection(host.strip("[]"), number)
            async with asyncio.timeout(_GREETING_SECONDS):
                if port.certificate:
                    await writer.start_tls(_trusting_only(port.certificate))
                write_message(writer, pb.Greeting(key=self._key, sender=self.me, receiver=replica).SerializeToString())
                await read_message(reader, _LONGEST_GREETING_BYTES)
        except BaseException as error:
            # The system still accepts connections for a process that is only frozen.
            is_silent = writer is not None and isinstance(error, TimeoutError)
            self._membership.note_whether_gone(replica, not is_silent)
            if writer:
                writer.transport.abort()
            raise
        self._add_link(replica, Link(reader, writer, is_initiator=True))

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, DecodeError, StoreFailed, asyncio.CancelledError):
            async with asyncio.timeout(_GREETING_SECONDS):
                greeting = pb.Greeting.FromString(await read_message(reader, _LONGEST_GREETING_BYTES))
            is_for_me = hmac.compare_digest(greeting.key, self._key) and greeting.receiver == self.me
            # One that has lost its lease must not go on steering its tournaments' tables.
            if is_for_me and await self._leases.port_of(greeting.sender):
                write_message(writer, b"")
                self._add_link(greeting.sender, Link(reader, writer, is_initiator=False))
                await self._membership.refresh()
                return
        writer.transport.abort()

    def _add_link(self, replica: str, link: Link) -> None:
        reading = asyncio.create_task(link.run(partial(self._serve, replica)))
        reading.add_done_callback(lambda _: self._remove_link(replica, link))
        self._links.setdefault(replica, {})[link] = reading
        self._membership.note_whether_gone(replica, False)
        self._tell_listeners()

    def _remove_link(self, replica: str, link: Link) -> None:
        del self._links[replica][link]
        if not self._links[replica]:
            del self._links[replica]
        link.close()

    def _tell_listeners(self) -> None:
        self._changed.set()
        self._changed.clear()
        for listener in list(self.listeners):
            listener()


def published_part(certificate: Certificate) -> str:
    """The certificate without its issuers, whom the other replicas are not to trust."""
    chain = certificate.current().chain
    start = chain.index(ssl.PEM_HEADER.encode())
    return chain[start : chain.index(ssl.PEM_FOOTER.encode(), start)].decode() + ssl.PEM_FOOTER


def _trusting_only(certificate: str) -> ssl.SSLContext:
    """The database vouches for the certificate, so its name and its issuer do not matter."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_verify_locations(cadata=certificate)
    return context
