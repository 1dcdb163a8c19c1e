"""Private tournaments, and those that are a ladder's encounters."""

import asyncio

import pytest

from guandan.server.access.callers import Caller, Grant, Role, ladder_grant
from guandan.server.access.tokens import TokenDeriver
from guandan.server.ops import maintenance
from guandan.server.store.tokens import TokenStore
from guandan.server.store.tournaments import TournamentStore
from guandan.server.tournaments import registry
from guandan.server.tournaments.pairs import complete_pairs
from guandan.server.tournaments.results import add_counts
from guandan.v1 import tournament_pb2 as pb
from guandan.v1.match_pb2 import MATCH_STATE_PLAYING
from guandan.v1.tournament_service_pb2 import CreateTournamentRequest
from tests.server.support import refused, until
from tests.tournaments.test_service import BUILT_INS, HOUSE_BOT, Event, background
from tests.tournaments.test_waiting import LONG_CLOCK, hanging_bot, has_tables

__all__ = ["background"]


async def account(admin, name):
    return admin.with_token((await admin.create_account(name)).secret)


async def holder_of(server, client, grant):
    token = TokenDeriver().token(grant)
    await TokenStore(server.database).add(token.row)
    return client.with_token(token.secret)


async def encounter(server, client, *entries, **settings):
    """Created as the ladder "L" of the account "alice" creates one."""
    create = next(each.handler for each in server.endpoints if each.method.name == "CreateTournament")
    request = CreateTournamentRequest(settings=pb.TournamentSettings(**settings), entries=entries, start=True)
    created, event = await create(request, Caller("", ladder_grant("L", "account//alice"))), Event()
    event.id, event.host = created.tournament.id, client.with_token(created.host_token)
    event.tokens = [list(tokens.slot_tokens) for tokens in created.entry_tokens]
    return event


async def listed(caller, tournament_id=""):
    """How many tournaments the caller's list has, and how many matches."""
    tournaments = [each async for each in caller.list_tournaments()]
    return len(tournaments), len([each async for each in caller.list_matches(tournament_id=tournament_id)])


async def check_hidden_and_sealed(event, insiders, outsiders):
    await has_tables(event, *[MATCH_STATE_PLAYING] * 2)
    table = (await event.pairs())[0].match_ids[0]
    for caller in insiders:
        assert (await caller.get_standings(event.id)).tournament.settings.is_private
        assert [match.sealed async for match in caller.list_matches(tournament_id=event.id)] == [True, True]
        assert (await caller.get_match(table)).snapshot.match.sealed
        for call in (caller.get_match_log(table), anext(caller.list_events(table)), anext(caller.watch_match(table))):
            with refused("SEALED"):
                await call
    for caller in outsiders:
        assert await listed(caller) == await listed(caller, event.id) == (0, 0)
        for call in (
            caller.get_tournament(event.id),
            caller.get_match(table),
            caller.get_match_log(table),
            caller.join_match(table),
            anext(caller.list_events(table)),
            anext(caller.watch_match(table)),
        ):
            with refused("NOT_FOUND"):
                await call


async def test_a_private_tournament_exists_only_for_its_own(client, admin, background):
    alice, bob = await account(admin, "alice"), await account(admin, "bob")
    event = await Event.start(alice, "a", HOUSE_BOT, "c", boards=1, clock=LONG_CLOCK, is_private=True)
    background(hanging_bot(client, event))
    elsewhere = client.with_token(event.tokens[2][0])
    await check_hidden_and_sealed(event, [alice, event.host, elsewhere], [client, bob])
    assert [await listed(caller) for caller in (admin, alice, event.host)] == [(1, 2), (1, 2), (1, 0)]


async def test_a_private_encounter_is_open_to_its_ladder(server, client, admin, background):
    alice, bob = await account(admin, "alice"), await account(admin, "bob")
    entrant, rival = [await holder_of(server, client, Grant(Role.ENTRANT, ladder, "0")) for ladder in "LM"]
    event = await encounter(server, client, pb.Entry(name="a"), HOUSE_BOT, boards=1, clock=LONG_CLOCK, is_private=True)
    background(hanging_bot(client, event))
    await check_hidden_and_sealed(event, [alice, entrant, event.host], [client, bob, rival])
    with refused("FORBIDDEN"):
        await alice.cancel_tournament(event.id)
    with refused("WRONG_STATE"):
        await event.host.set_entry_state(event.id, 0, pb.ENTRY_STATE_WITHDRAWN)


@pytest.fixture
def brief_limits(monkeypatch):
    monkeypatch.setattr(registry, "_MOST_LIVE_PER_CREATOR", 0)
    monkeypatch.setattr(maintenance, "_ENCOUNTER_TOKEN_SECONDS", 0.3)


@pytest.mark.parametrize("settings", [{"max_matches_per_caller": 1}])
async def test_an_encounter_is_unlimited_unlisted_and_kept_without_its_tokens(brief_limits, server, client, admin):
    store = TournamentStore(server.database)
    waiting = await encounter(server, client, pb.Entry(name="a"), HOUSE_BOT, boards=2, clock=LONG_CLOCK)
    hanging = asyncio.create_task(hanging_bot(client, waiting))
    await has_tables(waiting, *[MATCH_STATE_PLAYING] * 4)
    event = await encounter(server, client, *BUILT_INS, boards=2)
    event.host = admin
    tournament, rows = await event.end()
    assert tournament.ladder_id == "L" and await store.some_of_ladder("L", 5) == [waiting.id, event.id]
    assert [await listed(admin), await listed(client, event.id)] == [(0, 0), (0, 4)]
    assert await store.ended_before(2**62) == []

    complete, total = await complete_pairs(store, await store.find(event.id)), pb.Standing()
    assert [pair for pair, _ in complete] == await event.pairs()
    assert await complete_pairs(store, await store.find(waiting.id)) == []
    for _, score in complete:
        add_counts(total, score.counts[0])
    assert (total.net_levels, total.tally) == (rows["house"].net_levels, rows["house"].tally)
    add_counts(total, complete[0][1].counts[0], sign=-1)
    assert (total.deals, total.tally.actions) == (2, complete[1][1].counts[0].tally.actions)

    async def has_no_tokens():
        return not [token async for token in admin.list_tokens(scope=event.id)]

    await until(has_no_tokens)
    assert len(await waiting.host.list_tournament_tokens(waiting.id)) == 5
    hanging.cancel()
