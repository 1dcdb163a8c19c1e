"""Who sits where after each stored event, by the contract alone. It uses none of the table's code."""

from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

from guandan.server.access.callers import account_grant, player_grant
from guandan.v1 import match_pb2
from tests.simulation.checks import Check, require

SEATS = range(4)
_KINDS = {"seat_taken", "seat_left", "seat_opened", "seat_reserved", "seats_swapped", "host_changed"}
_KINDS |= {"rematch_accepted", "presence_changed", "deal_ended", "deal_started"}


class Player(NamedTuple):
    holder: str | None
    """Of the tokens that play for it. None for a built-in bot."""
    id: str


@dataclass(frozen=True, eq=False)
class Stay:
    """One player's time in one seat. A player who comes back to a seat has a new one."""

    player: Player


class Seats:
    """`after` gives a new one, so each stored event keeps its own."""

    def __init__(self):
        self.stays = [None] * 4
        self.reserved = [None] * 4
        self.next_seats = list(SEATS)
        self.host = None
        self.away = frozenset()
        self.awaited = frozenset()
        self._promised = None
        """Between two deals: by seat, who must have it in the next."""

    @property
    def players(self):
        return [stay and stay.player for stay in self.stays]

    @property
    def holders(self):
        return [stay and stay.player.holder for stay in self.stays]

    def seats_of(self, holder):
        return [seat for seat, each in enumerate(self.holders) if each == holder]

    def after(self, event, kind, match_id, entry):
        if kind not in _KINDS:
            return self
        after, body = copy(self), getattr(event, kind)
        after.stays, after.reserved, after.next_seats = list(self.stays), list(self.reserved), list(self.next_seats)
        after._apply(kind, body, match_id, entry)
        return after

    def _apply(self, kind, body, match_id, entry):
        match kind:
            case "seat_taken":
                require(not self.holders[body.seat], Check.SEATS, "a player's seat was given to another", body)
                player = self.reserved[body.seat] or _new_player(body, match_id, entry)
                self.stays[body.seat], self.reserved[body.seat] = Stay(player), None
                self.awaited |= {player} if body.is_awaited else set()
            case "seat_left":
                require(self.host != self.players[body.seat], Check.SEATS, "the host left with the rights", body)
                self.stays[body.seat] = None
            case "seat_reserved":
                is_free = not (self.holders[body.seat] or self.reserved[body.seat])
                require(is_free or not body.HasField("player"), Check.SEATS, "a taken seat was reserved", body)
                self.reserved[body.seat] = _new_player(body, match_id, entry) if body.HasField("player") else None
            case "seats_swapped" if body.from_next_deal:
                goals = self.next_seats
                goals[body.first], goals[body.second] = goals[body.second], goals[body.first]
            case "seats_swapped":
                first, second = self.players[body.first], self.players[body.second]
                self.stays[body.first], self.stays[body.second] = second and Stay(second), first and Stay(first)
            case "host_changed":
                self.host = self.players[body.seat] if body.HasField("seat") else None
            case "rematch_accepted":
                self.awaited -= {self.players[body.seat]}
            case "presence_changed":
                player = {self.players[body.seat]}
                self.away = self.away | player if body.away else self.away - player
            case "deal_ended":
                coming = [reserved or player for reserved, player in zip(self.reserved, self.players, strict=True)]
                self._promised = [coming[self.next_seats.index(seat)] for seat in SEATS]
            case "deal_started" if not entry.events[-1].HasField("match_ended"):
                is_kept = self._promised in (None, self.players)
                require(is_kept, Check.SEATS, "the deal began with other players", self.players, self._promised)
                require(not self.awaited & set(self.players), Check.SEATS, "a rematch began without a person")
                self.next_seats = list(SEATS)

    def describes(self, match):
        """Whether a `Match` message says the same."""
        return all(
            (shown.is_host, shown.HasField("next_player"), shown.next_seat if shown.HasField("next_seat") else seat)
            == (player is not None and player == self.host, self.reserved[seat] is not None, self.next_seats[seat])
            and (player is None or player.holder is None or shown.away == (player in self.away))
            for seat, (shown, player) in enumerate(zip(match.seats, self.players, strict=True))
        )


def _new_player(arrival, match_id, entry):
    player_id = entry.player_id or str(arrival.seat)
    if arrival.player.kind == match_pb2.PLAYER_KIND_BUILT_IN_BOT:
        return Player(None, player_id)
    grant = account_grant(arrival.player.account) if arrival.player.account else player_grant(match_id, player_id)
    return Player(grant.holder, player_id)
