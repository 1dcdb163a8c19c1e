"""The pytest plugin by which `make test-compiled` runs every slow test, and the quick ones that reach compiled code."""

import pytest

from guandan.engine.build import IS_COMPILED

REACH_COMPILED_CODE = (
    "tests/bots/",
    "tests/engine/",
    "tests/performance/",
    "tests/replicas/",
    "tests/server/",
    "tests/simulation/",
    "tests/test_wire.py",
    "tests/tournaments/test_service.py",
)
# These are in those folders, but test settings and the HTTP and gRPC ports, which are never compiled.
EXCEPTIONS = (
    "tests/replicas/test_urls.py",
    "tests/server/test_admin_token.py",
    "tests/server/test_connection_limits.py",
    "tests/server/test_site_guard.py",
)


def pytest_configure():
    if not IS_COMPILED:
        raise pytest.UsageError("the engine here is not compiled: run `make test-compiled`")


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if item.get_closest_marker("slow") or reaches_compiled_code(item.nodeid)]


def reaches_compiled_code(test):
    return test.startswith(REACH_COMPILED_CODE) and not test.startswith(EXCEPTIONS)
