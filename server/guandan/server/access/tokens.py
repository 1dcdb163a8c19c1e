"""Tokens: how they are made, stored as hashes, recognised and revoked."""

import asyncio
import base64
import hashlib
import hmac
import os
import secrets
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Final

import structlog
from cachetools import LRUCache

from guandan.server.access.callers import Caller, Grant, Role
from guandan.server.errors import CannotStart, Refused
from guandan.server.store.tokens import TokenRow, TokenStore

_REQUEST_ID_LENGTHS: Final = range(16, 129)
_CACHED_TOKENS: Final = 50_000
_REMEMBERED_REVOCATIONS: Final = 10_000


@dataclass(frozen=True, repr=False)
class NewToken:
    secret: str
    grant: Grant

    @property
    def id(self) -> str:
        return _id_of(_digest(self.secret))

    @property
    def row(self) -> TokenRow:
        return TokenRow(self.id, _digest(self.secret), int(self.grant.role), self.grant.scope, self.grant.subject)


class TokenDeriver:
    """The ids and tokens of one request. A retry with the same request id gets the same ones again."""

    def __init__(self, seed: bytes | None = None) -> None:
        self._seed = seed or secrets.token_bytes(32)

    def id(self) -> str:
        return self._draw("id")[:8].hex()

    def token(self, grant: Grant) -> NewToken:
        text = base64.urlsafe_b64encode(self._draw(grant.holder)).decode().rstrip("=")
        return NewToken(f"gd_{grant.role.name.lower()}_{text}", grant)

    def _draw(self, label: str) -> bytes:
        return hmac.digest(self._seed, label.encode(), "sha256")


class Tokens:
    def __init__(self, store: TokenStore, key: bytes, admin_token: str | None) -> None:
        self.store = store
        self._key = key
        self._configured_admin = _digest(admin_token) if admin_token else None
        self._known: LRUCache[bytes, tuple[Grant, str]] = LRUCache(_CACHED_TOKENS)
        """By a token's digest: its grant, and its `Caller.backend`."""
        self._times_forgotten = 0
        self._revoked: deque[str] = deque(maxlen=_REMEMBERED_REVOCATIONS)
        # Anyone can send unknown tokens, and must not crowd commits and leases out of the database.
        self._lookups = asyncio.Semaphore(2)

    def deriver(self, caller: Caller, purpose: str, request_id: str) -> TokenDeriver:
        if not request_id:
            return TokenDeriver()
        if len(request_id) not in _REQUEST_ID_LENGTHS:
            raise Refused("INVALID_REQUEST", "request_id must have 16 to 128 characters: use a random UUID")
        return TokenDeriver(hmac.digest(self._key, repr((caller.grant.holder, purpose, request_id)).encode(), "sha256"))

    def signature(self, caller: Caller, purpose: str, data: bytes) -> bytes:
        """For data that a caller is handed, and must send back unchanged."""
        return hmac.digest(self._key, repr((caller.grant.holder, purpose, data)).encode(), "sha256")

    def shared_deriver(self, purpose: str) -> TokenDeriver:
        """For something that is created once, whoever asks for it."""
        return TokenDeriver(hmac.digest(self._key, repr((purpose,)).encode(), "sha256"))

    async def identify(self, secret: str, address: str) -> Caller | None:
        digest = _digest(secret)
        known = (Grant(Role.ADMIN), "") if digest == self._configured_admin else self._known.get(digest)
        while known is None:
            times_forgotten = self._times_forgotten
            async with self._lookups:
                row = await self.store.find(_id_of(digest))
            if row is None or not hmac.compare_digest(row.digest, digest) or row.id in self._revoked:
                return None
            # A revocation during the query could leave its token in the cache for good.
            if times_forgotten == self._times_forgotten:
                known = self._known[digest] = (_grant_in(row), row.backend or "")
        grant, backend = known
        return Caller(address, grant, _id_of(digest), backend)

    async def exists(self, token_id: str) -> bool:
        return await self.store.find(token_id) is not None

    async def page(self, scope: str, after_id: str, limit: int, backend: str | None = None) -> list[tuple[str, Grant]]:
        return [(row.id, _grant_in(row)) for row in await self.store.page(scope, after_id, limit, backend)]

    async def missing_among(self, token_ids: set[str]) -> set[str]:
        return token_ids - {_id_of(self._configured_admin or b"")} - await self.store.existing_among(token_ids)

    async def revoke(self, token_id: str) -> None:
        try:
            await self.store.delete([token_id])
            self._revoked.append(token_id)
        finally:
            self.forget()

    def note_revoked(self, token_ids: Iterable[str]) -> None:
        """For tokens that another transaction has deleted."""
        self._revoked.extend(token_ids)
        self.forget()

    async def revoke_again(self) -> None:
        """A database that has lost writes may have brought revoked tokens back."""
        await self.store.delete(self._revoked)

    def forget(self) -> None:
        """Empty the cache. Call it when tokens may have been deleted from the database."""
        self._times_forgotten += 1
        self._known = LRUCache(_CACHED_TOKENS)


def _grant_in(row: TokenRow) -> Grant:
    return Grant(Role(row.role), row.scope, row.subject)


def _digest(secret: str) -> bytes:
    # Secrets are 256 random bits, so a slow password hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def _id_of(digest: bytes) -> str:
    return digest[:8].hex()


async def ensure_admin_token(path: Path, tokens: Tokens) -> str:
    """Create an admin token if there is none. Returns what the file holds, or "" if it was removed."""
    try:
        if await tokens.store.has_unscoped(int(Role.ADMIN)):
            return path.read_text(encoding="utf-8-sig").strip() if path.exists() else ""
        token = TokenDeriver().token(Grant(Role.ADMIN))
        # The file comes first: after a crash in between, the next start simply makes another.
        with NamedTemporaryFile("w", dir=path.parent, prefix=f"{path.name}.", delete=False) as file:
            print(token.secret, file=file, flush=True)
            os.fsync(file.fileno())
        Path(file.name).replace(path)
    except OSError as error:
        raise CannotStart(f"cannot use the admin token file {path}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise CannotStart(f"cannot read the admin token file {path}: save it as UTF-8") from None
    await tokens.store.add(token.row)
    structlog.get_logger().info("admin token created", path=str(path.resolve()))
    return token.secret
