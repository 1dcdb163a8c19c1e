"""Who meets whom next, in each format. It follows from the finished stages alone."""

from collections.abc import Iterable
from itertools import chain, combinations
from typing import Final

from guandan.internal.v1.storage_pb2 import Stage
from guandan.server.tournaments.results import TournamentResults
from guandan.server.tournaments.schedule import encounters_of
from guandan.v1 import tournament_pb2 as pb

_BYE: Final = -1


def next_stage(results: TournamentResults) -> Stage | None:
    """The stage after those in the results, all of which are over, or None at the end. A Swiss round can be slow."""
    settings = results.settings
    if results.is_decided:
        return None
    if settings.format == pb.FORMAT_KNOCKOUT:
        return _knockout_stage(results)
    if settings.format == pb.FORMAT_SWISS:
        return _swiss_round(results) if results.schedule.round < settings.rounds else None
    return missing_encounters(results)


def missing_encounters(results: TournamentResults) -> Stage | None:
    """For a round robin or gauntlet: all its encounters at first, and later those of an entry that came late."""
    missing = [
        entries
        for entries in combinations(results.to_draw, 2)
        if (1, entries) not in results.encounters and (results.settings.format != pb.FORMAT_GAUNTLET or entries[0] == 0)
    ]
    return _stage(1, missing) if missing else None


def pairs_planned(results: TournamentResults) -> int:
    settings, size, schedule = results.settings, len(results.to_draw), results.schedule
    if settings.format == pb.FORMAT_SWISS:
        to_come = (settings.rounds - schedule.round) * (size // 2)
    elif not schedule.stages:
        to_come = size * (size - 1) // 2 if settings.format == pb.FORMAT_ROUND_ROBIN else size - 1
    elif settings.format == pb.FORMAT_KNOCKOUT:
        # One entry of each encounter or bye goes on, and each further encounter puts one of those out.
        stage, to_draw = _last_round(results), set(results.to_draw)
        groups = [*encounters_of(stage), *([bye] for bye in stage.byes)]
        to_come = sum(not to_draw.isdisjoint(group) for group in groups) - 1
    else:
        to_come = 0
    return schedule.pairs + max(to_come, 0) * schedule.encounter_length


def rounds_to_find_a_winner(size: int) -> int:
    return (size - 1).bit_length()


def _stage(number: int, encounters: Iterable[Iterable[int]], byes: Iterable[int] = ()) -> Stage:
    return Stage(round=number, entries=chain.from_iterable(encounters), byes=byes)


def _swiss_round(results: TournamentResults) -> Stage | None:
    """The matching without repeats that keeps the differences in points, and then in places, smallest."""
    import networkx

    size, points = len(results.to_draw), results.half_points()
    keys = results.swiss_keys()
    order = sorted(results.to_draw, key=lambda entry: keys[entry], reverse=True)
    met = {frozenset(entries) for _, entries in results.encounters}
    graph: networkx.Graph[int] = networkx.Graph()
    for (i, first), (j, second) in combinations(enumerate(order), 2):
        if frozenset((first, second)) not in met:
            graph.add_edge(first, second, weight=-((points[first] - points[second]) ** 2 * size**2 + j - i))
    if size % 2:
        # Each place costs more than all other edges together, so the lowest entry without a bye gets this one.
        step = (max(points) + 1) ** 2 * size**3
        for place, entry in enumerate(order):
            if not results.byes[entry]:
                graph.add_edge(entry, _BYE, weight=(place - size) * step)
    matching = networkx.max_weight_matching(graph, maxcardinality=True)
    encounters = sorted(sorted(entries) for entries in matching if _BYE not in entries)
    paired = set(chain.from_iterable(encounters))
    return _stage(results.schedule.round + 1, encounters, sorted(set(order) - paired)) if encounters else None


def _knockout_stage(results: TournamentResults) -> Stage | None:
    number, rounds = results.schedule.round, rounds_to_find_a_winner(results.size)
    left = set(results.to_draw)
    if number:
        last = _last_round(results)
        played = [results.encounters[number, two] for two in encounters_of(last)]
        if tied := [encounter.entries for encounter in played if not encounter.is_finished]:
            return Stage(round=number, entries=chain.from_iterable(tied), tie_break=True)
        left &= {*last.byes, *(encounter.winner for encounter in played)}
    if number == rounds or not left:
        return None
    bracket, span = [0], 2 ** (number + 1)
    for _ in range(rounds):
        # Each seed gets the weakest opponent left, so the best two can meet only in the final.
        bracket = [seed for high in bracket for seed in (high, 2 * len(bracket) - 1 - high)]
    groups = [sorted(left.intersection(bracket[start : start + span])) for start in range(0, len(bracket), span)]
    return _stage(number + 1, (two for two in groups if len(two) > 1), (one[0] for one in groups if len(one) == 1))


def _last_round(results: TournamentResults) -> Stage:
    return next(stage for stage in reversed(results.schedule.stages) if not (stage.tie_break or stage.replays))
