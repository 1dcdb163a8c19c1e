"""What `guandan play` does: open, join, watch, list or replay a table."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from guandan import terminal
from guandan.cli import UsageError, explain_write_errors
from guandan.cli.json_lines import bad_line, read_json_lines
from guandan.cli.servers import own_server
from guandan.client import Client
from guandan.terminal import joining
from guandan.terminal.joining import SavedSeats, TableAccess
from guandan.terminal.live_table import LiveTable
from guandan.terminal.replay import BadLog, Replay
from guandan.terminal.seated_table import SeatedTable
from guandan.terminal.words import Words


@dataclass(frozen=True)
class TerminalUser:
    """The person's own options, and a method for each thing that they can ask for."""

    language: str
    reports: bool
    plain: bool

    async def play_alone(self, create_table: Callable[[Client], Awaitable[TableAccess]], log: Path | None) -> None:
        # A log that cannot be written is reported before the match is played.
        _append(log, "")
        async with own_server() as admin:
            access = await create_table(admin)
            try:
                await terminal.show(SeatedTable(access, self.language, reports=self.reports), plain=self.plain)
            finally:
                if log:
                    _append(log, await admin.get_match_log(access.match_id) + "\n")

    async def sit(self, access: TableAccess) -> None:
        """Play in a seat that has been taken. On leaving early, print the command that returns to it."""
        rejoin_flags = ["--seat", str(access.seat)]
        if access.seat_token and not SavedSeats().save(access):
            rejoin_flags += ["--token", access.seat_token]
        table = SeatedTable(access, self.language, reports=self.reports)
        try:
            await terminal.show(table, plain=self.plain)
        finally:
            if table.snapshot.match.id and not table.is_over:
                print(table.words.say("come back", command=access.command(*rejoin_flags)))

    async def watch(self, client: Client, match_id: str) -> None:
        await terminal.show(LiveTable(await joining.watch_table(client, match_id), self.language), plain=self.plain)

    async def list_tables(self, client: Client) -> None:
        print("\n".join(await joining.list_tables(client)) or Words(self.language).plain("no tables"))

    async def replay(self, client: Client, match_id: str) -> None:
        saved = SavedSeats().find(client, match_id)
        try:
            replay = await Replay.of_match(saved.client if saved else client, match_id, self.language)
        except BadLog as error:
            raise UsageError(f"cannot replay {match_id}: {error}") from None
        await terminal.show(replay, plain=self.plain)

    async def replay_file(self, path: str, line: int | None) -> None:
        found = next((entry for entry in read_json_lines(path) if line in (None, entry[0])), None)
        if found is None:
            raise UsageError(f"{path} holds no match log" + (f" on line {line}" if line else ""))
        try:
            replay = Replay.of_log(found[1], self.language)
        except BadLog as error:
            raise bad_line(path, found[0], error) from None
        await terminal.show(replay, plain=self.plain)


def _append(log: Path | None, text: str) -> None:
    if log:
        with explain_write_errors(log), log.open("a", encoding="utf-8") as file:
            file.write(text)
