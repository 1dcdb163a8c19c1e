"""One simulated match: its random setup, a host who creates and interrupts it, and players who change seats."""

import asyncio
from itertools import count

from guandan.engine.rules import SWITCHES
from guandan.server.access.callers import Caller, Grant, Role, account_grant
from guandan.server.access.tokens import Tokens
from guandan.server.services.rematches import rematch_deriver
from guandan.v1 import cards_pb2, match_pb2, rules_pb2
from guandan.v1 import match_service_pb2 as pb
from tests.simulation.charges import Charges
from tests.simulation.checks import Check, require
from tests.simulation.clients import Bot, Person, Watcher
from tests.simulation.database import ACCOUNT, PERSON_ACCOUNT
from tests.simulation.faults import Fault
from tests.simulation.history import History
from tests.simulation.presence import Presence
from tests.simulation.seats import SEATS
from tests.simulation.server import TOKEN_KEY, call

ACCOUNT_CALLER = Caller("simulation", account_grant(ACCOUNT))
ADMIN_CALLER = Caller("simulation", Grant(Role.ADMIN))
_PERSON_CALLER = Caller("simulation", account_grant(PERSON_ACCOUNT))
_PERSON = match_pb2.Player(kind=match_pb2.PLAYER_KIND_PERSON)
_ACCOUNT_PERSON = match_pb2.Player(kind=match_pb2.PLAYER_KIND_PERSON, account=PERSON_ACCOUNT)
_BOT = match_pb2.Player(kind=match_pb2.PLAYER_KIND_REMOTE_BOT)
_ACCOUNT_BOT = match_pb2.Player(kind=match_pb2.PLAYER_KIND_REMOTE_BOT, account=ACCOUNT)
_BUILT_IN_BOT = match_pb2.Player(kind=match_pb2.PLAYER_KIND_BUILT_IN_BOT)
_TWO_DECKS = [*range(cards_pb2.CARD_S2, cards_pb2.CARD_HR + 1)] * 2
# Few ranks make pairs likely, and big jokers make anti-tribute so.
_HIGH_CARDS = [card for card in _TWO_DECKS if card >= cards_pb2.CARD_SK]
# Ids are known in advance, since a match is stored, and its bots are seated, before its creator hears of it.
_IDS = Tokens(None, TOKEN_KEY, None)
# Only the first deal can have short hands, and a full one takes as long as ten, so few are played out.
_MOVES_OF_A_FULL_DEAL = 6


class SimulatedMatch:
    """What a new match and a rematch share: once it exists, its players and its host bring it to an end."""

    def __init__(self, world, match_id):
        self.id = match_id
        self.history = History(match_id)
        self.presence = Presence()
        self.charges = Charges(world.settings.grace_seconds, world.stalls, world.rewinds, self.presence, world.loop)
        self.is_created = False
        self.players = {}
        """By token, the client of each player but the account's bot."""
        self._world = world
        self._random = world.new_random()
        self._most_full_moves = 250 if self._random.random() < 0.01 else _MOVES_OF_A_FULL_DEAL
        self._request_numbers = count()
        world.matches[match_id] = self
        world.loop.spawn(self._host())

    def has_nothing_more_for(self, reading):
        """Whether a reader has seen the stored end of the match, or the match is lost for good."""
        log = self.history.log
        return not log or (self.history.is_over and reading is not None and reading.last is log[-1])

    async def _create(self):
        raise NotImplementedError

    async def _fill_table(self):
        seat = next((seat for seat in SEATS if self._seats.stays[seat] is None), None)
        if seat is not None:
            await self._join(Fault.JOIN, _random_players(self._random, 1)[0], seat)

    @property
    def _seats(self):
        return self.history.latest.seats

    async def _host(self):
        world, random = self._world, self._random
        await self._create()
        self.is_created = True
        world.loop.spawn(self._change_seats())
        while True:
            while not self.history.is_live:
                await world.next_revival()
            await self._move_towards_end()
            await asyncio.sleep(random.uniform(0, 0.1))
            await self._interrupt()

    def _start_player(self, player, token):
        token = _PERSON_CALLER if player.account == PERSON_ACCOUNT else token
        if token and token not in self.players:
            self.players[token] = (Person if player.kind == _PERSON.kind else Bot)(self._world, token, self)
        elif token is _PERSON_CALLER:
            self.players[token].reconnect()

    async def _move_towards_end(self):
        """Goes by the stored log, because a join or a resumption may have been lost, and a pause may land late."""
        last = self.history.log[-1]
        if last.full_hand_moves > self._most_full_moves:
            await self._ask("abort_match", pb.AbortMatchRequest(match_id=self.id))
        if last.is_paused:
            await self._ask("resume_match", pb.ResumeMatchRequest(match_id=self.id))
        if last.dealt_to is None:
            await self._fill_table()

    async def _interrupt(self):
        faults, random = self._world.faults, self._random
        if faults.draw(Fault.PAUSE, random, 0.1):
            await self._attempt(Fault.PAUSE, "pause_match", pb.PauseMatchRequest(match_id=self.id))
            await asyncio.sleep(random.uniform(0, 0.4))
            await self._ask("resume_match", pb.ResumeMatchRequest(match_id=self.id))
        if self.players and faults.draw(Fault.AUTOPLAY_SWITCH, random, 0.08):
            token = random.choice(list(self.players))
            for autoplay in [True, False][: random.randint(1, 2)]:
                request = pb.SetAutoplayRequest(match_id=self.id, autoplay=autoplay)
                await self._attempt(Fault.AUTOPLAY_SWITCH, "set_autoplay", request, token)
                await asyncio.sleep(random.uniform(0, 0.1))
        if faults.draw(Fault.ABORT, random, 0.01):
            await self._attempt(Fault.ABORT, "abort_match", pb.AbortMatchRequest(match_id=self.id))

    async def _change_seats(self):
        """Each call runs by itself, so that they overtake each other and the moves."""
        world, random = self._world, self._random
        calls = {
            Fault.ABSENT_PLAYER: (self._go_away, 0.06),
            Fault.LEAVE: (self._leave, 0.04),
            Fault.MOVE: (self._move, 0.15),
            Fault.SWAP: (self._swap, 0.12),
            Fault.OPEN_SEAT: (self._open_seat, 0.08),
            Fault.SEAT_BOT: (self._seat_bot, 0.03),
            Fault.JOIN_DURING_PLAY: (self._join_during_play, 0.2),
            Fault.HAND_OVER_HOST: (self._hand_over_host, 0.1),
            Fault.RESIGN: (self._resign, 0.015),
            Fault.MESSAGE: (self._send_message, 0.04),
        }
        while not world.faults.have_stopped:
            for fault, (make_call, chance) in calls.items():
                if self.history.is_live and world.faults.draw(fault, random, chance):
                    world.spawn_client(make_call(random.choice(SEATS)))
            await asyncio.sleep(random.uniform(0, 0.06))

    async def _go_away(self, seat):
        if (player := self._some_player(seat)) and player[0] in self.players:
            self._world.faults.counts[Fault.ABSENT_PLAYER] += 1
            self.players[player[0]].go_away()

    async def _leave(self, seat):
        if player := self._some_player(seat):
            token, named = player
            await self._repeat(Fault.LEAVE, "leave_match", pb.LeaveMatchRequest(match_id=self.id, seat=named), token)

    async def _move(self, seat):
        if player := self._some_player(seat):
            token, named = player
            free = [each for each in SEATS if not self._seats.holders[each]]
            request = pb.MoveToSeatRequest(match_id=self.id, seat=named, to_seat=self._random.choice([seat, *free]))
            await self._repeat(Fault.MOVE, "move_to_seat", request, token)

    async def _swap(self, seat):
        request = pb.SwapSeatsRequest(first=seat, second=(seat + self._random.randint(1, 3)) % 4)
        await self._once(Fault.SWAP, "swap_seats", request, self._some_host(), ("swap", seat, request.second))

    async def _open_seat(self, seat):
        await self._once(Fault.OPEN_SEAT, "open_seat", pb.OpenSeatRequest(seat=seat), self._some_host(), ("open", seat))

    async def _seat_bot(self, seat):
        request = pb.SeatBotRequest(seat=seat, name=f"bot {next(self._request_numbers)}")
        await self._once(Fault.SEAT_BOT, "seat_bot", request, self._some_host(), ("arrive", request.name))

    async def _join_during_play(self, seat):
        """It takes the seat of a built-in bot, which the host opens first."""
        if self._seats.stays[seat] and not (self._seats.holders[seat] or self._seats.reserved[seat]):
            await self._open_seat(seat)
            await self._join(Fault.JOIN_DURING_PLAY, self._random.choice([_PERSON, _ACCOUNT_PERSON]), None)

    async def _join(self, fault, player, seat):
        request = pb.JoinMatchRequest(seat=seat, player=player)
        request.player.name = f"player {next(self._request_numbers)}"
        await self._once(
            fault,
            "join_match",
            request,
            ADMIN_CALLER,
            ("arrive", request.player.name),
            lambda joined: self._start_player(player, joined.seat_token),
        )

    async def _hand_over_host(self, seat):
        request = pb.HandOverHostRequest(seat=seat)
        await self._once(Fault.HAND_OVER_HOST, "hand_over_host", request, self._some_host(), ("host", seat))

    async def _resign(self, seat):
        for each, play_on in ((seat, False), ((seat + 2) % 4, self._random.random() < 0.5)):
            if player := self._some_player(each):
                request = pb.ResignRequest(match_id=self.id, seat=player[1], play_on=play_on)
                await self._repeat(Fault.RESIGN, "resign", request, player[0])

    async def _send_message(self, seat):
        if player := self._some_player(seat):
            request = pb.SendMessageRequest(seat=player[1], message=self._random.randint(1, 8))
            await self._once(Fault.MESSAGE, "send_message", request, player[0], ("message", request.message))
        if self._random.random() < 0.3:
            request = pb.SetMessagesRequest(match_id=self.id, messages_off=self._random.random() < 0.5)
            await self._ask("set_messages", request, self._some_host())

    def _some_player(self, seat):
        """The token of whoever has or has reserved the seat, and the seat that its requests name, if any."""
        player = self._seats.reserved[seat] or self._seats.players[seat]
        if player is not None and player.holder == ACCOUNT_CALLER.grant.holder:
            return ACCOUNT_CALLER, seat
        token = player and self._token_of(player)
        return token and (token, self._random.choice([seat, None]))

    def _some_host(self):
        return (self._seats.host and self._token_of(self._seats.host)) or ADMIN_CALLER

    def _token_of(self, player):
        known = (token for token, client in self.players.items() if client.holder and client.holder == player.holder)
        return next(known, None)

    async def _once(self, fault, method, request, token, effect, on_success=lambda response: None):
        """For a call with a request id, which may store its effect once, however often it is sent."""
        request.match_id, request.request_id = self.id, f"simulated request {next(self._request_numbers)}"
        self.history.may_store[effect] += 1

        def check_stored(response):
            require(effect in self.history.ever_done, Check.STORED_FIRST, "this was acknowledged, not stored", request)
            on_success(response)

        await self._repeat(fault, method, request, token, check_stored)

    async def _repeat(self, fault, method, request, token, on_success=lambda response: None):
        """Asks until it is answered, and perhaps again later, as a client whose first answer was lost does."""
        faults, random = self._world.faults, self._random
        if not isinstance(response := await self._ask(method, request, token), str):
            faults.counts[fault] += 1
            on_success(response)
        if faults.happens(Fault.DUPLICATE_REQUEST, random, 0.25):
            await asyncio.sleep(random.uniform(0, 0.15))
            if not isinstance(response := await self._ask(method, request, token), str):
                on_success(response)

    async def _attempt(self, fault, method, request, token=ADMIN_CALLER):
        if not isinstance(await self._call(method, request, token), str):
            self._world.faults.counts[fault] += 1

    async def _ask(self, method, request, token=ADMIN_CALLER):
        while (response := await self._call(method, request, token)) == "UNAVAILABLE":
            await asyncio.sleep(self._random.uniform(0.02, 0.2))
        return response

    async def _call(self, method, request, token):
        # Moving and leaving have no request id, so each attempt may take effect if the seats have changed in between.
        self.history.may_store[method] += 1
        return await call(self._world, method, request, token, self.charges.note_call)


class NewMatch(SimulatedMatch):
    def __init__(self, world, number):
        request_id = f"simulated match {number}"
        super().__init__(world, _IDS.deriver(ADMIN_CALLER, "CreateMatch", request_id).id())
        random = self._random
        players = [{} if world.faults.draw(Fault.JOIN, random, 0.15) else each for each in _random_players(random, 4)]
        if random.random() < 0.15:
            players[random.choice(SEATS)] = _ACCOUNT_PERSON
        self._request = pb.CreateMatchRequest(
            request_id=request_id,
            settings=_random_settings(random, world.faults),
            players=players,
            start=_random_start(random),
            seed=random.getrandbits(32),
            host_seat=random.choice([None, *(seat for seat in SEATS if players[seat] is _PERSON)]),
        )
        if world.faults.draw(Fault.REMATCH, random, 0.15):
            Rematch(world, self)

    async def _create(self):
        world, random = self._world, self._random
        await asyncio.sleep(random.uniform(0, 0.1))
        if not isinstance(created := await self._ask("create_match", self._request), str):
            for player, token in zip(self._request.players, created.seat_tokens, strict=True):
                self._start_player(player, token)
            for _ in range(random.choice([0, 0, 0, 0, 0, 1, 1, 2])):
                Watcher(world, self)


class Rematch(SimulatedMatch):
    def __init__(self, world, old):
        super().__init__(world, rematch_deriver(_IDS, old.id).id())
        self._old = old
        self._asked_by = {}
        """For each seat token of this match, the old match's token that was given it."""
        # It begins late, and should meet faults too.
        world.faults.end += 0.3

    async def _create(self):
        """It is asked for again if the database loses it, by which time the old match may have ended otherwise."""
        await self._invite()
        self._world.spawn_client(self._invite_after_losses())

    async def _invite_after_losses(self):
        while not self._world.faults.have_stopped:
            await asyncio.sleep(0.1)
            if self.history.has_lost_events and not self.history.log:
                await self._invite()

    async def _invite(self):
        while not self._old.is_created or self._old.history.is_live:
            await asyncio.sleep(0.05)
        await asyncio.gather(*map(self._come, [*self._old.players, ADMIN_CALLER]))

    async def _fill_table(self):
        """A player whose join was answered only as the old match ended comes late."""
        await asyncio.gather(*map(self._come, self._old.players))
        await super()._fill_table()

    async def _come(self, old_token):
        await asyncio.sleep(self._random.uniform(0, 0.05))
        request = pb.RematchRequest(match_id=self._old.id)
        await self._repeat(Fault.REMATCH, "rematch", request, old_token, lambda got: self._take(old_token, got))

    def _take(self, old_token, response):
        require(response.match.id == self.id, Check.RETRIES, "a match had a second rematch")
        if response.seat_token:
            is_own = self._asked_by.setdefault(response.seat_token, old_token) == old_token
            require(is_own, Check.ONE_HAND, "two players were given the same token for a rematch")
            self._start_player(
                _PERSON if isinstance(self._old.players[old_token], Person) else _BOT, response.seat_token
            )
        elif old_token is _PERSON_CALLER:
            self._start_player(_ACCOUNT_PERSON, "")

    async def _move_towards_end(self):
        """After a loss, the old match may be in play again, and its players need not be those of this one."""
        if self._world.rewinds and self._world.faults.have_stopped:
            await self._ask("abort_match", pb.AbortMatchRequest(match_id=self.id))
        else:
            await super()._move_towards_end()


def _random_players(random, count):
    return random.choices([_PERSON, _BOT, _ACCOUNT_BOT, _BUILT_IN_BOT], [3, 3, 3, 2], k=count)


def _random_settings(random, faults):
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
    # A seat change during play takes effect only in a second deal.
    moves_players = any(faults.draw(fault, random, 0.2) for fault in (Fault.SWAP, Fault.MOVE, Fault.JOIN_DURING_PLAY))
    return match_pb2.MatchSettings(
        rules=rules_pb2.Rules(preset=random.choice(["house", "competition"]), **switches),
        deals=random.choice([0, 2, 2]) if moves_players or random.random() < 0.05 else 1,
        clock=clock,
        pace_ms=random.choice([0, 0, 15]),
        duration_ms=random.choice([0, 0, 0, 200, 600]),
    )


def _random_start(random):
    cards = random.sample(random.choice([_TWO_DECKS, _HIGH_CARDS]), 12)
    return rules_pb2.Position(
        hands=[cards_pb2.Cards(cards=cards[3 * seat :][: random.randint(1, 3)]) for seat in range(4)],
        level=random.randint(cards_pb2.RANK_TWO, cards_pb2.RANK_ACE),
        level_team=random.choice([None, 0, 1]),
        previous_order=random.choice([[], [0, 2, 1], [3, 1, 0], [1, 0, 2]]),
    )
