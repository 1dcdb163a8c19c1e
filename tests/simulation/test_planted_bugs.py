"""Each check of the simulation must catch a bug that is planted in the server for it."""

import asyncio

import pytest

from guandan import wire
from guandan.engine.build import IS_COMPILED
from guandan.server.play_time import PlayTime
from guandan.server.services.bot_stream import BotStream, SeatCursor
from guandan.server.store.log_writer import LogWriter
from guandan.server.table import event_log, moves
from guandan.server.table.clocks import Clocks
from guandan.server.table.table import Table
from guandan.v1.events_pb2 import Event
from tests.simulation.checks import Check
from tests.simulation.world import SeedFailed, simulate

pytestmark = pytest.mark.skipif(IS_COMPILED, reason="compiled code cannot be patched")

PLANTED = []


def plant(owner, name, caught_by):
    """The decorated function replaces `owner.name`, and gets the real one as its first argument."""

    def add(bug):
        PLANTED.append(pytest.param(owner, name, bug, caught_by, id=bug.__name__))

    return add


@plant(LogWriter, "append", Check.STORED_FIRST)
async def a_failed_commit_is_taken_for_stored(append, writer, appends):
    errors = await append(writer, appends)
    return [None if each.previous_start else error for each, error in zip(appends, errors, strict=True)]


@plant(moves, "answer", Check.MOVES)
def a_repeated_answer_is_played_again(answer, state, change, seat, turn, reply, think_ms):
    answer(state, change, seat, state.seats[seat].turn, reply, think_ms)


@plant(LogWriter, "append", Check.LOG)
async def an_entry_need_not_follow_the_one_before(append, writer, appends):
    for each in appends:
        if each.previous_start:
            first = writer._database._world.matches[each.match_id].history.entries[:1]
            each.previous_start, each.previous_entry = 1, b"".join(first)
    return await append(writer, appends)


@plant(SeatCursor, "read_events", Check.ORDER)
def a_bot_gets_an_event_twice(read_events, cursor):
    events = read_events(cursor)
    cursor.sequence -= len(events) == 7
    return events


@plant(BotStream, "follow_reload", Check.ORDER)
def a_bot_is_not_told_to_start_over(follow_reload, bot, cursor):
    follow_reload(bot, cursor)
    cursor.must_start_over = False


@plant(event_log, "show_event", Check.HIDDEN)
def a_tribute_is_shown_while_the_other_payer_chooses(show_event, stored, viewer):
    return stored if Event.FromString(stored).HasField("card_chosen") else show_event(stored, viewer)


@plant(wire, "public_view_to_wire", Check.HIDDEN)
def a_spectator_sees_a_hand(public_view_to_wire, view):
    return wire.view_to_wire(view)


@plant(Clocks, "refund_time", Check.CHARGES)
def waiting_for_the_disk_is_charged(refund_time, clocks, seconds):
    pass


@plant(PlayTime, "now", Check.CHARGES)
def a_stall_is_charged(now, time):
    return asyncio.get_running_loop().time()


@plant(Clocks, "wait_for_return", Check.CHARGES)
def a_restart_gives_no_grace(wait_for_return, clocks, seats, now):
    pass


@plant(Table, "committed", Check.LOADING)
def live_play_keeps_state_that_is_not_in_the_log(committed, table, now, effects):
    committed(table, now, effects)
    for seat in table.state.seats:
        seat.forced_moves = 0


@plant(Table, "note_cut_off", Check.ENDS)
def turns_do_not_open_again_after_a_failed_commit(note_cut_off, table, seats, now):
    if table.wake_at != float("inf") or not table.state.has_started:
        note_cut_off(table, seats, now)


@plant(Table, "commit_failed", Check.ENDS)
def a_call_whose_commit_failed_gets_no_answer(commit_failed, table, effects):
    table.request = None
    commit_failed(table, effects)


@plant(Table, "catch_up", Check.NO_ERRORS)
def catching_up_applies_an_entry_twice(catch_up, table, missed, now):
    catch_up(table, [*missed, *missed], now)


@pytest.mark.parametrize(("owner", "name", "bug", "caught_by"), PLANTED)
def test_a_planted_bug_is_caught_and_its_seed_repeats_it(monkeypatch, owner, name, bug, caught_by):
    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: bug(real, *arguments))
    seed, message = first_failure(range(200), caught_by)
    assert f"python -m tests.simulation --first {seed} --seeds 1" in message
    assert first_failure([seed], caught_by) == (seed, message)


def first_failure(seeds, check):
    """A bug may break another promise first in some seeds, and those are passed over."""
    for seed in seeds:
        try:
            simulate(seed)
        except SeedFailed as failure:
            if getattr(failure.__cause__, "check", None) is check:
                return seed, str(failure)
    pytest.fail(f"no seed broke this: {check.value}")
