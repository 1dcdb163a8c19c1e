"""`MatchService`, and the players that its calls seat."""

from __future__ import annotations

import operator
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import aclosing, suppress
from functools import cached_property
from typing import cast

import grpc

from guandan.client.calls.base import Calls
from guandan.client.connection import new_request_id
from guandan.client.turn import Move
from guandan.engine import Action, Kind, Position, Rules
from guandan.engine.notation import as_choice
from guandan.v1 import events_pb2, match_pb2, match_service_pb2_grpc
from guandan.v1 import match_service_pb2 as matches
from guandan.wire import action_from_wire, choice_to_wire, position_to_wire, rules_to_wire


def person(name: str = "", *, account: str = "") -> match_pb2.Player:
    return match_pb2.Player(kind=match_pb2.PLAYER_KIND_PERSON, name=name, account=account)


def remote_bot(name: str = "", *, account: str = "") -> match_pb2.Player:
    return match_pb2.Player(kind=match_pb2.PLAYER_KIND_REMOTE_BOT, name=name, account=account)


def built_in_bot(strategy: str = "heuristic", *, name: str = "") -> match_pb2.Player:
    return match_pb2.Player(kind=match_pb2.PLAYER_KIND_BUILT_IN_BOT, name=name, strategy=strategy)


class MatchCalls(Calls):
    """`seat` may be left out wherever the token holds just one."""

    @cached_property
    def _matches(self) -> match_service_pb2_grpc.MatchServiceAsyncStub:
        return match_service_pb2_grpc.MatchServiceStub(self._connection.channel)

    async def create_match(
        self,
        players: Iterable[match_pb2.Player | None] = (),
        *,
        rules: Rules | None = None,
        deals: int | None = None,
        settings: match_pb2.MatchSettings | None = None,
        start: Position | None = None,
        seed: int | None = None,
        request_id: str | None = None,
    ) -> matches.CreateMatchResponse:
        """None leaves a seat open. `rules` and `deals` override those in `settings`."""
        request = matches.CreateMatchRequest(
            request_id=request_id or new_request_id(),
            settings=settings,
            players=[player or match_pb2.Player() for player in players],
            start=None if start is None else position_to_wire(start),
            seed=seed,
        )
        if rules is not None:
            request.settings.rules.CopyFrom(rules_to_wire(rules))
        if deals is not None:
            request.settings.deals = deals
        return await self._call(self._matches.CreateMatch, request)

    async def get_match(self, match_id: str, *, seat: int | None = None) -> matches.GetMatchResponse:
        return await self._call(self._matches.GetMatch, matches.GetMatchRequest(match_id=match_id, seat=seat))

    async def list_matches(
        self, *, states: Iterable[match_pb2.MatchState.ValueType] = (), tournament_id: str = "", page_size: int = 200
    ) -> AsyncIterator[match_pb2.Match]:
        request = matches.ListMatchesRequest(states=states, tournament_id=tournament_id, page_size=page_size)
        async for page in self._connection.pages(self._matches.ListMatches, request):
            for match in page.matches:
                yield match

    async def join_match(
        self,
        match_id: str,
        player: match_pb2.Player | None = None,
        *,
        seat: int | None = None,
        request_id: str | None = None,
    ) -> matches.JoinMatchResponse:
        request_id = request_id or new_request_id()
        request = matches.JoinMatchRequest(match_id=match_id, seat=seat, player=player, request_id=request_id)
        return await self._call(self._matches.JoinMatch, request)

    async def watch_match(
        self, match_id: str, *, seat: int | None = None, after_sequence: int | None = None, after_time_ms: int = 0
    ) -> AsyncGenerator[matches.WatchMatchResponse]:
        """What is new, with no gap and no repeat however often the connection is cut, and no heartbeats.

        The last message's `end` says whether the match is over or a newer stream took the seat. A message with
        `start_over` says that the server has lost events: forget the earlier ones. To be told so when resuming from
        `after_sequence`, give that event's `time_ms` as `after_time_ms`.
        """
        request = matches.WatchMatchRequest(
            match_id=match_id, seat=seat, after_sequence=after_sequence, after_time_ms=after_time_ms
        )

        def open_stream() -> grpc.aio.UnaryStreamCall[matches.WatchMatchRequest, matches.WatchMatchResponse]:
            return self._matches.WatchMatch(request, metadata=self._connection.metadata)

        async with aclosing(self._connection.follow(open_stream)) as messages:
            async for message in messages:
                if message.events:
                    last = message.events[-1]
                    request.after_sequence, request.after_time_ms = last.sequence, last.time_ms
                elif message.start_over:
                    request.ClearField("after_sequence")
                    request.ClearField("after_time_ms")
                if message.ListFields():
                    yield message

    async def act(
        self, match_id: str, turn: int, move: Move | int, *, seat: int | None = None, report: int | None = None
    ) -> events_pb2.Event:
        """Answer `Snapshot.turn` with a move, or with an index into the legal actions.

        Unless `report` is given, an `Action` carries its own, and cards or text are reported rightly.
        """
        request = matches.ActRequest(match_id=match_id, seat=seat, turn=turn)
        # An array of cards has `__index__` too, so only calling it tells an integer from a move.
        with suppress(TypeError):
            request.legal_index = operator.index(cast("int", move))
        if not request.HasField("legal_index"):
            choice = as_choice(cast("Move", move))
            if report is None and isinstance(move, Action):
                report = move.report
            elif report is None and choice.kind is not Kind.PASS:
                report = (await self.check_action(match_id, choice, seat=seat)).action.report
            request.action.CopyFrom(choice_to_wire(choice, report or 0))
        return (await self._call(self._matches.Act, request)).event

    async def check_action(self, match_id: str, move: Move, *, seat: int | None = None) -> matches.CheckActionResponse:
        action = choice_to_wire(as_choice(move))
        request = matches.CheckActionRequest(match_id=match_id, seat=seat, action=action)
        return await self._call(self._matches.CheckAction, request)

    async def arrange_hand(self, match_id: str, *, seat: int | None = None) -> matches.ArrangeHandResponse:
        return await self._call(self._matches.ArrangeHand, matches.ArrangeHandRequest(match_id=match_id, seat=seat))

    async def get_hint(self, match_id: str, *, seat: int | None = None) -> list[Action]:
        hint = await self._call(self._matches.GetHint, matches.GetHintRequest(match_id=match_id, seat=seat))
        return [action_from_wire(action) for action in hint.actions]

    async def set_autoplay(self, match_id: str, autoplay: bool, *, seat: int | None = None) -> None:
        request = matches.SetAutoplayRequest(match_id=match_id, seat=seat, autoplay=autoplay)
        await self._call(self._matches.SetAutoplay, request)

    async def pause_match(self, match_id: str) -> None:
        await self._call(self._matches.PauseMatch, matches.PauseMatchRequest(match_id=match_id))

    async def resume_match(self, match_id: str) -> None:
        await self._call(self._matches.ResumeMatch, matches.ResumeMatchRequest(match_id=match_id))

    async def abort_match(self, match_id: str) -> None:
        await self._call(self._matches.AbortMatch, matches.AbortMatchRequest(match_id=match_id))

    async def delete_match(self, match_id: str) -> None:
        await self._call(self._matches.DeleteMatch, matches.DeleteMatchRequest(match_id=match_id))

    async def list_events(
        self, match_id: str, *, seat: int | None = None, page_size: int = 1000
    ) -> AsyncIterator[events_pb2.Event]:
        request = matches.ListEventsRequest(match_id=match_id, seat=seat, page_size=page_size)
        async for page in self._connection.pages(self._matches.ListEvents, request):
            for event in page.events:
                yield event

    async def get_match_log(self, match_id: str) -> str:
        """The match log, as one line of JSON."""
        return (await self._call(self._matches.GetMatchLog, matches.GetMatchLogRequest(match_id=match_id))).match_log
