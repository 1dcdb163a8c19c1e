"""`WatchMatch`: a cursor over one match's log."""

from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import Final

from guandan.server.access.callers import Role
from guandan.server.errors import Refused
from guandan.server.lobby.loading import is_revealed
from guandan.server.lobby.lobby import Lobby
from guandan.server.services.match_access import MatchAccess
from guandan.server.services.streams import Stream
from guandan.v1 import match_service_pb2 as pb
from guandan.v1 import stream_pb2

_EVENTS_PER_MESSAGE: Final = 500


async def watch(
    lobby: Lobby, access: MatchAccess, request: pb.WatchMatchRequest, stream: Stream
) -> AsyncGenerator[pb.WatchMatchResponse, None]:
    handle, seat = access.handle, access.viewer.seat
    state = handle.state
    cursor = request.after_sequence if request.HasField("after_sequence") else state.sequence_before_deal
    if cursor < 0 or (cursor > state.log.length and not request.after_time_ms):
        advice = "leave it out to start from a snapshot"
        raise Refused("INVALID_REQUEST", f"after_sequence must be from 0 to {state.log.length}: {advice}")
    must_start_over = bool(request.after_time_ms and cursor and state.log.time_ms(cursor) != request.after_time_ms)
    shown_turns = None
    # Someone watching their own bot shares its token, and must not take the seat from it.
    only_looks = access.caller.role is not Role.SEAT and access.caller.grant.holder in lobby.roster.bots
    occupied = None if only_looks else seat
    handle.attach(occupied, stream)
    stream.notice()
    try:
        while True:
            await stream.wait()
            if handle.state.is_over and not access.revealed:
                access = replace(access, revealed=await is_revealed(lobby.store, handle.state))
            if handle.failure:
                raise handle.failure
            if seat is not None:
                access.require_seat()
            if handle.state is not state:
                must_start_over |= handle.state.log.time_ms(cursor) != state.log.time_ms(cursor)
                state = handle.state
                if occupied is not None and not handle.is_attached(occupied, stream):
                    # The database lost the player's join, which detached this stream, and the player has joined again.
                    stream.finish(stream_pb2.STREAM_END_REASON_RECONNECT)
            if must_start_over:
                cursor = state.sequence_before_deal
            events = list(state.log.shown(access.viewer, cursor, _EVENTS_PER_MESSAGE))
            cursor += len(events)
            response, must_start_over = pb.WatchMatchResponse(events=events, start_over=must_start_over), False
            if cursor < state.log.length:
                stream.notice()
            elif events or shown_turns != handle.table.clocks.turns:
                # Turns also open again without an event, once a failed database is back.
                shown_turns = handle.table.clocks.turns
                if seat is not None:
                    handle.note_shown(seat, handle.now())
                response.snapshot.CopyFrom(access.snapshot())
                if state.is_over:
                    stream.finish(stream_pb2.STREAM_END_REASON_FINISHED)
            if stream.prepare_to_send(response):
                yield response
            if response.HasField("end"):
                return
    finally:
        handle.detach(occupied, stream)
