"""How the `guandan` command starts, and how it fails."""

import subprocess
import sys
from importlib import import_module

from guandan.cli.main import _USER_ERRORS


def test_every_error_that_is_listed_by_name_exists():
    for module, name in _USER_ERRORS:
        assert issubclass(getattr(import_module(module), name), Exception)


def test_nothing_heavy_is_imported_before_a_command_runs():
    code = "import sys, guandan.cli.main; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "typer" in loaded
    assert not loaded & {"asyncio", "grpc", "pydantic", "rich", "guandan.client", "guandan.engine", "guandan.server"}
