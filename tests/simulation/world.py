"""One seed's run: a database, one server after another, some matches, and the faults that strike all of them."""

import asyncio
import hashlib
import secrets
from collections import Counter
from contextlib import closing, contextmanager
from functools import cache
from random import Random
from typing import NamedTuple
from unittest.mock import patch

import structlog

from guandan.server.lobby.loading import load_match
from guandan.server.ops.settings import Settings
from guandan.server.store.matches import MatchStore
from guandan.server.table.visibility import ADMIN_VIEWER
from guandan.v1 import events_pb2, match_pb2
from tests.simulation.charges import CHARGED_OF_A_STALL
from tests.simulation.checks import Check, require
from tests.simulation.clients import Bot
from tests.simulation.database import Disk
from tests.simulation.event_loop import VirtualLoop
from tests.simulation.faults import Fault, Faults
from tests.simulation.matches import ACCOUNT_CALLER, NewMatch
from tests.simulation.server import ServerProcess

_SECONDS_TO_FINISH = 60
# After each of these, a table may have nothing to store by itself.
_KINDS_THAT_MAY_BE_LAST = {"match_created", "seat_taken", "seat_left", "seats_swapped", "match_ended"}
_WALL_CLOCK_START_MS = 1_800_000_000_000


class Outcome(NamedTuple):
    trace: str
    """A hash of every stored entry and every streamed message, with their times."""
    faults: Counter
    seen: Counter
    """How often each kind of event, source of a move and reason for an ending was stored."""


class SeedFailed(AssertionError):
    """Its cause is the `Violation`, or an exception that the server raised."""


def simulate(seed):
    world = World(seed)
    try:
        return world.run(world.play_matches())
    except Exception as error:
        command = f"python -m tests.simulation --first {seed} --seeds 1"
        raise SeedFailed(f"seed {seed} failed at {world.loop.now:.3f} s: {error}\nRepeat it with: {command}") from error


class World:
    def __init__(self, seed):
        self._random = random = Random(seed)
        self.loop = VirtualLoop()
        self.faults = Faults(self.loop, random)
        self.settings = _settings(grace_seconds=random.choice([0.2, 1, 30, 30]))
        self.disk = Disk()
        self.server = None
        self.matches = {}
        self.readers = []
        self.calls = []
        self.stalls = []
        """The part of each stall that may not be charged."""
        self.rewinds = []
        """When the database went back."""
        self._revived = asyncio.Event()
        self._rewinds_noticed = 0
        self._has_hidden_loss = False
        self._wall_clock_offset_ms = _WALL_CLOCK_START_MS
        self._trace = []
        self._seen = Counter()

    def new_random(self):
        """Each actor draws from its own, so that the order in which two wake at one instant changes nothing."""
        return Random(self._random.getrandbits(64))

    def spawn_client(self, coroutine):
        """The run does not end before it has."""
        self.calls.append((coroutine.__name__, self.loop.spawn(coroutine)))

    def wall_ms(self):
        return self._wall_clock_offset_ms + int(self.loop.now * 1000)

    def record(self, source, data):
        self._trace.append((self.loop.now, source, data))

    def note_stored(self, match_id, entry, commit_started):
        match = self.matches[match_id]
        self.record(-1, entry)
        for stored in match.history.add(entry, self.loop.now):
            self._seen[stored.kind] += 1
            if stored.previous is not None and stored.previous.kind == "deal_ended":
                self._seen[f"{stored.kind}_after_a_deal"] += 1
            if stored.mover is not None:
                self._seen[events_pb2.ActionSource.Name(stored.event.decision.source)] += 1
                match.charges.check(stored, match.history.log, commit_started)
            elif stored.kind == "match_created":
                self._note_revival()
            elif stored.kind == "match_ended":
                self._seen[match_pb2.EndReason.Name(stored.event.match_ended.outcome.reason)] += 1

    def note_disk_wait(self, match_ids, started):
        for match_id in match_ids:
            self.matches[match_id].charges.disk_waits.append((started, self.loop.now))

    def _take_log_line(self, line):
        self._rewinds_noticed += line["event"] == "database went back"
        is_expected = self.rewinds and line["event"] in ("database went back", "match went back")
        # From the loop, since the server would catch an exception that is raised here.
        self.loop.call_soon(require, is_expected, Check.NO_ERRORS, line["event"], line.get("cause", ""))

    async def next_revival(self):
        """Waits until a match that was over or missing may be live."""
        await self._revived.wait()

    def _note_revival(self):
        self._revived.set()
        self._revived.clear()

    def crash(self):
        if not self.server.has_exited:
            self.server.crash()
            self.loop.after(self._random.uniform(0.01, 0.3), self.start_server)

    def run(self, scenario):
        # A rematch's deals follow from a secret that the server draws.
        seeded_secrets = patch.object(secrets, "token_bytes", self.new_random().randbytes)
        with closing(self.disk), _errors_logged_to(self._take_log_line), seeded_secrets:
            return self.loop.run(scenario)

    async def play_matches(self):
        self.start_server()
        for number in range(self._random.choice([1, 2, 2, 2])):
            NewMatch(self, number)
        self.loop.spawn(self._check_presence_now_and_then())
        Bot(self, ACCOUNT_CALLER)
        rewinding = self.loop.spawn(self._rewind_now_and_then(self.new_random()))
        await self._disturb_server(self.new_random())
        await self._compare_live_with_loaded()
        await rewinding
        if self._has_hidden_loss:
            await self._tell_server_of_rewind()
        while unfinished := self._what_is_unfinished():
            require(self.loop.now < _SECONDS_TO_FINISH, Check.ENDS, unfinished)
            await asyncio.sleep(0.2)
        await self._check_stored_matches()
        trace = sorted(self._trace, key=lambda item: item[:2])
        return Outcome(hashlib.sha256(repr(trace).encode()).hexdigest(), self.faults.counts, self._seen)

    def start_server(self):
        self.server = ServerProcess(self)
        for match in self.matches.values():
            if match.history.log:
                match.charges.cut_offs.append(self.loop.now)

    async def _disturb_server(self, random):
        faults = self.faults
        while not faults.have_stopped:
            await asyncio.sleep(random.uniform(0, 0.15))
            if not self.server.has_exited and faults.happens(Fault.CRASH, random, 0.06):
                self.crash()
            if self.server.is_serving and faults.happens(Fault.CLEAN_RESTART, random, 0.04):
                self.server.spawn(self._restart_cleanly())
            if faults.happens(Fault.WALL_CLOCK_FORWARD, random, 0.1):
                self._wall_clock_offset_ms += random.randrange(10**9)
            if faults.happens(Fault.WALL_CLOCK_BACK, random, 0.1):
                self._wall_clock_offset_ms -= random.randrange(10**9)
            if faults.happens(Fault.STALL, random, 0.08):
                seconds = random.uniform(CHARGED_OF_A_STALL, 1)
                self.stalls.append((self.loop.now + CHARGED_OF_A_STALL, self.loop.now + seconds))
                self.loop.now += seconds

    async def _restart_cleanly(self):
        await self.server.drain()
        await asyncio.sleep(0.01)
        self.crash()

    async def _rewind_now_and_then(self, random):
        while not self.faults.have_stopped:
            await asyncio.sleep(random.uniform(0, 0.3))
            fault = random.choice([Fault.REWIND_TOLD, Fault.REWIND_UNTOLD])
            if not self.faults.draw(fault, random, 0.3):
                continue
            backup = self.back_up()
            await asyncio.sleep(random.uniform(0, 0.3))
            lost = self.go_back(*backup)
            self.faults.counts[fault] += bool(lost)
            if fault is Fault.REWIND_TOLD:
                await self._tell_server_of_rewind()
            elif any(stored.kind in _KINDS_THAT_MAY_BE_LAST for stored in lost):
                # A server finds a loss by itself only when it appends to that match, which it may never do again.
                self._has_hidden_loss = True

    def back_up(self):
        return self.disk.copy(), Counter({id: len(match.history.entries) for id, match in self.matches.items()})

    def go_back(self, copy, entry_counts):
        """Returns the events that are lost."""
        self.disk.restore(copy)
        self.rewinds.append(self.loop.now)
        self._note_revival()
        return [lost for id, match in self.matches.items() for lost in match.history.go_back(entry_counts[id])]

    async def _tell_server_of_rewind(self):
        """As PostgreSQL does, which refuses every write until the server has taken notice."""

        async def notice(server):
            server.rewinds.notice()

        noticed = self._rewinds_noticed
        while self._rewinds_noticed == noticed:
            require(self.loop.now < _SECONDS_TO_FINISH, Check.ENDS, "the server never finishes reloading")
            if self.server.is_serving:
                self.server.spawn(notice(self.server))
            await asyncio.sleep(0.05)

    def _what_is_unfinished(self):
        for match in self.matches.values():
            if match.history.is_live or not match.is_created:
                return f"match {match.id} has not ended"
        if not self.server.is_serving or self.server.lobby.live:
            return "the server is not serving, or still plays a match that is over"
        for method, task in self.calls:
            if not task.done():
                return f"a call of {method} has no answer"
        for reader in self.readers:
            if not reader.is_done:
                return f"reader {reader.number}, a {type(reader).__name__}, has not seen its match end"
        return None

    async def _check_presence_now_and_then(self):
        """For the tables that are level with the database and have nothing to do at this instant."""
        while True:
            await asyncio.sleep(0.03)
            for match_id, handle in self.server.lobby.live.items() if self.server.is_serving else ():
                match, table = self.matches[match_id], handle.table
                is_level = table.state.log.length == len(match.history.log) and not match.history.has_lost_events
                if is_level and table.agrees_with_database and table._change is None and table.wake_at > handle.now():
                    match.presence.check(match.history.latest.seats, self.server)

    async def _compare_live_with_loaded(self):
        """For the tables that are level with the database at this instant."""
        for match_id, handle in list(self.server.lobby.live.items()):
            log = self.matches[match_id].history.log
            if log and handle.state.log.length == len(log):
                await self._load_and_compare(handle.state)

    async def _check_stored_matches(self):
        store = MatchStore(self.disk)
        for match in self.matches.values():
            entries = await store.entries(match.id)
            require(entries == match.history.entries, Check.LOG, f"stored entries of {match.id} have changed")
            if entries:
                row = await store.find(match.id)
                match.history.check_rules(row.header.secret)
                state = (await self.server.lobby.find(match.id)).state
                await self._load_and_compare(state)
                require(row.summary == state.summary.match, Check.LOADING, "the summary is wrong", row.summary)

    async def _load_and_compare(self, live):
        expected = _describe(live)
        loaded = _describe((await load_match(MatchStore(self.disk), live.id)).state)
        for name, value in expected.items():
            require(loaded[name] == value, Check.LOADING, f"the {name} differ", value, loaded[name])


def _describe(state):
    """A copy of all that decides how a match goes on."""
    return {
        "events": state.log.encoded(ADMIN_VIEWER, 0, state.log.length),
        "summaries": state.summary.match.SerializeToString(deterministic=True),
        "seats": repr(state.seats),
        "views": [state.view(seat) for seat in range(4)],
        "last entries": state.log.last_entry,
        "joins": (dict(state.joins), set(state.request_keys), set(state.holders), state.seat_changes),
        "former seats": list(state.former_seats),
        "times left": state.time_left_ms(state.log.time_ms(state.log.length) + 1),
        "positions": (state.sequence_before_deal, state.last_end_sequence, state.log.last_entry_start, state.pauses),
    }


@cache
def _settings(grace_seconds):
    """Built without reading the environment. No heartbeats are sent, and a short interval is quicker to set up."""
    return Settings.model_construct(grace_seconds=grace_seconds, heartbeat_seconds=0.02)


@contextmanager
def _errors_logged_to(take_line):
    def divert(logger, level, line):
        take_line(line)
        raise structlog.DropEvent

    before = structlog.get_config()
    structlog.configure(processors=[divert], wrapper_class=structlog.make_filtering_bound_logger("error"))
    try:
        yield
    finally:
        structlog.configure(**before)
