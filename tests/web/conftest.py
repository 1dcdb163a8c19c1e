"""Each test runs on Chromium, and one that is marked `firefox` on Firefox too. GUANDAN_TEST_BROWSER runs all on one."""

import asyncio
import os
import shutil
from contextlib import suppress
from importlib.metadata import version

import pytest

from tests import needs
from tests.nginx import Nginx
from tests.web.pages import PATIENCE_MS, Visitor
from tests.web.screens import find_layout_faults

# Chromium would otherwise try to reach its maker's servers.
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
FIREFOX_PREFERENCES = {
    # So would Firefox. It needs no look-up for localhost.
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "dom.push.connection.enabled": False,
    # Spare processes cost more time to start than a short test gains from them.
    "dom.ipc.processPrelaunch.enabled": False,
    # Firefox ignores a context's `reduced_motion`.
    "ui.prefersReducedMotion": 1,
}


async def launch_chromium(playwright, **options):
    # The shell has the same engine, and does not build a browser's window and toolbar for each visitor.
    chromium = shutil.which("chromium-headless-shell") or needs.program("chromium")
    return await playwright.chromium.launch(executable_path=chromium, args=OFFLINE, **options)


async def launch_firefox(playwright, **options):
    """An ordinary Firefox, driven over WebDriver BiDi. It shows Playwright no request's body: see `calls.py`."""
    firefox = shutil.which("firefox-esr") or needs.program("firefox")
    if not version("playwright").startswith("1.64."):
        needs.missing("Firefox needs playwright 1.64: pip install '.[browser]'")
    return await playwright.firefox.launch(
        channel="moz-firefox", executable_path=firefox, firefox_user_prefs=FIREFOX_PREFERENCES, **options
    )


LAUNCHERS = {"chromium": launch_chromium, "firefox": launch_firefox}


def pytest_generate_tests(metafunc):
    if "browser_name" not in metafunc.fixturenames:
        return
    names = list(LAUNCHERS) if metafunc.definition.get_closest_marker("firefox") else ["chromium"]
    if chosen := os.environ.get("GUANDAN_TEST_BROWSER"):
        if chosen not in LAUNCHERS:
            raise pytest.UsageError(f"GUANDAN_TEST_BROWSER must be {' or '.join(LAUNCHERS)}, not {chosen!r}")
        names = [chosen]
    # Firefox takes some seconds to start.
    choices = [pytest.param(name, marks=[pytest.mark.slow] if name == "firefox" else []) for name in names]
    metafunc.parametrize("browser_name", choices)


@pytest.fixture
def settings():
    """A test's runner must not expire while the test clicks, since the warning about that moves the whole page."""
    return {"job_lease_seconds": 3600}


@pytest.fixture
async def browser(browser_name, tmp_path):
    try:
        from playwright.async_api import async_playwright, expect
    except ImportError:
        needs.missing("playwright is not installed: pip install '.[browser]'")
    expect.set_options(timeout=PATIENCE_MS)
    async with async_playwright() as playwright:
        browser = await LAUNCHERS[browser_name](playwright, downloads_path=tmp_path / "downloads")
        yield browser
        await browser.close()


@pytest.fixture
def downloaded(tmp_path):
    """`await downloaded(button)` gives the bytes that a click saves. Firefox ESR tells Playwright of no download."""
    folder = tmp_path / "downloads"

    async def downloaded(button):
        before = set(folder.glob("*"))
        await button.click()
        async with asyncio.timeout(PATIENCE_MS / 1000):
            while True:
                # Both browsers write under another name first, and Firefox keeps an empty file meanwhile.
                saved = [file for file in set(folder.glob("*")) - before if file.suffix not in (".part", ".crdownload")]
                with suppress(FileNotFoundError):
                    if saved and (content := saved[0].read_bytes()):
                        return content
                await asyncio.sleep(0.05)

    return downloaded


@pytest.fixture
async def visit(browser):
    """`await visit(server, "#/...")` opens a page in a browser of its own, or as a new tab `beside` another visitor.

    `server` may be an `Nginx`. The test fails if any page throws, breaks its content security policy or asks for
    anything outside its site.
    """
    troubles = []

    async def visit(server, link="", *, beside=None, **options):
        if isinstance(server, Nginx):
            # A browser cannot be given the test's own authority.
            site, options = server.site, {"ignore_https_errors": True, **options}
        else:
            site = f"http://{server.http_address}/"
        options = {"viewport": {"width": 1440, "height": 900}, "locale": "en", "reduced_motion": "reduce", **options}
        context = beside.page.context if beside else await browser.new_context(base_url=site, **options)
        page = await context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: troubles.append(f"{error}\n{error.stack}"))
        page.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
        page.on("request", lambda request: f"{request.url}/".startswith(site) or troubles.append(request.url))
        await page.goto(link or site)
        return Visitor(page)

    yield visit
    assert troubles == []


@pytest.fixture
def inspect():
    """`await inspect(visitor, screen)` checks a layout. The test fails at its end, so that all faults are listed."""
    faults = []

    async def inspect(*arguments, **options):
        faults.extend(await find_layout_faults(*arguments, **options))

    yield inspect
    assert not faults, "\n".join(faults)
