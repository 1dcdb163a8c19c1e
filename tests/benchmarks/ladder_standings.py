"""How quick is a ladder of 500 entrants and 100,000 encounters? Run `python -m tests.benchmarks.ladder_standings`.

The encounters are stored by the server's own code, with results drawn from known strengths in place of play.
"""

import asyncio
import tempfile
import time
from pathlib import Path
from random import Random
from statistics import median

from guandan.client import Client, Ladders
from guandan.server.ladders import encounters, entrants
from guandan.server.ladders.state import RATED, LadderState
from guandan.server.play_time import wall_ms
from guandan.server.ratings.samples import expected_share
from guandan.server.store.ladders import Changes, LadderStore
from guandan.server.store.sqlite import SqliteDatabase
from guandan.server.tournaments.results import PairScore
from guandan.v1 import ladder_pb2 as pb
from guandan.v1 import tournament_pb2
from tests.ladders.support import open_ladder
from tests.processes import ServerProcess

ENTRANTS, ROUNDS, ENCOUNTERS = 500, 10, 100_000
COUNTS = tournament_pb2.Standing(deals=2, tally={"actions": 100, "think_ms": 100})


def drawn_pair(random, lead):
    share = sum(random.random() < expected_share(lead) for _ in range(3)) * 4
    match_ids = [f"0123456789abcdef-1-{table}" for table in (1, 2)]
    pair = tournament_pb2.Pair(
        match_ids=match_ids, scores=[share / 12, 1 - share / 12], net_levels=[share - 6, 6 - share]
    )
    return pair, PairScore((COUNTS, COUNTS), (share, 12 - share))


async def fill(path, ladder_id, rounds=ROUNDS):
    """In each round, every entrant submits a new version."""
    database, random = SqliteDatabase(Path(path)), Random(1)
    store = LadderStore(database)
    state = LadderState(await store.load(ladder_id))
    for number in range(ENTRANTS):
        state.add_entrant(f"entrant {number}")
    strengths = [0, *(random.gauss(0, 300) for _ in range(ENTRANTS))]
    for _ in range(rounds):
        for record in state.entrants[1:]:
            version = state.add_version(record.entrant.number)
            version.submitted_at = state.record.revision
            entrants.record_check(state, version, rejection="", think_ms=1)
        active = state.active_versions()
        for _ in range(ENCOUNTERS // ROUNDS):
            first, second = random.sample(range(len(active)), 2)
            job = encounters.add_encounter(state, RATED, [active[first], active[second]], wall_ms())
            played = [drawn_pair(random, strengths[first] - strengths[second]) for _ in range(state.settings.boards)]
            encounters.end_attempt(state, job, played, wall_ms(), was_disturbed=False)
        state.record.revision += 1
        await store.commit(state.record, state.changes)
        state.changes = Changes()
    await database.close()


async def timed(call):
    started = time.perf_counter()
    await call
    return 1000 * (time.perf_counter() - started)


async def measure(server):
    async with Client(server.start().grpc_address, server.admin_token) as admin:
        ladder = await open_ladder(admin, boards=5)
        server.stop()
        await fill(server.database, ladder.id)
        started = time.perf_counter()
        server.start()
        print(f"The server started in {time.perf_counter() - started:.1f} s")
    async with Client(server.grpc_address, server.admin_token) as admin:
        calls = Ladders(admin)
        await calls.get_ladder(ladder.id)
        print(f"The first standings: {await timed(calls.get_ladder_standings(ladder.id)):.0f} ms")
        runner, times = pb.Runner(name="benchmark", cores=1), {"standings": [], "worst losses": [], "claim": []}
        for number in range(1, 101):
            # Each change empties the cache of the standings, and this kind makes the server fit the ratings again.
            await calls.set_entrant_state(ladder.id, number, pb.ENTRANT_STATE_WITHDRAWN)
            times["standings"].append(await timed(calls.get_ladder_standings(ladder.id)))
            times["worst losses"].append(
                await timed(anext(calls.list_encounters(ladder.id, entrant=number, worst_first=True)))
            )
            times["claim"].append(await timed(calls.claim_job(ladder.id, runner)))
            await asyncio.sleep(0.2)
        for name, each in times.items():
            print(
                f"{name}, just after a change: median {median(each):.0f} ms, slowest of {len(each)} {max(each):.0f} ms"
            )
        assert len((await calls.get_ladder_standings(ladder.id)).rows) == ENTRANTS + 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ServerProcess(folder) as process:
        asyncio.run(measure(process))
