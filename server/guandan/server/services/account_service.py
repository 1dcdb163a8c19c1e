"""`AccountService`: creating accounts, and issuing, listing and revoking tokens."""

from dataclasses import dataclass, replace

from guandan.server.access.callers import Caller, Grant, Role, account_grant, player_grant
from guandan.server.access.endpoints import ADMIN, ANY_TOKEN, rpc
from guandan.server.access.names import check_name, name_key
from guandan.server.access.tokens import Tokens
from guandan.server.errors import Refused
from guandan.server.lobby.lobby import Lobby
from guandan.server.services.requests import next_page_token, page_size
from guandan.server.services.streams import Streams
from guandan.server.store.database import Conflict
from guandan.server.store.tokens import Accounts
from guandan.v1 import account_service_pb2 as pb


@dataclass
class AccountService:
    descriptor = pb.DESCRIPTOR.services_by_name["AccountService"]

    _accounts: Accounts
    _tokens: Tokens
    _lobby: Lobby
    _streams: Streams

    @rpc(ADMIN)
    async def create_account(self, request: pb.CreateAccountRequest, caller: Caller) -> pb.CreateAccountResponse:
        name = check_name(request.name, "name")
        token = self._tokens.deriver(caller, "CreateAccount", request.request_id).token(account_grant(name))
        # A retry finds its token stored, and is answered even if a new account could not have that name.
        if not name_key(name) and not await self._tokens.exists(token.id):
            raise Refused("INVALID_REQUEST", "the account has no name: give it one with a visible character")
        try:
            await self._accounts.add(name, name_key(name), token.row)
        except Conflict:
            if not await self._tokens.exists(token.id):
                message = f"the account {name!r}, or one whose name looks the same, exists: choose another name"
                raise Refused("ALREADY_EXISTS", message) from None
        account = await self._accounts.require(name)
        return pb.CreateAccountResponse(account=account, token=_describe(token.id, token.grant), secret=token.secret)

    @rpc(ADMIN)
    async def list_accounts(self, request: pb.ListAccountsRequest, caller: Caller) -> pb.ListAccountsResponse:
        size = page_size(request.page_size)
        found = await self._accounts.page(request.page_token, size + 1)
        return pb.ListAccountsResponse(accounts=found[:size], next_page_token=next_page_token(found, size, "name"))

    @rpc(ADMIN)
    async def create_token(self, request: pb.CreateTokenRequest, caller: Caller) -> pb.CreateTokenResponse:
        grant = await self._checked_grant(request.token)
        token = self._tokens.deriver(caller, "CreateToken", request.request_id).token(grant)
        await self._tokens.store.add(token.row)
        shown = replace(grant, subject=request.token.subject) if grant.role is Role.SEAT else grant
        return pb.CreateTokenResponse(token=_describe(token.id, shown), secret=token.secret)

    @rpc(ADMIN)
    async def list_tokens(self, request: pb.ListTokensRequest, caller: Caller) -> pb.ListTokensResponse:
        size = page_size(request.page_size)
        # A seat token names a player, and the contract shows that player's seat.
        seats = await self._lobby.store.seats_by_holder(request.scope)
        found = [
            _describe(token_id, replace(grant, subject=str(seats[grant.holder])) if grant.holder in seats else grant)
            for token_id, grant in await self._tokens.page(request.scope, request.page_token, size + 1)
        ]
        return pb.ListTokensResponse(tokens=found[:size], next_page_token=next_page_token(found, size, "id"))

    @rpc(ANY_TOKEN)
    async def revoke_token(self, request: pb.RevokeTokenRequest, caller: Caller) -> pb.RevokeTokenResponse:
        token_id = request.token_id or caller.token_id
        if token_id != caller.token_id and not caller.is_admin:
            raise Refused("FORBIDDEN", "only the admin may revoke another token: leave token_id out to revoke yours")
        if not await self._tokens.exists(token_id):
            raise Refused("NOT_FOUND", "no stored token has that id: it may be revoked already, or be a setting")
        await self._tokens.revoke(token_id)
        self._streams.revoke(token_id)
        return pb.RevokeTokenResponse()

    async def _checked_grant(self, asked: pb.Token) -> Grant:
        if asked.role == pb.ROLE_ADMIN:
            return Grant(Role.ADMIN)
        if asked.role == pb.ROLE_ACCOUNT:
            return account_grant((await self._accounts.require(asked.subject)).name)
        if asked.role == pb.ROLE_SEAT:
            for number, seat in enumerate((await self._lobby.find(asked.scope)).state.seats):
                grant = player_grant(asked.scope, seat.player_id)
                if str(number) == asked.subject and seat.holder == grant.holder:
                    return grant
        raise Refused("INVALID_REQUEST", "ask for an admin token, an account's, or one for a seat that had its own")


def _describe(token_id: str, grant: Grant) -> pb.Token:
    return pb.Token(id=token_id, role=pb.Role.ValueType(grant.role), scope=grant.scope, subject=grant.subject)
