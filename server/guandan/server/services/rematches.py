"""What a rematch takes over from the match before it. All of it follows from that match, so every caller agrees."""

import secrets
from typing import Final, NamedTuple

from guandan.engine.shuffle import SECRET_BYTES
from guandan.internal.v1.storage_pb2 import MatchHeader
from guandan.server.access.tokens import TokenDeriver, Tokens
from guandan.server.errors import Refused
from guandan.server.table.state import TableState
from guandan.server.table.summary import next_seats
from guandan.v1 import match_pb2

# A player who may not create matches could otherwise fill the database by ending and repeating one.
MOST_REMATCHES: Final = 100


class ReturningPlayer(NamedTuple):
    player: match_pb2.Player
    holder: str | None
    """In the old match."""
    is_host: bool


def rematch_deriver(tokens: Tokens, match_id: str) -> TokenDeriver:
    return tokens.shared_deriver(f"Rematch {match_id}")


def player_deriver(tokens: Tokens, match_id: str, returning: ReturningPlayer) -> TokenDeriver:
    """A database that goes back can change who gets which seat, and no token may then pass to another player."""
    return tokens.shared_deriver(f"Rematch {match_id} {returning.holder}")


def players_of_rematch(old: TableState) -> dict[int, ReturningPlayer]:
    """By their new seats, which are those that they would have had in the next deal."""
    match, returning = old.summary.match, {}
    for seat, shown, new_seat in zip(old.seats, match.seats, next_seats(match), strict=True):
        if seat.next_holder is not None:
            returning[new_seat] = ReturningPlayer(shown.next_player, seat.next_holder, is_host=False)
        elif seat.player is not None:
            returning[new_seat] = ReturningPlayer(seat.player, seat.holder, shown.is_host)
    return returning


def rematch_header(old: TableState) -> MatchHeader:
    if old.header.rematch_number >= MOST_REMATCHES:
        raise Refused("LIMIT_REACHED", f"this table has had {MOST_REMATCHES} rematches: create a new one")
    return MatchHeader(
        secret=secrets.token_bytes(SECRET_BYTES),
        creator=old.header.creator,
        metadata=old.header.metadata,
        rematch_of=old.id,
        rematch_number=old.header.rematch_number + 1,
    )
