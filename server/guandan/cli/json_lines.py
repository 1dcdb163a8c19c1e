"""Reads a command's file of JSON lines, and names the file and the line in any error."""

from collections.abc import Iterator

from guandan.cli import UsageError

STANDARD_INPUT = "-"


def read_json_lines(path: str) -> Iterator[tuple[int, object]]:
    """Each value with its line number, as soon as the line arrives. Blank lines are skipped."""
    from guandan.engine.logs import Unreadable
    from guandan.engine.logs.json_lines import numbered_values

    try:
        # Standard input is opened by its number, so that a closed one fails as any file does.
        with open(0 if path == STANDARD_INPUT else path, "rb", closefd=path != STANDARD_INPUT) as stream:
            yield from numbered_values(stream)
    except OSError as error:
        raise UsageError(f"cannot read {name_of(path)}: {error.strerror}") from None
    except Unreadable as error:
        raise UsageError(f"{name_of(path)}, {error}") from None


def name_of(path: str) -> str:
    return "standard input" if path == STANDARD_INPUT else path


def bad_line(path: str, number: int, cause: object) -> UsageError:
    return UsageError(f"{name_of(path)}, line {number}: {cause}")
