"""`.ci/run` with a stand-in for every program that it starts: each check runs, and each failure fails the run."""

import shutil
import subprocess
import sys

import pytest

from tests import needs
from tests.needs import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the script is for Debian")

CHECKS = ["lint-web", "lint", "lint-starters", "compiled", "test", "test-compiled"]
# Prints how it was called, and fails if its name or its last argument is FAILING.
STAND_IN = """#!/bin/bash
echo "ran ${0##*/} ${!#} strict=$GUANDAN_TEST_STRICT"
[[ ${0##*/} != "$FAILING" && ${!#} != "$FAILING" ]]
"""
PYTHON_INSTALLER = """#!/bin/bash
[[ $FAILING != install-python ]] && echo python3
"""


def run_ci(folder, failing="nothing", absent=None):
    programs = folder / "bin"
    programs.mkdir()
    (folder / ".ci").mkdir()
    for name in ("bash", "cat", "dirname", "env", "mktemp", "rm"):
        (programs / name).symlink_to(needs.program(name))
    names = {"apt-get", "dpkg", "go", "make", "node", "npm", "python3", "sudo"} - {absent}
    installers = [folder / f".ci/install-{name}" for name in ("cluster-tools", "python", "windows-python")]
    for path in [*(programs / name for name in names), *installers]:
        path.write_text(PYTHON_INSTALLER if path.name == "install-python" else STAND_IN)
        path.chmod(0o755)
    script = shutil.copy(ROOT / ".ci/run", folder / ".ci")
    environment = {"PATH": str(programs), "HOME": str(folder), "FAILING": failing}
    return subprocess.run([programs / "bash", script], env=environment, capture_output=True, text=True, timeout=60)


def test_every_check_runs_once_and_no_test_may_skip_for_a_missing_tool(tmp_path):
    done = run_ci(tmp_path)
    assert done.returncode == 0, done.stderr
    assert [done.stdout.count(f"ran make {check} ") for check in CHECKS] == [1] * len(CHECKS)
    assert "ran make test strict=1" in done.stdout
    assert "ran make test-compiled strict=1" in done.stdout


@pytest.mark.parametrize(
    ("failing", "step"),
    [
        *((check, check) for check in CHECKS),
        ("install-python", "python"),
        (".venv/.all", "python-packages"),
        ("go-libraries", "go-libraries"),
        ("-qq", "debian-packages"),
        ("install-cluster-tools", "cluster-tools"),
        ("install-windows-python", "windows-python"),
    ],
)
def test_a_failure_is_named_and_fails_the_run(tmp_path, failing, step):
    done = run_ci(tmp_path, failing)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, f"== FAILED: {step}")


def test_a_missing_tool_fails_the_run(tmp_path):
    done = run_ci(tmp_path, absent="go")
    assert (done.returncode, done.stderr) == (2, "go is not installed\n")
