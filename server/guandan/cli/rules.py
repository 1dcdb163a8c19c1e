"""`guandan moves` and `guandan verify`: the rules engine as commands that read JSON lines."""

import json
import sys
from collections.abc import Iterator
from itertools import islice
from typing import Annotated

import typer

from guandan.cli import UsageError
from guandan.cli.json_lines import STANDARD_INPUT, bad_line, name_of, read_json_lines

_MOVES_PER_WRITE = 500


def moves(
    preset: Annotated[str, typer.Option("--rules", metavar="RULES", help="house or competition.")] = "house",
    all_suits: Annotated[bool, typer.Option("--all", help="Every choice of suits, not one move per class.")] = False,
) -> None:
    """List the legal moves of each position on standard input.

    A position is one line of JSON, such as {"level": "7", "hand": ["S3", "H7"], "beat": null}.
    """
    from guandan.engine import Rules
    from guandan.engine.logs import Unreadable, moves_in

    rules = Rules.named(preset)
    for number, position in read_json_lines(STANDARD_INPUT):
        try:
            _print_moves(moves_in(position, rules, all_suits=all_suits))
        except Unreadable as error:
            raise bad_line(STANDARD_INPUT, number, error) from None


def _print_moves(listed: Iterator[object]) -> None:
    """Written in pieces, since a line can hold over a million moves."""
    sys.stdout.write('{"moves": [')
    separator = ""
    while piece := list(islice(listed, _MOVES_PER_WRITE)):
        sys.stdout.write(separator + json.dumps(piece)[1:-1])
        separator = ", "
    print("]}", flush=True)


def verify(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Match logs, one a line, or - for standard input.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object for each match.")] = False,
) -> None:
    """Replay match logs and show the first fault of each.

    The exit code is 0 if all are sound, 1 if any has a fault, and 2 if any cannot be read.
    """
    from guandan.engine.logs import FaultFound, Unreadable, first_fault

    matches = faults = 0
    first_error: UsageError | None = None
    for number, log in read_json_lines(file):
        matches += 1
        try:
            fault = first_fault(log)
        except Unreadable as error:
            # The error is raised at the end, so that the later lines are still checked.
            first_error = first_error or bad_line(file, number, error)
            answer = {"ok": False, "deal": None, "action": None, "reason": "UNREADABLE", "why": str(error)}
            print(json.dumps(answer) if as_json else f"line {number}: unreadable", flush=True)
            continue
        faults += fault is not None
        if as_json:
            print(json.dumps({"ok": True} if fault is None else {"ok": False, **fault._asdict()}), flush=True)
        elif fault is None:
            print(f"line {number}: ok", flush=True)
        else:
            print(f"line {number}: fault in {FaultFound(fault)}", flush=True)
    if first_error:
        raise first_error
    if not matches:
        raise UsageError(f"{name_of(file)} holds no match log")
    if not as_json:
        print(f"{matches - faults} of {matches} ok")
    raise typer.Exit(1 if faults else 0)
