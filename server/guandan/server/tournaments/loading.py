"""Loads a tournament's results from its stored sums and the matches that those lack, and keeps the sums up to date.

The sums are made only from what is read here, never from a director's memory. So it does not matter who played a
table, or what became of a commit: they may lack pairs, but hold none that the database does not.
"""

import hashlib
from collections.abc import AsyncIterator, Collection
from contextlib import suppress
from typing import Final, NamedTuple

from guandan.internal.v1.storage_pb2 import ResultSums, TournamentRecord
from guandan.server.errors import StoreFailed
from guandan.server.store.tournaments import TournamentStore
from guandan.server.tournaments.pairs import StoredPair, begun_pairs, match_ids, pair_number
from guandan.server.tournaments.results import TournamentResults, score_pair
from guandan.server.tournaments.schedule import Fixture, PairNumbers
from guandan.v1.tournament_pb2 import Tournament

_FEWEST_PAIRS_BETWEEN_SAVES: Final = 250
# A save goes through every encounter, which takes as long for this many as reading one pair does.
_ENCOUNTERS_PER_PAIR: Final = 8
_MOST_LATEST_MATCHES: Final = 10_000


class Loaded(NamedTuple):
    results: TournamentResults
    """With every pair that is over."""
    begun: set[int]
    """The numbers of the pairs that have begun. Those that the results count as done may be left out."""
    in_play: list[Fixture]


def pairs_between_saves(results: TournamentResults) -> int:
    return max(_FEWEST_PAIRS_BETWEEN_SAVES, len(results.encounters) // _ENCOUNTERS_PER_PAIR)


async def load_results(store: TournamentStore, record: TournamentRecord, running: Collection[Fixture] = ()) -> Loaded:
    """Stores new sums if it had to read many pairs.

    The `running` fixtures count as begun and are otherwise left out, since the caller will hear of their ends.
    """
    tournament_id, results = record.tournament.id, TournamentResults.scheduled_in(record)
    loaded = Loaded(results, {fixture.number for fixture in running}, [])
    if not record.stages:
        return loaded
    sums, last_ending = await store.sums(tournament_id)
    if sums and _can_start_from(sums, record, running):
        results.start_from(sums)
    pairs_summed, later = results.pairs_done, []
    async for pair in _pairs_not_done(store, tournament_id, results, running):
        loaded.begun.add(pair.fixture.number)
        if pair.is_over and pair.end_number and last_ending and pair.end_number <= last_ending.number:
            _record(results, pair)
        else:
            later.append(pair)
    if last_ending and results.pairs_done - pairs_summed >= pairs_between_saves(results):
        sums = results.sums()
        sums.stages, sums.basis = len(record.stages), _basis(record, len(record.stages))
        # Older sums are as true, so a database that refuses writes need not keep anyone from reading.
        with suppress(StoreFailed):
            await store.save_sums(tournament_id, sums, last_ending)
    for pair in later:
        if pair.is_over:
            _record(results, pair)
        else:
            loaded.in_play.append(pair.fixture)
    return loaded


def _can_start_from(sums: ResultSums, record: TournamentRecord, running: Collection[Fixture]) -> bool:
    """Not if they hold a running pair, which the caller would count again."""
    summed = PairNumbers(sums.pair_numbers)
    return sums.basis == _basis(record, sums.stages) and not any(fixture.number in summed for fixture in running)


def _basis(record: TournamentRecord, stages: int) -> bytes:
    """A hash of what the sums over the first stages depend on. A later stage matters only if it replays a pair."""
    basis = TournamentRecord(
        tournament=Tournament(settings=record.tournament.settings),
        stages=[stage for index, stage in enumerate(record.stages) if index < stages or stage.replays],
        disqualified=record.disqualified,
    )
    return hashlib.sha256(basis.SerializeToString()).digest()


async def _pairs_not_done(
    store: TournamentStore, tournament_id: str, results: TournamentResults, running: Collection[Fixture]
) -> AsyncIterator[StoredPair]:
    """Those that have begun. The latest matches name most, and the schedule is searched only for the rest."""
    schedule, left_out = results.schedule, {fixture.number for fixture in running}
    running_ids = [match_id for fixture in running for match_id in match_ids(tournament_id, fixture)]
    unread = await store.count_matches(tournament_id, running_ids) - results.matches_done
    if unread <= 0:
        return
    latest_ids = await store.latest_match_ids(tournament_id, min(2 * unread + len(running_ids), _MOST_LATEST_MATCHES))
    latest = {number for number in map(pair_number, latest_ids) if number <= schedule.pairs}
    others = (number for number in range(1, schedule.pairs + 1) if number not in latest)
    for numbers in (sorted(latest), others):
        fixtures = schedule.not_done(number for number in numbers if number not in left_out)
        async for pair in begun_pairs(store, tournament_id, fixtures, unread):
            unread -= len(pair.tables)
            yield pair


def _record(results: TournamentResults, pair: StoredPair) -> None:
    results.record(pair.fixture, score_pair(pair.tables, boards=bool(results.settings.boards)))
