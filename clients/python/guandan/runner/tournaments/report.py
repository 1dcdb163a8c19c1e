"""The HTML report: one file that loads nothing and runs no script."""

from __future__ import annotations

import math
from importlib.resources import files
from typing import Final

from jinja2 import Environment, StrictUndefined

from guandan.runner.tournaments.grids import conduct_grid, cross_grid, interval_of, rounds_grid, standings_grid
from guandan.runner.tournaments.results import Results

_TICK_STEPS: Final = (5, 10, 25, 50, 100, 250, 500, 1000, 2500)
_MOST_STEPS: Final = 6


def html_report(results: Results) -> str:
    rated = [row for row in results.rows if row.elo is not None]
    ticks = _ticks([end for row in rated for end in (row.elo_low, row.elo_high) if end is not None])
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    return template.render(
        results=results,
        rated=rated,
        ticks=ticks,
        across=lambda elo: f"{(elo - ticks[0]) / (ticks[-1] - ticks[0]):.2%}",
        interval_of=interval_of,
        standings=standings_grid(results),
        cross=cross_grid(results),
        shares=results.cross_table(),
        rounds=rounds_grid(results),
        conduct=conduct_grid(results),
    )


def _ticks(ends: list[float]) -> range:
    low, high = min([-1, *ends]), max([1, *ends])
    step = next((step for step in _TICK_STEPS if high - low <= step * _MOST_STEPS), _TICK_STEPS[-1])
    return range(math.floor(low / step) * step, math.ceil(high / step) * step + 1, step)
