"""TLS certificates that are read again when their files change, so that a renewal needs no restart."""

import ssl
import threading
from dataclasses import dataclass
from pathlib import Path

import structlog

from guandan.server.errors import CannotStart


@dataclass(frozen=True, repr=False, eq=False)
class TlsFiles:
    """The PEM contents of a certificate's files at one moment, known to be usable together."""

    chain: bytes
    key: bytes
    authority: bytes | None
    server_context: ssl.SSLContext
    """If there is an authority, it requires a client certificate signed by it."""


class Certificate:
    def __init__(self, cert_path: Path, key_path: Path, ca_path: Path | None = None) -> None:
        """Raises `CannotStart` for files that cannot be used."""
        self._cert_path, self._key_path, self._ca_path = cert_path, key_path, ca_path
        # gRPC asks from threads of its own.
        self._lock = threading.Lock()
        self._last_read = self._read()
        try:
            self._current = self._load()
        except OSError as error:
            raise CannotStart(
                f"the TLS files are not a PEM certificate with its unencrypted key: {self._names()}: {error}"
            ) from error

    def current(self) -> TlsFiles:
        """The newest usable files, as the same object until they change. Call it for each new connection.

        Contents are compared, not times, so it does not matter how the files were replaced.
        """
        with self._lock:
            contents = self._read()
            if contents != self._last_read:
                self._last_read = contents
                try:
                    self._current = self._load()
                except OSError as error:
                    structlog.get_logger().warning("certificate not renewed", files=self._names(), cause=str(error))
                else:
                    structlog.get_logger().info("certificate renewed", files=self._names())
            return self._current

    def _read(self) -> tuple[bytes, bytes, bytes | None]:
        authority = _contents(self._ca_path) if self._ca_path else None
        return _contents(self._cert_path), _contents(self._key_path), authority

    def _load(self) -> TlsFiles:
        while True:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self._cert_path, self._key_path, password="")
            if self._ca_path:
                context.load_verify_locations(self._ca_path)
                context.verify_mode = ssl.CERT_REQUIRED
            # `ssl` opens the files by itself, so it has checked these contents only if they have not changed since.
            contents, self._last_read = self._last_read, self._read()
            if contents == self._last_read:
                return TlsFiles(*contents, context)

    def _names(self) -> str:
        return ", ".join(str(path) for path in (self._cert_path, self._key_path, self._ca_path) if path)


def _contents(path: Path) -> bytes:
    """Empty for a file that cannot be read. Loading it then says why."""
    try:
        return path.read_bytes()
    except OSError:
        return b""
