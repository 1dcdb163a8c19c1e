"""`ListEndedMatches`: a feed that skips no match, even after the database has gone back.

Endings are numbered, and become visible in that order. A database that goes back gives the numbers that it has lost to
other endings, so a number alone would be an unsafe cursor. A cursor therefore holds marks of endings that its reader
has had: the last one, and earlier ones at growing distances. While a marked ending is stored as it was, no number
before it has been used again. So the feed goes on after the newest such mark, or from its start if there is none.
"""

import asyncio
import base64
import hashlib
import hmac
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Final, NamedTuple

from guandan.server.access.callers import Caller
from guandan.server.access.tokens import Tokens
from guandan.server.errors import Refused
from guandan.server.services.requests import page_size
from guandan.server.services.streams import Streams
from guandan.server.store.matches import Ending, MatchRow, MatchStore
from guandan.server.table.setup import check_range
from guandan.v1.match_service_pb2 import ListEndedMatchesRequest

_LONGEST_WAIT_MS: Final = 30_000
# Only the database knows of matches that end on other replicas, so a waiting call asks it this often.
_SECONDS_BETWEEN_READS: Final = 0.25
_FINGERPRINT_BYTES: Final = 8
_SIGNATURE_BYTES: Final = 12
_PACKED_MARK: Final = struct.Struct(f"!QQ{_FINGERPRINT_BYTES}s")


class _Mark(NamedTuple):
    place: int
    """Among the endings that the reader has had, counted from 1."""
    number: int
    fingerprint: bytes


async def read_feed(
    store: MatchStore, tokens: Tokens, streams: Streams, request: ListEndedMatchesRequest, caller: Caller
) -> tuple[list[MatchRow], str]:
    """The next matches, and the cursor that follows them."""
    size, creator = page_size(request.page_size), None if caller.is_admin else caller.creator_key
    deadline = time.monotonic() + check_range(_LONGEST_WAIT_MS, request.wait_ms, "wait_ms") / 1000
    sign = partial(tokens.signature, caller, "ListEndedMatches")
    rows, marks = await _read_after(store, _marks_in(request.cursor, sign), creator, size)
    if not rows and request.wait_ms:
        # As a stream, the wait is limited for each caller, and ends when the token is revoked or the server stops.
        with streams.open(caller, "feed") as stream:
            while not rows and stream.end is None and (seconds_left := deadline - time.monotonic()) > 0:
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(seconds_left, _SECONDS_BETWEEN_READS)):
                        await stream.wait()
                rows, marks = await _read_after(store, marks, creator, size)
    return rows, _cursor_of(marks, sign)


async def _read_after(
    store: MatchStore, marks: list[_Mark], creator: str | None, size: int
) -> tuple[list[MatchRow], list[_Mark]]:
    """The matches after the newest mark that still holds, and the marks once they are read. Marks are oldest first."""
    while marks:
        # The marked ending is read along with those after it, since the database could go back between two queries.
        found = await store.endings_from(marks[-1].number, creator, size + 1)
        if found and _fingerprint(found[0][0]) == marks[-1].fingerprint:
            del found[0]
            break
        stored = set(map(_fingerprint, await store.endings_among([mark.number for mark in marks])))
        marks = [mark for mark in marks[:-1] if mark.fingerprint in stored]
    else:
        found = await store.endings_from(0, creator, size)
    next_place = marks[-1].place + 1 if marks else 1
    new = [_Mark(place, ending.number, _fingerprint(ending)) for place, (ending, _) in enumerate(found, next_place)]
    return [row for _, row in found if row], _thinned(marks + new)


def _thinned(marks: list[_Mark]) -> list[_Mark]:
    """Keeps the newest mark at an odd place, the newest at twice an odd place, at four times one, and so on.

    That leaves 20 marks of a million. When the last n endings are lost, fewer than 3n earlier ones are sent again.
    """
    newest_by_lowest_bit = {mark.place & -mark.place: mark for mark in marks}
    return sorted(newest_by_lowest_bit.values())


def _fingerprint(ending: Ending) -> bytes:
    """It includes the time, since a match whose ending was lost may end again under the same number."""
    return hashlib.sha256(f"{ending.number} {ending.match_id} {ending.time_ms}".encode()).digest()[:_FINGERPRINT_BYTES]


def _cursor_of(marks: list[_Mark], sign: Callable[[bytes], bytes]) -> str:
    packed = b"".join(_PACKED_MARK.pack(*mark) for mark in marks)
    return base64.urlsafe_b64encode(sign(packed)[:_SIGNATURE_BYTES] + packed).decode()


def _marks_in(cursor: str, sign: Callable[[bytes], bytes]) -> list[_Mark]:
    """The signature refuses a cursor that was cut short or is another caller's, which could otherwise skip matches."""
    if not cursor:
        return []
    with suppress(ValueError):
        data = base64.urlsafe_b64decode(cursor)
        signature, packed = data[:_SIGNATURE_BYTES], data[_SIGNATURE_BYTES:]
        if hmac.compare_digest(signature, sign(packed)[:_SIGNATURE_BYTES]):
            return [_Mark(*fields) for fields in _PACKED_MARK.iter_unpack(packed)]
    raise Refused("INVALID_REQUEST", "this server did not give you that cursor: send one unchanged, or none")
