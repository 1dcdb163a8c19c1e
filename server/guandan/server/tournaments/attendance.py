"""Which entries are connected, how many more pairs each can play, and which have stopped playing."""

import math
from collections import Counter
from collections.abc import Callable

from guandan.server.lobby.roster import Roster
from guandan.server.tournaments.pairs import slot_grants
from guandan.v1 import tournament_pb2 as pb


class Attendance:
    def __init__(self, tournament: pb.Tournament, roster: Roster, now: Callable[[], float]) -> None:
        self.pairs_in_play: Counter[int] = Counter()
        """By entry. A pair takes one seat of the capacity of each of the entry's four slots."""
        self._roster, self._now = roster, now
        self._settings = tournament.settings
        self._slots = [
            [grant.holder for grant in slot_grants(tournament, entry)] for entry in range(len(tournament.entries))
        ]
        self._away_since: dict[int, float] = {}
        self._stalls: Counter[int] = Counter()
        self._last_stall: dict[int, float] = {}

    def room(self) -> list[float]:
        """By entry, how many more pairs it can play now. That is 0 until all four of its slots are connected."""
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
            room.append(capacity - self.pairs_in_play[entry])
        return room

    def away(self) -> set[int]:
        return set(self._away_since)

    def absentees(self) -> set[int]:
        """The entries that `room` has found unconnected for the whole ready time, which all their pairs share."""
        latest = self._now() - self._settings.clock.ready_ms / 1000
        return {entry for entry, since in self._away_since.items() if since <= latest}

    def restart_ready_time(self) -> None:
        self._away_since.clear()

    def note_pair(self, entry: int, began: float, stalled: bool) -> bool:
        """Whether the entry has now forfeited too many pairs in a row by not answering.

        A pair that began before the last such forfeit does not count, so that one hang is not counted many times.
        """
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
