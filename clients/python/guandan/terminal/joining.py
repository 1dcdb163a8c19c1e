"""Creates, joins, watches and lists tables on a server, and saves seat tokens so that a person can return."""

import json
import os
import shlex
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Final

from guandan.client.client import Client, built_in_bot, connection_of, person
from guandan.client.errors import ClientError
from guandan.engine.seats import SEATS
from guandan.terminal.words import player_name
from guandan.v1 import match_pb2

_SEATS_FOR_BOTS: Final = (1, 3, 2)
_TABLES_LISTED: Final = 50


@dataclass(frozen=True)
class TableAccess:
    """The client and tokens with which a person plays a seat, or watches if `seat` is None."""

    client: Client
    """It carries the seat's token, or the spectator's."""
    match_id: str
    seat: int | None = None
    seat_token: str = ""
    host_token: str = ""
    invitation: str = ""
    """The guest token, if the table is private."""

    def command(self, *options: str) -> str:
        """The shell command that joins this table."""
        return shlex.join(["guandan", "play", "--server", self.client.server, "--join", self.match_id, *options])


class SavedSeats:
    """Seat tokens on disk, a file for each, so that none has to be shown or typed."""

    def __init__(self) -> None:
        self._folder = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state", "guandan/seats").expanduser()

    def save(self, access: TableAccess) -> bool:
        tokens = {"seat_token": access.seat_token, "host_token": access.host_token, "invitation": access.invitation}
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (path := self._path(access.client, access.match_id, access.seat)).touch(mode=0o600)
            path.write_text(json.dumps(tokens))
        except OSError:
            return False
        return True

    def find(self, client: Client, match_id: str, seat: int | None = None) -> TableAccess | None:
        for own in SEATS if seat is None else (seat,):
            with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
                tokens = json.loads(self._path(client, match_id, own).read_text())
                return TableAccess(client.with_token(tokens["seat_token"]), match_id, own, **tokens)
        return None

    def _path(self, client: Client, match_id: str, seat: int | None) -> Path:
        # The server is part of the name, so that a token is never sent to another.
        return self._folder / f"{sha256(f'{client.server} {match_id} {seat}'.encode()).hexdigest()[:32]}.json"


async def create_table(
    client: Client, name: str, settings: match_pb2.MatchSettings, *, bots: int, strategy: str, seed: int | None
) -> TableAccess:
    """The creator takes seat 0. Bots take the opponents' seats before the partner's."""
    others = [built_in_bot(strategy) if seat in _SEATS_FOR_BOTS[:bots] else None for seat in SEATS[1:]]
    created = await client.create_match([person(name), *others], settings=settings, seed=seed)
    token, invitation = created.seat_tokens[0], created.guest_token if settings.is_private else ""
    return TableAccess(client.with_token(token), created.match.id, 0, token, created.host_token, invitation)


async def join_table(client: Client, match_id: str, name: str, seat: int | None, saved: SavedSeats) -> TableAccess:
    """Return to a seat that the client's token holds or that was saved, or else take an open one."""
    if access := await _seat_of_token(client, match_id, seat) or saved.find(client, match_id, seat):
        return access
    joined = await client.join_match(match_id, person(name), seat=seat)
    return TableAccess(client.with_token(joined.seat_token), match_id, joined.seat, joined.seat_token)


async def watch_table(client: Client, match_id: str) -> TableAccess:
    """A seat's token is not used for watching, because the server would count the seat's player as present."""
    await client.get_match(match_id)
    return TableAccess(client.with_token("") if await _seat_of_token(client, match_id, None) else client, match_id)


async def _seat_of_token(client: Client, match_id: str, seat: int | None) -> TableAccess | None:
    if not connection_of(client).metadata:
        return None
    for own in SEATS if seat is None else (seat,):
        try:
            await client.get_match(match_id, seat=own)
        except ClientError as error:
            if error.reason not in ("NOT_YOUR_SEAT", "NOT_FOUND"):
                raise
        else:
            return TableAccess(client, match_id, own)
    return None


async def list_tables(client: Client) -> list[str]:
    """A line for each of the newest matches."""
    lines: list[str] = []
    async for match in client.list_matches(page_size=_TABLES_LISTED):
        state = match_pb2.MatchState.Name(match.state).removeprefix("MATCH_STATE_").lower()
        names = [player_name(seat.player.name or "?").plain if seat.HasField("player") else "-" for seat in match.seats]
        lines.append(f"{match.id}  {state:8}  {', '.join(names)}  {player_name(match.settings.title)}".rstrip())
        if len(lines) == _TABLES_LISTED:
            break
    return lines
