"""A ladder's pages, as entrants, organisers and the audience use them."""

import csv
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from guandan import client as sdk
from guandan.v1 import account_service_pb2 as accounts
from guandan.v1 import ladder_pb2
from tests.web.calls import lose_first_answer, record_bodies, sent_bodies
from tests.web.ladders import MARKUP, open_ladder
from tests.web.pages import double_click, expect

pytestmark = pytest.mark.slow

STARTER = Path(sdk.__file__).with_name("starter.py").read_text()
DROP = """(target, [name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    target.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""
OPENS_DISABLED = """async (button) => {
    button.click();
    await new Promise((resolve) => setTimeout(resolve));
    return document.querySelector("dialog [type=submit]").disabled;
}"""
SET_HIDDEN = """(value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
}"""


async def choose_file(page, name, text):
    await page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "", "buffer": text.encode()})


async def confirm(visitor, button, reason=None):
    await button.click()
    if reason:
        await visitor.dialog.get_by_label("Reason").fill(reason)
    await visitor.dialog.locator("[type=submit]").click()


def line(page, text):
    return page.get_by_role("listitem").filter(has_text=text)


async def test_a_newcomer_joins_submits_and_practises_from_a_browser_alone(server, admin, visit, downloaded, tmp_path):
    ladder = await open_ladder(admin, tmp_path, is_private=True, submission_mb=1, anchors=["heuristic"])
    await ladder.enter("Ann")
    visitor = await visit(server, ladder.link(invite=ladder.invite))
    page = visitor.page
    await expect(page.get_by_text("No runner is connected")).to_be_visible()
    await page.get_by_label("Your name").fill("Ann")
    await page.keyboard.press("Enter")
    await expect(page.locator("main [role=alert]")).to_contain_text("That name is taken")
    await lose_first_answer(page, "JoinLadder")
    await page.get_by_label("Your name").fill(MARKUP)
    await visitor.click("Join")
    await expect(page.locator(".entrant-name")).to_contain_text(MARKUP)
    personal_link = await page.get_by_label("Personal link").input_value()

    assert (await downloaded(visitor.button("Download my_bot.py"))).decode() == STARTER
    await double_click(visitor.button("Submit this code"))
    await expect(line(page, "Version 1")).to_contain_text("Checking")
    await ladder.work()
    await expect(line(page, "Version 1")).to_contain_text("Active")
    await expect(page.get_by_text("9 of 10 left")).to_be_visible()

    for name, text, refusal in [("bot.rar", "x", "Choose a .py file"), ("big.py", "#" * (2**20 + 1), "too large")]:
        await choose_file(page, name, text)
        await expect(page.locator("main [role=alert]")).to_contain_text(refusal)
        await expect(visitor.button("Submit")).to_be_disabled()
    await page.locator(".file-picker").evaluate(DROP, ["broken.py", f"print('{MARKUP}' +\n"])
    await double_click(visitor.button("Submit"))
    await expect(line(page, "Version 2")).to_contain_text("Checking")
    await ladder.work()
    await expect(line(page, "Version 2").locator("pre")).to_contain_text(re.compile('"broken.py", line 1.*<img', re.S))
    await expect(line(page, "Version 1")).to_contain_text("Active")

    # An upload of three parts goes on from the one that failed.
    three_parts, sent, is_cut_off = "# random" + " " * 300_000, [], True

    async def cut_off_after_one_part(route):
        sent.append(route)
        await (route.abort() if len(sent) > 1 and is_cut_off else route.continue_())

    await record_bodies(page)
    await page.route("**/UploadPart", cut_off_after_one_part)
    await choose_file(page, "long.py", three_parts)
    await visitor.click("Submit")
    await expect(visitor.button("Try again")).to_be_visible()
    is_cut_off = False
    await visitor.click("Try again")
    await expect(line(page, "Version 3")).to_contain_text("Checking")
    parts = await sent_bodies(page, "UploadPart")
    assert (parts.count(parts[0]), parts.count(parts[-1]), len(set(parts))) == (1, 1, 3)
    await expect(page.get_by_text("7 of 10 left")).to_be_visible()
    assert (await downloaded(line(page, "Version 3").get_by_role("button"))).decode() == three_parts
    # The boards are secret, so a random bot needs an unknown number of encounters to lose one.
    while all(each.sides[each.sides[1].entrant == 2].score >= 0.5 for each in await ladder.encounters()):
        await ladder.work(encounters=1)

    await page.get_by_label("Opponent").select_option("Your version 1")
    await double_click(visitor.button("Ask for an encounter"))
    await expect(line(page, "Practice")).to_contain_text("Queued")
    await ladder.work()
    await expect(line(page, "Practice")).to_contain_text(re.compile(r"v3 – .* v1 .*\d% – \d"))
    await line(page, "Practice").locator("summary").click()
    await page.get_by_text(f"Log of {MARKUP} v3").click()
    await expect(line(page, "Practice").locator("pre")).to_have_text(f"{MARKUP} is thinking {MARKUP}")
    await expect(page.locator("img[src=x]")).to_have_count(0)

    elsewhere = (await visit(server, personal_link)).page
    await expect(elsewhere.get_by_role("img", name="Rating history").locator("circle")).not_to_have_count(0)
    assert "token" not in elsewhere.url
    await elsewhere.get_by_role("region", name="Worst losses").get_by_role("link").first.click()
    await expect(elsewhere.locator(".replay-hand .card")).to_have_count(108)
    await elsewhere.wait_for_url(re.compile("at="))
    await elsewhere.reload()
    await expect(elsewhere.locator(".replay-hand .card")).to_have_count(108)
    await elsewhere.goto("#/")
    await elsewhere.get_by_role("link", name="Spring Ladder").click()
    await expect(elsewhere.get_by_role("row").filter(has_text=MARKUP)).to_contain_text(re.compile(r"You.*\d … "))

    await confirm(visitor, visitor.button("Sign out"))
    await expect(page.locator("main [role=alert]")).to_contain_text("no such ladder, or it is private")
    assert personal_link.partition("token=")[2] not in await page.evaluate("JSON.stringify(localStorage)")


async def test_one_browser_holds_several_links_and_says_when_one_is_replaced(server, admin, visit, tmp_path):
    ladder = await open_ladder(admin, tmp_path)
    ann, bo = await ladder.enter("Ann", "greedy"), await ladder.enter("Bo")
    await ladder.submit(ann, "(", "secret.py")
    await ladder.work()
    visitor = await visit(server, ladder.link(entrant=1))
    page, tabs = visitor.page, visitor.page.locator(".tabs a")
    await expect(line(page, "Version 2")).to_contain_text("Rejected")
    await expect(page.get_by_text(re.compile("secret.py|Why it was|Submit a bot|Download"))).to_have_count(0)

    for token, last_tabs in [(bo, ["Your bot"]), (ann, ["Ann", "Bo"]), (ladder.host_token, ["Ann", "Bo", "Organiser"])]:
        await page.goto(ladder.link(token=token))
        await expect(tabs).to_have_text(["Standings", *last_tabs])
        assert token not in page.url
    await page.goto(ladder.link(token=ann[:-3]))
    await expect(visitor.status("This link does not work")).to_be_visible()

    new_token = await ladder.host.replace_ladder_token(ladder.id, accounts.ROLE_ENTRANT, entrant=1)
    await visitor.click("Standings")
    await expect(page.locator("main [role=alert]")).to_contain_text("The personal link of Ann was replaced")
    await expect(tabs).to_have_text(["Standings", "Your bot", "Organiser"])
    await page.goto(ladder.link(token=new_token))
    await expect(tabs).to_have_text(["Standings", "Ann", "Bo", "Organiser"])
    await expect(page.locator("main [role=alert]")).to_have_count(0)

    other_tab = await visit(server, ladder.link(), beside=visitor)
    await expect(other_tab.page.locator(".tabs a")).to_have_count(4)
    await confirm(visitor, visitor.button("Sign out"))
    await expect(other_tab.page.locator(".tabs a")).to_have_text(["Standings", "Your bot", "Organiser"])


async def test_the_standings_rest_while_hidden_and_outlast_a_lost_connection(server, admin, visit, tmp_path):
    ladder = await open_ladder(admin, tmp_path)
    page = (await visit(server)).page
    await page.clock.install()
    await page.get_by_role("link", name="Spring Ladder").click()
    rows = page.get_by_role("table", name="Standings").locator("tbody tr")
    await expect(rows).to_have_count(1)
    await page.evaluate(SET_HIDDEN, True)
    await page.evaluate(
        "() => { window.sent = []; window.send = fetch; fetch = async (url) => { throw sent.push(url) } }"
    )
    await ladder.enter("Ann")
    await page.clock.run_for("01:00")
    assert await page.evaluate("sent") == []

    await page.evaluate(SET_HIDDEN, False)
    await expect(page.get_by_text("Connection lost")).to_be_visible()
    await expect(rows).to_have_count(1)
    await page.evaluate("() => { fetch = send }")
    await page.clock.run_for("00:10")
    await expect(rows).to_have_count(2)
    await expect(page.get_by_text("Connection lost")).to_have_count(0)


async def test_an_organiser_runs_a_ladder_from_the_roster_to_the_grades(server, admin, visit, downloaded, tmp_path):
    ladder = await open_ladder(admin, tmp_path)
    for name in ("Ann", "Bo"):
        await ladder.enter(name, "greedy")
    await ladder.work(encounters=1)
    visitor = await visit(server, ladder.link(token=ladder.host_token), timezone_id="Asia/Shanghai")
    page = visitor.page

    async def go_to(section):
        await page.get_by_role("link", name=section, exact=True).click()

    invitation = page.get_by_label("Whoever has this link")
    await expect(invitation).to_have_value(re.compile(f"invite={ladder.invite}$"))
    await expect(page.get_by_role("region", name="Runners")).to_contain_text(f"bench {MARKUP}")
    await confirm(visitor, visitor.button("Turn joining off"))
    await visitor.click("Make a new invitation")
    await expect(invitation).to_be_visible()
    assert (await invitation.input_value()).endswith((await ladder.host.get_queue(ladder.id)).invite)

    await choose_file(page, "class.csv", "name,学号\n" + "".join(f"学生{n},{n:04}\n" for n in range(500)))
    await lose_first_answer(page, "ImportRoster")
    sheet = (await downloaded(visitor.button("Import"))).decode()
    assert sheet.startswith("\ufeffname,学号,link,token")
    *_, last = csv.DictReader(sheet.splitlines())
    student = (await visit(server, last["link"])).page
    await student.get_by_role("link", name="Standings").click()
    rows = student.get_by_role("table", name="Standings").locator("tbody tr")
    await expect(rows).to_have_count(51)
    await expect(rows.last).to_contain_text("学生499 You")
    await student.get_by_role("button", name="Show all 503").click()
    await expect(rows).to_have_count(503)
    await student.get_by_label("Find a name").fill("生２５０")
    await expect(rows).to_have_text([re.compile("学生250")])

    await go_to("Entrants")
    bo = line(page, "Bo v1")
    # The second click of a double click confirms nothing, whether it comes at once or late.
    assert await bo.get_by_role("button", name="Withdraw").evaluate(OPENS_DISABLED)
    await expect(visitor.dialog.locator("[type=submit]")).to_be_enabled()
    await visitor.dialog.locator("[type=submit]").dispatch_event("click", {"detail": 2})
    await visitor.dialog.get_by_label("Reason").fill(MARKUP)
    await page.keyboard.press("Enter")
    await expect(bo).to_contain_text("Withdrawn")
    await confirm(visitor, bo.get_by_role("button", name="Reinstate"))
    await confirm(visitor, line(page, "学生0 ").get_by_role("button", name="Disqualify"), "copied")
    await expect(line(page, "学生0 ")).to_contain_text("Disqualified")
    await confirm(visitor, bo.get_by_role("button", name="Replace link"))
    await student.goto(await visitor.dialog.get_by_label("New link").input_value())
    await expect(student.locator(".entrant-name")).to_have_text("Bo You")
    await page.keyboard.press("Escape")

    await go_to("Encounters")
    await page.locator(".encounters summary").last.click()
    await confirm(visitor, visitor.button("Void and replay"), "the power failed")
    await expect(page.locator(".encounter-detail .badge")).to_have_text("Void")

    await go_to("Tokens")
    await confirm(visitor, visitor.button("Issue a runner's token"))
    runner = sdk.Ladders(admin.with_token(await visitor.dialog.get_by_label("Runner's token").input_value()))
    await runner.download_part(ladder.id, 1, 1, 0)
    await page.keyboard.press("Escape")
    await confirm(visitor, visitor.button("Replace the organiser's link"))
    assert ladder.host_token not in await visitor.dialog.get_by_label("New link").input_value()
    await page.keyboard.press("Escape")
    await page.get_by_label("Find a name").fill("Runners")
    await confirm(visitor, line(page, "Runners").get_by_role("button"))
    await expect(page.get_by_text("No name contains that.")).to_be_visible()
    with pytest.raises(sdk.ClientError, match="revoked"):
        await runner.get_ladder(ladder.id)

    await go_to("Settings")
    await page.get_by_label("Deadline").fill("2001-01-31T18:00")
    await visitor.click("Save")
    await expect(page.locator("main [role=alert]")).to_contain_text("That time has passed")
    await page.get_by_label("Deadline").fill("2099-01-31T18:00")
    await page.get_by_label("Private").check()
    await visitor.click("Save")
    await expect(page.locator(".ladder-heading")).to_contain_text("Jan 31, 2099, 18:00 GMT+8")
    settings = (await ladder.host.get_ladder(ladder.id)).ladder.settings
    assert settings.deadline.ToDatetime(UTC) == datetime(2099, 1, 31, 10, tzinfo=UTC)
    assert (settings.is_private, settings.boards) == (True, 1)
    await confirm(visitor, visitor.button("Close the ladder"))
    await expect(page.locator(".ladder-heading")).to_contain_text(re.compile(r"Final: 0 of \d"))

    await go_to("Record")
    await expect(page.locator(".lines b")).to_have_count(13)
    await expect(line(page, "Withdrew Bo")).to_contain_text(f"Reason: {MARKUP}")
    await ladder.work(encounters=(await ladder.host.get_ladder(ladder.id)).ladder.final_planned)
    assert (await ladder.host.get_ladder(ladder.id)).ladder.state == ladder_pb2.LADDER_STATE_FINISHED
    await go_to("Overview")
    grades = await downloaded(visitor.button("Download the grades"))
    assert grades.decode("utf-8-sig") == (await ladder.host.export_grades(ladder.id)).removeprefix("\ufeff")
    await go_to("Standings")
    await expect(page.get_by_role("img", name="Ratings with").locator("rect")).to_have_count(1)
    await expect(visitor.button("Final")).to_have_attribute("aria-pressed", "true")


@pytest.mark.firefox
async def test_back_returns_to_the_same_encounter_and_double_clicks_count_once(server, admin, visit, tmp_path):
    ladder = await open_ladder(admin, tmp_path, anchors=["random"])
    for name in ("Ann", "Bo", "Cy"):
        await ladder.enter(name, "greedy")
    await ladder.work(encounters=12)
    visitor = await visit(server, ladder.link(token=ladder.host_token), viewport={"width": 390, "height": 664})
    page = visitor.page
    await page.get_by_role("link", name="Encounters").click()
    await expect(page.locator(".encounters > li")).to_have_count(10)
    await page.keyboard.press("End")
    await expect(page.locator(".encounters > li").last).to_be_in_viewport(ratio=1)
    await visitor.button("Next page").hover()
    before = await visitor.button("Next page").bounding_box()
    await visitor.click("Next page")
    await expect(page.locator(".encounters > li")).to_have_count(2)
    assert await visitor.button("Next page").bounding_box() == pytest.approx(before, abs=1)

    await page.locator(".encounters summary").last.click()
    replay = page.get_by_role("link", name="Table 2")
    await replay.hover()
    before = await replay.bounding_box()
    await replay.click()
    await expect(page.locator(".replay-hand .card")).to_have_count(108)
    await visitor.go_back()
    await expect(replay).to_be_in_viewport()
    assert await replay.bounding_box() == pytest.approx(before, abs=1)

    await record_bodies(page)
    submit = visitor.dialog.locator("[type=submit]")
    await visitor.click("Void and replay")
    await double_click(submit)
    await expect(visitor.dialog).to_have_count(0)
    await page.get_by_role("link", name="Tokens").click()
    await visitor.click("Issue a runner's token")
    await double_click(submit)
    await expect(visitor.dialog.get_by_label("Runner's token")).to_be_visible()
    await page.get_by_role("button", name="Close", exact=True).click()
    await page.get_by_role("link", name="Overview").click()
    await confirm(visitor, visitor.button("Turn joining off"))
    await double_click(visitor.button("Make a new invitation"))
    await choose_file(page, "class.csv", "name\nDi\n")
    await double_click(visitor.button("Import"))
    await expect(visitor.status("1 entrant added")).to_be_visible()
    await page.goto(await page.get_by_label("Whoever has this link").input_value())
    await page.get_by_label("Your name").fill("Ed")
    await double_click(visitor.button("Join"))
    await expect(page.locator(".entrant-name")).to_contain_text("Ed")
    calls = {"ReplayLadderPairs": 1, "ReplaceLadderToken": 1, "ReplaceInvite": 2, "ImportRoster": 1, "JoinLadder": 1}
    assert {method: len(await sent_bodies(page, method)) for method in calls} == calls
