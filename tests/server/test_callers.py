"""How a caller is recognised, whom its calls count against, and whose its request ids are."""

import pytest

from guandan.client import Client, ClientError
from guandan.client.client import connection_of
from guandan.server import Settings, running_server
from guandan.v1 import tournament_pb2
from tests.server.http_calls import MATCHES, http_client
from tests.server.support import refused, seat_table

REQUEST_ID = "0123456789abcdef"
ONE_CALL_A_SECOND = pytest.mark.parametrize("settings", [{"max_calls_per_second": 1}])


async def reasons_of_many(call):
    """Why each of far more calls than one burst was refused."""
    reasons = set()
    for _ in range(50):
        with pytest.raises(ClientError) as caught:
            await call()
        reasons.add(caught.value.reason)
    return reasons


def without_retries(client):
    connection_of(client).retry_for = 0
    return client


@pytest.mark.parametrize(("scheme", "status"), [("Bearer", 200), ("bearer", 200), ("BEARER", 200), ("Basic", 401)])
async def test_the_scheme_is_bearer_in_any_case(server, scheme, status):
    async with http_client(server) as http:
        headers = {"authorization": f"{scheme} {server.admin_token}"}
        assert (await http.post(f"{MATCHES}/ListMatches", json={}, headers=headers)).status_code == status


async def test_a_missing_token_is_told_apart_from_one_of_the_wrong_role(client):
    table = await seat_table(client)
    with refused("TOKEN_REQUIRED"):
        await client.pause_match(table.id)
    with refused("FORBIDDEN"):
        await table.guest.pause_match(table.id)


@ONE_CALL_A_SECOND
async def test_the_admin_has_no_rate_limit(admin):
    assert await reasons_of_many(lambda: without_retries(admin).get_match("none")) == {"NOT_FOUND"}


@ONE_CALL_A_SECOND
async def test_forbidden_calls_count_against_the_rate(client):
    table = await seat_table(client)
    seat = without_retries(table.seats[0])
    assert await reasons_of_many(lambda: seat.pause_match(table.id)) == {"FORBIDDEN", "RATE_LIMITED"}


@ONE_CALL_A_SECOND
async def test_guests_count_against_their_address_and_not_their_shared_token(client):
    tables = [await seat_table(client) for _ in range(5)]
    # Each token makes no more calls than one burst allows.
    guests = iter([without_retries(table.guest) for table in tables] * 10)
    assert await reasons_of_many(lambda: next(guests).get_match("none")) == {"NOT_FOUND", "RATE_LIMITED"}


async def test_two_accounts_with_the_same_request_id_get_a_match_each(admin):
    callers = [admin.with_token((await admin.create_account(name)).secret) for name in ("alice", "bob")]
    first, second = [await caller.create_match(request_id=REQUEST_ID) for caller in callers]
    assert first.match.id != second.match.id
    assert first.host_token != second.host_token


async def test_a_match_and_a_tournament_with_the_same_request_id_have_a_host_each(client):
    match = await client.create_match(request_id=REQUEST_ID)
    created = await client.create_tournament(tournament_pb2.TournamentSettings(boards=1), request_id=REQUEST_ID)
    with refused("FORBIDDEN"):
        await client.with_token(match.host_token).cancel_tournament(created.tournament.id)


async def test_the_start_after_the_last_admin_token_is_revoked_makes_another(tmp_path):
    settings = Settings(grpc_port=0, http_port=0, database=str(tmp_path / "guandan.db"))
    async with running_server(settings) as server, Client(server.grpc_address, server.admin_token) as admin:
        await admin.create_account("alice")
        await admin.revoke_token()
    async with running_server(settings) as server, Client(server.grpc_address, server.admin_token) as admin:
        assert [account.name async for account in admin.list_accounts()] == ["alice"]
