"""Turns a match's events into its log."""

from collections.abc import Iterable, Sequence
from typing import Any

from guandan.engine.events import (
    CardsReturned,
    DealEnded,
    DealStarted,
    Event,
    MatchEnded,
    Played,
    PlayStarted,
    Transfer,
    TributePaid,
)
from guandan.engine.logs.moves import PASS_NAME, write_move
from guandan.engine.rules import SWITCHES, Rules


def match_log(
    rules: Rules,
    events: Iterable[Event],
    *,
    players: Sequence[str] | None = None,
    secret_hash: str | None = None,
    secret: str | None = None,
    ended: str | None = None,
    given_hands: bool = False,
) -> dict[str, Any]:
    """The log of a match, from events not filtered by `seen_by`. It shows every hand, even of a deal in play.

    `secret_hash` and `secret` are hexadecimal. `ended` says why the events stop before the match's end:
    "forfeit", "aborted" or, by default, "playing". `given_hands` marks a first deal that was not shuffled.
    """
    deals: list[dict[str, Any]] = []
    end: MatchEnded | None = None
    for event in events:
        if isinstance(event, DealStarted):
            deals.append(_start_deal(event, is_first=not deals))
        elif isinstance(event, MatchEnded):
            end = event
        else:
            _add_to_deal(deals[-1], event)
    optional = {
        "switches": rules.overrides,
        "all_switches": {name: getattr(rules, name) for name in SWITCHES},
        "players": list(players or ()),
        "secret_hash": secret_hash,
        "secret": secret,
        "given_hands": given_hands,
        "ended": ended or (None if end else "playing"),
    }
    return {
        "rules": rules.preset,
        **{key: value for key, value in optional.items() if value},
        "winner": end.winner if end else None,
        "deals": deals,
    }


def _start_deal(start: DealStarted, is_first: bool) -> dict[str, Any]:
    deal: dict[str, Any] = {"level": str(start.level), "team_levels": list(map(str, start.team_levels))}
    if is_first and start.level_team is not None:
        deal["level_team"] = start.level_team
    if is_first and start.previous_order:
        deal["previous_order"] = list(start.previous_order)
    hands = [[card.name for card in hand] for hand in start.hands]
    return deal | {"hands": hands, "tribute": [], "returns": [], "leader": None, "actions": []}


def _add_to_deal(deal: dict[str, Any], event: Event) -> None:
    if isinstance(event, Played):
        deal["actions"].append(_action(event))
    elif isinstance(event, TributePaid):
        deal["tribute"] = _transfers(event.transfers)
    elif isinstance(event, CardsReturned):
        deal["returns"] = _transfers(event.transfers)
    elif isinstance(event, PlayStarted):
        deal["leader"] = event.leader
    elif isinstance(event, DealEnded):
        deal["order"] = list(event.order)
        deal["levels_after"] = list(map(str, event.team_levels))


def _action(played: Played) -> list[Any]:
    if played.action.is_pass:
        return [played.seat, PASS_NAME]
    action = [played.seat, *write_move(played.action)]
    return [*action, {"reported": False}] if played.missed_report else action


def _transfers(transfers: tuple[Transfer, ...]) -> list[list[Any]]:
    return [[giver, receiver, card.name] for giver, receiver, card in transfers]
