"""Reads files with one JSON value on each line, in UTF-8 or UTF-16."""

import io
import json
from collections.abc import Iterator

from guandan.cli import UsageError

STANDARD_INPUT = "-"
# A UTF-16 byte-order mark starts with one of these, and UTF-8 never holds them.
_UTF16_STARTS = (b"\xff", b"\xfe")


def read_json_lines(path: str) -> Iterator[tuple[int, object]]:
    """Each value with its line number, as soon as the line arrives. Blank lines are skipped."""
    number = 0
    try:
        # Standard input is opened by its number, so that a closed one fails as any file does.
        with open(0 if path == STANDARD_INPUT else path, "rb", closefd=path != STANDARD_INPUT) as stream:
            encoding = "utf-16" if stream.peek(1).startswith(_UTF16_STARTS) else "utf-8"
            for number, line in enumerate(io.TextIOWrapper(stream, encoding, errors="replace"), 1):
                # Files that were joined have a byte-order mark wherever one of them began.
                if text := line.lstrip("\ufeff").strip():
                    yield number, _decode(text, path, number)
    except OSError as error:
        raise UsageError(f"cannot read {name_of(path)}: {error.strerror}") from None
    except UnicodeError:
        raise bad_line(path, number + 1, "not UTF-8 or UTF-16 text") from None


def name_of(path: str) -> str:
    return "standard input" if path == STANDARD_INPUT else path


def bad_line(path: str, number: int, cause: object) -> UsageError:
    return UsageError(f"{name_of(path)}, line {number}: {cause}")


def _decode(text: str, path: str, number: int) -> object:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cause = f"not JSON ({error.msg}, column {error.colno}): write one whole object on each line"
    except RecursionError:
        cause = "the JSON is nested too deeply"
    except ValueError:
        cause = "a number has too many digits"
    raise bad_line(path, number, cause)
