"""The tables that a tournament opens: their settings, their number, and what a restart does to them."""

import pytest

from guandan.client import Client
from guandan.server import Settings, running_server
from guandan.v1 import tournament_pb2 as pb
from guandan.v1.match_pb2 import MATCH_STATE_ABORTED, MATCH_STATE_PAUSED, MATCH_STATE_PLAYING
from tests.server.support import refused
from tests.tournaments.test_service import HOUSE_BOT, Event, background
from tests.tournaments.test_waiting import LONG_CLOCK, hanging_bot, has_tables

__all__ = ["background"]


@pytest.fixture
def one_pair_in_play(background):
    async def start(client, **settings):
        event = await Event.start(client, "a", HOUSE_BOT, **{"boards": 1, "clock": LONG_CLOCK, **settings})
        event.bot = background(hanging_bot(client, event))
        await has_tables(event, *[MATCH_STATE_PLAYING] * 2)
        return event

    return start


async def test_a_bot_gets_no_hints_and_no_autoplay(client, one_pair_in_play):
    event = await one_pair_in_play(client)
    slot, match_id = client.with_token(event.tokens[0][0]), (await event.pairs())[0].match_ids[0]
    with refused("SWITCHED_OFF"):
        await slot.get_hint(match_id)
    with refused("SWITCHED_OFF"):
        await slot.set_autoplay(match_id, True)


@pytest.mark.parametrize("seed", [1, None])
async def test_the_tables_say_whether_the_host_chose_the_deals(client, one_pair_in_play, seed):
    await one_pair_in_play(client, seed=seed)
    assert [match.prearranged async for match in client.list_matches()] == [seed is not None] * 2


async def test_no_more_pairs_are_in_play_than_the_concurrency(client, one_pair_in_play):
    event = await one_pair_in_play(client, boards=3, concurrency=1)
    await event.host.cancel_tournament(event.id)
    assert await event.states() == [MATCH_STATE_ABORTED] * 2


@pytest.mark.parametrize("settings", [{"max_matches_per_caller": 1}])
async def test_the_admins_tournament_is_not_held_to_one_callers_limit(admin, one_pair_in_play):
    event = await one_pair_in_play(admin)
    assert (await admin.get_tournament(event.id)).waiting_for == ""


async def test_a_restart_stops_the_clocks_of_every_tournament_whose_bots_are_away(tmp_path, one_pair_in_play):
    stored = Settings(grpc_port=0, http_port=0, database=str(tmp_path / "guandan.db"))
    async with running_server(stored) as server, Client(server.grpc_address, "") as client:
        events = [await one_pair_in_play(client) for _ in range(2)]
        for event in events:
            event.bot.cancel()
    async with running_server(stored) as server, Client(server.grpc_address, "") as client:
        for event in events:
            # Listing matches does not load a tournament, so it shows what the start did by itself.
            event.host = client
            await has_tables(event, *[MATCH_STATE_PAUSED] * 2)


async def test_one_creators_many_tournaments_keep_nobody_else_from_creating_one(client, admin):
    settings = pb.TournamentSettings(boards=1)
    for _ in range(50):
        await client.create_tournament(settings)
    with refused("LIMIT_REACHED"):
        await client.create_tournament(settings)
    await admin.with_token((await admin.create_account("alice")).secret).create_tournament(settings)
