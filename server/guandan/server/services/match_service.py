"""`MatchService`: creating, reading, playing and controlling matches."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial
from typing import Final

from guandan import wire
from guandan.engine import IllegalAction, readings
from guandan.engine.actions import report_for
from guandan.engine.cards import holds
from guandan.engine.seats import SEATS
from guandan.internal.v1 import storage_pb2
from guandan.server.access.callers import Caller, Role, account_grant
from guandan.server.access.endpoints import ADMIN, ADMIN_OR_ACCOUNT, ANYONE, CREATORS, PLAYERS, rpc
from guandan.server.access.names import check_name
from guandan.server.errors import Refused
from guandan.server.lobby.lobby import NewMatch
from guandan.server.lobby.match_logs import match_log_of
from guandan.server.services.feed import read_feed
from guandan.server.services.match_access import MatchAccess, add_metadata, sealed, seat_in, sees_private_match
from guandan.server.services.rematches import rematch_deriver
from guandan.server.services.requests import checked_metadata, hash_of, page_number, page_size, secret_for
from guandan.server.services.seat_calls import MATCH_HOSTS, MatchTokens, SeatCalls, show_new_match, wait_for_start
from guandan.server.services.streams import Streams
from guandan.server.services.watch import watch
from guandan.server.store.matches import MatchRow
from guandan.server.table import lifecycle, moves, setup
from guandan.server.table.table import Decide
from guandan.server.table.visibility import Viewer, show_match
from guandan.server.thinkers.pool import Thinkers
from guandan.server.thinkers.reviews import Reviews
from guandan.v1 import match_pb2
from guandan.v1 import match_service_pb2 as pb

_EVENTS_PER_PAGE: Final = 1000


@dataclass
class MatchService(SeatCalls):
    descriptor = pb.DESCRIPTOR.services_by_name["MatchService"]

    _thinkers: Thinkers
    _reviews: Reviews
    _streams: Streams

    @rpc(CREATORS)
    async def create_match(self, request: pb.CreateMatchRequest, caller: Caller) -> pb.CreateMatchResponse:
        derived = self._tokens.deriver(caller, "CreateMatch", request.request_id)
        match_id = derived.id()
        if len(request.players) > len(SEATS):
            raise Refused("INVALID_REQUEST", f"a table has four seats, not {len(request.players)}")
        players = {
            seat: await self._player(asked, caller) for seat, asked in enumerate(request.players) if asked.ListFields()
        }
        accounts = [each.account for each in players.values()]
        # A person's token would also show the hand of a remote bot that has the same account.
        people = [each.account for each in players.values() if each.kind == match_pb2.PLAYER_KIND_PERSON]
        for account in filter(None, people):
            if accounts.count(account) > 1 and await self._is_user(account):
                raise Refused("ALREADY_SEATED", f"the user {account!r} is in players twice: give a person one seat")
        host_seat = request.host_seat if request.HasField("host_seat") else None
        if host_seat is not None and players.get(host_seat, match_pb2.Player()).kind != match_pb2.PLAYER_KIND_PERSON:
            raise Refused("INVALID_REQUEST", f"host_seat is {host_seat}, where no person sits: name a person's seat")
        tokens = MatchTokens.derive(derived, players)
        header = storage_pb2.MatchHeader(
            secret=secret_for(request),
            start=setup.complete_position(request.start),
            creator=caller.creator_key,
            request_hash=hash_of(request),
            metadata=checked_metadata(request.metadata),
        )
        new = NewMatch(
            id=match_id,
            header=header,
            settings=setup.complete_settings(request.settings),
            players=players,
            prearranged=request.HasField("seed") or bool(request.start.hands),
            host_seat=host_seat,
            tokens=tokens.all,
        )
        handle = await self._lobby.create(new, unlimited=caller.is_admin)
        await wait_for_start(handle)
        if handle.state.header.request_hash != header.request_hash:
            raise Refused("ALREADY_EXISTS", "this request_id was used for a different match: use a new one")
        return pb.CreateMatchResponse(
            # The caller gets the host token, and so may see the metadata even without an account.
            match=show_new_match(handle.state, replace(caller, grant=tokens.host.grant)),
            host_token=tokens.host.secret,
            guest_token=tokens.guest.secret,
            seat_tokens=[token.secret if token else "" for token in tokens.by_seat],
        )

    @rpc(ANYONE)
    async def get_match(self, request: pb.GetMatchRequest, caller: Caller) -> pb.GetMatchResponse:
        access = await self._access(request.match_id, caller, seat_in(request))
        snapshot = access.snapshot()
        legal = access.state.view(access.require_seat()).legal_actions if snapshot.turn else []
        response = pb.GetMatchResponse(snapshot=snapshot, legal_actions=map(wire.action_to_wire, legal))
        if access.state.is_over and not access.state.header.tournament_id:
            rematch_id = rematch_deriver(self._tokens, request.match_id).id()
            if self._lobby.is_in_memory(rematch_id) or await self._lobby.store.find(rematch_id):
                response.rematch_id = rematch_id
        return response

    @rpc(ANYONE)
    async def list_matches(self, request: pb.ListMatchesRequest, caller: Caller) -> pb.ListMatchesResponse:
        if not set(request.states) <= set(match_pb2.MatchState.values()):
            raise Refused("INVALID_REQUEST", "states holds a number that is no state: use values from match.proto")
        viewer = caller.grant.holder if caller.account else ""
        player = account_grant(check_name(request.account, "account")).holder if request.account else ""
        if player and await self._accounts.belongs_to_backend(request.account, caller.account):
            viewer = player
        rows, next_page = await self._lobby.store.page(
            limit=page_size(request.page_size),
            before=page_number(request.page_token),
            states=set(request.states),
            tournament_id=request.tournament_id,
            without_tournaments=request.without_tournaments,
            player=player,
            visible_to=None if caller.is_admin or request.tournament_id else viewer,
        )
        # A tournament's matches are either all private or all public, and are open to the same callers.
        if request.tournament_id and any(
            summary.settings.is_private and not sees_private_match(caller, summary.id, header)
            for _, header, summary in rows
        ):
            return pb.ListMatchesResponse()
        return pb.ListMatchesResponse(matches=await self._show_rows(rows, caller), next_page_token=str(next_page or ""))

    @rpc(ADMIN_OR_ACCOUNT)
    async def list_ended_matches(
        self, request: pb.ListEndedMatchesRequest, caller: Caller
    ) -> pb.ListEndedMatchesResponse:
        rows, cursor = await read_feed(self._lobby.store, self._tokens, self._streams, request, caller)
        return pb.ListEndedMatchesResponse(matches=await self._show_rows(rows, caller), cursor=cursor)

    @rpc(ANYONE)
    async def watch_match(
        self, request: pb.WatchMatchRequest, caller: Caller
    ) -> AsyncGenerator[pb.WatchMatchResponse, None]:
        with self._streams.open(caller, "watch", request.match_id) as stream:
            # A seat token's player may have moved or left while the stream was down.
            follows_player = request.is_reconnect and caller.role is Role.SEAT
            access = await self._access(request.match_id, caller, None if follows_player else seat_in(request))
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
        named, kind = seat_in(request), request.WhichOneof("choice")
        reply = getattr(request, kind) if kind else None
        try:
            access = await self._access(request.match_id, caller, named)
            seat = access.require_seat()
            await access.handle.answer(seat, request.turn, reply)
        except Refused as refusal:
            if refusal.reason in ("NOT_YOUR_SEAT", "STALE_TURN"):
                state = (await self._lobby.find(request.match_id)).state
                if first := moves.answer_in_former_seat(state, caller.grant.holder, named, request.turn, reply):
                    return pb.ActResponse(event=state.log.event(first, Viewer()))
            raise
        sequence = access.state.seats[seat].answer_sequences[request.turn - 1]
        return pb.ActResponse(event=access.state.log.event(sequence, access.viewer))

    @rpc(PLAYERS)
    async def check_action(self, request: pb.CheckActionRequest, caller: Caller) -> pb.CheckActionResponse:
        access = await self._access(request.match_id, caller, seat_in(request))
        seat = _seat_with_cards(access)
        view, verdict = access.state.view(seat), pb.CheckActionResponse()
        try:
            choice = moves.read_choice(request.action)
            if holds(view.hand, choice.cards):
                verdict.readings.extend(map(wire.action_to_wire, readings(choice.cards, view.level, view.rules)))
            moves.require_turn(access.state, seat)
            verdict.action.CopyFrom(wire.action_to_wire(view.judge(choice)))
        except IllegalAction as error:
            verdict.refusal.CopyFrom(Refused.illegal(error).to_wire())
        except Refused as refusal:
            verdict.refusal.CopyFrom(refusal.to_wire())
        if view.rules.manual_report:
            for reading in verdict.readings:
                reading.report = report_for(len(view.hand) - len(reading.cards))
        return verdict

    @rpc(PLAYERS)
    async def arrange_hand(self, request: pb.ArrangeHandRequest, caller: Caller) -> pb.ArrangeHandResponse:
        access = await self._access(request.match_id, caller, seat_in(request))
        groups, flushes = await self._thinkers.ask(
            caller.creator_key, access.state, _seat_with_cards(access), "arrange", request.grouped_cards
        )
        # The player may have left the seat while the worker thought.
        access.require_seat()
        return pb.ArrangeHandResponse(
            groups=map(wire.action_to_wire, groups), straight_flushes=map(wire.action_to_wire, flushes)
        )

    @rpc(PLAYERS)
    async def get_hint(self, request: pb.GetHintRequest, caller: Caller) -> pb.GetHintResponse:
        access = await self._access(request.match_id, caller, seat_in(request))
        seat = access.require_seat()
        if not access.state.settings.hints:
            raise Refused("SWITCHED_OFF", "this match does not allow hints: choose for yourself")
        moves.require_turn(access.state, seat)
        [hints] = await self._thinkers.ask(caller.creator_key, access.state, seat, "hint", request.grouped_cards)
        # The player may have left the seat while the worker thought.
        access.require_seat()
        return pb.GetHintResponse(actions=map(wire.action_to_wire, hints))

    @rpc(PLAYERS)
    async def set_autoplay(self, request: pb.SetAutoplayRequest, caller: Caller) -> pb.SetAutoplayResponse:
        access = await self._access(request.match_id, caller, seat_in(request))
        await access.ask_as_player(partial(lifecycle.set_autoplay, autoplay=request.autoplay))
        return pb.SetAutoplayResponse()

    @rpc(MATCH_HOSTS)
    async def pause_match(self, request: pb.PauseMatchRequest, caller: Caller) -> pb.PauseMatchResponse:
        await self._as_host(request.match_id, caller, lifecycle.pause)
        return pb.PauseMatchResponse()

    @rpc(MATCH_HOSTS)
    async def resume_match(self, request: pb.ResumeMatchRequest, caller: Caller) -> pb.ResumeMatchResponse:
        await self._as_host(request.match_id, caller, lifecycle.resume)
        return pb.ResumeMatchResponse()

    @rpc(MATCH_HOSTS)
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

    @rpc(ANYONE)
    async def review_deal(self, request: pb.ReviewDealRequest, caller: Caller) -> pb.ReviewDealResponse:
        access = await self._access(request.match_id, caller)
        state, number = access.state, request.deal_number
        if not access.revealed:
            # Not even for the admin, since another table may be playing the same deal.
            if state.header.twins:
                raise sealed()
            if not caller.is_admin:
                raise Refused("WRONG_STATE", "a review shows cards of every hand: ask again when the match is over")
        if number < 1:
            raise Refused("INVALID_REQUEST", f"deal_number is {number}: deals are counted from 1")
        if number > len(state.deal_end_sequences):
            raise Refused("WRONG_STATE", f"deal {number} has not been played to its end: choose one in Match.deals")
        review = await self._reviews.review(caller.creator_key, state, number)
        self._rate_limit.note_events_read(caller, len(review.moves))
        return review

    async def _show_rows(self, rows: list[MatchRow], caller: Caller) -> list[match_pb2.Match]:
        ended = await self._lobby.store.ended_among({twin for row in rows for twin in row.header.twins})
        viewer, matches = Viewer(is_admin=caller.is_admin), []
        for _, header, summary in rows:
            match = show_match(summary, header, viewer, summary.HasField("outcome") and ended.issuperset(header.twins))
            add_metadata(match, header, caller)
            matches.append(match)
        return matches

    async def _as_host(self, match_id: str, caller: Caller, decide: Decide) -> None:
        access = await self._access(match_id, caller)
        await access.handle.ask(access.only_if_host(decide))


def _seat_with_cards(access: MatchAccess) -> int:
    seat = access.require_seat()
    if not access.state.has_started:
        raise Refused("WRONG_STATE", "no cards have been dealt: wait for the match to start")
    return seat
