"""What the statistics know of an encounter. A pair is one sample, since its two tables share their cards."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Final

WHOLE: Final = 12
"""A pair is shared out in twelfths: a board's net levels run from -6 to 6. Whole numbers add up alike in any order."""

ELO_PER_LOGIT: Final = 400 / math.log(10)


@dataclass(frozen=True, slots=True)
class Samples:
    """The count, the sum and the sum of squares of the first entry's shares, in twelfths."""

    count: int = 0
    total: int = 0
    squares: int = 0

    def plus(self, share: int) -> Samples:
        return Samples(self.count + 1, self.total + share, self.squares + share * share)


def expected_share(elo_lead: float) -> float:
    return 1 / (1 + math.exp(-elo_lead / ELO_PER_LOGIT))
