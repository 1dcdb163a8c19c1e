"""A frontend's backend: its users, their limits, its metadata, and the matches of one account."""

import asyncio
import os
import re
import sys
from contextlib import AsyncExitStack, aclosing

import pytest

from guandan.client import Ladders, built_in_bot, person, remote_bot
from guandan.server.services import account_service
from guandan.v1 import account_service_pb2 as accounts
from guandan.v1 import ladder_pb2, match_pb2, tournament_pb2
from tests.needs import ROOT
from tests.processes import run_guandan
from tests.replicas.support import running_replica
from tests.server.support import PATIENCE, new_backend, refused, seat_table

REQUEST_ID = "0123456789abcdef"
NOTES = {"room": "7", "房间": "two\nlines"}


@pytest.fixture
async def backend(admin):
    return await new_backend(admin, "club")


async def new_account(creator, name):
    return creator.with_token((await creator.create_account(name)).secret)


async def test_a_user_joins_only_as_itself_and_is_given_no_invitation(backend):
    ann = await new_account(backend, "ann")
    table = await seat_table(backend, [person(account="ann")], is_private=True)
    for second in (person("x"), remote_bot(), remote_bot(account="ann")):
        with refused("ALREADY_SEATED"):
            await ann.join_match(table.id, second, seat=1)
    await ann.leave_match(table.id)
    assert not (await ann.join_match(table.id, person("Ann"))).seat_token
    assert (await table.snapshot()).match.seats[0].player.account == "ann"
    await table.host.abort_match(table.id)
    assert [bool((await caller.rematch(table.id)).guest_token) for caller in (ann, backend)] == [False, True]


async def test_a_backend_manages_its_own_users_and_nothing_else(client, admin, backend):
    rival = await new_backend(admin, "rival")
    theirs, plain = await rival.create_account("theirs"), await admin.create_account("plain")
    first, again = [await backend.create_account("张三", request_id=REQUEST_ID) for _ in range(2)]
    assert (first, first.account.backend, first.account.is_backend) == (again, "club", False)
    ann = await backend.create_account("ann")
    issued = [await issuer.create_token(accounts.ROLE_ACCOUNT, subject="ann") for issuer in (backend, admin)]

    assert [account.name async for account in backend.list_accounts(page_size=1)] == ["ann", "张三"]
    assert [(each.name, each.is_backend, each.backend) async for each in admin.list_accounts()] == [
        ("ann", False, "club"), ("club", True, ""), ("plain", False, ""), ("rival", True, ""),
        ("theirs", False, "rival"), ("张三", False, "club"),
    ]  # fmt: skip
    own_ids = sorted(created.token.id for created in (first, ann, *issued))
    assert [token.id async for token in backend.list_tokens(page_size=1)] == own_ids

    table = await seat_table(backend)
    for forbidden in (
        backend.create_account("branch", is_backend=True),
        backend.create_token(accounts.ROLE_ADMIN, subject="ann"),
        backend.create_token(accounts.ROLE_SEAT, scope=table.id, subject="0"),
        anext(backend.list_tokens(scope=table.id)),
        client.with_token(plain.secret).revoke_token(ann.token.id),
        client.with_token(first.secret).revoke_token(ann.token.id),
    ):
        with refused("FORBIDDEN"):
            await forbidden
    for name in ("theirs", "plain", "rival", "club", "nobody", ""):
        with refused("NOT_FOUND"):
            await backend.create_token(accounts.ROLE_ACCOUNT, subject=name)
    others = [token.id for scope in ("", table.id) async for token in admin.list_tokens(scope=scope)]
    [own] = [token.id async for token in admin.list_tokens() if token.subject == "club"]
    assert theirs.token.id in others
    for token_id in {*others, "0" * 16} - {*own_ids, own}:
        with refused("NOT_FOUND"):
            await backend.revoke_token(token_id)
    with refused("ALREADY_EXISTS"):
        await backend.create_account("theirs")


async def test_a_retry_cannot_turn_an_account_into_a_backend(admin):
    await admin.create_account("plain", request_id=REQUEST_ID)
    with refused("ALREADY_EXISTS"):
        await admin.create_account("plain", is_backend=True, request_id=REQUEST_ID)


async def test_a_backend_seats_its_users_who_play_until_it_revokes_their_tokens(admin, backend):
    created, bob = await backend.create_account("ann"), await new_account(backend, "bob")
    ann = backend.with_token(created.secret)
    await (await new_backend(admin, "rival")).create_account("theirs")
    await admin.create_account("plain")
    table = await seat_table(backend, [person(account="ann"), person(), person()], is_private=True)
    for caller, name in [
        (backend, "theirs"),
        (backend, "plain"),
        (backend, "nobody"),
        (ann, "bob"),
        (table.host, "bob"),
    ]:
        with refused("FORBIDDEN"):
            await caller.create_match([person(account=name)])
        with refused("FORBIDDEN"):
            await caller.join_match(table.id, person(account=name))
    for second in (person(account="ann"), remote_bot(account="ann")):
        with refused("ALREADY_SEATED"):
            await backend.create_match([person(account="ann"), second])
    with refused("ALREADY_SEATED"):
        await backend.join_match(table.id, person(account="ann"), seat=3)
    assert (await backend.join_match(table.id, person(account="bob"))).seat_token == table.tokens[0] == ""

    assert len((await bob.get_match(table.id)).snapshot.view.hand) == 4
    assert not (await backend.get_match(table.id)).snapshot.view.hand
    await ann.act(table.id, 1, "S3")
    async with aclosing(ann.watch_match(table.id)) as watching, asyncio.timeout(PATIENCE):
        await anext(watching)
        await backend.revoke_token(created.token.id)
        with refused("BAD_TOKEN"):
            async for _ in watching:
                pass


@pytest.mark.parametrize("settings", [{"open_tables": False}])
async def test_a_user_creates_nothing_on_a_closed_server(backend):
    user = await new_account(backend, "ann")
    for creation in (
        user.create_match(),
        user.create_tournament(tournament_pb2.TournamentSettings(boards=1)),
        Ladders(user).create_ladder(ladder_pb2.LadderSettings()),
        user.create_account("bob"),
    ):
        with refused("FORBIDDEN"):
            await creation


@pytest.mark.parametrize("settings", [{"max_matches_per_caller": 2}])
async def test_on_an_open_server_a_user_creates_as_its_address_does(client, backend):
    ann, bob = await new_account(backend, "ann"), await new_account(backend, "bob")
    await ann.create_match([person(account="ann")])
    await client.create_match()
    with refused("LIMIT_REACHED"):
        await bob.create_match()
    await backend.create_match()
    with refused("FORBIDDEN"):
        await Ladders(ann).create_ladder(ladder_pb2.LadderSettings())


@pytest.mark.parametrize("settings", [{"max_matches_per_caller": 1, "max_streams_per_caller": 3}])
async def test_streams_are_limited_for_each_user_and_for_all_of_a_backends_users(client, admin, backend):
    ann, bob = await new_account(backend, "ann"), await new_account(backend, "bob")
    table = await seat_table(backend)
    async with AsyncExitStack() as stack:

        async def watch(caller):
            await anext(await stack.enter_async_context(aclosing(caller.watch_match(table.id))))

        for user, allowed, refusal in [(ann, 3, "you have 3"), (bob, 1, "your backend's users have 4")]:
            for _ in range(allowed):
                await watch(user)
            with refused("LIMIT_REACHED") as caught:
                await watch(user)
            assert refusal in str(caught.value)
        for other in (backend, client, await new_account(await new_backend(admin, "rival"), "theirs")):
            await watch(other)


async def test_users_are_limited_for_each_backend(admin, backend, monkeypatch):
    monkeypatch.setattr(account_service, "MOST_USERS", 1)
    last = await backend.create_account("ann", request_id=REQUEST_ID)
    with refused("LIMIT_REACHED"):
        await backend.create_account("bob")
    assert await backend.create_account("ann", request_id=REQUEST_ID) == last
    await (await new_backend(admin, "rival")).create_account("bob")


@pytest.mark.slow
async def test_a_user_is_still_one_when_its_call_is_forwarded(postgres_url):
    async with (
        running_replica(postgres_url, max_matches_per_caller=1) as first,
        running_replica(postgres_url, max_matches_per_caller=1) as second,
        AsyncExitStack() as stack,
    ):
        backend = await new_backend(first.admin, "club")
        secrets = [(await backend.create_account(f"user {number}")).secret for number in range(5)]
        table = await seat_table(backend)
        owner, other = (first, second) if first.owns(table) else (second, first)
        for secret in secrets[:4]:
            forwarded = other.client.with_token(secret).watch_match(table.id)
            await anext(await stack.enter_async_context(aclosing(forwarded)))
        with refused("LIMIT_REACHED"):
            await anext(owner.client.with_token(secrets[4]).watch_match(table.id))


async def test_metadata_is_shown_to_the_creator_the_host_token_and_the_admin_alone(client, admin, backend):
    ann, stranger = await new_account(backend, "ann"), await new_account(admin, "stranger")
    created = await backend.create_match([person(account="ann"), person()], metadata=NOTES, host_seat=1)
    match_id, host = created.match.id, client.with_token(created.host_token)
    seat_with_hosts_rights, guest = client.with_token(created.seat_tokens[1]), client.with_token(created.guest_token)
    assert created.match.metadata == NOTES
    for caller in (backend, host, admin, ann, seat_with_hosts_rights, guest, stranger, client):
        async with aclosing(caller.watch_match(match_id)) as watching:
            shown = [(await anext(watching)).snapshot.match, (await caller.get_match(match_id)).snapshot.match]
        shown += [await anext(caller.list_matches(account=account)) for account in ("", "ann")]
        assert [match.metadata for match in shown] == [NOTES if caller in (backend, host, admin) else {}] * 4
    await admin.abort_match(match_id)
    for caller in (backend, admin):
        assert (await anext(caller.list_ended_matches())).matches[0].metadata == NOTES
    events = [str(event) async for event in guest.list_events(match_id)]
    assert "room" not in "".join(events) + await guest.get_match_log(match_id)
    assert (await client.create_match(metadata=NOTES)).match.metadata == NOTES


@pytest.mark.parametrize("settings", [{"open_tables": False}])
async def test_a_users_rematch_is_its_backends_match(backend):
    ann = await new_account(backend, "ann")
    first = (await backend.create_match([person(account="ann"), *[built_in_bot()] * 3], metadata=NOTES)).match
    await ann.resign(first.id)
    again = await ann.rematch(first.id)
    assert (again.match.metadata, again.host_token) == ({}, "")
    await ann.resign(again.match.id)
    [page] = [page async for page in backend.list_ended_matches()]
    assert [(match.id, match.metadata) for match in page.matches] == [(first.id, NOTES), (again.match.id, NOTES)]
    assert [match.id async for match in backend.list_matches(account="ann")] == [again.match.id, first.id]


async def test_metadata_is_bounded_and_part_of_the_request(client):
    keys = {f"{number:064}": "" for number in range(16)}
    for fits in (keys, {"k": "掼" * 1365}):
        assert (await client.create_match(metadata=fits)).match.metadata == fits
    for too_much in (keys | {"k": ""}, {"": ""}, {"k" * 65: ""}, {"kk": "掼" * 1365}):
        with refused("INVALID_REQUEST"):
            await client.create_match(metadata=too_much)
    first = await client.create_match(metadata=keys, request_id=REQUEST_ID)
    assert await client.create_match(metadata=dict(reversed(keys.items())), request_id=REQUEST_ID) == first
    with refused("ALREADY_EXISTS"):
        await client.create_match(metadata=NOTES, request_id=REQUEST_ID)


async def test_an_accounts_matches_are_listed_as_far_as_the_caller_may_see_them(client, admin, backend):
    ann, bob = await new_account(backend, "ann"), await new_account(admin, "bob")
    rival, as_ann = await new_backend(admin, "rival"), person(account="ann")
    public = await seat_table(admin, [as_ann])
    await ann.leave_match(public.id)
    await ann.join_match(public.id, as_ann, seat=2)
    await seat_table(backend, [person()], is_private=True)
    by_backend = await seat_table(backend, [as_ann], is_private=True)
    with_bob = await seat_table(admin, [as_ann, person(account="bob")], is_private=True)
    await seat_table(bob, [person(account="bob")])
    joined = await seat_table(admin, [person()], is_private=True)
    await admin.join_match(joined.id, as_ann)
    await ann.leave_match(joined.id)
    await admin.abort_match(by_backend.id)

    async def listed(caller, account="ann", **filters):
        return [match.id async for match in caller.list_matches(account=account, page_size=1, **filters)]

    for caller in (ann, backend, admin):
        assert await listed(caller) == [joined.id, with_bob.id, by_backend.id, public.id]
    assert await listed(bob) == [with_bob.id, public.id]
    assert await listed(rival) == await listed(client) == [public.id]
    assert await listed(ann, states=[match_pb2.MATCH_STATE_WAITING]) == [joined.id, with_bob.id, public.id]
    assert await listed(ann, states=[match_pb2.MATCH_STATE_ABORTED]) == [by_backend.id]
    assert with_bob.id not in await listed(backend, "bob") + await listed(backend, "")
    assert await listed(admin, "nobody") == await listed(admin, tournament_id="none") == []
    with refused("INVALID_REQUEST"):
        await listed(admin, "x" * 65)


@pytest.mark.slow
async def test_the_guides_example_records_each_result_once(server, admin, tmp_path):
    guide = (ROOT / "docs/backends.md").read_text(encoding="utf-8")
    [example] = re.findall(r"```python\n(.*?)```", guide, re.DOTALL)
    [arguments] = re.findall(r"\$\(guandan (.*?)\)", guide)
    options = ["--server", server.grpc_address, "--token", server.admin_token]
    made = await asyncio.to_thread(run_guandan, *arguments.split(), *options, check=True)
    environment = os.environ | {"GUANDAN_SERVER": server.grpc_address, "GUANDAN_TOKEN": made.stdout.strip()}

    async def run_until_a_result():
        """The example is killed, and not told to stop. Its user's match ends because the admin aborts it."""
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-uc", example, cwd=tmp_path, env=environment, stdout=asyncio.subprocess.PIPE
        )
        try:
            async with asyncio.timeout(PATIENCE):
                match_id, token = (await process.stdout.readline()).decode().split()
                assert len((await admin.with_token(token).get_match(match_id)).snapshot.view.hand) == 27
                await admin.abort_match(match_id)
                assert (await process.stdout.readline()).decode() == f"{match_id} ended in room 7\n"
        finally:
            process.kill()
            await process.wait()

    for _ in range(2):
        await run_until_a_result()
