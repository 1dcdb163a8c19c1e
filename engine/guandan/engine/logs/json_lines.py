"""Decodes a file with one JSON value on each line, in UTF-8 or UTF-16."""

import io
import json
from collections.abc import Iterator
from typing import IO, Any

from guandan.engine.logs.fields import Unreadable

# A UTF-16 byte-order mark starts with one of these, and UTF-8 never holds them.
_UTF16_STARTS = (b"\xff", b"\xfe")


def read_logs(file: IO[bytes]) -> Iterator[Any]:
    """The JSON value of each line of an open file of match logs. Raises `Unreadable` for a bad line, or for none."""
    if not (hasattr(file, "read") and isinstance(file.read(0), bytes)):
        raise TypeError(
            f'read_logs needs a file that is open for bytes, not {type(file).__name__}: use open(path, "rb")'
        )
    is_empty = True
    try:
        for _, value in numbered_values(file):
            is_empty = False
            yield value
    except EOFError:
        raise Unreadable("the compressed file is cut off") from None
    if is_empty:
        raise Unreadable("the file holds no match log")


def numbered_values(file: Any) -> Iterator[tuple[int, object]]:
    """Each value of a buffered file with its line number, as soon as the line arrives. Blank lines are skipped."""
    stream = file if hasattr(file, "peek") else io.BufferedReader(io.BytesIO(file.read()))
    lines = io.TextIOWrapper(stream, "utf-16" if stream.peek(1).startswith(_UTF16_STARTS) else "utf-8", "replace")
    number = 0
    try:
        for number, line in enumerate(lines, 1):
            # Files that were joined have a byte-order mark wherever one of them began.
            if text := line.lstrip("\ufeff").strip():
                yield number, _decode(text, number)
    except UnicodeError:
        raise Unreadable(f"line {number + 1}: not UTF-8 or UTF-16 text") from None
    finally:
        # Otherwise the wrapper would close the caller's file.
        if not stream.closed:
            lines.detach()


def _decode(text: str, number: int) -> object:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cause = f"not JSON ({error.msg}, column {error.colno}): write one whole object on each line"
    except RecursionError:
        cause = "the JSON is nested too deeply"
    except ValueError:
        cause = "a number has too many digits"
    raise Unreadable(f"line {number}: {cause}")
