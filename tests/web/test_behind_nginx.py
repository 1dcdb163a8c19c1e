"""The web client behind a real nginx with deploy/nginx.conf. `visit` fails on any request outside the prefix."""

import csv

import pytest

from tests.nginx import running_nginx
from tests.web.ladders import open_ladder
from tests.web.pages import expect
from tests.web.test_ladder import choose_file, line

pytestmark = pytest.mark.slow

PREFIX = "/some/prefix/"


async def test_a_friend_follows_an_invitation_and_both_are_dealt_in(server, certificates, visit, tmp_path):
    async with running_nginx(server, certificates, tmp_path, prefix=PREFIX) as nginx:
        # A person leaves out the last slash.
        host = await visit(nginx, nginx.site.removesuffix("/") + "#/new")
        await host.page.get_by_label("Your name").fill("Ann")
        await host.click("Create a table")
        invitation = await host.page.get_by_label("Invite friends").input_value()
        assert invitation.startswith(f"{nginx.site}#/table/")
        guest = await visit(nginx, invitation)
        await guest.page.get_by_label("Your name").fill("Bo")
        await guest.page.locator(".chair[data-side=top]").get_by_text("Sit here").click()
        await expect(host.page.locator(".chair[data-side=top]")).to_contain_text("Bo")
        await host.click("Fill with bots")
        for visitor in (host, guest):
            await expect(visitor.hand).to_have_count(27)


async def test_a_roster_s_link_leads_to_an_upload_under_a_prefix(
    server, admin, certificates, visit, downloaded, tmp_path
):
    ladder = await open_ladder(admin, tmp_path)
    async with running_nginx(server, certificates, tmp_path, prefix=PREFIX) as nginx:
        organiser = await visit(nginx, ladder.link(token=ladder.host_token))
        invitation = await organiser.page.get_by_label("Whoever has this link").input_value()
        assert invitation == nginx.site + ladder.link(invite=ladder.invite)
        await choose_file(organiser.page, "class.csv", "name\nAnn\n")
        (row,) = csv.DictReader((await downloaded(organiser.button("Import"))).decode().splitlines())

        ann, code = await visit(nginx, row["link"]), "# greedy" + " " * 1_200_000
        await choose_file(ann.page, "long.py", code)
        await ann.click("Submit")
        version = line(ann.page, "Version 1")
        await expect(version).to_contain_text("Checking")
        assert (await downloaded(version.get_by_role("button", name="Download"))).decode() == code
