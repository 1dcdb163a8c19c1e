"""Runs are the plays with ranks in a row. A rank's *step* is its position in that row: 2 to 14, or 1 for a low ace."""

from typing import Final

from guandan.engine.actions import Kind
from guandan.engine.cards import LEVELS, Rank
from guandan.engine.rules import Rules

TOP_STEP: Final = 14
# Indexed by step. Step 0 does not exist, so the first entry is unused.
RANK_AT_STEP: Final[tuple[Rank, ...]] = (Rank.ACE, Rank.ACE, *LEVELS)

# By kind: the width, which is the number of cards of each rank, and the fewest ranks.
RUN_SHAPES: Final = {
    Kind.STRAIGHT: (1, 5),
    Kind.CONSECUTIVE_PAIRS: (2, 3),
    Kind.CONSECUTIVE_TRIPLES: (3, 2),
    Kind.STRAIGHT_FLUSH: (1, 5),
}


def lowest_step(rules: Rules) -> int:
    return 1 if rules.low_runs else 3


def first_step(rank: int) -> int:
    """The step on which a run of this rank starts."""
    return 1 if rank == TOP_STEP else rank


def most_ranks(kind: Kind, rules: Rules) -> int:
    if kind is Kind.CONSECUTIVE_PAIRS:
        may_be_long = rules.long_consecutive_pairs
    elif kind is Kind.CONSECUTIVE_TRIPLES:
        may_be_long = rules.long_consecutive_triples
    else:
        may_be_long = rules.long_straights
    # Thirteen at most, so that no run has an ace at both ends.
    return len(LEVELS) if may_be_long else RUN_SHAPES[kind][1]
