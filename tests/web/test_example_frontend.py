"""docs/examples/frontend.html in Chromium, served from another origin than the server's."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from guandan.client import Client, Position, person
from tests.needs import ROOT
from tests.web.pages import double_click

NAME = "<img src=x onerror=alert(1)>"
ANSWERED = """() => !document.querySelector("button:disabled") && (
    !document.querySelector("#status").textContent.startsWith("Hint") || document.querySelector("#readings button"))"""


@pytest.fixture
def example_origin():
    handler = partial(SimpleHTTPRequestHandler, directory=ROOT / "docs/examples")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=[0.02]).start()
        yield f"http://localhost:{site.server_port}"
        site.shutdown()


async def open_example(browser, origin, server, path=""):
    page = await browser.new_page()
    await page.goto(f"{origin}/frontend.html?server=http://{server.http_address}{path}&pace=0&seed=3")
    return page


@pytest.mark.firefox
async def test_a_double_click_plays_one_deal_from_another_origin(browser, example_origin, start_server):
    server = await start_server(allowed_origins=example_origin)
    page = await open_example(browser, example_origin, server, path="/")
    await page.fill("#name", NAME)
    await double_click(page.get_by_text("Play a deal"))
    await page.wait_for_selector("text=Your turn")
    await page.reload()
    status = page.locator("#status")
    while "Your turn" in await status.filter(has_text=re.compile("Your turn|deal is over")).inner_text():
        await page.dispatch_event("#hint", "click")
        hint = await status.filter(has_text="Hint:").inner_text()
        await page.dispatch_event("#pass" if hint == "Hint: pass." else "#play", "click")
        await page.wait_for_function(ANSWERED)
        if await page.locator("#readings button").count():
            await page.locator("#readings button").first.click()
            await status.filter(has_not_text="Hint:").wait_for()
    assert NAME in await page.inner_text("#seats")
    assert await page.inner_text("#error") == ""
    async with Client(server.grpc_address, "") as client:
        (match,) = [match async for match in client.list_matches()]
    assert len(match.deals) == 1
    assert match.seats[0].tally.actions >= 10


@pytest.mark.slow
async def test_it_shows_refusals_and_asks_about_a_wild(browser, example_origin, start_server):
    server = await start_server(allowed_origins=example_origin)
    async with Client(server.grpc_address, "") as client:
        start = Position(hands=["S8 C9 ST SJ H2 S3", "C3", "C4", "C5"], leader=0)
        table = await client.create_match([person()] * 4, start=start)
        page = await open_example(browser, example_origin, server)
        seat = {"matchId": table.match.id, "token": table.seat_tokens[0]}
        await page.evaluate(
            "([key, seat]) => sessionStorage.setItem(key, JSON.stringify(seat))",
            [f"seat at http://{server.http_address}", seat],
        )
        await page.reload()
        await page.click("#pass")
        await page.wait_for_selector("text=the leader may not pass")
        for card in start.hands[0][:5]:
            await page.click(f"#hand [value={card}]")
        await page.click("#play")
        await page.click("text=straight, eight")
        await page.wait_for_selector("text=straight ♠8 ♣9 ♠10 ♠J ♥2")
        assert not (await client.get_match(table.match.id)).snapshot.view.barred


@pytest.mark.slow
async def test_it_is_refused_when_its_origin_is_not_allowed(browser, example_origin, server):
    page = await open_example(browser, example_origin, server)
    await page.click("text=Play a deal")
    await page.wait_for_selector(f"text=--allowed-origins {example_origin}")
    # A request that needs no preflight is sent, though its answer is withheld.
    url = f"http://{server.http_address}/guandan.v1.MatchService/CreateMatch"
    await page.evaluate("url => fetch(url, {method: 'POST', mode: 'no-cors', body: new Blob(['{}'])})", url)
    assert not server.lobby.live

    await page.goto(f"{example_origin}/frontend.html?server={server.http_address}")
    await page.wait_for_selector("text=is not a server's address")
