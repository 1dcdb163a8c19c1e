"""Who meets whom next, in each format. It follows from the finished stages alone."""

from collections.abc import Iterable
from itertools import chain, combinations
from typing import Final

from guandan.internal.v1.storage_pb2 import Stage
from guandan.server.tournaments.results import TournamentResults
from guandan.v1 import tournament_pb2 as pb

_BYE: Final = -1


def next_stage(results: TournamentResults) -> Stage | None:
    """The stage after those in the results, all of which are over, or None at the end. A Swiss round can be slow."""
    settings, entries, stages = results.settings, range(results.size), results.schedule.stages
    if results.is_decided:
        return None
    if settings.format == pb.FORMAT_KNOCKOUT:
        return _knockout_stage(results)
    if settings.format == pb.FORMAT_SWISS:
        return _swiss_round(results) if len(stages) < settings.rounds else None
    if stages:
        return None
    if settings.format == pb.FORMAT_GAUNTLET:
        return _stage(1, ((0, other) for other in entries[1:]))
    return _stage(1, combinations(entries, 2))


def pairs_planned(results: TournamentResults) -> int:
    settings, size, schedule = results.settings, results.size, results.schedule
    drawn = sum(len(stage.entries) // 2 for stage in schedule.stages if not stage.tie_break)
    if settings.format == pb.FORMAT_SWISS:
        to_come = (settings.rounds - len(schedule.stages)) * (size // 2)
    elif settings.format == pb.FORMAT_ROUND_ROBIN:
        to_come = size * (size - 1) // 2 - drawn
    else:
        to_come = size - 1 - drawn
    return schedule.pairs + max(to_come, 0) * schedule.encounter_length


def rounds_to_find_a_winner(size: int) -> int:
    return (size - 1).bit_length()


def _stage(number: int, encounters: Iterable[Iterable[int]], byes: Iterable[int] = ()) -> Stage:
    return Stage(round=number, entries=chain.from_iterable(encounters), byes=byes)


def _swiss_round(results: TournamentResults) -> Stage:
    """The matching without repeats that keeps the differences in points, and then in places, smallest."""
    import networkx

    size, points = results.size, results.half_points()
    keys = results.swiss_keys()
    order = sorted(range(size), key=lambda entry: keys[entry], reverse=True)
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
    return _stage(len(results.schedule.stages) + 1, encounters, sorted(set(order) - paired))


def _knockout_stage(results: TournamentResults) -> Stage | None:
    bracket, rounds = [0], rounds_to_find_a_winner(results.size)
    for _ in range(rounds):
        # Each seed gets the weakest opponent left, so the best two can meet only in the final.
        bracket = [seed for high in bracket for seed in (high, 2 * len(bracket) - 1 - high)]
    for number in range(1, rounds + 1):
        seeds = [(min(two), max(two)) for two in zip(bracket[::2], bracket[1::2], strict=True)]
        encounters = [(high, low) for high, low in seeds if low < results.size]
        if (number, encounters[0]) not in results.encounters:
            return _stage(number, encounters, (high for high, low in seeds if low >= results.size))
        winners = {two: results.encounters[number, two].winner for two in encounters}
        if tied := [two for two, winner in winners.items() if winner is None]:
            return Stage(round=number, entries=chain.from_iterable(tied), tie_break=True)
        bracket = [two[0] if (winner := winners.get(two)) is None else winner for two in seeds]
    return None
