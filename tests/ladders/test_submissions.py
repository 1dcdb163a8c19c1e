import asyncio
import csv
import io
import random
import zipfile

import pytest

from guandan.client import Ladders
from guandan.server.ladders import entrants
from guandan.server.play_time import wall_ms
from guandan.server.services import ladder_service
from guandan.v1 import ladder_pb2 as pb
from tests.ladders.support import RUNNER, hold_next_call, open_ladder, watch_for_next_caller
from tests.server.support import metrics_of, refused, until


def zipped(files, date=(2020, 1, 1, 0, 0, 0)):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name, date), content)
    return data.getvalue()


async def count_files(server):
    return (await server.database.query("SELECT count(DISTINCT file) FROM ladder_files"))[0][0]


async def test_joining_takes_the_code_as_people_type_it_and_a_retry_gets_the_same_token(admin):
    ladder = await open_ladder(admin)
    typed, request_id = ladder.invite.lower().replace("-", " "), "the same request twice"
    first = await ladder.public.join_ladder(ladder.id, typed, "张三", request_id=request_id)
    assert await ladder.public.join_ladder(ladder.id, typed, "张三", request_id=request_id) == first
    full_width = "".join(chr(ord(each) + 0xFEE0) for each in ladder.invite)
    assert await ladder.public.join_ladder(ladder.id, full_width, "张三", request_id=request_id) == first
    for invite, name, reason in [
        ("WRONG", "bob", "FORBIDDEN"),
        ("", "bob", "FORBIDDEN"),
        (typed, "张三\u200b ", "ALREADY_EXISTS"),
        (typed, "greedy", "ALREADY_EXISTS"),
        (typed, " ", "INVALID_REQUEST"),
    ]:
        with refused(reason):
            await ladder.public.join_ladder(ladder.id, invite, name)
    assert await ladder.host.replace_invite(ladder.id, turn_off=True) == ""
    for invite in (typed, ""):
        with refused("FORBIDDEN"):
            await ladder.public.join_ladder(ladder.id, invite, "bob")
    assert (await ladder.now()).entrants == 1


async def test_the_previous_version_plays_on_after_a_rejection_that_only_its_author_can_read(server, admin):
    ladder = await open_ladder(admin)
    alice, bob = await ladder.join("alice", "random", "broken"), await ladder.join("bob")
    assert await alice.versions() == {1: "ACTIVE", 2: "REJECTED"}
    own = await alice.calls.get_entrant(ladder.id)
    assert (own.versions[0].report, own.submissions_left) == ("no bot broken", 8)
    for reader in (bob.calls, ladder.public):
        seen = await reader.get_entrant(ladder.id, alice.number)
        assert [(each.report, each.file_name, each.digest, each.size) for each in seen.versions] == [
            ("", "", "", 0)
        ] * 2
    with refused("FORBIDDEN"):
        await bob.calls.download_part(ladder.id, alice.number, 1, 0)
    for entrant, version in [(alice.number, 0), (99, 0), (-1, 1)]:
        with refused("NOT_FOUND"):
            await ladder.host.download_part(ladder.id, entrant, version, 0)
    assert (await metrics_of(server))["guandan_ladder_submissions_total",] == 2


async def test_the_last_one_submitted_plays_whichever_check_ends_last(admin):
    ladder = await open_ladder(admin)
    alice = await ladder.join("alice")
    for source in ("random", "greedy"):
        await alice.submit(source)
    older, newer = await ladder.claim(), await ladder.claim()
    await ladder.work(newer)
    await ladder.work(older)
    assert await alice.versions() == {1: "RETIRED", 2: "ACTIVE"}


async def test_the_same_code_is_the_same_version_with_the_same_results(server, admin):
    ladder = await open_ladder(admin)
    alice = await ladder.join("alice", "random")
    await ladder.work(await ladder.claim())
    await alice.submit("greedy")
    await ladder.work(await ladder.claim())
    again = await alice.submit(zipped({"entry/bot.py": "random", "__MACOSX/._bot.py": "x"}), "entry.zip")
    assert (again.number, again.state, again.encounters) == (1, pb.VERSION_STATE_ACTIVE, 1)
    assert await alice.versions() == {1: "ACTIVE", 2: "RETIRED"}
    assert await count_files(server) == 2


async def test_a_rejected_file_that_is_renamed_is_checked_under_its_new_name(server, admin):
    ladder = await open_ladder(admin)
    alice = await ladder.join("alice")
    await alice.submit("greedy", "random.py")
    await ladder.work(await ladder.claim(), rejection="its name hides Python's own random")
    await alice.submit(zipped({"mine.py": "greedy"}), "mine.zip")
    (version,) = (await ladder.claim()).versions
    assert (version.number, version.file_name) == (1, "mine.zip")
    assert await ladder.host.download_part(ladder.id, alice.number, 1, 0) == zipped({"mine.py": "greedy"})
    assert await count_files(server) == 1


async def test_a_file_of_several_parts_comes_back_whole_and_retries_change_nothing(admin, tmp_path):
    ladder = await open_ladder(admin)
    alice, size = await ladder.join("alice"), entrants.PART_BYTES
    data = zipped({"bot.py": "random", "weights": random.Random(1).randbytes(2 * size)})

    async def send(part):
        await alice.calls.upload_part(ladder.id, "one", len(data), part, data[part * size : (part + 1) * size])

    for part in (0, 0, 1):
        await send(part)
    with refused("WRONG_STATE") as refusal:
        await alice.calls.submit_version(ladder.id, "one", "bot.zip")
    assert "2 of the file's 3 parts" in refusal.value.message
    await send(2)
    both = await asyncio.gather(*(alice.calls.submit_version(ladder.id, "one", "C:\\me\\bot.zip") for _ in "12"))
    await send(0)
    assert both[0] == both[1] and both[0].file_name == "bot.zip"
    assert (await alice.calls.get_entrant(ladder.id)).submissions_left == 9
    # An id that is used again must not reach the file of the version that it once named.
    for upload_id in ("two", "one", "three"):
        await alice.calls.upload_part(ladder.id, upload_id, 1, 0, b"x")
    await alice.calls.download(ladder.id, both[0], tmp_path / "back.zip")
    assert (tmp_path / "back.zip").read_bytes() == data


async def test_a_bad_or_abandoned_upload_costs_no_submission_and_leaves_nothing(server, admin):
    ladder = await open_ladder(admin, submission_mb=1)
    alice = await ladder.join("alice")
    await alice.calls.upload_part(ladder.id, "abandoned", 2**20, 0, bytes(entrants.PART_BYTES))
    for size, part, data in [(2**20 + 1, 0, bytes(entrants.PART_BYTES)), (0, 0, b""), (5, 0, b"four"), (5, -1, b"")]:
        with refused("INVALID_REQUEST"):
            await alice.calls.upload_part(ladder.id, "bad", size, part, data)
    for content, name in [(zipped({"../bot.py": "x"}), "bot.zip"), (b"Rar!", "bot.rar")]:
        with refused("INVALID_REQUEST"):
            await alice.submit(content, name)
    assert (await alice.calls.get_entrant(ladder.id)).submissions_left == 10
    assert await count_files(server) == 0


async def test_the_daily_limits_say_how_long_to_wait_and_end_after_a_day(admin, monkeypatch):
    ladder = await open_ladder(admin, submissions_per_day=2, practices_per_day=1)
    alice = await ladder.join("alice", "random", "greedy")
    practice = await alice.calls.request_practice(ladder.id, alice.number, version=1, request_id="sixteen letters!")
    assert (
        await alice.calls.request_practice(ladder.id, alice.number, version=1, request_id="sixteen letters!")
        == practice
    )
    for call in (lambda: alice.submit("heuristic"), lambda: alice.calls.request_practice(ladder.id, 0)):
        with refused("LIMIT_REACHED") as refusal:
            await call()
        assert "try again in 24 h 0 min" in refusal.value.message
    monkeypatch.setattr(ladder_service, "wall_ms", lambda: wall_ms() + 86_400_000)
    assert (await alice.submit("heuristic")).number == 3
    assert (await alice.calls.request_practice(ladder.id, 0)).number == 2


async def test_practice_is_unrated_and_only_against_versions_that_the_caller_may_meet(admin):
    ladder = await open_ladder(admin)
    alice, bob = await ladder.join("alice", "random", "greedy"), await ladder.join("bob", "random", "greedy", "bad")
    for caller, entrant, version in [(alice, alice, 0), (alice, bob, 1), (bob, bob, 3)]:
        with refused("INVALID_REQUEST"):
            await caller.calls.request_practice(ladder.id, entrant.number, version=version)
    await alice.calls.request_practice(ladder.id, alice.number, version=1)
    await ladder.work(await ladder.claim(), in_full=True)
    (played,) = await ladder.encounters()
    assert (played.kind, played.state) == (pb.ENCOUNTER_KIND_PRACTICE, pb.ENCOUNTER_STATE_COMPLETE)
    assert [side.version for side in played.sides] == [2, 1]
    assert (await ladder.rows())["alice"].standing.pairs == 0


async def test_the_deadline_closes_the_ladder_and_the_final_waits_for_what_came_in_time(admin, monkeypatch):
    ladder = await open_ladder(admin)
    alice, settings = await ladder.join("alice", "random"), (await ladder.now()).settings
    settings.deadline.FromMilliseconds(wall_ms() - 1000)
    with refused("INVALID_REQUEST"):
        await ladder.host.update_ladder(ladder.id, settings)
    settings.deadline.FromMilliseconds(wall_ms() + 3_600_000)
    await ladder.host.update_ladder(ladder.id, settings)

    being_read, go_on = hold_next_call(monkeypatch, ladder_service.LadderService, "_digest")
    in_time = asyncio.create_task(alice.submit("heuristic"))
    await being_read.wait()
    monkeypatch.setattr("guandan.server.ladders.director.wall_ms", lambda: wall_ms() + 3_600_000)

    async def is_closing():
        return (await ladder.now()).state == pb.LADDER_STATE_CLOSING

    await until(is_closing)
    assert not (await ladder.host.claim_job(ladder.id, RUNNER)).HasField("job")
    assert (await ladder.now()).close_time.seconds == settings.deadline.seconds
    has_come = watch_for_next_caller(monkeypatch)
    retry = asyncio.create_task(alice.calls.submit_version(ladder.id, "upload 2", "bot.py"))
    await has_come.wait()
    go_on.set()
    assert await in_time == await retry
    with refused("WRONG_STATE"):
        await alice.submit("greedy")
    await ladder.work_until_finished()
    assert (await ladder.rows())["alice"].version == 2


async def test_repeating_a_submission_does_not_hold_up_the_final_and_one_taken_out_meanwhile_is_refused(
    admin, monkeypatch
):
    ladder = await open_ladder(admin)
    alice, bob = await ladder.join("alice", "random"), await ladder.join("bob")
    being_read, go_on = hold_next_call(monkeypatch, ladder_service.LadderService, "_digest")
    submitting = asyncio.create_task(bob.submit("random"))
    await being_read.wait()
    await ladder.host.set_entrant_state(ladder.id, bob.number, pb.ENTRANT_STATE_DISQUALIFIED)
    go_on.set()
    with refused("WRONG_STATE"):
        await submitting

    # The final waits for every submission that is being read, so one that is stored must not be read again.
    monkeypatch.delattr(ladder_service.LadderService, "_submit")
    assert (await alice.calls.submit_version(ladder.id, "upload 1", "bot.py")).number == 1


async def test_a_roster_gives_links_and_its_columns_come_back_with_the_grades(admin):
    ladder = await open_ladder(admin)
    roster = b"Student no;Team;Place\r\n007;=Aces;Oslo\r\n008;=Aces;Xi'an\r\n009;Twos;Lima\r\n"
    options = {"site_url": "https://example.edu/", "request_id": "the same request twice"}
    imported = await ladder.host.import_roster(ladder.id, roster, **options)
    links = list(csv.DictReader(io.StringIO(imported.links_csv.lstrip("\ufeff"))))
    assert imported.added == 2 and links[0]["token"] == links[1]["token"] != links[2]["token"]
    assert links[0]["link"] == f"https://example.edu/#/ladder/{ladder.id}?token={links[0]['token']}"
    assert await ladder.host.import_roster(ladder.id, roster, **options) == imported
    later = await ladder.host.import_roster(ladder.id, roster + b"010;Late;Rome\r\n")
    assert later.added == 1 and later.links_csv.count("gd_entrant_") == 2

    aces = Ladders(admin.with_token(links[0]["token"]))
    await aces.upload_part(ladder.id, "one", 6, 0, b"greedy")
    await aces.submit_version(ladder.id, "one", "bot.py")
    await ladder.join("walk-in")
    await ladder.host.close_ladder(ladder.id)
    await ladder.work_until_finished()
    grades = list(csv.DictReader(io.StringIO((await ladder.host.export_grades(ladder.id)).lstrip("\ufeff"))))
    assert [
        (row["Student no"], row["Place"], row["entrant"], row["ladder_place"], row["status"]) for row in grades
    ] == [
        ("007", "Oslo", "'=Aces", "1", "entered"),
        ("008", "Xi'an", "'=Aces", "1", "entered"),
        ("009", "Lima", "Twos", "", "no working version"),
        ("010", "Rome", "Late", "", "no working version"),
        ("", "", "walk-in", "", "no working version"),
    ]


@pytest.mark.parametrize(
    "asked",
    [{"anchors": ["nobody"]}, {"anchors": ["greedy"] * 2}, {"boards": -1}, {"final_opponents": 3},
     {"limits": {"memory_mb": 1}}, {"limits": {"cpu_cores": float("nan")}}, {"deadline": {"seconds": 1}}],
)  # fmt: skip
async def test_bad_settings_are_refused(admin, asked):
    with refused("INVALID_REQUEST"):
        await open_ladder(admin, **asked)
    assert [each async for each in Ladders(admin).list_ladders()] == []
