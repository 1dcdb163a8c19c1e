"""Rebuilds a match from its stored log, judging nothing."""

import asyncio
from typing import Final, NamedTuple

from guandan.server.store.database import Damaged
from guandan.server.store.matches import MatchStore
from guandan.server.table import lifecycle
from guandan.server.table.change import Change, decode_change
from guandan.server.table.state import TableState

# A long log takes tens of milliseconds, which other tables should not have to wait for.
STEPS_BETWEEN_YIELDS: Final = 100


class LoadedMatch(NamedTuple):
    state: TableState
    has_gap: bool
    """The stored log lacks an entry, and `state` stops there."""


async def load_match(store: MatchStore, match_id: str) -> LoadedMatch | None:
    row = await store.find(match_id)
    if row is None:
        return None
    state, has_gap = TableState(match_id, row.header), False
    for count, entry in enumerate(await store.entries(match_id), 1):
        change = decode_change(entry)
        if has_gap := change.first_sequence > state.log.length + 1:
            break
        state.record(change)
        if count % STEPS_BETWEEN_YIELDS == 0:
            await asyncio.sleep(0)
    if not state.log.length:
        if await store.find(match_id) is None:
            # It was deleted, or the database lost it, between the two reads.
            return None
        raise Damaged("the log has no first entry")
    if has_gap and row.summary.HasField("outcome"):
        # Its hands have been revealed and its result counted, so it must not come back into play.
        ending = Change(state.log.length + 1, row.summary.end_time.ToMilliseconds())
        lifecycle.abort(state, ending)
        state.record(ending)
    return LoadedMatch(state, has_gap)


async def is_revealed(store: MatchStore, state: TableState) -> bool:
    """Whether nothing that uses the match's secret is still being played. A twin not yet created is not over."""
    twins = set(state.header.twins)
    return state.is_over and await store.ended_among(twins) == twins
