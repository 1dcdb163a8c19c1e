"""`TournamentService`: creating, entering, steering and following tournaments. It inherits the controls."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Final

from guandan.internal.v1.storage_pb2 import TournamentRecord
from guandan.server.access.callers import Caller, Grant, Role
from guandan.server.access.endpoints import ADMIN, ANYONE, CREATORS, HOSTS, rpc
from guandan.server.access.tokens import NewToken, TokenDeriver
from guandan.server.errors import Refused, unavailable
from guandan.server.play_time import wall_ms
from guandan.server.services.requests import hash_of, next_page_token, page_number, page_size, secret_for
from guandan.server.services.tournament_controls import TournamentControls
from guandan.server.store.tournaments import SideWrites
from guandan.server.tournaments import controls, setup
from guandan.server.tournaments.controls import require_state
from guandan.server.tournaments.director import Edit, Snapshot
from guandan.server.tournaments.pairs import list_pairs, slot_grants
from guandan.v1 import organiser_pb2 as kinds
from guandan.v1 import stream_pb2, tournament_pb2
from guandan.v1 import tournament_service_pb2 as pb
from guandan.v1.organiser_pb2 import OrganiserAction
from guandan.v1.tournament_pb2 import TOURNAMENT_STATE_CANCELLED as CANCELLED
from guandan.v1.tournament_pb2 import TOURNAMENT_STATE_OPEN as OPEN
from guandan.v1.tournament_pb2 import TOURNAMENT_STATE_PAUSED as PAUSED
from guandan.v1.tournament_pb2 import TOURNAMENT_STATE_RUNNING as RUNNING

_LONGEST_CANCEL_SECONDS: Final = 10
# Well under the 4 MB that a gRPC client accepts by default. One tournament takes at most 70 kB.
_PAGE_BYTES: Final = 1_000_000


class TournamentService(TournamentControls):
    descriptor = pb.DESCRIPTOR.services_by_name["TournamentService"]

    @rpc(CREATORS)
    async def create_tournament(
        self, request: pb.CreateTournamentRequest, caller: Caller
    ) -> pb.CreateTournamentResponse:
        derived = self._tokens.deriver(caller, "CreateTournament", request.request_id)
        is_seeded = request.HasField("seed")
        tournament = tournament_pb2.Tournament(
            id=derived.id(), state=OPEN, settings=setup.complete_settings(request.settings), prearranged=is_seeded
        )
        tournament.ladder_id = caller.grant.scope if caller.is_admin else ""
        tournament.create_time.FromMilliseconds(wall_ms())
        for entry in request.entries:
            setup.add_entry(tournament, setup.complete_entry(entry))
        try:
            setup.check_new_names([entry.name for entry in tournament.entries])
        except Refused:
            # A retry is still answered for a tournament that was stored before such names were refused.
            if await self._registry.store.find(tournament.id) is None:
                raise
        if request.start:
            setup.start(tournament)
        record = TournamentRecord(
            tournament=tournament,
            secret=secret_for(request),
            creator=caller.creator_key,
            request_hash=hash_of(request),
        )
        host = derived.token(Grant(Role.HOST, tournament.id))
        slots = [_slot_tokens(derived, tournament, entry) for entry in range(len(tournament.entries))]
        stored = await self._registry.create(record, [host, *(token for own in slots for token in own)])
        if stored.request_hash != record.request_hash:
            raise Refused("ALREADY_EXISTS", "this request_id was used for a different tournament: use a new one")
        return pb.CreateTournamentResponse(
            tournament=self._show(stored), host_token=host.secret, entry_tokens=map(_as_message, slots)
        )

    @rpc(HOSTS)
    async def enter_tournament(self, request: pb.EnterTournamentRequest, caller: Caller) -> pb.EnterTournamentResponse:
        entry = setup.complete_entry(request.entry)
        derived = self._tokens.deriver(caller, f"EnterTournament {request.tournament_id}", request.request_id)

        async def enter(record: TournamentRecord) -> SideWrites | None:
            if derived.id() in record.entered:
                return None
            if not request.late:
                require_state(record, OPEN)
            setup.check_new_names([entry.name], taken=[other.name for other in record.tournament.entries])
            action = None
            if record.tournament.state == OPEN:
                setup.add_entry(record.tournament, entry)
            else:
                controls.enter_late(record, entry)
                action = OrganiserAction(kind=kinds.ORGANISER_ACTION_KIND_ENTER_LATE, name=entry.name)
            number = record.entered[derived.id()] = len(record.tournament.entries) - 1
            return SideWrites([token.row for token in _slot_tokens(derived, record.tournament, number)], action=action)

        record = await self._control(request, caller, enter)
        number = record.entered[derived.id()]
        if record.tournament.entries[number] != entry:
            raise Refused("ALREADY_EXISTS", "this request_id was used for a different entry: use a new one")
        return pb.EnterTournamentResponse(
            entry=number, tokens=_as_message(_slot_tokens(derived, record.tournament, number))
        )

    @rpc(HOSTS)
    async def start_tournament(self, request: pb.StartTournamentRequest, caller: Caller) -> pb.StartTournamentResponse:
        async def start(record: TournamentRecord) -> None:
            if record.tournament.state in (OPEN, CANCELLED):
                require_state(record, OPEN)
                setup.start(record.tournament, record.taken_out)

        await self._edit(request.tournament_id, caller, start)
        return pb.StartTournamentResponse()

    @rpc(HOSTS)
    async def pause_tournament(self, request: pb.PauseTournamentRequest, caller: Caller) -> pb.PauseTournamentResponse:
        await self._edit(request.tournament_id, caller, _changing_state(PAUSED, RUNNING))
        if director := self._registry.live.get(request.tournament_id):
            await director.pause_tables()
        return pb.PauseTournamentResponse()

    @rpc(HOSTS)
    async def resume_tournament(
        self, request: pb.ResumeTournamentRequest, caller: Caller
    ) -> pb.ResumeTournamentResponse:
        await self._edit(request.tournament_id, caller, _changing_state(RUNNING, PAUSED))
        return pb.ResumeTournamentResponse()

    @rpc(HOSTS)
    async def cancel_tournament(
        self, request: pb.CancelTournamentRequest, caller: Caller
    ) -> pb.CancelTournamentResponse:
        try:
            async with asyncio.timeout(_LONGEST_CANCEL_SECONDS):
                await self._edit(request.tournament_id, caller, _changing_state(CANCELLED, OPEN, RUNNING, PAUSED))
                if director := self._registry.live.get(request.tournament_id):
                    await director.wait_for_end()
        except TimeoutError:
            raise unavailable() from None
        return pb.CancelTournamentResponse()

    @rpc(ADMIN)
    async def delete_tournament(
        self, request: pb.DeleteTournamentRequest, caller: Caller
    ) -> pb.DeleteTournamentResponse:
        record, _ = await self._find(request.tournament_id, caller)
        if not record.tournament.HasField("end_time"):
            raise Refused("WRONG_STATE", "the tournament is live: cancel it first")
        await self._registry.delete(request.tournament_id)
        return pb.DeleteTournamentResponse()

    @rpc(ANYONE)
    async def get_tournament(self, request: pb.GetTournamentRequest, caller: Caller) -> pb.GetTournamentResponse:
        record, director = await self._find(request.tournament_id, caller)
        if director and any(entry.on_demand for entry in record.tournament.entries):
            # Until then no entry is needed, and whoever was told so would stop bots that have pairs in play.
            await director.wait_until_loaded()
            record = director.record
        return pb.GetTournamentResponse(tournament=self._show(record))

    @rpc(ANYONE)
    async def list_tournaments(self, request: pb.ListTournamentsRequest, caller: Caller) -> pb.ListTournamentsResponse:
        before, size = page_number(request.page_token), page_size(request.page_size)
        visible_to = None if caller.is_admin else (caller.grant.holder, caller.grant.scope)
        records, before = await self._registry.store.page(before, size, _PAGE_BYTES, visible_to)
        return pb.ListTournamentsResponse(tournaments=map(self._show, records), next_page_token=str(before or ""))

    @rpc(ANYONE)
    async def get_standings(self, request: pb.GetStandingsRequest, caller: Caller) -> pb.GetStandingsResponse:
        return (await self._snapshot(request.tournament_id, caller)).response

    @rpc(ANYONE)
    async def list_pairs(self, request: pb.ListPairsRequest, caller: Caller) -> pb.ListPairsResponse:
        record, _ = await self._find(request.tournament_id, caller)
        having, size = set(request.entries), page_size(request.page_size)
        if not having <= set(range(len(record.tournament.entries))):
            raise Refused("INVALID_REQUEST", "entries holds a number that is no entry: count them from 0")
        pairs = await list_pairs(self._registry.store, record, having, page_number(request.page_token) or 0, size + 1)
        return pb.ListPairsResponse(pairs=pairs[:size], next_page_token=next_page_token(pairs, size, "number"))

    @rpc(ANYONE)
    async def watch_tournament(
        self, request: pb.WatchTournamentRequest, caller: Caller
    ) -> AsyncGenerator[pb.WatchTournamentResponse | bytes, None]:
        _, director = await self._find(request.tournament_id, caller)
        with self._streams.open(caller, "tournament") as stream:
            watchers, shown = director.watchers if director else set(), None
            watchers.add(stream.notice)
            stream.notice()
            try:
                while True:
                    await stream.wait()
                    if director and director.task.done() and not director.record.tournament.HasField("end_time"):
                        # Any further news comes from a new director, which this stream is not listening to.
                        stream.finish(stream_pb2.STREAM_END_REASON_RECONNECT)
                        yield pb.WatchTournamentResponse(end=stream.end)
                        return
                    now = await self._snapshot(request.tournament_id, caller)
                    news, shown = b"" if now.update == shown else now.update, now.update
                    if now.response.tournament.HasField("end_time"):
                        stream.finish(stream_pb2.STREAM_END_REASON_FINISHED)
                    if stream.end is not None:
                        # Encoded messages that are joined decode as one.
                        yield news + pb.WatchTournamentResponse(end=stream.end).SerializeToString()
                        return
                    if news or stream.heartbeat_due:
                        stream.note_sent()
                        yield news
                    if director and news:
                        await director.wait_between_updates()
            finally:
                watchers.discard(stream.notice)

    async def _snapshot(self, tournament_id: str, caller: Caller) -> Snapshot:
        record, director = await self._find(tournament_id, caller)
        if director and not record.tournament.HasField("end_time"):
            return await director.snapshot()
        return Snapshot(pb.GetStandingsResponse(tournament=record.tournament, standings=record.standings))

    def _show(self, record: TournamentRecord) -> tournament_pb2.Tournament:
        director = self._registry.live.get(record.tournament.id)
        return director.tournament() if director else record.tournament


def _changing_state(to: tournament_pb2.TournamentState.ValueType, *sources: int) -> Edit:
    """Changes the state from any of `sources`. One that is `to` already is accepted, so that a retry succeeds."""

    async def move(record: TournamentRecord) -> None:
        require_state(record, to, *sources)
        record.tournament.state = to

    return move


def _slot_tokens(derived: TokenDeriver, tournament: tournament_pb2.Tournament, entry: int) -> list[NewToken]:
    return [derived.token(grant) for grant in slot_grants(tournament, entry)]


def _as_message(tokens: list[NewToken]) -> pb.EntryTokens:
    return pb.EntryTokens(slot_tokens=[token.secret for token in tokens])
