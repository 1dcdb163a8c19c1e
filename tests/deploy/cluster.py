"""A real etcd and kube-apiserver on loopback. They have no controllers and no nodes, so no pod ever runs."""

import base64
import json
import secrets
import ssl
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx
import trustme

from tests.deploy.chart import CHART, Refused, helm
from tests.needs import program
from tests.ports import free_port

MERGE_PATCH = {"content-type": "application/merge-patch+json"}
GROUPS = {
    "deployments": "apps",
    "jobs": "batch",
    "horizontalpodautoscalers": "autoscaling",
    "ingresses": "networking.k8s.io",
    "servicemonitors": "monitoring.coreos.com",
    "prometheusrules": "monitoring.coreos.com",
}


def wait_until(condition, what):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if condition():
                return
        time.sleep(0.1)
    raise AssertionError(f"gave up waiting for {what}")


@contextmanager
def running(command, log, **options):
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def running_cluster(folder):
    client_port, peer_port, api_port = free_port(), free_port(), free_port()
    store, peer, url = (
        f"http://127.0.0.1:{client_port}",
        f"http://127.0.0.1:{peer_port}",
        f"https://127.0.0.1:{api_port}",
    )
    authority, token = trustme.CA(), secrets.token_hex()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    kubeconfig = {
        "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority": "ca.pem"}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
    etcd = f"""
        --data-dir=etcd --listen-client-urls={store} --advertise-client-urls={store}
        --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}
    """
    api_server = f"""
        --etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={api_port}
        --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/24
        --tls-cert-file=cert.pem --tls-private-key-file=key.pem --token-auth-file=tokens.csv --authorization-mode=RBAC
        --service-account-issuer={url} --service-account-key-file=key.pem --service-account-signing-key-file=key.pem
    """
    trust = ssl.create_default_context(cafile=folder / "ca.pem")
    headers = {"authorization": f"Bearer {token}"}
    with (
        running([program("etcd"), *etcd.split()], folder / "etcd.log", cwd=folder, env={}),
        running([program("kube-apiserver"), *api_server.split()], folder / "api.log", cwd=folder, env={}) as process,
        httpx.Client(base_url=url, verify=trust, headers=headers, timeout=60, trust_env=False) as api,
    ):
        wait_until(lambda: process.poll() is not None or api.get("/readyz").is_success, f"the API server in {folder}")
        assert process.poll() is None, (folder / "api.log").read_text()[-2000:]
        yield Cluster(api, folder / "kubeconfig")


class Cluster:
    def __init__(self, api, kubeconfig):
        self.api, self.kubeconfig = api, kubeconfig

    def create(self, path, body, **parameters):
        response = self.api.post(path, json=body, params={"fieldValidation": "Strict", **parameters})
        if response.is_error:
            raise Refused(response.json()["message"])
        return response.json()

    def define(self, kind):
        """A kind of the Prometheus Operator's by name alone: any content is taken."""
        plural, group = f"{kind.lower()}s", "monitoring.coreos.com"
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        }
        definition = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
        self.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
        wait_until(lambda: plural in self.api.get(f"/apis/{group}/v1").text, kind)


class Namespace:
    """A new one that enforces the restricted level, for a release called guandan."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.name = cluster.create("/api/v1/namespaces", {"metadata": {"generateName": "cards-"}})["metadata"]["name"]
        cluster.create(self._path("serviceaccounts"), {"metadata": {"name": "default"}})
        self.enforce("restricted")

    def enforce(self, level):
        labels = {f"pod-security.kubernetes.io/{mode}": level for mode in ("enforce", "warn")}
        path, patch = f"/api/v1/namespaces/{self.name}", {"metadata": {"labels": labels}}
        self.cluster.api.patch(path, json=patch, headers=MERGE_PATCH).raise_for_status()
        # Admission reads labels from a cache, so a pod that only the privileged level admits shows when it has them.
        pod = {"metadata": {"name": "trial"}, "spec": {"hostPID": True, "containers": [{"name": "a", "image": "a"}]}}

        def is_in_force():
            answer = self.cluster.api.post(self._path("pods"), json=pod, params={"dryRun": "All"})
            return answer.is_success if level == "privileged" else f"{level}:latest" in answer.text

        wait_until(is_in_force, f"the {level} level")

    def helm(self, *arguments, values=None):
        return helm(*arguments, "--namespace", self.name, values=values, kubeconfig=self.cluster.kubeconfig)

    def deploy(self, values):
        """Installs or upgrades, and returns the Deployment. A warning from the API server fails it."""
        assert self.helm("upgrade", "--install", "--reset-values", "guandan", CHART, values=values).stderr == ""
        return self.all("deployments")["guandan"]

    def all(self, plural):
        items = self.cluster.api.get(self._path(plural)).raise_for_status().json()["items"]
        return {item["metadata"]["name"]: item for item in items}

    def secret(self, name):
        return {key: base64.b64decode(value).decode() for key, value in self.all("secrets")[name]["data"].items()}

    def create_secret(self, name, data):
        self.cluster.create(self._path("secrets"), {"metadata": {"name": name}, "stringData": data})

    def create_pod(self, workload):
        """As a controller would. Pod Security is enforced on pods, and only warns of a Deployment or Job."""
        template = workload["spec"]["template"]
        metadata = template["metadata"] | {"generateName": "pod-"}
        return self.cluster.create(self._path("pods"), {"metadata": metadata, "spec": template["spec"]})

    def _path(self, plural):
        root = f"/apis/{GROUPS[plural]}/v1" if plural in GROUPS else "/api/v1"
        return f"{root}/namespaces/{self.name}/{plural}"
