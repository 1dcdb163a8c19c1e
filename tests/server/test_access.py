import ssl
import stat
from pathlib import Path

import grpc
import pytest
from google.protobuf import descriptor_pool, message_factory

from guandan.client import Client, ClientError, Tls, built_in_bot, person, remote_bot
from guandan.client.client import connection_of
from guandan.server import Settings
from guandan.server.access.callers import Caller, RateLimit
from guandan.server.access.endpoints import endpoints_of
from guandan.server.errors import Refused
from guandan.server.services.match_service import MatchService
from guandan.server.table import lifecycle
from guandan.v1 import account_service_pb2 as accounts
from guandan.v1 import ladder_pb2, tournament_pb2
from tests.ladders.support import open_ladder
from tests.needs import ROOT
from tests.server.support import BareBot, first_outcome, http_get, metrics_of, new_backend, refused, seat_table, until

EVERYONE = {"nobody", "admin", "creator", "stranger", "host", "guest", "seat", "other seat", "other host"}
EVERYONE |= {"backend", "user"}
VIEWERS = {"admin", "creator", "host", "guest", "seat"}
HOSTS = {"admin", "creator", "host"}
ACCOUNTS = {"creator", "stranger", "backend", "user"}
# Who gets past the access checks of each call about one private match, on a server that is not open to all.
ALLOWED = {
    "CreateMatch": {"admin", "creator", "stranger", "backend"},
    "ListEndedMatches": {"admin", "creator", "stranger", "backend"},
    "ListMatches": EVERYONE,
    **dict.fromkeys(["GetMatch", "JoinMatch", "WatchMatch", "ListEvents", "GetMatchLog", "ReviewDeal"], VIEWERS),
    **dict.fromkeys(["Act", "CheckAction", "ArrangeHand", "GetHint", "SetAutoplay"], frozenset({"seat"})),
    **dict.fromkeys(["PauseMatch", "ResumeMatch", "AbortMatch"], HOSTS),
    **dict.fromkeys(["LeaveMatch", "MoveToSeat", "Resign", "SendMessage"], frozenset({"seat"})),
    **dict.fromkeys(["SwapSeats", "OpenSeat", "SeatBot", "HandOverHost", "SetMessages"], HOSTS),
    "Rematch": {*HOSTS, "seat"},
    **dict.fromkeys(["Play", "ReportFault"], frozenset({"seat", "other seat", *ACCOUNTS})),
    "DeleteMatch": {"admin"},
    **dict.fromkeys(["CreateAccount", "ListAccounts", "CreateToken", "ListTokens"], frozenset({"admin", "backend"})),
    "RevokeToken": EVERYONE - {"nobody"},
}
# The same for each call about one tournament.
ALLOWED_IN_A_TOURNAMENT = {
    "CreateTournament": {"admin", "creator", "stranger"},
    "DeleteTournament": {"admin"},
    **dict.fromkeys([f"{verb}Tournament" for verb in ("Enter", "Start", "Pause", "Resume", "Cancel")], HOSTS),
    **dict.fromkeys(["SetEntryState", "ReplayPair", "ReplaceTournamentToken", "RevokeTournamentToken"], HOSTS),
    **dict.fromkeys(["ListTournamentTokens", "ListTournamentActions"], HOSTS),
    **dict.fromkeys(
        ["GetTournament", "ListTournaments", "GetStandings", "ListPairs", "WatchTournament"],
        frozenset({"nobody", "admin", "creator", "stranger", "host", "slot", "other host"}),
    ),
}
# The same for each call about one private ladder, and about the version and the encounter of its "entrant".
MEMBERS = {*HOSTS, "entrant", "rival", "runner"}
ALLOWED_ON_A_LADDER = {
    "CreateLadder": {"admin", "creator", "stranger"},
    "ListLadders": {*MEMBERS, "nobody", "stranger", "other host", "other entrant", "other runner"},
    **dict.fromkeys(["GetLadder", "GetLadderStandings", "GetEntrant", "ListEncounters"], MEMBERS),
    # It is the code that lets a caller in, and these requests have none.
    "JoinLadder": set(),
    **dict.fromkeys(["UploadPart", "SubmitVersion", "RequestPractice"], frozenset({"entrant", "rival"})),
    "DownloadPart": {*HOSTS, "entrant", "runner"},
    "GetEncounterLog": {*HOSTS, "entrant"},
    **dict.fromkeys(["ClaimJob", "RenewJob", "StartEncounter", "FinishJob"], frozenset({*HOSTS, "runner"})),
    **dict.fromkeys(["UpdateLadder", "ImportRoster", "ExportGrades", "GetQueue", "ReplayLadderPairs"], HOSTS),
    **dict.fromkeys(["ReplaceInvite", "ReplaceLadderToken", "ListLadderTokens", "ListLadderActions"], HOSTS),
    **dict.fromkeys(["RevokeLadderToken", "SetEntrantState", "CloseLadder"], HOSTS),
    "DeleteLadder": {"admin"},
}
DENIALS = {"TOKEN_REQUIRED", "FORBIDDEN", "NOT_YOUR_SEAT", "NOT_FOUND"}


async def test_every_rpc_in_the_contract_has_a_rule_and_is_documented(server):
    protos = [f"guandan/v1/{path.name}" for path in (ROOT / "proto/guandan/v1").glob("*_service.proto")]
    services = [
        service
        for name in protos
        for service in descriptor_pool.Default().FindFileByName(name).services_by_name.values()
    ]
    declared = {method.name for service in services for method in service.methods}
    assert {endpoint.method.name for endpoint in server.endpoints} == declared
    documented = (ROOT / "docs/access.md").read_text()
    assert [name for name in declared if f"`{name}`" not in documented] == []
    assert declared == {*ALLOWED, *ALLOWED_IN_A_TOURNAMENT, *ALLOWED_ON_A_LADDER}


def test_a_method_without_a_rule_stops_the_server():
    class Careless(MatchService):
        async def act(self, request, caller): ...

    with pytest.raises(TypeError, match="Act has no handler with an access rule"):
        endpoints_of([Careless(*[None] * 7)])


@pytest.mark.parametrize("settings", [{"open_tables": False}])
async def test_who_may_call_what(server, client, admin):
    creator, stranger = [admin.with_token((await admin.create_account(name)).secret) for name in "ab"]
    root = admin.with_token((await admin.create_token(accounts.ROLE_ADMIN)).secret)
    backend = await new_backend(admin, "backend")
    await backend.create_account("user")
    methods = {endpoint.method.name: endpoint.method for endpoint in server.endpoints}
    for name, allowed in ALLOWED.items():
        table = await seat_table(creator, [*[person()] * 3, built_in_bot()], is_private=True)
        other = await seat_table(stranger)
        callers = {
            "nobody": client, "admin": root, "creator": creator, "stranger": stranger, "host": table.host,
            "guest": table.guest, "seat": table.seats[0], "other seat": other.seats[0], "other host": other.host,
            "backend": admin.with_token((await admin.create_token(accounts.ROLE_ACCOUNT, subject="backend")).secret),
            "user": admin.with_token((await admin.create_token(accounts.ROLE_ACCOUNT, subject="user")).secret),
        }  # fmt: skip
        request = message_factory.GetMessageClass(methods[name].input_type)()
        if name == "CreateToken":
            request.token.role, request.token.subject = accounts.ROLE_ACCOUNT, "user"
        if name == "HandOverHost":
            # A bot cannot take the rights, so they are the same for each caller.
            request.seat = 3
        if hasattr(request, "match_id"):
            request.match_id = table.id
        outcomes = {who: await first_outcome(caller, methods[name], request) for who, caller in callers.items()}
        assert {who for who, reason in outcomes.items() if reason not in DENIALS} == allowed, name


async def test_who_may_call_what_on_a_ladder(server, client, admin):
    creator, stranger = [admin.with_token((await admin.create_account(name)).secret) for name in "ab"]
    own, other = await open_ladder(creator, is_private=True), await open_ladder(stranger)
    entrant, claim = await own.join("entrant", "random"), await own.claim()
    callers = {"nobody": client, "stranger": stranger, "entrant": entrant.client, "creator": creator}
    for prefix, ladder in (("", own), ("other ", other)):
        runner = await ladder.host.replace_ladder_token(ladder.id, accounts.ROLE_RUNNER)
        callers |= {f"{prefix}host": ladder.host_client, f"{prefix}runner": client.with_token(runner)}
    callers |= {
        "rival": (await own.join("rival")).client,
        "other entrant": (await other.join("x")).client,
        "admin": admin,
    }
    fields = {
        "ladder_id": own.id, "entrant": entrant.number, "version": 1, "encounter": claim.job.encounter.number,
        "side": [side.name for side in claim.job.encounter.sides].index("entrant"),
        "state": ladder_pb2.ENTRANT_STATE_ENTERED,
    }  # fmt: skip
    methods = {endpoint.method.name: endpoint.method for endpoint in server.endpoints}
    for name, allowed in ALLOWED_ON_A_LADDER.items():
        known = {key: value for key, value in fields.items() if key in methods[name].input_type.fields_by_name}
        request, outcomes = message_factory.GetMessageClass(methods[name].input_type)(**known), {}
        if name == "UpdateLadder":
            request.settings.CopyFrom((await own.now()).settings)
        for who, caller in callers.items():
            if name == "RevokeLadderToken":
                await own.host.import_roster(own.id, f"name\nrevoked by {who}".encode())
                request.token_id = (await own.host.list_ladder_tokens(own.id))[-2].token.id
            outcomes[who] = await first_outcome(caller, methods[name], request)
        assert {who for who, reason in outcomes.items() if reason not in DENIALS} == allowed, name


@pytest.mark.parametrize("settings", [{"open_tables": False}])
@pytest.mark.parametrize("is_private", [False, True])
async def test_who_may_call_what_in_a_tournament(server, client, admin, is_private):
    creator, stranger = [admin.with_token((await admin.create_account(name)).secret) for name in "ab"]
    methods = {endpoint.method.name: endpoint.method for endpoint in server.endpoints}
    settings, entries = (
        tournament_pb2.TournamentSettings(boards=1, is_private=is_private),
        [tournament_pb2.Entry(name="a")],
    )
    other = await stranger.create_tournament(settings)
    for name, allowed in ALLOWED_IN_A_TOURNAMENT.items():
        own = await creator.create_tournament(settings, entries)
        callers = {
            "nobody": client, "admin": admin, "creator": creator, "stranger": stranger,
            "host": client.with_token(own.host_token), "other host": client.with_token(other.host_token),
            "slot": client.with_token(own.entry_tokens[0].slot_tokens[0]),
        }  # fmt: skip
        request = message_factory.GetMessageClass(methods[name].input_type)()
        if hasattr(request, "tournament_id"):
            request.tournament_id = own.tournament.id
        if name == "EnterTournament":
            request.entry.name = "b"
        outcomes = {}
        for who, caller in callers.items():
            if name == "RevokeTournamentToken":
                await creator.replace_tournament_token(own.tournament.id, accounts.ROLE_SLOT, slot=3)
                request.token_id = (await creator.list_tournament_tokens(own.tournament.id))[-1].token.id
            outcomes[who] = await first_outcome(caller, methods[name], request)
        if is_private and name not in ("CreateTournament", "ListTournaments"):
            allowed = allowed - {"nobody", "stranger", "other host"}
            assert name == "DeleteTournament" or outcomes["stranger"] == outcomes["other host"] == "NOT_FOUND", name
        assert {who for who, reason in outcomes.items() if reason not in DENIALS} == allowed, name


async def test_only_an_account_itself_or_the_admin_seats_it(client, admin):
    await admin.create_account("alice")
    with refused("FORBIDDEN"):
        await client.create_match([remote_bot(account="alice")])
    with refused("NOT_FOUND"):
        await admin.create_match([remote_bot(account="bob")])
    assert (await admin.create_match([remote_bot(account="alice")])).seat_tokens[0] == ""


async def test_accounts_are_unique_retryable_and_paged(admin):
    first, again = [await admin.create_account("张三", request_id="0123456789abcdef") for _ in range(2)]
    assert first == again
    with refused("ALREADY_EXISTS"):
        await admin.create_account("张三")
    await admin.create_account("alice")
    assert [account.name async for account in admin.list_accounts(page_size=1)] == ["alice", "张三"]
    assert sorted([token.subject async for token in admin.list_tokens(page_size=1)]) == ["", "alice", "张三"]


async def test_revoking_a_token_closes_its_stream_and_the_admin_can_issue_another(client, admin):
    table = await seat_table(client, [remote_bot(), person(), person(), person()])
    async with BareBot(table.seats[0]) as bot:
        with refused("FORBIDDEN"):
            await table.seats[1].revoke_token("0123456789abcdef")
        await table.seats[0].revoke_token()
        with refused("BAD_TOKEN"):
            await bot.next("end")
    with refused("BAD_TOKEN"):
        await table.snapshot(0)
    fresh = await admin.create_token(accounts.ROLE_SEAT, scope=table.id, subject="0")
    assert len((await client.with_token(fresh.secret).get_match(table.id)).snapshot.view.hand) == 4


async def test_tokens_are_neither_stored_nor_logged(server_process):
    server_process.start("--log-level", "debug")
    token_file = Path(f"{server_process.database}.admin-token")
    assert str(token_file) in server_process.log[0]
    assert {stat.S_IMODE(path.stat().st_mode) for path in (token_file, server_process.database)} == {0o600}
    async with Client(server_process.grpc_address, server_process.admin_token) as admin:
        table = await seat_table(admin)
        await table.play_out()
        secrets = [server_process.admin_token, (await admin.create_account("a")).secret, *table.tokens]
        with refused("BAD_TOKEN"):
            await admin.with_token(secrets[1] + "x").get_match(table.id)
    server_process.kill()
    stored = b"".join(path.read_bytes() for path in token_file.parent.glob("guandan.db*") if path != token_file)
    written = stored.decode("latin-1") + "".join(server_process.log)
    assert [secret for secret in secrets if secret[-20:] in written] == []


@pytest.mark.parametrize(
    ("chosen", "is_open"),
    [
        ({}, True),
        ({"host": "::1"}, True),
        ({"host": "localhost"}, True),
        ({"host": "0.0.0.0"}, False),
        ({"host": "::"}, False),
        ({"host": "games.example"}, False),
        ({"host": "0.0.0.0", "open_tables": True}, True),
    ],
)
def test_anyone_may_create_on_loopback_only(chosen, is_open):
    assert Settings().host == "127.0.0.1"
    assert Settings(**chosen).anyone_may_create == is_open


@pytest.mark.parametrize("mutual", [False, True])
async def test_tls_and_mutual_tls(start_server, certificates, mutual):
    files = certificates
    server = await start_server(
        tls_cert=files["cert"], tls_key=files["key"], tls_client_ca=files["ca"] if mutual else None
    )

    async def gets_in(tls):
        async with Client(server.grpc_address, "", tls=tls, retry_for=0) as client:
            try:
                return bool(await client.create_match())
            except ClientError:
                return False

    attempts = [
        None,
        Tls(ca=files["ca"]),
        Tls(**dict(zip(("ca", "client_cert", "client_key"), files.values(), strict=True))),
    ]
    assert [await gets_in(tls) for tls in attempts] == [False, not mutual, True]
    context = ssl.create_default_context(cafile=files["ca"])
    if mutual:
        with pytest.raises(OSError):
            await http_get(server, "/healthz", context)
        context.load_cert_chain(files["cert"], files["key"])
    assert await http_get(server, "/healthz", context) == (200, "ok\n")


@pytest.mark.parametrize("name", ["x" * 65, "two\nlines", "\x1b[31mred", "\u202eevil", "nul\x00"])
async def test_a_name_must_be_short_printable_text(client, name):
    with refused("INVALID_REQUEST"):
        await client.create_match([person(name)])


async def test_an_oversized_message_is_refused(client):
    with refused(grpc.StatusCode.RESOURCE_EXHAUSTED.name):
        await client.create_match([person("x" * 300_000)])


@pytest.mark.parametrize("settings", [{"max_matches_per_caller": 2, "max_matches": 3}])
async def test_live_matches_are_limited(client, admin):
    tables = [await seat_table(client) for _ in range(2)]
    for same_caller in (client, tables[0].seats[0]):
        with refused("LIMIT_REACHED"):
            await same_caller.create_match()
    await admin.create_match()
    with refused("LIMIT_REACHED"):
        await admin.create_match()
    await tables[0].host.abort_match(tables[0].id)
    await client.create_match()


@pytest.mark.parametrize("settings", [{"max_streams_per_caller": 2}])
async def test_streams_are_limited_for_each_caller(client):
    table = await seat_table(client, [person()])
    streams = [client.watch_match(table.id) for _ in range(3)]
    await anext(streams[0])
    await anext(streams[1])
    with refused("LIMIT_REACHED"):
        await anext(streams[2])
    streams.append(table.seats[0].watch_match(table.id))
    await anext(streams[3])
    for stream in streams:
        await stream.aclose()


@pytest.mark.parametrize("settings", [{"max_calls_per_second": 1}])
@pytest.mark.parametrize("token", ["", "guess"])
async def test_calls_are_limited_for_each_caller(client, token):
    table = await seat_table(client)
    reasons, connection_of(client).retry_for = set(), 0
    for _ in range(100):
        with pytest.raises(ClientError) as caught:
            await client.with_token(token).get_match("none")
        reasons.add(caught.value.reason)
    assert "RATE_LIMITED" in reasons
    assert (await table.snapshot(0)).turn == 1


def test_the_rate_limit_allows_a_burst_and_refills():
    now, caller = [0.0], Caller("127.0.0.1")
    limit = RateLimit(4, lambda: now[0])
    limit.charge(caller, 40)
    with pytest.raises(Refused):
        limit.charge(caller)
    now[0] = 0.25
    limit.charge(caller)


async def test_a_stream_that_has_not_said_hello_is_revoked_too(server, client):
    table = await seat_table(client)
    bot = BareBot(table.seats[0])

    async def is_open():
        return (await metrics_of(server))["guandan_open_streams", "bot"] == 1

    await until(is_open)
    await table.seats[0].revoke_token()
    with refused("BAD_TOKEN"):
        await bot.read()


@pytest.mark.parametrize("settings", [{"max_streams_per_caller": 1}])
async def test_free_tokens_buy_no_more_streams_to_watch_with(client):
    mine, other = await seat_table(client, [person()] * 3), await seat_table(client, [person()])
    watching = client.watch_match(other.id)
    await anext(watching)
    for token_holder in (mine.host, mine.seats[1]):
        with refused("LIMIT_REACHED"):
            await anext(token_holder.watch_match(other.id))
    await watching.aclose()


@pytest.mark.parametrize("settings", [{"max_calls_per_second": 1}])
async def test_reading_long_logs_counts_against_the_rate(server, client, admin):
    match_id = (await admin.create_match([built_in_bot("random")] * 4, deals=5, seed=1)).match.id
    await server.lobby.ended(match_id)
    connection_of(client).retry_for = 0
    await client.get_match_log(match_id)
    with refused("RATE_LIMITED"):
        await client.get_match_log(match_id)


async def test_pauses_and_refusals_cannot_grow_a_log_without_end(client, monkeypatch):
    monkeypatch.setattr(lifecycle, "MOST_SIDE_EVENTS", 1)
    table = await seat_table(client)
    await table.host.pause_match(table.id)
    await table.host.resume_match(table.id)
    with refused("LIMIT_REACHED"):
        await table.host.pause_match(table.id)
    for turn_after in (1, 0):
        with refused("MUST_LEAD"):
            await table.play(0, "pass")
        assert (await table.snapshot(0)).turn == turn_after
