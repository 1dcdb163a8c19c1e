"""`guandan review`: what `expert` would have played in logged matches."""

import json
import sys
from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from guandan.cli import UsageError
from guandan.cli.json_lines import bad_line, name_of, read_json_lines

if TYPE_CHECKING:
    from guandan.bots.review import DealReview
    from guandan.engine import Action
    from guandan.engine.logs import LoggedTurn


def review(
    log: Annotated[str, typer.Argument(metavar="LOG", help="Match logs, one a line, or - for standard input.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object for each match.")] = False,
    line: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the match on this line.")] = None,
    deal: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only this deal, counted from 1.")] = None,
    seat: Annotated[
        int | None, typer.Option(min=0, max=3, metavar="N", help="Only this seat: 0 to 3 for South, East, North, West.")
    ] = None,
    top: Annotated[int, typer.Option(min=0, metavar="N", help="How many mistakes to print for each deal.")] = 5,
    every_move: Annotated[bool, typer.Option("--all", help="Also print every move, in order.")] = False,
    lang: Annotated[Literal["en", "zh"] | None, typer.Option(help="Defaults to the locale's language.")] = None,
) -> None:
    """Show what the expert bot would have played in each finished deal, and what each choice cost."""
    from guandan.terminal.review import ReviewPrinter
    from guandan.terminal.words import language_of_locale

    printer = ReviewPrinter(lang or language_of_locale(), seat, top, every_move)
    has_log = has_deal = False
    for number, value in read_json_lines(log):
        if line not in (None, number):
            continue
        has_log, deals = True, []
        for turns, reviewed in _reviewed_deals(log, number, value, deal):
            has_deal = True
            if as_json:
                deals.append(_deal_as_json(turns, reviewed, seat))
            else:
                printer.print_deal(number, turns, reviewed)
        if deals:
            print(json.dumps({"line": number, "deals": deals}), flush=True)
        if line:
            break
    place = f" on line {line}" if line else ""
    if not has_log:
        raise UsageError(f"{name_of(log)} holds no match log{place}")
    if not has_deal:
        wanted = f"deal {deal}" if deal else "deal"
        raise UsageError(f"{name_of(log)} holds no {wanted}{place} that was played to its end: only those are reviewed")


def _reviewed_deals(
    path: str, line: int, log: object, wanted: int | None
) -> Iterator[tuple[list["LoggedTurn"], "DealReview"]]:
    from guandan.bots.review import review_deal
    from guandan.engine import logs

    try:
        all_turns = logs.turns(log)
    except logs.Unreadable as error:
        raise bad_line(path, line, error) from None
    except logs.FaultFound as found:
        raise bad_line(path, line, f"deal {found.fault.deal + 1} breaks the rules: {found.fault.why}") from None
    for number, group in groupby(all_turns, lambda turn: turn.view.deal_number):
        if wanted not in (None, number):
            continue
        turns = list(group)
        if end := turns[0].deal_end:
            yield turns, review_deal([(turn.view, turn.action) for turn in turns], end)
        else:
            print(f"guandan: line {line}: deal {number} is left out, since it did not end", file=sys.stderr)


def _deal_as_json(turns: list["LoggedTurn"], reviewed: "DealReview", seat: int | None) -> dict[str, Any]:
    decisions = {
        index: {
            "number": index + 1,
            "move": turn.move,
            "seat": move.seat,
            "player": turn.player,
            "source": turn.source,
            "forced": move.is_forced,
            "action": _action_as_json(move.action),
            "best": _action_as_json(move.best),
            "cost": move.cost,
            "value": move.value,
        }
        for index, (turn, move) in enumerate(zip(turns, reviewed.moves, strict=True))
        if seat in (None, move.seat)
    }
    return {
        "deal": turns[0].view.deal_number,
        "result": reviewed.result,
        "mistakes": [decisions[index] for index in reviewed.mistakes if index in decisions],
        "decisions": list(decisions.values()),
        "swing": reviewed.swing,
    }


def _action_as_json(action: "Action") -> list[Any]:
    from guandan.engine import Kind
    from guandan.engine.logs.moves import write_move

    if action.kind in (Kind.TRIBUTE, Kind.RETURN):
        return [action.kind.name.title(), str(action.rank), [card.name for card in action.cards]]
    return write_move(action)
