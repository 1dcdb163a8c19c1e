"""`AccountService`: creating accounts, and issuing, listing and revoking tokens."""

from dataclasses import dataclass, replace
from typing import Final

from guandan.server.access.callers import Caller, Grant, Role, account_grant, player_grant
from guandan.server.access.endpoints import ADMIN_OR_ACCOUNT, ANY_TOKEN, rpc
from guandan.server.access.names import check_name, name_key
from guandan.server.access.tokens import Tokens
from guandan.server.errors import Refused
from guandan.server.lobby.lobby import Lobby
from guandan.server.services.requests import next_page_token, page_size
from guandan.server.services.streams import Streams
from guandan.server.store.database import Conflict
from guandan.server.store.tokens import Accounts, TokenRow
from guandan.v1 import account_service_pb2 as pb

# Accounts are never deleted and share one set of names, so a backend may not create them without end.
MOST_USERS: Final = 100_000


@dataclass
class AccountService:
    descriptor = pb.DESCRIPTOR.services_by_name["AccountService"]

    _accounts: Accounts
    _tokens: Tokens
    _lobby: Lobby
    _streams: Streams

    @rpc(ADMIN_OR_ACCOUNT)
    async def create_account(self, request: pb.CreateAccountRequest, caller: Caller) -> pb.CreateAccountResponse:
        backend = await self._calling_backend(caller)
        if backend and request.is_backend:
            raise Refused("FORBIDDEN", "only the admin may create a backend: leave is_backend out")
        name = check_name(request.name, "name")
        token = self._tokens.deriver(caller, "CreateAccount", request.request_id).token(account_grant(name))
        # A retry finds its token stored, and is answered even if a new account would be refused.
        if not await self._tokens.exists(token.id):
            await self._add_account(name, token.row._replace(backend=backend), request.is_backend)
        account = await self._accounts.require(name)
        if account.is_backend != request.is_backend:
            raise Refused("ALREADY_EXISTS", "this request_id was used for a different kind of account: use a new one")
        return pb.CreateAccountResponse(account=account, token=_describe(token.id, token.grant), secret=token.secret)

    @rpc(ADMIN_OR_ACCOUNT)
    async def list_accounts(self, request: pb.ListAccountsRequest, caller: Caller) -> pb.ListAccountsResponse:
        backend, size = await self._calling_backend(caller), page_size(request.page_size)
        found = await self._accounts.page(request.page_token, size + 1, backend)
        return pb.ListAccountsResponse(accounts=found[:size], next_page_token=next_page_token(found, size, "name"))

    @rpc(ADMIN_OR_ACCOUNT)
    async def create_token(self, request: pb.CreateTokenRequest, caller: Caller) -> pb.CreateTokenResponse:
        asked, backend = request.token, await self._calling_backend(caller)
        if backend and asked.role != pb.ROLE_ACCOUNT:
            raise Refused("FORBIDDEN", "a backend issues only its users' tokens: ask for the role ACCOUNT")
        if backend and not await self._accounts.belongs_to_backend(asked.subject, backend):
            raise Refused("NOT_FOUND", f"you have no user {asked.subject!r}: create it first")
        grant = await self._checked_grant(asked)
        if grant.role is Role.ACCOUNT:
            # A user's token is marked with its backend even if the admin issues it.
            backend = (await self._accounts.require(grant.subject)).backend or None
        token = self._tokens.deriver(caller, "CreateToken", request.request_id).token(grant)
        await self._tokens.store.add(token.row._replace(backend=backend))
        shown = replace(grant, subject=asked.subject) if grant.role is Role.SEAT else grant
        return pb.CreateTokenResponse(token=_describe(token.id, shown), secret=token.secret)

    @rpc(ADMIN_OR_ACCOUNT)
    async def list_tokens(self, request: pb.ListTokensRequest, caller: Caller) -> pb.ListTokensResponse:
        backend, size = await self._calling_backend(caller), page_size(request.page_size)
        if backend and request.scope:
            raise Refused("FORBIDDEN", "a backend lists only its users' tokens: leave scope out")
        page = await self._tokens.page(request.scope, request.page_token, size + 1, backend)
        # A seat token names a player, and the contract shows that player's seat.
        seats = await self._seats_by_holder(request.scope) if any(grant.role is Role.SEAT for _, grant in page) else {}
        found = [
            _describe(
                token_id, replace(grant, subject=seats.get(grant.holder, "")) if grant.role is Role.SEAT else grant
            )
            for token_id, grant in page
        ]
        return pb.ListTokensResponse(tokens=found[:size], next_page_token=next_page_token(found, size, "id"))

    @rpc(ANY_TOKEN)
    async def revoke_token(self, request: pb.RevokeTokenRequest, caller: Caller) -> pb.RevokeTokenResponse:
        token_id = request.token_id or caller.token_id
        backend = None if token_id == caller.token_id else await self._calling_backend(caller)
        row = await self._tokens.store.find(token_id)
        if backend and (row is None or row.backend != backend):
            raise Refused("NOT_FOUND", "none of your users has a token with that id: it may be revoked already")
        if row is None:
            raise Refused("NOT_FOUND", "no stored token has that id: it may be revoked already, or be a setting")
        await self._tokens.revoke(token_id)
        self._streams.revoke(token_id)
        return pb.RevokeTokenResponse()

    async def _calling_backend(self, caller: Caller) -> str | None:
        """The backend whose users alone the call may concern, or None for the admin. Anyone else is refused."""
        if caller.is_admin:
            return None
        if caller.account and (await self._accounts.require(caller.account)).is_backend:
            return caller.account
        raise Refused("FORBIDDEN", "only the admin and backends manage accounts and others' tokens: use such a token")

    async def _add_account(self, name: str, token: TokenRow, is_backend: bool) -> None:
        if not name_key(name):
            raise Refused("INVALID_REQUEST", "the account has no name: give it one with a visible character")
        if token.backend and await self._accounts.count_users(token.backend) >= MOST_USERS:
            raise Refused("LIMIT_REACHED", f"you have {MOST_USERS} users: ask the admin for another backend account")
        try:
            await self._accounts.add(name, name_key(name), token, is_backend=is_backend)
        except Conflict:
            # A retry may have overtaken the first attempt.
            if not await self._tokens.exists(token.id):
                message = f"the account {name!r}, or one whose name looks the same, exists: choose another name"
                raise Refused("ALREADY_EXISTS", message) from None

    async def _seats_by_holder(self, match_id: str) -> dict[str | None, str]:
        try:
            seats = (await self._lobby.find(match_id)).state.seats
        except Refused as refusal:
            if refusal.reason != "UNREADABLE":
                raise
            return {}
        return {seat.next_holder or seat.holder: str(number) for number, seat in enumerate(seats)}

    async def _checked_grant(self, asked: pb.Token) -> Grant:
        if asked.role == pb.ROLE_ADMIN:
            return Grant(Role.ADMIN)
        if asked.role == pb.ROLE_ACCOUNT:
            return account_grant(asked.subject)
        if asked.role == pb.ROLE_SEAT:
            for number, seat in enumerate((await self._lobby.find(asked.scope)).state.seats):
                grant = player_grant(asked.scope, seat.player_id)
                if str(number) == asked.subject and seat.holder == grant.holder:
                    return grant
        raise Refused("INVALID_REQUEST", "ask for an admin token, an account's, or one for a seat that had its own")


def _describe(token_id: str, grant: Grant) -> pb.Token:
    return pb.Token(id=token_id, role=pb.Role.ValueType(grant.role), scope=grant.scope, subject=grant.subject)
