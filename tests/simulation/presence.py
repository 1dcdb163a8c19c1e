"""Whether a match's log says truly who is away, by the streams that the simulated players have open."""

from collections import defaultdict

from tests.simulation.checks import Check, require


class Presence:
    """Of one match."""

    def __init__(self):
        self._streams = defaultdict(dict)
        """By player, or by holder for an account's bot: its streams, and since when each has had a seat."""

    def note_served(self, who, connection, now):
        """`now` is infinite while the player only has a reservation."""
        self._streams[who][connection] = min(now, self._streams[who].get(connection, now))

    def streams_of(self, player):
        return self._streams[player] | self._streams[player.holder]

    def check(self, seats, server):
        """For a table with nothing left to log. A server that restarts knows of no stream before that."""
        for player in seats.players:
            if player is None or player.holder is None:
                continue
            streams = [each for each in self.streams_of(player) if each.server is server]
            if any(each.is_open and each is each.reader.connection for each in streams):
                require(player not in seats.away, Check.PRESENCE, f"{player} has a stream open, but is logged as away")
            elif self._streams[player].keys() & streams and not streams[0].reader.has_open_connection:
                require(
                    player in seats.away, Check.PRESENCE, f"{player} has closed its stream, but is not logged as away"
                )
