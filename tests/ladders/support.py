"""A ladder on a real server, with the test in the runner's part. A version's file just names a built-in bot."""

import asyncio
from collections import Counter
from contextlib import aclosing

from guandan.bots import STRATEGIES
from guandan.client import Ladders
from guandan.client.serving import serve_strategy
from guandan.client.stream import report_fault
from guandan.server.ladders.registry import LadderRegistry
from guandan.v1 import ladder_pb2 as pb
from guandan.v1 import organiser_pb2
from tests.server.support import until

RUNNER = pb.Runner(name="the test", cores=1)


async def open_ladder(creator, **settings):
    clock = {"move_ms": 60_000, "max_timeouts": 1}
    settings = pb.LadderSettings(**{"boards": 1, "final_boards": 1, "clock": clock, **settings})
    return OpenLadder(creator, await Ladders(creator).create_ladder(settings))


def hold_next_call(monkeypatch, owner, name, is_wanted=lambda *_: True):
    """Returns two events: the call sets the first, and then waits for the second."""
    has_begun, go_on, original = asyncio.Event(), asyncio.Event(), getattr(owner, name)

    async def held(*arguments):
        if is_wanted(*arguments) and not has_begun.is_set():
            has_begun.set()
            await go_on.wait()
        return await original(*arguments)

    monkeypatch.setattr(owner, name, held)
    return has_begun, go_on


def watch_for_next_caller(monkeypatch):
    """Returns an event that is set when a call, with its token accepted, next asks for a ladder."""
    has_come, locked_for = asyncio.Event(), LadderRegistry.locked_for
    monkeypatch.setattr(LadderRegistry, "locked_for", lambda *arguments: has_come.set() or locked_for(*arguments))
    return has_come


async def actions_of(ladder):
    names = organiser_pb2.OrganiserActionKind.Name
    return [
        (names(each.kind).removeprefix("ORGANISER_ACTION_KIND_"), each.name, each.reason)
        async for each in ladder.host.list_ladder_actions(ladder.id, page_size=2)
    ][::-1]


async def assert_rows_add_up(ladder, kind=pb.ENCOUNTER_KIND_RATED):
    """The standings, which are kept as running sums, must be what the listed encounters come to."""
    pairs, levels, rows = Counter(), Counter(), await ladder.rows(before_final=kind == pb.ENCOUNTER_KIND_RATED)
    for encounter in await ladder.encounters(kind=kind):
        for pair in encounter.pairs if encounter.state != pb.ENCOUNTER_STATE_VOID else ():
            for side, net_levels in zip(encounter.sides, pair.net_levels, strict=True):
                pairs[side.name] += not pair.is_void
                levels[side.name] += 0 if pair.is_void else net_levels
    assert {name: (row.standing.pairs, row.standing.net_levels) for name, row in rows.items()} == {
        name: (pairs[name], levels[name]) for name in rows
    }
    return rows


class OpenLadder:
    def __init__(self, client, created):
        self.created, self.id, self.invite = created, created.ladder.id, created.invite
        self.host_client = client.with_token(created.host_token)
        self.host, self.public = Ladders(self.host_client), Ladders(client.with_token(""))

    async def join(self, name, *sources):
        """Joins, and submits each source and has it checked."""
        entrant = Entered(self, await self.public.join_ladder(self.id, self.invite, name))
        for source in sources:
            await entrant.submit(source)
            await self.work(await self.claim())
        return entrant

    async def claim(self, runner=RUNNER):
        claims = []

        async def has_job():
            claims.append(await self.host.claim_job(self.id, runner))
            return claims[-1].HasField("job")

        await until(has_job)
        return claims[-1]

    async def work(self, claim, *, in_full=False, **report):
        """A check passes if the file's first word is a built-in bot. See `play` for an encounter."""
        if claim.job.HasField("check"):
            strategy = await self._strategy_of(claim.versions[0])
            report = {"rejection": "" if strategy in STRATEGIES else f"no bot {strategy}", **report}
        else:
            await self.play(claim, in_full=in_full)
        await self.host.finish_job(self.id, claim.lease, **report)

    async def play(self, claim, *, in_full=False, all_crash=False):
        """Unless `in_full`, whoever joined later crashes and forfeits, which is far quicker than playing."""
        started = await self.host.start_encounter(self.id, claim.lease)
        loser = None if in_full else max(claim.versions, key=lambda version: version.entrant)
        async with asyncio.TaskGroup() as bots:
            for version, tokens in zip(claim.versions, started.entry_tokens, strict=True):
                if version == loser or (all_crash and version.digest):
                    await report_fault(self.host_client.with_token(tokens.slot_tokens[0]), "it crashed")
                elif version.digest:
                    strategy = STRATEGIES[await self._strategy_of(version)]
                    bots.create_task(serve_strategy(strategy, self.host_client, tokens.slot_tokens))
            await self.wait_for_tournament(started.tournament_id)
        return started

    async def wait_for_tournament(self, tournament_id):
        async def has_ended():
            return (await self.host_client.get_tournament(tournament_id)).HasField("end_time")

        await until(has_ended)

    async def work_until_finished(self):
        async def is_finished():
            if (claim := await self.host.claim_job(self.id, RUNNER)).HasField("job"):
                await self.work(claim)
            return (await self.now()).state == pb.LADDER_STATE_FINISHED

        await until(is_finished)

    async def now(self):
        return (await self.host.get_ladder(self.id)).ladder

    async def rows(self, **options):
        rows = (await self.host.get_ladder_standings(self.id, **options)).rows
        return {row.standing.name: row for row in rows}

    async def encounters(self, **filters):
        async with aclosing(self.host.list_encounters(self.id, **filters)) as found:
            return [each async for each in found]

    async def _strategy_of(self, version):
        return (await self.host.download_part(self.id, version.entrant, version.number, 0)).decode().split()[0]


class Entered:
    def __init__(self, ladder, joined):
        self.number, self.token = joined.entrant.number, joined.token
        self.client = ladder.host_client.with_token(joined.token)
        self.calls = Ladders(self.client)
        self._ladder_id = ladder.id
        self._uploads = 0

    async def submit(self, source, file_name="bot.py"):
        self._uploads += 1
        data, upload_id = source.encode() if isinstance(source, str) else source, f"upload {self._uploads}"
        await self.calls.upload_part(self._ladder_id, upload_id, len(data), 0, data)
        return await self.calls.submit_version(self._ladder_id, upload_id, file_name)

    async def versions(self):
        """Each one's state, by number."""
        versions = (await self.calls.get_entrant(self._ladder_id)).versions
        return {each.number: pb.VersionState.Name(each.state).removeprefix("VERSION_STATE_") for each in versions}
