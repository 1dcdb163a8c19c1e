"""One simulated match: its random setup, and a host who creates it, seats its players and interrupts it."""

import asyncio

from guandan.engine.rules import SWITCHES
from guandan.server.access.callers import Caller, Grant, Role, account_grant
from guandan.server.access.tokens import Tokens
from guandan.v1 import cards_pb2, match_pb2, rules_pb2
from guandan.v1 import match_service_pb2 as pb
from tests.simulation.charges import Charges
from tests.simulation.clients import Bot, Person, Watcher
from tests.simulation.database import ACCOUNT
from tests.simulation.faults import Fault
from tests.simulation.history import History
from tests.simulation.server import TOKEN_KEY, call

ACCOUNT_CALLER = Caller("simulation", account_grant(ACCOUNT))
ADMIN_CALLER = Caller("simulation", Grant(Role.ADMIN))
_PERSON = match_pb2.Player(kind=match_pb2.PLAYER_KIND_PERSON)
_BOT = match_pb2.Player(kind=match_pb2.PLAYER_KIND_REMOTE_BOT)
_ACCOUNT_BOT = match_pb2.Player(kind=match_pb2.PLAYER_KIND_REMOTE_BOT, account=ACCOUNT)
_BUILT_IN_BOT = match_pb2.Player(kind=match_pb2.PLAYER_KIND_BUILT_IN_BOT)
_TWO_DECKS = [*range(cards_pb2.CARD_S2, cards_pb2.CARD_HR + 1)] * 2
# Few ranks make pairs likely, and big jokers make anti-tribute so.
_HIGH_CARDS = [card for card in _TWO_DECKS if card >= cards_pb2.CARD_SK]


class SimulatedMatch:
    def __init__(self, world, number):
        self.history = History()
        self.charges = Charges(world.settings.grace_seconds, world.stalls, world.rewinds)
        self.is_created = False
        self._world = world
        self._random = random = world.new_random()
        self._players = random.choices([_PERSON, _BOT, _ACCOUNT_BOT, _BUILT_IN_BOT], [2, 4, 3, 2], k=4)
        self._joins_later = [seat for seat in range(4) if world.faults.draw(Fault.JOIN, random, 0.15)]
        self._tokens = {}
        # Only the first deal can have short hands, and a full one takes as long as ten, so few are played out.
        self._most_events = 400 if random.random() < 0.05 else 60
        self._request = pb.CreateMatchRequest(
            request_id=f"simulated match {number}",
            settings=_random_settings(random),
            players=[{} if seat in self._joins_later else player for seat, player in enumerate(self._players)],
            start=_random_start(random),
            seed=random.getrandbits(32),
        )
        # Known in advance, since the match is stored, and its bots are seated, before its creator hears of it.
        self.id = Tokens(None, TOKEN_KEY, None).deriver(ADMIN_CALLER, "CreateMatch", self._request.request_id).id()
        world.loop.spawn(self._host())

    def has_nothing_more_for(self, seat, reading):
        """Whether a reader has seen the stored end of the match, or has lost the match or its seat for good."""
        log = self.history.log
        if not log or self.history.is_live:
            return not log
        return (seat is not None and seat not in log[-1].seatings) or (reading is not None and reading.last is log[-1])

    async def _host(self):
        world, random = self._world, self._random
        await asyncio.sleep(random.uniform(0, 0.1))
        created = await self._call_until_answered("create_match", self._request)
        if not isinstance(created, str):
            for seat in range(4):
                if seat not in self._joins_later:
                    self._start_player(seat, created.seat_tokens[seat])
            for _ in range(random.choice([0, 0, 0, 0, 0, 1, 1, 2])):
                Watcher(world, self)
        self.is_created = True
        while True:
            while not self.history.is_live:
                await world.next_rewind()
            await self._move_towards_end()
            await asyncio.sleep(random.uniform(0, 0.2))
            await self._interrupt()

    def _start_player(self, seat, token):
        if token and seat not in self._tokens:
            self._tokens[seat] = token
            (Person if self._players[seat] is _PERSON else Bot)(self._world, token, self, seat)

    async def _move_towards_end(self):
        """Goes by the stored log, because a join or a resumption may have been lost, and a pause may land late."""
        last = self.history.log[-1]
        if self._request.settings.deals != 1 and last.event.sequence > self._most_events:
            await self._call_until_answered("abort_match", pb.AbortMatchRequest(match_id=self.id))
        if last.is_paused:
            await self._call_until_answered("resume_match", pb.ResumeMatchRequest(match_id=self.id))
        for seat in self._joins_later:
            if seat not in last.seatings:
                request = pb.JoinMatchRequest(
                    match_id=self.id, seat=seat, player=self._players[seat], request_id=f"simulated join of {seat}"
                )
                if not isinstance(joined := await self._call_until_answered("join_match", request), str):
                    self._world.faults.counts[Fault.JOIN] += 1
                    self._start_player(seat, joined.seat_token)

    async def _interrupt(self):
        faults, random = self._world.faults, self._random
        if faults.draw(Fault.PAUSE, random, 0.2):
            await self._attempt(Fault.PAUSE, "pause_match", pb.PauseMatchRequest(match_id=self.id))
            await asyncio.sleep(random.uniform(0, 0.4))
            await self._call_until_answered("resume_match", pb.ResumeMatchRequest(match_id=self.id))
        if self._tokens and faults.draw(Fault.AUTOPLAY_SWITCH, random, 0.15):
            seat = random.choice(sorted(self._tokens))
            for autoplay in [True, False][: random.randint(1, 2)]:
                request = pb.SetAutoplayRequest(match_id=self.id, seat=seat, autoplay=autoplay)
                await self._attempt(Fault.AUTOPLAY_SWITCH, "set_autoplay", request, seat)
                await asyncio.sleep(random.uniform(0, 0.1))
        if faults.draw(Fault.ABORT, random, 0.02):
            await self._attempt(Fault.ABORT, "abort_match", pb.AbortMatchRequest(match_id=self.id))

    async def _attempt(self, fault, method, request, seat=None):
        world, contacts = self._world, self.charges.contacts[seat]
        token = self._tokens.get(seat, ADMIN_CALLER)
        if not isinstance(await call(world, method, request, token, lambda: contacts.append(world.loop.now)), str):
            world.faults.counts[fault] += 1

    async def _call_until_answered(self, method, request):
        while (response := await call(self._world, method, request, ADMIN_CALLER)) == "UNAVAILABLE":
            await asyncio.sleep(self._random.uniform(0.02, 0.2))
        return response


def _random_settings(random):
    switches = {name: random.random() < 0.5 for name in random.sample(SWITCHES, 3)}
    move_ms, bank_ms = random.choice([(0, 0), (0, 0), (150, 0), (400, 0), (20, 400), (0, 600)])
    clock = match_pb2.Clock(
        move_ms=move_ms,
        bank_ms=bank_ms,
        ready_ms=random.choice([0, 0, 300]),
        max_tries=random.choice([1, 2, 10]),
        max_timeouts=random.choice([1, 2, 5]),
        absence_policy=match_pb2.ABSENCE_POLICY_FORFEIT if random.random() < 0.25 else None,
    )
    return match_pb2.MatchSettings(
        rules=rules_pb2.Rules(preset=random.choice(["house", "competition"]), **switches),
        deals=random.choice([0, 2, 2]) if random.random() < 0.1 else 1,
        clock=clock,
        pace_ms=random.choice([0, 0, 15]),
    )


def _random_start(random):
    cards = random.sample(random.choice([_TWO_DECKS, _HIGH_CARDS]), 12)
    return rules_pb2.Position(
        hands=[cards_pb2.Cards(cards=cards[3 * seat :][: random.randint(1, 3)]) for seat in range(4)],
        level=random.randint(cards_pb2.RANK_TWO, cards_pb2.RANK_ACE),
        level_team=random.choice([None, 0, 1]),
        previous_order=random.choice([[], [0, 2, 1], [3, 1, 0], [1, 0, 2]]),
    )
