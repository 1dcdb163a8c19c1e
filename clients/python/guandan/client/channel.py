"""Addresses, TLS and channel options."""

import os
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import Final
from urllib.parse import urlsplit

import grpc

from guandan.client.errors import ClientError

DEFAULT_SERVER: Final = "127.0.0.1:50051"

# With gRPC's fork handlers on, a bot that forks, as `multiprocessing` does, loses its stream's messages.
# gRPC reads this when the first channel is made, so it does not matter whether grpc was imported earlier.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

_OPTIONS: Final = (
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    # Recent gRPC times an unanswered keepalive by this option instead.
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    ("grpc.max_receive_message_length", 64 * 1024 * 1024),
    # Otherwise a new channel inherits the failure, and the backoff, of an older one to the same address.
    ("grpc.use_local_subchannel_pool", 1),
)


@dataclass(frozen=True, kw_only=True)
class Tls:
    """PEM files. Without `ca` the usual public roots are trusted; a certificate and its key make it mutual."""

    ca: str | Path | None = None
    client_cert: str | Path | None = None
    client_key: str | Path | None = None


def default_tls() -> Tls | None:
    ca, cert, key = (os.environ.get(f"GUANDAN_TLS_{name}") or None for name in ("CA", "CLIENT_CERT", "CLIENT_KEY"))
    return Tls(ca=ca, client_cert=cert, client_key=key) if ca or cert or key else None


def default_server() -> str:
    return os.environ.get("GUANDAN_SERVER") or DEFAULT_SERVER


def open_channel(server: str, tls: Tls | None) -> grpc.aio.Channel:
    """`server` is `host:port`, `grpcs://host:port` for TLS, or `grpc://host:port` for none whatever `tls` says.

    In a sandbox it is `unix:PATH`.
    """
    if server.startswith("unix:/"):
        return grpc.aio.insecure_channel(server, _OPTIONS)
    scheme, host, target = split_address(server)
    options = (*_OPTIONS, ("grpc.enable_http_proxy", int(not _is_loopback(host))))
    if scheme == "grpcs" or (tls and not scheme):
        return grpc.aio.secure_channel(target, _credentials(tls or Tls()), options)
    return grpc.aio.insecure_channel(target, options)


def _credentials(tls: Tls) -> grpc.ChannelCredentials:
    if (tls.client_cert is None) != (tls.client_key is None):
        raise ClientError("INVALID_REQUEST", "mutual TLS needs both a client certificate and its key")
    return grpc.ssl_channel_credentials(_pem(tls.ca), _pem(tls.client_key), _pem(tls.client_cert))


def split_address(server: str) -> tuple[str, str, str]:
    """The scheme, which may be empty, the host, and `host:port`."""
    try:
        parts = urlsplit(server if "://" in server else f"//{server}")
        if parts.scheme in ("", "grpc", "grpcs") and parts.hostname and parts.port and parts.path in ("", "/"):
            return parts.scheme, parts.hostname, parts.netloc
    except ValueError:
        pass
    raise ClientError("INVALID_REQUEST", f"{server!r} is not a server's address: use host:port or grpcs://host:port")


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _pem(path: str | Path | None) -> bytes | None:
    if path is None:
        return None
    try:
        pem = Path(path).read_bytes()
    except OSError as error:
        raise ClientError("INVALID_REQUEST", f"cannot read the TLS file {path}: {error.strerror}") from None
    if b"-----BEGIN" not in pem:
        raise ClientError("INVALID_REQUEST", f"the TLS file {path} is not in PEM format")
    return pem
