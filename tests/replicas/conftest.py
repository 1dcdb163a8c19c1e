import pytest

from guandan.server.replicas import placement
from tests.replicas.support import running_replicas


@pytest.fixture
async def replicas(postgres_url, settings, monkeypatch):
    # They share this process, so its CPU time says nothing about any of them.
    monkeypatch.setattr(placement, "_BUSY_CPU_PERCENT", 10_000)
    async with running_replicas(postgres_url, **settings) as started:
        yield started
