"""The web client and the example frontend, with their streams answered by the test."""

import asyncio
import json
import struct
from contextlib import aclosing

import pytest
from google.protobuf import json_format

from guandan.v1.match_service_pb2 import WatchMatchRequest, WatchMatchResponse
from guandan.v1.tournament_service_pb2 import WatchTournamentResponse
from tests.web.calls import record_bodies, sent_bodies
from tests.web.pages import act, expect, seat_link, table_of
from tests.web.test_example_frontend import example_origin, open_example  # noqa: F401

pytestmark = pytest.mark.slow

FINISHED = WatchMatchResponse(end={"reason": "STREAM_END_REASON_FINISHED"})


async def answer_streams(page, method, answers):
    """Each answer is some messages and an error code or None. Returns a queue of the answered requests."""
    requests = asyncio.Queue()

    async def answer(route):
        messages, code = answers.pop(0)
        content_type = route.request.headers["content-type"]
        is_json = content_type.endswith("json")
        frames = [(0, json_format.MessageToJson(m).encode() if is_json else m.SerializeToString()) for m in messages]
        frames.append((2, json.dumps({"error": {"code": code, "message": "it broke"}} if code else {}).encode()))
        body = b"".join(struct.pack(">BI", flag, len(data)) + data for flag, data in frames)
        await route.fulfill(body=body, content_type=content_type, headers={"access-control-allow-origin": "*"})
        requests.put_nowait(route.request)

    await record_bodies(page)
    await page.route(f"**/{method}", answer)
    return requests


@pytest.fixture(params=["web-client", "example"])
async def open_table(request, start_server, browser, visit, example_origin):  # noqa: F811
    """`await open_table(created, answers)` gives a page at seat 0, its requests and its log lines."""
    server = await start_server(allowed_origins=example_origin)

    async def open_table(created, answers):
        is_example = request.param == "example"
        page = await open_example(browser, example_origin, server) if is_example else (await visit(server)).page
        requests, lines = await answer_streams(page, "WatchMatch", answers), []
        page.on("console", lambda line: line.text.startswith("retrying") and lines.append(line.text))
        if is_example:
            seat = {"matchId": created.match.id, "token": created.seat_tokens[0]}
            keep = "([key, seat]) => sessionStorage.setItem(key, JSON.stringify(seat))"
            await page.evaluate(keep, [f"seat at http://{server.http_address}", seat])
            await page.reload()
        else:
            await page.goto(seat_link(created))
        return page, requests, lines

    open_table.server = server
    return open_table


@pytest.fixture
def server(open_table):
    return open_table.server


async def first_message(client, created):
    async with aclosing(client.with_token(created.seat_tokens[0]).watch_match(created.match.id)) as messages:
        return await anext(messages)


async def test_internal_is_retried_five_times_in_a_row_and_then_shown(open_table, client):
    created = await table_of(client, ["S9 SK", "C3", "D3", "H3"], people=range(4))
    codes = ["internal", "unavailable", *["internal", "unknown"] * 3]
    answers = [([WatchMatchResponse()], code) for code in codes]
    page, _, lines = await open_table(created, answers)
    await expect(page.locator("#error:has-text('it broke'), button:has-text('Try again')")).to_be_visible()
    assert (answers, len(lines)) == ([], 7)


async def test_a_lost_play_is_forgotten(open_table, client):
    created = await table_of(client, ["S9 SK", "C3", "D3", "H3"], people=range(4))
    before = await first_message(client, created)
    await act(client, created, 0, "S9")
    after, before.start_over = await first_message(client, created), True
    page, requests, _ = await open_table(created, [([after], "unavailable"), ([before, FINISHED], None)])
    await requests.get()
    await requests.get()
    body = (await sent_bodies(page, "WatchMatch"))[1][5:]
    resumed = json_format.Parse(body, WatchMatchRequest()) if body[:1] == b"{" else WatchMatchRequest.FromString(body)
    assert (resumed.after_sequence, resumed.after_time_ms) == (after.events[-1].sequence, after.events[-1].time_ms)
    await expect(page.locator("#hand button, .hand .card")).to_have_count(2)
    await expect(page.locator("#seats td:has-text('♠9'), .spot [data-card=S9]")).to_have_count(0)


async def test_a_tournament_page_says_what_it_waits_for(start_server, visit):
    page = (await visit(await start_server())).page
    held_up = WatchTournamentResponse(
        tournament={"id": "t", "state": "TOURNAMENT_STATE_RUNNING", "waiting_for": "Waiting for <b>carol</b>."},
        end=FINISHED.end,
    )
    await answer_streams(page, "WatchTournament", [([held_up], None)])
    await page.goto("#/tournament/t")
    await expect(page.locator(".tournament-heading")).to_contain_text("Waiting for <b>carol</b>.")
