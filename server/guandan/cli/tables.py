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
from guandan.terminal.replay import BadLog, Replay
from guandan.terminal.seated_table import SeatedTable
from guandan.terminal.words import Words


@dataclass(frozen=True)
class TerminalUser:
    """The person's own options, and a method for each thing that they can ask for."""

    name: str
    language: str
    reports: bool
    plain: bool

    async def play_alone(self, create_table: Callable[[Client], Awaitable[TableAccess]], log: Path | None) -> None:
        # A log that cannot be written is reported before the match is played.
        _append(log, "")
        async with own_server() as admin:
            access = await create_table(admin)
            table, match_ids = self._table(access), {access.match_id: None}
            table.shows_invitation = False
            table.on_new_access = lambda new: match_ids.setdefault(new.match_id)
            try:
                await terminal.show(table, plain=self.plain)
            finally:
                for match_id in match_ids if log else ():
                    _append(log, await admin.get_match_log(match_id) + "\n")

    async def visit(self, access: TableAccess) -> None:
        """Play or watch at a server's table. On quitting a seat in a live match, print the command that returns."""
        table, saved = self._table(access), SavedSeats()
        table.on_new_access = saved.save
        saved.save(access)
        try:
            await terminal.show(table, plain=self.plain)
        finally:
            access, snapshot = table.access, table.snapshot
            if (snapshot.HasField("seat") or snapshot.HasField("reserved_seat")) and not table.is_over:
                flags = [] if saved.save(access) else ["--token", access.seat_token]
                # The host may move the player meanwhile, so a seat is named only if there are several.
                if access.seat is not None or len(saved.find(access.client, access.match_id)) > 1:
                    flags += ["--seat", str(snapshot.reserved_seat if table.seat is None else table.seat)]
                print(table.words.say("come back", command=access.command(*flags)))

    def _table(self, access: TableAccess) -> SeatedTable:
        return SeatedTable(access, self.language, name=self.name, reports=self.reports)

    async def list_tables(self, client: Client) -> None:
        print("\n".join(await joining.list_tables(client)) or Words(self.language).plain("no tables"))

    async def replay(self, client: Client, match_id: str) -> None:
        saved = SavedSeats().find(client, match_id)
        try:
            replay = await Replay.of_match(saved[0].client if saved else client, match_id, self.language)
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
