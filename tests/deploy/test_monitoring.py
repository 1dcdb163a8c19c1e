import json
import re
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.deploy.chart import CHART, DEPLOY, render
from tests.needs import ROOT, missing, program

ALERT_CASES = Path(__file__).with_name("alert_cases.yaml")
RULES = yaml.safe_load((CHART / "monitoring/alerts.yaml").read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((CHART / "monitoring/dashboard.json").read_text())
PANEL_QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]


def promtool(*arguments):
    done = subprocess.run([program("promtool"), *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def unknown_in(query, samples):
    """The metrics, label values and grouping labels of a query that the samples lack."""
    selectors = re.findall(r"(\w+)\{(.*?)\}", query)
    unknown = set(re.findall(r"\b(?:guandan|process)_\w+\b(?!\{)", query))
    labels = {"job", "namespace", "instance"}
    for name, matchers in selectors:
        series = [sample.labels for sample in samples if sample.name == name]
        labels.update(*series)
        if not series and name != "up":
            unknown.add(name)
        for label, values in re.findall(r'(\w+)=~?"(.*?)"', matchers):
            if label != "job":
                unknown |= set(values.split("|")) - {each.get(label) for each in series}
    return unknown | set(re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query)))) - labels


@pytest.fixture
async def samples(server, admin):
    if not Path("/proc").exists():
        missing("the process's metrics exist only on Linux")
    await admin.create_account("alice")
    async with httpx.AsyncClient(trust_env=False) as http:
        text = (await http.get(f"http://{server.http_address}/metrics")).text
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


async def test_a_real_server_exports_all_that_the_alerts_and_the_dashboard_name(samples):
    queries = [*PANEL_QUERIES, *(rule["expr"] for rule in RULES)]
    assert {query: unknown for query in queries if (unknown := unknown_in(query, samples))} == {}
    assert DASHBOARD["templating"]["list"][1]["query"] == "label_values(guandan_matches, job)"

    misspelt = 'sum by (stage) (guandan_matches{state="playing|over"}) + guandan_match{} + guandan_bare'
    assert unknown_in(misspelt, samples) == {"stage", "over", "guandan_match", "guandan_bare"}


async def test_the_dashboard_shows_every_metric_of_the_workers_and_the_ladders(samples):
    names = {sample.name for sample in samples if re.match(r"guandan_(worker|review|ladder)", sample.name)}
    shown = set(re.findall(r"guandan_\w+", " ".join(PANEL_QUERIES)))
    assert names and {name for name in names - shown if not name.endswith("_created")} == set()


def test_alerts_fire_when_they_should_and_not_before():
    promtool("test", "rules", ALERT_CASES)


@pytest.mark.parametrize("in_chart", [False, True])
def test_every_alert_has_the_labels_to_route_it_by(tmp_path, in_chart):
    """Runs the same cases, but counts only the alerts that have a severity and say whose they are."""
    rules, owner = {"groups": [{"name": "guandan", "rules": RULES}]}, 'job="guandan"'
    cases = yaml.safe_load(ALERT_CASES.read_text()) | {"rule_files": ["rules.yaml"]}
    if in_chart:
        objects = render({"monitoring": {"alerts": True}}, release="cup").values()
        [installed] = [each for each in objects if each["kind"] == "PrometheusRule"]
        job = f'job="{installed["metadata"]["name"]}"'
        rules, owner = installed["spec"], f'{job}, namespace="cards"'
    for case in cases["tests"]:
        for series in case["input_series"]:
            series["series"] = series["series"].replace('job="guandan"', owner)
        if in_chart:
            # A healthy release of the same name elsewhere must not silence this one.
            case["input_series"].append({"series": f'up{{{job}, namespace="other"}}', "values": "1x70"})
        for check in case["promql_expr_test"]:
            check["expr"] = check["expr"].replace("ALERTS{", f'ALERTS{{{owner}, severity=~"critical|warning", ')
    (tmp_path / "rules.yaml").write_text(json.dumps(rules))
    (tmp_path / "cases.yaml").write_text(json.dumps(cases))
    promtool("test", "rules", tmp_path / "cases.yaml")


def test_each_alert_is_seen_firing_in_a_case_and_explained():
    cases = [case for test in yaml.safe_load(ALERT_CASES.read_text())["tests"] for case in test["promql_expr_test"]]
    fired = set(re.findall(r"Guandan\w+", str([case["exp_samples"] for case in cases])))
    explained = set(re.findall(r"^\| `(Guandan\w+)`", (ROOT / "docs/operations.md").read_text(), re.MULTILINE))
    assert {rule["alert"] for rule in RULES} == fired == explained


def test_the_dashboard_s_queries_parse(tmp_path):
    rules = [{"record": "panel", "expr": query.replace("$__rate_interval", "1m")} for query in PANEL_QUERIES]
    (tmp_path / "rules.yaml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool("check", "rules", "--lint=none", tmp_path / "rules.yaml")


def test_the_compose_file_s_prometheus_is_configured():
    promtool("check", "config", DEPLOY / "prometheus.yaml")
