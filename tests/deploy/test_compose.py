import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from guandan.server import Settings
from tests.deploy.chart import DEPLOY
from tests.needs import program

SECRETS = {"POSTGRES_PASSWORD": "p@ss/word", "GUANDAN_ADMIN_TOKEN": "sixteen characters"}


def resolve(environment):
    command = [program("docker-compose"), "--env-file", os.devnull, "--file", DEPLOY / "compose.yaml", "config"]
    return subprocess.run([*command, "--format", "json"], env=environment, capture_output=True, text=True)


def test_the_services_fit_together():
    services = json.loads(resolve(SECRETS).stdout)["services"]
    variables = services["guandan"]["environment"]
    assert variables.pop("PGPASSWORD") == services["postgres"]["environment"]["POSTGRES_PASSWORD"]
    settings = Settings(**{name.removeprefix("GUANDAN_").lower(): value for name, value in variables.items()})

    (job,) = yaml.safe_load((DEPLOY / "prometheus.yaml").read_text())["scrape_configs"]
    assert job["static_configs"] == [{"targets": [f"{settings.allowed_hosts[0]}:{settings.http_port}"]}]
    assert [port["target"] for port in services["guandan"]["ports"]] == [settings.grpc_port, settings.http_port]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    assert all(Path(each["source"]).exists() for each in services["prometheus"]["volumes"] if each["type"] == "bind")


def test_the_runner_reaches_only_the_server_and_is_not_privileged():
    project = json.loads(resolve(SECRETS).stdout)
    runner = project["services"].pop("runner")
    assert runner["environment"] == {"GUANDAN_SERVER": "guandan:50051", "GUANDAN_TOKEN": SECRETS["GUANDAN_ADMIN_TOKEN"]}
    (network,) = runner["networks"]
    assert project["networks"][network]["internal"]
    assert [name for name, service in project["services"].items() if network in service["networks"]] == ["guandan"]
    assert runner["cap_drop"] == ["ALL"]
    assert not {"privileged", "cap_add", "user"} & runner.keys()
    assert runner["command"][-1] in [volume["target"] for volume in runner["volumes"]]

    own = json.loads(resolve(SECRETS | {"RUNNER_TOKEN": "one ladder's", "RUNNER_CORES": "6"}).stdout)["services"]
    assert own["runner"]["environment"]["GUANDAN_TOKEN"] == "one ladder's"
    assert own["runner"]["command"][:3] == ["runner", "--cores", "6"]


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_has_a_default(name):
    refused = resolve(SECRETS | {name: ""})
    assert refused.returncode != 0
    assert name in refused.stderr
