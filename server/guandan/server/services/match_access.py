"""One caller at one match: what they may see and do there."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Protocol

from guandan import wire
from guandan.internal.v1.storage_pb2 import MatchHeader
from guandan.server.access.callers import Caller, Role
from guandan.server.errors import Refused
from guandan.server.lobby.handle import TableHandle
from guandan.server.lobby.loading import is_revealed
from guandan.server.lobby.lobby import Lobby, no_such_match
from guandan.server.table.change import Change
from guandan.server.table.setup import check_seat
from guandan.server.table.state import TableState
from guandan.server.table.table import Decide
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
    player_id: str
    """The player whom the caller speaks for, who has or has reserved a seat. Empty for a spectator."""
    revealed: bool
    """The match, and any other with the same deals, is over, so every hand may be shown."""

    @staticmethod
    async def to(lobby: Lobby, handle: TableHandle, caller: Caller, seat: int | None = None) -> MatchAccess:
        """A private match that the caller has no part in looks like no match at all."""
        state, holder = handle.state, caller.grant.holder
        has_part = holder in state.holders or sees_private_match(caller, state.id, state.header)
        if state.settings.is_private and not has_part:
            raise no_such_match()
        # This is the only wait, so the seats cannot change between being read and being used.
        revealed = await is_revealed(lobby.store, state)
        held = state.seats_of(holder)
        if seat is not None and check_seat(seat) not in held:
            raise Refused("NOT_YOUR_SEAT", f"this token does not hold seat {seat}: use that seat's own")
        if seat is None and len(held) == 1:
            seat = held[0]
        # Any call about the match could show the seat its turn, so each starts its clock.
        for own in held:
            handle.note_shown(own, handle.now())
        player_id = only_player_of(state, holder) if seat is None else state.seats[seat].player_id
        return MatchAccess(handle, caller, _viewer(state, caller, seat), player_id, revealed)

    def updated(self) -> MatchAccess:
        """For the seat that the player has now, if any."""
        seat = next((n for n in self.state.seats_of(self.caller.grant.holder) if self._is_own(n)), None)
        viewer = _viewer(self.state, self.caller, seat)
        return self if viewer == self.viewer else replace(self, viewer=viewer)

    @property
    def state(self) -> TableState:
        return self.handle.state

    @property
    def is_host(self) -> bool:
        state, caller = self.state, self.caller
        if (seat := state.host_seat) is not None:
            if caller.role is Role.HOST:
                return False
            if state.seats[seat].holder == caller.grant.holder:
                return True
        return caller.hosts(state.id, state.header.creator)

    def require_seat(self) -> int:
        """Call it again after any wait, during which the player may have left or moved."""
        seat, held = self.viewer.seat, self.state.seats_of(self.caller.grant.holder)
        if seat is not None and seat in held and self.state.seats[seat].since == self.viewer.seated_since:
            return seat
        if seat is None and len(held) > 1:
            raise Refused("INVALID_REQUEST", "this token holds several seats of the match: say which")
        raise Refused("NOT_YOUR_SEAT", "this token holds no seat of the match: use the seat's own")

    def require_host(self) -> None:
        if not self.is_host:
            seat = self.state.host_seat
            token = "the host token" if seat is None else f"the token of the player in seat {seat}"
            raise Refused("FORBIDDEN", f"only the match's host may do this: use {token}")
        if self.state.header.tournament_id and not self.caller.is_admin:
            raise Refused("FORBIDDEN", "this match belongs to a tournament: pause or cancel that instead")

    async def ask_as_player(self, decide: Callable[[TableState, Change, int], None]) -> None:
        """`decide` also takes the seat. That is checked when the table gets to the request, after any seat change."""
        self.require_seat()
        await self.handle.ask(lambda state, change: decide(state, change, self.require_seat()))

    def only_if_host(self, decide: Decide) -> Decide:
        """The rights are checked when the table gets to the request, after any change of host."""

        def checked(state: TableState, change: Change) -> None:
            self.require_host()
            decide(state, change)

        return checked

    def require_unsealed(self) -> None:
        if is_sealed(self.state.header, self.viewer, self.revealed):
            raise sealed()

    def snapshot(self) -> match_service_pb2.Snapshot:
        state, seat = self.state, self.viewer.seat
        match = show_match(state.summary.match, state.header, self.viewer, self.revealed)
        add_metadata(match, state.header, self.caller)
        if match.sealed:
            return match_service_pb2.Snapshot(match=match)
        reserved = state.seats_reserved_by(self.caller.grant.holder)
        snapshot = match_service_pb2.Snapshot(
            match=match,
            sequence=state.log.length,
            seat=seat,
            reserved_seat=reserved[0] if reserved else None,
            is_host=self.is_host,
        )
        if (match_left_ms := state.time_left_ms(self.handle.wall_ms())) is not None:
            snapshot.match.time_left_ms = match_left_ms
        if state.has_started:
            view = wire.public_view_to_wire(state.view(0)) if seat is None else wire.view_to_wire(state.view(seat))
            snapshot.view.CopyFrom(view)
        for turn in self.handle.table.clocks.turns:
            if (left_ms := turn.left_ms(self.handle.now())) is not None:
                snapshot.match.seats[turn.seat].time_left_ms = left_ms
            if turn.seat == seat:
                snapshot.turn = turn.number
        return snapshot

    def _is_own(self, seat: int) -> bool:
        return self.state.seats[seat].player_id == self.player_id


def only_player_of(state: TableState, holder: str) -> str:
    """The id of the player for whom a request that names no seat speaks, or "" if there is none."""
    if held := state.seats_of(holder):
        return state.seats[held[0]].player_id if len(held) == 1 else ""
    return next((state.seats[seat].next_player_id for seat in state.seats_reserved_by(holder)), "")


def _viewer(state: TableState, caller: Caller, seat: int | None) -> Viewer:
    return Viewer(seat, caller.is_admin, seated_since=0 if seat is None else state.seats[seat].since)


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
