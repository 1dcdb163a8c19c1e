"""Which pages and host names may reach the HTTP port. The names here are only ever headers."""

import httpx
import pytest
from pydantic import ValidationError
from starlette.responses import Response

from guandan.server import Settings
from guandan.server.transport.http_app import SiteGuard
from tests.server.http_calls import MATCHES, http_client

FRIEND, STRANGER = "https://friend.test", "https://stranger.test"
CREATE = f"{MATCHES}/CreateMatch"
PREFLIGHT = {"access-control-request-method": "POST", "access-control-request-headers": "authorization,content-type"}


async def test_another_site_cannot_drive_a_loopback_server(start_server):
    server = await start_server(allowed_origins=FRIEND)
    port = server.http_address.rpartition(":")[2]
    rebound = {"host": f"stranger.test:{port}", "origin": f"http://stranger.test:{port}"}
    async with http_client(server) as http:
        for headers in [
            {"origin": STRANGER},
            {"origin": STRANGER, "content-type": "text/plain"},
            {"origin": "null"},
            {"origin": ""},
            {"origin": f"{FRIEND}.stranger.test"},
            {"origin": "http://friend.test"},
            {"origin": "http://127.0.0.1:1"},
            {"origin": "http://127.0.0.1:1", "sec-fetch-site": "same-site"},
            rebound,
            rebound | {"sec-fetch-site": "same-origin"},
            {"host": "localhost.stranger.test"},
            {"host": "127.0.0.1.stranger.test"},
        ]:
            for response in [
                await http.post(CREATE, json={}, headers=headers),
                await http.options(CREATE, headers=headers | PREFLIGHT),
                await http.get("/metrics", headers=headers),
            ]:
                assert response.status_code == 403, headers
                assert "--allowed-" in response.json()["message"]
                assert "access-control-allow-origin" not in response.headers

        # What a page can send without a preflight, from a browser too old to name the origin.
        for content_type in ("text/plain", "text/plain; application/json", "multipart/form-data", ""):
            assert (await http.post(CREATE, content=b"{}", headers={"content-type": content_type})).status_code == 415
        assert (await http.get(f"{CREATE}?connect=v1&encoding=json&message={{}}")).status_code == 405
    assert not server.lobby.live


async def test_our_own_pages_proxies_probes_and_allowed_origins_get_through(start_server):
    server = await start_server(allowed_origins=f"{FRIEND.upper()}:443/", allowed_hosts="Guandan.test")
    async with http_client(server) as http:
        for headers in [
            {},
            {"origin": f"http://{server.http_address}"},
            {"host": "localhost:8080", "origin": "http://localhost:8080"},
            {"host": "[::1]:8080", "origin": "http://[::1]:8080"},
            {"host": "192.0.2.7:8080"},
            {"host": "guandan.test", "origin": "https://guandan.test"},
            {"origin": "https://rewritten-by-a-proxy.test", "sec-fetch-site": "same-origin"},
        ]:
            assert (await http.post(CREATE, json={}, headers=headers)).status_code == 200, headers

        friend = {"origin": FRIEND, "sec-fetch-site": "cross-site"}
        preflight = await http.options(CREATE, headers=friend | PREFLIGHT)
        assert preflight.headers["access-control-allow-origin"] == FRIEND
        assert "authorization" in preflight.headers["access-control-allow-headers"]
        refusal = await http.post(f"{MATCHES}/GetMatch", json={}, headers=friend)
        assert (refusal.status_code, refusal.headers["access-control-allow-origin"]) == (404, FRIEND)
        assert "access-control-allow-credentials" not in refusal.headers


@pytest.mark.parametrize(
    ("settings", "headers", "status"),
    [
        ({}, {"host": "ingress.test", "origin": "https://ingress.test"}, 200),
        ({}, {"host": "ingress.test", "origin": STRANGER}, 403),
        ({"allowed_origins": "*"}, {"host": "ingress.test", "origin": STRANGER}, 200),
        ({"allowed_hosts": "ingress.test"}, {"host": "stranger.test"}, 403),
        ({"allowed_hosts": "ingress.test"}, {"host": "192.0.2.7:8080"}, 200),
    ],
)
async def test_off_loopback_host_names_are_checked_only_when_listed(settings, headers, status):
    guard = SiteGuard(Response(), Settings(host="0.0.0.0", **settings))
    async with httpx.AsyncClient(transport=httpx.ASGITransport(guard)) as http:
        assert (await http.post("http://localhost/", headers=headers)).status_code == status


def test_the_lists_are_read_from_variables_and_checked(monkeypatch):
    monkeypatch.setenv("GUANDAN_ALLOWED_ORIGINS", "http://localhost:5173/, http://a.test:80")
    assert Settings().allowed_origins == ("http://localhost:5173", "http://a.test")
    for origin in ("null", "a.test", "https://a.test/page", "https://*.a.test"):
        with pytest.raises(ValidationError, match="is no origin"):
            Settings(allowed_origins=origin)
    with pytest.raises(ValidationError, match="is no host name"):
        Settings(allowed_hosts="a.test:8080")
