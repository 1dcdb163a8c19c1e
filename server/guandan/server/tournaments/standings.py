"""The standings that a ledger comes to."""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Mapping, Sequence

from guandan.server.ratings.samples import WHOLE, Samples
from guandan.server.tournaments.ledger import Ledger
from guandan.v1 import match_pb2
from guandan.v1 import tournament_pb2 as pb


async def standings_of(ledger: Ledger, names: Sequence[str], withdrawn: Collection[int] = ()) -> pb.Standings:
    """The standings as of the call. The ratings are fitted in a thread, while the ledger moves on."""
    rows, keys = _rows(ledger, names, withdrawn), _sort_keys(ledger)
    standings = pb.Standings(encounters=_encounters(ledger), sprt=ledger.sprt)
    samples = {entries: line.samples for (_, entries), line in ledger.encounters.items() if line.samples.count}
    ratings = await asyncio.to_thread(_rate, samples) if samples else {}
    for entry, rating in ratings.items():
        rows[entry].rating.CopyFrom(rating)
    if ledger.settings.format == pb.FORMAT_GAUNTLET:
        # The first entry's share is against the whole field, and the others' only against it.
        keys = [(row.rating.elo if row.HasField("rating") else -float("inf"), *keys[row.entry]) for row in rows]
    for row in rows:
        row.rank = 1 + sum(key > keys[row.entry] for key in keys)
    standings.rows.extend(sorted(rows, key=lambda row: row.rank))
    return standings


def _rate(samples: Mapping[tuple[int, int], Samples]) -> dict[int, pb.Rating]:
    from guandan.server.ratings.bradley_terry import rate

    return rate(samples)


def _sort_keys(ledger: Ledger) -> list[tuple[float, ...]]:
    """Greatest first."""
    if ledger.settings.format == pb.FORMAT_SWISS:
        return ledger.swiss_keys()
    means = [shares / max(pairs, 1) for pairs, shares in ledger.pairs_and_shares()]
    points = ledger.half_points()
    if ledger.settings.format == pb.FORMAT_KNOCKOUT:
        # Each round survived, by a win or a bye, is a point.
        return list(zip(points, means, strict=True))
    # A match that is forfeited early costs fewer levels than one that is played out and lost.
    return [
        (means[entry], points[entry], -own.forfeits, own.matches_won, own.net_levels)
        for entry, own in enumerate(ledger.counts)
    ]


def _rows(ledger: Ledger, names: Sequence[str], withdrawn: Collection[int]) -> list[pb.Standing]:
    rows, points = [], ledger.half_points()
    for entry, (pairs, shares) in enumerate(ledger.pairs_and_shares()):
        own = ledger.counts[entry]
        tally = match_pb2.Tally(
            actions=own.actions,
            think_ms=own.think_ms,
            longest_think_ms=own.longest_think_ms,
            timeouts=own.timeouts + own.absences,
            illegal=own.illegal,
            crashes=own.crashes,
        )
        rows.append(
            pb.Standing(
                entry=entry,
                name=names[entry],
                pairs=pairs,
                score=shares / (WHOLE * max(pairs, 1)),
                points=points[entry] / 2,
                deals=own.deals,
                first_outs=own.first_outs,
                net_levels=own.net_levels,
                matches_won=own.matches_won,
                tally=tally,
                forfeits=own.forfeits,
                absences=own.absences,
                withdrawn=entry in withdrawn,
            )
        )
    return rows


def _encounters(ledger: Ledger) -> list[pb.Encounter]:
    encounters = [
        pb.Encounter(
            round=number,
            entries=entries,
            pairs=line.pairs,
            scores=[share / (WHOLE * max(line.pairs, 1)) for share in line.shares],
            finished=line.is_finished,
            winner=line.winner,
        )
        for (number, entries), line in ledger.encounters.items()
    ]
    for stage in ledger.schedule.stages:
        encounters += [pb.Encounter(round=stage.round, entries=[bye], finished=True, winner=bye) for bye in stage.byes]
    return sorted(encounters, key=lambda encounter: encounter.round)
