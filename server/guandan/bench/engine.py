"""The engine alone, in CPU time."""

from __future__ import annotations

import random
import time
from itertools import count
from typing import Final

from guandan.engine import Match, Rank, Rules, legal_plays, parse_cards

_HEAVY_HAND: Final = "H2 H2 C3 " + " ".join(suit + rank for suit in "SD" for rank in "3456789TJQKA")


def self_play_rate(seconds: float) -> float:
    """Actions a second. Each is a view, its legal list, a random choice, its judging and its events."""
    draw, rules = random.Random(0).random, Rules.competition()
    actions, seeds, began = 0, count(), time.process_time()
    while (spent := time.process_time() - began) < seconds or not actions:
        match = Match(rules, seed=next(seeds), deals=10)
        while not match.is_over:
            seat = match.seat_to_act
            legal = match.view(seat).legal_actions
            match.apply(seat, legal[int(draw() * len(legal))])
            actions += 1
    return actions / spent


def heavy_lead_ms() -> float:
    """The median time to list the leads of a `house` hand with two wilds and two whole suits."""
    hand, times = parse_cards(_HEAVY_HAND), []
    for _ in range(9):
        began = time.process_time()
        legal_plays(hand, Rank.TWO, Rules.house())
        times.append(time.process_time() - began)
    return 1000 * sorted(times)[len(times) // 2]
