"""Turns a match's events into its log."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from guandan.engine.events import (
    CardChosen,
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
    origin: Mapping[str, str] | None = None,
    forfeits: Mapping[int, str] | None = None,
    server_moves: Mapping[int, str] | None = None,
) -> dict[str, Any]:
    """The log of a match, from events not filtered by `seen_by`. It shows every hand, even of a deal in play.

    `secret_hash` and `secret` are hexadecimal. `ended` says why the events stop before the match's end:
    "forfeit", "aborted" or, by default, "playing". `given_hands` marks a first deal that was not shuffled.
    `origin` holds the ids and times. `forfeits` gives the reason by seat. `server_moves` gives the reason for each
    move that its player did not choose, by the index in `events` of its `Played` or `CardChosen`.
    """
    deals: list[dict[str, Any]] = []
    end: MatchEnded | None = None
    reason_by_giver: dict[int, str | None] = {}
    for index, event in enumerate(events):
        reason = server_moves.get(index) if server_moves else None
        if isinstance(event, DealStarted):
            deals.append(_start_deal(event, is_first=not deals))
        elif isinstance(event, MatchEnded):
            end = event
        elif isinstance(event, CardChosen):
            reason_by_giver[event.seat] = reason
        else:
            _add_to_deal(deals[-1], event)
            if isinstance(event, Played):
                _mark(deals[-1], "actions", len(deals[-1]["actions"]) - 1, reason)
            elif isinstance(event, (TributePaid, CardsReturned)):
                part = "tribute" if isinstance(event, TributePaid) else "returns"
                for place, transfer in enumerate(event.transfers):
                    _mark(deals[-1], part, place, reason_by_giver.pop(transfer.giver, None))
    optional = {
        "origin": dict(origin or {}),
        "switches": rules.overrides,
        "all_switches": {name: getattr(rules, name) for name in SWITCHES},
        "players": list(players or ()),
        "secret_hash": secret_hash,
        "secret": secret,
        "given_hands": given_hands,
        "ended": ended or (None if end else "playing"),
        "forfeits": [{"seat": seat, "reason": why} for seat, why in sorted((forfeits or {}).items())],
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


def _mark(deal: dict[str, Any], part: str, index: int, reason: str | None) -> None:
    if reason is not None:
        mark = {"in": part, "index": index, "seat": deal[part][index][0], "reason": reason}
        deal.setdefault("server_moves", []).append(mark)


def _action(played: Played) -> list[Any]:
    if played.action.is_pass:
        return [played.seat, PASS_NAME]
    action = [played.seat, *write_move(played.action)]
    return [*action, {"reported": False}] if played.missed_report else action


def _transfers(transfers: tuple[Transfer, ...]) -> list[list[Any]]:
    return [[giver, receiver, card.name] for giver, receiver, card in transfers]
