"""One caller at one match: what they may see and do there."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, Protocol

from guandan import wire
from guandan.internal.v1.storage_pb2 import MatchHeader
from guandan.server.access.callers import Caller
from guandan.server.errors import Refused
from guandan.server.lobby.handle import TableHandle
from guandan.server.lobby.loading import is_revealed
from guandan.server.lobby.lobby import Lobby, no_such_match
from guandan.server.table.setup import check_seat
from guandan.server.table.state import TableState
from guandan.server.table.visibility import Viewer, is_sealed, show_match
from guandan.v1 import match_pb2, match_service_pb2


class SeatRequest(Protocol):
    seat: int

    def HasField(self, field_name: Literal["seat"], /) -> bool: ...


@dataclass(frozen=True)
class MatchAccess:
    handle: TableHandle
    caller: Caller
    viewer: Viewer
    revealed: bool
    """The match, and any other with the same deals, is over, so every hand may be shown."""

    @staticmethod
    async def to(lobby: Lobby, handle: TableHandle, caller: Caller, seat: int | None = None) -> MatchAccess:
        """A private match that the caller has no part in looks like no match at all."""
        state = handle.state
        held = state.seats_of(caller.grant.holder)
        if state.settings.is_private and not (held or sees_private_match(caller, state.id, state.header)):
            raise no_such_match()
        if seat is not None and check_seat(seat) not in held:
            raise Refused("NOT_YOUR_SEAT", f"this token does not hold seat {seat}: use that seat's own")
        if seat is None and len(held) == 1:
            seat = held[0]
        # Any call about the match could show the seat its turn, so each starts its clock.
        for own in held:
            handle.note_shown(own, handle.now())
        return MatchAccess(handle, caller, Viewer(seat, caller.is_admin), await is_revealed(lobby.store, state))

    @property
    def state(self) -> TableState:
        return self.handle.state

    @property
    def is_host(self) -> bool:
        return self.caller.hosts(self.state.id, self.state.header.creator)

    def require_seat(self) -> int:
        held = self.state.seats_of(self.caller.grant.holder)
        if self.viewer.seat is not None and self.viewer.seat in held:
            return self.viewer.seat
        if self.viewer.seat is None and held:
            raise Refused("INVALID_REQUEST", "this token holds several seats of the match: say which")
        raise Refused("NOT_YOUR_SEAT", "this token holds no seat of the match: use the seat's own")

    def require_host(self) -> None:
        if not self.is_host:
            raise Refused("FORBIDDEN", "only the match's host may do this: use its host token")
        if self.state.header.tournament_id and not self.caller.is_admin:
            raise Refused("FORBIDDEN", "this match belongs to a tournament: pause or cancel that instead")

    def require_unsealed(self) -> None:
        if is_sealed(self.state.header, self.viewer, self.revealed):
            raise sealed()

    def snapshot(self) -> match_service_pb2.Snapshot:
        state, seat = self.state, self.viewer.seat
        match = show_match(state.summary.match, state.header, self.viewer, self.revealed)
        add_metadata(match, state.header, self.caller)
        if match.sealed:
            return match_service_pb2.Snapshot(match=match)
        snapshot = match_service_pb2.Snapshot(match=match, sequence=state.log.length)
        if state.has_started:
            view = wire.public_view_to_wire(state.view(0)) if seat is None else wire.view_to_wire(state.view(seat))
            snapshot.view.CopyFrom(view)
        for turn in self.handle.table.clocks.turns:
            if (left_ms := turn.left_ms(self.handle.now())) is not None:
                snapshot.match.seats[turn.seat].time_left_ms = left_ms
            if turn.seat == seat:
                snapshot.turn = turn.number
        return snapshot


def sees_private_match(caller: Caller, match_id: str, header: MatchHeader) -> bool:
    return caller.sees_private(header.tournament_id or match_id, header.creator, header.ladder_id)


def add_metadata(match: match_pb2.Match, header: MatchHeader, caller: Caller) -> None:
    """Only for the creating account, the host token and the admin. A player with the host's rights is none of them."""
    if caller.hosts(match.id, header.creator):
        match.metadata.update(header.metadata)


def seat_in(request: SeatRequest) -> int | None:
    return request.seat if request.HasField("seat") else None


def sealed() -> Refused:
    return Refused("SEALED", "these deals are still being played: ask again when every table has finished them")
