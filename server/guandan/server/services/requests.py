"""Reads the services' requests: seeds, request ids, reasons, metadata and pages."""

import hashlib
import secrets
from collections.abc import Mapping, Sequence
from typing import Final

from google.protobuf.message import Message

from guandan.engine.shuffle import SECRET_BYTES, secret_from_seed
from guandan.server.access.names import printable
from guandan.server.errors import Refused
from guandan.v1.match_service_pb2 import CreateMatchRequest
from guandan.v1.tournament_service_pb2 import CreateTournamentRequest

_LONGEST_REASON: Final = 200
_MOST_METADATA_KEYS: Final = 16
_LONGEST_METADATA_KEY: Final = 64
_MOST_METADATA_BYTES: Final = 4096


def secret_for(request: CreateMatchRequest | CreateTournamentRequest) -> bytes:
    return secret_from_seed(request.seed) if request.HasField("seed") else secrets.token_bytes(SECRET_BYTES)


def hash_of(request: Message) -> bytes:
    """Tells a retry from another request under the same request id."""
    return hashlib.sha256(request.SerializeToString(deterministic=True)).digest()


def checked_reason(reason: str) -> str:
    if len(reason) > _LONGEST_REASON:
        raise Refused("INVALID_REQUEST", f"the reason has {len(reason)} characters: use at most {_LONGEST_REASON}")
    return printable(reason)


def checked_metadata(metadata: Mapping[str, str]) -> Mapping[str, str]:
    if len(metadata) > _MOST_METADATA_KEYS:
        raise Refused("INVALID_REQUEST", f"metadata has {len(metadata)} keys: use at most {_MOST_METADATA_KEYS}")
    for key in metadata:
        if not 1 <= len(key) <= _LONGEST_METADATA_KEY:
            message = f"a key of metadata has {len(key)} characters: use 1 to {_LONGEST_METADATA_KEY}"
            raise Refused("INVALID_REQUEST", message)
    size = sum(len(key.encode()) + len(value.encode()) for key, value in metadata.items())
    if size > _MOST_METADATA_BYTES:
        raise Refused("INVALID_REQUEST", f"metadata has {size} bytes as UTF-8: use at most {_MOST_METADATA_BYTES}")
    return metadata


def page_size(asked: int, default: int = 50, most: int = 200) -> int:
    if asked < 0:
        raise Refused("INVALID_REQUEST", "page_size cannot be negative: use 0 for the default")
    return min(asked or default, most)


def next_page_token(found: Sequence[object], size: int, key: str) -> str:
    """The field `key` of the page's last item, if `found` has more items than the page takes."""
    return str(getattr(found[size - 1], key)) if len(found) > size else ""


def page_number(token: str) -> int | None:
    """The position in a numeric page token, or None on the first page."""
    if not token:
        return None
    if not (token.isascii() and token.isdigit() and len(token) < 19):
        raise Refused("INVALID_REQUEST", "page_token is not one of ours: send a next_page_token, or none")
    return int(token)
