"""What the list calls give to whom, and that their pages suit a gRPC client with the default limit of 4 MB."""

import grpc
import pytest

from guandan.client import person
from guandan.v1 import match_pb2, tournament_pb2
from guandan.v1.tournament_service_pb2 import ListTournamentsRequest
from guandan.v1.tournament_service_pb2_grpc import TournamentServiceStub
from tests.server.support import seat_table


async def test_an_account_lists_the_private_matches_that_it_created_or_sits_in(client, admin):
    alice, bob = [admin.with_token((await admin.create_account(name)).secret) for name in ("alice", "bob")]
    public = await seat_table(admin)
    seated = await seat_table(admin, [person(), match_pb2.Player(account="alice")], is_private=True)
    created = await seat_table(bob, is_private=True)

    async def listed(caller):
        return [match.id async for match in caller.list_matches()]

    assert await listed(alice) == [seated.id, public.id]
    assert await listed(bob) == [created.id, public.id]
    assert await listed(client) == [public.id]
    await seated.host.abort_match(seated.id)
    assert await listed(alice) == [seated.id, public.id]


@pytest.mark.slow
async def test_a_page_of_the_largest_tournaments_is_cut_short_and_the_rest_follow(server, admin):
    names = [chr(0x20000 + number) * 64 for number in range(128)]
    entries = [tournament_pb2.Entry(name=name, version=name, strategy="greedy") for name in names]
    created = []
    for _ in range(65):
        created.append((await admin.create_tournament(tournament_pb2.TournamentSettings(boards=1), entries)).tournament)
        await admin.cancel_tournament(created[-1].id)
    assert sum(tournament.ByteSize() for tournament in created) > 4 * 2**20

    listed, request = [], ListTournamentsRequest(page_size=200)
    async with grpc.aio.insecure_channel(server.grpc_address) as channel:
        while not listed or request.page_token:
            page = await TournamentServiceStub(channel).ListTournaments(request)
            listed += [tournament.id for tournament in page.tournaments]
            request.page_token = page.next_page_token
    assert listed == [tournament.id for tournament in reversed(created)]
