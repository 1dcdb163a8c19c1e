"""Where a tournament's results go: the options, the files, and the exit code."""

import os
import shutil
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Final

import typer

from guandan.cli import UsageError, explain_write_errors

if TYPE_CHECKING:
    from guandan.client import Client
    from guandan.runner.tournaments.results import Results

_NO_VERDICT: Final = 1
_INTERRUPTED: Final = 130

JsonOption = Annotated[bool, typer.Option("--json", help="Print the results as one JSON object.")]
LogOption = Annotated[Path | None, typer.Option("--log", metavar="FILE", help="Write the match logs, one a line.")]
CsvOption = Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Write the standings for a spreadsheet.")]
HtmlOption = Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Write a self-contained report.")]


@dataclass(frozen=True)
class Outputs:
    """Where the results go, as the options say."""

    as_json: bool = False
    log: Path | None = None
    csv: Path | None = None
    html: Path | None = None
    second_log: Path | None = None
    """Another place for the match logs."""

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.log, self.csv, self.html) if path]

    def check(self, *inputs: Path) -> None:
        """Refuse a file that cannot be written or is one of `inputs`, before any play. No file is changed."""
        # Path.resolve raises for a loop of links.
        taken = set(map(os.path.realpath, inputs))
        for path in self.files:
            if (real := os.path.realpath(path)) in taken:
                raise UsageError(f"{path} is an input or another output, and would be overwritten: choose another file")
            taken.add(real)
            with explain_write_errors(path):
                if not path.is_fifo():
                    existed = path.exists()
                    path.open("a").close()
                    if not existed:
                        Path(real).unlink()

    async def write(self, client: "Client", results: "Results") -> None:
        from guandan.runner.tournaments.results import match_logs

        await self.write_from(partial(match_logs, client, results.tournament.id), results)

    async def write_from(self, match_logs: Callable[[], AsyncIterator[str]], results: "Results") -> None:
        from guandan.runner.tournaments.report import html_report
        from guandan.runner.tournaments.results import without_origin
        from guandan.runner.tournaments.terminal import open_console, print_results

        try:
            if self.csv:
                with writing(self.csv) as file:
                    file.write(results.as_csv())
            if self.html:
                with writing(self.html) as file:
                    file.write(html_report(results))
            for path in filter(None, (self.log, self.second_log)):
                with writing(path) as file:
                    async for log in match_logs():
                        print(without_origin(log) if results.tournament.prearranged else log, file=file)
        finally:
            if self.as_json:
                print(results.as_json())
            else:
                print_results(open_console(), results)


def exit_code(results: "Results") -> int:
    if results.state != "finished":
        return _INTERRUPTED
    return _NO_VERDICT if results.compares_nothing else 0


@contextmanager
def writing(path: Path) -> Iterator[IO[str]]:
    """The file is opened only once all its text is in hand, so that Ctrl-C or a lost server leaves it as it was."""
    from tempfile import TemporaryFile

    with explain_write_errors(path), TemporaryFile("w+", encoding="utf-8", newline="") as draft:
        yield draft
        draft.seek(0)
        with path.open("w", encoding="utf-8", newline="") as file:
            shutil.copyfileobj(draft, file)
