"""What a test needs beyond Python. A user's run skips what is missing; CI sets GUANDAN_TEST_STRICT and fails."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"


def missing(reason):
    if os.environ.get("GUANDAN_TEST_STRICT"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    """The path of a program on PATH."""
    return shutil.which(name) or missing(f"{name} is not installed")


def make(target):
    """Builds a target of the Makefile."""
    with (ROOT / "Makefile").open() as makefile:
        # Parallel workers share the build.
        fcntl.flock(makefile, fcntl.LOCK_EX)
        subprocess.run([program("make"), "--silent", target], cwd=ROOT, check=True)


def shared_file(name):
    """A file of reference data kept beside the checkout."""
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is absent")
    return path
