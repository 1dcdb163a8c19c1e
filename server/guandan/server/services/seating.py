"""`CreateMatch` and `JoinMatch`: getting players into seats, and tokens to players."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from guandan.engine.seats import SEATS
from guandan.internal.v1 import storage_pb2
from guandan.server.access.callers import Caller, Grant, Role, account_grant, player_grant
from guandan.server.access.tokens import NewToken, TokenDeriver, Tokens
from guandan.server.errors import Refused
from guandan.server.lobby.handle import TableHandle
from guandan.server.lobby.lobby import Lobby, NewMatch
from guandan.server.services.match_access import MatchAccess
from guandan.server.services.requests import hash_of, secret_for
from guandan.server.store.tokens import Accounts
from guandan.server.table import lifecycle, setup
from guandan.server.table.state import first_player_id
from guandan.server.table.visibility import Viewer, show_match
from guandan.v1 import match_pb2
from guandan.v1 import match_service_pb2 as pb


class Seating:
    def __init__(self, lobby: Lobby, tokens: Tokens, accounts: Accounts) -> None:
        self._lobby = lobby
        self._tokens = tokens
        self._accounts = accounts

    async def create(self, request: pb.CreateMatchRequest, caller: Caller) -> pb.CreateMatchResponse:
        derived = self._tokens.deriver(caller, "CreateMatch", request.request_id)
        match_id = derived.id()
        if len(request.players) > len(SEATS):
            raise Refused("INVALID_REQUEST", f"a table has four seats, not {len(request.players)}")
        players = {
            seat: await self._player(asked, caller) for seat, asked in enumerate(request.players) if asked.ListFields()
        }
        host, guest = derived.token(Grant(Role.HOST, match_id)), derived.token(Grant(Role.GUEST, match_id))
        seat_tokens = [_player_token(derived, match_id, first_player_id(seat), players.get(seat)) for seat in SEATS]
        header = storage_pb2.MatchHeader(
            secret=secret_for(request),
            start=setup.complete_position(request.start),
            creator=caller.creator_key,
            request_hash=hash_of(request),
        )
        new = NewMatch(
            id=match_id,
            header=header,
            settings=setup.complete_settings(request.settings),
            players=players,
            prearranged=request.HasField("seed") or bool(request.start.hands),
            tokens=[host, guest, *filter(None, seat_tokens)],
        )
        handle = await self._lobby.create(new, unlimited=caller.is_admin)
        await _wait_for_start(handle)
        state = handle.state
        if state.header.request_hash != header.request_hash:
            raise Refused("ALREADY_EXISTS", "this request_id was used for a different match: use a new one")
        return pb.CreateMatchResponse(
            match=show_match(state.summary.match, state.header, Viewer(), revealed=state.is_over),
            host_token=host.secret,
            guest_token=guest.secret,
            seat_tokens=[token.secret if token else "" for token in seat_tokens],
        )

    async def join(self, request: pb.JoinMatchRequest, caller: Caller) -> pb.JoinMatchResponse:
        access = await MatchAccess.to(self._lobby, await self._lobby.find(request.match_id), caller)
        state = access.state
        wanted = setup.check_seat(request.seat) if request.HasField("seat") else None
        player = await self._player(request.player, caller)
        if player.kind == match_pb2.PLAYER_KIND_BUILT_IN_BOT:
            access.require_host()
        derived = self._tokens.deriver(caller, f"JoinMatch {state.id}", request.request_id)
        token = _player_token(derived, state.id, derived.id(), player)
        join = partial(lifecycle.join, wanted=wanted, player=player, join_id=derived.id())
        await access.handle.ask(join, [token.row] if token else [])
        state = access.state
        seat = state.seat_by_join_id[derived.id()]
        if state.seats[seat].player != player or wanted not in (None, seat):
            raise Refused("ALREADY_EXISTS", "this request_id was used for a different join: use a new one")
        await _wait_for_start(access.handle)
        # Derived again, since a retried join from format 1 has its seat's number as its player's id.
        token = _player_token(derived, state.id, state.seats[seat].player_id, player)
        return pb.JoinMatchResponse(seat=seat, seat_token=token.secret if token else "")

    async def _player(self, asked: match_pb2.Player, caller: Caller) -> match_pb2.Player:
        player = setup.complete_player(asked)
        if player.account and caller.grant != account_grant(player.account):
            if not caller.is_admin:
                raise Refused("FORBIDDEN", "only an account itself, or the admin, may seat it: leave `account` out")
            await self._accounts.require(player.account)
        return player


async def _wait_for_start(handle: TableHandle) -> None:
    """A table that has just filled starts before it serves another request, so the caller finds it started."""
    with suppress(Refused):
        await handle.ask(lambda state, change: None)


def _player_token(
    derived: TokenDeriver, match_id: str, player_id: str, player: match_pb2.Player | None
) -> NewToken | None:
    if player is None or player.account or player.kind == match_pb2.PLAYER_KIND_BUILT_IN_BOT:
        return None
    return derived.token(player_grant(match_id, player_id))
