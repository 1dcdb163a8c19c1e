"""A real nginx on loopback, with TLS, in front of a test's server."""

import os
import socket
import ssl
import subprocess
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from guandan.client import Client, Tls
from tests.needs import ROOT, program
from tests.ports import free_port
from tests.server.support import until

DOCUMENTED = (ROOT / "deploy/nginx.conf").read_text()
# No more than it takes to pass calls on.
DEFAULTS = """
server {
    listen 8443 ssl;
    http2 on;
    ssl_certificate /etc/guandan/tls.crt;
    ssl_certificate_key /etc/guandan/tls.key;
    location / { grpc_pass grpc://127.0.0.1:50051; }
}
server {
    listen 443 ssl;
    ssl_certificate /etc/guandan/tls.crt;
    ssl_certificate_key /etc/guandan/tls.key;
    location / { proxy_pass http://127.0.0.1:8080/; }
}
"""
TEMPORARY_FOLDERS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


@dataclass
class Nginx:
    grpc_address: str
    site: str
    authority: Path
    log: Path

    def client(self, token=""):
        return Client(self.grpc_address, token, tls=Tls(ca=self.authority))

    @property
    def trust(self):
        return ssl.create_default_context(cafile=self.authority)

    @property
    def cuts(self):
        """How many streams it has ended for their size."""
        return self.log.read_text().count("client intended to send too large")


@asynccontextmanager
async def running_nginx(server, certificates, folder, servers=DOCUMENTED, *, prefix="/", directives=""):
    """Changes only the addresses and paths in `servers`. The `directives` go before it in the `http` block."""
    grpc_port, http_port = free_port(), free_port()
    for written, actual in {
        "127.0.0.1:50051": server.grpc_address,
        "127.0.0.1:8080": server.http_address,
        "listen 8443": f"listen 127.0.0.1:{grpc_port}",
        "listen 443": f"listen 127.0.0.1:{http_port}",
        "/etc/guandan/tls.crt": certificates["cert"],
        "/etc/guandan/tls.key": certificates["key"],
    }.items():
        assert written in servers
        servers = servers.replace(written, str(actual))
    before, location, after = servers.rpartition("location / ")
    servers = before + location.replace("/", prefix) + after.replace("= /metrics", f"= {prefix}metrics")

    (folder := folder / "nginx").mkdir()
    log, paths = folder / "log", "".join(f"{name}_temp_path {folder / name};" for name in TEMPORARY_FOLDERS)
    # As root, nginx would become a user who cannot enter the test's folder.
    user = "user root;" if os.geteuid() == 0 else ""
    (folder / "nginx.conf").write_text(
        f"{user} daemon off; master_process off; pid {folder}/pid; error_log {log} info; events {{}}"
        f"http {{ access_log off; {paths} {directives}\n{servers} }}"
    )
    with subprocess.Popen([program("nginx"), "-e", log, "-c", folder / "nginx.conf"]) as process:

        def is_listening():
            assert process.poll() is None, log.read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", http_port)) == 0

        try:
            await until(is_listening)
            site = f"https://127.0.0.1:{http_port}{prefix}"
            yield Nginx(f"grpcs://127.0.0.1:{grpc_port}", site, certificates["ca"], log)
        finally:
            process.kill()
