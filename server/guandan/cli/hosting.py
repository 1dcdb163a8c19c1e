"""What `match`, `tournament` and `demo` share: where a plan is played, and where its results go."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Final, TextIO

import typer

from guandan.cli.usage import UsageError

if TYPE_CHECKING:
    from guandan.client import Client
    from guandan.runner.tournaments.plan import Plan
    from guandan.runner.tournaments.results import Results

_NO_VERDICT: Final = 1
_INTERRUPTED: Final = 130

OtherServerOption = Annotated[
    str | None, typer.Option("--server", metavar="HOST:PORT", help="Play on this server, rather than start one.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the results as one JSON object.")]
LogOption = Annotated[Path | None, typer.Option("--log", metavar="FILE", help="Write the match logs, one a line.")]
CsvOption = Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Write the standings for a spreadsheet.")]
HtmlOption = Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Write a self-contained report.")]


@dataclass(frozen=True)
class Venue:
    """Another server, or else how to start one."""

    server: str | None = None
    token: str | None = None
    database: str | None = None
    host: str = "127.0.0.1"
    grpc_port: int = 0
    http_port: int = 0

    @asynccontextmanager
    async def client(self) -> AsyncIterator[Client]:
        from tempfile import TemporaryDirectory

        from guandan.client import Client

        async with AsyncExitStack() as stack:
            address, token = self.server, self.token
            if address is None:
                from guandan.cli.own_server import own_server

                folder = Path(stack.enter_context(TemporaryDirectory(prefix="guandan-")))
                server = await stack.enter_async_context(
                    own_server(
                        folder, self.database, host=self.host, grpc_port=self.grpc_port, http_port=self.http_port
                    )
                )
                near = server.grpc_address.replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "[::1]:")
                address, token = f"grpc://{near}", server.admin_token
            yield await stack.enter_async_context(Client(address, token))


@dataclass(frozen=True)
class Outputs:
    as_json: bool = False
    log: Path | None = None
    csv: Path | None = None
    html: Path | None = None

    def check(self, *inputs: Path) -> None:
        """Before any play, so that none is wasted. A file that exists keeps what it holds for now."""
        # Path.resolve raises for a loop of links.
        taken = set(map(os.path.realpath, inputs))
        for path in filter(None, (self.log, self.csv, self.html)):
            if (real := os.path.realpath(path)) in taken:
                raise UsageError(f"{path} is an input or another output, and would be overwritten: choose another file")
            taken.add(real)
            with _explained_write(path):
                if not path.is_fifo():
                    existed = path.exists()
                    path.open("a").close()
                    if not existed:
                        Path(real).unlink()

    async def write(self, client: Client, results: Results) -> None:
        from guandan.runner.tournaments.following import match_logs
        from guandan.runner.tournaments.terminal import open_console, print_results

        try:
            if self.csv:
                with _writing(self.csv) as file:
                    file.write(results.as_csv())
            if self.html:
                from guandan.runner.tournaments.report import html_report

                with _writing(self.html) as file:
                    file.write(html_report(results))
            if self.log:
                with _writing(self.log) as file:
                    async for log in match_logs(client, results.tournament.id):
                        print(log, file=file)
        finally:
            if self.as_json:
                print(results.as_json())
            else:
                print_results(open_console(), results)


@contextmanager
def explained() -> Iterator[None]:
    """Turns what can go wrong into one line."""
    from guandan.client import ClientError
    from guandan.runner.launcher import BadBot
    from guandan.runner.tournaments.file import Mistake

    try:
        yield
    except (Mistake, BadBot, ClientError) as error:
        raise UsageError(str(error)) from None


def exit_code(results: Results) -> int:
    if results.state != "finished":
        return _INTERRUPTED
    return _NO_VERDICT if results.compares_nothing else 0


def warn_of_seed(plan: Plan) -> None:
    if plan.seed is not None:
        print(
            "guandan: warning: a bot could work the deals out from the seed, so rehearse with it only", file=sys.stderr
        )


@contextmanager
def _writing(path: Path) -> Iterator[TextIO]:
    """The file is opened only once all its text is in hand, so that Ctrl-C or a lost server leaves it as it was."""
    from tempfile import TemporaryFile

    with _explained_write(path), TemporaryFile("w+", encoding="utf-8", newline="") as draft:
        yield draft
        draft.seek(0)
        with path.open("w", encoding="utf-8", newline="") as file:
            shutil.copyfileobj(draft, file)


@contextmanager
def _explained_write(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
