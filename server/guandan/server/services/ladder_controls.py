"""The calls of `LadderService` that are for organisers. Each one that changes a ladder is recorded."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Final

from guandan.internal.v1.ladder_storage_pb2 import LadderRecord
from guandan.server.access.callers import Caller, Grant, Role
from guandan.server.access.endpoints import ADMIN, ADMIN_OR_ACCOUNT, HOSTS, rpc
from guandan.server.access.tokens import Tokens
from guandan.server.errors import Refused
from guandan.server.ladders import encounters, entrants, final, setup, standings
from guandan.server.ladders.director import LadderDirector
from guandan.server.ladders.queue import show_job, waiting_jobs
from guandan.server.ladders.registry import LadderRegistry
from guandan.server.ladders.spreadsheets import read_roster, write_sheet
from guandan.server.ladders.state import LadderState
from guandan.server.play_time import wall_ms
from guandan.server.services.requests import checked_reason, page_number, page_size
from guandan.v1 import account_service_pb2, ladder_pb2, organiser_pb2
from guandan.v1 import ladder_service_pb2 as pb

_JOBS_SHOWN: Final = 200
_MOST_TOKENS: Final = 2000
_REPLACEMENTS_KEPT: Final = 100
_LONGEST_SITE_URL: Final = 200
_ACTION_BY_STATE: Final = {
    ladder_pb2.ENTRANT_STATE_ENTERED: "REINSTATE",
    ladder_pb2.ENTRANT_STATE_WITHDRAWN: "WITHDRAW",
    ladder_pb2.ENTRANT_STATE_DISQUALIFIED: "DISQUALIFY",
}


@dataclass
class LadderControls:
    _registry: LadderRegistry
    _tokens: Tokens

    @rpc(ADMIN_OR_ACCOUNT)
    async def create_ladder(self, request: pb.CreateLadderRequest, caller: Caller) -> pb.CreateLadderResponse:
        derived = self._tokens.deriver(caller, "CreateLadder", request.request_id)
        settings = setup.complete_settings(request.settings)
        ladder = ladder_pb2.Ladder(id=derived.id(), state=ladder_pb2.LADDER_STATE_OPEN, settings=settings)
        ladder.create_time.FromMilliseconds(wall_ms())
        record = LadderRecord(ladder=ladder, creator=caller.creator_key, invite=setup.new_invite())
        host = derived.token(Grant(Role.HOST, ladder.id))
        await self._registry.create(record, host, caller)
        async with self._organising(ladder.id, caller) as (director, state):
            return pb.CreateLadderResponse(
                ladder=director.show(state), host_token=host.secret, invite=state.record.invite
            )

    @rpc(HOSTS)
    async def update_ladder(self, request: pb.UpdateLadderRequest, caller: Caller) -> pb.UpdateLadderResponse:
        settings = setup.complete_settings(request.settings)
        async with self._organising(request.ladder_id, caller) as (director, state):
            if changed := setup.changed_settings(state.ladder, settings):
                if "deadline" in changed:
                    setup.check_deadline(settings, wall_ms())
                state.settings.CopyFrom(settings)
                _record_action(state, caller, "CHANGE_SETTINGS", subject=", ".join(changed))
            return pb.UpdateLadderResponse(ladder=director.show(state))

    @rpc(HOSTS)
    async def close_ladder(self, request: pb.CloseLadderRequest, caller: Caller) -> pb.CloseLadderResponse:
        async with self._organising(request.ladder_id, caller) as (_, state):
            if state.ladder.state == ladder_pb2.LADDER_STATE_OPEN:
                final.close(state, wall_ms())
                _record_action(state, caller, "CLOSE")
        return pb.CloseLadderResponse()

    @rpc(ADMIN)
    async def delete_ladder(self, request: pb.DeleteLadderRequest, caller: Caller) -> pb.DeleteLadderResponse:
        try:
            await self._registry.delete(request.ladder_id)
        finally:
            self._tokens.forget()
        return pb.DeleteLadderResponse()

    @rpc(HOSTS)
    async def import_roster(self, request: pb.ImportRosterRequest, caller: Caller) -> pb.ImportRosterResponse:
        derived = self._tokens.deriver(caller, f"ImportRoster {request.ladder_id}", request.request_id)
        site = request.site_url.strip().rstrip("/")
        if site and not (site.startswith(("http://", "https://")) and len(site) <= _LONGEST_SITE_URL):
            raise Refused("INVALID_REQUEST", "site_url must begin with http:// or https://, as in a browser")
        async with self._organising(request.ladder_id, caller) as (_, state):
            roster = await asyncio.to_thread(read_roster, request.roster, request.name_column)
            records = entrants.import_roster(state, roster, derived, wall_ms())
            tokens = [derived.token(entrants.entrant_grant(request.ladder_id, each.entrant.number)) for each in records]
            added = sum(each.entered_by == derived.id() for each in records)
            if state.changes:
                _record_action(state, caller, "IMPORT_ROSTER", subject=f"{len(records)} names, {added} new")
        stored = await self._tokens.store.existing_among([token.id for token in tokens])
        sheet = [[*roster.columns, "link", "token"]]
        for rows, token in zip(roster.rows.values(), tokens, strict=True):
            link = f"{site}/#/ladder/{request.ladder_id}?token={token.secret}"
            sheet += [[*cells, *([link, token.secret] if token.id in stored else ["", ""])] for cells in rows]
        return pb.ImportRosterResponse(links_csv=write_sheet(sheet), added=added)

    @rpc(HOSTS)
    async def export_grades(self, request: pb.ExportGradesRequest, caller: Caller) -> pb.ExportGradesResponse:
        async with self._registry.rated_for(request.ladder_id, caller) as (director, state):
            _require_organiser(state, caller)
            return pb.ExportGradesResponse(csv=standings.grades_sheet(state, director.standings(state).rows))

    @rpc(HOSTS)
    async def get_queue(self, request: pb.GetQueueRequest, caller: Caller) -> pb.GetQueueResponse:
        async with self._organising(request.ladder_id, caller) as (director, state):
            jobs = [*(job for job in state.jobs.values() if job.lease), *waiting_jobs(state)]
            return pb.GetQueueResponse(
                jobs=[show_job(state, job) for job in jobs[:_JOBS_SHOWN]],
                runners=sorted(director.queue.runners.values(), key=lambda runner: runner.name),
                invite=state.record.invite,
            )

    @rpc(HOSTS)
    async def set_entrant_state(self, request: pb.SetEntrantStateRequest, caller: Caller) -> pb.SetEntrantStateResponse:
        if request.state not in _ACTION_BY_STATE:
            raise Refused("INVALID_REQUEST", "state must be ENTERED, WITHDRAWN or DISQUALIFIED")
        store, reason = self._registry.store, checked_reason(request.reason)
        async with self._organising(request.ladder_id, caller) as (_, state):
            record = state.entrant(request.entrant)
            if record.entrant.state != request.state:
                numbers = await store.encounter_numbers(request.ladder_id, entrant=request.entrant)
                own = await store.encounters(request.ladder_id, numbers)
                entrants.set_state(state, record, request.state, own, wall_ms())
                _record_action(state, caller, _ACTION_BY_STATE[request.state], name=record.entrant.name, reason=reason)
        return pb.SetEntrantStateResponse()

    @rpc(HOSTS)
    async def replay_ladder_pairs(
        self, request: pb.ReplayLadderPairsRequest, caller: Caller
    ) -> pb.ReplayLadderPairsResponse:
        reason, places = checked_reason(request.reason), set(request.pairs)
        async with self._organising(request.ladder_id, caller) as (director, state):
            if encounters.replay_pairs(state, await director.encounter(request.encounter), places, wall_ms()):
                subject = f"encounter {request.encounter}, pair {', '.join(str(each + 1) for each in sorted(places))}"
                _record_action(state, caller, "REPLAY_PAIR", subject=subject, reason=reason)
        return pb.ReplayLadderPairsResponse()

    @rpc(HOSTS)
    async def replace_invite(self, request: pb.ReplaceInviteRequest, caller: Caller) -> pb.ReplaceInviteResponse:
        async with self._organising(request.ladder_id, caller) as (_, state):
            state.record.invite = "" if request.turn_off else setup.new_invite()
            _record_action(state, caller, "REPLACE_INVITE", subject="off" if request.turn_off else "")
            return pb.ReplaceInviteResponse(invite=state.record.invite)

    @rpc(HOSTS)
    async def replace_ladder_token(
        self, request: pb.ReplaceLadderTokenRequest, caller: Caller
    ) -> pb.ReplaceLadderTokenResponse:
        derived = self._tokens.deriver(caller, "ReplaceLadderToken", request.request_id)
        reason = checked_reason(request.reason)
        async with self._revoking(request.ladder_id, caller) as (state, tokens):
            if request.role in (account_service_pb2.ROLE_HOST, account_service_pb2.ROLE_RUNNER):
                grant = Grant(Role(request.role), request.ladder_id)
            elif (
                request.role == account_service_pb2.ROLE_ENTRANT
                and not state.entrant(request.entrant).entrant.is_anchor
            ):
                grant = entrants.entrant_grant(request.ladder_id, request.entrant)
            else:
                raise Refused(
                    "INVALID_REQUEST", "ask for a host token, a runner's, or that of an entrant that is no anchor"
                )
            token = derived.token(grant)
            if token.id not in tokens and token.id not in state.record.replacements:
                state.record.replacements[:] = [*state.record.replacements, token.id][-_REPLACEMENTS_KEPT:]
                state.changes.tokens.append(token.row)
                state.changes.revoked_tokens += [token_id for token_id, each in tokens.items() if each == grant]
                name = _holder_name(state, grant)
                _record_action(
                    state, caller, "REPLACE_TOKEN", name=name, subject=grant.role.name.lower(), reason=reason
                )
        return pb.ReplaceLadderTokenResponse(token=token.secret)

    @rpc(HOSTS)
    async def list_ladder_tokens(
        self, request: pb.ListLadderTokensRequest, caller: Caller
    ) -> pb.ListLadderTokensResponse:
        async with self._organising(request.ladder_id, caller) as (_, state):
            tokens = await self._tokens.page(request.ladder_id, "", _MOST_TOKENS)
            response = pb.ListLadderTokensResponse()
            for token_id, grant in sorted(tokens, key=lambda each: (each[1].role, int(each[1].subject or 0))):
                role = account_service_pb2.Role.ValueType(grant.role)
                token = account_service_pb2.Token(id=token_id, role=role, scope=grant.scope, subject=grant.subject)
                response.tokens.add(token=token, name=_holder_name(state, grant))
            return response

    @rpc(HOSTS)
    async def revoke_ladder_token(
        self, request: pb.RevokeLadderTokenRequest, caller: Caller
    ) -> pb.RevokeLadderTokenResponse:
        reason = checked_reason(request.reason)
        async with self._revoking(request.ladder_id, caller) as (state, tokens):
            if request.token_id not in tokens:
                raise Refused("NOT_FOUND", "this ladder has no token with that id: it may be revoked already")
            state.changes.revoked_tokens.append(request.token_id)
            name = _holder_name(state, tokens[request.token_id])
            _record_action(state, caller, "REVOKE_TOKEN", name=name, subject=request.token_id, reason=reason)
        return pb.RevokeLadderTokenResponse()

    @rpc(HOSTS)
    async def list_ladder_actions(
        self, request: pb.ListLadderActionsRequest, caller: Caller
    ) -> pb.ListLadderActionsResponse:
        size, before = page_size(request.page_size), page_number(request.page_token)
        async with self._organising(request.ladder_id, caller):
            found = await self._registry.store.actions(request.ladder_id, before, size + 1)
        return pb.ListLadderActionsResponse(
            actions=[action for _, action in found[:size]],
            next_page_token=str(found[size - 1][0]) if len(found) > size else "",
        )

    @asynccontextmanager
    async def _organising(self, ladder_id: str, caller: Caller) -> AsyncIterator[tuple[LadderDirector, LadderState]]:
        async with self._registry.locked_for(ladder_id, caller) as (director, state):
            _require_organiser(state, caller)
            yield director, state

    @asynccontextmanager
    async def _revoking(self, ladder_id: str, caller: Caller) -> AsyncIterator[tuple[LadderState, dict[str, Grant]]]:
        """Gives the ladder's tokens by id."""
        async with self._organising(ladder_id, caller) as (_, state):
            tokens = dict(await self._tokens.page(ladder_id, "", _MOST_TOKENS))
            # A leaked host token that was replaced while its call waited must not take the ladder back.
            if caller.role is Role.HOST and caller.token_id not in tokens:
                raise Refused("BAD_TOKEN", "the token was revoked: ask for a new one")
            yield state, tokens


def is_organiser(state: LadderState, caller: Caller) -> bool:
    return caller.hosts(state.ladder.id, state.record.creator)


def _require_organiser(state: LadderState, caller: Caller) -> None:
    if not is_organiser(state, caller):
        raise Refused("FORBIDDEN", "only the ladder's organiser may do this: use its host token")


def _holder_name(state: LadderState, grant: Grant) -> str:
    return state.entrants[int(grant.subject)].entrant.name if grant.role is Role.ENTRANT else ""


def _record_action(
    state: LadderState, caller: Caller, kind: str, *, name: str = "", subject: str = "", reason: str = ""
) -> None:
    number = organiser_pb2.OrganiserActionKind.Value(f"ORGANISER_ACTION_KIND_{kind}")
    state.changes.action = action = organiser_pb2.OrganiserAction(
        kind=number, token_id=caller.token_id, name=name, subject=subject, reason=reason
    )
    action.time.FromMilliseconds(wall_ms())
