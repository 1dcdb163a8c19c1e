"""`guandan ladder`: the list of its commands, and those that read a ladder."""

import sys
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated, Final

import typer

from guandan.cli import ladder_controls, ladder_entrant, ladder_setup, printable, serve
from guandan.cli.competitions import LadderId, word_for
from guandan.cli.outputs import CsvOption, HtmlOption, JsonOption, Outputs, writing
from guandan.cli.servers import calls_server

if TYPE_CHECKING:
    from guandan.client import Client
    from guandan.runner.ladders.results import LadderResults

app = typer.Typer(help="Host or enter a standing competition among strangers' bots.", rich_markup_mode=None)

_SECONDS_BETWEEN_LINES: Final = 10


@calls_server
async def list_ladders(client: "Client") -> None:
    """Print each ladder's id, state, number of entrants and title, newest first."""
    from guandan.client import Ladders

    async for each in Ladders(client).list_ladders():
        print(each.id, word_for(each, "state"), each.entrants, printable(each.settings.title), sep="\t")


@calls_server
async def standings(
    client: "Client",
    ladder_id: LadderId,
    before_final: Annotated[bool, typer.Option("--before-final", help="Those of the open ladder.")] = False,
    csv: CsvOption = None,
    html: HtmlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print the standings. For the organiser, --csv without --before-final has the roster's own columns too."""
    from guandan.client import Ladders
    from guandan.runner.ladders.results import fetch_ladder_results

    Outputs(csv=csv, html=html).check()
    ladders = Ladders(client)
    results = await fetch_ladder_results(ladders, ladder_id, before_final=before_final, with_cross_table=bool(html))
    if csv:
        is_for_grading = not before_final and (await ladders.get_ladder(ladder_id)).is_organiser
        _write(csv, await ladders.export_grades(ladder_id) if is_for_grading else results.as_csv())
    if html:
        _write(html, results.as_html())
    if as_json:
        print(results.as_json())
    else:
        _print_standings(results)


@calls_server
async def close(
    client: "Client",
    ladder_id: LadderId,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the final, and print its standings.")] = False,
) -> None:
    """Take no more submissions, and play the final. For the organiser."""
    from guandan.client import Ladders
    from guandan.runner.ladders.results import fetch_ladder_results
    from guandan.v1.ladder_pb2 import LADDER_STATE_FINISHED

    ladders = Ladders(client)
    await ladders.close_ladder(ladder_id)
    if not wait:
        return
    next_line, last_done = monotonic() + _SECONDS_BETWEEN_LINES, None
    async for ladder in ladder_entrant.keep_polling(client, ladder_id):
        if ladder.state == LADDER_STATE_FINISHED:
            break
        if ladder.final_planned and ladder.final_done != last_done and monotonic() >= next_line:
            next_line, last_done = monotonic() + _SECONDS_BETWEEN_LINES, ladder.final_done
            print(f"{ladder.final_done} of the final's {ladder.final_planned} encounters are over.", file=sys.stderr)
    _print_standings(await fetch_ladder_results(ladders, ladder_id))


def _write(path: Path, text: str) -> None:
    with writing(path) as file:
        file.write(text)


def _print_standings(results: "LadderResults") -> None:
    from guandan.runner.tournaments.terminal import as_table, open_console

    console, grid = open_console(), results.standings_grid()
    console.print(f"{printable(results.settings.title)}: {results.summary}. {results.progress}\n")
    console.print(as_table(grid), soft_wrap=False)
    if grid.note:
        console.print(grid.note, style="dim")


app.command(context_settings=serve.CONTEXT_SETTINGS)(ladder_setup.run)
for _command in (ladder_setup.create, ladder_setup.update, ladder_setup.roster, standings, close):
    app.command()(_command)
app.command("list")(list_ladders)
app.add_typer(ladder_entrant.app)
app.add_typer(ladder_controls.app)
