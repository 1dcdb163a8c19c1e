"""Reads a bot's response as a choice of cards."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, TypeGuard

from guandan.bridges.botzone.claims import is_honest, read_claim
from guandan.bridges.botzone.ids import ALL_IDS, faces_of
from guandan.bridges.child import quote_output
from guandan.client.seat_player import BotFault
from guandan.engine import Action, Choice, Kind, Phase, Rank, View, wild_card
from guandan.engine.cards import holds


@dataclass(frozen=True)
class Response:
    """What a bot answered, and what that means."""

    value: Any
    ids: list[int]
    claim: list[int]
    choice: Choice

    def is_of(self, action: Action) -> bool:
        cards, kind, rank = self.choice
        return sorted(cards) == sorted(action.cards) and kind in (None, action.kind) and rank in (None, action.rank)


def read_response(value: Any, view: View, held: list[int]) -> Response:
    """An illegal move is left for the server to refuse. What only the ids or the claim show is a `BotFault`."""
    if view.phase is not Phase.PLAY:
        if not _is_ids(value):
            raise bad_response(value, "which is not [id]")
        response = Response(value, value, value, Choice(faces_of(value)))
    elif value in ([], [[], []]):
        response = Response(value, [], [], Choice((), Kind.PASS))
    elif isinstance(value, list) and len(value) == 2 and all(map(_is_ids, value)):
        response = Response(value, value[0], value[1], _declare(value, view.level))
    else:
        raise bad_response(value, "which is not [action, claim] with ids from 0 to 107")
    if holds(view.hand, response.choice.cards) and len(set(response.ids) & set(held)) < len(response.ids):
        raise bad_response(value, "which names the wrong copy of a card")
    return response


def bad_response(value: Any, problem: str) -> BotFault:
    return BotFault(f"the bot answered {quote_output(json.dumps(value).encode())}, {problem}")


def _is_ids(value: Any) -> TypeGuard[list[int]]:
    return (
        isinstance(value, list)
        and len(value) <= len(ALL_IDS)
        and all(type(each) is int and each in ALL_IDS for each in value)
    )


def _declare(value: list[list[int]], level: Rank) -> Choice:
    ids, claim = value
    cards, wild = faces_of(ids), wild_card(level)
    if not is_honest(claim, ids, level):
        raise bad_response(value, "whose claim does not match its cards")
    if wild not in cards:
        return Choice(cards)
    claimed = read_claim(claim)
    if claimed is None:
        raise bad_response(value, "whose claim is no combination")
    # Wilds on their own are level cards, whatever they claim.
    return Choice(cards, claimed.kind, None if set(cards) == {wild} else claimed.rank)
