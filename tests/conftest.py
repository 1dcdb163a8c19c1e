import gc
import os
import sys
from contextlib import AsyncExitStack

import hypothesis
import pytest
import trustme

from guandan.client import Client
from guandan.server import Settings, configure_logs, running_server
from tests.postgres import Postgres
from tests.processes import ServerProcess

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=hypothesis.HealthCheck
)
hypothesis.settings.load_profile("seeded")
configure_logs("warning")
# As in the server: on shared cores, numpy's threads only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    # Each worker rewrites the assertions of every test file, unless another has cached the result.
    was_off, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    try:
        return (yield)
    finally:
        sys.dont_write_bytecode = was_off
        # Otherwise each full garbage collection walks all the imported modules and collected tests.
        gc.freeze()


@pytest.fixture
async def start_server(tmp_path):
    """Starts servers in this process, on real sockets and a real file: `await start_server(**settings)`."""
    async with AsyncExitStack() as stack:

        async def start(**overrides):
            chosen = {"grpc_port": 0, "http_port": 0, "database": str(tmp_path / "guandan.db"), **overrides}
            return await stack.enter_async_context(running_server(Settings(**chosen)))

        yield start


@pytest.fixture
def settings():
    """Parametrize `settings` to change those of `server`."""
    return {}


@pytest.fixture
async def server(start_server, settings):
    return await start_server(**settings)


@pytest.fixture
async def client(server):
    """Has no token: see `Client.with_token`."""
    async with Client(server.grpc_address, "") as client:
        yield client


@pytest.fixture
def admin(server, client):
    return client.with_token(server.admin_token)


@pytest.fixture
def server_process(tmp_path):
    """A `guandan serve` that is not started yet. It keeps its ports and database across restarts."""
    with ServerProcess(tmp_path) as process:
        yield process


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as running:
        yield running


@pytest.fixture
def postgres_url(postgres):
    """An empty database."""
    return postgres.new_database()


@pytest.fixture
def certificates(tmp_path):
    """The files of a private authority, and of a certificate for 127.0.0.1 that it issued."""
    authority, files = trustme.CA(), {name: tmp_path / name for name in ("ca", "cert", "key")}
    issued = authority.issue_cert("127.0.0.1")
    for name, pem in [("ca", authority.cert_pem), ("cert", issued.cert_chain_pems[0]), ("key", issued.private_key_pem)]:
        pem.write_to_path(files[name])
    return files
