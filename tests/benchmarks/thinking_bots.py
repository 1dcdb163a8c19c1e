"""Do built-in bots hold up other tables? Run `python -m tests.benchmarks.thinking_bots`.

Ten tables of remote bots are measured alone, and beside 100 tables of the heuristic that never pause, three times each.
"""

import asyncio
import json
import tempfile
from statistics import median

from guandan.client import Client, built_in_bot
from guandan.v1 import match_pb2
from tests.processes import ServerProcess, run_guandan


def measure_p99_ms(server):
    load = ["--only", "per-seat", "--tables", 10, "--think-ms", 100, "--seconds", 8]
    run = run_guandan("bench", "--json", "--server", server.grpc_address, f"--token={server.admin_token}", *load)
    return json.loads(run.stdout)["per_seat_p99_ms"]


async def measure_beside_heuristic(server):
    async with Client(server.grpc_address, server.admin_token) as client:
        players, settings = [built_in_bot("heuristic")] * 4, match_pb2.MatchSettings(pace_ms=0)
        created = await asyncio.gather(*(client.create_match(players, settings=settings) for _ in range(100)))
        p99_ms = await asyncio.to_thread(measure_p99_ms, server)
        # This fails for a match that has finished, so all of them were playing throughout.
        await asyncio.gather(*(client.abort_match(each.match.id) for each in created))
    return p99_ms


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=".") as folder, ServerProcess(folder) as process:
        process.start()
        quiet, busy = zip(
            *((measure_p99_ms(process), asyncio.run(measure_beside_heuristic(process))) for _ in range(3)), strict=True
        )
    print(f"p99 in ms: {quiet} alone, {busy} beside the heuristic; {median(busy) / median(quiet):.1f} times")
