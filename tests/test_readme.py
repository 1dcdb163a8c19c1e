"""The READMEs' example runs, and the docs' links lead somewhere."""

import json
import re
import shlex

from tests.needs import ROOT
from tests.processes import run_guandan


def example_in(name):
    text = (ROOT / name).read_text(encoding="utf-8")
    bot = re.search(r"```python\n(.*?)```", text, re.DOTALL)[1]
    command = re.search(r"^guandan (match .*)", text, re.MULTILINE)[1]
    return bot, command


def test_the_readmes_bot_plays(tmp_path):
    bot, command = example_in("README.md")
    assert example_in("README.zh.md") == (bot, command)
    (tmp_path / "cautious.py").write_text(bot)
    result = run_guandan(*shlex.split(command), "--json", cwd=tmp_path)
    standings = {row["bot"]: row for row in json.loads(result.stdout)["standings"]}
    assert [standings["cautious.py"][key] for key in ("deals", "illegal", "timeouts", "crashes")] == [40, 0, 0, 0]


def test_every_link_between_pages_resolves():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("clients/*/README.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_in(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
