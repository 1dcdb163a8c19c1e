"""The typed client for frontends and scripts. Each method is one call of the contract, which states its rules."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Iterable, Mapping
from contextlib import aclosing
from copy import copy
from functools import partial
from secrets import token_hex
from typing import Final, Self, TypeVar

import grpc

from guandan.client.channel import Tls
from guandan.client.connection import ServerConnection
from guandan.client.errors import ClientError
from guandan.client.retries import Retries
from guandan.engine import Action, Card, Kind, Position, Rules
from guandan.engine.cards import as_int
from guandan.engine.notation import Move, as_choice, parse_cards
from guandan.v1 import account_service_pb2 as accounts
from guandan.v1 import cards_pb2, events_pb2, match_pb2, organiser_pb2, tournament_pb2
from guandan.v1 import match_service_pb2 as matches
from guandan.v1 import tournament_service_pb2 as tournaments
from guandan.v1.account_service_pb2_grpc import AccountServiceStub
from guandan.v1.match_service_pb2_grpc import MatchServiceStub
from guandan.v1.tournament_service_pb2_grpc import TournamentServiceStub
from guandan.wire import action_from_wire, choice_to_wire, position_to_wire, rules_to_wire
from guandan.wire.values import cards_to_wire

RETRY_SECONDS: Final = 5.0
_LONGEST_FEED_WAIT_SECONDS: Final = 25.0

_Request = TypeVar("_Request")
_Reply = TypeVar("_Reply")


def person(name: str = "", *, account: str = "") -> match_pb2.Player:
    return match_pb2.Player(kind=match_pb2.PLAYER_KIND_PERSON, name=name, account=account)


def remote_bot(name: str = "", *, account: str = "") -> match_pb2.Player:
    return match_pb2.Player(kind=match_pb2.PLAYER_KIND_REMOTE_BOT, name=name, account=account)


def built_in_bot(strategy: str = "heuristic", *, name: str = "") -> match_pb2.Player:
    return match_pb2.Player(kind=match_pb2.PLAYER_KIND_BUILT_IN_BOT, name=name, strategy=strategy)


class Client:
    """Make one inside a running event loop, and close it or use `async with`. A call that fails raises `ClientError`.

    `server`, `token` and `tls` default to the GUANDAN_* variables; `token=""` sends none. A call is retried as
    docs/errors.md says, for at most `retry_for` seconds, and each attempt may take `timeout`.
    In any call, `seat` may be left out if the token holds just one seat of the match.
    """

    def __init__(
        self,
        server: str | None = None,
        token: str | None = None,
        *,
        tls: Tls | None = None,
        retry_for: float = RETRY_SECONDS,
        timeout: float = 60.0,
    ) -> None:
        self._connection = ServerConnection(server, token, tls=tls, retry_for=retry_for, timeout=timeout)
        self._matches = MatchServiceStub(self._connection.channel)
        self._tournaments = TournamentServiceStub(self._connection.channel)
        self._accounts = AccountServiceStub(self._connection.channel)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._connection.channel.close(None)

    @property
    def server(self) -> str:
        """The address in use."""
        return self._connection.server

    def with_token(self, token: str) -> Self:
        """The same channel under another token. Closing either closes both."""
        twin = copy(self)
        twin._connection = self._connection.with_token(token)
        return twin

    async def create_match(
        self,
        players: Iterable[match_pb2.Player | None] = (),
        *,
        rules: Rules | None = None,
        deals: int | None = None,
        settings: match_pb2.MatchSettings | None = None,
        start: Position | None = None,
        seed: int | None = None,
        host_seat: int | None = None,
        metadata: Mapping[str, str] | None = None,
        request_id: str | None = None,
    ) -> matches.CreateMatchResponse:
        """None leaves a seat open. `rules` and `deals` override those in `settings`."""
        request = matches.CreateMatchRequest(
            request_id=_or_new(request_id),
            settings=settings,
            players=[player or match_pb2.Player() for player in players],
            start=None if start is None else position_to_wire(start),
            seed=seed,
            host_seat=host_seat,
            metadata=metadata,
        )
        if rules is not None:
            request.settings.rules.CopyFrom(rules_to_wire(rules))
        if deals is not None:
            request.settings.deals = deals
        return await self._call(self._matches.CreateMatch, request)

    async def get_match(self, match_id: str, *, seat: int | None = None) -> matches.GetMatchResponse:
        return await self._call(self._matches.GetMatch, matches.GetMatchRequest(match_id=match_id, seat=seat))

    def list_matches(
        self,
        *,
        states: Iterable[match_pb2.MatchState.ValueType] = (),
        tournament_id: str = "",
        account: str = "",
        without_tournaments: bool = False,
        page_size: int = 200,
    ) -> AsyncIterator[match_pb2.Match]:
        request = matches.ListMatchesRequest(
            states=states,
            tournament_id=tournament_id,
            account=account,
            without_tournaments=without_tournaments,
            page_size=page_size,
        )
        return self._connection.read_pages(self._matches.ListMatches, request, "matches")

    async def list_ended_matches(
        self, cursor: str = "", *, follow: bool = False, page_size: int = 200
    ) -> AsyncGenerator[matches.ListEndedMatchesResponse]:
        """Pages of the matches that ended after `cursor`. Store a page's `cursor` once its `matches` are handled.

        No page is empty. With `follow`, it goes on waiting for more, however often the connection is cut.
        """
        wait_seconds = min(_LONGEST_FEED_WAIT_SECONDS, self._connection.timeout / 2)
        request = matches.ListEndedMatchesRequest(cursor=cursor, page_size=page_size)
        retries = Retries(0)
        while True:
            try:
                page = await self._call(self._matches.ListEndedMatches, request)
            except ClientError as error:
                await retries.wait_or_raise(error)
                continue
            request.cursor = page.cursor
            if follow:
                retries.note_message()
                request.wait_ms = round(1000 * wait_seconds)
            if page.matches:
                yield page
            elif not follow:
                return

    async def join_match(
        self,
        match_id: str,
        player: match_pb2.Player | None = None,
        *,
        seat: int | None = None,
        request_id: str | None = None,
    ) -> matches.JoinMatchResponse:
        request = matches.JoinMatchRequest(match_id=match_id, seat=seat, player=player, request_id=_or_new(request_id))
        return await self._call(self._matches.JoinMatch, request)

    async def leave_match(self, match_id: str, *, seat: int | None = None) -> None:
        await self._call(self._matches.LeaveMatch, matches.LeaveMatchRequest(match_id=match_id, seat=seat))

    async def move_to_seat(self, match_id: str, to_seat: int, *, seat: int | None = None) -> None:
        request = matches.MoveToSeatRequest(match_id=match_id, seat=seat, to_seat=to_seat)
        await self._call(self._matches.MoveToSeat, request)

    async def swap_seats(self, match_id: str, first: int, second: int, *, request_id: str | None = None) -> None:
        request = matches.SwapSeatsRequest(
            match_id=match_id, first=first, second=second, request_id=_or_new(request_id)
        )
        await self._call(self._matches.SwapSeats, request)

    async def open_seat(self, match_id: str, seat: int, *, request_id: str | None = None) -> None:
        request = matches.OpenSeatRequest(match_id=match_id, seat=seat, request_id=_or_new(request_id))
        await self._call(self._matches.OpenSeat, request)

    async def seat_bot(
        self, match_id: str, seat: int, strategy: str = "heuristic", *, name: str = "", request_id: str | None = None
    ) -> None:
        request = matches.SeatBotRequest(
            match_id=match_id, seat=seat, name=name, strategy=strategy, request_id=_or_new(request_id)
        )
        await self._call(self._matches.SeatBot, request)

    async def hand_over_host(self, match_id: str, seat: int, *, request_id: str | None = None) -> None:
        request = matches.HandOverHostRequest(match_id=match_id, seat=seat, request_id=_or_new(request_id))
        await self._call(self._matches.HandOverHost, request)

    async def rematch(self, match_id: str) -> matches.RematchResponse:
        return await self._call(self._matches.Rematch, matches.RematchRequest(match_id=match_id))

    async def resign(self, match_id: str, *, seat: int | None = None, play_on: bool = False) -> None:
        """Offers to resign, or agrees to the partner's offer. With `play_on`, takes an offer back or declines it."""
        await self._call(self._matches.Resign, matches.ResignRequest(match_id=match_id, seat=seat, play_on=play_on))

    async def send_message(
        self,
        match_id: str,
        message: match_pb2.TableMessage.ValueType,
        *,
        seat: int | None = None,
        request_id: str | None = None,
    ) -> None:
        request = matches.SendMessageRequest(
            match_id=match_id, seat=seat, message=message, request_id=_or_new(request_id)
        )
        await self._call(self._matches.SendMessage, request)

    async def set_messages(self, match_id: str, *, messages_off: bool) -> None:
        request = matches.SetMessagesRequest(match_id=match_id, messages_off=messages_off)
        await self._call(self._matches.SetMessages, request)

    async def watch_match(
        self,
        match_id: str,
        *,
        seat: int | None = None,
        after_sequence: int | None = None,
        after_time_ms: int = 0,
        once: bool = False,
    ) -> AsyncGenerator[matches.WatchMatchResponse]:
        """The match's events and state, with no gap and no repeat however often the connection is cut.

        Heartbeats are left out. The last message's `end` says whether the match is over or a newer stream took the
        seat, which reconnecting never takes back. A message with `start_over` says that the server has lost events:
        forget the earlier ones. To be told so when resuming from `after_sequence`, give that event's `time_ms` as
        `after_time_ms`. With `once`, it ends at the first snapshot and replaces no other stream.
        """
        request = matches.WatchMatchRequest(
            match_id=match_id,
            seat=seat,
            after_sequence=after_sequence,
            after_time_ms=after_time_ms,
            client_id=token_hex(16),
            once=once,
        )
        was_seated = False
        async with aclosing(self._connection.follow(partial(self._matches.WatchMatch, request))) as messages:
            async for message in messages:
                request.is_reconnect = True
                if message.events:
                    last = message.events[-1]
                    request.after_sequence, request.after_time_ms = last.sequence, last.time_ms
                elif message.start_over:
                    request.ClearField("after_sequence")
                    request.ClearField("after_time_ms")
                # The seat that was asked for is no longer the token's once its player has moved or left.
                if seat is not None and message.snapshot.HasField("seat"):
                    request.seat, was_seated = message.snapshot.seat, True
                elif was_seated and message.HasField("snapshot"):
                    request.ClearField("seat")
                if message.ListFields():
                    yield message
                if once and message.HasField("snapshot"):
                    return

    async def act(
        self, match_id: str, turn: int, move: Move | int, *, seat: int | None = None, report: int | None = None
    ) -> events_pb2.Event:
        """Answer `Snapshot.turn` with a move, or with an index into the legal actions.

        Without `report`, an `Action` carries its own card report, and for cards or text the right one is filled in.
        """
        request = matches.ActRequest(match_id=match_id, seat=seat, turn=turn)
        if isinstance(given := as_int(move), int):
            request.legal_index = given
        else:
            choice = as_choice(given)
            if report is None and isinstance(move, Action):
                report = move.report
            elif report is None and choice.kind is not Kind.PASS:
                report = (await self.check_action(match_id, choice, seat=seat)).action.report
            request.action.CopyFrom(choice_to_wire(choice, report or 0))
        return (await self._call(self._matches.Act, request)).event

    async def check_action(self, match_id: str, move: Move, *, seat: int | None = None) -> matches.CheckActionResponse:
        action = choice_to_wire(as_choice(move))
        request = matches.CheckActionRequest(match_id=match_id, seat=seat, action=action)
        return await self._call(self._matches.CheckAction, request)

    async def arrange_hand(
        self, match_id: str, *, seat: int | None = None, grouped_cards: str | Iterable[Card] = ()
    ) -> matches.ArrangeHandResponse:
        request = matches.ArrangeHandRequest(match_id=match_id, seat=seat, grouped_cards=_wire_cards(grouped_cards))
        return await self._call(self._matches.ArrangeHand, request)

    async def get_hint(
        self, match_id: str, *, seat: int | None = None, grouped_cards: str | Iterable[Card] = ()
    ) -> list[Action]:
        request = matches.GetHintRequest(match_id=match_id, seat=seat, grouped_cards=_wire_cards(grouped_cards))
        hint = await self._call(self._matches.GetHint, request)
        return [action_from_wire(action) for action in hint.actions]

    async def set_autoplay(self, match_id: str, autoplay: bool, *, seat: int | None = None) -> None:
        request = matches.SetAutoplayRequest(match_id=match_id, seat=seat, autoplay=autoplay)
        await self._call(self._matches.SetAutoplay, request)

    async def pause_match(self, match_id: str) -> None:
        await self._call(self._matches.PauseMatch, matches.PauseMatchRequest(match_id=match_id))

    async def resume_match(self, match_id: str) -> None:
        await self._call(self._matches.ResumeMatch, matches.ResumeMatchRequest(match_id=match_id))

    async def abort_match(self, match_id: str) -> None:
        await self._call(self._matches.AbortMatch, matches.AbortMatchRequest(match_id=match_id))

    async def delete_match(self, match_id: str) -> None:
        await self._call(self._matches.DeleteMatch, matches.DeleteMatchRequest(match_id=match_id))

    def list_events(
        self, match_id: str, *, seat: int | None = None, page_size: int = 1000
    ) -> AsyncIterator[events_pb2.Event]:
        request = matches.ListEventsRequest(match_id=match_id, seat=seat, page_size=page_size)
        return self._connection.read_pages(self._matches.ListEvents, request, "events")

    async def get_match_log(self, match_id: str) -> str:
        """The match log, as one line of JSON."""
        return (await self._call(self._matches.GetMatchLog, matches.GetMatchLogRequest(match_id=match_id))).match_log

    async def review_deal(self, match_id: str, deal_number: int) -> matches.ReviewDealResponse:
        """What `expert` would have played at each turn of a finished deal. Deals are counted from 1."""
        request = matches.ReviewDealRequest(match_id=match_id, deal_number=deal_number)
        return await self._call(self._matches.ReviewDeal, request)

    async def create_tournament(
        self,
        settings: tournament_pb2.TournamentSettings,
        entries: Iterable[tournament_pb2.Entry] = (),
        *,
        seed: int | None = None,
        start: bool = False,
        request_id: str | None = None,
    ) -> tournaments.CreateTournamentResponse:
        request = tournaments.CreateTournamentRequest(
            request_id=_or_new(request_id), settings=settings, entries=entries, seed=seed, start=start
        )
        return await self._call(self._tournaments.CreateTournament, request)

    async def enter_tournament(
        self,
        tournament_id: str,
        entry: tournament_pb2.Entry,
        *,
        request_id: str | None = None,
        late: bool = False,
        reason: str = "",
    ) -> tournaments.EnterTournamentResponse:
        """With `late`, even if play has begun."""
        request = tournaments.EnterTournamentRequest(
            tournament_id=tournament_id, entry=entry, request_id=_or_new(request_id), late=late, reason=reason
        )
        return await self._call(self._tournaments.EnterTournament, request)

    async def start_tournament(self, tournament_id: str) -> None:
        await self._call(
            self._tournaments.StartTournament, tournaments.StartTournamentRequest(tournament_id=tournament_id)
        )

    async def pause_tournament(self, tournament_id: str) -> None:
        await self._call(
            self._tournaments.PauseTournament, tournaments.PauseTournamentRequest(tournament_id=tournament_id)
        )

    async def resume_tournament(self, tournament_id: str) -> None:
        await self._call(
            self._tournaments.ResumeTournament, tournaments.ResumeTournamentRequest(tournament_id=tournament_id)
        )

    async def cancel_tournament(self, tournament_id: str) -> None:
        await self._call(
            self._tournaments.CancelTournament, tournaments.CancelTournamentRequest(tournament_id=tournament_id)
        )

    async def delete_tournament(self, tournament_id: str) -> None:
        await self._call(
            self._tournaments.DeleteTournament, tournaments.DeleteTournamentRequest(tournament_id=tournament_id)
        )

    async def get_tournament(self, tournament_id: str) -> tournament_pb2.Tournament:
        request = tournaments.GetTournamentRequest(tournament_id=tournament_id)
        return (await self._call(self._tournaments.GetTournament, request)).tournament

    def list_tournaments(self, *, page_size: int = 200) -> AsyncIterator[tournament_pb2.Tournament]:
        request = tournaments.ListTournamentsRequest(page_size=page_size)
        return self._connection.read_pages(self._tournaments.ListTournaments, request, "tournaments")

    async def get_standings(self, tournament_id: str) -> tournaments.GetStandingsResponse:
        return await self._call(
            self._tournaments.GetStandings, tournaments.GetStandingsRequest(tournament_id=tournament_id)
        )

    def list_pairs(
        self, tournament_id: str, *, entries: Iterable[int] = (), page_size: int = 200
    ) -> AsyncIterator[tournament_pb2.Pair]:
        request = tournaments.ListPairsRequest(tournament_id=tournament_id, entries=entries, page_size=page_size)
        return self._connection.read_pages(self._tournaments.ListPairs, request, "pairs")

    async def watch_tournament(self, tournament_id: str) -> AsyncGenerator[tournaments.WatchTournamentResponse]:
        """Each new state up to the last, however often the connection is cut, and no heartbeats."""
        request = tournaments.WatchTournamentRequest(tournament_id=tournament_id)
        async with aclosing(self._connection.follow(partial(self._tournaments.WatchTournament, request))) as messages:
            async for message in messages:
                if message.HasField("tournament"):
                    yield message

    async def set_entry_state(
        self, tournament_id: str, entry: int, state: tournament_pb2.EntryState.ValueType, *, reason: str = ""
    ) -> None:
        request = tournaments.SetEntryStateRequest(tournament_id=tournament_id, entry=entry, state=state, reason=reason)
        await self._call(self._tournaments.SetEntryState, request)

    async def replay_pair(self, tournament_id: str, pair: int, *, reason: str = "") -> int:
        """Returns the number of the pair that replaces it."""
        request = tournaments.ReplayPairRequest(tournament_id=tournament_id, pair=pair, reason=reason)
        return (await self._call(self._tournaments.ReplayPair, request)).replayed_as

    async def replace_tournament_token(
        self,
        tournament_id: str,
        role: accounts.Role.ValueType,
        *,
        entry: int = 0,
        slot: int | None = None,
        reason: str = "",
        request_id: str | None = None,
    ) -> list[str]:
        """Returns the new host or slot token, or without `slot`, all four of the entry's."""
        request = tournaments.ReplaceTournamentTokenRequest(
            tournament_id=tournament_id,
            role=role,
            entry=entry,
            slot=slot,
            reason=reason,
            request_id=_or_new(request_id),
        )
        return list((await self._call(self._tournaments.ReplaceTournamentToken, request)).tokens)

    async def list_tournament_tokens(self, tournament_id: str) -> list[organiser_pb2.NamedToken]:
        request = tournaments.ListTournamentTokensRequest(tournament_id=tournament_id)
        return list((await self._call(self._tournaments.ListTournamentTokens, request)).tokens)

    async def revoke_tournament_token(self, tournament_id: str, token_id: str, *, reason: str = "") -> None:
        request = tournaments.RevokeTournamentTokenRequest(
            tournament_id=tournament_id, token_id=token_id, reason=reason
        )
        await self._call(self._tournaments.RevokeTournamentToken, request)

    def list_tournament_actions(
        self, tournament_id: str, *, page_size: int = 200
    ) -> AsyncIterator[organiser_pb2.OrganiserAction]:
        request = tournaments.ListTournamentActionsRequest(tournament_id=tournament_id, page_size=page_size)
        return self._connection.read_pages(self._tournaments.ListTournamentActions, request, "actions")

    async def create_account(
        self, name: str, *, is_backend: bool = False, request_id: str | None = None
    ) -> accounts.CreateAccountResponse:
        request = accounts.CreateAccountRequest(name=name, is_backend=is_backend, request_id=_or_new(request_id))
        return await self._call(self._accounts.CreateAccount, request)

    def list_accounts(self, *, page_size: int = 200) -> AsyncIterator[accounts.Account]:
        request = accounts.ListAccountsRequest(page_size=page_size)
        return self._connection.read_pages(self._accounts.ListAccounts, request, "accounts")

    async def create_token(
        self, role: accounts.Role.ValueType, *, scope: str = "", subject: str = "", request_id: str | None = None
    ) -> accounts.CreateTokenResponse:
        token = accounts.Token(role=role, scope=scope, subject=subject)
        request = accounts.CreateTokenRequest(token=token, request_id=_or_new(request_id))
        return await self._call(self._accounts.CreateToken, request)

    def list_tokens(self, *, scope: str = "", page_size: int = 200) -> AsyncIterator[accounts.Token]:
        request = accounts.ListTokensRequest(scope=scope, page_size=page_size)
        return self._connection.read_pages(self._accounts.ListTokens, request, "tokens")

    async def revoke_token(self, token_id: str = "") -> None:
        """With no id, revokes this client's own token."""
        await self._call(self._accounts.RevokeToken, accounts.RevokeTokenRequest(token_id=token_id))

    def _call(self, method: grpc.aio.UnaryUnaryMultiCallable[_Request, _Reply], request: _Request) -> Awaitable[_Reply]:
        return self._connection.call(method, request)


def _wire_cards(cards: str | Iterable[Card]) -> Iterable[cards_pb2.Card.ValueType]:
    return cards_to_wire(parse_cards(cards) if isinstance(cards, str) else cards)


def _or_new(request_id: str | None) -> str:
    """The server carries out a request with an id only once, which makes it safe to retry."""
    return request_id or token_hex(16)


def connection_of(client: Client) -> ServerConnection:
    """The channel and token under a client. It is for this project's own code, and not part of the public API."""
    return client._connection
