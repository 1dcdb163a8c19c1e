"""The host's controls: withdrawing, disqualifying, replaying, entering late, and the tournament's tokens."""

import asyncio
import json
from contextlib import AsyncExitStack

import pytest

from guandan.client import Client, ClientError
from guandan.client.serving import serve_strategy
from guandan.internal.v1.storage_pb2 import TournamentRecord
from guandan.server.errors import Refused
from guandan.server.services import tournament_controls
from guandan.server.tournaments import controls, director
from guandan.server.tournaments.attendance import Attendance
from guandan.server.tournaments.pairing import next_stage, pairs_planned
from guandan.server.tournaments.results import TournamentResults, score_pair, standings_of
from guandan.v1 import match_pb2, organiser_pb2
from guandan.v1 import tournament_pb2 as pb
from guandan.v1.account_service_pb2 import ROLE_GUEST, ROLE_HOST, ROLE_SLOT
from guandan.v1.match_pb2 import MATCH_STATE_FINISHED, MATCH_STATE_PLAYING
from guandan.v1.tournament_pb2 import ENTRY_STATE_DISQUALIFIED as DISQUALIFIED
from guandan.v1.tournament_pb2 import ENTRY_STATE_ENTERED as ENTERED
from guandan.v1.tournament_pb2 import ENTRY_STATE_WITHDRAWN as WITHDRAWN
from tests.processes import run_guandan
from tests.replicas.support import running_replica
from tests.server.support import BareBot, refused, until
from tests.tournaments.test_formats import table
from tests.tournaments.test_service import BUILT_INS, GREEDY, HOUSE_BOT, Event, background
from tests.tournaments.test_waiting import hanging_bot, has_tables

__all__ = ["background"]

PATIENT = match_pb2.Clock(move_ms=600_000, ready_ms=600_000)
THIRD = pb.Entry(name="third", strategy="random")


class MadeUp:
    """An event in which the better seed wins every pair."""

    def __init__(self, size, **settings):
        entries = [pb.Entry(name=str(entry)) for entry in range(size)]
        tournament = pb.Tournament(
            state=pb.TOURNAMENT_STATE_RUNNING, settings={"boards": 1, **settings}, entries=entries
        )
        self.record = TournamentRecord(tournament=tournament)

    def results(self):
        results = TournamentResults.scheduled_in(self.record)
        for fixture in results.schedule.fixtures():
            results.record(fixture, score_pair([table(2), table(-2)], boards=True))
        return results

    def draw(self):
        """The next stage's entries and byes, or None at the end."""
        if stage := next_stage(self.results()):
            self.record.stages.append(stage)
            return list(stage.entries), list(stage.byes)
        assert pairs_planned(self.results()) == self.results().pairs_done
        return None

    async def places(self):
        names = [entry.name for entry in self.record.tournament.entries]
        rows = (await standings_of(self.results(), names, self.record.withdrawn)).rows
        return [(row.entry, row.rank, row.points) for row in rows]


async def actions_of(caller, tournament_id):
    """Oldest first, read in pages of two."""
    return [
        (
            organiser_pb2.OrganiserActionKind.Name(each.kind).removeprefix("ORGANISER_ACTION_KIND_"),
            each.name,
            each.reason,
        )
        async for each in caller.list_tournament_actions(tournament_id, page_size=2)
    ][::-1]


async def test_a_knockout_goes_on_without_those_taken_out():
    event = MadeUp(8, format=pb.FORMAT_KNOCKOUT, tie_breaks=2)
    assert event.draw() == ([0, 7, 3, 4, 1, 6, 2, 5], [])
    controls.set_entry_state(event.record, 0, DISQUALIFIED)
    controls.set_entry_state(event.record, 2, WITHDRAWN)
    assert event.draw() == ([3, 7], [1])
    # Entry 4 lost to 3 in a round that is past, so it stays out.
    controls.set_entry_state(event.record, 3, DISQUALIFIED)
    assert [event.draw(), event.draw()] == [([1, 7], []), None]
    places = await event.places()
    assert places[:3] == [(1, 1, 3), (7, 2, 2), (2, 3, 1)] and places[-2:] == [(0, 0, 0), (3, 0, 0)]
    assert [points for entry, _, points in places if entry == 4] == [0]
    with pytest.raises(Refused, match="is final"):
        controls.set_entry_state(event.record, 0, ENTERED)
    with pytest.raises(Refused, match="bracket"):
        controls.enter_late(event.record, THIRD)


async def test_a_swiss_draws_the_late_and_not_the_disqualified():
    event = MadeUp(4, format=pb.FORMAT_SWISS, rounds=2)
    assert event.draw() == ([0, 1, 2, 3], [])
    controls.set_entry_state(event.record, 0, DISQUALIFIED)
    controls.enter_late(event.record, THIRD)
    assert event.draw() == ([1, 2, 3, 4], [])
    with pytest.raises(Refused, match="last round"):
        controls.enter_late(event.record, HOUSE_BOT)
    assert event.draw() is None
    assert await event.places() == [(1, 1, 2), (2, 2, 1), (3, 3, 1), (4, 4, 0), (0, 0, 0)]


async def test_a_gauntlet_skips_one_withdrawn_at_the_start_and_takes_a_late_one():
    event = MadeUp(3, format=pb.FORMAT_GAUNTLET)
    controls.set_entry_state(event.record, 1, WITHDRAWN)
    assert event.draw() == ([0, 2], [])
    controls.enter_late(event.record, THIRD)
    assert list(event.record.stages[-1].entries) == [0, 3] and event.draw() is None
    assert (await event.places())[-1] == (1, 4, 0)
    controls.set_entry_state(event.record, 1, ENTERED)
    assert list(event.record.stages[-1].entries) == [0, 1]


@pytest.mark.slow
async def test_withdrawing_and_disqualifying_in_play_and_after_the_end(client, background):
    event = await Event.start(client, "hung", *BUILT_INS, boards=1, clock=PATIENT)
    bot, host = background(hanging_bot(client, event)), event.host
    await has_tables(event, *[MATCH_STATE_PLAYING] * 4, *[MATCH_STATE_FINISHED] * 2)
    assert (await host.enter_tournament(event.id, THIRD, late=True, reason="train\nlate")).entry == 3
    assert (await host.get_standings(event.id)).tournament.pairs_planned == 6
    for call in (
        host.set_entry_state(event.id, 4, WITHDRAWN),
        host.set_entry_state(event.id, -1, WITHDRAWN),
        host.set_entry_state(event.id, 0, 0),
        host.set_entry_state(event.id, 0, WITHDRAWN, reason="x" * 201),
        host.replay_pair(event.id, 7),
    ):
        with refused("INVALID_REQUEST"):
            await call
    with refused("WRONG_STATE"):
        await host.replay_pair(event.id, 1)
    for _ in range(2):
        await host.set_entry_state(event.id, 0, WITHDRAWN, reason="hangs")
    tournament, withdrawn = await event.end()
    await bot
    assert (tournament.pairs_done, tournament.pairs_planned) == (6, 6)
    assert (withdrawn["hung"].rank, withdrawn["hung"].forfeits, withdrawn["house"].pairs) == (4, 6, 3)
    with refused("WRONG_STATE"):
        await host.replay_pair(event.id, 1)

    await host.set_entry_state(event.id, 0, DISQUALIFIED)
    tournament, rows = await event.end()
    assert (tournament.pairs_done, tournament.pairs_void) == (6, 3)
    assert [(row.name, row.rank, row.pairs) for row in rows.values() if row.disqualified] == [("hung", 0, 0)]
    assert list(rows)[-1] == "hung" and not rows["hung"].HasField("rating")
    assert (rows["house"].pairs, rows["house"].net_levels) == (2, withdrawn["house"].net_levels - 6)
    assert {pair.state for pair in await event.pairs(entries=[0])} == {pb.PAIR_STATE_VOID}
    await host.set_entry_state(event.id, 0, WITHDRAWN)
    assert (await event.end())[1] == withdrawn
    assert await actions_of(host, event.id) == [
        ("ENTER_LATE", "third", "train late"),
        ("WITHDRAW", "hung", "hangs"),
        ("DISQUALIFY", "hung", ""),
        ("WITHDRAW", "hung", ""),
    ]


async def test_a_replay_reopens_a_finished_tournament_and_deals_fresh_cards(client):
    event = await Event.start(client, *BUILT_INS, boards=2)
    await event.end()
    assert [await event.host.replay_pair(event.id, 1) for _ in range(2)] == [3, 3]
    now = await client.get_standings(event.id)
    assert (now.tournament.state, now.tournament.pairs_planned) == (pb.TOURNAMENT_STATE_PAUSED, 3)
    assert [row.pairs for row in now.standings.rows] == [1, 1]
    await event.host.resume_tournament(event.id)
    tournament, rows = await event.end()
    void, kept, new = pairs = await event.pairs()
    assert (void.state, void.replayed_as, new.state, new.replays) == (pb.PAIR_STATE_VOID, 3, pb.PAIR_STATE_COMPLETE, 1)
    assert (rows["house"].pairs, rows["house"].net_levels) == (2, kept.net_levels[0] + new.net_levels[0])
    assert len({json.loads(await client.get_match_log(pair.match_ids[0]))["secret"] for pair in pairs}) == 3
    assert tournament.state == pb.TOURNAMENT_STATE_FINISHED


async def test_a_replay_is_refused_where_the_format_has_moved_on(client):
    twins = [HOUSE_BOT, pb.Entry(name="twin", strategy="greedy")]
    # The twins play alike, so each of their pairs is tied. The first pair is the third entry's only one.
    knockout = await Event.start(client, *twins, THIRD, boards=1, format=pb.FORMAT_KNOCKOUT, tie_breaks=1)
    test = await Event.start(client, *BUILT_INS, boards=1, sprt=pb.Sprt())
    await knockout.end()
    assert [list(pair.entries) for pair in await knockout.pairs()] == [[1, 2], [0, 1], [0, 1]]
    for call, words in [
        (knockout.host.replay_pair(knockout.id, 1), "round 2 was drawn"),
        (knockout.host.replay_pair(knockout.id, 2), "a tie-break was drawn"),
        (test.host.replay_pair(test.id, 1), "sequential test"),
        (test.host.set_entry_state(test.id, 1, DISQUALIFIED), "sequential test"),
    ]:
        with pytest.raises(ClientError, match=words):
            await call
    await knockout.host.replay_pair(knockout.id, 3)
    await knockout.host.resume_tournament(knockout.id)
    assert (await knockout.end())[1]["house"].rank == 1
    assert [pair.tie_break for pair in await knockout.pairs()] == [False, False, True, True]


async def check_tokens_are_replaced_for_good(creator, others):
    """`others` are clients without a token, one for each replica."""
    settings, entries = pb.TournamentSettings(boards=1, clock=PATIENT), [HOUSE_BOT, pb.Entry(name="a")]

    def create():
        return creator.create_tournament(settings, entries, start=True, request_id="c" * 16)

    created = await create()
    id, old = created.tournament.id, created.entry_tokens[1].slot_tokens
    host = others[-1].with_token(created.host_token)

    def replace_all():
        return host.replace_tournament_token(id, ROLE_SLOT, entry=1, request_id="r" * 16)

    async with AsyncExitStack() as stack:
        bots = [
            await stack.enter_async_context(BareBot(each.with_token(old[slot]))) for slot, each in enumerate(others)
        ]
        second = await replace_all()
        for bot in bots:
            with refused("BAD_TOKEN"):
                await bot.next("end")
    [third] = await host.replace_tournament_token(id, ROLE_SLOT, entry=1, slot=2)
    assert await replace_all() == second
    [new_host] = await creator.replace_tournament_token(id, ROLE_HOST, reason="leaked")
    with refused("BAD_TOKEN"):
        await host.replace_tournament_token(id, ROLE_HOST)
    assert (await create()).host_token == created.host_token

    async def are_all_dead():
        asked = [
            each.with_token(token).get_tournament(id)
            for each in others
            for token in (*old, second[2], created.host_token)
        ]
        return {getattr(each, "reason", "") for each in await asyncio.gather(*asked, return_exceptions=True)} == {
            "BAD_TOKEN"
        }

    await until(are_all_dead)
    host = others[0].with_token(new_host)
    await serve_strategy(GREEDY, others[-1], [*second[:2], third, second[3]])
    tokens = await host.list_tournament_tokens(id)
    assert [(each.name, each.token.subject) for each in tokens] == [("", ""), *(("a", f"1.{n}") for n in range(4))]
    # The tournament is over, so no replica owns it, and each of these is decided where it arrives.
    await asyncio.gather(
        *(
            each.with_token(new_host).revoke_tournament_token(id, named.token.id)
            for each, named in zip(others * 2, tokens[1:3], strict=False)
        )
    )
    assert await host.list_tournament_tokens(id) == [tokens[0], *tokens[3:]]
    assert await actions_of(host, id) == [
        *[("REPLACE_TOKEN", "a", "")] * 2,
        ("REPLACE_TOKEN", "", "leaked"),
        *[("REVOKE_TOKEN", "a", "")] * 2,
    ]
    return id, host


async def test_tokens_are_replaced_for_good_and_the_record_is_bounded(client, admin, monkeypatch):
    id, host = await check_tokens_are_replaced_for_good(admin, [client])
    for wrong in ({"role": ROLE_GUEST}, {"role": ROLE_SLOT}, {"role": ROLE_SLOT, "entry": 1, "slot": -1}):
        with refused("INVALID_REQUEST"):
            await host.replace_tournament_token(id, **wrong)
    with refused("NOT_FOUND"):
        await host.revoke_tournament_token(id, (await anext(admin.list_tokens())).id)
    monkeypatch.setattr(tournament_controls, "_MOST_ACTIONS", 5)
    with refused("LIMIT_REACHED"):
        await host.replace_tournament_token(id, ROLE_HOST)
    await admin.replace_tournament_token(id, ROLE_HOST)


@pytest.mark.slow
async def test_the_controls_work_through_replicas(postgres_url):
    async with running_replica(postgres_url) as first, running_replica(postgres_url) as second:
        await check_tokens_are_replaced_for_good(first.admin, [first.client, second.client])
        event = await Event.start(first.admin, *BUILT_INS, boards=1, is_private=True)
        await event.end()
        for number, (one, other) in enumerate([(first, second), (second, first)], 1):
            await one.admin.replay_pair(event.id, number)
            await other.admin.enter_tournament(event.id, pb.Entry(name=str(number), strategy="random"), late=True)
            await one.admin.resume_tournament(event.id)
            await event.end()
        await second.admin.set_entry_state(event.id, 3, DISQUALIFIED)
        assert [row.pairs for row in (await event.end())[1].values()] == [2, 2, 2, 0]
        assert [len([each async for each in caller.list_tournaments()]) for caller in (first.client, event.host)] == [
            1,
            2,
        ]
        await second.admin.delete_tournament(event.id)


@pytest.mark.slow
async def test_the_commands_name_entries_and_their_effects_survive_a_kill(server_process):
    server_process.start()

    async def command(name, *arguments, code=0):
        where = ["--server", server_process.grpc_address, "--token", event.host_token]
        done = await asyncio.to_thread(run_guandan, "tournament", name, event.id, *arguments, *where)
        assert done.returncode == code, done.stderr
        return done.stderr if code else done.stdout

    async with Client(server_process.grpc_address, "", retry_for=60) as client:
        event = await Event.start(client, *BUILT_INS, "Team A", "张三", boards=1, clock=PATIENT)
        await has_tables(event, *[MATCH_STATE_FINISHED] * 2)
        await event.host.pause_tournament(event.id)
        assert "did you mean 'Team A'?" in await command("withdraw", "Taem A", code=2)
        await command("withdraw", "team  a")
        await command("disqualify", "张三", "--reason", "作弊")
        assert "pair 7 replaces it" in await command("replay", 1)
        leaked = (await command("enter", "late")).strip()
        await command("revoke", "late", "--slot", 0)
        fresh = (await command("replace-token", "late")).strip()
        server_process.kill()
        server_process.start()
        with refused("BAD_TOKEN"):
            await client.with_token(leaked.split(",")[1]).get_tournament(event.id)
        await event.host.resume_tournament(event.id)
        await serve_strategy(GREEDY, client, fresh)
        _, rows = await event.end()
    assert {name: row.pairs for name, row in rows.items()} == {
        "house": 3,
        "other": 3,
        "late": 2,
        "Team A": 2,
        "张三": 0,
    }
    actions = [line.split("\t")[2:] for line in (await command("actions")).splitlines()]
    assert [each[0] for each in actions] == [
        "replace-token",
        "revoke-token",
        "enter-late",
        "replay-pair",
        "disqualify",
        "withdraw",
    ]
    assert actions[-2] == ["disqualify", "张三", "", "作弊"]
    assert (await command("tokens")).splitlines()[-1].endswith("\tslot\tlate\t3")
    assert (await command("pairs", "house")).startswith("1\tvoid\thouse\tother\t\n")


async def test_a_reinstated_entry_has_a_new_ready_time_and_no_forfeits_against_it(client, monkeypatch):
    made, seconds = [], [0]

    def attendance_on_our_clock(tournament, roster, _):
        made.append(Attendance(tournament, roster, lambda: seconds[0]))
        return made[-1]

    monkeypatch.setattr(director, "Attendance", attendance_on_our_clock)
    event = await Event.start(client, "away", "other", boards=1, clock=PATIENT)
    await event.host.set_entry_state(event.id, 0, WITHDRAWN)
    await event.host.pause_tournament(event.id)
    [attendance] = made
    assert [attendance.note_pair(0, 0, stalled=True) for _ in range(2)] == [False, True]
    attendance.room()
    seconds[0] = 1000
    assert attendance.absentees() == {0, 1}
    await event.host.set_entry_state(event.id, 0, ENTERED)
    assert attendance.absentees() == {1} and not attendance.note_pair(0, 1000, stalled=True)
