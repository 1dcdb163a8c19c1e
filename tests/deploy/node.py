"""Stands in for a kubelet: runs an admitted pod's `guandan` as a process, with its arguments and environment.

Only places are changed. A pod's address is one of 127.0.0.0/8, so it keeps its ports, and a volume is a folder.
"""

import itertools
import os
import socket
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen

import httpx

from tests.deploy.cluster import running, wait_until
from tests.processes import GUANDAN


def pod_address(number):
    """This process's own, so that runs side by side do not meet."""
    return f"127.{1 + os.getpid() // 256 % 254}.{os.getpid() % 256}.{number}"


@dataclass
class Pod:
    spec: dict
    address: str
    process: Popen
    log: Path

    def port(self, name):
        return next(port["containerPort"] for port in self.spec["containers"][0]["ports"] if port["name"] == name)

    def at(self, port):
        return f"{self.address}:{self.port(port)}"

    def passes(self, probe):
        assert self.process.poll() is None, self.log.read_text()
        action = self.spec["containers"][0][probe]
        if get := action.get("httpGet"):
            # A kubelet neither checks a certificate nor has one.
            url = f"{get['scheme'].lower()}://{self.at(get['port'])}{get['path']}"
            return httpx.get(url, verify=False, trust_env=False).is_success
        return self.accepts(action["tcpSocket"]["port"])

    def accepts(self, port):
        with socket.socket() as probe:
            return probe.connect_ex((self.address, self.port(port))) == 0

    def ready(self):
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            wait_until(lambda probe=probe: self.passes(probe), probe)
        return self

    def terminate(self):
        """The exit code, which has to come within the grace period."""
        self.process.terminate()
        return self.process.wait(self.spec["terminationGracePeriodSeconds"])


class Node(ExitStack):
    def __init__(self, namespace, folder):
        super().__init__()
        self._namespace, self._folder = namespace, folder
        self._numbers = itertools.count(1)

    def run(self, workload):
        """The first pod gets `pod_address(1)`, which also stands for the Service."""
        spec, number = self._namespace.create_pod(workload)["spec"], next(self._numbers)
        (container,) = spec["containers"]
        address, root = pod_address(number), self._folder / f"pod-{number}"
        root.mkdir()
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        mounts = {each["mountPath"]: self._mount(volumes[each["name"]], root) for each in container["volumeMounts"]}
        hosts = [name for alias in spec.get("hostAliases", []) for name in alias["hostnames"]]
        if spec["dnsPolicy"] == "ClusterFirst":
            hosts += [f"{service}.{self._namespace.name}.svc" for service in self._namespace.all("services")]

        def localize(value):
            for name in hosts:
                value = value.replace(name, pod_address(1))
            if value.startswith("/"):
                # A path outside every volume would be read-only, and is a KeyError here.
                _, top, *rest = value.split("/")
                return str(mounts[f"/{top}"].joinpath(*rest))
            return address if value == "0.0.0.0" else value

        environment = {each["name"]: localize(self._value(each, address)) for each in container["env"]}
        assert not spec["enableServiceLinks"], "a kubelet would add variables such as GUANDAN_GRPC_PORT=tcp://..."
        log = root / "log"
        of_the_image = {"PATH": os.environ["PATH"], "GUANDAN_HOST": address, "GUANDAN_DATABASE": "/dev/null/read-only"}
        command = [*GUANDAN, *map(localize, container["args"])]
        process = self.enter_context(running(command, log, env=of_the_image | environment, cwd=root))
        return Pod(spec, address, process, log)

    def _value(self, variable, address):
        match variable:
            case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                return self._namespace.secret(name)[key]
            case {"valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}:
                return address
        # An API server leaves out an empty value.
        return variable.get("value", "")

    def _mount(self, volume, root):
        folder = root / volume["name"]
        if claim := volume.get("persistentVolumeClaim"):
            folder = self._folder / self._namespace.all("persistentvolumeclaims")[claim["claimName"]]["metadata"]["uid"]
        folder.mkdir(exist_ok=True)
        if secret := volume.get("secret"):
            data = self._namespace.secret(secret["secretName"])
            for item in secret.get("items") or [{"key": key, "path": key} for key in data]:
                (folder / item["path"]).write_text(data[item["key"]])
        return folder
