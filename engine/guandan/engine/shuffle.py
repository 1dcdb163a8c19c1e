"""Provably fair deals: everything random in a match follows from one 256-bit secret.

docs/rules.md gives the method, so that anyone can check a finished match in any language.
"""

import hashlib
import hmac
from typing import Final, SupportsIndex

from guandan.engine.cards import DECK, HAND_SIZE, as_int
from guandan.engine.events import Hands
from guandan.engine.seats import SEATS

SECRET_BYTES: Final = 32
_TAG_BYTES: Final = 16


def secret_from_seed(seed: SupportsIndex) -> bytes:
    """For repeatable runs only: whoever guesses the seed knows every hand."""
    return hashlib.sha256(f"guandan seed {as_int(seed)}".encode()).digest()


def secret_hash(secret: bytes) -> str:
    """Published before play, so that players can later check that the secret was not changed."""
    return hashlib.sha256(secret).hexdigest()


def derive(secret: bytes, label: str) -> bytes:
    """32 bytes that reveal nothing about the secret or about any other label."""
    return hmac.digest(secret, label.encode(), "sha256")


def deal_hands(secret: bytes, number: int) -> Hands:
    """The four hands of a deal, counted from 1: the deck sorted by a random tag for each card."""
    stream = hashlib.shake_256(derive(secret, f"deal {number}")).digest(len(DECK) * _TAG_BYTES)
    tags = [stream[offset : offset + _TAG_BYTES] for offset in range(0, len(stream), _TAG_BYTES)]
    cards = [DECK[place] for place in sorted(range(len(DECK)), key=tags.__getitem__)]
    return tuple(tuple(cards[seat * HAND_SIZE : (seat + 1) * HAND_SIZE]) for seat in SEATS)


def first_leader(secret: bytes) -> int:
    return derive(secret, "leader")[0] % len(SEATS)
