"""Which entries are here, how many more tables each can take, and which have stopped playing."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable

from guandan.server.lobby.roster import Roster
from guandan.server.tournaments.tables import slot_grants
from guandan.v1 import tournament_pb2 as pb


class Attendance:
    def __init__(self, tournament: pb.Tournament, roster: Roster, now: Callable[[], float]) -> None:
        self.load: Counter[int] = Counter()
        """By entry, the pairs in play. Each takes one table's worth of each of its slots."""
        self._roster, self._now = roster, now
        self._settings = tournament.settings
        self._slots = [
            [grant.holder for grant in slot_grants(tournament, entry)] for entry in range(len(tournament.entries))
        ]
        self._away_since: dict[int, float] = {}
        self._stalls: Counter[int] = Counter()
        self._last_stall: dict[int, float] = {}

    def room(self) -> list[float]:
        """By entry, how many more pairs it can play now. None can until all four slots are connected."""
        bots, most_crashes, room = self._roster.bots, self._settings.clock.max_timeouts, []
        for entry, slots in enumerate(self._slots):
            capacity = min((bots[slot].capacity if slot in bots else 0 for slot in slots), default=math.inf)
            if capacity:
                self._away_since.pop(entry, None)
            elif any(len(self._roster.pending_faults.get(slot, ())) >= most_crashes for slot in slots):
                # It dies whenever it is started, so there is no use in waiting.
                self._away_since[entry] = -math.inf
            else:
                self._away_since.setdefault(entry, self._now())
            room.append(capacity - self.load[entry])
        return room

    def away(self) -> set[int]:
        return set(self._away_since)

    def absentees(self) -> set[int]:
        """Those that, as of `room`, have been away for the whole ready time. It is not waited again for each pair."""
        latest = self._now() - self._settings.clock.ready_ms / 1000
        return {entry for entry, since in self._away_since.items() if since <= latest}

    def excuse_all(self) -> None:
        self._away_since.clear()

    def note_pair(self, entry: int, began: float, stalled: bool) -> bool:
        """Whether the entry has now stalled too many pairs in a row. Those that one hang takes together count once."""
        if not stalled:
            self._stalls[entry] = 0
        elif began >= self._last_stall.get(entry, -math.inf):
            self._stalls[entry] += 1
            self._last_stall[entry] = self._now()
        return self._stalls[entry] >= self._settings.max_forfeits

    def dismiss(self, entry: int) -> None:
        for slot in self._slots[entry]:
            if bot := self._roster.bots.get(slot):
                bot.dismiss()
