"""Whatever is put in the fields of whichever call, the answer is never an internal error."""

import asyncio

import hypothesis
import pytest
from google.protobuf import message_factory
from google.protobuf.descriptor import FieldDescriptor as Field
from hypothesis import strategies as st

from guandan.client import built_in_bot, person, remote_bot
from guandan.server.errors import STATUS_CODES
from guandan.v1 import bot_service_pb2 as bots
from guandan.v1 import tournament_pb2
from guandan.v1.account_service_pb2 import ROLE_RUNNER, ROLE_SLOT
from tests.ladders.support import open_ladder
from tests.server.support import BareBot, first_outcome, metrics_of, new_backend, seat_table

INVITE = "THE-SAME-CODE"
CLEAR_ANSWERS = {"OK", *STATUS_CODES} - {"INTERNAL", "UNREADABLE", "UNAVAILABLE"}
# The answers that a call can get only once its match, tournament or ladder has been found.
ANSWERS_OF_A_TARGET = {"OK", "WRONG_STATE", "OUT_OF_TURN", "STALE_TURN", "SEAT_TAKEN", "MALFORMED"}
# Stand-ins for values that exist only at run time, without which few requests would get past NOT_FOUND.
KNOWN_TEXTS = ["<id>", "<id>", "house", "competition", "random", "alice", "0", "1", "9" * 30, "x" * 5000, "²"]


# What these calls need besides an id, which random values would seldom hit on. A drawn value takes its place.
NEEDED = {
    "SwapSeats": {"second": 1},
    "SendMessage": {"message": 1},
    "SetEntryState": {"state": 2},
    "ReplayPair": {"pair": 1},
    "ReplaceTournamentToken": {"role": ROLE_SLOT},
    "JoinLadder": {"invite": INVITE, "name": "bob"},
    "ImportRoster": {"roster": b"name\nbob"},
    "UploadPart": {"upload_id": "0", "size": 1, "data": b"0"},
    "GetEncounterLog": {"encounter": 1},
    "DownloadPart": {"entrant": 1, "version": 1},
    "SetEntrantState": {"entrant": 1, "state": 2},
    "ReplayLadderPairs": {"encounter": 1, "pairs": [0]},
    "ReplaceLadderToken": {"role": ROLE_RUNNER},
    "ClaimJob": {"runner": {"name": "0"}},
}


def integers(bits, signed=True):
    low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)
    return st.integers(0, 5) | st.integers(0, 60) | st.integers(low, high) | st.sampled_from([low, high])


SCALARS = {
    Field.CPPTYPE_BOOL: st.booleans(),
    Field.CPPTYPE_INT32: integers(32),
    Field.CPPTYPE_ENUM: integers(32),
    Field.CPPTYPE_INT64: integers(64),
    Field.CPPTYPE_UINT32: integers(32, signed=False),
    Field.CPPTYPE_UINT64: integers(64, signed=False),
    Field.CPPTYPE_DOUBLE: st.floats(),
    Field.CPPTYPE_FLOAT: st.floats(width=32),
    Field.CPPTYPE_STRING: st.sampled_from(KNOWN_TEXTS) | st.text(),
}


def fields_of(descriptor):
    def values(field):
        if field.message_type and field.message_type.GetOptions().map_entry:
            return st.dictionaries(*map(values, field.message_type.fields), max_size=6)
        one = fields_of(field.message_type) if field.message_type else SCALARS[field.cpp_type]
        if field.type == Field.TYPE_BYTES:
            one = st.binary() | one.map(str.encode)
        return st.lists(one, max_size=6) if field.is_repeated else one

    ids = {field.name: st.just("<id>") for field in descriptor.fields if field.name in TARGETS}
    others = {field.name: values(field) for field in descriptor.fields}
    aimed = st.fixed_dictionaries(ids, optional={name: others[name] for name in others if name not in ids})
    return st.one_of(aimed, aimed, st.fixed_dictionaries({}, optional=others))


def filled(value, known_id):
    if isinstance(value, dict):
        return {name: filled(each, known_id) for name, each in value.items()}
    if isinstance(value, list):
        return [filled(each, known_id) for each in value]
    return known_id if value == "<id>" else value


async def three_matches(creator):
    """One in play, one waiting and one over, each as its id and a client with one of its tokens."""
    tables = [await seat_table(creator), await seat_table(creator, [person()]), await seat_table(creator)]
    await tables[2].play_out()
    return [(table.id, table.seats[0]) for table in tables]


async def three_tournaments(creator):
    """One running, one open and one over, as in `three_matches`."""
    settings, entries = tournament_pb2.TournamentSettings(boards=1), [tournament_pb2.Entry(name=name) for name in "ab"]
    created = [await creator.create_tournament(settings, entries, start=start) for start in (True, False, True)]
    await creator.cancel_tournament(created[2].tournament.id)
    return [(each.tournament.id, creator.with_token(each.entry_tokens[0].slot_tokens[0])) for each in created]


async def three_ladders(creator):
    """One in play, one checking and one in its final, as in `three_matches`."""
    ladders = [await open_ladder(creator) for _ in range(3)]
    entrants = [await ladder.join("alice", "random") for ladder in ladders]
    await ladders[0].work(await ladders[0].claim())
    await entrants[1].submit("greedy")
    await ladders[2].host.close_ladder(ladders[2].id)
    return [(ladder.id, entrant.client) for ladder, entrant in zip(ladders, entrants, strict=True)]


async def some_token_id(admin, scope):
    return next(iter([token.id async for token in admin.list_tokens(scope=scope)]), "")


TARGETS = {"match_id": three_matches, "tournament_id": three_tournaments, "ladder_id": three_ladders}


async def for_examples(strategy, count, check):
    """Hypothesis is synchronous, so it runs in a thread and hands each example to the server's loop."""
    loop = asyncio.get_running_loop()

    @hypothesis.settings(max_examples=count)
    @hypothesis.given(strategy)
    def run(example):
        asyncio.run_coroutine_threadsafe(check(example), loop).result()

    await asyncio.to_thread(run)


@pytest.mark.parametrize("examples", [15, pytest.param(200, marks=[pytest.mark.slow, pytest.mark.timeout(900)])])
@pytest.mark.parametrize("target", [*TARGETS, None])
async def test_every_rpc(server, client, admin, examples, target, monkeypatch):
    monkeypatch.setattr("guandan.server.ladders.setup.new_invite", lambda: INVITE)
    await admin.create_account("alice")
    for endpoint in server.endpoints:
        method = endpoint.method
        if next((name for name in TARGETS if name in method.input_type.fields_by_name), None) != target:
            continue
        account = await new_backend(admin, method.name)
        if method.name == "RevokeToken":
            # With no id it would revoke the tokens that the other examples need.
            strategy = st.fixed_dictionaries({"token_id": st.text(min_size=1)})
        elif method.name == "ListEndedMatches":
            # It would otherwise wait for as long as an example asks.
            strategy = fields_of(method.input_type).filter(lambda fields: not 60 < fields.get("wait_ms", 0) <= 30_000)
        else:
            strategy = fields_of(method.input_type)
        targets = await TARGETS[target or "match_id"](account)
        outcomes_with_known_id = set()

        async def check(example, method=method, targets=targets, account=account, outcomes=outcomes_with_known_id):
            fields, (known_id, player) = NEEDED.get(method.name, {}) | example[0], targets[example[1]]
            if method.name in ("RevokeTournamentToken", "RevokeLadderToken"):
                fields.setdefault("token_id", await some_token_id(admin, known_id))
            request = message_factory.GetMessageClass(method.input_type)(**filled(fields, known_id))
            for caller in (player, account, admin):
                outcome = await first_outcome(caller, method, request)
                assert outcome in CLEAR_ANSWERS, (method.name, request)
                if fields.get(target) == "<id>":
                    outcomes.add(outcome)

        await for_examples(st.tuples(strategy, st.integers(0, 2)), examples, check)
        if target:
            assert outcomes_with_known_id & ANSWERS_OF_A_TARGET, f"{method.name} never reached what it names"
    assert (await metrics_of(server))["guandan_refusals_total", "INTERNAL"] == 0


@pytest.mark.parametrize("examples", [60, pytest.param(1000, marks=[pytest.mark.slow, pytest.mark.timeout(600)])])
async def test_answers_on_an_open_turn(server, client, examples):
    async def check(fields):
        table = await seat_table(client, [remote_bot(), *[built_in_bot("random")] * 3], pace_ms=10_000)
        async with BareBot(table.seats[0]) as bot:
            turn = await bot.next()
            answer = bots.Answer(**filled(fields, table.id) | {"match_id": table.id, "seat": 0, "turn": 1})
            await bot.call.write(bots.PlayRequest(answers=[answer]))
            await bot.answer(turn)
            await table.event("played")
        await table.host.abort_match(table.id)

    await for_examples(fields_of(bots.Answer.DESCRIPTOR), examples, check)
    assert (await metrics_of(server))["guandan_refusals_total", "INTERNAL"] == 0
