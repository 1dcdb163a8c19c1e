"""Entries and accounts whose names look the same."""

import asyncio

import pytest

from guandan.server.services import account_service
from guandan.server.tournaments import setup
from guandan.v1 import account_service_pb2
from guandan.v1 import tournament_pb2 as pb
from tests.server.support import refused

SETTINGS = pb.TournamentSettings(boards=1)
ALIKE = [
    *(("bob", other) for other in ("bob ", " bob", "b\u200bob", "bob\u200d", "\ufeffbob", "bob\u3164", "bob\ufe0f")),
    ("caf\u00e9", "cafe\u0301"),
    ("caf\u00e9", "cafe\u200b\u0301"),
    ("team a", "team\u00a0 a"),
]
INVISIBLE = ["", " ", "\u200b", "\u3164 \u2060", "\u2800", "\u200d\u200d"]
DISTINCT = [
    *("bob", "Bob", "b ob", "x2", "x\u00b2", "trailing "),
    *("\U0001f469\u200d\U0001f4bb", "\U0001f469\U0001f4bb", "\u2764\ufe0f"),
    *("\u0645\u06cc\u200c\u0631\u0648\u0645", "\u0645\u06cc\u0631\u0648\u0645"),
    *("\u0915\u094d\u200d\u0937", "\u0915\u094d\u0937"),
    *("\U0001f3f4", "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"),
]


def entries(*chosen):
    return [pb.Entry(name=name, strategy="random") for name in chosen]


async def test_entries_that_look_the_same_are_the_same(client):
    for first, second in ALIKE:
        with refused("ALREADY_EXISTS"):
            await client.create_tournament(SETTINGS, entries(first, second))
        created = await client.create_tournament(SETTINGS, entries(second))
        with refused("ALREADY_EXISTS"):
            await client.with_token(created.host_token).enter_tournament(created.tournament.id, *entries(first))


async def test_accounts_that_look_the_same_are_the_same_even_when_created_at_once(admin):
    for name in {first for first, _ in ALIKE}:
        await admin.create_account(name)
    for _, second in ALIKE:
        with refused("ALREADY_EXISTS"):
            await admin.create_account(second)
    await asyncio.gather(*(admin.create_account("eve" + " " * count) for count in range(5)), return_exceptions=True)
    assert [account.name.strip() async for account in admin.list_accounts()].count("eve") == 1


async def test_a_name_that_shows_nothing_is_no_name(admin):
    for name in INVISIBLE:
        with refused("INVALID_REQUEST"):
            await admin.create_account(name)
        with refused("INVALID_REQUEST"):
            await admin.create_tournament(SETTINGS, entries(name))


async def test_names_that_look_different_are_kept_as_they_were_written(client):
    created = await client.create_tournament(SETTINGS, entries(*DISTINCT))
    assert [entry.name for entry in created.tournament.entries] == DISTINCT


@pytest.mark.slow
async def test_stored_names_that_look_the_same_keep_working_and_their_requests_can_be_retried(admin, monkeypatch):
    stored = ["bob", "bob ", "\u200b"]

    async def send_requests():
        created = await admin.create_tournament(SETTINGS, entries(*stored), request_id="t" * 16)
        entered = await admin.enter_tournament(created.tournament.id, *entries(" bob"), request_id="e" * 16)
        made = [await admin.create_account(name, request_id=str(n) * 16) for n, name in enumerate(stored)]
        return created.tournament.id, entered, made

    # Earlier servers compared names exactly.
    for module in (account_service, setup):
        monkeypatch.setattr(module, "name_key", str)
    first = await send_requests()
    monkeypatch.undo()
    assert await send_requests() == first
    for name in stored:
        assert (await admin.create_token(account_service_pb2.ROLE_ACCOUNT, subject=name)).token.subject == name
    await admin.enter_tournament(first[0], *entries("alice"))
    await admin.start_tournament(first[0])
    last = [message async for message in admin.watch_tournament(first[0])][-1]
    assert {row.name: row.pairs for row in last.standings.rows} == dict.fromkeys([*stored, " bob", "alice"], 4)
