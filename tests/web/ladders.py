"""A ladder whose runner is the test itself, so that no process has to start."""

import asyncio
import traceback
from urllib.parse import urlencode

from guandan.bots import STRATEGIES
from guandan.client import Ladders
from guandan.client.serving import serve_strategy
from guandan.v1 import ladder_pb2

MARKUP = "<img src=x onerror=alert(1)>"
RUNNER = ladder_pb2.Runner(name=f"bench {MARKUP}", cores=2)


async def open_ladder(admin, folder, **settings):
    patient = {"move_ms": 60_000, "ready_ms": 60_000}
    chosen = {"title": "Spring Ladder", "boards": 1, "final_boards": 1, "clock": patient, **settings}
    return HostedLadder(admin, folder, await Ladders(admin).create_ladder(ladder_pb2.LadderSettings(**chosen)))


class HostedLadder:
    """A submission that compiles passes its check. It plays as the built-in that its text names, or as `greedy`."""

    def __init__(self, client, folder, created):
        self._client, self._folder = client, folder
        self.id, self.invite, self.host_token = created.ladder.id, created.invite, created.host_token
        self.host = Ladders(client)

    def link(self, **query):
        return f"#/ladder/{self.id}?{urlencode(query)}".removesuffix("?")

    async def enter(self, name, *strategies):
        """The token of a new entrant, with a checked version for each strategy."""
        token = (await Ladders(self._client.with_token("")).join_ladder(self.id, self.invite, name)).token
        for strategy in strategies:
            await self.submit(token, f"# {strategy}")
        return token

    async def submit(self, token, code, file_name="bot.py"):
        (file := self._folder / file_name).write_text(code)
        await Ladders(self._client.with_token(token)).submit(self.id, file)

    async def encounters(self):
        return [encounter async for encounter in self.host.list_encounters(self.id)]

    async def work(self, encounters=0):
        """Does the jobs that wait, and then plays so many more encounters."""
        while (await self.host.get_queue(self.id)).jobs:
            await self._do_job()
        for _ in range(encounters):
            await self._do_job()

    async def _do_job(self):
        async with asyncio.timeout(60):
            while not (claim := await self.host.claim_job(self.id, RUNNER)).HasField("job"):
                await asyncio.sleep(0.02)
        if claim.job.HasField("check"):
            await self.host.finish_job(self.id, claim.lease, rejection=await self._check(claim.versions[0]))
            return
        started = await self.host.start_encounter(self.id, claim.lease)
        async with asyncio.TaskGroup() as slots:
            for version, tokens in zip(claim.versions, started.entry_tokens, strict=True):
                for token in tokens.slot_tokens:
                    strategy = STRATEGIES.get((await self._code_of(version)).strip("# "), STRATEGIES["greedy"])
                    slots.create_task(serve_strategy(strategy, self._client, token))
            async for _ in self._client.watch_tournament(started.tournament_id):
                pass
        logs = [f"{side.name} is thinking {MARKUP}\n" for side in claim.job.encounter.sides]
        await self.host.finish_job(self.id, claim.lease, logs=logs)

    async def _code_of(self, version):
        return (await self.host.download_part(self.id, version.entrant, version.number, 0)).decode()

    async def _check(self, version):
        try:
            compile(await self._code_of(version), version.file_name, "exec")
        except SyntaxError as error:
            return "".join(traceback.format_exception(error, limit=0))
        return ""
