"""`guandan account`, `guandan token` and `guandan delete`: the admin's commands."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from guandan.cli import UsageError
from guandan.cli.servers import calls_server

if TYPE_CHECKING:
    from guandan.client import Client

accounts = typer.Typer(help="Create and list accounts. Needs the admin token, or a backend's for its users.")
tokens = typer.Typer(help="Create, list and revoke tokens. Needs the admin token, or a backend's for its users.")


@accounts.command("create")
@calls_server
async def create_account(
    client: "Client",
    name: str,
    backend: Annotated[
        bool, typer.Option("--backend", help="Let it create accounts for its users, and seat them.")
    ] = False,
) -> None:
    """Create an account, and print its first token."""
    created = await client.create_account(name, is_backend=backend)
    _print_token(created.token.id, created.secret)


@accounts.command("list")
@calls_server
async def list_accounts(client: "Client") -> None:
    """Print each account's name."""
    async for account in client.list_accounts():
        print(account.name)


@tokens.command("create")
@calls_server
async def create_token(
    client: "Client",
    account: Annotated[str | None, typer.Option(metavar="NAME", help="For this account.")] = None,
    admin: Annotated[bool, typer.Option("--admin", help="Another admin token.")] = False,
    seat: Annotated[tuple[str, int] | None, typer.Option(metavar="MATCH SEAT", help="For this seat.")] = None,
) -> None:
    """Create a token, and print it."""
    from guandan.v1.account_service_pb2 import ROLE_ACCOUNT, ROLE_ADMIN, ROLE_SEAT

    if (account is not None) + admin + (seat is not None) != 1:
        raise UsageError("give one of --account, --admin and --seat")
    if seat is not None:
        created = await client.create_token(ROLE_SEAT, scope=seat[0], subject=str(seat[1]))
    else:
        created = await client.create_token(ROLE_ADMIN if admin else ROLE_ACCOUNT, subject=account or "")
    _print_token(created.token.id, created.secret)


@tokens.command("list")
@calls_server
async def list_tokens(
    client: "Client",
    scope: Annotated[str, typer.Argument(help="A match or tournament; by default, admins and accounts.")] = "",
) -> None:
    """Print each token's id, role and subject."""
    from guandan.v1.account_service_pb2 import Role

    async for listed in client.list_tokens(scope=scope):
        print(listed.id, Role.Name(listed.role).removeprefix("ROLE_").lower(), listed.subject, sep="\t")


@tokens.command("revoke")
@calls_server
async def revoke_token(client: "Client", token_id: str) -> None:
    """Make a token useless, and close its streams."""
    if not token_id:
        raise UsageError("the token id is empty: take one from `guandan token list`")
    await client.revoke_token(token_id)


@calls_server
async def delete(client: "Client", match_ids: list[str]) -> None:
    """Delete matches that are over. Needs the admin token."""
    for match_id in match_ids:
        await client.delete_match(match_id)


def _print_token(token_id: str, secret: str) -> None:
    print(secret)
    print(f"Token {token_id}. Keep it now: the server stores only its hash.", file=sys.stderr)
