"""The bundle on the HTTP port. These need no browser."""

import re

import httpx
import pytest


@pytest.fixture
async def site(server):
    async with httpx.AsyncClient(base_url=f"http://{server.http_address}", trust_env=False, timeout=60) as site:
        yield site


async def test_the_page_is_always_checked_and_its_assets_are_kept(site):
    page = await site.get("/")
    assert page.headers["cache-control"] == "no-cache"
    assert "default-src 'self'" in page.headers["content-security-policy"]
    assert (await site.get("/", headers={"if-none-match": page.headers["etag"]})).status_code == 304

    assets = re.findall(r'"\.(/assets/[^"]+)"', page.text)
    assert len(assets) == 2
    for path in assets:
        headers = (await site.get(path)).raise_for_status().headers
        assert "immutable" in headers["cache-control"]
        assert headers["content-encoding"] == "gzip"


@pytest.mark.parametrize("settings", [{"allowed_origins": "https://cards.example"}])
async def test_the_pages_of_an_allowed_origin_can_import_the_package(site):
    response = await site.get("/guandan-client.js", headers={"origin": "https://cards.example"})
    assert response.headers["access-control-allow-origin"] == "https://cards.example"
    assert response.headers["content-type"].startswith("text/javascript")
    assert response.headers["cache-control"] == "no-cache"
    assert "watchMatch" in response.text


@pytest.mark.parametrize("path", ["/assets/absent.js", "/assets/..%2F..%2Fapp.py", "/assets/%00", "/app.py"])
async def test_nothing_else_is_served(site, path):
    response = await site.get(path)
    assert response.status_code == 404
    assert "cache-control" not in response.headers
