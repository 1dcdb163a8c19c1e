"""Prints the first table of a tournament move by move, for `guandan demo`."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import aclosing

from rich.console import Console
from rich.text import Text

from guandan.client.client import Client
from guandan.engine import Card, Event, Rank, Suit, events
from guandan.wire import event_from_wire

_SYMBOLS = {Suit.SPADES: "♠", Suit.HEARTS: "♥", Suit.CLUBS: "♣", Suit.DIAMONDS: "♦"}
_PLACES = ("first", "second", "third")


async def show_first_table(admin: Client, console: Console, pace: float, tournament_id: str) -> None:
    """Needs the admin, who alone may watch a board that is still being played. Waits `pace` seconds after each line."""
    match_id = await _first_match_id(admin, tournament_id)
    players: list[str] = []
    async with aclosing(admin.watch_match(match_id, after_sequence=0)) as messages:
        async for message in messages:
            for stored in message.events:
                if stored.HasField("seat_taken"):
                    players.append(f"{stored.seat_taken.player.name} {stored.seat_taken.seat}")
                for line in _lines_for(event_from_wire(stored), players):
                    console.print(line)
                    await asyncio.sleep(pace)


async def _first_match_id(client: Client, tournament_id: str) -> str:
    while True:
        async for pair in client.list_pairs(tournament_id, page_size=1):
            if pair.match_ids:
                return pair.match_ids[0]
            break
        await asyncio.sleep(0.1)


def _lines_for(event: Event | None, players: list[str]) -> Iterator[Text]:
    def line(seat: int, *parts: str | Text) -> Text:
        name = players[seat].ljust(max(map(len, players)))
        return Text.assemble("  ", (name, "magenta" if seat % 2 else "cyan"), "  ", *parts)

    match event:
        case events.DealStarted(level=level, hands=hands):
            yield Text(f"\nThe first board, at level {level!s}. Seats 0 and 2 play against 1 and 3.", "bold")
            yield Text("★ is the big joker and ☆ the small. Passes are left out.")
            yield from (line(seat, _cards(hand[::-1], gap="")) for seat, hand in enumerate(hands))
            yield Text()
        case events.AntiTribute():
            yield Text("  No tribute: the losers hold the big jokers.")
        case events.TributePaid(transfers=transfers) | events.CardsReturned(transfers=transfers):
            verb = "pays " if isinstance(event, events.TributePaid) else "returns "
            for giver, receiver, card in transfers:
                yield line(giver, verb, _cards([card]), f" to {players[receiver]}")
        case events.PlayStarted():
            yield Text()
        case events.Played(seat=seat, action=action, cards_left=left) if not action.is_pass:
            yield line(seat, f"{action.kind!s:20}", _cards(action.cards), Text(f"  ({left} left)", "dim"))
        case events.TrickEnded():
            yield Text()
        case events.WentOut(seat=seat, place=place):
            yield line(seat, Text(f"goes out {_PLACES[place - 1]}", "bold"))
        case events.DealEnded(order=order, gain=gain):
            yield Text(f"\n{players[order[0]]} and its partner gain {gain}. Now for the other tables.\n", "bold")


def _cards(cards: Iterable[Card], gap: str = " ") -> Text:
    return Text(gap).join(map(_card, cards))


def _card(card: Card) -> Text:
    if card.suit is None:
        return Text("★", "red") if card.rank is Rank.BIG_JOKER else Text("☆")
    face = "10" if card.rank is Rank.TEN else str(card.rank)
    return Text(_SYMBOLS[card.suit] + face, "red" if card.suit in (Suit.HEARTS, Suit.DIAMONDS) else "")
