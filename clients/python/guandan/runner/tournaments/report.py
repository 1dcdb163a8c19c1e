"""The results as tables of text, which the terminal draws too, and the HTML report that is made from them."""

import math
from importlib.resources import files
from typing import Final, NamedTuple

from guandan.runner.figures import fixed, interval, percent, signed
from guandan.runner.tournaments.results import Results, Row

# For the axis of the ratings' plot.
_TICK_STEPS: Final = (5, 10, 25, 50, 100, 250, 500, 1000, 2500)
_MOST_STEPS: Final = 6
_THINK_TIME_NOTE: Final = (
    "A turn's think time includes its wait behind the bot's other tables.\nTo leave that out, set concurrency to 1."
)


class Grid(NamedTuple):
    title: str
    columns: dict[str, list[str]]
    """Cells by heading."""
    text_columns: tuple[str, ...] = ("Bot",)
    """The headings of the columns that hold names rather than numbers."""
    note: str = ""

    @property
    def lines(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns.values(), strict=True))


def standings_grid(results: Results) -> Grid:
    # A row's rates are rounded already, and rounding twice may change a digit.
    rows, exact = results.rows, results.standings.rows
    columns = {
        "#": [str(row.rank or "-") for row in rows],
        "Bot": [row.name_and_status if row.disqualified else row.bot for row in rows],
    }
    if results.has_rounds:
        columns["Points"] = [f"{row.points:g}" for row in rows]
    columns |= {
        "Elo": ["-" if row.elo is None else signed(row.elo) for row in rows],
        "95% interval": [_interval_of(row) for row in rows],
        "Score": [percent(row.score, 1) if row.pairs else "-" for row in exact],
        "Deals": [str(row.deals) for row in rows],
        "First out": [
            percent(row.first_outs / row.deals, 1) if row.deals and row.tally.actions else "-" for row in exact
        ],
        "Levels/deal": [signed(row.net_levels / row.deals, 2) if row.deals else "-" for row in exact],
    }
    if results.settings.matches:
        columns["Wins"] = [str(row.matches_won) for row in rows]
    failures = [] if results.compares_nothing else results.failures
    return Grid("Standings", columns, note="\n".join(f"{failure}." for failure in failures))


def conduct_grid(results: Results) -> Grid:
    rows, tallies = results.rows, [row.tally for row in results.standings.rows]
    columns = {
        "Bot": [row.name_and_status for row in rows],
        "Think ms": [fixed(tally.think_ms / tally.actions, 1) if tally.actions else "-" for tally in tallies],
        "Longest": [str(row.longest_think_ms) for row in rows],
    }
    for count in ("timeouts", "illegal", "crashes", "forfeits", "absences"):
        columns[count.title()] = [str(getattr(row, count)) for row in rows]
    return Grid("Conduct", columns, note=_THINK_TIME_NOTE if results.turns_wait else "")


def cross_grid(results: Results) -> Grid:
    places = [str(place) for place in range(1, len(results.rows) + 1)]
    columns = {"": places, "Bot": [row.bot for row in results.rows]}
    for place, shares in zip(places, zip(*results.cross_table(), strict=True), strict=True):
        columns[place] = ["-" if share is None else percent(share) for share in shares]
    return Grid("Cross table: each row's score against each column", columns)


def rounds_grid(results: Results) -> Grid:
    names, encounters = results.names, results.standings.encounters
    columns = {
        "Round": [str(each.round) for each in encounters],
        "Bot": [names[each.entries[0]] for each in encounters],
        "Opponent": [names[each.entries[1]] if each.entries[1:] else "(bye)" for each in encounters],
        "Score": [" : ".join(map(percent, each.scores)) if each.pairs else "-" for each in encounters],
        "Pairs": [str(each.pairs) for each in encounters],
        "Winner": [names[each.winner] if each.HasField("winner") else "-" for each in encounters],
    }
    return Grid("Rounds", columns, ("Bot", "Opponent", "Winner"))


def _interval_of(row: Row) -> str:
    return "-" if row.elo_low is None or row.elo_high is None else interval(row.elo_low, row.elo_high)


def html_report(results: Results, *, standings: Grid | None = None, conduct: Grid | None = None) -> str:
    """One file that loads nothing and runs no script. `standings` and `conduct` replace the usual tables."""
    from jinja2 import Environment, StrictUndefined

    rated = [row for row in results.rows if row.elo is not None]
    ticks = _ticks([end for row in rated for end in (row.elo_low, row.elo_high) if end is not None])
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    return template.render(
        results=results,
        rated=rated,
        ticks=ticks,
        across=lambda elo: f"{(elo - ticks[0]) / (ticks[-1] - ticks[0]):.2%}",
        signed=signed,
        interval_of=_interval_of,
        standings=standings or standings_grid(results),
        cross=cross_grid(results) if results.standings.encounters else None,
        shares=results.cross_table(),
        rounds=rounds_grid(results),
        conduct=conduct or conduct_grid(results),
    )


def _ticks(ends: list[float]) -> range:
    low, high = min([-1, *ends]), max([1, *ends])
    step = next((step for step in _TICK_STEPS if high - low <= step * _MOST_STEPS), _TICK_STEPS[-1])
    return range(math.floor(low / step) * step, math.ceil(high / step) * step + 1, step)
