"""Where a match is played: at the replica that its players are connected to, unless that one is crowded or busy."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, filterfalse
from statistics import fmean
from typing import Final

from guandan.internal.v1 import link_pb2
from guandan.server.access.callers import ADMIN_CREATOR
from guandan.server.errors import Refused, StoreFailed
from guandan.server.lobby.lobby import Lobby
from guandan.server.replicas.forwarding import ForwardedCalls
from guandan.server.replicas.membership import Membership
from guandan.server.replicas.ownership import Ownership
from guandan.server.replicas.peers import Peers
from guandan.server.replicas.replica_service import ReplicaCalls

# A replica is crowded once it has this many live matches more than twice the others' mean.
_CROWDED_MARGIN: Final = 100
_BUSY_CPU_PERCENT: Final = 80


@dataclass
class Placement:
    _lobby: Lobby
    _membership: Membership
    _ownership: Ownership
    _peers: Peers
    _forwarded: ForwardedCalls
    _calls: ReplicaCalls
    _max_matches: int
    _turns: "count[int]" = field(default_factory=count)
    _taking: dict[str, asyncio.Task[None]] = field(default_factory=dict)

    def choose(self, accounts: Iterable[str] = ()) -> str:
        """The replica that most of these accounts' bots are connected to, or else the next in turn."""
        reachable = list(filter(self._peers.reaches, self._membership.replicas))
        with_room = list(filter(self._has_room, reachable))
        chosen = list(filterfalse(self._is_busy, with_room)) or with_room or [self._peers.me]
        if votes := Counter(each for each in map(self._forwarded.replica_of_bot, accounts) if each in chosen):
            # A tie always goes the same way, since matches that share their commits cost less.
            return max(chosen, key=votes.__getitem__)
        return chosen[next(self._turns) % len(chosen)]

    async def take_if_new(self, match_id: str) -> None:
        """A player is opening a stream here. If it is the match's first, the match moves here."""
        if match_id in self._lobby.live or not self._has_room(self._peers.me) or self._is_busy(self._peers.me):
            return
        # The match's other players wait too, since a stream that reached the old owner would keep it there.
        if match_id not in self._taking:
            self._taking[match_id] = asyncio.create_task(self._take(match_id))
            self._taking[match_id].add_done_callback(lambda _: self._taking.pop(match_id))
        await asyncio.shield(self._taking[match_id])

    async def _take(self, match_id: str) -> None:
        with suppress(Refused, StoreFailed):
            if (owner := await self._ownership.find(match_id)) is None:
                return
            if (row := await self._lobby.store.find(match_id)) is None:
                return
            creator = row.header.creator
            with self._lobby.expecting(match_id, creator, unlimited=creator == ADMIN_CREATOR):
                request = link_pb2.HandOverMatchRequest(match_id=match_id, replica=self._peers.me)
                if (response := await self._calls.ask(owner, request)) and response.has_moved:
                    self._ownership.forget_owner(match_id)
                    await self._ownership.find(match_id)

    def _is_busy(self, replica: str) -> bool:
        member = self._membership.replicas.get(replica)
        return member is None or member.load.cpu_percent > _BUSY_CPU_PERCENT

    def _has_room(self, replica: str) -> bool:
        matches = {id: member.load.live_matches for id, member in self._membership.replicas.items()}
        matches[self._peers.me] = len(self._lobby.live)
        own = matches.pop(replica)
        return own < self._max_matches and (not matches or own < 2 * fmean(matches.values()) + _CROWDED_MARGIN)
