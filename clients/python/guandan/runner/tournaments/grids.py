"""The results as tables of text, which the terminal and the HTML report both draw."""

from __future__ import annotations

from typing import Final, NamedTuple

from guandan.runner.tournaments.results import Results, Row

_THINK_TIMES: Final = (
    "A turn's think time includes its wait behind the bot's other tables.\nTo leave that out, set concurrency to 1."
)


class Grid(NamedTuple):
    title: str
    columns: dict[str, list[str]]
    """Cells by heading."""
    text_columns: tuple[str, ...] = ("Bot",)
    """The headings of those that hold names rather than numbers."""
    note: str = ""

    @property
    def lines(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns.values(), strict=True))


def standings_grid(results: Results) -> Grid:
    rows = results.rows
    columns = {"#": [str(row.rank) for row in rows], "Bot": [row.bot for row in rows]}
    if results.has_rounds:
        columns["Points"] = [f"{row.points:g}" for row in rows]
    columns |= {
        "Elo": [_shown(row.elo, "+z.0f") for row in rows],
        "95% interval": [interval_of(row) for row in rows],
        "Score": [_shown(row.score, ".1%") for row in rows],
        "Deals": [str(row.deals) for row in rows],
        "First out": [_shown(row.first_out_rate, ".1%") for row in rows],
        "Levels/deal": [_shown(row.levels_per_deal, "+z.2f") for row in rows],
    }
    if results.settings.matches:
        columns["Wins"] = [str(row.matches_won) for row in rows]
    failures = [] if results.compares_nothing else results.failures
    return Grid("Standings", columns, note="\n".join(f"{failure}." for failure in failures))


def conduct_grid(results: Results) -> Grid:
    rows = results.rows
    columns = {
        "Bot": [row.bot + " (withdrawn)" * row.withdrawn for row in rows],
        "Think ms": [_shown(row.mean_think_ms, ".1f") for row in rows],
        "Longest": [str(row.longest_think_ms) for row in rows],
    }
    for count in ("timeouts", "illegal", "crashes", "forfeits", "absences"):
        columns[count.title()] = [str(getattr(row, count)) for row in rows]
    return Grid("Conduct", columns, note=_THINK_TIMES)


def cross_grid(results: Results) -> Grid:
    places = [str(place) for place in range(1, len(results.rows) + 1)]
    columns = {"": places, "Bot": [row.bot for row in results.rows]}
    for place, shares in zip(places, zip(*results.cross_table(), strict=True), strict=True):
        columns[place] = [_shown(share, ".0%") for share in shares]
    return Grid("Cross table: each row's score against each column", columns)


def rounds_grid(results: Results) -> Grid:
    columns: dict[str, list[str]] = {
        heading: [] for heading in ("Round", "Bot", "Opponent", "Score", "Pairs", "Winner")
    }
    for encounter in results.standings.encounters:
        names = [*(results.names[entry] for entry in encounter.entries), "(bye)"]
        score = " : ".join(f"{score:.1%}" for score in encounter.scores) if encounter.pairs else "-"
        winner = results.names[encounter.winner] if encounter.HasField("winner") else "-"
        line = (str(encounter.round), *names[:2], score, str(encounter.pairs), winner)
        for cells, cell in zip(columns.values(), line, strict=True):
            cells.append(cell)
    return Grid("Rounds", columns, ("Bot", "Opponent", "Winner"))


def interval_of(row: Row) -> str:
    return "-" if row.elo is None else f"{row.elo_low:+z.0f} to {row.elo_high:+z.0f}"


def _shown(value: float | None, spec: str) -> str:
    return "-" if value is None else format(value, spec)
