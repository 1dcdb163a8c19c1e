"""The ways in which `guandan play` comes to a table."""

from __future__ import annotations

from collections.abc import Awaitable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from guandan import terminal
from guandan.cli.json_lines import bad_line, read_json_lines
from guandan.cli.usage import UsageError
from guandan.client import Client
from guandan.terminal import joining
from guandan.terminal.joining import SavedSeats, TableAccess
from guandan.terminal.live_table import LiveTable
from guandan.terminal.replay import BadLog, Replay
from guandan.terminal.seated_table import SeatedTable
from guandan.terminal.words import Words
from guandan.v1.match_pb2 import MatchSettings


@dataclass(frozen=True)
class NewTable:
    settings: MatchSettings
    bots: int
    strategy: str
    seed: int | None

    def create(self, client: Client, name: str) -> Awaitable[TableAccess]:
        return joining.create_table(client, name, self.settings, bots=self.bots, strategy=self.strategy, seed=self.seed)


@dataclass(frozen=True)
class Visitor:
    name: str
    language: str
    reports: bool
    plain: bool

    async def play_alone(self, table: NewTable, log: Path | None) -> None:
        from guandan.cli.own_server import own_server

        _append(log, "")
        with TemporaryDirectory(prefix="guandan-") as folder:
            async with (
                own_server(Path(folder)) as server,
                Client(f"grpc://{server.grpc_address}", server.admin_token) as admin,
            ):
                place = await table.create(admin, self.name)
                sitting = SeatedTable(place, self.language, reports=self.reports)
                try:
                    await terminal.show(sitting, plain=self.plain)
                finally:
                    if log:
                        _append(log, await admin.get_match_log(place.match_id) + "\n")

    async def create(self, client: Client, table: NewTable) -> None:
        await self._sit(await table.create(client, self.name))

    async def join(self, client: Client, match_id: str, seat: int | None) -> None:
        await self._sit(await joining.join_table(client, match_id, self.name, seat, SavedSeats()))

    async def _sit(self, place: TableAccess) -> None:
        way_back = ["--seat", str(place.seat)]
        if place.seat_token and not SavedSeats().save(place):
            way_back += ["--token", place.seat_token]
        sitting = SeatedTable(place, self.language, reports=self.reports)
        try:
            await terminal.show(sitting, plain=self.plain)
        finally:
            if sitting.snapshot.match.id and not sitting.is_over:
                print(sitting.words.say("come back", command=place.command(*way_back)))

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
    if log is None:
        return
    try:
        with log.open("a", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"cannot write {log}: {error.strerror}") from None
