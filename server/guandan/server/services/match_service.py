"""`MatchService`."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import ClassVar, Final

from google.protobuf.descriptor import ServiceDescriptor

from guandan import wire
from guandan.server.access.callers import Caller, RateLimit, Role
from guandan.server.access.endpoints import ADMIN, ANYONE, CREATORS, HOSTS, PLAYERS, rpc
from guandan.server.access.tokens import Tokens
from guandan.server.errors import Refused
from guandan.server.lobby.loading import match_log_of
from guandan.server.lobby.lobby import Lobby
from guandan.server.services import advice
from guandan.server.services.match_access import MatchAccess, sealed, seat_in
from guandan.server.services.requests import page_number, page_size
from guandan.server.services.seating import Seating
from guandan.server.services.streams import Streams
from guandan.server.services.watch import watch
from guandan.server.table import lifecycle
from guandan.server.table.table import Decide
from guandan.server.table.visibility import Viewer, show_match
from guandan.server.thinkers.pool import Thinkers
from guandan.v1 import match_pb2
from guandan.v1 import match_service_pb2 as pb

_EVENTS_PER_PAGE: Final = 1000


class MatchService:
    descriptor: ClassVar[ServiceDescriptor] = pb.DESCRIPTOR.services_by_name["MatchService"]

    def __init__(
        self,
        lobby: Lobby,
        seating: Seating,
        thinkers: Thinkers,
        tokens: Tokens,
        streams: Streams,
        rate_limit: RateLimit,
    ) -> None:
        self._rate_limit = rate_limit
        self._lobby = lobby
        self._seating = seating
        self._thinkers = thinkers
        self._tokens = tokens
        self._streams = streams

    @rpc(CREATORS)
    async def create_match(self, request: pb.CreateMatchRequest, caller: Caller) -> pb.CreateMatchResponse:
        return await self._seating.create(request, caller)

    @rpc(ANYONE)
    async def join_match(self, request: pb.JoinMatchRequest, caller: Caller) -> pb.JoinMatchResponse:
        return await self._seating.join(request, caller)

    @rpc(ANYONE)
    async def get_match(self, request: pb.GetMatchRequest, caller: Caller) -> pb.GetMatchResponse:
        access = await self._access(request.match_id, caller, seat_in(request))
        snapshot = access.snapshot()
        legal = access.state.view(access.require_seat()).legal_actions if snapshot.turn else []
        return pb.GetMatchResponse(snapshot=snapshot, legal_actions=map(wire.action_to_wire, legal))

    @rpc(ANYONE)
    async def list_matches(self, request: pb.ListMatchesRequest, caller: Caller) -> pb.ListMatchesResponse:
        if not set(request.states) <= set(match_pb2.MatchState.values()):
            raise Refused("INVALID_REQUEST", "states holds a number that is no state: use values from match.proto")
        own = caller.grant.holder if caller.role is Role.ACCOUNT else ""
        rows, next_page = await self._lobby.store.page(
            limit=page_size(request.page_size),
            before=page_number(request.page_token),
            states=set(request.states),
            tournament_id=request.tournament_id,
            visible_to=None if caller.is_admin else own,
        )
        ended = await self._lobby.store.ended_among({twin for row in rows for twin in row.header.twins})
        viewer = Viewer(is_admin=caller.is_admin)
        matches = [
            show_match(summary, header, viewer, summary.HasField("outcome") and ended.issuperset(header.twins))
            for _, header, summary in rows
        ]
        return pb.ListMatchesResponse(matches=matches, next_page_token=str(next_page or ""))

    @rpc(ANYONE)
    async def watch_match(
        self, request: pb.WatchMatchRequest, caller: Caller
    ) -> AsyncGenerator[pb.WatchMatchResponse, None]:
        with self._streams.open(caller, "watch", request.match_id) as stream:
            access = await self._access(request.match_id, caller, seat_in(request))
            access.require_unsealed()
            if request.HasField("after_sequence"):
                self._rate_limit.note_events_read(
                    caller, max(0, access.state.log.length - max(0, request.after_sequence))
                )
            async with aclosing(watch(self._lobby, access, request, stream)) as responses:
                async for response in responses:
                    yield response

    @rpc(PLAYERS)
    async def act(self, request: pb.ActRequest, caller: Caller) -> pb.ActResponse:
        access = await self._access(request.match_id, caller, seat_in(request))
        seat, kind = access.require_seat(), request.WhichOneof("choice")
        await access.handle.answer(seat, request.turn, getattr(request, kind) if kind else None)
        sequence = access.state.seats[seat].answer_sequences[request.turn - 1]
        return pb.ActResponse(event=access.state.log.event(sequence, access.viewer))

    @rpc(PLAYERS)
    async def check_action(self, request: pb.CheckActionRequest, caller: Caller) -> pb.CheckActionResponse:
        access = await self._access(request.match_id, caller, seat_in(request))
        return advice.check_action(access, request.action)

    @rpc(PLAYERS)
    async def arrange_hand(self, request: pb.ArrangeHandRequest, caller: Caller) -> pb.ArrangeHandResponse:
        access = await self._access(request.match_id, caller, seat_in(request))
        return await advice.arrange_hand(access, self._thinkers)

    @rpc(PLAYERS)
    async def get_hint(self, request: pb.GetHintRequest, caller: Caller) -> pb.GetHintResponse:
        access = await self._access(request.match_id, caller, seat_in(request))
        return await advice.get_hint(access, self._thinkers)

    @rpc(PLAYERS)
    async def set_autoplay(self, request: pb.SetAutoplayRequest, caller: Caller) -> pb.SetAutoplayResponse:
        access = await self._access(request.match_id, caller, seat_in(request))
        await access.handle.ask(partial(lifecycle.set_autoplay, seat=access.require_seat(), autoplay=request.autoplay))
        return pb.SetAutoplayResponse()

    @rpc(HOSTS)
    async def pause_match(self, request: pb.PauseMatchRequest, caller: Caller) -> pb.PauseMatchResponse:
        await self._as_host(request.match_id, caller, lifecycle.pause)
        return pb.PauseMatchResponse()

    @rpc(HOSTS)
    async def resume_match(self, request: pb.ResumeMatchRequest, caller: Caller) -> pb.ResumeMatchResponse:
        await self._as_host(request.match_id, caller, lifecycle.resume)
        return pb.ResumeMatchResponse()

    @rpc(HOSTS)
    async def abort_match(self, request: pb.AbortMatchRequest, caller: Caller) -> pb.AbortMatchResponse:
        await self._as_host(request.match_id, caller, lifecycle.abort)
        return pb.AbortMatchResponse()

    @rpc(ADMIN)
    async def delete_match(self, request: pb.DeleteMatchRequest, caller: Caller) -> pb.DeleteMatchResponse:
        try:
            state = (await self._lobby.find(request.match_id)).state
        except Refused as refusal:
            if refusal.reason != "UNREADABLE":
                raise
        else:
            if not state.is_over:
                raise Refused("WRONG_STATE", "the match is live: abort it first")
            if state.header.tournament_id:
                raise Refused("WRONG_STATE", "a tournament's standings derive from this match: delete the tournament")
        await self._lobby.delete([request.match_id])
        self._tokens.forget()
        return pb.DeleteMatchResponse()

    @rpc(ANYONE)
    async def list_events(self, request: pb.ListEventsRequest, caller: Caller) -> pb.ListEventsResponse:
        access = await self._access(request.match_id, caller, seat_in(request))
        access.require_unsealed()
        log, after = access.state.log, page_number(request.page_token) or 0
        size = page_size(request.page_size, _EVENTS_PER_PAGE, _EVENTS_PER_PAGE)
        self._rate_limit.note_events_read(caller, min(size, log.length))
        return pb.ListEventsResponse(
            events=log.shown(replace(access.viewer, sees_all_cards=access.revealed), after, size),
            next_page_token=str(after + size) if after + size < log.length else "",
        )

    @rpc(ANYONE)
    async def get_match_log(self, request: pb.GetMatchLogRequest, caller: Caller) -> pb.GetMatchLogResponse:
        access = await self._access(request.match_id, caller)
        state = access.state
        if not access.revealed and not caller.is_admin:
            if state.header.twins:
                raise sealed()
            raise Refused("WRONG_STATE", "the match log shows every hand: ask again when the match is over")
        self._rate_limit.note_events_read(caller, state.log.length)
        return pb.GetMatchLogResponse(match_log=await match_log_of(state, access.revealed))

    async def _access(self, match_id: str, caller: Caller, seat: int | None = None) -> MatchAccess:
        was_in_memory = self._lobby.is_in_memory(match_id)
        handle = await self._lobby.find(match_id)
        if not was_in_memory:
            self._rate_limit.note_events_read(caller, handle.state.log.length)
        return await MatchAccess.to(self._lobby, handle, caller, seat)

    async def _as_host(self, match_id: str, caller: Caller, decide: Decide) -> None:
        access = await self._access(match_id, caller)
        access.require_host()
        await access.handle.ask(decide)
