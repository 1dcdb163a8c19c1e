"""`TournamentService`: creating, entering, controlling and following tournaments."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Final, Protocol

from guandan.engine.seats import SEATS
from guandan.internal.v1.storage_pb2 import TournamentRecord
from guandan.server.access.callers import Caller, Grant, Role
from guandan.server.access.endpoints import ADMIN, ANYONE, CREATORS, HOSTS, rpc
from guandan.server.access.names import printable
from guandan.server.access.tokens import NewToken, TokenDeriver, Tokens
from guandan.server.errors import Refused, unavailable
from guandan.server.play_time import wall_ms
from guandan.server.services.requests import hash_of, next_page_token, page_number, page_size, secret_for
from guandan.server.services.streams import Streams
from guandan.server.store.tournaments import SideWrites
from guandan.server.tournaments import controls, setup
from guandan.server.tournaments.controls import name_of, require_state
from guandan.server.tournaments.director import Director, Edit
from guandan.server.tournaments.pairs import list_pairs, slot_grants
from guandan.server.tournaments.registry import Registry, no_such_tournament
from guandan.server.tournaments.schedule import Schedule
from guandan.v1 import organiser_pb2 as kinds
from guandan.v1 import stream_pb2, tournament_pb2
from guandan.v1 import tournament_service_pb2 as pb
from guandan.v1.account_service_pb2 import ROLE_HOST, ROLE_SLOT, Token
from guandan.v1.organiser_pb2 import OrganiserAction
from guandan.v1.tournament_pb2 import TOURNAMENT_STATE_CANCELLED as CANCELLED
from guandan.v1.tournament_pb2 import TOURNAMENT_STATE_OPEN as OPEN
from guandan.v1.tournament_pb2 import TOURNAMENT_STATE_PAUSED as PAUSED
from guandan.v1.tournament_pb2 import TOURNAMENT_STATE_RUNNING as RUNNING

_SECONDS_BETWEEN_UPDATES: Final = 0.5
_LONGEST_CANCEL_SECONDS: Final = 10
# Well under the 4 MB that a gRPC client accepts by default. One tournament takes at most 70 kB.
_PAGE_BYTES: Final = 1_000_000
_MOST_ACTIONS: Final = 10_000
_LONGEST_REASON: Final = 200
_ACTION_BY_STATE: Final = {
    tournament_pb2.ENTRY_STATE_ENTERED: kinds.ORGANISER_ACTION_KIND_REINSTATE,
    tournament_pb2.ENTRY_STATE_WITHDRAWN: kinds.ORGANISER_ACTION_KIND_WITHDRAW,
    tournament_pb2.ENTRY_STATE_DISQUALIFIED: kinds.ORGANISER_ACTION_KIND_DISQUALIFY,
}


class _ControlRequest(Protocol):
    tournament_id: str
    reason: str


@dataclass
class TournamentService:
    descriptor = pb.DESCRIPTOR.services_by_name["TournamentService"]

    _registry: Registry
    _tokens: Tokens
    _streams: Streams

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
        record, director = await self._find(request.tournament_id, caller)
        if director and not record.tournament.HasField("end_time"):
            tournament, standings = await director.snapshot()
            return pb.GetStandingsResponse(tournament=tournament, standings=standings)
        return pb.GetStandingsResponse(tournament=record.tournament, standings=record.standings)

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
    ) -> AsyncGenerator[pb.WatchTournamentResponse, None]:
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
                    now = await self.get_standings(pb.GetStandingsRequest(tournament_id=request.tournament_id), caller)
                    response = pb.WatchTournamentResponse()
                    if now != shown:
                        response = pb.WatchTournamentResponse(tournament=now.tournament, standings=now.standings)
                    if (shown := now).tournament.HasField("end_time"):
                        stream.finish(stream_pb2.STREAM_END_REASON_FINISHED)
                    if stream.prepare_to_send(response):
                        yield response
                    if response.HasField("end"):
                        return
                    if director and response.ListFields():
                        await asyncio.wait([director.task], timeout=_SECONDS_BETWEEN_UPDATES)
            finally:
                watchers.discard(stream.notice)

    @rpc(HOSTS)
    async def set_entry_state(self, request: pb.SetEntryStateRequest, caller: Caller) -> pb.SetEntryStateResponse:
        async def change(record: TournamentRecord) -> SideWrites | None:
            name = name_of(record, request.entry)
            if request.state not in _ACTION_BY_STATE:
                raise Refused("INVALID_REQUEST", "state must be ENTERED, WITHDRAWN or DISQUALIFIED")
            if not controls.set_entry_state(record, request.entry, request.state):
                return None
            return SideWrites(action=OrganiserAction(kind=_ACTION_BY_STATE[request.state], name=name))

        await self._control(request, caller, change)
        return pb.SetEntryStateResponse()

    @rpc(HOSTS)
    async def replay_pair(self, request: pb.ReplayPairRequest, caller: Caller) -> pb.ReplayPairResponse:
        async def replay(record: TournamentRecord) -> SideWrites | None:
            if not await controls.replay_pair(self._registry.store, record, request.pair):
                return None
            action = OrganiserAction(kind=kinds.ORGANISER_ACTION_KIND_REPLAY_PAIR, subject=str(request.pair))
            return SideWrites(action=action)

        record = await self._control(request, caller, replay)
        schedule = Schedule(record.tournament.settings, record.stages)
        return pb.ReplayPairResponse(replayed_as=schedule.replayed_as[request.pair])

    @rpc(HOSTS)
    async def replace_tournament_token(
        self, request: pb.ReplaceTournamentTokenRequest, caller: Caller
    ) -> pb.ReplaceTournamentTokenResponse:
        record = await self._find_hosted(request.tournament_id, caller)
        grants = _grants_named_in(request, record)
        derived = self._tokens.deriver(
            caller, f"ReplaceTournamentToken {[g.holder for g in grants]}", request.request_id
        )
        new = [derived.token(grant) for grant in grants]

        async def replace(record: TournamentRecord) -> SideWrites | None:
            if derived.id() in record.replacements:
                return None
            record.replacements.append(derived.id())
            # An attempt that was reported as failed may have stored the new ones already.
            stored, new_ids = await self._tokens_of(record), {token.id for token in new}
            old = [token_id for token_id, grant in stored.items() if grant in grants and token_id not in new_ids]
            action = OrganiserAction(
                kind=kinds.ORGANISER_ACTION_KIND_REPLACE_TOKEN,
                name=_holder_name(record, grants[0]),
                subject=" ".join(token.id for token in new),
            )
            return SideWrites([token.row for token in new], old, action)

        await self._control(request, caller, replace)
        return pb.ReplaceTournamentTokenResponse(tokens=[token.secret for token in new])

    @rpc(HOSTS)
    async def list_tournament_tokens(
        self, request: pb.ListTournamentTokensRequest, caller: Caller
    ) -> pb.ListTournamentTokensResponse:
        record = await self._find_hosted(request.tournament_id, caller)
        stored, response = await self._tokens_of(record), pb.ListTournamentTokensResponse()
        for token_id, grant in sorted(stored.items(), key=lambda item: _entry_and_slot(item[1])):
            role = ROLE_HOST if grant.role is Role.HOST else ROLE_SLOT
            token = Token(id=token_id, role=role, scope=grant.scope, subject=grant.subject)
            response.tokens.add(token=token, name=_holder_name(record, grant))
        return response

    @rpc(HOSTS)
    async def revoke_tournament_token(
        self, request: pb.RevokeTournamentTokenRequest, caller: Caller
    ) -> pb.RevokeTournamentTokenResponse:
        async def revoke(record: TournamentRecord) -> SideWrites:
            if (grant := (await self._tokens_of(record)).get(request.token_id)) is None:
                raise Refused("NOT_FOUND", "this tournament has no token with that id: it may be revoked already")
            action = OrganiserAction(
                kind=kinds.ORGANISER_ACTION_KIND_REVOKE_TOKEN,
                name=_holder_name(record, grant),
                subject=request.token_id,
            )
            return SideWrites(revoked_ids=[request.token_id], action=action)

        await self._control(request, caller, revoke)
        return pb.RevokeTournamentTokenResponse()

    @rpc(HOSTS)
    async def list_tournament_actions(
        self, request: pb.ListTournamentActionsRequest, caller: Caller
    ) -> pb.ListTournamentActionsResponse:
        record, size = await self._find_hosted(request.tournament_id, caller), page_size(request.page_size)
        newest = min(page_number(request.page_token) or record.actions, record.actions)
        return pb.ListTournamentActionsResponse(
            actions=await self._registry.store.actions(request.tournament_id, newest, size),
            next_page_token=str(newest - size) if newest > size else "",
        )

    def _show(self, record: TournamentRecord) -> tournament_pb2.Tournament:
        director = self._registry.live.get(record.tournament.id)
        return director.tournament() if director else record.tournament

    async def _find(self, tournament_id: str, caller: Caller) -> tuple[TournamentRecord, Director | None]:
        """A private tournament that the caller has no part in looks like no tournament at all."""
        record, director = await self._registry.find(tournament_id)
        tournament = record.tournament
        if tournament.settings.is_private and not caller.sees_private(
            tournament.id, record.creator, tournament.ladder_id
        ):
            raise no_such_tournament()
        return record, director

    async def _find_hosted(self, tournament_id: str, caller: Caller) -> TournamentRecord:
        record, _ = await self._find(tournament_id, caller)
        if not caller.hosts(tournament_id, record.creator):
            raise Refused("FORBIDDEN", "only the tournament's host may do this: use its host token")
        return record

    async def _edit(self, tournament_id: str, caller: Caller, edit: Edit) -> TournamentRecord:
        await self._find_hosted(tournament_id, caller)
        return await self._registry.edit(tournament_id, edit)

    async def _control(self, request: _ControlRequest, caller: Caller, edit: Edit) -> TournamentRecord:
        """An edit that may record an action and revoke tokens. Cancelling the caller does not cancel it."""
        if len(request.reason) > _LONGEST_REASON:
            raise Refused(
                "INVALID_REQUEST", f"reason has {len(request.reason)} characters: use at most {_LONGEST_REASON}"
            )
        revoked: list[str] = []

        async def edit_and_record(record: TournamentRecord) -> SideWrites | None:
            writes = await edit(record)
            if writes is not None and writes.action is not None:
                await self._complete_action(writes.action, record, caller, request.reason)
                revoked.extend(writes.revoked_ids)
            return writes

        async def control() -> TournamentRecord:
            try:
                record = await self._edit(request.tournament_id, caller, edit_and_record)
                if revoked:
                    self._tokens.note_revoked(revoked)
                return record
            finally:
                # Even a write that is reported as failed may have deleted them.
                for token_id in revoked:
                    self._tokens.forget()
                    self._streams.revoke(token_id)

        return await asyncio.shield(control())

    async def _complete_action(
        self, action: OrganiserAction, record: TournamentRecord, caller: Caller, reason: str
    ) -> None:
        if record.tournament.ladder_id:
            raise Refused("WRONG_STATE", "this is an encounter of a ladder: use the ladder's controls")
        if record.actions >= _MOST_ACTIONS and not caller.is_admin:
            raise Refused("LIMIT_REACHED", f"the controls have been used {_MOST_ACTIONS} times: ask the server's admin")
        # Another replica may still have a replaced host token in its cache, and its thief could take control again.
        if caller.role is Role.HOST and not await self._tokens.exists(caller.token_id):
            raise Refused("BAD_TOKEN", "the token was revoked: ask for a new one")
        record.actions += 1
        action.token_id, action.reason = caller.token_id, printable(reason)
        action.time.FromMilliseconds(wall_ms())

    async def _tokens_of(self, record: TournamentRecord) -> dict[str, Grant]:
        """By id. The host and each slot have one, unless a write that was reported as failed has left another."""
        return dict(await self._tokens.page(record.tournament.id, "", 4 * len(SEATS) * setup.MOST_ENTRIES))


def _changing_state(to: tournament_pb2.TournamentState.ValueType, *sources: int) -> Edit:
    """Changes the state from any of `sources`. One that is `to` already is accepted, so that a retry succeeds."""

    async def move(record: TournamentRecord) -> None:
        require_state(record, to, *sources)
        record.tournament.state = to

    return move


def _grants_named_in(request: pb.ReplaceTournamentTokenRequest, record: TournamentRecord) -> list[Grant]:
    if request.role == ROLE_HOST:
        return [Grant(Role.HOST, record.tournament.id)]
    if request.role != ROLE_SLOT:
        raise Refused("INVALID_REQUEST", "role must be HOST or SLOT")
    name = name_of(record, request.entry)
    if not (grants := slot_grants(record.tournament, request.entry)):
        raise Refused("INVALID_REQUEST", f"the server plays {name!r}, so it has no tokens: name another entry")
    if not request.HasField("slot"):
        return grants
    if request.slot not in SEATS:
        raise Refused("INVALID_REQUEST", f"there is no slot {request.slot}: use 0 to 3")
    return [grants[request.slot]]


def _entry_and_slot(grant: Grant) -> list[int]:
    """Empty for the host."""
    return [int(part) for part in grant.subject.split(".") if part]


def _holder_name(record: TournamentRecord, grant: Grant) -> str:
    """Empty for the host, and for an entry that is newer than the record."""
    entries, numbers = record.tournament.entries, _entry_and_slot(grant)
    return entries[numbers[0]].name if numbers and numbers[0] < len(entries) else ""


def _slot_tokens(derived: TokenDeriver, tournament: tournament_pb2.Tournament, entry: int) -> list[NewToken]:
    return [derived.token(grant) for grant in slot_grants(tournament, entry)]


def _as_message(tokens: list[NewToken]) -> pb.EntryTokens:
    return pb.EntryTokens(slot_tokens=[token.secret for token in tokens])
