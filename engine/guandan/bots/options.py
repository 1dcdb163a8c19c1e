"""The few moves worth scoring on a turn, each with the best split of the cards that it leaves."""

from typing import Final

from guandan.bots.counting import ACE, BIG_JOKER, SMALL_JOKER
from guandan.bots.planning import Planner, Split
from guandan.bots.plays import PlannedPlay, four_jokers
from guandan.engine import Kind
from guandan.engine.combinations import SMALLEST_BOMB

# Sets are taken from the best `_SPLITS_SEARCHED` splits, and one play is tried in at most `_SPLITS_PER_PLAY` splits.
_SPLITS_SEARCHED: Final = 10
_SPLITS_PER_PLAY: Final = 2
_MOST_OPTIONS: Final = 14


class Option:
    """A play, or None for a pass. `source` is the split that it is taken from, and `rest` what it leaves."""

    __slots__ = ("play", "rest", "source")

    def __init__(self, play: PlannedPlay | None, source: Split, rest: Split) -> None:
        self.play: Final = play
        self.source: Final = source
        self.rest: Final = rest


def list_options(planner: Planner, to_beat: PlannedPlay | None) -> list[Option]:
    """At most one play of each kind, size and strength, those that harm the hand least first, then any pass."""
    splits = planner.splits() if to_beat is None else planner.splits(to_beat.kind, to_beat.size)
    best: dict[tuple[Kind, int, int], Option] = {}
    tries: dict[PlannedPlay, int] = {}
    for place, split in enumerate(splits):
        plays = split.runs
        if place < _SPLITS_SEARCHED or not split.runs:
            plays = plays + _loose_plays(planner, split, to_beat)
        for play in plays:
            tried = tries.get(play, 0)
            if tried < _SPLITS_PER_PLAY and (to_beat is None or play.beats(to_beat)):
                tries[play] = tried + 1
                rest, key = planner.without_play(split, play), (play.kind, play.size, play.strength)
                if key not in best or rest.worth > best[key].rest.worth:
                    best[key] = Option(play, split, rest)
    options = sorted(best.values(), key=_harm)[:_MOST_OPTIONS]
    return options if to_beat is None else [*options, Option(None, splits[0], splits[0])]


def _harm(option: Option) -> float:
    return -option.rest.worth - (option.play.worth if option.play else 0.0)


def _loose_plays(planner: Planner, split: Split, to_beat: PlannedPlay | None) -> list[PlannedPlay]:
    """The sets and full houses in a split's loose cards that are bombs or have the size of `to_beat`."""
    loose, wilds, level = split.loose, split.wilds, planner.counter.view.level
    plays: list[PlannedPlay] = []
    for rank in planner.ranks:
        if not loose[rank] and rank != level:
            continue
        most = loose[rank] + (wilds if rank <= ACE else 0)
        for size in range(1, most + 1):
            if to_beat is None or size >= SMALLEST_BOMB or size == to_beat.size:
                plays.append(planner.set_of(rank, size))
        if most >= 3 and (to_beat is None or to_beat.kind is Kind.FULL_HOUSE):
            spare_wilds = wilds - max(0, 3 - loose[rank])
            plays += [
                planner.full_house(rank, pair) for pair in _pairs_for_full_house(planner, split, rank, spare_wilds)
            ]
    if loose[SMALL_JOKER] + loose[BIG_JOKER] == 4:
        plays.append(four_jokers(planner.counter))
    return plays


def _pairs_for_full_house(planner: Planner, split: Split, triple: int, wilds: int) -> list[int]:
    """The rank of the lowest pair. Without a pair, the lowest rank of each size of set that could supply one."""
    lowest: dict[int, int] = {}
    for rank in planner.ranks:
        held = split.loose[rank]
        if rank != triple and (held >= 2 or (held == 1 and wilds and rank <= ACE)):
            if held == 2:
                return [rank]
            lowest.setdefault(held, rank)
    return list(lowest.values())
