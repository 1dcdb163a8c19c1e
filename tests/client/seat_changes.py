"""A match in which a remote bot is moved to another seat, for bots of every kind."""

from contextlib import aclosing
from itertools import dropwhile

from guandan.client import Position, Rules, built_in_bot, person, remote_bot
from guandan.v1 import events_pb2, match_pb2


async def table_with_a_bot_to_move(client):
    """The host sits in seat 0 and leads, and the bot sits in seat 1."""
    players = [person(), remote_bot(), built_in_bot("greedy"), built_in_bot("greedy")]
    start = Position(leader=0)
    return await client.create_match(players, rules=Rules.competition(), start=start, seed=1, host_seat=0)


async def move_the_bot(client, table):
    """Play until the bot has played in seat 2 in the second deal, with no fault. Returns the host's client."""
    host, match_id, answered, events = client.with_token(table.seat_tokens[0]), table.match.id, 0, []
    async with aclosing(host.watch_match(match_id)) as messages:
        async for message in messages:
            events += message.events
            if (turn := message.snapshot.turn) <= answered:
                continue
            if not answered:
                await host.send_message(match_id, match_pb2.TABLE_MESSAGE_HELLO)
                await host.swap_seats(match_id, 1, 2)
            second_deal = dropwhile(lambda event: event.deal_started.number != 2, events)
            if any(event.played.seat == 2 for event in second_deal):
                break
            await host.act(match_id, answered := turn, 0)
    assert message.snapshot.match.seats[2].player.kind == match_pb2.PLAYER_KIND_REMOTE_BOT
    return host


async def lapses(admin, table):
    """The faults, refused moves and forced moves of the match."""
    return [
        event
        async for event in admin.list_events(table.match.id)
        if event.WhichOneof("body") in ("fault_reported", "action_refused")
        or event.decision.source > events_pb2.ACTION_SOURCE_PLAYER
    ]
