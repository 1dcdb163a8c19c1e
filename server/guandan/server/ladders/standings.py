"""A ladder's ratings, and what is shown of them: the standings, each version, and the sheet of grades."""

import asyncio
import math
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import TYPE_CHECKING, Final

from guandan.internal.v1.ladder_storage_pb2 import VersionRecord
from guandan.server.ladders import final
from guandan.server.ladders.spreadsheets import write_sheet
from guandan.server.ladders.state import FINAL, PASSED, RATED, LadderState
from guandan.server.ratings.samples import WHOLE
from guandan.v1 import ladder_pb2 as pb
from guandan.v1 import tournament_pb2

if TYPE_CHECKING:
    from guandan.server.ladders.pairing import Pairing

# A fit takes time in the cube of this. Beyond it, the oldest retired versions keep their last rating and drop out.
_MOST_VERSIONS_RATED: Final = 1500
_GROWTH_BETWEEN_POINTS: Final = 1.2
_GRADE_COLUMNS: Final = ("entrant", "status", "place", "version", "elo", "elo_low", "elo_high", "score", "pairs")


@dataclass(frozen=True)
class Ratings:
    """Each mapping is by a version's index."""

    open: Mapping[int, tournament_pb2.Rating] = field(default_factory=dict)
    final: Mapping[int, tournament_pb2.Rating] = field(default_factory=dict)
    strengths: Mapping[int, float] = field(default_factory=dict)
    """Where the next fit starts."""
    encounters: Mapping[int, int] = field(default_factory=dict)
    """How many of each version's the fit has seen."""
    pairing: "Pairing | None" = None


def start_rating(state: LadderState, earlier: Ratings) -> asyncio.Future[Ratings]:
    """The ratings of the state as it is now. They are fitted in a thread, while the state goes on changing."""
    active = state.active_versions()
    passed = [each.index for each in state.versions if each.version.state == PASSED]
    kept = {each.index for each in active}
    retired = [index for index in passed if index not in kept]
    kept.update(retired[max(len(passed) - _MOST_VERSIONS_RATED, 0) :])
    by_author = [own for all_own in state.versions_of if (own := [v.index for v in all_own if v.index in kept])]
    anchors = [each.index for each in active if state.author_of(each).is_anchor]
    encounters = {index: state.versions[index].rated.encounters for index in kept}
    playing = {each.index: encounters[each.index] for each in active if state.plays(each)}
    finalists = [[index] for index in state.record.finalists]
    results = {kind: array("q", rows) for kind, rows in state.results.items()}

    def rate() -> Ratings:
        # Imported here, in the thread, because loading numpy would stall the event loop.
        import numpy as np

        from guandan.server.ladders.pairing import Pairing
        from guandan.server.ratings.versions import Fit, fit_versions

        def as_messages(fit: Fit) -> dict[int, tournament_pb2.Rating]:
            # A version whose every pair was forfeited by both sides has no result, and must not rank as average.
            rated = {*anchors, *compress(fit.versions, fit.pairs + fit.pairs_left_out)}
            ratings = fit.ratings(anchors)
            return {index: tournament_pb2.Rating(**ratings[index]._asdict()) for index in rated}

        rows = {kind: np.array(each, dtype=np.int64).reshape(-1, 5) for kind, each in results.items()}
        fit = fit_versions(by_author, rows[RATED], earlier.strengths)
        return Ratings(
            open=as_messages(fit),
            final=as_messages(fit_versions(finalists, rows[FINAL], {})) if finalists else {},
            strengths=dict(zip(fit.versions, fit.strengths.tolist(), strict=True)),
            encounters=encounters,
            pairing=Pairing(fit, playing),
        )

    return asyncio.ensure_future(asyncio.to_thread(rate))


def extend_histories(state: LadderState, ratings: Ratings, now_ms: int) -> None:
    for index, encounters in ratings.encounters.items():
        history = state.versions[index].version.history
        if index in ratings.open and encounters > (history[-1].encounters * _GROWTH_BETWEEN_POINTS if history else 0):
            history.add(encounters=encounters, rating=ratings.open[index]).time.FromMilliseconds(now_ms)
            state.save_version(state.versions[index])


def show_version(state: LadderState, ratings: Ratings, record: VersionRecord, with_private: bool) -> pb.Version:
    stored = record.version
    shown = pb.Version(
        entrant=stored.entrant,
        number=stored.number,
        state=pb.VERSION_STATE_ACTIVE if state.author_of(record).active_version == stored.number else stored.state,
        submit_time=stored.submit_time,
        encounters=record.rated.encounters,
        history=stored.history,
    )
    if record.rated.counts.pairs and (record.index in ratings.open or stored.history):
        shown.rating.CopyFrom(ratings.open[record.index] if record.index in ratings.open else stored.history[-1].rating)
    if with_private:
        shown.MergeFrom(pb.Version(file_name=stored.file_name, size=stored.size, digest=stored.digest))
        shown.report = stored.report
    return shown


def standings_rows(state: LadderState, ratings: Ratings, *, is_final: bool) -> list[pb.LadderStanding]:
    if is_final:
        versions = [each for index in sorted(state.record.finalists) if state.plays(each := state.versions[index])]
    else:
        versions = [v for v in state.active_versions() if state.author_of(v).state != pb.ENTRANT_STATE_DISQUALIFIED]
    by_score = is_final and final.is_round_robin(state)
    keyed = [(_sort_key(row := _row(state, ratings, each, is_final), by_score), row) for each in versions]
    keyed.sort(key=lambda each: each[0], reverse=True)
    placed = [(key, row) for key, row in keyed if _takes_a_place(state, row)]
    for rank, row in _ranked(keyed):
        row.standing.rank = rank
    for place, row in _ranked(placed):
        row.place = place
    return [row for _, row in keyed]


def grades_sheet(state: LadderState, rows: Sequence[pb.LadderStanding]) -> str:
    """In the order of the rosters, so that a column can be pasted into a grade book."""
    entrants = [each for each in state.entrants if not each.entrant.is_anchor]
    columns = list(dict.fromkeys(name for each in entrants for row in each.roster_rows for name in row.columns))
    taken = {name.casefold() for name in columns}
    sheet: list[list[str | int | float | None]] = [
        [*columns, *(f"ladder_{name}" if name in taken else name for name in _GRADE_COLUMNS)]
    ]
    by_entrant = {row.standing.entry: row for row in rows}
    for record in entrants:
        grade = _grade(record.entrant, by_entrant.get(record.entrant.number))
        for cells in [dict(zip(row.columns, row.cells, strict=True)) for row in record.roster_rows] or [{}]:
            sheet.append([*(cells.get(name) for name in columns), *(grade.get(name) for name in _GRADE_COLUMNS)])
    return write_sheet(sheet)


def _row(state: LadderState, ratings: Ratings, version: VersionRecord, is_final: bool) -> pb.LadderStanding:
    author, totals = state.author_of(version), version.final if is_final else version.rated
    row = pb.LadderStanding(standing=totals.counts, version=version.version.number, encounters=totals.encounters)
    standing = row.standing
    standing.entry, standing.name = author.number, author.name
    standing.withdrawn = author.state == pb.ENTRANT_STATE_WITHDRAWN
    standing.score = totals.shares / (WHOLE * max(standing.pairs, 1))
    # As in a tournament, every absence also counts as a timeout.
    standing.tally.timeouts += standing.absences
    if standing.pairs and (rating := (ratings.final if is_final else ratings.open).get(version.index)) is not None:
        standing.rating.CopyFrom(rating)
    return row


def _sort_key(row: pb.LadderStanding, by_score: bool) -> tuple[float, ...]:
    """The greatest ranks first."""
    standing = row.standing
    if by_score:
        return bool(standing.pairs), standing.score, standing.points, -standing.forfeits, standing.net_levels
    return standing.rating.elo if standing.HasField("rating") else -math.inf, standing.score


def _takes_a_place(state: LadderState, row: pb.LadderStanding) -> bool:
    standing = row.standing
    return bool(standing.pairs) and not (standing.withdrawn or state.entrants[standing.entry].entrant.is_anchor)


def _ranked(keyed: Sequence[tuple[tuple[float, ...], pb.LadderStanding]]) -> list[tuple[int, pb.LadderStanding]]:
    """For rows in order. Those with equal keys share a rank."""
    first_with_key: dict[tuple[float, ...], int] = {}
    return [(first_with_key.setdefault(key, rank), row) for rank, (key, row) in enumerate(keyed, 1)]


def _grade(entrant: pb.Entrant, row: pb.LadderStanding | None) -> dict[str, str | int | float | None]:
    status = pb.EntrantState.Name(entrant.state).removeprefix("ENTRANT_STATE_").lower()
    if entrant.state == pb.ENTRANT_STATE_ENTERED and not entrant.active_version:
        status = "no working version"
    grade: dict[str, str | int | float | None] = {"entrant": entrant.name, "status": status}
    if row and row.standing.pairs:
        standing = row.standing
        grade |= {"place": row.place or None, "version": row.version}
        grade |= {"score": round(standing.score, 4), "pairs": standing.pairs}
        if standing.HasField("rating"):
            grade |= {"elo": standing.rating.elo, "elo_low": standing.rating.low, "elo_high": standing.rating.high}
    return grade
