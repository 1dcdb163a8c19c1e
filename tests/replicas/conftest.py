import pytest

from tests.replicas.support import running_replicas


@pytest.fixture
async def replicas(postgres_url, settings):
    async with running_replicas(postgres_url, **settings) as started:
        yield started
