"""A ladder's standings, in the form that a tournament's reports are made from."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import UTC
from statistics import fmean
from typing import Final

from guandan.client import Ladders
from guandan.runner.ladders.deadlines import shown_time
from guandan.runner.tournaments.report import Grid, conduct_grid, html_report, standings_grid
from guandan.runner.tournaments.results import Results, Row, row_of
from guandan.v1 import ladder_pb2 as pb
from guandan.v1 import tournament_pb2
from guandan.v1.ladder_service_pb2 import GetLadderStandingsResponse
from guandan.wire import rules_from_wire

_WIDEST_CROSS_TABLE: Final = 100


@dataclass(frozen=True)
class LadderRow(Row):
    version: int
    place: int | None
    """Its rank among the entrants alone."""
    anchor: bool


class LadderResults(Results):
    row_type = LadderRow

    def __init__(self, now: GetLadderStandingsResponse, encounters: Iterable[pb.LadderEncounter] = ()) -> None:
        """`encounters` fill the cross table."""
        self.ladder, self.is_final, settings = now.ladder, now.is_final, now.ladder.settings
        tournament = tournament_pb2.Tournament(id=self.ladder.id)
        tournament.settings.title = settings.title
        tournament.settings.boards = settings.final_boards if now.is_final else settings.boards
        tournament.settings.rules.CopyFrom(settings.rules)
        for entrant in now.entrants:
            tournament.entries.add(name=entrant.name)
        standings = tournament_pb2.Standings(rows=[row.standing for row in now.rows], encounters=_cells(encounters))
        super().__init__(tournament, standings)
        self.state = pb.LadderState.Name(self.ladder.state).removeprefix("LADDER_STATE_").lower()
        # The anchors fix the scale, so the ratings stand however many entrants fail.
        self.compares_nothing = False
        self.own_rows = [
            LadderRow(
                **asdict(row_of(row.standing, row.standing.name)),
                version=row.version,
                place=row.place or None,
                anchor=now.entrants[row.standing.entry].is_anchor,
            )
            for row in now.rows
        ]
        self.rows = list(self.own_rows)

    @property
    def summary(self) -> str:
        return super().summary.replace(f"{self.format}, ", "")

    @property
    def progress(self) -> str:
        ladder = self.ladder
        if ladder.state == pb.LADDER_STATE_FINISHED:
            return "Finished. These are the results of the final." if self.is_final else "Finished. This is the ladder."
        if ladder.state == pb.LADDER_STATE_FINAL:
            return f"{ladder.final_done} of the final's {ladder.final_planned} encounters are over."
        if ladder.state == pb.LADDER_STATE_CLOSING:
            return "Closed, and checking the last submissions."
        deadline = ladder.settings.deadline.ToDatetime(UTC)
        return f"Open until {shown_time(deadline)}." if ladder.settings.HasField("deadline") else "Open."

    @property
    def conclusion(self) -> None:
        return None

    def as_json(self) -> str:
        rules = rules_from_wire(self.settings.rules)
        about = {"id": self.ladder.id, "title": self.settings.title, "state": self.state, "final": self.is_final}
        standings = [asdict(row) for row in self.rows]
        return json.dumps({**about, "rules": rules.preset, "switches": rules.overrides, "standings": standings})

    def as_html(self) -> str:
        return html_report(self, standings=self.standings_grid(), conduct=conduct_grid(self)._replace(note=""))

    def standings_grid(self) -> Grid:
        """An anchor takes no place, and so has no number."""
        grid = standings_grid(self)
        own = {
            "#": [str(row.place or "-") for row in self.own_rows],
            "Bot": [row.name_and_status + " (anchor)" * row.anchor for row in self.own_rows],
            "Version": ["-" if row.anchor else str(row.version) for row in self.own_rows],
        }
        return grid._replace(columns=own | {name: cells for name, cells in grid.columns.items() if name not in own})


async def fetch_ladder_results(
    ladders: Ladders, ladder_id: str, *, before_final: bool = False, with_cross_table: bool = False
) -> LadderResults:
    """Only a final has a cross table, and only if it is small enough to read."""
    now = await ladders.get_ladder_standings(ladder_id, before_final=before_final)
    if not (with_cross_table and now.is_final and len(now.rows) <= _WIDEST_CROSS_TABLE):
        return LadderResults(now)
    return LadderResults(now, [each async for each in ladders.list_encounters(ladder_id, kind=pb.ENCOUNTER_KIND_FINAL)])


def _cells(encounters: Iterable[pb.LadderEncounter]) -> list[tournament_pb2.Encounter]:
    scores: defaultdict[tuple[int, int], list[list[float]]] = defaultdict(list)
    for encounter in encounters:
        first, second = (side.entrant for side in encounter.sides)
        if encounter.state != pb.ENCOUNTER_STATE_VOID:
            for pair in (pair for pair in encounter.pairs if not pair.is_void):
                scores[min(first, second), max(first, second)].append(list(pair.scores)[:: 1 if first < second else -1])
    return [
        tournament_pb2.Encounter(entries=entries, pairs=len(pairs), scores=map(fmean, zip(*pairs, strict=True)))
        for entries, pairs in scores.items()
    ]
