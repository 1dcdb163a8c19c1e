"""The chart against a real API server, and real servers and bots started from the pods that it admits."""

import asyncio
import copy
import re

import httpx
import pytest
import trustme

from guandan.client import Client, ClientError, Ladders, Tls, built_in_bot
from guandan.v1 import ladder_pb2, tournament_pb2
from tests.deploy.chart import ALICE, EVERY_OPTION, POSTGRES, RUNNERS, Refused
from tests.deploy.cluster import Namespace, running_cluster
from tests.deploy.node import Node, pod_address
from tests.needs import program
from tests.replicas.test_urls import HostedPostgres

pytestmark = pytest.mark.slow

# Its check ends at its first move, where one that passes takes many times as long.
FAILS_AT_ITS_FIRST_MOVE = """
import socket
from guandan.client import Bot

class Failing(Bot):
    def choose(self, turn):
        raise RuntimeError(f"asked to move on {socket.gethostname()}")
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    program("helm")
    with running_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def namespace(cluster):
    return Namespace(cluster)


@pytest.fixture
def node(namespace, tmp_path):
    with Node(namespace, tmp_path) as node:
        yield node


def issue_certificates(namespace, folder):
    """Makes the Secrets "server" and "bots", and returns a client's settings."""
    authority = trustme.CA()
    for secret, subject in {"server": pod_address(1), "bots": "bots.example"}.items():
        issued = authority.issue_cert(subject)
        pems = {"ca.crt": authority.cert_pem, "tls.crt": issued.cert_chain_pems[0], "tls.key": issued.private_key_pem}
        namespace.create_secret(secret, {key: pem.bytes().decode() for key, pem in pems.items()})
    for key, pem in pems.items():
        pem.write_to_path(folder / key)
    ca, cert, key = (folder / name for name in pems)
    return Tls(ca=ca, client_cert=cert, client_key=key)


async def open_table(pod, token):
    async with Client(pod.at("grpc"), token) as admin:
        return (await admin.create_match([None, *[built_in_bot("greedy")] * 3], deals=1)).match.id


async def play_out(pod, token, match_id):
    """Gives the table's open seat to a built-in bot, and follows it to the end of its deal."""
    async with Client(pod.at("grpc"), token, retry_for=30) as admin:
        await admin.join_match(match_id, built_in_bot("greedy"))
        events = [event async for news in admin.watch_match(match_id, after_sequence=0) for event in news.events]
    assert sum(event.HasField("deal_ended") for event in events) == 1


def test_the_namespace_refuses_a_pod_that_is_less_confined(namespace):
    deployment = namespace.deploy({})
    namespace.create_pod(deployment)

    unconfined = copy.deepcopy(deployment)
    del unconfined["spec"]["template"]["spec"]["securityContext"]["seccompProfile"]
    with pytest.raises(Refused, match=r'violates PodSecurity "restricted.*seccompProfile'):
        namespace.create_pod(unconfined)


def test_a_runner_s_pod_departs_from_the_restricted_level_only_for_its_sandbox(namespace):
    profile = {"type": "Localhost", "localhostProfile": "bubblewrap"}
    profiles = {"seccompProfile": profile, "appArmorProfile": profile, "seLinuxOptions": {"type": "container_engine_t"}}
    namespace.enforce("privileged")
    namespace.deploy({"runners": {"enabled": True} | profiles})
    with_profiles = namespace.all("deployments")["guandan-runners"]
    namespace.deploy(RUNNERS)
    by_default = namespace.all("deployments")["guandan-runners"]

    # An API server drops the fields of a feature that it has turned off.
    pod = namespace.create_pod(by_default)["spec"]
    assert (pod["hostUsers"], pod["containers"][0]["securityContext"]["procMount"]) == (False, "Unmasked")
    on_host_users = copy.deepcopy(by_default)
    del on_host_users["spec"]["template"]["spec"]["hostUsers"]
    with pytest.raises(Refused, match="`hostUsers` must be false to use `Unmasked`"):
        namespace.create_pod(on_host_users)

    def violations(deployment):
        with pytest.raises(Refused, match="violates PodSecurity") as refused:
            namespace.create_pod(deployment)
        return re.findall(r"(?::|\),) ([\w ]+) \(", str(refused.value))

    for level in ("baseline", "restricted"):
        namespace.enforce(level)
        assert violations(by_default) == ["forbidden AppArmor profile", "procMount", "seccompProfile"]
        assert violations(with_profiles) == ["procMount"]


async def test_on_sqlite_the_token_and_a_match_survive_an_upgrade_and_a_reinstall(namespace, node):
    deployment = namespace.deploy({})
    assert (deployment["spec"]["replicas"], deployment["spec"]["strategy"]) == (1, {"type": "Recreate"})
    token = namespace.secret("guandan-admin")["token"]
    old = node.run(deployment).ready()
    match_id = await open_table(old, token)
    with pytest.raises(ClientError, match="needs a token"):
        await open_table(old, "")

    with pytest.raises(Refused, match="SQLite serves one replica"):
        namespace.deploy({"replicas": 2})
    assert namespace.all("deployments")["guandan"]["spec"] == deployment["spec"]

    settings = {"max_matches": 1_000_000, "retention_days": 0.5, "allowed_hosts": ["a.example", "b.example"]}
    assert namespace.deploy({"settings": settings})["metadata"]["generation"] == 2
    assert namespace.secret("guandan-admin")["token"] == token
    assert old.terminate() == 0

    namespace.helm("uninstall", "guandan")
    assert not namespace.all("deployments")
    # With no controller to lift its finalizer, a deleted claim would still be listed.
    assert "deletionTimestamp" not in namespace.all("persistentvolumeclaims")["guandan"]["metadata"]
    await play_out(node.run(namespace.deploy({"settings": settings})).ready(), token, match_id)


async def test_on_postgres_a_match_goes_on_through_a_rolling_upgrade(namespace, node, postgres_url):
    namespace.create_secret("database", {"uri": postgres_url})
    deployment = namespace.deploy(POSTGRES)
    assert deployment["spec"]["replicas"] == 3
    assert not namespace.all("persistentvolumeclaims")
    token = namespace.secret("guandan-admin")["token"]
    old = node.run(deployment).ready()
    first, second = await open_table(old, token), await open_table(old, token)

    deployment = namespace.deploy(POSTGRES | {"replicas": 2, "settings": {"lease_seconds": 20}})
    assert (deployment["spec"]["replicas"], namespace.secret("guandan-admin")["token"]) == (2, token)
    new = node.run(deployment).ready()
    assert new.accepts("peer")
    await play_out(new, token, first)
    metrics = httpx.get(f"http://{new.at('http')}/metrics", trust_env=False).text
    assert re.search(r"^guandan_forwarded_calls_total [1-9]", metrics, re.MULTILINE)
    assert old.terminate() == 0
    await play_out(new, token, second)


async def test_a_replica_trusts_only_the_database_authority_that_is_mounted(namespace, node, tmp_path):
    issue_certificates(namespace, tmp_path)

    def run_trusting(secret):
        postgres = {"secretName": "database", "ca": {"secretName": secret}}
        return node.run(namespace.deploy({"postgres": postgres, "tls": {"peerSecretName": "bots"}}))

    with HostedPostgres() as database:
        namespace.create_secret("database", {"uri": database.new_database()})
        namespace.create_secret("right", {"ca.crt": database.authority.cert_pem.bytes().decode()})
        misled, replica = run_trusting("server"), run_trusting("right")
        await open_table(replica.ready(), namespace.secret("guandan-admin")["token"])
        assert misled.process.wait(60) != 0 and "certificate verify failed" in misled.log.read_text()
        assert replica.terminate() == 0


def test_every_option_can_be_turned_on_and_off_again(cluster, namespace):
    cluster.define("ServiceMonitor")
    cluster.define("PrometheusRule")
    cluster.create("/apis/node.k8s.io/v1/runtimeclasses", {"metadata": {"name": "sandbox"}, "handler": "runsc"})
    optional = {"jobs": 6, "ingresses": 2, "horizontalpodautoscalers": 1, "servicemonitors": 1, "prometheusrules": 1}
    namespace.deploy({})

    namespace.create_pod(namespace.deploy(EVERY_OPTION))
    assert {plural: len(namespace.all(plural)) for plural in optional} == optional
    jobs = namespace.all("jobs")
    service_address = namespace.all("services")["guandan"]["spec"]["clusterIP"]
    assert {namespace.create_pod(job)["spec"]["hostAliases"][0]["ip"] for job in jobs.values()} == {service_address}

    changed = copy.deepcopy(EVERY_OPTION)
    changed["image"]["tag"] = "2"
    changed["bots"]["entrants"]["bob"]["image"] = "example/bob:2"
    namespace.deploy(changed)
    assert namespace.all("jobs").keys() & jobs.keys() == {name for name in jobs if "-alice-" in name}
    assert len(namespace.all("jobs")) == 6

    namespace.deploy({})
    assert [plural for plural in optional if namespace.all(plural)] == []


@pytest.mark.parametrize("mutual", [False, True], ids=["tls", "mutual tls"])
async def test_bot_pods_play_a_tournament(namespace, node, tmp_path, mutual):
    tls = issue_certificates(namespace, tmp_path)
    values = {"tls": {"secretName": "server", "mutual": mutual}}
    server = node.run(namespace.deploy(values)).ready()

    async with Client(server.at("grpc"), namespace.secret("guandan-admin")["token"], tls=tls) as admin:
        entries = [tournament_pb2.Entry(name="alice"), tournament_pb2.Entry(name="house", strategy="greedy")]
        created = await admin.create_tournament(tournament_pb2.TournamentSettings(boards=1), entries, seed=1)
        tokens = created.entry_tokens[0].slot_tokens
        namespace.create_secret("alice-cup", {f"slot-{slot}": token for slot, token in enumerate(tokens)})
        namespace.deploy(values | {"bots": {"entrants": {"alice": ALICE}, "clientCertificateSecretName": "bots"}})
        bots = [node.run(job) for job in namespace.all("jobs").values()]
        await admin.start_tournament(created.tournament.id)
        *_, last = [news async for news in admin.watch_tournament(created.tournament.id)]

    assert last.tournament.state == tournament_pb2.TOURNAMENT_STATE_FINISHED
    assert [(row.deals, row.forfeits) for row in last.standings.rows] == [(2, 0), (2, 0)]
    assert [bot.process.wait(60) for bot in bots] == [0] * 4


async def test_a_runner_pod_checks_a_submission(namespace, node, tmp_path):
    program("bwrap")
    tls = issue_certificates(namespace, tmp_path)
    namespace.enforce("privileged")
    runners = {"enabled": True, "cores": 1, "clientCertificateSecretName": "bots"}
    server = node.run(namespace.deploy({"tls": {"secretName": "server", "mutual": True}, "runners": runners}))
    runner = node.run(namespace.all("deployments")["guandan-runners"])
    (tmp_path / "failing.py").write_text(FAILS_AT_ITS_FIRST_MOVE)

    async with Client(server.ready().at("grpc"), namespace.secret("guandan-admin")["token"], tls=tls) as admin:
        created = await Ladders(admin).create_ladder()
        joined = await Ladders(admin).join_ladder(created.ladder.id, created.invite, "alice")
        alice = Ladders(admin.with_token(joined.token))
        version = await alice.submit(created.ladder.id, tmp_path / "failing.py")
        async with asyncio.timeout(180):
            while version.state == ladder_pb2.VERSION_STATE_CHECKING:
                assert runner.process.poll() is None, runner.log.read_text()
                await asyncio.sleep(0.2)
                (version,) = (await alice.get_entrant(created.ladder.id)).versions

    assert "RuntimeError: asked to move on sandbox" in version.report
    assert list(runner.log.parent.glob("cache/**/failing.py"))
    assert runner.terminate() == 0
