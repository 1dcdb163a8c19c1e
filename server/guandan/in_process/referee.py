"""Plays one table from start to end. What each answer, fault and timeout leads to is decided by the server's code."""

import asyncio
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from time import monotonic, process_time
from typing import Final, NamedTuple

from guandan.bots import STRATEGIES
from guandan.engine.seats import SEATS, partner_of
from guandan.internal.v1 import storage_pb2
from guandan.server.play_time import wall_ms
from guandan.server.table import lifecycle, moves
from guandan.server.table.change import Change
from guandan.server.table.state import TableState
from guandan.v1 import events_pb2, match_pb2
from guandan.wire import action_to_wire

# As with a server, bots that start together get this long before their time to get ready begins.
_SECONDS_TO_START_PROCESSES: Final = 6
_SECONDS_BETWEEN_YIELDS: Final = 0.05


class NewTable(NamedTuple):
    """The fields of the lobby's `NewMatch`, whose module a worker would be slow to import."""

    id: str
    header: storage_pb2.MatchHeader
    settings: match_pb2.MatchSettings
    players: Mapping[int, match_pb2.Player]
    prearranged: bool
    forfeited: Sequence[int]


class Player(ABC):
    """Plays one seat of one table at a time. Deadlines are by `time.monotonic`."""

    def __init__(self) -> None:
        self.faults: list[str] = []
        """Its crashes outside a turn's answer that the referee has not counted yet."""
        self.crashes: list[str] = []
        """How each of its processes ended, until the worker has reported that."""

    async def start(self, deadline: float, tries: int) -> bool:
        """Whether it is running. It is called before every table."""
        return True

    async def sit_down(self, state: TableState, seat: int, deadline: float) -> bool:
        """Whether it got ready. If not, it has either run out of time or added to `faults`."""
        return True

    @abstractmethod
    async def answer(self, state: TableState, seat: int, deadline: float) -> moves.Reply:
        """None if it ran out of time, or died and added to `faults`."""

    async def leave(self, state: TableState, seat: int) -> None:
        """The match is over."""
        return

    async def stop(self) -> None:
        """It may be started again."""
        return


class BuiltInPlayer(Player):
    def __init__(self, name: str, seed: int) -> None:
        super().__init__()
        self._name, self._seed = name, seed

    async def answer(self, state: TableState, seat: int, deadline: float) -> moves.Reply:
        """Only CPU time can make it late, so that a busy machine or Ctrl-Z changes no result."""
        cpu_deadline = process_time() + deadline - monotonic()
        try:
            action = STRATEGIES[self._name](state.view(seat), self._seed)
        except Exception as error:
            traceback.print_exc()
            return f"{type(error).__name__}: {error}"
        # Encoded, it is judged as a remote bot's is, which also puts its cards in the same order in the log.
        return action_to_wire(action) if monotonic() <= deadline or process_time() <= cpu_deadline else None


class Referee:
    def __init__(self, table: NewTable, players: Sequence[Player]) -> None:
        """`players` are by seat."""
        self.state = TableState(table.id, table.header)
        self.is_walkover = False
        """The table was forfeited unplayed, by a bot that is withdrawn or never started."""
        self._table, self._players = table, players
        self._clock = table.settings.clock

    async def play(self) -> None:
        await self.open()
        last_yield = monotonic()
        while not self.state.is_over:
            await self.play_turn()
            # A turn need not suspend the task, which could then not be cancelled.
            if monotonic() > last_yield + _SECONDS_BETWEEN_YIELDS:
                await asyncio.sleep(0)
                last_yield = monotonic()
        if not self.is_walkover:
            await asyncio.gather(*(player.leave(self.state, seat) for seat, player in enumerate(self._players)))
            for seat, player in zip(self.state.summary.match.seats, self._players, strict=True):
                # A log cannot go on after its end, so a crash in the last hooks is only counted.
                seat.tally.crashes += len(player.faults)
                player.faults.clear()

    async def open(self) -> None:
        """Create the match and deal, unless a bot forfeits it first."""
        table, ready_seconds = self._table, self._clock.ready_ms / 1000
        forfeited = table.forfeited or await self._start_players(ready_seconds + _SECONDS_TO_START_PROCESSES)
        self._record(lifecycle.create, table.settings, table.players, table.prearranged, None)
        if forfeited:
            self.is_walkover = True
            self._record(self._forfeit_unplayed, forfeited)
            return
        deadline = monotonic() + ready_seconds
        is_ready = await asyncio.gather(*(self._seat_player(seat, deadline) for seat in SEATS))
        if not self.state.is_over:
            self._record(lifecycle.start, [seat for seat in SEATS if not is_ready[seat]])

    async def play_turn(self) -> None:
        """Ask until the seat has moved. Its clock runs on through refusals and restarts."""
        state, seat = self.state, self.state.seats_to_act[0]
        player, turn = self._players[seat], state.seats[seat].turn
        allowed_ms, started = self._clock.move_ms + state.summary.bank_ms(seat), monotonic()
        while state.seats[seat].turn == turn:
            reply = await player.answer(state, seat, started + allowed_ms / 1000)
            spent_ms = min(round((monotonic() - started) * 1000), allowed_ms)
            self._count_faults(seat)
            if state.is_over:
                break
            if reply is not None:
                self._record(moves.answer, seat, turn, reply, spent_ms)
            elif spent_ms == allowed_ms:
                self._record(moves.force_move, seat, spent_ms, events_pb2.ACTION_SOURCE_TIMEOUT)

    async def _start_players(self, seconds: float) -> list[int]:
        """Returns the seats of the teams of which a process did not start."""
        deadline, tries = monotonic() + seconds, self._clock.max_timeouts
        runs = await asyncio.gather(*(player.start(deadline, tries) for player in self._players))
        return [seat for seat in SEATS if not (runs[seat] and runs[partner_of(seat)])]

    async def _seat_player(self, seat: int, deadline: float) -> bool:
        is_ready = False
        while not (is_ready or self.state.is_over) and monotonic() < deadline:
            is_ready = await self._players[seat].sit_down(self.state, seat, deadline)
            self._count_faults(seat)
        return is_ready

    def _forfeit_unplayed(self, state: TableState, change: Change, seats: Sequence[int]) -> None:
        for seat in seats:
            while self._players[seat].faults:
                lifecycle.add_fault(change, seat, self._players[seat].faults.pop(0))
        lifecycle.forfeit(state, change, seats)

    def _count_faults(self, seat: int) -> None:
        faults = self._players[seat].faults
        while faults and not self.state.is_over:
            self._record(lifecycle.report_fault, seat, faults.pop(0))

    def _record(self, decide: Callable[..., None], *arguments: object) -> None:
        """`decide` takes the state, a change to add to, and the arguments."""
        change = Change(self.state.log.length + 1, wall_ms())
        decide(self.state, change, *arguments)
        if change.ends_match:
            # The match log takes the reason for a forfeit from the last entry as it would be stored.
            change.encode()
        self.state.record(change)
