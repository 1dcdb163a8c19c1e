"""Gives each public method a handler that has the call served by the owner of its match, tournament or ladder."""

import secrets
from collections.abc import AsyncGenerator, Iterator
from contextlib import ExitStack, aclosing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Final

from guandan.server.access.callers import Caller, Role
from guandan.server.access.endpoints import Endpoint
from guandan.server.access.tokens import Tokens
from guandan.server.errors import Refused
from guandan.server.replicas.forwarding import Call, Forwarder, with_first
from guandan.server.replicas.links import Channel
from guandan.server.replicas.membership import Membership
from guandan.server.replicas.placement import Placement
from guandan.server.replicas.relays import MergedBotStream, pass_on, relay, run_beside
from guandan.server.replicas.replica_service import ReplicaCalls
from guandan.server.services.bot_service import first_request
from guandan.server.services.rematches import rematch_deriver
from guandan.server.services.streams import Streams
from guandan.v1 import bot_service_pb2

_CREATING: Final = ("CreateMatch", "CreateTournament", "CreateLadder")


@dataclass(frozen=True)
class Router:
    forwarder: Forwarder
    membership: Membership
    placement: Placement
    calls: ReplicaCalls
    tokens: Tokens
    streams: Streams

    def routed(self, endpoint: Endpoint) -> Endpoint:
        return replace(
            endpoint, handler=partial(self._stream if endpoint.method.server_streaming else self._call, endpoint)
        )

    async def _call(self, endpoint: Endpoint, request: Any, caller: Caller) -> Any:
        name = endpoint.method.name
        accounts = [player.account for player in request.players] if name == "CreateMatch" else []
        choose = partial(self.placement.choose, accounts) if name in (*_CREATING, "Rematch") else None
        return await self.forwarder.call(Call(endpoint, request, caller, self._scope(name, request, caller)), choose)

    async def _stream(self, endpoint: Endpoint, request: Any, caller: Caller) -> AsyncGenerator[Any, None]:
        """A bot's `request` is an iterator of encoded ones."""
        is_bot = endpoint.method.client_streaming
        scope = self._scope(endpoint.method.name, request, caller)
        with ExitStack() as stack, self._forgetting_tokens_if_revoked():
            forwarding = stack.enter_context(ExitStack())
            stream = forwarding.enter_context(self.streams.open(caller, "forwarded", scope))
            first = await stream.waiting_for(first_request(request)) if is_bot else request
            if is_bot and caller.role is not Role.SEAT:
                hello = Call(endpoint, bot_service_pb2.PlayRequest(hello=first.hello), caller)
                merged = MergedBotStream(stream, hello, stack, self.forwarder, self.membership, self.calls)
                # Answers that come with the hello wait until it is known where each belongs.
                has_answers = first.ready or first.answers
                responses = merged.run(with_first(first.SerializeToString(), request) if has_answers else request)
            elif channel := await stream.waiting_for(self._reach_owner(Call(endpoint, first, caller, scope), stack)):
                if is_bot:
                    run_beside(stream, pass_on(request, channel), stack)
                responses = relay(stream, channel, endpoint.response_class)
            else:
                forwarding.close()
                responses = endpoint.handler(
                    with_first(first.SerializeToString(), request) if is_bot else first, caller
                )
            async with aclosing(responses):
                async for response in responses:
                    yield response

    async def _reach_owner(self, call: Call, stack: ExitStack) -> Channel | None:
        if call.caller.role is Role.SEAT and call.scope == call.caller.grant.scope:
            await self.placement.take_if_new(call.scope)
        return await self.forwarder.reach_owner(call, stack)

    @contextmanager
    def _forgetting_tokens_if_revoked(self) -> Iterator[None]:
        """The owner may hear of a revocation first. Once it has told the caller, the token must fail here too."""
        try:
            yield
        except Refused as refusal:
            if refusal.reason == "BAD_TOKEN":
                self.tokens.forget()
            raise

    def _scope(self, method: str, request: Any, caller: Caller) -> str:
        """Empty for a call that any replica can answer from the database."""
        if method in _CREATING:
            # The id follows from the request id, so a retry through any replica meets the same owner.
            request.request_id = request.request_id or secrets.token_hex(16)
            return self.tokens.deriver(caller, method, request.request_id).id()
        if method == "Rematch":
            # The old match is over, so any replica can read it.
            return rematch_deriver(self.tokens, request.match_id).id()
        if method in ("Play", "ReportFault"):
            return caller.grant.scope
        if method == "CreateToken":
            return str(request.token.scope)
        if method == "ListTokens":
            return str(request.scope)
        if method == "ListMatches":
            return ""
        return next(
            filter(None, (getattr(request, name, "") for name in ("match_id", "tournament_id", "ladder_id"))), ""
        )
