"""Repeatable chance: the same seed and view give the same draw in any process."""

from __future__ import annotations

from hashlib import blake2b
from typing import SupportsIndex

from guandan.engine import View
from guandan.engine.cards import as_int


def draw(view: View, seed: SupportsIndex) -> int:
    """A 64-bit number for this decision. It ignores `seats_to_act`, which depends on timing in a double tribute."""
    moment = b"%d %d %d %d %d " % (as_int(seed), view.deal_number, view.seat, view.phase, len(view.history))
    return int.from_bytes(blake2b(moment + bytes(view.hand), digest_size=8).digest(), "big")
