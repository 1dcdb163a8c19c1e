import asyncio

import pytest

from tests.sandbox.slots import working_sandbox


@pytest.fixture(scope="session")
def sandbox():
    return asyncio.run(working_sandbox())
