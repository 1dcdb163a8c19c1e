"""The stream layer against a server that says exactly what each test tells it to."""

import asyncio
import threading

import grpc
import pytest

from guandan.client import Bot, Client, Position, Rules, serve_bot
from guandan.engine import Match, seen_by
from guandan.terminal.joining import TableAccess
from guandan.terminal.seated_table import SeatedTable
from guandan.v1 import bot_service_pb2 as pb
from guandan.v1 import (
    bot_service_pb2_grpc,
    errors_pb2,
    events_pb2,
    match_service_pb2,
    match_service_pb2_grpc,
    stream_pb2,
)
from guandan.wire import event_to_wire, view_to_wire

SEAT = {"match_id": "m", "seat": 0}
HANDS = Position(hands=["S3 S9", "S4", "S5", "S6"], leader=0)


class Script(bot_service_pb2_grpc.BotServiceServicer, match_service_pb2_grpc.MatchServiceServicer):
    def __init__(self):
        self.match = Match(Rules.house(), seed=1, start=HANDS, deals=2)
        self.log = list(self.match.opening)
        self.streams = asyncio.Queue()
        self.lost_from = None
        """The sequence number from which the events were lost and decided again, at a later time."""
        self.watches, self.watch_requests = [], []

    async def Play(self, requests, context):
        stream = Stream(context)
        await context.read()
        self.streams.put_nowait(stream)
        await stream.ended.wait()

    async def ListEvents(self, request, context):
        return match_service_pb2.ListEventsResponse(events=self.events(hide=False))

    async def WatchMatch(self, request, context):
        self.watch_requests.append(request)
        for fields in self.watches.pop(0):
            yield match_service_pb2.WatchMatchResponse(**fields)

    def go_back(self, keep):
        self.match = Match(Rules.house(), seed=1, start=HANDS, deals=2)
        self.log, self.lost_from = list(self.match.opening), keep + 1

    def events(self, start=0, hide=True):
        messages = [event_to_wire(seen_by(event, 0) if hide else event) for event in self.log]
        for sequence, message in enumerate(messages, 1):
            message.sequence = sequence
            message.time_ms = sequence + (1000 if self.lost_from and sequence >= self.lost_from else 0)
        return messages[start:]

    def turn(self, number=1, start=0):
        return pb.Turn(**SEAT, number=number, view=view_to_wire(self.match.view(0)), events=self.events(start))

    def play_until(self, condition):
        while not condition(self.match):
            view = self.match.view(self.match.seat_to_act)
            self.log += self.match.apply(view.seat, view.legal_actions[0])

    async def seated(self, *turns):
        stream = await self.streams.get()
        await stream.send(seatings=[pb.Seating(**SEAT)], turns=turns)
        return stream


class Stream:
    def __init__(self, context):
        self.context = context
        self.ended = asyncio.Event()

    async def send(self, **fields):
        await self.context.write(pb.PlayResponse(**fields))

    async def answer(self):
        while not (answers := (await self.context.read()).answers):
            pass
        (answer,) = answers
        return answer

    async def end(self, reason):
        await self.send(end=stream_pb2.StreamEnd(reason=f"STREAM_END_REASON_{reason}"))
        self.ended.set()


@pytest.fixture
async def script():
    script, server = Script(), grpc.aio.server()
    bot_service_pb2_grpc.add_BotServiceServicer_to_server(script, server)
    match_service_pb2_grpc.add_MatchServiceServicer_to_server(script, server)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    async with Client(f"127.0.0.1:{port}", "") as script.client:
        yield script
    await server.stop(None)


class Recorder(Bot):
    def __init__(self):
        self.turns, self.endings = [], []
        self.may_answer = threading.Event()
        self.may_answer.set()

    def choose(self, turn):
        self.turns.append(turn)
        self.may_answer.wait(10)
        return turn.legal_actions[0]

    pay_tribute = return_card = choose

    def on_deal_end(self, ended):
        self.endings.append(ended)

    on_match_end = on_deal_end


@pytest.fixture
async def bot(script):
    bot = Recorder()
    bot.serving = asyncio.create_task(serve_bot(lambda: bot, script.client, "token"))
    yield bot
    bot.serving.cancel()
    await asyncio.wait([bot.serving])


async def test_a_turn_sent_again_gets_the_same_answer_without_a_second_thought(script, bot):
    first = await script.seated(script.turn())
    answer = await first.answer()
    await first.end("RECONNECT")
    assert await (await script.seated(script.turn())).answer() == answer
    assert len(bot.turns) == 1


async def test_a_bot_reconnects_while_it_thinks(script, bot):
    bot.may_answer.clear()
    (await script.seated(script.turn())).ended.set()
    second = await script.seated(script.turn())
    bot.may_answer.set()
    assert (await second.answer()).turn == 1
    assert len(bot.turns) == 1


@pytest.mark.parametrize(("reason", "seen"), [("TOO_LOW", [None, "TOO_LOW"]), ("UNAVAILABLE", [None])])
async def test_only_a_refusal_of_the_move_itself_makes_the_bot_think_again(script, bot, reason, seen):
    stream = await script.seated(script.turn())
    await stream.answer()
    refusal = pb.RefusedAnswer(**SEAT, turn=1, refusal=errors_pb2.Refusal(reason=f"ERROR_REASON_{reason}"))
    await stream.send(refusals=[refusal], turns=[script.turn()])
    await stream.answer()
    assert [turn.refusal and turn.refusal.reason for turn in bot.turns] == seen


async def test_a_silent_server_is_taken_for_dead(script, monkeypatch):
    monkeypatch.setattr("guandan.client.connection._SILENCE_SECONDS", 0.3)
    serving = asyncio.create_task(serve_bot(Recorder, script.client, "token"))
    await script.seated()
    await (await script.streams.get()).end("FINISHED")
    assert await serving is None


async def test_the_end_of_a_deal_missed_in_a_cut_is_read_from_the_log(script, bot):
    first = await script.seated(script.turn())
    await first.answer()
    script.play_until(lambda match: match.view(0).deal_number == 2 and 0 in match.seats_to_act)
    deal_start = max(index for index, event in enumerate(script.events()) if event.HasField("deal_started"))
    first.ended.set()
    await (await script.seated(script.turn(5, deal_start))).answer()
    assert [event for turn in bot.turns for event in turn.events] == [seen_by(event, 0) for event in script.log]
    assert bot.turns[-1].view == script.match.view(0)
    assert len(bot.endings) == 1


async def test_a_match_that_ended_in_a_cut_is_seen_to_its_end(script, bot):
    first = await script.seated(script.turn())
    await first.answer()
    script.play_until(lambda match: match.is_over)
    first.ended.set()
    await (await script.streams.get()).end("FINISHED")
    await bot.serving
    assert [type(ended).__name__ for ended in bot.endings] == ["DealEnded", "DealEnded", "MatchEnded"]


async def test_a_replaced_bot_stops_even_in_mid_thought(script, bot):
    bot.may_answer.clear()
    await (await script.seated(script.turn())).end("REPLACED")
    await bot.serving
    bot.may_answer.set()
    assert script.streams.empty()


@pytest.mark.parametrize("error", [KeyError("oops"), StopIteration(), SystemExit(3)], ids=repr)
@pytest.mark.parametrize("method", ["__init__", "choose"])
async def test_whatever_a_bot_raises_is_sent_as_a_fault(script, caplog, method, error):
    def fail(*_):
        raise error

    serving = asyncio.create_task(serve_bot(type("Broken", (Recorder,), {method: fail}), script.client, "token"))
    stream = await script.seated(script.turn())
    assert type(error).__name__ in (await stream.answer()).fault
    assert type(error).__name__ in caplog.text
    await stream.end("FINISHED")
    await serving


@pytest.fixture
async def bots(script):
    """Every instance that has been made."""
    made = []
    serving = asyncio.create_task(serve_bot(lambda: made.append(Recorder()) or made[-1], script.client, "token"))
    yield made
    serving.cancel()
    await asyncio.wait([serving])


def after_a_trick(script):
    return lambda match: len(script.log) > len(match.opening) and 0 in match.seats_to_act


async def test_a_seat_that_is_told_to_start_over_gets_a_new_bot_even_in_mid_thought(script, bots):
    stream = await script.seated(script.turn())
    await stream.answer()
    bots[0].may_answer.clear()
    await stream.send(turns=[script.turn(2, len(script.log))])
    while len(bots[0].turns) < 2:
        await asyncio.sleep(0.01)
    await stream.send(seatings=[pb.Seating(**SEAT, start_over=True)], turns=[script.turn()])
    assert (await stream.answer()).turn == 1
    bots[0].may_answer.set()
    assert [turn.events for turn in bots[1].turns] == [bots[0].turns[0].events]


@pytest.mark.parametrize("log", ["shorter", "shorter-in-two-messages", "as-long", "in-the-next-deal"])
async def test_a_seat_gets_a_new_bot_when_a_new_stream_contradicts_it(script, bots, log):
    script.play_until(after_a_trick(script))
    first = await script.seated(script.turn(2))
    await first.answer()
    script.go_back(keep=len(script.match.opening))
    if log == "as-long":
        script.play_until(after_a_trick(script))
    elif log == "in-the-next-deal":
        script.play_until(lambda match: match.view(0).deal_number == 2 and 0 in match.seats_to_act)
    start = max(index for index, event in enumerate(script.events()) if event.HasField("deal_started"))
    first.ended.set()
    second = await script.seated()
    if log == "shorter-in-two-messages":
        await second.send(updates=[pb.Update(**SEAT, events=script.events())], turns=[script.turn(2, len(script.log))])
    else:
        await second.send(turns=[script.turn(2, start)])
    await second.answer()
    _, fresh = bots
    (turn,) = fresh.turns
    assert (turn.view, turn.events) == (script.match.view(0), tuple(seen_by(event, 0) for event in script.log[start:]))


async def test_a_new_stream_that_agrees_keeps_the_bot(script, bots):
    first = await script.seated(script.turn())
    await first.answer()
    script.play_until(after_a_trick(script))
    first.ended.set()
    second = await script.seated()
    await second.send(updates=[pb.Update(**SEAT, events=script.events()[:1])], turns=[script.turn(2, 1)])
    await second.answer()
    assert [len(bot.turns) for bot in bots] == [2]


def swap_before_the_last_deal(script):
    """The log, in which seats 0 and 2 change places before its last deal, and where that deal starts."""
    events = script.events()
    start = max(index for index, event in enumerate(events) if event.HasField("deal_started"))
    events.insert(start, events_pb2.Event(seats_swapped={"first": 0, "second": 2}))
    for sequence, event in enumerate(events, 1):
        event.sequence = event.time_ms = sequence
    return events, start + 1


async def test_a_lost_seat_is_told_its_own_deal_and_no_ending_and_its_late_answer_is_dropped(script, bots):
    stream = await script.seated(script.turn())
    await stream.answer()
    bots[0].may_answer.clear()
    await stream.send(turns=[script.turn(2, len(script.log))])
    while len(bots[0].turns) < 2:
        await asyncio.sleep(0.01)
    told = len(script.log)
    script.play_until(lambda match: match.view(0).deal_number == 2 and 0 in match.seats_to_act)
    events, start = swap_before_the_last_deal(script)
    ending = events_pb2.Event(sequence=len(events) + 1, match_ended={})
    await stream.send(updates=[pb.Update(**SEAT, events=[*events[told:], ending], seat_lost=True)])
    turn = pb.Turn(**SEAT, number=9, view=view_to_wire(script.match.view(0)), events=events[start:])
    await stream.send(seatings=[pb.Seating(**SEAT), pb.Seating(match_id="other")], turns=[turn])
    # The other match's bot shows that the messages above have been read.
    while len(bots) < 2:
        await asyncio.sleep(0.01)
    bots[0].may_answer.set()
    assert (await stream.answer()).turn == 9
    assert [type(ended).__name__ for ended in bots[0].endings] == ["DealEnded"]
    assert bots[2].turns[0].view == script.match.view(0)


async def test_a_seat_whose_player_sat_elsewhere_during_a_cut_gets_a_new_bot(script, bots):
    first = await script.seated(script.turn())
    await first.answer()
    script.play_until(lambda match: match.view(0).deal_number == 2 and 0 in match.seats_to_act)
    events, start = swap_before_the_last_deal(script)
    script.events = lambda start=0, hide=True: events[start:]
    first.ended.set()
    await (await script.seated(script.turn(5, start))).answer()
    assert [(len(bot.turns), bot.endings) for bot in bots] == [(1, []), (1, [])]


FINISHED = {"end": {"reason": "STREAM_END_REASON_FINISHED"}}


async def test_a_watch_resumes_from_its_last_events_time_and_forgets_it_on_starting_over(script):
    last = script.events()[-1]
    script.watches = [[{"events": script.events()}], [{"start_over": True}], [FINISHED]]
    assert [news.start_over async for news in script.client.watch_match("m")] == [False, True, False]
    places = [(request.after_sequence, request.after_time_ms) for request in script.watch_requests]
    assert places == [(0, 0), (last.sequence, last.time_ms), (0, 0)]
    assert not script.watch_requests[-1].HasField("after_sequence")


async def test_a_watch_says_when_it_reconnects_and_follows_its_player(script):
    script.watches = [[{"snapshot": {"seat": 2}}], [{"snapshot": {}}], [FINISHED], [FINISHED]]
    for _ in range(2):
        assert [news async for news in script.client.watch_match("m", seat=1)]
    asked = [(each.is_reconnect, each.seat if each.HasField("seat") else None) for each in script.watch_requests]
    assert asked == [(False, 1), (True, 2), (True, None), (False, 1)]
    *same, other = [request.client_id for request in script.watch_requests]
    assert len(set(same)) == 1 and other not in same


async def test_the_terminal_table_forgets_lost_plays_and_asks_for_the_turn_again(script):
    opening = script.events()
    script.play_until(after_a_trick(script))
    table = SeatedTable(TableAccess(script.client, "m", 0), "en")
    table._answered_turn = 1
    script.watches = [[{"events": script.events()}, {"start_over": True, "events": opening, "snapshot": {"turn": 1}}]]
    script.watches.append([FINISHED])
    await table.follow()
    assert (table.feed.events, table.wants_input) == (opening, True)
