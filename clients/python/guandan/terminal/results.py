"""Words the result of a deal, the outcome of a match and the score sheet."""

from collections.abc import Iterator
from typing import Final

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from guandan.engine import Rank
from guandan.engine.events import DealEnded, DealStarted
from guandan.engine.scoring import passes_ace
from guandan.engine.seats import SEATS, team_of
from guandan.terminal.match_record import MatchRecord
from guandan.terminal.phrases import PHRASES
from guandan.terminal.words import Words, rank_name
from guandan.v1 import match_pb2

_STYLE: Final = "bold bright_yellow"
# So many rows fit on a screen of 24 lines.
_DEALS_ON_SHEET: Final = 14


def deal_result(words: Words, start: DealStarted, ended: DealEnded) -> Text:
    order = list(ended.order)
    if len(order) == len(SEATS) - 1:
        order += [seat for seat in SEATS if seat not in order]
    return words.say(
        "result",
        _STYLE,
        number=start.number,
        order=words.plain(",").join(f"{words.place(n)} {words.who(seat)}" for n, seat in enumerate(order)),
        changes=Text(words.plain(" ")).join(_level_changes(words, start, ended)),
        levels=words.levels(ended.team_levels),
    )


def _level_changes(words: Words, start: DealStarted, ended: DealEnded) -> Iterator[Text]:
    """`DealEnded.gain` is not capped at A, so the levels themselves say how far a team went up."""
    team = team_of(ended.order[0])
    if passes_ace(start, ended.order):
        yield words.say("passed ace", team=words.team(team))
        return
    before, after = start.team_levels[team], ended.team_levels[team]
    failed = start.level_team if start.level is Rank.ACE else None
    if not ended.gain:
        yield words.say("draw")
    elif after > before:
        yield words.say("gain", team=words.team(team), gain=after - before, old=rank_name(before), new=rank_name(after))
    elif team != failed:
        yield words.say("stays at ace", team=words.team(team))
    if failed is not None:
        key = "failed at ace" if ended.team_levels[failed] is Rank.ACE else "back to two"
        yield words.say(key, team=words.team(failed), count=ended.failures[failed])


def match_outcome(words: Words, record: MatchRecord) -> Text:
    outcome, reasons = record.outcome, match_pb2.EndReason
    if outcome is None:
        return Text()
    is_known = outcome.reason in reasons.values()
    parts = [words.say(reasons.Name(outcome.reason) if is_known else "END_REASON_UNSPECIFIED")]
    for seat, reason in record.forfeit_reasons.items():
        why = words.plain(key if (key := f"after {reason}") in PHRASES else "after absent")
        parts.append(words.say("forfeited", who=words.named(seat, record.players[seat].name), why=why))
    if outcome.HasField("winner"):
        if outcome.reason == match_pb2.END_REASON_RESIGNED:
            parts.append(words.say("resigned", team=words.team(1 - outcome.winner)))
        parts.append(words.say("winner", team=words.team(outcome.winner)))
    elif outcome.HasField("leading_team"):
        parts.append(words.say("leading", team=words.team(outcome.leading_team)))
    elif outcome.reason in (match_pb2.END_REASON_DEALS_PLAYED, match_pb2.END_REASON_TIME_UP):
        parts.append(words.say("level teams"))
    return Text(words.plain(" "), _STYLE).join(parts)


def score_sheet(words: Words, record: MatchRecord) -> RenderableType:
    """A row for each of the latest deals, and the outcome if there is one."""
    teams = words.plain(",").join(map(words.team, words.teams))
    sheet = Table(*words.plain("score columns").split(","), teams, box=None, pad_edge=False)
    for start, ended in record.results[-_DEALS_ON_SHEET:]:
        sheet.add_row(
            str(start.number),
            rank_name(start.level),
            words.who(ended.order[0]),
            Text(words.plain(" ")).join(_level_changes(words, start, ended)),
            words.plain(",").join(rank_name(ended.team_levels[team]) for team in words.teams),
        )
    return Group(sheet if record.results else words.say("no results"), match_outcome(words, record))
